/* What the completion scripts ask. Commands and options come from the tables that parse them. */
#include <string.h>

#include "dso/search/debuginfod.h"
#include "lib/path.h"
#include "lib/textfile.h"
#include "probe/site/naming.h"
#include "tools/dwprobe/command.h"
#include "tools/dwprobe/complete/complete.h"
#include "tools/dwprobe/complete/shell-line.h"
#include "trace/events/installed.h"

#define MAX_MODULE_LIST_SIZE (1 << 20)
/*
 * A key press must not start a download. curl takes this for malformed, so libdebuginfod only reads
 * its cache. With no URL, or one that lacks the file, it would note a miss and not ask again.
 */
#define CACHE_ONLY_URL "file://no-downloads"

struct complete_options {
	const char *breaks;
};

static const struct cli_option complete_table[] = {
	OPT_STRING(
		struct complete_options, breaks, 0, "breaks", "CHARS",
		"for readline, which breaks words at these: print replacements, not descriptions"),
	{},
};

static const char *const kind_names[] = {
	[COMPLETE_WORDS] = "words",	  [COMPLETE_PARTS] = "parts",
	[COMPLETE_FILES] = "files",	  [COMPLETE_FOLDERS] = "folders",
	[COMPLETE_COMMANDS] = "commands", [COMPLETE_PIDS] = "pids",
};

/* A name from a binary may hold anything, and ends up on the user's command line. */
static bool is_plain_text(const char *text)
{
	SCOPED(strbuf) struct strbuf escaped = {};

	text__escape(&escaped, text, strlen(text));
	return !strchr(text, '\t') && strcmp(strbuf__text(&escaped), text) == 0;
}

struct error *completion__offer(struct completion *completion, const char *text,
				const char *description)
{
	struct candidate candidate = {};

	if (!*text || !starts_with(text, completion->typed) || !is_plain_text(text))
		return NULL;
	TRY_ALLOC(candidate.text = arena__strdup(&completion->arena, text));
	if (description)
		TRY_ALLOC(candidate.description = arena__strdup(&completion->arena, description));
	return vec__push(&completion->candidates, candidate);
}

static void completion__cleanup(struct completion *completion)
{
	vec__cleanup(&completion->candidates);
	arena__cleanup(&completion->arena);
}

static struct error *completion__event(struct completion *completion)
{
	SCOPED(installed) struct installed installed = {};
	SCOPED(vec) struct event_selection selection = {};

	TRY(installed__read(&installed));
	TRY(installed__select(&installed, &(struct string_list){}, IN_ANY_GROUP, &selection));
	vec__for_each(event, &selection) {
		SCOPED(strbuf) struct strbuf name = {};

		strbuf__printf(&name, "%s:%s", (*event)->group, (*event)->name);
		TRY(completion__offer(completion, strbuf__text(&name), NULL));
		if (*completion->typed && naming__is_default_group((*event)->group))
			TRY(completion__offer(completion, (*event)->name, NULL));
	}
	return NULL;
}

static struct error *completion__module(struct completion *completion)
{
	SCOPED(vec) struct string_list lines = {};

	error__delete(textfile__read_lines("/proc/modules", MAX_MODULE_LIST_SIZE,
					   &completion->arena, &lines));
	vec__for_each(line, &lines) {
		const char *name = arena__strndup(&completion->arena, *line, strcspn(*line, " "));

		TRY_ALLOC(name);
		TRY(completion__offer(completion, name, NULL));
	}
	if (!completion->candidates.len)
		completion->kind = COMPLETE_FILES;
	return NULL;
}

/* "[show|clear]" */
static struct error *completion__keyword(struct completion *completion, const char *placeholder)
{
	char *rest = arena__strdup(&completion->arena, placeholder);

	TRY_ALLOC(rest);
	for (const char *word; (word = strsep(&rest, "[]| "));) {
		if (*word >= 'a' && *word <= 'z')
			TRY(completion__offer(completion, word, NULL));
	}
	return NULL;
}

