/* What `funcs`, `lines` and `where` tell. */
#include "probe/report/listing.h"

#include <inttypes.h>

#include "dso/live.h"
#include "dso/symbols/symtab.h"
#include "libdwprobe/internal.h"
#include "probe/report/function-listing.h"

struct dwprobe_listing {
	VEC(struct dwprobe_function_info) functions;
	VEC(struct dwprobe_line_info) lines;
	VEC(struct dwprobe_frame_info) frames;
	struct notes notes;
	struct arena arena;
};

static void dwprobe_listing__cleanup(struct dwprobe_listing *listing)
{
	vec__cleanup(&listing->functions);
	vec__cleanup(&listing->lines);
	vec__cleanup(&listing->frames);
	notes__cleanup(&listing->notes);
	arena__cleanup(&listing->arena);
}

void dwprobe_listing_free(struct dwprobe_listing *listing)
{
	if (listing)
		dwprobe_listing__cleanup(listing);
	free(listing);
}

/* Moves @filled to the heap, with the target's notes, unless filling it gave the error @err. */
static struct error *dwprobe_listing__finish(struct dwprobe_listing *filled,
					     struct dwprobe_target *target, struct error *err,
					     struct dwprobe_listing **ret)
{
	struct dwprobe_listing *moved;

	TRY(notes__hand_over(&target->notes, &filled->notes, err));
	TRY_ALLOC(moved = malloc(sizeof(*moved)));
	*moved = *filled;
	*filled = (struct dwprobe_listing){};
	*ret = moved;
	return NULL;
}

static struct error *dwprobe_listing__add_functions(struct dwprobe_listing *listing,
						    struct target *target, const char *glob,
						    uint32_t flags)
{
	SCOPED(function_listing)
	struct function_listing found = { .all = flags & DWPROBE_LIST_ALL_BINARIES };

	TRY(abi__check_flags(flags, DWPROBE_LIST_ALL_BINARIES));
	TRY(function_listing__fill(&found, target, glob));
	vec__for_each(row, &found.rows) {
		struct dwprobe_function_info info = { row->name, NULL, row->binary,
						      function_row__bodies(row), row->nr_inlined };
		SCOPED(strbuf) struct strbuf spec = {};

		probe_spec__print_function(row->name, &spec);
		TRY_ALLOC(info.spec = strbuf__save(&spec, &listing->arena));
		TRY(arena__keep(&listing->arena, &info.name));
		TRY(arena__keep(&listing->arena, &info.binary));
		TRY(vec__push(&listing->functions, info));
	}
	return NULL;
}

struct dwprobe_error *dwprobe_target_list_functions(struct dwprobe_target *target, const char *glob,
						    uint32_t flags,
						    struct dwprobe_listing **listing)
{
	SCOPED(dwprobe_listing) struct dwprobe_listing filled = {};
	struct error *err =
		dwprobe_listing__add_functions(&filled, target->target, glob ?: "*", flags);

	return error__export(dwprobe_listing__finish(&filled, target, err, listing));
}

static struct error *dwprobe_listing__add_line(struct dwprobe_listing *listing,
					       const struct line_listing *part,
					       const struct listed_line *line)
{
	const struct doubt *doubt = line->nr_sites ? &line->doubt : &(struct doubt){};
	struct dwprobe_line_info info = {
		.function = part->function,
		.file = part->file,
		.line = line->line,
		.offset = line->line - part->base,
		.text = line->text,
		.nr_sites = line->nr_sites,
		.skip_reason = line->reason ? refusal__name(line->reason) : NULL,
		.grade = (enum dwprobe_grade)doubt->grade,
		.grade_reason = doubt->grade ? doubt_reason__name(doubt->reason) : NULL,
	};

	TRY(doubt__export_text(doubt, &listing->arena, &info.grade_description));
	return vec__push(&listing->lines, info);
}

