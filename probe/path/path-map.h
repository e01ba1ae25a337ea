/* What it means in the source when a call passes each node of a copy's graph. */
#pragma once

#include "probe/path/blocks.h"

#define ANY_NODE UINT32_MAX

struct source_line {
	const char *file;
	uint32_t line; /* 0 if unknown */
};

/* A line that control enters in a node. */
struct path_step {
	struct source_line source;
	uint32_t only_from; /* the node that control must come from, or ANY_NODE */
	bool follows_call;  /* so an exception may have kept it from running */
};

struct path_node {
	const struct path_step *steps;
	size_t nr_steps;
	bool branches; /* it ends in a conditional branch or a switch of the copy's own */
	bool decides;  /* which is not in the epilogue, or in clean-up that all returns share */
	struct source_line branch;
	bool hides_rest; /* the copy goes on in code that other paths share */

	enum block_exit exit;	/* of its last instruction */
	struct elf_addr target; /* of a direct call or jump that ends it */
};

struct path_map {
	struct path_node *nodes; /* as in the graph */
	struct source_line declared;
	bool has_hidden_branch; /* in the code that other paths share */
};

/* Without @has_result, clean-up can only be told by its label. All of it lives in @arena. */
struct error *path_map__init(struct path_map *map, const struct block_copy *copy, bool has_result,
			     struct arena *arena);
