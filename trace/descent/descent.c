#include "trace/descent/descent.h"

#include "lib/clock.h"
#include "trace/descent/levels.h"

/* By this time after a call was delivered, so are those that it made. See tracer__read(). */
#define PATIENCE_NS (200 * NS_PER_MS)
#define MAX_DEPTH 64
/* How often a value may be handed back up to one call, by callees that only passed it on. */
#define MAX_TURNS 16
/* How many callees of one function are probed on suspicion. */
#define MAX_GUESSES 8
/* Failures that wait for the calls below them, and chains that wait for a deeper one. */
#define MAX_WAITING 1024

static const struct {
	const char *name, *description;
} halts[] = {
#define X(id, name, description) [HALT_##id] = { name, description },
	HALT_REASONS(X)
#undef X
};

const char *halt__name(enum halt halt)
{
	return halts[halt].name;
}

const char *halt__describe(enum halt halt)
{
	return halts[halt].description;
}

struct arrival {
	struct call_path *call;
	uint64_t time_ns;
};

struct descent {
	struct descent_options options;
	struct levels levels;
	struct decider decider;
	VEC(struct arrival) arrivals;
	VEC(struct chain *) held;
	pid_t command;
	unsigned int run;
	struct descent_counts counts;
};

static void chain__delete(struct chain *chain)
{
	if (!chain)
		return;
	call_path__delete(chain->call);
	vec__cleanup(&chain->steps);
	arena__cleanup(&chain->arena);
	free(chain);
}
DEFINE_SCOPED(chain)

struct error *descent__new(const struct descent_options *options, struct descent **ret)
{
	struct descent *descent;

	TRY_ALLOC(*ret = descent = calloc(1, sizeof(*descent)));
	descent->options = *options;
	descent->levels.options = &descent->options;
	return levels__init(&descent->levels);
}

void descent__delete(struct descent *descent)
{
	if (!descent)
		return;
	vec__for_each(arrival, &descent->arrivals)
		call_path__delete(arrival->call);
	vec__for_each(chain, &descent->held)
		chain__delete(*chain);
	vec__cleanup(&descent->arrivals);
	vec__cleanup(&descent->held);
	levels__cleanup(&descent->levels);
	decider__cleanup(&descent->decider);
	free(descent);
}

/*
 * Deletes the held chains that halted at @site, or with 0 the finished ones: later ones stand for
 * them.
 */
static void descent__drop_held(struct descent *descent, struct elf_addr site)
{
	size_t kept = 0;

	vec__for_each(chain, &descent->held) {
		if ((*chain)->awaited_at.v == site.v &&
		    (!descent->options.repeats || (*chain)->run < descent->run))
			chain__delete(*chain);
		else
			descent->held.items[kept++] = *chain;
	}
	descent->held.len = kept;
}

/* *ret is NULL if the chain halts there. */
static struct error *descent__find_callee(struct descent *descent, struct chain *chain,
					  const struct call_path *call, struct decision *decision,
					  struct level **found, const struct call_path **ret)
{
	const struct callout *callout = &decision->callout;
	struct level *level;

	*ret = NULL;
	TRY(levels__find(&descent->levels, call, callout, found));
	level = *found;
	chain->halt = level ? level->halt : decision->callee ? HALT_NO_PROBES : HALT_UNKNOWN_CALLEE;
	chain->detail = level ? level->detail : NULL;
	if (level)
		decision->callee = decision->callee ?: level->name;
	if (chain->halt)
		return NULL;
	if (!level->keeps_successes &&
	    !(callout->lead.spot.kind == SPOT_REG && lead__is_errno(&callout->lead))) {
		level->keeps_successes = true;
		level->since_ns = clock__now_ns();
	}
	*ret = level__find_call(level, call, callout);
	if (*ret)
		return NULL;
	chain->awaited = level;
	chain->halt = !level->tracer || call->start.time_ns < level->since_ns ? HALT_NOT_RECURRED :
										HALT_UNSEEN;
	return NULL;
}

