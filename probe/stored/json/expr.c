/* Expression trees in a stored plan. */
#include <string.h>

#include "probe/emit/tracefs/tracefs.h"
#include "probe/stored/json/internal.h"

static const char *const kind_names[] = {
	[EXPR_REG] = "register",
	[EXPR_CONST] = "constant",
	[EXPR_ADDR] = "address",
	[EXPR_TLS] = "tls",
	[EXPR_LOAD] = "load",
	[EXPR_ARITH] = "arith",
	[EXPR_BITS] = "bits",
	[EXPR_COND] = "cond",
	[EXPR_PIECES] = "pieces",
	[EXPR_ENTRY] = "entry",
	[EXPR_COMM] = "comm",
	[EXPR_TEXT] = "text",
	[EXPR_FIRST_ROUND] = "first_round",
	[EXPR_FAIL] = "fail",
	[EXPR_TASK] = "task",
};

static const char *const op_names[] = {
#define X(id, name, sign) name,
	ARITH_OPS(X)
#undef X
};

void anchor__write_json(struct anchor anchor, struct json parent)
{
	struct json object;

	if (!anchor.symbol)
		return;
	object = json__object(parent, "anchor");
	json__string(object, "symbol", anchor.symbol);
	json__uint(object, "offset", anchor.offset);
}

struct anchor anchor__read_json(const struct json_in *parent)
{
	struct json_in in = json_in__member(parent, "anchor");
	struct anchor anchor = {};

	if (!in.node)
		return anchor;
	anchor.symbol = json_in__string(&in, "symbol");
	anchor.offset = json_in__uint(&in, "offset", UINT64_MAX);
	if (!tracefs__is_symbol(anchor.symbol))
		json_in__fail(&in, "has a symbol that the kernel would not take as one");
	return anchor;
}

static void pieces__write_json(const struct expr *expr, const struct arch *arch, struct json list)
{
	array__for_each(piece, expr->pieces.items, expr->pieces.len) {
		struct json item = json__object(list, NULL);

		json__uint(item, "bits", piece->bits);
		expr__write_json(piece->value, arch, item, "value");
	}
}

static void expr__write_members(const struct expr *expr, const struct arch *arch, struct json out)
{
	switch (expr->kind) {
	case EXPR_REG:
		json__string(out, "name",
			     arch__reg(arch, expr->reg) ? arch__reg(arch, expr->reg)->name : NULL);
		json__uint(out, "number", expr->reg);
		break;
	case EXPR_CONST:
		json__hex(out, "value", expr->constant);
		break;
	case EXPR_ADDR:
		json__hex(out, "address", expr->addr.addr.v);
		anchor__write_json(expr->addr.anchor, out);
		break;
	case EXPR_TLS:
		json__int(out, "offset", (int64_t)expr->constant);
		break;
	case EXPR_LOAD:
		expr__write_json(expr->load.base, arch, out, "base");
		json__int(out, "offset", expr->load.offset);
		json__uint(out, "size", expr->load.size);
		json__flag(out, "user", expr->load.user);
		break;
	case EXPR_ARITH:
		json__string(out, "op", op_names[expr->arith.op]);
		expr__write_json(expr->arith.left, arch, out, "left");
		expr__write_json(expr->arith.right, arch, out, "right");
		break;
	case EXPR_BITS:
		expr__write_json(expr->bits.from, arch, out, "from");
		json__uint(out, "offset", expr->bits.offset);
		json__uint(out, "width", expr->bits.width);
		json__flag(out, "signed", expr->bits.is_signed);
		break;
	case EXPR_COND:
		expr__write_json(expr->cond.test, arch, out, "test");
		expr__write_json(expr->cond.then, arch, out, "then");
		expr__write_json(expr->cond.otherwise, arch, out, "else");
		break;
	case EXPR_PIECES:
		pieces__write_json(expr, arch, json__array(out, "pieces"));
		break;
	case EXPR_ENTRY:
		expr__write_json(expr->entry, arch, out, "value");
		break;
	case EXPR_TEXT:
		json__string(out, "text", expr->text);
		break;
	case EXPR_FAIL:
		json__string(out, "reason", unavailable__name(expr->constant));
		break;
	case EXPR_TASK:
		json__string(out, "fact", task_fact_names[expr->constant]);
		break;
	case EXPR_FIRST_ROUND:
	case EXPR_COMM:
		break;
	}
}

void expr__write_json(const struct expr *expr, const struct arch *arch, struct json parent,
		      const char *key)
{
	struct json out;

	if (!expr)
		return;
	out = json__object(parent, key);
	json__string(out, "kind", kind_names[expr->kind]);
	expr__write_members(expr, arch, out);
}

enum unavailable unavailable__read_json(const struct json_in *parent, const char *key)
{
	enum unavailable reason;

	/* A later version may know more reasons. */
	return unavailable__from_name(json_in__string(parent, key), &reason) ? reason :
									       UNAVAIL_UNSUPPORTED;
}

static const struct expr *read_node(const struct json_in *in, const struct arch *arch);

/* NULL after a failure, which the constructors pass on. */
static const struct expr *read_operand(const struct json_in *parent, const char *key,
				       const struct arch *arch)
{
	struct json_in in = json_in__member(parent, key);
	const struct expr *operand = read_node(&in, arch);

	if (!operand || expr__is_number(operand))
		return operand;
	json_in__fail(&in, "must give a number of at most 8 bytes");
	return NULL;
}

static const struct expr *read_register(const struct json_in *in, const struct arch *arch)
{
	const struct arch_reg *reg = arch__reg(arch, json_in__uint(in, "number", UINT16_MAX));

	if (reg && strcmp(reg->name, json_in__string(in, "name")) == 0)
		return expr__reg(in->reader->arena, reg->number);
	json_in__fail(in, "is no register that a probe on %s can read", arch->name);
	return NULL;
}

