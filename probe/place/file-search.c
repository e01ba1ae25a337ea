#include "probe/place/file-search.h"

#include "dso/symbols/symtab.h"
#include "dwarf/index/index.h"
#include "lib/path.h"
#include "probe/body/source.h"
#include "probe/place/entries.h"

/* How far from a function's line another row of it is sure to be. */
#define NEIGHBOUR_LINES 40

bool line_filter__has_file(const struct line_filter *filter, const struct unit *unit,
			   const struct instance *instance, const char *file)
{
	if (filter->file)
		return file && unit__file_matches(unit, file, filter->file);
	return instance && same_source_file(file, instance->decl_file);
}

/*
 * gcc seldom drops a line's statement row, which spares the search in the many copies of a header.
 */
static bool unit__may_lack_rows(const struct unit *unit, const struct line_filter *filter)
{
	return !starts_with(unit->producer, "GNU") || !filter->file ||
	       unit__file_matches(unit, unit->name, filter->file);
}

static bool body__covers(const struct body *body, struct elf_addr addr)
{
	return body && scope__contains(&body->instance->scope, addr);
}

struct file_search {
	struct image *image;
	const struct line_filter *filter;
	struct unit_set units; /* that list the file */
	struct body_list bodies;
	struct hashmap by_entry;
	struct body *latest;
	struct line_filter leads; /* the lines whose rows lead to a wanted one */
	struct file_copies *found;
	struct hashmap known; /* the copies that were found */
};

/* Where the linker folded functions, each unit's rows belong with that unit's own body. */
static struct error *file_search__add_bodies(struct file_search *search, struct unit *unit,
					     struct elf_addr addr)
{
	SCOPED(vec) struct die_list subprograms = {};

	if (body__covers(search->latest, addr))
		return NULL;
	TRY(index__bodies_at(search->image->debuginfo, addr, &subprograms));
	vec__for_each(subprogram, &subprograms) {
		struct body *body, *known;

		TRY(image__body_of(search->image, subprogram, &body));
		known = hashmap__get(&search->by_entry, body->entry.v);
		if (body->instance->unit != unit)
			continue;
		search->latest = body;
		if (known && instance__same_function(known->instance, body->instance))
			continue;
		TRY(hashmap__set(&search->by_entry, body->entry.v, body));
		TRY(vec__push(&search->bodies, body));
	}
	return NULL;
}

/* Whether a row of the file shows that its body may hold a wanted line. */
static struct error *file_search__is_lead(const struct file_search *search,
					  const struct line_row *row, bool may_lack_rows, bool *ret)
{
	const struct line_filter *filter = &search->leads;
	struct symbol symbol;

	*ret = line_filter__has(filter, row->line);
	if (*ret || row->line > (uint64_t)filter->last + NEIGHBOUR_LINES)
		return NULL;
	*ret = may_lack_rows && (uint64_t)row->line + NEIGHBOUR_LINES >= filter->first;
	/* The first row of a body lies below the line that declares it. */
	if (*ret || row->line < filter->first || row->view || !row->is_stmt)
		return NULL;
	TRY(dso__symbol_at(search->image->dso, row->addr, &symbol));
	*ret = !symbol.name || symbol.addr.v == row->addr.v;
	return NULL;
}

static struct error *file_search__scan_unit(struct file_search *search, struct unit *unit)
{
	const struct line_filter *filter = &search->leads;
	bool is_gcc = starts_with(unit->producer, "GNU"),
	     may_lack_rows = unit__may_lack_rows(unit, filter);
	SCOPED(heap) bool *matches = NULL;
	struct line_table table;
	size_t nr_files;

