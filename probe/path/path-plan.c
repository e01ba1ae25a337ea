#include "probe/path/path-plan.h"

#include "probe/args/call-frame.h"
#include "probe/body/source.h"
#include "probe/place/exits.h"
#include "probe/place/kept-result.h"

struct path_planner {
	struct path_plan *paths;
	const struct finder_options *options;
	struct arena *arena;
	struct arguments at_start, at_end;
	/* Those of the copy in hand. */
	struct block_copy *blocks;
	struct path_copy *copy;
	struct site_builder *builder;
	struct plan_probe *probe;
};

static void path_planner__cleanup(struct path_planner *planner)
{
	arguments__cleanup(&planner->at_start);
	arguments__cleanup(&planner->at_end);
}

void path_plan__delete(struct path_plan *paths)
{
	if (!paths)
		return;
	block_plan__delete(paths->blocks);
	vec__cleanup(&paths->copies);
	hashmap__cleanup(&paths->by_instance);
	free(paths);
}

const char *path_copy__text(const struct path_copy *copy, struct source_line line)
{
	if (!line.line || line.line > copy->nr_source_lines ||
	    !same_source_file(line.file, copy->map.declared.file))
		return NULL;
	return copy->source[line.line - 1];
}

static struct error *plan_site__add_arg(struct plan_site *site, struct plan_arg arg,
					struct arena *arena)
{
	struct plan_arg *args = arena__array(arena, struct plan_arg, site->nr_args + 1);

	TRY_ALLOC(args);
	for (size_t i = 0; i < site->nr_args; i++)
		args[i] = site->args[i];
	args[site->nr_args++] = arg;
	site->args = args;
	return NULL;
}

/* The frame tells a call from those that it makes, and from one that was left by a jump. */
static struct error *path_planner__add_frame(struct path_planner *planner, struct plan_site *site)
{
	struct body *body = planner->blocks->copy.body;
	struct place place = { .body = body, .is_return_probe = site->is_return_probe };
	struct plan_arg frame = { .name = "dwprobe_call_frame",
				  .text = "the frame",
				  .format = { FORMAT_HEX, sizeof(uint64_t), 0 } };

	TRY(place__call_frame(&place, body__insn(body, site->addr), planner->arena, &frame.value));
	frame.unavailable = frame.value ? UNAVAIL_NONE : UNAVAIL_NO_FRAME;
	return plan_site__add_arg(site, frame, planner->arena);
}

static struct error *path_planner__add_peek(struct path_planner *planner,
					    const struct block_node *node, struct plan_site *site)
{
	struct peek *peek = &planner->copy->peeks[node - planner->blocks->graph.nodes];

	if (!node->is_after)
		TRY(block_copy__find_peek(planner->blocks, node, planner->arena, peek));
	if (!peek->insn)
		return NULL;
	return plan_site__add_arg(site,
				  (struct plan_arg){ .name = PEEK_NAME,
						     .text = "what the code reads",
						     .format = { FORMAT_HEX, peek->size, 0 },
						     .value = peek->value },
				  planner->arena);
}

/* The site that @place would give, without adding it to the plan. */
static struct error *path_planner__try(struct path_planner *planner, const struct place *place,
				       struct arguments *arguments, struct plan_site *ret)
{
	struct site_builder builder = *planner->builder;

	builder.arguments = arguments;
	return site_builder__draft(&builder, place, ret);
}

/* An entry that counts on some edges only is here at its node, where the call's state tells. */
static struct place entry__at_node(const struct place *entry, const char *function)
{
	struct place place = *entry;

	place.edge = NULL;
	place.guard = GUARD_NONE;
	place.function = function;
	return place;
}

/* Leaves @place as it is unless the node starts a call, and can read the values there. */
static struct error *path_planner__choose_start(struct path_planner *planner,
						const struct block_node *node, struct place *place)
{
	vec__for_each(entry, &planner->blocks->extent.entries) {
		struct place start = entry__at_node(entry, place->function);
		struct plan_site site;

		if (entry__target(entry)->addr.v != node->range.start.v)
			continue;
		TRY(path_planner__try(planner, &start, &planner->at_start, &site));
		if (site.reason || !addr_range__contains(node->range, site.addr))
			continue;
		*place = start;
		planner->builder->arguments = &planner->at_start;
	}
	return NULL;
}

static void path_planner__note_result(struct path_planner *planner, const struct plan_site *site)
{
	struct plan_arg *result = &planner->copy->result;

	if (result->value)
		return;
	*result = site->args[0];
	result->value = result->value ?: result->after_callee;
	result->unavailable = result->value ? UNAVAIL_NONE : result->unavailable;
}

