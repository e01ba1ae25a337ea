/* Probes, marked on the instructions that carry them. */
#pragma once

#include "annotate/annotation.h"

/* Marks the plan's sites, skipped ones too. A note tells of those that lie elsewhere. */
struct error *annotation__add_plan(struct annotation *annotation, const struct plan *plan);
/* Marks a site of an event in tracefs, if it lies in the function. The strings are copied. */
struct error *annotation__add_installed(struct annotation *annotation, struct elf_addr addr,
					const char *event, const char *fetches);
