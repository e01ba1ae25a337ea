/*
 * Finds the units that use a name, without reading their entries. An entry holds its name, or the
 * name's offset in .debug_str, or the number of a slot in .debug_str_offsets that holds the offset.
 * So a search for those bytes misses none, and a few that it finds by chance do no harm.
 */
#include "dwarf/index/scan/internal.h"
#include "lib/memory.h"
#include "lib/needles.h"

/* Threads that work this far apart do not wait for the lock of one page table. */
#define BATCH_BYTES (2 << 20)
#define KEPT_BATCHES 8

struct name_search {
	const struct catalog *catalog;
	struct bytes word;
	struct needles needles;
	size_t nr_offsets;     /* the first needles; the rest are the start of the name itself */
	atomic_bool *is_found; /* by unit */
};

/* What may follow the word in a name that it stands for, and the NUL. */
static const char endings[] = "<[( ";

static bool name_search__is_at(const struct name_search *search, const uint8_t *at,
			       const uint8_t *end)
{
	return (size_t)(end - at) > search->word.size &&
	       !memcmp(at, search->word.data, search->word.size) &&
	       memchr(endings, at[search->word.size], sizeof(endings));
}

static bool needles__add(struct needles *needles, const void *word)
{
	if (needles->len == MAX_NEEDLES)
		return false;
	memcpy(needles->words[needles->len++], word, NEEDLE_SIZE);
	return true;
}

/* Linkers keep a string as the end of a longer one, so each place where it stands counts. */
static bool name_search__choose_needles(struct name_search *search)
{
	struct bytes strings = search->catalog->debuginfo->main.str;
	const uint8_t *end = strings.data + strings.size;

	for (const uint8_t *at = strings.data;
	     at && (at = memmem(at, end - at, search->word.data, search->word.size)); at++) {
		if (name_search__is_at(search, at, end) &&
		    !needles__add(&search->needles, &(uint32_t){ htole32(at - strings.data) }))
			return false;
	}
	search->nr_offsets = search->needles.len;
	if (search->word.size >= NEEDLE_SIZE)
		return needles__add(&search->needles, search->word.data);
	for (size_t i = 0; i < sizeof(endings); i++) {
		if (!needles__add(&search->needles,
				  (uint8_t[]){ search->word.data[0], search->word.data[1],
					       search->word.data[2], endings[i] }))
			return false;
	}
	return true;
}

static bool name_search__is_offset(const struct name_search *search, const uint8_t *at)
{
	for (size_t i = 0; i < search->nr_offsets; i++) {
		if (!memcmp(at, search->needles.words[i], NEEDLE_SIZE))
			return true;
	}
	return false;
}

static struct error *name_search__run_batch(void *data, UNUSED size_t worker, size_t batch)
{
	struct name_search *search = data;
	const struct debuginfo *debuginfo = search->catalog->debuginfo;
	struct bytes info = debuginfo->main.info, own = bytes__from(info, batch * BATCH_BYTES);
	const uint8_t *end = own.data + MIN(own.size, BATCH_BYTES + NEEDLE_SIZE - 1);

	for (const uint8_t *at = own.data;
	     at < end && (at = needles__find(&search->needles, (struct bytes){ at, end - at }));) {
		uint32_t number = catalog__unit_at(search->catalog, at - info.data);
		struct bytes unit = search->catalog->units.items[number].raw.data;

		if (!name_search__is_offset(search, at) &&
		    !name_search__is_at(search, at, info.data + info.size)) {
			at++;
			continue;
		}
		search->is_found[number] = true;
		at = unit.data + unit.size;
	}
	if (debuginfo->file->can_release_info && info.size > (size_t)KEPT_BATCHES * BATCH_BYTES)
		memory__release((struct bytes){ own.data, MIN(own.size, BATCH_BYTES) });
	return NULL;
}

/* A slot is of the units whose own slots start last before it. */
static void name_search__claim_slot(struct name_search *search, uint64_t slot)
{
	const struct catalog *catalog = search->catalog;
	uint64_t base = 0;

	vec__for_each(unit, &catalog->units) {
		if (unit->raw.place.str_offsets_base <= slot)
			base = MAX(base, unit->raw.place.str_offsets_base);
	}
	vec__for_each(unit, &catalog->units) {
		if (unit->raw.place.str_offsets_base == base)
			search->is_found[unit - catalog->units.items] = true;
	}
}

static void name_search__read_slots(struct name_search *search)
{
	struct bytes slots = search->catalog->debuginfo->main.str_offsets, rest = slots;

	for (const uint8_t *at; rest.size && (at = needles__find(&search->needles, rest));
	     rest = bytes__from(slots, at + 1 - slots.data)) {
		if (name_search__is_offset(search, at))
			name_search__claim_slot(search, at - slots.data);
	}
}

struct error *catalog__units_naming(const struct catalog *catalog, const char *word,
				    struct node_list *units, bool *is_known)
{
	SCOPED(heap) atomic_bool *is_found = calloc(catalog->units.len + 1, sizeof(*is_found));
	struct name_search search = { catalog,
				      { (const uint8_t *)word, strlen(word) },
				      .is_found = is_found };
	size_t nr_batches = (catalog->debuginfo->main.info.size + BATCH_BYTES - 1) / BATCH_BYTES;

	TRY_ALLOC(is_found);
	*is_known = search.word.size >= NEEDLE_SIZE - 1 && name_search__choose_needles(&search);
	if (!*is_known)
		return NULL;
	name_search__read_slots(&search);
	TRY(parallel__run(parallel__nr_workers(nr_batches), nr_batches, name_search__run_batch,
			  &search));
	for (uint32_t i = 0; i < catalog->units.len; i++) {
		if (is_found[i])
			TRY(vec__push(units, i));
	}
	return NULL;
}
