/* The hot loop of the scanner: passes over every DIE of a unit, and notes the few that matter. */
#include "dwarf/index/scan/unit.h"
#include "lib/search.h"

#define MAX_DEPTH 1024
#define PREFETCH_DISTANCE 2048

/* What holds for the children of a DIE. */
struct level {
	uint32_t scope;
	uint32_t body; /* 0 outside the code of a function */
	bool is_skipped;
};

struct walk {
	const struct raw_unit *unit;
	struct name_scopes *scopes;
	struct found_list *found;
};

/*
 * Passes the DIEs that have a shortcut, which are most. Which kind each takes cannot be predicted,
 * so that choice is made without a branch. Returns false at the end of the unit.
 */
static inline bool take_shortcuts(const struct raw_unit *unit, struct reader *reader)
{
	const struct shortcuts *shortcuts = &unit->abbrevs->shortcuts[unit->has_scopes];
	uintptr_t start = (uintptr_t)unit->data.data, end = (uintptr_t)reader->end;
	uintptr_t at = (uintptr_t)reader->pos;

	/* Each DIE waits for three loads in a row, so as little as possible comes between them. */
	while (end - at > UINT8_MAX) {
		const uint8_t *die = (const uint8_t *)at; /* NOLINT(performance-no-int-to-ptr) */
		size_t size = shortcuts->sizes[*die];
		uint32_t jumps = (int32_t)shortcuts->sibling_masks[*die], sibling;
		uintptr_t base = jumps ? start : at + size, next;

		/* Jumps over children defeat the CPU's own prefetching. */
		__builtin_prefetch(die + PREFETCH_DISTANCE);
		__builtin_prefetch(die + PREFETCH_DISTANCE + 64);
		memcpy(&sibling, die + size - sizeof(sibling), sizeof(sibling));
		next = base + (le32toh(sibling) & jumps);
		if (next <= at || next > end)
			break;
		at = next;
	}
	reader->pos += at - (uintptr_t)reader->pos;
	return reader->pos != reader->end;
}

/* Moves past a DIE's attributes, and returns the one that its abbreviation wants. */
static inline struct form_value pass_attributes(const struct raw_unit *unit,
						const struct abbrev *abbrev, struct reader *reader)
{
	struct form_value wanted = {};

	for (size_t i = 0; i < abbrev->nr_steps; i++) {
		struct skip_step step = unit->abbrevs->steps.items[abbrev->first_step + i];
		struct form_value value = { .form = step.form };

		reader__bytes(reader, step.skip);
		if (step.form == DW_FORM_ref4) {
			value.number = reader__uint(reader, 4);
		} else if (step.form == DW_FORM_exprloc) {
			reader__bytes(reader, reader__uleb(reader));
		} else {
			/* Lending out only a copy lets the real reader stay in registers. */
			struct reader copy = *reader;

			value = encoding__read(&unit->encoding, &copy, step.form);
			*reader = copy;
		}
		if (step.is_wanted)
			wanted = value;
	}
	reader__bytes(reader, abbrev->tail);
	return wanted;
}

static inline struct error *walk__note(const struct walk *walk, const struct abbrev *abbrev,
				       struct index_die die, struct form_value origin)
{
	struct found_die *found;

	TRY(vec__reserve(walk->found, 1));
	found = &walk->found->items[walk->found->len++];
	found->die = die;
	found->action = abbrev->action;
	found->origin.form = origin.form;
	found->origin.number = origin.number;
	return NULL;
}

/* Notes the DIE at @offset, and turns @level into that of its children. */
static inline struct error *walk__visit(const struct walk *walk, const struct abbrev *abbrev,
					uint32_t offset, struct form_value wanted,
					struct level *level)
{
	bool has_scopes = walk->unit->has_scopes;