/* What an operand or a value can be follows from the word that stands for it in the help. */
static struct error *completion__placeholder(struct completion *completion, const char *placeholder)
{
	static const struct {
		const char *word;
		struct error *(*offer)(struct completion *completion);
		enum completion_kind kind;
	} meanings[] = {
		{ "SPEC", .offer = completion__spec },
		{ "POINT", .offer = completion__point },
		{ "RANGE", .offer = completion__point },
		{ "FUNC", .offer = completion__function },
		{ "CALLER", .offer = completion__function },
		{ "SYMBOL", .offer = completion__function },
		{ "EVENTS", .offer = completion__event },
		{ "GROUP:", .offer = completion__event },
		{ "GLOB", .offer = completion__function },
		{ "MODULE", .offer = completion__module },
		{ "FILE", .kind = COMPLETE_FILES },
		{ "DIR", .kind = COMPLETE_FOLDERS },
		{ "PID", .kind = COMPLETE_PIDS },
	};

	array__for_each(meaning, meanings, ARRAY_SIZE(meanings)) {
		if (!strstr(placeholder, meaning->word))
			continue;
		completion->kind = meaning->kind;
		return meaning->offer ? meaning->offer(completion) : NULL;
	}
	return completion__keyword(completion, placeholder);
}

static struct error *completion__option_value(struct completion *completion,
					      const struct cli_option *option)
{
	for (const char *const *choice = option->choices; choice && *choice; choice++)
		TRY(completion__offer(completion, *choice, NULL));
	return option->value_name ? completion__placeholder(completion, option->value_name) : NULL;
}

/* The option that @word ends with, or NULL. *value is what is joined to it, or NULL. */
static const struct cli_option *find_option(const struct option_set *set, const char *word,
					    const char **value)
{
	size_t len = strcspn(word, "=");
	const struct cli_option *found = NULL;

	*value = NULL;
	if (starts_with(word, "--")) {
		vec__for_each(bound, set) {
			const char *name = bound->option->name;

			if (!strncmp(name, word + 2, len - 2) && (!found || !name[len - 2]))
				found = bound->option;
		}
		*value = word[len] ? word + len + 1 : NULL;
		return found;
	}
	while (*++word && (!found || found->kind == OPTION_FLAG)) {
		vec__for_each(bound, set)
			found = bound->option->letter == *word ? bound->option : found;
	}
	*value = *word ? word : NULL;
	return found;
}

static struct error *completion__note_target(struct completion *completion,
					     const struct cli_option *option, const char *value)
{
	struct target_options *target = &completion->target;

	for (const struct cli_option *known = target_option_table; known->kind; known++) {
		struct bound_option bound = { known, (char *)target + known->offset,
					      .heading = NULL };

		if (strcmp(known->name, option->name) != 0)
			continue;
		/* The last one counts. */
		if (bound.field == &target->exec || bound.field == &target->module)
			target->exec = target->module = NULL;
		if (known->kind == OPTION_STRING)
			*(const char **)bound.field = NULL;
		if (option->kind != OPTION_PIDS)
			return bound_option__store(&bound, value);
		target->pid = (pid_t)strtol(value, NULL, 10);
	}
	return NULL;
}

struct walk {
	struct completion *completion;
	const struct shell_line *line;
	const struct command *command;
};

static struct error *completion__option(struct completion *completion, const struct option_set *set)
{
	const char *value;
	const struct cli_option *option = find_option(set, completion->typed, &value);

	if (option && value) {
		completion->typed = value;
		return completion__option_value(completion, option);
	}
	vec__for_each(bound, set) {
		char spelt[64];

		snprintf(spelt, sizeof(spelt), "--%s", bound->option->name);
		TRY(completion__offer(completion, spelt, bound->option->help));
		snprintf(spelt, sizeof(spelt), "-%c", bound->option->letter);
		if (bound->option->letter && completion->typed[1])
			TRY(completion__offer(completion, spelt, bound->option->help));
	}
	return NULL;
}

static struct error *walk__arguments(const struct option_set *set, void *data)
{
	const struct walk *walk = data;
	const struct string_list *words = &walk->line->words;
	struct completion *completion = walk->completion;
	const struct cli_option *awaited = NULL; /* whose value comes next */

