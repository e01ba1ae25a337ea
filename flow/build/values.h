/* Follows addresses and table indices through a flow graph, to learn where indirect jumps go. */
#pragma once

#include "flow/code.h"

/*
 * unknown * scale + offset. A constant has scale 0. If element_size is set, the unknown was loaded
 * from the array at @table, and @limit bounds the index; otherwise @limit bounds the unknown.
 */
struct traced_number {
	uint64_t offset;
	uint64_t table;
	uint32_t unknown; /* names it: equal names are equal numbers */
	uint32_t limit;	  /* exclusive; 0 if there is none */
	uint8_t scale;
	uint8_t element_size;
	bool is_signed;
};

struct jump_facts {
	const struct insn *insn;
	uint8_t reg; /* in: where a retpoline takes the target; otherwise NO_REG */
	struct traced_number target;
	bool is_reached;
	bool frame_is_gone; /* the stack is as on entry */
};

struct jump_list {
	VEC_FIELDS(struct jump_facts);
};

/* @ops has one item for each instruction. Fills in each of @jumps. */
struct error *code__trace_values(const struct code *code, const struct operation *ops,
				 struct jump_list *jumps);
