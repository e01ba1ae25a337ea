/* -a and -D. */
#include <errno.h>
#include <inttypes.h>
#include <string.h>

#include "lib/path.h"
#include "tools/dwprobe/perf-probe/cache/cache.h"
#include "tools/dwprobe/perf-probe/perf-probe.h"
#include "tools/dwprobe/request.h"
#include "tools/dwprobe/signals.h"
#include "trace/events/install.h"

#define RETURN_SUFFIX "__return"

/* A spec, and which of the plan's probes it gave. */
struct definition {
	struct probe_spec *spec;
	struct plan *plan;
	size_t first, count;
	bool is_cached;
};

struct definitions {
	VEC_FIELDS(struct definition);
};

static void definitions__cleanup(struct definitions *definitions)
{
	vec__for_each(definition, definitions)
		probe_spec__delete(definition->spec);
	vec__cleanup(definitions);
}

static struct plan_probe *definition__probes(const struct definition *definition)
{
	return definition->plan->probes.items + definition->first;
}

/* DWARF is preferred, since perf may have cached a wrong fetch. Only %EVENT must use the cache. */
static struct error *definition__replay(struct definition *definition, struct perf_run *run,
					const struct finder_options *options)
{
	const struct probe_spec *spec = definition->spec;
	bool by_name = spec->point.kind == POINT_MARKER;
	SCOPED(probe_cache) struct probe_cache cache = {};
	SCOPED(error) struct error *unreadable = NULL;

	if (!by_name && (run->options.no_inlines || perf_run__has_dwarf(run)))
		return NULL;
	unreadable = probe_cache__load(&cache, dso__build_id(target__main(run->target)));
	if (unreadable) {
		cli__warn(run->cli, "%s", unreadable->message);
		return NULL;
	}
	vec__for_each(entry, &cache.entries) {
		if (!cached_probe__answers(entry, spec) || (definition->is_cached && !by_name))
			continue;
		if (by_name && spec->nr_args)
			return error__at(error__new(ERR_SPEC, "a cached probe has its own values"),
					 spec->text, spec->args->span);
		TRY(cached_probe__add_to_plan(entry, spec, run->target, options, definition->plan));
		definition->is_cached = true;
	}
	return NULL;
}

/* Whether the kernel would refuse every site of the function for what it is. */
static bool is_blacklisted(struct perf_run *run, const struct probe_spec *spec)
{
	SCOPED(plan) struct plan *plan = plan__new();
	SCOPED(error) struct error *err = NULL;

	if (!plan)
		return false;
	err = finder__resolve(run->finder, spec, &(struct finder_options){ .for_report = true },
			      plan);
	vec__for_each(probe, &plan->probes) {
		vec__for_each(site, &probe->skipped) {
			if (site->reason != REFUSAL_BLACKLISTED && site->reason != REFUSAL_NOINSTR)
				return false;
		}
	}
	return !err;
}

static struct error *explain_failure(struct perf_run *run, const struct probe_spec *spec,
				     struct error *err)
{
	int point_len = (int)spec->point.span.len, len = (int)err->span.len;
	const char *point = spec->text + spec->point.span.start;
	const char *culprit = err->text ? err->text + err->span.start : NULL;

	if (err->kind == ERR_NO_VARIABLE && culprit)
		return perf_run__fail(run, err, "Failed to find '%.*s' in this function.", len,
				      culprit);
	if (err->kind == ERR_REFUSED && is_blacklisted(run, spec))
		return perf_run__fail(run, err, "%.*s is blacklisted function, skip it.", point_len,
				      point);
	if (err->kind == ERR_UNAVAILABLE && culprit)
		text__printf(
			stderr,
			"Failed to find the location of the '%.*s' variable at this address.\n",
			len, culprit);
	if (err->kind == ERR_NOT_FOUND && err->errnum != ENOENT) {
		text__printf(stderr, "Probe point '%.*s' not found.\n", point_len, point);
		run->cli->status = PERF_STATUS(perf_run__has_dwarf(run) ? ENODEV : ENOENT);
	}
	return err;
}

static void site__show_retval_in_hex(struct plan_site *site, const struct probe_spec *spec)
{
	array__for_each(wanted, spec->args, spec->nr_args) {
		if (!spec_arg__is(wanted, "$retval") || wanted->showing.has_format)
			continue;
		array__for_each(arg, site->args, site->nr_args) {
			if (!strcmp(arg->name, wanted->name) && arg->format.kind == FORMAT_SIGNED)
				arg->format.kind = FORMAT_HEX;
		}
	}
}

