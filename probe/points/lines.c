/* Points that come down to lines: FUNC:N, FILE:N, labels and lazy patterns. */
#include <inttypes.h>

#include "dwarf/label.h"
#include "lib/suggest.h"
#include "probe/body/own-lines.h"
#include "probe/body/source.h"
#include "probe/evidence/evidence.h"
#include "probe/place/draft.h"
#include "probe/points/points.h"

/* How far to look for lines that work, at first and at most. */
#define NEAR_LINES 8
#define FAR_LINES 512
/* The same for a line that can stand for another. Each try places it in every copy. */
#define TWIN_LINES 64
#define MAX_TWINS_TRIED 4
#define TWIN_ADVICE "%s:%" PRId64 " runs just when this line does, and its count is exact"

/* Lines @first to @last, counted as the spec counts them. */
static struct error *point_search__lines(struct point_search *search, uint32_t first, uint32_t last,
					 struct place_list *list)
{
	const struct probe_point *point = &search->spec->point;

	if (!point->function)
		return statements__find_in_file(
			search->image, &(struct line_filter){ point->file, first, last, NULL },
			list);
	vec__for_each(copy, &search->copies) {
		uint64_t base = copy->instance ? copy->instance->decl_line : 0;
		struct line_filter filter = { NULL, MIN(base + first, UINT32_MAX),
					      MIN(base + last, UINT32_MAX), NULL };

		if (found_copies__is_first_of_source(&search->copies, copy))
			TRY(statements__find_in_copies(&search->copies, copy->instance, &filter,
						       list));
	}
	return NULL;
}

static uint32_t place__typed_line(const struct place *place, const struct probe_point *point)
{
	return point->function ? place->line - place->instance->decl_line : place->line;
}

/* The nearest lines that can be probed, as the spec counts them; -1 where there is none. */
struct neighbours {
	int64_t before, after;
	const struct instance *owner_before, *owner_after;
};

static struct neighbours point_search__find_neighbours(struct point_search *search)
{
	const struct probe_point *point = &search->spec->point;
	struct neighbours near = { .before = -1, .after = -1 };

	for (uint32_t reach = NEAR_LINES; reach <= FAR_LINES && (near.before < 0 || near.after < 0);
	     reach *= 8) {
		SCOPED(vec) struct place_list places = {};

		error__delete(point_search__lines(search, point->line - MIN(reach, point->line),
						  MIN((uint64_t)point->line + reach, UINT32_MAX),
						  &places));
		vec__for_each(place, &places) {
			uint32_t line = place__typed_line(place, point);

			if (place->reason)
				continue;
			if (line < point->line && line > near.before) {
				near.before = line;
				near.owner_before = place->instance;
			}
			if (line > point->line && (near.after < 0 || line < near.after)) {
				near.after = line;
				near.owner_after = place->instance;
			}
		}
	}
	return near;
}

static struct error *point_search__hint_nearest(struct point_search *search, struct error *err)
{
	struct neighbours near = point_search__find_neighbours(search);
	const struct probe_point *point = &search->spec->point;
	const char *name = point->function ?: point->file;

	if (near.before < 0 && near.after < 0)
		return error__hint(err, "'dwprobe lines %s' shows the lines that can be probed",
				   name);
	if (near.before < 0 || near.after < 0)
		return error__hint(err, "the nearest line that can be probed is %s:%" PRId64, name,
				   MAX(near.before, near.after));
	err = error__hint(err,
			  "the nearest lines that can be probed are %s:%" PRId64 " and %s:%" PRId64,
			  name, near.before, name, near.after);
	if (!near.owner_before || !near.owner_after ||
	    !instance__same_source(near.owner_before, near.owner_after))
		return err;
	return error__hint(err, "'dwprobe path %s' shows which branches each call takes",
			   near.owner_before->name);
}

static struct error *point_search__counts_exactly(const struct point_search *search,
						  const struct place_list *places, bool *ret)
{
	struct doubt doubt = {};
	enum refusal refusal;

	*ret = false;
	vec__for_each(place, places) {
		if (!place__is_chosen(place, search->options))
			continue;
		TRY(place__judge(place, &refusal, &doubt, &search->image->arena));
		*ret |= !refusal;
	}
	*ret &= !doubt.grade;
	return NULL;
}

/* Whether @other is a line of the outline that runs just when @statement does. */
static struct error *outline__runs_with(struct outline *outline, uint32_t statement, uint32_t other,
					bool *ret)
{
	uint32_t first, last;

	*ret = false;
	if (!outline__line(outline, other, &first, &last) || first != last ||
	    outline->statements[first].may_repeat)
		return NULL;
	return graph__alternate(&outline->graph, statement, first, ret);
}

/*
 * The nearest line that runs just when that of @place does, and counts exactly; -1 if there is
 * none.
 */
