#include <fnmatch.h>

#include "dso/demangle.h"
#include "dwarf/index.h"
#include "lib/json.h"
#include "probe/spec.h"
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

struct function_row {
	const char *name, *binary;
	size_t binary_number;
	size_t nr_bodies, nr_inlined, nr_symbols;
};

struct function_listing {
	const struct funcs_options *options;
	struct arena arena;
	VEC(struct function_row) rows;

	/* The binary at hand. */
	size_t binary_number;
	struct dso *dso;
	struct debuginfo *debuginfo; /* or NULL */
};

static void function_listing__cleanup(struct function_listing *listing)
{
	debuginfo__delete(listing->debuginfo);
	vec__cleanup(&listing->rows);
	arena__cleanup(&listing->arena);
}

static struct error *function_listing__add(struct function_listing *listing,
					   struct function_row row)
{
	TRY_ALLOC(row.name = arena__strdup(&listing->arena, row.name));
	row.binary = dso__name(listing->dso);
	row.binary_number = listing->binary_number;
	return vec__push(&listing->rows, row);
}

/* Where DWARF describes the code, its name stands for the mangled one. */
static struct error *function_listing__add_demangled(struct function_listing *listing,
						     const struct symbol *symbol)
{
	SCOPED(vec) struct die_list bodies = {};
	SCOPED(strbuf) struct strbuf name = {};

	if (listing->debuginfo)
		TRY(index__bodies_at(listing->debuginfo, symbol->addr, &bodies));
	if (bodies.len || !demangle(symbol->name, DEMANGLE_NAME, &name))
		return strbuf__check(&name);
	return function_listing__add(listing, (struct function_row){ name.text, .nr_symbols = 1 });
}

static struct error *function_listing__add_symbols(struct function_listing *listing,
						   const char *glob)
{
	bool keeps_mangled = listing->options->mangled || is_mangled(glob);
	SCOPED(vec) struct symbol_list symbols = {};
	SCOPED(strbuf) struct strbuf unused = {};

	TRY(dso__functions_matching(listing->dso, glob, &symbols));
	vec__for_each(symbol, &symbols) {
		if (keeps_mangled || !demangle(symbol->name, DEMANGLE_NAME, &unused))
			TRY(function_listing__add(
				listing, (struct function_row){ symbol->name, .nr_symbols = 1 }));
	}
	symbols.len = 0;
	TRY(index__find_mangled_symbols(listing->dso, glob, &symbols));
	vec__for_each(symbol, &symbols) {
		if (!listing->options->mangled)
			TRY(function_listing__add_demangled(listing, symbol));
		else if (fnmatch(glob, symbol->name, 0))
			TRY(function_listing__add(
				listing, (struct function_row){ symbol->name, .nr_symbols = 1 }));
	}
	return NULL;
}

static struct error *function_listing__add_matches(struct function_listing *listing,
						   const char *glob)
{
	SCOPED(vec) struct summary_list summaries = {};

	if (listing->debuginfo)
		TRY(index__list_functions(listing->debuginfo, glob, &summaries));
	vec__for_each(summary, &summaries) {
		if (listing->options->mangled && strstr(summary->name, "::"))
			continue;
		TRY(function_listing__add(
			listing,
			(struct function_row){ summary->name, .nr_bodies = summary->nr_bodies,
					       .nr_inlined = summary->nr_inlined }));
	}
	return function_listing__add_symbols(listing, glob);
}

static struct error *function_listing__search(struct function_listing *listing, struct cli *cli,
					      const char *glob)
{
	SCOPED(error) struct error *err = NULL;
	size_t known = listing->rows.len;

	debuginfo__delete(TAKE(listing->debuginfo));
	err = debuginfo__new(listing->dso, &listing->debuginfo);
	if (err && err->kind != ERR_NO_DEBUGINFO)
		return TAKE(err);
	TRY(function_listing__add_matches(listing, glob));
	if (err && (listing->binary_number == 0 || listing->rows.len > known))
		cli__note(
			cli,
			"%s has no DWARF, so inlined functions are missing; 'dwprobe debuginfo' says more",
			dso__name(listing->dso));
	return NULL;
}

static int compare_rows(const void *a, const void *b)
{
	const struct function_row *x = a, *y = b;

	return strcmp(x->name, y->name) ?: COMPARE(x->binary_number, y->binary_number);
}

/* Leaves one row for each name in each binary. */
static void function_listing__merge(struct function_listing *listing)
{
	struct function_row *kept = NULL;

	vec__sort(&listing->rows, compare_rows);
	vec__for_each(row, &listing->rows) {
		if (kept && compare_rows(kept, row) == 0) {
			kept->nr_bodies += row->nr_bodies;
			kept->nr_inlined += row->nr_inlined;
			kept->nr_symbols += row->nr_symbols;
		} else {
			kept = kept ? kept + 1 : listing->rows.items;
			*kept = *row;
		}
	}
	listing->rows.len = kept ? kept + 1 - listing->rows.items : 0;
}

/* Without DWARF, each symbol is a body. */
static size_t function_row__bodies(const struct function_row *row)
{
	return row->nr_bodies ?: row->nr_symbols;
}

static struct error *function_listing__print(const struct function_listing *listing, FILE *out)
{
	SCOPED(strbuf) struct strbuf spec = {};
	const char *previous = "";

	if (listing->options->counts && listing->rows.len)
		fprintf(out, "%6s %7s  %-16s %s\n", "BODIES", "INLINED", "BINARY", "FUNCTION");
	vec__for_each(row, &listing->rows) {
		if (listing->options->counts)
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
	struct json root = json_doc__root(&doc), functions;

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
	return strbuf__check(&spec) ?: json_doc__print(&doc, JSON_INDENTED, out);
}

static struct error *run_funcs(struct cli *cli, void *options)
{
	SCOPED(target) struct target *target = NULL;
	SCOPED(function_listing) struct function_listing listing = { .options = options };
	const char *glob = cli->operands.len ? cli->operands.items[0] : "*";

	TRY(target__new(&cli->target, &target));
	for (size_t cursor = 0; listing.options->all || !listing.rows.len;
	     listing.binary_number++) {
		TRY(target__next_holding(target, glob, &cursor, &listing.dso));
		if (!listing.dso)
			break;
		TRY(function_listing__search(&listing, cli, glob));
	}
	function_listing__merge(&listing);
	if (cli->format == OUTPUT_JSON)
		return function_listing__print_json(&listing, cli->out);
	return function_listing__print(&listing, cli->out);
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
	.run = run_funcs,
};
