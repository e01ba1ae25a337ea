/* From a value back to the instruction that made it, and on to the test that chose it. */
#include "dso/symbols/symtab.h"
#include "flow/callee.h"
#include "lib/errno-name.h"
#include "lib/path.h"
#include "probe/decide/internal.h"

/* How many instructions may lie between a test and the number that is computed from its outcome. */
#define MAX_ARITHMETIC 8

static const struct {
	const char *name, *description;
} reasons[] = {
#define X(id, name, description) [UNDECIDED_##id] = { name, description },
	UNDECIDED_REASONS(X)
#undef X
};

const char *undecided__name(enum undecided reason)
{
	return reasons[reason].name;
}

const char *undecided__describe(enum undecided reason)
{
	return reasons[reason].description;
}

void decider__cleanup(struct decider *decider)
{
	hashmap__cleanup(&decider->meanings);
	hashmap__cleanup(&decider->holders);
	hashmap__cleanup(&decider->sources);
	hashmap__cleanup(&decider->outlines);
	arena__cleanup(&decider->arena);
}

struct inquest {
	struct rerun rerun;
	const struct lead *lead; /* NULL if no value is at stake */
	struct aim aim;
	struct arena *arena;
	struct decision *decision;
};

static void inquest__cleanup(struct inquest *inquest)
{
	rerun__cleanup(&inquest->rerun);
}

static bool use__is_constant(const struct use *use)
{
	return !use->operand.kind ||
	       (use->datum && datum__original(use->datum)->kind == DATUM_CONSTANT);
}

/* The one operand that is no constant, of an instruction that computes; or NULL. */
static struct datum *rerun__sole_input(const struct rerun *rerun, const struct datum *datum)
{
	const struct executed *maker = rerun__at(rerun, datum->time);

	if (datum->kind != DATUM_COMPUTED || !maker->meaning->nr_actions ||
	    use__is_constant(&maker->uses[0]) == use__is_constant(&maker->uses[1]))
		return NULL;
	return maker->uses[use__is_constant(&maker->uses[0])].datum;
}

/* "return -errno" hands on what another has made. */
static struct datum *rerun__negated(const struct rerun *rerun, const struct datum *datum)
{
	struct datum *input = rerun__sole_input(rerun, datum);
	const struct action *action =
		input ? rerun__at(rerun, datum->time)->meaning->actions : NULL;

	if (!action || action->kind != OPERATION_SUBTRACT || action->left.kind != OPERAND_CONST ||
	    action->left.value)
		return NULL;
	input = datum__original(input);
	return input->kind == DATUM_RESULT || input->kind == DATUM_LOADED ||
			       input->kind == DATUM_ARGUMENT ?
		       input :
		       NULL;
}

/* clang negates by subtracting from a register that it has cleared. */
static bool use__is_fixed(const struct use *use)
{
	return use->operand.kind == OPERAND_CONST || (use->datum && !use->datum->number);
}

/* In "code = 2; ...; return -code", the constant that went into the arithmetic; or NULL. */
static struct datum *rerun__constant_input(const struct rerun *rerun, const struct datum *datum)
{
	const struct executed *maker = rerun__at(rerun, datum->time);
	const struct use *uses = maker->uses;

	if (datum->kind != DATUM_COMPUTED || !maker->meaning->nr_actions || !datum->known ||
	    !use__is_constant(&uses[0]) || !use__is_constant(&uses[1]) ||
	    use__is_fixed(&uses[0]) == use__is_fixed(&uses[1]))
		return NULL;
	return uses[use__is_fixed(&uses[0])].datum;
}

/* Whether the instruction boils a number down to one of its bits. */
static bool action__takes_one_bit(const struct action *action)
{
	if (action->right.kind != OPERAND_CONST)
		return false;
	if (action->kind == OPERATION_AND)
		return __builtin_popcountll(action->right.value) == 1;
	return (action->kind == OPERATION_SHIFT_RIGHT ||
		action->kind == OPERATION_SHIFT_RIGHT_SIGNED) &&
	       action->right.value == action->result.size * 8U - 1;
}

