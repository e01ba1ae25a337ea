#include "tools/dwprobe/targets.h"

#include "dso/live.h"
#include "lib/file.h"
#include "trace/kernel/tracepoints.h"
#include "trace/tasks/mappings.h"
#include "trace/tasks/members.h"

/* A spec is in all the candidates of the first rank that has it. What was named comes first. */
enum rank {
	RANK_PROGRAM,
	RANK_KERNEL,
	RANK_PROCESS,
	RANK_LIBRARY,
	RANK_RUNNING_KERNEL,
	NR_RANKS,
};

struct candidate {
	enum rank rank;
	struct target_options options;
	struct target *target; /* once it is needed */
};

void targets__cleanup(struct targets *targets)
{
	finder__delete(targets->finder);
	vec__for_each(candidate, &targets->candidates)
		target__delete(candidate->target);
	vec__cleanup(&targets->candidates);
	hashmap__cleanup(&targets->noted);
}

static struct error *targets__add(struct targets *targets, enum rank rank, const char *exec,
				  pid_t pid)
{
	struct candidate candidate = { rank, .options = targets->cli->target };

	candidate.options.exec = exec;
	candidate.options.pid = pid;
	candidate.options.with_libraries = rank == RANK_LIBRARY;
	if (exec || pid)
		candidate.options.vmlinux = candidate.options.module = NULL;
	return vec__push(&targets->candidates, candidate);
}

/* Keeps those that run a file which no earlier one does. So a server's workers count as one. */
static struct error *pid_list__keep_distinct(struct pid_list *list)
{
	SCOPED(hashmap) struct hashmap inodes = {};
	size_t kept = 0;

	vec__for_each(pid, list) {
		SCOPED(strbuf) struct strbuf maps = {};
		size_t before = inodes.len;
		struct code_mapping mapping;
		char *rest;

		process__read_maps(*pid, &maps);
		rest = maps.text;
		for (char *line; (line = strsep(&rest, "\n"));) {
			if (code_mapping__parse(line, &mapping) && mapping.inode)
				TRY(hashmap__set(&inodes, mapping.inode, list));
		}
		if (inodes.len > before)
			list->items[kept++] = *pid;
	}
	list->len = kept ?: MIN(list->len, 1);
	return NULL;
}

/* Beside a process, -x names a file as that sees it. */
static struct error *targets__add_program(struct targets *targets, const char *name,
					  const struct pid_list *pids)
{
	struct candidate *added;

	TRY(targets__add(targets, RANK_PROGRAM, name, pids->len ? *pids->items : 0));
	added = vec__last(&targets->candidates);
	array__for_each(pid, pids->items, pids->len > 1 ? pids->len : 0) {
		struct target_options options = added->options;

		options.pid = *pid;
		if (!added->target)
			error__delete(target__new(&options, &added->target));
	}
	return NULL;
}

static struct error *targets__add_all(struct targets *targets, const struct scope_of_run *scope)
{
	const struct cli *cli = targets->cli;
	bool names_kernel = cli->target.vmlinux || cli->target.module;
	SCOPED(vec) struct pid_list pids = {};

	TRY(scope_of_run__list(scope, &pids) ?: pid_list__keep_distinct(&pids));
	vec__for_each(name, &cli->execs)
		TRY(targets__add_program(targets, *name, &pids));
	if (names_kernel || (!cli->execs.len && !pids.len))
		TRY(targets__add(targets, RANK_KERNEL, NULL, 0));
	vec__for_each(pid, &pids)
		TRY(targets__add(targets, RANK_PROCESS, NULL, *pid));
	/* Without a scope, a probe in a library would be set in every process. */
	array__for_each(name, cli->execs.items, !pids.len && scope->kind ? cli->execs.len : 0)
		TRY(targets__add(targets, RANK_LIBRARY, *name, 0));
	return names_kernel || (!cli->execs.len && !pids.len) ?
		       NULL :
		       targets__add(targets, RANK_RUNNING_KERNEL, NULL, 0);
}

static struct error *targets__switch(struct targets *targets, struct candidate *candidate)
{
	if (!candidate->target)
		TRY(target__new(&candidate->options, &candidate->target));
	if (!targets->finder)
		return finder__new(candidate->target, &targets->finder);
	finder__switch(targets->finder, candidate->target);
	return NULL;
}

struct error *targets__init(struct targets *targets, struct cli *cli,
			    const struct scope_of_run *scope)
{
	targets->cli = cli;
	TRY(scope ? targets__add_all(targets, scope) :
		    vec__push(&targets->candidates, (struct candidate){ .options = cli->target }));
	/* A name that leads nowhere is an error, even if no spec is meant for it. */
	vec__for_each(candidate, &targets->candidates) {
		if (candidate->rank <= RANK_KERNEL ||
		    (candidate == targets->candidates.items && cli->pids.len))
			TRY(targets__switch(targets, candidate));
	}
	return NULL;
}

