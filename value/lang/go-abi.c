/*
 * Go takes a value apart into its numbers and pointers, and gives each a register of its own. What
 * does not fit goes on the stack: the parameters, and above them the results. Above those the
 * caller leaves room to spill the parameters that are in registers.
 */
#include <elf.h>

#include "value/basic-type.h"
#include "value/lang/go.h"
#include "value/lang/internal.h"

#define WORD sizeof(uint64_t)
#define X86_64_G 14
#define ARM64_G 28
/* In a goroutine's structure. */
#define STACK_BOTTOM 0
#define STACK_TOP 8

/* What the values so far have taken. */
struct cursor {
	const struct signature *signature;
	struct arena *arena;
	size_t nr_general, nr_vector;
	uint64_t stack, spill; /* in bytes */
};

static bool producer__has_registers(const char *producer)
{
	return strstr(producer, "regabi");
}

static uint64_t scalars__alignment(const struct scalar_list *scalars)
{
	uint64_t alignment = 1;

	vec__for_each(scalar, scalars)
		alignment =
			MAX(alignment, MIN(scalar->type->size >> scalar->type->is_vector, WORD));
	return alignment;
}

/* *ret has no pieces if they do not fit. */
static struct error *cursor__take_registers(struct cursor *cursor,
					    const struct scalar_list *scalars, struct location *ret)
{
	const struct arch *arch = cursor->signature->arch;
	SCOPED(vec) struct piece_list pieces = {};
	struct cursor next = *cursor;

	*ret = (struct location){};
	vec__for_each(scalar, scalars) {
		struct location_piece piece = { location__missing(UNAVAIL_VECTOR_REGISTER), 0,
						scalar->bits };
		bool is_float = scalar->type->kind == TYPE_FLOAT || scalar->type->is_vector;

		/* A complex number is two floats. */
		next.nr_vector += is_float + scalar->type->is_vector;
		next.nr_general += !is_float;
		if (scalar->is_repeated || next.nr_general > arch->nr_go_regs ||
		    next.nr_vector > arch->nr_go_vector_regs)
			return NULL;
		if (!is_float)
			TRY(location__of_register(arch->go_regs[next.nr_general - 1], cursor->arena,
						  &piece.location));
		TRY(piece_list__put(&pieces, scalar->bit_offset, piece));
	}
	*cursor = next;
	return piece_list__finish(&pieces, cursor->arena, ret);
}

/* Arrays are judged by one element, so that a large one is not listed. */
static struct error *type__list_parts(struct type *type, struct scalar_list *list)
{
	bool is_repeated = false;

	for (size_t depth = 0; type->kind == TYPE_ARRAY && depth < WORD; depth++) {
		TRY(type__fill(type));
		is_repeated |= type->count > 1;
		type = type->target;
	}
	TRY(type__list_scalars(type, list));
	vec__for_each(scalar, list)
		scalar->is_repeated |= is_repeated;
	return NULL;
}

static struct error *cursor__place(struct cursor *cursor, struct type *type, struct location *ret)
{
	SCOPED(vec) struct scalar_list scalars = {};
	struct arena *arena = cursor->arena;
	uint64_t *area;

	TRY(type__list_parts(type, &scalars));
	*ret = (struct location){};
	if (type->size && producer__has_registers(cursor->signature->producer))
		TRY(cursor__take_registers(cursor, &scalars, ret));
	area = ret->nr_pieces ? &cursor->spill : &cursor->stack;
	*area = roundup(*area, scalars__alignment(&scalars));
	if (!ret->nr_pieces) {
		/* The word at the stack pointer is for the return address, on arm64 too. */
		ret->kind = LOC_MEMORY;
		TRY_ALLOC(ret->expr =
				  expr__add(arena, expr__reg(arena, cursor->signature->arch->sp),
					    (int64_t)(WORD + *area)));
	}
	*area += type->size;
	return NULL;
}

/*
 * Places them all, and gives in *@size the room that the caller makes. Number @wanted goes to
 * *@ret; the results count after the parameters. A byte is passed before parameter @extra too.
 */