/* "x < 0 ? -22 : 0" may be no more than a shift and a mask. The time of that test, or 0. */
static uint32_t rerun__find_arithmetic_test(const struct rerun *rerun, struct datum *datum)
{
	uint32_t found = 0;

	for (int depth = 0; datum && depth < MAX_ARITHMETIC; depth++) {
		const struct executed *maker;

		datum = datum__original(datum);
		maker = rerun__at(rerun, datum->time);
		if (datum->kind != DATUM_COMPUTED && datum->kind != DATUM_SELECTED)
			break;
		if (maker->tested)
			return datum->time;
		if (depth && maker->meaning->nr_actions &&
		    action__takes_one_bit(maker->meaning->actions))
			found = datum->time;
		datum = rerun__sole_input(rerun, datum);
	}
	return found;
}

static struct error *aim__init(struct aim *aim, struct rerun *rerun, const struct lead *lead,
			       struct datum *datum)
{
	SCOPED(vec) VEC(struct datum *) copies = {};

	*aim = (struct aim){ rerun, rerun->arch, .made = datum, .size = lead->size };
	for (struct datum *copy = datum; copy;
	     copy = copy->kind == DATUM_SELECTED ? copy->from : datum__source(copy)) {
		TRY(vec__push(&copies, copy));
		aim->size = copy->size ? MIN(aim->size, copy->size) : aim->size;
		aim->made = copy;
	}
	TRY_ALLOC(aim->copies = arena__copy_vec(&rerun->arena, &copies));
	aim->nr_copies = copies.len;
	aim->number = datum->known ? datum->number : aim->made->number;
	aim->is_constant = aim->made->known && aim->made->kind == DATUM_CONSTANT;
	aim->time = MIN(lead->time, rerun->executed.len - 1);
	aim->is_result = lead->time == AT_THE_END && lead->spot.kind == SPOT_REG;
	/* What is stored for the caller is delivered with the store. */
	if (lead->time == AT_THE_END && !aim->is_result && datum__source(datum))
		aim->time = datum->from->time;
	return NULL;
}

static struct error *callout__find_target(struct callout *callout, const struct rerun *rerun,
					  const char **name)
{
	const struct executed *call = rerun__at(rerun, callout->time);
	const struct trail_step *step = rerun__step_at(rerun, callout->time);
	const struct datum *pointer = call->uses[0].datum;
	struct callee *callee = NULL;

	if (call->insn->flow == FLOW_CALL_INDIRECT)
		TRY(callee__of_call(callout->dso, call->insn, &callee));
	else if (!call->meaning->target.kind)
		TRY(callee__at(callout->dso, call->insn->target, &callee));
	callout->is_tail_call = !insn__is_call(call->insn);
	if (!callee && pointer && pointer->is_seen && pointer->known == sizeof(uint64_t)) {
		size_t pc = arch__reg(rerun->arch, rerun->arch->pc) - rerun->arch->regs;
		/* A binary moves by whole pages, and a kprobe may be a byte past its place. */
		uint64_t bias =
			(step->regs[pc] - trail_step__node(step)->probed_at.v) & ~UINT64_C(0xfff);
		struct elf_addr own = { pointer->number - bias };
		const struct dso_section *section = dso__section_at(callout->dso, own);

		callout->pointer.v = pointer->number;
		if (step->is_seen && !step->lacking && dso__kind(callout->dso) != DSO_MODULE &&
		    section && section->is_code)
			TRY(callee__at(callout->dso, own, &callee));
	}
	if (callee && callee->range.end.v)
		callout->target = callee->range.start;
	else if (callee && *callee->name)
		callout->import = callee->name;
	*name = callee && *callee->name ? callee->name : NULL;
	return NULL;
}

