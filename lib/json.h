/*
 * Writes JSON that is valid whatever bytes go in. The text grows from left to right, so adding to
 *an object or array closes all that were opened in it. Additions cannot fail: the end tells.
 *
 *	SCOPED(json_doc) struct json_doc doc = {};
 *	struct json root = json_doc__root(&doc, JSON_INDENTED);
 *
 *	json__string(json__array(root, "names"), NULL, "first");
 *	return json_doc__print(&doc, out);
 */
#pragma once

#include <stdio.h>

#include "lib/strbuf.h"
#include "lib/vec.h"

enum json_layout {
	JSON_INDENTED,
	JSON_ONE_LINE,
};

struct json_doc {
	struct strbuf text;
	enum json_layout layout;
	VEC(size_t) open; /* where in the text each bracket is that has yet to be closed */
	bool is_out_of_order;
};

/* An object or array in a document. */
struct json {
	struct json_doc *doc;
	size_t depth, start;
};

/* Starts a zeroed or a used document afresh, and gives its top-level object. */
struct json json_doc__root(struct json_doc *doc, enum json_layout layout);
/* Closes the document, and gives its text. That is valid until the next start. */
struct error *json_doc__end(struct json_doc *doc, const char **ret);
/* These end it too, with a newline. Write errors are left in the stream. */
struct error *json_doc__append(struct json_doc *doc, struct strbuf *out);
struct error *json_doc__print(struct json_doc *doc, FILE *out);
/* Also serves SCOPED(json_doc). */
void json_doc__cleanup(struct json_doc *doc);

/* Each adds a member called @key to an object or, with a NULL key, an item to an array. */
struct json json__object(struct json parent, const char *key);
struct json json__array(struct json parent, const char *key);
/* Invalid UTF-8 becomes U+FFFD, and a NULL @text becomes null. */
void json__string(struct json parent, const char *key, const char *text);
void json__string_len(struct json parent, const char *key, const char *text, size_t len);
/* Adds nothing if @text is NULL. */
void json__optional_string(struct json parent, const char *key, const char *text);
/* "0x1f" */
void json__hex(struct json parent, const char *key, uint64_t number);
void json__int(struct json parent, const char *key, int64_t number);
void json__uint(struct json parent, const char *key, uint64_t number);
/* What JSON has no number for becomes "nan", "inf" or "-inf". */
void json__double(struct json parent, const char *key, double number);
void json__bool(struct json parent, const char *key, bool value);
/* Adds true, or nothing. */
void json__flag(struct json parent, const char *key, bool value);
void json__null(struct json parent, const char *key);
/* @text is JSON already: a number, or what json_doc__end() gave. */
void json__verbatim(struct json parent, const char *key, const char *text);
