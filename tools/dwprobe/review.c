/* What a plan leaves out, summed up for each spec. */
#include <string.h>

#include "lib/path.h"
#include "tools/dwprobe/print/site-text.h"
#include "tools/dwprobe/request.h"

#define MAX_EXAMPLES 3
#define TAIL_CALL_CAVEAT \
	"the call goes on in a tail call; unless BPF can follow that, the probe fires before it"

/* Sites that have one thing in common. */
struct finding {
	enum finding_kind {
		FINDING_SKIPPED,
		FINDING_MISSING,
		FINDING_CAVEAT,
	} kind;
	const char *value; /* the one that is missing */
	struct span span;  /* where the spec asks for it by name */
	bool is_tested;	   /* or else a filter does */
	const char *tag;
	const char *why;
	const struct plan_site *examples[MAX_EXAMPLES], *last;
	size_t nr_sites;
};

struct review {
	struct cli *cli;
	const struct tracefs_plan *tracefs; /* or NULL */
	const char *spec;
	bool is_placed;
	size_t nr_placed, nr_skipped;
	struct doubt doubt;
	struct arena arena;
	VEC(struct finding) findings;
	struct hashmap read_somewhere; /* the texts of values */
	struct hashmap notes;
};

static void review__cleanup(struct review *review)
{
	vec__cleanup(&review->findings);
	arena__cleanup(&review->arena);
	hashmap__cleanup(&review->read_somewhere);
	hashmap__cleanup(&review->notes);
}

static struct error *review__add(struct review *review, const struct plan_site *site,
				 struct finding added)
{
	struct finding *found = NULL;

	vec__for_each(finding, &review->findings) {
		if (finding->kind == added.kind && strcmp(finding->why, added.why) == 0 &&
		    strcmp(finding->value ?: "", added.value ?: "") == 0)
			found = finding;
	}
	if (!found) {
		TRY(vec__push(&review->findings, added));
		found = vec__last(&review->findings);
	}
	/* Several values of a site may have the same text. */
	if (found->last == site)
		return NULL;
	found->last = site;
	if (found->nr_sites < MAX_EXAMPLES)
		found->examples[found->nr_sites] = site;
	found->nr_sites++;
	return NULL;
}

static struct error *review__skipped(struct review *review, const struct plan_site *site,
				     enum refusal reason)
{
	review->nr_skipped++;
	return review__add(review, site,
			   (struct finding){ .kind = FINDING_SKIPPED,
					     .tag = refusal__name(reason),
					     .why = refusal__describe(reason) });
}

/* Each is said once for a spec. */
static struct error *review__note(struct review *review, const char *note)
{
	if (!hashmap__get_string(&review->notes, note))
		cli__note(review->cli, "%s", note);
	return hashmap__set_string(&review->notes, note, (void *)note);
}

/* What may go wrong while it runs, which neither a grade nor a value's reason can tell. */
static struct error *review__note_blind_spots(struct review *review, const struct plan_probe *probe,
					      const struct plan_site *site)
{
	if (probe->binary->kind == DSO_KERNEL && site->is_inlined &&
	    ends_with(site->source.file ?: "", ".h"))
		TRY(review__note(review, "modules may have inlined this code too, and their copies "
					 "are neither probed nor counted; -m takes those of one"));
	array__for_each(arg, site->args, strstr(probe->binary->name, ".so") ? site->nr_args : 0) {
		if (arg->value && expr__contains(arg->value, EXPR_TLS) &&
		    expr__contains(arg->value, EXPR_FAIL) && !strstr(arg->text, "errno"))
			TRY(review__note(
				review,
				"if this library took the place of one that dlclose() removed, a thread "
				"that has yet to use its thread-locals shows those of the old one"));
	}
	return NULL;
}

static struct error *review__site(struct review *review, const struct plan_site *site)
{
	const struct tracefs_site *line =
		review->tracefs ? tracefs_plan__find(review->tracefs, site) : NULL;

