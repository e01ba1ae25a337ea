/* Hands units to the workers, and joins their results into one table. */
#include "dwarf/index/scan/scan.h"

#include <inttypes.h>

#include "dso/symbols/symtab.h"
#include "dwarf/index/scan/internal.h"
#include "lib/memory.h"
#include "lib/reporter.h"

/* Threads that work this far apart do not wait for the lock of one page table. */
#define BATCH_BYTES (2 << 20)
/* So little DWARF can stay resident, and needs no report of progress. */
#define KEPT_BATCHES 8
/* The bytes of DIEs that take as long as the header of one line table. */
#define LINE_HEADER_COST (16 << 10)
/* With a smaller table than this, a second thread costs more than it saves. */
#define BYTES_PER_WORKER (256 << 10)
#define PROGRESS_STEPS 25

static void scan_worker__cleanup(struct scan_worker *worker)
{
	hashmap__for_each(entry, &worker->shared_abbrevs) {
		abbrev_table__cleanup(entry->value);
		free(entry->value);
	}
	hashmap__cleanup(&worker->shared_abbrevs);
	abbrev_table__cleanup(&worker->abbrevs);
	name_set__cleanup(&worker->names);
	vec__cleanup(&worker->unit.scopes);
	vec__cleanup(&worker->found);
	vec__cleanup(&worker->unused);
	vec__cleanup(&worker->ranges);
	vec__cleanup(&worker->unit_ranges);
	vec__cleanup(&worker->dirs);
	vec__cleanup(&worker->files);
	vec__cleanup(&worker->entry_names);
	vec__cleanup(&worker->dies);
	vec__cleanup(&worker->spans);
	vec__cleanup(&worker->renumbered);
	arena__cleanup(&worker->texts);
	free(worker->memos);
}

static void scan__cleanup(struct scan *scan)
{
	reporter__progress(debuginfo__reporter(scan->debuginfo), NULL, 0, 0);
	array__for_each(worker, scan->workers, MAX_WORKERS)
		scan_worker__cleanup(worker);
	vec__for_each(unit, &scan->units)
		open_unit__delete(unit->opened);
	vec__cleanup(&scan->units);
	vec__cleanup(&scan->by_address);
	vec__cleanup(&scan->pending);
	vec__cleanup(&scan->batch_ends);
	hashmap__cleanup(&scan->signatures);
}

/* Every query needs them next, and now the other CPUs have something to do meanwhile. */
static void scan__load_symbols(struct scan *scan)
{
	struct symbol unused;

	pthread_mutex_lock(&scan->dso_lock);
	error__delete(dso__symbol_at(scan->debuginfo->dso, (struct elf_addr){}, &unused));
	pthread_mutex_unlock(&scan->dso_lock);
}

static struct error *scan__run_unit(struct scan *scan, size_t number, struct scan_unit *unit)
{
	struct scan_worker *worker = &scan->workers[number];
	SCOPED(error) struct error *err = NULL;

	worker->scan = scan;
	unit->worker = number;
	unit->first_entry = worker->entry_names.len;
	unit->first_span = worker->spans.len;
	err = scan_worker__scan(worker, unit);
	if (err && err->kind == ERR_CORRUPT)
		return debuginfo__corrupt(scan->debuginfo, "the unit at 0x%" PRIx64 ": %s",
					  unit->raw.place.offset, err->message);
	unit->nr_entries = worker->entry_names.len - unit->first_entry;
	unit->nr_spans = worker->spans.len - unit->first_span;
	unit->is_done = true;
	return TAKE(err);
}

/* Keeps the units from @first to @last from staying resident, if they can be read again. */
static void scan__release(const struct scan *scan, struct bytes first, struct bytes last)
{
	const struct debuginfo *debuginfo = scan->debuginfo;

	if (debuginfo->file->can_release_info && bytes__hold(debuginfo->main.info, first.data) &&
	    bytes__hold(debuginfo->main.info, last.data))
		memory__release((struct bytes){ first.data, last.data + last.size - first.data });
}

static struct error *scan__run_batch(void *data, size_t number, size_t batch)
{
	struct scan *scan = data;
	size_t first = batch ? scan->batch_ends.items[batch - 1] : 0;
	size_t count = scan->batch_ends.items[batch] - first;
	struct scan_unit **units = scan->pending.items + first;

	if (number == 0 && batch >= scan->next_report) {
		reporter__progress(debuginfo__reporter(scan->debuginfo), "Indexing DWARF", batch,
				   scan->batch_ends.len);
		scan->next_report = batch + scan->batch_ends.len / PROGRESS_STEPS;
	}
	if (batch == 0 && scan->part != INDEX_GLOBALS)
		scan__load_symbols(scan);
	array__for_each(unit, units, count)
		TRY(scan__run_unit(scan, number, *unit));
	if (scan->batch_ends.len > KEPT_BATCHES)
		scan__release(scan, units[0]->raw.data, units[count - 1]->raw.data);
	return NULL;
}

/* Lists the units that are left to scan, and cuts the list into batches. */
static struct error *scan__plan_batches(struct scan *scan)
{
	size_t bytes = 0;

