#include "probe/report/inlining.h"

#include <inttypes.h>

#include "dso/symbols/symtab.h"
#include "lib/text.h"
#include "probe/body/source.h"
#include "probe/finder-internal.h"
#include "probe/place/entries.h"
#include "probe/report/copy-search.h"
#include "probe/report/direct-calls.h"
#include "probe/site/site.h"

struct inspector {
	struct finder *finder;
	const struct probe_spec *spec;
	const struct finder_options *options;
	struct inlining *inlining;
	struct arena *arena;
	struct site_builder builder;
	struct place_list entries;  /* of the copies in one binary */
	struct hashmap line_counts; /* of source files, by their paths; 0 if one is not found */
};

static void inspector__cleanup(struct inspector *inspector)
{
	vec__cleanup(&inspector->entries);
	hashmap__cleanup(&inspector->line_counts);
}

void inlining__delete(struct inlining *inlining)
{
	if (!inlining)
		return;
	plan__delete(inlining->plan);
	vec__cleanup(&inlining->copies);
	vec__cleanup(&inlining->calls);
	free(inlining);
}

const char *copy_check__name(enum copy_check check)
{
	static const char *const names[] = {
#define X(id, name) name,
		COPY_CHECKS(X)
#undef X
	};

	return names[check];
}

bool checked_copy__has_failed(const struct checked_copy *copy)
{
	array__for_each(check, copy->checks, NR_COPY_CHECKS) {
		if (check->verdict == VERDICT_FAILED)
			return true;
	}
	return false;
}

static struct error *check__fail(struct check_result *check, const char *why)
{
	*check = (struct check_result){ VERDICT_FAILED, why };
	return why ? NULL : error__no_memory();
}

static struct error *check_boundary(struct arena *arena, const struct body *body,
				    struct elf_addr addr, struct check_result *check)
{
	const struct insn *insn = code__insn_at(body->code, addr);

	if (!insn)
		return check__fail(
			check, arena__printf(arena, "%#" PRIx64 " is outside the function's code",
					     addr.v));
	if (insn->addr.v != addr.v)
		return check__fail(check, arena__printf(arena,
							"%#" PRIx64
							" is inside the instruction at %#" PRIx64,
							addr.v, insn->addr.v));
	return NULL;
}

static struct error *check_boundaries(struct arena *arena, const struct copy *copy,
				      struct elf_addr start, struct check_result *check)
{
	const struct scope *scope = copy->instance ? &copy->instance->scope : &(struct scope){};

	check->verdict = VERDICT_PASSED;
	array__for_each(range, scope->ranges, scope->nr_ranges) {
		if (range->start.v < range->end.v)
			TRY(check_boundary(arena, copy->body, range->start, check));
	}
	return check_boundary(arena, copy->body, start, check);
}

/* The symbol must be the one that starts the body, or one of its cold parts. */
static struct error *check_symbol(struct arena *arena, const struct copy *copy,
				  struct elf_addr start, struct check_result *check)
{
	const struct body *body = copy->body;
	struct symbol symbol, own;

	TRY(dso__symbol_at(body->image->dso, start, &symbol));
	TRY(dso__symbol_at(body->image->dso, body->entry, &own));
	if (!symbol.name && !own.name) {
		check->why = "the function has no symbol";
		return NULL;
	}
	if (!symbol.name)
		return check__fail(check, "no symbol covers it");
	check->verdict = VERDICT_PASSED;
	if ((symbol.addr.v == own.addr.v && copy__is_inlined(copy)) ||
	    code__insn_at(body->code, symbol.addr))
		return NULL;
	return check__fail(
		check, arena__printf(arena, "it lies in %s, which starts outside %s", symbol.name,
				     body->instance ? body->instance->name : copy->name));
}

