#include "probe/site/site.h"

#include "flow/callee.h"
#include "lib/path.h"
#include "probe/args/call-frame.h"
#include "probe/place/draft.h"
#include "probe/safety/displace.h"
#include "probe/safety/safety.h"

static size_t expr__count_failures(const struct expr *expr, enum unavailable reason)
{
	size_t count = expr->kind == EXPR_FAIL && expr->constant == reason;
	const struct expr *operand;

	for (size_t i = 0; (operand = expr__operand(expr, i)); i++)
		count += expr__count_failures(operand, reason);
	return count;
}

static size_t site__count_missing(const struct plan_site *site, enum unavailable reason)
{
	size_t count = 0;

	array__for_each(arg, site->args, site->nr_args) {
		/* A value that is missing may turn into one that is missing on some of its ways. */
		count += arg->value		    ? expr__count_failures(arg->value, reason) :
			 arg->unavailable == reason ? EXPR_MAX_NODES :
						      0;
		if (arg->value && arg->value->kind == EXPR_PIECES)
			count += !expr__operand(arg->value, arg->value->pieces.len - 1);
	}
	return count;
}

/* Goes only as far into the prologue as the values need. */
static struct error *draft__find_values(struct draft *draft, struct arguments *arguments)
{
	struct place later = draft->place;
	size_t missing;

	if (!arguments || !later.body)
		return NULL;
	TRY(arguments__resolve(arguments, &draft->place, &draft->site));
	array__for_each(arg, draft->site.args, later.is_tail_call ? draft->site.nr_args : 0)
		plan_arg__await_callee(arg, dso__arch(later.body->image->dso));
	missing = site__count_missing(&draft->site, UNAVAIL_NO_FRAME);
	if (later.reason || later.edge || !(later.role == ROLE_ENTRY || later.has_own_line))
		return NULL;
	while (missing && later.instant.addr.v >= later.body->entry.v &&
	       later.instant.addr.v < later.body->prologue_end.v &&
	       later.insn != block__last(draft->code, code__block_of(draft->code, later.insn))) {
		struct plan_site site = draft->site;

		later.instant.addr = (++later.insn)->addr;
		TRY(arguments__resolve(arguments, &later, &site));
		if (site__count_missing(&site, UNAVAIL_NO_FRAME) < missing) {
			missing = site__count_missing(&site, UNAVAIL_NO_FRAME);
			draft->site = site;
			draft->insn = later.insn;
		}
	}
	return NULL;
}

static struct error *site__set_address(struct plan_site *site, struct dso *dso,
				       struct elf_addr addr, struct arena *arena)
{
	const struct dso_section *section = dso__section_at(dso, addr);
	struct symbol symbol;

	site->addr = addr;
	if (site->reason == REFUSAL_DISCARDED)
		return NULL;
	TRY(dso__symbol_at(dso, addr, &symbol));
	site->symbol = symbol.name;
	site->offset = symbol.name ? addr.v - symbol.addr.v : 0;
	if (dso__kind(dso) == DSO_USER) {
		if (!dso__file_off(dso, addr, &site->file_off) && !site->reason)
			site->reason = REFUSAL_NO_CODE;
	} else if (!site->reason) {
		TRY(dso__anchor(dso, addr, &site->anchor));
	}
	if (dso__kind(dso) == DSO_MODULE && section) {
		site->section = section->name;
		site->section_offset = addr.v - section->range.start.v;
	}
	TRY(arena__keep(arena, &site->symbol));
	TRY(arena__keep(arena, &site->anchor.symbol));
	return arena__keep(arena, &site->section);
}

static struct error *source_frame__set(struct source_frame *frame, struct arena *arena,
				       const char *function, const char *file, uint32_t line)
{
	*frame = (struct source_frame){ .function = function ?: "(unknown)",
					.file = file,
					.line = line };
	return arena__keep(arena, &frame->function) ?: arena__keep(arena, &frame->file);
}

struct error *plan_site__number(struct plan_site *site, uint64_t copy, struct hashmap *numbers)
{
	if (!hashmap__get(numbers, copy)) {
		/* NOLINTNEXTLINE(performance-no-int-to-ptr) */
		TRY(hashmap__set(numbers, copy, (void *)(numbers->len + 1)));
	}
	site->instance = (uintptr_t)hashmap__get(numbers, copy);
	return NULL;
}

static struct error *draft__describe(struct draft *draft, struct hashmap *numbers)
{
	const struct place *place = &draft->place;
	uint64_t copy = copy__identity(place->body, place->instance) + !place->instance;
	struct arena *arena = draft->arena;
	struct plan_site *site = &draft->site;
	struct source_frame *frames;