static void callout__note_registers(struct callout *callout, const struct executed *call,
				    const struct arch *arch)
{
	struct trail_step *entry = &callout->entry;

	*entry = (struct trail_step){ .is_seen = true,
				      .time_ns = callout->after_ns,
				      .lacking = UINT64_MAX };
	for (size_t i = 0; i <= arch->nr_arg_regs; i++) {
		bool is_sp = i == arch->nr_arg_regs;
		size_t index = arch__reg(arch, is_sp ? arch->sp : arch->arg_regs[i]) - arch->regs;

		if (is_sp ? !callout->entry_sp :
			    !call->args[i]->is_seen || call->args[i]->known < sizeof(uint64_t))
			continue;
		entry->regs[index] = is_sp ? callout->entry_sp : call->args[i]->number;
		entry->lacking &= ~REG_BIT(index);
	}
}

/* The compiler's names for its clones are not the source's. */
static struct error *inquest__name_callee(struct inquest *inquest, const struct callout *callout,
					  const char *symbol)
{
	struct image *image = rerun__step_at(&inquest->rerun, callout->time)->copy->body->image;
	SCOPED(error) struct error *unknown = NULL;
	struct body *body = NULL;

	if (callout->target.v)
		unknown = image__body_at(image, callout->target, &body);
	inquest->decision->callee = body && body->instance ? body->instance->name : symbol;
	return NULL;
}

/* @given is the result of the call, or what was loaded after it. */
static struct error *inquest__call_out(struct inquest *inquest, const struct datum *given,
				       uint8_t size)
{
	const struct rerun *rerun = &inquest->rerun;
	bool is_stored = given->kind == DATUM_LOADED;
	uint32_t time = is_stored ? given->writer : given->time;
	const struct executed *call = rerun__at(rerun, time);
	const struct trail_step *step = rerun__step_at(rerun, time), *next = step + 1;
	const struct trail_step *end = vec__last(&rerun->trail->steps) + 1;
	struct callout *callout = &inquest->decision->callout;
	const struct datum *sp = call->uses[1].datum;
	const char *symbol;

	*callout = (struct callout){ time, step->copy->body->image->dso, .site = call->insn->addr };
	callout->lead =
		(struct lead){ is_stored ? (struct spot){ SPOT_MEMORY, given->address } :
					   given->spot,
			       AT_THE_END, size, given->known >= size, .number = given->number };
	callout->lead.is_failure = inquest->lead->is_failure;
	if (sp->known == sizeof(uint64_t))
		callout->entry_sp = sp->number -
				    (insn__is_call(call->insn) ? rerun->arch->entry_cfa_offset : 0);
	/* The probe of a node that starts with the call may have had to go after it. */
	if (step->is_seen && trail_step__node(step)->probed_at.v > call->insn->addr.v)
		next = step--;
	while (step >= rerun->trail->steps.items && !step->is_seen)
		step--;
	while (next < end && !next->is_seen)
		next++;
	callout->after_ns = step >= rerun->trail->steps.items ? step->time_ns : 0;
	callout->before_ns = next < end ? next->time_ns : rerun->trail->end_ns ?: UINT64_MAX;
	callout__note_registers(callout, call, rerun->arch);
	TRY(callout__find_target(callout, rerun, &symbol));
	inquest->decision->has_callout = true;
	return inquest__name_callee(inquest, callout, symbol);
}

static struct error *inquest__name_maker(struct inquest *inquest, uint32_t time,
					 enum undecided reason)
{
	struct blame blame = { reason == UNDECIDED_NO_TEST ? BLAME_CONSTANT : BLAME_INSTRUCTION,
			       .time = time };

	if (time)
		TRY(rerun__blame(&inquest->rerun, &blame, inquest->arena, inquest->decision));
	inquest->decision->undecided = reason ?: inquest->decision->undecided;
	return NULL;
}

/* A comparison function's "less" is no failure. */
static bool is_failure_of(const char *callee, const struct datum *result, uint8_t size)
{
	return size >= sizeof(int) && result->known >= size &&
	       is_errno(sign_extend(result->number, size * 8)) &&
	       !(callee && (strstr(callee, "cmp") || strstr(callee, "compare")));
}

static struct error *inquest__name_test(struct inquest *inquest, struct blame blame)
{
	const struct rerun *rerun = &inquest->rerun;
	struct decision *decision = inquest->decision;
	struct datum *result;
	const char *helper;
	uint8_t size;

