#include "probe/args/value.h"

#include "probe/args/names.h"
#include "probe/args/raw.h"

/* *@syntax stays as it is if it has no macro. */
static struct error *names__expand(struct names *names, const struct syntax **syntax)
{
	struct syntax_source source = { .dialect = (*syntax)->dialect, .arena = names->env.arena };
	const char *typed = arena__strndup(source.arena, (*syntax)->text + (*syntax)->span.start,
					   (*syntax)->span.len);

	TRY_ALLOC(typed);
	TRY(names__expand_macros(names, typed, &source.text));
	return source.text ? syntax__parse_all(source, syntax) : NULL;
}

/*
 * Macros are slow to read, and a variable of the same name is the likelier meaning. So they come
 * last.
 */
static struct error *names__record(struct names *names, const struct spec_arg *arg,
				   struct recording *ret)
{
	SCOPED(error)
	struct error *plain = syntax__record(arg->syntax, arg->showing, &names->env, ret);
	const struct syntax *syntax = arg->syntax;
	struct showing showing = arg->showing;
	struct error *err;

	if (!plain || (plain->kind != ERR_NO_VARIABLE && plain->kind != ERR_NO_MEMBER))
		return TAKE(plain);
	showing.span = (struct span){};
	err = names__expand(names, &syntax) ?:
		      showing.length	    ? names__expand(names, &showing.length) :
					      NULL;
	if (!err && syntax == arg->syntax && showing.length == arg->showing.length)
		return TAKE(plain);
	err = err ?: syntax__record(syntax, showing, &names->env, ret);
	if (err && err->kind == ERR_SPEC)
		err->kind = ERR_NO_VARIABLE;
	return err ? error__hint(err, "that is '%s' with its macros expanded", arg->text) : NULL;
}

struct error *value__resolve(struct lookup *lookup, const struct probe_spec *spec,
			     const struct spec_arg *arg, struct plan_arg *ret)
{
	struct names names = names__at(lookup, arg->is_tested ? spec : NULL);
	struct recording recording;

	if (arg->kind == ARG_RAW) {
		struct error *err = lookup__record_raw(lookup, arg, ret);

		if (err)
			return arg->is_tested ? err : error__at(err, spec->text, arg->span);
	} else {
		lookup->found_by = FOUND_IN_DWARF;
		TRY(names__record(&names, arg, &recording));
		plan_arg__take(ret, &recording);
		ret->found_by = lookup->found_by;
	}
	if (arg->bitfield.width && ret->value)
		TRY_ALLOC(ret->value = expr__bits(names.env.arena, ret->value, arg->bitfield.offset,
						  arg->bitfield.width, false));
	return NULL;
}
