#include "probe/body/body.h"

#include "dwarf/call-site.h"
#include "dwarf/twin.h"
#include "lib/path.h"
#include "lib/search.h"
#include "probe/body/hoisted-rows.h"

void body__cleanup(struct body *body)
{
	code__delete(body->code);
	hashmap__cleanup(&body->owners);
	hashmap__cleanup(&body->surveys);
	hashmap__cleanup(&body->marks);
	hashmap__cleanup(&body->slots);
}

uint64_t copy__identity(const struct body *body, const struct instance *instance)
{
	instance = instance ?: body ? body->instance : NULL;
	return instance ? debuginfo__die_identity(instance->unit->debuginfo, &instance->scope.die) :
			  (uintptr_t)body;
}

bool body__is_live(const struct body *body)
{
	return !body->instance || (instance__has_code(body->instance) &&
				   debuginfo__is_live_code(body->image->debuginfo, body->entry));
}

struct error *body__decode(struct body *body)
{
	SCOPED(vec) struct range_list parts = {};
	const struct scope *scope;

	if (body->code)
		return NULL;
	scope = &body->instance->scope;
	array__for_each(range, scope->ranges, scope->nr_ranges) {
		if (range->start.v < range->end.v &&
		    debuginfo__is_live_code(body->image->debuginfo, range->start))
			TRY(vec__push(&parts, *range));
	}
	return code__new(body->image->dso, body->entry, parts.items, parts.len, &body->code);
}

struct error *body__find_dominators(struct body *body)
{
	TRY(body__decode(body));
	return body->dominators.parent ?
		       NULL :
		       dominators__init(&body->dominators, body->code, &body->image->arena);
}

const struct insn *body__insn(const struct body *body, struct elf_addr addr)
{
	const struct insn *insn = code__insn_at(body->code, addr);

	return insn && insn->addr.v == addr.v ? insn : NULL;
}

struct row_span body__rows(const struct body *body, struct addr_range range)
{
	struct row_span span = {};
	size_t left;

	if (!body->lines || !body->lines->nr_rows)
		return span;
	span.rows = line_table__first_from(body->lines, range.start);
	/* The table's last row ends a sequence, so every row given out has one after it. */
	left = body->lines->rows + body->lines->nr_rows - span.rows;
	while (span.len + 1 < left && !span.rows[span.len].end_sequence &&
	       span.rows[span.len].addr.v < range.end.v)
		span.len++;
	return span;
}

struct row_span body__rows_at(const struct body *body, struct elf_addr addr)
{
	return body__rows(body, (struct addr_range){ addr, { addr.v + 1 } });
}

const struct line_row *body__row_at(const struct body *body, struct elf_addr addr)
{
	const struct line_row *row;

	if (!body->lines)
		return NULL;
	if (addr_range__contains(body->instance->lead_in, addr))
		addr = body->instance->lead_in.end;
	row = line_table__row_at(body->lines, addr);
	/* A cold part may start without a row, right after that of another function. */
	return row && scope__contains(&body->instance->scope, row->addr) ? row : NULL;
}

struct row_span body__block_rows(const struct body *body, uint32_t block)
{
	return body__rows(body, block__range(body->code, &body->code->blocks[block]));
}

static int compare_looped_rows(const void *left, const void *right)
{
	const struct looped_row *a = left, *b = right;

	return COMPARE(a->row->line, b->row->line) ?: COMPARE(a->block, b->block);
}

static struct error *body__list_looped_rows(struct body *body)
{
	SCOPED(vec) VEC(struct looped_row) rows = {};

	TRY(body__find_dominators(body));
	for (uint32_t block = 0; block < body->code->nr_blocks; block++) {
		struct row_span span = dominators__may_repeat(&body->dominators, block) ?
					       body__block_rows(body, block) :
					       (struct row_span){};

		row_span__for_each(row, span) {
			if (row->is_stmt)
				TRY(vec__push(&rows, (struct looped_row){ row, block }));
		}
	}
	vec__sort(&rows, compare_looped_rows);
	TRY_ALLOC(body->looped_rows = arena__copy_vec(&body->image->arena, &rows));
	body->nr_looped_rows = rows.len;
	return NULL;
}

