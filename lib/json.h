/*
 * Builds JSON that is valid whatever bytes go in. Additions cannot fail: printing tells afterwards.
 *
 *	SCOPED(json_doc) struct json_doc doc = {};
 *	struct json root = json_doc__root(&doc);
 *
 *	json__string(json__array(root, "names"), NULL, "first");
 *	return json_doc__print(&doc, JSON_INDENTED, out);
 */
#pragma once

#include <stdio.h>

#include "lib/error.h"

struct json_doc {
	struct json_object *root;
	bool failed;
};

/* An object or array in a document. */
struct json {
	struct json_doc *doc;
	struct json_object *node;
};

enum json_layout {
	JSON_INDENTED,
	JSON_ONE_LINE,
};

/* The top-level object of a zeroed document. */
struct json json_doc__root(struct json_doc *doc);
/* Ends with a newline. Write errors are left in the stream. */
MUST_CHECK struct error *json_doc__print(struct json_doc *doc, enum json_layout layout, FILE *out);
/* The document on one line, valid until it changes; NULL if memory ran out. */
const char *json_doc__text(struct json_doc *doc);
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
