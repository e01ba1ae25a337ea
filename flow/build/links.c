/* The edges that the instructions themselves and the unwind tables give. */
#include <inttypes.h>
#include <stdio.h>

#include "dso/symbols/symtab.h"
#include "flow/build/builder.h"
#include "flow/unwind.h"

const struct insn *builder__insn_starting(const struct builder *builder, uint64_t addr)
{
	const struct insn *insn = code__insn_at(builder->code, (struct elf_addr){ addr });

	return insn && insn->addr.v == addr ? insn : NULL;
}

struct error *builder__incomplete(struct builder *builder, const char *what, struct elf_addr addr)
{
	char *reason;

	if (builder->code->incomplete)
		return NULL;
	if (asprintf(&reason, "%s at %#" PRIx64, what, addr.v) < 0)
		return error__no_memory();
	builder->code->incomplete = reason;
	return NULL;
}

/* A cold part can end right before the entry, and never runs on into it. */
static const struct insn *next_of(const struct code *code, const struct insn *insn)
{
	if (insn + 1 == code->insns + code->nr_insns || insn__end(insn) == code->entry.v)
		return NULL;
	return insn[1].addr.v == insn__end(insn) ? insn + 1 : NULL;
}

static void suspect_from(struct builder *builder, const struct insn *insn)
{
	for (; insn && !builder__notes(builder, insn)->is_suspect;
	     insn = next_of(builder->code, insn))
		builder__notes(builder, insn)->is_suspect = true;
}

struct error *builder__try_cold_part(struct builder *builder, struct elf_addr target, bool *ret)
{
	SCOPED(vec) struct symbol_list names = {};
	struct callee *part;

	*ret = false;
	TRY(callee__at(builder->dso, target, &part));
	if (!addr_range__contains(part->range, target))
		return NULL;
	*ret = part->is_nameless_part;
	if (cold_part__stem(part->name))
		TRY(dso__symbols_starting_at(builder->dso, builder->code->entry, &names));
	vec__for_each(name, &names)
		*ret |= cold_part__belongs_to(part->name, name->name);
	return *ret ? vec__push(&builder->new_parts, part->range) : NULL;
}

bool builder__ends_a_range(const struct builder *builder, struct elf_addr addr)
{
	vec__for_each(range, &builder->ranges) {
		if (range->end.v == addr.v)
			return true;
	}
	return false;
}

static struct error *link_outward(struct builder *builder, const struct insn *from,
				  struct elf_addr target)
{
	struct insn_notes *notes = builder__notes(builder, from);
	struct callee *callee;
	bool is_cold;

	TRY(builder__try_cold_part(builder, target, &is_cold));
	if (is_cold)
		return NULL;
	TRY(callee__at(builder->dso, target, &callee));
	switch (callee->kind) {
	case CALLEE_RETURN_THUNK:
		notes->exit = EXIT_RETURN;
		break;
	case CALLEE_INDIRECT_THUNK:
		notes->is_indirect = builder->has_indirect_jumps = true;
		FALLTHROUGH;
	case CALLEE_FUNCTION:
	case CALLEE_RETURNS_TWICE:
		notes->exit = EXIT_TAIL_CALL;
		break;
	case CALLEE_UNKNOWN:
		/* Where __builtin_unreachable() leaves a label with no code after it. */
		if (builder__ends_a_range(builder, target)) {
			notes->exit = from->flow == FLOW_JUMP ? EXIT_NEVER_RETURNS : EXIT_NONE;
			break;
		}
		notes->exit = EXIT_UNKNOWN;
		return builder__incomplete(builder, "a jump into other code", from->addr);
	}
	return NULL;
}

/* glibc jumps over a lock prefix, into what is otherwise the same instruction. */
static struct error *skips_only_a_prefix(struct dso *dso, const struct insn *insn,
					 struct elf_addr target, bool *ret)
{
	struct bytes bytes;
	struct insn rest;

	TRY(dso__read(dso, target, insn__end(insn) - target.v, &bytes));
	*ret = target.v == insn->addr.v + 1 && insn->uprobe == REFUSAL_INSN_REJECTED &&
	       dso__arch(dso)->decode(bytes, target, &rest) && insn__end(&rest) == insn__end(insn);
	return NULL;
}

struct error *builder__link(struct builder *builder, const struct insn *from,
			    struct elf_addr target, enum edge_kind kind)
{
	const struct insn *insns = builder->code->insns, *to = code__insn_at(builder->code, target);
	bool is_in_step = true;

	if (!to)
		return link_outward(builder, from, target);
	if (to->addr.v != target.v)
		TRY(skips_only_a_prefix(builder->dso, to, target, &is_in_step));
	if (!is_in_step) {
		suspect_from(builder, to);
		builder__notes(builder, from)->exit = EXIT_UNKNOWN;
		return builder__incomplete(builder, "a jump into an instruction", from->addr);
	}
	if (to->kprobe == REFUSAL_DATA)
		TRY(builder__incomplete(builder, "a jump into data", from->addr));
	builder__notes(builder, from)->has_links = true;
	builder__notes(builder, to)->is_target = true;
	return vec__push(&builder->links, (struct link){ from - insns, to - insns, kind });
}

/* For an erratum of Cortex-A53, linkers move an instruction away, and jump there and back. */
static struct error *see_through_veneer(struct builder *builder, struct insn *jump)
{
	const struct arch *arch = dso__arch(builder->dso);
	struct insn moved, back;
	struct bytes bytes;

