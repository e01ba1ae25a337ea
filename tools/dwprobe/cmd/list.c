#include <inttypes.h>

#include "lib/json.h"
#include "tools/dwprobe/command.h"
#include "trace/calls/address-book.h"
#include "trace/events/installed.h"
#include "trace/kernel/tracefs.h"

static void describe_site(const struct installed_event *event, const struct installed_site *site,
			  const struct named_address *place, struct strbuf *out)
{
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
	installed_site__format_fields(site, out);
}

static struct error *print_event(struct cli *cli, struct address_book *book,
				 const struct installed_event *event)
{
	vec__for_each(site, &event->sites) {
		SCOPED(strbuf) struct strbuf text = {};
		struct named_address place;

		TRY(address_book__describe_installed(book, event, site, &place));
		describe_site(event, site, &place, &text);
		TRY(strbuf__check(&text));
		text__printf(cli->out, "%s:%s (on %s)\n", event->group, event->name, text.text);
	}
	return NULL;
}

static struct error *add_event_json(struct json object, struct address_book *book,
				    const struct installed_event *event)
{
	struct json sites;

	json__string(object, "group", event->group);
	json__string(object, "event", event->name);
	sites = json__array(object, "sites");
	vec__for_each(site, &event->sites) {
		struct json entry = json__object(sites, NULL);
		struct named_address place;

		TRY(address_book__describe_installed(book, event, site, &place));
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
	SCOPED(address_book) struct address_book book = { .options = cli->target };
	SCOPED(json_doc) struct json_doc doc = {};
	struct json root = json_doc__root(&doc, JSON_INDENTED), events;

	TRY(tracefs__check_access());
	TRY(installed__read(&installed));
	TRY(installed__select(&installed, &cli->operands, IN_ANY_GROUP, &selection));
	if (cli->format != OUTPUT_JSON) {
		vec__for_each(event, &selection)
			TRY(print_event(cli, &book, *event));
		return NULL;
	}
	json__int(root, "version", 1);
	events = json__array(root, "events");
	vec__for_each(event, &selection)
		TRY(add_event_json(json__object(events, NULL), &book, *event));
	return json_doc__print(&doc, cli->out);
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
