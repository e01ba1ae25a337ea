/* What flow graphs learn about a binary as a whole. Each part is filled on first use. */
#pragma once

#include "dso/symbols/pointers.h"
#include "flow/kernel-tables.h"
#include "flow/unwind.h"
#include "lib/arena.h"
#include "lib/hashmap.h"

struct code_cache {
	struct arena arena;
	struct hashmap callees; /* by address */
	struct pointer_table pointers;
	struct frame_table frames;
	struct kernel_tables kernel;
};

/* Where the dso keeps it, and from where it deletes it. */
struct code_cache **dso__code_cache(struct dso *dso);
struct error *code_cache__of(struct dso *dso, struct code_cache **ret);
void code_cache__delete(struct code_cache *cache);
