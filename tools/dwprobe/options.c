#include "tools/dwprobe/options.h"

#include <ctype.h>
#include <errno.h>
#include <getopt.h>
#include <math.h>
#include <string.h>

#include "lib/strbuf.h"
#include "lib/suggest.h"

/* getopt_long() answers with a letter, or with this plus the option's index. */
#define FIRST_LONG_KEY 256
#define HELP_COLUMN 28

struct error *option_set__add(struct option_set *set, const struct cli_option *table, void *values,
			      const char *heading)
{
	for (const struct cli_option *option = table; option && option->kind; option++) {
		void *field = (char *)values + option->offset;

		if (option->kind == OPTION_GROUP)
			TRY(option_set__add(set, option->group, field, option->help ?: heading));
		else
			TRY(vec__push(set,
				      (struct bound_option){ option, field, .heading = heading }));
	}
	return NULL;
}

void option_set__cleanup(struct option_set *set)
{
	vec__for_each(bound, set) {
		if (bound->option->kind == OPTION_LIST || bound->option->kind == OPTION_PIDS)
			vec__cleanup(bound->field);
	}
	vec__cleanup(set);
}

static struct error *bad_value(const struct cli_option *option, const char *wanted,
			       const char *value)
{
	return error__new(ERR_USAGE, "--%s takes %s, not '%s'", option->name, wanted, value);
}

static bool parse_count(const char *text, uint64_t max, uint64_t *ret)
{
	char *end;

	errno = 0;
	*ret = strtoull(text, &end, 10);
	return isdigit((unsigned char)text[0]) && !*end && !errno && *ret >= 1 && *ret <= max;
}

static bool parse_seconds(const char *text, double *ret)
{
	static const struct {
		const char *suffix;
		double seconds;
	} units[] = { { "", 1 },      { "s", 1 },  { "ns", 1e-9 }, { "us", 1e-6 },
		      { "ms", 1e-3 }, { "m", 60 }, { "h", 3600 } };
	char *end;
	double number = strtod(text, &end);

	array__for_each(unit, units, ARRAY_SIZE(units)) {
		if (strcmp(end, unit->suffix) == 0) {
			*ret = number * unit->seconds;
			return *ret > 0 && *ret <= INT32_MAX;
		}
	}
	return false;
}

static void list_choices(const struct cli_option *option, struct strbuf *out)
{
	for (const char *const *choice = option->choices; *choice; choice++) {
		if (choice != option->choices)
			strbuf__puts(out, choice[1] ? ", " : " or ");
		strbuf__puts(out, *choice);
	}
}

static struct error *store_choice(const struct cli_option *option, const char *value,
				  unsigned int *field)
{
	SCOPED(strbuf) struct strbuf choices = {};

	for (unsigned int i = 0; option->choices[i]; i++) {
		if (strcmp(value, option->choices[i]) == 0) {
			*field = i;
			return NULL;
		}
	}
	list_choices(option, &choices);
	return bad_value(option, strbuf__text(&choices), value);
}

static struct error *store_string(const struct cli_option *option, const char *value,
				  const char **field)
{
	if (!*value)
		return error__new(ERR_USAGE, "--%s needs a value", option->name);
	if (*field && strcmp(*field, value) != 0)
		return error__new(ERR_USAGE, "--%s was given twice: '%s' and '%s'", option->name,
				  *field, value);
	*field = value;
	return NULL;
}

static struct error *store_pids(const struct cli_option *option, const char *value,
				struct pid_list *field)
{
	SCOPED(heap) char *copy = strdup(value);
	char *rest = copy;
	uint64_t pid = 0;

	TRY_ALLOC(copy);
	for (const char *word; (word = strtok_r(rest, ", \t\r\n", &rest));) {
		if (!parse_count(word, INT32_MAX, &pid))
			return bad_value(option, "a process ID", word);
		if (!pid_list__has(field, (pid_t)pid))
			TRY(vec__push(field, (pid_t)pid));
	}
	return pid ? NULL : bad_value(option, "a process ID", value);
}

struct error *bound_option__store(const struct bound_option *bound, const char *value)
{
	const struct cli_option *option = bound->option;
	uint64_t pid;

	switch (option->kind) {
	case OPTION_FLAG:
		*(bool *)bound->field = true;
		break;
	case OPTION_STRING:
		return store_string(option, value, bound->field);
	case OPTION_LIST:
		return vec__push((struct string_list *)bound->field, value);
	case OPTION_COUNT:
		if (!parse_count(value, UINT64_MAX, bound->field))
			return bad_value(option, "a number from 1 up", value);
		break;
	case OPTION_PID:
		if (!parse_count(value, INT32_MAX, &pid))
			return bad_value(option, "a process ID", value);
		*(pid_t *)bound->field = (pid_t)pid;
		break;
	case OPTION_PIDS:
		return store_pids(option, value, bound->field);
	case OPTION_SECONDS:
		if (!parse_seconds(value, bound->field))
			return bad_value(option, "a time such as 10, 1.5s, 200ms or 5m", value);
		break;
	case OPTION_CHOICE:
		return store_choice(option, value, bound->field);
	case OPTION_GROUP:
	case OPTION_END:
		break;
	}
	return NULL;
}

