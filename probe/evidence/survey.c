/* Cuts the code of a copy into stations, and links them. */
#include "flow/callee.h"
#include "lib/search.h"
#include "probe/body/own-lines.h"
#include "probe/body/source.h"
#include "probe/evidence/entry-rows.h"
#include "probe/evidence/internal.h"

struct surveyor {
	struct survey *survey;
	const struct code *code;
	struct instant_list entries;
	VEC(struct station) stations;
	VEC(struct span_of_block) blocks;
	struct hashmap listed; /* the numbers of those blocks */
	size_t nr_touched;     /* the first of them have code or rows of the copy */
	struct arc_list arcs;
	struct node_list insns; /* of the block at hand */
};

static void surveyor__cleanup(struct surveyor *surveyor)
{
	vec__cleanup(&surveyor->entries);
	vec__cleanup(&surveyor->stations);
	vec__cleanup(&surveyor->blocks);
	hashmap__cleanup(&surveyor->listed);
	vec__cleanup(&surveyor->arcs);
	vec__cleanup(&surveyor->insns);
}

/*
 * With -flto, gcc 12 drops the statement rows from a clone, which it may then inline into other
 * code.
 */
static struct error *copy__has_lost_rows(struct instance *copy, struct body *body, bool *ret)
{
	*ret = copy->caller && unit__is_gcc_lto(copy->unit);
	array__for_each(range, copy->scope.ranges, *ret ? copy->scope.nr_ranges : 0) {
		struct row_span span =
			body__rows(body, (struct addr_range){ range->start, { range->end.v + 1 } });

		row_span__for_each(row, span) {
			struct instance *owner;

			if (!row__starts_statement(row) || row->line == copy->decl_line)
				continue;
			TRY(body__owner(body, row, &owner));
			*ret &= owner != copy;
		}
	}
	/* A function on one line has no other rows. */
	*ret &= instance__has_code(copy);
	return NULL;
}

static struct error *survey__find_clarity(struct survey *survey)
{
	bool has_lost_rows = false;

	if (survey->body->has_statement_rows)
		TRY(copy__has_lost_rows(survey->copy, survey->body, &has_lost_rows));
	if (survey->body->has_statement_rows && !has_lost_rows)
		survey->clarity = CLARITY_ROWS;
	else if (body__is_optimised(survey->body))
		survey->clarity = CLARITY_BLURRED;
	return NULL;
}

/* @owner, which may be NULL, has the row. */
static struct error *survey__attribute(const struct survey *survey, struct station *station,
				       struct instance *owner, const struct line_row *row)
{
	struct instance *copy = survey->copy;

	if (row && row->line) {
		station->position = (struct position){ row->line, row->column };
		TRY(unit__file(copy->unit, row->file, &station->file));
	}
	station->innermost = station->owner = owner;
	if (!owner)
		return NULL;
	if (!instance__is_within(owner, copy)) {
		station->whose = survey->clarity == CLARITY_ROWS &&
						 instance__same_function(owner, copy) &&
						 !instance__is_within(copy, owner) ?
					 WHOSE_TWIN :
					 WHOSE_OUTER;
		return NULL;
	}
	for (station->whose = WHOSE_OWN; !copy__is_made_of(copy, owner); owner = owner->caller) {
		station->whose = WHOSE_INNER;
		station->position = (struct position){ owner->call_line, owner->call_column };
		station->file = owner->call_file;
		station->callee = owner;
	}
	station->owner = owner;
	return NULL;
}

static struct error *surveyor__add(struct surveyor *surveyor, struct station station)
{
	station.statement = NO_STATEMENT;
	return vec__push(&surveyor->stations, station);
}

