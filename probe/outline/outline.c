#include "probe/outline/outline.h"

#include "lib/search.h"
#include "probe/outline/parser.h"

/* The #endif, #else or #elif that ends the branch which starts after @at. */
static size_t branch_end(const struct token_list *tokens, size_t at)
{
	size_t depth = 0;

	while (++at < tokens->len) {
		enum token_kind kind = tokens->items[at].kind;

		if (!depth && (kind == TOKEN_ELSE || kind == TOKEN_ENDIF))
			break;
		depth += (kind == TOKEN_IF) - (kind == TOKEN_ENDIF);
	}
	return at;
}

/* Whether the brace that closed before @next ended a member's initializer, and not the body. */
static bool declaration_goes_on(const struct token_list *tokens, size_t next)
{
	return next < tokens->len && tokens->items[next].len == 1 &&
	       strchr(",{", *tokens->items[next].text);
}

/*
 * Takes the tokens up to the end of the body, whose first is then *@body. One TOKEN_IF stands for
 * each branch of a conditional that left no trace. Takes none if no body follows.
 */
static struct error *take_function(const struct source_text *text, uint32_t line,
				   lines_were_built *were_built, const void *data,
				   struct token_list *list, size_t *body, bool *has_dropped)
{
	const struct token_list *all = &text->tokens;
	bool has_parameters = false, is_old = false;
	long braces = 0, brackets = 0;

	for (size_t at = source_text__token_at(text, line); at < all->len; at++) {
		struct token token = all->items[at];

		if (token.kind == TOKEN_IF || token.kind == TOKEN_ELSE) {
			size_t end = branch_end(all, at);

			if (end == all->len || were_built(data, token.line, all->items[end].line))
				continue;
			*has_dropped |= braces && end > at + 1;
			token.kind = TOKEN_IF;
			for (size_t i = at + 1; i < end && braces; i++) {
				if (token__is_jump(&all->items[i])) {
					TRY(vec__push(list, token));
					break;
				}
			}
			at = end - 1;
			continue;
		}
		/* In old C, the types of the parameters stand between them and the body. */
		if (!braces && !brackets && token__is(&token, ";") &&
		    (!has_parameters || token__is(&all->items[at - 1], ")")) && !is_old)
			break;
		is_old |= token__is(&token, ";");
		has_parameters |= token__is(&token, ")");
		if (token.kind == TOKEN_INCLUDE)
			break;
		if (token.kind == TOKEN_ENDIF)
			continue;
		if (token__is(&token, "{") && !braces && !brackets)
			*body = list->len;
		TRY(vec__push(list, token));
		braces += token__is(&token, "{") - token__is(&token, "}");
		brackets += token__is(&token, "(") - token__is(&token, ")");
		if (braces < 0 || brackets < 0)
			break;
		if (token__is(&token, "}") && !braces && !brackets &&
		    !declaration_goes_on(all, at + 1))
			return NULL;
	}
	list->len = 0;
	return NULL;
}

struct error *outline__new(const struct source_text *text, uint32_t line,
			   lines_were_built *were_built, const void *data, struct arena *arena,
			   struct outline **ret)
{
	struct outline outline = { .text = text };
	SCOPED(vec) struct token_list tokens = {};
	size_t body = 0;

	*ret = NULL;
	TRY(take_function(text, line, were_built, data, &tokens, &body, &outline.has_dropped_text));
	if (!tokens.len)
		return NULL;
	outline.nr_tokens = tokens.len;
	TRY_ALLOC(outline.tokens = arena__copy_vec(arena, &tokens));
	TRY(outline__parse(&outline, body, arena));
	if (outline.statements)
		TRY_ALLOC(*ret = arena__copy(arena, &outline, 1, sizeof(outline)));
	return NULL;
}

bool outline__declares(const struct outline *outline, const char *name)
{
	array__for_each(token, outline->tokens, outline->statements[STATEMENT_ENTRY].end_token) {
		/* A macro may have added to the name. */
		if (token->kind == TOKEN_NAME &&
		    memmem(name, strlen(name), token->text, token->len) &&
		    (!strstr(name, "operator()") || token__is(token, "operator")))
			return true;
	}
	return false;
}

/* How many tokens start at or before the position. */
static size_t outline__tokens_to(const struct outline *outline, uint32_t line, uint32_t column)
{
	const struct token *tokens = outline->tokens;

	return PARTITION_POINT(i, outline->nr_tokens,
			       tokens[i].line < line ||
				       (tokens[i].line == line && tokens[i].column <= column));
}

uint32_t outline__statement_at(const struct outline *outline, uint32_t line, uint32_t column)
{
	size_t first = outline__tokens_to(outline, line, 0),
	       end = outline__tokens_to(outline, line, column ?: UINT32_MAX);
	uint32_t found = NO_STATEMENT;

	if (column && end > first)
		return outline->owners[end - 1];
	for (size_t i = first; i < outline->nr_tokens && outline->tokens[i].line == line; i++) {
		if (found != NO_STATEMENT && outline->owners[i] != NO_STATEMENT &&
		    outline->owners[i] != found)
			return column ? found : NO_STATEMENT;
		found = MIN(found, outline->owners[i]);
	}
	return found;
}

uint32_t outline__line_of(const struct outline *outline, uint32_t number)
{
	const struct statement *statement = &outline->statements[number];

	return statement->end_token > statement->first_token ?
		       outline->tokens[statement->first_token].line :
		       0;
}