static struct bound_option *option_set__find(const struct option_set *set, int key)
{
	if (key >= FIRST_LONG_KEY)
		return &set->items[key - FIRST_LONG_KEY];
	vec__for_each(bound, set) {
		if (key && bound->option->letter == key)
			return bound;
	}
	return NULL;
}

/* Why getopt_long() refused @word. */
static struct error *option_set__refusal(const struct option_set *set, const char *word)
{
	const struct bound_option *known = option_set__find(set, optopt);
	SCOPED(heap) char *name = strndup(word, strcspn(word, "="));
	struct suggestions suggestions = { .wanted = name };

	TRY_ALLOC(name);
	if (known)
		return error__new(ERR_USAGE, "--%s %s value", known->option->name,
				  known->option->kind == OPTION_FLAG ? "takes no" : "needs a");
	if (optopt)
		return error__new(ERR_USAGE, "unknown option '-%c'", optopt);
	vec__for_each(bound, set) {
		char spelt[64];

		snprintf(spelt, sizeof(spelt), "--%s", bound->option->name);
		suggestions__offer(&suggestions, spelt);
	}
	return suggestions__hint(&suggestions, error__new(ERR_USAGE, "unknown option '%s'", name));
}

struct error *option_set__parse(struct option_set *set, int argc, char **argv,
				struct string_list *operands, char ***rest)
{
	SCOPED(heap) struct option *longs = calloc(set->len + 1, sizeof(*longs));
	SCOPED(strbuf) struct strbuf letters = {};
	int key, nr_taken = 1;

	TRY_ALLOC(longs);
	/* The dash has operands reported in place, which leaves what follows "--" apart. */
	strbuf__puts(&letters, "-");
	for (size_t i = 0; i < set->len; i++) {
		const struct cli_option *option = set->items[i].option;
		bool has_value = option->kind != OPTION_FLAG;

		longs[i] =
			(struct option){ option->name, has_value, NULL, FIRST_LONG_KEY + (int)i };
		if (option->letter)
			strbuf__printf(&letters, "%c%s", option->letter, has_value ? ":" : "");
	}
	TRY(strbuf__check(&letters));
	opterr = 0;
	while ((key = getopt_long(argc, argv, letters.text, longs, NULL)) != -1) {
		struct bound_option *bound = option_set__find(set, key);

		if (key == 1) {
			TRY(vec__push(operands, optarg));
		} else if (bound) {
			TRY(bound_option__store(bound, optarg));
			bound->was_long = key >= FIRST_LONG_KEY;
			bound->was_joined = optarg && optarg != argv[optind - 1];
		} else {
			return option_set__refusal(set, argv[optind - 1]);
		}
		nr_taken = optind;
	}
	*rest = nr_taken < argc ? argv + optind : NULL;
	return NULL;
}

struct error *option_set__spell(const struct option_set *set, const char *name, const char *value,
				struct arena *arena, struct string_list *words)
{
	const struct bound_option *bound = set->items;
	bool is_joined;
	char *word;

	while (strcmp(bound->option->name, name) != 0)
		bound++;
	is_joined = value && bound->was_joined;
	if (bound->option->letter && !bound->was_long)
		word = arena__printf(arena, "-%c%s", bound->option->letter, is_joined ? value : "");
	else
		word = is_joined ? arena__printf(arena, "--%s=%s", name, value) :
				   arena__printf(arena, "--%s", name);
	TRY_ALLOC(word);
	TRY(vec__push(words, word));
	return value && !is_joined ? vec__push(words, value) : NULL;
}

static void option__print(const struct cli_option *option, FILE *out)
{
	SCOPED(strbuf) struct strbuf choices = {};
	int width =
		option->letter ? fprintf(out, "  -%c, ", option->letter) : fprintf(out, "      ");

	width += fprintf(out, "--%s", option->name);
	if (option->kind != OPTION_FLAG)
		width += fprintf(out, " %s", option->value_name ?: "NAME");
	fprintf(out, "%*s%s", MAX(HELP_COLUMN - width, 2), "", option->help);
	if (option->choices) {
		list_choices(option, &choices);
		fprintf(out, ": %s (default: %s)", strbuf__text(&choices), option->choices[0]);
	}
	fputc('\n', out);
}

static bool option_set__starts_heading(const struct option_set *set,
				       const struct bound_option *bound)
{
	array__for_each(earlier, set->items, bound - set->items) {
		if (strcmp(earlier->heading, bound->heading) == 0)
			return false;
	}
	return true;
}

void option_set__print(const struct option_set *set, FILE *out)
{
	vec__for_each(first, set) {
		if (!option_set__starts_heading(set, first))
			continue;
		fprintf(out, "\n%s:\n", first->heading);
		vec__for_each(bound, set) {
			if (strcmp(bound->heading, first->heading) == 0)
				option__print(bound->option, out);
		}
	}
}