static struct error *inspector__count_lines(struct inspector *inspector, struct source_file file,
					    size_t *ret)
{
	SCOPED(vec) struct string_list lines = {};
	SCOPED(arena) struct arena texts = {};
	/* Two units can give one relative path to different files. */
	const char *key = arena__printf(&texts, "%s\n%s", file.unit->comp_dir, file.path);
	size_t *count;

	TRY_ALLOC(key);
	count = hashmap__get_string(&inspector->line_counts, key);
	if (!count) {
		TRY_ALLOC(count = arena__new(inspector->arena, size_t));
		TRY_ALLOC(key = arena__strdup(inspector->arena, key));
		error__delete(source_file__read(&file, &texts, &lines));
		*count = lines.len;
		TRY(hashmap__set_string(&inspector->line_counts, key, count));
	}
	*ret = *count;
	return NULL;
}

static struct error *inspector__check_call_line(struct inspector *inspector,
						const struct instance *instance,
						struct check_result *check)
{
	size_t nr_lines;

	if (!instance->call_line) {
		check->why = "the compiler gave the call no line";
		return NULL;
	}
	if (!instance->call_file)
		return check__fail(check, "the line table does not list the file of the call");
	TRY(inspector__count_lines(
		inspector, (struct source_file){ instance->call_file, instance->unit }, &nr_lines));
	if (!nr_lines)
		check->why = "the source was not found";
	else if (instance->call_line <= nr_lines)
		check->verdict = VERDICT_PASSED;
	else
		return check__fail(check, arena__printf(inspector->arena,
							"the call is on line %" PRIu32
							", but %s has %zu line%s",
							instance->call_line, instance->call_file,
							nr_lines, plural(nr_lines)));
	return NULL;
}

static struct error *inspector__check(struct inspector *inspector, const struct copy *copy,
				      struct checked_copy *checked)
{
	struct check_result *checks = checked->checks;
	struct elf_addr start = checked->site.addr;

	if (copy__is_inlined(copy))
		TRY(inspector__check_call_line(inspector, copy->instance,
					       &checks[CHECK_CALL_LINE]));
	if (copy__is_inlined(copy) && !instance__has_code(copy->instance) &&
	    !code__insn_at(copy->body->code, start)) {
		checks[CHECK_BOUNDARY].why = checks[CHECK_SYMBOL].why =
			refusal__describe(REFUSAL_NO_CODE);
		return NULL;
	}
	TRY(check_boundaries(inspector->arena, copy, start, &checks[CHECK_BOUNDARY]));
	return check_symbol(inspector->arena, copy, start, &checks[CHECK_SYMBOL]);
}

static struct error *inspector__add_copy(struct inspector *inspector, const struct copy *copy)
{
	struct plan_probe *probe = vec__last(&inspector->inlining->plan->probes);
	struct checked_copy checked = { .is_part = copy->continues_call };
	struct place_list *entries = &inspector->entries;
	size_t nr_skipped = probe->skipped.len, first = entries->len;
	struct doubt of_others = probe->doubt;

	TRY(finder__describe_copy(inspector->finder, copy, inspector->arena, &checked.site));
	TRY(inspector__check(inspector, copy, &checked));
	checked.has_own_name =
		!copy__is_inlined(copy) && checked.site.symbol && !strchr(checked.site.symbol, '.');
	checked.caller_line = copy__is_inlined(copy) ? copy->instance->caller->decl_line : 0;
	TRY(entries__find(copy->body, copy->instance, entries));
	probe->doubt = (struct doubt){};
	vec__for_each_from(entry, entries, first) {
		entry->function = copy->name;
		TRY(site_builder__add(&inspector->builder, entry, probe));
	}
	checked.doubt = probe->doubt;
	doubt__add(&probe->doubt, of_others);
	checked.site.reason =
		probe->skipped.len > nr_skipped ? vec__last(&probe->skipped)->reason : REFUSAL_NONE;
	return vec__push(&inspector->inlining->copies, checked);
}

