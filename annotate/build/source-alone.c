/* The function's own source, each line with its instructions from all the copies. */
#include <inttypes.h>
#include <stdio.h>

#include "annotate/build/builder.h"
#include "flow/callee.h"
#include "probe/body/source.h"
#include "probe/place/draft.h"
#include "probe/points/points.h"
#include "probe/site/site.h"

#define MAX_KEY 4200

/* Something that belongs to a line: an instruction, a place, or nothing but its text. */
struct item {
	struct instance *function; /* the first copy that has this source */
	struct instance *copy;	   /* the one that it is in */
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
};

static void lister__cleanup(struct lister *lister)
{
	vec__cleanup(&lister->functions);
	vec__cleanup(&lister->items);
	hashmap__cleanup(&lister->ranks);
}

static struct error *lister__add_copy(struct lister *lister, const struct copy *copy)
{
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
	return hashmap__set(&lister->ranks, (uintptr_t)copy->instance, (void *)(rank + 1));
}

/* @item's line is in @instance, which is a copy of the function or was inlined into one. */
static struct error *lister__add_item(struct lister *lister, struct instance *instance,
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
	item.copy = instance;
	item.file = path_in_function(item.function, item.file);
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

static struct error *lister__add_insns(struct lister *lister)
{
	const struct annotation *annotation = lister->builder->annotation;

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

/* An #include or a #line within a function puts some of its lines in other files. */
static struct error *lister__search_other_files(struct lister *lister)
{
	SCOPED(hashmap) struct hashmap searched = {};

	vec__for_each(item, &lister->items) {
		const char *key;

		if (item->file == item->function->decl_file)
			continue;
		TRY_ALLOC(key = arena__printf(lister->builder->arena, "%p %s", (void *)item->copy,
					      item->file));
		if (hashmap__get_string(&searched, key))
			continue;
		TRY(hashmap__set_string(&searched, key, item->copy));
		TRY(statements__find(item->insn->line.copy->body, item->copy,
				     &(struct line_filter){ item->file, 1, UINT32_MAX, NULL },
				     &lister->builder->places));
	}
	return NULL;
}

static int compare_places(const void *left, const void *right)
{
	const struct place *a = left, *b = right;

	return COMPARE(a->instant.addr.v, b->instant.addr.v)		     ?:
		       COMPARE(a->role != ROLE_ENTRY, b->role != ROLE_ENTRY) ?:
		       COMPARE(a->instant.view, b->instant.view)	     ?:
		       COMPARE(a->line, b->line);
}

static struct error *lister__collect(struct lister *lister)
{
	const struct annotation_options *options = lister->builder->options;
	struct place_list *places = &lister->builder->places;

	vec__for_each(copy, &lister->builder->found)
		TRY(lister__add_copy(lister, copy));
	vec__for_each(function, &lister->functions)
		TRY(statements__find_in_copies(
			&lister->builder->found, *function,
			&(struct line_filter){ .first = 1, .last = UINT32_MAX }, places));
	TRY(lister__add_insns(lister));
	TRY(lister__search_other_files(lister));
	TRY(place_list__add_doubts(places,
				   &(struct finder_options){ .in_caller = options->in_caller,
							     .no_inlines = options->no_inlines }));
	vec__sort(places, compare_places);
	vec__for_each(place, places) {
		struct item item = { .file = place->file, .line = place->line, .place = place };

		TRY(lister__add_item(lister, place->instance, item));
	}
	vec__for_each(function, &lister->functions)
		TRY(lister__add_text(lister, *function));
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

/* Whether the name that was typed stands for this one function, and all that is shown of it. */
static bool lister__can_use_name(const struct lister *lister)
{
	const struct annotation_options *options = lister->builder->options;
	const char *name = lister->builder->point->function;

	return name && lister->functions.len == 1 && !strpbrk(name, "*?[") &&
	       !cold_part__stem(name) && !options->in_caller && !options->no_inlines;
}

/* FUNC:N where that can mean nothing else; otherwise FILE:LINE. */
static struct error *lister__set_spec(struct lister *lister, const struct instance *function,
				      struct annotation_line *line)
{
	struct probe_spec spec = {
		.point = { .kind = POINT_FILE_LINE, .file = line->file, .line = line->line }
	};
	SCOPED(strbuf) struct strbuf text = {};

	if (lister__can_use_name(lister) && line->file == function->decl_file &&
	    line->line >= function->decl_line) {
		spec.point = *lister->builder->point;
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
	enum refusal worst = REFUSAL_NONE, refusal;

	array__for_each(place, line->entries, line->nr_entries) {
		TRY(place__judge(place, &refusal, &line->doubt, lister->builder->arena));
		line->nr_sites += !refusal;
		worst = MAX(worst, refusal);
	}
	if (line->nr_sites)
		return lister__set_spec(lister, function, line);
	line->refusal = worst;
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
		if (item->insn) {
			line->insns[line->nr_insns++] = item->insn;
			item->insn->line.source = line;
		}
		if (item->place)
			places[line->nr_entries++] = *item->place;
	}
	TRY(lister__judge(lister, items->function, line));
	own_line_key(key, line->file, line->line);
	TRY_ALLOC(saved = arena__strdup(builder->arena, key));
	TRY(hashmap__set_string(&builder->own_lines, saved, line));
	line->row = builder->annotation->source.len;
	return vec__push(&builder->annotation->source, line);
}

struct error *builder__list_source(struct builder *builder)
{
	SCOPED(lister) struct lister lister = { .builder = builder };
	size_t end;

	TRY(lister__collect(&lister));
	vec__sort(&lister.items, compare_items);
	for (size_t first = 0; first < lister.items.len; first = end) {
		const struct item *item = &lister.items.items[first];

		for (end = first + 1;
		     end < lister.items.len && !compare_lines(item, &lister.items.items[end]);)
			end++;
		if (!first || compare_files(item - 1, item))
			TRY(builder__add_heading(builder, &builder->annotation->source,
						 LINE_HEADING, "%s in %s",
						 item->function->name ?: "(unknown)", item->file));
		TRY(lister__add_line(&lister, item, end - first));
	}
	return NULL;
}