	TRY(unit__nr_files(unit, &nr_files));
	TRY_ALLOC(matches = calloc(nr_files + 1, sizeof(*matches)));
	for (size_t i = 0; i <= nr_files; i++) {
		const char *file;

		TRY(unit__file(unit, i, &file));
		matches[i] = line_filter__has_file(filter, unit, NULL, file);
	}
	TRY(unit__borrow_lines(unit, &table));
	search->latest = NULL;
	array__for_each(row, table.rows, table.nr_rows) {
		/*
		 * Without statement rows, a wrapper that was inlined whole leaves no row of its
		 * file.
		 */
		bool is_lead = !is_gcc && !row->end_sequence;

		if (!is_lead && !row->end_sequence && row->file <= nr_files && matches[row->file])
			TRY(file_search__is_lead(search, row, may_lack_rows, &is_lead));
		if (is_lead)
			TRY(file_search__add_bodies(search, unit, row->addr));
	}
	return NULL;
}

static void file_search__cleanup(struct file_search *search)
{
	unit_set__cleanup(&search->units);
	vec__cleanup(&search->bodies);
	hashmap__cleanup(&search->by_entry);
	hashmap__cleanup(&search->known);
}

/* Marks all of each function that has a line which is wanted. Its braces follow a parenthesis. */
static void source_text__mark_functions(const struct source_text *text,
					const struct line_filter *filter, bool *lines)
{
	uint32_t start = 0, depth = 0;
	bool has_parameters = false;

	vec__for_each(token, &text->tokens) {
		bool opens = token__is(token, "{"), closes = token__is(token, "}"),
		     is_wanted = false;

		start = start ?: token->line;
		if (!depth && !(opens && has_parameters)) {
			has_parameters |= token__is(token, ")");
			if (!opens && !closes && !token__is(token, ";"))
				continue;
		} else if ((depth += opens - closes) && token != vec__last(&text->tokens)) {
			continue;
		}
		for (uint32_t line = start; has_parameters && line <= token->line; line++)
			is_wanted |= line_filter__has(filter, line);
		if (is_wanted)
			memset(lines + start, true, token->line - start + 1);
		start = has_parameters = 0;
	}
}

/* A statement may have no row, so any line of its function leads to that. */
static struct error *file_search__choose_leads(struct file_search *search)
{
	const struct line_filter *filter = search->filter;
	SCOPED(vec) struct source_file_list files = {};
	SCOPED(vec) VEC(const struct source_text *) texts = {};
	struct line_filter *leads = &search->leads;
	uint32_t last = 0;
	bool *wanted;

	/* The search says so later, if there is no such file. */
	error__delete(source_files__find(search->image->debuginfo, filter->file, &files));
	*leads = *filter;
	array__for_each(file, files.items, filter->first > 1 || filter->wanted ? files.len : 0) {
		const struct source_text *text;

		TRY(source_file__text(file, search->image, &text));
		if (!text || !text->tokens.len || filter->first > vec__last(&text->tokens)->line)
			continue;
		TRY(vec__push(&texts, text));
		last = MAX(last, vec__last(&text->tokens)->line);
	}
	if (!texts.len)
		return NULL;
	leads->first = 0;
	leads->last = last;
	TRY_ALLOC(leads->wanted = wanted = arena__array(&search->image->arena, bool, last + 1));
	for (uint32_t line = filter->first; line <= last; line++)
		wanted[line] = line_filter__has(filter, line);
	vec__for_each(text, &texts)
		source_text__mark_functions(*text, filter, wanted);
	return NULL;
}

static struct error *file_search__add_copy(struct file_search *search, struct body *body,
					   struct instance *instance)
{
	struct copy copy = { body, instance, instance->name, instance->entry,
			     .is_described = true };

	if (hashmap__get(&search->known, (uintptr_t)instance))
		return NULL;
	TRY(instance__continues_call(body, instance, &copy.continues_call));
	return hashmap__set(&search->known, (uintptr_t)instance, instance) ?:
		       vec__push(&search->found->copies, copy);
}

static bool file_search__has_lead(const struct file_search *search, const struct unit *unit,
				  const char *file, uint32_t line)
{
	return line && line_filter__has(&search->leads, line) &&
	       line_filter__has_file(&search->leads, unit, NULL, file);
}

/*
 * A line that is nothing but an inlined call has no row, and under clang neither has the line that
 * declares the callee.
 */
