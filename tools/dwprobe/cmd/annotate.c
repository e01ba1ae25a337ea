#include <langinfo.h>
#include <locale.h>

#include "annotate/display/print.h"
#include "annotate/html/html.h"
#include "annotate/samples/hottest.h"
#include "lib/file.h"
#include "probe/spec/spec.h"
#include "tools/dwprobe/command.h"
#include "tools/dwprobe/live-counts.h"

#define DEFAULT_RECORDING "perf.data"
#define MAX_TRIED_FUNCTIONS 50

enum color_mode {
	COLOR_AUTO,
	COLOR_ALWAYS,
	COLOR_NEVER,
};

struct annotate_options {
	struct inputs inputs;
	struct samples_options samples;
	struct tracing tracing;
	struct display_options display;
	const char *symbol, *input, *hits, *percent_limit, *prefix;
	const char *prefix_strip, *objdump, *addr2line; /* ignored */
	enum color_mode color;
	bool live, stdio, stdio2, tui, show_samples, show_period;
	bool ignored;
};

static const char *const color_names[] = { "auto", "always", "never", NULL };
static const char *const syntax_names[] = { [SYNTAX_ATT] = "att", [SYNTAX_INTEL] = "intel", NULL };

#define FLAG(...) OPT_FLAG(struct annotate_options, __VA_ARGS__)
#define STRING(...) OPT_STRING(struct annotate_options, __VA_ARGS__)

static const struct cli_option counts_table[] = {
	STRING(input, 'i', "input", "FILE",
	       "counts from perf.data, or from saved 'trace --format=json' output"),
	STRING(hits, 0, "hits", "FILE", "counts from saved trace output; - is stdin"),
	FLAG(live, 0, "live", "count each basic block with probes; needs root"),
	STRING(samples.cpus, 'C', "cpu", "LIST", "only samples taken on these CPUs: 0,2-3"),
	STRING(samples.binaries, 'd', "dsos", "LIST", "only these binaries of the recording"),
	FLAG(show_samples, 'n', "show-nr-samples", "show numbers of samples, not percentages"),
	FLAG(show_period, 0, "show-total-period", "show sums of periods, not percentages"),
	OPT_CHOICE(struct annotate_options, display.percent_type, "percent-type",
		   percent_type_names, "what percentages are of"),
	STRING(percent_limit, 0, "percent-limit", "N",
	       "leave out functions below N percent of the recording"),
	{},
};

static const struct cli_option display_table[] = {
	FLAG(stdio, 0, "stdio", "print text with addresses (the default, except on a terminal)"),
	FLAG(stdio2, 0, "stdio2", "print compact text, with offsets only"),
	FLAG(tui, 0, "tui", "browse (the default on a terminal, except with a COMMAND)"),
	OPT_CHOICE(struct annotate_options, color, "stdio-color", color_names, "colour the text"),
	FLAG(display.hide_source, 0, "no-source", "show the instructions alone"),
	FLAG(display.source_alone, 0, "source-only", "show the source alone, with counts per line"),
	FLAG(display.hide_variables, 0, "no-vars", "leave out where the variables are"),
	FLAG(display.hot_locations, 'l', "print-line", "name the source line of hot instructions"),
	FLAG(display.full_paths, 'P', "full-paths", "do not shorten the names of source files"),
	FLAG(display.bytes, 0, "asm-raw", "show the machine code"),
	{ .kind = OPTION_CHOICE,
	  .letter = 'M',
	  .name = "disassembler-style",
	  .choices = syntax_names,
	  .help = "the syntax on x86",
	  .offset = offsetof(struct annotate_options, inputs.annotation.syntax) },
	FLAG(inputs.annotation.no_demangle, 0, "no-demangle",
	     "show symbols as the linker has them"),
	{},
};

static const struct cli_option perf_table[] = {
	STRING(symbol, 0, "symbol", "FUNC", "the same as the operand"),
	STRING(prefix, 0, "prefix", "DIR", "the same as -s"),
	STRING(prefix_strip, 0, "prefix-strip", "N", "ignored: -s finds how much to strip"),
	FLAG(ignored, 0, "group", "ignored: all events are shown side by side"),
	FLAG(ignored, 0, "demangle", "ignored: it is the default"),
	FLAG(ignored, 'f', "force", "ignored: a recording may belong to anyone"),
	STRING(objdump, 0, "objdump", "PATH", "ignored: no other program is run"),
	STRING(addr2line, 0, "addr2line", "PATH", "ignored likewise"),
	{},
};

static const struct cli_option annotate_table[] = {
	OPT_LIST(struct annotate_options, inputs.probes, 0, "probe", "SPEC",
		 "mark the sites of this spec, with what they fetch"),
	STRING(inputs.annotation.in_caller, 0, "in", "CALLER",
	       "only copies with this function (a glob) in their inline chain"),
	FLAG(inputs.annotation.no_inlines, 0, "no-inlines", "leave out inlined copies"),
	{ .kind = OPTION_GROUP, .group = counts_table, .help = "Counts" },
	OPT_GROUP(struct annotate_options, tracing, tracing_options, "With --live"),
	{ .kind = OPTION_GROUP, .group = display_table, .help = "View" },
	{ .kind = OPTION_GROUP, .group = perf_table, .help = "As in perf annotate" },
	{},
};