/* Puts the lines of @decision after the first @nr_kept steps. */
static struct error *chain__end_with(struct chain *chain, size_t nr_kept,
				     const struct call_path *call, const struct decision *decision)
{
	chain->steps.len = nr_kept;
	chain->last = *decision;
	for (size_t i = decision->nr_lines; i-- > 0;)
		TRY(vec__push(&chain->steps, (struct chain_step){ decision->lines[i],
								  call->start.probe->binary->name,
								  i + 1 < decision->nr_lines }));
	chain->function = call->copy->model.source.function;
	return NULL;
}

static struct error *descent__go_down(struct descent *descent, struct chain *chain,
				      const struct call_path *call, struct decision decision,
				      unsigned int depth);

/* Of the guesses at the way through a function without probes, takes the one that is borne out. */
static struct error *descent__pass_through(struct descent *descent, struct chain *chain,
					   const struct call_path *caller,
					   const struct level *level, unsigned int depth)
{
	struct call_path call = { level->paths->copies.items, .start = caller->start };
	SCOPED(vec) struct guess_list guesses = {};
	const struct level *awaited = NULL;
	struct guess *chosen = NULL;
	enum halt halt = HALT_NO_PROBES;
	size_t nr_seen = 0;

	call.start.probe = call.copy->probe;
	TRY(decider__guess(&descent->decider, call.copy, &chain->last.callout, &chain->arena,
			   &guesses));
	array__for_each(guess, guesses.items,
			guesses.is_certain || guesses.len > MAX_GUESSES ? 0 : guesses.len) {
		const struct call_path *callee;
		struct level *below;

		TRY(descent__find_callee(descent, chain, &call, &guess->decision, &below, &callee));
		if (callee && !callee->result.unavailable && !nr_seen++)
			chosen = guess;
		if (chain->halt == HALT_NOT_RECURRED) {
			halt = chain->halt;
			awaited = below;
		}
	}
	chosen = guesses.is_certain ? guesses.items : nr_seen == 1 && !awaited ? chosen : NULL;
	chain->halt = chosen ? HALT_NONE : halt;
	chain->awaited = awaited;
	chain->detail = chosen || awaited ? NULL : level->detail;
	if (!chosen)
		return NULL;
	call.trail = chosen->trail;
	return descent__go_down(descent, chain, &call, chosen->decision, depth + 1);
}

static struct error *descent__enter(struct descent *descent, struct chain *chain,
				    const struct call_path *caller, unsigned int depth)
{
	struct lead lead = chain->last.callout.lead;
	const struct call_path *callee = NULL;
	struct level *level = NULL;
	struct decision below;

	chain->halt = HALT_TOO_DEEP;
	if (depth < MAX_DEPTH)
		TRY(descent__find_callee(descent, chain, caller, &chain->last, &level, &callee));
	if (!depth && chain->last.callout.time == chain->first.callout.time)
		chain->first.callee = chain->last.callee;
	if (chain->halt == HALT_NO_PROBES && level && level->paths && level->paths->copies.len)
		return descent__pass_through(descent, chain, caller, level, depth);
	if (!callee)
		return NULL;
	if (!lead.has_number && lead.spot.kind == SPOT_REG &&
	    path_copy__has_plain_result(callee->copy))
		lead = lead__of_result(callee->copy, &callee->result);
	/* A tail call through a pointer leaves it to the callee to show the result. */
	if (chain->call->result.unavailable && lead.has_number && chain->first.is_call)
		TRY(call_path__set_result(chain->call, lead.number));
	TRY(decider__trace_back(&descent->decider, &callee->trail, &lead, &chain->arena, &below));
	return descent__go_down(descent, chain, callee, below, depth + 1);
}

