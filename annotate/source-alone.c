/* The function's own source, each line with its instructions from all the copies. */
#include <inttypes.h>
#include <stdio.h>

#include "annotate/builder.h"
#include "probe/site.h"
#include "probe/source.h"

#define MAX_KEY 4200

/* Something that belongs to a line: an instruction, a place, or nothing but its text. */
struct item {
	struct instance *function; /* the first copy that has this source */
	const char *file;
	uint32_t line;
	struct disasm_line *insn;
	const struct place *place;
	size_t rank; /* of the function */
	size_t order;
};

struct lister {
	struct builder *builder;
	struct instance_list functions; /* namesakes, overloads, or what a glob matches */
	struct hashmap ranks;		/* 1 + the index in @functions, by instance */
	VEC(struct item) items;
	struct plan *scratch;
	struct hashmap instance_numbers;
};

static void lister__cleanup(struct lister *lister)
{
	vec__cleanup(&lister->functions);
	vec__cleanup(&lister->items);
	hashmap__cleanup(&lister->ranks);
	hashmap__cleanup(&lister->instance_numbers);
	plan__delete(lister->scratch);
}

static struct error *lister__add_copy(struct lister *lister, const struct copy *copy)
{
	static const struct line_filter all = { .first = 1, .last = UINT32_MAX };
	size_t rank = 0;

	if (!copy->instance || !copy->instance->decl_file ||
	    hashmap__get(&lister->ranks, (uintptr_t)copy->instance))
		return NULL;
	while (rank < lister->functions.len &&
	       !instance__same_source(lister->functions.items[rank], copy->instance))
		rank++;
	if (rank == lister->functions.len)
		TRY(vec__push(&lister->functions, copy->instance));
	/* NOLINTNEXTLINE(performance-no-int-to-ptr) */
	TRY(hashmap__set(&lister->ranks, (uintptr_t)copy->instance, (void *)(rank + 1)));
	return statements__find(copy->body, copy->instance, &all, &lister->builder->places);
}

/* @item's line is in @instance, which is a copy of the function or was inlined into one. */
static struct error *lister__add_item(struct lister *lister, const struct instance *instance,
				      struct item item)
{
	for (; instance; instance = instance->caller) {
		item.rank = (uintptr_t)hashmap__get(&lister->ranks, (uintptr_t)instance);
		if (item.rank)
			break;
		item.file = instance->call_file;
		item.line = instance->call_line;
	}
	if (!instance || !item.file || !item.line)
		return NULL;
	item.function = lister->functions.items[item.rank - 1];
	if (same_source_file(item.file, item.function->decl_file))
		item.file = item.function->decl_file;
	item.order = lister->items.len;
	return vec__push(&lister->items, item);
}

static struct error *lister__add_text(struct lister *lister, struct instance *function)
{
	const struct string_list *text;
	uint32_t first = MAX(function->decl_line, 1), last;

	TRY(builder__source_file(lister->builder, function->unit, function->decl_file, &text));
	last = source__function_end(text, first);
	for (uint32_t line = first; line <= last; line++)
		TRY(lister__add_item(lister, function,
				     (struct item){ .file = function->decl_file, .line = line }));
	return NULL;
}

static struct error *lister__collect(struct lister *lister)
{
	const struct annotation *annotation = lister->builder->annotation;

	vec__for_each(function, &lister->functions)
		TRY(lister__add_text(lister, *function));
	vec__for_each(place, &lister->builder->places)
		TRY(lister__add_item(
			lister, place->instance,
			(struct item){ .file = place->file, .line = place->line, .place = place }));
	array__for_each(copy, annotation->copies, annotation->nr_copies) {
		array__for_each(insn, copy->insns, copy->nr_insns) {
			struct item item = { .file = insn->line.file,
					     .line = insn->line.line,
					     .insn = insn };

			if (annotation__insn_at(annotation, insn->insn.addr) == insn)
				TRY(lister__add_item(lister, insn->instance, item));
		}
	}
	return NULL;
}

static int compare_files(const struct item *a, const struct item *b)
{
	return COMPARE(a->rank, b->rank) ?:
		       COMPARE(a->file != a->function->decl_file, b->file != b->function->decl_file) ?:
		       strcmp(a->file, b->file);
}

static int compare_lines(const struct item *a, const struct item *b)
{
	return compare_files(a, b) ?: COMPARE(a->line, b->line);
}

static int compare_items(const void *left, const void *right)
{
	const struct item *a = left, *b = right;

	return compare_lines(a, b) ?: COMPARE(a->order, b->order);
}

