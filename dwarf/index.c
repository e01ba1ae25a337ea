#include "dwarf/index.h"

#include "dwarf/debuginfo-internal.h"
#include "dwarf/index-match.h"
#include "dwarf/scan.h"
#include "lib/path.h"
#include "lib/reporter.h"

struct entry_list {
	VEC_FIELDS(uint32_t);
};

static struct error *index__table(struct debuginfo *debuginfo, enum index_part part,
				  const struct index_table **ret)
{
	struct index_table *table = &debuginfo->tables[part];

	if (!table->counts) {
		TRY(scan__build(debuginfo, part, table));
		if (table->counts->damaged)
			reporter__note(
				debuginfo__reporter(debuginfo),
				"%s is damaged: %u entries of its DWARF have lost their names, and cannot be found",
				debuginfo->file->path, table->counts->damaged);
	}
	*ret = table;
	return NULL;
}

/* Appends the entries that have any of @names, in order. */
static struct error *collect_entries(const struct index_table *table,
				     const struct name_numbers *names, struct entry_list *list)
{
	SCOPED(heap) bool *is_wanted = calloc(table->counts->names, sizeof(*is_wanted));
	uint32_t first = UINT32_MAX, end = 0;

	TRY_ALLOC(is_wanted);
	vec__for_each(name, names) {
		is_wanted[*name] = true;
		first = MIN(first, table->names[*name].first);
		end = MAX(end, table->names[*name].end);
	}
	for (uint32_t entry = first; entry < end; entry++) {
		if (is_wanted[table->entry_names[entry]])
			TRY(vec__push(list, entry));
	}
	return NULL;
}

static struct error *find_entries(const struct index_table *table, const char *pattern,
				  bool may_be_glob, struct entry_list *list)
{
	SCOPED(vec) struct name_numbers names = {};

	TRY(index_table__match(table, pattern, may_be_glob, &names));
	return collect_entries(table, &names, list);
}

static struct error *append_die(struct debuginfo *debuginfo, const struct index_table *table,
				uint32_t entry, struct die_list *list)
{
	Dwarf_Die die;

	TRY(debuginfo__die_at(debuginfo, index_table__unit_of(table, entry),
			      table->dies[entry].offset, &die));
	return vec__push(list, die);
}

struct error *index__find_functions(struct debuginfo *debuginfo, const char *pattern,
				    struct copy_list *list)
{
	SCOPED(vec) struct entry_list entries = {};
	const struct index_table *table;

	TRY(index__table(debuginfo, INDEX_FUNCTIONS, &table));
	TRY(find_entries(table, pattern, true, &entries));
	vec__for_each(entry, &entries) {
		const struct index_unit *unit = index_table__unit_of(table, *entry);
		struct function_copy copy;

		TRY(debuginfo__die_at(debuginfo, unit, table->dies[*entry].offset, &copy.die));
		TRY(debuginfo__die_at(debuginfo, unit, table->dies[*entry].body, &copy.body));
		TRY(vec__push(list, copy));
	}
	return NULL;
}

struct error *index__bodies_at(struct debuginfo *debuginfo, struct elf_addr addr,
			       struct die_list *list)
{
	const struct index_table *table;
	const struct index_span *spans;
	size_t nr_spans;

	TRY(index__table(debuginfo, INDEX_FUNCTIONS, &table));
	nr_spans = index_table__spans_near(table, addr, &spans);
	array__for_each(span, spans, nr_spans) {
		if (addr_range__contains(span->range, addr))
			TRY(append_die(debuginfo, table, span->entry, list));
	}
	return NULL;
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
	printed = hashmap__get(&debuginfo->function_names, name);
	if (!printed) {
		index_table__print_name(table, name, true, &buf);
		TRY_ALLOC(printed = strbuf__save(&buf, &debuginfo->arena));
		TRY(hashmap__set(&debuginfo->function_names, name, printed));
	}
	*ret = printed;
	return NULL;
}

