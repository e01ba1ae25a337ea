/* Which branches choose a call's way, and which only belong to its epilogue or shared clean-up. */
#pragma once

#include "probe/path/path-map.h"

/* The step of path_map__init() that sets path_node.decides. */
struct error *path_map__find_decisions(struct path_map *map, const struct block_copy *copy,
				       bool has_result);
