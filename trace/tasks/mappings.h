/*
 * Which file each process had mapped at an address when it was hit. A short-lived process is gone
 * before its hits are read, so this follows the kernel's reports of mmap, exec, fork and exit.
 */
#pragma once

#include <sys/types.h>

#include "lib/address.h"
#include "lib/strbuf.h"

struct code_mapping {
	struct run_addr start, end;
	struct file_off offset;
	uint64_t inode;
	const char *path; /* as the process sees it. Equal paths are one pointer, which lasts */
};

/* Appends nothing for a process that has ended. */
void process__read_maps(pid_t pid, struct strbuf *text);
/* False unless that line of the maps is for code. The path points into it. */
bool code_mapping__parse(char *line, struct code_mapping *ret);

struct mappings;

struct error *mappings__new(struct mappings **ret);
void mappings__delete(struct mappings *mappings);
DEFINE_SCOPED(mappings)

/* Catches up to @time_ns, which must not go back. Call it now and then even without hits. */
struct error *mappings__advance(struct mappings *mappings, uint64_t time_ns);
/* *ret is NULL if nothing is known there, and lasts until the next call. */
struct error *mappings__find(struct mappings *mappings, pid_t pid, struct run_addr addr,
			     const struct code_mapping **ret);
