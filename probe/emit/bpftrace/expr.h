/* Expression trees as bpftrace statements. Every number is a uint64 in its own variable $vN. */
#pragma once

#include "probe/plan/plan.h"

/* An entry value, which a companion site keeps in the maps @savedN and @knownN. */
struct saved_value {
	const struct plan_probe *probe;
	struct elf_addr body_entry;
	const struct expr *value;
};

struct bpftrace_writer {
	struct strbuf *out;
	const struct plan_probe *probe;
	const struct plan_site *site;
	size_t block_start; /* in @out */
	uint64_t registers; /* that the block reads, by their index in the architecture's table */
	unsigned int depth; /* of blocks */
	unsigned int nr_variables; /* in this site's block */
	unsigned int failed;	   /* the variable that is set when a value turns out unknown */
	bool may_fail;
	VEC(struct saved_value) saved;
};

/* The braces around a site's statements. */
void bpftrace__open_block(struct bpftrace_writer *writer);
void bpftrace__close_block(struct bpftrace_writer *writer);

/* Whether a script can compute @expr, as a number, at the writer's site. */
bool bpftrace__can_compute(const struct bpftrace_writer *writer, const struct expr *expr);
/* These write statements, and give the number of the variable that holds the result. */
unsigned int bpftrace__compute(struct bpftrace_writer *writer, const struct expr *expr);
PRINTF(2, 3) unsigned int bpftrace__assign(struct bpftrace_writer *writer, const char *fmt, ...);
PRINTF(2, 3) void bpftrace__line(struct bpftrace_writer *writer, const char *fmt, ...);
/* Fails the current value unless the text at the address in that variable can be read. */
void bpftrace__check_string(struct bpftrace_writer *writer, unsigned int address, bool user);
/* "uptr" or "kptr" */
const char *bpftrace__address_space(const struct bpftrace_writer *writer, bool user);
