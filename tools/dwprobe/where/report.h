/* Passes an oops or a backtrace through, and adds the source to its frames and registers. */
#pragma once

#include "probe/report/crash-site.h"
#include "tools/dwprobe/where/answer.h"

/* Start with only `where` set. Delete the where's symbolizers first: they use its binaries. */
struct report {
	struct where *where;
	struct finder *finder;	/* also has the targets of the files that frames name */
	struct hashmap missing; /* the binaries that have been reported as such */

	/* The last fault. */
	struct dso *dso;
	struct elf_addr addr;
	struct crash_site site; /* no arch once its registers are over */
	bool follows_signal;	/* the last frame was where a signal handler returns to */
	struct arena arena;
};

/* An error in a frame is printed, and sets the exit status. */
struct error *report__add_line(struct report *report, const char *text);
void report__cleanup(struct report *report);