/* Those at @insn from view *@view up to @limit. */
static struct error *surveyor__add_entries(struct surveyor *surveyor, const struct insn *insn,
					   uint32_t *view, uint32_t limit, bool *is_at_limit)
{
	struct instance *copy = surveyor->survey->copy;

	vec__for_each(entry, &surveyor->entries) {
		if (entry->addr.v != insn->addr.v || entry->view < *view || entry->view > limit)
			continue;
		*is_at_limit |= entry->view == limit;
		TRY(surveyor__add(surveyor,
				  (struct station){ STATION_ENTRY, WHOSE_OWN, insn, entry->view,
						    .owner = copy, .file = copy->decl_file,
						    .position = { copy->decl_line, 0 },
						    .is_firm = true, .probing = PROBING_CHEAP }));
	}
	*view = limit + 1;
	return NULL;
}

static struct error *surveyor__add_rows(struct surveyor *surveyor, const struct insn *insn,
					struct row_span *rows, bool is_touched)
{
	const struct survey *survey = surveyor->survey;
	uint32_t view = 0;

	for (; rows->len && rows->rows->addr.v <= insn->addr.v; rows->rows++, rows->len--) {
		const struct line_row *row = rows->rows;
		struct station station = { STATION_ROW, .insn = insn, .view = row->view,
					   .is_firm = true, .probing = PROBING_CHEAP };
		struct instance *owner;
		bool is_entry = false;

		if (!row__starts_statement(row) || row->addr.v != insn->addr.v)
			continue;
		TRY(surveyor__add_entries(surveyor, insn, &view, row->view, &is_entry));
		if (is_entry)
			continue;
		TRY(body__owner(survey->body, row, &owner));
		TRY(survey__attribute(survey, &station, owner, row));
		/* At the edge of a range, a row of the copy's callee can seem to be of another. */
		if (station.whose == WHOSE_OUTER && is_touched &&
		    !instance__is_within(survey->copy, owner))
			continue;
		station.is_firm = station.whose != WHOSE_UNKNOWN;
		TRY(surveyor__add(surveyor, station));
	}
	return surveyor__add_entries(surveyor, insn, &view, LAST_VIEW - 1, &(bool){ false });
}

static bool insn__calls(const struct insn *insn, const struct code *code)
{
	const struct block *block = code__block_of(code, insn);

	return insn__is_call(insn) || (insn->flow != FLOW_BRANCH && block->exit == EXIT_TAIL_CALL &&
				       insn == block__last(code, block));
}

static struct error *surveyor__classify(const struct surveyor *surveyor, const struct insn *insn,
					enum station_kind *ret)
{
	const struct code *code = surveyor->code;
	struct insn_effects effects;

	*ret = insn__calls(insn, code)					     ? STATION_CALL :
	       insn->flow == FLOW_BRANCH || insn->flow == FLOW_JUMP_INDIRECT ? STATION_BRANCH :
									       STATION_CODE;
	if (*ret != STATION_CODE || surveyor->survey->clarity != CLARITY_BLURRED ||
	    insn->flow != FLOW_NEXT)
		return NULL;
	TRY(code__effects(code, insn, &effects));
	if (effects__store_off_stack(&effects, dso__arch(code->dso)))
		*ret = STATION_STORE;
	return NULL;
}

static struct error *survey__calls_part(struct survey *survey, const struct insn *insn, bool *ret)
{
	struct symbol symbol = {};

	if (insn->target.v &&
	    (survey->copy->caller || instance__has(survey->copy, TRAIT_ABSTRACT_ORIGIN)))
		TRY(dso__symbol_at(survey->body->image->dso, insn->target, &symbol));
	*ret = symbol.name && strstr(symbol.name, ".part.") &&
	       strstr(symbol.name,
		      die_linkage_name(&survey->copy->scope.die) ?: survey->copy->name);
	survey->is_split |= *ret;
	return NULL;
}

/* clang gives the jump that closes a loop the line of the loop's test, which comes next. */
static bool body__jumps_back_to_line(const struct body *body, const struct insn *insn,
				     uint32_t line)
{
	const struct line_row *row = insn->flow == FLOW_JUMP && insn->target.v < insn->addr.v ?
					     body__row_at(body, insn->target) :
					     NULL;

	return row && row->line == line;
}

