#include "probe/args/call-frame.h"

#include <elf.h>

#include "value/lang/go.h"

#define GO_X86_64_G 14
#define GO_ARM64_G 28
#define GO_STACK_TOP 8 /* in a goroutine's structure */
/* Those structures are over 256 bytes apart, and a stack is at most 4 GB deep. */
#define GO_G_SHIFT 24

const struct expr *arch__outer_frame(const struct arch *arch, struct arena *arena)
{
	return expr__add(arena, expr__reg(arena, arch->sp), arch->entry_cfa_offset);
}

static bool body__keeps_goroutine_in_register(const struct body *body)
{
	return body->instance && unit__has_go_registers(body->instance->unit);
}

/* The goroutine, and how deep in its stack @cfa lies. */
static const struct expr *goroutine_frame(const struct arch *arch, const struct expr *cfa,
					  struct arena *arena)
{
	const struct expr *g =
		expr__reg(arena, arch->elf_machine == EM_X86_64 ? GO_X86_64_G : GO_ARM64_G);
	const struct expr *top =
		expr__load(arena, expr__add(arena, g, GO_STACK_TOP), sizeof(uint64_t), false);

	return expr__arith(arena, OP_ADD,
			   expr__arith(arena, OP_SHL, g, expr__const(arena, GO_G_SHIFT)),
			   expr__arith(arena, OP_SUB, top, cfa));
}

/* Here the ABI fixes the stack pointer. Unwind tables may be missing, or ignore the epilogue. */
static bool body__has_no_frame_at(const struct body *body, const struct insn *insn)
{
	const struct block *block;

	if (!insn || insn->addr.v == body->entry.v)
		return true;
	block = code__block_of(body->code, insn);
	return insn == block__last(body->code, block) && insn->flow != FLOW_NEXT &&
	       (block->exit == EXIT_RETURN || block->exit == EXIT_TAIL_CALL);
}

struct error *place__call_frame(const struct place *place, const struct insn *insn,
				struct arena *arena, const struct expr **ret)
{
	struct body *body = place->body;
	const struct arch *arch = dso__arch(body->image->dso);
	struct value cfa = {};

	/* The return has just taken the stack back to where it was before the call. */
	if (place->is_return_probe)
		TRY_ALLOC(cfa.expr = expr__reg(arena, arch->sp));
	else if (body__has_no_frame_at(body, insn))
		TRY_ALLOC(cfa.expr = arch__outer_frame(arch, arena));
	else
		TRY(frames__cfa(&body->image->frames, insn->addr, arena, &cfa));
	if (cfa.expr && body__keeps_goroutine_in_register(body))
		TRY_ALLOC(cfa.expr = goroutine_frame(arch, cfa.expr, arena));
	*ret = cfa.expr;
	return NULL;
}
