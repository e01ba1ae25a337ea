/* Events as the kernel's boot-time tracing options. */
#include <string.h>

#include "probe/emit-tracefs.h"

/* The kernel builds "p:kprobes/NAME VALUE" in a buffer of this size. */
#define BOOT_LINE_SIZE 256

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

struct error *tracefs_plan__format_bootconfig(const struct tracefs_plan *tracefs,
					      struct strbuf *out)
{
	SCOPED(hashmap) struct hashmap names = {};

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
	return strbuf__check(out);
}
