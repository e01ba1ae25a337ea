/* Lasting events, for other tools to use. Each change is made whole or not at all. */
#pragma once

#include "probe/emit/tracefs/tracefs.h"
#include "trace/events/installed.h"
#include "trace/events/running.h"

/* An install that has been checked and named, and can now be made. */
struct install {
	const struct reporter *reporter;
	struct plan *plan; /* with the names that it gets */
	struct tracefs_plan *tracefs;
	struct running_files files;
	int lock_fd;
	bool is_locked;
};

/*
 * Fills a zeroed install, and changes nothing in the kernel. A name in use is ERR_EXISTS; with
 * @force, the probes get the first free one of NAME_1, NAME_2...
 */
struct error *install__prepare(struct install *install, const struct plan *plan, bool force,
			       const struct reporter *reporter);
/* The event whose name is in use, after ERR_EXISTS. */
const struct tracefs_event *install__first_clash(const struct install *install);
/* Undoes its work if a step fails, or once @cancel_fd (or -1) is readable. */
struct error *install__commit(const struct install *install, int cancel_fd);
/* Takes a commit back because of @err, which it returns. */
RETURNS_ERROR struct error *install__undo(const struct install *install, struct error *err);
/* Also serves SCOPED(install). */
void install__cleanup(struct install *install);

/* ERR_BUSY, with nothing removed, if one of them is in use. With @dry_run, only checks. */
struct error *uninstall(const struct event_selection *events, bool dry_run,
			const struct reporter *reporter);