	switch ((enum die_action)abbrev->action) {
	case ACTION_PASS:
		return NULL;
	case ACTION_SKIP:
		level->is_skipped = true;
		return NULL;
	case ACTION_INLINE:
		/* The abstract description of a function lists its inlined calls too. */
		return level->body ? walk__note(walk, abbrev,
						(struct index_die){ offset, level->body }, wanted) :
				     NULL;
	case ACTION_VARIABLE:
	case ACTION_IMPORT:
		return walk__note(walk, abbrev, (struct index_die){ offset, ENTRY_VARIABLE },
				  wanted);
	case ACTION_BODY:
		level->body = offset;
		TRY(walk__note(walk, abbrev, (struct index_die){ offset, offset }, wanted));
		break;
	case ACTION_SCOPE:
		level->body = 0;
		break;
	case ACTION_DEFINITION:
		TRY(walk__note(walk, abbrev, (struct index_die){ offset, ENTRY_TYPE }, wanted));
		FALLTHROUGH;
	case ACTION_TYPE:
		level->is_skipped = !has_scopes;
		break;
	}
	if (has_scopes && abbrev->has_children) {
		TRY(vec__push(walk->scopes,
			      (struct name_scope){ offset, UINT32_MAX, level->scope }));
		level->scope = walk->scopes->len - 1;
	}
	return NULL;
}

/* Moves to the sibling of a DIE whose children do not matter, if @sibling says where that is. */
static inline bool jump_to(const struct raw_unit *unit, struct form_value sibling,
			   struct reader *reader)
{
	uint64_t here = reader->pos - unit->data.data;
	bool is_local = sibling.form >= DW_FORM_ref1 && sibling.form <= DW_FORM_ref_udata;

	if (!is_local || sibling.number <= here || sibling.number > unit->data.size)
		return false;
	reader->pos = unit->data.data + sibling.number;
	return true;
}

struct error *raw_unit__walk(const struct raw_unit *unit, struct name_scopes *scopes,
			     struct found_list *found)
{
	const struct walk walk = { unit, scopes, found };
	const struct abbrev *abbrevs = unit->abbrevs->by_code.items;
	struct reader reader = reader__at(unit->data, unit->place.root);
	struct level levels[MAX_DEPTH], *level = levels;

	*level = (struct level){ .scope = NO_SCOPE };
	scopes->len = found->len = 0;
	while (take_shortcuts(unit, &reader)) {
		uint32_t offset = reader.pos - unit->data.data;
		uint64_t code = reader__uleb(&reader);
		struct level inner = *level;
		struct form_value wanted;

		if (!code) {
			if (level > levels && (--level)->scope != inner.scope)
				scopes->items[inner.scope].end = offset;
			continue;
		}
		if (code >= unit->abbrevs->by_code.len || !abbrevs[code].attributes)
			return error__new(ERR_CORRUPT, "an entry has an unknown abbreviation");
		wanted = pass_attributes(unit, &abbrevs[code], &reader);
		if (!inner.is_skipped)
			TRY(walk__visit(&walk, &abbrevs[code], offset, wanted, &inner));
		if (!abbrevs[code].has_children ||
		    (inner.is_skipped && abbrevs[code].action != ACTION_INLINE &&
		     jump_to(unit, wanted, &reader)))
			continue;
		if (++level == levels + MAX_DEPTH)
			return error__new(ERR_CORRUPT, "its entries are nested too deeply");
		*level = inner;
	}
	return reader.failed ?
		       error__new(ERR_CORRUPT, "an entry is cut short or has an unknown form") :
		       NULL;
}

const struct name_scope *name_scopes__around(const struct name_scopes *scopes, uint64_t offset)
{
	size_t before = PARTITION_POINT(i, scopes->len, scopes->items[i].offset < offset);
	uint32_t scope = before ? before - 1 : NO_SCOPE;

	while (scope != NO_SCOPE && scopes->items[scope].end <= offset)
		scope = scopes->items[scope].parent;
	return scope == NO_SCOPE ? NULL : &scopes->items[scope];
}
