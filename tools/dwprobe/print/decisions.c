#include "tools/dwprobe/print/decisions.h"

#include <inttypes.h>

#include "tools/dwprobe/print/hits.h"
#include "tools/dwprobe/print/site-text.h"

static struct hit_value compared_value__bytes(const struct compared_value *value)
{
	return (struct hit_value){ .data = { (const uint8_t *)&value->number,
					     value->style.format.size } };
}

static const char *quoted_line__text(const struct quoted_line *line)
{
	return line->text ? line->text + strspn(line->text, " \t") : NULL;
}

static void quoted_line__write_json(const struct quoted_line *line, struct json out)
{
	source_frame__write_json(&line->source, out);
	json__optional_string(out, "text", quoted_line__text(line));
}

static void decision__write_line(const struct decision *decision, struct json out)
{
	struct json list;

	quoted_line__write_json(decision->lines, out);
	if (decision->nr_lines > 1) {
		list = json__array(out, "inlined_at");
		array__for_each(line, decision->lines + 1, decision->nr_lines - 1)
			source_frame__write_json(&line->source, json__object(list, NULL));
	}
	json__string(out, "kind",
		     decision->is_call	 ? "call" :
		     decision->undecided ? "constant" :
					   "test");
	json__optional_string(out, "callee", decision->callee);
	if (decision->nr_values) {
		list = json__object(out, "values");
		array__for_each(value, decision->values, decision->nr_values) {
			struct hit_value bytes = compared_value__bytes(value);

			hit_value__write_json(&bytes, value->style, list, value->name);
		}
	}
	if (decision->has_operands) {
		list = json__array(out, "compared");
		array__for_each(operand, decision->operands, ARRAY_SIZE(decision->operands))
			json__int(list, NULL, *operand);
	}
}

static void decision__write_candidates(const struct decision *decision, struct json out)
{
	struct json list = decision->nr_candidates ? json__array(out, "candidates") : out;

	array__for_each(line, decision->candidates, decision->nr_candidates)
		quoted_line__write_json(line, json__object(list, NULL));
}

void decision__write_json(const struct decision *decision, struct json record)
{
	if (!decision->undecided)
		return decision__write_line(decision, json__object(record, "decided_at"));
	json__null(record, "decided_at");
	json__string(record, "undecided", undecided__name(decision->undecided));
	decision__write_candidates(decision, record);
}

void chain__write_json(const struct chain *chain, struct json record)
{
	struct json steps = json__array(record, "chain"), stop;

	vec__for_each(step, &chain->steps) {
		struct json out = json__object(steps, NULL);

		quoted_line__write_json(&step->line, out);
		json__string(out, "binary", step->binary);
		json__flag(out, "inlined", step->is_inlined);
	}
	if (chain__has_origin(chain))
		return decision__write_line(&chain->last, json__object(record, "origin"));
	stop = json__object(record, "stopped");
	json__string(stop, "reason",
		     chain->halt ? halt__name(chain->halt) :
				   undecided__name(chain->last.undecided));
	json__string(stop, "function", chain->function);
	json__optional_string(stop, "callee", chain->halt ? chain->last.callee : NULL);
	json__optional_string(stop, "detail", chain->halt ? chain->detail : NULL);
	decision__write_candidates(&chain->last, stop);
}

/* "FILE:LINE: TEXT", and the end of the line. */
static void quoted_line__format(const struct quoted_line *line, struct strbuf *out)
{
	put_text(out, line->source.file);
	strbuf__printf(out, ":%" PRIu32 "%s", line->source.line, line->text ? ": " : "");
	put_text(out, quoted_line__text(line) ?: "");
	strbuf__putc(out, '\n');
}

static void decision__format_details(const struct decision *decision, struct strbuf *out)
{
	if (decision->is_call || decision->callee) {
		strbuf__puts(out, decision->is_call ? "        the result came from " :
						      "        it tests the result of ");
		put_text(out, decision->callee ?: "a call through a pointer");
		strbuf__putc(out, '\n');
	}
	array__for_each(value, decision->values, decision->nr_values) {
		struct hit_value bytes = compared_value__bytes(value);

		strbuf__puts(out, value == decision->values ? "        with " : " ");
		put_text(out, value->name);
		strbuf__putc(out, '=');
		hit_value__format(&bytes, value->style, out);
	}
	if (decision->nr_values)
		strbuf__putc(out, '\n');
	else if (decision->has_operands && decision->operands[0] != (int32_t)decision->operands[0])
		strbuf__printf(out, "        it compared %#" PRIx64 " with %#" PRIx64 "\n",
			       decision->operands[0], decision->operands[1]);
	else if (decision->has_operands)
		strbuf__printf(out, "        it compared %" PRId64 " with %" PRId64 "\n",
			       decision->operands[0], decision->operands[1]);
}

static void decision__format_candidates(const struct decision *decision, struct strbuf *out)
{
	array__for_each(line, decision->candidates, decision->nr_candidates) {
		strbuf__puts(out, line == decision->candidates ? "        either " : "        or ");
		quoted_line__format(line, out);
	}
}

void decision__format(const struct decision *decision, struct strbuf *out)
{
	if (decision->undecided) {
		strbuf__printf(out, "    no line decided: %s\n",
			       undecided__describe(decision->undecided));
		return decision__format_candidates(decision, out);
	}
	strbuf__puts(out, "    decided at ");
	quoted_line__format(decision->lines, out);
	array__for_each(line, decision->lines + 1, decision->nr_lines - 1) {
		strbuf__puts(out, "        in ");
		put_text(out, line[-1].source.function ?: "??");
		strbuf__puts(out, ", inlined at ");
		quoted_line__format(line, out);
	}
	decision__format_details(decision, out);
}

static void chain__format_stop(const struct chain *chain, struct strbuf *out)
{
	strbuf__puts(out, "    stopped in ");
	put_text(out, chain->function);
	if (chain->halt && chain->last.callee) {
		strbuf__puts(out, ", at its call of ");
		put_text(out, chain->last.callee);
	}
	strbuf__printf(out, ": %s",
		       chain->halt ? halt__describe(chain->halt) :
				     undecided__describe(chain->last.undecided));
	if (chain->halt && chain->detail) {
		strbuf__puts(out, ": ");
		put_text(out, chain->detail);
	}
	strbuf__puts(out, chain->halt == HALT_NOT_REPEATED ? "; --repeat runs it again\n" : "\n");
	decision__format_candidates(&chain->last, out);
}

void chain__format(const struct chain *chain, struct strbuf *out)
{
	size_t width = 0;

	vec__for_each(step, &chain->steps)
		width = MAX(width, strlen(step->line.source.function ?: "??"));
	vec__for_each(step, &chain->steps) {
		const char *function = step->line.source.function ?: "??";

		strbuf__puts(out, "    ");
		put_text(out, function);
		strbuf__printf(out, "%*s", (int)(width - strlen(function) + 2), "");
		quoted_line__format(&step->line, out);
	}
	if (!chain__has_origin(chain))
		return chain__format_stop(chain, out);
	strbuf__puts(out, "    origin at ");
	quoted_line__format(chain->last.lines, out);
	if (chain->last.undecided)
		strbuf__puts(out, "        no test chose it: the function always gives this\n");
	decision__format_details(&chain->last, out);
}
