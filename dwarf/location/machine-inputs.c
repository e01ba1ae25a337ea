/* The operations that put a new number on the stack. */
#include "dwarf/location/machine.h"

static const struct expr *machine__register(struct machine *machine, uint64_t reg)
{
	const struct moment *moment = machine->evaluation->moment;
	struct arena *arena = moment->arena;

	if (reg >= 64 || !arch__reg(dso__arch(moment->frames->dso), reg))
		machine__give_up(machine, UNAVAIL_VECTOR_REGISTER);
	if (machine->at_entry && !moment__is_at_entry(moment))
		return expr__entry(arena, expr__reg(arena, reg));
	return expr__reg(arena, reg);
}

void machine__push_register(struct machine *machine, uint64_t reg, int64_t offset)
{
	struct operand_sources sources = {};

	machine__push(machine,
		      expr__add(machine__arena(machine), machine__register(machine, reg), offset));
	*(machine->at_entry ? &sources.entry_regs : &sources.regs) = REG_BIT(reg % 64);
	machine__note_sources(machine, sources);
}

/* Runs another expression, such as the frame base, and pushes the number that it gives. */
static void machine__call(struct machine *machine, struct bytes program, bool at_entry)
{
	struct machine inner = {
		.evaluation = machine->evaluation,
		.program = program,
		.reader = reader__at(program, 0),
		.nesting = machine->nesting + 1,
		.at_entry = at_entry,
	};
	struct location result = machine__run(&inner);

	if (result.kind == LOC_MEMORY || result.kind == LOC_VALUE)
		machine__push_typed(machine, result.expr,
				    inner.depth ? inner.stack[0].type : (struct base_type){});
	else
		machine__give_up(machine, result.reason ?: UNAVAIL_UNSUPPORTED);
	if (at_entry && inner.depth)
		machine__note_sources(machine, inner.stack[0].sources);
}

static void machine__push_frame_base(struct machine *machine)
{
	const struct moment *moment = machine->evaluation->moment;
	struct bytes program = {};
	Dwarf_Attribute attribute;

	if (moment->body && !machine->at_entry &&
	    dwarf_attr(&moment->body->scope.die, DW_AT_frame_base, &attribute))
		machine__check(machine, loclist__find(moment->body->unit, &moment->body->scope.die,
						      &attribute, moment__described_point(moment),
						      moment->padding, &program));
	if (program.size)
		machine__call(machine, program, false);
	else
		machine__give_up(machine, UNAVAIL_NO_FRAME);
}

static void machine__push_address(struct machine *machine, uint64_t addr)
{
	struct reader ahead = machine->reader;
	struct value value = {};
	struct opcode next;

	/* Some compilers give a thread-local's offset as an address. */
	if (opcode__read(&ahead, 0, &next) && next.atom == DW_OP_form_tls_address)
		machine__push(machine, expr__const(machine__arena(machine), addr));
	else if (machine__check(machine, moment__address(machine->evaluation->moment,
							 (struct elf_addr){ addr }, &value)))
		machine__push_value(machine, value);
}

bool machine__produce(struct machine *machine, const struct opcode *op)
{
	struct arena *arena = machine__arena(machine);
	struct reader block = reader__at(op->block, 0);
	struct value value = {};
	uint64_t number = op->first;

	if ((op->atom == DW_OP_addrx || op->atom == DW_OP_constx) &&
	    !unit__address(machine->evaluation->unit, op->first, &number))
		machine__give_up(machine, UNAVAIL_UNSUPPORTED);
	switch (op->atom) {
	case DW_OP_constu:
	case DW_OP_constx:
		machine__push(machine, expr__const(arena, number));
		break;
	case DW_OP_const_type:
		machine__push_typed(machine,
				    expr__const(arena, reader__uint(&block, op->block.size)),
				    machine__base_type(machine, op->second));
		break;
	case DW_OP_addr:
	case DW_OP_addrx:
		machine__push_address(machine, number);
		break;
	case DW_OP_bregx:
		machine__push_register(machine, op->first, (int64_t)op->second);
		break;
	case DW_OP_regval_type:
		value.expr = machine__register(machine, op->first);
		machine__push_typed(machine, value.expr, machine__base_type(machine, op->second));
		break;
	case DW_OP_fbreg:
		machine__push_frame_base(machine);
		machine__push(machine,
			      expr__add(arena, machine__pop(machine).expr, (int64_t)op->first));
		break;
	case DW_OP_call_frame_cfa:
		if (machine__check(machine, moment__cfa(machine->evaluation->moment, &value)))
			machine__push_value(machine, value);
		break;
	case DW_OP_entry_value:
		machine__call(machine, op->block, true);
		break;
	case DW_OP_pick:
		if (op->first < machine->depth) {
			struct operand_value picked =
				machine->stack[machine->depth - 1 - op->first];

			machine__push_typed(machine, picked.expr, picked.type);
			machine__note_sources(machine, picked.sources);
		} else {
			machine__give_up(machine, UNAVAIL_UNSUPPORTED);
		}
		break;
	default:
		return false;
	}
	return true;
}
