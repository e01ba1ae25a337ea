#include "probe/evidence/entry-rows.h"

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

static bool entries__dominate(const struct instant_list *entries, const struct body *body,
			      const struct insn *insn)
{
	vec__for_each(entry, entries) {
		const struct insn *start = body__insn(body, entry->addr);

		if (start && dominators__dominate(&body->dominators, start->block, insn->block))
			return true;
	}
	return false;
}

/* Peeling and jump threading repeat a copy's entry row, but DW_AT_entry_pc names only one. */
struct error *copy__entry_rows(struct body *body, struct instance *instance,
			       struct instant_list *list)
{
	struct row_span at_entry = body__rows_at(body, instance->entry);
	const struct line_row *entry_row = NULL;

	TRY(vec__push(list, (struct instant){ instance->entry, instance->entry_view, 0 }));
	row_span__for_each(row, at_entry) {
		if (row->view == instance->entry_view && row->is_stmt &&
		    row->line == instance->decl_line)
			entry_row = row;
	}
	array__for_each(range, instance->scope.ranges, entry_row ? instance->scope.nr_ranges : 0) {
		struct row_span span = body__rows_at(body, range->start);
		const struct insn *insn = body__insn(body, range->start);
		bool is_done = !insn;

		vec__for_each(known, list)
			is_done |= known->addr.v == range->start.v;
		row_span__for_each(row, span) {
			if (is_done || !row__repeats(row, entry_row))
				continue;
			if (!row__is_unique(entry_row)) {
				TRY(body__find_dominators(body));
				if (row__is_unique(row) || entries__dominate(list, body, insn))
					break;
			}
			TRY(instance__claims(body, instance, row, &is_done));
			if (is_done)
				TRY(vec__push(list, (struct instant){ row->addr, row->view, 0 }));
		}
	}
	return NULL;
}