	TRY(source_frame__set(&site->source, arena,
			      place->instance ? place->instance->name : place->function,
			      place->file, place->line));
	site->nr_inlined_at = place->instance ? place->instance->depth : 0;
	site->is_inlined = site->nr_inlined_at > 0;
	TRY_ALLOC(site->inlined_at = frames =
			  arena__array(arena, struct source_frame, site->nr_inlined_at));
	for (const struct instance *callee = place->instance; callee && callee->caller;
	     callee = callee->caller) {
		TRY(source_frame__set(frames, arena, callee->caller->name, callee->call_file,
				      callee->call_line));
		frames++->column = callee->call_column;
	}
	TRY(plan_site__number(site, copy, numbers));
	site->caveat = place->caveat ?: place->doubt.grade ? doubt__describe(&place->doubt) : NULL;
	TRY(arena__keep(arena, &site->caveat));
	if (!place->body)
		return NULL;
	site->moved = draft->insn != place->insn;
	site->moved_from = site->moved ? place->instant.addr : (struct elf_addr){};
	return site__set_address(site, place->body->image->dso,
				 site->moved ? draft->insn->addr : place->instant.addr, arena);
}

static struct error *draft__find_frame(struct draft *draft)
{
	return place__call_frame(&draft->place, draft->insn, draft->arena, &draft->site.frame);
}

/* Go starts a function over, with the same arguments, after it has grown the stack. */
static bool body__is_entered_once(struct body *body)
{
	const struct code *code = body->code;
	const struct block *entry = &code->blocks[code->entry_block];

	array__for_each(edge, entry->preds, entry->nr_preds) {
		bool grows_stack = false;

		array__for_each(insn, block__first(code, &code->blocks[edge->block]),
				code->blocks[edge->block].nr_insns) {
			struct callee *callee = NULL;

			if (insn->flow == FLOW_CALL)
				error__delete(callee__of_call(code->dso, insn, &callee));
			grows_stack |= callee && starts_with(callee->name, "runtime.morestack");
		}
		if (!grows_stack)
			return false;
	}
	return true;
}

/* Entry values are saved by a second site, which must be on the function's first instruction. */
static struct error *site_builder__add_companion(struct site_builder *builder, struct draft *draft,
						 struct plan_probe *probe, bool *added)
{
	struct body *body = draft->place.body;
	struct draft companion;
	struct place entry;

	*added = false;
	TRY(place__init(&entry, body, body->instance, ROLE_COMPANION, body->entry));
	entry.function = entry.function ?: draft->place.function;
	companion = draft__start(draft->arena, &entry);
	if (entry.reason || (body->code && !body__is_entered_once(body)))
		return NULL;
	if (body->code)
		TRY(safety__check(body->code, entry.insn, &companion.site.reason));
	if (companion.site.reason)
		return NULL;
	TRY(draft__find_frame(draft));
	if (!draft->site.frame)
		return NULL;
	*added = true;
	draft->site.body_entry = body->entry;
	TRY(draft__find_frame(&companion));
	TRY(draft__describe(&companion, builder->instance_numbers));
	return vec__push(&probe->sites, companion.site);
}

static struct error *site_builder__provide_entry_values(struct site_builder *builder,
							struct draft *draft,
							struct plan_probe *probe)
{
	bool is_tried = false, is_saved = false;

	array__for_each(arg, draft->site.args, draft->site.nr_args) {
		const struct expr *value = arg->value ?: arg->after_callee;

		if (!value || !expr__contains(value, EXPR_ENTRY))
			continue;
		if (!is_tried)
			TRY(site_builder__add_companion(builder, draft, probe, &is_saved));
		is_tried = true;
		if (!is_saved)
			plan_arg__mark_unavailable(arg, UNAVAIL_CALLER_ONLY);
	}
	return NULL;
}

/* Drafts a companion on each jump back to @entry, unless one of them cannot have any. */
static struct error *site_builder__draft_rounds(struct site_builder *builder,
						const struct draft *entry,
						struct site_list *companions)
{
	const struct block *head = code__block_of(entry->code, entry->place.insn);
	struct body *body = entry->place.body;

