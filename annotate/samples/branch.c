#include "annotate/samples/branch.h"

#include <linux/perf_event.h>

#include "lib/search.h"
#include "probe/body/body.h"

/* A run's key is its first place and its length. Straight code is never this long. */
#define LENGTH_BITS 20

static enum perf_mode mode_at(const struct perf_record *record, struct run_addr addr)
{
	if (record->mode == PERF_MODE_OTHER)
		return PERF_MODE_OTHER;
	return addr.v >> 63 ? PERF_MODE_KERNEL : PERF_MODE_USER;
}

static void branch_stats__add_times(struct branch_stats *stats, const struct branch_stats *more)
{
	for (size_t i = 0; i < more->nr_timed && stats->nr_timed + i < CYCLES_HISTORY; i++)
		stats->history[stats->nr_timed + i] = more->history[i];
	stats->min_cycles =
		stats->nr_timed ? MIN(stats->min_cycles, more->min_cycles) : more->min_cycles;
	stats->max_cycles = MAX(stats->max_cycles, more->max_cycles);
	stats->cycles += more->cycles;
	stats->nr_timed += more->nr_timed;
}

static void branch_run__count(struct branch_run *run, const struct perf_branch *branch)
{
	struct branch_stats time = { .nr_timed = 1, .history = { branch->cycles } };

	run->stats.taken++;
	run->stats.predicted += branch->is_predicted;
	run->stats.mispredicted += branch->is_mispredicted;
	time.cycles = time.min_cycles = time.max_cycles = branch->cycles;
	if (branch->cycles)
		branch_stats__add_times(&run->stats, &time);
}

static struct error *add_run(struct samples *samples, const struct perf_record *record,
			     struct run_addr start, const struct perf_branch *end)
{
	enum perf_mode mode = mode_at(record, start);
	uint64_t first, last, key, length = end->from.v - start.v;
	struct recorded_binary *binary = samples__locate(samples, mode, record->pid, start, &first);
	struct branch_run *run;

	/* Older CPUs show an interrupt only as a branch from user code into the kernel. */
	if (end->is_interruption || (mode == PERF_MODE_USER && mode_at(record, end->to) != mode))
		return NULL;
	if (binary->kind == RECORDED_NO_FILE || length >> LENGTH_BITS ||
	    first >> (64 - LENGTH_BITS) ||
	    samples__locate(samples, mode, record->pid, end->from, &last) != binary ||
	    last - first != length)
		return NULL;
	key = first << LENGTH_BITS | length;
	run = hashmap__get(&binary->runs, key);
	if (!run) {
		TRY(samples__new_sum(samples, &binary->runs, key, sizeof(*run), (void **)&run));
		run->first = first;
		run->last = last;
	}
	branch_run__count(run, end);
	return NULL;
}

/* What ran before the oldest branch is unknown, so counting that one would favour "taken". */
struct error *samples__add_branches(struct samples *samples, const struct perf_record *record)
{
	const struct perf_sample *sample = &record->sample;
	uint64_t filter = samples->header->events.items[sample->event].branch_sample_type;

	if (!sample->nr_branches || filter & PERF_SAMPLE_BRANCH_CALL_STACK)
		return NULL;
	if (!(filter & PERF_SAMPLE_BRANCH_ANY)) {
		samples->has_partial_branches = true;
		return NULL;
	}
	for (size_t i = sample->nr_branches - 1; i > 0; i--)
		TRY(add_run(samples, record, sample->branches[i].to, &sample->branches[i - 1]));
	return NULL;
}

struct error *placed_runs__add(struct placed_runs *runs, const struct recorded_binary *binary,
			       const struct placement *placement)
{
	hashmap__for_each(entry, &binary->runs) {
		const struct branch_run *run = entry->value;
		struct placed_run placed = { .stats = &run->stats };

		if (placement__addr(placement, run->first, &placed.first) &&
		    placement__addr(placement, run->last, &placed.last))
			TRY(vec__push(runs, placed));
	}
	return NULL;
}

/* One body's statistics. An inlined copy needs them all, since runs begin and end around it. */
struct body_stats {
	const struct body *body;
	struct branch_stats *stats; /* for each instruction */
};

struct ipc_totals {
	double instructions, cycles;
};

/*
 * A stack can have holes, as where the CPU slept, and then shows a run that cannot have happened.
 * The kernel turns calls and jumps into nops and back, so its file does not tell.
 */
