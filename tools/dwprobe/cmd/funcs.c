#include "lib/json.h"
#include "probe/report/function-listing.h"
#include "probe/spec/spec.h"
#include "tools/dwprobe/command.h"

struct funcs_options {
	bool all;
	bool counts;
	bool mangled;
};

static const struct cli_option funcs_table[] = {
	OPT_FLAG(struct funcs_options, all, 'a', "all",
		 "go on to every module or library after the first match"),
	OPT_FLAG(struct funcs_options, counts, 'l', "long",
		 "show how many copies each has, and where"),
	OPT_FLAG(struct funcs_options, mangled, 0, "no-demangle",
		 "list the C++ and Rust symbols as they are mangled"),
	{},
};

static struct error *function_listing__print(const struct function_listing *listing, bool counts,
					     FILE *out)
{
	SCOPED(strbuf) struct strbuf spec = {};
	const char *previous = "";

	if (counts && listing->rows.len)
		fprintf(out, "%6s %7s  %-16s %s\n", "BODIES", "INLINED", "BINARY", "FUNCTION");
	vec__for_each(row, &listing->rows) {
		if (counts)
			text__printf(out, "%6zu %7zu  %-16s ", function_row__bodies(row),
				     row->nr_inlined, row->binary);
		else if (strcmp(previous, row->name) == 0)
			continue;
		previous = row->name;
		strbuf__truncate(&spec, 0);
		probe_spec__print_function(row->name, &spec);
		text__put(out, strbuf__text(&spec));
		fputc('\n', out);
	}
	return strbuf__check(&spec);
}

static struct error *function_listing__print_json(const struct function_listing *listing, FILE *out)
{
	SCOPED(json_doc) struct json_doc doc = {};
	SCOPED(strbuf) struct strbuf spec = {};
	struct json root = json_doc__root(&doc, JSON_INDENTED), functions;

	json__int(root, "version", 1);
	functions = json__array(root, "functions");
	vec__for_each(row, &listing->rows) {
		struct json function = json__object(functions, NULL);

		strbuf__truncate(&spec, 0);
		probe_spec__print_function(row->name, &spec);
		json__string(function, "name", row->name);
		json__string(function, "spec", strbuf__text(&spec));
		json__string(function, "binary", row->binary);
		json__uint(function, "bodies", function_row__bodies(row));
		json__uint(function, "inlined", row->nr_inlined);
	}
	return strbuf__check(&spec) ?: json_doc__print(&doc, out);
}

static struct error *funcs__run(struct cli *cli, void *data)
{
	const struct funcs_options *options = data;
	SCOPED(target) struct target *target = NULL;
	SCOPED(function_listing)
	struct function_listing listing = { .all = options->all, .mangled = options->mangled };
	const char *glob = cli->operands.len ? cli->operands.items[0] : "*";

	TRY(target__new(&cli->target, &target));
	TRY(function_listing__fill(&listing, target, glob));
	if (cli->format == OUTPUT_JSON)
		return function_listing__print_json(&listing, cli->out);
	return function_listing__print(&listing, options->counts, cli->out);
}

const struct command funcs_command = {
	.name = "funcs",
	.summary = "list the functions that can be probed, inlined ones too",
	.operands = "[GLOB]",
	.max_operands = 1,
	.description =
		"Prints one name a line, spelt as a spec takes it. Names come from DWARF and from the\n"
		"symbol table. Like a spec, the search ends at the first binary that has a match.\n",
	.examples = "dwprobe funcs 'pskb_may_pull*'\n"
		    "dwprobe funcs -x ./prog --long 'Store::*'\n"
		    "dwprobe funcs -p 1234 --all '*alloc'\n",
	.takes_target = true,
	.formats = TEXT_OR_JSON,
	.options = funcs_table,
	.options_size = sizeof(struct funcs_options),
	.run = funcs__run,
};
