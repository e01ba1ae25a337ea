/* What flow graphs learn about a binary as a whole. Each part is filled on first use. */
#pragma once

#include "flow/kernel-tables.h"
#include "flow/unwind.h"
#include "lib/arena.h"
#include "lib/hashmap.h"

struct code_cache {
	struct arena arena;
	struct hashmap callees; /* by address */
	struct frame_table frames;
	struct kernel_tables kernel;
};

/* It lives as long as the dso. */
struct error *code_cache__of(struct dso *dso, struct code_cache **ret);
