#include "probe/place/entries.h"

#include "dso/symbols/symtab.h"
#include "flow/callee.h"
#include "probe/place/placing.h"

/* gcc gives the call of a split-off part the position of the function's own declaration. */
static bool instance__is_inlined_part(const struct instance *instance)
{
	const struct instance *caller = instance->caller;

	if (!instance->decl_line || instance->call_line != instance->decl_line ||
	    !same_source_file(instance->call_file, instance->decl_file) ||
	    (instance->call_column && instance->decl_column &&
	     instance->call_column != instance->decl_column))
		return false;
	/* So do real calls between functions that one macro defines. */
	return instance__same_function(caller, instance) ||
	       !instance__same_source(caller, instance);
}

/* gcc moves it into a function of the same name, which the coroutine calls. */
static bool instance__is_coroutine_body(struct instance *instance)
{
	return instance__has(instance, TRAIT_ARTIFICIAL) && !instance->decl_line &&
	       !strcmp(instance->name, instance->caller->name);
}

struct error *instance__continues_call(struct body *body, struct instance *instance, bool *ret)
{
	SCOPED(vec) struct instance_list all = {};
	struct symbol symbol;
	const char *name;

	*ret = false;
	if (!instance->caller) {
		if (!body__is_live(body) || !(instance__has(instance, TRAIT_ABSTRACT_ORIGIN) ||
					      unit__is_cplusplus(instance->unit)))
			return NULL;
		TRY(dso__symbol_at(body->image->dso, body->entry, &symbol));
		*ret = symbol.name && symbol_continues_call(symbol.name);
		return NULL;
	}
	name = die_linkage_name(&instance->scope.die);
	*ret = (name && symbol_continues_call(name)) || instance__is_coroutine_body(instance);
	if (*ret || !instance__is_inlined_part(instance))
		return NULL;
	/* Where the head has left no trace, the part is all that tells of the call. */
	TRY(instance__descendants(body->instance, &all));
	vec__for_each(other, &all) {
		*ret |= *other != instance && instance__same_function(*other, instance) &&
			(instance__is_within(instance, *other) ||
			 !instance__is_inlined_part(*other));
	}
	return NULL;
}

static struct error *entries__of_body(struct body *body, struct place_list *list)
{
	struct instance *instance = body->instance;
	struct elf_addr entry = body->entry;
	const struct block *block;
	struct place place;

	if (body__is_live(body))
		TRY(body__read_lines(body));
	/* Go starts a function over after it has grown the stack. */
	if (instance && instance->unit->language == DW_LANG_Go && body__is_live(body))
		entry = body->prologue_end;
	TRY(place__init(&place, body, instance, ROLE_ENTRY, entry));
	if (!place.reason) {
		block = code__block_of(body->code, place.insn);
		place.instant.view = 0;
		/* Older Go gives a function no line of its own. */
		if (instance && !place.line && body__row_at(body, entry))
			place.line = body__row_at(body, entry)->line;
		place__include_views(&place);
		if (entry.v == body->entry.v && block->nr_preds)
			place.reason = REFUSAL_LOOP_HEAD;
	}
	return vec__push(list, place);
}

struct error *entries__find(struct body *body, struct instance *instance, struct place_list *list)
{
	struct survey *survey;
	struct place place;

	if (!instance || !instance->caller)
		return entries__of_body(body, list);
	TRY(place__init(&place, body, instance, ROLE_ENTRY, instance->entry));
	if (place.reason)
		return vec__push(list, place);
	TRY(survey__of(body, instance, &survey));
	return survey__place_entry(survey, list);
}