static struct error *path_planner__add_node(struct path_planner *planner, struct block_node *node,
					    bool keeps_result)
{
	const struct code *code = planner->blocks->extent.code;
	const struct insn *first = &code->insns[node->first_insn];
	const struct block *block = code__block_of(code, first);
	struct plan_site *site;
	struct place place;

	TRY(block_copy__place(planner->blocks, node, &place));
	planner->builder->arguments = NULL;
	if (!node->is_after && !planner->copy->is_part &&
	    planner->at_start.spec->nr_args + planner->options->nr_tested)
		TRY(path_planner__choose_start(planner, node, &place));
	TRY(block_copy__probe(planner->blocks, node, &place, planner->builder, planner->probe));
	if (!node->is_probed)
		return NULL;
	site = vec__last(&planner->probe->sites);
	site->role = ROLE_BLOCK;
	if (keeps_result && block->exit == EXIT_RETURN && first == block__last(code, block)) {
		struct plan_site end = {};

		place.role = ROLE_EXIT;
		place.has_retval = true;
		TRY(arguments__resolve(&planner->at_end, &place, &end));
		path_planner__note_result(planner, &end);
		TRY(plan_site__add_arg(site, end.args[0], planner->arena));
	}
	TRY(path_planner__add_peek(planner, node, site));
	return path_planner__add_frame(planner, site);
}

/* A copy may have no instruction that is its own alone. Its calls are then just their entries. */
static struct error *path_planner__add_bare_entries(struct path_planner *planner)
{
	planner->builder->arguments = &planner->at_start;
	vec__for_each(entry, &planner->blocks->extent.entries) {
		size_t before = planner->probe->sites.len;

		if (extent__holds(&planner->blocks->extent, entry__target(entry)))
			continue;
		TRY(site_builder__add(planner->builder, entry, planner->probe));
		if (planner->probe->sites.len > before)
			TRY(path_planner__add_frame(planner, vec__last(&planner->probe->sites)));
	}
	return NULL;
}

static bool block_copy__leaves_unseen(const struct block_copy *copy)
{
	const struct block_graph *graph = &copy->graph;
	const struct block_node *outside = &graph->nodes[graph->nr_nodes];

	array__for_each(edge, outside->in, outside->nr_in) {
		const struct block_node *node = &graph->nodes[graph->edges[*edge].from];
		const struct code *code = copy->extent.code;

		if (!node->is_probed ||
		    code__block_of(code, &code->insns[node->first_insn])->exit != EXIT_RETURN)
			return true;
	}
	return false;
}

/* The exits that tell the result where the blocks do not: a return probe, or the tail calls. */
static struct error *path_planner__add_exits(struct path_planner *planner)
{
	const struct copy *found = &planner->blocks->copy;
	struct dso *dso = found->body->image->dso;
	SCOPED(vec) struct place_list exits = {};

	if (found->instance->caller || !block_copy__leaves_unseen(planner->blocks))
		return NULL;
	TRY(exits__find(found->body, found->instance,
			finder_options__take_return_probe(planner->options, dso), &exits));
	planner->builder->arguments = &planner->at_end;
	vec__for_each(exit, &exits) {
		size_t before = planner->probe->sites.len;
		struct plan_site *site;

		if (exit->reason ||
		    (exit->is_return_probe ? planner->copy->is_part :
					     !exit->is_tail_call || dso__kind(dso) != DSO_USER))
			continue;
		exit->function = found->name;
		TRY(site_builder__add(planner->builder, exit, planner->probe));
		if (planner->probe->sites.len == before)
			continue;
		site = vec__last(&planner->probe->sites);
		planner->copy->has_return_probe |= exit->is_return_probe;
		planner->copy->has_tail_exits |= exit->is_tail_call;
		path_planner__note_result(planner, site);
		TRY(path_planner__add_frame(planner, site));
	}
	return NULL;
}

static struct error *path_planner__read_source(struct path_planner *planner)
{
	struct path_copy *copy = planner->copy;
	struct instance *instance = planner->blocks->copy.instance;
	struct source_file file = { instance->decl_file, instance->unit };
	SCOPED(vec) struct string_list lines = {};

	for (const struct path_copy *other = planner->paths->copies.items; other < copy; other++) {
		if (same_source_file(other->map.declared.file, copy->map.declared.file)) {
			copy->source = other->source;
			copy->nr_source_lines = other->nr_source_lines;
			return NULL;
		}
	}
	/* A path is of use without the text of its lines. */
	if (file.path) {
		SCOPED(error) struct error *err = source_file__read(&file, planner->arena, &lines);

		lines.len = err ? 0 : lines.len;
	}
	TRY_ALLOC(copy->source = arena__copy_vec(planner->arena, &lines));
	copy->nr_source_lines = lines.len;
	return NULL;
}

static struct error *path_planner__add_nodes(struct path_planner *planner)
{
	struct block_graph *graph = &planner->blocks->graph;
	const struct copy *found = &planner->blocks->copy;
	SCOPED(heap) bool *reached = calloc(graph->nr_nodes + 1, sizeof(*reached));
	bool keeps_result = false;

