#include "probe/points/points.h"

#include <fnmatch.h>
#include <inttypes.h>

#include "lib/suggest.h"
#include "lib/text.h"
#include "probe/body/own-lines.h"
#include "probe/place/destructors.h"
#include "probe/place/entries.h"
#include "probe/place/exits.h"
#include "probe/place/lost-calls.h"
#include "probe/place/spread.h"
#include "probe/points/folding.h"

void point_search__cleanup(struct point_search *search)
{
	vec__cleanup(&search->copies);
	vec__cleanup(&search->places);
	vec__cleanup(&search->notes);
}

struct error *place__at_instruction(struct place *place, struct body *body, struct elf_addr addr)
{
	struct instance *instance = NULL;
	const struct line_row *row;
	struct symbol symbol;

	if (body->instance)
		TRY(instance__at(body->instance, addr, &instance));
	TRY(place__init(place, body, instance, ROLE_LINE, addr));
	if (!instance) {
		TRY(dso__symbol_at(body->image->dso, addr, &symbol));
		place->function = symbol.name;
		return NULL;
	}
	TRY(body__read_lines(body));
	row = body__row_at(body, addr);
	if (!row || !row->line)
		return NULL;
	place->line = row->line;
	return unit__file(instance->unit, row->file, &place->file);
}

struct error *place__go_up(struct place *place, uint32_t calls)
{
	unsigned int depth = place->instance ? place->instance->depth : 0;

	if (calls > depth)
		return error__hint(error__new(ERR_NOT_FOUND,
					      "%%up%" PRIu32 " goes too far: the code at %#" PRIx64
					      " lies in %u inlined call%s",
					      calls, place->instant.addr.v, depth, plural(depth)),
				   "`dwprobe where` lists them");
	for (; calls; calls--) {
		place->file = place->instance->call_file;
		place->line = place->instance->call_line;
		place->instance = place->instance->caller;
		place->function = place->instance->name;
	}
	return NULL;
}

static struct error *place__refuse_split(const struct place *place, uint64_t origin)
{
	const struct insn *insn = code__insn_at(place->body->code, place->instant.addr);
	struct error *err = error__new(
		ERR_REFUSED,
		"%#" PRIx64 " is inside an instruction, where a probe would damage the code",
		place->instant.addr.v);

	if (!origin)
		return error__hint(err, "instructions start at %#" PRIx64 " and %#" PRIx64,
				   insn->addr.v, insn->addr.v + insn->size);
	return error__hint(err, "instructions start at +%" PRIu64 " and +%" PRIu64,
			   insn->addr.v - origin, insn->addr.v + insn->size - origin);
}

static struct error *point_search__exits(struct point_search *search, struct body *body,
					 struct instance *instance)
{
	return exits__find(body, instance,
			   finder_options__take_return_probe(search->options, search->image->dso),
			   &search->places);
}

static struct error *point_search__address(struct point_search *search)
{
	const struct probe_point *point = &search->spec->point;
	struct elf_addr addr = { point->address };
	struct body *body;
	struct place place;

	if (image__is_unread(search->image))
		return point_search__unread_code(search);
	TRY(image__body_at(search->image, addr, &body));
	TRY(place__at_instruction(&place, body, addr));
	if (place.reason == REFUSAL_NOT_BOUNDARY && !search->options->for_report)
		return place__refuse_split(&place, 0);
	if (!point->at_return)
		return place__go_up(&place, point->up) ?: vec__push(&search->places, place);
	if (addr.v != body->entry.v)
		return error__new(ERR_REFUSED,
				  "a return probe needs the address at which a function starts");
	return point_search__exits(search, body, body->instance);
}

static struct error *point_search__offset(struct point_search *search, const struct copy *copy)
{
	uint64_t offset = search->spec->point.offset;
	struct elf_addr addr = { copy->start.v + offset };
	struct place place;

	if (!body__is_live(copy->body))
		return NULL;
	TRY(place__at_instruction(&place, copy->body, addr));
	if (place.reason == REFUSAL_NOT_BOUNDARY && search->copies.len == 1 &&
	    !search->options->for_report)
		return place__refuse_split(&place, copy->start.v);
	if (place.reason == REFUSAL_NO_CODE && search->copies.len == 1)
		return error__new(ERR_NOT_FOUND, "offset %" PRIu64 " is past the end of %s", offset,
				  copy->name);
	return place__go_up(&place, search->spec->point.up) ?: vec__push(&search->places, place);
}