	TRY(rerun__blame(rerun, &blame, inquest->arena, decision));
	if (decision->undecided)
		return NULL;
	size = rerun__at(rerun, rerun__comparison_of(rerun, blame.time))->uses[0].operand.size ?:
		       sizeof(int);
	result = rerun__tested_result(rerun, blame.time);
	helper = decision->callee && !starts_with(decision->callee, "IS_ERR") ? decision->callee :
										NULL;
	if (result && blame.aim) {
		TRY(inquest__call_out(inquest, result, size));
		decision->has_callout =
			blame.is_failure && is_failure_of(decision->callee, result, size);
	}
	/*
	 * "*err = -EINVAL; if (!accept(err))" may have had the same put there again, for a reason.
	 */
	array__for_each(copy, blame.aim ? blame.aim->copies : NULL,
			blame.aim ? blame.aim->nr_copies : 0) {
		if ((*copy)->writer && !decision->has_callout && result &&
		    (*copy)->writer == result->time)
			TRY(inquest__call_out(inquest, *copy, blame.aim->size));
	}
	decision->callee = decision->has_callout ? decision->callee : helper ?: decision->callee;
	return NULL;
}

/*
 * "if (err == -EAGAIN) err = 0" had no say if it left a constant alone. Nor had "if (!ret) ret =
 * -EPIPE", if this call had set ret to 0 itself.
 */
static bool aim__is_chosen_by(const struct aim *aim, const struct datum *selected)
{
	const struct rerun *rerun = aim->rerun;
	const struct executed *selection = rerun__at(rerun, selected->time);
	const struct executed *comparison =
		rerun__at(rerun, rerun__comparison_of(rerun, selected->time));
	struct datum *other =
		selection->uses[1].datum ? datum__original(selection->uses[1].datum) : NULL;
	bool is_foregone = comparison != selection && comparison->uses[0].datum;

	if (!aim->is_constant)
		return true;
	if (other && other->kind == DATUM_CONSTANT &&
	    same_low_bytes(other->number, aim->number, aim->size))
		return false;
	array__for_each(use, comparison->uses, ARRAY_SIZE(comparison->uses)) {
		struct datum *input = use->datum ? datum__original(use->datum) : NULL;

		is_foregone &= !input || use->operand.kind == OPERAND_CONST || input == aim->made ||
			       (input == other && other->kind == DATUM_CONSTANT);
	}
	return !is_foregone;
}

static const struct block_edge *trail__way_out(const struct trail *trail, size_t number)
{
	const struct trail_step *step = &trail->steps.items[number];
	const struct block_graph *graph = step->copy->graph;
	uint32_t next = number + 1 < trail->steps.len && step[1].copy == step->copy ?
				step[1].node :
				graph->nr_nodes;

	array__for_each(out, trail_step__node(step)->out, trail_step__node(step)->nr_out) {
		if (graph->edges[*out].to == next)
			return &graph->edges[*out];
	}
	return NULL;
}

static struct error *aim__judge_branch(const struct aim *aim, uint32_t time, enum prospect *ret)
{
	const struct rerun *rerun = aim->rerun;
	uint32_t step = rerun__at(rerun, time)->step;
	const struct block_edge *way;

	*ret = PROSPECT_SURE;
	if (rerun->starts[step + 1].time != time + 1 ||
	    trail_step__node(rerun__step_at(rerun, time))->nr_out < 2)
		return NULL;
	way = trail__way_out(rerun->trail, step);
	if (way && way->kind == EDGE_EXCEPTION) {
		*ret = PROSPECT_OPEN;
		return NULL;
	}
	return aim__prospect(aim, time, ret);
}

/* ret->time is 0 if there is none; then *@why_not is set. */
static struct error *aim__find_last_choice(const struct aim *aim, struct blame *ret,
					   enum undecided *why_not)
{
	const struct rerun *rerun = aim->rerun;
	struct datum **copy = aim->copies;

