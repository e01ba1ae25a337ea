#include "probe/place/statements.h"

#include "dso/symbols/symtab.h"
#include "dwarf/index/index.h"
#include "lib/path.h"
#include "probe/body/own-lines.h"
#include "probe/body/source.h"
#include "probe/place/destructors.h"
#include "probe/place/entries.h"
#include "probe/place/placing.h"

/* How far from a function's line another row of it is sure to be. */
#define NEIGHBOUR_LINES 40

/* How many lines above a jump there is sure to be one with a row. */
#define JUMP_REACH 12

static bool line_filter__has_file(const struct line_filter *filter, const struct unit *unit,
				  const struct instance *instance, const char *file)
{
	if (filter->file)
		return file && unit__file_matches(unit, file, filter->file);
	return instance && same_source_file(file, instance->decl_file);
}

/* A line of which a copy has a trace, or that is a jump in its source. */
struct line_trace {
	const char *file;
	uint32_t line;
	const struct insn *insn; /* NULL for a jump */
};

struct trace_list {
	VEC_FIELDS(struct line_trace);
};

static int compare_traces(const void *left, const void *right)
{
	const struct line_trace *a = left, *b = right;

	return COMPARE(a->line, b->line) ?: COMPARE(!a->insn, !b->insn) ?: COMPARE(a->insn, b->insn);
}

/* Appends the lines of rows that start no statement, which a survey leaves out. */
static struct error *copy__trace_rows(struct body *body, struct instance *copy, const struct line_filter *filter, struct trace_list *list)
{
	array__for_each(range, copy->scope.ranges, copy->scope.nr_ranges) {
		struct row_span span = body__rows(body, *range);

		row_span__for_each(row, span) {
			struct line_trace trace = { .line = row->line, .insn = row->line && line_filter__has(filter, row->line) ? body__insn(body, row->addr) : NULL };
			struct instance *owner;

			if (!trace.insn)
				continue;
			TRY(unit__file(copy->unit, row->file, &trace.file));
			TRY(body__owner(body, row, &owner));
			if (owner && copy__is_made_of(copy, owner) && line_filter__has_file(filter, copy->unit, copy, trace.file))
				TRY(vec__push(list, trace));
		}
	}
	return NULL;
}

static struct error *survey__trace_lines(const struct survey *survey, enum whose whose, const struct line_filter *filter, struct trace_list *list)
{
	const struct outline *outline = whose == WHOSE_OWN ? survey->outline : NULL;
	const struct instance *copy = survey->copy;
	const uint32_t *nodes;
	size_t count = survey__on_lines(survey, MAX(filter->first, 1), filter->last, &nodes);

	array__for_each(node, nodes, count) {
		const struct station *station = &survey->stations[*node];

		if ((station->whose == WHOSE_UNKNOWN) == (whose == WHOSE_UNKNOWN) && line_filter__has(filter, station->position.line) &&
		    line_filter__has_file(filter, copy->unit, copy, station->file))
			TRY(vec__push(list, (struct line_trace){ station->file, station->position.line, station->insn }));
	}
	for (uint32_t i = 0; outline && i < outline->nr_statements; i++) {
		uint32_t line = outline__line_of(outline, i);

		if ((outline->statements[i].kind == STATEMENT_JUMP || getenv("ALL")) && line && line_filter__has(filter, line) &&
		    line_filter__has_file(filter, copy->unit, copy, copy->decl_file))
			TRY(vec__push(list, (struct line_trace){ copy->decl_file, line, NULL }));
	}
	return NULL;
}

static struct error *survey__place_lines(struct survey *survey, enum whose whose, const struct line_filter *filter, struct place_list *list)
{
	SCOPED(vec) struct trace_list traces = {};