static struct error *point_search__copy(struct point_search *search, const struct copy *copy)
{
	const struct probe_point *point = &search->spec->point;
	bool is_inlined = copy->instance && copy->instance->caller;
	bool is_inside = !is_inlined && copy->start.v != copy->body->entry.v;

	if (copy->continues_call)
		return NULL;
	/* An offset counts in a body; what was inlined has no bytes of its own to count. */
	if (point->offset || point->up)
		return is_inlined ? NULL : point_search__offset(search, copy);
	if (is_inside && point->at_return)
		return error__new(ERR_REFUSED,
				  "%s lies inside another function, and has no return of its own",
				  copy->name);
	if (point->at_return)
		return point_search__exits(search, copy->body, copy->instance);
	if (is_inside)
		return point_search__offset(search, copy);
	TRY(entries__find(copy->body, copy->instance, &search->places));
	/* FUNC+0 asks for that instruction, however often it runs. */
	if (point->kind == POINT_OFFSET && !is_inlined &&
	    vec__last(&search->places)->reason == REFUSAL_LOOP_HEAD)
		vec__last(&search->places)->reason = REFUSAL_NONE;
	return NULL;
}

/* Each worker has a search of its own, for the places that it finds. */
struct crew {
	struct point_search searches[MAX_COPY_WORKERS];
	struct haul {
		const struct place_list *list;
		size_t first, end;
	} * hauls; /* by copy */
};

static void crew__cleanup(struct crew *crew)
{
	array__for_each(search, crew->searches, MAX_COPY_WORKERS)
		vec__cleanup(&search->places);
	free(crew->hauls);
}

static struct error *crew__place_copy(void *data, size_t worker, const struct copy *copy)
{
	struct crew *crew = data;
	struct point_search *search = &crew->searches[worker];
	size_t first = search->places.len;

	TRY(point_search__copy(search, copy));
	vec__for_each_from(place, &search->places, first)
		place->function = copy->name;
	crew->hauls[copy - search->copies.items] =
		(struct haul){ &search->places, first, search->places.len };
	return NULL;
}

static struct error *point_search__copies(struct point_search *search)
{
	SCOPED(crew)
	struct crew crew = { .hauls = calloc(search->copies.len + 1, sizeof(*crew.hauls)) };

	TRY_ALLOC(crew.hauls);
	array__for_each(own, crew.searches, MAX_COPY_WORKERS)
		*own = (struct point_search){ search->image, search->spec, search->options,
					      .copies = search->copies };
	TRY(found_copies__spread(&search->copies, search->image, crew__place_copy, &crew));
	array__for_each(haul, crew.hauls, search->copies.len) {
		for (size_t i = haul->first; i < haul->end; i++)
			TRY(vec__push(&search->places, haul->list->items[i]));
	}
	return NULL;
}

/* "FUNC+OFFSET/SIZE [MODULE]" means one of the namesakes, and none in another build. */
static struct error *point_search__keep_sized(struct point_search *search)
{
	const struct probe_point *point = &search->spec->point;
	struct dso *dso = search->image->dso;
	uint64_t found = 0;
	size_t kept = 0;

	if (point->module && dso__kind(dso) != DSO_USER &&
	    strcmp(point->module, dso__name(dso)) != 0)
		return error__new(ERR_NOT_FOUND, "no function '%s' in a module %s", point->function,
				  point->module);
	vec__for_each(copy, &search->copies) {
		struct symbol symbol;
		bool fits = false;

		TRY(dso__symbol_at(dso, copy->start, &symbol));
		if (symbol.name && symbol.addr.v == copy->start.v &&
		    !(copy->instance && copy->instance->caller))
			TRY(dso__symbol_has_size(dso, &symbol, point->size, &found, &fits));
		if (fits)
			search->copies.items[kept++] = *copy;
	}
	if (!kept && found)
		return dso__size_differs(dso, point->function, found, point->size);
	search->copies.len = kept ?: search->copies.len;
	return NULL;
}