static struct error *dwprobe_listing__add_lines(struct dwprobe_listing *listing,
						struct finder *finder, const char *text,
						const struct dwprobe_resolve_opts *opts)
{
	SCOPED(vec) struct line_listing_list parts = {};
	struct finder_options options;
	struct line_range range;

	TRY(abi__read_resolve_options(opts, &options));
	TRY(line_range__parse(&listing->arena, text, &range));
	TRY(finder__list_lines(finder, &range, &options, &listing->arena, &parts));
	vec__for_each(part, &parts) {
		TRY(arena__keep(&listing->arena, &part->function));
		TRY(arena__keep(&listing->arena, &part->file));
		if (part->no_source)
			notes__add(&listing->notes, part->no_source);
		array__for_each(line, part->lines, part->nr_lines)
			TRY(dwprobe_listing__add_line(listing, part, line));
	}
	return NULL;
}

struct dwprobe_error *dwprobe_target_list_lines(struct dwprobe_target *target, const char *range,
						const struct dwprobe_resolve_opts *opts,
						struct dwprobe_listing **listing)
{
	SCOPED(dwprobe_listing) struct dwprobe_listing filled = {};
	struct error *err = dwprobe_listing__add_lines(&filled, target->finder, range ?: "", opts);

	return error__export(dwprobe_listing__finish(&filled, target, err, listing));
}

static struct error *dwprobe_listing__add_frames(struct dwprobe_listing *listing,
						 struct dwprobe_target *target, uint64_t address,
						 uint32_t flags)
{
	struct resolved_address place = { .addr = { address } };
	SCOPED(vec) struct source_frames frames = {};
	struct symbol symbol = {};

	TRY(abi__check_flags(flags, DWPROBE_ADDRESS_RUN_TIME | DWPROBE_ADDRESS_AFTER_CALL));
	place.addr.v -= (flags & DWPROBE_ADDRESS_AFTER_CALL) != 0;
	if (flags & DWPROBE_ADDRESS_RUN_TIME)
		TRY(target__resolve(target->target, (struct run_addr){ place.addr.v }, &place));
	else
		TRY(target__dso(target->target, 0, &place.dso));
	if (place.dso) {
		TRY(dso__symbol_at(place.dso, place.addr, &symbol));
		TRY(symbolizer_set__frames_at(&target->symbolizers, place.dso, place.addr,
					      &frames));
	}
	if (!frames.len && !symbol.name && !place.symbol)
		return error__new(ERR_NOT_FOUND, "no function is known at %#" PRIx64, address);
	if (!frames.len)
		TRY(vec__push(&frames, (struct source_frame){}));
	vec__for_each(frame, &frames) {
		struct dwprobe_frame_info info = { frame->function     ?:
							   symbol.name ?:
									 place.symbol,
						   frame->file, frame->line };

		TRY(arena__keep(&listing->arena, &info.function));
		TRY(arena__keep(&listing->arena, &info.file));
		TRY(vec__push(&listing->frames, info));
	}
	return NULL;
}

struct dwprobe_error *dwprobe_target_list_frames(struct dwprobe_target *target, uint64_t address,
						 uint32_t flags, struct dwprobe_listing **listing)
{
	SCOPED(dwprobe_listing) struct dwprobe_listing filled = {};
	struct error *err = dwprobe_listing__add_frames(&filled, target, address, flags);

	return error__export(dwprobe_listing__finish(&filled, target, err, listing));
}

#define WRITE_ITEM(list, index, info, info_size) \
	((index) < (list).len &&                 \
	 (abi__write_info(&(list).items[index], sizeof(*(list).items), info, info_size), true))

bool dwprobe_listing_get_function(const struct dwprobe_listing *listing, size_t index,
				  struct dwprobe_function_info *info, size_t info_size)
{
	return WRITE_ITEM(listing->functions, index, info, info_size);
}

bool dwprobe_listing_get_line(const struct dwprobe_listing *listing, size_t index,
			      struct dwprobe_line_info *info, size_t info_size)
{
	return WRITE_ITEM(listing->lines, index, info, info_size);
}

bool dwprobe_listing_get_frame(const struct dwprobe_listing *listing, size_t index,
			       struct dwprobe_frame_info *info, size_t info_size)
{
	return WRITE_ITEM(listing->frames, index, info, info_size);
}

const char *dwprobe_listing_get_note(const struct dwprobe_listing *listing, size_t index)
{
	return notes__get(&listing->notes, index);
}
