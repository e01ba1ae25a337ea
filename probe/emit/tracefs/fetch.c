/* One value as a tracefs fetch: exact, or not at all. */
#include <inttypes.h>
#include <string.h>

#include "probe/emit/tracefs/tracefs.h"

/* The kernel compiles a fetch to 16 steps at most, the last of which ends it. */
#define MAX_STEPS 15

struct fetch_writer {
	const struct plan_binary *binary;
	const struct plan_site *site;
	struct strbuf text;
	unsigned int steps;
};

/* Some bits of a number, counted from the least significant. */
struct slice {
	const struct expr *source;
	unsigned int offset, width;
	bool is_signed; /* how they extend to 64 bits */
};

bool tracefs__is_word(const char *word)
{
	/* To the kernel's isspace(), 0xa0 is a blank even inside a UTF-8 character. */
	for (const uint8_t *c = (const uint8_t *)word; *c; c++) {
		if (*c <= ' ' || *c == '#' || *c == 0x7f || *c == 0xa0)
			return false;
	}
	return *word;
}

bool tracefs__is_symbol(const char *name)
{
	return name && tracefs__is_word(name) && !strpbrk(name, "+-:%/()=;'\"") &&
	       (*name < '0' || *name > '9');
}

static enum unavailable write_value(struct fetch_writer *writer, const struct expr *value);

/* The memory at a link-time address. */
static enum unavailable write_global(struct fetch_writer *writer, const struct expr *addr,
				     int64_t offset)
{
	const struct plan_site *site = writer->site;
	struct anchor anchor = addr->addr.anchor;

	/* "@+OFFSET" would be shorter, but most kernels add its offset twice. */
	if (writer->binary->kind == DSO_USER) {
		const struct arch *arch = writer->binary->arch;
		int64_t distance = (int64_t)(addr->addr.addr.v + offset - site->addr.v);

		if (site->is_return_probe || distance != (int32_t)distance)
			return UNAVAIL_NEEDS_BPF;
		strbuf__printf(&writer->text, "%+" PRId64 "(%%%s)", distance,
			       arch__reg(arch, arch->pc)->name);
		writer->steps += 2;
		return UNAVAIL_NONE;
	}
	if (!tracefs__is_symbol(anchor.symbol))
		return UNAVAIL_NEEDS_BPF;
	strbuf__printf(&writer->text, "@%s", anchor.symbol);
	if (anchor.offset + offset)
		strbuf__printf(&writer->text, "%+" PRId64, (int64_t)(anchor.offset + offset));
	writer->steps += 3;
	return UNAVAIL_NONE;
}

/* The memory at @address + @offset. */
static enum unavailable write_memory(struct fetch_writer *writer, const struct expr *address,
				     uint64_t offset, bool user)
{
	int64_t added;
	const struct expr *base = expr__split_offset(address, &added);
	int64_t total = (int64_t)(offset + added);
	enum unavailable missing;

	user &= writer->binary->kind != DSO_USER;
	if (base->kind == EXPR_ADDR)
		return user ? UNAVAIL_NEEDS_BPF : write_global(writer, base, total);
	if (base->kind == EXPR_CONST) {
		strbuf__printf(&writer->text, user ? "+u0(\\0x%" PRIx64 ")" : "@0x%" PRIx64,
			       base->constant + total);
		writer->steps += 2;
		return UNAVAIL_NONE;
	}
	/* The kernel cuts an offset to 32 bits without a word. */
	if (total != (int32_t)total)
		return UNAVAIL_NEEDS_BPF;
	strbuf__printf(&writer->text, "%c%s%" PRId64 "(", total < 0 ? '-' : '+', user ? "u" : "",
		       total < 0 ? -total : total);
	writer->steps++;
	missing = write_value(writer, base);
	strbuf__putc(&writer->text, ')');
	return missing;
}

static enum unavailable write_register(struct fetch_writer *writer, unsigned int number)
{
	const struct arch *arch = writer->binary->arch;
	const struct arch_reg *reg = arch__reg(arch, number);

