/* Moves a site from its place to an instruction that can be probed, with its values and guard. */
#pragma once

#include "probe/place/place.h"

/* A site under construction, and the instruction that it is on. */
struct draft {
	struct arena *arena;
	struct place place;
	const struct code *code;
	const struct insn *insn;
	struct plan_site site;
};

struct draft draft__start(struct arena *arena, const struct place *place);
/* Moves it to the instruction that the probe goes on, or refuses it. */
struct error *draft__settle(struct draft *draft);
/* Why the site of @place would be skipped even if it had no values, or REFUSAL_NONE. */
struct error *place__find_refusal(const struct place *place, enum refusal *ret);
/* The same, and adds to @doubt what the place does to the count of its event. */
struct error *place__judge(const struct place *place, enum refusal *ret, struct doubt *doubt,
			   struct arena *arena);
