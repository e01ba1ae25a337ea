/* One function's instructions and flow graph, cold parts included. */
#pragma once

#include "dso/dso.h"
#include "lib/arena.h"
#include "lib/hashmap.h"

enum edge_kind {
	EDGE_NEXT,	/* falls through */
	EDGE_JUMP,	/* a jump, or a branch taken */
	EDGE_SWITCH,	/* through a jump table */
	EDGE_PATCHED,	/* a kernel jump label in its other state */
	EDGE_EXCEPTION, /* to a landing pad, or a kernel exception fixup */
};

struct edge {
	uint32_t block; /* the other end */
	enum edge_kind kind;
};

/* How control can leave the function from a block's last instruction. */
enum block_exit {
	EXIT_NONE,
	EXIT_RETURN,	    /* also through the kernel's return thunk */
	EXIT_TAIL_CALL,	    /* with FLOW_BRANCH, only when taken */
	EXIT_NEVER_RETURNS, /* a trap, or a call that does not come back */
	EXIT_UNKNOWN,	    /* an indirect jump whose targets were not found */
};

/* Entered only at its first instruction. A call that returns ends it only with a landing pad. */
struct block {
	uint32_t first; /* index into insns */
	uint32_t nr_insns;
	const struct edge *succs;
	const struct edge *preds;
	uint32_t nr_succs;
	uint32_t nr_preds;
	enum block_exit exit;
	bool reachable;	 /* from the entry, by known edges */
	bool is_padding; /* unreachable nops or traps; has no successors */
};

/* What has been worked out about a function, and is kept for the next question. */
struct code_memory {
	struct hashmap writers; /* see code__find_writers() */
	const int64_t *heights; /* by instruction; see code__stack_height() */
	struct arena arena;
};

struct code {
	struct dso *dso;
	struct elf_addr entry;
	struct insn *insns; /* by address */
	size_t nr_insns;
	struct block *blocks; /* by address */
	size_t nr_blocks;
	struct edge *edges; /* what the blocks point into */
	uint32_t entry_block;
	/* NULL if every edge is known; otherwise why not, such as "an indirect jump at 0x1234". */
	const char *incomplete;
	struct code_memory *memory;
};

/* @ranges are all the parts of the function, in any order. */
struct error *code__new(struct dso *dso, struct elf_addr entry, const struct addr_range *ranges,
			size_t nr_ranges, struct code **ret);
/* The function around @addr, by symbols or unwind tables. ERR_NOT_FOUND if there is none. */
struct error *code__new_at(struct dso *dso, struct elf_addr addr, struct code **ret);
void code__delete(struct code *code);
DEFINE_SCOPED(code)

/* The instruction that covers @addr (it may start earlier), or NULL. */
const struct insn *code__insn_at(const struct code *code, struct elf_addr addr);
const struct block *code__block_of(const struct code *code, const struct insn *insn);
/* With all that the kernel may patch in: where that is other code, only the effects are told. */
struct error *code__operation(const struct code *code, const struct insn *insn,
			      struct operation *ret);
struct error *code__effects(const struct code *code, const struct insn *insn,
			    struct insn_effects *ret);
/* Bytes that are no instruction count as overwriting everything. */
struct error *insn__operation(struct dso *dso, const struct insn *insn, struct operation *ret);
bool code__selection(const struct code *code, const struct insn *insn, struct selection *ret);
/* False if @insn is no conditional branch, or one whose test cannot be stated. */
bool code__branch_test(const struct code *code, const struct insn *insn, struct branch_test *ret);
