#include "tools/dwprobe/where/answer.h"

#include <inttypes.h>

#include "dso/symbols/demangle.h"
#include "dwarf/index/index.h"
#include "tools/dwprobe/print/site-text.h"

void where__cleanup(struct where *where)
{
	symbolizer_set__cleanup(&where->symbolizers);
	vec__cleanup(&where->frames);
	strbuf__cleanup(&where->demangled);
}

struct error *dso__symbols_called(struct dso *dso, const char *name, struct symbol_list *list)
{
	TRY(dso__symbols_named(dso, name, list));
	if (list->len == 1 && list->items[0].kind >= SYMBOL_TLS)
		list->len = 0;
	return list->len || dso__kind(dso) != DSO_USER ?
		       NULL :
		       index__find_mangled_symbols(dso, name, list);
}

struct error *where__look_up(struct where *where, struct answer *answer)
{
	struct resolved_address *place = &answer->place;
	struct elf_addr inside = { place->addr.v - answer->is_return_address };
	struct symbol symbol = {};

	where->frames.len = 0;
	if (place->dso) {
		TRY(dso__symbol_at(place->dso, inside, &symbol));
		TRY(symbolizer_set__frames_at(&where->symbolizers, place->dso, inside,
					      &where->frames));
	}
	if (symbol.name) {
		place->symbol = symbol.name;
		place->offset = place->addr.v - symbol.addr.v;
	}
	/* Padding, and code that has no names, still lie in a known binary. */
	if (!place->symbol && !where->frames.len &&
	    !(place->dso && dso__section_at(place->dso, place->addr)))
		return error__new(ERR_NOT_FOUND, "%s lies outside %s", answer->query,
				  place->dso ? dso__name(place->dso) : "every binary");
	answer->function = place->symbol;
	if (place->symbol && demangle(place->symbol, DEMANGLE_NAME, &where->demangled))
		answer->function = where->demangled.text;
	return NULL;
}

void where__print_frames(struct where *where, const struct answer *answer, const char *indent)
{
	vec__for_each(frame, &where->frames) {
		const char *prefix = frame == where->frames.items ? "" : "inlined into ";
		const char *function = frame->function ?: answer->function ?: "??";

		if (frame->file)
			text__printf(where->cli->out, "%s%s%s at %s:%" PRIu32 "\n", indent, prefix,
				     function, frame->file, frame->line);
		else
			text__printf(where->cli->out, "%s%s%s\n", indent, prefix, function);
	}
}

static void add_frame_json(struct json object, const struct source_frame *frame,
			   const char *fallback)
{
	struct source_frame named = *frame;

	named.function = frame->function ?: fallback;
	source_frame__write_json(&named, object);
	if (frame->column)
		json__uint(object, "column", frame->column);
}

/* The keys are those of a site in a plan. */
void where__write_json(const struct where *where, const struct answer *answer, struct json root)
{
	const struct resolved_address *place = &answer->place;
	const struct source_frames *frames = &where->frames;
	struct json callers;

	json__string(root, "query", answer->query);
	if (place->dso)
		json__hex(root, "address", place->addr.v);
	if (answer->has_run_addr)
		json__hex(root, "run_address", answer->run_addr.v);
	json__string(root, "binary", place->dso ? dso__name(place->dso) : place->module);
	json__string(root, "symbol", place->symbol);
	if (place->symbol)
		json__uint(root, "offset", place->offset);
	json__string(root, "kind", frames->len > 1 ? "inlined" : "body");
	add_frame_json(root, frames->len ? frames->items : &(struct source_frame){},
		       answer->function);
	callers = json__array(root, "inlined_at");
	for (size_t i = 1; i < frames->len; i++)
		add_frame_json(json__object(callers, NULL), &frames->items[i], NULL);
}

void where__fail(struct where *where, const char *query, const char *text, const struct error *err)
{
	where->cli->status = STATUS_FAILED;
	if (where->cli->format == OUTPUT_JSON) {
		SCOPED(json_doc) struct json_doc doc = {};
		struct json root = json_doc__root(&doc, JSON_ONE_LINE);

		json__int(root, "version", 1);
		json__optional_string(root, "text", text);
		json__string(root, "query", query);
		json__string(root, "error", err->message);
		error__delete(json_doc__print(&doc, where->cli->out));
	} else {
		text__printf(where->cli->out, "%s ??\n", text ? "       " : query);
	}
	cli__print_error(where->cli, err);
}
