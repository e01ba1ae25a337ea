/*
 * On arm64, single-steps the start of a command, and holds what the decoder says of each
 * instruction against what the processor does. Prints each difference to stderr, and then the
 * number of different instructions.
 *
 *     check-steps COMMAND...
 */
#include <elf.h>
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

#include "arch/arch.h"
#include "lib/hashmap.h"

#define MAX_REGS 64
/* Steps are slow in an emulator, and a stepped exclusive store fails for ever. */
#define MAX_STEPS 20000
/* Stepping itself changes others. */
#define ARM64_CONDITION_FLAGS UINT64_C(0xf0000000)

struct snapshot {
	uint64_t regs[MAX_REGS];
};

static struct snapshot snapshot__take(const struct arch *arch, pid_t child)
{
	uint64_t raw[MAX_REGS] = {};
	struct iovec buffer = { raw, sizeof(raw) };
	struct snapshot snapshot = {};

	ptrace(PTRACE_GETREGSET, child, NT_PRSTATUS, &buffer);
	array__for_each(reg, arch->regs, arch->nr_regs)
		snapshot.regs[reg->number] = raw[reg->pt_regs_offset / sizeof(uint64_t)];
	snapshot.regs[arch->flags] &= ARM64_CONDITION_FLAGS;
	return snapshot;
}

static uint64_t truncated(uint64_t value, unsigned int size)
{
	return size < sizeof(value) ? value & ((UINT64_C(1) << 8 * size) - 1) : value;
}

static uint64_t address_of(const struct operand *operand, const struct snapshot *state)
{
	return operand->value + (operand->reg == NO_REG ? 0 : state->regs[operand->reg]);
}

static uint64_t value_of(const struct operand *operand, const struct snapshot *state)
{
	return operand->kind == OPERAND_REG ? truncated(state->regs[operand->reg], operand->size) :
					      operand->value;
}

static uint64_t peek(pid_t child, uint64_t addr, unsigned int size)
{
	return truncated(ptrace(PTRACE_PEEKDATA, child, addr, 0), size);
}

/* False where the operation does not tell the exact result. */
static bool predict(const struct operation *op, const struct snapshot *before, pid_t child,
		    uint64_t *ret)
{
	uint64_t left = value_of(&op->left, before), right = value_of(&op->right, before);

	if (op->left.kind == OPERAND_MEMORY && op->left.index != NO_REG)
		return false;
	if (op->left.kind == OPERAND_MEMORY)
		left = op->kind == OPERATION_ADDRESS ?
			       address_of(&op->left, before) :
			       peek(child, address_of(&op->left, before), op->left.size);
	switch (op->kind) {
	case OPERATION_MOVE:
	case OPERATION_ADDRESS:
	case OPERATION_PAGE:
		*ret = left;
		break;
	case OPERATION_MOVE_SIGNED:
		*ret = sign_extend(left, 8 * op->left.size);
		break;
	case OPERATION_ADD:
		*ret = left + right;
		break;
	case OPERATION_SUBTRACT:
		*ret = left - right;
		break;
	case OPERATION_AND:
		*ret = left & right;
		break;
	case OPERATION_OR:
		*ret = left | right;
		break;
	case OPERATION_XOR:
		*ret = left ^ right;
		break;
	case OPERATION_MULTIPLY:
		*ret = left * right;
		break;
	case OPERATION_SHIFT_LEFT:
		*ret = left << right % (8 * op->result.size);
		break;
	case OPERATION_SHIFT_RIGHT:
		*ret = left >> right % (8 * op->result.size);
		break;
	case OPERATION_SHIFT_RIGHT_SIGNED:
		*ret = sign_extend(left, 8 * op->result.size) >> right % (8 * op->result.size);
		break;
	default:
		return false;
	}
	*ret = truncated(*ret, op->result.size);
	return op->result.kind == OPERAND_REG;
}

static bool store_agrees(const struct insn_effects *effects, const struct snapshot *before,
			 pid_t child)
{
	uint64_t addr = before->regs[effects->store.base] + effects->store.offset;
	unsigned int size = effects->store.size / (effects->store.is_pair ? 2 : 1);

	return peek(child, addr, size) == truncated(before->regs[effects->store.reg], size) &&
	       (!effects->store.is_pair ||
		peek(child, addr + size, size) ==
			truncated(before->regs[effects->store.second_reg], size));
}

static bool flow_agrees(const struct arch *arch, struct bytes code, const struct insn *insn,
			const struct snapshot *before, uint64_t next)
{
	bool is_taken = insn->flow != FLOW_NEXT;
	struct branch_test test;

	if (insn->flow == FLOW_BRANCH) {
		if (!arch->branch_test(code, &test))
			return false;
		is_taken = branch_test__holds(&test, before->regs[test.reg]);
	}
	return is_taken ? !insn->target.v || next == insn->target.v :
			  next == insn->addr.v + insn->size;
}

/* What is wrong, or NULL. */
static const char *check(const struct arch *arch, struct bytes code, const struct snapshot *before,
			 const struct snapshot *after, pid_t child)
{
	struct elf_addr addr = { before->regs[arch->pc] };
	struct operation op;
	struct insn insn;
	uint64_t result;

	if (!arch->decode(code, addr, &insn) || !arch->operation(code, addr, &op))
		return "decoding";
	array__for_each(reg, arch->regs, arch->nr_regs) {
		if (reg->number != arch->pc && !(op.effects.regs_written & REG_BIT(reg->number)) &&
		    before->regs[reg->number] != after->regs[reg->number])
			return reg->name;
	}
	if (predict(&op, before, child, &result) && result != after->regs[op.result.reg])
		return "result";
	if (op.effects.store.from_reg && !store_agrees(&op.effects, before, child))
		return "store";
	return flow_agrees(arch, code, &insn, before, after->regs[arch->pc]) ? NULL : "flow";
}

int main(int argc, char **argv)
{
	const struct arch *arch = arch__by_machine(EM_AARCH64);
	SCOPED(hashmap) struct hashmap seen = {};
	pid_t child = argc > 1 ? fork() : -1;
	int status, steps = 0;

	if (child < 0)
		return EXIT_FAILURE;
	if (!child) {
		ptrace(PTRACE_TRACEME, 0, 0, 0);
		execvp(argv[1], argv + 1);
		_exit(EXIT_FAILURE);
	}
	waitpid(child, &status, 0);
	for (struct snapshot before = snapshot__take(arch, child), after; steps++ < MAX_STEPS;
	     before = after) {
		uint32_t word = peek(child, before.regs[arch->pc], sizeof(word));
		const char *fault;

		ptrace(PTRACE_SINGLESTEP, child, 0, 0);
		if (waitpid(child, &status, 0) < 0 || !WIFSTOPPED(status) ||
		    WSTOPSIG(status) != SIGTRAP)
			break;
		after = snapshot__take(arch, child);
		/* The step after a system call traps before it has run anything. */
		if (after.regs[arch->pc] == before.regs[arch->pc])
			continue;
		fault = check(arch, (struct bytes){ (uint8_t *)&word, sizeof(word) }, &before,
			      &after, child);
		if (fault)
			fprintf(stderr, "%08" PRIx32 ": %s\n", word, fault);
		error__delete(hashmap__set(&seen, word, &seen));
	}
	fprintf(stderr, "%zu\n", seen.len);
	if (steps > MAX_STEPS)
		return kill(child, SIGKILL) ? EXIT_FAILURE : EXIT_SUCCESS;
	return WIFEXITED(status) ? WEXITSTATUS(status) : EXIT_FAILURE;
}
