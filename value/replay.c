#include "value/replay.h"

#include "value/step.h"

/* What lies this near to the stack pointer is the function's own, and safe from a callee. */
#define MAX_FRAME_SIZE (1 << 20)

static uint64_t low_bytes(uint64_t number, uint32_t size)
{
	return size < sizeof(number) ? number & ((UINT64_C(1) << size * 8) - 1) : number;
}

static uint64_t scramble(uint64_t a, uint64_t b)
{
	uint64_t mixed = a ^ (b + 1) * UINT64_C(0x9e3779b97f4a7c15);

	for (int round = 0; round < 3; round++)
		mixed = (mixed ^ mixed >> 31) * UINT64_C(0xd6e8feb86659fd93);
	return mixed ^ mixed >> 32;
}

static struct sample sample__unknown(uint64_t step, uint64_t name)
{
	struct sample sample;

	for (int trial = 0; trial < NR_TRIALS; trial++)
		sample.in[trial] = scramble(scramble(step, trial), name);
	return sample;
}

bool sample__is_constant(struct sample sample, uint32_t size)
{
	return !low_bytes(sample.in[0] ^ sample.in[1], size);
}

bool sample__distance(struct sample a, struct sample b, uint32_t size, int64_t *ret)
{
	unsigned int spare = size < sizeof(uint64_t) ? 64 - size * 8 : 0;

	*ret = (int64_t)((a.in[0] - b.in[0]) << spare) >> spare;
	return !low_bytes(a.in[1] - b.in[1] - (uint64_t)*ret, size);
}

bool sample__equal(struct sample a, struct sample b, uint32_t size)
{
	int64_t distance;

	return sample__distance(a, b, size, &distance) && !distance;
}

static bool ranges_overlap(uint64_t a, uint32_t a_size, uint64_t b, uint32_t b_size)
{
	return a_size && (a - b < b_size || b - a < a_size);
}

bool replay_store__overlaps(const struct replay_store *store, struct sample addr, uint32_t size)
{
	return ranges_overlap(store->addr.in[0], store->size, addr.in[0], size) &&
	       ranges_overlap(store->addr.in[1], store->size, addr.in[1], size);
}

static uint64_t replay__load(const struct replay *replay, size_t step, int trial, uint64_t addr,
			     uint32_t size)
{
	const struct arch *arch = dso__arch(replay->code->dso);
	const struct sample *regs = replay->steps.items[step].regs;
	bool is_own = addr - regs[arch->sp].in[trial] + MAX_FRAME_SIZE < 2 * MAX_FRAME_SIZE;

	for (; step > 0; step--) {
		const struct replay_step *before = &replay->steps.items[step - 1];
		uint64_t skipped = addr - before->store.addr.in[trial];

		if (skipped < sizeof(uint64_t) && skipped + size <= before->store.size)
			return low_bytes(before->store.value.in[trial] >> skipped * 8, size);
		if (ranges_overlap(before->store.addr.in[trial], before->store.size, addr, size) ||
		    (before->may_store_anywhere && !is_own))
			break;
	}
	return low_bytes(scramble(scramble(step, trial), addr), size);
}

