/* An annotation as one page that loads nothing else. */
#pragma once

#include <stdio.h>

#include "annotate/annotation.h"

/* The options of the `dwprobe trace` that the page offers. */
struct trace_words {
	struct string_list target;
	struct string_list copies; /* only for the spec of a line */
};

static inline void trace_words__cleanup(struct trace_words *words)
{
	vec__cleanup(&words->target);
	vec__cleanup(&words->copies);
}

/* After annotation__calc_percent(). Reads the variables of every instruction. */
struct error *annotation__print_html(struct annotation *annotation, enum percent_type percent_type,
				     const struct trace_words *words, FILE *out);
