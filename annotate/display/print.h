/* The text and JSON displays. Both come after annotation__calc_percent(). */
#pragma once

#include <stdio.h>

#include "annotate/display/display.h"

struct error *annotation__print_text(struct annotation *annotation,
				     const struct display_options *options, bool color, FILE *out);
struct error *annotation__print_json(struct annotation *annotation, bool with_variables, FILE *out);
