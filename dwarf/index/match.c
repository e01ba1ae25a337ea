#include "dwarf/index/match.h"

#include <ctype.h>
#include <fnmatch.h>

#include "lib/hashmap.h"
#include "lib/path.h"

#define OPERATOR "operator"
#define OPERATOR_LEN (sizeof(OPERATOR) - 1)

/* A typed name, cut at each "::". */
struct pattern {
	const char *text;
	char *copy;
	const char *parts[MAX_NAME_PARTS];
	size_t nr_parts;
	bool is_rooted; /* it began with "::" */
	bool is_glob;
	struct strbuf scratch;
};

static void pattern__cleanup(struct pattern *pattern)
{
	free(pattern->copy);
	strbuf__cleanup(&pattern->scratch);
}

static bool is_operator(const char *text)
{
	return *text == 'o' && starts_with(text, OPERATOR) && text[OPERATOR_LEN] &&
	       text[OPERATOR_LEN] != '_' && !isalnum((unsigned char)text[OPERATOR_LEN]);
}

/* How much of @text is "operator" and a sign with angle brackets that open and close nothing. */
static size_t operator_len(const char *text)
{
	static const char *const signs[] = { "<=>", "<<=", ">>=", "->*", "<<", ">>",
					     "<=",  ">=",  "->",  "<",	 ">" };
	size_t len = OPERATOR_LEN;

	if (!is_operator(text))
		return 0;
	len += strspn(text + len, " ");
	/* clang writes the template operator< for int as "operator<<int>". */
	if (starts_with(text + len, "<<") && !strchr("<= :(", text[len + 2]))
		return len + 1;
	array__for_each(sign, signs, ARRAY_SIZE(signs)) {
		if (starts_with(text + len, *sign))
			return len + strlen(*sign);
	}
	return OPERATOR_LEN;
}

size_t name_base_len(const char *text, bool is_dotted)
{
	size_t len = operator_len(text) ?: *text != '\0';

	if (is_dotted)
		return ends_with(text, "]") ? len + strcspn(text + len, "[") : strlen(text);
	len += strcspn(text + len, "<");
	while (len && text[len - 1] == ' ')
		len--;
	return len;
}

uint32_t name_key(const char *text, bool is_dotted)
{
	const char *end = text + name_base_len(text, is_dotted), *dot;

	/* Compilers and people put blanks in different places. */
	if (is_operator(text))
		end = text + OPERATOR_LEN;
	dot = is_dotted ? memrchr(text, '.', end - text) : NULL;
	text = dot ? dot + 1 : text;
	return hash_bytes(text, end - text);
}

uint64_t mangled_name_variant(const char *mangled)
{
	return hash_bytes(mangled, strlen(mangled));
}

/* The next "::" outside brackets, or NULL. */
static char *find_separator(char *part)
{
	size_t sign_len = operator_len(part);
	int depth = 0;

	/* The type in "operator std::string" is part of the name. */
	if (sign_len == OPERATOR_LEN && part[sign_len] == ' ' &&
	    isalpha((unsigned char)part[sign_len + 1]))
		return NULL;
	for (char *c = part + sign_len; *c; c++) {
		if (strchr("<([{", *c))
			depth++;
		else if (strchr(">)]}", *c) && !(*c == '>' && c > part && c[-1] == '-'))
			depth--;
		else if (depth <= 0 && starts_with(c, "::"))
			return c;
	}
	return NULL;
}

static struct error *pattern__init(struct pattern *pattern, const char *text)
{
	char *part;

	pattern->is_rooted = starts_with(text, "::");
	pattern->text = text + (pattern->is_rooted ? 2 : 0);
	TRY_ALLOC(part = pattern->copy = strdup(pattern->text));
	while (part) {
		pattern->parts[pattern->nr_parts++] = part;
		part = pattern->nr_parts < MAX_NAME_PARTS ? find_separator(part) : NULL;
		if (part) {
			*part = '\0';
			part += 2;
		}
	}
	return NULL;
}

/* Whether the first @len bytes of @name are @typed, blanks aside. */
static bool same_text(const char *name, size_t len, const char *typed)
{
	for (const char *end = name + len;; name++, typed++) {
		while (name < end && *name == ' ')
			name++;
		while (*typed == ' ')
			typed++;
		if (name == end || *name != *typed)
			return name == end && !*typed;
	}
}

static bool pattern__matches_text(struct pattern *pattern, const char *part, const char *text,
				  size_t len)
{
	if (same_text(text, len, part))
		return true;
	if (!pattern->is_glob)
		return false;
	if (text[len]) {
		strbuf__truncate(&pattern->scratch, 0);
		strbuf__add(&pattern->scratch, text, len);
		text = strbuf__text(&pattern->scratch);
	}
	return fnmatch(part, text, 0) == 0;
}

/* A glob looks at template arguments only if it has some: "*alloc*" is not every container. */
static bool pattern__matches_plain(struct pattern *pattern, const char *part, const char *text,
				   bool is_dotted)
{
	size_t base_len = name_base_len(text, is_dotted);

	return pattern__matches_text(pattern, part, text, base_len) ||
	       (text[base_len] && strchr(part, is_dotted ? '[' : '<') &&
		pattern__matches_text(pattern, part, text, strlen(text)));
}