static struct error *surveyor__add_code(struct surveyor *surveyor, const struct insn *insn,
					const struct line_row *row)
{
	const struct survey *survey = surveyor->survey;
	const struct station *last = vec__last(&surveyor->stations);
	struct station station = { .insn = insn, .view = LAST_VIEW - 1, .probing = PROBING_CHEAP };
	struct instance *owner;

	TRY(surveyor__classify(surveyor, insn, &station.kind));
	if (survey->clarity == CLARITY_ROWS ? station.kind != STATION_CALL :
					      insn->is_nop && survey->clarity == CLARITY_BLURRED)
		return NULL;
	if (station.kind == STATION_CODE && row &&
	    body__jumps_back_to_line(survey->body, insn, row->line))
		return NULL;
	TRY(body__holder(survey->body, insn, &owner));
	TRY(survey__attribute(survey, &station, owner, row));
	if (station.kind == STATION_CALL && station.whose == WHOSE_OWN)
		TRY(survey__calls_part(surveyor->survey, insn, &station.is_adrift));
	if (survey->clarity == CLARITY_ROWS) {
		station.probing = PROBING_NEVER;
		return surveyor__add(surveyor, station);
	}
	/*
	 * Code that was merged from several lines has line 0, as have constants that clang hoists.
	 */
	station.is_firm = (station.kind != STATION_CODE || survey->clarity == CLARITY_PLAIN) &&
			  (station.position.line ||
			   (station.whose == WHOSE_OUTER && station.kind != STATION_CODE));
	if (station.kind == STATION_CODE && last->kind >= STATION_CALL &&
	    last->whose == station.whose && last->owner == station.owner &&
	    last->position.line == station.position.line)
		return NULL;
	return station.is_firm || station__is_ours(&station) ? surveyor__add(surveyor, station) :
							       NULL;
}

/* In code that the linker has folded, an instruction is on a line of each function. */
static struct error *surveyor__add_instruction(struct surveyor *surveyor, const struct insn *insn)
{
	const struct body *body = surveyor->survey->body;
	const struct line_row *last = body__row_at(body, insn->addr);

	for (const struct line_row *row = last;
	     row && row > body->lines->rows && row[-1].addr.v == last->addr.v;) {
		if ((--row)->is_hidden)
			TRY(surveyor__add_code(surveyor, insn, row));
	}
	return surveyor__add_code(surveyor, insn, last);
}

/* The compiler mixes the stores of a caller with the code of its callee. */
static void surveyor__loosen_outer_stores(struct surveyor *surveyor, size_t head)
{
	bool has_ours = false;

	vec__for_each_from(station, &surveyor->stations, head)
		has_ours |= station__is_ours(station);
	vec__for_each_from(station, &surveyor->stations, head)
		station->is_firm &= !has_ours || station->kind != STATION_STORE ||
				    station->whose != WHOSE_OUTER;
}

static struct error *surveyor__list_block(struct surveyor *surveyor, uint32_t number)
{
	const struct block *block = &surveyor->code->blocks[number];

	if (hashmap__get(&surveyor->listed, number) || block->is_padding)
		return NULL;
	TRY(hashmap__set(&surveyor->listed, number, surveyor));
	return vec__push(&surveyor->blocks, (struct span_of_block){ .number = number });
}

static enum probing code__edge_probing(const struct code *code, const struct edge *edge)
{
	const struct block *from = &code->blocks[edge->block];
	const struct insn *last = block__last(code, from);
	struct branch_test test;

	array__for_each(other, from->succs, from->nr_succs) {
		if (other->kind == EDGE_PATCHED)
			return PROBING_NEVER;
	}
	/* A probe runs before its instruction, so it cannot stand for the return from a call. */
	if (edge->kind != EDGE_NEXT && edge->kind != EDGE_JUMP)
		return PROBING_NEVER;
	if (last->flow == FLOW_BRANCH)
		return code__branch_test(code, last, &test) ? PROBING_DEAR : PROBING_NEVER;
	return last->flow == FLOW_NEXT || last->flow == FLOW_JUMP ? PROBING_DEAR : PROBING_NEVER;
}

