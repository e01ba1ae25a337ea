/*
 * For arm64, gcc schedules across blocks, and a statement's row moves up with its first
 *instruction:
 *
 *	if (odd(i))		bl odd		the if's statement row
 *		...		tbnz w0, 0, 1f	the else's statement row, and then the if's line
 *again else sink = i;		str w19, [x21]	the else's line, but no statement row
 *
 * The else would seem to run each time. It shows by coming between the row of the if and its
 *branch.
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

struct error *body__lower_hoisted_rows(struct body *body)
{
	SCOPED(vec) struct move_list moves = {};

	if (!body->has_statement_rows || dso__arch(body->image->dso)->elf_machine != EM_AARCH64 ||
	    !dso__has_code(body->image->dso) || !body__is_live(body))
		return NULL;
	TRY(body__decode(body));
	/* The row of a branch's own statement may have been hoisted too. */
	for (int round = 0; round < MAX_ROUNDS && (!round || moves.len); round++) {
		moves.len = 0;
		for (uint32_t number = 0; number < body->code->nr_blocks; number++)
			TRY(body__find_moves(body, number, &moves));
		/* The table is the unit's, but no other body has these rows. */
		vec__for_each(move, &moves) {
			((struct line_row *)move->from)->is_stmt = false;
			if (move->to)
				((struct line_row *)move->to)->is_stmt = true;
		}
	}
	return NULL;
}
