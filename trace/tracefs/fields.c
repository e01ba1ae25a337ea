/* Chooses a hook's fields. */
#include "trace/tracefs/fields.h"

/* The hook's number, and the string that ends a record. */
#define OWN_FIELDS 2
/* Of a line, what these, the event's name and the place can take. */
#define LINE_RESERVE 400
#define FIELD_NAME_SIZE sizeof(" f127=")

static const struct value_format word_format = { FORMAT_HEX, sizeof(uint64_t), 0 };
static const struct value_format string_format = { FORMAT_STRING, 0, 0 };

int hook_fields__add(struct hook_fields *fields, const struct tracefs_fetch *fetch)
{
	size_t fixed = fields->fixed_size + tracefs_fetch__size(fetch);
	size_t line = fields->line_size + FIELD_NAME_SIZE + strlen(fetch->text);

	vec__for_each(known, &fields->fields)
		if (!strcmp(known->text, fetch->text))
			return (int)(known - fields->fields.items);
	if (fields->fields.len == TRACEFS_MAX_FIELDS - OWN_FIELDS ||
	    fixed + OWN_FIELDS * sizeof(uint32_t) > TRACEFS_MAX_FIXED_SIZE ||
	    line + LINE_RESERVE > TRACEFS_MAX_LINE)
		return -1;
	fields->fixed_size = fixed;
	fields->line_size = line;
	fields->fields.items[fields->fields.len] = *fetch;
	return (int)fields->fields.len++;
}

bool hook_fields__is_long(const struct hook_fields *fields, size_t number)
{
	return number != FIELD_COMM &&
	       value_format__is_string(fields->fields.items[number].recorded);
}

size_t hook_fields__count_long(const struct hook_fields *fields)
{
	size_t count = 0;

	for (size_t i = 0; i < fields->fields.len; i++)
		count += hook_fields__is_long(fields, i);
	return count;
}

/* Planning fails only when memory runs out, which is kept for the end. */
struct planner {
	struct hook_fields *fields;
	struct arena *arena;
	struct error *err;
	const struct expr *frame; /* of the site whose values are planned, if it has one */
};

static enum unavailable planner__fetch(struct planner *planner, const struct expr *value,
				       struct value_format format, int *ret)
{
	const struct hook *hook = planner->fields->hook;
	struct tracefs_fetch fetch;
	enum unavailable missing;

	*ret = -1;
	if (!value) {
		planner->err = planner->err ?: error__no_memory();
		return UNAVAIL_UNSUPPORTED;
	}
	if (hook->site->tracepoint)
		return UNAVAIL_NEEDS_BPF;
	missing = tracefs_fetch__from_expr(hook->binary, hook->site, value, format, &fetch);
	if (missing)
		return missing;
	*ret = hook_fields__add(planner->fields, &fetch);
	return *ret < 0 ? UNAVAIL_TOO_LONG : UNAVAIL_NONE;
}

static void planner__add_leaf(struct planner *planner, const void *key, int field, bool needs_proof)
{
	struct leaf leaf = { key, field, -1, -1, needs_proof };

	planner->err = planner->err ?: vec__push(&planner->fields->leaves, leaf);
}

static struct value_format load_format(uint32_t size)
{
	for (uint32_t element = sizeof(uint64_t);; element /= 2)
		if (size % element == 0)
			return (struct value_format){ FORMAT_HEX, element,
						      size == element ? 0 : size / element };
}

/* The stack and the binary's own data are always there, but an index may lead far from them. */
#define NEAR_FIELD 4096
#define NEAR_DATA (UINT64_C(1) << 27)

static bool can_fault(const struct hook *hook, const struct expr *load)
{
	const struct expr *base = load->load.base;

	if (base->kind == EXPR_ADDR)
		return base->addr.addr.v + load->load.offset - hook->site->addr.v + NEAR_DATA >
			       2 * NEAR_DATA ||
		       llabs(load->load.offset) > NEAR_FIELD;
	return base->kind != EXPR_REG || base->reg != hook->binary->arch->sp ||
	       llabs(load->load.offset) > NEAR_FIELD;
}

