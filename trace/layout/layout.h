/* A plan as both backends see it: where probes go, and what each has to read. */
#pragma once

#include "trace/layout/tail-calls.h"
#include "trace/summary/duty.h"

#define MAX_OBJECT_SIZE 4096
#define STACK_CHUNK_SIZE 512
/* A binary moves by whole pages, and a kprobe reports an address a few bytes past its own. */
#define PROBE_ADDRESS_SLACK 5
#define LOAD_BIAS_MASK (~UINT64_C(0xfff))

enum capture_kind {
	CAPTURE_NUMBER,	  /* eight bytes */
	CAPTURE_OBJECT,	  /* a load of more than eight bytes */
	CAPTURE_STRING,	  /* the value is the address */
	CAPTURE_COUNTED,  /* the value's pieces are an enum counted_part */
	CAPTURE_PATH,	  /* or an enum path_part */
	CAPTURE_FOLLOWED, /* a whole object, and what it leads to; see value/view.h */
	CAPTURE_RAW,	  /* the argument's own tracefs text */
};

/* One read. Most arguments take one; those in pieces and arrays of strings take several. */
struct capture {
	enum capture_kind kind;
	const struct expr *value;
	bool user;	      /* a kernel probe reads the string from user memory */
	struct plan_arg *arg; /* NULL for a part of the thread's snapshot */
	uint32_t bits;	      /* of a number, how many mean anything; 0 for all */
};

struct traced_site {
	const struct plan_probe *probe;
	const struct plan_site *site;
	size_t number;
	const struct condition *condition; /* NULL if every hit counts */
	const struct tail_step *step;	   /* if it is none of the plan's sites */
	struct plan_arg *frame;		   /* if hits are to have one */
	struct plan_arg *goroutine, *link;
	struct capture *captures; /* by argument, then those three, then the snapshot's */
	size_t nr_captures;
	bool has_stack_frames; /* see struct recorded_stack */
	uint64_t count;

	const struct duty *duty; /* NULL without a summary */
	/*
	 * The same site with what the kernel keeps of a hit: its keys, or what a slow span shows.
	 */
	struct traced_site *kept;
};

/* One probe in the kernel. Sites at one address share it, so that they fire in a known order. */
struct hook {
	const struct plan_binary *binary;
	const struct plan_site *site; /* the first of them, which says where */
	struct traced_site **sites;
	size_t nr_sites;
};

struct layout {
	struct traced_site *sites; /* by number: the plan's, then the steps */
	size_t nr_sites;
	struct hook *hooks; /* by binary, kind and address */
	size_t nr_hooks;
	const struct duty *duties; /* by the number of their site; NULL without a summary */
	struct arena arena;
};

struct layout_options {
	const struct filter *filter;
	const struct summary *summary;
	bool summarises;	/* in the kernel */
	size_t stack_chunks;	/* of a user thread's snapshot; 0 for no stacks at all */
	bool skips_user_stacks; /* a snapshot has only the registers */
	bool registers;		/* see struct tracer_options */
	bool follows;		/* the backend can make a CAPTURE_FOLLOWED */
	const struct tail_calls *tail_calls; /* or NULL */
	bool skips_hidden;		     /* the filter is settled in the kernel */
};

/* The read of a value that is not all in its expression. See plan_arg__is_indirect(). */
struct capture capture__of_indirect(struct plan_arg *arg);

/* Fills a zeroed layout. */
struct error *layout__init(struct layout *layout, struct plan *plan,
			   const struct layout_options *options);
void layout__cleanup(struct layout *layout);
/* The kernel does not count what those miss, in calls nested more than 64 deep. */
bool layout__has_uretprobe(const struct layout *layout);

static inline bool hook__is_user(const struct hook *hook)
{
	return hook->binary->kind == DSO_USER;
}

static inline bool hook__is_uretprobe(const struct hook *hook)
{
	return hook__is_user(hook) && hook->site->is_return_probe;
}

/* Sets the site, values, frame and snapshot of @hit from one result for each capture. */
struct error *traced_site__assemble(const struct traced_site *site, const struct hit_value *results,
				    struct arena *scratch, struct hit *hit);
