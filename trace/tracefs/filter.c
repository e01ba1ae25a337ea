/*
 * A hook's conditions as an event filter, which keeps the buffer for hits that may count. What
 * tracefs cannot test is taken as true here: each hit is tested in full when it is read.
 */
#include "trace/tracefs/fields.h"

#include <inttypes.h>

#define MAX_FILTER_SIZE 4000

static const char *const signs[] = {
	[COMPARE_EQ] = "==", [COMPARE_NE] = "!=", [COMPARE_LT] = "<",
	[COMPARE_GE] = ">=", [COMPARE_GT] = ">",  [COMPARE_LE] = "<=",
};

/* -1 unless a field has the term's value in this very format. */
static int term_field(struct hook_fields *fields, const struct plan_site *site,
		      const struct term *term, struct value_format format)
{
	const struct expr *value = term->kind == TERM_ARG ? site->args[term->arg].value : NULL;
	struct tracefs_fetch fetch;

	if (term->kind == TERM_COMM)
		return FIELD_COMM;
	if (!value || value_format__is_object(format) ||
	    tracefs_fetch__from_expr(fields->hook->binary, site, value, format, &fetch) ||
	    fetch.recorded.kind != format.kind || fetch.recorded.size != format.size)
		return -1;
	return hook_fields__add(fields, &fetch);
}

static bool write_numbers(struct hook_fields *fields, const struct plan_site *site,
			  const struct condition *test)
{
	const struct term *term = &test->left;
	struct value_format format = { term->is_signed ? FORMAT_SIGNED : FORMAT_HEX, term->size,
				       0 };
	uint64_t constant = test->right.constant & test->right.mask;
	unsigned int bits = term->size * 8;
	/* The kernel cuts the constant to the field's size. */
	bool fits = term->is_signed ? sign_extend(constant, bits) == (int64_t)constant :
				      bits == 64 || !(constant >> bits);
	int field;

	if (test->right.kind != TERM_CONSTANT || term->mask != UINT64_MAX || !fits)
		return false;
	field = term_field(fields, site, term, format);
	if (field < 0)
		return false;
	strbuf__printf(&fields->filter, term->is_signed ? "f%d %s %" PRId64 : "f%d %s %" PRIu64,
		       field, signs[test->comparison], constant);
	return true;
}

static bool write_strings(struct hook_fields *fields, const struct plan_site *site,
			  const struct condition *test)
{
	const char *text = test->right.text;
	int field = term_field(fields, site, &test->left,
			       test->left.kind == TERM_ARG ? site->args[test->left.arg].format :
							     (struct value_format){});

	/* A string that is too long for the twin's record must not pass. */
	if (field < 0 || test->match != MATCH_WHOLE ||
	    (field != FIELD_COMM && test->comparison != COMPARE_EQ) || !*text ||
	    strpbrk(text, "\"\\\n"))
		return false;
	/* The kernel reads on past a full array. */
	if (test->left.kind == TERM_ARG &&
	    strlen(text) >= plan_arg__text_limit(&site->args[test->left.arg]))
		return false;
	strbuf__printf(&fields->filter, "f%d %s \"%s\"", field, signs[test->comparison], text);
	return true;
}

/* False, with nothing written, where every hit has to pass. */
static bool write_condition(struct hook_fields *fields, const struct plan_site *site,
			    const struct condition *condition)
{
	struct strbuf *out = &fields->filter;
	size_t start = out->len, middle;
	bool first, second;

	switch (condition->kind) {
	case CONDITION_FALSE:
		strbuf__puts(out, "common_pid < 0");
		return true;
	case CONDITION_NUMBERS:
		return write_numbers(fields, site, condition);
	case CONDITION_STRINGS:
		return write_strings(fields, site, condition);
	case CONDITION_AND:
	case CONDITION_OR:
		break;
	}
	strbuf__putc(out, '(');
	first = write_condition(fields, site, condition->first);
	middle = out->len;
	if (first)
		strbuf__puts(out, condition->kind == CONDITION_AND ? " && " : " || ");
	second = write_condition(fields, site, condition->second);
	if (!second)
		strbuf__truncate(out, middle);
	strbuf__putc(out, ')');
	if (condition->kind == CONDITION_AND ? first || second : first && second)
		return true;
	strbuf__truncate(out, start);
	return false;
}

struct error *hook_fields__write_filter(struct hook_fields *fields)
{
	array__for_each(site, fields->hook->sites, fields->hook->nr_sites) {
		if (fields->filter.len)
			strbuf__puts(&fields->filter, " || ");
		if (!(*site)->condition ||
		    !write_condition(fields, (*site)->site, (*site)->condition) ||
		    fields->filter.len > MAX_FILTER_SIZE) {
			strbuf__truncate(&fields->filter, 0);
			break;
		}
	}
	return strbuf__check(&fields->filter);
}
