/* Turns one unit into index entries. */
#include "dso/symbols/symtab.h"
#include "dwarf/index/scan/internal.h"

#define MAX_FUNCTION_GAP 128
#define MIN_MEMOS 512
#define FILE_MEMOS 8192

static struct error *scan_worker__add_files(struct scan_worker *worker, const struct raw_unit *unit)
{
	struct line_header header;

	if (!line_header__read(&unit->encoding, unit->place.line_table - 1, &header))
		return error__new(ERR_CORRUPT, "its line table has a bad header");
	TRY(line_header__read_names(&header, &worker->dirs, &worker->files));
	worker->nr_memos = FILE_MEMOS;
	vec__for_each(file, &worker->files) {
		uint32_t name;

		if (!file->name)
			continue;
		TRY(scan_worker__file_name(worker, file->name, &name));
		TRY(vec__push(&worker->entry_names, name));
	}
	return NULL;
}

/*
 * gold counts the addresses of a dropped section from 0, so a function late in a long one seems
 * to lie in live code. The unit's own ranges show how far such ghosts reach.
 */
static struct error *scan_worker__is_ghost(struct scan_worker *worker, struct addr_range range,
					   bool *ret)
{
	struct scan *scan = worker->scan;
	bool in_live_range = false;
	struct symbol symbol = {};
	struct error *err;

	*ret = range.end.v <= worker->ghosts_end;
	if (!*ret)
		return NULL;
	vec__for_each(part, &worker->unit_ranges)
		in_live_range |= part->start.v && addr_range__contains(*part, range.start);
	if (!in_live_range)
		return NULL;
	pthread_mutex_lock(&scan->dso_lock);
	err = dso__symbol_at(scan->debuginfo->dso, range.start, &symbol);
	pthread_mutex_unlock(&scan->dso_lock);
	*ret = symbol.name &&
	       (symbol.addr.v != range.start.v || symbol.size != range.end.v - range.start.v);
	return err;
}

static struct error *scan_worker__find_ghosts(struct scan_worker *worker,
					      const struct raw_die *root)
{
	worker->ghosts_end = 0;
	TRY(raw_unit__ranges(&worker->unit.raw, root, &worker->unit_ranges));
	vec__for_each(range, &worker->unit_ranges) {
		/* gcc lists each function of a named section on its own, so they form a chain. */
		if (range->start.v ?
			    worker->ghosts_end &&
				    range->start.v < worker->ghosts_end + MAX_FUNCTION_GAP :
			    !debuginfo__is_live_code(worker->scan->debuginfo, range->start))
			worker->ghosts_end = MAX(worker->ghosts_end, range->end.v);
	}
	return NULL;
}

/* Adds the live code of a body, unless it turns out to be a ghost. */
static struct error *scan_worker__add_spans(struct scan_worker *worker, uint32_t offset,
					    uint32_t entry, bool *is_ghost)
{
	size_t nr_spans = worker->spans.len;
	struct raw_die die;

	if (!raw_unit__read_die(&worker->unit.raw, offset, &die))
		return error__new(ERR_CORRUPT, "an entry is cut short");
	TRY(raw_unit__ranges(&worker->unit.raw, &die, &worker->ranges));
	*is_ghost = false;
	vec__for_each(range, &worker->ranges) {
		bool is_ghost_range;

		if (!debuginfo__is_live_code(worker->scan->debuginfo, range->start))
			continue;
		TRY(scan_worker__is_ghost(worker, *range, &is_ghost_range));
		*is_ghost |= is_ghost_range;
		if (!is_ghost_range)
			TRY(vec__push(&worker->spans, (struct index_span){ *range, entry, 0 }));
	}
	*is_ghost &= worker->spans.len == nr_spans;
	return NULL;
}

static struct error *scan_worker__add_entry(struct scan_worker *worker,
					    const struct found_die *found)
{
	const struct raw_unit *unit = &worker->unit.raw;
	bool by_origin = found->action == ACTION_INLINE && found->origin.form;
	uint32_t name = NO_NAME;
	struct error *err = scan_worker__name(worker,
					      by_origin ? raw_unit__follow(unit, found->origin) :
							  unit->data.data + found->die.offset,
					      &name);

	/* One bad reference should not make the rest of a program unusable. */
	if (err && err->kind != ERR_CORRUPT)
		return err;
	if (err) {
		error__delete(err);
		worker->nr_damaged++;
	}
	TRY(vec__push(&worker->entry_names, name));
	return vec__push(&worker->dies, found->die);
}