	for (ret->time = aim->time; ret->time; ret->time--) {
		const struct executed *executed = rerun__at(rerun, ret->time);
		enum prospect prospect = PROSPECT_SURE;

		while (copy < aim->copies + aim->nr_copies - 1 &&
		       ((*copy)->time > ret->time || (*copy)->kind != DATUM_SELECTED))
			copy++;
		ret->kind = BLAME_SELECTION;
		if ((*copy)->kind == DATUM_SELECTED && (*copy)->time == ret->time &&
		    ret->time < aim->time && aim__is_chosen_by(aim, *copy))
			return NULL;
		ret->kind = BLAME_BRANCH;
		if (ret->time < aim->time)
			TRY(aim__judge_branch(aim, ret->time, &prospect));
		if (prospect == PROSPECT_OPEN)
			return NULL;
		*why_not = prospect == PROSPECT_BLIND ? UNDECIDED_MEMORY : UNDECIDED_GAP;
		if (prospect == PROSPECT_BLIND ||
		    (rerun__step_at(rerun, ret->time)->follows_gap &&
		     rerun->starts[executed->step].time == ret->time)) {
			ret->time = 0;
			return NULL;
		}
	}
	*why_not = UNDECIDED_NO_TEST;
	return NULL;
}

static bool aim__joins_before(const struct aim *aim, uint32_t time)
{
	const struct rerun *rerun = aim->rerun;

	for (size_t step = rerun__at(rerun, aim->made->time)->step + 1;
	     rerun->starts[step].time <= time; step++) {
		if (trail_step__node(&rerun->trail->steps.items[step])->nr_in > 1)
			return true;
	}
	return false;
}

/*
 * Code that other values pass too may yet put another in its place, as "if (copied) return copied"
 * does. That is no reason why this one was chosen, so the search ends where the ways join.
 */
static struct error *aim__find_choice(struct aim *aim, struct blame *ret, enum undecided *why_not)
{
	uint32_t join;

	TRY(aim__find_last_choice(aim, ret, why_not));
	if (!ret->time || !aim->is_constant || !aim__joins_before(aim, ret->time))
		return NULL;
	TRY(aim__find_join(aim, &join));
	if (join > ret->time)
		return NULL;
	aim->time = join;
	return aim__find_last_choice(aim, ret, why_not);
}

/* "*err = -EBADF; if (!file) return NULL" chooses the result, and the error with it. */
static struct error *inquest__find_later_choice(struct inquest *inquest, struct blame *blame)
{
	struct rerun *rerun = &inquest->rerun;
	struct lead lead = { { SPOT_REG, rerun->arch->return_reg },
			     AT_THE_END,
			     .size = sizeof(int) };
	struct blame later = {};
	enum undecided why_not;
	struct aim result;

	TRY(aim__init(&result, rerun, &lead, rerun->regs[lead.spot.at]));
	if (result.is_constant && path_copy__has_plain_result(rerun->trail->steps.items->copy))
		TRY(aim__find_choice(&result, &later, &why_not));
	if (later.time > inquest->aim.time) {
		blame->kind = later.kind;
		blame->time = later.time;
	}
	return NULL;
}

static struct error *inquest__find_test(struct inquest *inquest)
{
	struct aim *aim = &inquest->aim;
	struct blame blame = { .aim = aim, .is_failure = inquest->lead->is_failure };
	enum undecided why_not = UNDECIDED_NOT;

	TRY(aim__find_choice(aim, &blame, &why_not));
	if (inquest->lead->time == AT_THE_END && !aim->is_result)
		TRY(inquest__find_later_choice(inquest, &blame));
	if (blame.time)
		return inquest__name_test(inquest, blame);
	if (why_not == UNDECIDED_NO_TEST && !aim->is_constant)
		why_not = aim->made->kind == DATUM_ARGUMENT ? UNDECIDED_PASSED :
			  aim->made->kind == DATUM_LOADED   ? UNDECIDED_MEMORY :
							      UNDECIDED_COMPUTED;
	return inquest__name_maker(inquest, why_not == UNDECIDED_NO_TEST ? aim->made->time : 0,
				   why_not);
}