/* Two habits of perf's that scripts rely on: NAME=f%return gives NAME__return, and hex results. */
static struct error *definition__follow_perf(const struct definition *definition)
{
	const struct probe_spec *spec = definition->spec;
	struct arena *arena = &definition->plan->arena;

	array__for_each(probe, definition__probes(definition), definition->count) {
		const char *suffix = spec->point.at_return ? RETURN_SUFFIX : "";

		if (spec->event)
			TRY_ALLOC(probe->event = arena__printf(
					  arena, "%.*s%s", TRACEFS_MAX_NAME - (int)strlen(suffix),
					  spec->event, suffix));
		probe->group = spec->group ?: probe->group;
		vec__for_each(site, &probe->sites)
			site__show_retval_in_hex(site, spec);
	}
	return NULL;
}

static struct error *definition__check_size(const struct definition *definition, uint64_t limit)
{
	struct plan part = { .probes = { definition__probes(definition), definition->count, 0 } };

	return request__check_size(&(struct request){ .max_probes = limit }, &part);
}

static struct error *definition__resolve(struct definition *definition, struct perf_run *run)
{
	struct finder_options options = { .no_inlines = run->options.no_inlines,
					  .shows_plainly = true,
					  .uretprobes = run->options.uretprobes };
	struct plan *plan = definition->plan;
	struct error *err = NULL;

	definition->first = plan->probes.len;
	TRY(definition__replay(definition, run, &options));
	if (!definition->is_cached)
		err = finder__resolve(run->finder, definition->spec, &options, plan);
	if (err)
		return explain_failure(run, definition->spec, err);
	definition->count = plan->probes.len - definition->first;
	TRY(definition__follow_perf(definition));
	return definition__check_size(definition, run->options.max_probes);
}

/* perf takes "FUNC:" as FUNC, which is what a script gives when it has found no line number. */
static struct error *parse_spec(struct perf_run *run, const char *text, struct probe_spec **ret)
{
	SCOPED(error) struct error *err = probe_spec__parse(text, ret), *still = NULL;
	int len = (int)strcspn(text, " \t");
	const char *mended;

	if (!err || !len || text[len - 1] != ':')
		return TAKE(err);
	TRY_ALLOC(mended = arena__printf(&run->arena, "%.*s%s", len - 1, text, text + len));
	still = probe_spec__parse(mended, ret);
	if (still || (*ret)->point.kind != POINT_FUNCTION || (*ret)->point.at_return)
		return TAKE(err);
	cli__warn(run->cli, "'%.*s' lacks a line number, so it means the function's entry", len,
		  text);
	return NULL;
}

static struct error *definitions__resolve(struct definitions *definitions, struct perf_run *run,
					  struct plan *plan)
{
	vec__for_each(request, &run->options.requests) {
		TRY(vec__push(definitions, (struct definition){ .plan = plan }));
		TRY(parse_spec(run, request->text, &vec__last(definitions)->spec));
	}
	for (size_t i = 0; i < definitions->len; i++) {
		TRY(perf_run__open(run, &run->options.requests.items[i]));
		TRY(definition__resolve(&definitions->items[i], run));
	}
	return NULL;
}

static struct error *put_definition(struct probe_cache *cache, void *data)
{
	const struct definition *definition = data;

	return probe_cache__put(cache, definition->spec, definition__probes(definition),
				definition->count);
}

static struct error *definitions__review(const struct definitions *definitions,
					 struct perf_run *run, const struct plan *plan,
					 const struct tracefs_plan *tracefs)
{
	struct error *err = request__review(&(struct request){}, run->cli, plan, tracefs);

	/* The finder found the value, so it is its location that tracefs cannot express. */
	if (err && err->kind == ERR_UNAVAILABLE)
		run->cli->status = PERF_STATUS(ENOTSUP);
	TRY(err);
	vec__for_each(definition, definitions) {
		struct cached_binary binary;

		if (!run->options.cache || run->options.dry_run || definition->is_cached)
			continue;
		TRY(cached_binary__of(definition__probes(definition)->binary, &binary));
		TRY(probe_cache__edit(&binary, put_definition, definition));
	}
	return NULL;
}