static bool can_run(const struct code *code, const struct insn *first, const struct insn *last)
{
	bool is_patched = dso__kind(code->dso) != DSO_USER;

	if (!first || !last || first > last ||
	    (last->flow == FLOW_NEXT && !(is_patched && last->is_nop)))
		return false;
	for (const struct insn *insn = first; insn < last; insn++) {
		bool may_be_nop =
			is_patched && (insn->flow == FLOW_JUMP || insn->flow == FLOW_CALL);

		if (insn->addr.v + insn->size != insn[1].addr.v ||
		    (insn->flow != FLOW_NEXT && insn->flow != FLOW_BRANCH && !may_be_nop))
			return false;
	}
	return true;
}

/* Runs that end at one branch come longest first. The longest that was timed keeps its times. */
static void body_stats__add(struct body_stats *all, const struct placed_run *run)
{
	const struct insn *first = body__insn(all->body, run->first);
	const struct insn *last = body__insn(all->body, run->last);
	const struct code *code = all->body->code;
	struct branch_stats *end;

	if (!can_run(code, first, last))
		return;
	for (const struct insn *insn = first; insn <= last; insn++) {
		if (insn == last || insn->flow == FLOW_BRANCH)
			all->stats[insn - code->insns].reached += run->stats->taken;
	}
	end = &all->stats[last - code->insns];
	if (!end->taken || (!end->nr_timed && run->stats->nr_timed))
		end->start = run->first;
	if (run->stats->nr_timed && end->start.v == run->first.v)
		branch_stats__add_times(end, run->stats);
	end->taken += run->stats->taken;
	end->predicted += run->stats->predicted;
	end->mispredicted += run->stats->mispredicted;
}

/* Where runs overlap, an instruction keeps the IPC of the one that ends first. */
static void set_ipc(struct annotation *annotation, const struct body *body, const struct insn *last,
		    const struct branch_stats *stats, struct ipc_totals *totals)
{
	const struct insn *first = body__insn(body, stats->start);
	double ipc = (double)(last - first + 1) * (double)stats->nr_timed / (double)stats->cycles;

	for (const struct insn *insn = first; insn <= last; insn++) {
		struct disasm_line *line = annotation__insn_at(annotation, insn->addr);

		if (!line)
			continue;
		if (line->ipc == 0)
			line->ipc = ipc;
		totals->instructions += (double)stats->nr_timed;
		totals->cycles += (double)stats->nr_timed / ipc;
	}
}

static struct error *annotate_body(struct annotation *annotation, const struct body *body,
				   const struct placed_runs *runs, struct ipc_totals *totals)
{
	const struct code *code = body->code;
	SCOPED(heap) struct branch_stats *stats = calloc(code->nr_insns, sizeof(*stats));
	struct body_stats all = { body, stats };
	size_t at = PARTITION_POINT(i, runs->len, runs->items[i].last.v < code->insns[0].addr.v);

	TRY_ALLOC(stats);
	for (; at < runs->len && runs->items[at].last.v <= code->insns[code->nr_insns - 1].addr.v;
	     at++)
		body_stats__add(&all, &runs->items[at]);
	for (size_t i = 0; i < code->nr_insns; i++) {
		struct disasm_line *line = annotation__insn_at(annotation, code->insns[i].addr);

		if (stats[i].nr_timed)
			set_ipc(annotation, body, &code->insns[i], &stats[i], totals);
		if (!line || !stats[i].reached)
			continue;
		TRY_ALLOC(line->branch =
				  arena__copy(&annotation->arena, &stats[i], 1, sizeof(*stats)));
		annotation->branches.present = true;
	}
	return NULL;
}

static int compare_runs(const void *a, const void *b)
{
	const struct placed_run *x = a, *y = b;

	return COMPARE(x->last.v, y->last.v) ?: COMPARE(x->first.v, y->first.v);
}

struct error *annotation__add_runs(struct annotation *annotation, struct placed_runs *runs)
{
	SCOPED(hashmap) struct hashmap bodies_done = {};
	struct ipc_totals totals = {};
	size_t nr_covered = 0;

	if (!runs->len)
		return NULL;
	vec__sort(runs, compare_runs);
	array__for_each(copy, annotation->copies, annotation->nr_copies) {
		struct code *code = copy->body->code;

		if (!code || !code->nr_insns || hashmap__get(&bodies_done, code->entry.v))
			continue;
		TRY(hashmap__set(&bodies_done, code->entry.v, code));
		TRY(annotate_body(annotation, copy->body, runs, &totals));
	}
	hashmap__for_each(entry, &annotation->by_addr)
		nr_covered += ((const struct disasm_line *)entry->value)->ipc > 0;
	if (!nr_covered)
		return NULL;
	annotation->branches.present = true;
	annotation->branches.average_ipc = totals.instructions / totals.cycles;
	annotation->branches.coverage =
		100.0 * (double)nr_covered / (double)annotation->by_addr.len;
	return NULL;
}
