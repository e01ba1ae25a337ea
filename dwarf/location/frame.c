#include "dwarf/location/frame.h"

#include <dwarf.h>

/* Compilers use a register plus an offset or, in a realigned frame, a load from there. */
static struct error *cfa_rule__apply(const Dwarf_Op *ops, size_t nr_ops, const struct arch *arch,
				     struct arena *arena, struct value *ret)
{
	const struct expr *cfa = NULL;

	array__for_each(op, ops, nr_ops) {
		bool is_short = op->atom >= DW_OP_breg0 && op->atom <= DW_OP_breg31;
		uint64_t reg = is_short ? (uint64_t)op->atom - DW_OP_breg0 : op->number;

		if (!cfa && (is_short || op->atom == DW_OP_bregx) && arch__reg(arch, reg))
			cfa = expr__add(arena, expr__reg(arena, reg),
					(int64_t)(is_short ? op->number : op->number2));
		else if (cfa && op->atom == DW_OP_deref)
			cfa = expr__load(arena, cfa, sizeof(uint64_t), false);
		else if (cfa && op->atom == DW_OP_plus_uconst)
			cfa = expr__add(arena, cfa, (int64_t)op->number);
		else
			return NULL;
		TRY_ALLOC(cfa);
	}
	if (cfa)
		*ret = (struct value){ .expr = cfa };
	return NULL;
}

struct error *frames__cfa(struct frames *frames, struct elf_addr addr, struct arena *arena,
			  struct value *ret)
{
	SCOPED(heap) Dwarf_Frame *frame = NULL;
	Dwarf_Op *ops;
	size_t nr_ops;

	if (!frames->opened) {
		Elf *elf = dso__unwind_elf(frames->dso);

		frames->eh_frame = elf ? dwarf_getcfi_elf(elf) : NULL;
		frames->opened = true;
	}
	*ret = (struct value){ .reason = UNAVAIL_NO_FRAME };
	if (dwarf_cfi_addrframe(frames->eh_frame, addr.v, &frame) != 0) {
		Dwarf_CFI *debug_frame = NULL;

		if (frames->debuginfo)
			TRY(cfi_table__at(&frames->debug_frame, frames->debuginfo, addr,
					  &debug_frame));
		if (dwarf_cfi_addrframe(debug_frame, addr.v, &frame) != 0)
			return NULL;
	}
	if (dwarf_frame_cfa(frame, &ops, &nr_ops) != 0)
		return NULL;
	return cfa_rule__apply(ops, nr_ops, dso__arch(frames->dso), arena, ret);
}

void frames__cleanup(struct frames *frames)
{
	dwarf_cfi_end(TAKE(frames->eh_frame));
	cfi_table__cleanup(&frames->debug_frame);
}
