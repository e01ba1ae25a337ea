/* Fetches in the kernel's own syntax become expressions too, to be checked and read by BPF. */
#pragma once

#include "probe/args/lookup.h"
#include "probe/spec/spec.h"

/* Fills in the format, the value and the raw text. */
struct error *lookup__record_raw(struct lookup *lookup, const struct spec_arg *arg,
				 struct plan_arg *ret);
/* Where the word is that a fetch such as "%di" or "$arg2" stands for. */
struct error *lookup__locate_raw(struct lookup *lookup, const char *text, struct location *ret);
