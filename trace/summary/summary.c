#include "trace/summary/summary.h"

#include "trace/summary/duty.h"

const struct summary plain_summary;

static enum key_kind key_kind__of(const struct spec_arg *arg)
{
	static const char *const names[] = {
		[KEY_PID] = "pid", [KEY_TID] = "tid",	[KEY_COMM] = "comm",
		[KEY_CPU] = "cpu", [KEY_SITE] = "site", [KEY_STACK] = "stack",
	};

	for (enum key_kind kind = KEY_PID; kind <= KEY_STACK; kind++) {
		if (!arg->showing.has_format && !strcmp(arg->text, names[kind]))
			return kind;
	}
	return KEY_VALUE;
}

struct error *summary__add(struct summary *summary, enum operand_use use, const char *option,
			   const char *text, struct arena *arena)
{
	struct summary_operand operand = { use, .option = option };
	struct spec_arg *arg = &operand.arg;
	struct error *err = spec_arg__parse(arena, text, summary->operands.len + 1, arg);

	if (err)
		return error__wrap(err, "%s", option);
	arg->is_tested = true;
	arg->showing.as_number = use != OPERAND_KEY && !arg->showing.has_format;
	if (use != OPERAND_KEY) {
		summary->has_amount |= use == OPERAND_AMOUNT;
		return vec__push(&summary->operands, operand);
	}
	if (summary->nr_keys == MAX_KEYS_OF_ROW)
		return error__new(ERR_USAGE, "a row has at most %d keys", MAX_KEYS_OF_ROW);
	vec__for_each(known, &summary->operands) {
		if (!strcmp(known->arg.name, arg->name))
			return error__hint(
				error__new(ERR_USAGE, "two keys are called '%s'", arg->name),
				"give one another name: %s NAME=%s", option, arg->text);
	}
	operand.kind = key_kind__of(arg);
	summary->nr_keys++;
	return vec__push(&summary->operands, operand);
}

void summary__cleanup(struct summary *summary)
{
	vec__cleanup(&summary->operands);
}

struct error *summary__list_values(const struct summary *summary, struct tested_list *list)
{
	vec__for_each(operand, &summary->operands) {
		if (operand->kind == KEY_VALUE)
			TRY(vec__push(list, (struct tested_value){ .arg = operand->arg,
								   .operand = &operand->arg }));
	}
	return NULL;
}

void summary__leave_to_starts(const struct summary *summary, struct tested_list *list)
{
	array__for_each(key, summary->operands.items, summary->nr_keys) {
		vec__for_each(tested, list)
			tested->is_set_aside |=
				tested->operand == &key->arg && tested->is_understood;
	}
}

static bool plan_arg__is_integer(const struct plan_arg *arg)
{
	return !arg->format.count && is_integer_size(arg->format.size) &&
	       (arg->format.kind <= FORMAT_SYMSTR || arg->format.kind == FORMAT_ERRNO);
}

/* What the sites with one kind of duty have of an operand. */
struct presence {
	const struct plan_arg *any, *readable, *no_integer;
};

static struct presence operand__find(const struct summary_operand *operand,
				     const struct summary *summary, const struct plan *plan,
				     enum duty_kind kind)
{
	struct presence found = {};

	vec__for_each(probe, &plan->probes) {
		vec__for_each(site, &probe->sites) {
			const struct plan_arg *arg = plan_site__operand(site, &operand->arg);

			if (!arg || duty_kind__of(summary, probe, site) != kind)
				continue;
			found.any = arg;
			if (!arg->value && !arg->raw && !arg->after_callee)
				continue;
			found.readable = arg;
			found.no_integer = plan_arg__is_integer(arg) ? found.no_integer : arg;
		}
	}
	return found;
}

static struct error *operand__check_number(const struct summary_operand *operand,
					   struct presence found, const char *where)
{
	const char *text = operand->arg.text;

	if (found.no_integer)
		return error__new(ERR_USAGE,
				  "%s takes an integer or a pointer, and '%s' is neither",
				  operand->option, text);
	if (found.readable)
		return NULL;
	if (found.any)
		return error__new(ERR_UNAVAILABLE, "%s: cannot read '%s' at %s: %s (%s)",
				  operand->option, text, where,
				  unavailable__describe(found.any->unavailable),
				  unavailable__name(found.any->unavailable));
	return error__hint(
		error__new(ERR_USAGE, "%s: '%s' means nothing at %s", operand->option, text, where),
		"give it one name in both specs: --pair-by id 'submit id=req' --to 'done id=r'");
}

struct error *summary__settle(struct summary *summary, const struct plan *plan)
{
	enum duty_kind first = summary->is_timed ? DUTY_START : DUTY_COUNT;

	vec__for_each(operand, &summary->operands) {
		struct presence start = operand__find(operand, summary, plan, first),
				end = operand__find(operand, summary, plan, DUTY_END);

		if (operand->use != OPERAND_KEY)
			TRY(operand__check_number(operand, start,
						  summary->is_timed ? "the start" : "any site"));
		if (operand->use == OPERAND_PAIRING)
			TRY(operand__check_number(operand, end, "the end"));
		/* A spec's own field hides a key that is built in. */
		if (start.any || end.any)
			operand->kind = KEY_VALUE;
		operand->is_at_end = summary->is_timed && operand->use == OPERAND_KEY &&
				     (operand->kind == KEY_STACK || (end.any && !start.any));
	}
	return NULL;
}

bool summary__has_key(const struct summary *summary, enum key_kind kind)
{
	array__for_each(key, summary->operands.items, summary->nr_keys) {
		if (key->kind == kind)
			return true;
	}
	return false;
}

void totals__add(struct totals *totals, const struct totals *more)
{
	if (!more->count)
		return;
	totals->min = totals->count ? MIN(totals->min, more->min) : more->min;
	totals->max = totals->count ? MAX(totals->max, more->max) : more->max;
	totals->sum += more->sum;
	totals->count += more->count;
}

struct bucket summary__bucket(const struct summary *summary, wide_int amount)
{
	/* Negative buckets mirror the others: -1 is as 0. trace/bpf/tally.c has to agree. */
	uint64_t size = (uint64_t)(amount < 0 ? ~amount : amount);
	struct bucket bucket = { 0, summary->is_timed ? 2 : 1 };

	if (summary->step) {
		bucket.from = size - size % summary->step;
		bucket.to = bucket.from + summary->step;
	} else if (size >= bucket.to) {
		bucket.from = UINT64_C(1) << (63 - __builtin_clzll(size));
		bucket.to = 2 * bucket.from;
	}
	return amount < 0 ? (struct bucket){ -bucket.to, -bucket.from } : bucket;
}
