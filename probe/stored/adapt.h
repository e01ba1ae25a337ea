/* Moves the sites of a stored plan off the places where they could do harm. */
#pragma once

#include "probe/body/image.h"
#include "probe/finder.h"

/* Whether plan_probe__adapt() moves a site off such an instruction, so that its plan still runs. */
static inline bool refusal__can_be_adapted(enum refusal refusal)
{
	return refusal == REFUSAL_RED_ZONE || refusal == REFUSAL_CFI_CHECK;
}

/*
 * Unless uretprobes are @wanted, each uretprobe becomes the instructions that leave its function. A
 * site that cannot be moved is skipped. It needs no DWARF, but sites that have been checked.
 */
struct error *plan_probe__adapt(struct plan_probe *probe, struct image *image,
				const struct finder_options *wanted, struct arena *arena);
