#include "trace/summary/stream.h"

#include "trace/summary/duty.h"

struct span_identity {
	uint64_t owner, within, span;
};

struct open_span {
	struct span_identity identity;
	bool passes;
	struct open_span *earlier; /* with the same hash */
	TAILQ_ENTRY(open_span) by_age;
	struct hit start;
	struct hit_value values[]; /* and then their items and bytes */
};

static enum unavailable hit__number(const struct hit *hit, wide_int *ret)
{
	const struct plan_arg *arg = hit->duty->number;
	const struct hit_value *value = arg ? &hit->values[arg - hit->site->args] : NULL;

	if (!value || value->unavailable)
		return value ? value->unavailable : UNAVAIL_NOT_IN_SCOPE;
	*ret = hit_value__number(value);
	if (plan_arg__is_signed(arg))
		*ret = sign_extend((uint64_t)*ret, arg->format.size * 8);
	return UNAVAIL_NONE;
}

static struct error *summary_stream__tally(const struct summary_stream *stream, struct cell cell,
					   wide_int amount)
{
	cell.totals = (struct totals){ 1, amount, amount, amount };
	return stream->cells.cell(stream->cells.data, &cell);
}

/* False if what it is paired by cannot be read. */
static bool hit__identify(const struct hit *hit, struct span_identity *ret)
{
	const struct duty *duty = hit->duty;
	wide_int number = 0;

	*ret = (struct span_identity){ hit->pid, hit->goroutine, duty->span };
	switch (duty->pairing) {
	case PAIR_BY_FRAME:
		ret->owner = hit->frame ? hit__frame_owner(hit) : hit__thread(hit);
		ret->within = hit->frame;
		break;
	case PAIR_BY_THREAD:
		ret->within = hit->tid ? (uint64_t)hit->tid : ~(uint64_t)hit->cpu;
		break;
	case PAIR_BY_GOROUTINE:
		return hit->goroutine;
	case PAIR_BY_VALUE:
	case PAIR_BY_VALUE_IN_PROCESS:
		if (hit__number(hit, &number))
			return false;
		ret->owner = duty->pairing == PAIR_BY_VALUE ? 0 : hit->pid;
		ret->within = (uint64_t)number;
		break;
	}
	return true;
}

static size_t hit__nr_items(const struct hit *hit, size_t index)
{
	return hit->values[index].items ? hit->site->args[index].format.count : 0;
}

/* NULL when memory runs out. The stack is left out, since it is that of the end which is shown. */
static struct open_span *open_span__new(const struct hit *hit)
{
	size_t nr_args = hit->site->nr_args, nr_values = nr_args, size = 0;
	struct hit_value *next_item;
	struct open_span *span;
	uint8_t *next_byte;

	for (size_t i = 0; i < nr_args; i++) {
		nr_values += hit__nr_items(hit, i);
		size += hit->values[i].data.size;
		array__for_each(item, hit->values[i].items, hit__nr_items(hit, i))
			size += item->data.size;
	}
	span = calloc(1, sizeof(*span) + nr_values * sizeof(struct hit_value) + size);
	if (!span)
		return NULL;
	span->start = *hit;
	span->start.values = span->values;
	span->start.stack = (struct recorded_stack){};
	next_item = span->values + nr_args;
	for (size_t i = 0; i < nr_args; i++) {
		span->values[i] = hit->values[i];
		span->values[i].items = hit->values[i].items ? next_item : NULL;
		array__for_each(item, hit->values[i].items, hit__nr_items(hit, i))
			*next_item++ = *item;
	}
	next_byte = (uint8_t *)next_item;
	array__for_each(value, span->values, nr_values) {
		if (value->data.size)
			value->data.data = memcpy(next_byte, value->data.data, value->data.size);
		next_byte += value->data.size;
	}
	return span;
}

static uint64_t span_identity__hash(const struct span_identity *identity)
{
	return hash_bytes(identity, sizeof(*identity));
}

static struct open_span *summary_stream__find(const struct summary_stream *stream,
					      const struct span_identity *identity)
{
	struct open_span *span = hashmap__get(&stream->open, span_identity__hash(identity));

	while (span && memcmp(&span->identity, identity, sizeof(*identity)) != 0)
		span = span->earlier;
	return span;
}