static struct error *surveyor__scan_block(struct surveyor *surveyor, size_t index)
{
	const struct code *code = surveyor->code;
	uint32_t number = surveyor->blocks.items[index].number, head;
	const struct block *block = &code->blocks[number];
	const struct insn *first = block__first(code, block), *last = block__last(code, block);
	struct row_span rows = {};
	bool is_touched = index < surveyor->nr_touched, is_border = false;

	array__for_each(edge, block->preds, block->nr_preds)
		TRY(surveyor__add(
			surveyor,
			(struct station){ STATION_EDGE, .insn = first, .edge = edge,
					  .probing = code__edge_probing(code, edge),
					  .is_adrift = edge->kind == EDGE_EXCEPTION &&
						       dso__kind(code->dso) == DSO_USER }));
	head = surveyor->stations.len;
	TRY(surveyor__add(surveyor, (struct station){ STATION_HEAD, .insn = first,
						      .probing = PROBING_CHEAP }));
	surveyor->insns.len = 0;
	TRY(survey__excerpt(surveyor->survey, block, &surveyor->entries, &surveyor->insns));
	for (size_t i = 0, end = 0; i < surveyor->insns.len; i++) {
		const uint32_t *numbers = surveyor->insns.items;
		const struct insn *insn = &code->insns[numbers[i]];

		/* Rows are looked up for each unbroken stretch. */
		if (i == end) {
			for (end++;
			     end < surveyor->insns.len && numbers[end] == numbers[end - 1] + 1;)
				end++;
			rows = body__rows(
				surveyor->survey->body,
				(struct addr_range){
					insn->addr, { code->insns[numbers[end - 1]].addr.v + 1 } });
		}
		if (surveyor->survey->clarity == CLARITY_ROWS)
			TRY(surveyor__add_rows(surveyor, insn, &rows, is_touched));
		else
			TRY(surveyor__add_entries(surveyor, insn, &(uint32_t){ 0 }, LAST_VIEW - 1,
						  &(bool){ false }));
		TRY(surveyor__add_instruction(surveyor, insn));
	}
	surveyor__loosen_outer_stores(surveyor, head);
	vec__for_each_from(station, &surveyor->stations, head)
		is_border |= !is_touched && station->is_firm;
	surveyor->blocks.items[index].head = head;
	surveyor->blocks.items[index].tail = surveyor->stations.len;
	TRY(surveyor__add(
		surveyor,
		(struct station){
			STATION_TAIL, .insn = last, .view = LAST_VIEW,
			.probing = is_border || insn__is_call(last) ||
						   (vec__last(&surveyor->stations)->insn == last &&
						    vec__last(&surveyor->stations)->kind >
							    STATION_ROW &&
						    vec__last(&surveyor->stations)->kind <
							    STATION_CODE) ||
						   last->flow == FLOW_NEXT ?
					   PROBING_NEVER :
					   PROBING_CHEAP }));
	array__for_each(edge, block->preds, is_border ? 0 : block->nr_preds)
		TRY(surveyor__list_block(surveyor, edge->block));
	array__for_each(edge, block->succs, is_border ? 0 : block->nr_succs)
		TRY(surveyor__list_block(surveyor, edge->block));
	return NULL;
}

static struct error *surveyor__list_touched(struct surveyor *surveyor)
{
	const struct instance *copy = surveyor->survey->copy;
	const struct code *code = surveyor->code;

	for (uint32_t number = 0; !copy->caller && number < code->nr_blocks; number++)
		TRY(surveyor__list_block(surveyor, number));
	vec__for_each(entry, &surveyor->entries) {
		const struct insn *insn = code__insn_at(code, entry->addr);

		if (insn)
			TRY(surveyor__list_block(surveyor, insn->block));
	}
	array__for_each(range, copy->scope.ranges, copy->caller ? copy->scope.nr_ranges : 0) {
		const struct insn *insn = code__insn_at(code, range->start);

		/* Statements without code lie at the end of a range too. */
		for (uint32_t number = insn ? insn->block : code->nr_blocks;
		     number < code->nr_blocks &&
		     block__first(code, &code->blocks[number])->addr.v <= range->end.v;
		     number++)
			TRY(surveyor__list_block(surveyor, number));
	}
	surveyor->nr_touched = surveyor->blocks.len;
	return NULL;
}

