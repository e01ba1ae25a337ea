#include "probe/report/listing.h"

#include "probe/body/source.h"
#include "probe/finder-internal.h"
#include "probe/site/site.h"

struct lister {
	const struct line_range *range;
	const struct finder_options *options;
	struct arena *arena;
	struct line_listing_list *list;
};

/* What one listing is made from. */
struct draft {
	struct line_listing listing;
	struct source_file file;
	struct line_filter filter;
	struct place_list places;
	struct string_list text;
	VEC(struct listed_line) lines;
};

static void draft__cleanup(struct draft *draft)
{
	vec__cleanup(&draft->places);
	vec__cleanup(&draft->text);
	vec__cleanup(&draft->lines);
}

static struct error *draft__judge_places(struct draft *draft, const struct finder_options *options)
{
	SCOPED(hashmap) struct hashmap numbers = {};
	SCOPED(plan) struct plan *scratch = plan__new();
	struct plan_probe *probe;

	TRY_ALLOC(scratch);
	TRY(vec__push(&scratch->probes, (struct plan_probe){}));
	probe = scratch->probes.items;
	vec__for_each(place, &draft->places) {
		if (place__is_chosen(place, options))
			TRY(site_builder__add(
				&(struct site_builder){ &scratch->arena, NULL,
							.instance_numbers = &numbers },
				place, probe));
	}
	vec__for_each(site, &probe->sites)
		TRY(vec__push(&draft->lines,
			      (struct listed_line){ .line = site->source.line, .nr_sites = 1 }));
	vec__for_each(site, &probe->skipped)
		TRY(vec__push(&draft->lines, (struct listed_line){ .line = site->source.line,
								   .reason = site->reason }));
	return NULL;
}

static struct error *draft__add_text(struct draft *draft, struct arena *arena)
{
	SCOPED(error) struct error *err = source_file__read(&draft->file, arena, &draft->text);
	uint32_t last = MIN(draft->filter.last, draft->text.len);

	if (err)
		TRY_ALLOC(draft->listing.no_source = arena__strdup(arena, err->message));
	if (!draft->text.len)
		return NULL;
	if (draft->listing.function)
		last = MIN(last, source__function_end(&draft->text, MAX(draft->listing.base, 1)));
	for (uint32_t line = MAX(draft->filter.first, 1); line <= last; line++)
		TRY(vec__push(&draft->lines, (struct listed_line){ .line = line }));
	return NULL;
}

static int compare_listed_lines(const void *left, const void *right)
{
	const struct listed_line *a = left, *b = right;

	return COMPARE(a->line, b->line) ?: COMPARE(a->reason, b->reason);
}

static void draft__merge_lines(struct draft *draft)
{
	struct listed_line *kept = NULL;

	vec__sort(&draft->lines, compare_listed_lines);
	vec__for_each(line, &draft->lines) {
		if (kept && kept->line == line->line) {
			kept->nr_sites += line->nr_sites;
			kept->reason = kept->nr_sites ? REFUSAL_NONE : line->reason;
			continue;
		}
		kept = kept ? kept + 1 : draft->lines.items;
		*kept = *line;
		if (kept->line && kept->line <= draft->text.len)
			kept->text = draft->text.items[kept->line - 1];
	}
	draft->lines.len = kept ? kept + 1 - draft->lines.items : 0;
}

static struct error *lister__finish(struct lister *lister, struct draft *draft)
{
	TRY(draft__judge_places(draft, lister->options));
	TRY(draft__add_text(draft, lister->arena));
	draft__merge_lines(draft);
	if (draft->listing.function)
		TRY_ALLOC(draft->listing.function =
				  arena__strdup(lister->arena, draft->listing.function));
	TRY_ALLOC(draft->listing.file = arena__strdup(lister->arena, draft->file.path));
	TRY_ALLOC(draft->listing.lines = arena__copy_vec(lister->arena, &draft->lines));
	draft->listing.nr_lines = draft->lines.len;
	return draft->lines.len ? vec__push(lister->list, draft->listing) : NULL;
}

static struct error *lister__add_function(struct lister *lister, const struct found_copies *copies,
					  const struct instance *function)
{
	uint64_t base = function->decl_line;
	SCOPED(draft)
	struct draft draft = {
		.listing = { .function = function->name, .base = base },
		.file = { function->decl_file, function->unit },
		.filter = { NULL, MIN(base + lister->range->first, UINT32_MAX),
			    MIN(base + lister->range->last, UINT32_MAX), NULL },
	};

	TRY(statements__find_in_copies(copies, function, &draft.filter, &draft.places));
	return lister__finish(lister, &draft);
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
		SCOPED(draft)
		struct draft draft = { .file = *file,
				       .filter = { file->path, range->first, range->last, NULL } };

		TRY(statements__find_in_file(image, &draft.filter, &draft.places));
		TRY(lister__finish(lister, &draft));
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
