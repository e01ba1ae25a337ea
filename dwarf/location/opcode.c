#include "dwarf/location/opcode.h"

#include <dwarf.h>

static const uint8_t standard_spelling[256] = {
	[DW_OP_GNU_push_tls_address] = DW_OP_form_tls_address,
	[DW_OP_GNU_implicit_pointer] = DW_OP_implicit_pointer,
	[DW_OP_GNU_entry_value] = DW_OP_entry_value,
	[DW_OP_GNU_const_type] = DW_OP_const_type,
	[DW_OP_GNU_regval_type] = DW_OP_regval_type,
	[DW_OP_GNU_deref_type] = DW_OP_deref_type,
	[DW_OP_GNU_convert] = DW_OP_convert,
	[DW_OP_GNU_reinterpret] = DW_OP_reinterpret,
	[DW_OP_GNU_addr_index] = DW_OP_addrx,
	[DW_OP_GNU_const_index] = DW_OP_constx,
};

/* Forms that hold an operand in the opcode itself, or that differ only in an operand's size. */
static bool opcode__read_short_form(struct reader *reader, struct opcode *op)
{
	unsigned int atom = op->atom;

	if (atom >= DW_OP_lit0 && atom <= DW_OP_lit31) {
		*op = (struct opcode){ .atom = DW_OP_constu, .first = atom - DW_OP_lit0 };
	} else if (atom >= DW_OP_reg0 && atom <= DW_OP_reg31) {
		*op = (struct opcode){ .atom = DW_OP_regx, .first = atom - DW_OP_reg0 };
	} else if (atom >= DW_OP_breg0 && atom <= DW_OP_breg31) {
		*op = (struct opcode){ .atom = DW_OP_bregx, .first = atom - DW_OP_breg0 };
		op->second = reader__sleb(reader);
	} else if (atom >= DW_OP_const1u && atom <= DW_OP_const8s) {
		size_t size = (size_t)1 << (atom - DW_OP_const1u) / 2;

		op->atom = DW_OP_constu;
		op->first = (atom - DW_OP_const1u) % 2 ? (uint64_t)reader__int(reader, size) :
							 reader__uint(reader, size);
	} else if (atom == DW_OP_consts) {
		*op = (struct opcode){ .atom = DW_OP_constu, .first = reader__sleb(reader) };
	} else if (atom == DW_OP_dup || atom == DW_OP_over) {
		*op = (struct opcode){ .atom = DW_OP_pick, .first = atom == DW_OP_over };
	} else if (atom == DW_OP_deref) {
		*op = (struct opcode){ .atom = DW_OP_deref_size, .first = sizeof(uint64_t) };
	} else if (atom == DW_OP_piece) {
		*op = (struct opcode){ .atom = DW_OP_bit_piece, .first = reader__uleb(reader) * 8 };
	} else {
		return false;
	}
	return true;
}

static bool has_no_operand(unsigned int atom)
{
	return (atom >= DW_OP_drop && atom <= DW_OP_ne) || atom == DW_OP_nop ||
	       atom == DW_OP_push_object_address || atom == DW_OP_form_tls_address ||
	       atom == DW_OP_call_frame_cfa || atom == DW_OP_stack_value ||
	       atom == DW_OP_GNU_uninit;
}

bool opcode__read(struct reader *reader, unsigned int offset_size, struct opcode *ret)
{
	uint8_t atom = reader__uint(reader, 1);

	*ret = (struct opcode){ .atom = standard_spelling[atom] ?: atom };
	if (opcode__read_short_form(reader, ret))
		return !reader->failed;
	switch (ret->atom) {
	case DW_OP_addr:
		ret->first = reader__uint(reader, sizeof(uint64_t));
		break;
	case DW_OP_pick:
	case DW_OP_deref_size:
		ret->first = reader__uint(reader, 1);
		break;
	case DW_OP_skip:
	case DW_OP_bra:
		ret->first = reader__int(reader, 2);
		break;
	case DW_OP_GNU_parameter_ref:
		ret->first = reader__uint(reader, 4);
		break;
	case DW_OP_GNU_variable_value:
		ret->first = reader__uint(reader, offset_size);
		break;
	case DW_OP_constu:
	case DW_OP_plus_uconst:
	case DW_OP_regx:
	case DW_OP_addrx:
	case DW_OP_constx:
	case DW_OP_convert:
	case DW_OP_reinterpret:
		ret->first = reader__uleb(reader);
		break;
	case DW_OP_fbreg:
		ret->first = reader__sleb(reader);
		break;
	case DW_OP_bregx:
		ret->first = reader__uleb(reader);
		ret->second = reader__sleb(reader);
		break;
	case DW_OP_bit_piece:
	case DW_OP_regval_type:
		ret->first = reader__uleb(reader);
		ret->second = reader__uleb(reader);
		break;
	case DW_OP_deref_type:
		ret->first = reader__uint(reader, 1);
		ret->second = reader__uleb(reader);
		break;
	case DW_OP_implicit_pointer:
		ret->first = reader__uint(reader, offset_size);
		ret->second = reader__sleb(reader);
		break;
	case DW_OP_implicit_value:
	case DW_OP_entry_value:
		ret->block = reader__bytes(reader, reader__uleb(reader));
		break;
	case DW_OP_const_type:
		ret->second = reader__uleb(reader);
		ret->block = reader__bytes(reader, reader__uint(reader, 1));
		break;
	default:
		if (!has_no_operand(ret->atom))
			return false;
	}
	return !reader->failed;
}