static struct error *signature__place(const struct signature *signature, size_t wanted,
				      size_t extra, struct arena *arena, struct location *ret,
				      uint64_t *size)
{
	struct cursor cursor = { signature, .arena = arena };
	struct location other;
	uint64_t spill;

	for (size_t i = 0; i < signature->nr_parameters; i++) {
		if (i == extra)
			TRY(cursor__place(&cursor, integer_type(1, false), &other));
		TRY(cursor__place(&cursor, signature->parameters[i], i == wanted ? ret : &other));
	}
	spill = roundup(cursor.spill, WORD);
	cursor = (struct cursor){ signature, arena, .stack = roundup(cursor.stack, WORD) };
	for (size_t i = 0; i < signature->nr_results; i++)
		TRY(cursor__place(&cursor, signature->results[i],
				  signature->nr_parameters + i == wanted ? ret : &other));
	*size = roundup(cursor.stack, WORD) + spill;
	return NULL;
}

/*
 * The DWARF lacks the dictionary of a generic function, and before Go 1.22 the parameters that are
 * called "_". Any such that comes early would show in the size, unless it fits in some padding.
 */
static struct error *signature__locate(const struct signature *signature, size_t wanted,
				       struct arena *arena, struct location *ret, bool *is_sure)
{
	bool lists_blanks = producer__is_at_least(signature->producer, " go", 1, 22);
	struct location other;
	uint64_t size, with_extra;

	TRY(signature__place(signature, wanted, SIZE_MAX, arena, ret, &size));
	*is_sure = size == signature->arguments_size;
	for (size_t i = 0; i <= wanted && wanted < signature->nr_parameters && !lists_blanks; i++) {
		TRY(signature__place(signature, wanted, i, arena, &other, &with_extra));
		*is_sure &= with_extra != size || location__equal(ret, &other);
	}
	return NULL;
}

struct error *go__locate_result(const struct signature *signature, size_t index,
				struct arena *arena, struct location *ret)
{
	bool is_sure;

	TRY(signature__locate(signature, signature->nr_parameters + index, arena, ret, &is_sure));
	if (!is_sure && ret->kind == LOC_MEMORY)
		*ret = location__missing(UNAVAIL_NO_RETVAL);
	return NULL;
}

struct error *go__locate_parameter(const struct signature *signature, size_t index,
				   struct arena *arena, struct location *ret)
{
	bool is_sure;

	TRY(signature__locate(signature, index, arena, ret, &is_sure));
	if (!is_sure)
		*ret = location__missing(UNAVAIL_OPTIMIZED_OUT);
	return NULL;
}

/* The older convention keeps it in the thread's storage on x86-64, at a place of its own. */
const struct expr *go__goroutine(const struct arch *arch, const char *producer, struct arena *arena)
{
	if (arch->elf_machine != EM_X86_64)
		return expr__reg(arena, ARM64_G);
	return producer__has_registers(producer) ?
		       expr__reg(arena, X86_64_G) :
		       expr__load(arena, expr__tls(arena, -(int64_t)WORD), WORD, false);
}

const struct expr *goroutine__stack_top(const struct expr *goroutine, struct arena *arena)
{
	return expr__load(arena, expr__add(arena, goroutine, STACK_TOP), WORD, false);
}

const struct expr *goroutine__move_pointer(const struct expr *goroutine, const struct expr *pointer,
					   struct arena *arena)
{
	const struct expr *top = goroutine__stack_top(goroutine, arena);
	const struct expr *bottom =
		expr__load(arena, expr__add(arena, goroutine, STACK_BOTTOM), WORD, false);
	const struct expr *was_on_stack = expr__entry(
		arena, expr__arith(arena, OP_ULT, expr__arith(arena, OP_SUB, pointer, bottom),
				   expr__arith(arena, OP_SUB, top, bottom)));
	const struct expr *depth = expr__entry(arena, expr__arith(arena, OP_SUB, top, pointer));

	return expr__cond(arena, was_on_stack, expr__arith(arena, OP_SUB, top, depth), pointer);
}

/* Go's DWARF lists the pieces of a structure without the padding between them. This adds it. */
struct error *go__mend_location(struct location *location, struct type *type, struct arena *arena)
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
		TRY(piece_list__put(&pieces, scalar->bit_offset, *next++));
	}
	return next == end ? piece_list__finish(&pieces, arena, location) : NULL;
}
