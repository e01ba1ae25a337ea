/* The hot loop of the scanner: passes over every DIE of a unit, and notes the few that matter. */
#include "dwarf/scan-unit.h"
#include "lib/search.h"

#define MAX_DEPTH 1024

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

static inline uint64_t read_small_uleb(struct reader *reader)
{
	return reader->pos != reader->end && *reader->pos < 0x80 ? *reader->pos++ :
								   reader__uleb(reader);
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
			reader__bytes(reader, read_small_uleb(reader));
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

/* Notes the DIE at @offset, and turns @level into that of its children. */
static inline struct error *walk__visit(const struct walk *walk, const struct abbrev *abbrev,
					uint32_t offset, struct form_value wanted,
					struct level *level)
{
	struct found_die found = { { offset, level->body }, abbrev->action, wanted };
	bool has_scopes = walk->unit->has_scopes;

	switch ((enum die_action)abbrev->action) {
	case ACTION_PASS:
		return NULL;
	case ACTION_SKIP:
		level->is_skipped = true;
		return NULL;
	case ACTION_INLINE:
		/* The abstract description of a function lists its inlined calls too. */
		return level->body ? vec__push(walk->found, found) : NULL;
	case ACTION_VARIABLE:
	case ACTION_IMPORT:
		found.die.body = ENTRY_VARIABLE;
		return vec__push(walk->found, found);
	case ACTION_BODY:
		found.die.body = level->body = offset;
		TRY(vec__push(walk->found, found));
		break;
	case ACTION_SCOPE:
		level->body = 0;
		break;
	case ACTION_DEFINITION:
		found.die.body = ENTRY_TYPE;
		TRY(vec__push(walk->found, found));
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
	while (reader__left(&reader)) {
		uint32_t offset = reader.pos - unit->data.data;
		uint64_t code = read_small_uleb(&reader);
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
