/* Compiles expressions. R6 holds the probe's registers, and R8 and R9 are free for the callee. */
#pragma once

#include "trace/bpf/asm.h"
#include "trace/bpf/env.h"

#define CONTEXT R6
#define RECORD R7 /* what is being filled */

#define TEXT_SLOT_SIZE (FILTER_MAX_TEXT + 9)

/* The program's stack. */
enum {
	SLOT_WORD = -8,
	SLOT_IDS = -16, /* the process ID above the thread's, in the reader's namespace */
	SLOT_KEY = SLOT_IDS - (int)sizeof(struct call_key),
	/* Of a call that has waited for its callee. */
	SLOT_BIAS = SLOT_KEY - 8,
	SLOT_DEPTH = SLOT_BIAS - 8,
	SLOT_RETURNED = SLOT_DEPTH - 8,
	SLOT_SITE = SLOT_RETURNED - 8,		  /* see compiler.first_site */
	SLOT_REASON = SLOT_SITE - 8,		  /* see failure.stated */
	SLOT_TEXT = SLOT_REASON - TEXT_SLOT_SIZE, /* also for keys, once the filter is done */
	SLOT_SPILLS = SLOT_TEXT - 8,		  /* and downward */
	NR_SPILLS = (512 + SLOT_TEXT) / 8,
};

/* Where the code goes on when a value cannot be had. */
struct failure {
	struct label fault;
	struct label stated; /* with an enum unavailable in SLOT_REASON */
};

/* Where an address leads. */
enum memory {
	MEMORY_OF_BINARY, /* in the kernel, a user address is told by its range, as tracefs does */
	MEMORY_OF_USER,
	MEMORY_OF_MAP,
};

struct compiler {
	struct assembler *as;
	const struct bpf_env *env;
	const struct plan_probe *probe;
	const struct plan_site *site;
	/*
	 * The number in SLOT_SITE. Code counts from that, so that hooks which are alike can share
	 * it.
	 */
	size_t first_site;
	int nr_spills;
	bool is_resumed; /* the code runs in a callee, for a call that has waited at the site */
};

/* UNAVAIL_NONE if @expr, a whole value or guard, can be compiled. */
enum unavailable bpf_expr__check(const struct bpf_env *env, const struct plan_probe *probe,
				 const struct plan_site *site, const struct expr *expr);

/* Leaves the number in R0. */
void compile__number(struct compiler *compiler, const struct expr *expr, struct failure *failure);
/* Copies what a load reads to @base + @offset. */
void compile__object(struct compiler *compiler, const struct expr *load, enum bpf_register base,
		     int offset, struct failure *failure);
/* The same for the string at the address in R0. R0 is then @size if it took all the room. */
void compile__string(struct compiler *compiler, enum memory memory, enum bpf_register base,
		     int offset, int size, struct failure *failure);
/* Copies as many bytes as R9 says, which the verifier must know to fit, from the address in R8. */
void compile__counted(struct compiler *compiler, enum memory memory, enum bpf_register base,
		      int offset, struct failure *failure);
void compile__fail(struct assembler *as, enum unavailable reason, struct failure *failure);
void compile__task_fact(struct compiler *compiler, enum task_fact fact);
/* Keeps R0 while something else is compiled, and then brings it to @dst. */
void compile__push(struct compiler *compiler);
void compile__pop(struct compiler *compiler, enum bpf_register dst);
void compile__peek(const struct compiler *compiler, enum bpf_register dst);
/* Sign- or zero-extends the low @width bits of R0. */
void compile__extend(struct compiler *compiler, unsigned int width, bool is_signed);

/* Goes to @early if @arg, which may be NULL, waits for a return that has not been seen. */
void compile__await(struct compiler *compiler, const struct plan_arg *arg, struct label *early);
/* Reads from R8 + @distance, bringing the page in unless a userfaultfd must. R0 is 0 on success. */
void compile__fault_in(struct assembler *as, enum bpf_register base, int offset, int size,
		       int distance);

/* Fills SLOT_KEY. Its owner is the process in a program, and the thread in the kernel. */
void compile__call_key(struct compiler *compiler, const struct expr *frame, size_t index,
		       struct failure *failure);
/* Calls a map's helper with the key at @base + @offset; or with SLOT_KEY. */
void compile__map_call_at(struct assembler *as, int map_fd, enum bpf_register base, int offset,
			  enum bpf_func_id helper);
void compile__map_call(struct assembler *as, int map_fd, enum bpf_func_id helper);
/* Leaves in R0 how far the binary is from its link-time addresses. Not for uretprobes. */
void compile__load_bias(struct compiler *compiler);

/* At a companion: saves the entry values that the sites of its function will ask for. */
void compile__companion(struct compiler *compiler);
/* Leaves in R0 the run-time address of the probe, give or take a few bytes. Not for uretprobes. */
void compile__probe_address(struct assembler *as, const struct arch *arch, bool is_return_probe);
/* Leaves in R0 the word that @path leads to. */
void compile__task_path(struct assembler *as, const struct task_path *path, struct label *fault);

/* Places both labels of @failure. */
void failure__place(struct failure *failure, struct assembler *as);
