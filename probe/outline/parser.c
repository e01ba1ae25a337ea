#include "probe/outline/parser.h"

#include <ctype.h>

#include "lib/graph.h"

#define MAX_NESTING 256
/* Stands for every label, as the target of a jump that a macro hides. */
#define ANY_LABEL NULL

struct jump {
	uint32_t from;
	const struct token *label;
};

/* What break, continue and case refer to. */
struct context {
	struct node_list *breaks, *continues;
	uint32_t loop, switch_test;
	bool *has_default;
	unsigned int depth;
};

struct parser {
	struct outline *outline;
	size_t at;
	uint32_t last; /* from where control comes to the next statement; NO_STATEMENT if from
			  nowhere */
	struct context context;
	VEC(struct statement) statements;
	struct arc_list arcs;
	VEC(struct jump) jumps, labels;
	struct hashmap label_names;
	bool failed;
};

static void parser__cleanup(struct parser *parser)
{
	vec__cleanup(&parser->statements);
	vec__cleanup(&parser->arcs);
	vec__cleanup(&parser->jumps);
	vec__cleanup(&parser->labels);
	hashmap__cleanup(&parser->label_names);
}

bool token__is_shouted(const struct token *token)
{
	for (size_t i = 0; i < token->len; i++) {
		if (islower((unsigned char)token->text[i]))
			return false;
	}
	return token->kind == TOKEN_NAME && token->len > 1;
}

bool token__may_choose(const struct token *token, const struct source_text *text)
{
	unsigned int traits = source_text__macro(text, token);

	return traits ? traits & MACRO_CHOOSES :
			token__is_shouted(token) && token__is(token + 1, "(");
}

static uint64_t token__key(const struct token *token)
{
	return hash_bytes(token->text, token->len);
}

/* The last token, a closing brace, repeats for ever. */
static const struct token *parser__peek(const struct parser *parser, size_t ahead)
{
	return &parser->outline->tokens[MIN(parser->at + ahead, parser->outline->nr_tokens - 1)];
}

static bool parser__take(struct parser *parser, const char *text)
{
	bool is_there =
		parser->at < parser->outline->nr_tokens && token__is(parser__peek(parser, 0), text);

	parser->at += is_there;
	return is_there;
}

static void parser__expect(struct parser *parser, const char *text)
{
	parser->failed |= !parser__take(parser, text);
}

/* Goes on to @stop, or to a bracket that closes an outer one. */
static void parser__skip_to(struct parser *parser, const char *stop)
{
	for (size_t depth = 0; parser->at < parser->outline->nr_tokens; parser->at++) {
		const struct token *token = parser__peek(parser, 0);
		bool closes = token->kind == TOKEN_SIGN && strchr(")]}", *token->text);

		if (!depth && (closes || token__is(token, stop)))
			return;
		depth += (token->kind == TOKEN_SIGN && strchr("([{", *token->text)) - closes;
	}
	parser->failed = true;
}

static void parser__skip_brackets(struct parser *parser)
{
	parser__expect(parser, "(");
	parser__skip_to(parser, ")");
	parser__expect(parser, ")");
}

static struct error *parser__link(struct parser *parser, uint32_t from, uint32_t to)
{
	return from == NO_STATEMENT || to == NO_STATEMENT ?
		       NULL :
		       vec__push(&parser->arcs, (struct arc){ from, to });
}

/* The next statement, whose tokens are those from @first to where the parser is. */
static struct error *parser__add(struct parser *parser, enum statement_kind kind, size_t first)
{
	struct statement statement = { kind, first, parser->at, .loop = parser->context.loop,
				       .test = NO_STATEMENT };
	uint32_t number = parser->statements.len;

	for (size_t i = first; i < parser->at; i++) {
		const struct token *token = &parser->outline->tokens[i];

		parser->outline->owners[i] = number;
		statement.may_repeat |=
			token__is(token, "{") || (i + 1 < parser->outline->nr_tokens &&
						  token__may_choose(token, parser->outline->text));
	}
	TRY(parser__link(parser, parser->last, number));
	parser->last = number;
	return vec__push(&parser->statements, statement);
}

/* Control comes from the last statement, and from each of @others. */
static struct error *parser__join(struct parser *parser, const uint32_t *others, size_t count)
{
	TRY(parser__add(parser, STATEMENT_JOIN, parser->at));
	array__for_each(other, others, count)
		TRY(parser__link(parser, *other, parser->last));
	return NULL;
}

static struct error *push_if_any(struct node_list *list, uint32_t statement)
{
	return list ? vec__push(list, statement) : NULL;
}

