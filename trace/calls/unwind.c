#include "trace/calls/unwind.h"

#include <dwarf.h>

void unwinder__init(struct unwinder *unwinder, const struct arch *arch,
		    const struct thread_snapshot *snapshot)
{
	*unwinder = (struct unwinder){ .arch = arch, .stack = snapshot->stack };
	for (size_t i = 0; i < arch->nr_regs; i++) {
		unsigned int number = arch->regs[i].number;

		if (number >= UNWIND_REGS || snapshot->regs[i].unavailable)
			continue;
		unwinder->regs[number] = hit_value__number(&snapshot->regs[i]);
		unwinder->known |= REG_BIT(number);
	}
	unwinder->stack_start.v = unwinder->regs[arch->sp];
	unwinder->pc.v = unwinder->regs[arch->pc];
}

static bool unwinder__register(const struct unwinder *unwinder, uint64_t number, uint64_t offset,
			       uint64_t *ret)
{
	if (number >= UNWIND_REGS || !(unwinder->known & REG_BIT(number)))
		return false;
	*ret = unwinder->regs[number] + offset;
	return true;
}

static bool unwinder__load(const struct unwinder *unwinder, uint64_t *value)
{
	struct reader reader = reader__at(unwinder->stack, *value - unwinder->stack_start.v);

	*value = reader__uint(&reader, sizeof(uint64_t));
	return !reader.failed;
}

/* Knows the rules that compilers and signal frames use: a base, an offset, and loads. */
static bool unwinder__apply(const struct unwinder *unwinder, const Dwarf_Op *op, uint64_t cfa,
			    uint64_t *value)
{
	if (op->atom >= DW_OP_breg0 && op->atom <= DW_OP_breg31)
		return unwinder__register(unwinder, op->atom - DW_OP_breg0, op->number, value);
	switch (op->atom) {
	case DW_OP_bregx:
		return unwinder__register(unwinder, op->number, op->number2, value);
	case DW_OP_regx:
		return unwinder__register(unwinder, op->number, 0, value);
	case DW_OP_call_frame_cfa:
		*value = cfa;
		return true;
	case DW_OP_plus_uconst:
		*value += op->number;
		return true;
	case DW_OP_deref:
		return unwinder__load(unwinder, value);
	default:
		return op->atom == DW_OP_stack_value;
	}
}

static bool unwinder__evaluate(const struct unwinder *unwinder, const Dwarf_Op *ops, size_t nr_ops,
			       uint64_t cfa, uint64_t *ret)
{
	*ret = 0;
	array__for_each(op, ops, nr_ops)
		if (!unwinder__apply(unwinder, op, cfa, ret))
			return false;
	return nr_ops;
}

static bool unwinder__restore(const struct unwinder *unwinder, Dwarf_Frame *frame,
			      unsigned int number, uint64_t cfa, uint64_t *ret)
{
	Dwarf_Op space[3], *ops;
	size_t nr_ops;
	uint8_t last;

	if (dwarf_frame_register(frame, (int)number, space, &ops, &nr_ops))
		return false;
	/* libdw's defaults leave some registers undefined that the ABI says are kept. */
	if (!nr_ops)
		return (!ops || unwinder->arch->callee_saved & REG_BIT(number)) &&
		       unwinder__register(unwinder, number, 0, ret);
	last = ops[nr_ops - 1].atom;
	return unwinder__evaluate(unwinder, ops, nr_ops, cfa, ret) &&
	       (last == DW_OP_stack_value || last == DW_OP_regx || unwinder__load(unwinder, ret));
}

/*
 * The signature fills the bits that addresses do not use. How many those are depends on the kernel,
 * which puts stacks and libraries near the top of what there is.
 */
static uint64_t unwinder__strip_signature(const struct unwinder *unwinder, uint64_t addr)
{
	return addr & UINT64_MAX >> __builtin_clzll(unwinder->stack_start.v | unwinder->pc.v | 1);
}

static bool frame__leaves_undefined(Dwarf_Frame *frame, int column)
{
	Dwarf_Op space[3], *ops;
	size_t nr_ops;

	return !dwarf_frame_register(frame, column, space, &ops, &nr_ops) && !nr_ops && ops;
}

enum unwind_result unwinder__step(struct unwinder *unwinder, Dwarf_CFI *cfi, struct elf_addr addr)
{
	SCOPED(heap) Dwarf_Frame *frame = NULL;
	struct unwinder caller = *unwinder;
	unsigned int sp = unwinder->arch->sp;
	bool is_signal_frame;
	int return_column;
	size_t nr_ops;
	Dwarf_Op *ops;
	uint64_t cfa;