	if (!reg)
		return UNAVAIL_VECTOR_REGISTER;
	/* A kprobe sees the instruction pointer after its breakpoint. */
	if (number == arch->pc && writer->binary->kind != DSO_USER)
		return UNAVAIL_NEEDS_BPF;
	if (writer->site->is_return_probe && number == arch->return_reg)
		strbuf__puts(&writer->text, "$retval");
	else
		strbuf__printf(&writer->text, "%%%s", reg->name);
	writer->steps++;
	return UNAVAIL_NONE;
}

/* All 64 bits of @value. */
static enum unavailable write_value(struct fetch_writer *writer, const struct expr *value)
{
	switch (value->kind) {
	case EXPR_REG:
		return write_register(writer, value->reg);
	case EXPR_LOAD:
		/* Every load but the outermost reads a whole word. */
		if (value->load.size != 8)
			return UNAVAIL_NEEDS_BPF;
		return write_memory(writer, value->load.base, value->load.offset, value->load.user);
	case EXPR_CONST: /* the callers spell these to suit the type */
	case EXPR_ADDR:	 /* known only at run time, and @sym would read it */
	case EXPR_ARITH: /* +8(%di) would read memory, not add 8 */
	case EXPR_TLS:
	case EXPR_BITS:
	case EXPR_COND:
	case EXPR_PIECES:
	case EXPR_ENTRY:
	case EXPR_FAIL:
	case EXPR_TASK:
	case EXPR_FIRST_ROUND:
	case EXPR_COMM:
	case EXPR_TEXT:
		break;
	}
	return UNAVAIL_NEEDS_BPF;
}

/* Narrows @slice to @width of its bits from @offset. Fails if these include copies of a sign. */
static bool slice__narrow(struct slice *slice, uint64_t offset, unsigned int width, bool is_signed)
{
	if (offset >= slice->width)
		return false;
	if (offset + width <= slice->width) {
		slice->width = width;
		slice->is_signed = is_signed;
	} else if (!slice->is_signed || is_signed) {
		slice->width -= offset;
	} else {
		return false;
	}
	slice->offset += offset;
	return true;
}

static bool slice__of(const struct expr *expr, struct slice *ret)
{
	*ret = (struct slice){ .source = expr, .width = 64 };
	if (expr->kind == EXPR_LOAD)
		ret->width = MIN(expr->load.size, 8) * 8;
	if (expr->kind == EXPR_BITS)
		return slice__of(expr->bits.from, ret) &&
		       slice__narrow(ret, expr->bits.offset, expr->bits.width,
				     expr->bits.is_signed);
	return ret->width;
}

/* The fewest bytes that hold @slice and that one access can read without leaving its source. */
static bool slice__container(const struct slice *slice, unsigned int *first, unsigned int *size)
{
	bool in_memory = slice->source->kind == EXPR_LOAD;
	unsigned int limit = in_memory ? MIN(slice->source->load.size, 8) : 8;

	for (*size = 1; *size <= limit; *size *= 2) {
		*first = in_memory ? MIN(slice->offset / 8, limit - *size) : 0;
		if (slice->offset + slice->width <= (*first + *size) * 8)
			return true;
	}
	return false;
}

static void write_type(struct fetch_writer *writer, struct value_format format)
{
	strbuf__putc(&writer->text, ':');
	value_format__print(format, &writer->text);
}

/* Writes @slice, which *format shows all of, and sets *format to the field's type. */
static enum unavailable write_slice(struct fetch_writer *writer, struct slice slice,
				    struct value_format *format)
{
	const struct expr *source = slice.source;
	bool is_integer = format->kind == FORMAT_SIGNED || format->kind == FORMAT_UNSIGNED ||
			  format->kind == FORMAT_HEX;
	bool shows_sign = format->kind == FORMAT_SIGNED;
	unsigned int first, size;
	enum unavailable missing;

	if (slice.width < format->size * 8) {
		if (!is_integer || (slice.is_signed && !shows_sign))
			return UNAVAIL_NEEDS_BPF;
		shows_sign = slice.is_signed;
	}
	if (!slice__container(&slice, &first, &size))
		return UNAVAIL_NEEDS_BPF;
	if (source->kind == EXPR_LOAD)
		missing = write_memory(writer, source->load.base,
				       (uint64_t)source->load.offset + first, source->load.user);
	else
		missing = write_value(writer, source);
	format->size = size;
	if (format->kind == FORMAT_SIGNED && !shows_sign)
		format->kind = FORMAT_UNSIGNED;
	if (slice.width == size * 8) {
		write_type(writer, *format);
		return missing;
	}
	/* The kernel's bitfields are unsigned. */
	if (shows_sign || !is_integer)
		return UNAVAIL_NEEDS_BPF;
	format->kind = FORMAT_UNSIGNED;
	strbuf__printf(&writer->text, ":b%u@%u/%u", slice.width, slice.offset - first * 8,
		       size * 8);
	writer->steps++;
	return missing;
}