	if (line && line->left_out)
		return doubt__add_skipped(&review->doubt, line->left_out, plan_site__waypoint(site), &review->arena) ?:
			       review__skipped(review, site, line->left_out);
	review->nr_placed++;
	if (site->caveat &&
	    (!review->doubt.grade || strcmp(site->caveat, doubt__describe(&review->doubt)) != 0))
		TRY(review__add(review, site,
				(struct finding){ .kind = FINDING_CAVEAT, .why = site->caveat }));
	if (site->is_tail_call && !site->tail_chain)
		TRY(review__add(
			review, site,
			(struct finding){ .kind = FINDING_CAVEAT, .why = TAIL_CALL_CAVEAT }));
	array__for_each(arg, site->args, site->nr_args) {
		enum unavailable missing =
			line ? line->args[arg - site->args].missing : arg->unavailable;

		/* A function that only makes tail calls still has exits that are worth seeing. */
		if (!missing || arg->after_callee)
			TRY(hashmap__set_string(&review->read_somewhere, arg->text, arg));
		if (missing)
			TRY(review__add(
				review, site,
				(struct finding){ .kind = FINDING_MISSING,
						  .value = arg->text,
						  .span = arg->span,
						  .is_tested = arg->is_hidden && !arg->operand,
						  .tag = unavailable__name(missing),
						  .why = unavailable__describe(missing) }));
	}
	return NULL;
}

static struct error *review__probe(struct review *review, const struct plan_probe *probe)
{
	doubt__add(&review->doubt, probe->doubt);
	vec__for_each(site, &probe->sites) {
		if (site->role != ROLE_COMPANION)
			TRY(review__site(review, site));
		if (review->is_placed)
			TRY(review__note_blind_spots(review, probe, site));
	}
	vec__for_each(site, &probe->skipped)
		TRY(review__skipped(review, site, site->reason));
	vec__for_each(note, &probe->notes)
		TRY(review__note(review, *note));
	return NULL;
}

static void review__print_finding(const struct review *review, const struct finding *finding)
{
	size_t total =
		review->nr_placed + (finding->kind == FINDING_SKIPPED ? review->nr_skipped : 0);
	SCOPED(strbuf) struct strbuf text = {};

	if (finding->kind == FINDING_MISSING)
		strbuf__printf(&text, "%s is missing at", finding->value);
	else
		strbuf__puts(&text, finding->kind == FINDING_SKIPPED ? "skipped" : "at");
	strbuf__printf(&text, " %zu of %zu site%s (", finding->nr_sites, total, plural(total));
	for (size_t i = 0; i < MIN(finding->nr_sites, MAX_EXAMPLES); i++) {
		strbuf__puts(&text, i ? ", " : "");
		site__format_address(finding->examples[i], &text);
	}
	strbuf__printf(&text, "%s): %s", finding->nr_sites > MAX_EXAMPLES ? ", ..." : "",
		       finding->why);
	if (finding->tag)
		strbuf__printf(&text, " [%s]", finding->tag);
	cli__warn(review->cli, "'%s': %s", review->spec, strbuf__text(&text));
}

/* Says so when the probe's hits do not all come under the name that the user expects. */
static void review__print_events(const struct review *review, const struct plan_probe *probe)
{
	SCOPED(strbuf) struct strbuf names = {};
	SCOPED(hashmap) struct hashmap seen = {};
	bool renamed = false;

	vec__for_each(site, &probe->sites) {
		const struct tracefs_site *line = tracefs_plan__find(review->tracefs, site);
		const struct tracefs_event *event = line ? line->event : NULL;

		if (!event || hashmap__get(&seen, (uintptr_t)event))
			continue;
		error__delete(hashmap__set(&seen, (uintptr_t)event, (void *)event));
		renamed |= strcmp(event->name, probe->event) != 0;
		strbuf__printf(&names, "%s%s:%s", names.len ? ", " : "", event->group, event->name);
	}
	if (renamed)
		cli__note(
			review->cli,
			seen.len > 1 ?
				"'%s': its sites cannot share one event, so there are several: %s" :
				"'%s': another probe has its name, so its event is %s",
			review->spec, strbuf__text(&names));
}

