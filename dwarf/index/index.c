#include "dwarf/index/index.h"

#include "dso/symbols/lead-in.h"
#include "dwarf/die.h"
#include "dwarf/index/glance.h"
#include "dwarf/index/scan/scan.h"
#include "dwarf/index/signature.h"
#include "dwarf/line/line.h"
#include "lib/path.h"
#include "lib/search.h"

static struct error *find_function_entries(struct debuginfo *debuginfo,
					   const struct index_table *table, const char *pattern,
					   struct entry_list *list)
{
	const char *signature = signature_of(pattern);
	SCOPED(vec) struct entry_list overloads = {};
	SCOPED(heap) char *name = NULL;

	if (!signature)
		return index_table__find(table, pattern, true, list);
	TRY_ALLOC(name = strndup(pattern, signature - pattern));
	TRY(index_table__find(table, name, true, &overloads));
	vec__for_each(entry, &overloads) {
		Dwarf_Die die;
		bool matches;

		TRY(index_unit__die(index_table__unit_of(table, *entry), debuginfo,
				    table->dies[*entry].offset, &die));
		TRY(die_has_signature(&die, signature, &matches));
		if (matches)
			TRY(vec__push(list, *entry));
	}
	/* The brackets may be part of the name, as in "operator void (*)()". */
	return list->len ? NULL : index_table__find(table, pattern, false, list);
}

/* The functions of @units, which are numbers in the catalog and matter only for a glance. */
static struct error *index__table_for(struct debuginfo *debuginfo, struct node_list *units,
				      const struct index_table **ret)
{
	vec__sort_unique(units, compare_nodes);
	*ret = index__may_glance(debuginfo) ? index__glance_into(debuginfo, units) : NULL;
	return *ret ? NULL : index__table(debuginfo, INDEX_FUNCTIONS, ret);
}

static bool unit_set__has(const struct unit_set *set, const struct debuginfo *debuginfo,
			  const struct index_unit *unit)
{
	return !set || !set->is_narrow ||
	       hashmap__get(&set->roots,
			    (uintptr_t)debuginfo->main.info.data + unit->offset + unit->root);
}

struct error *index__find_functions_in(struct debuginfo *debuginfo, const char *pattern,
				       const struct unit_set *units, struct copy_list *list)
{
	const struct index_table *table =
		units ? units->table : index__glance_for(debuginfo, pattern);
	SCOPED(vec) struct entry_list entries = {};
	const struct index_unit *unit = NULL;
	bool is_wanted = false;

	if (!table)
		TRY(index__table(debuginfo, INDEX_FUNCTIONS, &table));
	TRY(find_function_entries(debuginfo, table, pattern, &entries));
	vec__for_each(entry, &entries) {
		struct function_copy copy;

		if (!unit || (unit + 1 < table->units + table->counts->units &&
			      *entry >= unit[1].first_entry)) {
			unit = index_table__unit_of(table, *entry);
			is_wanted = unit_set__has(units, debuginfo, unit);
		}
		if (!is_wanted)
			continue;
		TRY(index_unit__die(unit, debuginfo, table->dies[*entry].offset, &copy.die));
		TRY(index_unit__die(unit, debuginfo, table->dies[*entry].body, &copy.body));
		TRY(vec__push(list, copy));
	}
	return NULL;
}

struct error *index__find_functions(struct debuginfo *debuginfo, const char *pattern,
				    struct copy_list *list)
{
	return index__find_functions_in(debuginfo, pattern, NULL, list);
}

struct error *unit_set__init(struct unit_set *set, struct debuginfo *debuginfo,
			     const struct unit_list *units)
{
	SCOPED(vec) struct node_list numbers = {};

	vec__for_each(unit, units) {
		const uint8_t *root = (*unit)->die.addr;

		TRY(hashmap__set(&set->roots, (uintptr_t)root, *unit));
		if (index__may_glance(debuginfo))
			TRY(vec__push(&numbers,
				      catalog__unit_at(debuginfo->index->catalog,
						       root - debuginfo->main.info.data)));
	}
	TRY(index__table_for(debuginfo, &numbers, &set->table));
	set->is_narrow = set->table->counts->units_stand_alone;
	return NULL;
}

bool unit_set__may_have_code_at(const struct unit_set *set, const struct debuginfo *debuginfo,
				struct elf_addr addr)
{
	const struct index_table *table = set->table;
	const struct index_span *spans;
	size_t nr_spans = index_table__spans_near(table, addr, &spans);
	const struct index_span *next = spans + nr_spans;

	/* A symbol may lie some nops before the code that its DWARF describes. */
	nr_spans += next < table->spans + table->counts->spans;
	array__for_each(span, spans, nr_spans) {
		if (addr.v < span->range.end.v &&
		    span->range.start.v - MIN(span->range.start.v, addr.v) <= MAX_LEAD_IN &&
		    unit_set__has(set, debuginfo, index_table__unit_of(table, span->entry)))
			return true;
	}
	return !set->is_narrow;
}

