/*
 * The sites that follow single calls through a function. Each records its frame, as the last of its
 * values, and before that any peek. Those at the start also record the spec's values, and those at
 * the end the result.
 */
#pragma once

#include "probe/path/path-map.h"
#include "probe/path/peek.h"

struct path_copy {
	const struct block_graph *graph;
	struct body *body;
	struct instance *instance;
	struct path_map map;
	struct peek *peeks; /* by node */
	const struct plan_probe *probe;
	/* Names the copy, and has the spec's values. It has no frame, and is not in the plan. */
	struct plan_site model;
	struct elf_addr start;
	bool is_part;		/* it continues a call that another copy has started */
	struct plan_arg result; /* what $retval is; it has a value if any site has */
	bool has_return_probe;	/* which tells the result of a tail call */
	bool has_tail_exits;	/* sites that do so instead, where the callee can be followed */
	const char **source;	/* the lines of map.declared.file, if it was found */
	size_t nr_source_lines;
};

struct path_plan {
	struct block_plan *blocks;
	VEC(struct path_copy) copies;
	struct hashmap by_instance;
	const char *no_result; /* why no site has $retval, or NULL */
	bool is_narrowed;      /* some copies are left out, so parts run for other calls too */
};

/* See finder__place_blocks(). The finder must outlive the plan. */
struct error *finder__plan_paths(struct finder *finder, struct dso *dso,
				 const struct probe_spec *spec,
				 const struct finder_options *options, struct path_plan **ret);
void path_plan__delete(struct path_plan *paths);
DEFINE_SCOPED(path_plan)

#define PEEK_NAME "dwprobe_peek"

static inline bool plan_arg__is_peek(const struct plan_arg *arg)
{
	return strcmp(arg->name, PEEK_NAME) == 0;
}

static inline bool plan_arg__is_result(const struct plan_arg *arg)
{
	return strcmp(arg->text, "$retval") == 0;
}

/* The text of a line of @copy, or NULL. */
const char *path_copy__text(const struct path_copy *copy, struct source_line line);
