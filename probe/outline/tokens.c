#include "probe/outline/tokens.h"

#include <ctype.h>

#include "lib/path.h"
#include "lib/search.h"

#define MAX_MACRO_DEPTH 6

/* All the definitions of one name, since nothing tells which of them was in force. */
struct macro {
	const struct token *body;
	size_t len;
	struct macro *other;
	unsigned int traits; /* 0 until they are asked for */
	uint64_t searched_for;
	bool mentions;
};

struct lexer {
	struct source_text *text;
	bool in_comment;
	const char *open_literal; /* what ends a literal that goes on in the next line */
};

static bool is_word_char(char c)
{
	return isalnum((unsigned char)c) || c == '_' || c == '$' || !isascii(c);
}

static const char *lexer__end_literal(struct lexer *lexer, const char *c)
{
	const char *closer = TAKE(lexer->open_literal);
	bool is_raw = *closer == ')';

	for (; *c && !starts_with(c, closer); c++) {
		if (*c == '\\' && !is_raw && !*++c) {
			lexer->open_literal = closer;
			return c;
		}
	}
	if (!*c && is_raw)
		lexer->open_literal = closer;
	return *c ? c + strlen(closer) : c;
}

static size_t sign_len(const char *c)
{
	static const char *const signs[] = { "<<=", ">>=", "::", "->", "++", "--", "&&",
					     "||",  "==",  "!=", "<=", ">=", "+=", "-=",
					     "*=",  "/=",  "%=", "&=", "|=", "^=" };

	array__for_each(sign, signs, ARRAY_SIZE(signs)) {
		if (**sign == *c && starts_with(c, *sign))
			return strlen(*sign);
	}
	return 1;
}

static const char *lexer__end_token(struct lexer *lexer, const char *c, enum token_kind *kind)
{
	const char *start = c;

	*kind = TOKEN_LITERAL;
	if (*c == '"' || *c == '\'') {
		lexer->open_literal = *c == '"' ? "\"" : "'";
		return lexer__end_literal(lexer, c + 1);
	}
	/* C++ groups digits with apostrophes. */
	while (is_word_char(*c) || (isdigit((unsigned char)*start) && (*c == '\'' || *c == '.')))
		c++;
	if (c > start && c[-1] == 'R' && *c == '"' && strchr(c, '(')) {
		lexer->open_literal =
			arena__printf(&lexer->text->arena, ")%.*s\"", (int)strcspn(c + 1, "("), c + 1) ?:
				")\"";
		return lexer__end_literal(lexer, c + 1);
	}
	if (!isdigit((unsigned char)*start))
		*kind = c > start ? TOKEN_NAME : TOKEN_SIGN;
	return c > start ? c : c + sign_len(c);
}

static struct error *lexer__line(struct lexer *lexer, const char *line, uint32_t number,
				 struct token_list *list)
{
	const char *c = lexer->open_literal ? lexer__end_literal(lexer, line) : line;

	while (*c) {
		struct token token = { c, number, MIN(c - line + 1, UINT16_MAX), 0, TOKEN_SIGN };

		if (lexer->in_comment) {
			c = strstr(c, "*/");
			lexer->in_comment = !c;
			c = c ? c + 2 : "";
		} else if (isspace((unsigned char)*c) || *c == '\\') {
			c++;
		} else if (*c == '/' && (c[1] == '*' || c[1] == '/')) {
			lexer->in_comment = c[1] == '*';
			c = lexer->in_comment ? c + 2 : "";
		} else {
			c = lexer__end_token(lexer, c, &token.kind);
			token.len = MIN(c - token.text, UINT16_MAX);
			TRY(vec__push(list, token));
		}
	}
	return NULL;
}

static struct error *source_text__define(struct source_text *text, const struct token *name,
					 size_t len)
{
	struct macro *macro = arena__new(&text->arena, struct macro);
	uint64_t key = hash_bytes(name->text, name->len);

	TRY_ALLOC(macro);
	TRY_ALLOC(macro->body = arena__copy(&text->arena, name + 1, len - 1, sizeof(*name)));
	macro->len = len - 1;
	macro->other = hashmap__get(&text->macros, key);
	return hashmap__set(&text->macros, key, macro);
}

/* @words are those after the '#'. */
static struct error *source_text__direct(struct source_text *text, const struct token *words,
					 size_t len, struct token_list *list)
{
	struct token directive = *words;

	if (token__is(words, "define") && len > 1)
		return source_text__define(text, words + 1, len - 1);
	if (token__is(words, "include") && len > 1 && *words[1].text == '"' && words[1].len > 2) {
		const char *name =
			arena__strndup(&text->arena, words[1].text + 1, words[1].len - 2);

		TRY_ALLOC(name);
		TRY(vec__push(&text->includes, name));
	}
	directive.text = "#";
	directive.len = 1;
	if (starts_with(words->text, "if"))
		directive.kind = TOKEN_IF;
	else if (starts_with(words->text, "el"))
		directive.kind = TOKEN_ELSE;
	else if (token__is(words, "endif"))
		directive.kind = TOKEN_ENDIF;
	else if (token__is(words, "include") || token__is(words, "line"))
		directive.kind = TOKEN_INCLUDE;
	else
		return NULL;
	return vec__push(list, directive);
}

