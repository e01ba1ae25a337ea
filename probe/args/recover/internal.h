/* What the ways of recovering a value share. */
#pragma once

#include "probe/args/recover/recover.h"

/* Whether the variable keeps its first value for as long as it lives, as its source shows. */
struct error *place__holds_steady(const struct place *place, struct variable *variable, bool *ret);
/* @location is in a vector register just before @insn. It stays so unless a copy is found. */
struct error *code__find_float(const struct moment *moment, const struct insn *insn, uint32_t size,
			       struct location *location);