	array__for_each(edge, head->preds, head->nr_preds) {
		struct draft companion;
		struct place place;
		bool is_usable;

		TRY(place__init(&place, body, body->instance, ROLE_COMPANION, body->entry));
		is_usable = place__move_to_edge(&place, edge);
		companion = draft__start(builder->arena, &place);
		if (is_usable)
			TRY(draft__settle(&companion) ?: draft__find_frame(&companion));
		if (!is_usable || companion.site.reason || !companion.site.frame ||
		    companion.insn == entry->insn) {
			companions->len = 0;
			break;
		}
		companion.site.body_entry = body->entry;
		TRY(draft__describe(&companion, builder->instance_numbers));
		TRY(vec__push(companions, companion.site));
	}
	return NULL;
}

/*
 * A loop comes back to the first instruction, so a hit there is a call unless a jump has just led
 * to it.
 */
static struct error *site_builder__guard_loop_head(struct site_builder *builder,
						   struct draft *draft, struct plan_probe *probe)
{
	SCOPED(vec) struct site_list companions = {};

	TRY(draft__find_frame(draft));
	if (draft->site.frame && !draft->code->incomplete)
		TRY(site_builder__draft_rounds(builder, draft, &companions));
	if (!companions.len) {
		draft->site.reason = REFUSAL_LOOP_HEAD;
		return NULL;
	}
	vec__for_each(companion, &companions)
		TRY(vec__push(&probe->sites, *companion));
	draft->site.body_entry = draft->place.body->entry;
	TRY_ALLOC(draft->site.guard = expr__first_round(builder->arena));
	return NULL;
}

/* Only the low bytes of a number count, so an extension above them says nothing. */
static const struct expr *without_extension(const struct expr *value, struct value_format format)
{
	if (value && value->kind == EXPR_BITS && !value->bits.offset && !format.count &&
	    format.size && value->bits.width >= format.size * 8)
		return value->bits.from;
	return value;
}

struct error *site_builder__add(struct site_builder *builder, const struct place *place,
				struct plan_probe *probe)
{
	bool heads_loop = place->reason == REFUSAL_LOOP_HEAD && place->role == ROLE_ENTRY &&
			  place->instant.addr.v == place->body->entry.v &&
			  place->instance == place->body->instance;
	struct place usable = *place;
	struct draft draft;

	usable.reason = heads_loop ? REFUSAL_NONE : place->reason;
	draft = draft__start(builder->arena, &usable);
	TRY(draft__find_values(&draft, builder->arguments));
	TRY(draft__settle(&draft));
	if (!draft.site.reason && heads_loop)
		TRY(site_builder__guard_loop_head(builder, &draft, probe));
	if (!draft.site.reason)
		TRY(site_builder__provide_entry_values(builder, &draft, probe));
	if (!draft.site.reason && builder->with_frames)
		TRY(draft__find_frame(&draft));
	if (!draft.site.reason && place->body)
		TRY(body__goroutine_id(place->body, builder->arena, &draft.site.goroutine));
	if (!draft.site.reason && place->body && !place->is_return_probe)
		TRY(body__lacks_described_frame(place->body, draft.insn, builder->arena,
						&draft.site.lacks_described_frame));
	array__for_each(arg, draft.site.args, draft.site.nr_args) {
		arg->value = without_extension(arg->value, arg->format);
		arg->after_callee = without_extension(arg->after_callee, arg->format);
	}
	TRY(draft__describe(&draft, builder->instance_numbers));
	if (!draft.site.reason)
		TRY(doubt__add_copy(&probe->doubt, place->doubt, builder->arena));
	return plan_probe__add_site(probe, &draft.site, builder->arena);
}

struct error *site_builder__draft(struct site_builder *builder, const struct place *place,
				  struct plan_site *ret)
{
	struct plan_probe scratch = {};
	struct error *err = site_builder__add(builder, place, &scratch);
	const struct site_list *added = scratch.skipped.len ? &scratch.skipped : &scratch.sites;

	if (!err)
		*ret = *vec__last(added);
	vec__cleanup(&scratch.sites);
	vec__cleanup(&scratch.skipped);
	return err;
}

struct error *plan_site__make_safe(struct plan_site *site, struct body *body, struct arena *arena)
{
	struct draft draft;
	struct place place;

	TRY(place__init(&place, body, NULL, site->role, site->addr));
	place.has_own_line = true;
	place.is_return_probe = site->is_return_probe;
	draft = draft__start(arena, &place);
	draft.site = *site;
	draft.site.reason = place.reason;
	TRY(draft__settle(&draft));
	*site = draft.site;
	if (draft.insn == place.insn)
		return NULL;
	site->moved_from = site->moved ? site->moved_from : site->addr;
	site->moved = true;
	return site__set_address(site, body->image->dso, draft.insn->addr, arena);
}
