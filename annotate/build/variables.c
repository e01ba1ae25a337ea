/* Where each variable is on a row: what `$vars` gives for its spec. */
#include "annotate/build/builder.h"
#include "lib/path.h"
#include "probe/place/entries.h"
#include "probe/site/site.h"

#define MAX_LOCATIONS 3 /* that are named for one variable */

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

struct gathered_variable {
	struct annotation_variable variable;
	const char *locations[MAX_LOCATIONS + 1];
	size_t nr_locations, nr_readable;
};

/* The variables of one row, site by site. */
struct gathering {
	VEC(struct gathered_variable) variables;
	size_t nr_sites;
};

static void gathering__cleanup(struct gathering *all)
{
	vec__cleanup(&all->variables);
}

/* Sites mostly list the same names in the same order, so the search starts at @guess. */
static struct error *gathering__find(struct gathering *all, const struct plan_arg *arg,
				     size_t guess, struct gathered_variable **ret)
{
	for (size_t i = 0; all->nr_sites > 1 && i < all->variables.len; i++) {
		*ret = &all->variables.items[(guess + i) % all->variables.len];
		if (strcmp((*ret)->variable.name, arg->text) == 0)
			return NULL;
	}
	TRY(vec__push(&all->variables, (struct gathered_variable){ .variable.name = arg->text }));
	*ret = vec__last(&all->variables);
	return NULL;
}

static struct error *gathered_variable__add(struct gathered_variable *known,
					    const struct plan_arg *arg, const struct arch *arch,
					    struct arena *arena)
{
	SCOPED(strbuf) struct strbuf location = {};

	known->variable.type = known->variable.type ?: arg->type ? arg->type->name : NULL;
	known->variable.unavailable = known->variable.unavailable ?: arg->unavailable;
	known->nr_readable += arg->value != NULL;
	if (!arg->value || known->nr_locations > MAX_LOCATIONS)
		return NULL;
	expr__format(arg->value, arch, &location);
	array__for_each(other, known->locations, known->nr_locations) {
		if (strcmp(*other, strbuf__text(&location)) == 0)
			return NULL;
	}
	TRY_ALLOC(known->locations[known->nr_locations++] = strbuf__save(&location, arena));
	return NULL;
}

static struct error *variable_reader__gather(struct variable_reader *reader,
					     const struct place *place, bool needs_site,
					     struct gathering *all)
{
	struct site_builder builder = { &reader->arena, &reader->arguments,
					.instance_numbers = &reader->instance_numbers };
	struct gathered_variable *known;
	struct plan_site site;

	TRY(site_builder__draft(&builder, place, &site));
	if (needs_site && site.reason)
		return NULL;
	all->nr_sites++;
	for (size_t i = 0; i < site.nr_args; i++) {
		TRY(gathering__find(all, &site.args[i], i, &known));
		TRY(gathered_variable__add(known, &site.args[i], dso__arch(place->body->image->dso),
					   &reader->arena));
	}
	return NULL;
}

static struct error *gathering__finish(const struct gathering *all, struct arena *arena,
				       struct annotation_variables *ret)
{
	struct annotation_variable *variable;

	TRY_ALLOC(variable = arena__array(arena, struct annotation_variable, all->variables.len));
	*ret = (struct annotation_variables){ variable, all->variables.len, all->nr_sites };
	vec__for_each(known, &all->variables) {
		*variable = known->variable;
		variable->nr_lacking = all->nr_sites - MIN(known->nr_readable, all->nr_sites);
		variable->location = known->locations[0];
		for (size_t i = 1; i < known->nr_locations; i++)
			TRY_ALLOC(variable->location = arena__printf(
					  arena, "%s or %s", variable->location,
					  i < MAX_LOCATIONS ? known->locations[i] : "elsewhere"));
		variable++;
	}
	return NULL;
}

/* The place of a row that has no entries of its own: its first instruction, seen from its frame. */
static struct error *annotation_line__find_place(const struct annotation_line *line, bool is_entry,
						 struct place_list *places)
{
	const struct disasm_line *insn = line->insns[0];
	struct body *body = insn->line.copy->body;
	/* A line of source alone has the frame of any one copy. */
	unsigned int depth = (line->copy ? line->frame : insn->line.copy->frame)->depth;
	struct place place;

	if (is_entry)
		return entries__find(body, body->instance, places);
	TRY(place__at_instruction(&place, body, insn->insn.addr));
	TRY(place__go_up(&place, insn->instance->depth - MIN(insn->instance->depth, depth)));
	return vec__push(places, place);
}

static struct error *variable_reader__read(struct variable_reader *reader,
					   const struct annotation_line *line, bool is_entry,
					   struct annotation_variables *ret)
{
	SCOPED(gathering) struct gathering all = {};
	SCOPED(vec) struct place_list places = {};

	if (!line->nr_entries)
		TRY(annotation_line__find_place(line, is_entry, &places));
	array__for_each(entry, line->entries, line->nr_entries)
		TRY(variable_reader__gather(reader, entry, line->spec, &all));
	vec__for_each(place, &places)
		TRY(variable_reader__gather(reader, place, false, &all));
	return gathering__finish(&all, &reader->arena, ret);
}

static struct error *annotation__variables(struct annotation *annotation,
					   const struct annotation_line *line, bool is_entry,
					   struct annotation_variables *ret)
{
	struct variable_reader *reader = annotation->variable_reader;
	struct annotation_variables *known;

	*ret = (struct annotation_variables){};
	if (!line->nr_entries && !(line->nr_insns && line->insns[0]->instance))
		return NULL;
	if (!reader)
		TRY(variable_reader__new(&reader));
	annotation->variable_reader = reader;
	known = hashmap__get(&reader->known, (uintptr_t)line + is_entry);
	if (!known) {
		TRY_ALLOC(known = arena__new(&reader->arena, struct annotation_variables));
		TRY(variable_reader__read(reader, line, is_entry, known));
		TRY(hashmap__set(&reader->known, (uintptr_t)line + is_entry, known));
	}
	*ret = *known;
	return NULL;
}

struct error *annotation__variables_at(struct annotation *annotation,
				       const struct annotation_line *line,
				       struct annotation_variables *ret)
{
	return annotation__variables(annotation, line, false, ret);
}

struct error *annotation__spec_variables(struct annotation *annotation,
					 const struct annotation_line *line,
					 struct annotation_variables *ret)
{
	const struct disasm_line *insn = annotation_line__insn(line);
	/* FUNC+0 has the values from before the function's first statement. */
	bool is_entry = insn && line->spec && ends_with(line->spec, "+0") &&
			insn->insn.addr.v == line->copy->body->entry.v;

	return annotation__variables(annotation, line->is_own ? line->source : line, is_entry, ret);
}

void annotation_variable__describe_lack(const struct annotation_variable *variable, size_t nr_sites,
					struct strbuf *out)
{
	if (variable->location && variable->nr_lacking)
		strbuf__printf(out, "at %zu of %zu sites; %s elsewhere",
			       nr_sites - variable->nr_lacking, nr_sites,
			       variable->unavailable ? unavailable__name(variable->unavailable) :
						       "out of scope");
}
