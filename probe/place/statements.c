#include "probe/place/statements.h"

#include "dso/symbols/symtab.h"
#include "dwarf/index/index.h"
#include "lib/path.h"
#include "probe/place/bypass.h"
#include "probe/place/destructors.h"
#include "probe/place/entries.h"
#include "probe/place/landmarks.h"
#include "probe/place/lost-rows.h"
#include "probe/place/region.h"

/* How far from a function's line another row of it is sure to be. */
#define NEIGHBOUR_LINES 40

/* One line in one copy. */
struct line_region {
	struct region region;
	bool lost_rows; /* the body has them, but not this copy, so every row may start the line
			 */
	bool starts_with_call; /* it has no statement row of its own, so the calls inlined into it
				  count */
};

/* A sign of a line in the code: a row, or a call that was inlined there. */
struct sign {
	struct instance *owner;
	const char *file;
	uint32_t line;
	const struct insn *insn;
	struct instance *callee; /* of a call */
	bool is_statement;
};

struct sign_list {
	VEC_FIELDS(struct sign);
};

/* A call that was inlined into the line does not leave it. */
static struct error *line__find_marks(const struct region *region, uint32_t block,
				      struct mark_list *list)
{
	const struct line_region *line = container_of(region, struct line_region, region);
	struct row_span span = body__block_rows(region->body, block);
	const struct place *model = &region->model;
	struct body *body = region->body;

	row_span__for_each(row, span) {
		struct mark mark = { body__insn(body, row->addr),
				     region->is_interleaved ? NULL : row, false };
		struct instance *owner;
		const char *file;

		if (!mark.insn || !(line->lost_rows ? row->line && row__has_code(row) :
						      row__starts_statement(row)))
			continue;
		TRY(body__owner(body, row, &owner));
		if (owner == model->instance) {
			TRY(unit__file(body->instance->unit, row->file, &file));
			mark.is_inside =
				row->line == model->line && same_source_file(file, model->file);
		} else if (model->instance && instance__is_within(owner, model->instance)) {
			mark.is_inside =
				row__position_in(row, owner, model->instance).line == model->line;
		}
		if (owner == model->instance ||
		    (owner && (!mark.is_inside || line->starts_with_call)))
			TRY(vec__push(list, mark));
	}
	return NULL;
}

/* With -flto, gcc 12 drops the statement rows from a clone, which it may then inline into other
 * code. */
static struct error *instance__lost_rows(struct instance *instance, struct body *body, bool *ret)
{
	*ret = body->has_statement_rows && instance && instance->caller &&
	       unit__is_gcc_lto(instance->unit);
	array__for_each(range, instance ? instance->scope.ranges : NULL,
			*ret ? instance->scope.nr_ranges : 0) {
		struct row_span span =
			body__rows(body, (struct addr_range){ range->start, { range->end.v + 1 } });

		row_span__for_each(row, span) {
			struct instance *owner;

			if (!row__starts_statement(row) || row->line == instance->decl_line)
				continue;
			TRY(body__owner(body, row, &owner));
			*ret &= owner != instance;
		}
	}
	return NULL;
}

/* @signs are all those of one line in one copy. */
static struct error *line__find_places(struct body *body, const struct sign *signs, size_t nr_signs,
				       struct place_list *list)
{
	SCOPED(heap) bool *starts = calloc(body->code->nr_blocks, sizeof(*starts));
	struct line_region line = {
		.region = { .body = body, .find_marks = line__find_marks },
		.starts_with_call = true,
	};
	struct place *model = &line.region.model;
	size_t before = list->len;

	TRY_ALLOC(starts);
	TRY(place__init(model, body, signs->owner, ROLE_LINE, signs->insn->addr));
	model->file = signs->file;
	model->line = signs->line;
	model->has_own_line = true;
	TRY(instance__lost_rows(signs->owner, body, &line.lost_rows));
	line.region.is_interleaved = !body->has_statement_rows || line.lost_rows;
	model->is_blurred =
		line.region.is_interleaved && model->instance && body__is_optimised(body);
	array__for_each(sign, signs, nr_signs) {
		starts[sign->insn->block] |= sign->is_statement;
		line.starts_with_call &= !sign->is_statement || !body->has_statement_rows;
	}
	if (line.starts_with_call)
		memset(starts, true, body->code->nr_blocks);
	TRY(region__find_entries(&line.region, starts, list));
	model->reason = REFUSAL_NO_STATEMENT;
	if (list->len == before)
		return vec__push(list, *model);
	TRY(lost_rows__add_first_line(list, before));
	array__for_each(sign, signs, nr_signs) {
		if (!sign->callee)
			continue;
		TRY(lost_rows__add_with_call(list, before, sign->callee));
		TRY(place_list__note_bypass(list, before, sign->callee));
	}
	return NULL;
}