static int compare_blocks(const void *left, const void *right)
{
	const struct span_of_block *a = left, *b = right;

	return COMPARE(a->number, b->number);
}

struct span_of_block *survey__block(const struct survey *survey, uint32_t number)
{
	return bsearch(&(struct span_of_block){ .number = number }, survey->blocks,
		       survey->nr_blocks, sizeof(*survey->blocks), compare_blocks);
}

static struct error *surveyor__link(struct surveyor *surveyor, uint32_t from, uint32_t to)
{
	return vec__push(&surveyor->arcs, (struct arc){ from, to });
}

static struct error *surveyor__add_terminus(struct surveyor *surveyor, enum station_kind kind,
					    const struct insn *insn, bool is_entry)
{
	struct survey *survey = surveyor->survey;
	struct station station = { kind, WHOSE_OUTER, insn, .statement = STATEMENT_OUTSIDE,
				   .is_firm = true };
	struct symbol symbol = {};

	if (is_entry && !survey->copy->caller) {
		TRY(dso__symbol_at(survey->body->image->dso, insn->addr, &symbol));
		station.is_adrift = symbol.name && symbol_continues_call(symbol.name);
		survey->is_split |= station.is_adrift;
	}
	return vec__push(&surveyor->stations, station);
}

/* The first station of the block that a jump which lands at @view comes to. */
static uint32_t surveyor__landing_station(const struct surveyor *surveyor,
					  const struct span_of_block *block, uint32_t view)
{
	const struct station *stations = surveyor->stations.items;
	uint32_t node = block->head + 1;

	while (node < block->tail && stations[node].insn == stations[block->head].insn &&
	       stations[node].view < view)
		node++;
	return node == block->head + 1 ? block->head : node;
}

static struct error *surveyor__land(struct surveyor *surveyor, const struct span_of_block *block,
				    uint32_t edge, uint32_t node)
{
	if (node == block->head)
		return surveyor__link(surveyor, edge, node);
	TRY(surveyor__link(surveyor, edge, surveyor->stations.len));
	TRY(surveyor__link(surveyor, surveyor->stations.len, node));
	return surveyor__add(
		surveyor,
		(struct station){ STATION_LANDING, .insn = surveyor->stations.items[edge].insn });
}

static struct error *surveyor__link_edge(struct surveyor *surveyor,
					 const struct span_of_block *block, uint32_t index)
{
	const struct block *code_block = &surveyor->code->blocks[block->number];
	const struct span_of_block *from =
		survey__block(surveyor->survey, code_block->preds[index].block);
	struct landing landing = block->landings ? block->landings[index] : (struct landing){};
	uint32_t edge = block->head - code_block->nr_preds + index;
	uint32_t first = surveyor__landing_station(surveyor, block, landing.first),
		 last = surveyor__landing_station(surveyor, block, landing.last);

	if (surveyor->code->blocks[code_block->preds[index].block].is_padding)
		return NULL;
	TRY(surveyor__link(surveyor, from ? from->tail : surveyor->stations.len, edge));
	if (!from)
		TRY(surveyor__add_terminus(surveyor, STATION_START,
					   surveyor->stations.items[edge].insn, false));
	for (uint32_t skipped = block->head; skipped < first; skipped++)
		surveyor->stations.items[skipped].probing = PROBING_NEVER;
	TRY(surveyor__land(surveyor, block, edge, first));
	return last > first ? surveyor__land(surveyor, block, edge, last) : NULL;
}

