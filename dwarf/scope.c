/* Reads the tree of a body's scopes, and searches it. */
#include "dwarf/instance.h"
#include "lib/graph.h"
#include "lib/search.h"

/* With fewer children, a scope tries each in turn. */
#define MIN_MAPPED_CHILDREN 8

struct child_range {
	uint64_t start, end;
	uint64_t reach; /* the highest end so far */
	uint32_t child;
};

/* The ranges of a scope's children, by their start. */
struct child_map {
	struct child_range *ranges;
	size_t nr_ranges;
	uint32_t *rangeless; /* those that have none, but may hold something */
	size_t nr_rangeless;
};

static struct error *scope__fill_ranges(struct scope *scope)
{
	SCOPED(vec) struct range_list ranges = {};

	TRY(unit__die_ranges(scope->instance->unit, &scope->die, &ranges));
	TRY_ALLOC(scope->ranges = arena__copy_vec(scope->instance->arena, &ranges));
	scope->nr_ranges = ranges.len;
	return NULL;
}

struct error *scope__read_ranges(struct scope *scope)
{
	return scope->ranges ? NULL : scope__fill_ranges(scope);
}

struct expansion {
	struct scope *parent;
	VEC(struct scope *) children;
};

static struct error *expansion__add(Dwarf_Die *die, void *data)
{
	struct expansion *expansion = data;
	struct instance *outer = expansion->parent->instance, *inlined;
	struct scope *scope;

	switch (dwarf_tag(die)) {
	case DW_TAG_inlined_subroutine:
		TRY_ALLOC(inlined = arena__new(outer->arena, struct instance));
		*inlined = (struct instance){
			.scope.instance = inlined,
			.caller = outer,
			.body = outer->body,
			.unit = outer->unit,
			.arena = outer->arena,
			.depth = outer->depth + 1,
		};
		scope = &inlined->scope;
		break;
	case DW_TAG_lexical_block:
	case DW_TAG_try_block:
	case DW_TAG_catch_block:
		TRY_ALLOC(scope = arena__new(outer->arena, struct scope));
		scope->instance = outer;
		break;
	default:
		return NULL;
	}
	scope->die = *die;
	scope->parent = expansion->parent;
	return vec__push(&expansion->children, scope);
}

struct error *scope__expand(struct scope *scope)
{
	struct expansion expansion = { .parent = scope };
	unsigned int depth = 0;
	struct error *err;

	if (scope->children)
		return NULL;
	for (const struct scope *outer = scope; outer; outer = outer->parent)
		depth++;
	if (depth > DIE_MAX_DEPTH)
		return die_corrupt(&scope->die, "scopes are nested too deeply");
	err = die_each_child(&scope->die, expansion__add, &expansion);
	if (!err) {
		scope->children = arena__copy_vec(scope->instance->arena, &expansion.children);
		if (scope->children)
			scope->nr_children = expansion.children.len;
		else
			err = error__no_memory();
	}
	vec__cleanup(&expansion.children);
	return err;
}

bool scope__contains(const struct scope *scope, struct elf_addr addr)
{
	array__for_each(range, scope->ranges, scope->nr_ranges) {
		if (addr_range__contains(*range, addr))
			return true;
	}
	return false;
}

bool scope__touches(const struct scope *scope, struct elf_addr addr)
{
	array__for_each(range, scope->ranges, scope->nr_ranges) {
		if (addr.v >= range->start.v && addr.v <= range->end.v)
			return true;
	}
	return false;
}

struct error *instance__find(struct instance *body, Dwarf_Die *die, struct instance **ret)
{
	struct scope *scope = &body->scope;

	/* A DIE lies below the last sibling that starts before it. */
	while (!die_equal(&scope->die, die)) {
		size_t after;

		TRY(scope__expand(scope));
		after = PARTITION_POINT(i, scope->nr_children,
					scope->children[i]->die.addr <= die->addr);
		if (!after)
			return die_corrupt(die, "an inlined copy lies outside its function");
		scope = scope->children[after - 1];
	}
	TRY(instance__describe(scope->instance));
	*ret = scope->instance;
	return NULL;
}

static int compare_child_ranges(const void *left, const void *right)
{
	const struct child_range *a = left, *b = right;

	return COMPARE(a->start, b->start);
}

static struct error *scope__map_children(struct scope *scope)
{
	SCOPED(vec) VEC(struct child_range) ranges = {};
	SCOPED(vec) struct node_list rangeless = {};
	struct arena *arena = scope->instance->arena;
	struct child_map map;
	uint64_t reach = 0;