struct error *body__looped_rows(struct body *body, uint32_t line, const struct looped_row **ret,
				size_t *count)
{
	size_t first;

	if (!body->looped_rows)
		TRY(body__list_looped_rows(body));
	first = PARTITION_POINT(i, body->nr_looped_rows, body->looped_rows[i].row->line < line);
	*ret = body->looped_rows + first;
	*count = PARTITION_POINT(i, body->nr_looped_rows, body->looped_rows[i].row->line <= line) -
		 first;
	return NULL;
}

/* The nops that start or end at @insn. */
static struct padding body__padding_at(const struct body *body, const struct insn *insn)
{
	const struct insn *first = insn, *end = insn, *insns = body->code->insns;

	while (first > insns && first[-1].is_nop && !first[-1].is_landing &&
	       first[-1].addr.v + first[-1].size == first->addr.v &&
	       (first == insn || !body__rows_at(body, first->addr).len))
		first--;
	while (first == insn && end + 1 < insns + body->code->nr_insns && end->is_nop &&
	       !end->is_landing && (end == insn || !body__rows_at(body, end->addr).len))
		end++;
	if (first == end)
		return (struct padding){};
	return (struct padding){ { first->addr, end->addr }, body__rows_at(body, first->addr).len };
}

struct moment body__moment(const struct body *body, struct instant instant, struct arena *arena)
{
	const struct insn *insn =
		body->has_statement_rows && body->code ? body__insn(body, instant.addr) : NULL;

	return (struct moment){
		.body = body->instance,
		.instant = instant,
		.frames = &body->image->frames,
		.arena = arena,
		.code = body->code,
		.padding = insn ? body__padding_at(body, insn) : (struct padding){},
	};
}

/* gcc flags no row, but without optimisation its second one follows the prologue. */
static void body__study_rows(struct body *body, struct row_span span)
{
	bool is_gcc = starts_with(body->instance->unit->producer, "GNU");
	bool is_lto = unit__is_gcc_lto(body->instance->unit);
	const struct line_row *flagged = NULL, *second = NULL;

	row_span__for_each(row, span) {
		/*
		 * With -flto a clone loses its statement rows, and then each change of line is
		 * flagged.
		 */
		if (is_gcc && !row->is_stmt)
			body->has_statement_rows |=
				is_lto ? row > span.rows && row->line != row[-1].line :
					 row->view > 0;
		if (row->prologue_end && !flagged)
			flagged = row;
		if (row->addr.v > MAX(body->entry.v, body->instance->lead_in.end.v) &&
		    row->line > span.rows->line && !second)
			second = row;
	}
	if (!second && span.len > 1)
		second = &span.rows[1];
	/* Go flags the row wherever there is a prologue. */
	if (flagged ||
	    (second && !body->has_statement_rows && body->instance->unit->language != DW_LANG_Go))
		body->prologue_end = (flagged ?: second)->addr;
}

struct error *body__read_lines(struct body *body)
{
	const struct scope *scope;

	if (body->lines || !body->instance)
		return NULL;
	scope = &body->instance->scope;
	TRY(unit__lines_in(body->instance->unit, scope->ranges, scope->nr_ranges, &body->lines));
	body->prologue_end = body->entry;
	array__for_each(range, scope->ranges, scope->nr_ranges) {
		if (addr_range__contains(*range, body->entry))
			body__study_rows(body, body__rows(body, (struct addr_range){ body->entry,
										     range->end }));
	}
	return body__lower_hoisted_rows(body);
}