/* Lets control leave @from as a macro of these traits would. */
static struct error *parser__escape(struct parser *parser, uint32_t from, unsigned int traits)
{
	if (traits & MACRO_RETURNS)
		TRY(parser__link(parser, from, STATEMENT_OUTSIDE));
	if (traits & MACRO_GOES_TO)
		TRY(vec__push(&parser->jumps, (struct jump){ from, ANY_LABEL }));
	if (!(traits & MACRO_BREAKS))
		return NULL;
	return push_if_any(parser->context.breaks, from) ?:
		       push_if_any(parser->context.continues, from);
}

static struct error *parser__escape_perhaps(struct parser *parser)
{
	uint32_t from = parser->last;

	TRY(parser__add(parser, STATEMENT_ESCAPE, parser->at));
	TRY(parser__escape(parser, parser->last, MACRO_RETURNS | MACRO_GOES_TO | MACRO_BREAKS));
	parser->last = from;
	return NULL;
}

/* Adds a statement that has no statements in it, unless macros or GNU C's ({ }) hide some. */
static struct error *parser__add_simple(struct parser *parser, enum statement_kind kind,
					size_t first)
{
	const struct token *tokens = parser->outline->tokens;
	const struct source_text *text = parser->outline->text;
	bool may_escape = false, is_lambda = false;
	unsigned int traits = 0;

	TRY(parser__add(parser, kind, first));
	for (size_t i = first; i < parser->at; i++) {
		traits |= source_text__macro(text, &tokens[i]);
		is_lambda |= token__is(&tokens[i], "{") && !token__is(&tokens[i - 1], "(");
		may_escape |= tokens[i].kind == TOKEN_IF ||
			      (i > first && !is_lambda && token__is_jump(&tokens[i]));
		/* A macro takes a label, as the kernel's unsafe_get_user() does. */
		if (kind == STATEMENT_PLAIN && i + 1 < parser->at &&
		    token__is(&tokens[i - 1], ",") && token__is(&tokens[i + 1], ")") &&
		    hashmap__get(&parser->label_names, token__key(&tokens[i])))
			TRY(vec__push(&parser->jumps, (struct jump){ parser->last, &tokens[i] }));
	}
	parser->failed |= traits & MACRO_IS_UNBALANCED;
	if (traits & MACRO_IS_CASE)
		TRY(parser__link(parser, parser->context.switch_test, parser->last));
	TRY(parser__escape(parser, parser->last, traits));
	if (kind == STATEMENT_PLAIN && parser->at > first + 1 &&
	    !source_text__macro(text, &tokens[first]))
		may_escape |=
			token__is(&tokens[first + 1], ";") ||
			(token__is_shouted(&tokens[first]) && token__is(&tokens[first + 1], "("));
	return may_escape ? parser__escape_perhaps(parser) : NULL;
}

static struct error *parser__statement(struct parser *parser);

static struct error *parser__block(struct parser *parser)
{
	while (!parser->failed && !parser__take(parser, "}"))
		TRY(parser__statement(parser));
	return NULL;
}

static struct error *parser__if(struct parser *parser, size_t first)
{
	uint32_t test, then;

	parser__take(parser, "constexpr");
	parser__skip_brackets(parser);
	test = parser->statements.len;
	TRY(parser__add_simple(parser, STATEMENT_TEST, first));
	TRY(parser__statement(parser));
	if (!parser__take(parser, "else"))
		return parser__join(parser, &test, 1);
	then = parser->last;
	parser->last = test;
	TRY(parser__statement(parser));
	return parser__join(parser, &then, 1);
}

static struct error *parser__switch(struct parser *parser, size_t first)
{
	SCOPED(vec) struct node_list breaks = {};
	struct context outer = parser->context;
	uint32_t test = parser->statements.len;
	bool has_default = false;

	parser__skip_brackets(parser);
	TRY(parser__add_simple(parser, STATEMENT_TEST, first));
	parser->context.switch_test = test;
	parser->context.breaks = &breaks;
	parser->context.has_default = &has_default;
	parser->last = NO_STATEMENT;
	TRY(parser__statement(parser));
	parser->context = outer;
	if (!has_default)
		TRY(vec__push(&breaks, test));
	return parser__join(parser, breaks.items, breaks.len);
}

struct loop {
	struct context outer;
	struct node_list breaks, continues;
	uint32_t keyword;
};

static void loop__cleanup(struct loop *loop)
{
	vec__cleanup(&loop->breaks);
	vec__cleanup(&loop->continues);
}

static void parser__enter_loop(struct parser *parser, struct loop *loop)
{
	loop->outer = parser->context;
	parser->context.breaks = &loop->breaks;
	parser->context.continues = &loop->continues;
	parser->context.loop = loop->keyword;
}

