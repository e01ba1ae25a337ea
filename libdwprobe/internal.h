/* What is behind the handles of dwprobe.h. */
#pragma once

#include "dwarf/symbolizer.h"
#include "include/dwprobe.h"
#include "probe/finder.h"

#define NR_SITE_LISTS (DWPROBE_COMPANION_SITES + 1)

/* What the user should know. Each is kept once. */
struct notes {
	struct string_list texts;
	struct arena arena;
	bool lost_one; /* for lack of memory */
};

void notes__add(struct notes *notes, const char *text);
/* Adds what is reported to @notes, which must not move. */
struct reporter notes__reporter(struct notes *notes);
/* Empties @notes: into @heir if there is no error, and otherwise into the hints of @err. */
struct error *notes__hand_over(struct notes *notes, struct notes *heir, struct error *err);
const char *notes__get(const struct notes *notes, size_t index);
void notes__cleanup(struct notes *notes);

struct dwprobe_target {
	struct target *target;
	struct finder *finder;
	struct symbolizer_set symbolizers;
	struct arena arena;
	struct notes notes; /* they wait here for the next plan or listing */
};

/* The strings are copied to @arena. */
struct error *abi__read_target_options(const struct dwprobe_target_opts *given, struct arena *arena,
				       struct target_options *ret);
struct error *abi__read_resolve_options(const struct dwprobe_resolve_opts *given,
					struct finder_options *ret);

struct dwprobe_site {
	const struct plan_probe *probe;
	const struct plan_site *site;
	const char *kprobe_symbol;
	const char *doubt_text;
	const char **formats; /* of its values */
};

struct dwprobe_plan {
	struct plan *plan;
	VEC(struct dwprobe_site) lists[NR_SITE_LISTS];
	struct notes notes;
};

static inline void dwprobe_plan__cleanup(struct dwprobe_plan **plan)
{
	dwprobe_plan_free(*plan);
}

/* Fills the lists from plan->plan, and adds the notes of its probes. */
struct error *dwprobe_plan__index(struct dwprobe_plan *plan);
/* *ret is NULL for an exact count. */
struct error *doubt__export_text(const struct doubt *doubt, struct arena *arena, const char **ret);

/* Errors, expressions and types are handed out as they are, under another name. */
static inline struct dwprobe_error *error__export(struct error *err)
{
	return (struct dwprobe_error *)err;
}

static inline const struct dwprobe_expr *expr__export(const struct expr *expr)
{
	return (const struct dwprobe_expr *)expr;
}

static inline const struct dwprobe_type *type__export(const struct type *type)
{
	return (const struct dwprobe_type *)type;
}

struct dwprobe_register register__export(const struct arch *arch, unsigned int number);

/*
 * Reads options that start with their size, from a program built against any version. The first
 * version had @first_size bytes. What the caller's lacks is zero, and what ours lacks must be.
 */
struct error *abi__read_options(const void *theirs, size_t first_size, void *ours, size_t our_size);
struct error *abi__check_flags(uint64_t flags, uint64_t known);
/* Writes exactly @their_size bytes. */
void abi__write_info(const void *ours, size_t our_size, void *theirs, size_t their_size);

#define OFFSET_AFTER(type, member) (offsetof(type, member) + sizeof(((type *)0)->member))
