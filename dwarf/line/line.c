#include "dwarf/line/internal.h"
#include "lib/search.h"

/* A table that is needed again and again is worth its memory. */
#define MAX_DECODINGS 3

struct error *unit__borrow_lines(struct unit *unit, struct line_table *ret)
{
	struct debuginfo *debuginfo = unit->debuginfo;
	struct unit_state *state = unit__state(unit);
	struct row_list *rows = &debuginfo->recent_rows;

	if (state->lines) {
		*ret = *state->lines;
		return NULL;
	}
	if (debuginfo->recent_unit != unit) {
		debuginfo->recent_unit = NULL;
		TRY(unit__run_line_program(unit, rows));
		debuginfo->recent_unit = unit;
		state->nr_decodings++;
	}
	*ret = (struct line_table){ rows->items, rows->len };
	return NULL;
}

struct error *unit__lines(struct unit *unit, const struct line_table **ret)
{
	struct arena *arena = &unit->debuginfo->arena;
	struct unit_state *state = unit__state(unit);
	struct line_table table;

	if (!state->lines) {
		TRY(unit__borrow_lines(unit, &table));
		TRY_ALLOC(table.rows = arena__copy(arena, table.rows, table.nr_rows,
						   sizeof(*table.rows)));
		TRY_ALLOC(state->lines = arena__copy(arena, &table, 1, sizeof(table)));
	}
	*ret = state->lines;
	return NULL;
}

/* The number of rows below @addr. */
static size_t line_table__count_below(const struct line_table *table, uint64_t addr)
{
	return PARTITION_POINT(i, table->nr_rows, table->rows[i].addr.v < addr);
}

const struct line_row *line_table__first_from(const struct line_table *table, struct elf_addr addr)
{
	size_t first = line_table__count_below(table, addr.v);

	/* Rows up to an end row at @addr belong to the code before it. */
	for (size_t i = first; i < table->nr_rows && table->rows[i].addr.v == addr.v; i++) {
		if (table->rows[i].end_sequence)
			first = i + 1;
	}
	return table->rows + first;
}

const struct line_row *line_table__row_at(const struct line_table *table, struct elf_addr addr)
{
	size_t count = line_table__count_below(table, addr.v + 1);

	return count && !table->rows[count - 1].end_sequence ? &table->rows[count - 1] : NULL;
}

/* Appends the rows that cover or touch @range. Those before *next are there already. */
static struct error *line_table__copy_rows(const struct line_table *table, struct addr_range range,
					   size_t *next, struct row_list *rows)
{
	size_t first = line_table__count_below(table, range.start.v);
	size_t end = line_table__count_below(table, range.end.v + 1);

	first -= first && !table->rows[first - 1].end_sequence;
	if (end <= MAX(first, *next))
		return NULL;
	/* Where two ranges meet, the end row that was made up for the first goes again. */
	if (rows->len && first <= *next && !table->rows[*next - 1].end_sequence)
		rows->len--;
	first = MAX(first, *next);
	TRY(vec__reserve(rows, end - first + 1));
	memcpy(rows->items + rows->len, table->rows + first, (end - first) * sizeof(*rows->items));
	rows->len += end - first;
	if (!vec__last(rows)->end_sequence)
		rows->items[rows->len++] =
			(struct line_row){ table->rows[end].addr, .end_sequence = true };
	*next = end;
	return NULL;
}

struct error *unit__lines_in(struct unit *unit, const struct addr_range *ranges, size_t nr_ranges,
			     const struct line_table **ret)
{
	struct arena *arena = &unit->debuginfo->arena;
	SCOPED(vec) struct range_list sorted = {};
	SCOPED(vec) struct row_list rows = {};
	struct line_table whole, *part;
	size_t next = 0;

	if (unit__state(unit)->lines || unit__state(unit)->nr_decodings >= MAX_DECODINGS)
		return unit__lines(unit, ret);
	TRY(unit__borrow_lines(unit, &whole));
	array__for_each(range, ranges, nr_ranges) {
		if (debuginfo__is_live_code(unit->debuginfo, range->start))
			TRY(vec__push(&sorted, *range));
	}
	vec__sort(&sorted, compare_range_starts);
	vec__for_each(range, &sorted)
		TRY(line_table__copy_rows(&whole, *range, &next, &rows));
	TRY_ALLOC(part = arena__new(arena, struct line_table));
	TRY_ALLOC(part->rows = arena__copy_vec(arena, &rows));
	part->nr_rows = rows.len;
	*ret = part;
	return NULL;
}
