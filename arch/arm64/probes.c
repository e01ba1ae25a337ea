/*
 * The arm64 instructions on which Linux rejects a probe, or goes wrong under one.
 *
 * The kernel runs a copy of the probed instruction at another address, or simulates it. It rejects
 * those that it knows to need simulation and cannot simulate. One that depends on its own address
 * without the kernel's knowing is run from the copy, and does the wrong thing.
 */
#include "arch/arm64/arm64.h"

#define SYSTEM_REGISTER_DAIF 0xda11

/* Signing a pointer is fine. Checking one can fault, and waiting can last. */
static bool hint_can_be_stepped(enum arm64_hint hint)
{
	switch (hint) {
	case HINT_NOP:
	case HINT_XPACLRI:
	case HINT_PACIA1716:
	case HINT_PACIB1716:
	case HINT_PACIAZ ... HINT_PACIBSP:
	case HINT_BTI:
	case HINT_BTI_C:
	case HINT_BTI_J:
	case HINT_BTI_JC:
		return true;
	default:
		return false;
	}
}

static enum refusal common_refusal(uint32_t word, enum arm64_form form)
{
	switch (form) {
	case FORM_HINT:
		return hint_can_be_stepped(arm64__hint(word)) ? REFUSAL_NONE :
								REFUSAL_INSN_REJECTED;
	case FORM_MRS:
		return arm64__field(word, 20, 5) == SYSTEM_REGISTER_DAIF ? REFUSAL_INSN_REJECTED :
									   REFUSAL_NONE;
	case FORM_EXCLUSIVE:
		return REFUSAL_ATOMIC;
	case FORM_BR_SIGNED:
	case FORM_BLR_SIGNED:
	case FORM_RET_SIGNED:
	case FORM_ERET:
	case FORM_BRK:
	case FORM_EXCEPTION:
	case FORM_MSR:
	case FORM_PREFETCH_LITERAL:
	case FORM_CAS_PAIR:
	case FORM_MEMORY_COPY:
		return REFUSAL_INSN_REJECTED;
	case FORM_LOAD_VECTOR_LITERAL:
	case FORM_BC_COND: /* only recent kernels know it for a branch */
	case FORM_COMPARE_BRANCH:
	case FORM_RET_SIGNED_PC:
	case FORM_UDF: /* its signal would name the copy's address */
		return REFUSAL_INSN_HARMFUL;
	default:
		return REFUSAL_NONE;
	}
}

void arm64__judge(uint32_t word, enum arm64_form form, struct insn *insn)
{
	bool loads = arm64__bit(word, 22);

	insn->kprobe = insn->uprobe = common_refusal(word, form);
	if (form == FORM_BRK)
		insn->kprobe = REFUSAL_BUG;
	if (form == FORM_LOAD_LITERAL)
		insn->uprobe = REFUSAL_INSN_REJECTED;
	if (form == FORM_EXCLUSIVE)
		insn->atomic = loads ? ATOMIC_LOAD_EXCLUSIVE : ATOMIC_STORE_EXCLUSIVE;
	else if (form == FORM_ORDERED || form == FORM_CAS_PAIR)
		insn->atomic = loads ? ATOMIC_LIKE_LOAD : ATOMIC_LIKE_STORE;
}
