#include "value/lang/go.h"

struct piece_list {
	VEC_FIELDS(struct location_piece);
	uint64_t bits;
};

/* Puts @piece where @scalar lies. */
static struct error *piece_list__put(struct piece_list *list, const struct scalar *scalar,
				     struct location_piece piece)
{
	struct location_piece gap = { location__missing(UNAVAIL_OPTIMIZED_OUT), 0,
				      scalar->bit_offset - list->bits };

	if (scalar->bit_offset > list->bits)
		TRY(vec__push(list, gap));
	list->bits = scalar->bit_offset + piece.bits;
	return vec__push(list, piece);
}

static struct error *piece_list__finish(const struct piece_list *list, struct arena *arena,
					struct location *ret)
{
	*ret = (struct location){ .kind = LOC_PIECES, .nr_pieces = list->len };
	TRY_ALLOC(ret->pieces = arena__copy_vec(arena, list));
	return NULL;
}

struct error *go_registers__assign(struct go_registers *registers, struct type *type,
				   struct arena *arena, struct location *ret)
{
	const struct arch *arch = registers->arch;
	SCOPED(vec) struct scalar_list scalars = {};
	SCOPED(vec) struct piece_list pieces = {};
	struct go_registers next = *registers;

	*ret = location__missing(UNAVAIL_NO_RETVAL);
	if (type->size > (arch->nr_go_regs + arch->nr_go_vector_regs) * sizeof(uint64_t))
		return NULL;
	TRY(type__list_scalars(type, &scalars));
	vec__for_each(scalar, &scalars) {
		struct location_piece piece = { location__missing(UNAVAIL_VECTOR_REGISTER), 0,
						scalar->bits };
		bool is_float = scalar->type->kind == TYPE_FLOAT || scalar->type->is_vector;

		/* A complex number is two floats. */
		next.nr_vector += is_float + scalar->type->is_vector;
		next.nr_general += !is_float;
		if (scalar->is_repeated || next.nr_general > arch->nr_go_regs ||
		    next.nr_vector > arch->nr_go_vector_regs)
			return NULL;
		if (!is_float) {
			piece.location.kind = LOC_VALUE;
			TRY_ALLOC(piece.location.expr =
					  expr__reg(arena, arch->go_regs[next.nr_general - 1]));
		}
		TRY(piece_list__put(&pieces, scalar, piece));
	}
	*registers = next;
	return piece_list__finish(&pieces, arena, ret);
}

struct error *location__pad_for_go(struct location *location, struct type *type,
				   struct arena *arena)
{
	const struct location_piece *next = location->pieces, *end = next + location->nr_pieces;
	SCOPED(vec) struct scalar_list scalars = {};
	SCOPED(vec) struct piece_list pieces = {};
	uint64_t bits = 0;

	array__for_each(piece, location->pieces, location->nr_pieces)
		bits += piece->bits;
	if (location->kind != LOC_PIECES || bits == type->size * 8)
		return NULL;
	TRY(type__list_scalars(type, &scalars));
	*location = location__missing(UNAVAIL_WRONG_DWARF);
	vec__for_each(scalar, &scalars) {
		/* Some of the padding may be there after all. */
		if (next < end && next->location.kind == LOC_MISSING &&
		    next->bits != scalar->bits && next->bits == scalar->bit_offset - pieces.bits)
			next++;
		if (next == end || next->bits != scalar->bits)
			return NULL;
		TRY(piece_list__put(&pieces, scalar, *next++));
	}
	return next == end ? piece_list__finish(&pieces, arena, location) : NULL;
}
