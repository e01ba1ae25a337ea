#include "lib/json.h"

#include <inttypes.h>
#include <json-c/json.h>
#include <math.h>
#include <string.h>

#include "lib/text.h"

struct json json_doc__root(struct json_doc *doc)
{
	if (!doc->root)
		doc->root = json_object_new_object();
	doc->failed |= !doc->root;
	return (struct json){ doc, doc->root };
}

/* json-c escapes ASCII controls only; terminals act on others too. Those occur only in strings. */
static void put_without_controls(const char *text, size_t len, FILE *out)
{
	size_t written = 0;

	for (size_t pos = 0, size; pos < len; pos += size) {
		uint32_t code_point;

		size = (uint8_t)text[pos] < 0x7f ? 0 :
						   utf8__decode(text + pos, len - pos, &code_point);
		if (size && utf8__is_control(code_point)) {
			fwrite(text + written, 1, pos - written, out);
			fprintf(out, "\\u%04x", code_point);
			written = pos + size;
		}
		size = size ?: 1;
	}
	fwrite(text + written, 1, len - written, out);
}

struct error *json_doc__print(struct json_doc *doc, enum json_layout layout, FILE *out)
{
	int flags = JSON_C_TO_STRING_NOSLASHESCAPE;
	const char *text;
	size_t len;

	if (doc->failed)
		return error__no_memory();
	if (layout == JSON_INDENTED)
		flags |= JSON_C_TO_STRING_PRETTY | JSON_C_TO_STRING_SPACED;
	text = json_object_to_json_string_length(doc->root, flags, &len);
	TRY_ALLOC(text);
	put_without_controls(text, len, out);
	fputc('\n', out);
	return NULL;
}

const char *json_doc__text(struct json_doc *doc)
{
	return doc->failed ? NULL : json_object_to_json_string_ext(doc->root, 0);
}

void json_doc__cleanup(struct json_doc *doc)
{
	json_object_put(doc->root);
	*doc = (struct json_doc){};
}

/* @text itself if it is valid UTF-8; otherwise a repaired copy in @copy. */
static const char *valid_utf8(const char *text, size_t *len, struct strbuf *copy)
{
	size_t copied = 0;

	for (size_t pos = 0, size; pos < *len; pos += size ?: 1) {
		uint32_t code_point;

		size = utf8__decode(text + pos, *len - pos, &code_point);
		if (size)
			continue;
		strbuf__add(copy, text + copied, pos - copied);
		strbuf__puts(copy, "\xef\xbf\xbd");
		copied = pos + 1;
	}
	if (!copied)
		return text;
	strbuf__add(copy, text + copied, *len - copied);
	*len = copy->len;
	return strbuf__text(copy);
}

/* To json-c, a NULL @child is null. */
static bool json__attach(struct json parent, const char *key, struct json_object *child)
{
	SCOPED(strbuf) struct strbuf copy = {};
	size_t len = key ? strlen(key) : 0;

	if (!parent.node)
		return false;
	if (!key)
		return !json_object_array_add(parent.node, child);
	return !json_object_object_add(parent.node, valid_utf8(key, &len, &copy), child);
}

static struct json json__add(struct json parent, const char *key, struct json_object *child)
{
	if (child && json__attach(parent, key, child))
		return (struct json){ parent.doc, child };
	json_object_put(child);
	parent.doc->failed = true;
	return (struct json){ parent.doc, NULL };
}

struct json json__object(struct json parent, const char *key)
{
	return json__add(parent, key, json_object_new_object());
}

struct json json__array(struct json parent, const char *key)
{
	return json__add(parent, key, json_object_new_array_ext(2));
}

void json__string_len(struct json parent, const char *key, const char *text, size_t len)
{
	SCOPED(strbuf) struct strbuf copy = {};

	text = valid_utf8(text, &len, &copy);
	parent.doc->failed |= copy.failed;
	json__add(parent, key, json_object_new_string_len(text, (int)MIN(len, INT_MAX)));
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
	char text[sizeof("0x") + 16];

	snprintf(text, sizeof(text), "0x%" PRIx64, number);
	json__add(parent, key, json_object_new_string(text));
}

void json__int(struct json parent, const char *key, int64_t number)
{
	json__add(parent, key, json_object_new_int64(number));
}

void json__uint(struct json parent, const char *key, uint64_t number)
{
	json__add(parent, key, json_object_new_uint64(number));
}

void json__double(struct json parent, const char *key, double number)
{
	if (isfinite(number))
		json__add(parent, key, json_object_new_double(number));
	else
		json__string(parent, key, isnan(number) ? "nan" : number > 0 ? "inf" : "-inf");
}

void json__bool(struct json parent, const char *key, bool value)
{
	json__add(parent, key, json_object_new_boolean(value));
}

void json__flag(struct json parent, const char *key, bool value)
{
	if (value)
		json__bool(parent, key, true);
}

void json__null(struct json parent, const char *key)
{
	parent.doc->failed |= !json__attach(parent, key, NULL);
}
