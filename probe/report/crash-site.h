/* The instruction at which a kernel faulted: what its registers held, and how to probe it. */
#pragma once

#include "probe/args/holders.h"
#include "probe/finder.h"
#include "probe/report/crash-text.h"

/* Its parts point into the finder. */
struct crash_site {
	const struct arch *arch;
	struct holder_list holders;
	struct strbuf spec; /* empty if nothing near it can be probed */
	bool is_earlier; /* the instruction takes no probe, so the spec is for one that leads there
			  */
};

/* Fills a zeroed one. @frame, which lies at @addr of @dso, must be in the finder's target. */
struct error *finder__study_crash(struct finder *finder, const struct crash_frame *frame,
				  struct dso *dso, struct elf_addr addr, struct crash_site *ret);
void crash_site__cleanup(struct crash_site *site);
