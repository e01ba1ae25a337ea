/* Events as the kernel's boot-time tracing options. */
#include <string.h>

#include "probe/emit/tracefs/tracefs.h"

/* The kernel builds "p:kprobes/NAME VALUE" in a buffer of this size. */
#define BOOT_LINE_SIZE 256
/* Past either of these the kernel ignores the whole configuration. Each key and value is a node. */
#define MAX_BOOTCONFIG_SIZE 32767
#define MAX_BOOTCONFIG_NODES 8192
/* Of the size: the NUL that ends it, and what aligns the initrd. */
#define TRAILER_SIZE 4

static struct error *format_value(const struct tracefs_site *site, struct strbuf *out)
{
	SCOPED(strbuf) struct strbuf body = {};
	const char *name = site->event->name, *suffix = site->event->is_return ? "%return" : "";

	tracefs_site__format_body(site, &body);
	TRY(strbuf__check(&body));
	if (strlen("p:kprobes/ ") + strlen(name) + strlen(suffix) + body.len >= BOOT_LINE_SIZE - 1)
		return error__hint(
			error__new(ERR_LIMIT, "the definition of %s is too long for bootconfig",
				   name),
			"the kernel allows %d bytes at boot: record fewer values, or shorten their names",
			BOOT_LINE_SIZE);
	for (const char *c = body.text; *c; c++) {
		if (*c == '\'' || (unsigned char)*c > '~')
			return error__new(
				ERR_UNSUPPORTED,
				"bootconfig cannot hold the quotes or non-ASCII text in %s", name);
	}
	strbuf__printf(out, "'%s%s%s'", site->place, suffix, body.text + strlen(site->place));
	return NULL;
}

static struct error *check_size(const struct tracefs_plan *tracefs, size_t size)
{
	const struct tracefs_event *largest = tracefs->events;
	size_t nodes = 3; /* ftrace.event.kprobes */
	struct error *err;

	array__for_each(event, tracefs->events, tracefs->nr_events) {
		nodes += 2 + event->nr_sites;
		if (event->nr_sites > largest->nr_sites)
			largest = event;
	}
	if (size + TRAILER_SIZE > MAX_BOOTCONFIG_SIZE)
		err = error__new(
			ERR_LIMIT,
			"the bootconfig would have %zu bytes, and the kernel ignores one of more than %d",
			size + TRAILER_SIZE, MAX_BOOTCONFIG_SIZE);
	else if (nodes > MAX_BOOTCONFIG_NODES)
		err = error__new(
			ERR_LIMIT,
			"the bootconfig would have %zu keys and values, and the kernel ignores one of more than %d",
			nodes, MAX_BOOTCONFIG_NODES);
	else
		return NULL;
	return error__hint(
		err,
		"%s has the most sites, %zu: narrow it with --in FUNC, or give fewer specs or values",
		largest->name, largest->nr_sites);
}

struct error *tracefs_plan__format_bootconfig(const struct tracefs_plan *tracefs,
					      struct strbuf *out)
{
	SCOPED(hashmap) struct hashmap names = {};
	size_t start = out->len;

	array__for_each(event, tracefs->events, tracefs->nr_events) {
		if (event->is_user)
			return error__new(ERR_UNSUPPORTED,
					  "bootconfig places only kprobes, and %s is in a program",
					  event->name);
		if (hashmap__get_string(&names, event->name))
			return error__new(
				ERR_EXISTS,
				"bootconfig has one group, so two events cannot be called %s",
				event->name);
		TRY(hashmap__set_string(&names, event->name, event));
		strbuf__printf(out, "ftrace.event.kprobes.%s.probes = ", event->name);
		for (size_t i = 0; i < event->nr_sites; i++) {
			strbuf__puts(out, i ? ", " : "");
			TRY(format_value(event->sites[i], out));
		}
		strbuf__putc(out, '\n');
	}
	return strbuf__check(out) ?: check_size(tracefs, out->len - start);
}