static enum unavailable planner__number(struct planner *planner, const struct expr *value)
{
	const struct hook *hook = planner->fields->hook;
	enum unavailable missing = UNAVAIL_NONE;
	const struct expr *operand;
	int field;

	switch (value->kind) {
	case EXPR_REG:
	case EXPR_LOAD: {
		bool is_load = value->kind == EXPR_LOAD;

		if (is_load && expr__points_into_record(value->load.base))
			return planner__number(planner, value->load.base);
		missing = planner__fetch(planner, value,
					 is_load ? load_format(value->load.size) : word_format,
					 &field);
		if (!missing)
			planner__add_leaf(planner, value, field, is_load && can_fault(hook, value));
		return missing;
	}
	case EXPR_ADDR: /* a module's sections move apart from each other */
		return hook->binary->kind == DSO_MODULE || hook->site->tracepoint ?
			       UNAVAIL_NEEDS_BPF :
			       UNAVAIL_NONE;
	case EXPR_TASK:
		return value->constant == TASK_CURRENT ? UNAVAIL_NEEDS_BPF : UNAVAIL_NONE;
	case EXPR_FAIL:
	case EXPR_CONST:
	case EXPR_ARITH:
	case EXPR_BITS:
	case EXPR_COND:
	case EXPR_PIECES:
		for (size_t i = 0; !missing && (operand = expr__operand(value, i)); i++)
			missing = planner__number(planner, operand);
		return missing;
	case EXPR_ENTRY:
		if (planner->frame && !expr__contains(planner->frame, EXPR_ENTRY))
			return planner__number(planner, planner->frame);
		break;
	case EXPR_TLS:
	case EXPR_FIRST_ROUND:
	case EXPR_COMM:
	case EXPR_TEXT:
		break;
	}
	return UNAVAIL_NEEDS_BPF;
}

static enum unavailable planner__raw(struct planner *planner, const struct traced_site *site,
				     struct capture *capture)
{
	struct plan_arg arg = *capture->arg;
	bool is_string = value_format__is_string(arg.format);
	struct tracefs_fetch fetch;
	enum unavailable missing;
	int field;

	if (is_string && arg.format.count)
		return UNAVAIL_UNSUPPORTED;
	if (arg.format.kind == FORMAT_SYMSTR)
		arg.format = word_format;
	missing = tracefs_fetch__from_arg(site->probe->binary, site->site, &arg, &fetch);
	if (missing)
		return missing;
	field = hook_fields__add(planner->fields, &fetch);
	if (field < 0)
		return UNAVAIL_TOO_LONG;
	capture->kind = CAPTURE_RAW;
	planner__add_leaf(planner, capture, field, !is_string && strchr(arg.raw, '('));
	return UNAVAIL_NONE;
}

static enum unavailable planner__capture(struct planner *planner, const struct traced_site *site,
					 struct capture *capture)
{
	struct value_format format = { capture->user ? FORMAT_USTRING : FORMAT_STRING, 0, 0 };
	enum unavailable missing = UNAVAIL_NONE;
	int field;

	planner->frame = site->site->frame;
	switch (capture->kind) {
	case CAPTURE_NUMBER:
	case CAPTURE_OBJECT:
		missing = planner__number(planner, capture->value);
		if (missing && capture->value->kind == EXPR_REG && capture->arg &&
		    capture->arg->raw)
			return planner__raw(planner, site, capture);
		break;
	case CAPTURE_STRING:
		if (expr__points_into_record(capture->value))
			return planner__number(planner, capture->value);
		missing = planner__fetch(planner, capture->value, format, &field);
		if (!missing)
			planner__add_leaf(planner, capture, field, false);
		break;
	case CAPTURE_RAW:
		return planner__raw(planner, site, capture);
	case CAPTURE_COUNTED:
	case CAPTURE_PATH:
	case CAPTURE_FOLLOWED:
		return UNAVAIL_NEEDS_BPF;
	}
	return missing;
}

