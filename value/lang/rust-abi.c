/*
 * Where rustc leaves a result. Rust promises nothing here: these rules are measured, for the
 * versions that Documentation/testing.md names.
 *
 * A type that comes down to one scalar or to two has a register for each. Any other is treated as
 * memory: a small one is loaded into registers, and a large one is written where the caller says.
 */
#include <elf.h>

#include "value/lang/internal.h"

#define WORD sizeof(uint64_t)
#define MAX_PARTS 256

struct shape {
	enum {
		SHAPE_EMPTY,
		SHAPE_SCALAR,
		SHAPE_PAIR,
		SHAPE_MEMORY,
		SHAPE_UNKNOWN,
	} kind;
	struct word {
		uint64_t bit_offset, bits;
		enum type_kind kind;
		bool is_signed;
	} words[2];
};

static struct error *type__shape(struct type *type, const char *producer, size_t *parts_left,
				 struct shape *ret);

static bool rustc__is_at_least(const char *producer, long minor)
{
	return producer__is_at_least(producer, "rustc version ", 1, minor);
}

static struct shape shape__of_pair(struct word a, struct word b, uint64_t size)
{
	struct word first = a.bit_offset < b.bit_offset ? a : b;
	struct word second = a.bit_offset < b.bit_offset ? b : a;
	uint64_t widest = MAX(a.bits, b.bits);
	bool is_natural = !first.bit_offset && size * 8 == 2 * widest &&
			  second.bit_offset == roundup(first.bits, second.bits);

	return (struct shape){ is_natural ? SHAPE_PAIR : SHAPE_MEMORY, { first, second } };
}

/* Of the members that take any room. Their number goes to *@count, and the first two to @ret. */
static struct error *record__member_shapes(struct type *record, const char *producer,
					   size_t *parts_left, struct shape *ret, size_t *count)
{
	TRY(type__fill(record));
	*count = 0;
	array__for_each(member, record->members, record->nr_members) {
		struct shape shape;

		TRY(type__shape(member->type, producer, parts_left, &shape));
		array__for_each(word, shape.words, ARRAY_SIZE(shape.words))
			word->bit_offset += member->bit_offset;
		if (shape.kind != SHAPE_EMPTY && (*count)++ < 2)
			ret[*count - 1] = shape;
	}
	return NULL;
}

static struct error *record__shape(struct type *record, const char *producer, size_t *parts_left,
				   struct shape *ret)
{
	struct shape members[2] = {};
	size_t count;

	TRY(record__member_shapes(record, producer, parts_left, members, &count));
	*ret = count == 1 ? members[0] :
			    (struct shape){ .kind = count ? SHAPE_MEMORY : SHAPE_EMPTY };
	if (count == 2 && members[0].kind == SHAPE_SCALAR && members[1].kind == SHAPE_SCALAR)
		*ret = shape__of_pair(*members[0].words, *members[1].words, record->size);
	if (count == 2 && (members[0].kind == SHAPE_UNKNOWN || members[1].kind == SHAPE_UNKNOWN))
		ret->kind = SHAPE_UNKNOWN;
	if (record->is_opaque || (record->is_union && count > 1))
		ret->kind = SHAPE_UNKNOWN;
	return NULL;
}

static bool words__are_alike(struct word a, struct word b, const char *producer)
{
	if (a.bit_offset != b.bit_offset || a.bits != b.bits ||
	    (a.kind == TYPE_FLOAT) != (b.kind == TYPE_FLOAT))
		return false;
	return rustc__is_at_least(producer, 78) ||
	       ((a.kind == TYPE_POINTER) == (b.kind == TYPE_POINTER) && a.is_signed == b.is_signed);
}

/* A niche leaves the shape of its variant as it is. A tag makes a pair with a common payload. */
static struct error *enum__shape(struct type *type, const char *producer, size_t *parts_left,
				 struct shape *ret)
{
	const struct view *view = type->variants;
	struct word tag = { view->tag.bit_offset, view->tag.bits, TYPE_INT, false };
	struct shape payload = {};
	bool has_niche = !view->tag.bits;

