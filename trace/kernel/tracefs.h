/* The files of tracefs. Paths are relative to its root, and no file is ever truncated. */
#pragma once

#include "lib/strbuf.h"
#include "lib/vec.h"

/* Mounts tracefs if need be. Fails with advice unless probes can be defined in it. */
struct error *tracefs__check_access(void);
/* The same test, without mounting anything. */
bool tracefs__is_ready(void);

/* A descriptor, or -1 with errno set. */
PRINTF(2, 3) int tracefs__open(int flags, const char *path, ...);
PRINTF(1, 2) bool tracefs__exists(const char *path, ...);
/* Replaces @buf with the file. */
PRINTF(2, 3) struct error *tracefs__read(struct strbuf *buf, const char *path, ...);
PRINTF(2, 3) struct error *tracefs__write(const char *text, const char *path, ...);
/* Appends the names in a folder, which live in @arena. A missing folder is empty. */
PRINTF(3, 4)
struct error *tracefs__list(struct arena *arena, struct string_list *names, const char *path, ...);

struct error *tracefs__make_instance(const char *name);
struct error *tracefs__remove_instance(const char *name);

/* Of a trace buffer, since it was last emptied. */
struct record_totals {
	uint64_t unread, consumed, lost;
};

/* An @instance of NULL is the top level. */
struct error *tracefs__count_records(const char *instance, struct record_totals *ret);

/* "kprobe_events" or "uprobe_events". */
const char *tracefs__events_file(bool is_user);
/* Writes one definition. The error holds the kernel's own explanation. */
struct error *tracefs__define(bool is_user, const char *line);
/* Removes every site of the event. ERR_BUSY while it is in use. */
struct error *tracefs__undefine(bool is_user, const char *group, const char *name);
struct tep_handle;
struct tep_event;
/* *ret belongs to @parser. */
struct error *tracefs__read_format(struct tep_handle *parser, const char *group, const char *name,
				   struct tep_event **ret);
struct error *tracefs__event_id(const char *group, const char *name, uint64_t *ret);
/* Adds to *sum the misses of the kprobe events whose names start with @prefix. */
struct error *tracefs__add_kprobe_misses(const char *prefix, uint64_t *sum);
