#include "probe/report/listing.h"

#include "probe/body/source.h"
#include "probe/finder-internal.h"
#include "probe/place/draft.h"

struct lister {
	const struct line_range *range;
	const struct finder_options *options;
	struct arena *arena;
	struct line_listing_list *list;
};

/* What one listing is made from. */
struct sheet {
	struct line_listing listing;
	struct source_file file;
	struct line_filter filter;
	struct place_list places;
	struct string_list text;
	VEC(struct listed_line) lines;
};

static void sheet__cleanup(struct sheet *sheet)
{
	vec__cleanup(&sheet->places);
	vec__cleanup(&sheet->text);
	vec__cleanup(&sheet->lines);
}

static struct error *sheet__judge_places(struct sheet *sheet, const struct finder_options *options,
					 struct arena *arena)
{
	TRY(place_list__add_doubts(&sheet->places, options));
	vec__for_each(place, &sheet->places) {
		struct listed_line line = { .line = place->line };
		struct doubt doubt = {};

		if (!place__is_chosen(place, options))
			continue;
		TRY(place__judge(place, &line.reason, &doubt, arena));
		TRY(doubt__add_copy(&line.doubt, doubt, arena));
		line.nr_sites = !line.reason;
		TRY(vec__push(&sheet->lines, line));
	}
	return NULL;
}

static struct error *sheet__add_text(struct sheet *sheet, struct arena *arena)
{
	SCOPED(error) struct error *err = source_file__read(&sheet->file, arena, &sheet->text);
	uint32_t last = MIN(sheet->filter.last, sheet->text.len);

	if (err)
		TRY_ALLOC(sheet->listing.no_source = arena__strdup(arena, err->message));
	if (!sheet->text.len)
		return NULL;
	if (sheet->listing.function)
		last = MIN(last, source__function_end(&sheet->text, MAX(sheet->listing.base, 1)));
	for (uint32_t line = MAX(sheet->filter.first, 1); line <= last; line++)
		TRY(vec__push(&sheet->lines, (struct listed_line){ .line = line }));
	return NULL;
}

static int compare_listed_lines(const void *left, const void *right)
{
	const struct listed_line *a = left, *b = right;

	return COMPARE(a->line, b->line) ?: COMPARE(a->reason, b->reason);
}

static void sheet__merge_lines(struct sheet *sheet)
{
	struct listed_line *kept = NULL;

	vec__sort(&sheet->lines, compare_listed_lines);
	vec__for_each(line, &sheet->lines) {
		if (kept && kept->line == line->line) {
			kept->nr_sites += line->nr_sites;
			doubt__add(&kept->doubt, line->doubt);
			kept->reason = kept->nr_sites ? REFUSAL_NONE : line->reason;
			continue;
		}
		kept = kept ? kept + 1 : sheet->lines.items;
		*kept = *line;
		if (kept->line && kept->line <= sheet->text.len)
			kept->text = sheet->text.items[kept->line - 1];
	}
	sheet->lines.len = kept ? kept + 1 - sheet->lines.items : 0;
}

static struct error *lister__finish(struct lister *lister, struct sheet *sheet)
{
	TRY(sheet__judge_places(sheet, lister->options, lister->arena));
	TRY(sheet__add_text(sheet, lister->arena));
	sheet__merge_lines(sheet);
	if (sheet->listing.function)
		TRY_ALLOC(sheet->listing.function =
				  arena__strdup(lister->arena, sheet->listing.function));
	TRY_ALLOC(sheet->listing.file = arena__strdup(lister->arena, sheet->file.path));
	TRY_ALLOC(sheet->listing.lines = arena__copy_vec(lister->arena, &sheet->lines));
	sheet->listing.nr_lines = sheet->lines.len;
	return sheet->lines.len ? vec__push(lister->list, sheet->listing) : NULL;
}

static struct error *lister__add_function(struct lister *lister, const struct found_copies *copies,
					  const struct instance *function)
{
	uint64_t base = function->decl_line;
	SCOPED(sheet)
	struct sheet sheet = {
		.listing = { .function = function->name, .base = base },
		.file = { function->decl_file, function->unit },
		.filter = { NULL, MIN(base + lister->range->first, UINT32_MAX),
			    MIN(base + lister->range->last, UINT32_MAX), NULL },
	};

	TRY(statements__find_in_copies(copies, function, &sheet.filter, &sheet.places));
	return lister__finish(lister, &sheet);
}

static struct error *lister__add_functions(struct lister *lister, struct image *image)
{
	const struct line_range *range = lister->range;
	SCOPED(vec) struct found_copies copies = {};
	struct error *err = copies__find(image, range->function, range->file, &copies);

	if (err)
		return error__at(err, range->text, range->function_span);
	TRY(image__need_dwarf(image, "listing lines"));
	vec__for_each(copy, &copies) {
		if (found_copies__is_first_of_source(&copies, copy))
			TRY(lister__add_function(lister, &copies, copy->instance));
	}
	return NULL;
}

static struct error *lister__add_files(struct lister *lister, struct image *image)
{
	SCOPED(vec) struct source_file_list files = {};
	const struct line_range *range = lister->range;
	struct error *err;

	TRY(image__need_dwarf(image, "listing lines"));
	err = source_files__find(image->debuginfo, range->file, &files);
	if (err)
		return error__at(err, range->text, range->file_span);
	vec__for_each(file, &files) {
		SCOPED(sheet)
		struct sheet sheet = { .file = *file,
				       .filter = { file->path, range->first, range->last, NULL } };

		TRY(statements__find_in_file(image, &sheet.filter, &sheet.places));
		TRY(lister__finish(lister, &sheet));
	}
	return NULL;
}

static struct error *lister__search(struct image *image, void *data)
{
	struct lister *lister = data;
	size_t before = lister->list->len;

	TRY((lister->range->function ? lister__add_functions : lister__add_files)(lister, image));
	if (lister->list->len > before)
		return NULL;
	return error__new(ERR_NOT_FOUND, "the debug information has no lines for '%s'",
			  lister->range->text);
}

struct error *finder__list_lines(struct finder *finder, const struct line_range *range,
				 const struct finder_options *options, struct arena *arena,
				 struct line_listing_list *list)
{
	struct lister lister = { range, options, arena, list };

	return finder__search(finder, range->function ?: range->file, lister__search, &lister);
}
