/* Variables and types outside functions. */
#include "dwarf/die.h"
#include "dwarf/index/load.h"
#include "dwarf/index/scan/scan.h"

static struct error *index__find_globals(struct debuginfo *debuginfo, const char *name,
					 bool wants_types, struct die_list *list)
{
	SCOPED(vec) struct entry_list entries = {};
	const struct index_table *table;

	TRY(index__table(debuginfo, INDEX_GLOBALS, &table));
	TRY(index_table__find(table, name, false, &entries));
	vec__for_each(entry, &entries) {
		if (table->dies[*entry].body == (wants_types ? ENTRY_TYPE : ENTRY_VARIABLE))
			TRY(index__append_die(debuginfo, table, *entry, list));
	}
	return NULL;
}

struct error *index__find_variables(struct debuginfo *debuginfo, const char *name,
				    struct die_list *list)
{
	return index__find_globals(debuginfo, name, false, list);
}

struct error *index__find_tags(struct debuginfo *debuginfo, const char *name, struct die_list *list)
{
	return index__find_globals(debuginfo, name, true, list);
}

/* Appends the parts of a type's qualified name as the scanner spells them, the last first. */
static struct error *list_name_parts(Dwarf_Die die, bool has_scopes, struct string_list *parts)
{
	Dwarf_Attribute attr;
	Dwarf_Die inner;

	do {
		/* A stub leads to its type unit, and the definition there to its scopes. */
		dwarf_formref_die(dwarf_attr(&die, DW_AT_signature, &attr), &die);
		dwarf_formref_die(dwarf_attr(&die, DW_AT_specification, &attr), &die);
		TRY(vec__push(parts, die_name(&die) ?:
					     dwarf_tag(&die) == DW_TAG_namespace ?
					     ANONYMOUS_NAMESPACE :
					     UNNAMED_TYPE));
		inner = die;
	} while (has_scopes && parts->len < MAX_NAME_PARTS && die_find_parent(&inner, &die));
	return NULL;
}

static struct error *find_exact_name(const struct index_table *table,
				     const struct string_list *parts, bool is_dotted,
				     struct name_numbers *names)
{
	uint32_t name = index_table__bucket(table, name_key(parts->items[0], is_dotted));

	for (; name != NO_NAME; name = table->names[name].next) {
		uint32_t part = name;
		size_t nr_equal = 0;

		for (; part != NO_NAME && nr_equal < parts->len;
		     part = table->names[part].parent, nr_equal++) {
			if (strcmp(index_table__text(table, part), parts->items[nr_equal]) != 0)
				break;
		}
		if (part == NO_NAME && nr_equal == parts->len && table->names[name].end)
			TRY(vec__push(names, name));
	}
	return NULL;
}

struct error *index__find_definitions(struct debuginfo *debuginfo, Dwarf_Die *declaration,
				      struct die_list *list)
{
	SCOPED(vec) struct string_list parts = {};
	SCOPED(vec) struct name_numbers names = {};
	SCOPED(vec) struct entry_list entries = {};
	SCOPED(hashmap) struct hashmap seen = {};
	const struct index_table *table;
	struct unit *unit;

	if (!die_name(declaration))
		return NULL;
	TRY(debuginfo__unit_of(debuginfo, declaration, &unit));
	TRY(list_name_parts(*declaration, language_has_scopes(unit->language), &parts));
	TRY(index__table(debuginfo, INDEX_GLOBALS, &table));
	TRY(find_exact_name(table, &parts, unit->language == DW_LANG_Go, &names));
	TRY(index_table__entries_of(table, &names, &entries));
	vec__for_each(entry, &entries) {
		/* Each thread of the scan kept its own first copy of a type. */
		if (table->dies[*entry].body != ENTRY_TYPE ||
		    hashmap__get(&seen, table->entry_names[*entry]))
			continue;
		TRY(hashmap__set(&seen, table->entry_names[*entry], entry));
		TRY(index__append_die(debuginfo, table, *entry, list));
	}
	return NULL;
}