	if (arch->insn_alignment == 1 || code__insn_at(builder->code, jump->target))
		return NULL;
	TRY(dso__read(builder->dso, jump->target, UINT64_C(2) * jump->size, &bytes));
	if (arch->decode(bytes, jump->target, &moved) && moved.flow == FLOW_NEXT &&
	    arch->decode(bytes__from(bytes, moved.size), (struct elf_addr){ insn__end(&moved) },
			 &back) &&
	    back.flow == FLOW_JUMP && back.target.v == insn__end(jump))
		jump->flow = FLOW_NEXT;
	return NULL;
}

static struct error *link_insn(struct builder *builder, struct insn *insn)
{
	struct insn_notes *notes = builder__notes(builder, insn);

	if (insn->flow == FLOW_JUMP)
		TRY(see_through_veneer(builder, insn));
	switch (insn->flow) {
	case FLOW_NEXT:
	case FLOW_CALL:
	case FLOW_CALL_INDIRECT:
		notes->falls_through = true;
		break;
	case FLOW_BRANCH:
		notes->falls_through = true;
		FALLTHROUGH;
	case FLOW_JUMP:
		if (builder__is_patch_stub(builder, insn->target))
			break;
		return builder__link(builder, insn, insn->target, EDGE_JUMP);
	case FLOW_JUMP_INDIRECT:
		notes->is_indirect = builder->has_indirect_jumps = true;
		break;
	case FLOW_RETURN:
		notes->exit = EXIT_RETURN;
		break;
	case FLOW_TRAP:
		notes->falls_through = insn->is_breakpoint;
		notes->exit = insn->is_breakpoint ? EXIT_NONE : EXIT_NEVER_RETURNS;
		if (insn->kprobe != REFUSAL_UNDECODABLE)
			break;
		notes->exit = EXIT_UNKNOWN;
		suspect_from(builder, insn);
		return builder__incomplete(builder, "bytes that are no instruction", insn->addr);
	}
	return NULL;
}

struct error *builder__link_jumps(struct builder *builder)
{
	array__for_each(insn, builder->code->insns, builder->code->nr_insns)
		TRY(link_insn(builder, insn));
	return NULL;
}

static struct error *link_landing_pad(struct builder *builder, const struct landing_pad *site)
{
	const struct insn *first = code__insn_at(builder->code, site->calls.start), *last = NULL;
	bool has_call = false;

	for (const struct insn *insn = first; insn && insn->addr.v < site->calls.end.v;
	     insn = next_of(builder->code, insn)) {
		last = insn;
		has_call |= insn__is_call(insn);
	}
	/* Without a call, it is -fnon-call-exceptions, under which any instruction can throw. */
	for (const struct insn *insn = first; last && insn <= last; insn++) {
		if (insn__is_call(insn) || !has_call)
			TRY(builder__link(builder, insn, site->pad, EDGE_EXCEPTION));
	}
	return NULL;
}

struct error *builder__link_landing_pads(struct builder *builder)
{
	SCOPED(vec) struct landing_pad_list sites = {};

	vec__for_each(range, &builder->ranges) {
		struct frame_info frame;
		bool understood = true;

		TRY(dso__frame_at(builder->dso, range->start, &frame));
		if (frame.lsda.v)
			TRY(dso__landing_pads(builder->dso, &frame, &sites, &understood));
		if (!understood)
			TRY(builder__incomplete(builder, "an unreadable exception table",
						frame.lsda));
	}
	vec__for_each(site, &sites)
		TRY(link_landing_pad(builder, site));
	return NULL;
}

/* The first instruction after @insn that does something or is jumped to; NULL at a part's end. */
static const struct insn *skip_filler(const struct builder *builder, const struct insn *insn)
{
	do {
		insn = next_of(builder->code, insn);
	} while (insn && (insn->is_nop || insn->is_breakpoint) &&
		 !builder__notes(builder, insn)->is_target);
	return insn;
}

static struct error *call_never_returns(struct builder *builder, const struct insn *call, bool *ret)
{
	const struct insn *next = skip_filler(builder, call);
	struct callee *callee;
	bool is_in_doubt;

	*ret = !next;
	if (!next)
		return NULL;
	/* Code that only the call leads to shows that it returns, so few callees are read. */
	is_in_doubt = builder__notes(builder, next)->is_target || builder->has_indirect_jumps;
	if (!is_in_doubt && dso__kind(builder->dso) != DSO_USER)
		return NULL;
	TRY(callee__of_call(builder->dso, call, &callee));
	if (callee && callee->kind == CALLEE_RETURNS_TWICE)
		return builder__incomplete(builder, "a call that can return twice", call->addr);
	return callee && is_in_doubt ? callee__never_returns(builder->dso, callee, ret) : NULL;
}

struct error *builder__cut_dead_ends(struct builder *builder)
{
	array__for_each(insn, builder->code->insns, builder->code->nr_insns) {
		struct insn_notes *notes = builder__notes(builder, insn);
		bool is_dead_end = false;

		if (!notes->falls_through)
			continue;
		if (insn__is_call(insn))
			TRY(call_never_returns(builder, insn, &is_dead_end));
		if (!is_dead_end && next_of(builder->code, insn))
			continue;
		notes->falls_through = false;
		if (is_dead_end || insn->flow == FLOW_TRAP)
			notes->exit = EXIT_NEVER_RETURNS;
		else if (insn->flow == FLOW_NEXT) /* assembly that runs on into the next function */
			notes->exit = EXIT_TAIL_CALL;
	}
	return NULL;
}
