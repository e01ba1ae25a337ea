#include "probe/place/entries.h"

#include "dso/symbols/symtab.h"
#include "probe/place/bypass.h"
#include "probe/place/join.h"
#include "probe/place/landmarks.h"
#include "probe/place/lost-rows.h"
#include "probe/place/region.h"

/* gcc gives the call of a split-off part the position of the function's own declaration. */
static bool instance__is_inlined_part(const struct instance *instance)
{
	const struct instance *caller = instance->caller;

	if (!instance->decl_line || instance->call_line != instance->decl_line ||
	    !same_source_file(instance->call_file, instance->decl_file) ||
	    (instance->call_column && instance->decl_column &&
	     instance->call_column != instance->decl_column))
		return false;
	/* So do real calls between functions that one macro defines. */
	return instance__same_function(caller, instance) ||
	       !instance__same_source(caller, instance);
}

struct error *instance__continues_call(struct body *body, struct instance *instance, bool *ret)
{
	SCOPED(vec) struct instance_list all = {};
	struct symbol symbol;

	*ret = false;
	if (!instance->caller) {
		if (!instance__has(instance, TRAIT_ABSTRACT_ORIGIN) || !body__is_live(body))
			return NULL;
		TRY(dso__symbol_at(body->image->dso, body->entry, &symbol));
		*ret = symbol.name && strstr(symbol.name, ".part.");
		return NULL;
	}
	if (!instance__is_inlined_part(instance))
		return NULL;
	/* Where the head has left no trace, the part is all that tells of the call. */
	TRY(instance__descendants(body->instance, &all));
	vec__for_each(other, &all) {
		*ret |= *other != instance && instance__same_function(*other, instance) &&
			(instance__is_within(instance, *other) ||
			 !instance__is_inlined_part(*other));
	}
	return NULL;
}

/* Nothing has run until the first statement, so the views up to it all show the entry's values. */
static void place__include_views(struct place *place)
{
	struct row_span span = body__rows_at(place->body, place->instant.addr);

	place->instant.last_view = LAST_VIEW - 1;
	row_span__for_each(row, span) {
		if (row->view > place->instant.view && row->is_stmt) {
			place->instant.last_view = row->view;
			break;
		}
	}
}

static struct error *entries__of_body(struct body *body, struct place_list *list)
{
	struct instance *instance = body->instance;
	struct elf_addr entry = body->entry;
	const struct block *block;
	struct place place;

	if (body__is_live(body))
		TRY(body__read_lines(body));
	/* Go starts a function over after it has grown the stack. */
	if (instance && instance->unit->language == DW_LANG_Go && body__is_live(body))
		entry = body->prologue_end;
	TRY(place__init(&place, body, instance, ROLE_ENTRY, entry));
	if (!place.reason) {
		block = code__block_of(body->code, place.insn);
		place.instant.view = 0;
		place__include_views(&place);
		if (entry.v == body->entry.v && block->nr_preds)
			place.reason = REFUSAL_LOOP_HEAD;
	}
	return vec__push(list, place);
}

static struct error *entries__add_row(struct body *body, struct instance *instance,
				      struct elf_addr addr, uint32_t view, struct place_list *list)
{
	SCOPED(heap) bool *passes = NULL;
	enum refusal reason;
	struct place place;
	size_t nr_edges;

	TRY(place__init(&place, body, instance, ROLE_ENTRY, addr));
	if (place.reason)
		return vec__push(list, place);
	place.instant.view = view;
	place__include_views(&place);
	nr_edges = code__block_of(body->code, place.insn)->nr_preds;
	TRY_ALLOC(passes = malloc(nr_edges + 1));
	memset(passes, true, nr_edges);
	TRY(place__find_passing_edges(&place, passes, &reason));
	if (memchr(passes, false, nr_edges))
		return place__split_over_edges(&place, passes, reason, list);
	return vec__push(list, place);
}

static bool row__repeats(const struct line_row *row, const struct line_row *model)
{
	return row->is_stmt && row->line == model->line && row->column == model->column &&
	       row->file == model->file;
}

/* A macro gives all the statements of the function that it defines one position. */
static bool row__is_unique(const struct line_row *entry_row)
{
	for (const struct line_row *row = entry_row + 1; !row->end_sequence; row++) {
		if (row->is_stmt)
			return !row__repeats(row, entry_row);
	}
	return true;
}

static bool scope__starts_at(const struct scope *scope, struct elf_addr addr)
{
	array__for_each(range, scope->ranges, scope->nr_ranges) {
		if (range->start.v == addr.v)
			return true;
	}
	return false;
}

/* Copies of one function that start at one address take its unclaimed entry rows in turn. */
static struct error *instance__claims(struct body *body, struct instance *instance,
				      const struct line_row *entry_row, bool *ret)
{
	SCOPED(vec) struct instance_list touching = {};
	struct row_span span = body__rows_at(body, entry_row->addr);
	size_t earlier_rows = 0, earlier_copies = 0;
	bool passed = false;

	*ret = false;
	TRY(instance__touching(body->instance, entry_row->addr, &touching));
	for (const struct line_row *row = span.rows; row < entry_row; row++)
		earlier_rows += row__repeats(row, entry_row);
	vec__for_each(slot, &touching) {
		struct instance *other = *slot;
		bool is_stated = other->entry.v == entry_row->addr.v;

		passed |= other == instance;
		if (!instance__same_source(other, instance))
			continue;
		if (is_stated && other->entry_view == entry_row->view)
			return NULL;
		if (is_stated && other->entry_view < entry_row->view)
			earlier_copies++;
		else if (!passed && !is_stated && scope__starts_at(&other->scope, entry_row->addr))
			earlier_copies++;
	}
	*ret = earlier_rows == earlier_copies;
	return NULL;
}