struct error *index__function_name(struct debuginfo *debuginfo, Dwarf_Die *copy, const char **ret)
{
	const struct index_table *table;
	uint32_t file, entry;

	TRY(index__table(debuginfo, INDEX_FUNCTIONS, &table));
	TRY(debuginfo__file_of(debuginfo, copy->cu, &file));
	if (index_table__find_die(table, file, dwarf_dieoffset(copy), &entry))
		return printed_name(debuginfo, table, table->entry_names[entry], ret);
	*ret = dwarf_diename(copy);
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
	TRY(collect_entries(table, &names, &entries));
	vec__for_each(entry, &entries) {
		const struct index_unit *place = index_table__unit_of(table, *entry);
		struct unit *unit;
		Dwarf_Die root;
		bool has_file;

		if (place == previous)
			continue;
		previous = place;
		TRY(debuginfo__die_at(debuginfo, place, place->root, &root));
		TRY(debuginfo__unit_of(debuginfo, &root, &unit));
		TRY(unit__has_file(unit, typed, &has_file));
		if (has_file)
			TRY(vec__push(list, unit));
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

static struct error *find_globals(struct debuginfo *debuginfo, const char *name, uint32_t kind,
				  struct die_list *list)
{
	SCOPED(vec) struct entry_list entries = {};
	SCOPED(hashmap) struct hashmap seen = {};
	const struct index_table *table;

	TRY(index__table(debuginfo, INDEX_GLOBALS, &table));
	TRY(find_entries(table, name, false, &entries));
	vec__for_each(entry, &entries) {
		uint32_t number = table->entry_names[*entry];

		/* Each thread of the scan kept its own first copy of a type. */
		if (table->dies[*entry].body != kind ||
		    (kind == ENTRY_TYPE && hashmap__get(&seen, number)))
			continue;
		TRY(hashmap__set(&seen, number, entry));
		TRY(append_die(debuginfo, table, *entry, list));
	}
	return NULL;
}

struct error *index__find_variables(struct debuginfo *debuginfo, const char *name,
				    struct die_list *list)
{
	return find_globals(debuginfo, name, ENTRY_VARIABLE, list);
}

/* The child of @scope that is or holds @die. */
static bool child_holding(Dwarf_Die *scope, const Dwarf_Die *die, Dwarf_Die *ret)
{
	Dwarf_Die next;

	if (dwarf_child(scope, &next) != 0)
		return false;
	do
		*ret = next;
	while (dwarf_siblingof(ret, &next) == 0 && (char *)next.addr <= (char *)die->addr);
	return true;
}

/* Spells out "::scope::name" for a DIE that the index does not list. */
static void print_rooted_name(Dwarf_Die *die, struct strbuf *buf)
{
	Dwarf_Die scope;

	dwarf_diecu(die, &scope, NULL, NULL);
	for (int depth = 0; depth < MAX_NAME_PARTS && scope.addr != die->addr; depth++) {
		const char *unnamed;

		if (!child_holding(&scope, die, &scope))
			return;
		unnamed =
			dwarf_tag(&scope) == DW_TAG_namespace ? ANONYMOUS_NAMESPACE : UNNAMED_TYPE;
		strbuf__printf(buf, "::%s", dwarf_diename(&scope) ?: unnamed);
	}
}

struct error *index__find_definitions(struct debuginfo *debuginfo, Dwarf_Die *declaration,
				      struct die_list *list)
{
	SCOPED(strbuf) struct strbuf name = {};
	struct unit *unit;

	if (!dwarf_diename(declaration))
		return NULL;
	TRY(debuginfo__unit_of(debuginfo, declaration, &unit));
	if (language_has_scopes(unit->language))
		print_rooted_name(declaration, &name);
	else
		strbuf__printf(&name, "::%s", dwarf_diename(declaration));
	TRY(strbuf__check(&name));
	return find_globals(debuginfo, strbuf__text(&name), ENTRY_TYPE, list);
}
