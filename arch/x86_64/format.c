/* x86-64 instructions as text. */
#include <stdio.h>
#include <string.h>

#include "arch/x86_64/x86_64.h"

static void init_formatter(ZydisFormatter *formatter, enum asm_syntax syntax)
{
	static const ZydisFormatterProperty unpadded[] = {
		ZYDIS_FORMATTER_PROP_ADDR_PADDING_ABSOLUTE,
		ZYDIS_FORMATTER_PROP_ADDR_PADDING_RELATIVE,
		ZYDIS_FORMATTER_PROP_DISP_PADDING,
		ZYDIS_FORMATTER_PROP_IMM_PADDING,
	};

	ZydisFormatterInit(formatter, syntax == SYNTAX_INTEL ? ZYDIS_FORMATTER_STYLE_INTEL :
							       ZYDIS_FORMATTER_STYLE_ATT);
	ZydisFormatterSetProperty(formatter, ZYDIS_FORMATTER_PROP_HEX_UPPERCASE, ZYAN_FALSE);
	ZydisFormatterSetProperty(formatter, ZYDIS_FORMATTER_PROP_FORCE_RELATIVE_RIPREL, ZYAN_TRUE);
	ZydisFormatterSetProperty(formatter, ZYDIS_FORMATTER_PROP_IMM_SIGNEDNESS,
				  ZYDIS_SIGNEDNESS_UNSIGNED);
	if (syntax == SYNTAX_INTEL)
		ZydisFormatterSetProperty(formatter, ZYDIS_FORMATTER_PROP_FORCE_SIZE, ZYAN_TRUE);
	array__for_each(property, unpadded, ARRAY_SIZE(unpadded))
		ZydisFormatterSetProperty(formatter, *property, ZYDIS_PADDING_DISABLED);
}

static void append(char *to, size_t size, const char *text)
{
	size_t len = strlen(to);

	snprintf(to + len, size - len, "%s", text);
}

/* @mnemonic, if set, replaces the one among the tokens. */
static void join_tokens(ZydisFormatterTokenConst *token, const char *mnemonic,
			struct insn_text *ret)
{
	bool in_operands = false, after_mnemonic = false;
	ZydisTokenType type = ZYDIS_TOKEN_INVALID;

	do {
		bool follows_comma = type == ZYDIS_TOKEN_DELIMITER;
		ZyanConstCharPointer text;

		ZydisFormatterTokenGetValue(token, &type, &text);
		if (type == ZYDIS_TOKEN_WHITESPACE && after_mnemonic &&
		    (follows_comma || !in_operands))
			in_operands = true;
		else if (in_operands)
			append(ret->operands, sizeof(ret->operands), text);
		else if (type != ZYDIS_TOKEN_MNEMONIC || !mnemonic)
			append(ret->mnemonic, sizeof(ret->mnemonic), text);
		else if (!after_mnemonic)
			append(ret->mnemonic, sizeof(ret->mnemonic), mnemonic);
		after_mnemonic |= type == ZYDIS_TOKEN_MNEMONIC;
	} while (ZYAN_SUCCESS(ZydisFormatterTokenNext(&token)));
}

bool x86__format(struct bytes code, struct elf_addr addr, enum asm_syntax syntax,
		 struct insn_text *ret)
{
	ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
	ZydisFormatterTokenConst *token;
	ZydisDecodedInstruction insn;
	ZydisFormatter formatter;
	char buffer[512], mnemonic[24];
	bool is_respelt;

	if (!x86__decode(code, &insn, operands))
		return false;
	/* Zydis shows the unused register field of a long nop. */
	if (insn.mnemonic == ZYDIS_MNEMONIC_NOP)
		insn.operand_count_visible = MIN(insn.operand_count_visible, 1);
	init_formatter(&formatter, syntax);
	if (!ZYAN_SUCCESS(ZydisFormatterTokenizeInstruction(&formatter, &insn, operands,
							    insn.operand_count_visible, buffer,
							    sizeof(buffer), addr.v, &token, NULL)))
		return false;
	*ret = (struct insn_text){};
	if (syntax == SYNTAX_ATT && !insn.raw.imm[0].is_relative &&
	    (insn.mnemonic == ZYDIS_MNEMONIC_CALL || insn.mnemonic == ZYDIS_MNEMONIC_JMP))
		ret->operands[0] = '*';
	is_respelt = x86__spell(&insn, operands, syntax, mnemonic, sizeof(mnemonic));
	join_tokens(token, is_respelt ? mnemonic : NULL, ret);
	array__for_each(operand, operands, insn.operand_count_visible) {
		if (operand->type == ZYDIS_OPERAND_TYPE_MEMORY &&
		    operand->mem.base == ZYDIS_REGISTER_RIP)
			ret->reference.v = addr.v + insn.length + operand->mem.disp.value;
		if (operand->type == ZYDIS_OPERAND_TYPE_IMMEDIATE && !operand->imm.is_relative &&
		    insn.operand_width == 64)
			ret->constant = operand->imm.value.u;
	}
	return true;
}
