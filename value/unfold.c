#include "value/unfold.h"

#include "value/lang/lang.h"

#define MAX_NESTING 48
#define MAX_POINTEE_SIZE 1024

/* What a probe may read. Within the elements of a sequence, the next row holds. */
static const struct allowance {
	uint8_t depth;	     /* how many pointers may be followed in a row */
	uint16_t text;	     /* in bytes */
	uint16_t flat_bytes; /* of elements that lead nowhere */
	uint16_t elements;   /* of others */
} allowances[] = {
	{ 6, 256, 2048, 32 }, { 4, 128, 256, 8 }, { 3, 128, 128, 4 }, { 2, 128, 128, 2 },
	{ 2, 64, 64, 1 },     { 1, 32, 32, 0 },	  { 0, 0, 0, 0 },
};

#define MAX_ELEMENTS 256

struct budget {
	uint8_t row;
	uint8_t depth;
	bool with_views;
	uint8_t nesting;
};

static struct error *unfolder__type(struct unfolder *unfolder, struct budget budget,
				    struct type **type);

static struct error *unfolder__keep(struct unfolder *unfolder, const char **text)
{
	if (*text)
		TRY_ALLOC(*text = arena__strdup(unfolder->arena, *text));
	return NULL;
}

static struct error *unfolder__parts(struct unfolder *unfolder, struct budget budget,
				     struct type *copy)
{
	struct arena *arena = unfolder->arena;

	/* Nothing says which member of a union is the one in use. */
	budget.with_views &= !copy->is_union;
	TRY_ALLOC(copy->members = arena__copy(arena, copy->members, copy->nr_members,
					      sizeof(*copy->members)));
	array__for_each(member, copy->members, copy->nr_members) {
		TRY(unfolder__keep(unfolder, &member->name));
		TRY(unfolder__type(unfolder, budget, &member->type));
	}
	TRY_ALLOC(copy->enumerators = arena__copy(arena, copy->enumerators, copy->nr_enumerators,
						  sizeof(*copy->enumerators)));
	array__for_each(enumerator, copy->enumerators, copy->nr_enumerators)
		TRY(unfolder__keep(unfolder, &enumerator->name));
	return copy->target ? unfolder__type(unfolder, budget, &copy->target) : NULL;
}

static struct error *unfolder__alternatives(struct unfolder *unfolder, struct budget budget,
					    struct view *view)
{
	TRY_ALLOC(view->alternatives =
			  arena__copy(unfolder->arena, view->alternatives, view->nr_alternatives,
				      sizeof(*view->alternatives)));
	array__for_each(alternative, view->alternatives, view->nr_alternatives) {
		TRY(unfolder__keep(unfolder, &alternative->name));
		if (alternative->type)
			TRY(unfolder__type(unfolder, budget, &alternative->type));
	}
	return view->inner ? unfolder__type(unfolder, (struct budget){}, &view->inner) : NULL;
}

static uint32_t view__afford(const struct view *view, const struct allowance *allowance)
{
	if (!view__has_length(view))
		return 1;
	if (view->kind == VIEW_TEXT)
		return allowance->text;
	if (view->inner->followed.size)
		return allowance->elements;
	return MIN(MAX(allowance->flat_bytes / MAX(view->inner->size, 1), 1), MAX_ELEMENTS);
}

static struct error *unfolder__inner(struct unfolder *unfolder, struct budget budget,
				     struct view *view)
{
	const struct allowance *allowance = &allowances[budget.row];
	bool is_far = view->pointer.bits;
	struct type *inner = view->inner;

	TRY(type__find_view(inner));
	/* A number is the end of its way, and so costs little. */
	if (inner->size > MAX_POINTEE_SIZE ||
	    (is_far && !budget.depth &&
	     (view__has_length(view) || inner->kind == TYPE_RECORD || inner->view))) {
		TRY_ALLOC(view->inner = arena__new(unfolder->arena, struct type));
		*view->inner = (struct type){ TYPE_VOID, inner->name, .size = inner->size };
		return unfolder__keep(unfolder, &view->inner->name);
	}
	budget.depth -= is_far && budget.depth;
	if (view->kind == VIEW_SEQUENCE && budget.row + 1U < ARRAY_SIZE(allowances))
		budget.row++;
	TRY(unfolder__type(unfolder, budget, &view->inner));
	if (is_far)
		view->capacity = view__afford(view, allowance);
	else
		view->capacity = view__has_length(view) ? view->fixed_length : 1;
	if (is_far && view__has_length(view) && !view->length.bits)
		view->capacity = MIN(view->capacity, view->fixed_length);
	return NULL;
}

