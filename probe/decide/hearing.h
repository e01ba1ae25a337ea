/* What the source and the line table say about one instruction that is to be blamed. */
#pragma once

#include "dwarf/variable.h"
#include "probe/body/source.h"
#include "probe/decide/internal.h"

/* How many statements may lie between a test and the call or the assignment that goes with it. */
#define MAX_DISTANCE 6
#define MAX_ARM_LINES 3

struct frame {
	struct instance *instance;
	const char *file;
	uint32_t line, column;
};

/* The innermost first. */
struct frame_list {
	VEC_FIELDS(struct frame);
};

struct hearing {
	const struct rerun *rerun;
	const struct blame *blame;
	const struct path_copy *copy;
	struct body *body;
	struct frame_list frames;
	struct frame_list makers; /* those of the value's constant, if it has a line of its own */
};

/* What the rows of one copy's own source show of a line. */
struct line_facts {
	uint32_t line;	 /* 0 if there is none */
	uint32_t column; /* where its first statement starts */
	bool has_code;
	uint32_t nr_branches;
};

void hearing__cleanup(struct hearing *hearing);
/* Replaces @list, which ends with @copy's own frame. */
struct error *path_copy__frames_at(const struct path_copy *copy, const struct insn *insn,
				   struct frame_list *list);
/* *ret is NULL without a source that can be understood. */
struct error *hearing__outline(const struct hearing *hearing, struct instance *instance,
			       struct outline **ret);
/* *@number is NO_STATEMENT if the source does not tell. */
struct error *hearing__statement(const struct hearing *hearing, const struct frame *frame,
				 struct outline **outline, uint32_t *number);
bool statement__has(const struct outline *outline, uint32_t number, const char *text);
bool statement__tests(const struct outline *outline, uint32_t number);
struct error *hearing__quote(const struct hearing *hearing, const struct frame *frame,
			     struct quoted_line *ret);
/* For the line of @frame or, with a @direction of 1 or -1, the nearest after or before it. */
struct error *hearing__study_line(const struct hearing *hearing, const struct frame *frame,
				  int direction, struct line_facts *ret);

/*
 * helpers.c: drops the frames of inlined functions that only gave a verdict, and names the callee.
 */
struct error *hearing__leave_helpers(struct hearing *hearing, struct decision *decision);

/* merged.c */

/* Of the tests that were joined into a branch and held, takes the first, and sets *@time to its. */
struct error *hearing__split_combined(struct hearing *hearing, uint32_t *time);
/*
 * Chooses among neighbours that share their branches by the @names that were compared, or gives up.
 */
struct error *hearing__tell_twins_apart(struct hearing *hearing, const struct string_list *names,
					struct arena *arena, struct decision *decision);