/* FUNC:N where that can mean nothing else; otherwise FILE:LINE. */
static struct error *lister__set_spec(struct lister *lister, const struct instance *function,
				      struct annotation_line *line)
{
	const struct probe_point *asked = lister->builder->point;
	struct probe_spec spec = {
		.point = { .kind = POINT_FILE_LINE, .file = line->file, .line = line->line }
	};
	SCOPED(strbuf) struct strbuf text = {};

	if (lister->functions.len == 1 && asked->function && !strpbrk(asked->function, "*?[") &&
	    !lister->builder->options->in_caller && !lister->builder->options->no_inlines &&
	    line->line >= function->decl_line) {
		spec.point = *asked;
		spec.point.line = line->line - function->decl_line;
		spec.point.kind = spec.point.line ? POINT_FUNCTION_LINE : POINT_FUNCTION;
	}
	probe_spec__print(&spec, &text);
	TRY_ALLOC(line->spec = strbuf__save(&text, lister->builder->arena));
	return NULL;
}

/* By the steps that resolve a spec, so that `lines` and `def` say the same. */
static struct error *lister__judge(struct lister *lister, const struct instance *function,
				   struct annotation_line *line)
{
	struct site_builder sites = { &lister->scratch->arena, NULL, &lister->instance_numbers };
	struct plan_probe *probe = lister->scratch->probes.items;

	probe->sites.len = probe->skipped.len = 0;
	for (size_t i = 0; i < line->nr_entries && !probe->sites.len; i++)
		TRY(site_builder__add(&sites, &line->entries[i], probe));
	if (probe->sites.len)
		return lister__set_spec(lister, function, line);
	vec__for_each(site, &probe->skipped)
		line->refusal = MAX(line->refusal, site->reason);
	if (!line->refusal && line->nr_insns)
		line->refusal = REFUSAL_NO_STATEMENT;
	return NULL;
}

static void own_line_key(char key[MAX_KEY], const char *file, uint32_t line)
{
	snprintf(key, MAX_KEY, "%s:%" PRIu32, file, line);
}

const struct annotation_line *builder__own_line(const struct builder *builder, const char *file,
						uint32_t line)
{
	char key[MAX_KEY];

	own_line_key(key, file, line);
	return hashmap__get_string(&builder->own_lines, key);
}

static struct error *lister__add_line(struct lister *lister, const struct item *items, size_t len)
{
	struct builder *builder = lister->builder;
	size_t nr_insns = 0, nr_places = 0;
	struct annotation_line *line;
	struct place *places;
	char key[MAX_KEY];
	const char *saved;

	array__for_each(item, items, len) {
		nr_insns += item->insn != NULL;
		nr_places += item->place != NULL;
	}
	TRY(builder__source_line(builder, items->function, items->file, items->line, &line));
	TRY_ALLOC(line->insns = arena__array(builder->arena, struct disasm_line *, nr_insns));
	TRY_ALLOC(line->entries = places = arena__array(builder->arena, struct place, nr_places));
	array__for_each(item, items, len) {
		if (item->insn)
			line->insns[line->nr_insns++] = item->insn;
		if (item->place)
			places[line->nr_entries++] = *item->place;
	}
	TRY(lister__judge(lister, items->function, line));
	own_line_key(key, line->file, line->line);
	TRY_ALLOC(saved = arena__strdup(builder->arena, key));
	TRY(hashmap__set_string(&builder->own_lines, saved, line));
	return vec__push(&builder->annotation->source, line);
}

static int compare_places(const void *left, const void *right)
{
	const struct place *a = left, *b = right;

	return COMPARE(a->point.addr.v, b->point.addr.v)		     ?:
		       COMPARE(a->role != ROLE_ENTRY, b->role != ROLE_ENTRY) ?:
		       COMPARE(a->point.view, b->point.view)		     ?:
		       COMPARE(a->line, b->line);
}

struct error *builder__list_source(struct builder *builder)
{
	SCOPED(lister) struct lister lister = { .builder = builder, .scratch = plan__new() };
	size_t end;

	TRY_ALLOC(lister.scratch);
	TRY(vec__push(&lister.scratch->probes, (struct plan_probe){}));
	vec__for_each(copy, &builder->found)
		TRY(lister__add_copy(&lister, copy));
	vec__sort(&builder->places, compare_places);
	TRY(lister__collect(&lister));
	vec__sort(&lister.items, compare_items);
	for (size_t first = 0; first < lister.items.len; first = end) {
		const struct item *item = &lister.items.items[first];

		for (end = first + 1;
		     end < lister.items.len && !compare_lines(item, &lister.items.items[end]);)
			end++;
		if (!first || compare_files(item - 1, item))
			TRY(builder__add_heading(builder, &builder->annotation->source,
						 LINE_HEADING, "%s in %s", item->function->name,
						 item->file));
		TRY(lister__add_line(&lister, item, end - first));
	}
	return NULL;
}
