/* What can be done for a kernel or module without DWARF: entries, with parameters from BTF. */
#include "probe/points/points.h"

struct error *point_search__unread_code(struct point_search *search)
{
	const struct probe_point *point = &search->spec->point;

	if (!point->function || point->offset || point->up)
		return image__need_dwarf(search->image,
					 "without the code, probing anything but an entry");
	vec__for_each(copy, &search->copies) {
		const struct dso_section *section =
			dso__section_at(search->image->dso, copy->start);
		struct place place;

		if (copy->continues_call)
			continue;
		TRY(place__init(&place, copy->body, NULL, point->at_return ? ROLE_EXIT : ROLE_ENTRY,
				copy->start));
		place.function = copy->name;
		place.is_return_probe = place.has_retval = point->at_return;
		if (section && strcmp(section->name, ".text") != 0)
			place.reason = REFUSAL_INIT_TEXT;
		TRY(vec__push(&search->places, place));
	}
	return search->places.len ?
		       NULL :
		       image__need_dwarf(search->image, "finding the calls of a split function");
}

/* Any of the names of the code will do: BTF has only one of a function's aliases. */
static struct error *place__read_btf(struct place *place, struct btf_info *btf)
{
	SCOPED(vec) struct symbol_list symbols = {};
	SCOPED(error) struct error *err = NULL;
	struct btf_function function;

	if (place->role != ROLE_EXIT &&
	    (place->role != ROLE_ENTRY || place->instant.addr.v != place->body->entry.v))
		return error__new(ERR_NO_DEBUGINFO,
				  "BTF gives parameters only at a function's entry");
	TRY(dso__symbols_starting_at(place->body->image->dso, place->body->entry, &symbols));
	vec__for_each(symbol, &symbols) {
		error__delete(err);
		err = btf_info__function(btf, symbol, &function);
		if (!err) {
			place->parameters = function.parameters;
			place->nr_parameters = function.nr_parameters;
			place->result = function.result;
			return NULL;
		}
	}
	return TAKE(err) ?: error__new(ERR_NO_DEBUGINFO, "the code has no name");
}

static bool spec__has(const struct probe_spec *spec, enum arg_kind kind)
{
	array__for_each(arg, spec->args, spec->nr_args) {
		if (arg->kind == kind)
			return true;
	}
	return false;
}

/* The other functions of a glob are still probed, as sites that lack the values. */
static struct error *point_search__note_undescribed(struct point_search *search,
						    const struct error *example)
{
	static const struct parameter none[1];
	const char *note;
	size_t count = 0;

	vec__for_each(place, &search->places) {
		count += !place->parameters;
		place->parameters = place->parameters ?: none;
	}
	if (count == search->places.len) {
		SCOPED(strbuf) struct strbuf what = {};

		strbuf__printf(&what, "%s, so reading a variable", example->message);
		return image__need_dwarf(search->image, strbuf__text(&what));
	}
	TRY_ALLOC(note = arena__printf(&search->image->arena,
				       "%zu of the sites have no parameters without DWARF: %s",
				       count, example->message));
	return vec__push(&search->notes, note);
}

static bool syntax__needs_names(const struct syntax *syntax)
{
	array__for_each(operand, syntax->operands, ARRAY_SIZE(syntax->operands)) {
		if (*operand && syntax__needs_names(*operand))
			return true;
	}
	return syntax->kind == SYNTAX_NAME && !strchr("$%@", *syntax->name) &&
	       strcmp(syntax->name, "current") != 0;
}

static bool spec__needs_names(const struct probe_spec *spec)
{
	array__for_each(arg, spec->args, spec->nr_args) {
		if (arg->syntax && syntax__needs_names(arg->syntax))
			return true;
	}
	return spec__has(spec, ARG_PARAMS) || spec__has(spec, ARG_VARS);
}

struct error *point_search__add_btf(struct point_search *search)
{
	const struct probe_spec *spec = search->spec;
	bool needs_names = spec__needs_names(spec) || search->options->nr_tested;
	SCOPED(error) struct error *example = NULL;
	struct image *image = search->image;
	struct btf_info *btf = NULL;

	if (!image->debuginfo && (needs_names || spec__has(spec, ARG_EXPRESSION)))
		TRY(image__btf(image, &btf));
	if (!btf)
		return NULL;
	vec__for_each(place, &search->places) {
		SCOPED(error) struct error *err = place__read_btf(place, btf);

		if (err && err->kind != ERR_NO_DEBUGINFO)
			return TAKE(err);
		example = example ?: TAKE(err);
	}
	if (example && needs_names)
		TRY(point_search__note_undescribed(search, example));
	if (spec__has(spec, ARG_VARS))
		TRY(vec__push(&search->notes, "$vars has only the parameters: locals need DWARF"));
	return NULL;
}
