#include "trace/layout/tail-calls.h"

#include "dso/symbols/pointers.h"
#include "dso/target.h"
#include "flow/callee.h"
#include "lib/path.h"
#include "probe/args/call-frame.h"
#include "probe/body/body.h"
#include "probe/safety/safety.h"
#include "value/step.h"

/* Each costs its other callers two traps a call. */
#define MAX_CALLEES 64

#define LEAVES_CAVEAT \
	"a callee ends in a tail call that cannot be followed, and then the probe fires before that"

/* One chain under construction. */
struct pursuit {
	struct tail_calls *calls;
	struct plan_probe *probe;
	struct image *image;
	struct arena *arena;
	struct body_list callees;
	bool may_lose_track;
};

static void pursuit__cleanup(struct pursuit *pursuit)
{
	vec__cleanup(&pursuit->callees);
}

static bool block__jumps_to_entry(const struct code *code, const struct block *block)
{
	array__for_each(edge, block->succs, block->nr_succs)
		if (edge->block == code->entry_block)
			return true;
	return false;
}

static bool block__takes_step(const struct code *code, const struct block *block)
{
	return (block->reachable || code->incomplete) &&
	       ((block->exit != EXIT_NONE && block->exit != EXIT_NEVER_RETURNS) ||
		block__jumps_to_entry(code, block));
}

/* A step cannot move: only at these very instructions is the stack as the caller left it. */
static struct error *code__can_be_followed(const struct code *code, bool *ret)
{
	enum refusal refusal;

	TRY(safety__check(code, code__insn_at(code, code->entry), &refusal));
	*ret = !refusal;
	array__for_each(block, code->blocks, code->nr_blocks) {
		const struct insn *last = block__last(code, block);
		struct branch_test test;

		if (!block__takes_step(code, block))
			continue;
		TRY(safety__check(code, last, &refusal));
		*ret &= !refusal && block->exit != EXIT_UNKNOWN && last->flow != FLOW_NEXT &&
			(last->flow != FLOW_BRANCH || code__branch_test(code, last, &test)) &&
			(!block__jumps_to_entry(code, block) || last->target.v == code->entry.v);
	}
	return NULL;
}

/* The GOT slot that @jump goes through, or 0. */
static struct error *jump__slot(struct dso *dso, const struct insn *jump, struct elf_addr *ret)
{
	const struct dso_section *section;
	struct operation op;

	if (jump->flow != FLOW_JUMP_INDIRECT)
		return dso__plt_slot(dso, jump->target, ret);
	TRY(insn__operation(dso, jump, &op));
	section = operand__is_fixed_memory(&op.left) ?
			  dso__section_at(dso, (struct elf_addr){ op.left.value }) :
			  NULL;
	ret->v = section && starts_with(section->name, ".got") ? op.left.value : 0;
	return NULL;
}

/* *ret is the function's number, or 0 if it cannot be followed. */
static struct error *pursuit__add_callee(struct pursuit *pursuit, struct elf_addr entry,
					 uint32_t *ret)
{
	SCOPED(error) struct error *no_function = NULL;
	struct callee *callee;
	struct body *body;
	bool can_follow;

	*ret = 0;
	vec__for_each(known, &pursuit->callees)
		if ((*known)->entry.v == entry.v)
			*ret = known - pursuit->callees.items + 1;
	if (*ret || !entry.v || pursuit->callees.len == MAX_CALLEES)
		return NULL;
	TRY(callee__at(pursuit->image->dso, entry, &callee));
	/* clang's outliner shares epilogues, which are jumped to with the frame still there. */
	if (callee->kind != CALLEE_FUNCTION || starts_with(callee->name, "OUTLINED_FUNCTION"))
		return NULL;
	no_function = image__body_at(pursuit->image, entry, &body);
	if (no_function || body->entry.v != entry.v)
		return NULL;
	TRY(code__can_be_followed(body->code, &can_follow));
	if (!can_follow)
		return NULL;
	*ret = pursuit->callees.len + 1;
	return vec__push(&pursuit->callees, body);
}

/* Where a jump leads. */
struct destination {
	uint32_t function; /* 0 if it cannot be followed */
	struct elf_addr entry, slot;
};

static struct error *pursuit__destination(struct pursuit *pursuit, const struct insn *jump,
					  struct destination *ret)
{
	struct dso *dso = pursuit->image->dso;
	struct pointer pointer;

	*ret = (struct destination){};
	if (jump->flow == FLOW_NEXT)
		return NULL;
	TRY(jump__slot(dso, jump, &ret->slot));
	if (ret->slot.v) {
		TRY(dso__pointer_at(dso, ret->slot, &pointer));
		ret->entry = pointer.resolver.v ? ret->entry : pointer.target;
	} else if (jump->flow != FLOW_JUMP_INDIRECT) {
		ret->entry = jump->target;
	}
	return pursuit__add_callee(pursuit, ret->entry, &ret->function);
}

