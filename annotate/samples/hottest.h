/* The functions of a recording, the most sampled first. */
#pragma once

#include <stdio.h>

#include "annotate/samples/samples.h"

struct hottest_options {
	/* -x or -m picks one binary; -k and the search paths say where files are. */
	struct target_options target;
	/* Period or hits; shares are always of the whole recording. */
	enum percent_type percent_type;
	double percent_limit; /* leaves out functions below it in every event */
	bool no_demangle;
};

struct hot_function {
	const char *name;   /* as the source spells it; NULL for samples that no symbol covers */
	const char *symbol; /* NULL likewise */
	struct elf_addr addr;
	const char *binary;	   /* its short name */
	const char *path;	   /* as recorded */
	struct hist_entry *counts; /* one for each event */
};

struct hottest {
	VEC(struct annotation_event) events;
	VEC(struct hot_function) functions;
	enum percent_type percent_type;
	struct arena arena;
};

/* Fills a zeroed @hottest, which needs @samples no longer. */
struct error *hottest__find(struct hottest *hottest, struct samples *samples,
			    const struct hottest_options *options);
/* Also serves SCOPED(hottest). */
void hottest__cleanup(struct hottest *hottest);

void hottest__print(const struct hottest *hottest, bool color, FILE *out);
struct error *hottest__print_json(const struct hottest *hottest, FILE *out);
