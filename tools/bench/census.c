/*
 * census VMLINUX [SOURCE]: asks for `NAME $params` of every inlined function, and counts how many
 * of the parameters of its copies get a value, how many a tracefs fetch, and why the rest do not.
 * Then counts the grades of those functions, and of the lines of every hundredth function.
 */
#include <stdio.h>

#include "dwarf/die.h"
#include "dwarf/index/index.h"
#include "lib/hashmap.h"
#include "probe/emit/tracefs/tracefs.h"
#include "probe/finder.h"
#include "probe/report/listing.h"

#define NR_GRADES (GRADE_UNKNOWN + 1)
#define FUNCTIONS_PER_SAMPLE 100

struct cause {
	const char *name;
	size_t count;
};

struct causes {
	VEC_FIELDS(struct cause);
};

struct census {
	struct debuginfo *debuginfo;
	struct finder *finder;
	size_t nr_functions, nr_copies;
	size_t nr_parameters; /* as DWARF lists them, so that what a plan leaves out still counts */
	size_t nr_planned, nr_values, nr_fetches, nr_placeable;
	struct causes found_by, no_value, no_fetch, no_site;
	/* By grade; the last are those without a site. */
	size_t entries[NR_GRADES + 1], lines[NR_GRADES + 1];
};

static void census__cleanup(struct census *census)
{
	vec__cleanup(&census->found_by);
	vec__cleanup(&census->no_value);
	vec__cleanup(&census->no_fetch);
	vec__cleanup(&census->no_site);
	finder__delete(census->finder);
	debuginfo__delete(census->debuginfo);
}

static struct error *causes__add(struct causes *causes, const char *name, size_t count)
{
	vec__for_each(cause, causes) {
		if (strcmp(cause->name, name) == 0) {
			cause->count += count;
			return NULL;
		}
	}
	return count ? vec__push(causes, (struct cause){ name, count }) : NULL;
}

static struct error *count_parameter(Dwarf_Die *die, void *count)
{
	*(size_t *)count += dwarf_tag(die) == DW_TAG_formal_parameter;
	return NULL;
}

static struct error *census__count_dwarf(struct census *census, const char *name)
{
	SCOPED(vec) struct copy_list copies = {};

	TRY(index__find_functions(census->debuginfo, name, &copies));
	vec__for_each(copy, &copies) {
		Dwarf_Die origin = die_origin(&copy->die);

		if (die_equal(&copy->die, &copy->body))
			continue;
		census->nr_copies++;
		TRY(die_each_child(&origin, count_parameter, &census->nr_parameters));
	}
	return NULL;
}

static struct error *census__count_site(struct census *census, const struct plan_binary *binary,
					const struct plan_site *site)
{
	array__for_each(arg, site->args, site->nr_args) {
		struct tracefs_fetch fetch;
		enum unavailable missing = tracefs_fetch__from_arg(binary, site, arg, &fetch);

		census->nr_planned++;
		census->nr_values += arg->value != NULL;
		census->nr_fetches += missing == UNAVAIL_NONE;
		census->nr_placeable += arg->value && !site->reason;
		if (missing != UNAVAIL_NONE)
			TRY(causes__add(arg->value ? &census->no_fetch : &census->no_value,
					unavailable__name(missing), 1));
		if (arg->value && arg->found_by)
			TRY(causes__add(&census->found_by, found_by_names[arg->found_by], 1));
		if (arg->value && site->reason)
			TRY(causes__add(&census->no_site, refusal__name(site->reason), 1));
	}
	return NULL;
}

/* A copy may have several sites, of which the first stands for it. */
static struct error *census__count_probe(struct census *census, const struct plan_probe *probe)
{
	const struct site_list *lists[] = { &probe->sites, &probe->skipped };
	SCOPED(hashmap) struct hashmap seen = {};

	array__for_each(list, lists, ARRAY_SIZE(lists)) {
		vec__for_each(site, *list) {
			if (!site->is_inlined || site->role != ROLE_ENTRY ||
			    hashmap__get(&seen, site->instance))
				continue;
			TRY(hashmap__set(&seen, site->instance, site));
			TRY(census__count_site(census, probe->binary, site));
		}
	}
	return NULL;
}

static struct error *census__count_function(struct census *census, const char *name)
{
	const struct finder_options options = { .for_report = true };
	SCOPED(probe_spec) struct probe_spec *spec = NULL;
	SCOPED(plan) struct plan *plan = plan__new();
	SCOPED(strbuf) struct strbuf text = {};
	SCOPED(error) struct error *err = NULL;

	TRY_ALLOC(plan);
	census->nr_functions++;
	TRY(census__count_dwarf(census, name));
	probe_spec__print_function(name, &text);
	strbuf__puts(&text, " $params");
	TRY(probe_spec__parse(strbuf__text(&text), &spec));
	err = finder__resolve(census->finder, spec, &options, plan);
	if (err)
		fprintf(stderr, "%s: %s\n", name, err->message);
	vec__for_each(probe, &plan->probes) {
		census->entries[probe->sites.len ? probe->doubt.grade : NR_GRADES]++;
		TRY(census__count_probe(census, probe));
	}
	return NULL;
}

