/*
 * What a variable holds when a line starts. Without statement rows, DWARF only says what it
 * holds at an instruction, and the compiler mixes the instructions of several lines.
 */
#pragma once

#include "dwarf/variable.h"
#include "probe/args/check/vicinity.h"

/* Corrects *@location, which is what the DWARF says at @moment, or marks it missing. */
struct error *history__settle_variable(const struct vicinity *vicinity, const struct moment *moment,
				       struct variable *variable, uint32_t size,
				       struct location *location);
