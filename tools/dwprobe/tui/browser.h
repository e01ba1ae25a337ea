/* The terminal browser of `annotate`. */
#pragma once

#include "annotate/display/display.h"
#include "tools/dwprobe/subject.h"

struct browser_options {
	struct display_options display;
	struct string_list tour; /* the functions that < and > go through; may be empty */
	size_t first_stop;	 /* the one that it starts on */
	bool color;
};

struct browser;

/* The arguments must outlive the browser. */
struct error *browser__new(const struct inputs *inputs, struct subject *subject,
			   const struct browser_options *options, struct browser **ret);
void browser__delete(struct browser *browser);
DEFINE_SCOPED(browser)

/* While counting goes on: takes the keys that were typed, and redraws if need be. */
struct error *browser__poll(struct browser *browser, bool counts_changed, bool *quit);
/* Until the user quits. Then restores the terminal, and prints the specs that were picked. */
struct error *browser__run(struct browser *browser, FILE *out);
