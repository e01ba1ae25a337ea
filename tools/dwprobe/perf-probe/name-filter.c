#include "tools/dwprobe/perf-probe/name-filter.h"

#include <fnmatch.h>
#include <string.h>

#define MAX_DEPTH 64
#define BLANKS " \t\r\n"

struct name_filter {
	enum filter_kind {
		FILTER_ANY,
		FILTER_ALL,
		FILTER_NOT,
		FILTER_GLOB,
	} kind;
	const char *glob;
	struct name_filter *operands, *next;
};

struct filter_parser {
	struct arena *arena;
	const char *text, *rest;
	unsigned int depth;
};

static bool filter_parser__take(struct filter_parser *parser, char sign)
{
	parser->rest += strspn(parser->rest, BLANKS);
	if (*parser->rest != sign)
		return false;
	parser->rest += sign != '\0';
	return true;
}

static struct error *filter_parser__error(const struct filter_parser *parser, const char *problem)
{
	return error__at(error__new(ERR_SPEC, "the filter %s", problem), parser->text,
			 (struct span){ parser->rest - parser->text, 1 });
}

/* After a backslash and between brackets, an operator is part of the glob. */
static size_t glob_len(const char *text)
{
	const char *c = text;

	for (; *c && !strchr("|&()" BLANKS, *c); c++) {
		if (*c == '\\' && c[1])
			c++;
		else if (*c == '[')
			c = strchr(c, ']') ?: c;
	}
	return c - text;
}

static struct error *filter_parser__list(struct filter_parser *parser, enum filter_kind kind,
					 struct name_filter *list);

static struct error *filter_parser__term(struct filter_parser *parser, struct name_filter *term)
{
	size_t len;

	if (++parser->depth > MAX_DEPTH)
		return filter_parser__error(parser, "is nested too deeply");
	if (filter_parser__take(parser, '!')) {
		term->kind = FILTER_NOT;
		TRY_ALLOC(term->operands = arena__new(parser->arena, struct name_filter));
		TRY(filter_parser__term(parser, term->operands));
	} else if (filter_parser__take(parser, '(')) {
		TRY(filter_parser__list(parser, FILTER_ANY, term));
		if (!filter_parser__take(parser, ')'))
			return filter_parser__error(parser, "lacks a ')'");
	} else {
		len = glob_len(parser->rest);
		if (!len)
			return filter_parser__error(parser, "lacks a name or a glob");
		term->kind = FILTER_GLOB;
		TRY_ALLOC(term->glob = arena__strndup(parser->arena, parser->rest, len));
		parser->rest += len;
	}
	parser->depth--;
	return NULL;
}

static struct error *filter_parser__list(struct filter_parser *parser, enum filter_kind kind,
					 struct name_filter *list)
{
	struct name_filter **end = &list->operands;

	list->kind = kind;
	do {
		TRY_ALLOC(*end = arena__new(parser->arena, struct name_filter));
		TRY(kind == FILTER_ANY ? filter_parser__list(parser, FILTER_ALL, *end) :
					 filter_parser__term(parser, *end));
		end = &(*end)->next;
	} while (filter_parser__take(parser, kind == FILTER_ANY ? '|' : '&'));
	return NULL;
}

struct error *name_filter__parse(struct arena *arena, const char *text,
				 const struct name_filter **ret)
{
	struct filter_parser parser = { arena, text, text, 0 };
	struct name_filter *filter = arena__new(arena, struct name_filter);

	TRY_ALLOC(filter);
	TRY(filter_parser__list(&parser, FILTER_ANY, filter));
	if (!filter_parser__take(&parser, '\0'))
		return filter_parser__error(&parser, "lacks a '&' or a '|'");
	*ret = filter;
	return NULL;
}

bool name_filter__passes(const struct name_filter *filter, glob_test *test, const void *subject)
{
	if (filter->kind == FILTER_GLOB)
		return test(subject, filter->glob);
	if (filter->kind == FILTER_NOT)
		return !name_filter__passes(filter->operands, test, subject);
	for (const struct name_filter *operand = filter->operands; operand;
	     operand = operand->next) {
		if (name_filter__passes(operand, test, subject) == (filter->kind == FILTER_ANY))
			return filter->kind == FILTER_ANY;
	}
	return filter->kind == FILTER_ALL;
}

static bool name_matches(const void *name, const char *glob)
{
	return fnmatch(glob, name, 0) == 0;
}

bool name_filter__matches(const struct name_filter *filter, const char *name)
{
	return name_filter__passes(filter, name_matches, name);
}

const char *name_filter__bound(const struct name_filter *filter)
{
	if (filter->kind == FILTER_GLOB)
		return filter->glob;
	if (filter->kind == FILTER_NOT || (filter->kind == FILTER_ANY && filter->operands->next))
		return "*";
	for (const struct name_filter *operand = filter->operands; operand;
	     operand = operand->next) {
		const char *bound = name_filter__bound(operand);

		if (strcmp(bound, "*") != 0)
			return bound;
	}
	return "*";
}
