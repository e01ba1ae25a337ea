/*
 * A statement without instructions shares its address with whatever follows. If a jump lands on
 * that address, it may land after the statement, and DWARF does not say. This infers it from the
 * loops, the inlining and the columns of the statements.
 */
#pragma once

#include "probe/body/body.h"

enum passing_by {
	JUMP_SKIPS,
	JUMP_MAY_PASS,
	JUMP_PASSES,
};

/*
 * As far as the code alone shows. @row starts a statement or a call of @owner; the jump ends the
 * block @from.
 */
struct error *row__is_passed_by(const struct line_row *row, struct body *body,
				struct instance *owner, bool is_entry, uint32_t from,
				enum passing_by *ret);
