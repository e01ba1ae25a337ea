#include "tools/dwprobe/request.h"

#include <inttypes.h>
#include <string.h>

#include "lib/progress.h"
#include "lib/textfile.h"
#include "probe/stored/check.h"
#include "probe/stored/json/json.h"
#include "tools/dwprobe/targets.h"
#include "tools/dwprobe/tracing.h"

#define MAX_SPEC_FILE_SIZE (16 << 20)

const struct cli_option request_options[] = {
	OPT_LIST(struct request, spec_files, 0, "specs", "FILE",
		 "read specs, one a line; - is stdin"),
	OPT_STRING(struct request, plan_file, 0, "plan", "FILE",
		   "use a plan from 'def --format=json' instead of specs"),
	OPT_STRING(struct request, finder.in_caller, 0, "in", "CALLER",
		   "only copies with this function (a glob) in their inline chain"),
	OPT_FLAG(struct request, finder.no_inlines, 0, "no-inlines", "leave out inlined copies"),
	OPT_FLAG(struct request, finder.uretprobes, 0, "uretprobe", URETPROBE_HELP),
	OPT_COUNT(struct request, max_probes, 0, "max-probes", "N",
		  "fail if there are more than N sites"),
	OPT_FLAG(struct request, strict, 0, "strict",
		 "fail if a site is skipped, a value is missing or a count may not be exact"),
	{},
};

struct given_spec {
	struct probe_spec *spec;
	const char *file; /* NULL for an operand */
	size_t line;
	bool is_end_point;
};

struct spec_list {
	VEC_FIELDS(struct given_spec);
	struct hashmap texts;
};

static void spec_list__cleanup(struct spec_list *list)
{
	vec__for_each(given, list)
		probe_spec__delete(given->spec);
	hashmap__cleanup(&list->texts);
	vec__cleanup(list);
}

static struct error *given_spec__blame(const struct given_spec *given, struct error *err)
{
	return err && given->file ? error__wrap(err, "%s:%zu", given->file, given->line) : err;
}

/* A spec that is given twice counts once. */
static struct error *spec_list__add(struct spec_list *list, const char *text,
				    struct given_spec given)
{
	SCOPED(probe_spec) struct probe_spec *spec = NULL;

	TRY(given_spec__blame(&given, probe_spec__parse(text, &spec)));
	if (!given.is_end_point && hashmap__get_string(&list->texts, spec->text))
		return NULL;
	TRY(vec__push(list, given));
	given.spec = vec__last(list)->spec = TAKE(spec);
	return hashmap__set_string(&list->texts, given.spec->text, given.spec);
}

/* A comment starts with a '#' that begins a word outside quotes, so "{lambda#1}" is none. */
static size_t len_before_comment(const char *line)
{
	const char *c = line;

	for (; *c && !(*c == '#' && (c == line || c[-1] == ' ' || c[-1] == '\t')); c++) {
		bool may_open = c == line || strchr(";@=\\", c[-1]);

		if (may_open && (*c == '"' || *c == '\''))
			c = strchr(c + 1, *c) ?: c;
	}
	return c - line;
}

static struct error *spec_list__read(struct spec_list *list, const char *path)
{
	SCOPED(arena) struct arena arena = {};
	SCOPED(strbuf) struct strbuf file = {};
	SCOPED(vec) struct string_list lines = {};
	struct given_spec given = { .file = strcmp(path, "-") ? path : "stdin" };

	TRY(textfile__read(path, MAX_SPEC_FILE_SIZE, &file));
	if (strlen(strbuf__text(&file)) != file.len)
		return error__new(ERR_CORRUPT, "%s is not a text file", given.file);
	TRY(textfile__split(&file, &arena, &lines));
	vec__for_each(line, &lines) {
		const char *text = arena__strndup(&arena, *line, len_before_comment(*line));

		TRY_ALLOC(text);
		given.line++;
		if (text[strspn(text, " \t\v\f")])
			TRY(spec_list__add(list, text, given));
	}
	return NULL;
}

static struct error *request__read_specs(const struct request *request, const struct cli *cli,
					 struct spec_list *specs)
{
	vec__for_each(operand, &cli->operands)
		TRY(spec_list__add(specs, *operand, (struct given_spec){}));
	vec__for_each(path, &request->spec_files)
		TRY(spec_list__read(specs, *path));
	if (specs->len && request->end_spec)
		return spec_list__add(specs, request->end_spec,
				      (struct given_spec){ .is_end_point = true });
	if (specs->len)
		return NULL;
	if (request->spec_files.len)
		return error__new(ERR_NOT_FOUND, "%s holds no spec", request->spec_files.items[0]);
	return error__new(ERR_USAGE, "no spec was given");
}

/* perf joins its words into one spec; here each word is a spec of its own. */
static struct error *hint_at_quoting(const struct spec_list *specs, const struct given_spec *given,
				     struct error *err)
{
	if (given == specs->items || given->file || given->is_end_point ||
	    err->kind != ERR_NOT_FOUND || given->spec->nr_args ||
	    given->spec->point.kind != POINT_FUNCTION)
		return err;
	return error__hint(err, "if it is a value to record, quote it with its spec: '%s %s'",
			   given[-1].spec->text, given->spec->text);
}

struct resolver {
	const struct request *request;
	struct spec_list specs;
	struct targets targets;
	struct tested_list tested;
};

static void resolver__cleanup(struct resolver *resolver)
{
	tested_list__cleanup(&resolver->tested);
	targets__cleanup(&resolver->targets);
	spec_list__cleanup(&resolver->specs);
}

static bool request__takes_as_end(const struct request *request, const struct given_spec *given)
{
	return request->summary && request->summary->is_timed &&
	       (request->end_spec ? given->is_end_point : given->spec->point.at_return);
}