static struct error *file_search__add_calls(struct file_search *search, struct body *body,
					    struct scope *scope)
{
	TRY(scope__expand(scope));
	array__for_each(slot, scope->children, scope->nr_children) {
		struct instance *callee = (*slot)->instance;
		uint32_t call_line, decl_line;

		TRY(file_search__add_calls(search, body, *slot));
		if (callee == scope->instance)
			continue;
		instance__peek_lines(callee, &call_line, &decl_line);
		if (!line_filter__has(&search->leads, call_line) &&
		    !line_filter__has(&search->leads, decl_line))
			continue;
		TRY(instance__describe(callee));
		if (file_search__has_lead(search, callee->unit, callee->call_file, call_line))
			TRY(file_search__add_copy(search, body, callee->caller));
		if (file_search__has_lead(search, callee->unit, callee->decl_file, decl_line))
			TRY(file_search__add_copy(search, body, callee));
	}
	return NULL;
}

static struct error *file_search__add_owners(struct file_search *search, struct body *body)
{
	struct instance *top = body->instance;

	TRY(body__read_lines(body));
	if (file_search__has_lead(search, top->unit, top->decl_file, top->decl_line))
		TRY(file_search__add_copy(search, body, top));
	array__for_each(range, top->scope.ranges, top->scope.nr_ranges) {
		struct row_span span = body__rows(body, *range);

		row_span__for_each(row, span) {
			struct instance *owner;
			const char *file;

			if (!line_filter__has(&search->leads, row->line))
				continue;
			TRY(unit__file(top->unit, row->file, &file));
			if (!file_search__has_lead(search, top->unit, file, row->line))
				continue;
			TRY(body__owner(body, row, &owner));
			if (owner)
				TRY(file_search__add_copy(search, body, owner));
			else if (!search->found->with_orphans.len ||
				 *vec__last(&search->found->with_orphans) != body)
				TRY(vec__push(&search->found->with_orphans, body));
		}
	}
	return unit__may_lack_rows(top->unit, search->filter) ?
		       file_search__add_calls(search, body, &top->scope) :
		       NULL;
}

/* The copies that have no row of the line must be placed, or listed, all the same. */
static struct error *file_search__add_twins(struct file_search *search,
					    const struct instance *function)
{
	bool is_in_file =
		line_filter__has_file(search->filter, function->unit, NULL, function->decl_file);
	SCOPED(vec) struct found_copies twins = {};

	error__delete(copies__find_in(search->image, function->name,
				      is_in_file ? &search->units : NULL, &twins));
	vec__for_each(twin, &twins) {
		if (twin->is_described && body__is_live(twin->body) &&
		    instance__same_source(twin->instance, function) &&
		    (hashmap__get(&search->by_entry, twin->body->entry.v) ?: twin->body) ==
			    twin->body)
			TRY(file_search__add_copy(search, twin->body, twin->instance));
	}
	return NULL;
}

struct error *file_copies__find(struct file_copies *found, struct image *image,
				const struct line_filter *filter)
{
	SCOPED(file_search)
	struct file_search search = { .image = image, .filter = filter, .found = found };
	SCOPED(vec) struct unit_list units = {};
	SCOPED(hashmap) struct hashmap names = {};

	TRY(file_search__choose_leads(&search));
	TRY(index__find_units(image->debuginfo, filter->file, &units));
	TRY(unit_set__init(&search.units, image->debuginfo, &units));
	vec__for_each(unit, &units)
		TRY(file_search__scan_unit(&search, *unit));
	vec__for_each(body, &search.bodies) {
		if (body__is_live(*body))
			TRY(file_search__add_owners(&search, *body));
	}
	for (size_t i = 0, count = found->copies.len; i < count; i++) {
		const struct instance *function = found->copies.items[i].instance;
		uint64_t key =
			hash_bytes(function->name, strlen(function->name)) + function->decl_line;

		if (!hashmap__get(&names, key))
			TRY(hashmap__set(&names, key, &search) ?:
				    file_search__add_twins(&search, function));
	}
	return NULL;
}

void file_copies__cleanup(struct file_copies *found)
{
	vec__cleanup(&found->copies);
	vec__cleanup(&found->with_orphans);
}
