#include "probe/statements.h"

#include "dso/symtab.h"
#include "dwarf/index.h"
#include "probe/entries.h"
#include "probe/region.h"

/* How far below a function's declaration its first row can be. */
#define MAX_SIGNATURE_LINES 40

/* One line in one copy. */
struct line_region {
	struct region region;
	struct instance *instance;
	const struct line_row *model;
};

struct owned_row {
	const struct line_row *row;
	struct instance *owner;
	const struct insn *insn;
};

struct owned_row_list {
	VEC_FIELDS(struct owned_row);
};

static bool row__has_same_line(struct unit *unit, const struct line_row *a,
			       const struct line_row *b)
{
	const char *a_file = NULL, *b_file = NULL;

	if (a->line != b->line || a->file == b->file)
		return a->line == b->line;
	/* DWARF 5 lists the unit's own file twice. The table has been read, so this cannot fail. */
	error__delete(unit__file(unit, a->file, &a_file) ?: unit__file(unit, b->file, &b_file));
	return same_source_file(a_file, b_file);
}

/*
 * A call that was inlined into the line does not leave it. Without markers, that call may also be
 * all that the line starts with.
 */
static struct error *line__find_marks(const struct region *region, uint32_t block,
				      struct mark_list *list)
{
	const struct line_region *line = container_of(region, struct line_region, region);
	struct row_span span = body__block_rows(region->body, block);
	bool has_markers = region->body->has_markers;

	row_span__for_each(row, span) {
		struct mark mark = { body__insn(region->body, row->addr), has_markers ? row : NULL,
				     false };
		struct instance *owner;

		if (!row__starts_statement(row) || !mark.insn)
			continue;
		TRY(body__owner(region->body, row, &owner));
		if (owner == line->instance)
			mark.is_inside =
				row__has_same_line(region->body->instance->unit, row, line->model);
		else if (line->instance && instance__is_within(owner, line->instance))
			mark.is_inside = row__position_in(row, owner, line->instance).line ==
					 line->model->line;
		if (owner == line->instance || (owner && !(mark.is_inside && has_markers)))
			TRY(vec__push(list, mark));
	}
	return NULL;
}

/* @rows are all those of one line in one copy. */
static struct error *line__find_places(struct body *body, const struct owned_row *rows,
				       size_t nr_rows, struct place_list *list)
{
	SCOPED(heap) bool *starts = calloc(body->code->nr_blocks, sizeof(*starts));
	struct line_region line = {
		.region = {
			.body = body,
			.find_marks = line__find_marks,
			.is_interleaved = !body->has_markers,
		},
		.instance = rows->owner,
		.model = rows->row,
	};
	struct place *model = &line.region.model;
	size_t before = list->len;

	TRY_ALLOC(starts);
	TRY(place__init(model, body, rows->owner, ROLE_LINE, rows->row->addr));
	TRY(place__start_at_row(model, rows->row));
	array__for_each(owned, rows, nr_rows)
		starts[owned->insn->block] |= owned->row->is_stmt;
	if (!body->has_markers) {
		memset(starts, true, body->code->nr_blocks);
		model->point.view = model->point.last_view = LAST_VIEW - 1;
	}
	TRY(region__find_entries(&line.region, starts, list));
	model->reason = REFUSAL_NO_STATEMENT;
	return list->len > before ? NULL : vec__push(list, *model);
}

static int compare_owned_rows(const void *left, const void *right)
{
	const struct owned_row *a = left, *b = right;
	uintptr_t a_die = a->owner ? (uintptr_t)a->owner->scope.die.addr : 0;
	uintptr_t b_die = b->owner ? (uintptr_t)b->owner->scope.die.addr : 0;

	return COMPARE(a->row->line, b->row->line) ?:
		       COMPARE(a_die, b_die)	   ?:
						     COMPARE(a->row, b->row);
}

