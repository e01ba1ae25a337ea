#include "trace/descent/levels.h"

#include <errno.h>
#include <inttypes.h>

#include "dso/symbols/symtab.h"
#include "lib/clock.h"
#include "lib/text.h"

#define MAX_LEVELS 64
#define MAX_SITES 10000
/* Of the calls that one level keeps. */
#define MAX_RECENT_STEPS 100000

struct error *levels__init(struct levels *levels)
{
	levels->book.options = *target__options(levels->options->target);
	return stack_walker__init(&levels->walker, tracer__plan(levels->options->tracer),
				  &levels->book);
}

void levels__cleanup(struct levels *levels)
{
	vec__for_each(each, &levels->all) {
		struct level *level = *each;

		tracer__delete(level->tracer);
		follower__delete(level->follower);
		loss_watch__cleanup(&level->losses);
		vec__for_each(call, &level->recent)
			call_path__delete(*call);
		vec__cleanup(&level->recent);
		path_plan__delete(level->paths);
	}
	vec__cleanup(&levels->all);
	stack_walker__cleanup(&levels->walker);
	address_book__cleanup(&levels->book);
	arena__cleanup(&levels->arena);
}

static struct error *level__give_up(struct level *level, struct arena *arena, enum halt halt,
				    struct error *why)
{
	SCOPED(error) struct error *err = why;

	if (err && err->kind == ERR_NO_MEMORY)
		return TAKE(err);
	level->halt = halt;
	if (err)
		TRY_ALLOC(level->detail = arena__strdup(arena, err->message));
	return NULL;
}

static struct error *levels__plan(struct levels *levels, struct level *level, struct dso *dso)
{
	struct probe_spec spec = { level->name,
				   .point = { POINT_ADDRESS, .address = level->entry.v } };
	const struct plan_probe *probe;

	TRY(finder__plan_paths(levels->options->finder, dso, &spec, &(struct finder_options){},
			       &level->paths));
	probe = level->paths->blocks->plan->probes.items;
	if (level->paths->copies.len)
		level->name = level->paths->copies.items->model.source.function;
	vec__for_each(site, &probe->sites) {
		if (site->role == ROLE_BLOCK)
			return NULL;
	}
	return error__new(ERR_REFUSED, "%s",
			  refusal__describe(probe->skipped.len ? probe->skipped.items->reason :
								 REFUSAL_NO_CODE));
}

static struct error *levels__at(struct levels *levels, struct dso *dso, struct elf_addr entry,
				struct level **ret)
{
	struct symbol symbol;
	struct error *err;

	vec__for_each(known, &levels->all) {
		*ret = *known;
		if ((*known)->entry.v == entry.v && !strcmp((*known)->path, dso__path(dso)))
			return NULL;
	}
	TRY(dso__symbol_at(dso, entry, &symbol));
	TRY_ALLOC(*ret = arena__new(&levels->arena, struct level));
	**ret = (struct level){ dso__path(dso), entry, .name = symbol.name ?: "??" };
	TRY(vec__push(&levels->all, *ret));
	err = levels->all.len > MAX_LEVELS ? NULL : levels__plan(levels, *ret, dso);
	if (err)
		return level__give_up(*ret, &levels->arena, HALT_NO_PROBES, err);
	if ((*ret)->paths)
		levels->nr_sites += (*ret)->paths->blocks->plan->probes.items->sites.len;
	return !(*ret)->paths || levels->nr_sites > MAX_SITES ?
		       level__give_up(*ret, NULL, HALT_TOO_DEEP, NULL) :
		       NULL;
}

/* Where a failure can lead: the whole kernel, or the program with its libraries. */
static struct error *levels__wide_target(struct levels *levels, struct target **ret)
{
	struct target_options options = *target__options(levels->options->target);

	*ret = levels->options->target;
	if (!options.module && !options.exec)
		return NULL;
	options.module = NULL;
	options.exec = options.pid ? NULL : options.exec;
	options.with_libraries = true;
	return finder__open_target(levels->options->finder, &options, ret);
}

