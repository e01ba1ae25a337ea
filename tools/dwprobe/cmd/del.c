#include "lib/json.h"
#include "lib/suggest.h"
#include "tools/dwprobe/command.h"
#include "tools/dwprobe/signals.h"
#include "trace/events/install.h"
#include "trace/events/lease.h"

struct del_options {
	bool dry_run;
};

static const struct cli_option del_table[] = {
	OPT_FLAG(struct del_options, dry_run, 'n', "dry-run", "show what would be removed"),
	{},
};

static struct error *no_such_event(const struct installed *installed, const char *pattern)
{
	const char *group_end = strpbrk(pattern, ":/");
	struct suggestions near = { .wanted = group_end ? group_end + 1 : pattern };

	vec__for_each(event, &installed->events) {
		if (installed_event__matches(event, pattern, IN_ANY_GROUP) &&
		    !lease__is_name(event->group))
			return error__hint(
				error__new(ERR_NOT_FOUND,
					   "no event matches '%s' in dwprobe's own groups",
					   pattern),
				"to remove one of another group, name it: %s:%s", event->group,
				event->name);
		suggestions__offer(&near, event->name);
	}
	return error__hint(suggestions__hint(&near, error__new(ERR_NOT_FOUND,
							       "no event matches '%s'", pattern)),
			   "'dwprobe list' shows the events");
}

static bool selects_any(const struct event_selection *selection, const char *pattern)
{
	vec__for_each(event, selection)
		if (installed_event__matches(*event, pattern, IN_DEFAULT_GROUPS))
			return true;
	return false;
}

static struct error *print_removed(struct cli *cli, const struct event_selection *selection,
				   bool dry_run)
{
	SCOPED(json_doc) struct json_doc doc = {};
	struct json root = json_doc__root(&doc, JSON_INDENTED), events;

	if (cli->format != OUTPUT_JSON) {
		vec__for_each(event, selection)
			text__printf(cli->out, "%s %s:%s\n", dry_run ? "Would remove" : "Removed",
				     (*event)->group, (*event)->name);
		return NULL;
	}
	json__int(root, "version", 1);
	json__bool(root, "dry_run", dry_run);
	events = json__array(root, "events");
	vec__for_each(event, selection) {
		struct json object = json__object(events, NULL);

		json__string(object, "group", (*event)->group);
		json__string(object, "event", (*event)->name);
	}
	return json_doc__print(&doc, cli->out);
}

static struct error *del__run(struct cli *cli, void *data)
{
	const struct del_options *options = data;
	struct reporter reporter = cli__reporter(cli);
	SCOPED(installed) struct installed installed = {};
	SCOPED(vec) struct event_selection selection = {};
	SCOPED(fd) int lock_fd = -1, signal_fd = -1;
	size_t nr_swept;

	TRY(tracefs__check_access());
	TRY(lease__lock_events(&lock_fd));
	TRY(signals__hold(&signal_fd));
	nr_swept = options->dry_run ? 0 : lease__sweep(&reporter);
	TRY(installed__read(&installed));
	if (cli->operands.len)
		TRY(installed__select(&installed, &cli->operands, IN_DEFAULT_GROUPS, &selection));
	/* A pattern that matches nothing now may have been meant for the leftovers. */
	vec__for_each(pattern, &cli->operands)
		if (!selects_any(&selection, *pattern) && !(nr_swept && strchr(*pattern, '*')))
			return no_such_event(&installed, *pattern);
	if (!cli->operands.len && !nr_swept)
		return error__new(ERR_USAGE, "name the events to remove; no killed run left any");
	TRY(output__check(cli->output));
	TRY(uninstall(&selection, options->dry_run, &reporter));
	return print_removed(cli, &selection, options->dry_run);
}

const struct command del_command = {
	.name = "del",
	.summary = "remove events from tracefs",
	.operands = "[GROUP:]GLOB...",
	.max_operands = ANY_NUMBER,
	.description =
		"Removes every matching kprobe and uprobe event; or none, if one is in use. Without GROUP\n"
		"it looks in probe, probe_* and sdt_*. NAME also takes the NAME__2 that was added with it.\n",
	.examples = "dwprobe del vfs_read\n"
		    "dwprobe del 'probe_libc:*'\n",
	.formats = TEXT_OR_JSON,
	.options = del_table,
	.options_size = sizeof(struct del_options),
	.run = del__run,
};