static struct error *parser__leave_loop(struct parser *parser, struct loop *loop)
{
	parser->context = loop->outer;
	parser->last = NO_STATEMENT;
	return parser__join(parser, loop->breaks.items, loop->breaks.len);
}

static bool token__is_true(const struct token *token)
{
	return token__is(token, "1") || token__is(token, "true") || token__is(token, "True") ||
	       token__is(token, "TRUE");
}

/* Its @len tokens of condition start at @condition. A constant one is no statement. */
static struct error *parser__loop_test(struct parser *parser, struct loop *loop, size_t first,
				       size_t condition, size_t len)
{
	parser->statements.items[loop->keyword].test = parser->statements.len;
	if (!len || (len == 1 && token__is_true(&parser->outline->tokens[condition])))
		return parser__join(parser, NULL, 0);
	TRY(vec__push(&loop->breaks, parser->statements.len));
	return parser__add_simple(parser, STATEMENT_TEST, first);
}

/* Also for what loops by other means: a range, or a macro before a statement. */
static struct error *parser__while(struct parser *parser, size_t first)
{
	SCOPED(loop) struct loop loop = { .keyword = parser->statements.len };
	uint32_t test = loop.keyword + 1;

	TRY(parser__add(parser, STATEMENT_LOOP, first));
	parser__enter_loop(parser, &loop);
	parser__skip_brackets(parser);
	if (parser->failed)
		return NULL;
	TRY(parser__loop_test(parser, &loop, first + 1, first + 2, MAX(parser->at - first - 3, 1)));
	TRY(parser__statement(parser));
	TRY(parser__join(parser, loop.continues.items, loop.continues.len));
	TRY(parser__link(parser, parser->last, test));
	return parser__leave_loop(parser, &loop);
}

static struct error *parser__for(struct parser *parser, size_t first)
{
	SCOPED(loop) struct loop loop = { .keyword = parser->statements.len };
	uint32_t test, step;
	size_t start;

	parser__expect(parser, "(");
	parser__skip_to(parser, ";");
	if (!parser__take(parser, ";")) {
		parser->at = first + 1;
		return parser__while(parser, first);
	}
	TRY(parser__add(parser, STATEMENT_LOOP, first));
	parser__enter_loop(parser, &loop);
	start = parser->at;
	parser__skip_to(parser, ";");
	test = parser->statements.len;
	TRY(parser__loop_test(parser, &loop, start, start, parser->at - start));
	parser__expect(parser, ";");
	start = parser->at;
	parser__skip_to(parser, ")");
	step = parser->statements.len;
	parser->last = NO_STATEMENT;
	TRY(parser__add(parser, parser->at > start ? STATEMENT_PLAIN : STATEMENT_JOIN, start));
	TRY(parser__link(parser, step, test));
	parser__expect(parser, ")");
	parser->last = test;
	TRY(parser__statement(parser));
	TRY(parser__join(parser, loop.continues.items, loop.continues.len));
	TRY(parser__link(parser, parser->last, step));
	return parser__leave_loop(parser, &loop);
}

static struct error *parser__do(struct parser *parser, size_t first)
{
	SCOPED(loop) struct loop loop = { .keyword = parser->statements.len };
	uint32_t top = loop.keyword + 1;

	TRY(parser__add(parser, STATEMENT_LOOP, first));
	/* gcc may mark it in every round, so a row there tells nothing. */
	parser->outline->owners[first] = NO_STATEMENT;
	parser__enter_loop(parser, &loop);
	TRY(parser__join(parser, NULL, 0));
	TRY(parser__statement(parser));
	TRY(parser__join(parser, loop.continues.items, loop.continues.len));
	first = parser->at;
	parser__expect(parser, "while");
	parser__skip_brackets(parser);
	if (parser->failed)
		return NULL;
	if (parser->at == first + 4 && (token__is(&parser->outline->tokens[first + 2], "0") ||
					token__is(&parser->outline->tokens[first + 2], "false"))) {
		vec__for_each_from(statement, &parser->statements, top) {
			if (statement->loop == loop.keyword)
				statement->loop = loop.outer.loop;
		}
		TRY(vec__push(&loop.breaks, parser->last));
	} else {
		/* clang puts the loop's branch at the closing brace. */
		if (token__is(&parser->outline->tokens[first - 1], "}"))
			parser->outline->owners[first - 1] = parser->statements.len;
		TRY(parser__loop_test(parser, &loop, first, first + 2, parser->at - first - 3));
		TRY(parser__link(parser, parser->last, top));
	}
	parser__expect(parser, ";");
	return parser__leave_loop(parser, &loop);
}

