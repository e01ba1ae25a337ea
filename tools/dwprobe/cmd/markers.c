#include <fnmatch.h>
#include <inttypes.h>

#include "lib/json.h"
#include "tools/dwprobe/command.h"
#include "trace/kernel/tracepoints.h"
#include "value/marker-args.h"

static int compare_markers(const void *a, const void *b)
{
	const struct sdt_marker *x = a, *y = b;

	return strcmp(x->provider, y->provider) ?:
		       strcmp(x->name, y->name) ?:
						  COMPARE(x->addr.v, y->addr.v);
}

/* @point is "%sdt_PROVIDER:NAME"; the glob may leave out any of what comes before the name. */
static bool is_wanted(const struct cli *cli, const char *point, const struct sdt_marker *marker)
{
	const char *spellings[] = { point, point + strlen("%"), point + strlen("%sdt_"),
				    marker->name };

	for (size_t i = 0; i < ARRAY_SIZE(spellings) && cli->operands.len; i++) {
		if (!fnmatch(cli->operands.items[0], spellings[i], 0))
			return true;
	}
	return !cli->operands.len;
}

static void add_marker(struct json item, struct dso *dso, const struct sdt_marker *marker,
		       const struct parameter_list *arguments)
{
	struct json list;

	json__string(item, "provider", marker->provider);
	json__string(item, "name", marker->name);
	json__string(item, "path", dso__path(dso));
	json__hex(item, "address", marker->addr.v);
	if (marker->semaphore.v)
		json__hex(item, "semaphore", marker->semaphore.v);
	list = json__array(item, "args");
	vec__for_each(argument, arguments) {
		struct json object = json__object(list, NULL);

		json__string(object, "name", argument->name);
		json__string(object, "type", argument->type->name);
		if (argument->location.kind == LOC_MISSING)
			json__string(object, "unavailable",
				     unavailable__name(argument->location.reason));
	}
}

static void print_marker(struct cli *cli, const char *point, struct dso *dso,
			 const struct sdt_marker *marker, const struct parameter_list *arguments)
{
	text__printf(cli->out, "%s  %s:%#" PRIx64 "  (", point, dso__name(dso), marker->addr.v);
	vec__for_each(argument, arguments)
		text__printf(cli->out, "%s%s %s", argument == arguments->items ? "" : ", ",
			     argument->type->name, argument->name);
	fputs(")\n", cli->out);
}

static struct error *list_markers(struct cli *cli, struct dso *dso, struct json list)
{
	SCOPED(vec) struct marker_list markers = {};
	SCOPED(arena) struct arena arena = {};

	TRY(dso__markers(dso, &markers));
	vec__sort(&markers, compare_markers);
	vec__for_each(marker, &markers) {
		const char *point =
			arena__printf(&arena, "%%sdt_%s:%s", marker->provider, marker->name);
		SCOPED(vec) struct parameter_list arguments = {};

		TRY_ALLOC(point);
		if (!is_wanted(cli, point, marker))
			continue;
		TRY(marker__arguments(dso, marker, &arena, &arguments));
		if (cli->format == OUTPUT_JSON)
			add_marker(json__object(list, NULL), dso, marker, &arguments);
		else
			print_marker(cli, point, dso, marker, &arguments);
	}
	return NULL;
}

static void add_tracepoint(struct json item, const struct tracepoint *tracepoint)
{
	struct json list;

	json__string(item, "provider", tracepoint->group);
	json__string(item, "name", tracepoint->name);
	list = json__array(item, "args");
	array__for_each(field, tracepoint->fields, tracepoint->nr_fields) {
		struct json object = json__object(list, NULL);

		json__string(object, "name", field->name);
		json__string(object, "type", field->type);
		json__flag(object, "array", field->count || field->is_dynamic);
	}
}

static struct error *list_tracepoints(struct cli *cli, struct json list)
{
	const char *glob =
		cli->operands.len ? *cli->operands.items + (**cli->operands.items == '%') : "*";
	const char *colon = strchr(glob, ':');
	SCOPED(vec) struct tracepoint_list found = {};
	SCOPED(arena) struct arena arena = {};
	const char *group = colon ? arena__strndup(&arena, glob, colon - glob) : "*";

	TRY_ALLOC(group);
	TRY(tracepoints__find(group, colon ? colon + 1 : glob, &arena, &found));
	vec__for_each(tracepoint, &found) {
		if (cli->format == OUTPUT_JSON) {
			add_tracepoint(json__object(list, NULL), tracepoint);
			continue;
		}
		text__printf(cli->out, "%%%s:%s  (", tracepoint->group, tracepoint->name);
		array__for_each(field, tracepoint->fields, tracepoint->nr_fields)
			text__printf(cli->out, "%s%s %s%s", field == tracepoint->fields ? "" : ", ",
				     field->type, field->name,
				     field->count || field->is_dynamic ? "[]" : "");
		fputs(")\n", cli->out);
	}
	return NULL;
}

static struct error *markers__run(struct cli *cli, UNUSED void *options)
{
	SCOPED(target) struct target *target = NULL;
	SCOPED(json_doc) struct json_doc doc = {};
	struct json root = json_doc__root(&doc, JSON_INDENTED), list;
	bool has_program = cli->target.exec || cli->target.pid;
	size_t cursor = 0;
	struct dso *dso;

	if (!has_program && (cli->target.vmlinux || cli->target.module))
		return error__new(
			ERR_USAGE,
			"markers are in programs and libraries: use -x or -p, or neither for the running kernel's tracepoints");
	json__uint(root, "version", 1);
	list = json__array(root, "markers");
	TRY(has_program ? target__new(&cli->target, &target) : list_tracepoints(cli, list));
	while (target) {
		TRY(target__next_holding(target, NULL, &cursor, &dso));
		if (!dso)
			break;
		TRY(list_markers(cli, dso, list));
	}
	return cli->format == OUTPUT_JSON ? json_doc__print(&doc, cli->out) : NULL;
}

const struct command markers_command = {
	.name = "markers",
	.summary = "list SDT markers or tracepoints, and their arguments",
	.operands = "[GLOB]",
	.max_operands = 1,
	.description =
		"Lists each place where a program or library has an SDT marker or, without -x and -p,\n"
		"the running kernel's tracepoints. The first word of a line is a probe point. Neither\n"
		"needs debuginfo.\n",
	.examples = "dwprobe markers -x python3\n"
		    "dwprobe markers 'skb:*'\n"
		    "dwprobe markers -p 1234 'gc__*'\n"
		    "dwprobe trace -x python3 '%sdt_python:function__entry file=arg1:string'\n",
	.takes_target = true,
	.formats = TEXT_OR_JSON,
	.run = markers__run,
};