/* Those that end a span, or all the others. */
static struct error *resolver__add(struct resolver *resolver, bool ends, struct plan *plan)
{
	struct reporter reporter = cli__reporter(resolver->targets.cli);
	SCOPED(progress)
	struct progress progress = { &reporter, "Resolving specs", .total = resolver->specs.len };
	struct finder_options options = resolver->request->finder;

	options.tested = resolver->tested.items;
	options.nr_tested = resolver->tested.len;
	options.is_one_of_many = resolver->specs.len > 2;
	vec__for_each(given, &resolver->specs) {
		size_t first = plan->probes.len;
		struct error *err;

		progress__step(&progress);
		if (request__takes_as_end(resolver->request, given) != ends)
			continue;
		err = targets__resolve(&resolver->targets, given->spec, &options, plan);
		if (err)
			return given_spec__blame(given,
						 hint_at_quoting(&resolver->specs, given, err));
		vec__for_each_from(probe, &plan->probes, first)
			probe->ends_span = given->is_end_point;
	}
	return NULL;
}

static struct error *resolver__run(struct resolver *resolver, struct plan *plan)
{
	plan__truncate(plan, 0);
	vec__for_each(tested, &resolver->tested)
		tested->is_understood = tested->is_set_aside = false;
	TRY(resolver__add(resolver, false, plan));
	if (resolver->request->summary)
		summary__leave_to_starts(resolver->request->summary, &resolver->tested);
	return resolver__add(resolver, true, plan);
}

static struct error *request__resolve(const struct request *request, struct cli *cli,
				      struct plan **ret)
{
	SCOPED(plan) struct plan *plan = plan__new();
	SCOPED(resolver) struct resolver resolver = { .request = request };
	size_t nr_known;

	TRY_ALLOC(plan);
	TRY(request__read_specs(request, cli, &resolver.specs));
	TRY(targets__init(&resolver.targets, cli, request->scope));
	TRY(summary__list_values(request->summary ?: &plain_summary, &resolver.tested));
	TRY(resolver__run(&resolver, plan));
	nr_known = resolver.tested.len;
	/* Only now is it known which names $params and $vars have captured. */
	TRY(filter__list_lacking(request->filter, plan, &plan->arena, &resolver.tested));
	if (resolver.tested.len > nr_known)
		TRY(resolver__run(&resolver, plan));
	TRY(tested_list__check(&resolver.tested));
	*ret = TAKE(plan);
	return NULL;
}

static struct error *plan__mark_ends(struct plan *plan, const char *name)
{
	size_t nr_ends = 0;

	vec__for_each(probe, &plan->probes) {
		probe->ends_span = !strcmp(probe->spec, name) || !strcmp(probe->event, name);
		nr_ends += probe->ends_span;
	}
	return nr_ends && nr_ends < plan->probes.len ?
		       NULL :
		       error__new(
			       ERR_USAGE,
			       "--to must name one of the plan's specs or events, and leave another to start from");
}

static struct error *request__load(const struct request *request, struct cli *cli,
				   struct plan **ret)
{
	SCOPED(strbuf) struct strbuf text = {};
	SCOPED(plan) struct plan *plan = NULL;
	SCOPED(tested_list) struct tested_list lacking = {};
	struct target_options target = tracing__target(cli);
	struct error *err;

	if (cli->execs.len + (target.vmlinux || target.module) > 1)
		return error__new(ERR_USAGE,
				  "a plan has one target, so name one file with -x, -k or -m");
	if (cli->operands.len || request->spec_files.len || request->finder.in_caller ||
	    request->finder.no_inlines)
		return error__new(
			ERR_USAGE,
			"--plan fixes the sites, so it takes no spec, --in or --no-inlines");
	TRY(textfile__read(request->plan_file, PLAN_MAX_FILE_SIZE, &text));
	err = plan__parse_json(strbuf__text(&text), text.len, &plan);
	if (err)
		return error__hint(error__wrap(err, "cannot use the plan %s", request->plan_file),
				   "a plan is what 'dwprobe def --format=json' prints");
	err = plan__check(plan, &target, &request->finder);
	if (err)
		return error__wrap(err, "cannot use the plan %s", request->plan_file);
	if (request->end_spec)
		TRY(plan__mark_ends(plan, request->end_spec));
	TRY(summary__list_values(request->summary ?: &plain_summary, &lacking));
	TRY(filter__list_lacking(request->filter, plan, &plan->arena, &lacking));
	TRY(tested_list__derive(&lacking, plan) ?: tested_list__check(&lacking));
	*ret = TAKE(plan);
	return NULL;
}

struct error *request__check_size(const struct request *request, const struct plan *plan)
{
	uint64_t nr_sites = 0;

	vec__for_each(probe, &plan->probes) {
		vec__for_each(site, &probe->sites)
			nr_sites += site->role != ROLE_COMPANION;
	}
	if (!request->max_probes || nr_sites <= request->max_probes)
		return NULL;
	return error__hint(
		error__new(ERR_LIMIT,
			   "there are %" PRIu64 " sites, and --max-probes allows %" PRIu64,
			   nr_sites, request->max_probes),
		"narrow them with --in CALLER or --no-inlines, or give --max-probes=%" PRIu64,
		nr_sites);
}

struct error *request__plan(const struct request *request, struct cli *cli, struct plan **ret)
{
	SCOPED(plan) struct plan *plan = NULL;

	if (request->plan_file)
		TRY(request__load(request, cli, &plan));
	else
		TRY(request__resolve(request, cli, &plan));
	TRY(request__check_size(request, plan));
	*ret = TAKE(plan);
	return NULL;
}