/* The caller then owns @span. */
static struct error *summary_stream__take(struct summary_stream *stream, struct open_span *span)
{
	uint64_t hash = span_identity__hash(&span->identity);
	struct open_span *latest = hashmap__get(&stream->open, hash), **link = &latest;

	while (*link != span)
		link = &(*link)->earlier;
	*link = span->earlier;
	TAILQ_REMOVE(&stream->by_age, span, by_age);
	stream->nr_open--;
	hashmap__remove(&stream->open, hash);
	return latest ? hashmap__set(&stream->open, hash, latest) : NULL;
}

static struct error *summary_stream__unpaired(const struct summary_stream *stream,
					      const struct hit *start, bool lacks_room)
{
	struct cell cell = { start, .is_overflow = lacks_room, .missing = UNAVAIL_END_NOT_SEEN };

	return summary_stream__tally(stream, cell, 0);
}

static struct error *summary_stream__abandon(struct summary_stream *stream, struct open_span *open,
					     bool lacks_room)
{
	SCOPED(heap) struct open_span *span = open;

	TRY(summary_stream__take(stream, span));
	return span->passes ? summary_stream__unpaired(stream, &span->start, lacks_room) : NULL;
}

static struct error *summary_stream__start(struct summary_stream *stream, const struct hit *hit)
{
	bool passes = condition__holds(hit->duty->condition, hit);
	SCOPED(heap) struct open_span *span = NULL;
	struct span_identity identity;
	struct open_span *replaced;

	if (!hit__identify(hit, &identity))
		return passes ? summary_stream__unpaired(stream, hit, false) : NULL;
	replaced = hit->duty->nests ? NULL : summary_stream__find(stream, &identity);
	if (replaced || stream->nr_open == MAX_OPEN_SPANS)
		TRY(summary_stream__abandon(stream, replaced ?: TAILQ_FIRST(&stream->by_age),
					    !replaced));
	TRY_ALLOC(span = open_span__new(hit));
	span->identity = identity;
	span->passes = passes;
	span->earlier = hashmap__get(&stream->open, span_identity__hash(&identity));
	TRY(hashmap__set(&stream->open, span_identity__hash(&identity), span));
	if (!stream->nr_open++)
		TAILQ_INIT(&stream->by_age);
	TAILQ_INSERT_TAIL(&stream->by_age, span, by_age);
	span = NULL;
	return NULL;
}

static struct error *summary_stream__end(struct summary_stream *stream, const struct hit *hit)
{
	SCOPED(heap) struct open_span *span = NULL;
	uint64_t slow_ns = stream->summary->slow_ns;
	struct span_identity identity;
	struct hit end = *hit;

	if (!hit__identify(hit, &identity) || !(span = summary_stream__find(stream, &identity)))
		return NULL;
	TRY(summary_stream__take(stream, span));
	if (!span->passes || !condition__holds(hit->duty->condition, hit))
		return NULL;
	end.start = &span->start;
	end.duration_ns = end.time_ns - MIN(end.time_ns, span->start.time_ns);
	TRY(summary_stream__tally(stream, (struct cell){ end.start, .end = hit }, end.duration_ns));
	return slow_ns && end.duration_ns > slow_ns ? stream->slow.hit(stream->slow.data, &end) :
						      NULL;
}

struct error *summary_stream__add(struct summary_stream *stream, const struct hit *hit)
{
	struct cell cell = { .start = hit };
	wide_int amount = 0;

	if (hit->start)
		return stream->slow.hit(stream->slow.data, hit);
	switch (hit->duty->kind) {
	case DUTY_COUNT:
		cell.missing =
			stream->summary->has_amount ? hit__number(hit, &amount) : UNAVAIL_NONE;
		return summary_stream__tally(stream, cell, amount);
	case DUTY_START:
		return summary_stream__start(stream, hit);
	case DUTY_END:
		return summary_stream__end(stream, hit);
	case DUTY_NONE:
		break;
	}
	return NULL;
}

struct error *summary_stream__interrupt(struct summary_stream *stream)
{
	while (stream->nr_open)
		TRY(summary_stream__abandon(stream, TAILQ_FIRST(&stream->by_age), false));
	return NULL;
}

void summary_stream__cleanup(struct summary_stream *stream)
{
	for (struct open_span *span = TAILQ_FIRST(&stream->by_age), *next; span; span = next) {
		next = TAILQ_NEXT(span, by_age);
		free(span);
	}
	hashmap__cleanup(&stream->open);
}