static struct error *inquest__blame_memory(struct inquest *inquest, const struct datum *loaded)
{
	struct decision *decision = inquest->decision;

	if (loaded->writer)
		TRY(inquest__call_out(inquest, loaded, MIN(loaded->size, inquest->aim.size)));
	else if (loaded->address && !loaded->from)
		decision->input = (struct spot){ SPOT_MEMORY, loaded->address };
	decision->is_call = loaded->writer && !loaded->has_other_writers;
	return inquest__name_maker(inquest, loaded->writer ?: loaded->time,
				   decision->is_call ? UNDECIDED_NOT : UNDECIDED_MEMORY);
}

/* A failure that was not made here has its cause elsewhere, whatever let it through. */
static struct error *inquest__conclude(struct inquest *inquest)
{
	const struct aim *aim = &inquest->aim;
	struct datum *made = rerun__negated(&inquest->rerun, aim->made) ?: aim->made;
	bool is_failure = inquest->lead->is_failure;
	uint32_t test;

	if (aim->is_constant)
		return inquest__find_test(inquest);
	if (made->kind == DATUM_RESULT) {
		inquest->decision->is_call = true;
		return inquest__call_out(inquest, made, aim->size) ?:
			       inquest__name_maker(inquest, made->time, UNDECIDED_NOT);
	}
	if (made->kind == DATUM_UNKNOWN || made->kind == DATUM_KEPT)
		return inquest__name_maker(
			inquest, 0, made->kind == DATUM_KEPT ? UNDECIDED_COMPUTED : UNDECIDED_GAP);
	if (made->kind == DATUM_LOADED &&
	    (is_failure || made->writer || inquest->lead->spot.kind == SPOT_MEMORY))
		return inquest__blame_memory(inquest, made);
	if (made->kind == DATUM_ARGUMENT && is_failure) {
		inquest->decision->input = made == aim->made ? made->spot : (struct spot){};
		return inquest__name_maker(inquest, 0, UNDECIDED_PASSED);
	}
	if (is_failure && rerun__constant_input(&inquest->rerun, made)) {
		struct lead input = { .time = made->time, .size = aim->size };

		TRY(aim__init(&inquest->aim, &inquest->rerun, &input,
			      rerun__constant_input(&inquest->rerun, made)));
		return inquest__find_test(inquest);
	}
	test = rerun__find_arithmetic_test(&inquest->rerun, made);
	if (test)
		return inquest__name_test(inquest, (struct blame){ BLAME_SELECTION, test, aim,
								   .is_failure = is_failure });
	return is_failure ? inquest__name_maker(inquest, made->time, UNDECIDED_COMPUTED) :
			    inquest__find_test(inquest);
}

struct error *decider__trace_back(struct decider *decider, const struct trail *trail,
				  const struct lead *lead, struct arena *arena,
				  struct decision *ret)
{
	SCOPED(inquest)
	struct inquest inquest = { { decider, .trail = trail }, lead, .arena = arena, ret };
	struct datum *datum = NULL;

	*ret = (struct decision){};
	if (trail->steps.len && !(trail->ends_in_gap && lead->time == AT_THE_END))
		TRY(rerun__run(&inquest.rerun) ?: rerun__find(&inquest.rerun, lead, &datum));
	if (datum)
		return aim__init(&inquest.aim, &inquest.rerun, lead, datum) ?:
			       inquest__conclude(&inquest);
	ret->undecided = UNDECIDED_GAP;
	return NULL;
}

struct error *decider__describe_branch(struct decider *decider, const struct trail *trail,
				       size_t step, struct arena *arena, struct decision *ret)
{
	SCOPED(inquest)
	struct inquest inquest = { { decider, .trail = trail }, .arena = arena, ret };

	*ret = (struct decision){};
	if (step < trail->nr_dropped) {
		ret->undecided = UNDECIDED_GAP;
		return NULL;
	}
	TRY(rerun__run(&inquest.rerun));
	step -= trail->nr_dropped;
	return inquest__name_test(
		&inquest,
		(struct blame){ BLAME_BRANCH, .time = inquest.rerun.starts[step + 1].time - 1 });
}
