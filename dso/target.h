/* What is probed: a kernel, a file or a process. Owns its dsos, search paths and descriptors. */
#pragma once

#include <sys/types.h>

#include "dso/dso.h"
#include "lib/arena.h"
#include "lib/reporter.h"

/* All zero means the running kernel. The strings must outlive the target. */
struct target_options {
	const char *vmlinux;	/* -k */
	const char *module;	/* -m */
	const char *exec;	/* -x */
	pid_t pid;		/* -p */
	const char *source_dir; /* -s */
	const char *symfs;
	const char *prefix_map;	   /* "OLD=NEW", or several with ":" between */
	const char *guestmount;	   /* a guest's root, with its /proc and /sys */
	const char *guestkallsyms; /* a copy of a guest's /proc/kallsyms */
	/* Without -k: the kernel that was recorded, which need not be the one that runs. */
	const char *kernel_release, *kernel_build_id;
	const char *exec_name; /* what that program is called, if -x is a copy of another name */
	bool with_libraries;   /* those that the file of -x is linked against follow it */
	bool no_cache;
	struct reporter reporter;
};

struct target;

struct error *target__new(const struct target_options *options, struct target **ret);
void target__delete(struct target *target);
DEFINE_SCOPED(target)

/*
 * Opens @dso again in a target of its own, which shares nothing and reports nothing, so that
 * another thread can use it. The caller deletes that target.
 */
struct error *dso__reopen(struct dso *dso, struct target **target, struct dso **ret);

const struct target_options *target__options(const struct target *target);

/*
 * The binaries in search order, opened on demand; *ret is NULL past the last. Number 0 is the one
 * that was named. A kernel's modules follow it, and so do a process's libraries.
 */
struct error *target__dso(struct target *target, size_t index, struct dso **ret);

/*
 * The same binaries, for finding the function or source file @name, which may be a glob or NULL.
 * Start with *cursor 0. A module is opened only if its symbols have the name or, where it is
 * loaded, its DWARF strings do. A library that exports the name comes before the others.
 * A binary that cannot be opened is passed over with a note.
 */
struct error *target__next_holding(struct target *target, const char *name, size_t *cursor,
				   struct dso **ret);
/*
 * Number 0, even if no file or symbols were found for it; then only dso/search/search.h can be
 * used.
 */
struct dso *target__main(const struct target *target);
/* What a process's JIT map names. *ret is NULL for any other target. */
struct error *target__generated_code(struct target *target, struct dso **ret);

/* The kernel that a kernel or module target belongs to. It may have no symbols. */
struct error *target__kernel(struct target *target, struct dso **ret);
/* The module of a kernel target that is called @name. */
struct error *target__module(struct target *target, const char *name, struct dso **ret);
/* *ret is NULL if nothing tells the release of that kernel. */
struct error *target__kernel_release(struct target *target, const char **ret);
/* The module name for a path or for what a user typed. NULL when memory runs out. */
const char *module_name_of(struct arena *arena, const char *path);

/* Where the source file that DWARF calls @path can be read; *ret is NULL if nowhere. */
struct error *dso__find_source(struct dso *dso, const char *comp_dir, const char *path,
			       const char **ret);
