/* The path of a call, as text or as a line of JSON. */
#pragma once

#include "tools/dwprobe/print/hits.h"
#include "trace/calls/call-path.h"

/* These append to printer->output. */
struct error *call_path__print_json(const struct call_path *call, struct hit_printer *printer);
/* As a @listing, each line of the path has a line of its own, with its text. */
struct error *call_path__print_text(const struct call_path *call, bool listing,
				    struct hit_printer *printer);