static struct error *surveyor__link_block(struct surveyor *surveyor,
					  const struct span_of_block *block)
{
	const struct code *code = surveyor->code;
	const struct block *code_block = &code->blocks[block->number];
	const struct insn *last = block__last(code, code_block);
	struct branch_test test;
	uint32_t end = block->tail;

	for (uint32_t node = block->head; node < block->tail; node++)
		TRY(surveyor__link(surveyor, node, node + 1));
	for (uint32_t i = 0; i < code_block->nr_preds; i++)
		TRY(surveyor__link_edge(surveyor, block, i));
	if (block->number == code->entry_block || !code_block->nr_preds) {
		TRY(surveyor__link(surveyor, surveyor->stations.len, block->head));
		TRY(surveyor__add_terminus(surveyor, STATION_START, block__first(code, code_block),
					   true));
		vec__last(&surveyor->stations)->is_adrift |= block->number != code->entry_block;
	}
	if (code_block->exit == EXIT_NONE || code_block->exit == EXIT_NEVER_RETURNS)
		return NULL;
	if (last->flow == FLOW_BRANCH) {
		TRY(surveyor__link(surveyor, end, surveyor->stations.len));
		end = surveyor->stations.len;
		TRY(surveyor__add(
			surveyor,
			(struct station){ STATION_EDGE, .insn = last,
					  .probing = code__branch_test(code, last, &test) ?
							     PROBING_DEAR :
							     PROBING_NEVER }));
	}
	TRY(surveyor__link(surveyor, end, surveyor->stations.len));
	TRY(surveyor__add_terminus(surveyor, STATION_END, last, false));
	vec__last(&surveyor->stations)->is_adrift = code_block->exit == EXIT_UNKNOWN;
	return NULL;
}

static int compare_by_line(const void *left, const void *right, void *stations)
{
	uint32_t a = *(const uint32_t *)left, b = *(const uint32_t *)right;

	return COMPARE(((struct station *)stations)[a].position.line, ((struct station *)stations)[b].position.line) ?: COMPARE(a, b);
}

static struct error *surveyor__sort(struct surveyor *surveyor, struct arena *arena)
{
	struct survey *survey = surveyor->survey;

	vec__sort(&surveyor->blocks, compare_blocks);
	survey->nr_blocks = surveyor->blocks.len;
	TRY_ALLOC(survey->blocks = arena__copy_vec(arena, &surveyor->blocks));
	TRY_ALLOC(survey->by_line = arena__array(arena, uint32_t, surveyor->stations.len));
	vec__for_each(station, &surveyor->stations) {
		if (station->kind >= STATION_ENTRY &&
		    (station__is_ours(station) || station->whose == WHOSE_UNKNOWN))
			survey->by_line[survey->nr_by_line++] = station - surveyor->stations.items;
	}
	qsort_r(survey->by_line, survey->nr_by_line, sizeof(uint32_t), compare_by_line,
		surveyor->stations.items);
	return NULL;
}

static struct error *survey__make(struct survey *survey)
{
	SCOPED(surveyor)
	struct surveyor surveyor = { .survey = survey, .code = survey->body->code };
	struct arena *arena = &survey->body->image->arena;

	TRY(survey__find_clarity(survey));
	if (survey->copy->caller && survey->copy->entry_is_stated)
		TRY(copy__entry_rows(survey->body, survey->copy, &surveyor.entries));
	TRY(surveyor__list_touched(&surveyor));
	for (size_t i = 0; i < surveyor.blocks.len; i++)
		TRY(surveyor__scan_block(&surveyor, i));
	TRY(surveyor__sort(&surveyor, arena));
	survey->stations = surveyor.stations.items;
	if (survey->clarity != CLARITY_PLAIN)
		TRY(survey__read_source(survey, surveyor.stations.len));
	array__for_each(block, survey->blocks, survey->nr_blocks)
		TRY(survey__find_landings(survey, block));
	array__for_each(block, survey->blocks, survey->nr_blocks)
		TRY(surveyor__link_block(&surveyor, block));
	TRY_ALLOC(survey->stations = arena__copy_vec(arena, &surveyor.stations));
	return graph__init(&survey->graph, surveyor.stations.len, &surveyor.arcs, arena);
}

