#include "probe/report/inlining-diff.h"

#include "lib/path.h"

struct call_sites {
	VEC_FIELDS(struct call_site);
};

/* The calls of one function in one caller. */
struct site_run {
	const struct call_site *sites;
	size_t len;
};

const char *call_fates__name(unsigned int fates)
{
	if (fates & FATE_CALLED)
		return fates == FATE_CALLED ? "not-inlined" : "mixed";
	if (fates & FATE_SPLIT)
		return "partly-inlined";
	return fates ? "inlined" : "absent";
}

/* Builds in different folders spell one file differently. */
static int compare_callers(const struct call_site *a, const struct call_site *b)
{
	return strcmp(a->callee, b->callee)			      ?:
		       strcmp(a->caller.function, b->caller.function) ?:
		       strcmp(path__base(a->caller.file ?: ""), path__base(b->caller.file ?: ""));
}

static int compare_sites(const void *left, const void *right)
{
	const struct call_site *a = left, *b = right;

	return compare_callers(a, b) ?: COMPARE(a->caller.line, b->caller.line);
}

static struct error *call_sites__add(struct call_sites *list, const char *callee,
				     struct source_frame caller, uint32_t caller_line,
				     enum call_fate fate)
{
	return vec__push(list, (struct call_site){ callee, caller,
						   (int64_t)caller.line - caller_line, fate });
}

/* One for each line, however often the compiler has copied it. */
static struct error *call_sites__collect(struct call_sites *list, const struct inlining *inlining)
{
	size_t kept = 0;

	if (!inlining)
		return NULL;
	vec__for_each(copy, &inlining->copies) {
		if (copy->site.is_inlined)
			TRY(call_sites__add(list, copy->site.source.function,
					    copy->site.inlined_at[0], copy->caller_line,
					    FATE_INLINED));
	}
	vec__for_each(call, &inlining->calls)
		TRY(call_sites__add(list, call->callee, call->site.source, call->caller_line,
				    call->to_part ? FATE_SPLIT : FATE_CALLED));
	vec__sort(list, compare_sites);
	vec__for_each(site, list) {
		if (kept && !compare_sites(site, &list->items[kept - 1]))
			list->items[kept - 1].fates |= site->fates;
		else
			list->items[kept++] = *site;
	}
	list->len = kept;
	return NULL;
}

static struct error *inlining_changes__note(struct inlining_changes *changes,
					    const struct call_site *old,
					    const struct call_site *new)
{
	struct inlining_change change = { *(old ?: new), *(new ?: old) };

	change.old.fates = old ? old->fates : 0;
	change.new.fates = new ? new->fates : 0;
	if (strcmp(call_fates__name(change.old.fates), call_fates__name(change.new.fates)) != 0)
		return vec__push(changes, change);
	changes->nr_unchanged++;
	return NULL;
}

/* Edits move lines, so calls pair up in order; or by their place in the caller, if some are new. */
static struct error *inlining_changes__compare(struct inlining_changes *changes,
					       struct site_run old, struct site_run new)
{
	for (size_t i = 0, j = 0; i < old.len || j < new.len;) {
		int order = i == old.len       ? 1 :
			    j == new.len       ? -1 :
			    old.len == new.len ? 0 :
						 COMPARE(old.sites[i].offset, new.sites[j].offset);

		TRY(inlining_changes__note(changes, order <= 0 ? &old.sites[i] : NULL,
					   order >= 0 ? &new.sites[j] : NULL));
		i += order <= 0;
		j += order >= 0;
	}
	return NULL;
}

static struct site_run call_sites__take(const struct call_sites *list, size_t *next,
					const struct call_site *model)
{
	struct site_run run = { .sites = *next < list->len ? &list->items[*next] : NULL };

	for (; *next < list->len && !compare_callers(&list->items[*next], model); ++*next)
		run.len++;
	return run;
}

struct error *inlining__diff(const struct inlining *old, const struct inlining *new,
			     struct inlining_changes *changes)
{
	SCOPED(vec) struct call_sites before = {}, after = {};

	TRY(call_sites__collect(&before, old));
	TRY(call_sites__collect(&after, new));
	for (size_t i = 0, j = 0; i < before.len || j < after.len;) {
		bool old_is_first =
			j == after.len ||
			(i < before.len && compare_callers(&before.items[i], &after.items[j]) < 0);
		const struct call_site *model = old_is_first ? &before.items[i] : &after.items[j];

		TRY(inlining_changes__compare(changes, call_sites__take(&before, &i, model),
					      call_sites__take(&after, &j, model)));
	}
	return NULL;
}
