/* Compiles adding a hit to the table of trace/bpf/table.h. */
#pragma once

#include "trace/bpf/table.h"

/* A struct cell_key lies in SLOT_TEXT. */
#define CELL(name) (SLOT_TEXT + (int)offsetof(struct cell_key, name))
#define SITE_STATE(name) ((int)offsetof(struct site_state, name))

/* All that a site with DUTY_COUNT does. */
void compile__count(struct compiler *compiler, const struct traced_site *site);

/* Adds 1 to SITE_STATE(hits) or the like, of the site whose number is in R0. */
void compile__count_at_site(const struct compiler *compiler, int counter);
/* Leaves in R0 the ID of the hit's keys. Goes to @unwound_by_reader if its stack cannot be had. */
void compile__key_id(struct compiler *compiler, const struct traced_site *site,
		     struct label *unwound_by_reader);
/* Leaves in R0 the amount, or what the span is paired by. */
void compile__duty_number(struct compiler *compiler, const struct duty *duty,
			  struct failure *failure);

enum amount_kind {
	AMOUNT_NONE, /* CELL(missing) says why, if one was wanted */
	AMOUNT_UNSIGNED,
	AMOUNT_SIGNED,
};

/* Adds the amount in R9 to the cell, whose key lacks only the bucket. Keeps RECORD. */
void compile__tally(const struct compiler *compiler, enum amount_kind kind);