/* What $params and $vars bring in may be missing everywhere; what was named may not. */
static struct error *review__check_values(const struct review *review)
{
	const struct finding *first = NULL;
	struct error *err;

	vec__for_each(finding, &review->findings) {
		if ((finding->span.len || finding->is_tested) &&
		    !hashmap__get_string(&review->read_somewhere, finding->value) &&
		    (!first || finding->span.start < first->span.start))
			first = finding;
	}
	if (!first)
		return NULL;
	err = error__new(ERR_UNAVAILABLE, "%s '%s' at any site",
			 review->tracefs ? "tracefs cannot fetch" : "cannot read", first->value);
	if (review->tracefs)
		err = error__hint(
			err,
			"'dwprobe trace' reads more through BPF, and 'dwprobe sites' shows what");
	return first->is_tested ? error__wrap(err, "--if") :
				  error__at(err, review->spec, first->span);
}

static struct error *review__conclude(const struct review *review, bool strict)
{
	SCOPED(strbuf) struct strbuf grade = {};
	size_t nr_missing = 0;

	vec__for_each(finding, &review->findings) {
		review__print_finding(review, finding);
		nr_missing += finding->kind == FINDING_MISSING ? finding->nr_sites : 0;
	}
	if (!review->nr_placed)
		return error__new(ERR_REFUSED, "no site of '%s' can be probed%s", review->spec,
				  review->tracefs ? " through tracefs" : "");
	TRY(review__check_values(review));
	if (review->doubt.grade) {
		doubt__format(&review->doubt, &grade);
		cli__warn(review->cli, "'%s': the count is %s", review->spec, strbuf__text(&grade));
	}
	if (!strict)
		return NULL;
	if (!review->nr_skipped && !nr_missing)
		return review->doubt.grade ?
			       error__new(ERR_REFUSED,
					  "--strict: the count of '%s' may not be exact",
					  review->spec) :
			       NULL;
	return error__new(review->nr_skipped ? ERR_REFUSED : ERR_UNAVAILABLE,
			  "--strict: '%s' has %zu skipped site%s and %zu missing value%s",
			  review->spec, review->nr_skipped, plural(review->nr_skipped), nr_missing,
			  plural(nr_missing));
}

struct error *request__review(const struct request *request, struct cli *cli,
			      const struct plan *plan, const struct tracefs_plan *tracefs)
{
	for (size_t first = 0, count; first < plan->probes.len; first += count) {
		const struct plan_probe *probes = &plan->probes.items[first];
		SCOPED(review)
		struct review review = { .cli = cli,
					 .tracefs = tracefs,
					 .spec = probes->spec,
					 .is_placed = request->scope || tracefs };

		count = plan__probes_of_spec(plan, first);
		array__for_each(probe, probes, count) {
			TRY(review__probe(&review, probe));
			if (tracefs)
				review__print_events(&review, probe);
		}
		TRY(review__conclude(&review, request->strict));
	}
	return NULL;
}

void tracefs_plan__note_risks(const struct tracefs_plan *tracefs, struct cli *cli)
{
	bool is_in_file = false, loads = false;

	array__for_each(line, tracefs->sites, tracefs->nr_sites) {
		is_in_file |= line->site->file_off.v != 0;
		for (size_t i = 0; i < line->site->nr_args; i++) {
			const struct plan_arg *arg = &line->site->args[i];

			loads |= !line->args[i].missing && arg->value &&
				 !value_format__is_string(arg->format) &&
				 expr__contains(arg->value, EXPR_LOAD);
		}
	}
	if (loads)
		cli__note(cli,
			  "where a read fails, the kernel leaves old bytes in a number and does "
			  "not mark them; 'dwprobe trace' does");
	if (is_in_file)
		cli__note(cli, "delete these events before their file is overwritten in place, or "
			       "they will damage its new code");
}