/* The step counts only if @insn branches, and if @test, which may be NULL, is not 0. */
static struct error *pursuit__add_step(struct pursuit *pursuit, const struct code *code,
				       const struct insn *insn, struct tail_step step,
				       const struct expr *test)
{
	struct plan_site *site = &step.site;
	struct arena *arena = pursuit->arena;

	*site = (struct plan_site){ .addr = insn->addr, .role = ROLE_COMPANION, .guard = test };
	if (step.kind != STEP_ENTER && insn->flow == FLOW_BRANCH) {
		TRY_ALLOC(site->guard = branch__guard(code, insn, true, arena));
		if (test)
			TRY_ALLOC(site->guard = expr__arith(arena, OP_AND, site->guard, test));
	}
	TRY_ALLOC(site->frame = arch__outer_frame(dso__arch(code->dso), arena));
	if (!dso__file_off(code->dso, insn->addr, &site->file_off))
		return error__new(ERR_CORRUPT, "%s has code that is not in the file",
				  dso__path(code->dso));
	step.chain = pursuit->calls->chains.len + 1;
	step.probe = pursuit->probe;
	return vec__push(&pursuit->calls->steps, step);
}

static const struct expr *slot_holds(struct elf_addr slot, struct elf_addr addr,
				     struct arena *arena)
{
	return expr__arith(arena, OP_EQ,
			   expr__load(arena, expr__addr(arena, slot, (struct anchor){}),
				      sizeof(uint64_t), false),
			   expr__addr(arena, addr, (struct anchor){}));
}

/* Another library may provide the callee, which only the slot tells. */
static struct error *pursuit__add_jump_by_slot(struct pursuit *pursuit, const struct code *code,
					       const struct insn *insn, struct destination to)
{
	struct tail_step jump = { STEP_JUMP, .function = to.function };
	const struct expr *is_ours, *is_unbound, *is_foreign;
	struct arena *arena = pursuit->arena;
	struct reader initial;
	struct bytes bytes;

	TRY(dso__read(code->dso, to.slot, sizeof(uint64_t), &bytes));
	initial = reader__at(bytes, 0);
	is_ours = slot_holds(to.slot, to.entry, arena);
	is_unbound = expr__arith(
		arena, OP_ULT, is_ours,
		slot_holds(to.slot, (struct elf_addr){ reader__uint(&initial, sizeof(uint64_t)) },
			   arena));
	TRY_ALLOC(is_foreign =
			  expr__arith(arena, OP_EQ, expr__arith(arena, OP_OR, is_ours, is_unbound),
				      expr__const(arena, 0)));
	TRY(pursuit__add_step(pursuit, code, insn, jump, is_ours));
	jump.is_unbound = true;
	TRY(pursuit__add_step(pursuit, code, insn, jump, is_unbound));
	return pursuit__add_step(pursuit, code, insn, (struct tail_step){ .kind = STEP_LEAVE },
				 is_foreign);
}

static struct error *pursuit__add_jump(struct pursuit *pursuit, const struct code *code,
				       const struct insn *insn)
{
	struct destination to;

	TRY(pursuit__destination(pursuit, insn, &to));
	if (to.function && to.slot.v)
		return pursuit__add_jump_by_slot(pursuit, code, insn, to);
	pursuit->may_lose_track |= !to.function;
	return pursuit__add_step(
		pursuit, code, insn,
		(struct tail_step){ to.function ? STEP_JUMP : STEP_LEAVE, .function = to.function },
		NULL);
}

/* A loop back to the entry passes the ENTER step again, so it counts as a tail call. */
static struct error *pursuit__add_function(struct pursuit *pursuit, uint32_t number)
{
	const struct code *code = pursuit->callees.items[number - 1]->code;

	TRY(pursuit__add_step(pursuit, code, code__insn_at(code, code->entry),
			      (struct tail_step){ STEP_ENTER, .function = number }, NULL));
	array__for_each(block, code->blocks, code->nr_blocks) {
		const struct insn *last = block__last(code, block);

		if (!block__takes_step(code, block))
			continue;
		TRY(block->exit == EXIT_RETURN ?
			    pursuit__add_step(pursuit, code, last,
					      (struct tail_step){ .kind = STEP_RETURN }, NULL) :
			    pursuit__add_jump(pursuit, code, last));
	}
	return NULL;
}

static bool exprs_match(const struct expr *a, const struct expr *b)
{
	return a && b ? expr__equal(a, b) : a == b;
}

/* The calls of a chain are all recorded by the same code. */
static bool sites_record_alike(const struct plan_site *a, const struct plan_site *b)
{
	if (a->instance != b->instance || a->nr_args != b->nr_args ||
	    a->body_entry.v != b->body_entry.v || !exprs_match(a->frame, b->frame))
		return false;
	for (size_t i = 0; i < a->nr_args; i++) {
		const struct plan_arg *left = &a->args[i], *right = &b->args[i];

		if (!exprs_match(left->value, right->value) ||
		    !exprs_match(left->after_callee, right->after_callee) ||
		    left->format.kind != right->format.kind ||
		    left->format.size != right->format.size ||
		    left->format.count != right->format.count)
			return false;
	}
	return true;
}