	array__for_each(variant, view->alternatives, view->nr_alternatives)
		has_niche |= variant->is_default;
	array__for_each(variant, view->alternatives, view->nr_alternatives) {
		struct shape own = {};

		if (variant->type)
			TRY(record__shape(variant->type, producer, parts_left, &own));
		if (own.kind && !payload.kind)
			payload = own;
		else if (own.kind && (has_niche || own.kind == SHAPE_UNKNOWN))
			payload.kind = SHAPE_UNKNOWN;
		else if (own.kind && payload.kind != SHAPE_UNKNOWN &&
			 (own.kind != SHAPE_SCALAR ||
			  !words__are_alike(*own.words, *payload.words, producer)))
			payload.kind = SHAPE_MEMORY;
		if (own.kind && own.words->kind != payload.words->kind &&
		    payload.words->kind == TYPE_BOOL)
			payload.words->kind = TYPE_INT;
	}
	if (tag.bits == 8 && view->nr_alternatives == 2 &&
	    view->alternatives[0].tag + view->alternatives[1].tag == 1)
		tag.kind = TYPE_BOOL;
	/* A niche gives a flag more values than two. */
	array__for_each(word, payload.words, has_niche ? ARRAY_SIZE(payload.words) : 0) {
		if (view->tag.bits && word->bit_offset == tag.bit_offset && word->kind == TYPE_BOOL)
			word->kind = TYPE_INT;
	}
	if (has_niche || payload.kind == SHAPE_UNKNOWN)
		*ret = payload;
	else if (payload.kind == SHAPE_SCALAR)
		*ret = shape__of_pair(tag, *payload.words, type->size);
	else
		*ret = (struct shape){ payload.kind ? SHAPE_MEMORY : SHAPE_SCALAR, { tag } };
	return NULL;
}

static struct error *type__shape(struct type *type, const char *producer, size_t *parts_left,
				 struct shape *ret)
{
	*ret = (struct shape){ SHAPE_SCALAR,
			       { { 0, type->size * 8, type->kind, type->is_signed } } };
	if (type->kind == TYPE_RECORD)
		TRY(type__fill(type));
	if (!type->size)
		ret->kind = SHAPE_EMPTY;
	else if (!*parts_left || !--*parts_left || type->is_vector || type->kind == TYPE_VOID)
		ret->kind = SHAPE_UNKNOWN;
	else if (type->kind == TYPE_ARRAY || type->size > 4 * WORD)
		ret->kind = SHAPE_MEMORY;
	else if (type->variants)
		return enum__shape(type, producer, parts_left, ret);
	else if (type->kind == TYPE_RECORD)
		return record__shape(type, producer, parts_left, ret);
	return NULL;
}

/* A flag is returned as one bit, with anything above it. */
static struct error *shape__locate(const struct shape *shape, const struct arch *arch,
				   struct arena *arena, struct location *ret)
{
	SCOPED(vec) struct piece_list pieces = {};
	unsigned int reg = arch->return_reg;

	array__for_each(word, shape->words, shape->kind == SHAPE_PAIR ? 2 : 1) {
		struct location_piece piece = { location__missing(UNAVAIL_VECTOR_REGISTER), 0,
						word->bits };

		if (word->kind != TYPE_FLOAT) {
			TRY(location__of_register(reg, arena, &piece.location));
			reg = arch->second_return_reg;
		}
		if (word->kind == TYPE_BOOL && shape->kind == SHAPE_PAIR)
			TRY_ALLOC(piece.location.expr =
					  expr__bits(arena, piece.location.expr, 0, 1, false));
		TRY(piece_list__put(&pieces, word->bit_offset, piece));
	}
	return piece_list__finish(&pieces, arena, ret);
}

struct error *rust__locate_result(const struct signature *signature, size_t index,
				  struct arena *arena, struct location *ret)
{
	const char *producer = signature->producer;
	bool has_two_words = rustc__is_at_least(producer, 48) && !rustc__is_at_least(producer, 61);
	struct type *type = signature->results[index];
	struct shape shape;

	TRY(type__shape(type, producer, &(size_t){ MAX_PARTS }, &shape));
	*ret = location__missing(UNAVAIL_NO_RETVAL);
	if (shape.kind == SHAPE_UNKNOWN && type->size > 2 * WORD && !type->is_vector)
		shape.kind = SHAPE_MEMORY;
	if (shape.kind == SHAPE_EMPTY || shape.kind == SHAPE_UNKNOWN ||
	    (shape.kind == SHAPE_PAIR && type->size > 2 * WORD))
		return NULL;
	if (shape.kind == SHAPE_MEMORY && type->size > (has_two_words ? 2 : 1) * WORD)
		return signature->result_passing == PASSED_BY_VALUE &&
				       signature->arch->elf_machine == EM_X86_64 ?
			       NULL :
			       result__in_memory(signature, arena, ret);
	if (shape.kind == SHAPE_MEMORY || shape.words->bits > WORD_BITS)
		return result__in_words(signature->arch, type->size, (bool[2]){}, arena, ret);
	return shape__locate(&shape, signature->arch, arena, ret);
}