	for (uint32_t i = 0; i < scope->nr_children; i++) {
		struct scope *child = scope->children[i];

		TRY(scope__read_ranges(child));
		array__for_each(range, child->ranges, child->nr_ranges)
			TRY(vec__push(&ranges, (struct child_range){ range->start.v, range->end.v,
								     .child = i }));
		if (!child->nr_ranges)
			TRY(scope__expand(child));
		if (!child->nr_ranges && (child->nr_children || child->instance == scope->instance))
			TRY(vec__push(&rangeless, i));
	}
	vec__sort(&ranges, compare_child_ranges);
	vec__for_each(range, &ranges)
		range->reach = reach = MAX(reach, range->end);
	map = (struct child_map){ arena__copy_vec(arena, &ranges), ranges.len,
				  arena__copy_vec(arena, &rangeless), rangeless.len };
	TRY_ALLOC(map.ranges && map.rangeless);
	TRY_ALLOC(scope->map = arena__copy(arena, &map, 1, sizeof(map)));
	return NULL;
}

static int compare_scopes(const void *left, const void *right)
{
	const struct scope *const *a = left, *const *b = right;

	return COMPARE((uintptr_t)(*a)->die.addr, (uintptr_t)(*b)->die.addr);
}

struct error *scope__children_near(struct scope *scope, struct elf_addr addr,
				   struct scope_selection *ret)
{
	const struct child_range *ranges;

	TRY(scope__expand(scope));
	ret->items = scope->children;
	ret->len = scope->nr_children;
	if (scope->nr_children < MIN_MAPPED_CHILDREN)
		return NULL;
	if (!scope->map)
		TRY(scope__map_children(scope));
	ranges = scope->map->ranges;
	for (size_t at = PARTITION_POINT(i, scope->map->nr_ranges, ranges[i].start <= addr.v);
	     at-- && ranges[at].reach >= addr.v;) {
		if (ranges[at].end >= addr.v)
			TRY(vec__push(&ret->own, scope->children[ranges[at].child]));
	}
	array__for_each(child, scope->map->rangeless, scope->map->nr_rangeless)
		TRY(vec__push(&ret->own, scope->children[*child]));
	vec__sort_unique(&ret->own, compare_scopes);
	ret->items = ret->own.items;
	ret->len = ret->own.len;
	return NULL;
}

struct collection {
	struct elf_addr addr;
	bool takes_ends; /* of ranges; see scope__touches() */
	bool takes_all;
	struct instance_list *list;
};

static struct error *scope__collect(struct scope *scope, const struct collection *collection);

static struct error *scope__collect_child(struct scope *child, const struct collection *collection)
{
	bool passes;

	TRY(scope__read_ranges(child));
	passes = collection->takes_all ||
		 (collection->takes_ends ? scope__touches : scope__contains)(child,
									     collection->addr);
	if (passes && child == &child->instance->scope) {
		TRY(instance__describe(child->instance));
		TRY(vec__push(collection->list, child->instance));
	}
	/* gcc leaves the ranges off some scopes whose children have code. */
	return passes || !child->nr_ranges ? scope__collect(child, collection) : NULL;
}

/* Appends the wanted copies below @scope, in their order. */
static struct error *scope__collect(struct scope *scope, const struct collection *collection)
{
	SCOPED(scope_selection) struct scope_selection near = {};

	TRY(scope__expand(scope));
	if (!collection->takes_all)
		TRY(scope__children_near(scope, collection->addr, &near));
	array__for_each(child, collection->takes_all ? scope->children : near.items,
			collection->takes_all ? scope->nr_children : near.len)
		TRY(scope__collect_child(*child, collection));
	return NULL;
}

struct error *instance__at(struct instance *body, struct elf_addr addr, struct instance **ret)
{
	SCOPED(vec) struct instance_list holders = {};

	TRY(scope__collect(&body->scope, &(struct collection){ addr, .list = &holders }));
	*ret = holders.len ? *vec__last(&holders) : body;
	return NULL;
}

struct error *instance__touching(struct instance *root, struct elf_addr addr,
				 struct instance_list *list)
{
	TRY(vec__push(list, root));
	return scope__collect(&root->scope,
			      &(struct collection){ addr, .takes_ends = true, .list = list });
}

struct error *instance__descendants(struct instance *root, struct instance_list *list)
{
	TRY(vec__push(list, root));
	return scope__collect(&root->scope,
			      &(struct collection){ .takes_all = true, .list = list });
}