static bool line_filter__has_file(const struct line_filter *filter, const struct unit *unit,
				  const struct instance *instance, const char *file)
{
	if (filter->file)
		return file && unit__file_matches(unit, file, filter->file);
	return instance && same_source_file(file, instance->decl_file);
}

static struct error *body__collect_rows(struct body *body, struct instance *instance,
					struct addr_range range, const struct line_filter *filter,
					struct owned_row_list *list)
{
	struct row_span span = body__rows(body, range);
	struct unit *unit = body->instance->unit;

	row_span__for_each(row, span) {
		struct owned_row owned = { .row = row };
		const char *file;

		if (!row->line || !line_filter__has(filter, row->line))
			continue;
		TRY(unit__file(unit, row->file, &file));
		if (!line_filter__has_file(filter, unit, instance, file))
			continue;
		TRY(body__decode(body));
		TRY(body__owner(body, row, &owned.owner));
		owned.insn = body__insn(body, row->addr);
		if (owned.insn && (!instance || owned.owner == instance))
			TRY(vec__push(list, owned));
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

static bool row__declares_owner(const struct owned_row *owned)
{
	return owned->owner && owned->row->line == owned->owner->decl_line;
}

struct error *statements__find(struct body *body, struct instance *instance,
			       const struct line_filter *filter, struct place_list *list)
{
	const struct scope *scope = &(instance ?: body->instance)->scope;
	SCOPED(vec) struct owned_row_list rows = {};
	size_t end;

	if (!body__is_live(body))
		return NULL;
	TRY(body__read_lines(body));
	TRY(declaration__find_places(body, scope->instance, filter, list));
	/* Statements without code lie at the end of a copy's ranges too. */
	array__for_each(range, scope->ranges, scope->nr_ranges)
		TRY(body__collect_rows(
			body, instance,
			(struct addr_range){ range->start,
					     { range->end.v + (scope->parent != NULL) } },
			filter, &rows));
	vec__sort_unique(&rows, compare_owned_rows);
	for (size_t first = 0; first < rows.len; first = end) {
		const struct owned_row *owned = &rows.items[first];

		for (end = first + 1; end < rows.len && rows.items[end].owner == owned->owner &&
				      rows.items[end].row->line == owned->row->line;)
			end++;
		if (!row__declares_owner(owned))
			TRY(line__find_places(body, owned, end - first, list));
		else if (owned->owner != scope->instance)
			TRY(declaration__find_places(body, owned->owner, filter, list));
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

static struct error *file_search__scan_unit(struct file_search *search, struct unit *unit)
{
	const struct line_filter *filter = search->filter;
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
		struct symbol symbol;

		if (row->end_sequence || row->file > nr_files || !matches[row->file] ||
		    row->line < filter->first)
			continue;
		if (!line_filter__has(filter, row->line)) {
			if (row->view || !row->is_stmt ||
			    row->line > (uint64_t)filter->last + MAX_SIGNATURE_LINES)
				continue;
			TRY(dso__symbol_at(search->image->dso, row->addr, &symbol));
			if (symbol.name && symbol.addr.v != row->addr.v)
				continue;
		}
		TRY(file_search__add_bodies(search, unit, row->addr));
	}
	return NULL;
}

static void file_search__cleanup(struct file_search *search)
{
	vec__cleanup(&search->bodies);
	hashmap__cleanup(&search->by_entry);
}

struct error *statements__find_in_file(struct image *image, const struct line_filter *filter,
				       struct place_list *list)
{
	SCOPED(file_search) struct file_search search = { .image = image, .filter = filter };
	SCOPED(vec) struct unit_list units = {};

	TRY(index__find_units(image->debuginfo, filter->file, &units));
	vec__for_each(unit, &units)
		TRY(file_search__scan_unit(&search, *unit));
	vec__for_each(body, &search.bodies)
		TRY(statements__find(*body, NULL, filter, list));
	return NULL;
}
