#include "dso/symbols/lead-in.h"

#include "dso/symbols/symtab.h"

struct error *dso__lead_in(struct dso *dso, struct elf_addr addr, struct addr_range *ret)
{
	struct symbol symbol;
	struct bytes bytes;
	struct insn insn;

	*ret = (struct addr_range){};
	TRY(dso__symbol_at(dso, addr, &symbol));
	if (!symbol.name || symbol.kind > SYMBOL_IFUNC || addr.v - symbol.addr.v > MAX_LEAD_IN)
		return NULL;
	TRY(dso__read(dso, symbol.addr, MIN(symbol.size, MAX_LEAD_IN), &bytes));
	*ret = (struct addr_range){ symbol.addr, symbol.addr };
	while (dso__arch(dso)->decode(bytes__from(bytes, ret->end.v - ret->start.v), ret->end,
				      &insn) &&
	       (insn.is_nop || insn.is_landing))
		ret->end.v += insn.size;
	return NULL;
}
