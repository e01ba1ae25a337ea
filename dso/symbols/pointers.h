/* Pointers as the dynamic linker will fill them in: GOT slots and tables of addresses. */
#pragma once

#include "dso/dso.h"

struct pointer {
	struct elf_addr target;	  /* 0 if it is not known to lie in this binary */
	const char *import;	  /* the symbol that it is bound to, or NULL */
	struct elf_addr resolver; /* of the IFUNC of this binary that fills it in, or 0 */
};

struct error *dso__pointer_at(struct dso *dso, struct elf_addr slot, struct pointer *ret);
/* The slot that the PLT stub at @addr jumps through; 0 if there is no stub. */
struct error *dso__plt_slot(struct dso *dso, struct elf_addr addr, struct elf_addr *ret);
/* The contents of a loaded section; empty if there is none. */
struct error *dso__read_section(struct dso *dso, const char *name, struct bytes *ret);