/* One run of the command. */
struct job {
	struct cli *cli;
	struct annotate_options *options;
	const char *function;
	double percent_limit;
	bool browses;
	struct browser_options browser;
	struct hottest hottest;
	struct arena arena;
};

static void job__cleanup(struct job *job)
{
	samples__delete(job->options->inputs.samples);
	hits__delete(job->options->inputs.hits);
	vec__cleanup(&job->browser.tour);
	hottest__cleanup(&job->hottest);
	arena__cleanup(&job->arena);
}

static struct error *job__check_usage(const struct job *job)
{
	const struct annotate_options *options = job->options;
	const struct tracing *tracing = &options->tracing;
	const struct cli *cli = job->cli;

	if (options->stdio + options->stdio2 + options->tui + (cli->format != OUTPUT_TEXT) > 1)
		return error__new(ERR_USAGE, "choose one of --stdio, --stdio2, --tui and --format");
	if (options->display.hide_source && options->display.source_alone)
		return error__new(ERR_USAGE, "choose one of --no-source and --source-only");
	if (options->show_samples && options->show_period)
		return error__new(ERR_USAGE, "choose one of -n and --show-total-period");
	if (!options->live && (cli->child || tracing__is_given(tracing)))
		return error__new(ERR_USAGE, "%s needs --live",
				  cli->child ? "a command after --" : "an option for tracing");
	if (options->symbol && cli->operands.len)
		return error__new(ERR_USAGE,
				  "give the function once: as an operand, or with --symbol");
	if (!job->function && (options->live || options->hits || cli->format == OUTPUT_HTML ||
			       (!options->input && !file__is_regular(DEFAULT_RECORDING))))
		return error__new(
			ERR_USAGE,
			"annotate needs FUNC, or a perf.data to list the hottest functions of");
	return NULL;
}

static struct error *job__read_limit(struct job *job)
{
	const char *text = job->options->percent_limit;
	char *end;

	if (!text)
		return NULL;
	job->percent_limit = strtod(text, &end);
	if (end > text && !*end && job->percent_limit >= 0 && job->percent_limit <= 100)
		return NULL;
	return error__new(ERR_USAGE, "--percent-limit takes a number from 0 to 100, not '%s'",
			  text);
}

static void job__choose_display(struct job *job)
{
	struct annotate_options *options = job->options;
	struct display_options *display = &options->display;
	const char *term = getenv("TERM");
	struct cli *cli = job->cli;

	job->browses = options->tui ||
		       (job->function && !options->stdio && !options->stdio2 &&
			!cli->format_given && !cli->child && isatty(STDIN_FILENO) &&
			isatty(cli->output->fd) && term && *term && strcmp(term, "dumb") != 0);
	if (options->color != COLOR_AUTO)
		cli->color = options->color == COLOR_ALWAYS;
	setlocale(LC_CTYPE, "");
	display->ascii = strcmp(nl_langinfo(CODESET), "UTF-8") != 0;
	display->addresses = !options->stdio2 && !job->browses;
	if (options->show_samples || options->show_period)
		display->column = options->show_samples ? COLUMN_SAMPLES : COLUMN_PERIOD;
	job->browser.display = *display;
	job->browser.color = options->color == COLOR_ALWAYS ||
			     (options->color == COLOR_AUTO && !(getenv("NO_COLOR") ?: "")[0]);
}

static struct error *job__load_inputs(struct job *job)
{
	struct annotate_options *options = job->options;
	const char *recording = options->input ?: (job->function ? NULL : DEFAULT_RECORDING);
	struct inputs *inputs = &options->inputs;

	inputs->target = tracing__target(job->cli);
	inputs->target.source_dir = inputs->target.source_dir ?: options->prefix;
	if (recording && !options->hits && hits__recognise(recording)) {
		options->hits = TAKE(recording);
		if (!job->function)
			return error__new(ERR_USAGE, "%s is a trace, so annotate needs FUNC",
					  options->hits);
	}
	if (!recording && (options->samples.cpus || options->samples.binaries))
		return error__new(ERR_USAGE,
				  "-C and -d choose among samples, so they need a perf.data");
	if (options->hits)
		TRY(hits__load(options->hits, &inputs->hits));
	options->samples.reporter = cli__reporter(job->cli);
	return recording ? samples__load(recording, &options->samples, &inputs->samples) : NULL;
}

static struct error *job__find_hottest(struct job *job)
{
	const struct inputs *inputs = &job->options->inputs;
	struct hottest_options options = { inputs->target, job->options->display.percent_type,
					   job->percent_limit, inputs->annotation.no_demangle };

	return hottest__find(&job->hottest, inputs->samples, &options);
}

static struct error *job__plan_tour(struct job *job)
{
	vec__for_each(hot, &job->hottest.functions) {
		SCOPED(strbuf) struct strbuf name = {};
		const char *saved;

		if (!hot->symbol)
			continue;
		probe_spec__print_function(hot->symbol, &name);
		TRY_ALLOC(saved = strbuf__save(&name, &job->arena));
		TRY(vec__push(&job->browser.tour, saved));
	}
	return NULL;
}

