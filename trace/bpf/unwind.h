/*
 * Walks a program's stack in the kernel, by its call frame information, so that a stack can be a
 * key.
 *
 * The kernel says which file is mapped at an address. A search of that file's rows then gives the
 * rule for the frame. A hit whose stack leads through another file, or through a frame with no
 * simple rule, is sent to the reader with its snapshot instead.
 */
#pragma once

#include "trace/bpf/record.h"

/* The IDs of callbacks. Those of chains of tail calls are small. */
enum {
	CALLBACK_STEP = 1 << 30,
	CALLBACK_MAPPING,
};

struct mapped_file_key {
	uint64_t inode, size;
};

struct mapped_file_rows {
	uint64_t first, end, number;
};

struct unwind_state {
	uint64_t inside; /* an address in the frame's instruction */
	uint64_t sp, fp, link;
	uint64_t is_caller, is_whole;
	/* The last mapping that was found. */
	uint64_t start, end, page;
	struct mapped_file_key file;
	struct mapped_file_rows rows;
};

bool bpf_env__can_unwind(const struct bpf_env *env);
/* Fills env->unwinding. */
struct error *bpf_env__load_unwind_table(struct bpf_env *env);

/* Fills a struct bpf_stack, using a zeroed state. Both are at these offsets from RECORD. */
void compile__unwind(const struct compiler *compiler, int stack, int state, struct label *failed);
void compile__unwind_callback(struct assembler *as, const struct bpf_env *env, uint32_t id);