static struct error *point_search__find_exact_twin(struct point_search *search,
						   const struct place *place, int64_t *ret)
{
	uint32_t typed = search->spec->point.line, first, last, nr_tried = 0;
	struct survey *survey;

	*ret = -1;
	if (!place->instance || !place->body || !body__is_live(place->body) ||
	    !same_source_file(place->file, place->instance->decl_file))
		return NULL;
	TRY(survey__of(place->body, copy__whole(place->instance), &survey));
	if (!survey->outline || !outline__line(survey->outline, place->line, &first, &last) ||
	    first != last)
		return NULL;
	for (int64_t step = 2; step < 2 * TWIN_LINES && nr_tried < MAX_TWINS_TRIED; step++) {
		int64_t distance = step % 2 ? -(step / 2) : step / 2;
		SCOPED(vec) struct place_list places = {};
		bool fits = false;

		if (typed + distance > 0)
			TRY(outline__runs_with(survey->outline, first, place->line + distance,
					       &fits));
		if (!fits)
			continue;
		nr_tried++;
		TRY(point_search__lines(search, typed + distance, typed + distance, &places));
		TRY(place_list__add_doubts(&places, search->options));
		TRY(point_search__counts_exactly(search, &places, &fits));
		if (fits) {
			*ret = typed + distance;
			break;
		}
	}
	return NULL;
}

struct error *point_search__suggest_exact_line(struct point_search *search)
{
	const struct probe_point *point = &search->spec->point;
	const char *note;
	bool is_exact;
	int64_t twin;

	TRY(point_search__counts_exactly(search, &search->places, &is_exact));
	if (is_exact)
		return NULL;
	TRY(point_search__find_exact_twin(search, search->places.items, &twin));
	if (twin < 0)
		return NULL;
	TRY_ALLOC(note = arena__printf(&search->image->arena, TWIN_ADVICE,
				       point->function ?: point->file, twin));
	return vec__push(&search->notes, note);
}

static struct error *point_search__explain_line(struct point_search *search)
{
	SCOPED(vec) struct source_file_list files = {};
	const struct probe_point *point = &search->spec->point;
	const char *cause =
		search->places.len ?
			refusal__describe(search->places.items->reason) :
			"it holds no statement, or the compiler removed it or merged it with another";
	struct error *err;
	int64_t twin = -1;

	if (search->places.len)
		TRY(point_search__find_exact_twin(search, search->places.items, &twin));
	if (!point->function) {
		err = source_files__find(search->image->debuginfo, point->file, &files);
		if (err)
			return error__at(err, search->spec->text, point->file_span);
	}
	err = error__new(search->places.len ? ERR_REFUSED : ERR_NOT_FOUND,
			 "line %" PRIu32 " of %s has no code of its own: %s", point->line,
			 point->function ?: point->file, cause);
	if (twin >= 0)
		err = error__hint(err, TWIN_ADVICE, point->function ?: point->file, twin);
	return point_search__hint_nearest(search, err);
}

static bool place_list__has_usable(const struct place_list *list)
{
	vec__for_each(place, list) {
		if (!place->reason)
			return true;
	}
	return false;
}

struct error *point_search__line(struct point_search *search)
{
	uint32_t line = search->spec->point.line;

	TRY(image__need_dwarf(search->image, "probing a line"));
	TRY(point_search__lines(search, line, line, &search->places));
	if (!search->places.len ||
	    (!place_list__has_usable(&search->places) && !search->options->for_report))
		return point_search__explain_line(search);
	return NULL;
}

/* The statement there that is next in the source, or NULL. A later goto may share the address. */
static struct error *label__statement(const struct place *label, const struct line_row **ret)
{
	struct row_span rows = body__rows_at(label->body, label->instant.addr);

	*ret = NULL;
	row_span__for_each(row, rows) {
		struct instance *owner;

		TRY(body__owner(label->body, row, &owner));
		if ((!*ret || row->line < (*ret)->line) && row->is_stmt &&
		    row->line >= label->line && owner == label->instance)
			*ret = row;
	}
	return NULL;
}

/* The DIE has one address, but the compiler may have duplicated the statement for some jumps. */
static struct error *label__add_duplicates(const struct place *label, uint32_t line,
					   struct place_list *list)
{
	SCOPED(vec) struct place_list starts = {};
	struct body *body = label->body;

	TRY(statements__find(body, label->instance, &(struct line_filter){ NULL, line, line, NULL },
			     &starts));
	TRY(body__find_dominators(body));
	vec__for_each(start, &starts) {
		/* One that only the label leads to is a loop of the statement coming round. */
		bool is_inner = label->insn && start->insn && start->insn != label->insn &&
				dominators__dominate(&body->dominators, label->insn->block,
						     start->insn->block);

		if (!is_inner)
			TRY(vec__push(list, *start));
	}
	return NULL;
}

static struct error *copy__find_label(const struct copy *copy, const struct label *found,
				      struct place_list *list)
{
	const struct line_row *statement = NULL;
	size_t before = list->len;
	struct place label;

	TRY(body__read_lines(copy->body));
	TRY(place__init(&label, copy->body, copy->instance, ROLE_LINE, found->addr));
	label.line = found->line;
	label.has_own_line = true;
	if (label.insn)
		TRY(label__statement(&label, &statement));
	if (copy->body->has_statement_rows)
		TRY(label__add_duplicates(&label, statement ? statement->line : label.line, list));
	if (statement && copy->body->has_statement_rows)
		label.instant.view = label.instant.last_view = statement->view;
	return list->len > before || !label.insn ? NULL : vec__push(list, label);
}