static struct error *unfolder__view(struct unfolder *unfolder, struct budget budget,
				    struct type *copy)
{
	TRY_ALLOC(copy->view = arena__copy(unfolder->arena, copy->view, 1, sizeof(*copy->view)));
	if (copy->view->kind == VIEW_TUPLE)
		return NULL;
	copy->nr_members = 0;
	/* What an interface holds is often another, each time with all the types that it can be. */
	if (copy->view->kind == VIEW_DYNAMIC)
		budget.depth = MIN(budget.depth, 2);
	return view__is_choice(copy->view) ? unfolder__alternatives(unfolder, budget, copy->view) :
					     unfolder__inner(unfolder, budget, copy->view);
}

/* Replaces *@type with its copy. */
static struct error *unfolder__type(struct unfolder *unfolder, struct budget budget,
				    struct type **type)
{
	/* Addresses have 48 bits. */
	uint64_t key = (uintptr_t)*type << 16 | (uint64_t)budget.row << 8 |
		       (uint64_t)budget.depth << 1 | budget.with_views;
	struct type *copy = hashmap__get(&unfolder->copies, key), *original = *type;
	struct type whole;

	if (copy) {
		*type = copy;
		return NULL;
	}
	if (budget.with_views)
		TRY(type__find_view(original));
	else if (original->kind != TYPE_POINTER)
		TRY(type__fill(original));
	whole = type__shell(original);
	TRY(unfolder__keep(unfolder, &whole.name));
	/* A damaged type that holds itself finds this in its place. */
	TRY_ALLOC(*type = copy = arena__new(unfolder->arena, struct type));
	*copy = (struct type){ TYPE_RECORD, whole.name, whole.size, .is_opaque = true };
	TRY(hashmap__set(&unfolder->copies, key, copy));
	if (++budget.nesting > MAX_NESTING ||
	    (whole.kind == TYPE_RECORD && whole.size > MAX_POINTEE_SIZE))
		return NULL;
	whole.view = budget.with_views ? original->view : NULL;
	if (whole.view)
		TRY(unfolder__view(unfolder, budget, &whole));
	TRY(unfolder__parts(unfolder, budget, &whole));
	type__measure(&whole);
	TRY_ALLOC(*type = arena__copy(unfolder->arena, &whole, 1, sizeof(whole)));
	return hashmap__set(&unfolder->copies, key, *type);
}

struct error *unfolder__copy(struct unfolder *unfolder, struct type *type, bool with_views,
			     struct type **ret)
{
	struct type *copy = type;

	if (type->kind == TYPE_RECORD)
		TRY(type__fill(type));
	if (type->kind == TYPE_RECORD && type->size > MAX_RECORD_SIZE) {
		TRY_ALLOC(*ret = copy = arena__new(unfolder->arena, struct type));
		*copy = type__shell(type);
		copy->members = NULL;
		copy->nr_members = 0;
		return unfolder__keep(unfolder, &copy->name);
	}
	for (size_t row = 0; row < ARRAY_SIZE(allowances); row++) {
		struct budget budget = { row, allowances[row].depth, with_views, 0 };

		copy = type;
		TRY(unfolder__type(unfolder, budget, &copy));
		if (copy->followed.size <= MAX_FOLLOWED_SIZE &&
		    copy->followed.nr_reads <= MAX_FOLLOWED_READS) {
			*ret = copy;
			return NULL;
		}
	}
	return unfolder__copy(unfolder, type, false, ret);
}

void unfolder__cleanup(struct unfolder *unfolder)
{
	hashmap__cleanup(&unfolder->copies);
}
