#include "probe/place/destructors.h"

#include "dso/symbols/symtab.h"
#include "flow/callee.h"
#include "lib/path.h"

/* A mangled name, split at the digit of its "D0Ev", "D1Ev" or "D2Ev". */
struct variant {
	const char *name;
	size_t class_len;
	char digit; /* 0 for any other function */
};

static struct variant variant_of(const char *name)
{
	size_t len = strcspn(name, ".@"), tail = strlen("D0Ev");

	if (!starts_with(name, "_Z") || len < tail || name[len - tail] != 'D' ||
	    !strchr("012", name[len - tail + 1]) || !starts_with(name + len - 2, "Ev"))
		return (struct variant){};
	return (struct variant){ name, len - tail, name[len - tail + 1] };
}

static bool variant__precedes(struct variant a, struct variant b)
{
	return a.digit && a.digit < b.digit && a.class_len == b.class_len &&
	       strncmp(a.name, b.name, a.class_len) == 0;
}

static struct error *copy__variant(const struct copy *copy, struct variant *ret)
{
	struct symbol symbol = { .name = copy->name };

	*ret = (struct variant){};
	if (copy->instance) {
		symbol.name = die_linkage_name(&copy->instance->scope.die);
		/* gcc gives no mangled name to the members of a class that is local to its file. */
		if (!symbol.name && !copy->instance->caller && body__is_live(copy->body))
			TRY(dso__symbol_at(copy->body->image->dso, copy->start, &symbol));
	}
	*ret = variant_of(symbol.name ?: "");
	return NULL;
}

/* The copies that are found: inlined ones by their caller, and bodies by their start. */
struct delegates {
	struct hashmap by_caller, by_start;
};

static void delegates__cleanup(struct delegates *delegates)
{
	hashmap__cleanup(&delegates->by_caller);
	hashmap__cleanup(&delegates->by_start);
}

static struct error *delegates__add(struct delegates *delegates, struct copy *copy)
{
	struct instance *caller = copy->instance ? copy->instance->caller : NULL;

	if (!caller)
		return hashmap__set(&delegates->by_start, copy->start.v, copy);
	if (!instance__same_function(caller, copy->instance))
		return NULL;
	return hashmap__set(&delegates->by_caller, (uintptr_t)caller, copy);
}

/* A copy that may hand on. */
struct suspect {
	const struct copy *copy;
	struct variant variant;
	const struct block *first_block;
	bool delegates;
};

/* @callee, which may be NULL, is called or starts at @insn. */
static struct error *suspect__see_call(struct suspect *suspect, const struct copy *callee,
				       const struct insn *insn)
{
	const struct copy *copy = suspect->copy;
	struct variant other;

	if (!callee || callee == copy)
		return NULL;
	TRY(copy__variant(callee, &other));
	suspect->delegates |= variant__precedes(suspect->variant, other);
	if (!copy->instance || !callee->instance ||
	    !instance__same_function(copy->instance, callee->instance))
		return NULL;
	/* gcc does not say which one it inlined. Real recursion would come after a test. */
	suspect->delegates |= suspect->variant.digit == '0' ||
			      (!suspect->variant.digit && insn &&
			       code__block_of(copy->body->code, insn) == suspect->first_block);
	return NULL;
}

static struct error *suspect__see_calls(struct suspect *suspect, const struct delegates *delegates)
{
	const struct copy *copy = suspect->copy;
	const struct block *block = suspect->first_block;
	struct body *body = copy->body;

	array__for_each(insn, block__first(body->code, block), block->nr_insns) {
		struct instance *owner = NULL;
		struct callee *callee;

		if (insn->flow != FLOW_CALL && insn->flow != FLOW_JUMP)
			continue;
		if (copy->instance)
			TRY(instance__at(body->instance, insn->addr, &owner));
		if (owner != copy->instance)
			continue;
		TRY(callee__at(body->image->dso, insn->target, &callee));
		if (callee->kind == CALLEE_FUNCTION)
			TRY(suspect__see_call(
				suspect, hashmap__get(&delegates->by_start, callee->range.start.v),
				insn));
	}
	return NULL;
}

static struct error *copy__delegates(const struct copy *copy, const struct delegates *delegates,
				     bool *ret)
{
	const struct copy *inlined = hashmap__get(&delegates->by_caller, (uintptr_t)copy->instance);
	struct suspect suspect = { .copy = copy };
	struct body *body = copy->body;
	const struct insn *start;

	TRY(copy__variant(copy, &suspect.variant));
	if (suspect.variant.digit == '2' ||
	    (!suspect.variant.digit &&
	     !(copy->instance && instance__has(copy->instance, TRAIT_VIRTUAL))))
		return NULL;
	TRY(body__decode(body));
	start = body__insn(body, copy->start);
	if (!start)
		return NULL;
	suspect.first_block = code__block_of(body->code, start);
	if (inlined)
		TRY(suspect__see_call(&suspect, inlined, body__insn(body, inlined->start)));
	TRY(suspect__see_calls(&suspect, delegates));
	*ret = suspect.delegates;
	return NULL;
}

static bool copy__is_destructor(const struct copy *copy)
{
	return (strchr(copy->name, '~') || variant_of(copy->name).digit) && !copy->continues_call &&
	       body__is_live(copy->body);
}

struct error *found_copies__drop_delegating(struct found_copies *list)
{
	SCOPED(delegates) struct delegates delegates = {};
	SCOPED(heap) bool *is_dropped = NULL;
	size_t kept = 0;

	vec__for_each(copy, list) {
		if (copy__is_destructor(copy))
			TRY(delegates__add(&delegates, copy));
	}
	if (!delegates.by_start.len && !delegates.by_caller.len)
		return NULL;
	TRY_ALLOC(is_dropped = calloc(list->len, sizeof(*is_dropped)));
	vec__for_each(copy, list) {
		if (copy__is_destructor(copy))
			TRY(copy__delegates(copy, &delegates, &is_dropped[copy - list->items]));
	}
	vec__for_each(copy, list) {
		if (!is_dropped[copy - list->items])
			list->items[kept++] = *copy;
	}
	list->len = kept;
	return NULL;
}

struct error *place_list__drop_delegating(struct place_list *list)
{
	SCOPED(vec) struct found_copies copies = {};
	SCOPED(hashmap) struct hashmap stays = {};
	size_t kept = 0;

	vec__for_each(place, list) {
		if (place->role == ROLE_ENTRY && place->instance)
			TRY(vec__push(&copies, (struct copy){ place->body, place->instance,
							      place->instance->name,
							      .start = place->instance->entry }));
	}
	TRY(found_copies__drop_delegating(&copies));
	vec__for_each(copy, &copies)
		TRY(hashmap__set(&stays, (uintptr_t)copy->instance, copy));
	vec__for_each(place, list) {
		if (place->role != ROLE_ENTRY || !place->instance ||
		    hashmap__get(&stays, (uintptr_t)place->instance))
			list->items[kept++] = *place;
	}
	list->len = kept;
	return NULL;
}
