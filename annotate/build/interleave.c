/*
 * A copy's instructions, each under its source line. Inlined code comes under the line of each call
 * that led to it, and a line of the function itself also stands wherever its probe would go.
 */
#include <inttypes.h>

#include "annotate/build/builder.h"
#include "lib/search.h"
#include "lib/text.h"

struct interleaver {
	struct builder *builder;
	const struct annotation_copy *copy;
	struct annotation_lines *lines;
	struct annotation_lines open; /* the source lines that hold here, outermost first */
	struct disasm_line *insn;     /* the next */
};

static void interleaver__cleanup(struct interleaver *in)
{
	vec__cleanup(&in->open);
}

/* Ends the lines from @depth inward. */
static void interleaver__close(struct interleaver *in, unsigned int depth)
{
	while (in->open.len && (*vec__last(&in->open))->frame->depth >= depth)
		in->open.len--;
}

/* A line of another function would mean all of its copies, so its first instruction stands in. */
static struct error *interleaver__set_spec(const struct interleaver *in,
					   const struct instance *instance,
					   struct annotation_line *line)
{
	const struct annotation_line *own = NULL, *first = &in->insn->line;
	const struct instance *inner = in->insn->instance;
	unsigned int calls = 0;

	if (instance == in->copy->instance)
		own = builder__own_line(in->builder, path_in_function(instance, line->file),
					line->line);
	for (; inner && inner != instance; inner = inner->caller)
		calls++;
	line->source = own ?: first->source;
	line->is_own = own;
	line->is_repeat = own && own->spec;
	if (!own && !inner)
		return NULL;
	line->spec = (own ?: first)->spec;
	line->refusal = (own ?: first)->refusal;
	line->doubt = (own ?: first)->doubt;
	if (!own && calls && line->spec)
		TRY_ALLOC(line->spec =
				  arena__printf(in->builder->arena, "%s%%up%u", line->spec, calls));
	return NULL;
}

/* Shows a line of @instance, and the calls that lead to it, unless they are the latest shown. */
static struct error *interleaver__enter(struct interleaver *in, struct instance *instance,
					const char *file, uint32_t number)
{
	const struct annotation_frame *frame;
	struct annotation_line *line;
	size_t level = 0;

	if (instance->caller)
		TRY(interleaver__enter(in, instance->caller, instance->call_file,
				       instance->call_line));
	if (!file || !number)
		return NULL;
	TRY(builder__frame(in->builder, instance, &frame));
	while (level < in->open.len && in->open.items[level]->frame->depth < frame->depth)
		level++;
	line = level < in->open.len ? in->open.items[level] : NULL;
	if (line && line->frame == frame && line->line == number &&
	    same_source_file(line->file, file))
		return NULL;
	TRY(builder__source_line(in->builder, instance, file, number, &line));
	line->copy = in->copy;
	line->insns = in->insn->line.insns;
	TRY(interleaver__set_spec(in, instance, line));
	in->open.len = level;
	TRY(vec__push(&in->open, line));
	return vec__push(in->lines, line);
}

static struct error *interleaver__start_statement(struct interleaver *in, const struct place *place)
{
	struct annotation_line *line;

	interleaver__close(in, place->instance->depth);
	TRY(interleaver__enter(in, place->instance, place->file, place->line));
	line = *vec__last(&in->open);
	line->is_repeat = false;
	line->nr_entries = 1;
	TRY_ALLOC(line->entries = arena__copy(in->builder->arena, place, 1, sizeof(*place)));
	return NULL;
}

static struct error *interleaver__add_statements(struct interleaver *in)
{
	const struct place_list *places = &in->builder->places;
	uint64_t addr = in->insn->insn.addr.v;

