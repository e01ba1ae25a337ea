#include "tests/fuzz/exercise.h"

#include <inttypes.h>

#include "annotate/display/print.h"
#include "annotate/html/html.h"
#include "dso/elf/inflate.h"
#include "dso/symbols/sdt.h"
#include "dwarf/index/index.h"
#include "dwarf/symbolizer.h"
#include "lib/path.h"
#include "probe/emit/bpftrace/bpftrace.h"
#include "probe/emit/tracefs/tracefs.h"
#include "probe/report/listing.h"
#include "probe/stored/json/json.h"
#include "tests/fuzz/fuzz.h"

/* Enough for every seed, and it keeps an input from being slow only by having many. */
#define MAX_NAMES 12
#define MAX_LINES 4

struct exercise {
	struct finder *finder;
	struct plan *plan;
	unsigned int steps;
	size_t nr_listed;
};

static const struct finder_options report = { .for_report = true, .with_lines = true };

struct error *section_copies__make(struct section_copies *copies, struct dso *dso)
{
	const struct debug_file *file;
	size_t names = 0;

	TRY(dso__debug_file(dso, &file));
	((struct debug_file *)file)->can_release_info = false;
	elf_getshdrstrndx(file->elf, &names);
	for (Elf_Scn *scn = NULL; (scn = elf_nextscn(file->elf, scn));) {
		const Elf64_Shdr *header = elf64_getshdr(scn);
		const char *name = header ? elf_strptr(file->elf, names, header->sh_name) : NULL;
		Elf_Data *data;
		bool has_nul;
		void *copy;

		if (!name || !starts_with(name, ".debug_") || header->sh_type != SHT_PROGBITS)
			continue;
		data = elf_getdata(scn, NULL);
		if (!data || !data->d_buf || !data->d_size)
			continue;
		TRY(vec__push(copies, NULL));
		/* Entries can hold strings, which libdw reads up to the NUL that dso/ ensures. */
		has_nul = starts_with(name, ".debug_info") || starts_with(name, ".debug_types");
		TRY_ALLOC(*vec__last(copies) = copy = calloc(data->d_size + has_nul, 1));
		memcpy(copy, data->d_buf, data->d_size);
		elf_section__replace(scn, (struct bytes){ copy, data->d_size });
	}
	return NULL;
}

void section_copies__cleanup(struct section_copies *copies)
{
	vec__for_each(copy, copies)
		free(*copy);
	vec__cleanup(copies);
}

struct error *format_plan(const struct plan *plan, char **ret)
{
	size_t size;
	FILE *out = open_memstream(ret, &size);
	struct error *err;

	TRY_ALLOC(out);
	err = plan__write_json(plan, out);
	fclose(out);
	return err;
}

static struct error *emit_tracefs(const struct plan *plan)
{
	SCOPED(tracefs_plan) struct tracefs_plan *tracefs = NULL;
	SCOPED(strbuf) struct strbuf text = {};

	TRY(tracefs_plan__new(plan, &(struct tracefs_options){}, &tracefs));
	array__for_each(site, tracefs->sites, tracefs->nr_sites) {
		if (site->event)
			tracefs_site__format(site, site->event->group, site->event->name, &text);
	}
	REQUIRE(!strpbrk(strbuf__text(&text), "\n\r"));
	return tracefs_plan__format_bootconfig(tracefs, &text);
}

void exercise_plan(const struct plan *plan)
{
	SCOPED(strbuf) struct strbuf script = {};
	SCOPED(heap) char *json = NULL;
	size_t nr_left_out;

	fuzz__attempt(emit_tracefs(plan));
	fuzz__attempt(plan__format_bpftrace(plan, &(struct reporter){}, &script, &nr_left_out));
	fuzz__attempt(format_plan(plan, &json));
}

struct error *exercise_annotation(struct annotation *annotation)
{
	FILE *out;

	TRY(annotation__calc_percent(annotation));
	TRY_ALLOC(out = fopen("/dev/null", "we"));
	fuzz__attempt(annotation__print_text(annotation, &(struct display_options){}, true, out));
	fuzz__attempt(annotation__print_json(annotation, false, out));
	fuzz__attempt(annotation__print_html(annotation, 0, &(struct trace_words){}, out));
	fclose(out);
	return NULL;
}

static struct error *exercise__annotate(struct exercise *exercise, const char *name)
{
	SCOPED(annotation) struct annotation *annotation = NULL;

	TRY(annotation__new(exercise->finder,
			    &(struct annotation_options){
				    .spec = &(struct probe_spec){ name, .point.function = name } },
			    &annotation));
	return exercise_annotation(annotation);
}

PRINTF(3, 4)
static struct error *exercise__resolve(struct exercise *exercise, const char *function,
				       const char *fmt, ...)
{
	SCOPED(probe_spec) struct probe_spec *spec = NULL;
	SCOPED(strbuf) struct strbuf text = {};
	va_list args;

	if (function)
		probe_spec__print_function(function, &text);
	va_start(args, fmt);
	strbuf__vprintf(&text, fmt, args);
	va_end(args);
	TRY(probe_spec__parse(strbuf__text(&text), &spec));
	return finder__resolve(exercise->finder, spec, &report, exercise->plan);
}

static struct error *exercise__lines(struct exercise *exercise, const char *function)
{
	struct line_range range = { .text = function, .function = function, .last = UINT32_MAX };
	SCOPED(vec) struct line_listing_list listings = {};
	SCOPED(arena) struct arena arena = {};
	size_t left = exercise->steps & STEP_LINES ? MAX_LINES : 0;

