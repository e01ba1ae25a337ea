#include "probe/decide/hearing.h"

#include "probe/body/own-lines.h"

void hearing__cleanup(struct hearing *hearing)
{
	vec__cleanup(&hearing->frames);
	vec__cleanup(&hearing->makers);
}

struct error *path_copy__frames_at(const struct path_copy *copy, const struct insn *insn,
				   struct frame_list *list)
{
	const struct line_row *row = body__row_at(copy->body, insn->addr);
	struct frame frame = {};

	list->len = 0;
	if (row && row->line) {
		frame = (struct frame){ .line = row->line, .column = row->column };
		TRY(body__owner(copy->body, row, &frame.instance));
		TRY(unit__file(copy->instance->unit, row->file, &frame.file));
	}
	if (!frame.instance)
		TRY(body__holder(copy->body, insn, &frame.instance));
	for (; instance__is_within(frame.instance, copy->instance);) {
		struct instance *whole = copy__whole(frame.instance);

		TRY(vec__push(list, frame));
		if (!whole->caller || frame.instance == copy->instance)
			break;
		frame = (struct frame){ whole->caller, whole->call_file, whole->call_line,
					whole->call_column };
	}
	return NULL;
}

struct line_search {
	const struct body *body;
	const char *file;
};

static bool lines_have_rows(const void *data, uint32_t first, uint32_t last)
{
	const struct line_search *search = data;
	const struct scope *scope = &search->body->instance->scope;

	array__for_each(range, scope->ranges, scope->nr_ranges) {
		struct row_span span = body__rows(search->body, *range);

		row_span__for_each(row, span) {
			const char *file = NULL;

			if (row->line >= first && row->line <= last)
				error__delete(
					unit__file(search->body->instance->unit, row->file, &file));
			if (file && same_source_file(file, search->file))
				return true;
		}
	}
	return false;
}

struct error *hearing__outline(const struct hearing *hearing, struct instance *instance,
			       struct outline **ret)
{
	struct decider *decider = hearing->rerun->decider;
	struct line_search search = { hearing->body, instance->decl_file };
	struct outline **kept = hashmap__get(&decider->outlines, (uintptr_t)instance);
	const struct source_text *text = NULL;

	if (!kept) {
		TRY_ALLOC(kept = arena__new(&decider->arena, struct outline *));
		if (instance->decl_file &&
		    (unit__is_c(instance->unit) || unit__is_cplusplus(instance->unit)))
			TRY(source_file__text(
				&(struct source_file){ instance->decl_file, instance->unit },
				hearing->body->image, &text));
		if (text)
			TRY(outline__new(text, instance->decl_line, lines_have_rows, &search,
					 &decider->arena, kept));
		TRY(hashmap__set(&decider->outlines, (uintptr_t)instance, kept));
	}
	*ret = *kept;
	return NULL;
}

struct error *hearing__statement(const struct hearing *hearing, const struct frame *frame,
				 struct outline **outline, uint32_t *number)
{
	TRY(hearing__outline(hearing, frame->instance, outline));
	*number = *outline && same_source_file(frame->file, frame->instance->decl_file) ?
			  outline__statement_at(*outline, frame->line, frame->column) :
			  NO_STATEMENT;
	return NULL;
}

bool statement__has(const struct outline *outline, uint32_t number, const char *text)
{
	const struct statement *statement = &outline->statements[number];

	for (uint32_t i = statement->first_token; i < statement->end_token; i++) {
		if (token__is(&outline->tokens[i], text))
			return true;
	}
	return false;
}

bool statement__tests(const struct outline *outline, uint32_t number)
{
	return outline->statements[number].kind == STATEMENT_TEST ||
	       statement__has(outline, number, "?");
}

struct error *hearing__quote(const struct hearing *hearing, const struct frame *frame,
			     struct quoted_line *ret)
{
	struct decider *decider = hearing->rerun->decider;
	struct string_list *kept = hashmap__get_string(&decider->sources, frame->file);

	if (!kept) {
		SCOPED(vec) struct string_list lines = {};
		SCOPED(error)
		struct error *unfit = source_file__read(
			&(struct source_file){ frame->file, frame->instance->unit },
			&decider->arena, &lines);

		TRY_ALLOC(kept = arena__new(&decider->arena, struct string_list));
		TRY_ALLOC(kept->items = arena__copy_vec(&decider->arena, &lines));
		kept->len = unfit ? 0 : lines.len;
		TRY(hashmap__set_string(&decider->sources, frame->file, kept));
	}
	*ret = (struct quoted_line){ { frame->instance->name, frame->file, frame->line, 0, 0 },
				     frame->line <= kept->len ? kept->items[frame->line - 1] :
								NULL };
	return NULL;
}

static struct error *hearing__note_row(const struct hearing *hearing, const struct frame *frame,
				       const struct line_row *row, int direction,
				       struct line_facts *facts)
{
	int64_t distance = ((int64_t)row->line - frame->line) * direction;
	const struct insn *insn = body__insn(hearing->body, row->addr);
	struct instance *owner;

	if (direction ? distance <= 0 || (facts->line &&
					  ((int64_t)row->line - facts->line) * direction > 0) :
			row->line != frame->line)
		return NULL;
	TRY(body__owner(hearing->body, row, &owner));
	if (!owner || !instance__same_function(owner, frame->instance))
		return NULL;
	if (row->line != facts->line)
		*facts = (struct line_facts){ .line = row->line };
	if (row->is_stmt && (!facts->column || row->column < facts->column))
		facts->column = row->column;
	for (; insn && insn < hearing->body->code->insns + hearing->body->code->nr_insns &&
	       insn->addr.v < row[1].addr.v;
	     insn++)
		facts->nr_branches += insn->flow == FLOW_BRANCH;
	facts->has_code |= row__has_code(row);
	return NULL;
}

struct error *hearing__study_line(const struct hearing *hearing, const struct frame *frame,
				  int direction, struct line_facts *ret)
{
	const struct scope *scope = &hearing->body->instance->scope;

	*ret = (struct line_facts){};
	array__for_each(range, scope->ranges, scope->nr_ranges) {
		struct row_span span = body__rows(hearing->body, *range);

		row_span__for_each(row, span)
			TRY(hearing__note_row(hearing, frame, row, direction, ret));
	}
	return NULL;
}
