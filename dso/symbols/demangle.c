#include "dso/symbols/demangle.h"

#include <ctype.h>
#include <string.h>

#define HAVE_DECL_BASENAME 1
#include <libiberty/demangle.h>
#include <setjmp.h>

#include "lib/path.h"

/* Back-references let a short symbol stand for a name of any length. */
#define MAX_DEMANGLED_LEN (1 << 20)

struct sink {
	struct strbuf *buf;
	jmp_buf is_full;
};

/* The demanglers cannot be told to stop. The C++ one keeps all that it has on the stack. */
static void append(const char *text, size_t len, void *data)
{
	struct sink *sink = data;

	if (sink->buf->len >= MAX_DEMANGLED_LEN)
		longjmp(sink->is_full, 1);
	strbuf__add(sink->buf, text, len);
}

typedef int demangler(const char *symbol, int flags, demangle_callbackref callback, void *data);

static bool demangle_with(demangler *run, const char *symbol, int flags, struct strbuf *buf)
{
	struct sink sink = { .buf = buf };

	strbuf__truncate(buf, 0);
	if (setjmp(sink.is_full))
		return !buf->failed;
	return run(symbol, flags, append, &sink) && buf->len && !buf->failed;
}

static void keep_only(struct strbuf *buf, const char *start, size_t len)
{
	memmove(buf->text, start, len);
	strbuf__truncate(buf, len);
}

static void remove_brackets(struct strbuf *buf, const char *opening)
{
	char *start, *end;

	while ((start = strstr(buf->text, opening)) && (end = strchr(start, ']'))) {
		memmove(start, end + 1, strlen(end + 1) + 1);
		buf->len -= end + 1 - start;
	}
}

bool is_mangled(const char *symbol)
{
	return starts_with(symbol, "_Z") || starts_with(symbol, "_R");
}

static bool demangle_rust(const char *symbol, struct strbuf *buf)
{
	return demangle_with(rust_demangle_callback, symbol, 0, buf);
}

bool demangle(const char *symbol, enum demangle_style style, struct strbuf *buf)
{
	int flags = style == DEMANGLE_SIGNATURE ? DMGL_PARAMS | DMGL_ANSI | DMGL_RET_DROP : 0;

	if (!is_mangled(symbol))
		return false;
	/* Rust's older scheme is also valid C++, so it goes first. */
	if (demangle_rust(symbol, buf))
		return true;
	if (!demangle_with(cplus_demangle_v3_callback, symbol, flags, buf))
		return false;
	remove_brackets(buf, "[abi:");
	remove_brackets(buf, " [clone ");
	return true;
}

/* The last @word in @text that is outside angle brackets, or NULL. */
static char *last_outer(char *text, const char *word)
{
	char *found = NULL;
	int depth = 0;

	for (char *c = text; *c; c++) {
		if (!depth && starts_with(c, word))
			found = c;
		depth += (*c == '<') - (*c == '>' && (c == text || c[-1] != '-'));
	}
	return found;
}

/* Ends @path before its last part, and returns that. Generic arguments are no part. */
static char *cut_last_part(char *path)
{
	char *separator = last_outer(path, "::");

	if (separator && separator[2] == '<' && !starts_with(separator, "::<impl ")) {
		*separator = '\0';
		separator = last_outer(path, "::");
	}
	if (!separator)
		return path;
	*separator = '\0';
	return separator + 2;
}

/* The paths are "a::T<X>::f", "<a::T as Trait>::f" and "a::<impl Trait for b::T>::f". */
bool demangle_rust_owner(const char *symbol, struct strbuf *buf)
{
	char *type, *word;

	if (!demangle_rust(symbol, buf) || cut_last_part(buf->text) == buf->text)
		return false;
	type = cut_last_part(buf->text);
	if (*type == '<') {
		type += starts_with(type, "<impl ") ? strlen("<impl ") : 1;
		if ((word = last_outer(type, " for ")))
			type = word + strlen(" for ");
		else if ((word = last_outer(type, " as ")))
			*word = '\0';
	}
	type[strcspn(type, "<>")] = '\0';
	for (word = type + strlen(type);
	     word > type && (isalnum((unsigned char)word[-1]) || word[-1] == '_');)
		word--;
	keep_only(buf, word, strlen(word));
	return buf->len;
}
