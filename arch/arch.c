#include "arch/arch.h"

#include "arch/arm64/arm64.h"
#include "arch/x86_64/x86_64.h"

static const struct arch *const arches[] = { &arch_x86_64, &arch_arm64 };

const struct arch *arch__by_machine(unsigned int elf_machine)
{
	for (size_t i = 0; i < ARRAY_SIZE(arches); i++) {
		if (arches[i]->elf_machine == elf_machine)
			return arches[i];
	}
	return NULL;
}

const struct arch *arch__by_name(const char *name)
{
	for (size_t i = 0; i < ARRAY_SIZE(arches); i++) {
		if (strcmp(arches[i]->name, name) == 0)
			return arches[i];
	}
	return NULL;
}

const struct arch *arch__by_index(size_t index)
{
	return index < ARRAY_SIZE(arches) ? arches[index] : NULL;
}

const struct arch_reg *arch__reg(const struct arch *arch, unsigned int number)
{
	array__for_each(reg, arch->regs, arch->nr_regs) {
		if (reg->number == number)
			return reg;
	}
	return NULL;
}

const struct arch_reg *arch__reg_by_name(const struct arch *arch, const char *name)
{
	array__for_each(reg, arch->regs, arch->nr_regs) {
		if (strcmp(reg->name, name) == 0)
			return reg;
	}
	return NULL;
}