static bool entries__dominate(const struct place *entries, size_t nr_entries,
			      const struct insn *insn)
{
	array__for_each(entry, entries, nr_entries) {
		if (entry->insn &&
		    dominators__dominate(&entry->body->dominators, entry->insn->block, insn->block))
			return true;
	}
	return false;
}

/* Peeling and jump threading repeat a copy's entry row, but DW_AT_entry_pc names only one. */
static struct error *entries__add_repeats(struct body *body, struct instance *instance,
					  size_t first, struct place_list *list)
{
	struct row_span at_entry = body__rows_at(body, instance->entry);
	SCOPED(vec) struct addr_list done = {};
	const struct line_row *entry_row = NULL;

	row_span__for_each(row, at_entry) {
		if (row->view == instance->entry_view && row->is_stmt &&
		    row->line == instance->decl_line)
			entry_row = row;
	}
	array__for_each(range, instance->scope.ranges, entry_row ? instance->scope.nr_ranges : 0) {
		struct row_span span = body__rows_at(body, range->start);
		const struct insn *insn = body__insn(body, range->start);
		bool is_done = !insn || range->start.v == instance->entry.v;

		vec__for_each(addr, &done)
			is_done |= addr->v == range->start.v;
		row_span__for_each(row, span) {
			if (is_done || !row__repeats(row, entry_row))
				continue;
			if (!row__is_unique(entry_row)) {
				TRY(body__find_dominators(body));
				if (row__is_unique(row) ||
				    entries__dominate(list->items + first, list->len - first, insn))
					break;
			}
			TRY(instance__claims(body, instance, row, &is_done));
			if (is_done)
				TRY(entries__add_row(body, instance, row->addr, row->view, list) ?:
					    vec__push(&done, row->addr));
		}
	}
	return NULL;
}

/* Even at -O0, clang for arm64 hoists a copy's constants into the prologue, with line 0. */
static bool copy__owns(struct body *body, const struct scope *scope, const struct insn *insn)
{
	const struct line_row *row;

	if (!scope__contains(scope, insn->addr))
		return false;
	row = body__row_at(body, insn->addr);
	return !row || row->line || body__is_optimised(body);
}

/* Without statement rows, a call starts at its first instruction in each turn of a caller's loop.
 */
static struct error *copy__find_marks(const struct region *region, uint32_t number,
				      struct mark_list *list)
{
	const struct scope *scope = &region->model.instance->scope;
	const struct code *code = region->body->code;
	const struct block *block = &code->blocks[number];

	array__for_each(edge, block->preds, block->nr_preds) {
		if (!list->len &&
		    dominators__dominate(&region->body->dominators, number, edge->block) &&
		    !scope__contains(scope, block__last(code, &code->blocks[edge->block])->addr))
			TRY(vec__push(list, (struct mark){ .insn = block__first(code, block) }));
	}
	array__for_each(insn, block__first(code, block), block->nr_insns) {
		if (copy__owns(region->body, scope, insn) && !insn->is_nop)
			return vec__push(list, (struct mark){ .insn = insn, .is_inside = true });
	}
	return NULL;
}

static struct error *entries__from_ranges(struct body *body, struct instance *instance,
					  struct place_list *list)
{
	struct region region = { .body = body, .find_marks = copy__find_marks };
	SCOPED(heap) bool *starts = NULL;
	size_t before = list->len;

	TRY(place__init(&region.model, body, instance, ROLE_ENTRY, instance->entry));
	if (region.model.reason)
		return vec__push(list, region.model);
	TRY(body__find_dominators(body));
	TRY(body__read_lines(body));
	region.model.is_blurred = body__is_optimised(body);
	TRY_ALLOC(starts = calloc(body->code->nr_blocks, sizeof(*starts)));
	array__for_each(insn, body->code->insns, body->code->nr_insns)
		starts[insn->block] |= copy__owns(body, &instance->scope, insn);
	TRY(region__find_entries(&region, starts, list));
	if (!instance__has_code(instance))
		region.model.reason = REFUSAL_NO_CODE;
	return list->len > before ? NULL : vec__push(list, region.model);
}

struct error *entries__find(struct body *body, struct instance *instance, struct place_list *list)
{
	size_t first = list->len;

	if (!instance || !instance->caller)
		return entries__of_body(body, list);
	if (!instance->entry_is_stated || !body__is_live(body))
		return entries__from_ranges(body, instance, list);
	TRY(body__read_lines(body));
	TRY(entries__add_row(body, instance, instance->entry, instance->entry_view, list));
	TRY(entries__add_repeats(body, instance, first, list));
	TRY(lost_rows__add_entries(list, first));
	return place_list__note_bypass(list, first, instance);
}