static void write_immediate(struct fetch_writer *writer, uint64_t number,
			    struct value_format format)
{
	unsigned int bits = format.size * 8;
	int64_t as_signed = sign_extend(number, bits);

	if (bits < 64)
		number &= (1ULL << bits) - 1;
	if (format.kind == FORMAT_SIGNED)
		strbuf__printf(&writer->text, "\\%" PRId64, as_signed);
	else
		strbuf__printf(&writer->text, number >> 32 ? "\\0x%" PRIx64 : "\\%" PRIu64, number);
	write_type(writer, format);
}

static enum unavailable write_number(struct fetch_writer *writer, const struct expr *value,
				     struct value_format *format)
{
	struct slice slice;

	if (!is_integer_size(format->size))
		return UNAVAIL_NEEDS_BPF;
	/* symstr takes neither an immediate nor user memory. */
	if (format->kind == FORMAT_SYMSTR &&
	    (value->kind == EXPR_CONST || (value->kind == EXPR_LOAD && value->load.user)))
		return UNAVAIL_NEEDS_BPF;
	writer->steps++; /* the store, which only an outermost load can take on itself */
	if (value->kind == EXPR_CONST) {
		write_immediate(writer, value->constant, *format);
		return UNAVAIL_NONE;
	}
	if (!slice__of(value, &slice))
		return UNAVAIL_NEEDS_BPF;
	slice.width = MIN(slice.width, format->size * 8);
	if (slice.source->kind == EXPR_LOAD && format->kind != FORMAT_SYMSTR)
		writer->steps--;
	return write_slice(writer, slice, format);
}

static enum unavailable write_string(struct fetch_writer *writer, const struct expr *value,
				     struct value_format *format)
{
	enum unavailable missing = UNAVAIL_NONE;

	if (value->kind == EXPR_COMM) {
		format->kind = FORMAT_STRING;
		strbuf__puts(&writer->text, "$comm");
	} else if (value->kind == EXPR_TEXT) {
		/* A uprobe looks for the kernel's copy of the text in user memory, and faults. */
		if (writer->binary->kind == DSO_USER ||
		    (*value->text && (!tracefs__is_word(value->text) || strchr(value->text, ':'))))
			return UNAVAIL_NEEDS_BPF;
		format->kind = FORMAT_STRING;
		strbuf__printf(&writer->text, "\\\"%s\"", value->text);
	} else {
		missing = write_memory(writer, value, 0, false);
	}
	write_type(writer, *format);
	return missing;
}

static enum unavailable write_array(struct fetch_writer *writer, const struct expr *value,
				    struct value_format format)
{
	bool of_strings = value_format__is_string(format);
	uint64_t element = of_strings ? 8 : format.size;
	enum unavailable missing;

	if (format.count > TRACEFS_MAX_ARRAY)
		return UNAVAIL_TOO_LONG;
	if (value->kind != EXPR_LOAD || !is_integer_size(element) || format.kind == FORMAT_SYMSTR ||
	    value->load.size < element * format.count ||
	    (value->load.user && writer->binary->kind != DSO_USER))
		return UNAVAIL_NEEDS_BPF;
	missing = write_memory(writer, value->load.base, value->load.offset, false);
	writer->steps += of_strings ? 2 : 1;
	write_type(writer, format);
	return missing;
}

static bool has_type(const struct plan_binary *binary, struct value_format format)
{
	if (format.kind == FORMAT_SYMBOL || format.kind == FORMAT_SYMSTR)
		return binary->kind != DSO_USER;
	return format.kind < FORMAT_FLOAT;
}