static struct error *instance__offer_labels(struct instance *instance,
					    struct suggestions *suggestions)
{
	SCOPED(vec) struct label_list labels = {};

	TRY(die_list_labels(&instance->origin, &labels));
	vec__for_each(label, &labels) {
		if (label->name)
			suggestions__offer(suggestions, label->name);
	}
	return NULL;
}

struct error *point_search__label(struct point_search *search)
{
	const struct probe_point *point = &search->spec->point;
	struct suggestions suggestions = { .wanted = point->label };
	bool is_declared = false;

	TRY(image__need_dwarf(search->image, "probing a label"));
	vec__for_each(copy, &search->copies) {
		struct label label;
		bool found;

		if (!copy->instance || !body__is_live(copy->body))
			continue;
		TRY(die_find_label(&copy->instance->scope.die, point->label, &label, &found));
		if (!found)
			TRY(die_find_label(&copy->instance->origin, point->label, &label, &found));
		if (found)
			TRY(copy__find_label(copy, &label, &search->places));
		else
			TRY(instance__offer_labels(copy->instance, &suggestions));
		is_declared |= found;
	}
	if (search->places.len)
		return NULL;
	if (is_declared)
		return error__hint(
			error__new(ERR_NOT_FOUND, "the compiler left no code at the label '%s'",
				   point->label),
			"'dwprobe lines %s' shows the lines that can be probed", point->function);
	return suggestions__hint(&suggestions, error__new(ERR_NOT_FOUND, "no label '%s' in %s",
							  point->label, point->function));
}

/* The lines of one file that match a pattern, within one function or anywhere. */
struct matches {
	struct source_file file;
	const struct instance *function; /* or NULL */
	struct line_filter filter;
	size_t count;
};

static struct error *matches__find(struct matches *matches, struct point_search *search)
{
	SCOPED(vec) struct string_list lines = {};
	SCOPED(arena) struct arena text = {};
	struct line_filter *filter = &matches->filter;
	bool *wanted;

	TRY(source_file__read(&matches->file, &text, &lines));
	filter->first = matches->function ? MAX(matches->function->decl_line, 1) : 1;
	filter->last = matches->function ? source__function_end(&lines, filter->first) : lines.len;
	TRY_ALLOC(filter->wanted = wanted =
			  arena__array(&search->image->arena, bool, lines.len + 1));
	for (uint32_t line = filter->first; line <= filter->last; line++) {
		wanted[line - filter->first] =
			lazy_pattern__matches(search->spec->point.pattern, lines.items[line - 1]);
		matches->count += wanted[line - filter->first];
	}
	return NULL;
}

/* A matching line that has no code anywhere is reported too. */
static struct error *matches__add_codeless(const struct matches *matches, size_t first,
					   struct place_list *list)
{
	SCOPED(hashmap) struct hashmap present = {};

	vec__for_each_from(place, list, first)
		TRY(hashmap__set(&present, place->line, list));
	for (uint32_t line = matches->filter.first; line <= matches->filter.last; line++) {
		struct place place = { .role = ROLE_LINE,
				       .file = matches->file.path,
				       .line = line,
				       .reason = REFUSAL_NO_CODE };

		place.function = matches->function ? matches->function->name : NULL;
		if (line_filter__has(&matches->filter, line) && !hashmap__get(&present, line))
			TRY(vec__push(list, place));
	}
	return NULL;
}

static struct error *point_search__pattern_in_function(struct point_search *search,
						       const struct instance *function)
{
	struct matches matches = { .file = { function->decl_file, function->unit },
				   .function = function };
	size_t first = search->places.len;

	TRY(matches__find(&matches, search));
	if (matches.count)
		TRY(statements__find_in_copies(&search->copies, function, &matches.filter,
					       &search->places));
	return matches__add_codeless(&matches, first, &search->places);
}

struct error *point_search__pattern(struct point_search *search)
{
	SCOPED(vec) struct source_file_list files = {};
	const struct probe_point *point = &search->spec->point;

	TRY(image__need_dwarf(search->image, "matching lines"));
	vec__for_each(copy, &search->copies) {
		if (found_copies__is_first_of_source(&search->copies, copy))
			TRY(point_search__pattern_in_function(search, copy->instance));
	}
	if (!point->function)
		TRY(source_files__find(search->image->debuginfo, point->file, &files));
	vec__for_each(file, &files) {
		struct matches matches = { .file = *file, .filter.file = file->path };
		size_t first = search->places.len;

		TRY(matches__find(&matches, search));
		if (matches.count)
			TRY(statements__find_in_file(search->image, &matches.filter,
						     &search->places));
		TRY(matches__add_codeless(&matches, first, &search->places));
	}
	if (search->places.len)
		return NULL;
	return error__hint(
		error__new(ERR_NOT_FOUND, "no line of %s matches '%s'",
			   point->function ?: point->file, point->pattern),
		"a pattern must match the whole line, blanks aside; put * at its ends to match a part");
}
