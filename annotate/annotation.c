/* Finding the lines of an annotation by address, and by their place in the source. */
#include "annotate/annotation.h"

#include <inttypes.h>

#include "dwarf/instance.h"
#include "lib/text.h"

#define MAX_INSN_SIZE 15

static struct disasm_line *find_covering(const struct hashmap *by_addr, struct elf_addr addr)
{
	for (unsigned int back = 0; back < MAX_INSN_SIZE; back++) {
		struct disasm_line *insn = hashmap__get(by_addr, addr.v - back);

		if (insn)
			return back < insn->insn.size ? insn : NULL;
	}
	return NULL;
}

struct disasm_line *annotation__insn_at(const struct annotation *annotation, struct elf_addr addr)
{
	return hashmap__get(&annotation->by_addr, addr.v);
}

/* The same for the instruction that covers @addr. */
static struct disasm_line *annotation__insn_over(const struct annotation *annotation,
						 struct elf_addr addr)
{
	return find_covering(&annotation->by_addr, addr);
}

struct disasm_line *annotation__shown_at(const struct annotation *annotation, struct elf_addr addr)
{
	return annotation__insn_over(annotation, addr) ?:
		       find_covering(&annotation->context_by_addr, addr);
}

const struct annotation_line *annotation__source_at(const struct annotation *annotation,
						    const struct source_frame *frame)
{
	for (size_t i = 0; frame->file && i < annotation->source.len; i++) {
		const struct annotation_line *line = annotation->source.items[i];

		if (line->file && line->line == frame->line &&
		    same_source_file(line->file, frame->file))
			return line;
	}
	return NULL;
}

/* Sparse histograms of an annotation, and the percentages that come from them. */

#define EVENT_BITS 16
#define MAX_EVENTS (1U << EVENT_BITS)

static uint64_t hist_key(size_t event, const struct disasm_line *insn)
{
	return (uint64_t)insn->line.offset << EVENT_BITS | event;
}

static uint64_t line_key(size_t event, const struct annotation_line *line)
{
	return (uint64_t)(uintptr_t)line << EVENT_BITS | event;
}

/* A live display counts afresh many times, so a slot outlives its count. */
struct hist_slot {
	struct hist_entry entry;
	bool is_set;
};

static const struct hist_entry *hist__get(const struct hashmap *hist, uint64_t key)
{
	const struct hist_slot *slot = hashmap__get(hist, key);

	return slot && slot->is_set ? &slot->entry : NULL;
}

static struct error *hist__add(struct hashmap *hist, uint64_t key, struct hist_entry amount,
			       struct arena *arena)
{
	struct hist_slot *slot = hashmap__get(hist, key);

	if (!slot) {
		TRY_ALLOC(slot = arena__new(arena, struct hist_slot));
		TRY(hashmap__set(hist, key, slot));
	}
	slot->is_set = true;
	hist_entry__add(&slot->entry, amount);
	return NULL;
}

static void hist__reset(struct hashmap *hist, size_t event)
{
	hashmap__for_each(entry, hist) {
		if (entry->key % MAX_EVENTS == event)
			*(struct hist_slot *)entry->value = (struct hist_slot){};
	}
}

struct error *annotation__add_event(struct annotation *annotation, struct annotation_event event)
{
	if (annotation->events.len == MAX_EVENTS)
		return error__new(ERR_LIMIT, "there are more than %u events", MAX_EVENTS);
	TRY_ALLOC(event.name = arena__strdup(&annotation->arena, event.name));
	event.local = (struct hist_entry){};
	return vec__push(&annotation->events, event);
}

void annotation_event__describe(const struct annotation_event *event, struct strbuf *out)
{
	uint64_t count = event->local.samples, whole = event->global.samples;

	if (event->kind == COUNT_EXECUTIONS)
		strbuf__printf(out, "%" PRIu64 " instruction%s run", count, plural(count));
	else
		strbuf__printf(out, "%" PRIu64 " of %" PRIu64 " %s%s", count, whole,
			       event->kind == COUNT_HITS ? "hit" : "sample", plural(whole));
}