static struct error *point_search__function(struct point_search *search)
{
	if (search->spec->point.size)
		TRY(point_search__keep_sized(search));
	if (image__is_unread(search->image))
		return point_search__unread_code(search);
	if (search->spec->point.kind != POINT_OFFSET)
		TRY(found_copies__drop_delegating(&search->copies));
	TRY(point_search__copies(search));
	if (search->places.len)
		return NULL;
	if (search->spec->point.offset || search->spec->point.up)
		return error__hint(error__new(ERR_NOT_FOUND,
					      "%s is only inlined, so it has no offsets",
					      search->copies.items->name),
				   "give a line instead, as in %s:1", search->copies.items->name);
	return error__hint(
		error__new(
			ERR_NOT_FOUND,
			"only a part that was split off %s is left, and it does not run for every call",
			search->copies.items->name),
		"'dwprobe funcs '%s.*'' gives the part's own name", search->copies.items->name);
}

static bool name_matches(const char *glob, const char *name)
{
	for (; name; name = strstr(name, "::"), name = name ? name + 2 : NULL) {
		if (fnmatch(glob, name, 0) == 0 || strcmp(glob, name) == 0)
			return true;
	}
	return false;
}

/* An offset, an address or a marker names one instruction, whatever was inlined there. */
static bool place__is_in_inlined_copy(const struct place *place)
{
	if (!place->instance || !place->instance->caller)
		return false;
	return place->role != ROLE_LINE ||
	       (place->has_own_line && !copy__is_made_of(place->body->instance, place->instance));
}

bool place__is_chosen(const struct place *place, const struct finder_options *options)
{
	bool is_in_caller = !options->in_caller ||
			    (place->function && name_matches(options->in_caller, place->function));

	for (const struct instance *frame = place->instance; frame && !is_in_caller;
	     frame = frame->caller)
		is_in_caller = name_matches(options->in_caller, frame->name);
	return is_in_caller && !(options->no_inlines && place__is_in_inlined_copy(place));
}

static struct error *point_search__narrow(struct point_search *search)
{
	struct suggestions callers = { .wanted = search->options->in_caller };
	size_t kept = 0, total = search->places.len;

	vec__for_each(place, &search->places) {
		if (place__is_chosen(place, search->options))
			search->places.items[kept++] = *place;
	}
	search->places.len = kept;
	if (kept)
		return NULL;
	if (!callers.wanted)
		return error__new(ERR_NOT_FOUND,
				  "all its copies are inlined, and --no-inlines leaves them out");
	array__for_each(place, search->places.items, total) {
		for (const struct instance *frame = place->instance; frame; frame = frame->caller)
			suggestions__offer(&callers, frame->name);
	}
	return error__hint(
		suggestions__hint(&callers,
				  error__new(ERR_NOT_FOUND, "no copy is in '%s'", callers.wanted)),
		"'dwprobe sites' without --in lists the callers");
}

static struct error *point_search__dispatch(struct point_search *search)
{
	switch (search->spec->point.kind) {
	case POINT_FUNCTION:
	case POINT_OFFSET:
		return point_search__function(search);
	case POINT_FUNCTION_LINE:
		return search->spec->point.line ? point_search__line(search) :
						  point_search__function(search);
	case POINT_FILE_LINE:
		return point_search__line(search);
	case POINT_LABEL:
		return point_search__label(search);
	case POINT_PATTERN:
		return point_search__pattern(search);
	case POINT_ADDRESS:
		return point_search__address(search);
	case POINT_MARKER:
		break;
	}
	return point_search__marker(search);
}

struct error *place_list__add_doubts(struct place_list *list, const struct finder_options *options)
{
	TRY(place_list__doubt_shared_code(list));
	return options->in_caller || options->no_inlines ? NULL :
							   place_list__doubt_lost_calls(list);
}

struct error *point_search__run(struct point_search *search)
{
	const struct probe_point *point = &search->spec->point;
	const char *text = search->spec->text;
	struct error *err = NULL;

	if (point->function)
		err = copies__find(search->image, point->function, point->file, &search->copies);
	if (err)
		return error__at(err, text, point->file ? point->span : point->function_span);
	if (point->kind == POINT_LABEL || point->kind == POINT_PATTERN || point->line)
		found_copies__survey(&search->copies, search->image);
	err = point_search__dispatch(search);
	if (err)
		return error__at(err, text,
				 point->detail_span.len ? point->detail_span : point->span);
	TRY(point_search__sort_out_folding(search));
	TRY(point_search__narrow(search));
	TRY(place_list__add_doubts(&search->places, search->options));
	if (point->kind == POINT_FUNCTION_LINE || point->kind == POINT_FILE_LINE)
		TRY(point_search__suggest_exact_line(search));
	return point_search__add_btf(search);
}
