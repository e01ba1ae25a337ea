#include "annotate/display/print.h"
#include "lib/json.h"

static const char *const count_kind_names[] = {
	[COUNT_SAMPLES] = "samples",
	[COUNT_HITS] = "hits",
	[COUNT_EXECUTIONS] = "executions",
};

static void add_position(struct json object, const char *file, uint32_t line)
{
	json__string(object, "file", file);
	if (file)
		json__uint(object, "line", line);
	else
		json__null(object, "line");
}

static void add_callers(struct json object, const struct annotation_frame *frame)
{
	struct json callers;

	if (!frame || !frame->caller)
		return;
	callers = json__array(object, "inlined_at");
	for (; frame->caller; frame = frame->caller) {
		struct json caller = json__object(callers, NULL);

		json__string(caller, "function", frame->caller->function);
		add_position(caller, frame->call_file, frame->call_line);
	}
}

static void add_counts(struct json object, const struct annotation *annotation,
		       const struct annotation_line *line)
{
	struct json counts = json__array(object, "counts"), periods, grades = {};
	bool has_periods = false, has_grades = false;

	for (size_t i = 0; i < annotation->nr_counts; i++) {
		enum count_kind kind = annotation->events.items[i].kind;

		has_periods |= kind == COUNT_SAMPLES;
		has_grades |= line->counts[i].grade != GRADE_EXACT;
		if (line->counts[i].is_known || kind != COUNT_EXECUTIONS)
			json__uint(counts, NULL, line->counts[i].sum.samples);
		else
			json__null(counts, NULL);
	}
	grades = has_grades ? json__array(object, "count_grades") : grades;
	array__for_each(count, line->counts, has_grades ? annotation->nr_counts : 0)
		json__string(grades, NULL, grade__name(count->grade));
	if (!has_periods)
		return;
	periods = json__array(object, "periods");
	array__for_each(count, line->counts, annotation->nr_counts)
		json__uint(periods, NULL, count->sum.period);
}

static void add_line(struct json object, const struct annotation *annotation,
		     const struct annotation_line *line)
{
	json__string(object, "text", line->text);
	json__optional_string(object, "function", line->frame ? line->frame->function : NULL);
	add_position(object, line->file, line->line);
	json__optional_string(object, "spec", line->spec);
	json__optional_string(object, "reason",
			      line->refusal ? refusal__name(line->refusal) : NULL);
	if (line->spec)
		doubt__write_json(&line->doubt, object);
	add_counts(object, annotation, line);
}

static void add_branch(struct json object, const struct branch_stats *stats)
{
	struct json branch = json__object(object, "branch"), cycles, history;

	json__uint(branch, "reached", stats->reached);
	json__uint(branch, "taken", stats->taken);
	json__uint(branch, "predicted", stats->predicted);
	json__uint(branch, "mispredicted", stats->mispredicted);
	if (!stats->nr_timed)
		return;
	cycles = json__object(object, "cycles");
	json__hex(cycles, "from", stats->start.v);
	json__uint(cycles, "runs", stats->nr_timed);
	json__double(cycles, "average", (double)stats->cycles / (double)stats->nr_timed);
	json__uint(cycles, "min", stats->min_cycles);
	json__uint(cycles, "max", stats->max_cycles);
	history = json__array(cycles, "history");
	array__for_each(run, stats->history, MIN(stats->nr_timed, CYCLES_HISTORY))
		json__uint(history, NULL, *run);
}

static void add_sites(struct json sites, const struct disasm_line *insn)
{
	for (const struct annotation_site *site = insn->sites; site; site = site->next) {
		struct json object = json__object(sites, NULL);

		json__hex(object, "address", insn->insn.addr.v);
		json__string(object, "event", site->event);
		json__string(object, "fetches", site->fetches);
		json__bool(object, "installed", site->is_installed);
		json__optional_string(object, "reason",
				      site->refusal ? refusal__name(site->refusal) : NULL);
		if (!site->is_installed)
			doubt__write_json(&site->doubt, object);
	}
}

