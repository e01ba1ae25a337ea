#include "value/print.h"

#include <arpa/inet.h>
#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>

#include "lib/errno-name.h"
#include "lib/path.h"
#include "lib/text.h"
#include "value/view.h"

/* Unions and damaged types can describe far more members than an object has bytes. */
#define MAX_DEPTH 32
#define MAX_PARTS 8192

struct formatter {
	struct strbuf *out; /* NULL for JSON */
	struct json parent; /* then, where the next part goes */
	const char *key;
	struct value_style style;
	struct bytes object;
	unsigned int depth, nr_parts;
	struct value_marks marks;
};

/* Some bits of the object. */
struct bit_range {
	uint64_t start, bits;
	uint64_t block; /* the byte at which what they lead to is recorded */
};

static void put_missing(struct formatter *formatter, enum unavailable reason)
{
	formatter->marks.missing = formatter->marks.missing ?: reason;
	if (!formatter->out)
		json__null(formatter->parent, formatter->key);
	else
		strbuf__printf(formatter->out, "<%s>", unavailable__name(reason));
}

static void put_string(const struct formatter *formatter, const char *text, size_t len, char quote)
{
	struct strbuf *out = formatter->out;
	size_t written = 0;

	if (!formatter->out) {
		json__string_len(formatter->parent, formatter->key, text, len);
		return;
	}
	strbuf__putc(out, quote);
	for (size_t i = 0; i < len; i++) {
		if (text[i] != quote && text[i] != '\\' && text[i] != '\n')
			continue;
		text__escape(out, text + written, i - written);
		strbuf__printf(out, "\\%c", text[i] == '\n' ? 'n' : text[i]);
		written = i + 1;
	}
	text__escape(out, text + written, len - written);
	strbuf__putc(out, quote);
}

static void put_name(const struct formatter *formatter, const char *name)
{
	if (!formatter->out)
		json__string(formatter->parent, formatter->key, name);
	else
		text__escape(formatter->out, name, strlen(name));
}

static void put_hex(const struct formatter *formatter, uint64_t number)
{
	if (formatter->out)
		strbuf__printf(formatter->out, "0x%" PRIx64, number);
	else
		json__hex(formatter->parent, formatter->key, number);
}

static void put_digits(const struct formatter *formatter, const char *digits)
{
	if (formatter->out)
		strbuf__puts(formatter->out, digits);
	else
		json__verbatim(formatter->parent, formatter->key, digits);
}

/* Starts a record or an array, and gives what put_end() needs. */
static struct json put_start(struct formatter *formatter, char bracket)
{
	struct json outer = formatter->parent;

	if (formatter->out)
		strbuf__putc(formatter->out, bracket);
	else
		formatter->parent =
			(bracket == '{' ? json__object : json__array)(outer, formatter->key);
	return outer;
}

static void put_end(struct formatter *formatter, char bracket, struct json outer)
{
	if (formatter->out)
		strbuf__putc(formatter->out, bracket);
	formatter->parent = outer;
}

/* Comes before each member, and with a NULL @name before each element. */
static void put_label(struct formatter *formatter, size_t index, const char *name)
{
	formatter->key = name;
	if (formatter->out && index)
		strbuf__puts(formatter->out, ", ");
	if (formatter->out && name) {
		put_name(formatter, name);
		strbuf__putc(formatter->out, '=');
	}
}

static bool formatter__has(const struct formatter *formatter, struct bit_range at)
{
	struct value_format format = formatter->style.format;
	uint64_t size = formatter->object.size * 8;

	if (at.start > size || at.bits > size - at.start)
		return false;
	return (!format.count && at.start >= format.size * UINT64_C(8)) ||
	       expr__has_bits(formatter->style.value, at.start, at.bits);
}

static unsigned __int128 formatter__read(const struct formatter *formatter, struct bit_range at)
{
	unsigned __int128 number = 0;
	unsigned int bits = MIN(at.bits, 128);

	memcpy(&number, formatter->object.data + at.start / 8,
	       MIN((at.start % 8 + bits + 7) / 8, 16));
	number >>= at.start % 8;
	return bits < 128 ? number & (((unsigned __int128)1 << bits) - 1) : number;
}

static void put_wide_decimal(const struct formatter *formatter, unsigned __int128 number,
			     bool is_signed)
{
	bool is_negative = is_signed && (__int128)number < 0;
	char digits[48] = "", *first = digits + sizeof(digits) - 1;

	number = is_negative ? -number : number;
	do
		*--first = (char)('0' + (int)(number % 10));
	while (number /= 10);
	if (is_negative)
		*--first = '-';
	put_digits(formatter, first);
}

