/* Source names for code that has only a mangled symbol. */
#include <ctype.h>

#include "dso/symbols/demangle.h"
#include "dwarf/index/index.h"
#include "dwarf/index/match.h"
#include "dwarf/index/signature.h"

/* A glob that passes every symbol that @name could match, so that few have to be demangled. */
static void rough_glob(const char *name, struct strbuf *glob)
{
	const char *best = name, *end = name + strcspn(name, "<([{");
	size_t best_len = 0;

	/* Mangling abbreviates operators, and the commonest names of the standard library. */
	for (const char *word = name; word < end && !strstr(name, "std::"); word++) {
		size_t len = 0;

		while (isalnum((unsigned char)word[len]) || word[len] == '_')
			len++;
		if (memmem(word, len, "operator", strlen("operator")))
			break;
		if (len > best_len) {
			best = word;
			best_len = len;
		}
		word += len;
	}
	strbuf__printf(glob, "_[ZR]*%.*s*", (int)best_len, best);
}

static struct error *append_matches(const struct symbol_list *symbols, const char *name,
				    const char *signature, bool is_glob, struct symbol_list *list)
{
	SCOPED(strbuf) struct strbuf demangled = {};

	vec__for_each(symbol, symbols) {
		bool matches = demangle(symbol->name, DEMANGLE_NAME, &demangled);

		if (matches)
			TRY(name_matches(demangled.text, name, is_glob, &matches));
		if (matches && signature)
			TRY(symbol_has_signature(symbol->name, signature, &matches));
		if (matches)
			TRY(vec__push(list, *symbol));
	}
	return strbuf__check(&demangled);
}

struct error *index__find_mangled_symbols(struct dso *dso, const char *pattern,
					  struct symbol_list *list)
{
	const char *signature = signature_of(pattern);
	SCOPED(heap)
	char *name = strndup(pattern, signature ? (size_t)(signature - pattern) : SIZE_MAX);
	SCOPED(vec) struct symbol_list symbols = {};
	SCOPED(strbuf) struct strbuf glob = {};
	size_t known = list->len;

	TRY_ALLOC(name);
	rough_glob(name, &glob);
	TRY(strbuf__check(&glob));
	TRY(dso__functions_matching(dso, glob.text, &symbols));
	TRY(append_matches(&symbols, name, signature, false, list));
	if (list->len == known && strpbrk(name, "*?["))
		TRY(append_matches(&symbols, name, signature, true, list));
	return NULL;
}
