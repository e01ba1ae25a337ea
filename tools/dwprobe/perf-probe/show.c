/* -L, -V and -F. */
#include <inttypes.h>
#include <string.h>

#include "probe/emit/tracefs/tracefs.h"
#include "probe/report/function-listing.h"
#include "probe/report/listing.h"
#include "tools/dwprobe/perf-probe/perf-probe.h"

#define DEFAULT_VARS_FILTER "!__k???tab_* & !__crc_*"
#define DEFAULT_FUNCS_FILTER "!_* & !*@plt"

/* Where there is no DWARF, that is the cause to give for a name that is not found. */
static struct error *explain_miss(const struct perf_run *run, struct error *err,
				  const char *message, const char *subject)
{
	const struct debug_file *file;
	struct error *no_dwarf;

	if (!err || err->kind != ERR_NOT_FOUND)
		return err;
	no_dwarf = dso__debug_file(target__main(run->target), &file);
	if (no_dwarf)
		error__delete(err);
	else
		text__printf(stderr, "%s%s\n", message, subject);
	return no_dwarf ?: err;
}

static void listing__print(const struct line_listing *listing, const struct line_range *range,
			   struct cli *cli)
{
	if (listing->function)
		text__printf(cli->out, "<%s@%s:%" PRIu32 ">\n", listing->function, listing->file,
			     range->first);
	else
		text__printf(cli->out, "<%s:%" PRIu32 ">\n", listing->file, MAX(range->first, 1));
	array__for_each(line, listing->lines, listing->nr_lines) {
		if (line->nr_sites)
			text__printf(cli->out, "%7" PRIu32 "  %s\n", line->line - listing->base,
				     line->text ?: "");
		else if (line->text)
			text__printf(cli->out, "%7s  %s\n", "", line->text);
	}
	if (listing->no_source)
		cli__warn(cli, "%s; give the root of the source tree with -s DIR to see the text",
			  listing->no_source);
}

struct error *perf_run__show_lines(struct perf_run *run)
{
	struct finder_options options = { .no_inlines = run->options.no_inlines };

	vec__for_each(request, &run->options.requests) {
		SCOPED(vec) struct line_listing_list listings = {};
		struct line_range range;
		struct error *err;

		TRY(line_range__parse(&run->arena, request->text, &range));
		TRY(perf_run__open(run, request));
		err = finder__list_lines(run->finder, &range, &options, &run->arena, &listings);
		TRY(explain_miss(run, err, "Specified source line is not found.", ""));
		vec__for_each(listing, &listings)
			listing__print(listing, &range, run->cli);
	}
	return NULL;
}

/* perf writes "struct file*". */
static void format_type(const char *name, struct strbuf *out)
{
	for (const char *c = name; *c; c++) {
		if (*c != ' ' || c[1] != '*')
			strbuf__putc(out, *c);
	}
}

static void format_variable(const struct plan_arg *arg, bool is_readable, bool with_range,
			    struct strbuf *out)
{
	if (with_range)
		strbuf__puts(out, is_readable ? "[VAL]\t" : "[INV]\t");
	format_type(arg->type ? arg->type->name : "(unknown_type)", out);
	strbuf__printf(out, "\t%s", arg->text);
	if (arg->offsets && *arg->offsets)
		strbuf__printf(out, "\t%s", arg->offsets);
	if (arg->lines && *arg->lines)
		strbuf__printf(out, "\tlines %s", arg->lines);
}

static struct error *site__print_variables(const struct plan_site *site,
					   const struct plan_binary *binary,
					   const struct name_filter *filter, struct perf_run *run)
{
	SCOPED(vec) struct string_list rows = {};
	FILE *out = run->cli->out;

	array__for_each(arg, site->args, site->nr_args) {
		bool is_readable = tracefs__reaches(binary, site, arg);
		SCOPED(strbuf) struct strbuf row = {};

		if (!name_filter__matches(filter, arg->text) ||
		    (!is_readable && !run->options.range))
			continue;
		format_variable(arg, is_readable, run->options.range, &row);
		TRY(vec__push(&rows, strbuf__save(&row, &run->arena)));
		TRY_ALLOC(*vec__last(&rows));
	}
	vec__sort(&rows, compare_strings);
	if (site->symbol)
		text__printf(out, "\t@<%s+%" PRIu64 ">\n", site->symbol, site->offset);
	else
		fprintf(out, "\t@<0x%" PRIx64 ">\n", site->addr.v);
	vec__for_each(row, &rows)
		text__printf(out, "\t\t%s\n", *row);
	if (!rows.len)
		fputs("\t\t(No matched variables)\n", out);
	return NULL;
}

static struct error *show_point(struct perf_run *run, const struct perf_request *request,
				const struct name_filter *filter)
{
	static const struct spec_arg all = { .kind = ARG_VARS, .text = "$vars" };
	const struct finder_options options = { .no_inlines = run->options.no_inlines,
						.shows_plainly = true,
						.with_globals = run->options.externs,
						.with_lines = run->options.range,
						.with_offsets = run->options.range };
	SCOPED(probe_spec) struct probe_spec *spec = NULL;
	SCOPED(plan) struct plan *plan = plan__new();
	size_t nr_skipped = 0;
	struct error *err;

	TRY_ALLOC(plan);
	TRY(probe_spec__parse(request->text, &spec));
	if (spec->nr_args)
		return error__new(ERR_USAGE, "--vars takes a point, with no values");
	spec->args = &all;
	spec->nr_args = 1;
	TRY(perf_run__open(run, request));
	err = finder__resolve(run->finder, spec, &options, plan);
	TRY(explain_miss(run, err, "Failed to find the address of ", spec->text));
	text__printf(run->cli->out, "Available variables at %s\n", spec->text);
	vec__for_each(probe, &plan->probes) {
		nr_skipped += probe->skipped.len;
		vec__for_each(site, &probe->sites) {
			if (site->role != ROLE_COMPANION)
				TRY(site__print_variables(site, probe->binary, filter, run));
		}
	}
	if (nr_skipped)
		cli__warn(run->cli, "%zu more site%s cannot be probed; `dwprobe sites` says why",
			  nr_skipped, plural(nr_skipped));
	return NULL;
}

struct error *perf_run__show_vars(struct perf_run *run)
{
	const struct name_filter *filter;

	TRY(name_filter__parse(&run->arena, run->options.filter ?: DEFAULT_VARS_FILTER, &filter));
	vec__for_each(request, &run->options.requests)
		TRY(show_point(run, request, filter));
	return NULL;
}

struct error *perf_run__show_funcs(struct perf_run *run)
{
	const struct perf_options *options = &run->options;
	const struct perf_request *request = vec__last(&options->requests);
	SCOPED(function_listing) struct function_listing listing = {};
	const struct name_filter *filter;

	TRY(perf_run__filter(run, options->filter ?: DEFAULT_FUNCS_FILTER, &filter));
	TRY(perf_run__open(run, request));
	listing.mangled = !(request->exec ? options->demangle : options->demangle_kernel);
	TRY(function_listing__fill(&listing, run->target, name_filter__bound(filter)));
	vec__for_each(row, &listing.rows) {
		SCOPED(strbuf) struct strbuf spelling = {};

		if (!name_filter__matches(filter, row->name))
			continue;
		probe_spec__print_function(row->name, &spelling);
		TRY(strbuf__check(&spelling));
		text__printf(run->cli->out, "%s\n", spelling.text);
	}
	return NULL;
}
