/* Finding one's way in the private members of a library's types. */
#include "value/lang/internal.h"

#define MAX_SEARCHED 256

struct error *type__find_view(struct type *type)
{
	if (!type->source || type->has_sought_view)
		return NULL;
	type->has_sought_view = true;
	if (!type->language || !type->language->find_view)
		return type->kind == TYPE_POINTER ? NULL : type__fill(type);
	return type__fill(type) ?: type->language->find_view(type, type->source->arena);
}

static struct error *part__member(struct part from, const char *name, size_t len, struct part *ret)
{
	SCOPED(vec) VEC(struct part) queue = {};

	*ret = (struct part){};
	TRY(vec__push(&queue, from));
	for (size_t i = 0; i < MIN(queue.len, MAX_SEARCHED); i++) {
		struct part outer = queue.items[i];

		if (outer.type->kind == TYPE_RECORD)
			TRY(type__fill(outer.type));
		array__for_each(member, outer.type->members, outer.type->nr_members) {
			struct part inner = { member->type, outer.bit_offset + member->bit_offset,
					      member->bit_size };

			if (member->is_virtual)
				continue;
			if (!member->name) {
				TRY(vec__push(&queue, inner));
			} else if (!strncmp(member->name, name, len) && !member->name[len]) {
				*ret = inner;
				return NULL;
			}
		}
	}
	return NULL;
}

struct error *part__find(struct part from, const char *paths, struct part *ret)
{
	*ret = (struct part){};
	while (from.type && *paths && !ret->type) {
		*ret = from;
		do {
			size_t len = strcspn(paths, ". ");

			if (ret->type)
				TRY(part__member(*ret, paths, len, ret));
			paths += len;
		} while (*paths && *paths++ == '.');
	}
	return NULL;
}

struct error *type__part(struct type *type, const char *paths, struct part *ret)
{
	return part__find((struct part){ .type = type }, paths, ret);
}

struct error *part__only_pointer(struct part from, struct part *ret)
{
	SCOPED(vec) struct scalar_list scalars = {};
	size_t count = 0;

	*ret = (struct part){};
	if (from.type)
		TRY(type__list_scalars(from.type, &scalars));
	vec__for_each(scalar, &scalars) {
		if (scalar->type->kind == TYPE_POINTER && !count++)
			*ret = (struct part){ scalar->type, from.bit_offset + scalar->bit_offset,
					      0 };
	}
	if (count != 1)
		*ret = (struct part){};
	return ret->type ? type__fill(ret->type) : NULL;
}

struct field part__integer(struct part part)
{
	if (!part.type || part.type->size > sizeof(uint64_t) ||
	    (part.type->kind != TYPE_INT && part.type->kind != TYPE_BOOL))
		return (struct field){};
	return (struct field){ part.bit_offset, part.bit_size ?: part.type->size * 8 };
}

struct field part__pointer(struct part part)
{
	return (struct field){ part.bit_offset,
			       part.type && part.type->kind == TYPE_POINTER ? WORD_BITS : 0 };
}

bool type__is_called(const struct type *type, const char *name)
{
	size_t len = strlen(name);

	return type->own_name && !strncmp(type->own_name, name, len) &&
	       (!type->own_name[len] || type->own_name[len] == '<');
}

bool type__is_from(struct type *type, const char *names)
{
	const char *own = type->source->outermost_scope(type);

	for (size_t len; own && *names; names += len + !!names[len]) {
		len = strcspn(names, " ");
		if (!strncmp(own, names, len) && !own[len])
			return true;
	}
	return false;
}

struct error *type__set_view(struct type *type, struct view view, struct arena *arena)
{
	if (view.inner && view.inner->kind != TYPE_POINTER)
		TRY(type__fill(view.inner));
	TRY_ALLOC(type->view = arena__copy(arena, &view, 1, sizeof(view)));
	return NULL;
}

struct error *type__of_view(const struct type *like, struct view view, struct arena *arena,
			    struct type **ret)
{
	TRY_ALLOC(*ret = arena__new(arena, struct type));
	**ret = (struct type){ TYPE_RECORD, like->name, .size = like->size };
	return type__set_view(*ret, view, arena);
}

bool producer__is_at_least(const char *producer, const char *word, long major, long minor)
{
	const char *start = strstr(producer, word);
	char *rest;
	long first;

	if (!start)
		return false;
	first = strtol(start + strlen(word), &rest, 10);
	return first > major ||
	       (first == major && *rest == '.' && strtol(rest + 1, NULL, 10) >= minor);
}

struct error *piece_list__put(struct piece_list *list, uint64_t bit_offset,
			      struct location_piece piece)
{
	struct location_piece gap = { location__missing(UNAVAIL_OPTIMIZED_OUT), 0,
				      bit_offset - list->bits };

	if (bit_offset > list->bits)
		TRY(vec__push(list, gap));
	list->bits = bit_offset + piece.bits;
	return vec__push(list, piece);
}

struct error *piece_list__finish(const struct piece_list *list, struct arena *arena,
				 struct location *ret)
{
	*ret = (struct location){ .kind = LOC_PIECES, .nr_pieces = list->len };
	TRY_ALLOC(ret->pieces = arena__copy_vec(arena, list));
	return NULL;
}