static int planner__witness(struct planner *planner, const struct expr *load)
{
	struct value_format format = { load->load.user ? FORMAT_USTRING : FORMAT_STRING, 0, 0 };
	int field;

	planner__fetch(planner, expr__add(planner->arena, load->load.base, load->load.offset),
		       format, &field);
	return field;
}

/*
 * A witness copies up to the next NUL. Pointed into a page of text it would make the record too
 * large, which loses the hit, or for a uprobe brings a warning from the kernel.
 */
static bool may_lie_in_text(const struct plan_arg *arg)
{
	if (!arg)
		return false;
	if (arg->format.kind == FORMAT_TEXT || arg->format.kind == FORMAT_BYTES)
		return true;
	if (arg->format.count)
		return arg->format.size == 1;
	return arg->format.size == 1 && arg->text && (*arg->text == '*' || strchr(arg->text, '['));
}

static void planner__prove(struct planner *planner, const struct expr *value, bool in_text)
{
	const struct expr *operand;

	if (value->kind == EXPR_ENTRY && planner->frame &&
	    !expr__contains(planner->frame, EXPR_ENTRY))
		return planner__prove(planner, planner->frame, false);
	if (value->kind != EXPR_LOAD) {
		for (size_t i = 0; (operand = expr__operand(value, i)); i++)
			planner__prove(planner, operand, in_text);
		return;
	}
	vec__for_each(leaf, &planner->fields->leaves) {
		if (leaf->key != value || !leaf->needs_proof)
			continue;
		if (!in_text)
			leaf->witness = planner__witness(planner, value);
		else if (value->load.base->kind == EXPR_LOAD)
			leaf->base_witness = planner__witness(planner, value->load.base);
	}
}

/* In order of need, for when the event runs out of room: guards, values, witnesses, snapshots. */
static void planner__hook(struct planner *planner, const struct hook *hook)
{
	array__for_each(site, hook->sites, hook->nr_sites)
		if ((*site)->site->guard)
			planner__number(planner, (*site)->site->guard);
	array__for_each(site, hook->sites, hook->nr_sites) {
		array__for_each(capture, (*site)->captures, (*site)->nr_captures) {
			enum unavailable missing =
				capture->arg ? planner__capture(planner, *site, capture) : 0;

			if (missing)
				plan_arg__mark_unavailable(capture->arg, missing);
		}
	}
	array__for_each(site, hook->sites, hook->nr_sites) {
		planner->frame = (*site)->site->frame;
		if ((*site)->site->guard)
			planner__prove(planner, (*site)->site->guard, false);
		array__for_each(capture, (*site)->captures, (*site)->nr_captures) {
			if (!capture->arg)
				planner__capture(planner, *site, capture);
			else if (capture->kind == CAPTURE_NUMBER || capture->kind == CAPTURE_OBJECT)
				planner__prove(planner, capture->value,
					       may_lie_in_text(capture->arg));
		}
	}
}

static struct error *hook_fields__start(struct hook_fields *fields, const struct hook *hook)
{
	fields->hook = hook;
	TRY(vec__reserve(&fields->fields, TRACEFS_MAX_FIELDS));
	hook_fields__add(fields, &(struct tracefs_fetch){ "$comm:string", string_format });
	return NULL;
}

struct error *hook_fields__init(struct hook_fields *fields, const struct hook *hook,
				struct arena *arena)
{
	struct planner planner = { .fields = fields, .arena = arena };

	TRY(hook_fields__start(fields, hook));
	planner__hook(&planner, hook);
	return planner.err ?: hook->site->tracepoint ? NULL : hook_fields__write_filter(fields);
}

void hook_fields__cleanup(struct hook_fields *fields)
{
	vec__cleanup(&fields->fields);
	vec__cleanup(&fields->leaves);
	strbuf__cleanup(&fields->filter);
}

bool tracefs_can_guard(const struct plan_binary *binary, const struct plan_site *site)
{
	struct hook hook = { .binary = binary, .site = site };
	SCOPED(hook_fields) struct hook_fields fields = {};
	struct planner planner = { .fields = &fields, .err = hook_fields__start(&fields, &hook) };
	bool can = !planner.err && !planner__number(&planner, site->guard);

	error__delete(planner.err);
	return can;
}
