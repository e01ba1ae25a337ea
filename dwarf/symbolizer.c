#include "dwarf/symbolizer.h"

#include "dso/target.h"
#include "dwarf/index/index.h"
#include "dwarf/line/line.h"

void symbolizer__cleanup(struct symbolizer *symbolizer)
{
	hashmap__cleanup(&symbolizer->bodies);
	arena__cleanup(&symbolizer->arena);
}

static struct error *frame_at_line(struct unit *unit, struct elf_addr addr,
				   struct source_frame *ret)
{
	const struct line_table *table;
	const struct line_row *row;

	TRY(unit__lines(unit, &table));
	row = line_table__row_at(table, addr);
	*ret = (struct source_frame){ .line = row ? row->line : 0,
				      .column = row ? row->column : 0 };
	return row ? unit__file(unit, row->file, &ret->file) : NULL;
}

/* Assembly often has lines, but no functions. */
static struct error *symbolizer__add_bare_line(struct symbolizer *symbolizer, struct elf_addr addr,
					       struct source_frames *frames)
{
	struct source_frame frame;
	struct unit *unit;
	Dwarf_Die root;

	if (!debuginfo__is_live_code(symbolizer->debuginfo, addr) ||
	    !dwarf_addrdie(debuginfo__dwarf(symbolizer->debuginfo), addr.v, &root))
		return NULL;
	TRY(debuginfo__unit_of(symbolizer->debuginfo, &root, &unit));
	TRY(frame_at_line(unit, addr, &frame));
	return frame.file ? vec__push(frames, frame) : NULL;
}

struct error *symbolizer__frames_at(struct symbolizer *symbolizer, struct elf_addr addr,
				    struct source_frames *frames)
{
	SCOPED(vec) struct die_list bodies = {};
	struct instance *body, *instance;
	struct source_frame frame;

	frames->len = 0;
	TRY(index__glance_at(symbolizer->debuginfo, addr, &bodies));
	if (!bodies.len)
		TRY(index__bodies_at(symbolizer->debuginfo, addr, &bodies));
	if (!bodies.len)
		return symbolizer__add_bare_line(symbolizer, addr, frames);
	/* Of functions that were folded into one, the last is the one whose rows come last. */
	body = hashmap__get(&symbolizer->bodies, (uintptr_t)vec__last(&bodies)->addr);
	if (!body) {
		TRY(instance__new(symbolizer->debuginfo, vec__last(&bodies), &symbolizer->arena,
				  &body));
		TRY(hashmap__set(&symbolizer->bodies, (uintptr_t)body->scope.die.addr, body));
	}
	if (!scope__contains(&body->scope, addr)) /* among the nops before it */
		addr = body->entry;
	TRY(instance__at(body, addr, &instance));
	TRY(frame_at_line(body->unit, addr, &frame));
	for (; instance; instance = instance->caller) {
		frame.function = instance->name;
		if (frame.file && instance->decl_file &&
		    same_source_file(frame.file, instance->decl_file))
			frame.decl_line = instance->decl_line;
		TRY(vec__push(frames, frame));
		frame = (struct source_frame){ NULL, instance->call_file, instance->call_line,
					       instance->call_column, 0 };
	}
	return NULL;
}

struct error *symbolizer_set__frames_at(struct symbolizer_set *set, struct dso *dso,
					struct elf_addr addr, struct source_frames *frames)
{
	struct symbolizer *symbolizer = hashmap__get(&set->by_dso, (uintptr_t)dso);
	SCOPED(heap) struct symbolizer *added = NULL;
	SCOPED(error) struct error *err = NULL;

	frames->len = 0;
	if (!symbolizer) {
		TRY_ALLOC(added = calloc(1, sizeof(*added)));
		TRY(hashmap__set(&set->by_dso, (uintptr_t)dso, added));
		symbolizer = TAKE(added);
		err = debuginfo__new(dso, &symbolizer->debuginfo);
	}
	if (err && err->kind != ERR_NO_DEBUGINFO)
		return TAKE(err);
	if (err)
		reporter__note(&target__options(dso__target(dso))->reporter,
			       "%s has no DWARF, so lines and inlined calls are missing",
			       dso__name(dso));
	return symbolizer->debuginfo ? symbolizer__frames_at(symbolizer, addr, frames) : NULL;
}

void symbolizer_set__cleanup(struct symbolizer_set *set)
{
	hashmap__for_each(entry, &set->by_dso) {
		struct symbolizer *symbolizer = entry->value;

		symbolizer__cleanup(symbolizer);
		debuginfo__delete(symbolizer->debuginfo);
		free(symbolizer);
	}
	hashmap__cleanup(&set->by_dso);
}
