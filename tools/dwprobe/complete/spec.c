/* Functions, files, lines, markers and variables, from the target on the line being typed. */
#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "dso/symbols/sdt.h"
#include "dwarf/index/index.h"
#include "lib/path.h"
#include "lib/text.h"
#include "probe/body/source.h"
#include "probe/emit/tracefs/tracefs.h"
#include "probe/report/function-listing.h"
#include "probe/report/listing.h"
#include "tools/dwprobe/complete/complete.h"

/* The target, opened. */
struct subject {
	struct target *target;
	struct finder *finder;
	struct plan *plan;
};

static struct error *subject__open(struct subject *subject, struct completion *completion)
{
	completion->kind = COMPLETE_PARTS;
	TRY_ALLOC(subject->plan = plan__new());
	TRY(target__new(&completion->target, &subject->target));
	return finder__new(subject->target, &subject->finder);
}

static void subject__cleanup(struct subject *subject)
{
	plan__delete(subject->plan);
	finder__delete(subject->finder);
	target__delete(subject->target);
}

static struct error *completion__offer_all(struct completion *completion, const char *const *texts)
{
	for (; texts && *texts; texts++)
		TRY(completion__offer(completion, *texts, NULL));
	return NULL;
}

struct error *completion__function(struct completion *completion)
{
	SCOPED(subject) struct subject subject = {};
	SCOPED(function_listing) struct function_listing listing = {};
	SCOPED(strbuf) struct strbuf glob = {};
	const char *typed = completion->typed;

	/* From the first character that may be an escape or a glob's, the candidates decide. */
	strbuf__add(&glob, typed, strspn(typed, IDENTIFIER_CHARS ":./"));
	if (ends_with(strbuf__text(&glob), ":") && !ends_with(glob.text, "::"))
		strbuf__putc(&glob, ':');
	strbuf__putc(&glob, '*');
	TRY(strbuf__check(&glob) ?: subject__open(&subject, completion));
	TRY(function_listing__fill(&listing, subject.target, glob.text));
	vec__for_each(row, &listing.rows) {
		/* A spec may leave out the scopes of a name. */
		for (const char *name = row->name; name;) {
			SCOPED(strbuf) struct strbuf spelling = {};

			probe_spec__print_function(name, &spelling);
			TRY(completion__offer(completion, strbuf__text(&spelling), NULL));
			name = *typed ? strstr(name, "::") : NULL;
			name = name && !memchr(row->name, '<', name - row->name) ? name + 2 : NULL;
		}
	}
	return NULL;
}

/* The index has the last part of each path. A folder that was typed must fit too. */
static struct error *completion__file(struct completion *completion, const char *suffix)
{
	const char *typed = completion->typed, *base = path__base(typed);
	SCOPED(subject) struct subject subject = {};
	SCOPED(debuginfo) struct debuginfo *debuginfo = NULL;
	SCOPED(vec) struct string_list names = {};
	SCOPED(error) struct error *no_dwarf = NULL;

	TRY(subject__open(&subject, completion));
	no_dwarf = debuginfo__new(target__main(subject.target), &debuginfo);
	if (no_dwarf)
		return no_dwarf->kind == ERR_NO_DEBUGINFO ? NULL : TAKE(no_dwarf);
	TRY(index__list_file_names(debuginfo, &names));
	vec__for_each(name, &names) {
		SCOPED(vec) struct source_file_list files = {};
		SCOPED(strbuf) struct strbuf path = {};

		if (!starts_with(*name, base) || **name == '<' || (base != typed && !*base))
			continue;
		strbuf__printf(&path, "%.*s%s", (int)(base - typed), typed, *name);
		if (base != typed)
			error__delete(source_files__find(debuginfo, strbuf__text(&path), &files));
		strbuf__puts(&path, suffix);
		if (base == typed || files.len)
			TRY(completion__offer(completion, strbuf__text(&path), NULL));
	}
	return NULL;
}

static struct error *completion__line(struct completion *completion, const char *colon)
{
	const char *place =
		arena__strndup(&completion->arena, completion->typed, colon - completion->typed);
	SCOPED(vec) struct line_listing_list listings = {};
	SCOPED(subject) struct subject subject = {};
	struct line_range range;

	TRY_ALLOC(place);
	TRY(line_range__parse(&completion->arena, place, &range));
	TRY(subject__open(&subject, completion));
	TRY(finder__list_lines(subject.finder, &range, &(struct finder_options){},
			       &completion->arena, &listings));
	completion->typed = colon + 1;
	vec__for_each(listing, &listings) {
		array__for_each(line, listing->lines, listing->nr_lines) {
			const char *text = line->text;
			char number[16];

			snprintf(number, sizeof(number), "%" PRIu32, line->line - listing->base);
			if (line->nr_sites)
				TRY(completion__offer(completion, number,
						      text ? text + strspn(text, " \t") : NULL));
		}
	}
	return NULL;
}

static struct error *completion__offer_markers(struct completion *completion, const char *prefix)
{
	SCOPED(subject) struct subject subject = {};
	SCOPED(vec) struct marker_list markers = {};

	TRY(subject__open(&subject, completion));
	if (dso__kind(target__main(subject.target)) == DSO_USER)
		TRY(dso__markers(target__main(subject.target), &markers));
	vec__for_each(marker, &markers) {
		SCOPED(strbuf) struct strbuf name = {};

		strbuf__printf(&name, "%s%s:%s", prefix, marker->provider, marker->name);
		TRY(completion__offer(completion, strbuf__text(&name), NULL));
	}
	return NULL;
}

struct error *completion__marker(struct completion *completion)
{
	return completion__offer_markers(completion, "");
}

