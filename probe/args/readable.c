#include "probe/args/readable.h"

#include <inttypes.h>

#include "probe/args/value.h"
#include "probe/emit/tracefs/tracefs.h"
#include "probe/place/statements.h"
#include "probe/points/points.h"

static int compare_lines(const void *a, const void *b)
{
	return COMPARE(*(const uint32_t *)a, *(const uint32_t *)b);
}

static bool place__has(const struct place *place, const struct probe_spec *spec,
		       const struct spec_arg *arg, enum read_by reader)
{
	struct dso *dso = place->body->image->dso;
	struct plan_binary binary = { .kind = dso__kind(dso), .arch = dso__arch(dso) };
	SCOPED(arena) struct arena scratch = {};
	SCOPED(lookup) struct lookup lookup = lookup__at(place, &scratch);
	struct plan_arg value = {};
	SCOPED(error) struct error *absent = NULL;

	lookup.shows_plainly = reader == BY_TRACEFS;
	absent = value__resolve(&lookup, spec, arg, &value);
	if (reader == BY_TRACEFS)
		return !absent && tracefs__reaches(&binary, &(struct plan_site){}, &value);
	return value.value;
}

struct error *readable__find(const struct place *place, const struct probe_spec *spec,
			     const struct spec_arg *arg, enum read_by reader, struct line_list *all,
			     struct line_list *readable)
{
	SCOPED(vec) struct place_list places = {};

	TRY(statements__find(place->body, place->instance,
			     &(struct line_filter){ .last = UINT32_MAX }, &places));
	vec__for_each(candidate, &places) {
		if (candidate->reason)
			continue;
		TRY(vec__push(all, candidate->line));
		if (place__has(candidate, spec, arg, reader))
			TRY(vec__push(readable, candidate->line));
	}
	vec__sort_unique(all, compare_lines);
	vec__sort_unique(readable, compare_lines);
	return NULL;
}

void readable__format(const struct line_list *all, const struct line_list *readable,
		      struct strbuf *out)
{
	size_t in_all = 0;

	for (size_t first = 0, last; first < readable->len; first = last + 1) {
		while (all->items[in_all] != readable->items[first])
			in_all++;
		for (last = first; last + 1 < readable->len &&
				   all->items[in_all + 1] == readable->items[last + 1];
		     last++)
			in_all++;
		strbuf__printf(out, "%s%" PRIu32, first ? ", " : "", readable->items[first]);
		if (last > first)
			strbuf__printf(out, "-%" PRIu32, readable->items[last]);
	}
}

/* The place of an instruction, as the source of @copy sees it. */
static struct error *place__in_copy(struct place *place, const struct place *copy,
				    const struct insn *insn)
{
	if (insn == copy->insn) {
		*place = *copy;
		return NULL;
	}
	TRY(place__at_instruction(place, copy->body, insn->addr));
	for (; place->instance && place->instance != copy->instance;
	     place->instance = place->instance->caller)
		place->line = place->instance->call_line;
	place->instance = copy->instance;
	return NULL;
}

static struct error *find_ranges(const struct place *place, const struct probe_spec *spec,
				 const struct spec_arg *arg, struct range_list *ranges)
{
	const struct code *code = place->body->code;

	TRY(scope__read_ranges(&place->instance->scope));
	array__for_each(insn, code->insns, code->nr_insns) {
		struct addr_range range = { insn->addr, { insn->addr.v + insn->size } };
		struct place at;

		if (insn != place->insn && !scope__contains(&place->instance->scope, insn->addr))
			continue;
		TRY(place__in_copy(&at, place, insn));
		if (!place__has(&at, spec, arg, BY_TRACEFS))
			continue;
		if (ranges->len && vec__last(ranges)->end.v == range.start.v)
			vec__last(ranges)->end = range.end;
		else
			TRY(vec__push(ranges, range));
	}
	return NULL;
}

struct error *readable__format_offsets(const struct place *place, const struct probe_spec *spec,
				       const struct spec_arg *arg, struct strbuf *out)
{
	SCOPED(vec) struct range_list ranges = {};
	struct symbol open = {};

	if (place->body->code)
		TRY(find_ranges(place, spec, arg, &ranges));
	vec__for_each(range, &ranges) {
		struct symbol symbol;

		TRY(dso__symbol_at(place->body->image->dso, range->start, &symbol));
		if (!symbol.name)
			symbol = (struct symbol){ .name = "0" };
		if (open.name && open.addr.v == symbol.addr.v)
			strbuf__putc(out, ',');
		else
			strbuf__printf(out, "%s@<%s+[", open.name ? "]> " : "", symbol.name);
		open = symbol;
		strbuf__printf(out, "%" PRIu64 "-%" PRIu64, range->start.v - symbol.addr.v,
			       range->end.v - symbol.addr.v);
	}
	strbuf__puts(out, open.name ? "]>" : "");
	return strbuf__check(out);
}