/* @type, which may be NULL, gives names to the number. */
static void put_integer(const struct formatter *formatter, struct bit_range at, bool is_signed,
			const struct type *type)
{
	unsigned __int128 bits = formatter__read(formatter, at);
	uint64_t number = is_signed ? (uint64_t)sign_extend(bits, at.bits) : (uint64_t)bits;
	const char *name = NULL;

	if (type && formatter->out && type->kind == TYPE_ENUM)
		name = type__enumerator_name(type, number);
	if (type && formatter->out && type->kind == TYPE_BOOL && number <= 1)
		name = number ? "true" : "false";
	if (name)
		put_name(formatter, name);
	else if (at.bits > 64)
		put_wide_decimal(formatter, bits, is_signed);
	else if (formatter->out && is_signed)
		strbuf__put_int(formatter->out, (int64_t)number);
	else if (formatter->out)
		strbuf__put_uint(formatter->out, number);
	else if (is_signed)
		json__int(formatter->parent, formatter->key, (int64_t)number);
	else
		json__uint(formatter->parent, formatter->key, number);
}

static long double rounded(long double number, uint64_t bits)
{
	if (bits == 32)
		return (float)number;
	return bits == 64 ? (double)number : number;
}

/* With the fewest digits that give the same number back. A format unknown here shows its bits. */
static void put_float(const struct formatter *formatter, struct bit_range at,
		      const struct type *type)
{
	bool is_long_double = type && type->name && ends_with(type->name, "long double");
	unsigned __int128 raw = formatter__read(formatter, at);
	union {
		unsigned __int128 raw;
		float narrow;
		double normal;
		long double wide;
	} as = { raw };
	long double number = at.bits == 32 ? as.narrow : at.bits == 64 ? as.normal : as.wide;
	char text[64];

	if (!is_plain_float(type, at.bits / 8) && !is_long_double) {
		snprintf(text, sizeof(text), "0x%" PRIx64 "%016" PRIx64, (uint64_t)(raw >> 64),
			 (uint64_t)raw);
		put_name(formatter, text);
	} else if (!isfinite(number)) {
		put_name(formatter, isnan(number) ? "nan" : number > 0 ? "inf" : "-inf");
	} else {
		for (int digits = FLT_DIG; digits <= LDBL_DECIMAL_DIG; digits++) {
			snprintf(text, sizeof(text), "%.*Lg", digits, number);
			if (rounded(strtold(text, NULL), at.bits) == number)
				break;
		}
		if (!strpbrk(text, ".e"))
			memcpy(text + strlen(text), ".0", sizeof(".0"));
		put_digits(formatter, text);
	}
}

static void put_typed(struct formatter *formatter, const struct type *type, struct bit_range at);

static bool formatter__is_spent(const struct formatter *formatter)
{
	return formatter->depth > MAX_DEPTH || formatter->nr_parts > MAX_PARTS;
}

/* Those of bases and anonymous records count as the record's own, as they do in the source. */
static void put_members(struct formatter *formatter, const struct type *record,
			struct bit_range whole, size_t *nr_shown)
{
	formatter->depth++;
	array__for_each(member, record->members, record->nr_members) {
		struct bit_range at = { whole.start + member->bit_offset,
					member->bit_size ?: member->type->size * 8, whole.block };
		/* A base that has a view has no members to give. */
		const char *name = member->name ?:
					   member->type->view && !member->is_virtual ?
					   member->type->name :
					   NULL;

		whole.block += member->is_virtual ? 0 : member->type->followed.size;
		formatter->nr_parts++;
		if (formatter__is_spent(formatter))
			break;
		if (!name && !member->is_virtual && member->type->kind == TYPE_RECORD)
			put_members(formatter, member->type, at, nr_shown);
		if (!name)
			continue;
		put_label(formatter, (*nr_shown)++, record->view ? NULL : name);
		put_typed(formatter, member->type, at);
	}
	formatter->depth--;
}

static void put_cut(struct formatter *formatter)
{
	formatter->marks.is_cut = true;
	if (formatter->out)
		strbuf__puts(formatter->out, "...");
}

/* @at is that of the first. */
static void put_elements(struct formatter *formatter, const struct type *element, uint64_t count,
			 struct bit_range at)
{
	struct json outer = put_start(formatter, '[');
	uint64_t i = 0;

	formatter->depth++;
	for (; i < count && !formatter__is_spent(formatter); i++) {
		formatter->nr_parts++;
		put_label(formatter, i, NULL);
		put_typed(formatter, element, at);
		at.start += at.bits;
		at.block += element->followed.size;
	}
	put_end(formatter, ']', outer);
	formatter->depth--;
	if (i < count)
		put_cut(formatter);
}

