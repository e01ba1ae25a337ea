/* arm64 instructions as text. */
#include <capstone/capstone.h>
#include <dlfcn.h>
#include <inttypes.h>
#include <stdio.h>

#include "arch/arm64/arm64.h"

#define SPELL(number) #number
#define SONAME(major) "libcapstone.so." SPELL(major)

#define CALLS(X)     \
	X(cs_open)   \
	X(cs_disasm) \
	X(cs_free)   \
	X(cs_close)

struct capstone {
#define X(name) typeof(name) *(name);
	CALLS(X)
#undef X
};

#define PRINT(field, ...) snprintf(field, sizeof(field), __VA_ARGS__)

/* Loaded on first use, and then kept: its tables of pointers would slow down every start. */
static bool capstone__load(struct capstone *capstone)
{
	void *library = dlopen(SONAME(CS_API_MAJOR), RTLD_LAZY);

#define X(name) &&(capstone->name = dlsym(library, #name))
	return library CALLS(X);
#undef X
}

bool arm64__can_format(void)
{
	return capstone__load(&(struct capstone){});
}

static bool capstone__format(const struct capstone *capstone, struct bytes code,
			     struct elf_addr addr, struct insn_text *ret)
{
	cs_insn *insn;
	size_t count;
	csh handle;

	if (capstone->cs_open(CS_ARCH_ARM64, CS_MODE_LITTLE_ENDIAN, &handle) != CS_ERR_OK)
		return false;
	count = capstone->cs_disasm(handle, code.data, ARM64_INSN_SIZE, addr.v, 1, &insn);
	if (count) {
		PRINT(ret->mnemonic, "%s", insn->mnemonic);
		PRINT(ret->operands, "%s", insn->op_str);
		capstone->cs_free(insn, count);
	}
	capstone->cs_close(&handle);
	return count;
}

/* Capstone 4 predates the next two kinds, of which Debian's kernel and libraries are full. */
static bool format_branch_protection(uint32_t word, struct insn_text *ret)
{
	static const char *const hints[] = {
		[HINT_XPACLRI] = "xpaclri",	[HINT_PACIA1716] = "pacia1716",
		[HINT_PACIB1716] = "pacib1716", [HINT_AUTIA1716] = "autia1716",
		[HINT_AUTIB1716] = "autib1716", [HINT_PACIAZ] = "paciaz",
		[HINT_PACIASP] = "paciasp",	[HINT_PACIBZ] = "pacibz",
		[HINT_PACIBSP] = "pacibsp",	[HINT_AUTIAZ] = "autiaz",
		[HINT_AUTIASP] = "autiasp",	[HINT_AUTIBZ] = "autibz",
		[HINT_AUTIBSP] = "autibsp",	[HINT_BTI] = "bti",
		[HINT_BTI_C] = "bti",		[HINT_BTI_J] = "bti",
		[HINT_BTI_JC] = "bti",
	};
	enum arm64_hint hint = arm64__hint(word);

	if (arm64__form(word) == FORM_RET_SIGNED) {
		PRINT(ret->mnemonic, "reta%c", arm64__bit(word, 10) ? 'b' : 'a');
		return true;
	}
	if (arm64__form(word) != FORM_HINT || hint >= ARRAY_SIZE(hints) || !hints[hint])
		return false;
	PRINT(ret->mnemonic, "%s", hints[hint]);
	if (hint > HINT_BTI)
		PRINT(ret->operands, "%s%s", hint & 4 ? "j" : "", hint & 2 ? "c" : "");
	return true;
}

static void append_register(struct insn_text *text, const char *before, char width, uint8_t reg,
			    const char *instead_of_31, const char *after)
{
	size_t len = strlen(text->operands), room = sizeof(text->operands) - len;

	if (reg == ARM64_SP)
		snprintf(text->operands + len, room, "%s%s%s", before, instead_of_31, after);
	else
		snprintf(text->operands + len, room, "%s%c%u%s", before, width, reg, after);
}

static bool format_atomic(uint32_t word, struct insn_text *ret)
{
	static const char *const names[] = { "ldadd",  "ldclr",	 "ldeor",  "ldset", "ldsmax",
					     "ldsmin", "ldumax", "ldumin", "swp" };
	static const char *const sizes[] = { "b", "h", "", "" };
	uint32_t opcode = arm64__field(word, 15, 12), size = arm64__field(word, 31, 30);
	bool is_cas = (word & 0x3fa07c00) == 0x08a07c00;
	const char *zero = size == 3 ? "xzr" : "wzr";

	if (!is_cas && ((word & 0x3f200c00) != 0x38200000 || opcode >= ARRAY_SIZE(names)))
		return false;
	PRINT(ret->mnemonic, "%s%s%s%s", is_cas ? "cas" : names[opcode],
	      arm64__bit(word, is_cas ? 22 : 23) ? "a" : "",
	      arm64__bit(word, is_cas ? 15 : 22) ? "l" : "", sizes[size]);
	append_register(ret, "", zero[0], arm64__rm(word), zero, ", ");
	append_register(ret, "", zero[0], arm64__rd(word), zero, ", ");
	append_register(ret, "[", 'x', arm64__rn(word), "sp", "]");
	return true;
}

/* The address comes last, where Capstone writes it as an immediate. */
static void spell_address(struct insn_text *text, struct elf_addr addr)
{
	char *last = strrchr(text->operands, '#');

	if (last)
		snprintf(last, text->operands + sizeof(text->operands) - last, "0x%" PRIx64,
			 addr.v);
}

bool arm64__format(struct bytes code, struct elf_addr addr, UNUSED enum asm_syntax syntax,
		   struct insn_text *ret)
{
	struct capstone capstone;
	struct elf_addr named;
	bool is_loaded;
	uint32_t word;

	if (!arm64__fetch(code, &word))
		return false;
	*ret = (struct insn_text){};
	if (format_branch_protection(word, ret) || format_atomic(word, ret))
		return true;
	is_loaded = capstone__load(&capstone);
	if (!is_loaded || !capstone__format(&capstone, code, addr, ret)) {
		PRINT(ret->mnemonic, ".inst");
		PRINT(ret->operands, "0x%08" PRIx32 "%s", word,
		      is_loaded ? "" : " // " SONAME(CS_API_MAJOR) " is not installed");
		return true;
	}
	named = arm64__reference(word, addr);
	if (named.v)
		spell_address(ret, named);
	if (arm64__group(word) != GROUP_CONTROL && arm64__form(word) != FORM_ADRP)
		ret->reference = named;
	return true;
}
