/*
 * Sites with their values, and skipped sites with their reasons: the only input of emitters and
 * tracers. Everything lives in the plan's arena, and nothing refers to libdw or to a dso.
 */
#pragma once

#include "dwarf/source-frame.h"
#include "probe/plan/grade.h"
#include "value/c/evaluate.h"
#include "value/print.h"

struct plan_binary {
	enum dso_kind kind;
	const char *path;
	const char *name;     /* see dso__name() */
	const char *build_id; /* or NULL */
	const struct arch *arch;
};

struct plan_arg {
	const char *name; /* a legal field name, unique in its site */
	const char *text; /* what was asked for: "file->f_flags" */
	/* Filled, with what it holds by value; a pointer has no target. NULL if there is none. */
	const struct type *type;
	struct value_format format;
	bool is_pointer; /* shown in JSON as a hex string */
	/* The memory that @value leads to is read at the function's entry, as @value itself is. */
	bool is_from_entry;
	const struct expr *value; /* NULL if unavailable */
	enum unavailable unavailable;
	enum found_by found_by;
	/* At a tail call: what gives the value once the last callee returns, if not @value. */
	const struct expr *after_callee;
	const char *lines; /* where in this copy it can be read, if that was asked; not stored */
	const char *raw;   /* the user's own fetch text, where the kernel takes it as typed */

	/* These are not stored either. */
	struct span span; /* where the spec asks for it; empty if it came with $params or $vars */
	bool has_cast;
	bool is_hidden;			/* only an option reads it; its name is its text */
	const struct spec_arg *operand; /* what a hidden one stands for, unless a filter tests it */
	const char *raw_type;		/* a type for @raw that no format spells: "b4@2/32" */
	const char *offsets;		/* see finder_options.with_offsets */
	const char **members;		/* see finder_options.with_members; ends with NULL */
};

static inline struct value_style plan_arg__style(const struct plan_arg *arg)
{
	return (struct value_style){ arg->type,	      arg->format,   arg->value,
				     arg->is_pointer, arg->has_cast, NULL };
}

/* Whether it is an object with more to be read where it points. See value/view.h. */
static inline bool plan_arg__is_followed(const struct plan_arg *arg)
{
	return arg->format.kind == FORMAT_RECORD && arg->type && arg->type->followed.size;
}

static inline bool plan_arg__is_indirect(const struct plan_arg *arg)
{
	return value_format__is_indirect(arg->format) || plan_arg__is_followed(arg);
}

/* The length of a string that fills its array, and so has no NUL. SIZE_MAX for any other. */
static inline size_t plan_arg__text_limit(const struct plan_arg *arg)
{
	/* Old code declares a flexible array with one element. */
	return arg->type && arg->type->kind == TYPE_ARRAY && arg->type->count > 1 &&
			       !arg->format.count ?
		       arg->type->size :
		       SIZE_MAX;
}

enum site_role {
	ROLE_ENTRY,
	ROLE_LINE, /* also a label, an offset, an address or a marker */
	ROLE_EXIT,
	ROLE_BLOCK,
	ROLE_COMPANION, /* only saves entry values; see plan_site.body_entry */
};

struct plan_site {
	struct elf_addr addr;
	const char *symbol;   /* that covers the address, or NULL */
	uint64_t offset;      /* from that symbol */
	struct anchor anchor; /* kernel and modules */
	const char *section;  /* modules */
	uint64_t section_offset;
	struct file_off file_off;  /* user binaries */
	struct file_off semaphore; /* of an SDT marker; otherwise 0 */

	enum site_role role;
	bool is_return_probe; /* an exit by kretprobe or uretprobe: the address is the entry */
	bool is_tail_call;    /* an exit of a body, after which a callee finishes the call */
	uint32_t tail_chain;  /* not 0 once a tracer follows that callee; see
				 trace/layout/tail-calls.h */
	uint32_t instance; /* the copy's number, from 1; pairs entries with exits across a plan */
	const struct expr *guard; /* if set, a hit counts only when this is not 0 */
	bool moved;
	struct elf_addr moved_from;
	enum refusal reason; /* of a skipped site */
	const char *caveat;  /* why hits here may not be exactly one per event, or NULL */

	bool is_inlined;
	struct source_frame source;
	const struct source_frame *inlined_at; /* from the innermost caller outward */
	size_t nr_inlined_at;

	/* Where EXPR_ENTRY is used: the address of the companion site that saves the values. */
	struct elf_addr body_entry;
	/*
	 * The same number at all sites during one call; see probe/args/call-frame.h. May be NULL.
	 */
	const struct expr *frame;
	bool lacks_described_frame;   /* see body__lacks_described_frame(); not stored */
	const struct expr *goroutine; /* its ID, in Go code; otherwise NULL */
	/* If the site is one of the kernel's own events, which has no address. */
	const char *tracepoint_group, *tracepoint;

	struct plan_arg *args; /* with $params or $vars, sites can differ in these */
	size_t nr_args;
};

struct site_list {
	VEC_FIELDS(struct plan_site);
};

/* What one spec means in one binary, under one name. A glob gives one for each function. */
struct plan_probe {
	const char *spec;
	const struct plan_binary *binary;
	const char *group, *event; /* legal tracefs names */
	struct site_list sites;	   /* by address */
	struct site_list skipped;
	struct doubt doubt;
	bool ends_span;		  /* times are taken up to it; not stored */
	struct string_list notes; /* what the user should know, such as lines without code */
};

struct plan {
	const struct plan_binary *target;
	VEC(struct plan_probe) probes;
	struct arena arena;
};

void plan_arg__take(struct plan_arg *arg, const struct recording *recording);
void plan_arg__mark_unavailable(struct plan_arg *arg, enum unavailable reason);

/* The hidden values come last. */
static inline size_t plan_site__nr_shown(const struct plan_site *site)
{
	size_t count = site->nr_args;

	while (count && site->args[count - 1].is_hidden)
		count--;
	return count;
}

static inline struct waypoint plan_site__waypoint(const struct plan_site *site)
{
	return (struct waypoint){ site->addr, site->source.file, site->source.line };
}

/* Lowers the grade for a site that is left out for @reason, if it could have fired. */
struct error *doubt__add_skipped(struct doubt *doubt, enum refusal reason, struct waypoint where,
				 struct arena *arena);
/* A site with a reason goes among the skipped ones. */
struct error *plan_probe__add_site(struct plan_probe *probe, const struct plan_site *site,
				   struct arena *arena);

/* NULL when memory runs out. */
struct plan *plan__new(void);
void plan__delete(struct plan *plan);
DEFINE_SCOPED(plan)

/*
 * A plan does not change once it is built. Whoever needs other names, sites or values builds a new
 * one from this copy, which borrows the strings, types and expressions of @plan.
 */
struct error *plan__derive(const struct plan *plan, struct plan **ret);

/* Drops the probes after the first @nr_probes. */
void plan__truncate(struct plan *plan, size_t nr_probes);
/* The plan's record of @dso, which is made if no probe has it yet. */
struct error *plan__binary(struct plan *plan, const struct dso *dso,
			   const struct plan_binary **ret);