static void put_array(struct formatter *formatter, const struct type *type, struct bit_range at)
{
	const struct type *element = type->target;
	uint64_t bits = element ? element->size * 8 : 0;

	if (bits == 8 && type__is_letter(element) && formatter__has(formatter, at)) {
		const char *text = (const char *)formatter->object.data + at.start / 8;

		put_string(formatter, text, strnlen(text, at.bits / 8), '"');
		return;
	}
	put_elements(formatter, element, bits ? type->count : 0,
		     (struct bit_range){ at.start, bits, at.block });
}

/* These put the reason, and give false, for what is missing. */
static bool formatter__get_field(struct formatter *formatter, struct bit_range at,
				 struct field field, uint64_t *ret)
{
	struct bit_range own = { at.start + field.bit_offset, field.bits, 0 };

	if (field.bits && !formatter__has(formatter, own)) {
		put_missing(formatter, UNAVAIL_OPTIMIZED_OUT);
		return false;
	}
	if (field.bits)
		*ret = formatter__read(formatter, own);
	return true;
}

static bool formatter__get_block(struct formatter *formatter, const struct view *view,
				 struct bit_range *at)
{
	uint64_t end = at->block + view__block_size(view);

	if (end > formatter->object.size || formatter->object.data[at->block]) {
		put_missing(formatter,
			    end > formatter->object.size ? UNAVAIL_NEEDS_BPF : UNAVAIL_FAULT);
		return false;
	}
	*at = (struct bit_range){ (at->block + BLOCK_HEADER_SIZE) * 8, at->bits, end };
	return true;
}

/* Moves @at to the inner object, or to the first of them. */
static bool formatter__enter_view(struct formatter *formatter, const struct view *view,
				  struct bit_range *at)
{
	at->bits = view->inner->size * 8;
	if (view->pointer.bits)
		return formatter__get_block(formatter, view, at);
	at->start += view->offset * 8;
	return true;
}

static void put_one(struct formatter *formatter, const struct view *view, struct bit_range at)
{
	uint64_t pointer = 1;

	if (!formatter__get_field(formatter, at, view->pointer, &pointer))
		return;
	if (!pointer && view->kind == VIEW_COUNT) {
		put_digits(formatter, "0");
	} else if (view->pointer.bits && (!pointer || !view->capacity)) {
		put_hex(formatter, pointer);
		if (pointer)
			put_cut(formatter);
	} else if (formatter__enter_view(formatter, view, &at)) {
		put_typed(formatter, view->inner, at);
	}
}

static void put_sequence(struct formatter *formatter, const struct view *view, struct bit_range at)
{
	uint64_t length = view->fixed_length, pointer = 0, count;

	if (!formatter__get_field(formatter, at, view->length, &length) ||
	    ((length || view->length_is_end) &&
	     !formatter__get_field(formatter, at, view->pointer, &pointer)))
		return;
	length -= view->length_is_end ? pointer : 0;
	if (length > INT64_MAX || (!view->pointer.bits && length > view->fixed_length))
		return put_missing(formatter, UNAVAIL_OUT_OF_RANGE);
	length /= view->length_is_end ? MAX(view->inner->size, 1) : 1;
	count = MIN(length, view->capacity);
	if (count && !formatter__enter_view(formatter, view, &at))
		return;
	if (view->kind != VIEW_TEXT)
		put_elements(formatter, view->inner, count, at);
	else if (count && !formatter__has(formatter, (struct bit_range){ at.start, count * 8, 0 }))
		put_missing(formatter, UNAVAIL_OPTIMIZED_OUT);
	else
		put_string(formatter,
			   count ? (const char *)formatter->object.data + at.start / 8 : "", count,
			   '"');
	if (count < length)
		put_cut(formatter);
}

/* An object of one member. @put writes its value. */
static void put_labelled(struct formatter *formatter, const char *name, const struct view *view,
			 struct bit_range at,
			 void (*put)(struct formatter *, const struct view *, struct bit_range))
{
	struct json outer = put_start(formatter, '{');

	put_label(formatter, 0, name);
	put(formatter, view, at);
	put_end(formatter, '}', outer);
}

static void put_alternative(struct formatter *formatter, const struct alternative *chosen,
			    struct bit_range at)
{
	struct json outer;

	if (!chosen->type)
		return chosen->name ? put_name(formatter, chosen->name) :
				      put_missing(formatter, UNAVAIL_EMPTY);
	if (!chosen->name)
		return put_typed(formatter, chosen->type, at);
	outer = put_start(formatter, '{');
	put_label(formatter, 0, chosen->name);
	put_typed(formatter, chosen->type, at);
	put_end(formatter, '}', outer);
}

