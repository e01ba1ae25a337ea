/* The ways to a plan: from a spec, or from a file. */
#include "lib/textfile.h"
#include "libdwprobe/internal.h"
#include "probe/stored/check.h"
#include "probe/stored/json/json.h"

#define RESOLVE_FLAGS                                                                            \
	(DWPROBE_RESOLVE_NO_INLINES | DWPROBE_RESOLVE_RETURN_AT_EXITS | DWPROBE_RESOLVE_REPORT | \
	 DWPROBE_RESOLVE_URETPROBE | DWPROBE_RESOLVE_VIEWS | DWPROBE_RESOLVE_GLOBALS)

struct error *abi__read_resolve_options(const struct dwprobe_resolve_opts *given,
					struct finder_options *ret)
{
	struct dwprobe_resolve_opts opts;

	TRY(abi__read_options(given, OFFSET_AFTER(struct dwprobe_resolve_opts, flags), &opts,
			      sizeof(opts)));
	TRY(abi__check_flags(opts.flags, RESOLVE_FLAGS));
	*ret = (struct finder_options){
		.in_caller = opts.in_caller,
		.no_inlines = opts.flags & DWPROBE_RESOLVE_NO_INLINES,
		.no_kretprobes = opts.flags & DWPROBE_RESOLVE_RETURN_AT_EXITS,
		.uretprobes = opts.flags & DWPROBE_RESOLVE_URETPROBE &&
			      !(opts.flags & DWPROBE_RESOLVE_RETURN_AT_EXITS),
		.with_globals = opts.flags & DWPROBE_RESOLVE_GLOBALS,
		.shows_plainly = !(opts.flags & DWPROBE_RESOLVE_VIEWS),
		.for_report = opts.flags & DWPROBE_RESOLVE_REPORT,
	};
	return NULL;
}

static struct error *dwprobe_plan__resolve(struct dwprobe_plan *plan, struct finder *finder,
					   const char *text,
					   const struct dwprobe_resolve_opts *opts,
					   bool lists_variables)
{
	SCOPED(probe_spec) struct probe_spec *spec = NULL;
	struct finder_options options;

	TRY_ALLOC(plan->plan = plan__new());
	TRY(abi__read_resolve_options(opts, &options));
	TRY(probe_spec__parse(text ?: "", &spec));
	if (lists_variables) {
		probe_spec__default_to_variables(spec);
		options.for_report = options.with_lines = true;
	}
	TRY(finder__resolve(finder, spec, &options, plan->plan));
	return dwprobe_plan__index(plan);
}

static struct error *dwprobe_target__plan(struct dwprobe_target *target, const char *text,
					  const struct dwprobe_resolve_opts *opts,
					  bool lists_variables, struct dwprobe_plan **ret)
{
	SCOPED(dwprobe_plan) struct dwprobe_plan *plan = calloc(1, sizeof(*plan));

	TRY_ALLOC(plan);
	TRY(notes__hand_over(
		&target->notes, &plan->notes,
		dwprobe_plan__resolve(plan, target->finder, text, opts, lists_variables)));
	*ret = TAKE(plan);
	return NULL;
}

struct dwprobe_error *dwprobe_target_resolve(struct dwprobe_target *target, const char *spec,
					     const struct dwprobe_resolve_opts *opts,
					     struct dwprobe_plan **plan)
{
	return error__export(dwprobe_target__plan(target, spec, opts, false, plan));
}

struct dwprobe_error *dwprobe_target_list_variables(struct dwprobe_target *target,
						    const char *point,
						    const struct dwprobe_resolve_opts *opts,
						    struct dwprobe_plan **plan)
{
	return error__export(dwprobe_target__plan(target, point, opts, true, plan));
}

static struct error *dwprobe_plan__read(struct dwprobe_plan *plan, const char *path,
					const struct dwprobe_target_opts *where, uint32_t flags)
{
	const struct finder_options wanted = { .uretprobes = flags & DWPROBE_LOAD_URETPROBE };
	SCOPED(strbuf) struct strbuf text = {};
	struct target_options options;

	TRY(abi__check_flags(flags, DWPROBE_LOAD_UNCHECKED | DWPROBE_LOAD_URETPROBE));
	TRY(textfile__read(path, PLAN_MAX_FILE_SIZE, &text));
	TRY(plan__parse_json(strbuf__text(&text), text.len, &plan->plan));
	TRY(abi__read_target_options(where, &plan->plan->arena, &options));
	options.reporter = notes__reporter(&plan->notes);
	if (!(flags & DWPROBE_LOAD_UNCHECKED))
		TRY(plan__check(plan->plan, &options, &wanted));
	TRY(dwprobe_plan__index(plan));
	return plan->notes.lost_one ? error__no_memory() : NULL;
}

static struct error *dwprobe_plan__load(const char *path, const struct dwprobe_target_opts *where,
					uint32_t flags, struct dwprobe_plan **ret)
{
	SCOPED(dwprobe_plan) struct dwprobe_plan *plan = calloc(1, sizeof(*plan));
	struct error *err;

	TRY_ALLOC(plan);
	err = dwprobe_plan__read(plan, path, where, flags);
	if (err)
		return error__wrap(err, "cannot use the plan %s", path);
	*ret = TAKE(plan);
	return NULL;
}

struct dwprobe_error *dwprobe_plan_load(const char *path, const struct dwprobe_target_opts *where,
					uint32_t flags, struct dwprobe_plan **plan)
{
	return error__export(dwprobe_plan__load(path ?: "", where, flags, plan));
}
