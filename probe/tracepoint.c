/* A tracepoint has no place in the code. Its fields are variables that lie in its record. */
#include "probe/args/arguments.h"
#include "probe/args/globals.h"
#include "probe/finder-internal.h"
#include "value/basic-type.h"

/* The low half of a dynamic field. */
#define LOCATION_SIZE 2

/* *ret is NULL if nothing describes it. What a pointer leads to may be left unknown. */
static struct error *lookup__declared_type(struct lookup *lookup, const char *text,
					   struct type **ret)
{
	struct arena *arena = &lookup->image->arena;
	SCOPED(strbuf) struct strbuf words = {};
	char *rest = arena__strndup(arena, text, strcspn(text, "*"));

	TRY_ALLOC(rest);
	for (const char *word; (word = strtok_r(rest, " ", &rest));) {
		if (strcmp(word, "const") != 0 && strcmp(word, "volatile") != 0 &&
		    strcmp(word, "__user") != 0)
			strbuf__printf(&words, "%s%s", words.len ? " " : "", word);
	}
	*ret = keyword_type(strbuf__text(&words)) ?: customary_type(strbuf__text(&words));
	if (!*ret)
		error__delete(lookup__find_type(lookup, strbuf__text(&words), ret));
	for (const char *star = strchr(text, '*'); star; star = strchr(star + 1, '*'))
		TRY_ALLOC(*ret = pointer_type(arena, *ret ?: keyword_type("void")));
	return *ret ? type__fill(*ret) : NULL;
}

static struct error *tracepoint_field__type(const struct tracepoint_field *field,
					    struct lookup *lookup, struct type **ret)
{
	uint32_t size = field->size / MAX(field->count, 1);
	struct arena *arena = &lookup->image->arena;
	struct type *type;

	TRY(lookup__declared_type(lookup, field->type, &type));
	/* A type may be smaller than its field: each argument of a system call takes a word. */
	if (field->is_dynamic)
		type = type && type->size ? type : integer_type(1, false);
	else if (!type || !type->size || type->size > size || (field->count && type->size < size))
		type = is_integer_size(size) ? integer_type(size, field->is_signed) :
					       array_type(arena, integer_type(1, false), size);
	TRY_ALLOC(type);
	TRY_ALLOC(*ret = field->count || field->is_dynamic ? array_type(arena, type, field->count) :
							     type);
	return NULL;
}

static struct error *tracepoint_field__describe(const struct tracepoint_field *field,
						struct lookup *lookup, struct parameter *ret)
{
	struct arena *arena = &lookup->image->arena;
	const struct expr *record = expr__task(arena, TASK_RECORD),
			  *address = expr__add(arena, record, field->offset);

	if (field->is_dynamic)
		address = expr__add(arena,
				    expr__arith(arena, OP_ADD, record,
						expr__load(arena, address, LOCATION_SIZE, false)),
				    field->is_relative ? field->offset + field->size : 0);
	TRY_ALLOC(address);
	*ret = (struct parameter){ field->name, .location = { LOC_MEMORY, .expr = address } };
	return tracepoint_field__type(field, lookup, &ret->type);
}

static struct error *place__take_fields(struct place *place, const struct tracepoint *tracepoint)
{
	struct arena *arena = &place->body->image->arena;
	SCOPED(lookup) struct lookup lookup = lookup__at(place, arena);
	struct parameter *fields = arena__array(arena, struct parameter, tracepoint->nr_fields);

	TRY_ALLOC(place->parameters = fields);
	array__for_each(field, tracepoint->fields, tracepoint->nr_fields)
		TRY(tracepoint_field__describe(field, &lookup, &fields[place->nr_parameters++]));
	return NULL;
}

static struct error *plan__add_tracepoint(struct plan *plan, const struct tracepoint *tracepoint,
					  struct image *image, struct arguments *arguments)
{
	struct body no_code = { .image = image };
	struct place place = { &no_code, .function = tracepoint->name, .role = ROLE_LINE,
			       .marker = tracepoint->name };
	struct plan_site site = { .role = ROLE_LINE };
	struct arena *arena = &plan->arena;

	TRY(place__take_fields(&place, tracepoint));
	TRY(arguments__resolve(arguments, &place, &site));
	array__for_each(arg, site.args, site.nr_args) {
		if (arg->value ? expr__contains(arg->value, EXPR_REG) : arg->raw != NULL)
			plan_arg__mark_unavailable(arg, UNAVAIL_NOT_IN_SCOPE);
	}
	TRY_ALLOC(site.tracepoint_group = arena__strdup(arena, tracepoint->group));
	TRY_ALLOC(site.source.function = site.tracepoint = arena__strdup(arena, tracepoint->name));
	TRY(plan__add_probe(plan, arguments->spec, image->dso, &place));
	plan->target = plan->target ?: vec__last(&plan->probes)->binary;
	return plan_probe__add_site(vec__last(&plan->probes), &site, arena);
}

struct error *finder__resolve_tracepoints(struct finder *finder, const struct probe_spec *spec,
					  const struct tracepoint_list *tracepoints,
					  const struct finder_options *options, struct plan *plan)
{
	SCOPED(arguments) struct arguments arguments = {};
	struct image *image;
	struct dso *kernel;

	TRY(target__kernel(finder->target, &kernel));
	if (!dso__arch(kernel))
		TRY(target__dso(finder->target, 0, &kernel));
	TRY(finder__image(finder, kernel, &image));
	TRY(arguments__init(&arguments, spec, options, &plan->arena));
	vec__for_each(tracepoint, tracepoints)
		TRY(plan__add_tracepoint(plan, tracepoint, image, &arguments));
	return arguments__check(&arguments);
}
