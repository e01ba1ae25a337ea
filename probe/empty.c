/* Why a spec that names real code gives nothing to probe or to read. */
#include "probe/args/readable.h"
#include "probe/finder-internal.h"

/* How many copies are asked where else a value can be read. */
#define MAX_COPIES_ASKED 16

static struct error *probes__check_sites(const struct plan_probe *probes, size_t nr_probes)
{
	const struct plan_site *example = NULL;
	size_t nr_skipped = 0;
	struct error *err;

	array__for_each(probe, probes, nr_probes) {
		if (probe->sites.len)
			return NULL;
		nr_skipped += probe->skipped.len;
		vec__for_each(site, &probe->skipped) {
			if (!example || example->reason == REFUSAL_DISCARDED)
				example = site;
		}
	}
	if (!example)
		return NULL;
	err = error__new(ERR_REFUSED, "cannot probe %s: %s (%s)", example->source.function,
			 refusal__describe(example->reason), refusal__name(example->reason));
	if (example->reason == REFUSAL_LOOP_HEAD && !example->is_inlined)
		err = error__hint(err, "%s+0 fires each time that instruction runs",
				  example->source.function);
	if (nr_skipped > 1)
		err = error__hint(err, "'dwprobe sites' gives the reason for each of the %zu sites",
				  nr_skipped);
	if (example->role == ROLE_LINE &&
	    (example->reason == REFUSAL_NO_CODE || example->reason == REFUSAL_NO_STATEMENT))
		err = error__hint(err, "'dwprobe path %s' shows which branches each call takes",
				  example->source.function);
	return err;
}

static struct error *point_search__hint_lines(const struct point_search *search,
					      const struct spec_arg *arg, struct error *err)
{
	SCOPED(vec) struct line_list readable = {};
	SCOPED(vec) struct line_list all = {};
	SCOPED(strbuf) struct strbuf lines = {};
	const struct instance *function = NULL;

	array__for_each(place, search->places.items, MIN(search->places.len, MAX_COPIES_ASKED)) {
		if (!place->instance || !place->instance->decl_file ||
		    (function && !instance__same_function(function, place->instance)))
			continue;
		function = place->instance;
		error__delete(
			readable__find(place, search->spec, arg, BY_ANY_BACKEND, &all, &readable));
	}
	if (function && function->caller && spec_arg__uses_retval(arg))
		return error__hint(
			err,
			"an inlined call has no result of its own; read the variable that takes it in %s",
			function->caller->name);
	if (!function || arg->kind != ARG_EXPRESSION || spec_arg__uses_retval(arg))
		return err;
	if (!readable.len)
		return error__hint(err, "no line of %s has it", function->name);
	readable__format(&all, &readable, &lines);
	return error__hint(err, "it can be read on line%s %s of %s", readable.len > 1 ? "s" : "",
			   strbuf__text(&lines), function->decl_file);
}

/* UNAVAIL_NONE if any site has it. */
static enum unavailable probes__find_value(const struct plan_probe *probes, size_t nr_probes,
					   const char *text)
{
	enum unavailable reason = UNAVAIL_NONE;

	array__for_each(probe, probes, nr_probes) {
		vec__for_each(site, &probe->sites) {
			array__for_each(arg, site->args, site->nr_args) {
				if (strcmp(arg->text, text) != 0)
					continue;
				if (arg->value || arg->after_callee)
					return UNAVAIL_NONE;
				reason = reason && reason != UNAVAIL_NOT_IN_SCOPE ?
						 reason :
						 arg->unavailable;
			}
		}
	}
	return reason;
}

struct error *point_search__check(const struct point_search *search, const struct plan *plan,
				  size_t first)
{
	const struct plan_probe *probes = plan->probes.items + first;
	const struct probe_spec *spec = search->spec;
	size_t nr_probes = plan->probes.len - first;
	struct error *err = probes__check_sites(probes, nr_probes);

	if (err)
		return error__at(err, spec->text, spec->point.span);
	array__for_each(arg, spec->args, spec->nr_args) {
		enum unavailable reason =
			arg->name ? probes__find_value(probes, nr_probes, arg->text) : UNAVAIL_NONE;

		if (!reason)
			continue;
		err = error__new(ERR_UNAVAILABLE, "cannot read '%s' here: %s (%s)", arg->text,
				 unavailable__describe(reason), unavailable__name(reason));
		if (reason == UNAVAIL_TOO_LARGE)
			err = error__hint(
				err, "name a member or an element, or give a type such as :x8[16]");
		else
			err = point_search__hint_lines(search, arg, err);
		return error__at(err, spec->text, arg->span);
	}
	return NULL;
}
