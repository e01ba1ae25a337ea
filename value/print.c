#include "value/print.h"

#include <arpa/inet.h>
#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>

#include "lib/errno-name.h"
#include "lib/text.h"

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
	enum unavailable missing; /* why the first missing part is */
};

/* Some bits of the object. */
struct bit_range {
	uint64_t start, bits;
};

static void put_missing(struct formatter *formatter, enum unavailable reason)
{
	formatter->missing = formatter->missing ?: reason;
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
	const struct expr *value = formatter->style.value;
	uint64_t size = formatter->object.size * 8, start = 0;

	if (at.start > size || at.bits > size - at.start)
		return false;
	if (!value || value->kind != EXPR_PIECES)
		return true;
	array__for_each(piece, value->pieces.items, value->pieces.len) {
		if (!piece->value && start < at.start + at.bits && at.start < start + piece->bits)
			return false;
		start += piece->bits;
	}
	return at.start + at.bits <= start;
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

static void put_decimal(const struct formatter *formatter, unsigned __int128 number, bool is_signed)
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
	else
		put_decimal(formatter,
			    is_signed && at.bits <= 64 ? (__int128)(int64_t)number : (__int128)bits,
			    is_signed);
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
	bool is_long_double = type && type->name && !strcmp(type->name, "long double");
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
static void put_members(struct formatter *formatter, const struct type *record, uint64_t start,
			size_t *nr_shown)
{
	formatter->depth++;
	array__for_each(member, record->members, record->nr_members) {
		struct bit_range at = { start + member->bit_offset,
					member->bit_size ?: member->type->size * 8 };

		formatter->nr_parts++;
		if (formatter__is_spent(formatter))
			break;
		if (!member->name && !member->is_virtual && member->type->kind == TYPE_RECORD)
			put_members(formatter, member->type, at.start, nr_shown);
		if (!member->name)
			continue;
		put_label(formatter, (*nr_shown)++, member->name);
		put_typed(formatter, member->type, at);
	}
	formatter->depth--;
}

static void put_array(struct formatter *formatter, const struct type *type, struct bit_range at)
{
	const struct type *element = type->target;
	uint64_t bits = element ? element->size * 8 : 0;
	struct json outer;

	if (bits == 8 && element->is_char && element->name && !strstr(element->name, "signed") &&
	    strstr(element->name, "char") && formatter__has(formatter, at)) {
		const char *text = (const char *)formatter->object.data + at.start / 8;

		put_string(formatter, text, strnlen(text, at.bits / 8), '"');
		return;
	}
	formatter->depth++;
	outer = put_start(formatter, '[');
	for (uint64_t i = 0; bits && i < type->count && !formatter__is_spent(formatter); i++) {
		formatter->nr_parts++;
		put_label(formatter, i, NULL);
		put_typed(formatter, element, (struct bit_range){ at.start + i * bits, bits });
	}
	put_end(formatter, ']', outer);
	formatter->depth--;
}

static void put_typed(struct formatter *formatter, const struct type *type, struct bit_range at)
{
	size_t nr_shown = 0;

	if (formatter__is_spent(formatter)) {
		put_missing(formatter, UNAVAIL_TOO_LARGE);
	} else if (type->kind == TYPE_VOID || type__is_unshowable(type)) {
		put_missing(formatter, UNAVAIL_UNKNOWN_TYPE);
	} else if (type->kind == TYPE_RECORD) {
		struct json outer = put_start(formatter, '{');

		put_members(formatter, type, at.start, &nr_shown);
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

	if (kind == FORMAT_RECORD && type)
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
	if (value->truncated && formatter->out)
		strbuf__puts(formatter->out, "...");
}

static enum unavailable put_value(struct formatter formatter, const struct hit_value *value)
{
	struct value_style style = formatter.style;
	struct value_format format = style.format;
	const struct type *type = style.type;
	uint64_t bits = (uint64_t)format.size * 8;

	if (value->unavailable) {
		put_missing(&formatter, value->unavailable);
	} else if (!format.count &&
		   (value_format__is_text(format) || format.kind == FORMAT_BYTES)) {
		put_string_value(&formatter, value);
	} else if (!format.count) {
		put_formatted(&formatter, type, (struct bit_range){ 0, bits });
	} else {
		struct json outer = put_start(&formatter, '[');

		type = type && type->kind == TYPE_ARRAY && !style.as_cast ? type->target : NULL;
		for (uint32_t i = 0; i < format.count; i++) {
			put_label(&formatter, i, NULL);
			if (value->items)
				put_string_value(&formatter, &value->items[i]);
			else
				put_formatted(&formatter, type,
					      (struct bit_range){ i * bits, bits });
		}
		put_end(&formatter, ']', outer);
	}
	return formatter.missing;
}

enum unavailable hit_value__format(const struct hit_value *value, struct value_style style,
				   struct strbuf *out)
{
	return put_value((struct formatter){ .out = out, .style = style, .object = value->data },
			 value);
}

enum unavailable hit_value__write_json(const struct hit_value *value, struct value_style style,
				       struct json parent, const char *key)
{
	return put_value(
		(struct formatter){
			.parent = parent, .key = key, .style = style, .object = value->data },
		value);
}

bool value_style__is_signed(struct value_style style)
{
	return style.format.kind == FORMAT_SIGNED || style.format.kind == FORMAT_ERRNO ||
	       (style.format.kind == FORMAT_HEX && style.type && style.type->kind == TYPE_ENUM &&
		style.type->is_signed);
}
