#include "dwarf/index/glance.h"

#include <ctype.h>

#include "dwarf/index/scan/scan.h"
#include "dwarf/index/signature.h"
#include "lib/path.h"

/* A search costs about a fifth of the index, and a look at .debug_aranges a thousandth. */
#define MAX_SEARCHES 2
#define MAX_LOOKUPS 100
#define LARGEST_SHARE 0.7

static bool glance__has_all(const struct glance *glance, const struct node_list *units)
{
	vec__for_each(unit, units) {
		if (!glance->units.len || !bsearch(unit, glance->units.items, glance->units.len,
						   sizeof(*unit), compare_nodes))
			return false;
	}
	return true;
}

/* Whatever fails here fails again for the index, and is reported there. */
static struct glance *index__glance(struct debuginfo *debuginfo, const struct node_list *units)
{
	struct index *index = debuginfo->index;
	SCOPED(error) struct error *err = NULL;
	struct glance *glance;

	array__for_each(known, index->glances, index->nr_glances) {
		if (glance__has_all(known, units))
			return known;
	}
	if (index->nr_glances == MAX_GLANCES || index->is_borrowing ||
	    catalog__share(index->catalog, units) > LARGEST_SHARE)
		return NULL;
	glance = &index->glances[index->nr_glances];
	vec__for_each(unit, units)
		err = err ?: vec__push(&glance->units, *unit);
	err = err ?: scan__build(debuginfo, INDEX_FUNCTIONS, units, &glance->table);
	if (!err && glance->table.counts && !glance->table.counts->damaged)
		return &index->glances[index->nr_glances++];
	glance__cleanup(glance);
	return NULL;
}

const struct index_table *index__glance_into(struct debuginfo *debuginfo,
					     const struct node_list *units)
{
	struct glance *glance = index__glance(debuginfo, units);

	return glance ? &glance->table : NULL;
}

/* The last part of a name that is made of nothing but words, or NULL. */
static char *pattern__last_word(const char *pattern)
{
	const char *end = signature_of(pattern) ?: pattern + strlen(pattern), *word = pattern;

	for (const char *c = pattern; c < end; c++) {
		if (starts_with(c, "::"))
			word = ++c + 1;
		else if (!isalnum((unsigned char)*c) && *c != '_')
			return NULL;
	}
	/* Blanks are ignored in the names of operators, so those have many spellings. */
	return word < end && !starts_with(word, "operator") ? strndup(word, end - word) : NULL;
}

const struct index_table *index__glance_for(struct debuginfo *debuginfo, const char *pattern)
{
	SCOPED(heap)
	char *word =
		debuginfo->index->glancing == GLANCING_IS_OVER ? NULL : pattern__last_word(pattern);
	struct index *index = debuginfo->index;
	SCOPED(vec) struct node_list units = {};
	SCOPED(error) struct error *err = NULL;
	struct glance *glance;
	bool is_known;

	if (!word || !index__may_glance(debuginfo))
		return NULL;
	glance = hashmap__get_string(&index->glances_by_word, word);
	if (glance)
		return &glance->table;
	if (index->nr_searches++ == MAX_SEARCHES)
		return NULL;
	err = catalog__units_naming(index->catalog, word, &units, &is_known);
	glance = !err && is_known ? index__glance(debuginfo, &units) : NULL;
	if (!glance)
		return NULL;
	error__delete(hashmap__set_string(&index->glances_by_word,
					  arena__strdup(&debuginfo->arena, word) ?: "", glance));
	return &glance->table;
}

const struct index_table *index__glance_around(struct debuginfo *debuginfo, struct elf_addr addr)
{
	SCOPED(vec) struct node_list units = {};
	SCOPED(error) struct error *err = NULL;
	struct catalog *catalog;

	if (debuginfo->index->nr_lookups++ >= MAX_LOOKUPS)
		return NULL;
	err = index__catalog(debuginfo, &catalog) ?: catalog__units_at(catalog, addr, &units);
	return err ? NULL : index__glance_into(debuginfo, &units);
}
