/* The calling conventions of C and C++: System V's for x86-64, and AAPCS64. */
#include <elf.h>

#include "value/lang/internal.h"

#define WORD sizeof(uint64_t)
#define NR_FLOAT_ARGUMENTS 8
#define MAX_FLOATS_IN_REGISTERS 4 /* on arm64 */
#define MAX_SIZE_IN_REGISTERS 64

/* What a result is made of, as far as C's conventions care. */
struct composition {
	bool has_integer[2], has_float[2]; /* in each of the first two words */
	bool is_misaligned;
	bool has_long_double;
	size_t nr_scalars, nr_floats;
	uint64_t float_size; /* UINT64_MAX if they differ */
};

static void composition__add(struct composition *composition, const struct scalar *scalar)
{
	const struct type *type = scalar->type;
	uint64_t last = scalar->bit_offset + MAX(scalar->bits, 1) - 1;
	bool is_float = type->kind == TYPE_FLOAT || type->is_vector;

	composition->nr_scalars++;
	composition->nr_floats += is_float;
	if (is_float)
		composition->float_size = (composition->float_size ?: type->size) == type->size ?
						  type->size :
						  UINT64_MAX;
	composition->has_long_double |= type->kind == TYPE_FLOAT && type->size > sizeof(uint64_t);
	composition->is_misaligned |= !scalar->is_bitfield && type->size && !type->is_vector &&
				      scalar->bit_offset % (type->size * 8);
	for (uint64_t word = scalar->bit_offset / WORD_BITS; word <= MIN(last / WORD_BITS, 1);
	     word++)
		(is_float ? composition->has_float : composition->has_integer)[word] = true;
}

/*
 * The caller passes the address. x86-64 returns it too, and arm64 need not keep it. In a private
 * function, LLVM may make an ordinary first argument of it.
 */
struct error *result__in_memory(const struct signature *signature, struct arena *arena,
				struct location *ret)
{
	const struct arch *arch = signature->arch;
	bool is_returned = arch->result_address_reg == arch->return_reg;
	bool is_ordinary =
		is_returned ? signature->is_private : signature->result_passing == PASSED_BY_VALUE;
	const struct expr *addr =
		expr__reg(arena, is_ordinary ? arch->arg_regs[0] : arch->result_address_reg);

	*ret = location__missing(UNAVAIL_NO_RETVAL);
	if (is_ordinary && !signature->is_private)
		return NULL;
	*ret = (struct location){ .kind = LOC_MEMORY,
				  .expr = is_ordinary || !is_returned ? expr__entry(arena, addr) :
									addr };
	return ret->expr ? NULL : error__no_memory();
}

struct error *result__in_words(const struct arch *arch, uint64_t size, const bool *in_vector,
			       struct arena *arena, struct location *ret)
{
	struct location_piece *pieces = arena__array(arena, struct location_piece, 2);
	unsigned int reg = arch->return_reg;

	TRY_ALLOC(pieces);
	for (size_t word = 0; word < 2; word++) {
		pieces[word] = (struct location_piece){ location__missing(UNAVAIL_VECTOR_REGISTER),
							0, WORD_BITS };
		if (in_vector[word])
			continue;
		TRY(location__of_register(reg, arena, &pieces[word].location));
		reg = arch->second_return_reg;
	}
	*ret = size <= sizeof(uint64_t) ?
		       pieces->location :
		       (struct location){ .kind = LOC_PIECES, .pieces = pieces, .nr_pieces = 2 };
	return NULL;
}

struct error *c__locate_result(const struct signature *signature, size_t index, struct arena *arena,
			       struct location *ret)
{
	const struct arch *arch = signature->arch;
	struct type *type = signature->results[index];
	bool is_arm64 = arch->elf_machine == EM_AARCH64, in_vector[2] = {};
	SCOPED(vec) struct scalar_list scalars = {};
	struct composition parts = {};
	enum passing passing;

	if (type->size > MAX_SIZE_IN_REGISTERS && !type->is_vector)
		return result__in_memory(signature, arena, ret);
	TRY(type__passing(type, &passing));
	/* gcc lists the destructors and copy constructors that a constraint has ruled out too. */
	if (passing != PASSED_BY_VALUE && signature->result_passing != PASSED_IN_DOUBT &&
	    !signature->is_private)
		passing = signature->result_passing;
	if (passing == PASSED_BY_ADDRESS)
		return result__in_memory(signature, arena, ret);
	TRY(type__list_scalars(type, &scalars));
	vec__for_each(scalar, &scalars)
		composition__add(&parts, scalar);
	*ret = location__missing(parts.nr_floats ? UNAVAIL_VECTOR_REGISTER : UNAVAIL_NO_RETVAL);
	if (passing == PASSED_IN_DOUBT || !parts.nr_scalars)
		return NULL;
	if (parts.nr_floats == parts.nr_scalars &&
	    (is_arm64 ?
		     parts.float_size != UINT64_MAX && parts.nr_floats <= MAX_FLOATS_IN_REGISTERS :
		     parts.nr_floats == 1))
		return NULL;
	if (type->size > 2 * sizeof(uint64_t) || (!is_arm64 && parts.is_misaligned))
		return result__in_memory(signature, arena, ret);
	if (!is_arm64 && parts.has_long_double)
		return NULL;
	for (size_t word = 0; word < 2 && !is_arm64; word++)
		in_vector[word] = !parts.has_integer[word];
	return result__in_words(arch, type->size, in_vector, arena, ret);
}