	TRY_ALLOC(reached);
	if (!found->instance->caller)
		TRY(body__keeps_result(found->body, dso__arch(found->body->image->dso)->return_reg,
				       &keeps_result));
	TRY(block_graph__flood(graph, graph->nr_nodes, NULL, reached));
	for (uint32_t i = 0; i < graph->nr_nodes; i++) {
		if (reached[i] || graph->is_incomplete)
			TRY(path_planner__add_node(planner, &graph->nodes[i], keeps_result));
	}
	return NULL;
}

static struct error *path_planner__add_copy(void *data, struct block_copy *blocks,
					    struct site_builder *builder, struct plan_probe *probe)
{
	struct path_planner *planner = data;
	const struct copy *found = &blocks->copy;
	struct place start = entry__at_node(blocks->extent.entries.items, found->name);
	struct path_copy *copy;

	TRY(vec__push(&planner->paths->copies,
		      (struct path_copy){ .body = found->body,
					  .instance = found->instance,
					  .start = found->start,
					  .is_part = found->continues_call }));
	planner->copy = copy = vec__last(&planner->paths->copies);
	TRY_ALLOC(copy->peeks = arena__array(planner->arena, struct peek, blocks->graph.nr_nodes));
	planner->blocks = blocks;
	planner->builder = builder;
	planner->probe = probe;
	TRY(path_planner__try(planner, &start, &planner->at_start, &copy->model));
	blocks->instance = copy->model.instance;
	TRY(path_planner__add_nodes(planner));
	TRY(path_planner__add_bare_entries(planner));
	TRY(path_planner__add_exits(planner));
	TRY(path_map__init(&copy->map, blocks, copy->result.value, planner->arena));
	return path_planner__read_source(planner);
}

/* Only now do the copies stay where they are. Those of a binary that failed are left out. */
static struct error *path_plan__link(struct path_plan *paths)
{
	SCOPED(hashmap) struct hashmap all = {};

	vec__for_each(copy, &paths->copies)
		TRY(hashmap__set(&all, copy->model.instance, copy));
	vec__for_each(blocks, &paths->blocks->copies) {
		struct path_copy *copy = hashmap__get(&all, blocks->instance);

		if (!copy)
			continue;
		copy->graph = &blocks->graph;
		copy->probe = &paths->blocks->plan->probes.items[blocks->probe];
		TRY(hashmap__set(&paths->by_instance, blocks->instance, copy));
	}
	return NULL;
}

static struct error *path_planner__explain_result(struct path_planner *planner)
{
	SCOPED(error) struct error *unknown = NULL;
	struct path_plan *paths = planner->paths;
	enum unavailable reason = UNAVAIL_NONE;

	vec__for_each(copy, &paths->copies) {
		if (copy->result.value)
			return NULL;
		reason = reason ?: copy->result.unavailable;
	}
	if (planner->at_end.errors[0])
		unknown = arguments__check(&planner->at_end);
	if (unknown)
		TRY_ALLOC(paths->no_result = arena__strdup(planner->arena, unknown->message));
	else if (reason)
		paths->no_result = unavailable__describe(reason);
	else
		paths->no_result =
			"no copy is certain to leave it in a register, as inlined ones never are";
	return NULL;
}

static const struct probe_spec result_spec = {
	.text = "$retval",
	.point.at_return = true,
	.args = &(const struct spec_arg){ .name = "arg1",
					  .text = "$retval",
					  .syntax = &(const struct syntax){ SYNTAX_NAME,
									    .name = "$retval",
									    .text = "$retval" } },
	.nr_args = 1,
};

struct error *finder__plan_paths(struct finder *finder, struct dso *dso,
				 const struct probe_spec *spec,
				 const struct finder_options *options, struct path_plan **ret)
{
	static const struct finder_options no_options;
	SCOPED(path_plan) struct path_plan *paths = calloc(1, sizeof(*paths));
	SCOPED(path_planner) struct path_planner planner = { paths, .options = options };
	struct block_placer placer = { path_planner__add_copy, &planner, .with_choices = true };

	TRY_ALLOC(paths);
	TRY_ALLOC(paths->blocks = calloc(1, sizeof(*paths->blocks)));
	TRY_ALLOC(paths->blocks->plan = plan__new());
	paths->is_narrowed = options->in_caller || options->no_inlines;
	planner.arena = &paths->blocks->plan->arena;
	TRY(arguments__init(&planner.at_start, spec, options, planner.arena));
	TRY(arguments__init(&planner.at_end, &result_spec, &no_options, planner.arena));
	TRY(finder__place_blocks(finder, dso, spec, options, &placer, paths->blocks));
	if (paths->copies.len)
		TRY(arguments__check(&planner.at_start));
	TRY(path_planner__explain_result(&planner));
	TRY(path_plan__link(paths));
	*ret = TAKE(paths);
	return NULL;
}