static struct error *levels__find_import(struct levels *levels, const char *name,
					 struct level **ret)
{
	struct target *target;
	struct dso *dso;

	TRY(levels__wide_target(levels, &target));
	for (size_t cursor = 0;;) {
		SCOPED(vec) struct symbol_list symbols = {};

		TRY(target__next_holding(target, name, &cursor, &dso));
		if (!dso)
			return NULL;
		TRY(dso__symbols_named(dso, name, &symbols));
		vec__for_each(symbol, &symbols) {
			if (symbol->kind == SYMBOL_IFUNC)
				return NULL;
			if (symbol->kind == SYMBOL_FUNCTION && symbol->is_global &&
			    (!symbol->version || symbol->is_default_version))
				return levels__at(levels, dso, symbol->addr, ret);
		}
	}
}

static struct error *levels__find_pointer(struct levels *levels, const struct call_path *call,
					  struct run_addr pointer, struct level **ret)
{
	struct target_options options = *target__options(levels->options->target);
	struct resolved_address found = {};
	struct target *target;

	if (call->start.probe->binary->kind != DSO_USER) {
		TRY(levels__wide_target(levels, &target));
		TRY(target__resolve(target, pointer, &found));
	} else {
		TRY(stack_walker__locate(&levels->walker, &call->start, pointer, &found.dso,
					 &found.addr));
		if (!found.dso)
			return NULL;
		options.pid = 0;
		options.exec = dso__path(found.dso);
		options.with_libraries = true;
		TRY(finder__open_target(levels->options->finder, &options, &target));
		TRY(target__dso(target, 0, &found.dso));
	}
	return found.dso ? levels__at(levels, found.dso, found.addr, ret) : NULL;
}

struct error *levels__find(struct levels *levels, const struct call_path *call,
			   const struct callout *callout, struct level **ret)
{
	SCOPED(error) struct error *unknown = NULL;

	*ret = NULL;
	if (callout->target.v)
		return levels__at(levels, callout->dso, callout->target, ret);
	if (callout->import)
		unknown = levels__find_import(levels, callout->import, ret);
	else if (callout->pointer.v)
		unknown = levels__find_pointer(levels, call, callout->pointer, ret);
	return unknown && unknown->kind == ERR_NO_MEMORY ? TAKE(unknown) : NULL;
}

static struct error *level__take_call(void *data, struct call_path *taken)
{
	SCOPED(call_path) struct call_path *call = taken;
	struct level *level = data;
	size_t nr_old = 0;

	if (!call->trail.steps.len || (!level->keeps_successes && !call->result.unavailable &&
				       !lead__of_result(call->copy, &call->result).is_failure &&
				       path_copy__has_plain_result(call->copy)))
		return NULL;
	TRY(vec__reserve(&level->recent, 1));
	level->nr_recent_steps += call->trail.steps.capacity;
	level->recent.items[level->recent.len++] = TAKE(call);
	if (level->nr_recent_steps <= MAX_RECENT_STEPS)
		return NULL;
	for (; level->nr_recent_steps > MAX_RECENT_STEPS / 2; nr_old++) {
		level->nr_recent_steps -= level->recent.items[nr_old]->trail.steps.capacity;
		call_path__delete(level->recent.items[nr_old]);
	}
	level->recent.len -= nr_old;
	memmove(level->recent.items, level->recent.items + nr_old,
		level->recent.len * sizeof(struct call_path *));
	return NULL;
}

static bool level__waits(const struct level *level)
{
	return !level->halt && !level->tracer;
}

bool levels__wait(const struct levels *levels)
{
	vec__for_each(level, &levels->all) {
		if (level__waits(*level))
			return true;
	}
	return false;
}

