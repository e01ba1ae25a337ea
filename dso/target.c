#include "dso/target.h"

#include <errno.h>

#include "dso/internal.h"
#include "dso/kernel/kernel.h"
#include "dso/kernel/module-names.h"
#include "dso/search/debuginfod.h"
#include "dso/symbols/symtab.h"
#include "dso/user/process.h"
#include "lib/path.h"

static struct error *check_folder(const char *option, const char *dir)
{
	struct stat status;

	if (stat(dir, &status))
		return error__system(errno, "%s %s", option, dir);
	return S_ISDIR(status.st_mode) ? NULL : error__system(ENOTDIR, "%s %s", option, dir);
}

static struct error *check_options(const struct target_options *options)
{
	const char *user = options->exec ? "-x" : options->pid ? "-p" : NULL;

	if (user && options->module)
		return error__new(ERR_USAGE, "%s and -m name different targets", user);
	if (user && (options->guestmount || options->guestkallsyms))
		return error__new(ERR_USAGE, "%s cannot be used with a guest kernel", user);
	/* Otherwise a typing error would show the sources of some other tree. */
	return options->source_dir ? check_folder("-s", options->source_dir) : NULL;
}

static struct error *target__add_root(struct target *target, const char *option, const char *dir)
{
	SCOPED(heap) char *real = NULL;
	const char *root;

	TRY(check_folder(option, dir));
	real = realpath(dir, NULL);
	if (!real)
		return error__system(errno, "%s %s", option, dir);
	TRY_ALLOC(root = arena__strdup(&target->arena, real[1] ? real : ""));
	return vec__push(&target->roots, root);
}

static struct error *target__open_main(struct target *target)
{
	const struct target_options *options = &target->options;

	if (options->pid) {
		TRY(process__load(target, options->pid));
		if (options->exec)
			return process__open_named(target, options->exec, &target->main);
		return process__open_file(target, target->process->binaries.items[0],
					  &target->main);
	}
	if (options->exec) {
		TRY(target__open_program(target, options->exec, &target->main));
		target->main->name = options->exec_name ?: target->main->name;
		return options->with_libraries ? target__list_linked(target) : NULL;
	}
	TRY(kernel__init(target));
	if (options->module)
		return target__open_module(target, options->module, &target->main);
	return target__kernel(target, &target->main);
}

struct error *target__new_bare(const struct target_options *options, struct target **ret)
{
	SCOPED(target) struct target *target = calloc(1, sizeof(*target));

	TRY_ALLOC(target);
	TRY(check_options(options));
	target->options = *options;
	data_cache__init(&target->descriptors);
	if (options->symfs)
		TRY(target__add_root(target, "--symfs", options->symfs));
	if (options->guestmount) {
		TRY(target__add_root(target, "--guestmount", options->guestmount));
		target->kernel.guest_root = *vec__last(&target->roots);
	}
	*ret = TAKE(target);
	return NULL;
}

struct error *target__new(const struct target_options *options, struct target **ret)
{
	SCOPED(target) struct target *target = NULL;

	TRY(target__new_bare(options, &target));
	TRY(target__open_main(target));
	*ret = TAKE(target);
	return NULL;
}

void target__delete(struct target *target)
{
	if (!target)
		return;
	vec__for_each(dso, &target->dsos)
		dso__delete(*dso);
	debuginfod__delete(target->debuginfod);
	process__cleanup(target->process);
	kernel__cleanup(&target->kernel);
	data_cache__cleanup(&target->descriptors);
	vec__cleanup(&target->dsos);
	vec__cleanup(&target->linked);
	vec__cleanup(&target->roots);
	arena__cleanup(&target->arena);
	free(target);
}

const struct target_options *target__options(const struct target *target)
{
	return &target->options;
}

struct error *target__locate(const struct target *target, const char *path, struct strbuf *buf)
{
	if (target->options.symfs && *path == '/') {
		TRY(path__in_root(target->roots.items[0], path, buf));
		if (!access(strbuf__text(buf), F_OK))
			return NULL;
	}
	strbuf__truncate(buf, 0);
	strbuf__puts(buf, path);
	return strbuf__check(buf);
}

struct error *target__dso(struct target *target, size_t index, struct dso **ret)
{
	const struct kernel *kernel = &target->kernel;
	const struct process *process = target->process;