	scan->pending.len = scan->batch_ends.len = 0;
	vec__for_each(unit, &scan->units) {
		if (unit->is_done || !unit->is_wanted)
			continue;
		if (!bytes)
			TRY(vec__push(&scan->batch_ends, 0));
		TRY(vec__push(&scan->pending, unit));
		*vec__last(&scan->batch_ends) = scan->pending.len;
		bytes += unit->raw.data.size ?: LINE_HEADER_COST;
		bytes = bytes < BATCH_BYTES ? bytes : 0;
	}
	return NULL;
}

/* Scans the units that are wanted, and then those that they import. */
static struct error *scan__run(struct scan *scan)
{
	do {
		TRY(scan__plan_batches(scan));
		scan->next_report = scan->batch_ends.len <= KEPT_BATCHES ? SIZE_MAX : 0;
		TRY(parallel__run(parallel__nr_workers(scan->batch_ends.len), scan->batch_ends.len,
				  scan__run_batch, scan));
	} while (scan->pending.len);
	return NULL;
}

/* Gathers all names in the set of worker 0. */
static struct error *scan__merge_names(struct scan *scan)
{
	struct name_set *all = &scan->workers[0].names;

	/* Merging also gives the set its NO_NAME, which even an empty table needs. */
	array__for_each(worker, scan->workers + 1, MAX_WORKERS - 1)
		TRY(name_set__merge(all, &worker->names, &worker->renumbered));
	return NULL;
}

static struct error *scan__count(const struct scan *scan, struct index_counts *ret)
{
	const struct name_set *names = &scan->workers[0].names;
	uint64_t entries = 0, spans = 0, damaged = 0;
	const struct debuginfo *debuginfo = scan->debuginfo;
	bool stand_alone = scan->part != INDEX_FILES && !debuginfo->main.alt &&
			   !debuginfo->splits.len && !scan->signatures.len;

	array__for_each(worker, scan->workers, MAX_WORKERS) {
		entries += worker->entry_names.len;
		spans += worker->spans.len;
		damaged += worker->nr_damaged;
		stand_alone &= !worker->met_far_references;
	}
	if (entries > UINT32_MAX || spans > UINT32_MAX || names->string_bytes >= UINT32_MAX)
		return error__new(ERR_LIMIT, "%s has too many entries to index",
				  scan->debuginfo->file->path);
	*ret = (struct index_counts){ .units = scan->units.len,
				      .names = names->names.len,
				      .buckets = names->names.len,
				      .entries = entries,
				      .dies = scan->part == INDEX_FILES ? 0 : entries,
				      .spans = spans,
				      .string_bytes = names->string_bytes + 1,
				      .damaged = damaged,
				      .units_stand_alone = stand_alone };
	return NULL;
}

static void scan__copy_entries(const struct scan *scan, struct index_table *table)
{
	struct index_unit *place = table->units;
	struct index_span *span = table->spans;
	uint32_t entry = 0;

	vec__for_each(unit, &scan->units) {
		const struct scan_worker *worker = &scan->workers[unit->worker];

		*place = unit->raw.place;
		place->line_table = unit->line_table;
		place->str_offsets_base = unit->str_offsets_base;
		place++->first_entry = entry;
		for (size_t i = 0; i < unit->nr_spans; i++) {
			*span = worker->spans.items[unit->first_span + i];
			span++->entry += entry;
		}
		if (table->counts->dies && unit->nr_entries)
			memcpy(table->dies + entry, worker->dies.items + unit->first_entry,
			       unit->nr_entries * sizeof(*table->dies));
		for (size_t i = 0; i < unit->nr_entries; i++) {
			uint32_t name = worker->entry_names.items[unit->first_entry + i];

			table->entry_names[entry++] =
				unit->worker ? worker->renumbered.items[name] : name;
		}
	}
}

enum {
	FILL_NAMES,
	FILL_ENTRIES,
	NR_FILLINGS
};

static struct error *scan__fill_table(void *data, UNUSED size_t worker, size_t filling)
{
	struct scan *scan = data;

	if (filling == FILL_NAMES) {
		name_set__export(&scan->workers[0].names, scan->table);
		index_table__link_names(scan->table);
	} else {
		scan__copy_entries(scan, scan->table);
		index_table__order_spans(scan->table);
	}
	return NULL;
}

static struct error *scan__finish(struct scan *scan)
{
	struct index_table *table = scan->table;
	struct index_counts counts;

	if (scan->part != INDEX_FILES) {
		TRY(scan__add_split_units(scan));
		TRY(scan__run(scan));
	}
	TRY(scan__merge_names(scan));
	TRY(scan__count(scan, &counts));
	TRY(index_table__init(table, &counts));
	TRY(parallel__run(
		parallel__nr_workers(MIN(table->image.size / BYTES_PER_WORKER, NR_FILLINGS)),
		NR_FILLINGS, scan__fill_table, scan));
	index_table__bound_names(table);
	return NULL;
}

struct error *scan__build(struct debuginfo *debuginfo, enum index_part part,
			  const struct node_list *only, struct index_table *ret)
{
	SCOPED(scan)
	struct scan scan = { .debuginfo = debuginfo,
			     .part = part,
			     .table = ret,
			     .dso_lock = PTHREAD_MUTEX_INITIALIZER };

	TRY(part == INDEX_FILES ? scan__add_line_tables(&scan) : scan__add_units(&scan, only));
	TRY(scan__run(&scan));
	/* The index lists .dwo files in the order of opening, which must not depend on a query. */
	vec__for_each(unit, &scan.units) {
		if (only && unit->is_skeleton)
			return NULL;
	}
	return scan__finish(&scan);
}
