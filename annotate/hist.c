/* Sparse histograms of an annotation, and the percentages that come from them. */
#include <string.h>

#include "annotate/annotation.h"

#define EVENT_BITS 16
#define MAX_EVENTS (1U << EVENT_BITS)
#define MAX_INSN_SIZE 15

static uint64_t hist_key(size_t event, const struct disasm_line *insn)
{
	return (uint64_t)insn->line.offset << EVENT_BITS | event;
}

struct disasm_line *annotation__insn_at(const struct annotation *annotation, struct elf_addr addr)
{
	return hashmap__get(&annotation->by_addr, addr.v);
}

static const struct disasm_line *insn_covering(const struct annotation *annotation,
					       struct elf_addr addr)
{
	for (unsigned int back = 0; back < MAX_INSN_SIZE; back++) {
		const struct disasm_line *insn = hashmap__get(&annotation->by_addr, addr.v - back);

		if (insn)
			return back < insn->insn.size ? insn : NULL;
	}
	return NULL;
}

struct error *annotation__add_event(struct annotation *annotation, struct annotation_event event)
{
	if (annotation->events.len == MAX_EVENTS)
		return error__new(ERR_LIMIT, "there are more than %u events", MAX_EVENTS);
	TRY_ALLOC(event.name = arena__strdup(&annotation->arena, event.name));
	event.local = (struct hist_entry){};
	TRY(vec__push(&annotation->events, event));
	return NULL;
}

struct error *annotation__count(struct annotation *annotation, size_t event, struct elf_addr addr,
				struct hist_entry amount)
{
	const struct disasm_line *insn = insn_covering(annotation, addr);
	struct hist_entry *entry;

	if (!insn)
		return NULL;
	entry = hashmap__get(&annotation->hist, hist_key(event, insn));
	if (!entry) {
		TRY_ALLOC(entry = arena__new(&annotation->arena, struct hist_entry));
		TRY(hashmap__set(&annotation->hist, hist_key(event, insn), entry));
	}
	hist_entry__add(entry, amount);
	hist_entry__add(&annotation->events.items[event].local, amount);
	return NULL;
}

void annotation__reset_counts(struct annotation *annotation, size_t event)
{
	hashmap__for_each(entry, &annotation->hist) {
		if (entry->key % MAX_EVENTS == event)
			memset(entry->value, 0, sizeof(struct hist_entry));
	}
	annotation->events.items[event].local = (struct hist_entry){};
}

static double percent(uint64_t part, uint64_t whole)
{
	return whole ? 100.0 * (double)part / (double)whole : 0;
}

/* A line that runs once is not run five times by having five instructions. */
static void count_executions(const struct annotation *annotation,
			     const struct annotation_line *line, size_t event,
			     struct line_count *count)
{
	const struct hist_entry *first = NULL;

	if (!line->copy) {
		count->sum = line->entered.sum;
		count->is_known = line->entered.is_known;
		return;
	}
	if (line->nr_insns)
		first = hashmap__get(&annotation->hist, hist_key(event, line->insns[0]));
	count->sum = first ? *first : (struct hist_entry){};
	count->is_known = first;
}

static struct line_count count_line(const struct annotation *annotation,
				    const struct annotation_line *line, size_t index)
{
	const struct annotation_event *event = &annotation->events.items[index];
	struct line_count count = {};

	for (size_t i = 0; i < line->nr_insns; i++) {
		const struct hist_entry *entry;

		if (line->insns[i]->is_context)
			continue;
		entry = hashmap__get(&annotation->hist, hist_key(index, line->insns[i]));
		if (entry)
			hist_entry__add(&count.sum, *entry);
		count.is_known |= entry || event->kind != COUNT_EXECUTIONS;
	}
	count.percent[PERCENT_LOCAL_PERIOD] = percent(count.sum.period, event->local.period);
	count.percent[PERCENT_GLOBAL_PERIOD] = percent(count.sum.period, event->global.period);
	count.percent[PERCENT_LOCAL_HITS] = percent(count.sum.samples, event->local.samples);
	count.percent[PERCENT_GLOBAL_HITS] = percent(count.sum.samples, event->global.samples);
	if (event->kind == COUNT_EXECUTIONS && line->kind == LINE_SOURCE)
		count_executions(annotation, line, index, &count);
	return count;
}

static struct error *count_lines(struct annotation *annotation,
				 const struct annotation_lines *lines)
{
	size_t nr_events = annotation->events.len;

	for (size_t i = 0; i < lines->len; i++) {
		struct annotation_line *line = lines->items[i];

		if (annotation->nr_counts != nr_events)
			TRY_ALLOC(line->counts = arena__array(&annotation->arena, struct line_count,
							      nr_events));
		for (size_t event = 0; event < nr_events; event++)
			line->counts[event] = count_line(annotation, line, event);
	}
	return NULL;
}

struct error *annotation__calc_percent(struct annotation *annotation)
{
	TRY(count_lines(annotation, &annotation->mixed));
	TRY(count_lines(annotation, &annotation->source));
	annotation->nr_counts = annotation->events.len;
	return NULL;
}