/* Turns the tickets in the unit's entries into numbers. */
static struct error *scan_worker__settle_names(struct scan_worker *worker, size_t first_entry)
{
	struct name_set *set = &worker->names;
	uint32_t *names = worker->entry_names.items;
	size_t kept = first_entry;

	TRY(name_set__flush(set));
	for (size_t i = first_entry; i < worker->entry_names.len; i++)
		names[i] = names[i] ? set->by_ticket.items[names[i]] : NO_NAME;
	if (worker->scan->part != INDEX_GLOBALS)
		return NULL;
	/* Every unit repeats the types of the headers that it includes. One of each is enough. */
	for (size_t i = first_entry; i < worker->entry_names.len; i++) {
		struct scanned_name *name = &set->names.items[names[i]];
		bool is_type = worker->dies.items[i].body == ENTRY_TYPE;

		if (is_type && name->has_definition)
			continue;
		name->has_definition |= is_type;
		names[kept] = names[i];
		worker->dies.items[kept++] = worker->dies.items[i];
	}
	worker->entry_names.len = worker->dies.len = kept;
	return NULL;
}

/* A dwz file serves many programs, and only what this one imports describes it. */
static void scan_worker__import(struct scan_worker *worker, struct form_value reference)
{
	struct scan_unit *unit =
		scan__unit_at(worker->scan, raw_unit__follow(&worker->unit.raw, reference));

	if (unit)
		atomic_store(&unit->is_wanted, true);
}

static struct error *scan_worker__add_dies(struct scan_worker *worker, const struct raw_die *root)
{
	size_t first_entry = worker->entry_names.len;
	uint32_t ghost = UINT32_MAX;

	TRY(raw_unit__walk(&worker->unit.raw, &worker->unit.scopes, &worker->found));
	for (worker->nr_memos = MIN_MEMOS;
	     worker->nr_memos < MIN(2 * worker->found.len, MAX_MEMOS);)
		worker->nr_memos *= 2;
	if (worker->scan->part == INDEX_FUNCTIONS)
		TRY(scan_worker__find_ghosts(worker, root));
	vec__for_each(found, &worker->found) {
		bool is_ghost = false;

		if (found->action == ACTION_BODY)
			TRY(scan_worker__add_spans(worker, found->die.offset,
						   worker->entry_names.len - first_entry,
						   &is_ghost));
		if (is_ghost)
			ghost = found->die.offset;
		if (found->action == ACTION_IMPORT)
			scan_worker__import(worker, found->origin);
		else if (found->die.body != ghost)
			TRY(scan_worker__add_entry(worker, found));
	}
	return NULL;
}

static struct error *scan_worker__read_unit(struct scan_worker *worker, struct scan_unit *unit)
{
	struct raw_unit *raw = &worker->unit.raw;
	struct raw_die root;

	*raw = unit->raw;
	if (raw->place.root == raw->data.size)
		return NULL;
	TRY(raw_unit__compile(raw, worker->scan->part, &worker->abbrevs));
	if (!raw_unit__read_root(raw, &worker->abbrevs, &root))
		return error__new(ERR_CORRUPT, "its first entry cannot be read");
	worker->met_far_references |= worker->abbrevs.leaves_unit;
	unit->is_skeleton = raw->is_skeleton;
	if (root.stmt_list.form && raw->place.file == MAIN_FILE && !raw->type_offset &&
	    root.abbrev->tag != DW_TAG_partial_unit) {
		unit->line_table = root.stmt_list.number + 1;
		unit->str_offsets_base = raw->encoding.str_offsets_base;
	}
	return raw->is_skeleton ? NULL : scan_worker__add_dies(worker, &root);
}

struct error *scan_worker__scan(struct scan_worker *worker, struct scan_unit *unit)
{
	if (!worker->memos)
		TRY_ALLOC(worker->memos = calloc(MAX_MEMOS, sizeof(*worker->memos)));
	if (worker->scan->part == INDEX_FILES)
		TRY(scan_worker__add_files(worker, &unit->raw));
	else
		TRY(scan_worker__read_unit(worker, unit));
	return scan_worker__settle_names(worker, unit->first_entry);
}