	TRY(survey__trace_lines(survey, whose, filter, &traces));
	if (whose == WHOSE_OWN && survey->clarity == CLARITY_ROWS)
		TRY(copy__trace_rows(survey->body, survey->copy, filter, &traces));
	vec__sort(&traces, compare_traces);
	vec__for_each(trace, &traces) {
		size_t before = list->len;
		struct place refused;

		if ((trace > traces.items && trace[-1].line == trace->line) || (whose == WHOSE_OWN && trace->line == survey->copy->decl_line))
			continue;
		TRY(survey__place_line(survey, (struct wanted_line){ trace->file, trace->line, whose, trace->insn || getenv("ALL") }, list));
		if (list->len > before || !trace->insn)
			continue;
		TRY(place__init(&refused, survey->body, whose == WHOSE_OWN ? survey->copy : NULL, ROLE_LINE, trace->insn->addr));
		refused.file = trace->file;
		refused.line = trace->line;
		refused.has_own_line = true;
		refused.reason = REFUSAL_NO_STATEMENT;
		TRY(vec__push(list, refused));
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

/* gcc seldom drops a line's statement row, which spares the search in the many copies of a header.
 */
static bool unit__may_lack_rows(const struct unit *unit, const struct line_filter *filter)
{
	return !starts_with(unit->producer, "GNU") || !filter->file ||
	       unit__file_matches(unit, unit->name, filter->file);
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

static struct error *copy__add_lacking(const struct copy *copy, struct wanted_line wanted, struct place_list *list)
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

struct error *statements__find_in_copies(const struct found_copies *copies, const struct instance *function, const struct line_filter *filter, struct place_list *list)
{
	SCOPED(line_census) struct line_census census = {};
	SCOPED(vec) VEC(struct wanted_line) lines = {};

	vec__for_each(copy, copies) {
		size_t first = list->len;

		if (!copy->instance || !instance__same_source(copy->instance, function))
			continue;
		TRY(statements__find(copy->body, copy->instance, filter, list));
		vec__for_each_from(place, list, first) {
			TRY(hashmap__set(&census.present, copy_and_line(copy->instance, place->line), &census));
			if (copy->continues_call && copy__whole(copy->instance) == copy->instance)
				TRY(hashmap__set(&census.in_parts, place->line, &census));
			if (place->role != ROLE_LINE || hashmap__get(&census.models, place->line))
				continue;
			TRY(hashmap__set(&census.models, place->line, &census));
			TRY(vec__push(&lines, (struct wanted_line){ place->file, place->line, WHOSE_OWN, true }));
		}
	}
	vec__for_each(copy, copies) {
		if (!copy->instance || !instance__same_source(copy->instance, function) || copy->continues_call || !body__is_live(copy->body))
			continue;
		vec__for_each(line, &lines) {
			if (!hashmap__get(&census.present, copy_and_line(copy->instance, line->line)) && !hashmap__get(&census.in_parts, line->line))
				TRY(copy__add_lacking(copy, *line, list));
		}
	}
	return NULL;
}

static bool body__covers(const struct body *body, struct elf_addr addr)
{
	return body && scope__contains(&body->instance->scope, addr);
}

struct file_search {
	struct image *image;
	const struct line_filter *filter;
	struct body_list bodies;
	struct hashmap by_entry;
	struct body *latest;
	struct line_filter leads; /* the lines whose rows lead to a wanted one */
	struct found_copies copies;
	struct hashmap known; /* those copies */
	struct body_list with_orphans;
};

/* Where the linker folded functions, each unit's rows belong with that unit's own body. */
static struct error *file_search__add_bodies(struct file_search *search, struct unit *unit,
					     struct elf_addr addr)
{
	SCOPED(vec) struct die_list subprograms = {};

	if (body__covers(search->latest, addr))
		return NULL;
	TRY(index__bodies_at(search->image->debuginfo, addr, &subprograms));
	vec__for_each(subprogram, &subprograms) {
		struct body *body, *known;

		TRY(image__body_of(search->image, subprogram, &body));
		known = hashmap__get(&search->by_entry, body->entry.v);
		if (body->instance->unit != unit)
			continue;
		search->latest = body;
		if (known && instance__same_function(known->instance, body->instance))
			continue;
		TRY(hashmap__set(&search->by_entry, body->entry.v, body));
		TRY(vec__push(&search->bodies, body));
	}
	return NULL;
}

/* Whether a row of the file shows that its body may hold a wanted line. */
static struct error *file_search__is_lead(const struct file_search *search,
					  const struct line_row *row, bool may_lack_rows, bool *ret)
{
	const struct line_filter *filter = &search->leads;
	struct symbol symbol;

	*ret = line_filter__has(filter, row->line);
	if (*ret || row->line > (uint64_t)filter->last + NEIGHBOUR_LINES)
		return NULL;
	*ret = may_lack_rows && (uint64_t)row->line + NEIGHBOUR_LINES >= filter->first;
	/* The first row of a body lies below the line that declares it. */
	if (*ret || row->line < filter->first || row->view || !row->is_stmt)
		return NULL;
	TRY(dso__symbol_at(search->image->dso, row->addr, &symbol));
	*ret = !symbol.name || symbol.addr.v == row->addr.v;
	return NULL;
}

static struct error *file_search__scan_unit(struct file_search *search, struct unit *unit)
{
	const struct line_filter *filter = &search->leads;
	bool is_gcc = starts_with(unit->producer, "GNU"),
	     may_lack_rows = unit__may_lack_rows(unit, filter);
	SCOPED(heap) bool *matches = NULL;
	struct line_table table;
	size_t nr_files;

	TRY(unit__nr_files(unit, &nr_files));
	TRY_ALLOC(matches = calloc(nr_files + 1, sizeof(*matches)));
	for (size_t i = 0; i <= nr_files; i++) {
		const char *file;

		TRY(unit__file(unit, i, &file));
		matches[i] = line_filter__has_file(filter, unit, NULL, file);
	}
	TRY(unit__borrow_lines(unit, &table));
	search->latest = NULL;
	array__for_each(row, table.rows, table.nr_rows) {
		/* Without statement rows, a wrapper that was inlined whole leaves no row of its
		 * file. */
		bool is_lead = !is_gcc && !row->end_sequence;

		if (!is_lead && !row->end_sequence && row->file <= nr_files && matches[row->file])
			TRY(file_search__is_lead(search, row, may_lack_rows, &is_lead));
		if (is_lead)
			TRY(file_search__add_bodies(search, unit, row->addr));
	}
	return NULL;
}

static void file_search__cleanup(struct file_search *search)
{
	vec__cleanup(&search->bodies);
	hashmap__cleanup(&search->by_entry);
	vec__cleanup(&search->copies);
	hashmap__cleanup(&search->known);
	vec__cleanup(&search->with_orphans);
}

/* A jump often has no row, so the lines above it lead to its function. */
static struct error *file_search__choose_leads(struct file_search *search)
{
	const struct line_filter *filter = search->filter;
	SCOPED(vec) struct source_file_list files = {};
	SCOPED(error) struct error *unknown = source_files__find(search->image->debuginfo, filter->file, &files);
	const struct source_text *text = NULL;
	struct line_filter *leads = &search->leads;
	bool *wanted;

	*leads = *filter;
	if (files.len && (filter->first > 1 || filter->wanted))
		TRY(source_file__text(files.items, search->image, &text));
	if (!text)
		return NULL;
	leads->first -= MIN(filter->first, JUMP_REACH);
	leads->last = MAX(MIN(filter->last, vec__last(&text->tokens)->line), filter->first);
	TRY_ALLOC(leads->wanted = wanted = arena__array(&search->image->arena, bool, leads->last - leads->first + 1));
	for (uint64_t line = filter->first; line <= leads->last; line++) {
		size_t token = source_text__token_at(text, line);
		bool is_jump = token < text->tokens.len && text->tokens.items[token].line == line && (token__is_jump(&text->tokens.items[token]) || getenv("ALL"));
		uint32_t reach = is_jump ? MIN(JUMP_REACH, line - leads->first) : 0;

		if (line_filter__has(filter, line))
			memset(wanted + (line - reach - leads->first), true, reach + 1);
	}
	return NULL;
}

static struct error *file_search__add_copy(struct file_search *search, struct body *body, struct instance *instance)
{
	struct copy copy = { body, instance, instance->name, instance->entry, .is_described = true };

	if (hashmap__get(&search->known, (uintptr_t)instance))
		return NULL;
	TRY(instance__continues_call(body, instance, &copy.continues_call));
	return hashmap__set(&search->known, (uintptr_t)instance, instance) ?: vec__push(&search->copies, copy);
}

static bool file_search__has_lead(const struct file_search *search, const struct unit *unit, const char *file, uint32_t line)
{
	return line && line_filter__has(&search->leads, line) && line_filter__has_file(&search->leads, unit, NULL, file);
}

/* A line that is nothing but an inlined call has no row, and under clang neither has the line that declares the callee. */
static struct error *file_search__add_calls(struct file_search *search, struct body *body, struct scope *scope)
{
	TRY(scope__expand(scope));
	array__for_each(slot, scope->children, scope->nr_children) {
		struct instance *callee = (*slot)->instance;
		uint32_t call_line, decl_line;

		TRY(file_search__add_calls(search, body, *slot));
		if (callee == scope->instance)
			continue;
		instance__peek_lines(callee, &call_line, &decl_line);
		if (!line_filter__has(&search->leads, call_line) && !line_filter__has(&search->leads, decl_line))
			continue;
		TRY(instance__describe(callee));
		if (file_search__has_lead(search, callee->unit, callee->call_file, call_line))
			TRY(file_search__add_copy(search, body, callee->caller));
		if (file_search__has_lead(search, callee->unit, callee->decl_file, decl_line))
			TRY(file_search__add_copy(search, body, callee));
	}
	return NULL;
}

static struct error *file_search__add_owners(struct file_search *search, struct body *body)
{
	struct instance *top = body->instance;

	TRY(body__read_lines(body));
	if (file_search__has_lead(search, top->unit, top->decl_file, top->decl_line))
		TRY(file_search__add_copy(search, body, top));
	array__for_each(range, top->scope.ranges, top->scope.nr_ranges) {
		struct row_span span = body__rows(body, *range);

		row_span__for_each(row, span) {
			struct instance *owner;
			const char *file;

			if (!line_filter__has(&search->leads, row->line))
				continue;
			TRY(unit__file(top->unit, row->file, &file));
			if (!file_search__has_lead(search, top->unit, file, row->line))
				continue;
			TRY(body__owner(body, row, &owner));
			if (owner)
				TRY(file_search__add_copy(search, body, owner));
			else if (!search->with_orphans.len || *vec__last(&search->with_orphans) != body)
				TRY(vec__push(&search->with_orphans, body));
		}
	}
	return unit__may_lack_rows(top->unit, search->filter) ? file_search__add_calls(search, body, &top->scope) : NULL;
}

/* The copies that have no row of the line must be placed, or listed, all the same. */
static struct error *file_search__add_twins(struct file_search *search, const struct instance *function)
{
	SCOPED(vec) struct found_copies twins = {};
	SCOPED(error) struct error *unknown = copies__find(search->image, function->name, NULL, &twins);

	vec__for_each(twin, &twins) {
		if (twin->is_described && body__is_live(twin->body) && instance__same_source(twin->instance, function) && (hashmap__get(&search->by_entry, twin->body->entry.v) ?: twin->body) == twin->body)
			TRY(file_search__add_copy(search, twin->body, twin->instance));
	}
	return NULL;
}

static struct error *file_search__place(struct file_search *search, struct place_list *list)
{
	SCOPED(hashmap) struct hashmap names = {};
	SCOPED(vec) VEC(const struct instance *) functions = {};

	for (size_t i = 0, count = search->copies.len; i < count; i++) {
		const struct instance *function = search->copies.items[i].instance;
		bool is_new = true;

		if (hashmap__get(&names, hash_bytes(function->name, strlen(function->name)) + function->decl_line))
			continue;
		TRY(hashmap__set(&names, hash_bytes(function->name, strlen(function->name)) + function->decl_line, search));
		TRY(file_search__add_twins(search, function));
		vec__for_each(known, &functions)
			is_new &= !instance__same_source(*known, function);
		if (is_new)
			TRY(vec__push(&functions, function));
	}
	vec__for_each(function, &functions)
		TRY(statements__find_in_copies(&search->copies, *function, search->filter, list));
	vec__for_each(body, &search->with_orphans) {
		struct survey *survey;

		TRY(survey__of(*body, (*body)->instance, &survey));
		TRY(survey__place_lines(survey, WHOSE_UNKNOWN, search->filter, list));
	}
	return NULL;
}

struct error *statements__find_in_file(struct image *image, const struct line_filter *filter,
				       struct place_list *list)
{
	SCOPED(file_search) struct file_search search = { .image = image, .filter = filter };
	SCOPED(vec) struct unit_list units = {};

	TRY(file_search__choose_leads(&search));
	TRY(index__find_units(image->debuginfo, filter->file, &units));
	vec__for_each(unit, &units)
		TRY(file_search__scan_unit(&search, *unit));
	vec__for_each(body, &search.bodies) {
		if (body__is_live(*body))
			TRY(file_search__add_owners(&search, *body));
	}
	TRY(file_search__place(&search, list));
	return place_list__drop_delegating(list);
}
