/* A plan as tracefs events. What tracefs cannot say exactly is left out, with a reason. */
#pragma once

#include "lib/hashmap.h"
#include "probe/plan/names.h"
#include "probe/plan/plan.h"

#define TRACEFS_MAX_FETCH 63 /* with its type */
#define TRACEFS_MAX_FIXED_SIZE 3072
#define TRACEFS_MAX_LINE 4094

struct tracefs_fetch {
	char text[TRACEFS_MAX_FETCH + 1]; /* "+8(%di):x32" */
	/* The field's type: maybe narrower than the one asked for, but with the same number. */
	struct value_format recorded;
};

/* UNAVAIL_NONE, or why no fetch gives exactly @value at @site. */
enum unavailable tracefs_fetch__from_expr(const struct plan_binary *binary,
					  const struct plan_site *site, const struct expr *value,
					  struct value_format format, struct tracefs_fetch *ret);
/* The same for an argument, which may be raw or unavailable. */
enum unavailable tracefs_fetch__from_arg(const struct plan_binary *binary,
					 const struct plan_site *site, const struct plan_arg *arg,
					 struct tracefs_fetch *ret);
/* Whether the argument can be fetched, if only with a cast or member by member. */
bool tracefs__reaches(const struct plan_binary *binary, const struct plan_site *site,
		      const struct plan_arg *arg);
/* The bytes that a field takes of TRACEFS_MAX_FIXED_SIZE. */
size_t tracefs_fetch__size(const struct tracefs_fetch *fetch);

struct tracefs_arg {
	enum unavailable missing; /* if set, the event has no field for it */
	struct tracefs_fetch fetch;
};

struct tracefs_site {
	const struct plan_probe *probe;
	const struct plan_site *site;
	enum refusal left_out; /* REFUSAL_NEEDS_BPF if it has a guard; it is then in no event */
	const struct tracefs_event *event;
	const char *place;	  /* "vfs_read+4", "xfs:xfs_iget+0", "/bin/prog:0x1139(0x4010)" */
	struct tracefs_arg *args; /* one for each of site->args */
};

/* Sites that have the same fields. */
struct tracefs_event {
	const char *group, *name;
	bool is_user;
	bool is_return;
	struct tracefs_site **sites;
	size_t nr_sites;
};

struct tracefs_options {
	/* Gives another path to a file whose own cannot be written, such as /proc/self/fd/N. */
	struct error *(*alias_path)(void *data, const struct plan_binary *binary, const char **ret);
	void *data;
	bool for_report; /* a place that cannot be written is NULL, and no error */
};

/* Borrows from the plan. */
struct tracefs_plan {
	struct tracefs_event *events; /* no two have one name */
	size_t nr_events;
	struct tracefs_site *sites; /* in the plan's order, without its companions */
	size_t nr_sites;
	struct hashmap by_site;
	struct arena arena;
};

struct error *tracefs_plan__new(const struct plan *plan, const struct tracefs_options *options,
				struct tracefs_plan **ret);
void tracefs_plan__delete(struct tracefs_plan *tracefs);
DEFINE_SCOPED(tracefs_plan)

/* NULL for a companion or a skipped site. */
const struct tracefs_site *tracefs_plan__find(const struct tracefs_plan *tracefs,
					      const struct plan_site *site);

/* Appends where the site is. @path stands for a user binary, and must pass tracefs__is_path(). */
struct error *tracefs_address__format(const struct plan_binary *binary,
				      const struct plan_site *site, const char *path,
				      struct strbuf *out);
/* Appends "PLACE NAME=FETCH...". */
void tracefs_site__format_body(const struct tracefs_site *site, struct strbuf *out);
/* Appends "p:GROUP/NAME PLACE NAME=FETCH...", with no newline. */
void tracefs_site__format(const struct tracefs_site *site, const char *group, const char *name,
			  struct strbuf *out);

/* Appends a line for each site that is in an event. */
struct error *tracefs_plan__format(const struct tracefs_plan *tracefs, struct strbuf *out);
/* Appends the events as boot-time tracing options. Only kprobes can be given so. */
struct error *tracefs_plan__format_bootconfig(const struct tracefs_plan *tracefs,
					      struct strbuf *out);

/* Whether the kernel would take @word as one word, and as no comment. */
bool tracefs__is_word(const char *word);
/* Whether @name, which may be NULL, can stand for a kernel symbol or module in a line. */
bool tracefs__is_symbol(const char *name);
