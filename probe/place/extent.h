/*
 * The instructions that run while a call of one copy is under way, and only then. Control gets
 * into them by the copy's entries alone, so every step out of them ends exactly one call.
 */
#pragma once

#include "lib/graph.h"
#include "probe/place/place.h"

struct extent {
	struct body *body;
	struct instance *instance; /* NULL without DWARF */
	const struct code *code;
	struct place_list entries;
	enum refusal reason;	/* why the copy has no extent; nothing else is valid then */
	bool is_uncertain;	/* an indirect jump may lead into the copy, or out of it */
	struct node_list ahead; /* of an inlined copy: the instructions that it may hold */
	uint8_t *flags;		/* for each instruction */
};

struct error *extent__init(struct extent *extent, struct body *body, struct instance *instance);
void extent__cleanup(struct extent *extent);

bool extent__holds(const struct extent *extent, const struct insn *insn);
/* Whether @insn leads to code of the copy, but also runs when no call is under way. */
bool extent__shares(const struct extent *extent, const struct insn *insn);
/* Whether the step from one instruction to the next starts a call, and whether it ends one. */
bool extent__is_entered(const struct extent *extent, const struct insn *from,
			const struct insn *to);
bool extent__is_left(const struct extent *extent, const struct insn *from, const struct insn *to);

/* The first instruction that runs after the probe of an entry has fired. */
const struct insn *entry__target(const struct place *entry);
