#include "probe/path/blocks.h"

#include "probe/finder-internal.h"
#include "probe/report/copy-search.h"
#include "probe/safety/safety.h"

#define NO_LINES "the debug information does not describe %s"

struct block_search {
	struct finder *finder;
	const struct probe_spec *spec;
	const struct finder_options *options;
	const struct block_placer *placer;
	struct block_plan *blocks;
};

static void block_plan__truncate(struct block_plan *blocks, size_t nr_copies)
{
	while (blocks->copies.len > nr_copies)
		extent__cleanup(&blocks->copies.items[--blocks->copies.len].extent);
}

void block_plan__delete(struct block_plan *blocks)
{
	if (!blocks)
		return;
	block_plan__truncate(blocks, 0);
	vec__cleanup(&blocks->copies);
	plan__delete(blocks->plan);
	free(blocks);
}

static struct error *block_copy__place_at(const struct block_copy *copy, const struct insn *insn,
					  struct place *ret)
{
	TRY(place__init_at_insn(ret, copy->copy.body, copy->copy.instance, ROLE_BLOCK, insn, insn));
	ret->function = copy->copy.name;
	return safety__check(copy->extent.code, insn, &ret->reason);
}

struct error *block_copy__place(const struct block_copy *copy, const struct block_node *node,
				struct place *ret)
{
	const struct insn *first = &copy->extent.code->insns[node->first_insn];

	array__for_each(insn, first, node->nr_insns) {
		/* The kernel moves a probe from ENDBR to the next instruction. */
		if (insn->is_landing && node->nr_insns > 1)
			continue;
		TRY(block_copy__place_at(copy, insn, ret));
		if (!ret->reason)
			return NULL;
	}
	return block_copy__place_at(copy, first + (first->is_landing && node->nr_insns > 1), ret);
}

struct error *block_copy__probe(struct block_copy *copy, struct block_node *node,
				const struct place *place, struct site_builder *builder,
				struct plan_probe *probe)
{
	size_t before = probe->sites.len;
	struct plan_site *site;

	TRY(site_builder__add(builder, place, probe));
	node->is_probed = probe->sites.len > before;
	site = node->is_probed ? vec__last(&probe->sites) : vec__last(&probe->skipped);
	copy->instance = site->instance;
	node->probed_at = site->addr;
	site->moved = site->addr.v != node->range.start.v;
	site->moved_from = site->moved ? node->range.start : (struct elf_addr){};
	return NULL;
}

static struct error *block_search__add_copy(struct block_search *search, const struct copy *found,
					    const struct graph_detail *detail)
{
	struct plan *plan = search->blocks->plan;
	struct site_builder builder = { &plan->arena, NULL,
					.instance_numbers = &search->finder->instance_numbers };
	struct plan_probe *probe = vec__last(&plan->probes);
	struct block_copy *copy;
	struct place refused;

	TRY(vec__push(&search->blocks->copies,
		      (struct block_copy){ .probe = plan->probes.len - 1, .copy = *found }));
	copy = vec__last(&search->blocks->copies);
	TRY(extent__init(&copy->extent, found->body, found->instance));
	if (!copy->extent.reason) {
		TRY(block_graph__init(&copy->graph, &copy->extent, detail, &plan->arena));
		return search->placer->add_sites(search->placer->data, copy, &builder, probe);
	}
	refused = copy->extent.entries.items[0];
	refused.function = found->name;
	refused.reason = copy->extent.reason;
	return site_builder__add(&builder, &refused, probe);
}

static struct error *block_search__find_copies(const struct block_search *search,
					       struct image *image, struct found_copies *list)
{
	const struct probe_point *point = &search->spec->point;
	struct place place;
	struct body *body;

	if (point->kind == POINT_FUNCTION) {
		struct error *err = copies__find(image, point->function, point->file, list);

		return err ? error__at(err, search->spec->text, point->function_span) : NULL;
	}
	TRY(image__body_at(image, (struct elf_addr){ point->address }, &body));
	TRY(place__at_instruction(&place, body, body->entry));
	return vec__push(
		list, (struct copy){ .body = body,
				     .instance = body->instance,
				     .name = body->instance ? body->instance->name : place.function,
				     .start = body->entry });
}

