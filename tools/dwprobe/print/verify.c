#include "tools/dwprobe/print/verify.h"

#include <inttypes.h>

#include "tools/dwprobe/print/site-text.h"

bool verification__passes(const struct verification *found)
{
	return !found->totals.nr_failed && (!found->expected || found->is_as_expected);
}

static void add_checks_json(struct json object, const struct checked_copy *copy)
{
	static const char *const verdicts[] = {
		[VERDICT_UNCHECKED] = "unchecked",
		[VERDICT_PASSED] = "passed",
		[VERDICT_FAILED] = "failed",
	};
	struct json checks = json__object(object, "checks");

	for (enum copy_check i = 0; i < NR_COPY_CHECKS; i++) {
		const struct check_result *result = &copy->checks[i];
		struct json check;

		if (result->verdict == VERDICT_UNCHECKED && !result->why)
			continue;
		check = json__object(checks, copy_check__name(i));
		json__string(check, "result", verdicts[result->verdict]);
		json__optional_string(check, "why", result->why);
	}
}

static struct doubt copy__doubt(const struct checked_copy *copy, const struct copy_runs *runs)
{
	struct doubt doubt = copy->doubt;

	if (runs)
		doubt__add(&doubt, runs->doubt);
	return doubt;
}

static void add_copy_json(struct json object, const struct checked_copy *copy,
			  const struct copy_runs *runs)
{
	enum refusal reason = runs ? runs->missing : copy->site.reason;
	struct doubt doubt = copy__doubt(copy, runs);

	site__write_address_json(&copy->site, object);
	json__flag(object, "part", copy->is_part);
	add_checks_json(object, copy);
	json__optional_string(object, "reason", reason ? refusal__name(reason) : NULL);
	doubt__write_json(&doubt, object);
	if (runs && runs->is_probed)
		json__uint(object, "runs", runs->count);
	else if (runs)
		json__null(object, "runs");
}

static void add_changes_json(struct json list, const struct inlining_changes *changes)
{
	vec__for_each(change, changes) {
		struct json object = json__object(list, NULL);

		json__string(object, "function", change->new.callee);
		json__string(object, "caller", change->new.caller.function);
		json__string(object, "file", change->new.caller.file);
		json__uint(object, "line", change->new.caller.line);
		json__uint(object, "old_line", change->old.caller.line);
		json__string(object, "old", call_fates__name(change->old.fates));
		json__string(object, "new", call_fates__name(change->new.fates));
	}
}

static struct error *print_json(const struct verification *found, const struct cli *cli)
{
	const struct inlining *inlining = found->inlining;
	SCOPED(json_doc) struct json_doc doc = {};
	struct json root = json_doc__root(&doc, JSON_INDENTED), list;

	json__int(root, "version", 1);
	json__string(root, "function", found->function);
	json__bool(root, "ok", verification__passes(found));
	if (found->expected) {
		json__string(root, "expected", found->expected);
		json__bool(root, "as_expected", found->is_as_expected);
	}
	doubt__write_json(&found->doubt, root);
	list = json__array(root, "copies");
	for (size_t i = 0; i < inlining->copies.len; i++)
		add_copy_json(json__object(list, NULL), &inlining->copies.items[i],
			      found->runs ? &found->runs[i] : NULL);
	list = json__array(root, "calls");
	vec__for_each(call, &inlining->calls) {
		struct json object = json__object(list, NULL);

		site__write_address_json(&call->site, object);
		json__string(object, "callee", call->callee);
		json__flag(object, "part", call->to_part);
	}
	if (found->changes)
		add_changes_json(json__array(root, "changes"), found->changes);
	return json_doc__print(&doc, cli->out);
}

struct table {
	const struct cli *cli;
	const struct verification *found;
	int site_width;
	bool names_function; /* a glob has matched several */
	struct strbuf text;
};

static void table__cleanup(struct table *table)
{
	strbuf__cleanup(&table->text);
}

static const char *table__place(struct table *table, const struct plan_site *site)
{
	strbuf__truncate(&table->text, 0);
	site__format_address(site, &table->text);
	return strbuf__text(&table->text);
}

static void table__measure(struct table *table)
{
	const struct inlining *inlining = table->found->inlining;

	table->site_width = strlen("SITE");
	vec__for_each(copy, &inlining->copies) {
		table->site_width =
			MAX(table->site_width, (int)strlen(table__place(table, &copy->site)));
		table->names_function |= strcmp(copy->site.source.function,
						inlining->copies.items->site.source.function) != 0;
	}
	vec__for_each(call, &inlining->calls)
		table->site_width =
			MAX(table->site_width, (int)strlen(table__place(table, &call->site)));
	/* A mangled name can be hundreds of characters long. */
	table->site_width = MIN(table->site_width, 40);
}

static void table__start_row(const struct table *table, const char *runs, const char *kind,
			     const char *checks, const char *site)
{
	if (table->found->runs)
		fprintf(table->cli->out, "%10s  ", runs);
	text__printf(table->cli->out, "%-7s  %-6s  %-*s  ", kind, checks, table->site_width, site);
}

static void table__end_row(const struct table *table, const char *function, const char *link,
			   const struct source_frame *frame)
{
	FILE *out = table->cli->out;

	if (table->names_function)
		text__printf(out, "%s ", function);
	if (link)
		text__printf(out, "%s %s ", link, frame->function);
	if (frame->file)
		text__printf(out, "at %s:%" PRIu32 "\n", frame->file, frame->line);
	else
		fputs("at an unknown line\n", out);
}

