#include "probe/args/result.h"

#include <elf.h>

#include "value/lang/go.h"

#define WORD_BITS 64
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

static struct error *location__of_register(unsigned int reg, struct arena *arena,
					   struct location *ret)
{
	*ret = (struct location){ .kind = LOC_VALUE, .expr = expr__reg(arena, reg) };
	return ret->expr ? NULL : error__no_memory();
}

/* The caller passes the address. x86-64 returns it too, and arm64 need not keep it. */
static struct error *result__in_memory(const struct arch *arch, struct arena *arena,
				       struct location *ret)
{
	const struct expr *addr = expr__reg(arena, arch->result_address_reg);

	if (arch->result_address_reg != arch->return_reg)
		addr = expr__entry(arena, addr);
	*ret = (struct location){ .kind = LOC_MEMORY, .expr = addr };
	return addr ? NULL : error__no_memory();
}

/* A word goes in the next general register, unless @in_vector says otherwise. */
static struct error *result__in_words(const struct arch *arch, uint64_t size, const bool *in_vector,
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

static struct error *result__by_c_convention(const struct arch *arch, struct type *type,
					     struct arena *arena, struct location *ret)
{
	bool is_arm64 = arch->elf_machine == EM_AARCH64, in_vector[2] = {};
	SCOPED(vec) struct scalar_list scalars = {};
	struct composition parts = {};
	enum passing passing;

	if (type->size > MAX_SIZE_IN_REGISTERS && !type->is_vector)
		return result__in_memory(arch, arena, ret);
	TRY(type__passing(type, &passing));
	if (passing == PASSED_BY_ADDRESS)
		return result__in_memory(arch, arena, ret);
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
		return result__in_memory(arch, arena, ret);
	if (!is_arm64 && parts.has_long_double)
		return NULL;
	for (size_t word = 0; word < 2 && !is_arm64; word++)
		in_vector[word] = !parts.has_integer[word];
	return result__in_words(arch, type->size, in_vector, arena, ret);
}

struct error *place__named_result(const struct place *place, struct variable *wanted,
				  struct arena *arena, struct location *ret)
{
	struct go_registers registers = { .arch = dso__arch(place->body->image->dso) };
	SCOPED(vec) struct variable_list variables = {};

	*ret = location__missing(UNAVAIL_NO_RETVAL);
	if (!place->has_retval || !unit__has_go_registers(place->instance->unit))
		return NULL;
	TRY(variables__outermost(place->instance, &variables));
	vec__for_each(variable, &variables) {
		struct type *type;

		if (!variable__is_result(variable))
			continue;
		TRY(type_table__of(&place->body->image->types, &variable->die, &type));
		TRY(go_registers__assign(&registers, type, arena, ret));
		if (die_equal(&variable->die, &wanted->die))
			break;
	}
	return NULL;
}

static struct error *place__first_go_result(const struct place *place, struct arena *arena,
					    struct parameter *ret)
{
	SCOPED(vec) struct variable_list variables = {};

	TRY(variables__outermost(place->instance, &variables));
	vec__for_each(variable, &variables) {
		if (variable__is_result(variable)) {
			TRY(type_table__of(&place->body->image->types, &variable->die, &ret->type));
			return place__named_result(place, variable, arena, &ret->location);
		}
	}
	return error__new(ERR_NO_VARIABLE, "%s returns no value", place->function);
}

struct error *place__result(const struct place *place, struct arena *arena, struct parameter *ret)
{
	const struct unit *unit = place->instance ? place->instance->unit : NULL;
	const struct arch *arch = dso__arch(place->body->image->dso);

	*ret = (struct parameter){ "$retval", place->result, location__missing(UNAVAIL_NO_RETVAL) };
	if (unit && unit->language == DW_LANG_Go)
		return place__first_go_result(place, arena, ret);
	if (unit && unit->language != DW_LANG_Mips_Assembler)
		TRY(type_table__of(&place->body->image->types, &place->instance->scope.die,
				   &ret->type));
	if (ret->type && ret->type->kind == TYPE_VOID)
		return error__new(ERR_NO_VARIABLE, "%s returns no value", place->function);
	if (!place->has_retval)
		return NULL;
	if (!ret->type)
		return location__of_register(arch->return_reg, arena, &ret->location);
	/* Other languages, such as Rust, lay out all but their plain numbers as they please. */
	if (unit && !unit__is_c(unit) && !unit__is_cplusplus(unit) &&
	    (ret->type->kind == TYPE_RECORD || ret->type->kind == TYPE_ARRAY ||
	     ret->type->size > sizeof(uint64_t)))
		return NULL;
	return result__by_c_convention(arch, ret->type, arena, &ret->location);
}
