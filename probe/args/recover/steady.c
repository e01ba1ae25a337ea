/* Tells from the source that nothing assigns to a variable. Whatever might counts as doing so. */
#include "dso/symbols/symtab.h"
#include "dwarf/index/index.h"
#include "probe/args/recover/internal.h"
#include "probe/evidence/evidence.h"

struct reading {
	const struct outline *outline;
	struct image *image;
	bool is_c; /* C++ can bind a reference to what only seems to be read */
};

static bool token__is_among(const struct token *token, const char *const *words)
{
	while (*words && !token__is(token, *words))
		words++;
	return *words;
}

/* The name before the bracket that token @number lies in, or NULL. */
static const struct token *outline__applied(const struct outline *outline, size_t number)
{
	for (size_t depth = 0; number-- > 1;) {
		const struct token *token = &outline->tokens[number];

		depth += token__is(token, ")");
		if (token__is(token, "(") && !depth--)
			return token[-1].kind == TOKEN_NAME ? token - 1 : NULL;
	}
	return NULL;
}

/* A macro may assign to its argument, and a function of C cannot. */
static struct error *reading__takes_values(const struct reading *reading,
					   const struct token *applied, bool *ret)
{
	static const char *const keywords[] = { "if", "while", "switch", "sizeof", NULL };
	SCOPED(vec) struct copy_list copies = {};
	SCOPED(heap) char *name = NULL;

	*ret = applied && token__is_among(applied, keywords);
	if (*ret || !applied || !reading->is_c ||
	    source_text__macro(reading->outline->text, applied))
		return NULL;
	TRY_ALLOC(name = strndup(applied->text, applied->len));
	TRY(dso__imports(reading->image->dso, name, ret));
	if (!*ret)
		TRY(index__find_functions(reading->image->debuginfo, name, &copies));
	*ret |= copies.len > 0;
	return NULL;
}

static struct error *reading__only_reads(const struct reading *reading, size_t number, bool *ret)
{
	static const char *const opens[] = { "(", ",", NULL }, *const closes[] = { ")", ",", NULL };
	static const char *const binds[] = { "=", "{", "?", ":", "return", NULL };
	static const char *const ends[] = { ";", "}", ")", ",", ":", NULL };
	const struct token *token = &reading->outline->tokens[number];

	if (token__is_among(token - 1, opens) && token__is_among(token + 1, closes))
		return reading__takes_values(reading, outline__applied(reading->outline, number),
					     ret);
	if (token__is(token + 1, "->") || token__is(token + 1, "["))
		*ret = true;
	else
		*ret = !token__assigns(token + 1) && !token__steps(token + 1) &&
		       !token__steps(token - 1) && !token__is(token - 1, "&") &&
		       !token__is(token + 1, ".") &&
		       (reading->is_c ||
			!(token__is(token - 1, ">>") ||
			  (token__is_among(token - 1, binds) && token__is_among(token + 1, ends))));
	return NULL;
}

/* A call of itself may have become a loop, and a goto may lead to a declaration again. */
static bool token__starts_over(const struct token *token, const struct outline *outline,
			       const struct instance *instance, const struct variable *variable)
{
	const char *scope_end = strrchr(instance->name, ':');
	const char *name = scope_end ? scope_end + 1 : instance->name;

	return token->kind == TOKEN_INCLUDE || source_text__mentions(outline->text, token, name) ||
	       (variable->kind != VARIABLE_PARAMETER && token__is(token, "goto"));
}

/* Only the headers beside the source are read, so a macro from another may assign to anything. */
static bool token__may_be_unread_macro(const struct token *token, const struct outline *outline)
{
	static const char *const starts[] = { ";", "{", "}", ")", "else", NULL };

	if (token->kind != TOKEN_NAME || token->len < 2 ||
	    strspn(token->text, "ABCDEFGHIJKLMNOPQRSTUVWXYZ_0123456789") < token->len ||
	    source_text__macro(outline->text, token))
		return false;
	return token__is(token + 1, "(") ||
	       (token__is_among(token - 1, starts) && token__is(token + 1, ";"));
}

struct error *place__holds_steady(const struct place *place, struct variable *variable, bool *ret)
{
	struct reading reading = { NULL, place->body->image, unit__is_c(place->instance->unit) };
	bool is_declared = variable->kind == VARIABLE_PARAMETER;
	const struct outline *outline;
	struct survey *survey;

	TRY(survey__of(place->body, place->instance, &survey));
	outline = reading.outline = survey->outline;
	*ret = outline && !outline->has_dropped_text;
	for (size_t i = outline ? outline->statements[STATEMENT_ENTRY].end_token : 0;
	     *ret && i + 1 < outline->nr_tokens; i++) {
		const struct token *token = &outline->tokens[i];
		uint32_t owner = outline->owners[i];

		if (token__is(token - 1, ".") || token__is(token - 1, "->"))
			continue;
		if (token__starts_over(token, outline, place->instance, variable) ||
		    token__may_be_unread_macro(token, outline)) {
			*ret = false;
		} else if (!token__is(token, variable->name)) {
			*ret = !source_text__mentions(outline->text, token, variable->name);
		} else if (is_declared) {
			TRY(reading__only_reads(&reading, i, ret));
		} else {
			is_declared = true;
			*ret = token->line == variable->decl_line && token__is(token + 1, "=") &&
			       owner != NO_STATEMENT &&
			       outline->statements[owner].loop == NO_STATEMENT;
		}
	}
	*ret &= is_declared;
	return NULL;
}
