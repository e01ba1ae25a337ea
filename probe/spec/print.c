/* A spec as text that parses to the same spec. */
#include <inttypes.h>
#include <string.h>

#include "probe/spec/parser.h"

/* Puts a backslash before each character that is neither part of a name nor in @plain. */
static void put_escaped(const char *text, const char *plain, struct strbuf *out)
{
	for (; *text; text++) {
		if (!is_name_char(*text) && !strchr(plain, *text))
			strbuf__putc(out, '\\');
		strbuf__putc(out, *text);
	}
}

/* Whether @name, with @suffix after it, is read back as that function. */
static bool reads_as_function(const char *name, const char *suffix)
{
	SCOPED(strbuf) struct strbuf text = {};
	SCOPED(probe_spec) struct probe_spec *spec = NULL;
	SCOPED(error) struct error *err = NULL;

	strbuf__printf(&text, "%s%s", name, suffix);
	err = probe_spec__parse(strbuf__text(&text), &spec);
	return !err && spec->point.function && strcmp(spec->point.function, name) == 0 &&
	       !spec->event;
}

static void print_function(const char *name, const char *suffix, struct strbuf *out)
{
	if (reads_as_function(name, suffix)) {
		strbuf__puts(out, name);
		return;
	}
	/* The first backslash keeps it from being read as an address or a marker. */
	if (*name == '0' || *name == 's')
		strbuf__putc(out, '\\');
	put_escaped(name, "", out);
}

void probe_spec__print_function(const char *name, struct strbuf *out)
{
	print_function(name, " x", out);
}

/* A pattern keeps its backslashes, so only a quote that has none needs one. */
static void print_pattern(const char *pattern, struct strbuf *out)
{
	char quote = strchr(pattern, '"') ? '\'' : '"';

	strbuf__printf(out, ";%c", quote);
	for (; *pattern; pattern++) {
		if (*pattern == '\\' && pattern[1])
			strbuf__putc(out, *pattern++);
		else if (*pattern == quote || *pattern == '\\')
			strbuf__putc(out, '\\');
		strbuf__putc(out, *pattern);
	}
	strbuf__putc(out, quote);
}

/* All that follows the function. */
static void print_detail(const struct probe_point *point, struct strbuf *out)
{
	if (point->file && point->function) {
		/* Without a dot or a slash, only an escape tells a file from a symbol version. */
		bool like_version = (is_name_char(*point->file) || strchr(".-", *point->file)) &&
				    !strchr(point->file, '/') &&
				    strpbrk(point->file, "ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789");

		strbuf__puts(out, like_version ? "@\\" : "@");
	}
	if (point->file)
		put_escaped(point->file, "./-*?", out);
	switch (point->kind) {
	case POINT_FUNCTION:
		break;
	case POINT_FUNCTION_LINE:
	case POINT_FILE_LINE:
		strbuf__printf(out, ":%" PRIu32, point->line);
		break;
	case POINT_LABEL:
		strbuf__printf(out, ":%s", point->label);
		break;
	case POINT_PATTERN:
		print_pattern(point->pattern, out);
		break;
	case POINT_OFFSET:
		if (point->size || point->module)
			strbuf__printf(out, "+0x%" PRIx64 "/0x%" PRIx64, point->offset,
				       point->size);
		else
			strbuf__printf(out, "+%" PRIu64, point->offset);
		if (point->module)
			strbuf__printf(out, " [%s]", point->module);
		break;
	case POINT_ADDRESS:
		strbuf__printf(out, "0x%" PRIx64, point->address);
		break;
	case POINT_MARKER:
		strbuf__putc(out, '%');
		if (point->provider)
			strbuf__printf(out, "sdt_%s:", point->provider);
		strbuf__puts(out, point->marker);
		break;
	}
	if (point->at_return)
		strbuf__puts(out, "%return");
	if (point->up)
		strbuf__printf(out, "%%up%" PRIu32, point->up);
}

static void print_raw(const struct raw_fetch *raw, struct strbuf *out)
{
	switch (raw->kind) {
	case RAW_REGISTER:
		return strbuf__printf(out, "%%%s", raw->name);
	case RAW_SYMBOL:
		return strbuf__printf(out, raw->number ? "@%s%+" PRId64 : "@%s", raw->name,
				      raw->number);
	case RAW_ADDRESS:
		return strbuf__printf(out, "@0x%" PRIx64, raw->number);
	case RAW_FILE_OFFSET:
		return strbuf__printf(out, "@+%" PRId64, raw->number);
	case RAW_STACK_POINTER:
		return strbuf__puts(out, "$stack");
	case RAW_STACK_SLOT:
		return strbuf__printf(out, "$stack%" PRId64, raw->number);
	case RAW_ARGUMENT:
		return strbuf__printf(out, "$arg%" PRId64, raw->number);
	case RAW_RETVAL:
		return strbuf__puts(out, "$retval");
	case RAW_COMM:
		return strbuf__puts(out, "$comm");
	case RAW_IMMEDIATE:
		return strbuf__printf(out, "\\%" PRId64, raw->number);
	case RAW_TEXT:
		return strbuf__printf(out, "\\\"%s\"", raw->name);
	case RAW_LOAD:
		strbuf__printf(out, "%c%s%" PRId64 "(", raw->number < 0 ? '-' : '+',
			       raw->user ? "u" : "", imaxabs(raw->number));
		print_raw(raw->inner, out);
		return strbuf__putc(out, ')');
	}
}

static void print_arg(const struct spec_arg *arg, struct strbuf *out)
{
	const struct syntax *length = arg->showing.length;

	if (arg->name_given)
		strbuf__printf(out, "%s=", arg->name);
	if (arg->kind == ARG_PARAMS || arg->kind == ARG_VARS)
		strbuf__puts(out, arg->kind == ARG_PARAMS ? "$params" : "$vars");
	else if (arg->kind == ARG_RAW)
		print_raw(arg->raw, out);
	else
		strbuf__puts(out, arg->text);
	if (arg->bitfield.width) {
		strbuf__printf(out, ":b%u@%u/%u", arg->bitfield.width, arg->bitfield.offset,
			       arg->showing.format.size * 8);
	} else if (length) {
		strbuf__printf(out, ":%s(%.*s)",
			       arg->showing.format.kind == FORMAT_TEXT ? "string" : "hex",
			       (int)length->span.len, length->text + length->span.start);
	} else if (arg->showing.has_format) {
		strbuf__putc(out, ':');
		value_format__print(arg->showing.format, out);
	}
	if (arg->showing.user)
		strbuf__puts(out, "@user");
}

void probe_spec__print(const struct probe_spec *spec, struct strbuf *out)
{
	SCOPED(strbuf) struct strbuf rest = {};

	print_detail(&spec->point, &rest);
	array__for_each(arg, spec->args, spec->nr_args) {
		/* After one blank, it could be taken for a part of an operator's name. */
		strbuf__puts(&rest,
			     !rest.len && !arg->name_given && continues_signature(arg->text) ?
				     "  " :
				     " ");
		print_arg(arg, &rest);
	}
	if (spec->group)
		strbuf__printf(out, "%s:", spec->group);
	if (spec->event)
		strbuf__printf(out, "%s=", spec->event);
	if (spec->point.function)
		print_function(spec->point.function, strbuf__text(&rest), out);
	strbuf__puts(out, strbuf__text(&rest));
	out->failed |= rest.failed;
}