/* "net/http.(*Server).Serve" also goes by each of its tails, and by "http.Server.Serve". */
static bool pattern__matches_dotted(struct pattern *pattern, const char *part, const char *text)
{
	SCOPED(strbuf) struct strbuf plain = {};
	int depth = 0;

	for (const char *c = text; *c; c++) {
		depth += *c == '[';
		if (!depth && !strchr("(*)", *c))
			strbuf__putc(&plain, *c);
		depth -= *c == ']';
	}
	for (int i = 0; i < 2; i++, text = strbuf__text(&plain)) {
		for (const char *tail = text; tail; tail = strpbrk(tail, "./[")) {
			if (*tail == '[')
				break;
			tail += *tail == '.' || *tail == '/';
			if (pattern__matches_plain(pattern, part, tail, true))
				return true;
		}
	}
	return false;
}

/* Whether the first @nr_parts parts of the pattern are the last parts of @number. */
static bool pattern__matches_parts(struct pattern *pattern, const struct index_table *table,
				   uint32_t number)
{
	size_t left = pattern->nr_parts;

	for (; number != NO_NAME && (left || pattern->is_rooted);
	     number = table->names[number].parent) {
		const char *text = index_table__text(table, number);
		enum name_kind kind = table->names[number].kind;
		const char *part = left ? pattern->parts[left - 1] : "";

		if (kind == NAME_TRANSPARENT)
			left -= left && same_text(text, strlen(text), part);
		else if (left &&
			 (kind == NAME_DOTTED ? pattern__matches_dotted(pattern, part, text) :
						pattern__matches_plain(pattern, part, text, false)))
			left--;
		else
			return false;
	}
	return !left;
}

void index_table__print_name(const struct index_table *table, uint32_t name, bool with_arguments,
			     struct strbuf *buf)
{
	uint32_t parts[MAX_NAME_PARTS];
	size_t nr_parts = 0;

	for (; name != NO_NAME && nr_parts < MAX_NAME_PARTS; name = table->names[name].parent) {
		if (table->names[name].kind != NAME_TRANSPARENT)
			parts[nr_parts++] = name;
	}
	while (nr_parts--) {
		const char *text = index_table__text(table, parts[nr_parts]);

		strbuf__add(buf, text, with_arguments ? strlen(text) : name_base_len(text, false));
		if (nr_parts)
			strbuf__puts(buf, "::");
	}
}

/* A glob may also run across scopes, as in "*net*handle*". */
static bool pattern__matches_whole(struct pattern *pattern, const struct index_table *table,
				   uint32_t name)
{
	if (table->names[name].parent == NO_NAME)
		return false;
	strbuf__truncate(&pattern->scratch, 0);
	index_table__print_name(table, name, strchr(pattern->text, '<'), &pattern->scratch);
	return fnmatch(pattern->text, strbuf__text(&pattern->scratch), 0) == 0;
}

static struct error *pattern__match_bucket(struct pattern *pattern, const struct index_table *table,
					   uint32_t name, struct name_numbers *list)
{
	for (; name != NO_NAME; name = table->names[name].next) {
		if (table->names[name].end && pattern__matches_parts(pattern, table, name))
			TRY(vec__push(list, name));
	}
	return NULL;
}

static struct error *pattern__match_all(struct pattern *pattern, const struct index_table *table,
					struct name_numbers *list)
{
	uint64_t variant = mangled_name_variant(pattern->text);

	for (uint32_t name = 1; name < table->counts->names; name++) {
		if (!table->names[name].end)
			continue;
		if (pattern->is_glob ? pattern__matches_parts(pattern, table, name) ||
					       pattern__matches_whole(pattern, table, name) :
				       table->names[name].variant == variant)
			TRY(vec__push(list, name));
	}
	return strbuf__check(&pattern->scratch);
}

struct error *index_table__match(const struct index_table *table, const char *text,
				 bool may_be_glob, struct name_numbers *list)
{
	SCOPED(pattern) struct pattern pattern = {};
	size_t known = list->len;
	uint32_t plain, dotted;
	const char *last;

	TRY(pattern__init(&pattern, text));
	last = pattern.parts[pattern.nr_parts - 1];
	plain = index_table__bucket(table, name_key(last, false));
	dotted = index_table__bucket(table, name_key(last, true));
	TRY(pattern__match_bucket(&pattern, table, plain, list));
	if (dotted != plain)
		TRY(pattern__match_bucket(&pattern, table, dotted, list));
	/* Trying it as it stands comes first, for "operator*" and "swap<char *>". */
	if (list->len > known)
		return NULL;
	pattern.is_glob = may_be_glob && strpbrk(text, "*?[");
	return pattern__match_all(&pattern, table, list);
}

struct error *name_matches(const char *name, const char *text, bool is_glob, bool *ret)
{
	SCOPED(pattern) struct pattern pattern = { .is_glob = is_glob };
	SCOPED(pattern) struct pattern parts = {};
	struct index_name names[MAX_NAME_PARTS + 1];
	struct index_table table = { .names = names };

	TRY(pattern__init(&pattern, text));
	TRY(pattern__init(&parts, name));
	table.strings = parts.copy;
	for (size_t i = 0; i < parts.nr_parts; i++) {
		bool is_anonymous = strcmp(parts.parts[i], ANONYMOUS_NAMESPACE) == 0;

		names[i + 1] =
			(struct index_name){ .parent = i,
					     .text = parts.parts[i] - parts.copy,
					     .kind = is_anonymous ? NAME_TRANSPARENT : NAME_PLAIN };
	}
	*ret = pattern__matches_parts(&pattern, &table, parts.nr_parts) ||
	       (is_glob && pattern__matches_whole(&pattern, &table, parts.nr_parts));
	return strbuf__check(&pattern.scratch);
}
