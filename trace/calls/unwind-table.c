#include "trace/calls/unwind-table.h"

#include <gelf.h>

#include "lib/file.h"
#include "trace/calls/address-book.h"

#define MAX_FILES 256
#define MAX_ROWS (1u << 22)
/* Code without rules is searched byte by byte this far, and then where functions are aligned. */
#define FUNCTION_ALIGNMENT 16

struct builder {
	struct unwind_table *table;
	struct arena *arena;
	struct address_book book;
};

static void builder__cleanup(struct builder *builder)
{
	address_book__cleanup(&builder->book);
}

void unwind_table__cleanup(struct unwind_table *table)
{
	vec__cleanup(&table->files);
	vec__cleanup(&table->rows);
}

static struct error *unwind_table__add_row(struct unwind_table *table, uint64_t offset,
					   struct simple_rule rule)
{
	const struct table_row *last = vec__last(&table->rows);

	if (offset < last->offset || offset > UINT32_MAX ||
	    !memcmp(&last->rule, &rule, sizeof(rule)))
		return NULL;
	return vec__push(&table->rows, (struct table_row){ offset, rule });
}

static struct error *unwind_table__add_segment(struct unwind_table *table, const struct arch *arch,
					       Dwarf_CFI *cfis[2], const GElf_Phdr *segment)
{
	uint64_t limit = segment->p_vaddr + segment->p_filesz, nr_unknown = 0;

	for (struct elf_addr addr = { segment->p_vaddr }, end; addr.v < limit; addr = end) {
		struct simple_rule rule = {};
		bool is_known = cfi__simple_rule(cfis[0], arch, addr, &end, &rule) ||
				cfi__simple_rule(cfis[1], arch, addr, &end, &rule);

		nr_unknown = is_known ? 0 : nr_unknown + 1;
		if (!is_known)
			end.v = nr_unknown > FUNCTION_ALIGNMENT ?
					roundup(addr.v + 1, FUNCTION_ALIGNMENT) :
					addr.v + 1;
		TRY(unwind_table__add_row(table, addr.v - segment->p_vaddr + segment->p_offset,
					  rule));
	}
	return unwind_table__add_row(table, segment->p_offset + segment->p_filesz,
				     (struct simple_rule){});
}

static struct error *builder__add_rows(struct builder *builder, struct dso *dso)
{
	struct bytes image = dso__read_offset(dso, (struct file_off){}, SIZE_MAX);
	Elf *elf = elf_memory((char *)image.data, image.size);
	Dwarf_CFI *cfis[2] = {};
	struct error *err = address_book__unwind_tables(&builder->book, dso, cfis) ?:
				    vec__push(&builder->table->rows, (struct table_row){});
	GElf_Phdr segment;

	for (int i = 0; !err && gelf_getphdr(elf, i, &segment); i++) {
		if (segment.p_type == PT_LOAD && segment.p_flags & PF_X &&
		    segment.p_filesz <= image.size)
			err = unwind_table__add_segment(builder->table, dso__arch(dso), cfis,
							&segment);
	}
	elf_end(elf);
	return err;
}

static struct error *builder__add_file(struct builder *builder, const char *path)
{
	struct unwind_table *table = builder->table;
	struct table_file file = { .first_row = table->rows.len };
	struct stat status;
	struct dso *dso;

	if (table->files.len == MAX_FILES || table->rows.len > MAX_ROWS || stat(path, &status))
		return NULL;
	vec__for_each(known, &table->files) {
		if (known->inode == status.st_ino && known->size == (uint64_t)status.st_size)
			return NULL;
	}
	TRY(address_book__program(&builder->book, path, &dso));
	if (!dso)
		return NULL;
	TRY(builder__add_rows(builder, dso));
	TRY_ALLOC(path = arena__strdup(builder->arena, path));
	file = (struct table_file){ path, status.st_ino, status.st_size, file.first_row,
				    table->rows.len - file.first_row };
	return file.nr_rows <= MAX_ROWS_OF_FILE ? vec__push(&table->files, file) : NULL;
}

/* A program or a process, with its libraries. */
static struct error *builder__add_target(struct builder *builder, struct target_options options)
{
	SCOPED(target) struct target *target = NULL;
	struct dso *dso;

	options.with_libraries = true;
	error__delete(target__new(&options, &target));
	for (size_t i = 0; target; i++) {
		SCOPED(error) struct error *err = target__dso(target, i, &dso);

		if (!err && !dso)
			break;
		if (!err)
			TRY(builder__add_file(builder, dso__path(dso)));
	}
	return NULL;
}

static struct error *builder__add_users(struct builder *builder, const struct trace_job *job)
{
	SCOPED(vec) struct pid_list users = {};
	bool is_scoped = job->options.scope.kind != SCOPE_SYSTEM;

	TRY(running_files__list_users(&job->files, &users));
	vec__for_each(pid, &users) {
		if (!is_scoped || pid_list__has(&job->first_members, *pid))
			TRY(builder__add_target(builder, (struct target_options){ .pid = *pid }));
	}
	return NULL;
}

struct error *unwind_table__init(struct unwind_table *table, const struct trace_job *job,
				 struct arena *arena)
{
	SCOPED(builder) struct builder builder = { table, .arena = arena };
	const struct plan_binary *last = NULL;

	vec__for_each(probe, &job->plan->probes) {
		if (probe->binary != last && probe->binary->kind == DSO_USER)
			TRY(builder__add_target(
				&builder, (struct target_options){ .exec = probe->binary->path }));
		last = probe->binary;
	}
	if (job->options.scope.program)
		TRY(builder__add_target(
			&builder, (struct target_options){ .exec = job->options.scope.program }));
	return builder__add_users(&builder, job);
}
