#include "lib/json-read.h"

#include <inttypes.h>
#include <json-c/json.h>
#include <string.h>

#include "lib/strbuf.h"

static size_t line_of(const char *text, size_t offset)
{
	size_t line = 1;

	for (size_t i = 0; i < offset; i++)
		line += text[i] == '\n';
	return line;
}

struct error *json_reader__parse(struct json_reader *reader, const char *text, size_t len,
				 int max_depth, struct json_in *root)
{
	struct json_tokener *tokener = json_tokener_new_ex(max_depth);
	enum json_tokener_error status;
	size_t end;

	TRY_ALLOC(tokener);
	json_tokener_set_flags(tokener, JSON_TOKENER_STRICT);
	reader->root = json_tokener_parse_ex(tokener, text, (int)MIN(len, INT_MAX));
	status = json_tokener_get_error(tokener);
	end = json_tokener_get_parse_end(tokener);
	json_tokener_free(tokener);
	if (status == json_tokener_continue)
		return error__new(ERR_CORRUPT, len ? "the JSON is cut short" : "it is empty");
	if (status != json_tokener_success || end != len)
		return error__new(ERR_CORRUPT, "not valid JSON: %s on line %zu",
				  status ? json_tokener_error_desc(status) : "text after the end",
				  line_of(text, MIN(end, len)));
	*root = (struct json_in){ .reader = reader, .node = reader->root };
	return NULL;
}

struct error *json_reader__check(struct json_reader *reader)
{
	return TAKE(reader->err);
}

void json_reader__cleanup(struct json_reader *reader)
{
	json_object_put(reader->root);
	error__delete(reader->err);
}

static void json_in__format_path(const struct json_in *value, struct strbuf *out)
{
	if (!value->parent)
		return;
	json_in__format_path(value->parent, out);
	if (value->key)
		strbuf__printf(out, "%s%s", out->len ? "." : "", value->key);
	else
		strbuf__printf(out, "[%zu]", value->index);
}

void json_in__fail(const struct json_in *value, const char *fmt, ...)
{
	SCOPED(strbuf) struct strbuf message = {};
	va_list args;

	if (json_in__failed(value))
		return;
	json_in__format_path(value, &message);
	strbuf__puts(&message, message.len ? " " : "the top level ");
	va_start(args, fmt);
	strbuf__vprintf(&message, fmt, args);
	va_end(args);
	value->reader->err = error__new(ERR_CORRUPT, "%s", strbuf__text(&message));
}

void *json_in__alloc(const struct json_in *value, size_t count, size_t size)
{
	void *memory =
		json_in__failed(value) ? NULL : arena__alloc(value->reader->arena, count, size);

	if (!memory && !json_in__failed(value))
		value->reader->err = error__no_memory();
	return memory;
}

static bool json_in__expect(const struct json_in *value, enum json_type type, const char *what)
{
	if (!value->node)
		json_in__fail(value, "is missing");
	else if (!json_object_is_type(value->node, type))
		json_in__fail(value, "must be %s", what);
	return !json_in__failed(value);
}

struct json_in json_in__member(const struct json_in *object, const char *key)
{
	struct json_in member = { .reader = object->reader, .parent = object, .key = key };

	if (!key)
		return *object;
	if (json_in__expect(object, json_type_object, "an object"))
		member.node = json_object_object_get(object->node, key);
	return member;
}

struct json_in json_in__item(const struct json_in *array, size_t index)
{
	struct json_in item = { .reader = array->reader, .parent = array, .index = index };

	if (json_in__expect(array, json_type_array, "an array"))
		item.node = json_object_array_get_idx(array->node, index);
	return item;
}

size_t json_in__len(const struct json_in *array, size_t max)
{
	if (!array->node || !json_in__expect(array, json_type_array, "an array"))
		return 0;
	if (json_object_array_length(array->node) <= max)
		return json_object_array_length(array->node);
	json_in__fail(array, "has more than %zu items", max);
	return 0;
}

bool json_in__has(const struct json_in *in, const char *key)
{
	return json_in__member(in, key).node;
}

/* Borrowed from the document. */
static const char *json_in__text(const struct json_in *value)
{
	const char *text;

	if (!json_in__expect(value, json_type_string, "a string"))
		return "";
	text = json_object_get_string(value->node);
	if (strlen(text) != (size_t)json_object_get_string_len(value->node))
		json_in__fail(value, "holds a NUL");
	return text;
}

const char *json_in__string(const struct json_in *in, const char *key)
{
	struct json_in value = json_in__member(in, key);
	const char *text = json_in__text(&value);
	size_t size = strlen(text) + 1;
	char *copy = json_in__alloc(&value, size, 1);

	return copy ? memcpy(copy, text, size) : "";
}

const char *json_in__optional_string(const struct json_in *in, const char *key)
{
	return json_in__has(in, key) ? json_in__string(in, key) : NULL;
}

uint64_t json_in__uint(const struct json_in *in, const char *key, uint64_t max)
{
	struct json_in value = json_in__member(in, key);

	if (!json_in__expect(&value, json_type_int, "a whole number"))
		return 0;
	if (json_object_get_int64(value.node) >= 0 && json_object_get_uint64(value.node) <= max)
		return json_object_get_uint64(value.node);
	json_in__fail(&value, "must be from 0 to %" PRIu64, max);
	return 0;
}

uint64_t json_in__optional_uint(const struct json_in *in, const char *key, uint64_t max)
{
	return json_in__has(in, key) ? json_in__uint(in, key, max) : 0;
}

int64_t json_in__int(const struct json_in *in, const char *key)
{
	struct json_in value = json_in__member(in, key);

	if (!json_in__expect(&value, json_type_int, "a whole number"))
		return 0;
	if (json_object_get_uint64(value.node) > INT64_MAX)
		json_in__fail(&value, "is too large");
	return json_object_get_int64(value.node);
}

uint64_t json_in__hex(const struct json_in *in, const char *key)
{
	struct json_in value = json_in__member(in, key);
	const char *text = json_in__text(&value);
	size_t digits = strncmp(text, "0x", 2) ? 0 : strspn(text + 2, "0123456789abcdefABCDEF");

	if (digits && digits <= 16 && !text[2 + digits])
		return strtoull(text, NULL, 16);
	json_in__fail(&value, "must be a hex number such as \"0x1f\"");
	return 0;
}

size_t json_in__choice(const struct json_in *in, const char *key, const char *const *names,
		       size_t nr_names)
{
	struct json_in value = json_in__member(in, key);
	const char *text = json_in__text(&value);

	for (size_t i = 0; i < nr_names; i++) {
		if (strcmp(text, names[i]) == 0)
			return i;
	}
	json_in__fail(&value, "has the unknown value '%.64s'", text);
	return 0;
}

bool json_in__flag(const struct json_in *in, const char *key)
{
	struct json_in value = json_in__member(in, key);

	return value.node && json_in__expect(&value, json_type_boolean, "true or false") &&
	       json_object_get_boolean(value.node);
}
