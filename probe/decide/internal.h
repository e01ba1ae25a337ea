/* What the files of this folder share. */
#pragma once

#include "probe/decide/decision.h"

/* Registers go by their DWARF numbers, for each of which insn_effects has a bit. */
#define NR_REGS 64
/* How far above the stack pointer an address is taken to be on the stack. */
#define STACK_REACH (64 << 10)

/* meaning.c */

struct action {
	enum operation_kind kind;
	struct operand result, left, right;
};

/* An instruction, in terms that serve both to run it again and to think ahead. */
struct meaning {
	struct action actions[3]; /* in order; the first sets the flags, if any does */
	size_t nr_actions;
	bool sets_flags;
	uint64_t regs_read;
	uint64_t clobbered; /* registers that change in some other way */
	/* Those that may change. If the code goes on to use one, the compiler knew better. */
	uint64_t doubted;

	bool is_conditional; /* a branch or a selection, by selection.test */
	bool selects;
	struct selection selection;

	bool calls; /* or jumps to another function; it gives a result unless that is doubted */
	struct operand target;
};

struct error *decider__meaning(struct decider *decider, struct body *body, const struct insn *insn,
			       const struct meaning **ret);
/* The operands are as wide as the action has them. False if it computes nothing that is known. */
bool action__compute(const struct action *action, uint64_t left, uint64_t right, uint64_t *ret);
bool action__flags(const struct action *action, const struct arch *arch, uint64_t left,
		   uint64_t right, uint64_t *ret);
uint64_t operand__locate(const struct operand *operand, uint64_t base, uint64_t index);

static inline bool same_low_bytes(uint64_t a, uint64_t b, unsigned int size)
{
	return !low_bits(a ^ b, size * 8);
}

static inline const struct block_node *trail_step__node(const struct trail_step *step)
{
	return &step->copy->graph->nodes[step->node];
}

/* rerun.c */

/* One value that the call had in a register or in memory. */
struct datum {
	enum datum_kind {
		DATUM_UNKNOWN,	/* from before a gap */
		DATUM_ARGUMENT, /* a register at the start */
		DATUM_CONSTANT,
		DATUM_COPY,	/* of @from */
		DATUM_SELECTED, /* @from, as a test chose it; NULL if it is not known how */
		DATUM_KEPT,	/* @from, unless a call has changed the register */
		DATUM_LOADED,	/* @from, which was stored there last, unless others wrote too */
		DATUM_RESULT,	/* of a call */
		DATUM_COMPUTED,
	} kind;
	uint32_t time;
	struct spot spot; /* where it was put */
	struct datum *from;
	uint8_t size;	  /* of what came from there */
	uint64_t address; /* that it was loaded from; 0 if unknown */
	/*
	 * The last call since that store which was given a pointer to there, or 0; and if others
	 * were.
	 */
	uint32_t writer;
	bool has_other_writers;

	uint64_t number;
	uint8_t known; /* how many of its low bytes */
	bool is_seen;  /* by a probe, and not only worked out */
};

/* What an instruction read. */
struct use {
	struct operand operand;
	struct datum *datum; /* NULL if there is none */
	struct datum *base;  /* of an address */
};

struct executed {
	const struct insn *insn;
	const struct meaning *meaning;
	uint32_t step;
	struct use uses[2]; /* of a selection, the chosen one first; of a call, its target and sp */
	struct datum *tested;
	struct datum **args; /* of a call, as arch.arg_regs lists them */
	bool enters_part;    /* the trail goes on in the callee */
};

/* The trail of a call, run again. Time 0 has no instruction. */
struct rerun {
	struct decider *decider;
	const struct trail *trail;
	const struct arch *arch;
	VEC(struct executed) executed;
	struct step_start {
		uint32_t time;
		struct datum *regs[NR_REGS];
	} * starts; /* for each step, and one for the end */
	struct datum *regs[NR_REGS];
	struct hashmap stores; /* by address, the latest */
	VEC(uint32_t) calls;
	struct arena arena;
};

