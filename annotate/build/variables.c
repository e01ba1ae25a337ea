/* Where each variable is at an instruction: what `$vars` gives for a probe there. */
#include "annotate/build/builder.h"
#include "probe/site/site.h"

static const struct probe_spec all_variables = {
	.text = "$vars",
	.args = &(const struct spec_arg){ .kind = ARG_VARS, .text = "$vars" },
	.nr_args = 1,
};

struct variable_reader {
	struct finder_options options;
	struct arguments arguments;
	struct arena arena; /* also keeps the types, which many instructions share */
	struct hashmap instance_numbers;
	struct hashmap known; /* annotation_variables, by line */
};

void variable_reader__delete(struct variable_reader *reader)
{
	if (!reader)
		return;
	arguments__cleanup(&reader->arguments);
	hashmap__cleanup(&reader->instance_numbers);
	hashmap__cleanup(&reader->known);
	arena__cleanup(&reader->arena);
	free(reader);
}

DEFINE_SCOPED(variable_reader)

static struct error *variable_reader__new(struct variable_reader **ret)
{
	SCOPED(variable_reader) struct variable_reader *reader = calloc(1, sizeof(*reader));

	TRY_ALLOC(reader);
	reader->options.for_report = true;
	TRY(arguments__init(&reader->arguments, &all_variables, &reader->options, &reader->arena));
	*ret = TAKE(reader);
	return NULL;
}

static struct error *variable_reader__read(struct variable_reader *reader,
					   const struct place *place,
					   struct annotation_variables *ret)
{
	struct arena *arena = &reader->arena;
	struct site_builder builder = { arena, &reader->arguments,
					.instance_numbers = &reader->instance_numbers };
	SCOPED(strbuf) struct strbuf location = {};
	struct annotation_variable *variables;
	struct plan_site site;

	TRY(site_builder__draft(&builder, place, &site));
	TRY_ALLOC(variables = arena__array(arena, struct annotation_variable, site.nr_args));
	*ret = (struct annotation_variables){ variables, site.nr_args };
	array__for_each(arg, site.args, site.nr_args) {
		struct annotation_variable *variable = variables++;

		variable->name = arg->text;
		variable->type = arg->type ? arg->type->name : NULL;
		variable->unavailable = arg->unavailable;
		if (!arg->value)
			continue;
		strbuf__truncate(&location, 0);
		expr__format(arg->value, dso__arch(place->body->image->dso), &location);
		TRY_ALLOC(variable->location = strbuf__save(&location, arena));
	}
	return NULL;
}

struct error *annotation__variables_at(struct annotation *annotation,
				       const struct annotation_line *line,
				       struct annotation_variables *ret)
{
	const struct disasm_line *insn = line->nr_insns ? line->insns[0] : NULL;
	struct variable_reader *reader = annotation->variable_reader;
	struct annotation_variables *known;
	struct place place;

	*ret = (struct annotation_variables){};
	if (!line->nr_entries && !(insn && insn->instance))
		return NULL;
	if (!reader)
		TRY(variable_reader__new(&reader));
	annotation->variable_reader = reader;
	known = hashmap__get(&reader->known, (uintptr_t)line);
	if (!known) {
		if (!line->nr_entries)
			TRY(place__at_instruction(&place, insn->line.copy->body, insn->insn.addr));
		TRY_ALLOC(known = arena__new(&reader->arena, struct annotation_variables));
		TRY(variable_reader__read(reader, line->nr_entries ? line->entries : &place,
					  known));
		TRY(hashmap__set(&reader->known, (uintptr_t)line, known));
	}
	*ret = *known;
	return NULL;
}