	TRY(finder__list_lines(exercise->finder, &range, &report, &arena, &listings));
	exercise->nr_listed += listings.len;
	vec__for_each(listing, &listings) {
		for (size_t i = listing->nr_lines; i-- && left;) {
			if (!listing->lines[i].nr_sites)
				continue;
			left--;
			fuzz__attempt(exercise__resolve(exercise, NULL, "%s:%" PRIu32 " $vars",
							path__base(listing->file),
							listing->lines[i].line));
		}
	}
	return NULL;
}

/* What each pointer among the values so far leads to, which reads more of the types. */
static void exercise__follow(struct exercise *exercise, const char *function, size_t probe)
{
	const struct site_list sites = exercise->plan->probes.items[probe].sites;

	for (size_t i = 0; sites.len && i < MIN(sites.items->nr_args, MAX_LINES); i++) {
		const struct plan_arg *arg = &sites.items->args[i];

		if (arg->is_pointer)
			fuzz__attempt(exercise__resolve(exercise, function, " *%s", arg->text));
	}
}

static void exercise__function(struct exercise *exercise, const char *name)
{
	size_t known = exercise->plan->probes.len;

	if ((exercise->steps & STEP_ENTRIES) &&
	    !fuzz__attempt(exercise__resolve(exercise, name, " $params")))
		fuzz__attempt(exercise__resolve(exercise, name, "+0"));
	if (exercise->plan->probes.len > known)
		exercise__follow(exercise, name, known);
	if (exercise->steps & STEP_EXITS)
		fuzz__attempt(exercise__resolve(exercise, name, "%%return $retval"));
	if (exercise->steps & (STEP_LISTINGS | STEP_LINES))
		fuzz__attempt(exercise__lines(exercise, name));
	if (exercise->steps & STEP_ANNOTATIONS)
		fuzz__attempt(exercise__annotate(exercise, name));
}

static struct error *exercise__dwarf_functions(struct exercise *exercise, struct dso *dso)
{
	SCOPED(debuginfo) struct debuginfo *debuginfo = NULL;
	SCOPED(vec) struct summary_list functions = {};

	TRY(debuginfo__new(dso, &debuginfo));
	TRY(index__list_functions(debuginfo, "*", &functions));
	array__for_each(function, functions.items, MIN(functions.len, MAX_NAMES))
		exercise__function(exercise, function->name);
	return NULL;
}

static struct error *exercise__symbols(struct exercise *exercise, struct dso *dso)
{
	SCOPED(vec) struct symbol_list symbols = {};

	TRY(dso__functions_matching(dso, "*", &symbols));
	array__for_each(symbol, symbols.items, MIN(symbols.len, MAX_NAMES))
		exercise__function(exercise, symbol->name);
	return NULL;
}

struct error *exercise_target(const struct target_options *options, unsigned int steps)
{
	SCOPED(section_copies) struct section_copies copies = {};
	SCOPED(target) struct target *target = NULL;
	SCOPED(finder) struct finder *finder = NULL;
	SCOPED(plan) struct plan *plan = plan__new();
	struct exercise exercise = { .plan = plan, .steps = steps };
	struct dso *dso;

	TRY_ALLOC(plan);
	TRY(target__new(options, &target));
	TRY(target__dso(target, 0, &dso));
	fuzz__attempt(section_copies__make(&copies, dso));
	TRY(finder__new(target, &finder));
	exercise.finder = finder;
	if (steps & STEP_MARKERS)
		fuzz__attempt(exercise__resolve(&exercise, NULL, "%%* $params"));
	if (steps != STEP_MARKERS && !fuzz__attempt(exercise__dwarf_functions(&exercise, dso)))
		TRY(exercise__symbols(&exercise, dso));
	if (plan->probes.len)
		exercise_plan(plan);
	if (!plan->probes.len && !exercise.nr_listed)
		return error__new(ERR_NOT_FOUND, "nothing can be probed");
	return NULL;
}

static struct error *look_up_function(struct debuginfo *debuginfo, const char *name)
{
	SCOPED(symbolizer) struct symbolizer symbolizer = { .debuginfo = debuginfo };
	SCOPED(vec) struct source_frames frames = {};
	SCOPED(vec) struct copy_list copies = {};
	struct elf_addr addr;

	TRY(index__find_functions(debuginfo, name, &copies));
	array__for_each(copy, copies.items, MIN(copies.len, MAX_NAMES)) {
		TRY(index__function_name(debuginfo, &copy->die, &name));
		if (!dwarf_entrypc(&copy->die, &addr.v))
			TRY(symbolizer__frames_at(&symbolizer, addr, &frames));
	}
	return NULL;
}

struct error *exercise_index(struct debuginfo *debuginfo)
{
	struct suggestions function = { .wanted = "shop::mian" }, file = { .wanted = "mian.c" };
	SCOPED(vec) struct summary_list functions = {};
	SCOPED(vec) struct die_list variables = {};
	SCOPED(vec) struct unit_list units = {};

	fuzz__attempt(index__find_variables(debuginfo, "total", &variables));
	fuzz__attempt(index__find_units(debuginfo, "*.c*", &units));
	fuzz__attempt(index__suggest_functions(debuginfo, &function));
	fuzz__attempt(index__suggest_files(debuginfo, &file));
	fuzz__attempt(look_up_function(debuginfo, "*(int)"));
	TRY(index__list_functions(debuginfo, "*", &functions));
	array__for_each(summary, functions.items, MIN(functions.len, MAX_NAMES))
		fuzz__attempt(look_up_function(debuginfo, summary->name));
	return NULL;
}
