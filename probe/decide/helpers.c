/*
 * Where an inlined helper returns false or NULL, the compiler jumps from there straight to the
 * caller's error, and the caller's test has no instruction. The branch then looks just like that of
 * a helper which returns the error itself. The text tells them apart; without it, types and names.
 */
#include "lib/errno-name.h"
#include "lib/path.h"
#include "probe/decide/hearing.h"

static bool token__starts_negative(const struct token *token)
{
	return token__is(token, "-") &&
	       (token__is(token - 1, "return") ||
		(token[-1].kind == TOKEN_SIGN && !strchr(")]", *token[-1].text)));
}

static bool token__is_constant_name(const struct token *token)
{
	for (size_t i = 0; i < token->len; i++) {
		if (token->text[i] >= 'a')
			return false;
	}
	return token->kind == TOKEN_NAME && !token__is(token, "NULL") && token__is(token + 1, ";");
}

static bool outline__may_fail(const struct outline *outline, const char *error, bool returns_signed)
{
	for (size_t i = outline->statements[STATEMENT_ENTRY].end_token; i + 2 < outline->nr_tokens;
	     i++) {
		const struct token *token = &outline->tokens[i];
		bool is_compared = token__is(token - 1, "==") || token__is(token - 1, "!=");

		if (token__starts_negative(token) && !is_compared &&
		    (returns_signed || (error && token__is(token + 1, error))))
			return true;
		if (returns_signed && token__is(token, "return") &&
		    token__is_constant_name(token + 1))
			return true;
	}
	return false;
}

static struct error *instance__keeps_error(struct instance *instance, bool *ret)
{
	static const char *const usual[] = { "err", "error", "ret", "retval",
					     "rc",  "rv",    "res", "status" };
	SCOPED(vec) struct variable_list variables = {};

	TRY(variables__declared(instance, &variables));
	array__for_each(name, usual, ARRAY_SIZE(usual))
		*ret |= variable_list__find(&variables, *name) != NULL;
	return NULL;
}

static struct error *instance__casts_errors(struct instance *instance, bool *ret)
{
	SCOPED(vec) struct instance_list inner = {};

	TRY(instance__descendants(instance, &inner));
	vec__for_each(each, &inner)
		*ret |= (*each)->caller == instance && (*each)->name &&
			(!strcmp((*each)->name, "ERR_PTR") || !strcmp((*each)->name, "ERR_CAST"));
	return NULL;
}

static bool is_predicate_name(const char *name)
{
	static const char *const words[] = { "is",    "has",	 "can",	    "empty",
					     "valid", "pending", "allowed", "ok" };

	for (size_t len; *name; name += len + !!name[len]) {
		len = strcspn(name, "_");
		array__for_each(word, words, ARRAY_SIZE(words)) {
			if (strlen(*word) == len && starts_with(name, *word))
				return true;
		}
	}
	return false;
}

/*
 * Whether the inlined function gives the value itself, and not a verdict that its caller acts on.
 */
static struct error *hearing__gives_value(const struct hearing *hearing, struct instance *instance,
					  bool *ret)
{
	const struct aim *aim = hearing->blame->aim;
	struct outline *outline;
	bool is_signed, is_wide;
	struct type *type;

	TRY(type_table__of(&hearing->body->image->types, &instance->scope.die, &type));
	*ret = type->kind != TYPE_BOOL;
	if (!*ret || !hearing->blame->is_failure)
		return NULL;
	is_signed = type->is_signed && type->kind != TYPE_POINTER;
	is_wide = type->size == sizeof(uint64_t);
	TRY(hearing__outline(hearing, instance, &outline));
	if (outline) {
		*ret = outline__may_fail(
			outline, errno_name(-sign_extend(aim->number, aim->size * 8)), is_signed);
		return NULL;
	}
	*ret = is_signed && !ends_with(instance->decl_file ?: "", ".h") &&
	       !is_predicate_name(instance->name ?: "");
	vec__for_each(maker, &hearing->makers) {
		if (instance__same_function(maker->instance, instance)) {
			*ret = true;
			break;
		}
		/* The constant is that of the caller's own "if". */
		if (maker == hearing->makers.items && maker->instance == instance->caller &&
		    maker->line - instance->call_line - 1 < MAX_ARM_LINES)
			*ret = false;
	}
	if (is_signed || (is_wide && type->kind == TYPE_INT))
		return instance__keeps_error(instance, ret);
	return type->kind == TYPE_POINTER ? instance__casts_errors(instance, ret) : NULL;
}

static struct error *outline__find_test_of_result(const struct outline *outline, uint32_t number,
						  struct frame *frame)
{
	SCOPED(vec) struct string_list names = {};
	SCOPED(arena) struct arena arena = {};