static const struct expr *read_load(const struct json_in *in, const struct arch *arch)
{
	const struct expr *base = read_operand(in, "base", arch);
	int64_t offset = json_in__int(in, "offset");
	uint32_t size = json_in__uint(in, "size", PLAN_MAX_OBJECT_SIZE);
	struct arena *arena = in->reader->arena;

	if (!size)
		json_in__fail(in, "loads no bytes");
	return expr__load(arena, expr__add(arena, base, offset), size, json_in__flag(in, "user"));
}

static const struct expr *read_arith(const struct json_in *in, const struct arch *arch)
{
	enum arith_op op = json_in__choice(in, "op", op_names, ARRAY_SIZE(op_names));
	const struct expr *left = read_operand(in, "left", arch);

	return expr__arith(in->reader->arena, op, left, read_operand(in, "right", arch));
}

static const struct expr *read_bits(const struct json_in *in, const struct arch *arch)
{
	unsigned int offset = json_in__uint(in, "offset", 63);
	unsigned int width = json_in__uint(in, "width", 64 - offset);
	bool is_signed = json_in__flag(in, "signed");

	if (!width)
		json_in__fail(in, "takes no bits");
	return expr__bits(in->reader->arena, read_operand(in, "from", arch), offset, width,
			  is_signed);
}

static const struct expr *read_cond(const struct json_in *in, const struct arch *arch)
{
	const struct expr *test = read_operand(in, "test", arch);
	const struct expr *then = read_operand(in, "then", arch);

	return expr__cond(in->reader->arena, test, then, read_operand(in, "else", arch));
}

static const struct expr *read_pieces(const struct json_in *in, const struct arch *arch)
{
	struct json_in list = json_in__member(in, "pieces");
	size_t len = json_in__len(&list, EXPR_MAX_NODES), room = PLAN_MAX_OBJECT_SIZE * 8UL;
	struct expr_piece *pieces = json_in__alloc(in, len, sizeof(*pieces));

	if (!len)
		json_in__fail(in, "has no pieces");
	for (size_t i = 0; i < len && !json_in__failed(in); i++) {
		struct json_in item = json_in__item(&list, i);
		const struct expr *value = expr__read_json(&item, "value", arch);

		pieces[i] = (struct expr_piece){ json_in__uint(&item, "bits", room), value };
		room -= pieces[i].bits;
		if (value && value->kind != EXPR_LOAD && !expr__is_number(value))
			json_in__fail(&item, "must be a number or a load");
	}
	return json_in__failed(in) ? NULL : expr__pieces(in->reader->arena, pieces, len);
}

static const struct expr *read_entry(const struct json_in *in, const struct arch *arch)
{
	const struct expr *operand = read_operand(in, "value", arch);

	if (operand && expr__contains(operand, EXPR_ENTRY))
		json_in__fail(in, "nests one entry value in another");
	return expr__entry(in->reader->arena, operand);
}

static const struct expr *read_kind(const struct json_in *in, const struct arch *arch)
{
	enum expr_kind kind = json_in__choice(in, "kind", kind_names, ARRAY_SIZE(kind_names));
	struct arena *arena = in->reader->arena;

	if (json_in__failed(in))
		return NULL;
	switch (kind) {
	case EXPR_REG:
		return read_register(in, arch);
	case EXPR_CONST:
		return expr__const(arena, json_in__hex(in, "value"));
	case EXPR_ADDR:
		return expr__addr(arena, (struct elf_addr){ json_in__hex(in, "address") },
				  anchor__read_json(in));
	case EXPR_TLS:
		return expr__tls(arena, json_in__int(in, "offset"));
	case EXPR_LOAD:
		return read_load(in, arch);
	case EXPR_ARITH:
		return read_arith(in, arch);
	case EXPR_BITS:
		return read_bits(in, arch);
	case EXPR_COND:
		return read_cond(in, arch);
	case EXPR_PIECES:
		return read_pieces(in, arch);
	case EXPR_ENTRY:
		return read_entry(in, arch);
	case EXPR_FAIL:
		return expr__fail(arena, unavailable__read_json(in, "reason"));
	case EXPR_TASK:
		return expr__task(arena, json_in__choice(in, "fact", task_fact_names, TASK_RECORD));
	case EXPR_FIRST_ROUND:
		return expr__first_round(arena);
	case EXPR_COMM:
		return expr__comm(arena);
	case EXPR_TEXT:
		return expr__text(arena, json_in__string(in, "text"));
	}
	return NULL;
}

/* The JSON parser has bounded the depth. */
static const struct expr *read_node(const struct json_in *in, const struct arch *arch)
{
	const struct expr *expr = read_kind(in, arch);

	if (!expr)
		json_in__fail(in, "does not fit in memory");
	else if (expr->nr_nodes > EXPR_MAX_NODES)
		json_in__fail(in, "has more than %d nodes", EXPR_MAX_NODES);
	return json_in__failed(in) ? NULL : expr;
}

const struct expr *expr__read_json(const struct json_in *parent, const char *key,
				   const struct arch *arch)
{
	struct json_in in = json_in__member(parent, key);

	return in.node ? read_node(&in, arch) : NULL;
}

bool expr__is_number(const struct expr *expr)
{
	if (expr->kind == EXPR_LOAD)
		return expr->load.size <= sizeof(uint64_t);
	return expr->kind != EXPR_PIECES && expr->kind != EXPR_COMM && expr->kind != EXPR_TEXT;
}
