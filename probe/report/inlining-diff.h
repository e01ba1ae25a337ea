/* The call sites of a function whose inlining differs between two builds. */
#pragma once

#include "probe/report/inlining.h"

/* What became of the calls on one line, as bits. None is set where a build has no such call. */
enum call_fate {
	FATE_INLINED = 1 << 0,
	FATE_CALLED = 1 << 1,
	FATE_SPLIT = 1 << 2, /* a part of the function is called */
};

/* "inlined", "not-inlined", "partly-inlined", "mixed" or "absent". */
const char *call_fates__name(unsigned int fates);

struct call_site {
	const char *callee;
	struct source_frame caller; /* with the line of the call */
	int64_t offset;		    /* of that line from the caller's declaration */
	unsigned int fates;
};

struct inlining_change {
	struct call_site old, new; /* one that is absent is a copy of the other, without fates */
};

struct inlining_changes {
	VEC_FIELDS(struct inlining_change);
	size_t nr_unchanged;
};

/* Either may be NULL, for a build without the function. The changes point into both. */
struct error *inlining__diff(const struct inlining *old, const struct inlining *new,
			     struct inlining_changes *changes);
