/*
 * The compiler joins neighbouring tests that lead to the same place. It may compute each and branch
 * once on their "or", and then their own instructions still have their lines. Or it gives all the
 * branches the line of one test, or folds them into a single comparison.
 */
#include "lib/text.h"
#include "probe/decide/hearing.h"

#define MAX_COMBINED 8
#define MIN_TWIN_DISTANCE 2

static bool executed__gives_truth(const struct executed *executed)
{
	return executed->meaning->selects &&
	       executed->meaning->selection.then.kind == OPERAND_CONST &&
	       executed->meaning->selection.otherwise.kind == OPERAND_CONST;
}

/*
 * Appends the instructions that alone account for @datum: those that made the operands of an "or"
 * that are not 0, or those of an "and" of truth values that are.
 */
static struct error *rerun__list_causes(const struct rerun *rerun, struct datum *datum, int depth,
					struct node_list *times)
{
	const struct executed *maker;
	enum operation_kind kind;

	datum = datum__original(datum);
	maker = rerun__at(rerun, datum->time);
	if (datum->kind == DATUM_SELECTED && executed__gives_truth(maker))
		return vec__push(times, rerun__comparison_of(rerun, datum->time));
	if (datum->kind != DATUM_COMPUTED || !maker->meaning->nr_actions || depth > MAX_COMBINED)
		return NULL;
	kind = maker->meaning->actions->kind;
	if (maker->uses[1].operand.kind == OPERAND_CONST &&
	    (kind == OPERATION_AND || kind == OPERATION_TEST))
		return depth ? vec__push(times, datum->time) : NULL;
	if (kind == OPERATION_COMPARE ?
		    !maker->uses[1].datum || !maker->uses[1].datum->known ||
			    maker->uses[1].datum->number :
		    kind != OPERATION_OR && kind != OPERATION_AND && kind != OPERATION_TEST)
		return NULL;
	if (kind == OPERATION_COMPARE || maker->uses[0].datum == maker->uses[1].datum)
		return maker->uses[0].datum ?
			       rerun__list_causes(rerun, maker->uses[0].datum, depth, times) :
			       NULL;
	array__for_each(use, maker->uses, ARRAY_SIZE(maker->uses)) {
		const struct datum *other = maker->uses[use == maker->uses].datum;
		unsigned int bits = use->operand.size * 8;
		bool is_cause =
			use->datum && use->datum->known >= use->operand.size ?
				!low_bits(use->datum->number, bits) == (kind != OPERATION_OR) :
				other && other->known >= use->operand.size &&
					!low_bits(other->number, bits) == (kind == OPERATION_OR);

		if (is_cause && use->datum &&
		    (kind == OPERATION_OR || datum__original(use->datum)->kind == DATUM_SELECTED))
			TRY(rerun__list_causes(rerun, use->datum, depth + 1, times));
	}
	return NULL;
}

struct error *hearing__split_combined(struct hearing *hearing, uint32_t *time)
{
	const struct executed *branch = rerun__at(hearing->rerun, *time);
	struct frame own = *hearing->frames.items, best = {};
	SCOPED(vec) struct frame_list frames = {};
	SCOPED(vec) struct node_list causes = {};

	if (branch->tested)
		TRY(rerun__list_causes(hearing->rerun, branch->tested, 0, &causes));
	vec__for_each(cause, &causes) {
		struct line_facts facts;
		struct outline *outline;
		uint32_t number;

		TRY(path_copy__frames_at(hearing->copy, rerun__at(hearing->rerun, *cause)->insn,
					 &frames));
		vec__for_each(frame, rerun__step_at(hearing->rerun, *cause)->copy == hearing->copy ?
					     &frames :
					     &(struct frame_list){}) {
			if (frame->instance != own.instance || !frame->line ||
			    (best.line && best.line <= frame->line))
				continue;
			TRY(hearing__statement(hearing, frame, &outline, &number));
			TRY(hearing__study_line(hearing, frame, 0, &facts));
			if (number != NO_STATEMENT ? !statement__tests(outline, number) :
						     facts.nr_branches && frame->line != own.line)
				continue;
			best = *frame;
			*time = *cause;
		}
	}
	if (best.line)
		*hearing->frames.items = best;
	return NULL;
}