/* No statement leads to a handler: an exception comes from nowhere. */
static struct error *parser__try(struct parser *parser)
{
	TRY(parser__statement(parser));
	while (!parser->failed && parser__take(parser, "catch")) {
		uint32_t earlier = parser->last;

		parser__skip_brackets(parser);
		parser->last = NO_STATEMENT;
		TRY(parser__statement(parser));
		TRY(parser__join(parser, &earlier, 1));
	}
	return NULL;
}

static struct error *parser__jump(struct parser *parser, size_t first)
{
	const struct token *keyword = &parser->outline->tokens[first];
	uint32_t number = parser->statements.len;

	parser__skip_to(parser, ";");
	parser__expect(parser, ";");
	if (parser->failed)
		return NULL;
	TRY(parser__add_simple(parser, STATEMENT_JUMP, first));
	parser->last = NO_STATEMENT;
	if (token__is(keyword, "return"))
		return parser__link(parser, number, STATEMENT_OUTSIDE);
	if (token__is(keyword, "goto"))
		return vec__push(&parser->jumps,
				 (struct jump){ number, keyword[1].kind == TOKEN_NAME ?
								keyword + 1 :
								ANY_LABEL });
	return push_if_any(token__is(keyword, "break") ? parser->context.breaks :
							 parser->context.continues,
			   number);
}

static struct error *parser__label(struct parser *parser)
{
	const struct token *name = parser__peek(parser, 0);
	bool is_default = token__is(name, "default"),
	     is_case = is_default || token__is(name, "case");

	parser__skip_to(parser, ":");
	parser__expect(parser, ":");
	if (is_default && parser->context.has_default)
		*parser->context.has_default = true;
	TRY(parser__join(parser, &parser->context.switch_test, is_case));
	if (!is_case)
		TRY(vec__push(&parser->labels, (struct jump){ parser->last, name }));
	return token__is(parser__peek(parser, 0), "}") ? NULL : parser__statement(parser);
}

static bool token__is_one_of(const struct token *token, const char *const *words)
{
	while (*words && !token__is(token, *words))
		words++;
	return *words;
}

static bool token__takes_brackets(const struct token *token)
{
	return token__is_one_of(token, (const char *const[]){ "__attribute__", "typeof",
							      "__typeof__", "__typeof", "decltype",
							      "alignas", "_Alignas", "throw",
							      "delete", "new", NULL });
}

static bool token__is_keyword(const struct token *token)
{
	return token__is_jump(token) ||
	       token__is_one_of(token, (const char *const[]){ "if", "for", "while", "do", "switch",
							      "case", NULL });
}

/* "NAME(...)" before a statement, with no semicolon, can only be a macro. */
static bool parser__at_heading(struct parser *parser)
{
	const struct token *after;
	size_t start = parser->at;

	if (parser__peek(parser, 0)->kind != TOKEN_NAME ||
	    !token__is(parser__peek(parser, 1), "(") ||
	    token__takes_brackets(parser__peek(parser, 0)))
		return false;
	parser->at++;
	parser__skip_brackets(parser);
	after = parser__peek(parser, 0);
	parser->at = start;
	return after->kind == TOKEN_NAME || token__is(after, "{");
}

static struct error *parser__plain(struct parser *parser)
{
	const struct token *name = parser__peek(parser, 0);
	unsigned int traits = source_text__macro(parser->outline->text, name);
	size_t first = parser->at;

	if (parser__at_heading(parser)) {
		parser->at++;
		/* One that hides a switch or its cases leaves no structure to go by. */
		parser->failed |= traits & MACRO_IS_CASE &&
				  token__is(parser__peek(parser, 0), "(") &&
				  !(traits & MACRO_CHOOSES);
		if (traits ? traits & MACRO_CHOOSES && !(traits & MACRO_IS_WHOLE) :
			     !token__is_shouted(name))
			return parser__while(parser, first);
		parser__skip_brackets(parser);
		parser->failed |=
			token__is(parser__peek(parser, 0), "{") && !(traits & MACRO_IS_WHOLE);
		return parser__add_simple(parser, STATEMENT_PLAIN, first);
	}
	if (name->kind == TOKEN_IF ||
	    (name->kind == TOKEN_NAME && token__is_keyword(parser__peek(parser, 1)))) {
		parser->at++;
		return name->kind == TOKEN_IF ? parser__escape_perhaps(parser) :
						parser__add_simple(parser, STATEMENT_PLAIN, first);
	}
	parser__skip_to(parser, ";");
	parser->failed |= !parser__take(parser, ";") && parser->at == first;
	TRY(parser__add_simple(parser, STATEMENT_PLAIN, first));
	if (token__is(name, "throw"))
		parser->last = NO_STATEMENT;
	return NULL;
}