	if (!cfi || dwarf_cfi_addrframe(cfi, addr.v, &frame) ||
	    dwarf_frame_cfa(frame, &ops, &nr_ops) ||
	    !unwinder__evaluate(unwinder, ops, nr_ops, 0, &cfa) || cfa < unwinder->regs[sp])
		return UNWIND_NO_RULE;
	return_column = dwarf_frame_info(frame, NULL, NULL, &is_signal_frame);
	if (return_column < 0 || return_column >= UNWIND_REGS)
		return UNWIND_NO_RULE;
	if (!unwinder__restore(unwinder, frame, return_column, cfa, &caller.pc.v)) {
		if (frame__leaves_undefined(frame, return_column))
			return UNWIND_OUTERMOST;
		return cfa - unwinder->stack_start.v > unwinder->stack.size ? UNWIND_OUT_OF_STACK :
									      UNWIND_NO_RULE;
	}
	if (!caller.pc.v)
		return UNWIND_OUTERMOST;
	if (unwinder->arch->signs_return_addresses)
		caller.pc.v = unwinder__strip_signature(unwinder, caller.pc.v);
	caller.known = REG_BIT(sp);
	array__for_each(reg, unwinder->arch->regs, unwinder->arch->nr_regs)
		if (reg->number < UNWIND_REGS &&
		    unwinder__restore(unwinder, frame, reg->number, cfa, &caller.regs[reg->number]))
			caller.known |= REG_BIT(reg->number);
	caller.regs[sp] = cfa;
	caller.after_call = !is_signal_frame;
	if (caller.pc.v == unwinder->pc.v && cfa == unwinder->regs[sp])
		return UNWIND_NO_RULE;
	*unwinder = caller;
	return UNWIND_STEPPED;
}

enum unwind_result unwinder__follow_link(struct unwinder *unwinder)
{
	uint64_t link;

	if (!unwinder__register(unwinder, unwinder->arch->link_reg, 0, &link))
		return UNWIND_NO_RULE;
	unwinder->pc.v = unwinder__strip_signature(unwinder, link);
	unwinder->after_call = true;
	return UNWIND_STEPPED;
}

static bool frame__saves_at(Dwarf_Frame *frame, int column, int16_t *ret)
{
	Dwarf_Op space[3], *ops;
	size_t nr_ops;

	*ret = 0;
	if (dwarf_frame_register(frame, column, space, &ops, &nr_ops))
		return false;
	if (nr_ops != 2 || ops[0].atom != DW_OP_call_frame_cfa || ops[1].atom != DW_OP_plus_uconst)
		return !nr_ops;
	*ret = (int16_t)ops[1].number;
	return *ret == (int64_t)ops[1].number;
}

bool cfi__simple_rule(Dwarf_CFI *cfi, const struct arch *arch, struct elf_addr addr,
		      struct elf_addr *end, struct simple_rule *ret)
{
	SCOPED(heap) Dwarf_Frame *frame = NULL;
	struct simple_rule rule = {};
	bool is_signal_frame;
	int return_column;
	size_t nr_ops;
	Dwarf_Op *cfa;

	if (!cfi || dwarf_cfi_addrframe(cfi, addr.v, &frame))
		return false;
	*ret = rule;
	return_column = dwarf_frame_info(frame, NULL, &end->v, &is_signal_frame);
	if (return_column < 0 || end->v <= addr.v)
		return false;
	if (frame__leaves_undefined(frame, return_column)) {
		ret->kind = RULE_OUTERMOST;
		return true;
	}
	if (is_signal_frame || dwarf_frame_cfa(frame, &cfa, &nr_ops) || nr_ops != 1 ||
	    cfa->atom != DW_OP_bregx || (cfa->number != arch->sp && cfa->number != arch->fp) ||
	    cfa->number2 > INT32_MAX)
		return true;
	rule = (struct simple_rule){ cfa->number == arch->sp ? RULE_FROM_SP : RULE_FROM_FP,
				     .cfa_offset = (int32_t)cfa->number2 };
	if (frame__saves_at(frame, (int)arch->fp, &rule.fp_at) &&
	    frame__saves_at(frame, return_column, &rule.return_at))
		*ret = rule;
	return true;
}
