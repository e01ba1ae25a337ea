#include "tools/dwprobe/complete/shell-line.h"

#include <ctype.h>
#include <string.h>

#define SPECIAL_IN_DOUBLE_QUOTES "$`\"\\"

struct splitter {
	struct shell_line *line;
	const char *breaks;
	struct strbuf typed, expanded; /* the word so far */
	bool in_word;
	unsigned int depth; /* of $( ) */
};

static void splitter__cleanup(struct splitter *splitter)
{
	strbuf__cleanup(&splitter->typed);
	strbuf__cleanup(&splitter->expanded);
}

static void splitter__add(struct splitter *splitter, char c)
{
	strbuf__putc(&splitter->typed, c);
	strbuf__putc(&splitter->expanded, c);
	splitter->in_word = true;
}

static struct error *splitter__end_word(struct splitter *splitter)
{
	struct shell_line *line = splitter->line;

	if (!splitter->in_word)
		return NULL;
	if (!line->last_is_redirection) {
		TRY(vec__push(&line->words, strbuf__save(&splitter->expanded, &line->arena)));
		TRY_ALLOC(*vec__last(&line->words));
	}
	strbuf__truncate(&splitter->typed, 0);
	strbuf__truncate(&splitter->expanded, 0);
	splitter->in_word = line->last_is_redirection = false;
	return NULL;
}

/* Takes ~, $NAME or ${NAME} at @text, and gives its length; or 0 if it is none of them. */
static size_t splitter__expand(struct splitter *splitter, const char *text)
{
	size_t start = 1 + (text[1] == '{'), end = start;
	char name[256] = "HOME";

	if (*text == '~' && !splitter->in_word && text[1] == '/') {
		end = 1;
	} else {
		while (isalnum((unsigned char)text[end]) || text[end] == '_')
			end++;
		if (*text != '$' || end == start || end - start >= sizeof(name))
			return 0;
		*(char *)mempcpy(name, text + start, end - start) = '\0';
		end += text[1] == '{' && text[end] == '}';
	}
	strbuf__add(&splitter->typed, text, end);
	strbuf__puts(&splitter->expanded, getenv(name) ?: "");
	splitter->in_word = true;
	return end;
}

static struct error *splitter__take_unquoted(struct splitter *splitter, const char *c)
{
	struct shell_line *line = splitter->line;

	if (*c == '\'' || *c == '"') {
		line->open_quote = *c;
		splitter->in_word = true;
		return NULL;
	}
	/* Readline keeps an '@' in the word that it starts. */
	if (strchr(splitter->breaks, *c))
		line->replaced = c + (*c != '@');
	splitter->depth += (*c == '(') - (*c == ')' && splitter->depth);
	if (splitter->depth || !strchr(" \t\n<>", *c)) {
		splitter__add(splitter, *c);
		return NULL;
	}
	TRY(splitter__end_word(splitter));
	line->last_is_redirection |= *c == '<' || *c == '>';
	return NULL;
}

struct error *shell_line__parse(struct shell_line *line, const char *text, const char *breaks)
{
	SCOPED(splitter) struct splitter splitter = { .line = line, .breaks = breaks };
	const char *in_quotes = NULL;

	line->replaced = text;
	for (const char *c = text; *c; c++) {
		char quote = line->open_quote;
		size_t len = quote == '\'' ? 0 : splitter__expand(&splitter, c);

		if (len) {
			c += len - 1;
		} else if (*c == '\\' && c[1] &&
			   (!quote || (quote == '"' && strchr(SPECIAL_IN_DOUBLE_QUOTES, c[1])))) {
			splitter__add(&splitter, *++c);
		} else if (!quote) {
			TRY(splitter__take_unquoted(&splitter, c));
			in_quotes = c + 1;
		} else if (*c == quote) {
			line->open_quote = 0;
		} else {
			splitter__add(&splitter, *c);
		}
	}
	if (line->open_quote)
		line->replaced = in_quotes;
	TRY_ALLOC(line->last = strbuf__save(&splitter.typed, &line->arena));
	return NULL;
}

void shell_line__quote(const struct shell_line *line, const char *text, struct strbuf *out)
{
	for (const char *c = text; *c; c++) {
		bool is_plain =
			!isascii(*c) || isalnum((unsigned char)*c) || strchr("_-+=.,:/@%", *c);

		if (line->open_quote == '\'' && *c == '\'')
			strbuf__puts(out, "'\\''");
		else if (line->open_quote == '"' && *c == '!')
			strbuf__puts(out, "\"\\!\"");
		else if (line->open_quote == '"' ? strchr(SPECIAL_IN_DOUBLE_QUOTES, *c) != NULL :
						   !line->open_quote && !is_plain)
			strbuf__printf(out, "\\%c", *c);
		else
			strbuf__putc(out, *c);
	}
}

void shell_line__cleanup(struct shell_line *line)
{
	vec__cleanup(&line->words);
	arena__cleanup(&line->arena);
}