/* Hands out registers and stack slots as the calling convention does. */
struct argument_cursor {
	const struct arch *arch;
	struct arena *arena;
	size_t next_reg, nr_floats;
	uint64_t next_slot;
	bool is_lost; /* after a parameter whose place its type does not settle */
};

static struct location in_register(struct argument_cursor *cursor)
{
	return (struct location){ .kind = LOC_VALUE,
				  .expr = expr__reg(cursor->arena,
						    cursor->arch->arg_regs[cursor->next_reg++]) };
}

#define MAX_PLAIN_PARTS 256

/* Where floats and members that are packed or over-aligned go, a type does not say for sure. */
static struct error *is_plain(struct type *type, size_t *parts_left, bool *ret)
{
	if (type->kind != TYPE_POINTER)
		TRY(type__fill(type));
	*ret = !type->passing && !type__is_unshowable(type) && type->size &&
	       type->size <= (type->kind == TYPE_RECORD ? 2 * WORD : WORD) &&
	       type->kind != TYPE_FLOAT && *parts_left && --*parts_left;
	if (*ret && type->kind == TYPE_ARRAY)
		return is_plain(type->target, parts_left, ret);
	array__for_each(member, type->members, type->nr_members) {
		if (!*ret || !member->type->size)
			continue;
		TRY(is_plain(member->type, parts_left, ret));
		if (!member->bit_size && member->type->kind != TYPE_RECORD &&
		    member->type->kind != TYPE_ARRAY)
			*ret &= member->bit_offset % (8 * member->type->size) == 0;
	}
	return NULL;
}

static struct error *place_parameter(struct argument_cursor *cursor, struct type *type,
				     struct location *ret)
{
	const struct arch *arch = cursor->arch;
	size_t words = roundup(type->size, WORD) / WORD;
	struct location_piece *halves;
	bool plain;

	if (type->kind == TYPE_FLOAT && type->size <= WORD && !cursor->is_lost &&
	    cursor->nr_floats++ < NR_FLOAT_ARGUMENTS) {
		*ret = location__missing(UNAVAIL_VECTOR_REGISTER);
		return NULL;
	}
	TRY(is_plain(type, &(size_t){ MAX_PLAIN_PARTS }, &plain));
	/* A pair that does not fit in the registers is placed differently on each architecture. */
	cursor->is_lost |= !plain || (words == 2 && cursor->next_reg + 2 > arch->nr_arg_regs);
	if (cursor->is_lost) {
		*ret = location__missing(UNAVAIL_UNSUPPORTED);
	} else if (words == 2) {
		TRY_ALLOC(halves = arena__array(cursor->arena, struct location_piece, 2));
		array__for_each(half, halves, 2) {
			*half = (struct location_piece){ in_register(cursor), 0, 8 * WORD };
			TRY_ALLOC(half->location.expr);
		}
		*ret = (struct location){ .kind = LOC_PIECES, .pieces = halves, .nr_pieces = 2 };
	} else if (cursor->next_reg < arch->nr_arg_regs) {
		*ret = in_register(cursor);
		TRY_ALLOC(ret->expr);
	} else {
		*ret = (struct location){ .kind = LOC_MEMORY };
		TRY_ALLOC(ret->expr =
				  expr__add(cursor->arena, expr__reg(cursor->arena, arch->sp),
					    arch->entry_cfa_offset + WORD * cursor->next_slot++));
	}
	return NULL;
}

struct error *c__locate_parameter(const struct signature *signature, size_t index,
				  struct arena *arena, struct location *ret)
{
	struct argument_cursor cursor = { .arch = signature->arch, .arena = arena };
	bool plain = true;

	/* Space for a large result may be passed as a hidden first argument. */
	if (signature->nr_results && signature->results[0]->kind == TYPE_RECORD)
		TRY(is_plain(signature->results[0], &(size_t){ MAX_PLAIN_PARTS }, &plain));
	cursor.is_lost = !plain;
	for (size_t i = 0; i <= index; i++)
		TRY(place_parameter(&cursor, signature->parameters[i], ret));
	return NULL;
}

const struct language c_language = {
	.locate_result = c__locate_result,
	.locate_parameter = c__locate_parameter,
};

/* Only plain numbers are sure to be where C has them. */
static struct error *locate_plain_result(const struct signature *signature, size_t index,
					 struct arena *arena, struct location *ret)
{
	const struct type *type = signature->results[index];

	*ret = location__missing(UNAVAIL_NO_RETVAL);
	if (type->kind == TYPE_RECORD || type->kind == TYPE_ARRAY || type->size > WORD)
		return NULL;
	return c__locate_result(signature, index, arena, ret);
}

const struct language other_language = { .locate_result = locate_plain_result };
