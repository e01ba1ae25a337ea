/* Points that are SDT markers. */
#include <fnmatch.h>

#include "lib/suggest.h"
#include "probe/points/points.h"
#include "value/marker-args.h"

static bool marker__matches(const struct sdt_marker *marker, const struct probe_point *point)
{
	return fnmatch(point->marker, marker->name, 0) == 0 &&
	       (!point->provider || fnmatch(point->provider, marker->provider, 0) == 0);
}

/* The operands hold at the marker's own instruction only, which is why this is no line's place. */
static struct error *place__at_marker(struct place *place, struct image *image,
				      const struct sdt_marker *marker)
{
	const struct dso_section *section = dso__section_at(image->dso, marker->addr);
	SCOPED(vec) struct parameter_list arguments = {};
	struct body *body;

	if (!section || !section->is_code) {
		*place = (struct place){ .role = ROLE_LINE, .reason = REFUSAL_DISCARDED };
		return NULL;
	}
	TRY(image__body_at(image, marker->addr, &body));
	TRY(place__at_instruction(place, body, marker->addr));
	if (marker->semaphore.v && !dso__file_off(image->dso, marker->semaphore, &place->semaphore))
		place->doubt =
			(struct doubt){ .grade = GRADE_AT_LEAST, .reason = DOUBT_NO_SEMAPHORE };
	TRY(marker__arguments(image->dso, marker, &image->arena, &arguments));
	TRY_ALLOC(place->parameters = arena__copy_vec(&image->arena, &arguments));
	place->nr_parameters = arguments.len;
	return NULL;
}

static struct error *no_such_marker(const struct point_search *search,
				    const struct marker_list *markers)
{
	const struct probe_point *point = &search->spec->point;
	struct suggestions suggestions = { .wanted = point->marker };
	struct error *err = error__new(ERR_NOT_FOUND, "no marker '%s%s%s' in %s",
				       point->provider ?: "", point->provider ? ":" : "",
				       point->marker, dso__name(search->image->dso));

	vec__for_each(marker, markers) {
		if (strcmp(marker->name, point->marker) == 0)
			return error__hint(err, "did you mean %%sdt_%s:%s?", marker->provider,
					   marker->name);
		suggestions__offer(&suggestions, marker->name);
	}
	return error__hint(suggestions__hint(&suggestions, err), "'dwprobe markers' lists them");
}

struct error *point_search__marker(struct point_search *search)
{
	SCOPED(vec) struct marker_list markers = {};
	struct image *image = search->image;

	if (dso__kind(image->dso) != DSO_USER)
		return error__hint(
			error__new(ERR_UNSUPPORTED, "a kernel has no SDT markers"),
			"name a program with -x or -p; 'dwprobe trace' also takes the kernel's tracepoints");
	TRY(dso__markers(image->dso, &markers));
	vec__for_each(marker, &markers) {
		struct place place;

		if (!marker__matches(marker, &search->spec->point))
			continue;
		TRY(place__at_marker(&place, image, marker));
		place.provider = marker->provider;
		place.marker = marker->name;
		TRY(vec__push(&search->places, place));
	}
	return search->places.len ? NULL : no_such_marker(search, &markers);
}
