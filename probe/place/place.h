/* Where in the code an event happens, before any value is looked up or any kernel rule applied. */
#pragma once

#include "dwarf/location/loclist.h"
#include "probe/body/body.h"
#include "probe/plan/plan.h"
#include "value/parameter.h"

enum guard {
	GUARD_NONE,
	GUARD_TAKEN,
	GUARD_NOT_TAKEN,
};

struct place {
	struct body *body;	   /* NULL only for a line that has no code anywhere */
	struct instance *instance; /* NULL where the DWARF does not tell */
	const char *function;	   /* the name that it goes by */
	enum site_role role;
	struct instant instant;	 /* values are those of this moment */
	const struct insn *insn; /* at that address; NULL if there is none */

	/* If only arrivals by one edge count: the instruction that it leaves, to be probed. */
	const struct insn *edge;
	enum guard guard; /* on that instruction, or else on @insn */

	/*
	 * It stands for an event that has no code on this path. These names may not have their
	 * value of that moment.
	 */
	bool is_stand_in;
	const char *const *unsettled;
	size_t nr_unsettled;

	const char *file;
	uint32_t line;
	bool has_own_line; /* the user chose the line, which need not be that of the instruction */
	bool is_blurred; /* the code is optimised, and no statement row says where the event starts
			  */
	bool may_vanish; /* with a call of which the compiler leaves nothing */
	bool is_return_probe;
	bool is_tail_call; /* an exit of the body, after which a callee finishes the call */
	bool has_retval;
	enum refusal reason;

	/* Where there is no DWARF, what is known instead; it lives as long as the image. */
	const struct parameter *parameters;
	size_t nr_parameters;
	struct type *result;
	const char *provider, *marker;
	struct file_off semaphore;

	/* These live as long as the image. */
	struct doubt doubt; /* of the count of its event in its copy */
	const char *caveat; /* of when it fires */
};

struct place_list {
	VEC_FIELDS(struct place);
};

/* A place just before the instruction at @addr runs, refused if none starts there. */
struct error *place__init(struct place *place, struct body *body, struct instance *instance,
			  enum site_role role, struct elf_addr addr);
/* The same before @insn, on the line that @source has in the copy's own source. */
struct error *place__init_at_insn(struct place *place, struct body *body, struct instance *instance,
				  enum site_role role, const struct insn *insn,
				  const struct insn *source);

/* The step of control on which a place fires. */
struct crossing {
	const struct insn *from; /* NULL if any way there counts */
	struct elf_addr to;
};

struct crossing place__crossing(const struct place *place);

/* Makes @place, at the start of its block, stand for @edge into it. False if no probe can. */
bool place__move_to_edge(struct place *place, const struct edge *edge);
/*
 * Appends a place for each edge into @place's block whose item in @counts is set. If any of them
 * cannot be probed, appends @place instead, refused for @reason.
 */
struct error *place__split_over_edges(const struct place *place, const bool *counts,
				      enum refusal reason, struct place_list *list);
