#include "lib/error.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

/* Reporting a failed allocation must not need one. Nothing ever writes to this. */
static const struct error no_memory = { .kind = ERR_NO_MEMORY, .message = (char *)"out of memory" };

struct error *error__no_memory(void)
{
	return (struct error *)&no_memory;
}

/* Adds formatted text before or after *field, with @glue between the two. */
static PRINTF(4, 0) void extend(char **field, bool in_front, const char *glue, const char *fmt,
				va_list args)
{
	char *added, *joined;

	if (vasprintf(&added, fmt, args) < 0)
		return;
	if (!*field) {
		*field = added;
		return;
	}
	if (asprintf(&joined, "%s%s%s", in_front ? added : *field, glue,
		     in_front ? *field : added) >= 0) {
		free(*field);
		*field = joined;
	}
	free(added);
}

struct error *error__new(enum error_kind kind, const char *fmt, ...)
{
	struct error *err = calloc(1, sizeof(*err));
	va_list args;

	TRY_ALLOC(err);
	err->kind = kind;
	va_start(args, fmt);
	extend(&err->message, true, "", fmt, args);
	va_end(args);
	if (err->message)
		return err;
	free(err);
	return error__no_memory();
}

struct error *error__system(int errnum, const char *fmt, ...)
{
	struct error *err = error__new(ERR_SYSTEM, "%s", strerror(errnum));
	va_list args;

	if (err == &no_memory)
		return err;
	err->errnum = errnum;
	va_start(args, fmt);
	extend(&err->message, true, ": ", fmt, args);
	va_end(args);
	return err;
}

struct error *error__copy(const struct error *err)
{
	struct error *copy = error__new(err->kind, "%s", err->message);

	if (copy == &no_memory)
		return copy;
	copy->errnum = err->errnum;
	if (err->hint)
		copy = error__hint(copy, "%s", err->hint);
	return err->text ? error__at(copy, err->text, err->span) : copy;
}

void error__delete(struct error *err)
{
	if (!err || err == &no_memory)
		return;
	free(err->message);
	free(err->hint);
	free(err->text);
	free(err);
}

struct error *error__wrap(struct error *err, const char *fmt, ...)
{
	va_list args;

	if (err == &no_memory)
		return err;
	va_start(args, fmt);
	extend(&err->message, true, ": ", fmt, args);
	va_end(args);
	return err;
}

struct error *error__hint(struct error *err, const char *fmt, ...)
{
	va_list args;

	if (err == &no_memory)
		return err;
	va_start(args, fmt);
	extend(&err->hint, false, "\n", fmt, args);
	va_end(args);
	return err;
}

struct error *error__at(struct error *err, const char *text, struct span span)
{
	/* The first caret is the most precise one. */
	if (err == &no_memory || err->text)
		return err;
	err->text = strdup(text);
	err->span = span;
	return err;
}