static bool binaries_are_one(const struct plan_binary *a, const struct plan_binary *b)
{
	struct stat first, second;

	return a == b ||
	       (!stat(a->path, &first) && !stat(b->path, &second) && file__same(&first, &second));
}

/* Drops the probes from @added on that are in a binary which those from @first on have already. */
static void plan__drop_repeats(struct plan *plan, size_t first, size_t added)
{
	struct plan_probe *probes = plan->probes.items;
	size_t kept = added;

	for (size_t i = added; i < plan->probes.len; i++) {
		struct plan_probe probe = probes[i];
		bool is_new = true;

		for (size_t j = first; j < added && is_new; j++)
			is_new = (j > first && probes[j].binary == probes[j - 1].binary) ||
				 !binaries_are_one(probes[j].binary, probe.binary);
		if (is_new) {
			probes[i] = probes[kept];
			probes[kept++] = probe;
		}
	}
	plan__truncate(plan, kept);
}

static struct error *targets__try_tracepoints(struct targets *targets,
					      const struct probe_spec *spec,
					      const struct finder_options *options,
					      struct plan *plan)
{
	SCOPED(vec) struct tracepoint_list found = {};
	SCOPED(arena) struct arena arena = {};

	TRY(tracepoints__find(spec->point.provider ?: "*", spec->point.marker, &arena, &found));
	return finder__resolve_tracepoints(targets->finder, spec, &found, options, plan);
}

static bool kernel__has_function(struct target *kernel, const char *name)
{
	struct run_addr addr;
	SCOPED(error) struct error *err = target__kernel_address(kernel, NULL, name, &addr);

	return !err;
}

static bool spec__may_be_tracepoint(const struct probe_spec *spec)
{
	return spec->point.kind == POINT_MARKER &&
	       strncmp(spec->text + spec->point.detail_span.start, "sdt_", strlen("sdt_")) != 0;
}

/* The kernel is searched unasked only for what it is sure to have: its debuginfo is costly. */
static struct error *targets__try(struct targets *targets, struct candidate *candidate,
				  const struct probe_spec *spec,
				  const struct finder_options *options, struct plan *plan)
{
	bool is_kernel = candidate->rank == RANK_KERNEL || candidate->rank == RANK_RUNNING_KERNEL;
	const char *function = spec->point.function;

	/* A process may have ended meanwhile. */
	if (!candidate->target)
		error__delete(targets__switch(targets, candidate));
	if (!candidate->target)
		return error__new(ERR_NOT_FOUND, "no traced process could be read");
	TRY(targets__switch(targets, candidate));
	if (is_kernel && spec__may_be_tracepoint(spec))
		return targets__try_tracepoints(targets, spec, options, plan);
	if (candidate->rank != RANK_RUNNING_KERNEL)
		return finder__resolve(targets->finder, spec, options, plan);
	if (!function || !kernel__has_function(candidate->target, function))
		return error__new(ERR_NOT_FOUND, "the kernel has no such function");
	TRY(finder__resolve(targets->finder, spec, options, plan));
	if (!hashmap__get(&targets->noted, (uintptr_t)spec))
		cli__note(targets->cli, "'%s' is a function of the kernel", function);
	return hashmap__set(&targets->noted, (uintptr_t)spec, targets);
}

static bool error__is_absence(const struct error *err)
{
	return err->kind == ERR_NOT_FOUND || err->kind == ERR_NO_DEBUGINFO ||
	       err->kind == ERR_UNSUPPORTED;
}

struct error *targets__resolve(struct targets *targets, const struct probe_spec *spec,
			       const struct finder_options *options, struct plan *plan)
{
	SCOPED(error) struct error *first_miss = NULL;
	size_t first = plan->probes.len;
	enum rank found_in = NR_RANKS;

	vec__for_each(candidate, &targets->candidates) {
		SCOPED(error) struct error *err = NULL;
		size_t added = plan->probes.len;

		if (candidate->rank > found_in)
			break;
		err = targets__try(targets, candidate, spec, options, plan);
		if (err && !error__is_absence(err))
			return TAKE(err);
		/* An address means something in any file, so only the first is asked. */
		if (spec->point.kind == POINT_ADDRESS)
			return TAKE(err);
		if (!err)
			found_in = candidate->rank;
		else if (first_miss && spec__may_be_tracepoint(spec) && !candidate->options.exec &&
			 !candidate->options.pid)
			first_miss = error__hint(first_miss, "%s", err->message);
		first_miss = first_miss ?: TAKE(err);
		plan__drop_repeats(plan, first, added);
	}
	return found_in < NR_RANKS ? NULL : TAKE(first_miss);
}
