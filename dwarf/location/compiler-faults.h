/* Location expressions that a compiler is known to get wrong. See Documentation/accuracy.md. */
#pragma once

#include "dwarf/debuginfo.h"
#include "dwarf/location/machine.h"

/* @ahead holds the operations after @op. */
bool opcode__starts_known_fault(const struct opcode *op, struct reader ahead,
				const struct unit *unit);

/* Before the binary operation @atom: widens its operands as the compiler meant, or gives up. */
void machine__mend_operands(struct machine *machine, uint8_t atom, struct operand_value *left,
			    struct operand_value *right);
