/* The calls that led to a hit, inlined ones included. */
#pragma once

#include "trace/calls/address-book.h"
#include "trace/hit.h"
#include "trace/tasks/mappings.h"

struct stack_frame {
	struct source_frame source; /* without DWARF, the function is the symbol, or NULL */
	const char *binary;	    /* or NULL */
	bool is_inlined;	    /* into the next frame */
	struct run_addr addr;	    /* the return address; 0 in the frames of the site itself */
	struct file_off file_off;   /* the same in its file, in a program; otherwise 0 */
};

/* Why a stack lacks its outer frames. The name is part of the JSON contract. */
struct stack_cut {
	const char *name, *description;
};

struct stack_walker {
	struct address_book *book;
	struct mappings *mappings;	/* NULL if only the kernel is probed */
	VEC(struct stack_frame) frames; /* of the last walk, the innermost first */
	const struct stack_cut *cut;	/* NULL if those are all */
};

/* Fills a zeroed walker. Call it before the traced command starts. */
struct error *stack_walker__init(struct stack_walker *walker, const struct plan *plan,
				 struct address_book *book);
/* Hits must come in time order, from a tracer that records stacks. */
struct error *stack_walker__walk(struct stack_walker *walker, const struct hit *hit);
/* Names an address in the code of the process that had the hit. */
struct error *stack_walker__describe(struct stack_walker *walker, const struct hit *hit,
				     struct run_addr addr, struct named_address *ret);
/* The file and the place in it; *@dso is NULL unless that can be had. */
struct error *stack_walker__locate(struct stack_walker *walker, const struct hit *hit,
				   struct run_addr addr, struct dso **dso, struct elf_addr *ret);
/* Call it between batches of hits. */
struct error *stack_walker__keep_up(struct stack_walker *walker);
void stack_walker__cleanup(struct stack_walker *walker);
