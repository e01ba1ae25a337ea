/* Options as tables, from which both the parser and the help are made. */
#pragma once

#include <stdio.h>

#include "lib/arena.h"
#include "trace/scope.h"

/* Each kind fills a field of one type. Fields start zeroed. */
enum option_kind {
	OPTION_END,
	OPTION_FLAG,	/* bool */
	OPTION_STRING,	/* const char *; giving two values is an error */
	OPTION_LIST,	/* struct string_list */
	OPTION_COUNT,	/* uint64_t, at least 1 */
	OPTION_PID,	/* pid_t */
	OPTION_PIDS,	/* struct pid_list; each value may have several, with commas or blanks */
	OPTION_SECONDS, /* double, above 0; takes the suffixes ns, us, ms, s, m and h */
	OPTION_CHOICE,	/* an enum: the index among the choices, so the first is the default */
	OPTION_GROUP,	/* a structure that another table fills */
};

/* A table ends with {}. */
struct cli_option {
	enum option_kind kind;
	char letter; /* or 0 */
	const char *name;
	const char *value_name;
	const char *help; /* of a group, its heading */
	size_t offset;
	const char *const *choices; /* ends with NULL */
	const struct cli_option *group;
};

/* The offset of a field, which fails to compile unless the field is of @field_type. */
#define TYPED_OFFSET(type, field, field_type) \
	_Generic(((type *)0)->field, field_type : offsetof(type, field))

#define OPTION(what, field_type, type, field, short_name, long_name, value, text) \
	{                                                                         \
		.kind = (what), .letter = (short_name), .name = (long_name),      \
		.value_name = (value), .help = (text),                            \
		.offset = TYPED_OFFSET(type, field, field_type)                   \
	}

/* OPT_STRING(struct my_options, field, 'x', "exec", "FILE", "what it does") */
#define OPT_STRING(...) OPTION(OPTION_STRING, const char *, __VA_ARGS__)
#define OPT_LIST(...) OPTION(OPTION_LIST, struct string_list, __VA_ARGS__)
#define OPT_COUNT(...) OPTION(OPTION_COUNT, uint64_t, __VA_ARGS__)
#define OPT_PID(...) OPTION(OPTION_PID, pid_t, __VA_ARGS__)
#define OPT_PIDS(...) OPTION(OPTION_PIDS, struct pid_list, __VA_ARGS__)
#define OPT_SECONDS(...) OPTION(OPTION_SECONDS, double, __VA_ARGS__)
#define OPT_FLAG(type, field, letter, name, help) \
	OPTION(OPTION_FLAG, bool, type, field, letter, name, NULL, help)
#define OPT_CHOICE(type, field, long_name, names, text)                                         \
	{                                                                                       \
		.kind = OPTION_CHOICE, .name = (long_name), .choices = (names), .help = (text), \
		.offset = TYPED_OFFSET(type, field, unsigned int)                               \
	}
#define OPT_GROUP(type, field, table, heading)                             \
	{                                                                  \
		.kind = OPTION_GROUP, .group = (table), .help = (heading), \
		.offset = offsetof(type, field)                            \
	}

/* An option, and the field that it fills. */
struct bound_option {
	const struct cli_option *option;
	void *field;
	const char *heading;
	/* How it was last typed: "--source=DIR" has both, and "-s DIR" neither. */
	bool was_long, was_joined;
};

struct option_set {
	VEC_FIELDS(struct bound_option);
};

/* Adds the options of @table, which fill the structure at @values. */
struct error *option_set__add(struct option_set *set, const struct cli_option *table, void *values,
			      const char *heading);
struct error *bound_option__store(const struct bound_option *bound, const char *value);
/* Options and operands may mix. *rest is what follows "--", or NULL if that is absent. */
struct error *option_set__parse(struct option_set *set, int argc, char **argv,
				struct string_list *operands, char ***rest);
/* Appends the words that give the option @name this value, which is NULL for a flag, as typed. */
struct error *option_set__spell(const struct option_set *set, const char *name, const char *value,
				struct arena *arena, struct string_list *words);
void option_set__print(const struct option_set *set, FILE *out);
/* Also frees the lists that parsing filled. Serves SCOPED(option_set). */
void option_set__cleanup(struct option_set *set);
