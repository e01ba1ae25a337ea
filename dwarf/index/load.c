#include "dwarf/index/load.h"

#include "dso/target.h"
#include "dwarf/index/scan/scan.h"
#include "lib/cache.h"
#include "lib/memory.h"

/* The index of less DWARF is built in about the time of a search. */
#define MIN_SEARCHED_SIZE (16 << 20)

struct index *index__new(void)
{
	return calloc(1, sizeof(struct index));
}

void glance__cleanup(struct glance *glance)
{
	index_table__cleanup(&glance->table);
	vec__cleanup(&glance->units);
}

void index__delete(struct index *index)
{
	if (!index)
		return;
	array__for_each(table, index->tables, NR_INDEX_PARTS)
		index_table__cleanup(table);
	array__for_each(glance, index->glances, index->is_borrowing ? 0 : index->nr_glances)
		glance__cleanup(glance);
	hashmap__cleanup(&index->glances_by_word);
	catalog__delete(index->catalog);
	hashmap__cleanup(&index->function_names);
	free(index);
}

void index__borrow(struct index *index, const struct index *lender)
{
	for (enum index_part part = 0; part < NR_INDEX_PARTS; part++) {
		if (index->tables[part].counts)
			continue;
		index->tables[part] = lender->tables[part];
		index->tables[part].image = (struct bytes){};
	}
	memcpy(index->glances, lender->glances, sizeof(index->glances));
	index->nr_glances = lender->nr_glances;
	index->is_borrowing = true;
	index->glancing = GLANCING_IS_OVER;
}

static struct cache_key index__cache_key(const struct debuginfo *debuginfo, enum index_part part)
{
	static const char *const kinds[] = { [INDEX_FUNCTIONS] = "functions",
					     [INDEX_GLOBALS] = "globals",
					     [INDEX_FILES] = "files" };

	return (struct cache_key){ .kind = kinds[part],
				   .build_id = dso__build_id(debuginfo->dso),
				   .identity = debuginfo->file->identity + INDEX_VERSION,
				   .source = debuginfo->file->path,
				   .is_well_formed = index_image__is_well_formed };
}

static bool index__uses_cache(const struct debuginfo *debuginfo)
{
	return !target__options(dso__target(debuginfo->dso))->no_cache;
}

static bool index__is_first_visit(const struct debuginfo *debuginfo)
{
	static const uint8_t mark = 1;
	struct cache_key key = index__cache_key(debuginfo, INDEX_FUNCTIONS);
	struct bytes earlier;

	key.kind = "visit";
	key.is_well_formed = NULL;
	if (!cache__load(&key, false, &earlier)) {
		cache__store(&key, (struct bytes){ &mark, sizeof(mark) });
		return true;
	}
	memory__unmap(earlier);
	return false;
}

struct error *index__catalog(struct debuginfo *debuginfo, struct catalog **ret)
{
	if (!debuginfo->index->catalog)
		TRY(catalog__new(debuginfo, &debuginfo->index->catalog));
	*ret = debuginfo->index->catalog;
	return NULL;
}

static void index__start_using(struct debuginfo *debuginfo, const struct index_table *table)
{
	debuginfo->uses_windows |= table->counts->units_stand_alone;
	if (table->counts->damaged)
		reporter__note(
			debuginfo__reporter(debuginfo),
			"%s is damaged: %u entries of its DWARF have lost their names, and cannot be found",
			debuginfo->file->path, table->counts->damaged);
}

bool index__is_at_hand(struct debuginfo *debuginfo, enum index_part part)
{
	struct index_table *table = &debuginfo->index->tables[part];
	struct cache_key key;
	struct bytes image;

	if (table->counts)
		return true;
	key = index__cache_key(debuginfo, part);
	if (!index__uses_cache(debuginfo) || !cache__load(&key, false, &image) ||
	    !index_table__adopt(table, part, image))
		return false;
	index__start_using(debuginfo, table);
	return true;
}

/* Who comes back to a file is likely to do so again, and gets the index. */
static bool index__glancing_pays(struct debuginfo *debuginfo)
{
	struct catalog *catalog;
	SCOPED(error) struct error *err = NULL;

	if (index__uses_cache(debuginfo) &&
	    (debuginfo->main.info.size < MIN_SEARCHED_SIZE || !index__is_first_visit(debuginfo)))
		return false;
	err = index__catalog(debuginfo, &catalog);
	if (err || !catalog__is_searchable(catalog))
		return false;
	debuginfo->uses_windows = true;
	return true;
}

bool index__may_glance(struct debuginfo *debuginfo)
{
	struct index *index = debuginfo->index;

	if (index->glancing == GLANCING_UNDECIDED)
		index->glancing = !index__is_at_hand(debuginfo, INDEX_FUNCTIONS) &&
						  index__glancing_pays(debuginfo) ?
					  GLANCING_PAYS :
					  GLANCING_IS_OVER;
	return index->glancing == GLANCING_PAYS && !index->tables[INDEX_FUNCTIONS].counts;
}

void index__expect_many(struct debuginfo *debuginfo)
{
	debuginfo->index->glancing = GLANCING_IS_OVER;
}

static struct error *index__build(struct debuginfo *debuginfo, enum index_part part)
{
	struct cache_key key = index__cache_key(debuginfo, part);
	struct index_table *table = &debuginfo->index->tables[part];
	const struct index_table *functions;
	struct catalog *catalog;

	if (part != INDEX_FILES)
		TRY(index__catalog(debuginfo, &catalog));
	else if (!index__may_glance(debuginfo))
		TRY(index__table(debuginfo, INDEX_FUNCTIONS, &functions));
	TRY(scan__build(debuginfo, part, NULL, table));
	/* The identity does not cover .dwo files, which come and go on their own. */
	if (index__uses_cache(debuginfo) && !debuginfo->splits.len)
		cache__store(&key, table->image);
	index__start_using(debuginfo, table);
	return NULL;
}

struct error *index__table(struct debuginfo *debuginfo, enum index_part part,
			   const struct index_table **ret)
{
	if (!index__is_at_hand(debuginfo, part))
		TRY(index__build(debuginfo, part));
	*ret = &debuginfo->index->tables[part];
	return NULL;
}

struct error *index_table__entries_of(const struct index_table *table,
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

struct error *index_table__find(const struct index_table *table, const char *pattern,
				bool may_be_glob, struct entry_list *list)
{
	SCOPED(vec) struct name_numbers names = {};

	TRY(index_table__match(table, pattern, may_be_glob, &names));
	return index_table__entries_of(table, &names, list);
}

struct error *index__append_die(struct debuginfo *debuginfo, const struct index_table *table,
				uint32_t entry, struct die_list *list)
{
	Dwarf_Die die;

	TRY(index_unit__die(index_table__unit_of(table, entry), debuginfo,
			    table->dies[entry].offset, &die));
	return vec__push(list, die);
}