static struct error *inspector__add_call(struct inspector *inspector, struct image *image,
					 const struct direct_call *found)
{
	struct remaining_call call = { .to_part = found->callee->continues_call };
	const struct instance *caller;
	struct body *body;
	struct place place;

	TRY(image__body_at(image, found->addr, &body));
	TRY(place__at_instruction(&place, body, found->addr));
	if (!place.insn || !place__is_chosen(&place, inspector->options) ||
	    (copy__identity(body, NULL) == copy__identity(found->callee->body, NULL) &&
	     !insn__is_call(place.insn)))
		return NULL;
	/* The head of a function calls its own part; that stands for the call of the head. */
	caller = place.instance;
	if (call.to_part && caller && instance__same_function(caller, found->callee->instance)) {
		if (!caller->caller)
			return NULL;
		place.file = caller->call_file;
		place.line = caller->call_line;
		caller = place.instance = caller->caller;
	}
	call.caller_line = caller ? caller->decl_line : 0;
	TRY(site_builder__draft(&inspector->builder, &place, &call.site));
	TRY_ALLOC(call.callee =
			  arena__strdup(inspector->arena, found->callee->instance ?
								  found->callee->instance->name :
								  found->callee->name));
	return vec__push(&inspector->inlining->calls, call);
}

/* A check on a caller whose name is misspelt must not pass. */
static struct error *inspector__check_caller(const struct inspector *inspector, struct image *image)
{
	SCOPED(vec) struct found_copies callers = {};
	const struct inlining *inlining = inspector->inlining;

	if (!inspector->options->in_caller || inlining->copies.len || inlining->calls.len)
		return NULL;
	return copies__find(image, inspector->options->in_caller, NULL, &callers);
}

static struct error *inspector__visit(struct image *image, const struct found_copies *copies,
				      void *data)
{
	SCOPED(vec) struct direct_calls calls = {};
	struct inspector *inspector = data;
	struct plan *plan = inspector->inlining->plan;

	if (!dso__has_code(image->dso))
		return error__hint(error__new(ERR_UNSUPPORTED, "%s holds no machine code to check",
					      dso__path(image->dso)),
				   "name the binary that runs; its debug file is found from there");
	TRY(plan__add_probe(plan, inspector->spec, image->dso,
			    &(struct place){ .function = copies->items->name }));
	plan->target = plan->probes.items->binary;
	vec__for_each(copy, copies) {
		if (body__is_live(copy->body) && copy__is_chosen(copy, inspector->options) &&
		    !(copy->continues_call && copy__is_inlined(copy)))
			TRY(inspector__add_copy(inspector, copy));
	}
	TRY(place_list__add_doubts(&inspector->entries, inspector->options));
	vec__for_each(entry, &inspector->entries)
		TRY(doubt__add_copy(&vec__last(&plan->probes)->doubt, entry->doubt, &plan->arena));
	inspector->entries.len = 0;
	plan_probe__sort(vec__last(&plan->probes));
	TRY(direct_calls__find(image->dso, copies, &calls));
	vec__for_each(call, &calls)
		TRY(inspector__add_call(inspector, image, call));
	return inspector__check_caller(inspector, image);
}

static int compare_copies(const void *left, const void *right)
{
	const struct plan_site *a = &((const struct checked_copy *)left)->site;
	const struct plan_site *b = &((const struct checked_copy *)right)->site;

	return COMPARE(a->is_inlined, b->is_inlined) ?:
		       COMPARE(a->addr.v, b->addr.v) ?:
						       COMPARE(a->instance, b->instance);
}

struct error *finder__inspect_inlining(struct finder *finder, const struct probe_spec *spec,
				       const struct finder_options *options, struct inlining **ret)
{
	SCOPED(inlining) struct inlining *inlining = calloc(1, sizeof(*inlining));
	SCOPED(inspector)
	struct inspector inspector = {
		.finder = finder, .spec = spec, .options = options, .inlining = inlining
	};

	TRY_ALLOC(inlining);
	TRY_ALLOC(inlining->plan = plan__new());
	inspector.arena = &inlining->plan->arena;
	inspector.builder = (struct site_builder){ inspector.arena, NULL,
						   .instance_numbers = &finder->instance_numbers };
	TRY(finder__visit_copies(finder, spec, inspector__visit, &inspector));
	vec__sort(&inlining->copies, compare_copies);
	*ret = TAKE(inlining);
	return NULL;
}
