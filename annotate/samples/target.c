/* Finds the files of recorded binaries, and the one among them that holds a function. */
#include "annotate/samples/internal.h"
#include "dso/search/debuginfod.h"
#include "dwarf/index/index.h"
#include "lib/file.h"
#include "lib/path.h"

#define MAX_CAUSES 5

bool samples__includes(const struct samples *samples, const struct recorded_binary *binary)
{
	const char *names[] = { binary->name, binary->path, path__base(binary->path),
				binary->kind == RECORDED_KERNEL ? "[kernel.kallsyms]" : "" };

	if (!samples->options.binaries)
		return true;
	for (const char *at = samples->options.binaries; *at; at += *at == ',') {
		size_t len = strcspn(at, ",");

		array__for_each(name, names, ARRAY_SIZE(names)) {
			if (len && strlen(*name) == len && !memcmp(*name, at, len))
				return true;
		}
		at += len;
	}
	return false;
}

void samples__name_kernel(const struct samples *samples, struct target_options *options)
{
	options->kernel_release = samples->header->release;
	options->kernel_build_id = samples->kernel ? samples->kernel->build_id : NULL;
}

/* @file is for -x or -m. */
static struct error *try_file(const struct samples *samples, const struct recorded_binary *binary,
			      struct target_options options, const char *file, struct target **ret)
{
	SCOPED(target) struct target *target = NULL;
	enum binary_fit fit;
	struct dso *dso;

	options.exec = binary->kind == RECORDED_USER ? file : NULL;
	options.module = binary->kind == RECORDED_MODULE ? file : NULL;
	options.exec_name = options.exec ? binary->name : NULL;
	if (options.exec)
		options.vmlinux = options.guestmount = options.guestkallsyms = NULL;
	samples__name_kernel(samples, &options);
	TRY(target__new(&options, &target));
	TRY(target__dso(target, 0, &dso));
	fit = recorded_binary__fit(binary, samples, dso);
	if (fit == FIT_UNRELATED || fit == FIT_OTHER_BUILD)
		return recorded_binary__mismatch(binary, samples, dso);
	*ret = TAKE(target);
	return NULL;
}

/* `perf record` keeps a copy of each binary that it sampled. NULL if there is none. */
static const char *saved_copy(struct samples *samples, const struct recorded_binary *binary)
{
	const char *dir = secure_getenv("PERF_BUILDID_DIR"), *home = secure_getenv("HOME"), *path;
	const char *id = binary->build_id;

	if (!id || (!dir && !home))
		return NULL;
	path = arena__printf(&samples->arena, "%s%s/.build-id/%.2s/%s/%s", dir ?: home,
			     dir ? "" : "/.debug", id, id + 2,
			     strcmp(binary->path, "[vdso]") != 0 ? "elf" : "vdso");
	return path && file__is_regular(path) ? path : NULL;
}

/* For a recording from another host. A kernel's own search asks for it. */
static struct error *try_debuginfod(struct samples *samples, const struct recorded_binary *binary,
				    const struct target_options *options, struct target **ret)
{
	const char *path;

	TRY(debuginfod__fetch_binary(binary->kind == RECORDED_USER ? DSO_USER : DSO_MODULE,
				     binary->kind == RECORDED_KERNEL ? NULL : binary->build_id,
				     binary->name, &options->reporter, &samples->arena, &path));
	return try_file(samples, binary, *options, path, ret);
}

struct error *samples__open_binary(struct samples *samples, const struct recorded_binary *binary,
				   const struct target_options *options, struct target **ret)
{
	bool has_path = *binary->path == '/';
	const char *files[] = { binary->kind == RECORDED_USER ? NULL : binary->name,
				has_path ? binary->path : NULL,
				binary->kind == RECORDED_KERNEL ? NULL :
								  saved_copy(samples, binary) };
	SCOPED(error) struct error *first = NULL, *unserved = NULL;

	array__for_each(file, files, ARRAY_SIZE(files)) {
		struct error *err;

		if (!*file)
			continue;
		err = try_file(samples, binary, *options, *file, ret);
		if (!err)
			return NULL;
		if (first)
			error__delete(err);
		else
			first = err;
	}
	unserved = try_debuginfod(samples, binary, options, ret);
	if (!unserved)
		return NULL;
	first = first ?: error__new(ERR_NOT_FOUND, "%s has no file", binary->name);
	return unserved->kind == ERR_NOT_FOUND ? TAKE(first) :
						 error__hint(TAKE(first), "%s", unserved->message);
}

/* Each round asks less of a binary, or costs more. */
enum round {
	ROUND_SAMPLED_SYMBOL,
	ROUND_DWARF,
	ROUND_UNSAMPLED_BINARY,
	NR_ROUNDS,
};

struct search {
	struct samples *samples;
	const struct probe_point *point;
	enum round round;
	struct hashmap unusable; /* binaries, by their serials */
	struct error *causes[MAX_CAUSES];
	size_t nr_causes;
};

