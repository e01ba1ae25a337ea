/* A running process: the files that it has mapped, as its own root shows them. Private to dso/. */
#pragma once

#include "dso/target.h"

struct mapped_file {
	const char *path; /* inside the process's root, without " (deleted)" */
	dev_t device;
	ino_t inode;
	struct run_addr start, end; /* of its first mapping */
	bool has_code;
	struct dso *dso;
};

struct mapping {
	struct run_addr start, end;
	struct file_off offset;
	struct mapped_file *file; /* NULL for anonymous memory */
};

struct process {
	pid_t pid;
	const char *root; /* "/proc/PID/root", or "" if it sees the same files as we do */
	VEC(struct mapping) mappings;
	VEC(struct mapped_file *) binaries; /* the program first */
	struct dso *jit;
};

/* Sets target->process. */
struct error *process__load(struct target *target, pid_t pid);
void process__cleanup(struct process *process);
struct error *process__open_file(struct target *target, struct mapped_file *file, struct dso **ret);
/* The mapped binary that -x names beside -p. */
struct error *process__open_named(struct target *target, const char *name, struct dso **ret);

/* jit-map.c */

extern const struct dso_ops jit_dso_ops;

/* A dso for code that the process generated. Its addresses are run-time ones. */
struct error *process__open_jit(struct target *target, struct dso **ret);