	for (size_t i = PARTITION_POINT(j, places->len, places->items[j].instant.addr.v < addr);
	     i < places->len && places->items[i].instant.addr.v == addr; i++) {
		const struct place *place = &places->items[i];

		if (place->instance == in->copy->instance &&
		    place->reason != REFUSAL_NO_STATEMENT && place->file && place->line)
			TRY(interleaver__start_statement(in, place));
	}
	return NULL;
}

static struct error *interleaver__add_source(struct interleaver *in)
{
	const struct disasm_line *insn = in->insn;

	TRY(interleaver__add_statements(in));
	if (insn->is_context)
		return NULL;
	/* Back from inlined code, the line of the call is shown again. */
	if (in->open.len && (*vec__last(&in->open))->frame->depth > insn->instance->depth)
		interleaver__close(in, insn->instance->depth);
	return interleaver__enter(in, insn->instance, insn->line.file, insn->line.line);
}

static struct error *interleaver__add_break(struct interleaver *in)
{
	const struct disasm_line *insn = in->insn, *before = insn - 1;
	const struct body *body = in->copy->body;
	size_t skipped;

	if (insn->symbol == before->symbol &&
	    before->insn.addr.v + before->insn.size == insn->insn.addr.v)
		return NULL;
	skipped = body__insn(body, insn->insn.addr) - body__insn(body, before->insn.addr) - 1;
	if (insn->symbol == before->symbol && insn->insn.addr.v > before->insn.addr.v && skipped) {
		TRY(builder__add_heading(in->builder, in->lines, LINE_GAP,
					 "%zu instruction%s of %s", skipped, plural(skipped),
					 in->copy->symbol));
	} else {
		in->open.len = 0;
		TRY(builder__add_heading(in->builder, in->lines, LINE_HEADING,
					 "%s, a separate part at %#" PRIx64,
					 insn->symbol ?: in->copy->symbol, insn->insn.addr.v));
	}
	(*vec__last(in->lines))->copy = in->copy;
	return NULL;
}

static struct error *interleaver__add_title(struct interleaver *in)
{
	const struct annotation_copy *copy = in->copy;
	const struct instance *instance = copy->instance;
	SCOPED(strbuf) struct strbuf title = {};

	strbuf__printf(&title, "%s at %#" PRIx64,
		       copy->is_inlined ? copy->frame->function : copy->symbol, copy->entry.v);
	array__for_each(insn, copy->insns, copy->is_inlined ? copy->nr_insns : 0) {
		if (insn->insn.addr.v == copy->entry.v && insn->symbol)
			strbuf__printf(&title, " (%s+%" PRIu64 ")", insn->symbol,
				       insn->symbol_offset);
	}
	if (instance && !copy->is_inlined && instance->decl_file)
		strbuf__printf(&title, " (%s:%" PRIu32 ")", instance->decl_file,
			       instance->decl_line);
	for (const struct annotation_frame *frame = copy->frame; frame && frame->caller;
	     frame = frame->caller)
		strbuf__printf(&title, ", %sin %s (%s:%" PRIu32 ")",
			       frame == copy->frame ? "inlined " : "", frame->caller->function,
			       frame->call_file ?: "?", frame->call_line);
	TRY(strbuf__check(&title));
	TRY(builder__add_heading(in->builder, in->lines, LINE_HEADING, "%s", title.text));
	(*vec__last(in->lines))->copy = copy;
	return NULL;
}

struct error *builder__interleave(struct builder *builder, const struct annotation_copy *copy)
{
	SCOPED(interleaver)
	struct interleaver in = { builder, copy, .lines = &builder->annotation->mixed };

	TRY(interleaver__add_title(&in));
	array__for_each(insn, copy->insns, copy->nr_insns) {
		in.insn = insn;
		if (insn > copy->insns)
			TRY(interleaver__add_break(&in));
		if (insn->instance)
			TRY(interleaver__add_source(&in));
		vec__for_each(line, &in.open)
			(*line)->nr_insns++;
		TRY(vec__push(in.lines, &insn->line));
	}
	return NULL;
}