static struct error *add_variables(struct json object, struct annotation *annotation,
				   const struct disasm_line *insn)
{
	struct json variables = json__array(object, "variables");
	struct annotation_variables found;

	TRY(annotation__variables_at(annotation, &insn->line, &found));
	array__for_each(variable, found.items, found.len) {
		struct json item = json__object(variables, NULL);

		json__string(item, "name", variable->name);
		json__optional_string(item, "type", variable->type);
		if (variable->location)
			json__string(item, "location", variable->location);
		else
			json__string(item, "unavailable", unavailable__name(variable->unavailable));
	}
	return NULL;
}

static void add_insn(struct json object, const struct annotation *annotation,
		     const struct disasm_line *insn)
{
	json__hex(object, "address", insn->insn.addr.v);
	json__uint(object, "size", insn->insn.size);
	json__optional_string(object, "symbol", insn->symbol);
	json__uint(object, "offset", insn->symbol_offset);
	json__uint(object, "copy", insn->line.copy - annotation->copies);
	json__uint(object, "block", insn->insn.block);
	json__flag(object, "padding", insn->is_padding);
	add_line(object, annotation, &insn->line);
	add_callers(object, insn->line.frame);
	if (insn->insn.target.v)
		json__hex(object, "target", insn->insn.target.v);
	json__optional_string(object, "target_name", insn->target_name);
	if (insn->ipc > 0)
		json__double(object, "ipc", insn->ipc);
	if (insn->branch)
		add_branch(object, insn->branch);
}

static void add_events(struct json root, const struct annotation *annotation)
{
	struct json names = json__array(root, "events"), totals;

	vec__for_each(event, &annotation->events)
		json__string(names, NULL, event->name);
	totals = json__array(root, "totals");
	vec__for_each(event, &annotation->events) {
		struct json total = json__object(totals, NULL);

		json__string(total, "kind", count_kind_names[event->kind]);
		if (event->kind == COUNT_SAMPLES)
			json__uint(total, "group", event->group);
		json__uint(total, "count", event->local.samples);
		json__uint(total, "period", event->local.period);
		json__uint(total, "global_count", event->global.samples);
		json__uint(total, "global_period", event->global.period);
	}
	if (annotation->branches.present) {
		json__double(root, "average_ipc", annotation->branches.average_ipc);
		json__double(root, "ipc_coverage", annotation->branches.coverage);
	}
}

static void add_copy(struct json object, const struct annotation_copy *copy)
{
	json__string(object, "kind", copy->is_inlined ? "inlined" : "body");
	json__hex(object, "address", copy->entry.v);
	json__string(object, "symbol", copy->symbol);
	json__optional_string(object, "function", copy->frame ? copy->frame->function : NULL);
	add_callers(object, copy->frame);
}

static struct error *add_insns(struct json list, struct annotation *annotation, bool with_variables)
{
	array__for_each(copy, annotation->copies, annotation->nr_copies) {
		array__for_each(insn, copy->insns, copy->nr_insns) {
			struct json object;

			if (annotation__insn_at(annotation, insn->insn.addr) != insn)
				continue;
			object = json__object(list, NULL);
			add_insn(object, annotation, insn);
			if (with_variables && insn->instance)
				TRY(add_variables(object, annotation, insn));
		}
	}
	return NULL;
}

struct error *annotation__print_json(struct annotation *annotation, bool with_variables, FILE *out)
{
	SCOPED(json_doc) struct json_doc doc = {};
	struct json root = json_doc__root(&doc, JSON_INDENTED), copies, lines, sites, notes;

	json__int(root, "version", 1);
	json__string(root, "function", annotation->function);
	json__string(root, "binary", dso__path(annotation->dso));
	json__optional_string(root, "build_id", dso__build_id(annotation->dso));
	add_events(root, annotation);
	copies = json__array(root, "copies");
	array__for_each(copy, annotation->copies, annotation->nr_copies)
		add_copy(json__object(copies, NULL), copy);
	TRY(add_insns(json__array(root, "instructions"), annotation, with_variables));
	lines = json__array(root, "lines");
	vec__for_each(line, &annotation->source) {
		if ((*line)->kind == LINE_SOURCE)
			add_line(json__object(lines, NULL), annotation, *line);
	}
	sites = json__array(root, "sites");
	array__for_each(copy, annotation->copies, annotation->nr_copies)
		array__for_each(insn, copy->insns, copy->nr_insns)
			add_sites(sites, insn);
	notes = json__array(root, "notes");
	vec__for_each(note, &annotation->notes)
		json__string(notes, NULL, *note);
	return json_doc__print(&doc, out);
}
