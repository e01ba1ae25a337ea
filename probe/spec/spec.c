/* A whole spec: [[GROUP:]EVENT=]POINT [ARG...]. */
#include <fnmatch.h>
#include <string.h>

#include "lib/path.h"
#include "lib/vec.h"
#include "probe/plan/names.h"
#include "probe/spec/parser.h"

static struct error *parser__event_part(const struct parser *parser, struct span span,
					const char *what, const char *(*check)(const char *name),
					const char **ret)
{
	const char *problem;

	TRY(parser__copy(parser, span, ret));
	problem = check(*ret);
	return problem ?
		       parser__error(parser, span, "'%s' cannot name %s: %s", *ret, what, problem) :
		       NULL;
}

/* Names are skipped as functions are, so that the '=' of "operator==" is not taken for ours. */
static struct error *parser__event(struct parser *parser, struct probe_spec *spec)
{
	struct parser ahead = *parser;
	SCOPED(error) struct error *err = parser__skip_function(&ahead);
	struct span group = parser__since(&ahead, parser->pos), event = group;
	bool has_group = !err && parser__take(&ahead, ":");

	if (has_group) {
		event.start = ahead.pos;
		err = parser__skip_function(&ahead);
		event = parser__since(&ahead, event.start);
	}
	if (err || !parser__take(&ahead, "="))
		return NULL;
	if (has_group)
		TRY(parser__event_part(parser, group, "a group", tracefs__check_group_name,
				       &spec->group));
	TRY(parser__event_part(parser, event, "an event", tracefs__check_event_name, &spec->event));
	*parser = ahead;
	return NULL;
}

bool spec_arg__uses_retval(const struct spec_arg *arg)
{
	const struct raw_fetch *raw = arg->raw;

	while (raw && raw->inner)
		raw = raw->inner;
	if (arg->showing.length && syntax__has_result(arg->showing.length))
		return true;
	return raw ? raw->kind == RAW_RETVAL : arg->syntax && syntax__has_result(arg->syntax);
}

bool spec_arg__is(const struct spec_arg *arg, const char *name)
{
	return arg->syntax && arg->syntax->kind == SYNTAX_NAME && !strcmp(arg->syntax->name, name);
}

/* Checks the last of @args against the point, and against those before it. */
static struct error *parser__check_arg(const struct parser *parser, const struct probe_point *point,
				       const struct spec_arg *args, size_t nr_args)
{
	const struct spec_arg *arg = &args[nr_args - 1];

	if (nr_args > TRACEFS_MAX_FIELDS)
		return parser__error(parser, arg->span, "a probe takes at most %d arguments",
				     TRACEFS_MAX_FIELDS);
	if (spec_arg__uses_retval(arg) && !point->at_return)
		return error__hint(parser__error(parser, arg->span,
						 "$retval exists only when a function returns"),
				   "probe FUNC%%return");
	array__for_each(earlier, args, nr_args - 1) {
		if (arg->name_given && earlier->name_given && strcmp(arg->name, earlier->name) == 0)
			return parser__error(parser,
					     (struct span){ arg->span.start, strlen(arg->name) },
					     "two fields are called '%s'", arg->name);
	}
	return NULL;
}

static struct error *parser__args(struct parser *parser, struct probe_spec *spec)
{
	SCOPED(vec) VEC(struct spec_arg) args = {};

	for (parser__skip_blanks(parser); parser__peek(parser); parser__skip_blanks(parser)) {
		struct spec_arg arg;

		TRY(parser__arg(parser, args.len + 1, &arg));
		TRY(vec__push(&args, arg));
		TRY(parser__check_arg(parser, &spec->point, args.items, args.len));
	}
	spec->args = arena__copy_vec(parser->arena, &args);
	spec->nr_args = args.len;
	TRY_ALLOC(spec->args);
	return NULL;
}

/* A blank after a backslash is part of a name. */
static size_t len_without_last_blanks(const char *text)
{
	size_t len = 0;

	for (const char *c = text; *c; c++) {
		bool escapes = *c == '\\' && c[1];

		c += escapes;
		if (escapes || !is_blank(*c))
			len = c + 1 - text;
	}
	return len;
}

struct error *probe_spec__parse(const char *text, struct probe_spec **ret)
{
	SCOPED(probe_spec) struct probe_spec *spec = calloc(1, sizeof(*spec));
	struct parser parser = {};
	size_t len;

	TRY_ALLOC(spec);
	while (is_blank(*text) || starts_with(text, SPEC_BYTE_ORDER_MARK))
		text += is_blank(*text) ? 1 : strlen(SPEC_BYTE_ORDER_MARK);
	len = len_without_last_blanks(text);
	if (len > SPEC_MAX_LEN)
		return error__new(ERR_SPEC, "a spec is longer than %d bytes", SPEC_MAX_LEN);
	spec->text = arena__strndup(&spec->arena, text, len);
	TRY_ALLOC(spec->text);
	parser = (struct parser){ spec->text, .arena = &spec->arena };
	TRY(parser__event(&parser, spec));
	TRY(parser__point(&parser, &spec->point));
	TRY(parser__args(&parser, spec));
	*ret = TAKE(spec);
	return NULL;
}

void probe_spec__default_to_variables(struct probe_spec *spec)
{
	static const struct spec_arg all = { .kind = ARG_VARS, .text = "$vars" };

	if (spec->nr_args)
		return;
	spec->args = &all;
	spec->nr_args = 1;
}

void probe_spec__delete(struct probe_spec *spec)
{
	if (!spec)
		return;
	arena__cleanup(&spec->arena);
	free(spec);
}

static void strip_blanks(const char *text, bool is_pattern, struct strbuf *out)
{
	for (; *text; text++) {
		if (is_pattern && *text == '\\' && text[1]) {
			if (!is_blank(*++text))
				strbuf__add(out, text - 1, 2);
		} else if (!is_blank(*text)) {
			strbuf__putc(out, *text);
		}
	}
}

bool lazy_pattern__is_empty(const char *pattern)
{
	SCOPED(strbuf) struct strbuf glob = {};

	strip_blanks(pattern, true, &glob);
	return !glob.len;
}

bool lazy_pattern__matches(const char *pattern, const char *line)
{
	SCOPED(strbuf) struct strbuf glob = {};
	SCOPED(strbuf) struct strbuf code = {};

	strip_blanks(pattern, true, &glob);
	strip_blanks(line, false, &code);
	/* A line that was pasted whole may hold brackets that are no glob. */
	return strcmp(strbuf__text(&glob), strbuf__text(&code)) == 0 ||
	       fnmatch(strbuf__text(&glob), strbuf__text(&code), 0) == 0;
}
