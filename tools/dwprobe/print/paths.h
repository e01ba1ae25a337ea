/* The path of a call, as text or as a line of JSON. */
#pragma once

#include "tools/dwprobe/print/hits.h"
#include "trace/descent/descent.h"

struct path_record {
	const struct call_path *call;
	const struct decision *decision;
	const struct chain *chain; /* or NULL */
};

/* These append to printer->output. */
struct error *path_record__print_json(const struct path_record *record,
				      struct hit_printer *printer);
/* As a @listing, each line of the path has a line of its own, with its text. */
struct error *path_record__print_text(const struct path_record *record, bool listing,
				      struct hit_printer *printer);
