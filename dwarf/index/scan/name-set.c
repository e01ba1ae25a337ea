/*
 * Each lookup here would wait three times for memory: for the text, the slot and the known name.
 * Taking names in batches lets those waits overlap.
 */
#include "dwarf/index/match.h"
#include "dwarf/index/scan/internal.h"

#define MIN_SLOTS 1024
#define LOOKAHEAD ((size_t)8)

static uint32_t *name_set__slot(const struct name_set *set, uint32_t hash)
{
	return &set->slots[hash & (set->nr_slots - 1)];
}

static struct error *name_set__reserve(struct name_set *set, size_t extra)
{
	size_t nr_slots = MAX(set->nr_slots, MIN_SLOTS);
	uint32_t *slots;

	if (!set->names.len)
		TRY(vec__push(&set->names, (struct scanned_name){ .text = "" }));
	TRY(vec__reserve(&set->names, extra));
	while (nr_slots < 2 * (set->names.len + extra))
		nr_slots *= 4;
	if (nr_slots == set->nr_slots)
		return NULL;
	TRY_ALLOC(slots = calloc(nr_slots, sizeof(*slots)));
	free(set->slots);
	set->slots = slots;
	set->nr_slots = nr_slots;
	for (uint32_t i = 1; i < set->names.len; i++) {
		uint32_t hash = set->names.items[i].hash;

		while (*name_set__slot(set, hash))
			hash++;
		*name_set__slot(set, hash) = i;
	}
	return NULL;
}

static uint32_t name_set__intern(struct name_set *set, struct scanned_name name)
{
	uint32_t *slot;

	for (uint32_t hash = name.hash; *(slot = name_set__slot(set, hash)); hash++) {
		const struct scanned_name *known = &set->names.items[*slot];

		if (known->hash == name.hash && known->parent == name.parent &&
		    known->variant == name.variant && known->kind == name.kind &&
		    (known->text == name.text || strcmp(known->text, name.text) == 0))
			return *slot;
	}
	set->names.items[set->names.len] = name;
	set->string_bytes += name.len + 1;
	return *slot = set->names.len++;
}

/* Appends the number of each name to @numbers, by which their parents are given too. */
static struct error *name_set__add_all(struct name_set *set, const struct scanned_name *names,
				       size_t count, struct name_numbers *numbers)
{
	TRY(name_set__reserve(set, count));
	TRY(vec__reserve(numbers, count));
	for (size_t i = 0; i < count; i++) {
		struct scanned_name name = names[i];

		if (i + 2 * LOOKAHEAD < count)
			__builtin_prefetch(name_set__slot(set, names[i + 2 * LOOKAHEAD].hash));
		if (i + LOOKAHEAD < count)
			__builtin_prefetch(
				&set->names.items[*name_set__slot(set, names[i + LOOKAHEAD].hash)]);
		name.parent = name.len ? numbers->items[name.parent] : NO_NAME;
		numbers->items[numbers->len++] = name.len ? name_set__intern(set, name) : NO_NAME;
	}
	return NULL;
}

struct error *name_set__request(struct name_set *set, struct scanned_name name, uint32_t *ret)
{
	if (!set->by_ticket.len) {
		TRY(vec__push(&set->by_ticket, NO_NAME));
		TRY(vec__push(&set->ticket_hashes, 0));
	}
	*ret = set->by_ticket.len + set->requests.len;
	__builtin_prefetch(name.text);
	if (name.mangled)
		__builtin_prefetch(name.mangled);
	return vec__push(&set->requests, name);
}

struct error *name_set__flush(struct name_set *set)
{
	vec__for_each(name, &set->requests) {
		uint64_t identity[3];

		if (name->mangled)
			name->variant = mangled_name_variant(name->mangled);
		name->len = strlen(name->text);
		identity[0] = hash_bytes(name->text, name->len);
		identity[1] = name->variant;
		identity[2] = set->ticket_hashes.items[name->parent];
		name->hash = hash_bytes(identity, sizeof(identity));
		TRY(vec__push(&set->ticket_hashes, name->hash));
		if (set->slots)
			__builtin_prefetch(name_set__slot(set, name->hash));
	}
	TRY(name_set__add_all(set, set->requests.items, set->requests.len, &set->by_ticket));
	set->requests.len = 0;
	return NULL;
}

struct error *name_set__merge(struct name_set *set, const struct name_set *other,
			      struct name_numbers *numbers)
{
	return name_set__add_all(set, other->names.items, other->names.len, numbers);
}

void name_set__export(const struct name_set *set, struct index_table *table)
{
	uint32_t used = 1;

	for (size_t i = 1; i < set->names.len; i++) {
		const struct scanned_name *name = &set->names.items[i];

		if (i + LOOKAHEAD < set->names.len)
			__builtin_prefetch(name[LOOKAHEAD].text);
		table->names[i] = (struct index_name){ .variant = name->variant,
						       .parent = name->parent,
						       .text = used,
						       .kind = name->kind };
		memcpy(table->strings + used, name->text, name->len);
		used += name->len + 1;
	}
}

void name_set__cleanup(struct name_set *set)
{
	vec__cleanup(&set->names);
	vec__cleanup(&set->requests);
	vec__cleanup(&set->by_ticket);
	vec__cleanup(&set->ticket_hashes);
	free(set->slots);
	*set = (struct name_set){};
}
