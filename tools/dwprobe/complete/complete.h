/* The ways in which the word at the cursor can go on. */
#pragma once

#include "dso/target.h"
#include "lib/arena.h"

struct candidate {
	const char *text;
	const char *description; /* or NULL */
};

struct completion {
	enum completion_kind {
		COMPLETE_WORDS,
		COMPLETE_PARTS, /* after which the word may go on */
		/* The shell knows these better, so there are no candidates. */
		COMPLETE_FILES,
		COMPLETE_FOLDERS,
		COMPLETE_COMMANDS,
		COMPLETE_PIDS,
	} kind;
	const char *typed; /* the end of the word, with which every candidate starts */
	VEC(struct candidate) candidates;
	struct target_options target;
	struct arena arena;
};

/* Keeps a copy of @text if it fits what was typed. */
struct error *completion__offer(struct completion *completion, const char *text,
				const char *description);

/* Each may move completion->typed on, to the part of the word that it completes. */
struct error *completion__spec(struct completion *completion);
struct error *completion__point(struct completion *completion);
struct error *completion__function(struct completion *completion);
struct error *completion__marker(struct completion *completion);