bool outline__line(const struct outline *outline, uint32_t line, uint32_t *first, uint32_t *last)
{
	*first = NO_STATEMENT;
	*last = 0;
	for (size_t i = outline__tokens_to(outline, line, 0);
	     i < outline->nr_tokens && outline->tokens[i].line == line; i++) {
		uint32_t owner = outline->owners[i];

		if (owner == NO_STATEMENT)
			continue;
		if (owner == STATEMENT_ENTRY || outline__line_of(outline, owner) != line)
			return false;
		*first = MIN(*first, owner);
		*last = MAX(*last, owner);
	}
	/*
	 * The line of an endless loop is passed once, or in each round, as the compiler sees fit.
	 */
	return *last && (outline->statements[*last].kind != STATEMENT_LOOP ||
			 outline->statements[*last].test != *last + 1 ||
			 outline__line_of(outline, *last + 1));
}

bool outline__is_in_loop(const struct outline *outline, uint32_t statement, uint32_t loop)
{
	do
		statement = outline->statements[statement].loop;
	while (statement != NO_STATEMENT && statement != loop);
	return statement == loop;
}

bool outline__runs_once(const struct outline *outline, uint32_t line, uint32_t column)
{
	uint32_t number = outline__statement_at(outline, line, column);
	size_t end = outline__tokens_to(outline, line, column ?: UINT32_MAX);
	const struct statement *statement;

	if (number == NO_STATEMENT || number == STATEMENT_ENTRY)
		return false;
	statement = &outline->statements[number];
	for (size_t i = statement->first_token; i < MIN(end, statement->end_token); i++) {
		const struct token *token = &outline->tokens[i];

		if (token__is(token, "&&") || token__is(token, "||") || token__is(token, "?") ||
		    token__is(token, "{") || token__may_choose(token, outline->text))
			return false;
	}
	return true;
}

bool token__assigns(const struct token *token)
{
	return token->kind == TOKEN_SIGN && token->text[token->len - 1] == '=' &&
	       !(token->len == 2 && strchr("=!<>", *token->text));
}

bool token__steps(const struct token *token)
{
	return token__is(token, "++") || token__is(token, "--");
}

struct error *outline__assigned(const struct outline *outline, uint32_t number, struct arena *arena,
				struct string_list *names)
{
	const struct statement *statement = &outline->statements[number];
	bool in_macro = false;

	for (size_t i = statement->first_token;
	     i < statement->end_token && number != STATEMENT_ENTRY; i++) {
		const struct token *token = &outline->tokens[i], *after = token + 1;
		const char *name;

		if (token->kind != TOKEN_NAME || token__is(token - 1, "->") ||
		    token__is(token - 1, "."))
			continue;
		in_macro |= token__is(after, "(") &&
			    (source_text__macro(outline->text, token) || token__is_shouted(token));
		while (after + 2 < outline->tokens + outline->nr_tokens && token__is(after, "."))
			after += 2;
		if (!in_macro && !token__assigns(after) && !token__steps(after) &&
		    !token__steps(token - 1) &&
		    !(token__is(token - 1, "&") && token[-2].kind == TOKEN_SIGN &&
		      !token__is(token - 2, ")")))
			continue;
		TRY_ALLOC(name = arena__strndup(arena, token->text, token->len));
		TRY(vec__push(names, name));
	}
	return NULL;
}

bool outline__may_call(const struct outline *outline, uint32_t number)
{
	const struct statement *statement = &outline->statements[number];

	for (size_t i = statement->first_token + 1;
	     i < statement->end_token && statement->kind == STATEMENT_PLAIN; i++) {
		if (token__is(&outline->tokens[i], "(") &&
		    outline->tokens[i - 1].kind == TOKEN_NAME)
			return true;
	}
	return false;
}

bool outline__is_in_macro(const struct outline *outline, size_t number)
{
	for (size_t i = outline->statements[outline->owners[number]].first_token; i <= number;
	     i++) {
		const struct token *token = &outline->tokens[i];
		bool is_macro = source_text__macro(outline->text, token) ||
				token__is_shouted(token) || token__is(token, "assert") ||
				token__is(token, "sizeof");

		if (token__may_choose(token, outline->text) ||
		    (i < number && is_macro && token__is(token + 1, "(")))
			return true;
	}
	return false;
}

bool outline__does_something(const struct outline *outline, uint32_t number)
{
	const struct statement *statement = &outline->statements[number];

	for (size_t i = statement->first_token;
	     i < statement->end_token && statement->kind == STATEMENT_PLAIN &&
	     number != STATEMENT_ENTRY;
	     i++) {
		if (token__is(&outline->tokens[i], "static") ||
		    token__is(&outline->tokens[i], "constexpr") ||
		    token__is(&outline->tokens[i], "enum") ||
		    token__is(&outline->tokens[i], "using"))
			return false;
		if (token__assigns(&outline->tokens[i]) || token__steps(&outline->tokens[i]))
			return true;
	}
	return statement->kind == STATEMENT_JUMP;
}

bool outline__calls(const struct outline *outline, uint32_t number, const char *function)
{
	const struct statement *statement = &outline->statements[number];
	const char *name = strrchr(function, ':') ? strrchr(function, ':') + 1 : function;

	for (size_t i = statement->first_token + 1; i < statement->end_token && *name; i++) {
		if (token__is(&outline->tokens[i], "(") && token__is(&outline->tokens[i - 1], name))
			return true;
	}
	return false;
}