/* A part that was inlined back lies within the copy that it continues. */
static bool block_search__wants(const struct block_search *search, const struct copy *copy)
{
	if (copy__is_inlined(copy))
		return !copy->continues_call && copy__is_chosen(copy, search->options);
	return copy->start.v == copy->body->entry.v &&
	       (copy->continues_call || copy__is_chosen(copy, search->options));
}

static struct error *block_search__note_no_lines(struct block_search *search,
						 const struct copy *copy)
{
	struct plan *plan = search->blocks->plan;
	const char *note = arena__printf(&plan->arena, NO_LINES ", so it is left out", copy->name);

	TRY_ALLOC(note);
	return vec__push(&vec__last(&plan->probes)->notes, note);
}

static struct error *block_search__add_copies(struct block_search *search, struct image *image)
{
	struct graph_detail detail = { .with_ends = true,
				       .with_choices = search->placer->with_choices };
	SCOPED(vec) struct found_copies copies = {};
	SCOPED(vec) struct addr_list parts = {};
	struct plan *plan = search->blocks->plan;
	const struct copy *first = NULL;

	TRY(block_search__find_copies(search, image, &copies));
	if (image__is_unread(image))
		return image__need_dwarf(image, "probing basic blocks");
	vec__for_each(copy, &copies) {
		if (!block_search__wants(search, copy))
			continue;
		if (copy->continues_call)
			TRY(vec__push(&parts, copy->start));
		else if (!first || !first->instance)
			first = copy;
	}
	if (!first)
		return copies__none_chosen(copies.items->name);
	if (!first->instance)
		return image__need_dwarf(image, "showing the lines of a path") ?:
			       error__new(ERR_NO_DEBUGINFO, NO_LINES, first->name);
	detail.cut_calls = parts;
	TRY(plan__add_probe(plan, search->spec, image->dso,
			    &(struct place){ .function = first->name, .role = ROLE_BLOCK }));
	vec__for_each(copy, &copies) {
		if (!block_search__wants(search, copy))
			continue;
		if (!copy->instance)
			TRY(block_search__note_no_lines(search, copy));
		else
			TRY(block_search__add_copy(search, copy, &detail));
	}
	plan_probe__sort(vec__last(&plan->probes));
	return NULL;
}

static struct error *block_search__run(struct image *image, void *data)
{
	struct block_search *search = data;
	struct block_plan *blocks = search->blocks;
	size_t nr_probes = blocks->plan->probes.len, nr_copies = blocks->copies.len;
	struct error *err = block_search__add_copies(search, image);

	if (err) {
		plan__truncate(blocks->plan, nr_probes);
		block_plan__truncate(blocks, nr_copies);
	}
	return err;
}

struct error *finder__place_blocks(struct finder *finder, struct dso *dso,
				   const struct probe_spec *spec,
				   const struct finder_options *options,
				   const struct block_placer *placer, struct block_plan *blocks)
{
	struct block_search search = { finder, spec, options, placer, blocks };
	const struct probe_point *point = &spec->point;
	struct image *image;

	if ((point->kind != POINT_FUNCTION && point->kind != POINT_ADDRESS) || point->at_return)
		return error__at(error__new(ERR_SPEC, "this takes a whole function, as FUNC or "
						      "FUNC@FILE"),
				 spec->text, point->span);
	if (dso)
		TRY(finder__image(finder, dso, &image) ?: block_search__run(image, &search));
	else
		TRY(finder__search(finder, point->function, block_search__run, &search));
	blocks->plan->target = blocks->plan->probes.items->binary;
	return NULL;
}

struct error *block_plan__bind(struct block_plan *blocks, const struct plan *traced)
{
	SCOPED(hashmap) struct hashmap graphs = {};
	size_t number = 0;

	vec__for_each(copy, &blocks->copies) {
		array__for_each(node, copy->graph.nodes, copy->graph.nr_nodes)
			node->is_probed = false;
		TRY(hashmap__set(&graphs, copy->instance, &copy->graph));
	}
	vec__for_each(probe, &traced->probes) {
		for (size_t i = 0; i < probe->sites.len; i++, number++) {
			const struct plan_site *site = &probe->sites.items[i];
			struct block_graph *graph = hashmap__get(&graphs, site->instance);
			struct block_node *node;

			if (!graph || site->role != ROLE_BLOCK)
				continue;
			node = &graph->nodes[block_graph__node_at(graph, site->addr)];
			node->is_probed = true;
			node->site_number = number;
		}
	}
	return NULL;
}