struct error *annotation__count(struct annotation *annotation, size_t event, struct elf_addr addr,
				struct hist_entry amount)
{
	const struct disasm_line *insn = annotation__insn_over(annotation, addr);

	if (!insn)
		return NULL;
	hist_entry__add(&annotation->events.items[event].local, amount);
	return hist__add(&annotation->hist, hist_key(event, insn), amount, &annotation->arena);
}

struct error *annotation__count_line(struct annotation *annotation, size_t event,
				     const struct annotation_line *line, uint64_t amount)
{
	return hist__add(&annotation->line_hist, line_key(event, line),
			 (struct hist_entry){ amount, amount }, &annotation->arena);
}

void annotation__reset_counts(struct annotation *annotation, size_t event)
{
	hist__reset(&annotation->hist, event);
	hist__reset(&annotation->line_hist, event);
	annotation->events.items[event].local = (struct hist_entry){};
}

static double percent(uint64_t part, uint64_t whole)
{
	return whole ? 100.0 * (double)part / (double)whole : 0;
}

/* What was counted for a line of source itself, as opposed to the sum of its instructions. */
static const struct hist_entry *own_entry(const struct annotation *annotation,
					  const struct annotation_line *line, size_t event)
{
	if (!line->copy)
		return hist__get(&annotation->line_hist, line_key(event, line));
	return line->nr_insns ? hist__get(&annotation->hist, hist_key(event, line->insns[0])) :
				NULL;
}

static bool annotation_site__is_on(const struct annotation_site *site,
				   const struct annotation_line *line)
{
	const struct disasm_line *insn = annotation_line__insn(line);

	for (const struct annotation_site *own = insn ? insn->sites : NULL; own; own = own->next) {
		if (own == site)
			return true;
	}
	return site->source == line;
}

static struct line_count count_line(const struct annotation *annotation,
				    const struct annotation_line *line, size_t index)
{
	const struct annotation_event *event = &annotation->events.items[index];
	bool is_exact = event->kind == COUNT_EXECUTIONS;
	struct line_count count = { .grade = event->grade };
	struct hist_entry share = {};

	for (size_t i = 0; i < line->nr_insns; i++) {
		const struct hist_entry *entry;

		if (line->insns[i]->is_context)
			continue;
		entry = hist__get(&annotation->hist, hist_key(index, line->insns[i]));
		if (entry)
			hist_entry__add(&share, *entry);
		count.is_known |= entry || !is_exact;
	}
	count.sum = share;
	if (line->kind == LINE_SOURCE && (is_exact || (event->kind == COUNT_HITS && !line->copy))) {
		const struct hist_entry *own = own_entry(annotation, line, index);

		count.sum = own ? *own : (struct hist_entry){};
		count.is_known = own || (count.is_known && !is_exact);
		/* The weight of a line that ran is that of all its instructions. */
		share = is_exact ? share : count.sum;
		count.grade |= is_exact ? line->doubt.grade : GRADE_EXACT;
	}
	array__for_each(site, annotation->sites.items,
			event->kind == COUNT_HITS && count.sum.samples ? annotation->sites.len :
									 0) {
		if (annotation_site__is_on(*site, line))
			count.grade |= (*site)->doubt.grade;
	}
	count.percent[PERCENT_LOCAL_PERIOD] = percent(share.period, event->local.period);
	count.percent[PERCENT_GLOBAL_PERIOD] = percent(share.period, event->global.period);
	count.percent[PERCENT_LOCAL_HITS] = percent(share.samples, event->local.samples);
	count.percent[PERCENT_GLOBAL_HITS] = percent(share.samples, event->global.samples);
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

double annotation__heat(const struct annotation *annotation, const struct annotation_line *line,
			enum percent_type type)
{
	double heat = 0;

	array__for_each(count, line->counts, annotation->nr_counts)
		heat = MAX(heat, count->percent[type]);
	return heat;
}
