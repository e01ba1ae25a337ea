/* Where a function or file name ends in a spec, and which of the two it is. */
#include <ctype.h>
#include <string.h>

#include "lib/path.h"
#include "probe/spec/parser.h"

/* Whether the @len bytes at @word are in @list, which has a blank around each entry. */
static bool is_listed(const char *list, const char *word, size_t len)
{
	for (const char *at = list + 1; *at; at += strcspn(at, " ") + 1) {
		if (strcspn(at, " ") == len && strncmp(at, word, len) == 0)
			return true;
	}
	return false;
}

static bool next_name_is(const char *text, const char *list)
{
	return is_listed(list, text, name_len(text));
}

/* Moves past the sign or the words that follow "operator" in a C++ name. */
static void parser__skip_operator(struct parser *parser, bool qualified)
{
	static const char signs[] = " <=> <<= >>= ->* << >> <= >= == != ++ -- += -= *= /= %= &= |= "
				    "^= && || -> < > = + % ";
	const char *rest = parser__rest(parser);

	if (starts_with(rest, "%return"))
		return;
	for (size_t len = strnlen(rest, 3); len; len--) {
		if (is_listed(signs, rest, len)) {
			parser->pos += len;
			return;
		}
	}
	/* Only a member can be a conversion, so a C function called "operator" still works. */
	if (*rest == ' ' && (qualified || next_name_is(rest + 1, " new delete co_await "))) {
		parser->pos++;
		if (!parser__take(parser, "const "))
			parser__take(parser, "volatile ");
	} else if (starts_with(rest, "\"\" _")) {
		parser->pos += strlen("\"\" ");
	}
}

/* Whether a C++ signature goes on at @word, as in "f() const" or "operator unsigned int". */
bool continues_signature(const char *word)
{
	size_t marks = strspn(word, "*&");

	if (marks)
		return !word[marks] || is_blank(word[marks]) || strchr(":;@%+", word[marks]) ||
		       starts_with(word + marks, "()");
	return *word == '<' || starts_with(word, "[]") ||
	       next_name_is(word, " const volatile signed unsigned char short int long double ");
}

/* Whether the punctuation at @text ends a name. Go has "type:.eq.T" and "yaml%2ev2.Load". */
static bool ends_function(const char *text)
{
	if (*text == ':')
		return text[1] != '.';
	if (*text == '%')
		return !isdigit((unsigned char)text[1]);
	return is_blank(*text) || strchr(";@+=", *text);
}

/* Angle brackets are operators inside other brackets, so they count only outside them. */
struct nesting {
	size_t brackets, angles;
	size_t opened_at;
};

static void nesting__see(struct nesting *nesting, char c, size_t pos)
{
	if (!nesting->brackets && !nesting->angles)
		nesting->opened_at = pos;
	if (strchr("([{", c))
		nesting->brackets++;
	else if (strchr(")]}", c) && nesting->brackets)
		nesting->brackets--;
	else if (c == '<' && !nesting->brackets)
		nesting->angles++;
	else if (c == '>' && !nesting->brackets && nesting->angles)
		nesting->angles--;
}

struct error *parser__skip_function(struct parser *parser)
{
	struct nesting nesting = {};
	size_t start = parser->pos;
	bool is_signature = false;

	TRY(parser__skip_quoted(parser));
	if (parser->pos != start)
		return NULL;
	while (parser__peek(parser)) {
		const char *rest = parser__rest(parser);

		if (next_name_is(rest, " operator ")) {
			bool qualified = parser->pos > start && rest[-1] == ':';

			parser->pos += strlen("operator");
			parser__skip_operator(parser, qualified);
			is_signature = true;
		} else if (is_name_char(*rest)) {
			parser->pos += name_len(rest);
		} else if ((*rest == '\\' && rest[1]) || starts_with(rest, "::") ||
			   starts_with(rest, "->")) {
			parser->pos += 2;
		} else if (*rest == ' ' && is_signature && continues_signature(rest + 1)) {
			parser->pos++;
		} else if (nesting.brackets || nesting.angles || !ends_function(rest)) {
			is_signature |= *rest == ')' && rest[1] != '.';
			nesting__see(&nesting, *rest, parser->pos++);
		} else {
			break;
		}
	}
	if (nesting.brackets || nesting.angles)
		return parser__error(parser, (struct span){ nesting.opened_at, 1 },
				     "this '%c' is never closed", parser->text[nesting.opened_at]);
	return NULL;
}