static void table__print_copy(struct table *table, const struct checked_copy *copy,
			      const struct copy_runs *runs)
{
	const struct plan_site *site = &copy->site;
	const char *kind = copy->is_part		       ? "part" :
			   copy->has_own_name || !site->symbol ? "body" :
								 "clone";
	enum refusal reason = runs ? runs->missing : site->reason;
	struct doubt doubt = copy__doubt(copy, runs);
	char count[sizeof(">=18446744073709551615")] = "?";

	if (runs && runs->is_probed)
		snprintf(count, sizeof(count), "%s%" PRIu64, grade__sign(doubt.grade), runs->count);
	table__start_row(table, count, site->is_inlined ? "inlined" : kind,
			 checked_copy__has_failed(copy) ? "FAILED" : "ok",
			 table__place(table, site));
	table__end_row(table, site->source.function, site->is_inlined ? "in" : NULL,
		       site->is_inlined ? site->inlined_at : &site->source);
	for (enum copy_check i = 0; i < NR_COPY_CHECKS; i++) {
		if (copy->checks[i].verdict != VERDICT_FAILED)
			continue;
		cli__set_color(table->cli, COLOR_RED);
		text__printf(table->cli->out, "    %s [%s]\n", copy->checks[i].why,
			     copy_check__name(i));
		cli__set_color(table->cli, COLOR_RESET);
	}
	if (reason)
		fprintf(table->cli->out, "    cannot be probed: %s [%s]\n",
			refusal__describe(reason), refusal__name(reason));
	if (doubt.grade && !reason) {
		strbuf__truncate(&table->text, 0);
		doubt__format(&doubt, &table->text);
		text__printf(table->cli->out, "    %s\n", strbuf__text(&table->text));
	}
}

static struct error *print_table(const struct verification *found, const struct cli *cli)
{
	SCOPED(table) struct table table = { .cli = cli, .found = found };
	const struct inlining *inlining = found->inlining;

	if (!inlining->copies.len && !inlining->calls.len)
		return NULL;
	table__measure(&table);
	table__start_row(&table, "RUNS", "KIND", "CHECKS", "SITE");
	fputs("SOURCE\n", cli->out);
	for (size_t i = 0; i < inlining->copies.len; i++)
		table__print_copy(&table, &inlining->copies.items[i],
				  found->runs ? &found->runs[i] : NULL);
	vec__for_each(call, &inlining->calls) {
		table__start_row(&table, "", "call", "", table__place(&table, &call->site));
		table__end_row(&table, call->callee, call->to_part ? "to its part, from" : "from",
			       &call->site.source);
	}
	return strbuf__check(&table.text);
}

static void print_unchecked(const struct verification *found, FILE *out)
{
	for (enum copy_check i = 0; i < NR_COPY_CHECKS; i++) {
		const char *why = NULL;
		size_t count = 0;

		vec__for_each(copy, &found->inlining->copies) {
			if (copy->checks[i].verdict != VERDICT_UNCHECKED || !copy->checks[i].why)
				continue;
			why = !why || !strcmp(why, copy->checks[i].why) ? copy->checks[i].why : "";
			count++;
		}
		if (count)
			fprintf(out, "%s is unchecked for %zu %s%s%s\n", copy_check__name(i), count,
				count == 1 ? "copy" : "copies", *why ? ": " : "", why);
	}
}

static void print_totals(const struct verification *found, FILE *out)
{
	const struct inlining_totals *totals = &found->totals;
	size_t nr_calls = found->inlining->calls.len, nr_run = 0;
	SCOPED(strbuf) struct strbuf grade = {};

	print_unchecked(found, out);
	doubt__format(&found->doubt, &grade);
	text__printf(out, "the count of its calls is %s\n", strbuf__text(&grade));
	text__printf(out, "%s: %zu inlined %s, %zu out of line, %zu direct call%s; ",
		     found->function, totals->nr_inlined,
		     totals->nr_inlined == 1 ? "copy" : "copies", totals->nr_bodies, nr_calls,
		     plural(nr_calls));
	for (size_t i = 0; found->runs && i < found->inlining->copies.len; i++)
		nr_run += found->runs[i].count > 0;
	if (found->runs)
		fprintf(out, "%zu of %zu ran; ", nr_run, found->inlining->copies.len);
	if (totals->nr_failed)
		fprintf(out, "%zu failed a check\n", totals->nr_failed);
	else
		fputs("no check failed\n", out);
}

static void print_changes(const struct inlining_changes *changes, FILE *out)
{
	vec__for_each(change, changes)
		text__printf(out, "%s in %s at %s:%" PRIu32 ": %s -> %s\n", change->new.callee,
			     change->new.caller.function, change->new.caller.file ?: "??",
			     change->new.caller.line, call_fates__name(change->old.fates),
			     call_fates__name(change->new.fates));
	fprintf(out, "%zu call site%s changed, %zu did not\n", changes->len, plural(changes->len),
		changes->nr_unchanged);
}

struct error *verification__print(const struct verification *found, const struct cli *cli)
{
	if (cli->format == OUTPUT_JSON)
		return print_json(found, cli);
	if (!found->changes || found->runs || found->totals.nr_failed) {
		TRY(print_table(found, cli));
		print_totals(found, cli->out);
	}
	if (found->changes)
		print_changes(found->changes, cli->out);
	return NULL;
}