static struct error *descent__go_down(struct descent *descent, struct chain *chain,
				      const struct call_path *call, struct decision decision,
				      unsigned int depth)
{
	size_t nr_above = chain->steps.len;

	for (int turn = 0; turn < MAX_TURNS; turn++) {
		struct lead lead = decision.callout.lead;
		bool is_test = !decision.is_call && !decision.undecided;

		TRY(chain__end_with(chain, nr_above, call, &decision));
		if (!decision.has_callout)
			return NULL;
		lead.time = decision.callout.time;
		TRY(descent__enter(descent, chain, call, depth));
		if (chain->awaited && !chain->awaited_at.v)
			chain->awaited_at = decision.callout.site;
		if (descent->options.repeats || chain->awaited_at.v != decision.callout.site.v)
			descent__drop_held(descent, decision.callout.site);
		/*
		 * A test that turns one error into another is the origin if there is no earlier
		 * one.
		 */
		if (is_test && !chain__has_origin(chain) && !chain->awaited) {
			chain->halt = HALT_NONE;
			return chain__end_with(chain, nr_above, call, &decision);
		}
		if (chain->halt || !chain->last.input.kind)
			return NULL;
		/* The callee had the value from here. */
		lead.spot = chain->last.input;
		TRY(decider__trace_back(&descent->decider, &call->trail, &lead, &chain->arena,
					&decision));
		if (decision.undecided && !decision.has_callout && lead.spot.kind == SPOT_MEMORY) {
			chain->last.input = decision.input;
			return NULL;
		}
	}
	chain->halt = HALT_TOO_DEEP;
	return NULL;
}

static struct error *descent__is_failure(struct descent *descent, const struct call_path *call,
					 bool *ret)
{
	if (descent->options.filter)
		return call_filter__test(descent->options.filter, call, ret);
	*ret = path_copy__has_plain_result(call->copy) &&
	       lead__of_result(call->copy, &call->result).is_failure;
	return NULL;
}

static bool descent__is_full(const struct descent *descent)
{
	return descent->options.max_chains &&
	       descent->counts.nr_chains >= descent->options.max_chains;
}

static struct error *descent__give(struct descent *descent, const struct chain *chain)
{
	if (descent__is_full(descent))
		return NULL;
	descent->counts.nr_chains++;
	return descent->options.take_chain(descent->options.data, chain);
}

static struct error *descent__give_held(struct descent *descent)
{
	/* Those that came further go first, where there is only room for some. */
	for (int round = 0; round < 2; round++) {
		vec__for_each(chain, &descent->held) {
			if ((*chain)->halt == HALT_NOT_RECURRED && !(*chain)->awaited->tracer &&
			    descent->command && !descent->options.repeats)
				(*chain)->halt = HALT_NOT_REPEATED;
			if (((*chain)->awaited != NULL) == round && !(*chain)->is_doubted)
				TRY(descent__give(descent, *chain));
		}
	}
	vec__for_each(chain, &descent->held)
		chain__delete(*chain);
	descent->held.len = 0;
	return NULL;
}

static struct error *descent__follow(struct descent *descent, struct call_path *call)
{
	SCOPED(chain) struct chain *chain = calloc(1, sizeof(*chain));
	size_t nr_final = 0;
	bool is_failure;

	if (!chain)
		call_path__delete(call);
	TRY_ALLOC(chain);
	*chain = (struct chain){ call, .run = descent->run };
	if (descent__is_full(descent))
		return NULL;
	TRY(call_path__decide(call, &descent->decider, &chain->arena, &chain->first));
	TRY(descent__go_down(descent, chain, call, chain->first, 0));
	TRY(descent__is_failure(descent, call, &is_failure));
	chain->is_doubted = !is_failure;
	descent->counts.nr_untested += !is_failure && call->result.unavailable && !chain->awaited;
	descent->counts.nr_failures += is_failure;
	if (!is_failure && !(call->result.unavailable && chain->awaited))
		return NULL;
	if (!chain->awaited && !descent->options.repeats)
		return descent__give(descent, chain);
	if (descent->held.len < MAX_WAITING) {
		TRY(vec__push(&descent->held, chain));
		chain = NULL;
	}
	vec__for_each(held, &descent->held)
		nr_final += !(*held)->awaited;
	return nr_final && (nr_final == descent->options.max_chains ||
			    nr_final == MAX_WAITING / 2) ?
		       descent__give_held(descent) :
		       NULL;
}