static int compare_signs(const void *left, const void *right)
{
	const struct sign *a = left, *b = right;
	uintptr_t a_die = a->owner ? (uintptr_t)a->owner->scope.die.addr : 0;
	uintptr_t b_die = b->owner ? (uintptr_t)b->owner->scope.die.addr : 0;

	if (a->line != b->line)
		return COMPARE(a->line, b->line);
	return COMPARE(a_die, b_die) ?: COMPARE(a->insn, b->insn);
}

static bool line_filter__has_file(const struct line_filter *filter, const struct unit *unit,
				  const struct instance *instance, const char *file)
{
	if (filter->file)
		return file && unit__file_matches(unit, file, filter->file);
	return instance && same_source_file(file, instance->decl_file);
}

static struct error *body__list_rows(struct body *body, struct instance *instance,
				     struct addr_range range, const struct line_filter *filter,
				     struct sign_list *list)
{
	struct row_span span = body__rows(body, range);
	struct unit *unit = body->instance->unit;

	row_span__for_each(row, span) {
		struct sign sign = { .line = row->line, .is_statement = row->is_stmt };

		if (!row->line || !line_filter__has(filter, row->line))
			continue;
		TRY(unit__file(unit, row->file, &sign.file));
		if (!line_filter__has_file(filter, unit, instance, sign.file))
			continue;
		TRY(body__decode(body));
		TRY(body__owner(body, row, &sign.owner));
		sign.insn = body__insn(body, row->addr);
		if (sign.insn && (!instance || sign.owner == instance))
			TRY(vec__push(list, sign));
	}
	return NULL;
}

static struct error *body__list_entry(struct body *body, const struct instance *callee,
				      struct sign sign, const struct instance *instance,
				      const struct line_filter *filter, struct sign_list *list)
{
	if (!sign.line || !line_filter__has(filter, sign.line) ||
	    !line_filter__has_file(filter, callee->unit, instance, sign.file))
		return NULL;
	TRY(body__decode(body));
	sign.insn = body__insn(body, callee->entry);
	return sign.insn ? vec__push(list, sign) : NULL;
}

/*
 * A line that is nothing but an inlined call has no row, and under clang neither has the line that
 * declares the callee. With @instance NULL, goes into callees too.
 */
static struct error *body__list_calls(struct body *body, struct instance *instance,
				      struct scope *scope, const struct line_filter *filter,
				      struct sign_list *list)
{
	TRY(scope__expand(scope));
	array__for_each(slot, scope->children, scope->nr_children) {
		struct instance *callee = (*slot)->instance;
		bool is_call = callee != scope->instance;
		uint32_t call_line, decl_line;

		if (!is_call || !instance)
			TRY(body__list_calls(body, instance, *slot, filter, list));
		if (!is_call)
			continue;
		instance__peek_lines(callee, &call_line, &decl_line);
		if (!line_filter__has(filter, call_line) && !line_filter__has(filter, decl_line))
			continue;
		TRY(instance__describe(callee));
		TRY(body__list_entry(body, callee,
				     (struct sign){ .owner = scope->instance,
						    .file = callee->call_file,
						    .line = callee->call_line,
						    .callee = callee },
				     instance, filter, list));
		if (!instance)
			TRY(body__list_entry(body, callee,
					     (struct sign){ .owner = callee,
							    .file = callee->decl_file,
							    .line = callee->decl_line },
					     NULL, filter, list));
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
	struct scope *scope = &(instance ?: body->instance)->scope;
	SCOPED(vec) struct sign_list signs = {};
	size_t end;

	if (!body__is_live(body))
		return NULL;
	TRY(body__read_lines(body));
	TRY(declaration__find_places(body, scope->instance, filter, list));
	array__for_each(range, scope->ranges, scope->nr_ranges) {
		/* Statements without code lie at the end of a copy's ranges too. */
		struct addr_range closed = { range->start,
					     { range->end.v + (scope->parent != NULL) } };

		TRY(body__list_rows(body, instance, closed, filter, &signs));
	}
	if (unit__may_lack_rows(body->instance->unit, filter))
		TRY(body__list_calls(body, instance, scope, filter, &signs));
	vec__sort(&signs, compare_signs);
	for (size_t first = 0; first < signs.len; first = end) {
		const struct sign *sign = &signs.items[first];

		for (end = first + 1; end < signs.len && signs.items[end].owner == sign->owner &&
				      signs.items[end].line == sign->line;)
			end++;
		if (!sign->owner || sign->line != sign->owner->decl_line)
			TRY(line__find_places(body, sign, end - first, list));
		else if (sign->owner != scope->instance)
			TRY(declaration__find_places(body, sign->owner, filter, list));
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

/* Whether a row of the file shows that its body may hold a wanted line. */
static struct error *file_search__is_lead(const struct file_search *search,
					  const struct line_row *row, bool may_lack_rows, bool *ret)
{
	const struct line_filter *filter = search->filter;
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
	const struct line_filter *filter = search->filter;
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
	return place_list__drop_delegating(list);
}