struct error *source_text__add(struct source_text *text, const struct string_list *lines,
			       bool macros_only)
{
	SCOPED(vec) struct token_list words = {}, unwanted = {};
	struct token_list *list = macros_only ? &unwanted : &text->tokens;
	struct lexer lexer = { .text = text };

	for (size_t i = 0; i < lines->len; i++) {
		const char *line = lines->items[i];
		bool is_directive = words.len || (!lexer.in_comment && !lexer.open_literal &&
						  line[strspn(line, " \t")] == '#');

		unwanted.len = 0;
		TRY(lexer__line(&lexer, line, i + 1, is_directive ? &words : list));
		if (!is_directive || ends_with(line, "\\") || lexer.in_comment)
			continue;
		if (words.len > 1)
			TRY(source_text__direct(text, words.items + 1, words.len - 1, list));
		words.len = 0;
	}
	return NULL;
}

void source_text__cleanup(struct source_text *text)
{
	vec__cleanup(&text->tokens);
	vec__cleanup(&text->includes);
	hashmap__cleanup(&text->macros);
	arena__cleanup(&text->arena);
}

static struct macro *source_text__find(const struct source_text *text, const struct token *name)
{
	return name->kind == TOKEN_NAME ?
		       hashmap__get(&text->macros, hash_bytes(name->text, name->len)) :
		       NULL;
}

static unsigned int token__traits(const struct token *token)
{
	static const struct {
		const char *word;
		unsigned int traits;
	} words[] = {
		{ "return", MACRO_RETURNS }, { "goto", MACRO_GOES_TO },
		{ "break", MACRO_BREAKS },   { "continue", MACRO_BREAKS },
		{ "case", MACRO_IS_CASE },   { "if", MACRO_CHOOSES },
		{ "for", MACRO_CHOOSES },    { "switch", MACRO_CHOOSES },
		{ "?", MACRO_CHOOSES },	     { "&&", MACRO_CHOOSES },
		{ "||", MACRO_CHOOSES },
	};

	array__for_each(word, words, ARRAY_SIZE(words)) {
		if (token__is(token, word->word))
			return word->traits;
	}
	return 0;
}

static unsigned int macro__traits(struct macro *macro, const struct source_text *text,
				  unsigned int depth)
{
	bool has_loop = false, has_switch = false;
	unsigned int traits = MACRO_KNOWN;
	int braces = 0;

	if (!macro || macro->traits || depth > MAX_MACRO_DEPTH)
		return macro ? macro->traits : 0;
	macro->traits = MACRO_KNOWN;
	array__for_each(token, macro->body, macro->len) {
		bool is_while =
			token__is(token, "while") &&
			!(token + 2 < macro->body + macro->len && token__is(token + 2, "0"));

		has_switch |= token__is(token, "switch");
		has_loop |= token__is(token, "for") || token__is(token, "while");
		braces += token__is(token, "{") - token__is(token, "}");
		traits |= token__traits(token) | (is_while ? MACRO_CHOOSES : 0) |
			  macro__traits(source_text__find(text, token), text, depth + 1);
	}
	traits &= ~MACRO_IS_WHOLE;
	if (!macro->len || strchr(";}", *macro->body[macro->len - 1].text))
		traits |= MACRO_IS_WHOLE;
	traits &= ~((has_loop || has_switch ? MACRO_BREAKS : 0) | (has_switch ? MACRO_IS_CASE : 0));
	macro->traits = traits | (braces ? MACRO_IS_UNBALANCED : 0) |
			macro__traits(macro->other, text, depth + 1);
	return macro->traits;
}

unsigned int source_text__macro(const struct source_text *text, const struct token *name)
{
	return macro__traits(source_text__find(text, name), text, 0);
}

static bool macro__mentions(struct macro *macro, const struct source_text *text, const char *name,
			    uint64_t key, unsigned int depth)
{
	if (!macro || depth > MAX_MACRO_DEPTH)
		return macro;
	if (macro->searched_for == key)
		return macro->mentions;
	macro->searched_for = key;
	macro->mentions = false;
	array__for_each(token, macro->body, macro->len) {
		if (token__is(token, name) ||
		    macro__mentions(source_text__find(text, token), text, name, key, depth + 1))
			macro->mentions = true;
	}
	if (macro__mentions(macro->other, text, name, key, depth + 1))
		macro->mentions = true;
	return macro->mentions;
}

bool source_text__mentions(const struct source_text *text, const struct token *token,
			   const char *name)
{
	return token__is(token, name) || macro__mentions(source_text__find(text, token), text, name,
							 hash_bytes(name, strlen(name)), 0);
}

size_t source_text__token_at(const struct source_text *text, uint32_t line)
{
	return PARTITION_POINT(i, text->tokens.len, text->tokens.items[i].line < line);
}

bool token__is_jump(const struct token *token)
{
	return token__is(token, "return") || token__is(token, "goto") ||
	       token__is(token, "break") || token__is(token, "continue");
}
