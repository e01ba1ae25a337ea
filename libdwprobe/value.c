/* Where a value is: in one of the simple places, or to be computed from its tree. */
#include "libdwprobe/internal.h"

static enum dwprobe_encoding value_format__encoding(struct value_format format)
{
	if (format.count)
		return DWPROBE_ENCODING_BYTES;
	switch (format.kind) {
	case FORMAT_SIGNED:
	case FORMAT_ERRNO:
		return DWPROBE_ENCODING_SIGNED;
	case FORMAT_STRING:
		return DWPROBE_ENCODING_STRING;
	case FORMAT_USTRING:
		return DWPROBE_ENCODING_USER_STRING;
	case FORMAT_FLOAT:
		return DWPROBE_ENCODING_FLOAT;
	case FORMAT_TEXT:
	case FORMAT_BYTES:
		return format.size ? DWPROBE_ENCODING_BYTES : DWPROBE_ENCODING_COUNTED;
	case FORMAT_PATH:
		return DWPROBE_ENCODING_PATH;
	case FORMAT_RECORD:
	case FORMAT_IP:
	case FORMAT_MAC:
		return DWPROBE_ENCODING_BYTES;
	case FORMAT_UNSIGNED:
	case FORMAT_HEX:
	case FORMAT_CHAR:
	case FORMAT_SYMBOL:
	case FORMAT_SYMSTR:
		break;
	}
	return DWPROBE_ENCODING_UNSIGNED;
}

static uint64_t value_format__total_size(struct value_format format)
{
	uint64_t element = value_format__is_string(format) ? sizeof(uint64_t) : format.size;

	return element * (format.count ?: 1) + value_format__nr_parts(format) * sizeof(uint64_t);
}

/* Taking a number's low bits changes nothing if no others count. */
static const struct expr *without_extension(const struct expr *expr, uint64_t size)
{
	while (expr->kind == EXPR_BITS && !expr->bits.offset && expr->bits.width >= size * 8)
		expr = expr->bits.from;
	return expr;
}

static void locate(const struct arch *arch, const struct expr *expr,
		   struct dwprobe_value_info *info)
{
	const struct expr *base;
	int64_t offset;

	info->location = DWPROBE_LOCATION_COMPUTED;
	expr = without_extension(expr, info->size);
	if (expr->kind == EXPR_LOAD) {
		if (expr->load.base->kind != EXPR_REG || expr->load.user ||
		    expr->load.size < info->size)
			return;
		info->location = DWPROBE_LOCATION_MEMORY;
		info->reg = register__export(arch, expr->load.base->reg);
		info->offset = expr->load.offset;
		return;
	}
	if (info->size > sizeof(uint64_t))
		return;
	base = expr__split_offset(expr, &offset);
	if (expr->kind == EXPR_CONST) {
		info->location = DWPROBE_LOCATION_CONSTANT;
		info->constant = expr->constant;
	} else if (base->kind == EXPR_REG) {
		info->location =
			offset ? DWPROBE_LOCATION_REGISTER_PLUS : DWPROBE_LOCATION_REGISTER;
		info->reg = register__export(arch, base->reg);
		info->offset = offset;
	}
}

bool dwprobe_site_get_value(const struct dwprobe_site *site, size_t index,
			    struct dwprobe_value_info *info, size_t info_size)
{
	struct dwprobe_value_info ours;
	const struct plan_arg *arg;

	if (index >= site->site->nr_args)
		return false;
	arg = &site->site->args[index];
	ours = (struct dwprobe_value_info){
		.name = arg->name,
		.text = arg->text,
		.type = arg->type ? arg->type->name : NULL,
		.encoding = value_format__encoding(arg->format),
		.size = value_format__total_size(arg->format),
		.expr = expr__export(arg->value),
		.format = site->formats[index],
		.shape = type__export(arg->type),
		.found_by = arg->found_by && arg->value ? found_by_names[arg->found_by] : NULL,
		.is_from_entry = arg->is_from_entry,
		.after_callee = expr__export(arg->after_callee),
		.readable_lines = arg->lines,
	};
	if (arg->value) {
		locate(site->probe->binary->arch, arg->value, &ours);
	} else {
		ours.unavailable_reason = unavailable__name(arg->unavailable);
		ours.unavailable_description = unavailable__describe(arg->unavailable);
	}
	abi__write_info(&ours, sizeof(ours), info, info_size);
	return true;
}
