/* What the files of dwarf/line/ share. */
#pragma once

#include "dwarf/internal.h"
#include "dwarf/line/line.h"

/* *ret is NULL if the unit has no line table. */
struct error *unit__line_header(struct unit *unit, const struct line_header **ret);
/* Replaces @rows with the sorted table. */
struct error *unit__run_line_program(struct unit *unit, struct row_list *rows);
