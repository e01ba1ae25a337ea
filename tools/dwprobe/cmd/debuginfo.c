#include "dso/search/search.h"
#include "lib/json.h"
#include "tools/dwprobe/command.h"

/* DWARF if there is any; otherwise the symbols that dwprobe will make do with. */
static const struct attempt *chosen_of(const struct search_report *report)
{
	if (report->dwarf.path)
		return &report->dwarf;
	return report->symbols.path ? &report->symbols : NULL;
}

static void add_origin(struct json object, const struct attempt *attempt)
{
	char code = binary_type__code(attempt->type);

	json__string(object, "type", binary_type__name(attempt->type));
	json__string_len(object, "origin", &code, 1);
	json__string(object, "path", attempt->path);
}

static void add_choice(struct json parent, const char *key, const struct attempt *attempt)
{
	if (attempt->path)
		add_origin(json__object(parent, key), attempt);
	else
		json__null(parent, key);
}

static void add_report(struct json object, struct dso *dso, const struct search_report *report)
{
	struct json tried;

	json__string(object, "name", dso__name(dso));
	json__string(object, "build_id", dso__build_id(dso));
	add_choice(object, "chosen", &report->dwarf);
	add_choice(object, "symbols", &report->symbols);
	tried = json__array(object, "tried");
	vec__for_each(attempt, &report->tried) {
		struct json item = json__object(tried, NULL);

		add_origin(item, attempt);
		json__string(item, "result", search_result__name(attempt->result));
		json__optional_string(item, "detail", attempt->detail);
	}
}

static enum color color_of(enum search_result result)
{
	if (result == SEARCH_DWARF)
		return COLOR_GREEN;
	if (result == SEARCH_MISSING)
		return COLOR_DIM;
	return result == SEARCH_SYMBOLS || result == SEARCH_STRIPPED ? COLOR_RESET : COLOR_YELLOW;
}

static void print_report(struct cli *cli, struct dso *dso, const struct search_report *report)
{
	const struct attempt *chosen = chosen_of(report);

	text__printf(cli->out, "%s, build ID %s\n", dso__name(dso),
		     dso__build_id(dso) ?: "unknown");
	vec__for_each(attempt, &report->tried) {
		cli__set_color(cli, color_of(attempt->result));
		text__printf(cli->out, "  %c %-14s  %-12s  %s\n", binary_type__code(attempt->type),
			     binary_type__name(attempt->type), search_result__name(attempt->result),
			     attempt->path);
		if (attempt->detail)
			text__printf(cli->out, "      %s\n", attempt->detail);
		cli__set_color(cli, COLOR_RESET);
	}
	if (chosen)
		text__printf(cli->out, "%s from %s (origin %c, %s)\n",
			     report->dwarf.path ? "DWARF" : "Only symbols,", chosen->path,
			     binary_type__code(chosen->type), binary_type__name(chosen->type));
}

/* @object is used only for JSON. */
static struct error *show(struct cli *cli, struct dso *dso, struct json object)
{
	const struct search_report *report;

	TRY(dso__search(dso, &report));
	if (cli->format == OUTPUT_JSON)
		add_report(object, dso, report);
	else
		print_report(cli, dso, report);
	return NULL;
}

/* The program's libraries and generated code, or the kernel's modules. */
static struct error *show_others(struct cli *cli, struct target *target, struct json root)
{
	struct json others = json__array(root, "others");
	struct dso *dso = NULL;

	for (size_t index = 1;; index++) {
		SCOPED(error) struct error *err = target__dso(target, index, &dso);

		if (err) {
			cli__warn(cli, "%s", err->message);
			continue;
		}
		if (!dso)
			break;
		TRY(show(cli, dso, json__object(others, NULL)));
	}
	TRY(target__generated_code(target, &dso));
	return dso ? show(cli, dso, json__object(others, NULL)) : NULL;
}

struct debuginfo_options {
	bool all;
};

static struct error *debuginfo__run(struct cli *cli, void *data)
{
	const struct debuginfo_options *options = data;
	SCOPED(target) struct target *target = NULL;
	SCOPED(json_doc) struct json_doc doc = {};
	struct json root = json_doc__root(&doc, JSON_INDENTED);
	SCOPED(error) struct error *unusable = NULL;
	const struct debug_file *file;

	TRY(target__new(&cli->target, &target));
	json__uint(root, "version", 1);
	TRY(show(cli, target__main(target), root));
	if (options->all)
		TRY(show_others(cli, target, root));
	if (cli->format == OUTPUT_JSON)
		TRY(json_doc__print(&doc, cli->out));

	/* The report stands either way, so this is no failure that would discard it. */
	unusable = dso__debug_file(target__main(target), &file);
	if (unusable) {
		fflush(cli->out);
		cli__print_error(cli, unusable);
		cli->status = STATUS_FAILED;
	}
	return NULL;
}

static const struct cli_option debuginfo_table[] = {
	OPT_FLAG(struct debuginfo_options, all, 0, "all",
		 "also a process's libraries and JIT map, or a kernel's modules"),
	{},
};

const struct command debuginfo_command = {
	.name = "debuginfo",
	.summary = "show where debuginfo was looked for, and what was taken",
	.description =
		"Lists each place tried for the target's DWARF and symbols, with what was there.\n"
		"A file is used only if its build ID, or else its debuglink CRC, matches.\n"
		"Exits with 1, and says what to install, if there is no DWARF to use.\n",
	.examples = "dwprobe debuginfo\n"
		    "dwprobe debuginfo -m nf_conntrack\n"
		    "dwprobe debuginfo -x libc --format=json\n"
		    "dwprobe debuginfo -p 1234 --all\n",
	.takes_target = true,
	.formats = TEXT_OR_JSON,
	.options = debuginfo_table,
	.options_size = sizeof(struct debuginfo_options),
	.run = debuginfo__run,
};
