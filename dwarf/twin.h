/* A second opening of a debuginfo, for another thread. */
#pragma once

#include "dwarf/debuginfo.h"

/* Whether a twin costs little, and could find @die. */
bool debuginfo__can_pass_on(const struct debuginfo *debuginfo, const Dwarf_Die *die);
/* For @dso from dso__reopen(). */
struct error *debuginfo__new_twin(const struct debuginfo *original, struct dso *dso,
				  struct debuginfo **ret);
/* Lends it as much of the index as the original has by now. */
void debuginfo__update_twin(struct debuginfo *twin);
/* The twin's own DIE for one of the original's, which lies in @unit. */
struct error *debuginfo__twin_die(struct debuginfo *twin, const struct unit *unit,
				  const Dwarf_Die *die, Dwarf_Die *ret);
/* A number that is the same for a DIE of the main file in all twins, and differs for all others. */
uint64_t debuginfo__die_identity(const struct debuginfo *debuginfo, const Dwarf_Die *die);
/*
 * Each twin has the DIEs that it reads counted as resident. Called for each function, this limits
 * that.
 */
void debuginfo__pass_function(struct debuginfo *debuginfo);
