/* Location expressions that a compiler is known to get wrong. See Documentation/limits.md. */
#pragma once

#include "dwarf/debuginfo.h"
#include "dwarf/opcode.h"

/* @ahead holds the operations after @op. */
bool opcode__starts_known_fault(const struct opcode *op, struct reader ahead,
				const struct unit *unit);
