#include <errno.h>

#include "lib/json.h"
#include "tools/dwprobe/command.h"
#include "tools/dwprobe/print/site-text.h"
#include "tools/dwprobe/request.h"
#include "tools/dwprobe/signals.h"
#include "trace/events/install.h"

struct add_options {
	struct request request;
	bool force, dry_run;
};

static const struct cli_option add_table[] = {
	OPT_FLAG(struct add_options, force, 'f', "force",
		 "where a name is in use, take NAME_1, NAME_2..."),
	OPT_FLAG(struct add_options, dry_run, 'n', "dry-run", "check everything, but add nothing"),
	OPT_GROUP(struct add_options, request, request_options, "Probes"),
	{},
};

static struct error *print_json(struct cli *cli, const struct tracefs_plan *tracefs, bool dry_run)
{
	SCOPED(json_doc) struct json_doc doc = {};
	SCOPED(strbuf) struct strbuf line = {};
	struct json root = json_doc__root(&doc, JSON_INDENTED), events;

	json__int(root, "version", 1);
	json__bool(root, "dry_run", dry_run);
	events = json__array(root, "events");
	array__for_each(event, tracefs->events, tracefs->nr_events) {
		struct json object = json__object(events, NULL), sites;

		json__string(object, "group", event->group);
		json__string(object, "event", event->name);
		sites = json__array(object, "sites");
		array__for_each(site, event->sites, event->nr_sites) {
			strbuf__truncate(&line, 0);
			tracefs_site__format(*site, event->group, event->name, &line);
			json__string(json__object(sites, NULL), "definition", strbuf__text(&line));
		}
	}
	TRY(strbuf__check(&line));
	return json_doc__print(&doc, cli->out);
}

static void describe_event(const struct tracefs_event *event, struct strbuf *out)
{
	const struct tracefs_site *first = event->sites[0];
	const char *separator = " with ";

	if (event->nr_sites == 1)
		site__format_address(first->site, out);
	else
		strbuf__printf(out, "%zu sites", event->nr_sites);
	for (size_t i = 0; i < first->site->nr_args; i++) {
		if (first->args[i].missing)
			continue;
		strbuf__printf(out, "%s%s", separator, first->site->args[i].name);
		separator = " ";
	}
}

static struct error *print_text(struct cli *cli, const struct tracefs_plan *tracefs, bool dry_run)
{
	SCOPED(strbuf) struct strbuf names = {}, description = {};

	array__for_each(event, tracefs->events, tracefs->nr_events) {
		strbuf__truncate(&description, 0);
		describe_event(event, &description);
		text__printf(cli->out, "%s %s:%s (on %s)\n", dry_run ? "Would add" : "Added",
			     event->group, event->name, strbuf__text(&description));
		strbuf__printf(&names, "%s%s:%s", names.len ? "," : "", event->group, event->name);
	}
	text__printf(cli->out, "\nRecord with: perf record -e %s -a sleep 1\n",
		     strbuf__text(&names));
	return strbuf__check(&names) ?: strbuf__check(&description);
}

/* Finds a full disk at once, while the events can still be taken back. */
static struct error *print_events(struct cli *cli, const struct tracefs_plan *tracefs, bool dry_run)
{
	TRY(cli->format == OUTPUT_JSON ? print_json(cli, tracefs, dry_run) :
					 print_text(cli, tracefs, dry_run));
	TRY(output__publish(cli->output));
	if ((fflush(cli->out) || ferror(cli->out)) && errno != EPIPE)
		return error__system(
			errno, "nothing was added, since the list of events cannot be written");
	return NULL;
}

static struct error *add__run(struct cli *cli, void *data)
{
	struct add_options *options = data;
	struct reporter reporter = cli__reporter(cli);
	SCOPED(plan) struct plan *plan = NULL;
	SCOPED(install) struct install install = {};
	SCOPED(fd) int signal_fd = -1;
	struct error *err;

	options->request.finder.shows_plainly = true;
	TRY(request__plan(&options->request, cli, &plan));
	TRY(install__prepare(&install, plan, options->force, &reporter));
	TRY(request__review(&options->request, cli, install.plan, install.tracefs));
	if (options->dry_run)
		return print_events(cli, install.tracefs, true);
	TRY(output__check(cli->output));
	TRY(signals__hold(&signal_fd));
	TRY(install__commit(&install, signal_fd));
	tracefs_plan__note_risks(install.tracefs, cli);
	err = print_events(cli, install.tracefs, false);
	return err ? install__undo(&install, err) : NULL;
}

const struct command add_command = {
	.name = "add",
	.summary = "add lasting events to tracefs, for perf, trace-cmd and others",
	.operands = "SPEC...",
	.max_operands = ANY_NUMBER,
	.description =
		"Adds every event or none. They stay until 'dwprobe del' or a reboot. Needs root.\n"
		"\n" SPEC_HELP,
	.examples = "dwprobe add 'vfs_read count'\n"
		    "dwprobe add -x ./prog 'slow=main.c:17 order->count'\n"
		    "dwprobe add --plan plan.json\n",
	.takes_target = true,
	.formats = TEXT_OR_JSON,
	.options = add_table,
	.options_size = sizeof(struct add_options),
	.run = add__run,
};