static struct error *descent__follow_until(struct descent *descent, uint64_t time_ns)
{
	struct error *err = NULL;
	size_t nr_done = 0;

	while (!err && nr_done < descent->arrivals.len &&
	       descent->arrivals.items[nr_done].time_ns <= time_ns)
		err = descent__follow(descent, descent->arrivals.items[nr_done++].call);
	descent->arrivals.len -= nr_done;
	if (nr_done)
		memmove(descent->arrivals.items, descent->arrivals.items + nr_done,
			descent->arrivals.len * sizeof(struct arrival));
	return err;
}

static bool call_path__ends_in_tail_call(const struct call_path *call)
{
	const struct trail_step *last =
		call->trail.steps.len ? vec__last(&call->trail.steps) : NULL;

	return last && !call->trail.ends_in_gap && path_copy__has_plain_result(call->copy) &&
	       last->copy->map.nodes[last->node].exit == EXIT_TAIL_CALL;
}

struct error *descent__add_call(struct descent *descent, struct call_path *taken)
{
	SCOPED(call_path) struct call_path *call = taken;
	bool is_wanted;

	TRY(descent__is_failure(descent, call, &is_wanted));
	if (!is_wanted && call->result.unavailable) {
		is_wanted = call_path__ends_in_tail_call(call);
		descent->counts.nr_untested += !is_wanted && !call->never_returns;
	}
	if (is_wanted && descent->arrivals.len == MAX_WAITING)
		descent->counts.nr_failures++;
	if (!is_wanted || descent->arrivals.len == MAX_WAITING)
		return NULL;
	TRY(vec__push(&descent->arrivals, (struct arrival){ call, clock__now_ns() }));
	call = NULL;
	return NULL;
}

struct error *descent__start(struct descent *descent, pid_t command)
{
	descent->command = command;
	return levels__start(&descent->levels, command);
}

struct error *descent__keep_up(struct descent *descent, bool *done)
{
	uint64_t now = clock__now_ns();
	bool has_backlog;

	TRY(levels__read(&descent->levels, READ_SETTLED, &has_backlog));
	if (!has_backlog)
		TRY(descent__follow_until(descent, now - PATIENCE_NS));
	*done |= descent__is_full(descent) || descent__overwritten_file(descent);
	if (*done || !tracer__is_recording(descent->options.tracer) ||
	    !levels__wait(&descent->levels))
		return NULL;
	TRY(levels__place(&descent->levels, descent->command, true));
	/* Nothing was read in the meantime. */
	vec__for_each(arrival, &descent->arrivals)
		arrival->time_ns = clock__now_ns();
	return NULL;
}

struct error *descent__end_workload(struct descent *descent, bool *again)
{
	TRY(levels__read(&descent->levels, READ_ALL, &(bool){ false }));
	TRY(descent__follow_until(descent, UINT64_MAX));
	vec__for_each(chain, &descent->held)
		*again |= (*chain)->run == descent->run && (*chain)->halt == HALT_NOT_RECURRED;
	*again &= descent->options.repeats && !descent__is_full(descent);
	if (!*again)
		return NULL;
	descent->run++;
	descent__drop_held(descent, (struct elf_addr){});
	descent->counts.nr_failures = descent->counts.nr_untested = 0;
	return levels__place(&descent->levels, 0, false);
}

struct error *descent__finish(struct descent *descent)
{
	TRY(levels__read(&descent->levels, READ_LAST, &(bool){ false }));
	TRY(descent__follow_until(descent, UINT64_MAX));
	vec__for_each(level, &descent->levels.all)
		descent->counts.nr_lost +=
			(*level)->tracer ? tracer__losses((*level)->tracer).lost : 0;
	return descent__give_held(descent);
}

struct descent_counts descent__counts(const struct descent *descent)
{
	return descent->counts;
}

const char *descent__overwritten_file(const struct descent *descent)
{
	const char *path = NULL;

	vec__for_each(level, &descent->levels.all)
		path = path || !(*level)->tracer ? path :
						   tracer__overwritten_file((*level)->tracer);
	return path;
}
