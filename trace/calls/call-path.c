#include "trace/calls/call-path.h"

/* A loop must not fill the memory. The first and the last lines of a path tell the most. */
#define MAX_ITEMS 100000

static const struct {
	const char *name, *description;
} gap_reasons[] = {
#define X(id, name, description) [GAP_##id] = { name, description },
	GAP_REASONS(X)
#undef X
};

const char *gap_reason__name(enum gap_reason reason)
{
	return gap_reasons[reason].name;
}

const char *gap_reason__describe(enum gap_reason reason)
{
	return gap_reasons[reason].description;
}

static struct error *hit_value__copy(struct hit_value *copy, const struct hit_value *value,
				     size_t nr_items, struct arena *arena)
{
	struct hit_value *items;

	*copy = *value;
	if (value->data.size)
		TRY_ALLOC(copy->data.data =
				  arena__copy(arena, value->data.data, value->data.size, 1));
	if (!value->items)
		return NULL;
	TRY_ALLOC(copy->items = items = arena__array(arena, struct hit_value, nr_items));
	for (size_t i = 0; i < nr_items; i++)
		TRY(hit_value__copy(&items[i], &value->items[i], 0, arena));
	return NULL;
}

/* A site has the spec's values first, if it has them at all. */
static struct error *call_path__keep_values(struct call_path *call, const struct hit *hit,
					    bool is_start)
{
	const struct plan_site *model = &call->copy->model;
	struct hit_value *values = arena__array(&call->arena, struct hit_value, model->nr_args);

	TRY_ALLOC(call->start.values = values);
	for (size_t i = 0; i < model->nr_args; i++) {
		const struct plan_arg *arg = &model->args[i];

		values[i].unavailable = is_start ? UNAVAIL_DISPLACED : UNAVAIL_ENTRY_NOT_SEEN;
		if (is_start && i < hit->site->nr_args &&
		    strcmp(hit->site->args[i].name, arg->name) == 0)
			TRY(hit_value__copy(&values[i], &hit->values[i], arg->format.count,
					    &call->arena));
	}
	return NULL;
}

static struct error *call_path__add_line(struct call_path *call, struct source_line line);

struct error *call_path__new(const struct path_copy *copy, const struct hit *hit, bool is_start,
			     struct call_path **ret)
{
	SCOPED(call_path) struct call_path *call = calloc(1, sizeof(*call));

	TRY_ALLOC(call);
	call->copy = copy;
	call->start = *hit;
	call->start.site = &copy->model;
	call->start.site_number = copy->model.instance;
	call->result.unavailable = UNAVAIL_NO_RETVAL;
	TRY(call_path__keep_values(call, hit, is_start));
	TRY(is_start ? call_path__add_line(call, copy->map.declared) :
		       call_path__add_gap(call, GAP_NO_START));
	call->nr_certain = call->items.len;
	*ret = TAKE(call);
	return NULL;
}

void call_path__delete(struct call_path *call)
{
	if (!call)
		return;
	vec__cleanup(&call->items);
	vec__cleanup(&call->trail.steps);
	arena__cleanup(&call->arena);
	free(call);
}

static struct error *call_path__add(struct call_path *call, struct path_item item)
{
	const struct path_item *last = call->items.len ? vec__last(&call->items) : NULL;
	const size_t kept = MAX_ITEMS / 4, dropped = MAX_ITEMS - 2 * kept - 1;

	if (last && last->gap == item.gap && last->source.line == item.source.line &&
	    (item.gap || same_source_file(last->source.file, item.source.file)))
		return NULL;
	if (call->items.len == MAX_ITEMS) {
		call->items.items[kept] = (struct path_item){ .gap = GAP_TOO_LONG };
		memmove(&call->items.items[kept + 1], &call->items.items[MAX_ITEMS - kept],
			kept * sizeof(item));
		call->items.len -= dropped;
		call->nr_certain -= MIN(dropped, call->nr_certain);
	}
	return vec__push(&call->items, item);
}

static struct error *call_path__add_line(struct call_path *call, struct source_line line)
{
	return line.line ? call_path__add(call, (struct path_item){ .source = line }) : NULL;
}

struct error *call_path__add_gap(struct call_path *call, enum gap_reason reason)
{
	call->trail.ends_in_gap = true;
	return call_path__add(call, (struct path_item){ .gap = reason });
}

struct error *call_path__enter(struct call_path *call, const struct path_copy *copy, uint32_t to,
			       uint32_t from)
{
	const struct path_node *node = &copy->map.nodes[to];

	if (to != copy->graph->nr_nodes)
		TRY(trail__add(&call->trail, copy, to));
	call->nr_certain = call->items.len;
	array__for_each(step, node->steps, node->nr_steps) {
		if (step->only_from == ANY_NODE || step->only_from == from)
			TRY(call_path__add_line(call, step->source));
		if (!step->follows_call)
			call->nr_certain = call->items.len;
	}
	return node->hides_rest ? call_path__add_gap(call, GAP_SHARED) : NULL;
}

struct error *call_path__take_result(struct call_path *call, const struct hit *hit)
{
	array__for_each(arg, hit->site->args, hit->site->nr_args) {
		if (plan_arg__is_result(arg))
			TRY(hit_value__copy(&call->result, &hit->values[arg - hit->site->args], 0,
					    &call->arena));
	}
	return NULL;
}

struct error *call_path__set_result(struct call_path *call, uint64_t number)
{
	struct hit_value value = { .data = { (const uint8_t *)&number,
					     call->copy->result.format.size } };

	return hit_value__copy(&call->result, &value, 0, &call->arena);
}

void call_path__take_state(struct call_path *call, const struct hit *hit)
{
	struct trail_step *step = vec__last(&call->trail.steps);

	step->time_ns = hit->time_ns;
	step->is_seen = true;
	for (size_t i = 0; i < hit->probe->binary->arch->nr_regs; i++) {
		step->regs[i] = hit_value__number(&hit->stack.snapshot.regs[i]);
		step->is_seen &= !hit->stack.snapshot.regs[i].unavailable;
	}
	for (size_t i = 0; i < hit->site->nr_args; i++) {
		if (!plan_arg__is_peek(&hit->site->args[i]))
			continue;
		step->peeked = hit_value__number(&hit->values[i]);
		step->has_peeked = !hit->values[i].unavailable;
	}
}

struct error *call_path__decide(const struct call_path *call, struct decider *decider,
				struct arena *arena, struct decision *ret)
{
	struct lead lead;

	if (path_copy__has_plain_result(call->copy) && !call->never_returns) {
		lead = lead__of_result(call->copy, &call->result);
		return decider__trace_back(decider, &call->trail, &lead, arena, ret);
	}
	*ret = (struct decision){ .undecided =
					  call->hides_choice ? UNDECIDED_GAP : UNDECIDED_NO_TEST };
	return call->last_choice && !call->hides_choice ?
		       decider__describe_branch(decider, &call->trail, call->last_choice - 1, arena,
						ret) :
		       NULL;
}
