/*
 * For arm64, gcc schedules across blocks, and a statement's row moves up with its first
 * instruction. In "if (odd(i)) ...; else sink = i;" that gives:
 *
 *	bl odd			the statement row of the if
 *	tbnz w0, 0, 1f		that of the else, and then the line of the if again
 *	str w19, [x21]		the line of the else, but no statement row
 *
 * So the else would seem to run each time. It shows by coming between the if's row and its branch.
 */
#include "probe/body/hoisted-rows.h"

#include <elf.h>

#define MAX_HOISTED 8
#define MAX_ROUNDS 4
/* A successor may be only padding or a jump. */
#define MAX_BLOCKS_AHEAD 3

static bool rows__share_line(const struct line_row *a, const struct line_row *b)
{
	return a->line == b->line && a->file == b->file;
}

static bool body__starts_statement_in(const struct body *body, uint32_t number)
{
	struct row_span rows = body__block_rows(body, number);

	row_span__for_each(row, rows) {
		if (row__starts_statement(row))
			return true;
	}
	return false;
}

/* The block whose branch comes next after the statements of the block @number. */
static const struct block *body__branching_block(const struct body *body, uint32_t number)
{
	const struct block *block = &body->code->blocks[number];

	for (int i = 0; i < MAX_BLOCKS_AHEAD && block->nr_succs == 1 &&
			!body__starts_statement_in(body, block->succs->block);
	     i++)
		block = &body->code->blocks[block->succs->block];
	return block;
}

/* Where the line of @hoisted goes on in the block @number, before any statement starts; or NULL. */
static const struct line_row *body__find_sequel(const struct body *body, uint32_t number,
						const struct line_row *hoisted)
{
	for (int i = 0; i < MAX_BLOCKS_AHEAD; i++) {
		const struct block *block = &body->code->blocks[number];
		struct row_span rows = body__block_rows(body, number);

		row_span__for_each(row, rows) {
			if (rows__share_line(row, hoisted))
				return row->is_stmt ? NULL : row;
		}
		if (block->nr_succs != 1 || body__starts_statement_in(body, number))
			break;
		number = block->succs->block;
	}
	return NULL;
}

struct move {
	const struct line_row *from;
	const struct line_row *to; /* NULL if its statement has no code there */
};

struct move_list {
	VEC_FIELDS(struct move);
};

/*
 * A branch may also have the line that computed its condition, and then later rows are in their
 * place. The last of those is the real test's, which goes on in neither successor.
 */
static struct error *body__find_moves(struct body *body, uint32_t number, struct move_list *moves)
{
	const struct block *block = body__branching_block(body, number);
	const struct insn *last = block__last(body->code, block);
	const struct line_row *branch = body__row_at(body, last->addr);
	struct row_span rows = body__block_rows(body, number);
	struct instance *holder, *owner;
	size_t known = moves->len;

	if (last->flow != FLOW_BRANCH || block->nr_succs != 2 || !branch)
		return NULL;
	TRY(body__holder(body, last, &holder));
	for (const struct line_row *row = rows.rows + rows.len; row-- > rows.rows;) {
		const struct line_row *sequels[2];

		if (!row__starts_statement(row))
			continue;
		if (rows__share_line(row, branch))
			return NULL;
		TRY(body__owner(body, row, &owner));
		if (owner != holder)
			continue;
		for (size_t i = 0; i < ARRAY_SIZE(sequels); i++)
			sequels[i] = body__find_sequel(body, block->succs[i].block, row);
		if ((sequels[0] && sequels[1]) ||
		    (!sequels[0] && !sequels[1] && moves->len == known) ||
		    moves->len - known == MAX_HOISTED)
			break;
		TRY(vec__push(moves, (struct move){ row, sequels[0] ?: sequels[1] }));
	}
	moves->len = known;
	return NULL;
}

/* The table may be the whole unit's, so the body gets a copy of the rows around its code. */
static struct error *body__take_rows(struct body *body, struct line_row **ret)
{
	const struct code *code = body->code;
	const struct insn *last = &code->insns[code->nr_insns - 1];
	const struct line_row *end = body->lines->rows + body->lines->nr_rows;
	const struct line_row *from = line_table__first_from(body->lines, code->insns->addr);
	const struct line_row *to = line_table__first_from(
		body->lines, (struct elf_addr){ last->addr.v + last->size + 1 });
	struct line_table *table = arena__new(&body->image->arena, struct line_table);

	TRY_ALLOC(table);
	from -= from > body->lines->rows;
	table->nr_rows = to + (to < end) - from;
	TRY_ALLOC(table->rows = *ret =
			  arena__copy(&body->image->arena, from, table->nr_rows, sizeof(*from)));
	(*ret)[table->nr_rows - 1].end_sequence = true;
	body->lines = table;
	return NULL;
}

/* The index of the body's own copy of @row. */
static size_t body__same_row(const struct body *body, const struct line_row *row)
{
	const struct line_row *same = line_table__first_from(body->lines, row->addr);

	while (same->view != row->view || same->line != row->line)
		same++;
	return same - body->lines->rows;
}

struct error *body__lower_hoisted_rows(struct body *body)
{
	SCOPED(vec) struct move_list moves = {};
	struct line_row *own = NULL;

	if (!body->has_statement_rows || dso__arch(body->image->dso)->elf_machine != EM_AARCH64 ||
	    !dso__has_code(body->image->dso) || !body__is_live(body))
		return NULL;
	TRY(body__decode(body));
	/* The row of a branch's own statement may have been hoisted too. */
	for (int round = 0; round < MAX_ROUNDS && (!round || moves.len); round++) {
		moves.len = 0;
		for (uint32_t number = 0; number < body->code->nr_blocks; number++)
			TRY(body__find_moves(body, number, &moves));
		if (moves.len && !own)
			TRY(body__take_rows(body, &own));
		vec__for_each(move, &moves) {
			own[body__same_row(body, move->from)].is_stmt = false;
			if (move->to)
				own[body__same_row(body, move->to)].is_stmt = true;
		}
	}
	return NULL;
}