static struct error *census__count_lines(struct census *census, const char *name)
{
	SCOPED(vec) struct line_listing_list listings = {};
	SCOPED(arena) struct arena arena = {};
	SCOPED(error) struct error *err = NULL;
	struct line_range range;

	err = line_range__parse(&arena, name, &range) ?:
		      finder__list_lines(census->finder, &range, &(struct finder_options){}, &arena,
					 &listings);
	if (err)
		fprintf(stderr, "%s: %s\n", name, err->message);
	vec__for_each(listing, &listings) {
		array__for_each(line, listing->lines, listing->nr_lines) {
			if (line->nr_sites || line->reason)
				census->lines[line->nr_sites ? line->doubt.grade : NR_GRADES]++;
		}
	}
	return NULL;
}

static void print_grades(const char *what, const size_t counts[NR_GRADES + 1])
{
	size_t total = 0;

	array__for_each(count, counts, NR_GRADES + 1)
		total += *count;
	printf("| %s | %zu |", what, total);
	array__for_each(count, counts, NR_GRADES + 1)
		printf(" %.1f%% |", 100.0 * (double)*count / (double)MAX(total, 1));
	putchar('\n');
}

static void census__print_row(const struct census *census, const char *what, const char *cause,
			      size_t count)
{
	printf("| %s%s | %zu | %.1f%% |\n", what, cause, count,
	       100.0 * (double)count / (double)MAX(census->nr_parameters, 1));
}

static int compare_causes(const void *a, const void *b)
{
	const struct cause *x = a, *y = b;

	return COMPARE(y->count, x->count) ?: strcmp(x->name, y->name);
}

static void census__print_causes(const struct census *census, const char *what,
				 struct causes *causes)
{
	vec__sort(causes, compare_causes);
	vec__for_each(cause, causes)
		census__print_row(census, what, cause->name, cause->count);
}

static void census__print(struct census *census)
{
	printf("%zu functions, %zu inlined copies, %zu parameters.\n\n", census->nr_functions,
	       census->nr_copies, census->nr_parameters);
	printf("| Parameters | Count | Share |\n|---|---|---|\n");
	census__print_row(census, "**With a `value`**", "", census->nr_values);
	census__print_row(census, "**With a `fetch`**", "", census->nr_fetches);
	census__print_row(census, "With a value, at a site that can be probed", "",
			  census->nr_placeable);
	census__print_causes(census, "A value that DWARF lacks, found by ", &census->found_by);
	census__print_causes(census, "No value: ", &census->no_value);
	census__print_row(census, "No value: ", "the copy has no site of its own",
			  census->nr_parameters - MIN(census->nr_planned, census->nr_parameters));
	census__print_causes(census, "A value, but no fetch: ", &census->no_fetch);
	census__print_causes(census, "A value, but the site is skipped: ", &census->no_site);
	printf("\n| Points | Count | exact | at-least | at-most | unknown | No site |\n|---|---|---|---|---|---|---|\n");
	print_grades("Entries of functions that were inlined", census->entries);
	print_grades("Lines", census->lines);
}

static int compare_summaries(const void *a, const void *b)
{
	return strcmp(((const struct function_summary *)a)->name,
		      ((const struct function_summary *)b)->name);
}

static struct error *take_census(const char *vmlinux, const char *source)
{
	const struct target_options options = { .vmlinux = vmlinux, .source_dir = source };
	SCOPED(target) struct target *target = NULL;
	SCOPED(census) struct census census = {};
	SCOPED(vec) struct summary_list functions = {};
	SCOPED(vec) struct string_list names = {};
	struct dso *dso;

	TRY(target__new(&options, &target));
	TRY(target__dso(target, 0, &dso));
	TRY(debuginfo__new(dso, &census.debuginfo));
	TRY(finder__new(target, &census.finder));
	TRY(index__list_functions(census.debuginfo, "*", &functions));
	vec__for_each(function, &functions) {
		if (function->nr_inlined)
			TRY(vec__push(&names, function->name));
	}
	vec__sort_unique(&names, compare_strings);
	vec__for_each(name, &names)
		TRY(census__count_function(&census, *name));
	vec__sort(&functions, compare_summaries);
	for (size_t i = 0; i < functions.len; i += FUNCTIONS_PER_SAMPLE)
		TRY(census__count_lines(&census, functions.items[i].name));
	census__print(&census);
	return NULL;
}

int main(int argc, char **argv)
{
	SCOPED(error)
	struct error *err = argc == 2 || argc == 3 ?
				    take_census(argv[1], argv[2]) :
				    error__new(ERR_USAGE, "usage: census VMLINUX [SOURCE]");

	if (err)
		fprintf(stderr, "census: %s\n", err->message);
	return err != NULL;
}
