#include "flow/callee.h"
#include "lib/path.h"
#include "probe/decide/internal.h"
#include "value/step.h"

#define BOOT_TIME_CONSTANT UINT64_C(0x0123456789abcdef)

static struct operand reg_operand(unsigned int reg, uint8_t size)
{
	return (struct operand){ .kind = OPERAND_REG, .size = size, .reg = reg };
}

static struct operand slot_operand(unsigned int base, uint64_t offset, uint8_t size)
{
	return (struct operand){ OPERAND_MEMORY, size, base, NO_REG, .value = offset };
}

static void meaning__add(struct meaning *meaning, struct action action)
{
	meaning->actions[meaning->nr_actions++] = action;
	if (action.result.kind == OPERAND_REG)
		meaning->clobbered &= ~REG_BIT(action.result.reg);
}

static void meaning__add_move(struct meaning *meaning, struct operand to, struct operand from)
{
	meaning__add(meaning, (struct action){ OPERATION_MOVE, to, from, {} });
}

/* Of a push or a pair, the operation tells only what happens to the base. */
static void meaning__add_stores(struct meaning *meaning, const struct insn_effects *effects)
{
	uint32_t nr_parts = effects->store.is_pair ? 2 : 1, size = effects->store.size / nr_parts;

	for (uint32_t i = 0; i < nr_parts && is_integer_size(size); i++)
		meaning__add_move(
			meaning,
			slot_operand(effects->store.base,
				     effects->store.offset + (uint64_t)i * size, size),
			effects->store.from_reg ?
				reg_operand(i ? effects->store.second_reg : effects->store.reg,
					    size) :
				(struct operand){});
}

/* Code that the compiler calls behind the source's back saves every register. */
static bool keeps_registers(const char *name)
{
	return ends_with(name, "mcount") || strstr(name, "preempt_schedule") ||
	       ends_with(name, "_thunk") || starts_with(name, "__put_user_");
}

/* They are calls only where nothing is inlined. */
static bool only_casts(const char *name)
{
	return !strcmp(name, "ERR_PTR") || !strcmp(name, "PTR_ERR") || !strcmp(name, "ERR_CAST");
}

/* gcc keeps a value in the result's register across a call that it knows to leave it alone. */
static struct error *callee__is_void(const struct callee *callee, struct image *image, bool *ret)
{
	SCOPED(error) struct error *unknown = NULL;
	struct body *body;

	*ret = false;
	if (dso__kind(image->dso) != DSO_USER || !callee->range.end.v)
		return NULL;
	unknown = image__body_at(image, callee->range.start, &body);
	*ret = !unknown && body->instance && !instance__has(body->instance, TRAIT_RESULT);
	return NULL;
}

static struct error *meaning__describe_call(struct meaning *meaning, struct body *body,
					    const struct insn *insn)
{
	struct dso *dso = body->image->dso;
	const struct arch *arch = dso__arch(dso);
	struct callee *callee = NULL;
	bool is_void = false;

	*meaning = (struct meaning){ .is_conditional = meaning->is_conditional,
				     .selection = meaning->selection,
				     .doubted = insn__is_call(insn) ? ~arch->callee_saved : 0 };
	TRY(insn__indirect_target(dso, insn, &meaning->target));
	if (insn->target.v)
		TRY(callee__at(dso, insn->target, &callee));
	if (callee && !meaning->target.kind && insn__is_call(insn))
		TRY(callee__is_void(callee, body->image, &is_void));
	if (callee && !strcmp(callee->name, "__fentry__"))
		meaning->doubted = 0;
	else if (callee && only_casts(callee->name))
		meaning__add_move(meaning, reg_operand(arch->return_reg, sizeof(uint64_t)),
				  reg_operand(*arch->arg_regs, sizeof(uint64_t)));
	else if (!callee || !keeps_registers(callee->name) || !insn__is_call(insn))
		meaning->calls = true;
	if (meaning->nr_actions || (meaning->calls && !is_void))
		meaning->doubted &= ~REG_BIT(arch->return_reg);
	return NULL;
}

/* The kernel relocates the addresses in its code, and fills in some constants as it boots. */
static void operand__doubt_constant(struct operand *operand, const struct dso *dso)
{
	if (operand->kind == OPERAND_CONST && dso__kind(dso) != DSO_USER &&
	    operand->value > UINT16_MAX &&
	    (operand->value == BOOT_TIME_CONSTANT ||
	     dso__section_at(dso, (struct elf_addr){ operand->value })))
		*operand = (struct operand){};
}

static bool insn__leaves_for_callee(const struct code *code, const struct insn *insn)
{
	const struct block *block = code__block_of(code, insn);

	return insn == block__last(code, block) &&
	       (block->exit == EXIT_TAIL_CALL || block->exit == EXIT_UNKNOWN);
}

