#include "tools/dwprobe/site-text.h"

#include <inttypes.h>
#include <string.h>

void site__format_place(const struct plan_site *site, struct strbuf *out)
{
	if (site->symbol)
		strbuf__printf(out, "%s+%" PRIu64, site->symbol, site->offset);
	else if (!site->addr.v && site->source.file)
		strbuf__printf(out, "%s:%" PRIu32, site->source.file, site->source.line);
	else
		strbuf__printf(out, "0x%" PRIx64, site->addr.v);
}

size_t plan__probes_of_spec(const struct plan *plan, size_t first)
{
	const struct plan_probe *probes = plan->probes.items;
	size_t end = first + 1;

	while (end < plan->probes.len && strcmp(probes[end].spec, probes[first].spec) == 0)
		end++;
	return end - first;
}
