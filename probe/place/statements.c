#include "probe/place/statements.h"

#include "probe/body/own-lines.h"
#include "probe/place/destructors.h"
#include "probe/place/entries.h"
#include "probe/place/placing.h"

/* A line of which a copy has a trace, or that does something in its source. */
struct line_trace {
	const char *file;
	uint32_t line;
	const struct insn *insn; /* or NULL */
};

struct trace_list {
	VEC_FIELDS(struct line_trace);
};

static int compare_traces(const void *left, const void *right)
{
	const struct line_trace *a = left, *b = right;

	return COMPARE(a->line, b->line)	   ?:
		       COMPARE(!a->insn, !b->insn) ?:
						     COMPARE(a->insn, b->insn);
}

/* Appends the lines of rows that start no statement, which a survey leaves out. */
static struct error *copy__trace_rows(struct body *body, struct instance *copy,
				      const struct line_filter *filter, struct trace_list *list)
{
	array__for_each(range, copy->scope.ranges, copy->scope.nr_ranges) {
		struct row_span span = body__rows(body, *range);

		row_span__for_each(row, span) {
			struct line_trace trace = {
				.line = row->line,
				.insn = row->line && line_filter__has(filter, row->line) ?
						body__insn(body, row->addr) :
						NULL
			};
			struct instance *owner;

			if (!trace.insn)
				continue;
			TRY(unit__file(copy->unit, row->file, &trace.file));
			TRY(body__owner(body, row, &owner));
			if (owner && copy__is_made_of(copy, owner) &&
			    line_filter__has_file(filter, copy->unit, copy, trace.file))
				TRY(vec__push(list, trace));
		}
	}
	return NULL;
}

static struct error *survey__trace_lines(const struct survey *survey, enum whose whose,
					 const struct line_filter *filter, struct trace_list *list)
{
	const struct outline *outline = whose == WHOSE_OWN ? survey->outline : NULL;
	const struct instance *copy = survey->copy;
	const uint32_t *nodes;
	size_t count = survey__on_lines(survey, MAX(filter->first, 1), filter->last, &nodes);

	array__for_each(node, nodes, count) {
		const struct station *station = &survey->stations[*node];

		if ((station->whose == WHOSE_UNKNOWN) == (whose == WHOSE_UNKNOWN) &&
		    line_filter__has(filter, station->position.line) &&
		    line_filter__has_file(filter, copy->unit, copy, station->file))
			TRY(vec__push(list,
				      (struct line_trace){ station->file, station->position.line,
							   station->insn }));
	}
	for (uint32_t i = 0; outline && i < outline->nr_statements; i++) {
		uint32_t line = outline__line_of(outline, i);

		if (outline__does_something(outline, i) && line && line_filter__has(filter, line) &&
		    line_filter__has_file(filter, copy->unit, copy, copy->decl_file))
			TRY(vec__push(list, (struct line_trace){ copy->decl_file, line, NULL }));
	}
	return NULL;
}

static struct error *survey__place_lines(struct survey *survey, enum whose whose,
					 const struct line_filter *filter, struct place_list *list)
{
	SCOPED(vec) struct trace_list traces = {};

	TRY(survey__trace_lines(survey, whose, filter, &traces));
	if (whose == WHOSE_OWN && survey->clarity == CLARITY_ROWS)
		TRY(copy__trace_rows(survey->body, survey->copy, filter, &traces));
	vec__sort(&traces, compare_traces);
	vec__for_each(trace, &traces) {
		if ((trace > traces.items && trace[-1].line == trace->line) ||
		    (whose == WHOSE_OWN && trace->line == survey->copy->decl_line))
			continue;
		TRY(survey__place_line(
			survey,
			(struct wanted_line){ trace->file, trace->line, whose, false, trace->insn },
			list));
	}
	return NULL;
}

/* The line that declares a function stands for its entry. */
static struct error *declaration__find_places(struct body *body, struct instance *instance,
					      const struct line_filter *filter,
					      struct place_list *list)
{
	bool continues;

	if (!line_filter__has(filter, instance->decl_line) ||
	    !line_filter__has_file(filter, instance->unit, instance, instance->decl_file))
		return NULL;
	TRY(instance__continues_call(body, instance, &continues));
	return continues ? NULL : entries__find(body, instance, list);
}