static bool instance__may_hold(const struct instance *instance, const char *file, uint32_t line)
{
	return instance->decl_line <= line && same_source_file(instance->decl_file, file);
}

/* A closure is declared inside another function, whose later lines are not the closure's. */
static bool instance__is_closure_before(const struct body *body, const struct instance *instance,
					uint32_t line)
{
	if (!instance->caller ||
	    (!ends_with(instance->name, "operator()") && !strstr(instance->name, "{closure")))
		return false;
	array__for_each(range, instance->scope.ranges, instance->scope.nr_ranges) {
		struct row_span span = body__rows(body, *range);

		row_span__for_each(row, span) {
			if (row->line >= line && row__has_code(row))
				return false;
		}
	}
	return line > instance->decl_line;
}

/* Between copies of one function at one address, the one that was entered last has the row. */
static bool instance__is_likelier(const struct instance *a, const struct instance *b,
				  const struct line_row *row)
{
	bool a_enters = a->entry.v == row->addr.v, b_enters = b->entry.v == row->addr.v;

	if (a->decl_line != b->decl_line)
		return a->decl_line > b->decl_line;
	if (a_enters != b_enters)
		return a_enters;
	if (a_enters && a->entry_view != b->entry_view)
		return a->entry_view > b->entry_view;
	return a->depth > b->depth || scope__contains(&a->scope, row->addr);
}

static struct error *body__find_owner(struct body *body, const struct line_row *row,
				      struct instance **ret)
{
	SCOPED(vec) struct instance_list touching = {};
	struct instance *holder = NULL, *best = NULL;
	const char *file;

	TRY(unit__file(body->instance->unit, row->file, &file));
	if (row__has_code(row)) {
		TRY(instance__at(body->instance, row->addr, &holder));
		if (instance__may_hold(holder, file, row->line)) {
			*ret = holder;
			return NULL;
		}
	}
	TRY(instance__touching(body->instance, row->addr, &touching));
	vec__for_each(slot, &touching) {
		struct instance *instance = *slot;

		if (!instance__may_hold(instance, file, row->line) ||
		    (instance->entry.v == row->addr.v && instance->entry_view > row->view) ||
		    instance__is_closure_before(body, instance, row->line))
			continue;
		if (!best || instance__is_likelier(instance, best, row))
			best = instance;
	}
	/* #include and #line put a function's own lines in other files. */
	if (!best && !holder && touching.len == 1 &&
	    !same_source_file(body->instance->decl_file, file) && row[1].file == row->file)
		holder = body->instance;
	*ret = best ?: holder;
	return NULL;
}

struct error *body__owner(struct body *body, const struct line_row *row, struct instance **ret)
{
	*ret = hashmap__get(&body->owners, (uintptr_t)row);
	if (*ret)
		return NULL;
	TRY(body__find_owner(body, row, ret));
	return *ret ? hashmap__set(&body->owners, (uintptr_t)row, *ret) : NULL;
}

struct error *body__holder(struct body *body, const struct insn *insn, struct instance **ret)
{
	*ret = hashmap__get(&body->owners, (uintptr_t)insn);
	if (*ret)
		return NULL;
	TRY(instance__at(body->instance, insn->addr, ret));
	return hashmap__set(&body->owners, (uintptr_t)insn, *ret);
}

struct position row__position_in(const struct line_row *row, const struct instance *owner,
				 const struct instance *outer)
{
	struct position position = { row->line, row->column };

	for (; owner && owner != outer; owner = owner->caller)
		position = (struct position){ owner->call_line, owner->call_column };
	return position;
}

bool body__is_optimised(struct body *body)
{
	const struct unit *unit = body->instance->unit;

	if (starts_with(unit->producer, "GNU"))
		return body->has_statement_rows ||
		       (unit__is_gcc_lto(unit) && !strstr(unit->producer, " -O0"));
	/* LLVM describes calls only when it optimises. */
	return instance__describes_calls(body->instance);
}