static bool job__is_below_limit(const struct job *job, const struct annotation *annotation)
{
	bool by_hits = job->options->display.percent_type >= PERCENT_LOCAL_HITS;

	vec__for_each(event, &annotation->events) {
		uint64_t part = by_hits ? event->local.samples : event->local.period;
		uint64_t whole = by_hits ? event->global.samples : event->global.period;

		if (100.0 * (double)part >= job->percent_limit * (double)whole)
			return false;
	}
	return annotation->events.len;
}

static struct error *job__print(const struct job *job, const struct subject *subject)
{
	const struct display_options *display = &job->options->display;
	struct annotation *annotation = subject->annotation;
	SCOPED(trace_words) struct trace_words words = {};
	struct cli *cli = job->cli;

	vec__for_each(note, &annotation->notes)
		cli__note(cli, "%s", *note);
	if (cli->format == OUTPUT_JSON)
		return annotation__print_json(annotation, !display->hide_variables, cli->out);
	if (cli->format == OUTPUT_HTML)
		return subject__spell_options(subject, cli->options, &words) ?:
			       annotation__print_html(annotation, display->percent_type, &words,
						      cli->out);
	if (!job__is_below_limit(job, annotation))
		return annotation__print_text(annotation, display, cli->color, cli->out);
	cli__note(cli, "%s is below --percent-limit", annotation->function);
	return NULL;
}

/* A tour starts on the hottest function whose binary is at hand. */
static struct error *job__open(struct job *job, struct subject **ret)
{
	SCOPED(error) struct error *first = NULL;

	if (job->function)
		return subject__new(&job->options->inputs, job->function, ret);
	vec__for_each(function, &job->browser.tour) {
		SCOPED(error)
		struct error *err = subject__new(&job->options->inputs, *function, ret);

		if (!err)
			return first ? annotation__note((*ret)->annotation,
							"hotter functions cannot be shown: %s",
							first->message) :
				       NULL;
		first = first ?: TAKE(err);
		if (++job->browser.first_stop == MAX_TRIED_FUNCTIONS)
			break;
	}
	return TAKE(first) ?: error__new(ERR_NOT_FOUND, "no sample lies in a known function");
}

static struct error *job__show(struct job *job)
{
	struct annotate_options *options = job->options;
	SCOPED(subject) struct subject *subject = NULL;
	SCOPED(browser) struct browser *browser = NULL;
	SCOPED(live_counts) struct live_counts live = { job->cli, .tracing = &options->tracing };

	TRY(job__open(job, &subject));
	live.annotation = subject->annotation;
	if (options->display.source_alone && !live.annotation->source.len)
		return error__new(ERR_NO_DEBUGINFO,
				  "--source-only needs DWARF that declares %s, and %s has none",
				  live.annotation->function, dso__name(live.annotation->dso));
	if (options->live)
		TRY(live_counts__prepare(&live));
	if (job->browses) {
		TRY(browser__new(&options->inputs, subject, &job->browser, &browser));
		job->cli->quiet = true;
	}
	live.browser = browser;
	if (options->live)
		TRY(live_counts__run(&live));
	return browser ? browser__run(browser, job->cli->out) : job__print(job, subject);
}

static struct error *annotate__run(struct cli *cli, void *data)
{
	SCOPED(job) struct job job = { .cli = cli, .options = data };

	job.function = cli->operands.len ? cli->operands.items[0] : job.options->symbol;
	TRY(job__check_usage(&job));
	TRY(job__read_limit(&job));
	job__choose_display(&job);
	TRY(job__load_inputs(&job));
	if (job.function)
		return job__show(&job);
	TRY(job__find_hottest(&job));
	if (job.browses)
		return job__plan_tour(&job) ?: job__show(&job);
	if (cli->format == OUTPUT_JSON)
		return hottest__print_json(&job.hottest, cli->out);
	hottest__print(&job.hottest, cli->color, cli->out);
	return NULL;
}

const struct command annotate_command = {
	.name = "annotate",
	.summary = "show a function's source, instructions, probes, variables and counts",
	.operands = "[FUNC[@FILE]]",
	.max_operands = 1,
	.description =
		"Lists every copy of FUNC, or the function around 0xADDRESS, with the spec that probes\n"
		"each line and where each variable is. Offsets are decimal, as in specs. Counts are\n"
		"optional. Without FUNC, lists the hottest functions of a perf.data file.\n",
	.examples = "dwprobe annotate -k vmlinux vfs_read\n"
		    "dwprobe annotate --stdio2 --probe 'vfs_read:12 count' vfs_read\n"
		    "dwprobe annotate -x ./prog --live --source-only parse -- ./prog input\n"
		    "dwprobe annotate -i perf.data --format=html -o parse.html parse\n",
	.takes_target = true,
	.takes_child = true,
	.formats = TEXT_OR_JSON | FORMAT_BIT(OUTPUT_HTML),
	.options = annotate_table,
	.options_size = sizeof(struct annotate_options),
	.run = annotate__run,
};