/* Whether @text is "+OFFSET", and not part of a path such as "c++/12" or "v1+2/x.c". */
static bool starts_offset(const char *text)
{
	const char *end = text + 1 + name_len(text + 1);

	return *text == '+' && isdigit((unsigned char)text[1]) &&
	       (!*end || is_blank(*end) || strchr(":;@%+", *end) || starts_with(end, "/0x"));
}

static bool is_rooted(const char *path)
{
	return *path == '/' || starts_with(path, "./") || starts_with(path, "../");
}

static struct error *parser__skip_path(struct parser *parser, bool stop_at_sign)
{
	size_t start = parser->pos;

	TRY(parser__skip_quoted(parser));
	if (parser->pos != start)
		return NULL;
	while (!parser__at_word_end(parser)) {
		const char *rest = parser__rest(parser);

		if (strchr(":;", *rest) || starts_with(rest, "%return") || starts_offset(rest) ||
		    (*rest == '@' && stop_at_sign))
			break;
		parser->pos += *rest == '\\' && rest[1] ? 2 : 1;
	}
	return NULL;
}

/* An escaped dot starts no extension, which lets "main\.c" name a Go function. */
static bool has_source_extension(const char *name, size_t len)
{
	static const char extensions[] =
		" c h i cc cp cpp cxx c++ C H hh hpp hxx h++ ii inc inl ipp tcc tpp def cppm ixx S s "
		"asm rs go y yy l ll mm cu zig f90 F90 f95 f03 f08 adb ads pyx ";
	const char *dot = memrchr(name, '.', len);

	return dot && dot != name && dot[-1] != '\\' &&
	       is_listed(extensions, dot + 1, name + len - dot - 1);
}

/* A dot alone proves nothing: "do_exit.isra.0" and "net/http.Get" are functions. */
static bool looks_like_file(const char *name, size_t len)
{
	const char *slash;

	if (len >= 2 && (*name == '"' || *name == '\'')) {
		name++;
		len -= 2;
	}
	if (is_rooted(name))
		return true;
	slash = memrchr(name, '/', len);
	if (has_source_extension(name, len))
		return true;
	return slash && slash[-1] != '\\' && !memchr(slash, '.', name + len - slash) &&
	       !memmem(name, len, "operator/", strlen("operator/"));
}

/* "GLIBC_2.2.5", "Base" or "libssl.so.3", as against "vector" or "tcp*". */
static bool looks_like_version(const char *name, size_t len)
{
	bool marked = isupper((unsigned char)*name);

	for (size_t i = 0; i < len; i++) {
		if (!is_name_char(name[i]) && name[i] != '.' && name[i] != '-')
			return false;
		marked |= isdigit((unsigned char)name[i]) != 0;
	}
	return marked && !has_source_extension(name, len);
}

static struct error *parser__version(struct parser *parser, struct probe_point *point)
{
	struct parser ahead = *parser;
	bool is_default = parser__take(&ahead, "@@");
	const char *version;
	size_t len;

	if (!is_default && !parser__take(&ahead, "@"))
		return NULL;
	version = parser__rest(&ahead);
	TRY(parser__skip_path(&ahead, true));
	len = parser__rest(&ahead) - version;
	if (is_default && !len)
		return parser__expected(&ahead, "a symbol version");
	if (!is_default && !looks_like_version(version, len))
		return NULL;
	*parser = ahead;
	point->function_span = parser__since(parser, point->function_span.start);
	point->function =
		arena__printf(parser->arena, "%s@%.*s", point->function, (int)len, version);
	TRY_ALLOC(point->function);
	return NULL;
}

struct error *parser__file(struct parser *parser, struct probe_point *point)
{
	size_t start = parser->pos;

	TRY(parser__skip_path(parser, false));
	point->file_span = parser__since(parser, start);
	TRY(parser__unescape(parser, point->file_span, &point->file));
	if (!*point->file)
		return parser__error(parser, point->file_span, "expected a source file");
	return NULL;
}

struct error *parser__subject(struct parser *parser, struct probe_point *point)
{
	const char *name = parser__rest(parser);
	struct parser ahead = *parser;
	size_t start = parser->pos;

	TRY(parser__skip_path(&ahead, !is_rooted(name)));
	if (parser__peek(&ahead) != '@' && !starts_with(parser__rest(&ahead), "::") &&
	    looks_like_file(name, ahead.pos - start))
		return parser__file(parser, point);
	TRY(parser__skip_function(parser));
	point->function_span = parser__since(parser, start);
	TRY(parser__unescape(parser, point->function_span, &point->function));
	if (!*point->function) {
		parser->pos = start;
		return parser__expected(parser, "a function or a source file");
	}
	return parser__version(parser, point);
}