static struct error *level__place(struct level *level, const struct descent_options *options,
				  bool starts)
{
	struct tracer_options tracing = *tracer__options(options->tracer);
	SCOPED(tracer) struct tracer *tracer = NULL;

	/* A command that runs already may have children too. */
	if (level->command)
		tracing.scope.pids = (struct pid_list){ &level->command, .len = 1 };
	TRY(tracer__new(level->paths->blocks->plan, &tracing, &tracer));
	reporter__note(&tracing.reporter, "going down into %s, with %zu site%s", level->name,
		       tracer__nr_sites(tracer), plural(tracer__nr_sites(tracer)));
	TRY(block_plan__bind(level->paths->blocks, tracer__plan(tracer)));
	TRY(follower__new(level->paths, (struct call_sink){ level__take_call, level },
			  &level->follower));
	TRY(tracer__attach(tracer, *options->cancel_fd));
	if (starts)
		TRY(tracer__start(tracer, 0));
	level->since_ns = clock__now_ns();
	level->losses.tracer = level->tracer = TAKE(tracer);
	return NULL;
}

struct error *levels__place(struct levels *levels, pid_t command, bool starts)
{
	vec__for_each(level, &levels->all) {
		struct error *err;

		if (!level__waits(*level))
			continue;
		(*level)->command = command;
		err = level__place(*level, levels->options, starts);
		if (err)
			TRY(level__give_up(*level, &levels->arena, HALT_NO_PROBES, err));
	}
	return NULL;
}

struct error *levels__start(struct levels *levels, pid_t command)
{
	vec__for_each(level, &levels->all) {
		if ((*level)->tracer)
			TRY(tracer__start((*level)->tracer, command));
	}
	return NULL;
}

static struct error *level__take_hit(void *data, const struct hit *hit)
{
	struct level *level = data;
	enum loss_verdict verdict;

	TRY(loss_watch__judge(&level->losses, hit->time_ns, &verdict));
	if (verdict != LOSS_NONE)
		TRY(follower__end_all(level->follower, GAP_LOST));
	return verdict == LOSS_AROUND ? NULL : follower__add(level->follower, hit);
}

static struct error *level__read(struct level *level, enum reading reading)
{
	struct hit_sink sink = { level__take_hit, level };

	if (reading == READ_SETTLED)
		return tracer__read(level->tracer, &sink) ?: loss_watch__look(&level->losses);
	TRY(reading == READ_ALL ? tracer__drain(level->tracer, &sink) :
				  tracer__stop(level->tracer, &sink));
	return follower__end_all(level->follower,
				 level->losses.periods.len ? GAP_LOST : GAP_NO_END);
}

struct error *levels__read(struct levels *levels, enum reading reading, bool *has_backlog)
{
	*has_backlog = false;
	vec__for_each(level, &levels->all) {
		if (!(*level)->tracer)
			continue;
		TRY(level__read(*level, reading));
		*has_backlog |= !tracer__timeout_ms((*level)->tracer);
	}
	return stack_walker__keep_up(&levels->walker);
}

static bool call_path__answers(const struct call_path *call, const struct callout *callout)
{
	const struct arch *arch = call->start.probe->binary->arch;
	uint64_t frame = call->frame - arch->entry_cfa_offset;

	if (call->start.time_ns < callout->after_ns || call->start.time_ns > callout->before_ns ||
	    (callout->entry_sp && call->frame && !call->start.goroutine &&
	     frame != callout->entry_sp))
		return false;
	return (callout->lead.spot.kind != SPOT_REG || !callout->lead.has_number ||
		call->result.unavailable ||
		!low_bits(hit_value__number(&call->result) ^ callout->lead.number,
			  MIN(callout->lead.size, call->result.data.size) * 8));
}

const struct call_path *level__find_call(const struct level *level, const struct call_path *caller,
					 const struct callout *callout)
{
	const struct call_path *found = NULL;

	vec__for_each(call, &level->recent) {
		if (*call == caller ||
		    hit__thread(&(*call)->start) != hit__thread(&caller->start) ||
		    !call_path__answers(*call, callout))
			continue;
		/* Nothing tells when a tail call ended, but its callee is the first to start. */
		if (found && !callout->is_tail_call)
			return NULL;
		found = found && found->start.time_ns < (*call)->start.time_ns ? found : *call;
	}
	return found;
}