/* Leaves the site's tail_chain at 0 unless its callee can be followed. */
static struct error *pursuit__add_site(struct pursuit *pursuit, const struct body *body,
				       struct plan_site *site)
{
	const struct insn *insn = body__insn(body, site->addr);
	const struct block *block = insn ? code__block_of(body->code, insn) : NULL;
	struct destination to;

	if (!block || block->exit != EXIT_TAIL_CALL || insn != block__last(body->code, block))
		return NULL;
	TRY(pursuit__destination(pursuit, insn, &to));
	site->tail_chain = to.function ? pursuit->calls->chains.len + 1 : 0;
	return NULL;
}

static void plan_site__await_callee(struct plan_site *site, bool may_lose_track)
{
	array__for_each(arg, site->args, site->nr_args) {
		if (arg->after_callee) {
			arg->value = arg->after_callee;
			arg->unavailable = UNAVAIL_NONE;
		}
	}
	if (may_lose_track)
		site->caveat = site->caveat ?: LEAVES_CAVEAT;
}

static struct error *pursuit__finish(struct pursuit *pursuit, const struct body *body)
{
	struct tail_calls *calls = pursuit->calls;
	size_t first_step = calls->steps.len;
	struct tail_chain chain = {};

	for (uint32_t number = 1; number <= pursuit->callees.len; number++) {
		TRY(pursuit__add_function(pursuit, number));
		chain.is_cyclic |= pursuit->callees.items[number - 1] == body;
	}
	vec__for_each(site, &pursuit->probe->sites) {
		if (site->tail_chain != calls->chains.len + 1)
			continue;
		if (!chain.is_cyclic)
			TRY(pursuit__add_jump(pursuit, body->code, body__insn(body, site->addr)));
		plan_site__await_callee(site, pursuit->may_lose_track);
	}
	vec__for_each_from(step, &calls->steps, first_step)
		step->rank = pursuit->callees.len;
	return vec__push(&calls->chains, chain);
}

/* Follows @first, and the later tail calls of its function with it. */
static struct error *pursuit__run(struct pursuit *pursuit, struct plan_site *first)
{
	SCOPED(error) struct error *no_function = NULL;
	struct body *body;

	no_function = image__body_at(pursuit->image, first->addr, &body);
	if (no_function)
		return NULL;
	for (struct plan_site *site = first; site <= vec__last(&pursuit->probe->sites); site++)
		if (site->is_tail_call && !site->tail_chain && sites_record_alike(first, site))
			TRY(pursuit__add_site(pursuit, body, site));
	return pursuit->callees.len ? pursuit__finish(pursuit, body) : NULL;
}

/* The binary of the probes in hand, which is opened only if one of them has a tail call. */
struct opened_binary {
	const struct plan_binary *binary;
	struct target *target;
	struct image *image;
};

static void opened_binary__cleanup(struct opened_binary *opened)
{
	image__delete(opened->image);
	target__delete(opened->target);
	*opened = (struct opened_binary){};
}

static struct error *opened_binary__switch(struct opened_binary *opened,
					   const struct plan_binary *binary)
{
	struct dso *dso;

	if (opened->binary == binary)
		return NULL;
	opened_binary__cleanup(opened);
	opened->binary = binary;
	TRY(target__new(&(struct target_options){ .exec = binary->path }, &opened->target));
	TRY(target__dso(opened->target, 0, &dso));
	if (strcmp(dso__build_id(dso) ?: "", binary->build_id ?: "") != 0)
		return error__new(ERR_MISMATCH, "%s has just been replaced", binary->path);
	return image__new_bare(dso, &opened->image);
}

struct error *tail_calls__follow(struct tail_calls *calls, struct plan *plan)
{
	SCOPED(opened_binary) struct opened_binary opened = {};

	vec__for_each(probe, &plan->probes) {
		const struct expr *frame = arch__outer_frame(probe->binary->arch, &plan->arena);

		TRY_ALLOC(frame);
		vec__for_each(site, &probe->sites) {
			SCOPED(pursuit)
			struct pursuit pursuit = { calls, probe, .arena = &plan->arena };

			if (probe->binary->kind != DSO_USER || !site->is_tail_call ||
			    site->tail_chain || !expr__equal(site->frame ?: frame, frame))
				continue;
			TRY(opened_binary__switch(&opened, probe->binary));
			pursuit.image = opened.image;
			TRY(pursuit__run(&pursuit, site));
		}
	}
	return NULL;
}

void tail_calls__cleanup(struct tail_calls *calls)
{
	vec__cleanup(&calls->chains);
	vec__cleanup(&calls->steps);
}
