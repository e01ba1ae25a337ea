/*
 * A small BPF assembler. Jumps only go forward. Instructions that nothing can reach are dropped,
 * because the verifier rejects them. Emitting cannot fail: assembler__finish() tells afterwards.
 */
#pragma once

#include <linux/bpf.h>

#include "lib/vec.h"

enum bpf_register {
	R0,
	R1,
	R2,
	R3,
	R4,
	R5,
	R6,
	R7,
	R8,
	R9,
	FP,
};

/* A zeroed one is ready. Until it is placed, the jumps to it are chained through their offsets. */
struct label {
	size_t last_jump; /* its index, plus 1 */
};

struct linked_function {
	uint32_t id, start;
};

/* A zeroed one is ready. */
struct assembler {
	VEC(struct bpf_insn) insns;
	VEC(struct linked_function) functions; /* after the first */
	bool unreachable;
	int32_t result; /* see asm__exit() */
	struct error *err;
};

/* @op is BPF_MOV, BPF_ADD and so on. All work on 64 bits. */
void asm__op(struct assembler *as, int op, enum bpf_register dst, enum bpf_register src);
void asm__op_imm(struct assembler *as, int op, enum bpf_register dst, int32_t imm);
void asm__set(struct assembler *as, enum bpf_register dst, uint64_t value);
/* dst = base + offset */
void asm__address(struct assembler *as, enum bpf_register dst, enum bpf_register base, int offset);
void asm__map(struct assembler *as, enum bpf_register dst, int map_fd);
/* The address of the only value in an array map. */
void asm__map_value(struct assembler *as, enum bpf_register dst, int map_fd);

/* The address of the function that asm__link() is to append for @id. */
void asm__callback(struct assembler *as, enum bpf_register dst, uint32_t id);

/* @size is BPF_B, BPF_H, BPF_W or BPF_DW. */
void asm__load(struct assembler *as, int size, enum bpf_register dst, enum bpf_register base,
	       int offset);
void asm__store(struct assembler *as, int size, enum bpf_register base, int offset,
		enum bpf_register src);
void asm__store_imm(struct assembler *as, int size, enum bpf_register base, int offset,
		    int32_t imm);
/* On a 64-bit number. @op is BPF_ADD, perhaps with BPF_FETCH; BPF_XCHG or BPF_CMPXCHG. */
void asm__atomic(struct assembler *as, int op, enum bpf_register base, int offset,
		 enum bpf_register src);
/* Adds 1 to a 64-bit number, atomically. Uses R1. */
void asm__increment(struct assembler *as, enum bpf_register base, int offset);

void asm__call(struct assembler *as, enum bpf_func_id helper);
void asm__return(struct assembler *as, int32_t result);
/* Returns as->result. With 0, the kernel records no perf sample for anyone. */
void asm__exit(struct assembler *as);

/* @test is BPF_JEQ, BPF_JSLT and so on. */
void asm__jump_if(struct assembler *as, int test, enum bpf_register left, enum bpf_register right,
		  struct label *to);
void asm__jump_if_imm(struct assembler *as, int test, enum bpf_register left, int32_t right,
		      struct label *to);
void asm__jump(struct assembler *as, struct label *to);
/* Once, after every jump to it. */
void asm__place(struct assembler *as, struct label *label);

/* Appends finished code that ends in an exit. */
void asm__append(struct assembler *as, const struct assembler *code);

/* Appends each callback that the code names, as @compile writes it. */
void asm__link(struct assembler *as,
	       void (*compile)(struct assembler *as, const void *data, uint32_t id),
	       const void *data);

MUST_CHECK struct error *assembler__finish(struct assembler *as);
/* Also serves SCOPED(assembler). */
void assembler__cleanup(struct assembler *as);