static struct error *parser__dispatch(struct parser *parser)
{
	const struct token *token = parser__peek(parser, 0);
	size_t first = parser->at;

	if (parser__take(parser, ";"))
		return NULL;
	if (parser__take(parser, "{"))
		return parser__block(parser);
	if (parser__take(parser, "if"))
		return parser__if(parser, first);
	if (parser__take(parser, "switch"))
		return parser__switch(parser, first);
	if (parser__take(parser, "while"))
		return parser__while(parser, first);
	if (parser__take(parser, "for"))
		return parser__for(parser, first);
	if (parser__take(parser, "do"))
		return parser__do(parser, first);
	if (parser__take(parser, "try"))
		return parser__try(parser);
	if (token__is_jump(token))
		return parser__jump(parser, first);
	if (token__is(token, "case") ||
	    (token->kind == TOKEN_NAME && token__is(parser__peek(parser, 1), ":")))
		return parser__label(parser);
	if (token__is(token, "[") && token__is(parser__peek(parser, 1), "[")) {
		parser->at++;
		parser__skip_to(parser, "]");
		parser__expect(parser, "]");
		return parser__statement(parser);
	}
	parser->failed |= token__is(token, "else");
	return parser__plain(parser);
}

static struct error *parser__statement(struct parser *parser)
{
	parser->failed |=
		parser->context.depth > MAX_NESTING || parser->at >= parser->outline->nr_tokens;
	if (parser->failed)
		return NULL;
	parser->context.depth++;
	TRY(parser__dispatch(parser));
	parser->context.depth--;
	return NULL;
}

/* Those that a macro hides go through one more statement, so that the arcs stay few. */
static struct error *parser__link_jumps(struct parser *parser)
{
	SCOPED(hashmap) struct hashmap labels = {};
	uint32_t any = parser->statements.len;

	parser->last = NO_STATEMENT;
	TRY(parser__join(parser, NULL, 0));
	vec__for_each(label, &parser->labels) {
		TRY(parser__link(parser, any, label->from));
		TRY(hashmap__set(&labels, token__key(label->label), label));
	}
	vec__for_each(jump, &parser->jumps) {
		const struct jump *label =
			jump->label ? hashmap__get(&labels, token__key(jump->label)) : NULL;

		TRY(parser__link(parser, jump->from, label ? label->from : any));
	}
	return NULL;
}

static struct error *parser__finish(struct parser *parser, struct arena *arena)
{
	struct outline *outline = parser->outline;

	outline->nr_statements = parser->statements.len;
	TRY(graph__init(&outline->graph, outline->nr_statements, &parser->arcs, arena));
	TRY_ALLOC(outline->statements = arena__copy_vec(arena, &parser->statements));
	for (uint32_t i = 0; i < outline->nr_statements; i++) {
		const struct graph_node *node = &outline->graph.nodes[i];
		bool goes_on = i > STATEMENT_ENTRY && node->nr_preds == 1 &&
			       node->preds[0] == i - 1 && node[-1].nr_succs == 1;

		outline->statements[i].run = goes_on ? outline->statements[i - 1].run : i;
	}
	return NULL;
}

struct error *outline__parse(struct outline *outline, size_t body, struct arena *arena)
{
	SCOPED(parser)
	struct parser parser = { outline, .last = NO_STATEMENT,
				 .context = { .loop = NO_STATEMENT, .switch_test = NO_STATEMENT } };

	TRY_ALLOC(outline->owners = arena__array(arena, uint32_t, outline->nr_tokens));
	memset(outline->owners, 0xff, outline->nr_tokens * sizeof(*outline->owners));
	for (const struct token *token = outline->tokens + body + 1;
	     token + 1 < outline->tokens + outline->nr_tokens; token++) {
		if (token->kind == TOKEN_NAME && token__is(token + 1, ":") &&
		    token[-1].kind == TOKEN_SIGN && strchr(";{}:", *token[-1].text))
			TRY(hashmap__set(&parser.label_names, token__key(token), &parser));
	}
	TRY(parser__join(&parser, NULL, 0));
	parser.at = body + 1;
	TRY(parser__add(&parser, STATEMENT_PLAIN, 0));
	TRY(parser__block(&parser));
	if (parser.failed || parser.at != outline->nr_tokens)
		return NULL;
	TRY(parser__link(&parser, parser.last, STATEMENT_OUTSIDE));
	TRY(parser__link_jumps(&parser));
	return parser__finish(&parser, arena);
}
