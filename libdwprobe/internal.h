/* What is behind the handles of dwprobe.h. */
#pragma once

#include "include/dwprobe.h"
#include "probe/plan/plan.h"

#define NR_SITE_LISTS (DWPROBE_COMPANION_SITES + 1)

struct dwprobe_site {
	const struct plan_binary *binary;
	const struct plan_site *site;
	const char *kprobe_symbol;
	const struct doubt *doubt; /* of its probe */
	const char *doubt_text;
};

struct dwprobe_plan {
	struct plan *plan;
	VEC(struct dwprobe_site) lists[NR_SITE_LISTS];
	struct string_list notes;
};

static inline void dwprobe_plan__cleanup(struct dwprobe_plan **plan)
{
	dwprobe_plan_free(*plan);
}

/* Fills the lists from plan->plan, and adds the notes of its probes. */
struct error *dwprobe_plan__index(struct dwprobe_plan *plan);
/* Copies @note, unless the plan has it already. */
struct error *dwprobe_plan__add_note(struct dwprobe_plan *plan, const char *note);

/* Errors and expressions are handed out as they are, under another name. */
static inline struct dwprobe_error *error__export(struct error *err)
{
	return (struct dwprobe_error *)err;
}

static inline const struct dwprobe_expr *expr__export(const struct expr *expr)
{
	return (const struct dwprobe_expr *)expr;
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
