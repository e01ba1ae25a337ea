#include "dwarf/scan-internal.h"

#define MIN_SLOTS 1024

static size_t name_set__first_slot(const struct name_set *set, const struct index_name *name)
{
	uint64_t identity[] = { (uint64_t)name->parent << 32 | name->next, name->variant };

	return hash_bytes(identity, sizeof(identity)) & (set->nr_slots - 1);
}

static struct error *name_set__grow(struct name_set *set)
{
	size_t nr_slots = MAX(set->nr_slots * 4, MIN_SLOTS);
	uint32_t *slots;

	if (!set->names.len) {
		TRY(vec__push(&set->names, (struct index_name){}));
		strbuf__putc(&set->strings, '\0');
	}
	TRY_ALLOC(slots = calloc(nr_slots, sizeof(*slots)));
	free(set->slots);
	set->slots = slots;
	set->nr_slots = nr_slots;
	for (uint32_t i = 1; i < set->names.len; i++) {
		size_t slot = name_set__first_slot(set, &set->names.items[i]);

		while (slots[slot])
			slot = (slot + 1) & (nr_slots - 1);
		slots[slot] = i;
	}
	return strbuf__check(&set->strings);
}

static struct error *name_set__add_hashed(struct name_set *set, struct index_name name,
					  const char *text, uint32_t *ret)
{
	size_t slot;

	if (set->names.len * 2 >= set->nr_slots)
		TRY(name_set__grow(set));
	for (slot = name_set__first_slot(set, &name); (*ret = set->slots[slot]);
	     slot = (slot + 1) & (set->nr_slots - 1)) {
		const struct index_name *known = &set->names.items[*ret];

		if (known->next == name.next && known->parent == name.parent &&
		    known->variant == name.variant && known->kind == name.kind &&
		    strcmp(set->strings.text + known->text, text) == 0)
			return NULL;
	}
	name.text = set->strings.len;
	strbuf__add(&set->strings, text, strlen(text) + 1);
	TRY(strbuf__check(&set->strings));
	if (set->strings.len > UINT32_MAX)
		return error__new(ERR_LIMIT, "its names take more than 4 GB");
	TRY(vec__push(&set->names, name));
	*ret = set->slots[slot] = set->names.len - 1;
	return NULL;
}

struct error *name_set__add(struct name_set *set, struct index_name name, const char *text,
			    uint32_t *ret)
{
	name.next = hash_bytes(text, strlen(text));
	return name_set__add_hashed(set, name, text, ret);
}

struct error *name_set__merge(struct name_set *set, const struct name_set *other, uint32_t **ret)
{
	SCOPED(heap) uint32_t *numbers = calloc(other->names.len + 1, sizeof(*numbers));

	TRY_ALLOC(numbers);
	for (size_t i = 1; i < other->names.len; i++) {
		struct index_name name = other->names.items[i];

		name.parent = numbers[name.parent];
		TRY(name_set__add_hashed(set, name, other->strings.text + name.text, &numbers[i]));
	}
	*ret = TAKE(numbers);
	return NULL;
}

void name_set__cleanup(struct name_set *set)
{
	vec__cleanup(&set->names);
	strbuf__cleanup(&set->strings);
	free(set->slots);
	*set = (struct name_set){};
}