static struct error *index__covering(struct debuginfo *debuginfo, const struct index_table *table,
				     struct elf_addr addr, struct die_list *list)
{
	const struct index_span *spans;
	size_t nr_spans = index_table__spans_near(table, addr, &spans);

	array__for_each(span, spans, nr_spans) {
		if (addr_range__contains(span->range, addr))
			TRY(index__append_die(debuginfo, table, span->entry, list));
	}
	return NULL;
}

static struct error *index__spanning(struct debuginfo *debuginfo, struct elf_addr addr,
				     struct die_list *list)
{
	const struct index_table *table =
		index__may_glance(debuginfo) ? index__glance_around(debuginfo, addr) : NULL;

	if (!table)
		TRY(index__table(debuginfo, INDEX_FUNCTIONS, &table));
	return index__covering(debuginfo, table, addr, list);
}

struct error *index__bodies_at(struct debuginfo *debuginfo, struct elf_addr addr,
			       struct die_list *list)
{
	size_t before = list->len;
	struct addr_range lead_in;

	TRY(index__spanning(debuginfo, addr, list));
	if (list->len > before)
		return NULL;
	TRY(dso__lead_in(debuginfo->dso, addr, &lead_in));
	if (!addr_range__contains(lead_in, addr))
		return NULL;
	return index__spanning(debuginfo, lead_in.end, list);
}

struct error *index__glance_at(struct debuginfo *debuginfo, struct elf_addr addr,
			       struct die_list *list)
{
	bool used_windows = debuginfo->uses_windows;
	const struct index_table *table;
	struct error *err;

	table = index__is_at_hand(debuginfo, INDEX_FUNCTIONS) ?
			NULL :
			index__glance_around(debuginfo, addr);
	if (!table)
		return NULL;
	/* This table can vouch only for its own units. */
	debuginfo->uses_windows = table->counts->units_stand_alone;
	err = index__covering(debuginfo, table, addr, list);
	debuginfo->uses_windows = used_windows;
	return err;
}

static struct error *printed_name(struct debuginfo *debuginfo, const struct index_table *table,
				  uint32_t name, const char **ret)
{
	SCOPED(strbuf) struct strbuf buf = {};
	char *printed;

	if (table->names[name].parent == NO_NAME) {
		*ret = name == NO_NAME ? NULL : index_table__text(table, name);
		return NULL;
	}
	printed = hashmap__get(&debuginfo->index->function_names, (uintptr_t)&table->names[name]);
	if (!printed) {
		index_table__print_name(table, name, true, &buf);
		TRY_ALLOC(printed = strbuf__save(&buf, &debuginfo->arena));
		TRY(hashmap__set(&debuginfo->index->function_names, (uintptr_t)&table->names[name],
				 printed));
	}
	*ret = printed;
	return NULL;
}

static bool is_in_live_body(const struct index_table *table, const bool *has_spans, uint32_t entry)
{
	const struct index_unit *unit = index_table__unit_of(table, entry);
	const struct index_die *dies = table->dies + unit->first_entry;

	return has_spans[unit->first_entry +
			 PARTITION_POINT(i, entry - unit->first_entry,
					 dies[i].offset < table->dies[entry].body)];
}

struct error *index__list_functions(struct debuginfo *debuginfo, const char *pattern,
				    struct summary_list *list)
{
	SCOPED(vec) struct entry_list entries = {};
	SCOPED(arena) struct arena scratch = {};
	const struct index_table *table;
	uint32_t *positions; /* of each name in @list, plus 1 */
	bool *has_spans;

	TRY(index__table(debuginfo, INDEX_FUNCTIONS, &table));
	TRY(find_function_entries(debuginfo, table, pattern, &entries));
	TRY_ALLOC(has_spans = arena__array(&scratch, bool, table->counts->entries));
	TRY_ALLOC(positions = arena__array(&scratch, uint32_t, table->counts->names));
	array__for_each(span, table->spans, table->counts->spans)
		has_spans[span->entry] = true;
	vec__for_each(entry, &entries) {
		uint32_t name = table->entry_names[*entry];
		struct function_summary *summary;

		if (!is_in_live_body(table, has_spans, *entry))
			continue;
		if (!positions[name]) {
			TRY(vec__push(list, (struct function_summary){}));
			TRY(printed_name(debuginfo, table, name, &vec__last(list)->name));
			positions[name] = list->len;
		}
		summary = &list->items[positions[name] - 1];
		summary->nr_bodies += has_spans[*entry];
		summary->nr_inlined += !has_spans[*entry];
	}
	return NULL;
}

struct error *index__function_name(struct debuginfo *debuginfo, Dwarf_Die *copy, const char **ret)
{
	const struct index_table *table;
	uint32_t file, entry;
	uint64_t offset;