struct error *survey__of(struct body *body, struct instance *copy, struct survey **ret)
{
	*ret = hashmap__get(&body->surveys, (uintptr_t)copy);
	if (*ret)
		return NULL;
	TRY(body__decode(body));
	TRY(body__read_lines(body));
	TRY_ALLOC(*ret = arena__new(&body->image->arena, struct survey));
	**ret = (struct survey){ .body = body, .copy = copy };
	TRY(survey__make(*ret));
	return hashmap__set(&body->surveys, (uintptr_t)copy, *ret);
}

struct error *survey__of_caller(const struct survey *survey, struct survey **ret)
{
	struct instance *caller = survey->copy->caller ? copy__whole(survey->copy->caller) : NULL;
	const struct source_text *text = NULL;

	*ret = NULL;
	if (caller && caller->decl_file && survey->clarity != CLARITY_PLAIN)
		TRY(source_file__text(&(struct source_file){ caller->decl_file, caller->unit },
				      survey->body->image, &text));
	if (text)
		TRY(survey__of(survey->body, caller, ret));
	if (text && !(*ret)->outline)
		*ret = NULL;
	return NULL;
}

size_t survey__on_lines(const struct survey *survey, uint32_t first, uint32_t last,
			const uint32_t **ret)
{
	const struct station *stations = survey->stations;
	size_t start = PARTITION_POINT(i, survey->nr_by_line,
				       stations[survey->by_line[i]].position.line < first);

	*ret = survey->by_line + start;
	return PARTITION_POINT(i, survey->nr_by_line,
			       stations[survey->by_line[i]].position.line <= last) -
	       start;
}

struct error *survey__find_instruction(const struct survey *survey, const struct insn *insn,
				       uint32_t view, struct node_list *nodes)
{
	const struct span_of_block *block = survey__block(survey, insn->block);
	const struct station *stations = survey->stations;
	uint32_t node;

	if (!block)
		return NULL;
	for (node = block->head + 1;
	     node < block->tail && (stations[node].insn < insn ||
				    (stations[node].insn == insn && stations[node].view < view));)
		node++;
	TRY(vec__push(nodes, node));
	/* A jump that lands after that view comes to the address all the same. */
	for (node++; node <= block->tail && insn == stations[block->head].insn &&
		     stations[node - 1].insn == insn;
	     node++) {
		array__for_each(pred, survey->graph.nodes[node].preds,
				survey->graph.nodes[node].nr_preds) {
			if (stations[*pred].kind == STATION_LANDING)
				TRY(vec__push(nodes, *pred));
		}
	}
	return NULL;
}

struct error *survey__find_edge(const struct survey *survey, const struct insn *from, bool taken,
				struct node_list *nodes)
{
	const struct span_of_block *block = survey__block(survey, from->block);
	const struct graph_node *tail =
		block ? &survey->graph.nodes[block->tail] : &(struct graph_node){};

	array__for_each(succ, tail->succs, tail->nr_succs) {
		const struct edge *edge = survey->stations[*succ].edge;

		if (edge ? edge->kind == (taken ? EDGE_JUMP : EDGE_NEXT) : taken)
			TRY(vec__push(nodes, *succ));
	}
	return NULL;
}

struct waypoint survey__waypoint(const struct survey *survey, uint32_t node)
{
	const struct station *station = &survey->stations[node];
	struct waypoint waypoint = { station->insn->addr, station->file, station->position.line };
	struct source_frame own = {};

	if (waypoint.line)
		return waypoint;
	error__delete(copy__line_at(survey->body, survey->body->instance, waypoint.addr, &own));
	return (struct waypoint){ waypoint.addr, own.line ? own.file : NULL, own.line };
}

void event__cleanup(struct event *event)
{
	vec__cleanup(&event->route.focus);
	hashmap__cleanup(&event->memo);
}
