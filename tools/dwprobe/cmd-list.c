#include <inttypes.h>

#include "dso/symtab.h"
#include "lib/json.h"
#include "lib/path.h"
#include "tools/dwprobe/command.h"
#include "trace/installed.h"
#include "trace/places.h"
#include "trace/tracefs.h"

static struct error *find_kernel_site(struct places *places, const struct installed_site *site,
				      struct dso **dso, struct elf_addr *addr)
{
	struct target *kernel = places__kernel(places);

	for (size_t cursor = 0; kernel;) {
		SCOPED(vec) struct symbol_list symbols = {};

		TRY(target__next_holding(kernel, site->base, &cursor, dso));
		if (!*dso)
			break;
		if (site->module && strcmp(dso__name(*dso), site->module) != 0)
			continue;
		TRY(dso__symbols_named(*dso, site->base, &symbols));
		if (symbols.len != 1 || symbols.items[0].kind == SYMBOL_UNDEFINED)
			continue;
		addr->v = symbols.items[0].addr.v + site->offset;
		return live__check_build(dso__kind(*dso), dso__name(*dso), dso__build_id(*dso),
					 NULL);
	}
	*dso = NULL;
	return NULL;
}

/* An event is listed whether or not its place can be named. */
static struct error *locate(struct places *places, const struct installed_event *event,
			    const struct installed_site *site, struct place *ret)
{
	SCOPED(error) struct error *unknown = NULL;
	struct elf_addr addr = {};
	struct dso *dso = NULL;

	*ret = (struct place){};
	/* Such a path meant a descriptor of the process that added the event. */
	if (!site->base || starts_with(site->base, "/proc/self/"))
		return NULL;
	if (event->is_user)
		TRY(places__program(places, site->base, &dso));
	else
		unknown = find_kernel_site(places, site, &dso, &addr);
	if (unknown || !dso ||
	    (event->is_user && !dso__addr_of(dso, (struct file_off){ site->offset }, &addr)))
		return NULL;
	return places__describe(places, dso, addr, ret);
}

static void describe_site(const struct installed_event *event, const struct installed_site *site,
			  const struct place *place, struct strbuf *out)
{
	const char *separator = " with ";

	if (place->symbol)
		strbuf__printf(out, "%s+%" PRIu64, place->symbol, place->offset);
	else if (site->base && !event->is_user)
		strbuf__printf(out, "%s+%" PRIu64, site->base, site->offset);
	else
		strbuf__printf(out, "0x%" PRIx64, site->offset);
	strbuf__puts(out, event->is_return ? "%return" : "");
	if (event->is_user || site->module)
		strbuf__printf(out, " in %s", event->is_user ? site->base : site->module);
	if (place->nr_frames && place->frames->file)
		strbuf__printf(out, " at %s:%" PRIu32, place->frames->file, place->frames->line);
	for (const char *arg = site->args; *arg; arg += strspn(arg, " ")) {
		strbuf__printf(out, "%s%.*s", separator, (int)strcspn(arg, "= "), arg);
		arg += strcspn(arg, " ");
		separator = " ";
	}
}

static struct error *print_event(struct cli *cli, struct places *places,
				 const struct installed_event *event)
{
	vec__for_each(site, &event->sites) {
		SCOPED(strbuf) struct strbuf text = {};
		struct place place;

		TRY(locate(places, event, site, &place));
		describe_site(event, site, &place, &text);
		TRY(strbuf__check(&text));
		text__printf(cli->out, "%s:%s (on %s)\n", event->group, event->name, text.text);
	}
	return NULL;
}

static struct error *add_event_json(struct json object, struct places *places,
				    const struct installed_event *event)
{
	struct json sites;

	json__string(object, "group", event->group);
	json__string(object, "event", event->name);
	sites = json__array(object, "sites");
	vec__for_each(site, &event->sites) {
		struct json entry = json__object(sites, NULL);
		struct place place;

		TRY(locate(places, event, site, &place));
		json__string(entry, "definition", site->definition);
		json__optional_string(entry, "symbol", place.symbol);
		if (place.symbol)
			json__uint(entry, "offset", place.offset);
		if (!place.nr_frames || !place.frames->file)
			continue;
		json__optional_string(entry, "function", place.frames->function);
		json__string(entry, "file", place.frames->file);
		json__uint(entry, "line", place.frames->line);
	}
	return NULL;
}

static struct error *list__run(struct cli *cli, UNUSED void *options)
{
	SCOPED(installed) struct installed installed = {};
	SCOPED(vec) struct event_selection selection = {};
	SCOPED(places) struct places places = { .options = cli->target };
	SCOPED(json_doc) struct json_doc doc = {};
	struct json root = json_doc__root(&doc), events;

	TRY(tracefs__check_access());
	TRY(installed__read(&installed));
	TRY(installed__select(&installed, &cli->operands, &selection));
	if (cli->format != OUTPUT_JSON) {
		vec__for_each(event, &selection)
			TRY(print_event(cli, &places, *event));
		return NULL;
	}
	json__int(root, "version", 1);
	events = json__array(root, "events");
	vec__for_each(event, &selection)
		TRY(add_event_json(json__object(events, NULL), &places, *event));
	return json_doc__print(&doc, JSON_INDENTED, cli->out);
}

const struct command list_command = {
	.name = "list",
	.summary = "show the events in tracefs",
	.operands = "[[GROUP:]GLOB...]",
	.max_operands = ANY_NUMBER,
	.description =
		"Prints a line for each site of every lasting kprobe and uprobe event, whoever added it,\n"
		"with its source line where there is debuginfo.\n",
	.examples = "dwprobe list\n"
		    "dwprobe list -k vmlinux 'probe:tcp_*'\n",
	.takes_target = true,
	.formats = TEXT_OR_JSON,
	.run = list__run,
};