static uint64_t replay__try(const struct replay *replay, size_t step, int trial,
			    const struct expr *expr)
{
	uint64_t operands[3] = {};

	if (expr->kind == EXPR_ENTRY)
		return scramble(replay__try(replay, 0, trial, expr->entry), EXPR_ENTRY);
	for (size_t i = 0; i < ARRAY_SIZE(operands) && expr__operand(expr, i); i++)
		operands[i] = replay__try(replay, step, trial, expr__operand(expr, i));
	switch (expr->kind) {
	case EXPR_REG:
		if (expr->reg < NR_REPLAYED_REGS)
			return replay->steps.items[step].regs[expr->reg].in[trial];
		break;
	case EXPR_CONST:
		return expr->constant;
	case EXPR_ADDR:
		return expr->addr.addr.v;
	case EXPR_TLS:
		return scramble(trial, EXPR_TLS) + expr->constant;
	case EXPR_LOAD:
		return replay__load(replay, step, trial, operands[0] + expr->load.offset,
				    expr->load.size);
	case EXPR_ARITH:
		return arith_op__apply(expr->arith.op, operands[0], operands[1]);
	case EXPR_BITS:
		return arith_op__apply(expr->bits.is_signed ? OP_SAR : OP_SHR,
				       operands[0] << (64 - expr->bits.offset - expr->bits.width),
				       64 - expr->bits.width);
	case EXPR_COND:
		return operands[0] ? operands[1] : operands[2];
	case EXPR_TASK:
		return scramble(trial, expr->constant << 8 | EXPR_TASK);
	default:
		break;
	}
	return sample__unknown(step, (uintptr_t)expr->kind << 8).in[trial];
}

struct sample replay__evaluate(const struct replay *replay, size_t step, const struct expr *expr)
{
	struct sample sample;

	for (int trial = 0; trial < NR_TRIALS; trial++)
		sample.in[trial] = replay__try(replay, step, trial, expr);
	return sample;
}

struct error *replay__init(struct replay *replay, const struct code *code, struct arena *arena)
{
	struct replay_step first = {};

	*replay = (struct replay){ .code = code, .arena = arena };
	for (unsigned int reg = 0; reg < NR_REPLAYED_REGS; reg++)
		first.regs[reg] = sample__unknown(0, reg);
	return vec__push(&replay->steps, first);
}

void replay__cleanup(struct replay *replay)
{
	vec__cleanup(&replay->steps);
}

static struct error *replay__store(struct replay *replay, const struct operation *op,
				   const struct expr *result)
{
	struct replay_step *step = vec__last(&replay->steps);
	size_t number = replay->steps.len - 1;
	struct arena *arena = replay->arena;
	const struct expr *addr;

	if (op->result.kind == OPERAND_MEMORY) {
		addr = operand__address(&op->result, arena);
		step->store = (struct replay_store){ .size = op->result.size, .from = result };
		step->updates_memory = op->left.kind == OPERAND_MEMORY;
	} else if (op->effects.store.known) {
		addr = expr__add(arena, expr__reg(arena, op->effects.store.base),
				 op->effects.store.offset);
		step->store.size = op->effects.store.size;
		if (op->effects.store.from_reg && !op->effects.store.is_pair)
			TRY_ALLOC(step->store.from = expr__reg(arena, op->effects.store.reg));
	} else {
		step->may_store_anywhere = op->effects.writes_memory;
		return NULL;
	}
	TRY_ALLOC(addr);
	step->store.addr = replay__evaluate(replay, number, addr);
	step->store.value = step->store.from ? replay__evaluate(replay, number, step->store.from) :
					       sample__unknown(number + 1, NR_REPLAYED_REGS);
	return NULL;
}

struct error *replay__run(struct replay *replay, const struct insn *insn)
{
	size_t number = replay->steps.len - 1;
	struct replay_step *step = vec__last(&replay->steps), next = {};
	const struct expr *result;
	struct operation op;

	TRY(code__operation(replay->code, insn, &op));
	result = operation__result(&op, replay->arena);
	step->insn = insn;
	step->regs_written = op.effects.regs_written;
	step->regs_read = insn__is_call(insn) ? 0 : op.effects.regs_read;
	TRY(replay__store(replay, &op, result));
	for (unsigned int reg = 0; reg < NR_REPLAYED_REGS; reg++)
		next.regs[reg] = step->regs_written & REG_BIT(reg) ?
					 sample__unknown(number + 1, reg) :
					 step->regs[reg];
	if (result && op.result.kind == OPERAND_REG && op.result.reg < NR_REPLAYED_REGS)
		next.regs[op.result.reg] = replay__evaluate(replay, number, result);
	return vec__push(&replay->steps, next);
}
