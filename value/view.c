#include "value/view.h"

#include "lib/hashmap.h"

uint64_t view__block_size(const struct view *view)
{
	uint64_t bytes;

	if (view->kind == VIEW_DYNAMIC)
		return BLOCK_HEADER_SIZE + sizeof(uint64_t);
	if (!view->pointer.bits || !view->capacity)
		return 0;
	bytes = MIN(view->inner->size, MAX_FOLLOWED_SIZE) * view->capacity;
	return BLOCK_HEADER_SIZE + first_block(bytes);
}

const struct alternative *view__choose(const struct view *view, uint64_t tag)
{
	const struct alternative *otherwise = NULL;

	array__for_each(alternative, view->alternatives, view->nr_alternatives) {
		if (alternative->is_default)
			otherwise = alternative;
		else if (alternative->tag == tag)
			return alternative;
	}
	return otherwise;
}

static void followed__mix(struct followed *followed, uint64_t number)
{
	const uint64_t pair[] = { followed->pattern, number };

	followed->pattern = hash_bytes(pair, sizeof(pair));
}

static void followed__grow(struct followed *followed, uint64_t size, uint64_t nr_reads)
{
	followed->size = MIN(followed->size + size, MAX_FOLLOWED_SIZE + 1);
	followed->nr_reads = MIN(followed->nr_reads + nr_reads, MAX_FOLLOWED_READS + 1);
}

/* For @count objects of @part, from @bit_offset on. */
static void followed__add(struct followed *followed, const struct type *part, uint64_t bit_offset,
			  uint64_t count)
{
	count = MIN(count, MAX_FOLLOWED_SIZE);
	if (!part->followed.size || !count)
		return;
	followed__grow(followed, count * part->followed.size, count * part->followed.nr_reads);
	followed__mix(followed, part->followed.pattern);
	followed__mix(followed, bit_offset);
	followed__mix(followed, count > 1 ? count * part->size : 0);
}

bool view__repeats_pattern(const struct view *view, const struct alternative *alternative)
{
	array__for_each(earlier, view->alternatives, alternative - view->alternatives) {
		if (earlier->type &&
		    earlier->type->followed.pattern == alternative->type->followed.pattern)
			return true;
	}
	return false;
}

/* Alternatives share their room. Those that read alike share their code too. */
static void followed__add_choice(struct followed *followed, const struct view *view)
{
	uint64_t largest = 0;

	array__for_each(alternative, view->alternatives, view->nr_alternatives) {
		const struct type *type = alternative->type;

		followed__mix(followed, alternative->is_default ? UINT64_MAX : alternative->tag);
		if (!type || !type->followed.size)
			continue;
		largest = MAX(largest, type->followed.size);
		followed__mix(followed, type->followed.pattern);
		if (followed->nr_reads <= MAX_FOLLOWED_READS &&
		    !view__repeats_pattern(view, alternative))
			followed__grow(followed, 0, type->followed.nr_reads);
	}
	followed__grow(followed, largest, 0);
}

static void followed__add_view(struct followed *followed, const struct view *view)
{
	const uint64_t traits[] = {
		view__has_length(view),
		view->pointer.bit_offset,
		view->offset,
		view->length.bit_offset,
		view->length.bits,
		view->length_is_end,
		view->fixed_length,
		view->tag.bit_offset,
		view->tag.bits,
		view->capacity,
		view->inner ? view->inner->size : 0,
	};

	followed->pattern = hash_bytes(traits, sizeof(traits));
	if (view__block_size(view))
		followed__grow(followed, view__block_size(view), 1);
	if (view__is_choice(view))
		followed__add_choice(followed, view);
	else
		followed__add(followed, view->inner, 0, view->capacity);
}

void type__measure(struct type *type)
{
	struct followed followed = {};

	if (type->view && type->view->kind != VIEW_TUPLE) {
		followed__add_view(&followed, type->view);
	} else if (type->kind == TYPE_ARRAY && type->target) {
		followed__add(&followed, type->target, 0, type->count);
	} else {
		array__for_each(member, type->members, type->nr_members)
			followed__add(&followed, member->type, member->bit_offset,
				      !member->is_virtual);
	}
	type->holds_view = type->view || (type->target && type->target->holds_view);
	array__for_each(member, type->members, type->nr_members)
		type->holds_view |= member->type->holds_view;
	type->followed = followed.size ? followed : (struct followed){};
}
