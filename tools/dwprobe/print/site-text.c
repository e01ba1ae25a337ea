#include "tools/dwprobe/print/site-text.h"

#include <inttypes.h>
#include <string.h>

#include "probe/stored/json/json.h"

void site__format_address(const struct plan_site *site, struct strbuf *out)
{
	if (site->tracepoint)
		strbuf__printf(out, "%%%s:%s", site->tracepoint_group, site->tracepoint);
	else if (site->symbol)
		strbuf__printf(out, "%s+%" PRIu64, site->symbol, site->offset);
	else if (!site->addr.v && site->source.file)
		strbuf__printf(out, "%s:%" PRIu32, site->source.file, site->source.line);
	else
		strbuf__printf(out, "0x%" PRIx64, site->addr.v);
}

void source_frame__write_json(const struct source_frame *source, struct json out)
{
	json__string(out, "function", source->function);
	json__string(out, "file", source->file);
	if (source->file)
		json__uint(out, "line", source->line);
	else
		json__null(out, "line");
}

void site__write_brief_json(const struct plan_site *site, struct json out)
{
	struct json callers;

	json__hex(out, "address", site->addr.v);
	source_frame__write_json(&site->source, out);
	json__optional_string(out, "tracepoint_group", site->tracepoint_group);
	if (!site->nr_inlined_at)
		return;
	callers = json__array(out, "inlined_at");
	array__for_each(frame, site->inlined_at, site->nr_inlined_at)
		source_frame__write_json(frame, json__object(callers, NULL));
}

void site__format_source(const struct plan_site *site, struct strbuf *out)
{
	const struct source_frame *caller = site->nr_inlined_at ? site->inlined_at : NULL;

	if (site->source.file)
		strbuf__printf(out, "%s:%" PRIu32, site->source.file, site->source.line);
	else
		site__format_address(site, out);
	if (caller)
		strbuf__printf(out, ", inlined in %s", caller->function ?: "??");
	if (caller && caller->file)
		strbuf__printf(out, " at %s:%" PRIu32, caller->file, caller->line);
}

void site__write_address_json(const struct plan_site *site, struct json object)
{
	json__hex(object, "address", site->addr.v);
	json__string(object, "symbol", site->symbol);
	json__uint(object, "offset", site->offset);
	site__write_source_json(site, object);
}

size_t plan__probes_of_spec(const struct plan *plan, size_t first)
{
	const struct plan_probe *probes = plan->probes.items;
	size_t end = first + 1;

	while (end < plan->probes.len && strcmp(probes[end].spec, probes[first].spec) == 0)
		end++;
	return end - first;
}