	TRY(debuginfo__file_of(debuginfo, copy, &file));
	offset = (uintptr_t)copy->addr - (uintptr_t)debuginfo__sections(debuginfo, file)->info.data;
	array__for_each(glance, debuginfo->index->glances, debuginfo->index->nr_glances) {
		table = &glance->table;
		if (index_table__find_die(table, file, offset, &entry))
			return printed_name(debuginfo, table, table->entry_names[entry], ret);
	}
	TRY(index__table(debuginfo, INDEX_FUNCTIONS, &table));
	if (index_table__find_die(table, file, offset, &entry))
		return printed_name(debuginfo, table, table->entry_names[entry], ret);
	*ret = die_name(copy);
	return NULL;
}

/* Offers the names in sorted order, since their numbers depend on how the threads were timed. */
static struct error *suggest_names(struct debuginfo *debuginfo, enum index_part part,
				   struct suggestions *suggestions)
{
	bool is_qualified = part != INDEX_FILES && strstr(suggestions->wanted, "::");
	SCOPED(vec) struct string_list offered = {};
	SCOPED(strbuf) struct strbuf buf = {};
	SCOPED(arena) struct arena arena = {};
	const struct index_table *table;

	TRY(index__table(debuginfo, part, &table));
	for (uint32_t name = 1; name < table->counts->names; name++) {
		struct suggestions alone = { .wanted = suggestions->wanted };
		const char *text = index_table__text(table, name);

		if (!table->names[name].end)
			continue;
		strbuf__truncate(&buf, 0);
		if (is_qualified)
			index_table__print_name(table, name, false, &buf);
		else
			strbuf__add(&buf, text, name_base_len(text, false));
		suggestions__offer(&alone, strbuf__text(&buf));
		if (!alone.len)
			continue;
		TRY_ALLOC(text = strbuf__save(&buf, &arena));
		TRY(vec__push(&offered, text));
	}
	vec__sort(&offered, compare_strings);
	vec__for_each(text, &offered)
		suggestions__offer(suggestions, *text);
	return NULL;
}

struct error *index__suggest_functions(struct debuginfo *debuginfo, struct suggestions *suggestions)
{
	return suggest_names(debuginfo, INDEX_FUNCTIONS, suggestions);
}

/* The functions say how units can be opened, and a line is of no use without them. */
static struct error *index__prepare_units(struct debuginfo *debuginfo,
					  const struct index_table *files,
					  const struct entry_list *entries)
{
	SCOPED(vec) struct node_list units = {};
	const struct index_table *functions;

	array__for_each(entry, entries->items, index__may_glance(debuginfo) ? entries->len : 0)
		TRY(vec__push(&units,
			      catalog__unit_at(debuginfo->index->catalog,
					       index_table__unit_of(files, *entry)->offset)));
	return index__table_for(debuginfo, &units, &functions);
}

struct error *index__find_units(struct debuginfo *debuginfo, const char *typed,
				struct unit_list *list)
{
	SCOPED(vec) struct name_numbers names = {};
	SCOPED(vec) struct entry_list entries = {};
	const struct index_unit *previous = NULL;
	const char *base = path__base(typed);
	const struct index_table *table;

	TRY(index__table(debuginfo, INDEX_FILES, &table));
	for (uint32_t name = 1; name < table->counts->names; name++) {
		if (file_name_matches(index_table__text(table, name), base))
			TRY(vec__push(&names, name));
	}
	TRY(index_table__entries_of(table, &names, &entries));
	TRY(index__prepare_units(debuginfo, table, &entries));
	vec__for_each(entry, &entries) {
		const struct index_unit *place = index_table__unit_of(table, *entry);
		struct unit *unit;
		Dwarf_Die root;
		bool has_file;

		if (place == previous)
			continue;
		previous = place;
		TRY(index_unit__die(place, debuginfo, place->root, &root));
		TRY(debuginfo__unit_of(debuginfo, &root, &unit));
		TRY(unit__has_file(unit, typed, &has_file));
		if (has_file)
			TRY(vec__push(list, unit));
	}
	return NULL;
}

struct error *index__list_file_names(struct debuginfo *debuginfo, struct string_list *list)
{
	const struct index_table *table;

	TRY(index__table(debuginfo, INDEX_FILES, &table));
	for (uint32_t name = 1; name < table->counts->names; name++) {
		if (table->names[name].end)
			TRY(vec__push(list, index_table__text(table, name)));
	}
	return NULL;
}

struct error *index__suggest_files(struct debuginfo *debuginfo, struct suggestions *suggestions)
{
	const char *wanted = suggestions->wanted;
	struct error *err;

	suggestions->wanted = path__base(wanted);
	err = suggest_names(debuginfo, INDEX_FILES, suggestions);
	suggestions->wanted = wanted;
	return err;
}
