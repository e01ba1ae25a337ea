/* An annotation as one page that loads nothing else. */
#pragma once

#include <stdio.h>

#include "annotate/annotation.h"

/* After annotation__calc_percent(). Reads the variables of every instruction. */
struct error *annotation__print_html(struct annotation *annotation, enum percent_type percent_type,
				     FILE *out);
