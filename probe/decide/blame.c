/* The line of a test, a call or a constant, where the line table alone would often mislead. */
#include "probe/decide/hearing.h"

/* gcc keeps a row for each statement that has a place of its own, and for no closing brace. */
static struct error *hearing__go_back_to_statement(struct hearing *hearing)
{
	struct frame *frame = hearing->frames.items;
	struct line_facts facts;

	if (!hearing->body->has_statement_rows)
		return NULL;
	TRY(hearing__study_line(hearing, frame, 0, &facts));
	for (int i = 0; !facts.column && facts.line && i < MAX_DISTANCE; i++) {
		TRY(hearing__study_line(hearing, frame, -1, &facts));
		frame->line = facts.line;
	}
	return NULL;
}

/* clang may make the constant that a return gives on the line before it. */
static struct error *hearing__go_on_to_return(struct hearing *hearing)
{
	struct frame *frame = hearing->frames.items;
	const struct graph_node *node;
	struct outline *outline;
	uint32_t number;

	TRY(hearing__statement(hearing, frame, &outline, &number));
	if (number == NO_STATEMENT || outline->statements[number].kind != STATEMENT_PLAIN)
		return NULL;
	node = &outline->graph.nodes[number];
	if (node->nr_succs == 1 && statement__has(outline, *node->succs, "return"))
		frame->line = outline__line_of(outline, *node->succs);
	return NULL;
}

/* A selection gets the line of one of its arms. */
static struct error *hearing__leave_arm(struct hearing *hearing)
{
	struct frame *frame = hearing->frames.items;
	struct outline *outline;
	uint32_t number;

	TRY(hearing__statement(hearing, frame, &outline, &number));
	for (int i = 0; number != NO_STATEMENT && i < MAX_DISTANCE; i++) {
		const struct graph_node *node = &outline->graph.nodes[number];

		if (statement__tests(outline, number)) {
			frame->line = i ? outline__line_of(outline, number) : frame->line;
			return NULL;
		}
		if (!i && !statement__has(outline, number, "return") &&
		    !statement__has(outline, number, "="))
			return NULL;
		number = node->nr_preds ? node->preds[0] : NO_STATEMENT;
	}
	return outline ? NULL : hearing__go_back_to_statement(hearing);
}

/* clang gives no line to a branch that it has made up, but may to the comparison. */
static struct error *hearing__find_frames(struct hearing *hearing, uint32_t *time)
{
	const struct rerun *rerun = hearing->rerun;
	const struct trail_step *step = rerun__step_at(rerun, *time);
	uint32_t tries[] = { *time, rerun__comparison_of(rerun, *time) };
	struct source_line branch = step->copy->map.nodes[step->node].branch;
	enum blame_kind kind = hearing->blame->kind;

	for (size_t i = 0; i < (kind < BLAME_BRANCH ? 1 : ARRAY_SIZE(tries)); i++) {
		uint32_t tried = tries[kind == BLAME_SELECTION ? !i : i];

		if (rerun__step_at(rerun, tried)->copy == hearing->copy)
			TRY(path_copy__frames_at(hearing->copy, rerun__at(rerun, tried)->insn,
						 &hearing->frames));
		if (hearing->frames.len && hearing->frames.items->line)
			break;
	}
	if (hearing->frames.len == 1 && !hearing->frames.items->line && kind == BLAME_BRANCH)
		*hearing->frames.items =
			(struct frame){ hearing->copy->instance, branch.file, branch.line, 0 };
	if (!hearing->frames.len || !hearing->frames.items->line || kind == BLAME_INSTRUCTION)
		return NULL;
	if (kind == BLAME_CONSTANT)
		return hearing->body->has_statement_rows ? hearing__go_back_to_statement(hearing) :
							   hearing__go_on_to_return(hearing);
	if (kind == BLAME_SELECTION)
		TRY(hearing__leave_arm(hearing));
	return hearing__split_combined(hearing, time);
}

struct error *rerun__blame(const struct rerun *rerun, struct blame *blame, struct arena *arena,
			   struct decision *decision)
{
	const struct path_copy *copy = rerun__step_at(rerun, blame->time)->copy;
	SCOPED(hearing) struct hearing hearing = { rerun, blame, copy, .body = copy->body };
	SCOPED(vec) struct string_list names = {};
	struct quoted_line *lines;

	decision->step = rerun__at(rerun, blame->time)->step;
	TRY(hearing__find_frames(&hearing, &blame->time));
	if (hearing.frames.len && blame->kind >= BLAME_BRANCH)
		TRY(hearing__leave_helpers(&hearing, decision));
	if (!hearing.frames.len || !hearing.frames.items->line || !hearing.frames.items->file) {
		decision->undecided = UNDECIDED_NO_LINE;
		return NULL;
	}
	if (blame->kind >= BLAME_BRANCH) {
		TRY(rerun__describe_test(rerun, blame->time, hearing.frames.items->instance, arena,
					 decision, &names));
		TRY(hearing__tell_twins_apart(&hearing, &names, arena, decision));
	}
	TRY_ALLOC(decision->lines = lines =
			  arena__array(arena, struct quoted_line, hearing.frames.len));
	vec__for_each(frame, &hearing.frames) {
		if (frame->file && frame->line)
			TRY(hearing__quote(&hearing, frame, &lines[decision->nr_lines++]));
	}
	return NULL;
}