/* For a zeroed one that has its decider and a trail that is not empty. */
struct error *rerun__run(struct rerun *rerun);
void rerun__cleanup(struct rerun *rerun);
/* The value that @lead means. *ret is NULL if it has another number. */
struct error *rerun__find(struct rerun *rerun, const struct lead *lead, struct datum **ret);
/* What @datum is a copy of, or NULL. A selection is none. */
struct datum *datum__source(const struct datum *datum);
/* The first of the copies that led to it. */
struct datum *datum__original(struct datum *datum);

static inline const struct executed *rerun__at(const struct rerun *rerun, uint32_t time)
{
	return &rerun->executed.items[time];
}

static inline const struct trail_step *rerun__step_at(const struct rerun *rerun, uint32_t time)
{
	return &rerun->trail->steps.items[rerun__at(rerun, time)->step];
}

/* facts.c */

/* A value, and the moment at which it was as good as delivered. */
struct aim {
	const struct rerun *rerun;
	const struct arch *arch;
	struct datum **copies; /* from the last back to the original */
	size_t nr_copies;
	struct datum *made; /* the original */
	bool is_constant;
	uint64_t number;
	uint8_t size;
	uint32_t time;
	bool is_result; /* so that any return with it will do as well */
};

#define MAX_SLOTS 16

struct fact {
	enum {
		FACT_NONE,
		FACT_NUMBER,
		FACT_OURS, /* the value in question, which is no constant */
	} kind;
	uint64_t number;
};

struct facts {
	struct fact regs[NR_REGS];
	struct slot {
		uint64_t address;
		uint8_t size;
		struct fact fact;
	} slots[MAX_SLOTS];
};

struct fact aim__fact(const struct aim *aim);
bool aim__is(const struct aim *aim, struct fact fact);
struct fact facts__at(const struct facts *facts, struct spot spot, uint8_t size);
void facts__set(struct facts *facts, const struct aim *aim, struct spot spot, uint8_t size,
		struct fact fact);
void facts__execute(struct facts *facts, const struct aim *aim, const struct insn *insn,
		    const struct meaning *meaning);
/* Keeps what holds in both. True if that is less than before. */
bool facts__join(struct facts *facts, const struct facts *other, const struct aim *aim);
/* @last is the instruction that the edge leaves. */
bool edge__is_ruled_out(const struct block_edge *edge, const struct meaning *last,
			const struct facts *facts);

/* prospect.c */

/* Where the value is just before the instruction of @time. */
struct spot aim__spot_at(const struct aim *aim, uint32_t time);

enum prospect {
	PROSPECT_SURE,	/* every way on from the branch delivers the value */
	PROSPECT_OPEN,	/* some way does not */
	PROSPECT_BLIND, /* the code alone does not even show that the way which ran does */
};

struct error *aim__prospect(const struct aim *aim, uint32_t branch_time, enum prospect *ret);
/* The time at which it first joins ways that have other values in its place; or aim->time. */
struct error *aim__find_join(const struct aim *aim, uint32_t *ret);

/* blame.c */

struct blame {
	enum blame_kind {
		BLAME_INSTRUCTION,
		BLAME_CONSTANT,
		BLAME_BRANCH,
		BLAME_SELECTION,
	} kind;
	uint32_t time;
	const struct aim *aim; /* NULL if no value is at stake */
	bool is_failure;
};

/*
 * Sets the lines and values of @decision, and its callee if an inlined one was tested; or why it is
 * undecided. Of tests that were combined, the time becomes that of the one which held.
 */
struct error *rerun__blame(const struct rerun *rerun, struct blame *blame, struct arena *arena,
			   struct decision *decision);

/* compared.c */

/* Sets the values and operands of @decision. @names also gets those whose numbers are not known. */
struct error *rerun__describe_test(const struct rerun *rerun, uint32_t time,
				   const struct instance *frame, struct arena *arena,
				   struct decision *decision, struct string_list *names);
/* The instruction that set the flags for the one at @time, or else that one itself. */
uint32_t rerun__comparison_of(const struct rerun *rerun, uint32_t time);
/* The result of a call that the test at @time looked at, or NULL. */
struct datum *rerun__tested_result(const struct rerun *rerun, uint32_t time);
