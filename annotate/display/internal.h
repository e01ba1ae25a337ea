/* What the files of the display share. */
#pragma once

#include "annotate/display/display.h"

/* Gives the jumps their lanes, as far as there are any. */
struct error *display__route_arrows(struct display *display);

/* These append. Without @line, the columns are blank. */
void display__draw_arrows(const struct display *display, const struct row *row, struct styled *out);
void display__draw_counts(const struct display *display, const struct annotation_line *line,
			  struct styled *out);
