/* Opening a target, and resolving specs in it. */
#include "libdwprobe/internal.h"
#include "probe/finder.h"

#define RESOLVE_FLAGS                                                                            \
	(DWPROBE_RESOLVE_NO_INLINES | DWPROBE_RESOLVE_RETURN_AT_EXITS | DWPROBE_RESOLVE_REPORT | \
	 DWPROBE_RESOLVE_URETPROBE)

struct dwprobe_target {
	struct target *target;
	struct finder *finder;
	struct arena arena;

	/* Notes wait here for the next plan. */
	struct string_list notes;
	struct arena note_arena;
	bool lost_a_note;
};

static void dwprobe_target__cleanup(struct dwprobe_target **target)
{
	dwprobe_target_free(*target);
}

static void dwprobe_target__keep_note(void *data, const char *message)
{
	struct dwprobe_target *target = data;
	const char *note = arena__strdup(&target->note_arena, message);
	SCOPED(error)
	struct error *err = note ? vec__push(&target->notes, note) : error__no_memory();

	target->lost_a_note |= err != NULL;
}

static void dwprobe_target__forget_notes(struct dwprobe_target *target)
{
	vec__cleanup(&target->notes);
	arena__cleanup(&target->note_arena);
	target->lost_a_note = false;
}

static struct error *copy_option(struct arena *arena, const char *text, const char **ret)
{
	if (text)
		TRY_ALLOC(*ret = arena__strdup(arena, text));
	return NULL;
}

static struct error *dwprobe_target__read_options(struct dwprobe_target *target,
						  const struct dwprobe_target_opts *given,
						  struct target_options *ret)
{
	struct arena *arena = &target->arena;
	struct dwprobe_target_opts opts;

	TRY(abi__read_options(given, OFFSET_AFTER(struct dwprobe_target_opts, flags), &opts,
			      sizeof(opts)));
	TRY(abi__check_flags(opts.flags, DWPROBE_TARGET_NO_CACHE));
	if (opts.pid < 0)
		return error__new(ERR_USAGE, "%d is no process ID", opts.pid);
	if (opts.exec && (opts.vmlinux || opts.module))
		return error__new(ERR_USAGE, "exec names a program, so it cannot go with %s",
				  opts.vmlinux ? "vmlinux" : "module");
	*ret = (struct target_options){
		.pid = opts.pid,
		.no_cache = opts.flags & DWPROBE_TARGET_NO_CACHE,
		.reporter = { .note = dwprobe_target__keep_note, .data = target },
	};
	TRY(copy_option(arena, opts.exec, &ret->exec));
	TRY(copy_option(arena, opts.vmlinux, &ret->vmlinux));
	TRY(copy_option(arena, opts.module, &ret->module));
	TRY(copy_option(arena, opts.source_dir, &ret->source_dir));
	TRY(copy_option(arena, opts.symfs, &ret->symfs));
	return copy_option(arena, opts.prefix_map, &ret->prefix_map);
}

static struct error *dwprobe_target__new(const struct dwprobe_target_opts *opts,
					 struct dwprobe_target **ret)
{
	SCOPED(dwprobe_target) struct dwprobe_target *target = calloc(1, sizeof(*target));
	struct target_options options;

	TRY_ALLOC(target);
	TRY(dwprobe_target__read_options(target, opts, &options));
	TRY(target__new(&options, &target->target));
	TRY(finder__new(target->target, &target->finder));
	*ret = TAKE(target);
	return NULL;
}

struct dwprobe_error *dwprobe_target_open(const struct dwprobe_target_opts *opts,
					  struct dwprobe_target **target)
{
	return error__export(dwprobe_target__new(opts, target));
}

void dwprobe_target_free(struct dwprobe_target *target)
{
	if (!target)
		return;
	finder__delete(target->finder);
	target__delete(target->target);
	dwprobe_target__forget_notes(target);
	arena__cleanup(&target->arena);
	free(target);
}

static struct error *read_resolve_options(const struct dwprobe_resolve_opts *given,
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
		.shows_plainly = true,
		.for_report = opts.flags & DWPROBE_RESOLVE_REPORT,
	};
	return NULL;
}

static struct error *dwprobe_target__plan(struct dwprobe_target *target, const char *text,
					  const struct dwprobe_resolve_opts *opts,
					  struct dwprobe_plan **ret)
{
	SCOPED(dwprobe_plan) struct dwprobe_plan *plan = calloc(1, sizeof(*plan));
	SCOPED(probe_spec) struct probe_spec *spec = NULL;
	struct finder_options options;

	TRY_ALLOC(plan);
	TRY_ALLOC(plan->plan = plan__new());
	TRY(read_resolve_options(opts, &options));
	TRY(probe_spec__parse(text ?: "", &spec));
	TRY(finder__resolve(target->finder, spec, &options, plan->plan));
	if (target->lost_a_note)
		return error__no_memory();
	vec__for_each(note, &target->notes)
		TRY(dwprobe_plan__add_note(plan, *note));
	TRY(dwprobe_plan__index(plan));
	*ret = TAKE(plan);
	return NULL;
}

struct dwprobe_error *dwprobe_target_resolve(struct dwprobe_target *target, const char *spec,
					     const struct dwprobe_resolve_opts *opts,
					     struct dwprobe_plan **plan)
{
	struct error *err = dwprobe_target__plan(target, spec, opts, plan);

	/* With no plan to carry them, they may well explain the failure. */
	for (size_t i = 0; err && i < target->notes.len; i++)
		err = error__hint(err, "%s", target->notes.items[i]);
	dwprobe_target__forget_notes(target);
	return error__export(err);
}