struct error *completion__point(struct completion *completion)
{
	const char *typed = completion->typed, *colon = strrchr(typed, ':');
	const char *percent = strrchr(typed, '%'), *at = strrchr(typed, '@');

	completion->kind = COMPLETE_PARTS;
	if (percent == typed)
		return completion__offer_markers(completion, "%sdt_");
	if (percent) {
		completion->typed = percent;
		return completion__offer(completion, "%return", NULL);
	}
	/* "Store:" may also be on its way to "Store::put". */
	if (colon && colon > typed && colon[-1] != ':' &&
	    !colon[1 + strspn(colon + 1, "0123456789")])
		error__delete(completion__line(completion, colon));
	if (completion->typed != typed)
		return NULL;
	if (at) {
		completion->typed = at + 1;
		return completion__file(completion, "");
	}
	TRY(completion__function(completion));
	return completion->candidates.len ? NULL : completion__file(completion, ":");
}

static struct error *subject__resolve(struct subject *subject, const char *point, const char *value,
				      struct finder_options options)
{
	SCOPED(probe_spec) struct probe_spec *spec = NULL;
	SCOPED(strbuf) struct strbuf text = {};

	strbuf__printf(&text, "%s %s", point, value);
	TRY(strbuf__check(&text) ?: probe_spec__parse(text.text, &spec));
	options.for_report = true;
	plan__truncate(subject->plan, 0);
	return finder__resolve(subject->finder, spec, &options, subject->plan);
}

/* Offers the values that any site can read or, where they were looked up, their members. */
static struct error *completion__offer_values(struct completion *completion,
					      const struct plan *plan, bool members)
{
	vec__for_each(probe, &plan->probes) {
		vec__for_each(site, &probe->sites) {
			array__for_each(arg, site->args, site->nr_args) {
				if (members)
					TRY(completion__offer_all(completion, arg->members));
				else if (arg->value || arg->unavailable == UNAVAIL_TOO_LARGE)
					TRY(completion__offer(completion, arg->text,
							      arg->type ? arg->type->name : NULL));
			}
		}
	}
	return NULL;
}

/* Where the operand starts that ends at @end: "p->a[i]" or "((struct s *)p)". */
static const char *operand_start(const char *first, const char *end)
{
	for (int depth = 0; end > first; end--) {
		bool is_arrow = end - first > 1 && starts_with(end - 2, "->");

		if (!depth && !is_arrow && !is_name_char(end[-1]) && !strchr(")].:", end[-1]))
			break;
		/* A cast applies to the member, and not to what comes before. */
		if (!depth && end[-1] == ')' && (is_name_char(*end) || *end == '('))
			break;
		depth += !!strchr(")]", end[-1]) - !!strchr("([", end[-1]);
		end -= is_arrow;
	}
	return end;
}

/* The last one outside brackets, or NULL. */
static const char *last_blank(const char *text)
{
	const char *blank = NULL;

	for (int depth = 0; *text; text++) {
		depth += !!strchr("([", *text) - !!strchr(")]", *text);
		blank = *text == ' ' && depth <= 0 ? text : blank;
	}
	return blank;
}

static struct error *completion__value(struct completion *completion, const char *point,
				       const char *word)
{
	static const char *const types[] = { "u8",     "u16",	  "u32",  "u64", "s8",	"s16",
					     "s32",    "s64",	  "x8",	  "x16", "x32", "x64",
					     "string", "ustring", "hex(", "ip",	 "mac", "errno",
					     "path",   "symbol",  NULL };
	const char *value = word, *name = value + strlen(value), *object;
	SCOPED(subject) struct subject subject = {};

	while (name > value && is_name_char(name[-1]))
		name--;
	completion->kind = COMPLETE_PARTS;
	completion->typed = name;
	if (name > value && name[-1] == ':')
		return completion__offer_all(completion, types);
	if (*name == '$')
		return completion__offer_all(
			completion,
			(const char *[]){ "$params", "$vars", "$comm",
					  ends_with(point, "%return") ? "$retval" : NULL, NULL });
	TRY(subject__open(&subject, completion));
	if (name > value &&
	    (name[-1] == '.' || (name - value > 1 && starts_with(name - 2, "->")))) {
		const char *end = name - (name[-1] == '>' ? 2 : 1);

		value = operand_start(value, end);
		TRY_ALLOC(object = arena__strndup(&completion->arena, value, end - value));
		TRY(subject__resolve(&subject, point, object,
				     (struct finder_options){ .with_members = true }));
		return completion__offer_values(completion, subject.plan, true);
	}
	/* A unit can declare thousands of globals, so they come only if nothing else fits. */
	for (int globals = 0; globals <= (*name != '\0') && !completion->candidates.len;
	     globals++) {
		TRY(subject__resolve(&subject, point, "$vars",
				     (struct finder_options){ .with_globals = globals }));
		TRY(completion__offer_values(completion, subject.plan, false));
	}
	return NULL;
}

struct error *completion__spec(struct completion *completion)
{
	const char *typed = completion->typed, *blank = last_blank(typed), *before, *point;
	size_t name_len = strspn(typed, IDENTIFIER_CHARS ":-");
	SCOPED(probe_spec) struct probe_spec *spec = NULL;
	SCOPED(error) struct error *unparsed = NULL;

	if (blank) {
		TRY_ALLOC(before = arena__strndup(&completion->arena, typed, blank - typed));
		unparsed = probe_spec__parse(before, &spec);
	}
	if (spec) {
		TRY_ALLOC(point = arena__strndup(&completion->arena,
						 spec->text + spec->point.span.start,
						 spec->point.span.len));
		return completion__value(completion, point, blank + 1);
	}
	if (typed[name_len] == '=' && !memmem(typed, name_len, "operator", strlen("operator")))
		completion->typed += name_len + 1;
	return completion__point(completion);
}