static void put_choice(struct formatter *formatter, const struct view *view, struct bit_range at)
{
	struct bit_range block = { .bits = 64, .block = at.block };
	const struct alternative *chosen;
	char address[24];
	uint64_t tag = 0;

	if (!formatter__get_field(formatter, at, view->tag, &tag))
		return;
	if (view->kind == VIEW_DYNAMIC && tag) {
		if (!formatter__get_block(formatter, view, &block))
			return;
		tag = formatter__read(formatter, block);
		at.block = block.block;
	}
	chosen = view__choose(view, tag);
	if (chosen)
		return put_alternative(formatter, chosen, at);
	if (view->kind != VIEW_DYNAMIC)
		return put_missing(formatter, UNAVAIL_OUT_OF_RANGE);
	snprintf(address, sizeof(address), "0x%" PRIx64, tag);
	put_labelled(formatter, type__enumerator_name(view->inner, tag) ?: address,
		     &(struct view){ VIEW_ONE, .pointer = view->pointer }, at, put_one);
}

static void put_view(struct formatter *formatter, const struct type *type, struct bit_range at)
{
	const struct view *view = type->view;
	size_t nr_shown = 0;
	struct json outer;

	formatter->nr_parts++;
	switch (view->kind) {
	case VIEW_ONE:
		return put_one(formatter, view, at);
	case VIEW_SEQUENCE:
	case VIEW_TEXT:
		return put_sequence(formatter, view, at);
	case VIEW_COUNT:
		return put_labelled(formatter, "len", view, at, put_one);
	case VIEW_CHOICE:
	case VIEW_DYNAMIC:
		return put_choice(formatter, view, at);
	case VIEW_TUPLE:
		outer = put_start(formatter, '[');
		put_members(formatter, type, at, &nr_shown);
		return put_end(formatter, ']', outer);
	}
}

static void put_typed(struct formatter *formatter, const struct type *type, struct bit_range at)
{
	size_t nr_shown = 0;

	if (formatter__is_spent(formatter)) {
		put_missing(formatter, UNAVAIL_TOO_LARGE);
	} else if (type->view) {
		put_view(formatter, type, at);
	} else if (type->kind == TYPE_VOID || type__is_unshowable(type)) {
		put_missing(formatter, UNAVAIL_UNKNOWN_TYPE);
	} else if (type->kind == TYPE_RECORD) {
		struct json outer = put_start(formatter, '{');

		put_members(formatter, type, at, &nr_shown);
		put_end(formatter, '}', outer);
	} else if (type->kind == TYPE_ARRAY) {
		put_array(formatter, type, at);
	} else if (!at.bits || !formatter__has(formatter, at)) {
		put_missing(formatter, UNAVAIL_OPTIMIZED_OUT);
	} else if (type->kind == TYPE_FLOAT) {
		put_float(formatter, at, type);
	} else if (type->kind == TYPE_POINTER) {
		put_hex(formatter, formatter__read(formatter, at));
	} else {
		put_integer(formatter, at, type->is_signed, type);
	}
}

static void put_number(const struct formatter *formatter, const struct type *type,
		       struct bit_range at)
{
	struct value_style style = formatter->style;
	bool is_hex = style.format.kind == FORMAT_HEX && at.bits <= 64;
	bool is_pointer = style.is_pointer || (type && type->kind == TYPE_POINTER);

	if (is_hex && (is_pointer || (formatter->out && (style.as_cast || !type))))
		put_hex(formatter, formatter__read(formatter, at));
	else
		put_integer(formatter, at, value_style__is_signed(style),
			    style.as_cast ? NULL : type);
}

/* The bytes in hex, with @separator between them. */
static void put_bytes(const struct formatter *formatter, struct bytes bytes, const char *separator)
{
	SCOPED(strbuf) struct strbuf text = {};

	array__for_each(byte, bytes.data, bytes.size)
		strbuf__printf(&text, "%s%02x", text.len ? separator : "", *byte);
	put_name(formatter, strbuf__text(&text));
}

static void put_ip(const struct formatter *formatter, struct bytes bytes)
{
	char text[INET6_ADDRSTRLEN];
	struct in6_addr address = {};

	memcpy(&address, bytes.data, MIN(bytes.size, sizeof(address)));
	put_name(formatter, inet_ntop(bytes.size == sizeof(address) ? AF_INET6 : AF_INET, &address,
				      text, sizeof(text)));
}