	if (statement__tests(outline, number))
		return NULL;
	TRY(outline__assigned(outline, number, &arena, &names));
	for (int i = 0; i < MAX_DISTANCE && outline->graph.nodes[number].nr_succs; i++) {
		const struct graph_node *node = &outline->graph.nodes[number];

		/* A macro's way out comes first among the successors, or last: neither has text. */
		number = node->succs[outline->statements[node->succs[0]].kind == STATEMENT_ESCAPE ?
					     node->nr_succs - 1 :
					     0];
		vec__for_each(name, &names) {
			if (statement__tests(outline, number) &&
			    statement__has(outline, number, *name)) {
				frame->line = outline__line_of(outline, number);
				return NULL;
			}
		}
	}
	return NULL;
}

/* Without the text, the columns show whether there is room for "NAME = " before the call. */
static struct error *hearing__assigns_result(const struct hearing *hearing,
					     const struct frame *frame, struct instance *helper,
					     bool *ret)
{
	struct type_table *types = &hearing->body->image->types;
	SCOPED(vec) struct variable_list variables = {};
	struct type *returned, *type;
	struct line_facts facts;

	*ret = false;
	TRY(hearing__study_line(hearing, frame, 0, &facts));
	TRY(type_table__of(types, &helper->scope.die, &returned));
	TRY(variables__declared(frame->instance, &variables));
	vec__for_each(variable, facts.nr_branches ? &(struct variable_list){} : &variables) {
		TRY(type_table__of(types, &variable->die, &type));
		*ret |= type->kind == returned->kind && type->size == returned->size &&
			variable->kind == VARIABLE_LOCAL &&
			(variable->decl_line == frame->line ||
			 (returned->kind != TYPE_BOOL &&
			  (!facts.column || facts.column + strlen(variable->name) + strlen(" = ") ==
						    frame->column)));
	}
	return NULL;
}

/* Moves @frame from the call of @helper to the test of its result. */
static struct error *hearing__find_test_of_result(const struct hearing *hearing,
						  struct frame *frame, struct instance *helper)
{
	SCOPED(vec) struct variable_list variables = {};
	struct line_facts next;
	struct outline *outline;
	uint32_t number;
	bool is_assigned;

	TRY(hearing__statement(hearing, frame, &outline, &number));
	if (number != NO_STATEMENT)
		return outline__find_test_of_result(outline, number, frame);
	TRY(hearing__assigns_result(hearing, frame, helper, &is_assigned));
	if (is_assigned && !hearing->body->has_statement_rows)
		frame->line = 0;
	is_assigned &= frame->line != 0;
	TRY(variables__declared(frame->instance, &variables));
	/* Further declarations may come first. */
	for (int i = 0; is_assigned && i < MAX_DISTANCE; i++) {
		TRY(hearing__study_line(hearing, frame, 1, &next));
		frame->line = next.line ?: frame->line;
		is_assigned = false;
		vec__for_each(variable, &variables)
			is_assigned |= variable->decl_line == next.line;
	}
	return NULL;
}

/* The test may be the caller's own instruction, on what an inlined function has left for it. */
static struct error *hearing__find_tested_helper(const struct hearing *hearing,
						 struct decision *decision)
{
	const struct rerun *rerun = hearing->rerun;
	const struct datum *result = rerun__tested_result(rerun, hearing->blame->time);
	uint32_t time = result ? result->time : rerun__comparison_of(rerun, hearing->blame->time);
	SCOPED(vec) struct frame_list frames = {};

	for (int i = 0; i < MAX_DISTANCE && time && !decision->callee &&
			rerun__step_at(rerun, time)->copy == hearing->copy;
	     i++) {
		const struct datum *input = rerun__at(rerun, time)->uses[0].datum;

		TRY(path_copy__frames_at(hearing->copy, rerun__at(rerun, time)->insn, &frames));
		vec__for_each_from(frame, &frames, 1) {
			if (frame->instance == hearing->frames.items->instance &&
			    (result || frame->line == hearing->frames.items->line))
				decision->callee = frame[-1].instance->name;
		}
		if (input && input->kind == DATUM_LOADED)
			input = datum__source(input);
		time = input && !result && input->time < time ? input->time : 0;
	}
	return NULL;
}

struct error *hearing__leave_helpers(struct hearing *hearing, struct decision *decision)
{
	const struct aim *aim = hearing->blame->aim;
	struct frame_list *frames = &hearing->frames;
	size_t first = 0;

	if (aim && aim->made->kind == DATUM_CONSTANT &&
	    rerun__step_at(hearing->rerun, aim->made->time)->copy == hearing->copy) {
		const struct insn *maker = rerun__at(hearing->rerun, aim->made->time)->insn;

		if (body__rows_at(hearing->body, maker->addr).len)
			TRY(path_copy__frames_at(hearing->copy, maker, &hearing->makers));
	}
	for (bool gives_value = false; first + 1 < frames->len; first++) {
		TRY(hearing__gives_value(hearing, frames->items[first].instance, &gives_value));
		if (gives_value)
			break;
	}
	if (!first)
		return hearing__find_tested_helper(hearing, decision);
	decision->callee = frames->items[first - 1].instance->name;
	TRY(hearing__find_test_of_result(hearing, &frames->items[first],
					 frames->items[first - 1].instance));
	frames->len -= first;
	memmove(frames->items, &frames->items[first], frames->len * sizeof(struct frame));
	return NULL;
}
