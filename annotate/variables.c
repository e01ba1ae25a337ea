/* Where each variable is at an instruction: what `$vars` gives for a probe there. */
#include "annotate/builder.h"
#include "probe/site.h"

struct variable_reader {
	struct probe_spec *spec;
	struct finder_options options;
	struct arguments arguments;
	struct plan *scratch; /* keeps the types, which many instructions share */
	struct hashmap instance_numbers;
};

void variable_reader__delete(struct variable_reader *reader)
{
	if (!reader)
		return;
	arguments__cleanup(&reader->arguments);
	hashmap__cleanup(&reader->instance_numbers);
	plan__delete(reader->scratch);
	probe_spec__delete(reader->spec);
	free(reader);
}

DEFINE_SCOPED(variable_reader)

static struct error *variable_reader__new(struct variable_reader **ret)
{
	SCOPED(variable_reader) struct variable_reader *reader = calloc(1, sizeof(*reader));

	TRY_ALLOC(reader);
	reader->options.for_report = true;
	TRY_ALLOC(reader->scratch = plan__new());
	TRY(vec__push(&reader->scratch->probes, (struct plan_probe){}));
	TRY(probe_spec__parse("any $vars", &reader->spec));
	TRY(arguments__init(&reader->arguments, reader->spec, &reader->options,
			    &reader->scratch->arena));
	*ret = TAKE(reader);
	return NULL;
}

static struct error *variable_reader__site(struct variable_reader *reader,
					   const struct disasm_line *insn,
					   const struct plan_site **ret)
{
	struct site_builder builder = { &reader->scratch->arena, &reader->arguments,
					&reader->instance_numbers };
	struct plan_probe *probe = reader->scratch->probes.items;
	struct place place;

	probe->sites.len = probe->skipped.len = 0;
	TRY(place__at_instruction(&place, insn->line.copy->body, insn->insn.addr));
	TRY(site_builder__add(&builder, &place, probe));
	*ret = vec__last(probe->skipped.len ? &probe->skipped : &probe->sites);
	return NULL;
}

struct error *annotation__read_variables(struct annotation *annotation, struct disasm_line *insn)
{
	SCOPED(strbuf) struct strbuf location = {};
	struct annotation_variable *variables;
	const struct plan_site *site;

	if (insn->variables || !insn->instance)
		return NULL;
	if (!annotation->variable_reader)
		TRY(variable_reader__new(&annotation->variable_reader));
	TRY(variable_reader__site(annotation->variable_reader, insn, &site));
	TRY_ALLOC(variables = arena__array(&annotation->arena, struct annotation_variable,
					   site->nr_args));
	for (size_t i = 0; i < site->nr_args; i++) {
		const struct plan_arg *arg = &site->args[i];

		variables[i] = (struct annotation_variable){
			.name = arg->text,
			.type = arg->type ? arg->type->name : NULL,
			.unavailable = arg->unavailable,
		};
		if (!arg->value)
			continue;
		strbuf__truncate(&location, 0);
		expr__format(arg->value, dso__arch(annotation->dso), &location);
		TRY_ALLOC(variables[i].location = strbuf__save(&location, &annotation->arena));
	}
	insn->variables = variables;
	insn->nr_variables = site->nr_args;
	return NULL;
}