	for (size_t i = 2; i < words->len; i++) {
		const char *word = words->items[i], *value = word;

		if (!awaited && !strcmp(word, "--") && walk->command->takes_child) {
			completion->kind = i + 1 == words->len ? COMPLETE_COMMANDS : COMPLETE_FILES;
			return NULL;
		}
		if (*word == '-' && (!awaited || word[1]))
			awaited = strcmp(word, "--") ? find_option(set, word, &value) : NULL;
		if (awaited && (value || awaited->kind == OPTION_FLAG))
			TRY(completion__note_target(completion, TAKE(awaited), value));
	}
	if (*completion->typed == '-')
		return completion__option(completion, set);
	if (awaited)
		return completion__option_value(completion, awaited);
	if (walk->command == &markers_command)
		return completion__marker(completion);
	return completion__placeholder(completion, walk->command->operands ?: "");
}

static struct error *completion__fill(struct completion *completion, const struct shell_line *line)
{
	const char *name = line->words.len > 1 ? line->words.items[1] : NULL;

	if (line->last_is_redirection) {
		completion->kind = COMPLETE_FILES;
		return NULL;
	}
	if (!name && *completion->typed == '-')
		return completion__offer(completion, "--help", "list the commands") ?:
			       completion__offer(completion, "--version", "show the version");
	for (const struct command *const *command = all_commands; *command; command++) {
		if (!name || (!strcmp(name, "help") && line->words.len == 2))
			TRY(completion__offer(completion, (*command)->name, (*command)->summary));
		else if (!strcmp(name, (*command)->name))
			return command__show_options(*command, walk__arguments,
						     &(struct walk){ completion, line, *command });
	}
	return NULL;
}

static int compare_candidates(const void *a, const void *b)
{
	return strverscmp(((const struct candidate *)a)->text, ((const struct candidate *)b)->text);
}

static struct error *completion__print(const struct completion *completion,
				       const struct shell_line *line, bool for_readline, FILE *out)
{
	SCOPED(strbuf) struct strbuf second = {};

	text__printf(out, "%s\n", kind_names[completion->kind]);
	text__printf(out, "%.*s\n", (int)(completion->typed - line->last), line->last);
	vec__for_each(candidate, &completion->candidates) {
		strbuf__truncate(&second, 0);
		strbuf__puts(&second, for_readline ? line->replaced : candidate->description ?: "");
		if (for_readline)
			shell_line__quote(line, candidate->text + strlen(completion->typed),
					  &second);
		text__printf(out, "%s\t%s\n", candidate->text, strbuf__text(&second));
		/* Readline closes the quote after a sole match, which would end the spec. */
		if (for_readline && line->open_quote && completion->kind == COMPLETE_PARTS &&
		    completion->candidates.len == 1)
			text__printf(out, "%s\t%s \n", candidate->text, strbuf__text(&second));
	}
	return strbuf__check(&second);
}

static struct error *complete__run(struct cli *cli, void *data)
{
	const struct complete_options *options = data;
	SCOPED(shell_line) struct shell_line line = {};
	SCOPED(completion) struct completion completion = {};

	if (debuginfod__servers())
		setenv("DEBUGINFOD_URLS", CACHE_ONLY_URL, true);
	TRY(shell_line__parse(&line, cli->operands.items[0], options->breaks ?: ""));
	completion.typed = line.last;
	TRY(completion__fill(&completion, &line));
	vec__sort_unique(&completion.candidates, compare_candidates);
	return completion__print(&completion, &line, options->breaks, cli->out);
}

const struct command complete_command = {
	.name = "complete",
	.summary = "print how a command line can go on, for the bash and zsh scripts",
	.operands = "LINE",
	.min_operands = 1,
	.max_operands = 1,
	.description =
		"LINE is the command up to the cursor, with its quotes. The first line printed is words,\n"
		"parts (of a word), files, folders, commands or pids. The second is the start of the word,\n"
		"which stays. Each of the others is a way to end it, a tab and a description.\n",
	.examples = "dwprobe complete 'dwprobe def -x ./prog ship:'\n",
	.options = complete_table,
	.options_size = sizeof(struct complete_options),
	.run = complete__run,
};
