#include "probe/report/function-listing.h"

#include <fnmatch.h>

#include "dso/symbols/demangle.h"
#include "dwarf/index/index.h"

void function_listing__cleanup(struct function_listing *listing)
{
	debuginfo__delete(listing->debuginfo);
	vec__cleanup(&listing->rows);
	arena__cleanup(&listing->arena);
}

static struct error *function_listing__add(struct function_listing *listing,
					   struct function_row row)
{
	TRY_ALLOC(row.name = arena__strdup(&listing->arena, row.name));
	row.binary = dso__name(listing->dso);
	row.binary_number = listing->binary_number;
	return vec__push(&listing->rows, row);
}

/* Where DWARF describes the code, its name stands for the mangled one. */
static struct error *function_listing__add_demangled(struct function_listing *listing,
						     const struct symbol *symbol)
{
	SCOPED(vec) struct die_list bodies = {};
	SCOPED(strbuf) struct strbuf name = {};

	if (listing->debuginfo)
		TRY(index__bodies_at(listing->debuginfo, symbol->addr, &bodies));
	if (bodies.len || !demangle(symbol->name, DEMANGLE_NAME, &name))
		return strbuf__check(&name);
	return function_listing__add(listing, (struct function_row){ name.text, .nr_symbols = 1 });
}

static struct error *function_listing__add_symbols(struct function_listing *listing,
						   const char *glob)
{
	bool keeps_mangled = listing->mangled || is_mangled(glob);
	SCOPED(vec) struct symbol_list symbols = {};
	SCOPED(strbuf) struct strbuf unused = {};

	TRY(dso__functions_matching(listing->dso, glob, &symbols));
	vec__for_each(symbol, &symbols) {
		if (keeps_mangled || !demangle(symbol->name, DEMANGLE_NAME, &unused))
			TRY(function_listing__add(
				listing, (struct function_row){ symbol->name, .nr_symbols = 1 }));
	}
	symbols.len = 0;
	TRY(index__find_mangled_symbols(listing->dso, glob, &symbols));
	vec__for_each(symbol, &symbols) {
		if (!listing->mangled)
			TRY(function_listing__add_demangled(listing, symbol));
		else if (fnmatch(glob, symbol->name, 0))
			TRY(function_listing__add(
				listing, (struct function_row){ symbol->name, .nr_symbols = 1 }));
	}
	return NULL;
}

static struct error *function_listing__add_matches(struct function_listing *listing,
						   const char *glob)
{
	SCOPED(vec) struct summary_list summaries = {};

	if (listing->debuginfo)
		TRY(index__list_functions(listing->debuginfo, glob, &summaries));
	vec__for_each(summary, &summaries) {
		if (listing->mangled && strstr(summary->name, "::"))
			continue;
		TRY(function_listing__add(
			listing,
			(struct function_row){ summary->name, .nr_bodies = summary->nr_bodies,
					       .nr_inlined = summary->nr_inlined }));
	}
	return function_listing__add_symbols(listing, glob);
}

static struct error *function_listing__search(struct function_listing *listing, const char *glob)
{
	SCOPED(error) struct error *err = NULL;
	size_t known = listing->rows.len;

	debuginfo__delete(TAKE(listing->debuginfo));
	err = debuginfo__new(listing->dso, &listing->debuginfo);
	if (err && err->kind != ERR_NO_DEBUGINFO)
		return TAKE(err);
	TRY(function_listing__add_matches(listing, glob));
	if (err && (listing->binary_number == 0 || listing->rows.len > known))
		reporter__note(
			&target__options(dso__target(listing->dso))->reporter,
			"%s has no DWARF, so inlined functions are missing; 'dwprobe debuginfo' says more",
			dso__name(listing->dso));
	return NULL;
}

static int compare_rows(const void *a, const void *b)
{
	const struct function_row *x = a, *y = b;

	return strcmp(x->name, y->name) ?: COMPARE(x->binary_number, y->binary_number);
}

/* Leaves one row for each name in each binary. */
static void function_listing__merge(struct function_listing *listing)
{
	struct function_row *kept = NULL;

	vec__sort(&listing->rows, compare_rows);
	vec__for_each(row, &listing->rows) {
		if (kept && compare_rows(kept, row) == 0) {
			kept->nr_bodies += row->nr_bodies;
			kept->nr_inlined += row->nr_inlined;
			kept->nr_symbols += row->nr_symbols;
		} else {
			kept = kept ? kept + 1 : listing->rows.items;
			*kept = *row;
		}
	}
	listing->rows.len = kept ? kept + 1 - listing->rows.items : 0;
}

struct error *function_listing__fill(struct function_listing *listing, struct target *target,
				     const char *glob)
{
	for (size_t cursor = 0; listing->all || !listing->rows.len; listing->binary_number++) {
		TRY(target__next_holding(target, glob, &cursor, &listing->dso));
		if (!listing->dso)
			break;
		TRY(function_listing__search(listing, glob));
	}
	function_listing__merge(listing);
	return NULL;
}
