#include "flow/callers.h"

#include <elf.h>
#include <string.h>

#define X86_CALL 0xe8
#define ARM64_BL 0x94000000
#define ARM64_BL_MASK 0x03ffffff

struct error *dso__guess_callers(struct dso *dso, struct elf_addr callee, struct addr_list *returns)
{
	const struct dso_section *section = dso__section_at(dso, callee);
	bool is_x86 = dso__arch(dso)->elf_machine == EM_X86_64;
	struct bytes code = {};
	uint32_t word;

	if (section)
		TRY(dso__read(dso, section->range.start,
			      section->range.end.v - section->range.start.v, &code));
	for (size_t at = is_x86; at + sizeof(word) <= code.size; at += is_x86 ? 1 : sizeof(word)) {
		struct elf_addr after = { section->range.start.v + at + sizeof(word) };
		uint32_t distance = callee.v - after.v;

		memcpy(&word, code.data + at, sizeof(word));
		if (is_x86 ? word == distance && code.data[at - 1] == X86_CALL :
			     word == (ARM64_BL | ((distance + sizeof(word)) >> 2 & ARM64_BL_MASK)))
			TRY(vec__push(returns, after));
	}
	return NULL;
}