static struct error *meaning__describe(struct meaning *meaning, struct body *body,
				       const struct insn *insn)
{
	const struct code *code = body->code;
	const struct arch *arch = dso__arch(code->dso);
	uint64_t sp = REG_BIT(arch->sp), flags = REG_BIT(arch->flags), popped;
	struct insn_effects patched;
	struct operation op;

	meaning->selects =
		insn->flow == FLOW_NEXT && code__selection(code, insn, &meaning->selection);
	meaning->is_conditional =
		meaning->selects || code__branch_test(code, insn, &meaning->selection.test);
	if (insn__is_call(insn) || insn__leaves_for_callee(code, insn))
		return meaning__describe_call(meaning, body, insn);
	TRY(insn__operation(code->dso, insn, &op));
	TRY(code__effects(code, insn, &patched));
	meaning->regs_read = op.effects.regs_read & ~REG_BIT(arch->pc);
	meaning->clobbered = op.effects.regs_written & ~REG_BIT(arch->pc) & ~flags;
	meaning->doubted = patched.regs_written & ~op.effects.regs_written;
	meaning->sets_flags = op.effects.regs_written & flags;
	if (meaning->selects) {
		meaning->clobbered = 0;
		meaning->sets_flags &= meaning->selection.result.reg != arch->flags;
		return NULL;
	}
	if (op.effects.store.known && op.result.kind != OPERAND_MEMORY)
		meaning__add_stores(meaning, &op.effects);
	popped = op.kind == OPERATION_ADDRESS && op.result.reg == arch->sp &&
				 arch->entry_cfa_offset ?
			 meaning->clobbered & ~sp :
			 0;
	if (op.kind == OPERATION_OR && op.right.kind == OPERAND_CONST && !~op.right.value)
		op = (struct operation){ OPERATION_MOVE, op.result, op.right, {}, op.effects };
	operand__doubt_constant(&op.left, code->dso);
	operand__doubt_constant(&op.right, code->dso);
	if (op.kind && op.kind <= OPERATION_TEST && !meaning->doubted)
		meaning__add(meaning, (struct action){ op.kind, op.result, op.left, op.right });
	if (popped)
		meaning__add_move(meaning, reg_operand(__builtin_ctzll(popped), sizeof(uint64_t)),
				  slot_operand(arch->sp, -sizeof(uint64_t), sizeof(uint64_t)));
	return NULL;
}

struct error *decider__meaning(struct decider *decider, struct body *body, const struct insn *insn,
			       const struct meaning **ret)
{
	struct meaning *meaning = hashmap__get(&decider->meanings, (uintptr_t)insn);

	if (!meaning) {
		TRY_ALLOC(meaning = arena__new(&decider->arena, struct meaning));
		TRY(meaning__describe(meaning, body, insn));
		TRY(hashmap__set(&decider->meanings, (uintptr_t)insn, meaning));
	}
	*ret = meaning;
	return NULL;
}

static unsigned int action__bits(const struct action *action)
{
	if (action->result.kind)
		return action->result.size * 8;
	return (action->left.kind == OPERAND_CONST ? action->right : action->left).size * 8;
}

bool action__compute(const struct action *action, uint64_t left, uint64_t right, uint64_t *ret)
{
	bool is_signed = action->kind == OPERATION_MOVE_SIGNED ||
			 action->kind == OPERATION_SHIFT_RIGHT_SIGNED;
	unsigned int bits = action__bits(action);

	if (action->kind == OPERATION_OTHER || action->kind == OPERATION_PAGE)
		return false;
	if (action->kind != OPERATION_ADDRESS)
		left = is_signed ? (uint64_t)sign_extend(left, action->left.size * 8) :
				   low_bits(left, action->left.size * 8);
	if (action->kind >= OPERATION_SHIFT_LEFT && action->kind <= OPERATION_SHIFT_RIGHT_SIGNED)
		right &= bits == 64 ? 63 : 31;
	*ret = low_bits(action->kind < OPERATION_ADD ?
				left :
				arith_op__apply(operation_kind__arith(action->kind), left, right),
			bits);
	return true;
}

bool action__flags(const struct action *action, const struct arch *arch, uint64_t left,
		   uint64_t right, uint64_t *ret)
{
	const struct flag_bits *flags = &arch->flag_bits;
	bool subtracts = action->kind == OPERATION_COMPARE || action->kind == OPERATION_SUBTRACT;
	unsigned int bits = action__bits(action);
	bool carry = false, overflow = false;
	uint64_t result;

	if (action->kind < OPERATION_ADD || !bits ||
	    (action->kind > OPERATION_XOR && action->kind < OPERATION_COMPARE) ||
	    !action__compute(action, left, right, &result))
		return false;
	if (subtracts) {
		carry = (low_bits(left, bits) < low_bits(right, bits)) == flags->carry_is_borrow;
		overflow = sign_extend((left ^ right) & (left ^ result), bits) < 0;
	} else if (action->kind == OPERATION_ADD) {
		carry = result < low_bits(left, bits);
		overflow = sign_extend(~(left ^ right) & (left ^ result), bits) < 0;
	}
	*ret = (result ? 0 : flags->zero) | (sign_extend(result, bits) < 0 ? flags->negative : 0) |
	       (carry ? flags->carry : 0) | (overflow ? flags->overflow : 0);
	return true;
}

uint64_t operand__locate(const struct operand *operand, uint64_t base, uint64_t index)
{
	unsigned int bits = (operand->index_size ?: sizeof(uint64_t)) * 8;

	index = operand->is_index_signed ? (uint64_t)sign_extend(index, bits) :
					   low_bits(index, bits);
	return base + operand->value + index * (operand->scale ?: 1);
}