static bool statements__equal(const struct outline *outline, uint32_t a, uint32_t b)
{
	const struct statement *x = &outline->statements[a], *y = &outline->statements[b];
	bool are_equal = x->end_token - x->first_token == y->end_token - y->first_token;

	for (uint32_t i = 0; are_equal && x->first_token + i < x->end_token; i++) {
		const struct token *left = &outline->tokens[x->first_token + i],
				   *right = &outline->tokens[y->first_token + i];

		are_equal = left->len == right->len && !memcmp(left->text, right->text, left->len);
	}
	return are_equal;
}

/* The next statement with text in that direction, or NO_STATEMENT. */
static uint32_t outline__beside(const struct outline *outline, uint32_t number, int direction)
{
	while (number != NO_STATEMENT && (number += direction) > STATEMENT_ENTRY &&
	       number < outline->nr_statements) {
		if (outline__line_of(outline, number))
			return number;
	}
	return NO_STATEMENT;
}

/* The neighbour in "if (a) goto out; if (b) goto out;", or NO_STATEMENT. */
static uint32_t outline__twin_of(const struct outline *outline, uint32_t test, int direction)
{
	uint32_t twin =
		outline__beside(outline, outline__beside(outline, test, direction), direction);
	uint32_t arm = outline__beside(outline, test, 1),
		 twins_arm = outline__beside(outline, twin, 1);

	return arm != NO_STATEMENT && twins_arm != NO_STATEMENT &&
			       outline->statements[twin].kind == STATEMENT_TEST &&
			       outline->statements[arm].kind != STATEMENT_TEST &&
			       statements__equal(outline, arm, twins_arm) ?
		       twin :
		       NO_STATEMENT;
}

static struct error *hearing__statement_branches(const struct hearing *hearing,
						 const struct outline *outline, uint32_t number,
						 bool *ret)
{
	const struct statement *statement = &outline->statements[number];
	uint32_t first = outline__line_of(outline, number),
		 last = outline->tokens[statement->end_token - 1].line;
	const struct code *code = hearing->body->code;
	SCOPED(vec) struct frame_list frames = {};

	*ret = false;
	array__for_each(insn, code->insns, code->nr_insns) {
		if (insn->flow == FLOW_BRANCH)
			TRY(path_copy__frames_at(hearing->copy, insn, &frames));
		array__for_each(frame, frames.items, insn->flow == FLOW_BRANCH ? frames.len : 0)
			*ret |= frame->instance == hearing->frames.items->instance &&
				frame->line >= first && frame->line <= last;
	}
	return NULL;
}

/* How many of the words in the names that were compared the statement has. */
static size_t statement__count_words(const struct outline *outline, uint32_t number,
				     const struct string_list *names)
{
	size_t count = 0;

	vec__for_each(name, names) {
		for (const char *word = *name; *(word += strcspn(word, IDENTIFIER_CHARS));
		     word += strspn(word, IDENTIFIER_CHARS)) {
			char text[64];

			snprintf(text, sizeof(text), "%.*s", (int)strspn(word, IDENTIFIER_CHARS),
				 word);
			count += statement__has(outline, number, text);
		}
	}
	return count;
}

/*
 * Leaves the lines of those tests, among @number and its twins without a branch, that best fit the
 * names.
 */
