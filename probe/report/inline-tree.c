#include "probe/report/inline-tree.h"

#include "probe/report/copy-search.h"

struct tree_search {
	struct finder *finder;
	const struct finder_options *options;
	struct arena *arena;
	struct inline_trees *list;
};

static int compare_calls(const void *left, const void *right)
{
	const struct inlined_call *a = left, *b = right;

	return COMPARE(a->call.line, b->call.line)	       ?:
		       COMPARE(a->call.column, b->call.column) ?:
								 COMPARE(a->entry.v, b->entry.v);
}

static struct error *inlined_call__describe(struct inlined_call *call,
					    const struct instance *instance, struct arena *arena)
{
	*call = (struct inlined_call){
		.call = { .line = instance->call_line, .column = instance->call_column },
		.entry = instance->entry,
		.has_entry = instance->has_entry,
	};
	array__for_each(range, instance->scope.ranges, instance->scope.nr_ranges)
		call->size += range->end.v - MIN(range->start.v, range->end.v);
	TRY_ALLOC(call->call.function = arena__strdup(arena, instance->name));
	if (instance->call_file)
		TRY_ALLOC(call->call.file = arena__strdup(arena, instance->call_file));
	return NULL;
}

/* Takes the instance at *@next, and those after it that lie within it. */
static struct error *inlined_call__fill(struct inlined_call *call, const struct instance_list *all,
					size_t *next, struct arena *arena)
{
	const struct instance *instance = all->items[(*next)++];
	SCOPED(vec) VEC(struct inlined_call) calls = {};

	TRY(inlined_call__describe(call, instance, arena));
	while (*next < all->len && all->items[*next]->caller == instance) {
		TRY(vec__push(&calls, (struct inlined_call){}));
		TRY(inlined_call__fill(vec__last(&calls), all, next, arena));
	}
	vec__sort(&calls, compare_calls);
	TRY_ALLOC(call->calls = arena__copy_vec(arena, &calls));
	call->nr_calls = calls.len;
	return NULL;
}

static struct error *tree_search__add(struct tree_search *search, const struct copy *copy)
{
	SCOPED(vec) struct instance_list all = {};
	struct inline_tree tree = {};
	size_t next = 0;

	TRY(finder__describe_copy(search->finder, copy, search->arena, &tree.copy));
	if (copy->instance) {
		TRY(instance__descendants(copy->instance, &all));
		TRY(inlined_call__fill(&tree.root, &all, &next, search->arena));
		tree.nr_calls = all.len - 1;
		vec__for_each(instance, &all)
			tree.depth = MAX(tree.depth, (*instance)->depth - copy->instance->depth);
	}
	return vec__push(search->list, tree);
}

static struct error *tree_search__visit(UNUSED struct image *image,
					const struct found_copies *copies, void *data)
{
	struct tree_search *search = data;

	vec__for_each(copy, copies) {
		/* A part that was inlined back is in the tree of its caller. */
		if (body__is_live(copy->body) && copy__is_chosen(copy, search->options) &&
		    !(copy->continues_call && copy__is_inlined(copy)))
			TRY(tree_search__add(search, copy));
	}
	return NULL;
}

struct error *finder__inline_trees(struct finder *finder, const struct probe_spec *spec,
				   const struct finder_options *options, struct arena *arena,
				   struct inline_trees *list)
{
	struct tree_search search = { finder, options, arena, list };
	size_t before = list->len;

	TRY(finder__visit_copies(finder, spec, tree_search__visit, &search));
	return list->len > before ? NULL : copies__none_chosen(spec->point.function);
}
