/* Mnemonics as the GNU tools spell them, since that is what readers of a listing know. */
#include <stdio.h>
#include <string.h>

#include "arch/x86_64/x86_64.h"
#include "lib/path.h"

struct respelling {
	const char *from, *to;
};

static const char *respell(const char *word, const struct respelling *table, size_t len)
{
	array__for_each(entry, table, len) {
		if (strcmp(word, entry->from) == 0)
			return entry->to;
	}
	return NULL;
}

static bool spell_condition(const char *name, char *out, size_t size)
{
	static const char *const stems[] = { "j", "set", "cmov" };
	static const struct respelling conditions[] = {
		{ "z", "e" },	{ "nz", "ne" }, { "nb", "ae" },
		{ "nbe", "a" }, { "nl", "ge" }, { "nle", "g" },
	};

	array__for_each(stem, stems, ARRAY_SIZE(stems)) {
		const char *condition =
			starts_with(name, *stem) ?
				respell(name + strlen(*stem), conditions, ARRAY_SIZE(conditions)) :
				NULL;

		if (condition)
			return snprintf(out, size, "%s%s", *stem, condition) > 0;
	}
	return false;
}

static const char *integer_suffix(const ZydisDecodedOperand *operand)
{
	static const char *const suffixes[] = { [1] = "b", [2] = "w", [4] = "l", [8] = "q" };

	return (operand->size <= 64 ? suffixes[operand->size / 8] : NULL) ?: "";
}

static const char *x87_suffix(const ZydisDecodedOperand *operand)
{
	switch (operand->element_type) {
	case ZYDIS_ELEMENT_TYPE_FLOAT32:
		return "s";
	case ZYDIS_ELEMENT_TYPE_FLOAT64:
		return "l";
	case ZYDIS_ELEMENT_TYPE_FLOAT80:
		return "t";
	default:
		return operand->size == 16 ? "s" : operand->size == 32 ? "l" : "ll";
	}
}

/* AT&T syntax states the size of a memory operand where no register does. */
static const char *memory_suffix(const ZydisDecodedInstruction *insn,
				 const ZydisDecodedOperand *operands,
				 const ZydisDecodedOperand *memory)
{
	const char *name = ZydisMnemonicGetString(insn->mnemonic);
	bool has_register = insn->operand_count_visible > 1 &&
			    (operands[0].type == ZYDIS_OPERAND_TYPE_REGISTER ||
			     operands[1].type == ZYDIS_OPERAND_TYPE_REGISTER);

	if (strstr(name, "si2s") || insn->mnemonic == ZYDIS_MNEMONIC_CRC32)
		return integer_suffix(memory);
	switch (insn->meta.category) {
	case ZYDIS_CATEGORY_X87_ALU:
		return name[1] == 'i' || (memory->element_type >= ZYDIS_ELEMENT_TYPE_FLOAT32 &&
					  memory->element_type <= ZYDIS_ELEMENT_TYPE_FLOAT80) ?
			       x87_suffix(memory) :
			       "";
	case ZYDIS_CATEGORY_SHIFT:
	case ZYDIS_CATEGORY_ROTATE:
	case ZYDIS_CATEGORY_WIDENOP:
		return insn->operand_count_visible < 3 ? integer_suffix(memory) : "";
	case ZYDIS_CATEGORY_BINARY:
	case ZYDIS_CATEGORY_BITBYTE:
	case ZYDIS_CATEGORY_DATAXFER:
	case ZYDIS_CATEGORY_LOGICAL:
		return has_register ? "" : integer_suffix(memory);
	default:
		return "";
	}
}

/* By an old accident, AT&T syntax swaps these with their reverses when the result is not in st0. */
static bool is_x87_reversed(const ZydisDecodedInstruction *insn, const char *name)
{
	return (starts_with(name, "fsub") || starts_with(name, "fdiv")) &&
	       insn->raw.modrm.mod == 3 && (insn->opcode == 0xdc || insn->opcode == 0xde);
}

static bool spell_att(const ZydisDecodedInstruction *insn, const ZydisDecodedOperand *operands,
		      char *out, size_t size)
{
	static const struct respelling names[] = {
		{ "cbw", "cbtw" },    { "cwde", "cwtl" },   { "cdqe", "cltq" },
		{ "cwd", "cwtd" },    { "cdq", "cltd" },    { "cqo", "cqto" },
		{ "movsd", "movsl" }, { "stosd", "stosl" }, { "lodsd", "lodsl" },
		{ "scasd", "scasl" }, { "cmpsd", "cmpsl" }, { "insd", "insl" },
		{ "outsd", "outsl" },
	};
	const char *name = ZydisMnemonicGetString(insn->mnemonic);
	const char *other =
		insn->operand_count_visible ? NULL : respell(name, names, ARRAY_SIZE(names));

	if (other)
		return snprintf(out, size, "%s", other) > 0;
	if (is_x87_reversed(insn, name))
		return snprintf(out, size, "%.4s%s", name,
				name[4] == 'r' ? name + 5 :
				name[4]	       ? "rp" :
						 "r") > 0;
	if (starts_with(name, "movzx") || starts_with(name, "movsx"))
		return snprintf(out, size, "%.4s%s%s", name, integer_suffix(&operands[1]),
				integer_suffix(&operands[0])) > 0;
	array__for_each(operand, operands, insn->operand_count_visible) {
		if (operand->type == ZYDIS_OPERAND_TYPE_MEMORY &&
		    insn->meta.branch_type != ZYDIS_BRANCH_TYPE_FAR)
			return snprintf(out, size, "%s%s", name,
					memory_suffix(insn, operands, operand)) > 0;
	}
	return false;
}

bool x86__spell(const ZydisDecodedInstruction *insn, const ZydisDecodedOperand *operands,
		enum asm_syntax syntax, char *out, size_t size)
{
	if (insn->mnemonic == ZYDIS_MNEMONIC_MOV &&
	    (insn->raw.imm[0].size == 64 || insn->raw.disp.size == 64))
		return snprintf(out, size, "movabs") > 0;
	return spell_condition(ZydisMnemonicGetString(insn->mnemonic), out, size) ||
	       (syntax == SYNTAX_ATT && spell_att(insn, operands, out, size));
}