static struct error *hearing__list_twins(const struct hearing *hearing,
					 const struct outline *outline, uint32_t number,
					 const struct string_list *names, struct node_list *lines)
{
	size_t best = statement__count_words(outline, number, names);

	TRY(vec__push(lines, hearing->frames.items->line));
	for (int direction = -1; direction <= 1; direction += 2) {
		for (uint32_t twin = number;
		     (twin = outline__twin_of(outline, twin, direction)) != NO_STATEMENT;) {
			size_t count = statement__count_words(outline, twin, names);
			bool branches;

			TRY(hearing__statement_branches(hearing, outline, twin, &branches));
			if (branches)
				break;
			lines->len = count > best ? 0 : lines->len;
			best = MAX(best, count);
			if (count == best)
				TRY(vec__push(lines, outline__line_of(outline, twin)));
		}
	}
	return NULL;
}

static struct error *hearing__is_idle_line(const struct hearing *hearing,
					   const struct line_facts *facts, bool *ret)
{
	struct instance *instance = hearing->frames.items->instance;
	SCOPED(vec) struct variable_list variables = {};
	SCOPED(vec) struct instance_list inner = {};

	*ret = facts->column && !facts->has_code && facts->line > instance->decl_line;
	TRY(variables__declared(instance, &variables));
	TRY(instance__descendants(instance, &inner));
	vec__for_each(variable, &variables)
		*ret &= variable->decl_line != facts->line;
	vec__for_each(each, &inner)
		*ret &= (*each)->caller != instance || (*each)->call_line != facts->line;
	return NULL;
}

/*
 * gcc keeps the line of the later test. Without the text, its rows show an earlier statement in the
 * same column that has no code, with room for an arm. clang keeps the earlier line, and leaves only
 * a hole after it.
 */
static struct error *hearing__suspect_twins(const struct hearing *hearing, struct node_list *lines)
{
	bool has_rows = hearing->body->has_statement_rows, is_twin = false;
	const struct frame *frame = hearing->frames.items;
	struct line_facts own, other;

	TRY(hearing__study_line(hearing, frame, 0, &own));
	TRY(hearing__study_line(hearing, frame, has_rows ? -1 : 1, &other));
	if (has_rows && other.column == own.column &&
	    frame->line - other.line - MIN_TWIN_DISTANCE < MAX_ARM_LINES - 1)
		TRY(hearing__is_idle_line(hearing, &other, &is_twin));
	if (!has_rows && body__is_optimised(hearing->body) && own.nr_branches > 1 &&
	    other.line >= frame->line + 2 * MIN_TWIN_DISTANCE) {
		is_twin = true;
		other.line = frame->line + MIN_TWIN_DISTANCE;
	}
	return is_twin ? vec__push(lines, frame->line) ?: vec__push(lines, other.line) : NULL;
}

static int compare_lines(const void *a, const void *b)
{
	return COMPARE(*(const uint32_t *)a, *(const uint32_t *)b);
}

struct error *hearing__tell_twins_apart(struct hearing *hearing, const struct string_list *names,
					struct arena *arena, struct decision *decision)
{
	struct frame *frame = hearing->frames.items;
	SCOPED(vec) struct node_list lines = {};
	struct quoted_line *candidates;
	struct outline *outline;
	uint32_t number;

	TRY(hearing__statement(hearing, frame, &outline, &number));
	if (number != NO_STATEMENT && outline->statements[number].kind == STATEMENT_TEST)
		TRY(hearing__list_twins(hearing, outline, number, names, &lines));
	else if (!outline && !decision->callee)
		TRY(hearing__suspect_twins(hearing, &lines));
	if (lines.len == 1)
		frame->line = *lines.items;
	if (lines.len <= 1)
		return NULL;
	vec__sort(&lines, compare_lines);
	decision->undecided = UNDECIDED_MERGED;
	TRY_ALLOC(decision->candidates = candidates =
			  arena__array(arena, struct quoted_line, lines.len));
	vec__for_each(line, &lines)
		TRY(hearing__quote(hearing,
				   &(struct frame){ frame->instance, frame->file, *line, 0 },
				   &candidates[decision->nr_candidates++]));
	frame->line = 0;
	return NULL;
}