struct error *statements__find(struct body *body, struct instance *instance,
			       const struct line_filter *filter, struct place_list *list)
{
	struct survey *survey;
	size_t kept;

	if (!body__is_live(body))
		return NULL;
	TRY(declaration__find_places(body, instance, filter, list));
	if (filter->first == filter->last && filter->first == instance->decl_line)
		return NULL;
	kept = list->len;
	TRY(survey__of(body, copy__whole(instance), &survey));
	TRY(survey__place_lines(survey, WHOSE_OWN, filter, list));
	/* The parts that were inlined back are copies of their own. */
	for (size_t i = kept; i < list->len; i++) {
		if (list->items[i].instance == instance)
			list->items[kept++] = list->items[i];
	}
	list->len = kept;
	return NULL;
}

/* Which copies have a line, and whether one of them only continues a call. */
struct line_census {
	struct hashmap present; /* by copy and line */
	struct hashmap models;	/* the lines that any has */
	struct hashmap in_parts;
};

static void line_census__cleanup(struct line_census *census)
{
	hashmap__cleanup(&census->present);
	hashmap__cleanup(&census->models);
	hashmap__cleanup(&census->in_parts);
}

static uint64_t copy_and_line(struct instance *copy, uint32_t line)
{
	return hash_bytes((uint64_t[]){ (uintptr_t)copy__whole(copy), line }, 2 * sizeof(uint64_t));
}

static struct error *copy__add_lacking(const struct copy *copy, struct wanted_line wanted,
				       struct place_list *list)
{
	size_t before = list->len;
	struct survey *survey;
	struct place lacking;

	TRY(survey__of(copy->body, copy->instance, &survey));
	TRY(survey__place_line(survey, wanted, list));
	if (list->len > before)
		return NULL;
	TRY(place__init(&lacking, copy->body, copy->instance, ROLE_LINE, copy->instance->entry));
	lacking.file = wanted.file;
	lacking.line = wanted.line;
	lacking.has_own_line = true;
	lacking.reason = REFUSAL_NO_CODE;
	return vec__push(list, lacking);
}

struct error *statements__find_in_copies(const struct found_copies *copies,
					 const struct instance *function,
					 const struct line_filter *filter, struct place_list *list)
{
	SCOPED(line_census) struct line_census census = {};
	SCOPED(vec) VEC(struct wanted_line) lines = {};

	vec__for_each(copy, copies) {
		size_t first = list->len;

		if (!copy->instance || !instance__same_source(copy->instance, function))
			continue;
		TRY(statements__find(copy->body, copy->instance, filter, list));
		vec__for_each_from(place, list, first) {
			TRY(hashmap__set(&census.present,
					 copy_and_line(copy->instance, place->line), &census));
			if (copy->continues_call && copy__whole(copy->instance) == copy->instance)
				TRY(hashmap__set(&census.in_parts, place->line, &census));
			if (place->role != ROLE_LINE || hashmap__get(&census.models, place->line))
				continue;
			TRY(hashmap__set(&census.models, place->line, &census));
			TRY(vec__push(&lines, (struct wanted_line){ place->file, place->line,
								    WHOSE_OWN, true, NULL }));
		}
	}
	vec__for_each(copy, copies) {
		if (!copy->instance || !instance__same_source(copy->instance, function) ||
		    copy->continues_call || !body__is_live(copy->body))
			continue;
		vec__for_each(line, &lines) {
			if (!hashmap__get(&census.present,
					  copy_and_line(copy->instance, line->line)) &&
			    !hashmap__get(&census.in_parts, line->line))
				TRY(copy__add_lacking(copy, *line, list));
		}
	}
	return NULL;
}

struct error *statements__find_in_file(struct image *image, const struct line_filter *filter,
				       struct place_list *list)
{
	SCOPED(file_copies) struct file_copies found = {};

	TRY(file_copies__find(&found, image, filter));
	vec__for_each(copy, &found.copies) {
		if (found_copies__is_first_of_source(&found.copies, copy))
			TRY(statements__find_in_copies(&found.copies, copy->instance, filter,
						       list));
	}
	vec__for_each(body, &found.with_orphans) {
		struct survey *survey;

		TRY(survey__of(*body, (*body)->instance, &survey));
		TRY(survey__place_lines(survey, WHOSE_UNKNOWN, filter, list));
	}
	return place_list__drop_delegating(list);
}
