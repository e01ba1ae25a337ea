#include "lib/json.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "lib/text.h"

/* What a terminal would act on is escaped too. */
static void put_string(struct strbuf *out, const char *text, size_t len)
{
	size_t written = 0;

	strbuf__putc(out, '"');
	for (size_t pos = 0, size; pos < len; pos += size ?: 1) {
		uint32_t c = (uint8_t)text[pos];
		bool is_plain_ascii = c >= ' ' && c < 0x7f;

		size = is_plain_ascii ? 1 : utf8__decode(text + pos, len - pos, &c);
		if (is_plain_ascii ? c != '"' && c != '\\' :
				     size && c >= ' ' && !utf8__is_control(c))
			continue;
		strbuf__add(out, text + written, pos - written);
		written = pos + (size ?: 1);
		if (is_plain_ascii)
			strbuf__printf(out, "\\%c", (char)c);
		else if (size && (c == '\n' || c == '\t'))
			strbuf__puts(out, c == '\n' ? "\\n" : "\\t");
		else if (size)
			strbuf__printf(out, "\\u%04x", c);
		else
			strbuf__puts(out, "\xef\xbf\xbd");
	}
	strbuf__add(out, text + written, len - written);
	strbuf__putc(out, '"');
}

static void json_doc__break_line(struct json_doc *doc)
{
	if (doc->layout == JSON_INDENTED)
		strbuf__printf(&doc->text, "\n%*s", (int)doc->open.len * 2, "");
}

static void json_doc__close_to(struct json_doc *doc, size_t depth)
{
	while (doc->open.len > depth && !doc->text.failed) {
		size_t start = doc->open.items[--doc->open.len];

		if (doc->text.len > start + 1)
			json_doc__break_line(doc);
		strbuf__putc(&doc->text, doc->text.text[start] == '{' ? '}' : ']');
	}
}

static struct json json_doc__open(struct json_doc *doc, char bracket)
{
	size_t start = doc->text.len;
	SCOPED(error) struct error *err = vec__push(&doc->open, start);

	strbuf__putc(&doc->text, bracket);
	doc->text.failed |= err != NULL;
	return (struct json){ doc, doc->open.len, start };
}

struct json json_doc__root(struct json_doc *doc, enum json_layout layout)
{
	strbuf__truncate(&doc->text, 0);
	doc->open.len = 0;
	doc->layout = layout;
	return json_doc__open(doc, '{');
}

struct error *json_doc__end(struct json_doc *doc, const char **ret)
{
	json_doc__close_to(doc, 0);
	TRY(strbuf__check(&doc->text));
	if (doc->is_out_of_order)
		return error__new(ERR_UNSUPPORTED, "internal error: JSON was written out of order");
	*ret = strbuf__text(&doc->text);
	return NULL;
}

struct error *json_doc__append(struct json_doc *doc, struct strbuf *out)
{
	const char *text = "";

	TRY(json_doc__end(doc, &text));
	strbuf__add(out, text, doc->text.len);
	strbuf__putc(out, '\n');
	return NULL;
}

struct error *json_doc__print(struct json_doc *doc, FILE *out)
{
	const char *text = "";

	TRY(json_doc__end(doc, &text));
	fprintf(out, "%s\n", text);
	return NULL;
}

void json_doc__cleanup(struct json_doc *doc)
{
	strbuf__cleanup(&doc->text);
	vec__cleanup(&doc->open);
}

/* Writes all that comes before a value, and gives the text to go on with. */
static struct strbuf *json__add(struct json parent, const char *key)
{
	struct json_doc *doc = parent.doc;

	json_doc__close_to(doc, parent.depth);
	doc->is_out_of_order |= !parent.depth || doc->open.len != parent.depth ||
				*vec__last(&doc->open) != parent.start;
	if (doc->text.len > parent.start + 1)
		strbuf__putc(&doc->text, ',');
	json_doc__break_line(doc);
	if (key) {
		put_string(&doc->text, key, strlen(key));
		strbuf__puts(&doc->text, doc->layout == JSON_INDENTED ? ": " : ":");
	}
	return &doc->text;
}

struct json json__object(struct json parent, const char *key)
{
	json__add(parent, key);
	return json_doc__open(parent.doc, '{');
}

struct json json__array(struct json parent, const char *key)
{
	json__add(parent, key);
	return json_doc__open(parent.doc, '[');
}

void json__verbatim(struct json parent, const char *key, const char *text)
{
	strbuf__puts(json__add(parent, key), text);
}

void json__string_len(struct json parent, const char *key, const char *text, size_t len)
{
	put_string(json__add(parent, key), text, len);
}

void json__string(struct json parent, const char *key, const char *text)
{
	if (text)
		json__string_len(parent, key, text, strlen(text));
	else
		json__null(parent, key);
}

void json__optional_string(struct json parent, const char *key, const char *text)
{
	if (text)
		json__string(parent, key, text);
}

void json__hex(struct json parent, const char *key, uint64_t number)
{
	strbuf__printf(json__add(parent, key), "\"0x%" PRIx64 "\"", number);
}

void json__int(struct json parent, const char *key, int64_t number)
{
	strbuf__put_int(json__add(parent, key), number);
}

void json__uint(struct json parent, const char *key, uint64_t number)
{
	strbuf__put_uint(json__add(parent, key), number);
}

void json__double(struct json parent, const char *key, double number)
{
	char text[32];

	snprintf(text, sizeof(text), "%.17g", number);
	if (isfinite(number))
		strbuf__printf(json__add(parent, key), strpbrk(text, ".e") ? "%s" : "%s.0", text);
	else
		json__string(parent, key, isnan(number) ? "nan" : number > 0 ? "inf" : "-inf");
}

void json__bool(struct json parent, const char *key, bool value)
{
	json__verbatim(parent, key, value ? "true" : "false");
}

void json__flag(struct json parent, const char *key, bool value)
{
	if (value)
		json__bool(parent, key, true);
}

void json__null(struct json parent, const char *key)
{
	json__verbatim(parent, key, "null");
}