static void put_errno(const struct formatter *formatter, const struct type *type,
		      struct bit_range at)
{
	int64_t number = sign_extend(formatter__read(formatter, at), at.bits);
	const char *name = errno_name(number < 0 ? -(uint64_t)number : (uint64_t)number);
	char text[32];

	if (name)
		snprintf(text, sizeof(text), "%s%s", number < 0 ? "-" : "", name);
	else
		snprintf(text, sizeof(text),
			 type && type->kind == TYPE_POINTER ? "%#" PRIx64 : "%" PRId64, number);
	put_name(formatter, text);
}

/* One element, as the argument's format says. */
static void put_formatted(struct formatter *formatter, const struct type *type, struct bit_range at)
{
	enum format_kind kind = formatter->style.format.kind;

	if (type && (kind == FORMAT_RECORD ||
		     (type->view && type->kind == TYPE_ENUM && !formatter->style.as_cast)))
		put_typed(formatter, type, at);
	else if (!at.bits || !formatter__has(formatter, at))
		put_missing(formatter, UNAVAIL_OPTIMIZED_OUT);
	else if (kind == FORMAT_FLOAT)
		put_float(formatter, at, type);
	else if (kind == FORMAT_CHAR)
		put_string(formatter, (const char *)formatter->object.data + at.start / 8, 1, '\'');
	else if (kind == FORMAT_IP)
		put_ip(formatter, formatter->object);
	else if (kind == FORMAT_MAC)
		put_bytes(formatter, formatter->object, ":");
	else if (kind == FORMAT_ERRNO)
		put_errno(formatter, type, at);
	else if (formatter->style.symbol)
		put_name(formatter, formatter->style.symbol);
	else if (kind == FORMAT_SYMBOL || kind == FORMAT_SYMSTR)
		put_hex(formatter, formatter__read(formatter, at));
	else
		put_number(formatter, type, at);
}

static void put_string_value(struct formatter *formatter, const struct hit_value *value)
{
	if (value->unavailable)
		put_missing(formatter, value->unavailable);
	else if (formatter->style.format.kind == FORMAT_BYTES)
		put_bytes(formatter, value->data, "");
	else
		put_string(formatter, (const char *)value->data.data, value->data.size, '"');
	if (value->truncated)
		put_cut(formatter);
}

static struct value_marks put_value(struct formatter *formatter, const struct hit_value *value)
{
	struct value_format format = formatter->style.format;
	const struct type *type = formatter->style.type;
	uint64_t bits = (uint64_t)format.size * 8;

	if (value->unavailable) {
		put_missing(formatter, value->unavailable);
	} else if (!format.count &&
		   (value_format__is_text(format) || format.kind == FORMAT_BYTES)) {
		put_string_value(formatter, value);
	} else if (!format.count) {
		put_formatted(formatter, type,
			      (struct bit_range){ 0, bits, first_block(format.size) });
	} else {
		struct json outer = put_start(formatter, '[');

		type = type && type->kind == TYPE_ARRAY && !formatter->style.as_cast ?
			       type->target :
			       NULL;
		for (uint32_t i = 0; i < format.count; i++) {
			put_label(formatter, i, NULL);
			if (value->items)
				put_string_value(formatter, &value->items[i]);
			else
				put_formatted(formatter, type,
					      (struct bit_range){ i * bits, bits, 0 });
		}
		put_end(formatter, ']', outer);
	}
	return formatter->marks;
}

struct value_marks hit_value__format(const struct hit_value *value, struct value_style style,
				     struct strbuf *out)
{
	return put_value(&(struct formatter){ .out = out, .style = style, .object = value->data },
			 value);
}

struct value_marks hit_value__write_json(const struct hit_value *value, struct value_style style,
					 struct json parent, const char *key)
{
	return put_value(
		&(struct formatter){
			.parent = parent, .key = key, .style = style, .object = value->data },
		value);
}

bool type__is_plain_number(const struct type *type)
{
	return is_integer_size(type->size) && type->kind != TYPE_FLOAT &&
	       type->kind <= TYPE_POINTER;
}

struct value_style type__plain_style(const struct type *type)
{
	return (struct value_style){ type,
				     { type->is_signed ? FORMAT_SIGNED : FORMAT_HEX, type->size,
				       0 },
				     .is_pointer = type->kind == TYPE_POINTER };
}

bool value_style__is_signed(struct value_style style)
{
	return style.format.kind == FORMAT_SIGNED || style.format.kind == FORMAT_ERRNO ||
	       (style.format.kind == FORMAT_HEX && style.type && style.type->kind == TYPE_ENUM &&
		style.type->is_signed);
}
