#include "probe/report/crash-site.h"

#include <inttypes.h>

#include "probe/finder-internal.h"
#include "probe/safety/safety.h"

#define MAX_STEPS_BACK 8

void crash_site__cleanup(struct crash_site *site)
{
	vec__cleanup(&site->holders);
	strbuf__cleanup(&site->spec);
	*site = (struct crash_site){};
}

/* The trap of a WARN() takes no probe, but the branch that leads there does. *ret may be NULL. */
static struct error *code__find_probeable(const struct code *code, const struct insn *insn,
					  const struct insn **ret)
{
	*ret = NULL;
	for (int steps = 0; steps < MAX_STEPS_BACK; steps++) {
		const struct block *block = code__block_of(code, insn);
		enum refusal refusal;

		TRY(safety__check(code, insn, &refusal));
		if (!refusal) {
			*ret = insn;
			break;
		}
		if (insn == block__first(code, block) && block->nr_preds != 1)
			break;
		insn = insn == block__first(code, block) ?
			       block__last(code, &code->blocks[block->preds->block]) :
			       insn - 1;
	}
	return NULL;
}

static bool finder__accepts(struct finder *finder, const struct strbuf *text)
{
	SCOPED(probe_spec) struct probe_spec *spec = NULL;
	SCOPED(plan) struct plan *plan = plan__new();
	SCOPED(error)
	struct error *err =
		plan ? probe_spec__parse(strbuf__text(text), &spec) : error__no_memory();

	err = err ?: finder__resolve(finder, spec, &(struct finder_options){}, plan);
	return !err;
}

static struct error *crash_site__write_spec(struct crash_site *site, struct finder *finder,
					    struct body *body, const struct crash_frame *frame,
					    const struct insn *insn)
{
	struct dso *dso = body->image->dso;
	SCOPED(vec) struct holder_list holders = {};
	struct instance *innermost = NULL;
	struct symbol symbol;
	uint64_t size;

	TRY(dso__symbol_at(dso, insn->addr, &symbol));
	if (!symbol.name)
		return NULL;
	TRY(dso__symbol_has_size(dso, &symbol, frame->size, &size, &(bool){ false }));
	probe_spec__print_function(symbol.name, &site->spec);
	strbuf__printf(&site->spec, "+0x%" PRIx64 "/0x%" PRIx64, insn->addr.v - symbol.addr.v,
		       size);
	if (frame->binary)
		strbuf__printf(&site->spec, " [%s]", dso__name(dso));
	if (!finder__accepts(finder, &site->spec))
		strbuf__truncate(&site->spec, 0);
	if (body->instance && site->spec.len)
		TRY(body__list_holders(body, insn, &holders) ?:
							       body__holder(body, insn, &innermost));
	vec__for_each(holder, &holders) {
		size_t before = site->spec.len;

		if (holder->instance != innermost || holder->is_in_memory)
			continue;
		strbuf__printf(&site->spec, " %s", holder->name);
		if (!finder__accepts(finder, &site->spec))
			strbuf__truncate(&site->spec, before);
	}
	return strbuf__check(&site->spec);
}

struct error *finder__study_crash(struct finder *finder, const struct crash_frame *frame,
				  struct dso *dso, struct elf_addr addr, struct crash_site *ret)
{
	const struct insn *insn, *probed;
	struct image *image;
	struct body *body;

	ret->arch = dso__arch(dso);
	TRY(finder__image(finder, dso, &image));
	if (image__is_unread(image) || !dso__has_code(dso))
		return NULL;
	TRY(image__body_at(image, addr, &body));
	TRY(body__decode(body));
	insn = body__insn(body, addr);
	if (!insn)
		return NULL;
	TRY(body__list_holders(body, insn, &ret->holders));
	TRY(code__find_probeable(body->code, insn, &probed));
	ret->is_earlier = probed != insn;
	return probed ? crash_site__write_spec(ret, finder, body, frame, probed) : NULL;
}