	*ret = NULL;
	if (!index) {
		/* A kernel or module that was searched for may have turned up nothing. */
		if (!target->main->arch)
			return dso__search_failed(target->main, "debuginfo or symbols");
		*ret = target->main;
	} else if (target->main->kind == DSO_KERNEL) {
		TRY(kernel__list_modules(target));
		if (index <= kernel->modules.len)
			TRY(module__open(target, kernel->modules.items[index - 1], ret));
		if (*ret && !(*ret)->arch)
			return dso__search_failed(TAKE(*ret), "debuginfo or symbols");
	} else if (process && !target->options.exec && index < process->binaries.len) {
		TRY(process__open_file(target, process->binaries.items[index], ret));
	} else if (index < target->linked.len) {
		*ret = target->linked.items[index];
	}
	return NULL;
}

struct error *target__module(struct target *target, const char *name, struct dso **ret)
{
	struct module *module;

	TRY(kernel__find_module(target, name, &module));
	if (!module)
		return error__new(ERR_NOT_FOUND,
				  "no such module is loaded or installed; give its file with -m");
	TRY(module__open(target, module, ret));
	return (*ret)->arch ? NULL : dso__search_failed(*ret, "debuginfo or symbols");
}

struct dso *target__main(const struct target *target)
{
	return target->main;
}

struct error *target__generated_code(struct target *target, struct dso **ret)
{
	*ret = NULL;
	return target->process ? process__open_jit(target, ret) : NULL;
}

struct error *dso__reopen(struct dso *dso, struct target **target, struct dso **ret)
{
	struct target_options options = dso->target->options;

	options.reporter = (struct reporter){};
	TRY(target__new(&options, target));
	for (size_t i = 0;; i++) {
		SCOPED(error) struct error *err = target__dso(*target, i, ret);

		/* Another of a process's files may fail to open; the others must not. */
		if (err && (!i || dso->kind != DSO_USER || err->kind == ERR_NO_MEMORY))
			return TAKE(err);
		if (!err && !*ret)
			return error__new(ERR_NOT_FOUND, "%s is gone", dso->name);
		if (!err && (*ret)->kind == dso->kind &&
		    strcmp((*ret)->path ?: "", dso->path ?: "") == 0)
			return NULL;
	}
}

static struct error *open_or_note(struct target *target, size_t index, struct dso **ret)
{
	SCOPED(error) struct error *err = target__dso(target, index, ret);

	if (!err || err->kind == ERR_NO_MEMORY)
		return TAKE(err);
	reporter__note(&target->options.reporter, "not searched: %s", err->message);
	return NULL;
}

static struct error *next_module(struct target *target, const char *name, size_t *cursor,
				 struct dso **ret)
{
	const struct kernel *kernel = &target->kernel;

	TRY(kernel__list_modules(target));
	for (; !*ret && *cursor <= kernel->modules.len; ++*cursor) {
		bool may_hold;

		TRY(module__may_hold(target, kernel->modules.items[*cursor - 1], path__base(name),
				     &may_hold));
		if (may_hold)
			TRY(open_or_note(target, *cursor, ret));
	}
	return NULL;
}

static bool exports(struct dso *dso, const char *name)
{
	struct symbol_table *table = &dso->tables[TABLE_OWN];
	SCOPED(vec) struct index_list found = {};

	if (name)
		error__delete(dso__load_own_symbols(dso) ?:
				      symbol_table__named(table, name, strcspn(name, "@"), &found));
	vec__for_each(index, &found) {
		if (table->symbols[*index].st_shndx != SHN_UNDEF)
			return true;
	}
	return false;
}

/* Two rounds, so that no debuginfo is read or fetched for the others if one exports the name. */
static struct error *next_library(struct target *target, const char *name, size_t *cursor,
				  struct dso **ret)
{
	size_t count = target->linked.len ?: target->process->binaries.len;

	for (; !*ret && *cursor < 2 * count; ++*cursor) {
		bool is_first_round = *cursor < count;
		struct dso *dso = NULL;

		if (is_first_round)
			TRY(open_or_note(target, *cursor, &dso));
		else if (*cursor > count)
			dso = target->linked.len ?
				      target->linked.items[*cursor - count] :
				      target->process->binaries.items[*cursor - count]->dso;
		if (dso && exports(dso, name) == is_first_round)
			*ret = dso;
	}
	return NULL;
}

struct error *target__next_holding(struct target *target, const char *name, size_t *cursor,
				   struct dso **ret)
{
	*ret = NULL;
	if (!*cursor)
		return target__dso(target, (*cursor)++, ret);
	if (target->main->kind == DSO_KERNEL && name)
		return next_module(target, name, cursor, ret);
	if (target->linked.len || (target->process && !target->options.exec))
		return next_library(target, name, cursor, ret);
	return NULL;
}