static struct error *definitions__print(const struct definitions *definitions, struct perf_run *run,
					const struct plan *plan)
{
	SCOPED(tracefs_plan) struct tracefs_plan *tracefs = NULL;
	SCOPED(strbuf) struct strbuf text = {};
	struct error *err;

	TRY(tracefs_plan__new(plan, &(struct tracefs_options){}, &tracefs));
	err = run->options.bootconfig ? tracefs_plan__format_bootconfig(tracefs, &text) :
					tracefs_plan__format(tracefs, &text);
	if (err && err->kind == ERR_UNSUPPORTED)
		run->cli->status = PERF_STATUS(EINVAL);
	TRY(err);
	TRY(definitions__review(definitions, run, plan, tracefs));
	fputs(strbuf__text(&text), run->cli->out);
	return NULL;
}

static void describe_event(const struct tracefs_event *event, const struct probe_spec *spec,
			   struct strbuf *out)
{
	const struct tracefs_site *first = event->sites[0];
	const struct plan_binary *binary = first->probe->binary;
	const char *separator = " with ";

	strbuf__add(out, spec->text + spec->point.span.start, spec->point.span.len);
	if (binary->kind != DSO_KERNEL)
		strbuf__printf(out, " in %s", event->is_user ? binary->path : binary->name);
	for (size_t i = 0; i < first->site->nr_args; i++) {
		const struct plan_arg *arg = &first->site->args[i];
		bool is_numbered = starts_with(arg->name, "arg") && strchr("%$@+-\\", *arg->text);

		if (first->args[i].missing)
			continue;
		strbuf__printf(out, "%s%s", separator, is_numbered ? arg->text : arg->name);
		separator = " ";
	}
}

static struct error *definitions__announce(const struct definitions *definitions,
					   const struct tracefs_plan *tracefs)
{
	const struct definition *definition = definitions->items;
	SCOPED(strbuf) struct strbuf names = {};

	fprintf(stderr, "Added new event%s:\n", plural(tracefs->nr_events));
	/* Events come in the order of their probes. */
	array__for_each(event, tracefs->events, tracefs->nr_events) {
		SCOPED(strbuf) struct strbuf description = {};
		size_t name = names.len + (names.len > 0);

		while (event->sites[0]->probe >= definition__probes(definition) + definition->count)
			definition++;
		strbuf__printf(&names, "%s%s:%s", names.len ? "," : "", event->group, event->name);
		describe_event(event, definition->spec, &description);
		TRY(strbuf__check(&names) ?: strbuf__check(&description));
		text__printf(stderr, "  %-20s (on %s)\n", names.text + name, description.text);
	}
	fprintf(stderr, "\nEvery perf tool can use %s now, for example:\n\n",
		tracefs->nr_events == 1 ? "it" : "them");
	fprintf(stderr, "\tperf record -e %s -aR sleep 1\n\n", strbuf__text(&names));
	return NULL;
}

static struct error *definitions__install(struct definitions *definitions, struct perf_run *run,
					  struct plan *plan)
{
	struct reporter reporter = cli__reporter(run->cli);
	SCOPED(install) struct install install = {};
	SCOPED(fd) int signal_fd = -1;
	struct error *err = install__prepare(&install, plan, run->options.force, &reporter);
	const struct tracefs_event *clash =
		err && err->kind == ERR_EXISTS ? install__first_clash(&install) : NULL;

	if (clash)
		return perf_run__fail(run, err, "Error: event \"%s\" already exists.", clash->name);
	TRY(err);
	/* Its probes come in the same order, under the names that they get. */
	vec__for_each(definition, definitions)
		definition->plan = install.plan;
	TRY(definitions__review(definitions, run, install.plan, install.tracefs));
	if (!run->options.dry_run) {
		TRY(signals__hold(&signal_fd));
		TRY(install__commit(&install, signal_fd));
		if (run->advises)
			tracefs_plan__note_risks(install.tracefs, run->cli);
	}
	return definitions__announce(definitions, install.tracefs);
}

struct error *perf_run__add(struct perf_run *run)
{
	SCOPED(definitions) struct definitions definitions = {};
	SCOPED(plan) struct plan *plan = plan__new();

	TRY_ALLOC(plan);
	TRY(definitions__resolve(&definitions, run, plan));
	if (run->options.action == PERF_DEFINE)
		return definitions__print(&definitions, run, plan);
	return definitions__install(&definitions, run, plan);
}