/* The nearest that tracefs has: the same bytes, shown plainly. */
static struct value_format plain_format(struct value_format format, const struct expr *value)
{
	if (format.kind == FORMAT_ERRNO)
		return (struct value_format){ FORMAT_SIGNED, format.size, 0 };
	if (format.kind == FORMAT_RECORD || !value_format__is_object(format))
		return format;
	if (value->kind != EXPR_LOAD)
		return (struct value_format){ FORMAT_HEX, format.size, 0 };
	return (struct value_format){ format.kind == FORMAT_TEXT ? FORMAT_CHAR :
				      format.kind == FORMAT_IP && format.size == sizeof(uint32_t) ?
								   FORMAT_UNSIGNED :
								   FORMAT_HEX,
				      1, format.size };
}

static enum unavailable fetch_writer__finish(struct fetch_writer *writer, enum unavailable missing,
					     struct value_format recorded,
					     struct tracefs_fetch *ret)
{
	if (!missing && (writer->text.failed || writer->text.len > TRACEFS_MAX_FETCH ||
			 writer->steps > MAX_STEPS))
		missing = UNAVAIL_TOO_LONG;
	if (!missing) {
		memcpy(ret->text, strbuf__text(&writer->text), writer->text.len + 1);
		ret->recorded = recorded;
	}
	strbuf__cleanup(&writer->text);
	return missing;
}

enum unavailable tracefs_fetch__from_expr(const struct plan_binary *binary,
					  const struct plan_site *site, const struct expr *value,
					  struct value_format format, struct tracefs_fetch *ret)
{
	struct fetch_writer writer = { .binary = binary, .site = site };
	enum unavailable missing;

	format = plain_format(format, value);
	if (!has_type(binary, format))
		missing = UNAVAIL_NEEDS_BPF;
	else if (format.count)
		missing = write_array(&writer, value, format);
	else if (value_format__is_string(format))
		missing = write_string(&writer, value, &format);
	else
		missing = write_number(&writer, value, &format);
	return fetch_writer__finish(&writer, missing, format, ret);
}

/* Whether the kernel takes @arg->raw here, and means by it what @arg->value does. */
static bool raw_is_usable(const struct plan_binary *binary, const struct plan_site *site,
			  const struct plan_arg *arg)
{
	const char *raw = arg->raw;

	if (!raw || !tracefs__is_word(raw) || strchr(raw, ':') || !has_type(binary, arg->format))
		return false;
	if (strstr(raw, "@+") && arg->value)
		return false;
	if (strstr(raw, "$retval"))
		return site->is_return_probe;
	return !strstr(raw, "$arg") || binary->kind == DSO_KERNEL;
}

enum unavailable tracefs_fetch__from_arg(const struct plan_binary *binary,
					 const struct plan_site *site, const struct plan_arg *arg,
					 struct tracefs_fetch *ret)
{
	struct fetch_writer writer = { .binary = binary, .site = site };
	enum unavailable missing = arg->unavailable ?: UNAVAIL_UNSUPPORTED;

	if (arg->value)
		missing = tracefs_fetch__from_expr(binary, site, arg->value, arg->format, ret);
	/* The user's spelling is kept, but is no way around a limit that the value runs into. */
	if (!raw_is_usable(binary, site, arg) ||
	    (arg->value && missing && arg->value->kind != EXPR_REG))
		return missing;
	strbuf__puts(&writer.text, arg->raw);
	if (arg->raw_type)
		strbuf__printf(&writer.text, ":%s", arg->raw_type);
	else
		write_type(&writer, arg->format);
	return fetch_writer__finish(&writer, UNAVAIL_NONE, arg->format, ret);
}

bool tracefs__reaches(const struct plan_binary *binary, const struct plan_site *site,
		      const struct plan_arg *arg)
{
	struct plan_arg as_number = *arg;
	struct tracefs_fetch fetch;

	if (arg->format.kind == FORMAT_RECORD)
		return arg->value || arg->unavailable == UNAVAIL_TOO_LARGE;
	if (arg->format.kind == FORMAT_FLOAT)
		as_number.format.kind = FORMAT_HEX;
	return tracefs_fetch__from_arg(binary, site, &as_number, &fetch) == UNAVAIL_NONE;
}

size_t tracefs_fetch__size(const struct tracefs_fetch *fetch)
{
	struct value_format format = fetch->recorded;
	/* A string's field only says where in the record its text is. */
	size_t size =
		value_format__is_string(format) || format.kind == FORMAT_SYMSTR ? 4 : format.size;

	return size * (format.count ?: 1);
}
