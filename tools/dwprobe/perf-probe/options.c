/* perf probe's command line. The order of its words counts, and scripts read its complaints. */
#include <getopt.h>
#include <string.h>

#include "lib/file.h"
#include "lib/path.h"
#include "tools/dwprobe/perf-probe/perf-probe.h"
#include "tools/dwprobe/request.h"

#define DEFAULT_MAX_PROBES 128
#define NEGATION "no-"

/* A value in brackets may be left out. */
#define OPT_ACTION(...) OPT_STRING(struct perf_options, value, __VA_ARGS__)
#define OPT_TARGET(field, ...) OPT_STRING(struct perf_options, target.field, __VA_ARGS__)
#define OPT_SWITCH(...) OPT_FLAG(struct perf_options, __VA_ARGS__)

static const struct cli_option action_table[] = {
	OPT_ACTION(PERF_ADD, "add", "SPEC", "add an event; bare words are joined into one more"),
	OPT_ACTION(PERF_DEFINE, "definition", "SPEC", "print its tracefs lines instead"),
	OPT_ACTION(PERF_DELETE, "del", "EVENTS", "remove the events that pass this filter"),
	OPT_ACTION(PERF_LIST, "list", "[EVENTS]", "show the events"),
	OPT_ACTION(PERF_LINES, "line", "RANGE",
		   "show source, numbering the lines that can be probed"),
	OPT_ACTION(PERF_VARS, "vars", "POINT", "show the variables that can be read there"),
	OPT_ACTION(PERF_FUNCS, "funcs", "[FUNCS]", "list the functions that pass this filter"),
	{},
};

static const struct cli_option target_table[] = {
	OPT_TARGET(vmlinux, 'k', "vmlinux", "FILE", "a kernel image with debuginfo"),
	OPT_TARGET(module, 'm', "module", "MODULE", "the module of the specs that follow"),
	OPT_TARGET(exec, 'x', "exec", "FILE", "the program or library of the specs that follow"),
	OPT_TARGET(source_dir, 's', "source", "DIR", "where the sources are"),
	OPT_TARGET(symfs, 0, "symfs", "DIR", "try absolute paths under this root first"),
	OPT_PID(struct perf_options, target_ns, 0, "target-ns", "PID",
		"find the -x file as this process would"),
	{},
};

const struct cli_option perf_option_table[] = {
	{ .kind = OPTION_GROUP, .group = action_table, .help = "Actions" },
	{ .kind = OPTION_GROUP, .group = target_table, .help = "Target" },
	OPT_SWITCH(force, 'f', "force", "where a name is in use, take NAME_1, NAME_2..."),
	OPT_SWITCH(dry_run, 'n', "dry-run", "check and report, but change nothing"),
	OPT_COUNT(struct perf_options, max_probes, 0, "max-probes", "N",
		  "fail if a spec has more sites (default: 128)"),
	OPT_SWITCH(no_inlines, 0, "no-inlines", "leave out inlined copies"),
	OPT_SWITCH(uretprobes, 0, "uretprobe", URETPROBE_HELP),
	OPT_SWITCH(cache, 0, "cache", "also cache what -a or -D gives; make -l and -d act on that"),
	OPT_SWITCH(bootconfig, 0, "bootconfig", "with -D, print boot-time tracing options"),
	OPT_SWITCH(externs, 0, "externs", "with -V, also the globals that the file declares"),
	OPT_SWITCH(range, 0, "range", "with -V, also where each variable can be read"),
	OPT_STRING(struct perf_options, filter, 0, "filter", "FILTER",
		   "the names that -V and -F show"),
	OPT_SWITCH(demangle, 0, "demangle", "demangle a program's names, unless --no-demangle"),
	OPT_SWITCH(demangle_kernel, 0, "demangle-kernel", "demangle the kernel's too"),
	OPT_SWITCH(verbose, 'v', "verbose", "name the files used, and give advice"),
	OPT_SWITCH(quiet, 'q', "quiet", "print nothing on stderr"),
	OPT_SWITCH(help, 'h', "help", "show this help"),
	{},
};

/* What getopt_long() answers for a long option: one of these, plus its index. */
enum {
	KEY_LONG = 0x100,
	KEY_NEGATED = 0x200,
	KEY_INDEX = 0xff,
};

struct perf_parser {
	struct perf_options *options;
	const struct option_set *set;
	struct arena *arena;
	const char *action_spelling;
	bool target_is_used; /* by a request, since the last -x or -m */
};

static bool value_is_optional(const struct cli_option *option)
{
	return option->value_name && *option->value_name == '[';
}

static const struct bound_option *perf_parser__find(const struct perf_parser *parser, int key)
{
	if (key >= KEY_LONG)
		return &parser->set->items[key & KEY_INDEX];
	vec__for_each(bound, parser->set) {
		if (key && bound->option->letter == key)
			return bound;
	}
	return NULL;
}

static const char *perf_parser__spell(const struct perf_parser *parser, int key)
{
	const char *text = key >= KEY_LONG ?
				   arena__printf(parser->arena, "option `%s'",
						 perf_parser__find(parser, key)->option->name) :
				   arena__printf(parser->arena, "switch `%c'", key);

	return text ?: "an option";
}

static struct error *perf_parser__request(struct perf_parser *parser, enum perf_action action,
					  const char *spelling, const char *text)
{
	struct perf_options *options = parser->options;

	if (options->action && options->action != action)
		return error__new(ERR_USAGE, "%s cannot be used with %s", spelling,
				  parser->action_spelling);
	options->action = action;
	parser->action_spelling = spelling;
	parser->target_is_used = true;
	return vec__push(&options->requests, (struct perf_request){ text, options->target.exec,
								    options->target.module });
}

