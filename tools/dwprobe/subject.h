/* A function that `annotate` shows, with the probes and the counts that were asked for. */
#pragma once

#include "annotate/counts/hits.h"
#include "annotate/html/html.h"
#include "annotate/samples/samples.h"
#include "tools/dwprobe/cli.h"

/* What every function of one run is annotated from. */
struct inputs {
	struct target_options target;
	struct annotation_options annotation;
	struct string_list probes;
	struct samples *samples; /* or NULL */
	struct hits *hits;	 /* or NULL */
};

struct subject {
	struct annotation *annotation;
	struct target *target;
	struct finder *finder;
	bool borrows_finder;
};

struct error *subject__new(const struct inputs *inputs, const char *function, struct subject **ret);
/* The function around @addr in the binary of @other, which must outlive it. */
struct error *subject__new_beside(const struct inputs *inputs, const struct subject *other,
				  struct elf_addr addr, struct subject **ret);
/* The options by which `trace` finds the same files and copies, spelt as in @typed. */
struct error *subject__spell_options(const struct subject *subject, const struct option_set *typed,
				     struct trace_words *ret);
void subject__delete(struct subject *subject);
DEFINE_SCOPED(subject)
