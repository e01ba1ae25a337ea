/* Opening a target. */
#include "libdwprobe/internal.h"

static void dwprobe_target__cleanup(struct dwprobe_target **target)
{
	dwprobe_target_free(*target);
}

struct error *abi__read_target_options(const struct dwprobe_target_opts *given, struct arena *arena,
				       struct target_options *ret)
{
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
		.exec = opts.exec,
		.vmlinux = opts.vmlinux,
		.module = opts.module,
		.source_dir = opts.source_dir,
		.symfs = opts.symfs,
		.prefix_map = opts.prefix_map,
		.pid = opts.pid,
		.no_cache = opts.flags & DWPROBE_TARGET_NO_CACHE,
	};
	TRY(arena__keep(arena, &ret->exec));
	TRY(arena__keep(arena, &ret->vmlinux));
	TRY(arena__keep(arena, &ret->module));
	TRY(arena__keep(arena, &ret->source_dir));
	TRY(arena__keep(arena, &ret->symfs));
	return arena__keep(arena, &ret->prefix_map);
}

static struct error *dwprobe_target__new(const struct dwprobe_target_opts *opts,
					 struct dwprobe_target **ret)
{
	SCOPED(dwprobe_target) struct dwprobe_target *target = calloc(1, sizeof(*target));
	struct target_options options;

	TRY_ALLOC(target);
	TRY(abi__read_target_options(opts, &target->arena, &options));
	options.reporter = notes__reporter(&target->notes);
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
	symbolizer_set__cleanup(&target->symbolizers);
	finder__delete(target->finder);
	target__delete(target->target);
	notes__cleanup(&target->notes);
	arena__cleanup(&target->arena);
	free(target);
}
