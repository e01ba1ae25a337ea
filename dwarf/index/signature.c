#include "dwarf/index/signature.h"

#include <ctype.h>

#include "dso/symbols/demangle.h"
#include "dwarf/die.h"
#include "lib/path.h"

#define MAX_TYPE_DEPTH 32

const char *signature_of(const char *name)
{
	const char *close = strrchr(name, ')');
	int depth = 0;

	if (!close || close[1 + strspn(close + 1, " &constvlaie")])
		return NULL;
	for (const char *c = close; c > name; c--) {
		depth += (*c == ')') - (*c == '(');
		if (depth)
			continue;
		/* The first pair of brackets in "operator()" belongs to the name. */
		return c - name >= 8 && starts_with(c - 8, "operator()") ? NULL : c;
	}
	return NULL;
}

static size_t word_len(const char *text)
{
	size_t len = 0;

	while (isalnum((unsigned char)text[len]) || text[len] == '_')
		len++;
	return len;
}

static bool word_is(const char *text, const char *word)
{
	return word_len(text) == strlen(word) && starts_with(text, word);
}

/* Counts a word that may stand anywhere among those of one type. "long" implies "int". */
static bool count_modifier(const char *text, unsigned int *counts)
{
	static const struct {
		const char *word;
		unsigned int count, is_int;
	} modifiers[] = {
		{ "int", 0, 1 },	{ "unsigned", 0x10, 1 }, { "long", 0x100, 1 },
		{ "short", 0x1000, 1 }, { "const", 0x10000, 0 }, { "volatile", 0x100000, 0 },
	};

	array__for_each(modifier, modifiers, ARRAY_SIZE(modifiers)) {
		if (word_is(text, modifier->word)) {
			*counts = (*counts + modifier->count) | modifier->is_int;
			return true;
		}
	}
	return false;
}

/*
 * One spelling for "const ns::T &" and "T const&", and for "long unsigned int" and "unsigned long":
 * no blanks or scopes, and the modifiers counted at the end of their type.
 */
static void canonicalize(const char *text, struct strbuf *out)
{
	unsigned int counts = 0; /* a hexadecimal digit for each modifier */
	int angles = 0;

	text += starts_with(text, "(void)") ? strlen("(void") : 1;
	for (size_t len;; text += len ?: 1) {
		len = word_len(text);
		angles += (*text == '<') - (*text == '>');
		if (!angles && !len && (!*text || strchr("*&,)", *text))) {
			strbuf__printf(out, "#%x", counts);
			counts = 0;
		}
		if (!*text)
			return;
		if (*text == ' ' || *text == ':' || (len && starts_with(text + len, "::")) ||
		    word_is(text, "struct") || count_modifier(text, &counts))
			continue;
		strbuf__add(out, text, len ?: 1);
	}
}

static struct error *same_signature(const char *a, const char *b, bool *ret)
{
	SCOPED(strbuf) struct strbuf first = {};
	SCOPED(strbuf) struct strbuf second = {};

	canonicalize(a, &first);
	canonicalize(b, &second);
	*ret = strcmp(strbuf__text(&first), strbuf__text(&second)) == 0;
	return strbuf__check(&first) ?: strbuf__check(&second);
}

struct error *symbol_has_signature(const char *symbol, const char *signature, bool *ret)
{
	SCOPED(strbuf) struct strbuf name = {};
	const char *own =
		demangle(symbol, DEMANGLE_SIGNATURE, &name) ? signature_of(name.text) : NULL;

	*ret = false;
	return own ? same_signature(own, signature, ret) : strbuf__check(&name);
}

/* Appends the type of @die, in an order that only canonicalize() has to like. */
static void print_type(Dwarf_Die *die, bool keeps_typedefs, struct strbuf *out)
{
	const char *suffixes[MAX_TYPE_DEPTH], *name = "void";
	size_t nr_suffixes = 0;
	Dwarf_Die type = *die;

	for (int depth = 0; depth < MAX_TYPE_DEPTH && die_reference(&type, DW_AT_type, &type);
	     depth++) {
		int tag = dwarf_tag(&type);

		if (die_name(&type) && (keeps_typedefs || tag != DW_TAG_typedef)) {
			name = die_name(&type);
			break;
		}
		/* A parameter's own const is no part of the signature. */
		if (tag == DW_TAG_const_type && nr_suffixes)
			suffixes[nr_suffixes++] = " const";
		else if (tag == DW_TAG_pointer_type)
			suffixes[nr_suffixes++] = "*";
		else if (tag == DW_TAG_reference_type)
			suffixes[nr_suffixes++] = "&";
		else if (tag == DW_TAG_rvalue_reference_type)
			suffixes[nr_suffixes++] = "&&";
	}
	strbuf__puts(out, name);
	while (nr_suffixes)
		strbuf__puts(out, suffixes[--nr_suffixes]);
}

struct parameter_list {
	struct strbuf text;
	bool keeps_typedefs, is_const_method;
};

static struct error *parameter_list__add(Dwarf_Die *die, void *data)
{
	struct parameter_list *list = data;
	SCOPED(strbuf) struct strbuf type = {};

	if (dwarf_tag(die) == DW_TAG_GNU_formal_parameter_pack)
		strbuf__puts(&type, "pack");
	else if (dwarf_tag(die) == DW_TAG_unspecified_parameters)
		strbuf__puts(&type, "...");
	else if (dwarf_tag(die) == DW_TAG_formal_parameter)
		print_type(die, list->keeps_typedefs, &type);
	if (type.len && die_flag(die, DW_AT_artificial))
		list->is_const_method |= ends_with(type.text, " const*");
	else if (type.len)
		strbuf__printf(&list->text, "%s%s", list->text.len > 1 ? "," : "", type.text);
	return strbuf__check(&type);
}

static struct error *die_has_parameters(Dwarf_Die *function, const char *signature,
					bool keeps_typedefs, bool *ret)
{
	struct parameter_list list = { .keeps_typedefs = keeps_typedefs };
	struct error *err;

	strbuf__putc(&list.text, '(');
	err = die_each_child(function, parameter_list__add, &list);
	strbuf__puts(&list.text, list.is_const_method ? ") const" : ")");
	err = err ?: strbuf__check(&list.text) ?: same_signature(list.text.text, signature, ret);
	strbuf__cleanup(&list.text);
	return err;
}

struct error *die_has_signature(Dwarf_Die *copy, const char *signature, bool *ret)
{
	Dwarf_Die origin = die_origin(copy);

	TRY(symbol_has_signature(die_linkage_name(copy) ?: "", signature, ret));
	/* gcc gives static functions no mangled name, and only DWARF knows the typedefs. */
	if (!*ret)
		TRY(die_has_parameters(&origin, signature, true, ret));
	return *ret ? NULL : die_has_parameters(&origin, signature, false, ret);
}