static struct error *perf_parser__store(struct perf_parser *parser, int key, const char *value)
{
	const struct bound_option *bound = perf_parser__find(parser, key);
	struct perf_options *options = parser->options;

	if (bound->field == &options->value)
		return perf_parser__request(parser, bound->option->letter,
					    perf_parser__spell(parser, key), value);
	if (bound->field == &options->target.exec || bound->field == &options->target.module) {
		options->target.exec = options->target.module = NULL;
		parser->target_is_used = false;
	}
	if (bound->option->kind == OPTION_FLAG) {
		*(bool *)bound->field = key < KEY_NEGATED;
		return NULL;
	}
	/* The last value wins. */
	if (bound->option->kind == OPTION_STRING)
		*(const char **)bound->field = NULL;
	return bound_option__store(bound, value);
}

static struct error *perf_parser__describe(const struct perf_parser *parser, struct option *longs,
					   struct strbuf *letters)
{
	/* Options end at the first bare word, so that "-8(%bp)" can be one. */
	strbuf__puts(letters, "+:");
	for (int i = 0; i < (int)parser->set->len; i++) {
		const struct cli_option *option = parser->set->items[i].option;
		int nr_colons =
			value_is_optional(option) ? optional_argument : option->kind != OPTION_FLAG;
		const char *negated;

		*longs++ = (struct option){ option->name, nr_colons, NULL, KEY_LONG + i };
		if (option->letter)
			strbuf__printf(letters, "%c%.*s", option->letter, nr_colons, "::");
		if (option->kind != OPTION_FLAG)
			continue;
		TRY_ALLOC(negated = starts_with(option->name, NEGATION) ?
					    option->name + strlen(NEGATION) :
					    arena__printf(parser->arena, NEGATION "%s",
							  option->name));
		*longs++ = (struct option){ negated, no_argument, NULL, KEY_NEGATED + i };
	}
	return strbuf__check(letters);
}

static struct error *perf_parser__refusal(const struct perf_parser *parser, int key,
					  const char *word)
{
	if (key == ':')
		return error__new(ERR_USAGE, "%s requires a value",
				  perf_parser__spell(parser, optopt));
	if (optopt >= KEY_LONG)
		return error__new(ERR_USAGE, "%s takes no value",
				  perf_parser__spell(parser, optopt));
	if (optopt)
		return error__new(ERR_USAGE, "unknown %s", perf_parser__spell(parser, optopt));
	return error__new(ERR_USAGE, "unknown option `%s'", word + strspn(word, "-"));
}

static struct error *perf_parser__options(struct perf_parser *parser, int argc, char **argv)
{
	struct option *longs = arena__array(parser->arena, struct option, 2 * parser->set->len + 1);
	SCOPED(strbuf) struct strbuf letters = {};
	int key;

	TRY_ALLOC(longs);
	TRY(perf_parser__describe(parser, longs, &letters));
	while ((key = getopt_long(argc, argv, letters.text, longs, NULL)) != -1) {
		const struct bound_option *bound = perf_parser__find(parser, key);
		const char *value = optarg;

		if (!bound)
			return perf_parser__refusal(parser, key, argv[optind - 1]);
		/* In "-lv", getopt has taken the "v" for the value, as perf does. */
		if (!value && value_is_optional(bound->option) && optind < argc &&
		    *argv[optind] != '-')
			value = argv[optind++];
		TRY(perf_parser__store(parser, key, value));
	}
	return NULL;
}

static bool names_module(const char *path)
{
	return ends_with(path, ".ko") || strstr(path__base(path), ".ko.");
}

static struct error *perf_parser__bare_words(struct perf_parser *parser, char **words)
{
	struct target_options *target = &parser->options->target;
	SCOPED(strbuf) struct strbuf spec = {};
	const char *text;

	if (*words && **words == '/' && !target->exec && !target->module &&
	    file__is_regular(*words)) {
		*(names_module(*words) ? &target->module : &target->exec) = *words;
		parser->target_is_used = false;
		words++;
	}
	if (!*words)
		return NULL;
	for (; *words; words++)
		strbuf__printf(&spec, "%s%s", spec.len ? " " : "", *words);
	TRY_ALLOC(text = strbuf__save(&spec, parser->arena));
	return perf_parser__request(parser, PERF_ADD, "a bare spec, which means --add,", text);
}

/* A -x or -m at the end is for the requests that had none. */
static struct error *perf_parser__apply_last_target(const struct perf_parser *parser)
{
	struct perf_options *options = parser->options;

	if (parser->target_is_used || (!options->target.exec && !options->target.module))
		return NULL;
	vec__for_each(request, &options->requests) {
		if (request->exec || request->module)
			return error__new(ERR_USAGE,
					  "-x and -m go before the specs that they are for");
		request->exec = options->target.exec;
		request->module = options->target.module;
	}
	return NULL;
}

struct error *perf_options__parse(struct perf_options *options, const struct option_set *set,
				  int argc, char **argv, struct arena *arena)
{
	struct perf_parser parser = { options, set, arena, NULL, false };

	options->max_probes = DEFAULT_MAX_PROBES;
	options->demangle = true;
	TRY(perf_parser__options(&parser, argc, argv));
	TRY(perf_parser__bare_words(&parser, argv + optind));
	return perf_parser__apply_last_target(&parser);
}