static void search__cleanup(struct search *search)
{
	hashmap__cleanup(&search->unusable);
	array__for_each(cause, search->causes, search->nr_causes)
		error__delete(*cause);
}

static struct error *find_symbols(struct dso *dso, const struct probe_point *point,
				  struct symbol_list *list)
{
	struct symbol symbol;

	if (!point->function) {
		TRY(dso__symbol_at(dso, (struct elf_addr){ point->address }, &symbol));
		return symbol.name ? vec__push(list, symbol) : NULL;
	}
	TRY(dso__functions_matching(dso, point->function, list));
	if (!list->len && dso__kind(dso) == DSO_USER)
		TRY(index__find_mangled_symbols(dso, point->function, list));
	return NULL;
}

static struct error *has_samples_in(const struct recorded_binary *binary, struct dso *dso,
				    const struct symbol_list *symbols, bool *ret)
{
	struct placement placement;

	TRY(placement__init(&placement, binary, dso));
	hashmap__for_each(entry, &binary->counts) {
		const struct place_count *count = entry->value;
		struct elf_addr addr;

		if (*ret || !placement__addr(&placement, count->place, &addr))
			continue;
		vec__for_each(symbol, symbols)
			*ret |= addr.v - symbol->addr.v < symbol->size;
	}
	return NULL;
}

static struct error *search__holds(const struct search *search,
				   const struct recorded_binary *binary, struct dso *dso, bool *ret)
{
	SCOPED(debuginfo) struct debuginfo *debuginfo = NULL;
	SCOPED(vec) struct symbol_list symbols = {};
	SCOPED(vec) struct copy_list copies = {};

	TRY(find_symbols(dso, search->point, &symbols));
	if (search->round == ROUND_SAMPLED_SYMBOL)
		return symbols.len ? has_samples_in(binary, dso, &symbols, ret) : NULL;
	if (search->round == ROUND_DWARF && !symbols.len && search->point->function)
		error__delete(debuginfo__new(dso, &debuginfo));
	if (debuginfo)
		TRY(index__find_functions(debuginfo, search->point->function, &copies));
	*ret = symbols.len || copies.len;
	return NULL;
}

/* On finding the function, replaces @options with those that open the binary. */
static struct error *search__try(struct search *search, struct recorded_binary *binary,
				 struct target_options *options, bool *found)
{
	SCOPED(target) struct target *target = NULL;
	SCOPED(error) struct error *err = NULL;

	if (binary->kind == RECORDED_NO_FILE || !samples__includes(search->samples, binary) ||
	    (search->round == ROUND_UNSAMPLED_BINARY) != !binary->nr_samples ||
	    hashmap__get(&search->unusable, binary->serial))
		return NULL;
	err = samples__open_binary(search->samples, binary, options, &target) ?:
		      search__holds(search, binary, target__main(target), found);
	if (!err && *found)
		*options = *target__options(target);
	if (!err || err->kind == ERR_NO_MEMORY ||
	    (binary->kind == RECORDED_KERNEL && options->vmlinux))
		return TAKE(err);
	if (binary->nr_samples && search->nr_causes < MAX_CAUSES)
		search->causes[search->nr_causes++] = TAKE(err);
	return hashmap__set(&search->unusable, binary->serial, binary);
}

static struct error *search__failed(struct search *search, const char *function)
{
	struct error *err;

	array__for_each(cause, search->causes, search->nr_causes) {
		if ((*cause)->kind == ERR_MISMATCH)
			return error__wrap(TAKE(*cause), "cannot look for '%s'", function);
	}
	err = error__new(ERR_NOT_FOUND, "no binary in %s has a function '%s'",
			 search->samples->header->name, function);
	array__for_each(cause, search->causes, search->nr_causes)
		err = error__hint(err, "not searched: %s", (*cause)->message);
	return error__hint(err, "leave out the function to list those that were sampled, or name "
				"its binary with -x, -k or -m");
}

struct error *samples__choose_target(struct samples *samples, const struct probe_spec *spec,
				     struct target_options *options)
{
	SCOPED(search) struct search search = { .samples = samples };
	bool found = false;

	samples__name_kernel(samples, options);
	if (options->exec || options->module || options->pid)
		return NULL;
	search.point = &spec->point;
	for (; !found && search.round < NR_ROUNDS; search.round++) {
		for (size_t i = 0; !found && i < samples->binaries.len; i++)
			TRY(search__try(&search, samples->binaries.items[i], options, &found));
	}
	if (!found)
		return search__failed(&search, spec->text);
	/* One of them may hold a function of the same name. */
	array__for_each(cause, search.causes, search.nr_causes) {
		if ((*cause)->kind == ERR_MISMATCH)
			reporter__note(&options->reporter, "not searched: %s", (*cause)->message);
	}
	return NULL;
}
