/* Works out values from the fields of a record. */
#include "trace/tracefs/fields.h"

struct evaluation {
	const struct field_values *values;
	struct hit_value result;
};

static const struct leaf *find_leaf(const struct field_values *values, const void *key)
{
	vec__for_each(leaf, &values->fields->leaves)
		if (leaf->key == key)
			return leaf;
	return NULL;
}

static bool is_all_zero(struct bytes bytes)
{
	array__for_each(byte, bytes.data, bytes.size)
		if (*byte)
			return false;
	return true;
}

/* In a uprobe, a last load that faults gives zeros; so other bytes at a true address are true. */
static bool proves_itself(const struct field_values *values, const struct leaf *leaf,
			  const struct expr *load)
{
	return hook__is_user(values->fields->hook) && !is_all_zero(values->items[leaf->value]) &&
	       (load->load.base->kind != EXPR_LOAD ||
		(leaf->base_witness >= 0 && values->items[leaf->base_witness].size));
}

/* @load is NULL for a leaf that is not an expression. */
static struct bytes evaluation__leaf(struct evaluation *evaluation, const void *key,
				     const struct expr *load)
{
	const struct field_values *values = evaluation->values;
	const struct leaf *leaf = find_leaf(values, key);
	int witness;

	if (!leaf) {
		evaluation->result.unavailable = UNAVAIL_TOO_LONG;
		return (struct bytes){};
	}
	if ((size_t)leaf->value == values->cut)
		evaluation->result.truncated = true;
	else if ((size_t)leaf->value > values->cut &&
		 hook_fields__is_long(values->fields, leaf->value))
		evaluation->result.unavailable = UNAVAIL_TOO_LONG;
	witness = leaf->witness >= 0 ? leaf->witness : leaf->base_witness;
	/* A witness also faults if no NUL follows the value. */
	if (!leaf->needs_proof || (load && proves_itself(values, leaf, load)))
		return values->items[leaf->value];
	if (witness >= 0 && !values->items[witness].size)
		evaluation->result.unavailable = UNAVAIL_FAULT;
	else if (leaf->witness < 0)
		evaluation->result.unverified = true;
	return values->items[leaf->value];
}

static uint64_t evaluate(struct evaluation *evaluation, const struct expr *expr);

/* A @size of SIZE_MAX takes all the rest. */
static struct bytes evaluation__in_record(struct evaluation *evaluation, const struct expr *base,
					  int64_t offset, size_t size)
{
	struct reader reader =
		reader__at(evaluation->values->record, evaluate(evaluation, base) + offset);
	struct bytes bytes =
		reader__bytes(&reader, size == SIZE_MAX ? reader__left(&reader) : size);

	if (reader.failed)
		evaluation->result.unavailable = evaluation->result.unavailable ?: UNAVAIL_FAULT;
	return bytes;
}

/* Of a register or a load. */
static struct bytes evaluation__fetched(struct evaluation *evaluation, const struct expr *expr)
{
	return expr->kind == EXPR_LOAD && expr__points_into_record(expr->load.base) ?
		       evaluation__in_record(evaluation, expr->load.base, expr->load.offset,
					     expr->load.size) :
		       evaluation__leaf(evaluation, expr, expr);
}

static uint64_t evaluate_pieces(struct evaluation *evaluation, const struct expr *expr)
{
	uint64_t number = 0, start = 0;

	array__for_each(piece, expr->pieces.items, expr->pieces.len) {
		if (start >= 64)
			break;
		if (piece->value)
			number |= low_bits(evaluate(evaluation, piece->value), piece->bits)
				  << start;
		else
			evaluation->result.unavailable = UNAVAIL_OPTIMIZED_OUT;
		start += piece->bits;
	}
	return number;
}

static uint64_t evaluate_entry(struct evaluation *evaluation, const struct expr *operand)
{
	const struct field_values *values = evaluation->values;
	const struct expr *frame = values->hit->site->frame;
	enum unavailable missing = UNAVAIL_ENTRY_NOT_SEEN;
	uint64_t number = 0;

	if (frame && !expr__contains(frame, EXPR_ENTRY))
		missing = entry_values__get(values->entries, values->hit,
					    evaluate(evaluation, frame), operand, &number);
	evaluation->result.unavailable = evaluation->result.unavailable ?: missing;
	return number;
}

static uint64_t evaluate(struct evaluation *evaluation, const struct expr *expr)
{
	const struct field_values *values = evaluation->values;
	struct hit_value leaf = {};
	uint64_t number;

	switch (expr->kind) {
	case EXPR_REG:
	case EXPR_LOAD:
		leaf.data = evaluation__fetched(evaluation, expr);
		return hit_value__number(&leaf);
	case EXPR_CONST:
		return expr->constant;
	case EXPR_ADDR:
		number = values->probe_addr.v - values->fields->hook->site->addr.v;
		return (number & LOAD_BIAS_MASK) + expr->addr.addr.v;
	case EXPR_ARITH:
		number = evaluate(evaluation, expr->arith.left);
		return arith_op__apply(expr->arith.op, number,
				       evaluate(evaluation, expr->arith.right));
	case EXPR_BITS:
		number = low_bits(evaluate(evaluation, expr->bits.from) >> expr->bits.offset % 64,
				  expr->bits.width);
		return expr->bits.is_signed ? (uint64_t)sign_extend(number, expr->bits.width) :
					      number;
	case EXPR_COND:
		return evaluate(evaluation, evaluate(evaluation, expr->cond.test) ?
						    expr->cond.then :
						    expr->cond.otherwise);
	case EXPR_PIECES:
		return evaluate_pieces(evaluation, expr);
	case EXPR_ENTRY:
		return evaluate_entry(evaluation, expr->entry);
	case EXPR_FAIL:
		evaluation->result.unavailable = evaluation->result.unavailable ?: expr->constant;
		return 0;
	case EXPR_TASK:
		return expr->constant == TASK_RECORD ? 0 :
						       hit__task_fact(values->hit, expr->constant);
	case EXPR_TLS:
	case EXPR_FIRST_ROUND:
	case EXPR_COMM:
	case EXPR_TEXT:
		break;
	}
	evaluation->result.unavailable = UNAVAIL_NEEDS_BPF;
	return 0;
}

struct hit_value field_values__capture(const struct field_values *values,
				       const struct capture *capture, uint64_t *storage)
{
	struct evaluation evaluation = { .values = values };
	struct bytes data = { (const uint8_t *)storage, sizeof(*storage) };
	bool is_string =
		capture->kind == CAPTURE_STRING ||
		(capture->kind == CAPTURE_RAW && value_format__is_string(capture->arg->format));

	if (capture->kind == CAPTURE_NUMBER)
		*storage = evaluate(&evaluation, capture->value);
	else if (capture->kind == CAPTURE_OBJECT)
		data = evaluation__fetched(&evaluation, capture->value);
	else if (capture->kind == CAPTURE_STRING && expr__points_into_record(capture->value))
		data = evaluation__in_record(&evaluation, capture->value, 0, SIZE_MAX);
	else
		data = evaluation__leaf(&evaluation, capture, NULL);
	if (is_string && data.size)
		data.size = strnlen((const char *)data.data, data.size);
	else if (is_string)
		evaluation.result.unavailable = evaluation.result.unavailable ?: UNAVAIL_FAULT;
	evaluation.result.data = data;
	return evaluation.result;
}
