/* Follows a body's result back from its returns, to tell which branches can still change it. */
#pragma once

#include "probe/path/block-graph.h"

/* Sets the item of each node after which different ways make the result differently. */
struct error *block_graph__find_open_results(const struct block_graph *graph,
					     const struct code *code, bool *is_open);
