/* The edges that exist only once the kernel has patched its code, or handled a trap in it. */
#include "flow/build/builder.h"
#include "flow/kernel-tables.h"

#define MAX_STUB_SIZE 64

bool builder__is_patch_stub(const struct builder *builder, struct elf_addr addr)
{
	const struct dso_section *section;

	if (dso__kind(builder->dso) == DSO_USER || code__insn_at(builder->code, addr))
		return false;
	section = dso__section_at(builder->dso, addr);
	return section && strcmp(section->name, ".altinstr_aux") == 0;
}

/*
 * Gives @from the ways out of the code at @addr, which runs in its place. *@runs_on tells whether
 * control can also reach the end of that code.
 */
static struct error *link_stand_in(struct builder *builder, const struct insn *from,
				   struct elf_addr addr, size_t size, bool *runs_on)
{
	struct addr_range own = { addr, { addr.v + size + 1 } };
	struct bytes bytes;
	struct insn insn;

	TRY(dso__read(builder->dso, addr, size, &bytes));
	*runs_on = true;
	for (size_t at = 0; at < size && *runs_on; at += insn.size) {
		if (!dso__arch(builder->dso)
			     ->decode(bytes__from(bytes, at), (struct elf_addr){ addr.v + at },
				      &insn))
			return builder__incomplete(builder, "an undecodable alternative",
						   from->addr);
		if (insn.flow != FLOW_JUMP && insn.flow != FLOW_BRANCH)
			continue;
		if (addr_range__contains(own, insn.target) &&
		    !code__insn_at(builder->code, insn.target))
			continue;
		TRY(builder__link(builder, from, insn.target, EDGE_PATCHED));
		*runs_on = insn.flow == FLOW_BRANCH;
	}
	return NULL;
}

static struct error *link_alternative(struct builder *builder, const struct insn *first,
				      const struct kernel_record *record)
{
	struct elf_addr end = { record->addr.v + record->size };
	bool runs_on, original_runs_on = true;

	TRY(link_stand_in(builder, first, record->target, record->target_size, &runs_on));
	for (const struct insn *insn = first;
	     insn < builder->code->insns + builder->code->nr_insns && insn->addr.v < end.v; insn++)
		original_runs_on &= builder__notes(builder, insn)->falls_through;
	if (runs_on && !original_runs_on && code__insn_at(builder->code, end))
		return builder__link(builder, first, end, EDGE_PATCHED);
	return NULL;
}

static struct error *link_record(struct builder *builder, enum kernel_table table,
				 const struct kernel_record *record)
{
	const struct insn *insn = builder__insn_starting(builder, record->addr.v);

	if (!insn)
		return builder__incomplete(builder, "a patch inside an instruction", record->addr);
	switch (table) {
	case TABLE_JUMP_LABELS:
		return builder__link(builder, insn,
				     insn->flow == FLOW_JUMP ?
					     (struct elf_addr){ insn__end(insn) } :
					     record->target,
				     EDGE_PATCHED);
	case TABLE_FIXUPS:
		return builder__link(builder, insn, record->target, EDGE_EXCEPTION);
	case TABLE_BUGS:
		if (record->is_warning && builder__insn_starting(builder, insn__end(insn))) {
			builder__notes(builder, insn)->falls_through = true;
			builder__notes(builder, insn)->exit = EXIT_NONE;
		}
		return NULL;
	default:
		return link_alternative(builder, insn, record);
	}
}

/* To flush the pipeline, x86 pushes the low half of the address after an iret, and goes there. */
static struct error *link_return_to_self(struct builder *builder, const struct insn *insn)
{
	struct insn_notes *notes = builder__notes(builder, insn);
	struct reader reader;
	struct bytes pushed;

	if (!builder__insn_starting(builder, insn__end(insn)))
		return NULL;
	TRY(dso__read(builder->dso, (struct elf_addr){ insn->addr.v - 4 }, 4, &pushed));
	reader = reader__at(pushed, 0);
	if (reader__uint(&reader, 4) == (uint32_t)insn__end(insn)) {
		notes->falls_through = true;
		notes->exit = EXIT_NONE;
	}
	return NULL;
}

struct error *builder__link_kernel_tables(struct builder *builder)
{
	static const enum kernel_table tables[] = { TABLE_JUMP_LABELS, TABLE_FIXUPS, TABLE_BUGS,
						    TABLE_ALTERNATIVES };
	SCOPED(vec) struct kernel_record_list records = {};
	bool runs_on;

	array__for_each(table, tables, ARRAY_SIZE(tables)) {
		records.len = 0;
		vec__for_each(range, &builder->ranges)
			TRY(kernel_table__find(builder->dso, *table, *range, &records));
		vec__for_each(record, &records)
			TRY(link_record(builder, *table, record));
	}
	array__for_each(insn, builder->code->insns, builder->code->nr_insns) {
		if (insn->flow == FLOW_JUMP && builder__is_patch_stub(builder, insn->target))
			TRY(link_stand_in(builder, insn, insn->target, MAX_STUB_SIZE, &runs_on));
		else if (insn->flow == FLOW_RETURN && dso__arch(builder->dso)->insn_alignment == 1)
			TRY(link_return_to_self(builder, insn));
	}
	return NULL;
}

struct error *insn__add_patched_effects(struct dso *dso, const struct insn *insn,
					struct insn_effects *effects)
{
	SCOPED(vec) struct kernel_record_list records = {};
	struct addr_range here = { insn->addr, { insn__end(insn) } };

	TRY(kernel_table__find(dso, TABLE_ALTERNATIVES, here, &records));
	vec__for_each(record, &records) {
		if (record->target_size || record->has_callback) {
			effects->regs_written =
				~REG_BIT(dso__arch(dso)->sp) | effects->regs_written;
			effects->writes_memory = true;
		}
	}
	return NULL;
}
