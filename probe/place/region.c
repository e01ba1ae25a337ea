#include "probe/place/region.h"

#include "probe/place/join.h"
#include "probe/place/landmarks.h"
#include "probe/place/rounds.h"

enum arrival {
	FROM_OUTSIDE = 1,
	FROM_INSIDE = 2,
	FROM_BOTH = FROM_OUTSIDE | FROM_INSIDE,
};

/* A mark that control can reach from outside the region. */
struct start {
	struct place place;
	uint32_t block;
	size_t mark;
	bool *counts;  /* for each edge into the block; NULL if every arrival counts */
	bool all_pass; /* no edge skips it: those that do not count come from inside */
	enum refusal reason;
	bool is_dropped;
};

struct block_marks {
	struct mark_list list;
	bool is_known;
};

struct search {
	const struct region *region;
	const struct code *code;
	struct block_marks *marks; /* found only for the blocks that are visited */
	bool *seen;
	VEC(struct start) starts;
	VEC(uint32_t) pending;
	struct arena arena;
};

static void search__cleanup(struct search *search)
{
	for (size_t block = 0; search->marks && block < search->code->nr_blocks; block++)
		vec__cleanup(&search->marks[block].list);
	vec__cleanup(&search->starts);
	vec__cleanup(&search->pending);
	arena__cleanup(&search->arena);
}

static struct error *search__marks(struct search *search, uint32_t block, struct mark_list **ret)
{
	struct block_marks *marks = &search->marks[block];

	if (!marks->is_known)
		TRY(search->region->find_marks(search->region, block, &marks->list));
	marks->is_known = true;
	*ret = &marks->list;
	return NULL;
}

static void search__restart(struct search *search)
{
	memset(search->seen, 0, search->code->nr_blocks * sizeof(*search->seen));
	search->pending.len = 0;
}

static struct error *search__visit(struct search *search, const struct edge *edges, size_t nr_edges)
{
	array__for_each(edge, edges, nr_edges) {
		if (!search->seen[edge->block])
			TRY(vec__push(&search->pending, edge->block));
		search->seen[edge->block] = true;
	}
	return NULL;
}

/* Where control has last been when it comes along @edge. */
static struct error *search__arrival(struct search *search, const struct edge *edge,
				     unsigned int *ret)
{
	*ret = 0;
	search__restart(search);
	TRY(search__visit(search, edge, 1));
	while (search->pending.len) {
		uint32_t number = search->pending.items[--search->pending.len];
		const struct block *block = &search->code->blocks[number];
		struct mark_list *marks;

		TRY(search__marks(search, number, &marks));
		if (marks->len) {
			*ret |= vec__last(marks)->is_inside ? FROM_INSIDE : FROM_OUTSIDE;
			continue;
		}
		if (number == search->code->entry_block || !block->nr_preds)
			*ret |= FROM_OUTSIDE;
		TRY(search__visit(search, block->preds, block->nr_preds));
	}
	return NULL;
}

static void start__move_to(struct start *start, const struct mark *mark)
{
	start->place.insn = mark->insn;
	start->place.instant.addr = mark->insn->addr;
	if (mark->row)
		start->place.instant.view = start->place.instant.last_view = mark->row->view;
}

static bool marks__go_on_inside(const struct mark_list *marks, size_t last)
{
	return last + 1 < marks->len && marks->items[last + 1].is_inside;
}

/* Decides for each edge into the start's block whether it brings a new entry. */
static struct error *search__judge_edges(struct search *search, struct start *start,
					 struct mark_list *marks)
{
	const struct block *block = &search->code->blocks[start->block];
	bool is_entry = start->block == search->code->entry_block, by_jump = false, is_tail = false;
	size_t last = start->mark, nr_counted = 0;
	struct start latest = *start;

	/* A jump lands between two statements of the line that share an address, if anywhere. */
	while (last + 1 < marks->len && marks->items[last + 1].is_inside &&
	       marks->items[last + 1].insn == start->place.insn)
		last++;
	start__move_to(&latest, &marks->items[last]);
	TRY_ALLOC(start->counts = arena__alloc(&search->arena, block->nr_preds, sizeof(bool)));
	memset(start->counts, true, block->nr_preds);
	TRY(place__find_passing_edges(&latest.place, start->counts, &start->reason));
	start->all_pass = !memchr(start->counts, false, block->nr_preds);
	start->place.caveat = latest.place.caveat;
	for (uint32_t i = 0; i < block->nr_preds; i++) {
		bool is_jump = block->preds[i].kind != EDGE_NEXT;
		unsigned int arrival;

		if (!start->counts[i])
			continue;
		TRY(search__arrival(search, &block->preds[i], &arrival));
		/* Earlier marks at the same address are outside; only a loop of the line itself
		 * skips them. */
		if (start->mark &&
		    (arrival != FROM_INSIDE || !is_jump ||
		     start->place.insn->addr.v >
			     block__last(search->code, &search->code->blocks[block->preds[i].block])
				     ->addr.v))
			arrival = FROM_OUTSIDE;
		/* A last statement that left no code ends the line; jumps land after it. */
		is_tail |= !is_jump && arrival == FROM_INSIDE && marks->items[last].row &&
			   !row__has_code(marks->items[last].row);
		if (arrival == FROM_BOTH)
			start->place.caveat =
				"some paths come here from earlier code of the same event, and then count twice";
		start->counts[i] = arrival != FROM_INSIDE;
		nr_counted += start->counts[i];
		by_jump |= is_jump && start->counts[i];
	}
	if (by_jump)
		start->place.instant = latest.place.instant;
	start->is_dropped = (!nr_counted || (is_tail && !marks__go_on_inside(marks, last))) &&
			    block->nr_preds && !is_entry;
	if (nr_counted == block->nr_preds)
		start->counts = NULL;
	else if (is_entry)
		start->place.reason = REFUSAL_LOOP_HEAD;
	return NULL;
}

static struct error *search__add_starts(struct search *search, uint32_t block)
{
	const struct insn *first = block__first(search->code, &search->code->blocks[block]);
	struct mark_list *marks;

	TRY(search__marks(search, block, &marks));
	for (size_t i = 0; i < marks->len; i++) {
		struct start start = { .place = search->region->model, .block = block, .mark = i };

		if (!marks->items[i].is_inside || (i && marks->items[i - 1].is_inside))
			continue;
		start__move_to(&start, &marks->items[i]);
		if (!i || (marks->items[i].insn == first && marks->items[i].row))
			TRY(search__judge_edges(search, &start, marks));
		if (!start.is_dropped)
			TRY(vec__push(&search->starts, start));
	}
	return NULL;
}

struct outlook {
	bool reaches;
	bool escapes;
};

/* Follows control from @from for as long as it stays inside, to see whether it comes to @to. */
static struct error *search__look_ahead(struct search *search, const struct start *from,
					const struct start *to, struct outlook *ret)
{
	size_t next_mark = from->mark + 1;
	uint32_t number = from->block;

	*ret = (struct outlook){};
	search__restart(search);
	for (;; next_mark = 0, number = search->pending.items[--search->pending.len]) {
		const struct block *block = &search->code->blocks[number];
		bool stays = true;
		struct mark_list *marks;

		TRY(search__marks(search, number, &marks));
		for (size_t i = next_mark; i < marks->len; i++)
			stays &= marks->items[i].is_inside;
		if (number == to->block && !next_mark)
			ret->reaches = true;
		else if (!stays || block->exit != EXIT_NONE)
			ret->escapes = true;
		else
			TRY(search__visit(search, block->succs, block->nr_succs));
		if (!search->pending.len)
			return NULL;
	}
}

/* Where every earlier start that leads to @later always does, @later alone can stand for them. */
static struct error *search__absorb(struct search *search, struct start *later)
{
	SCOPED(vec) VEC(struct start *) earlier = {};

	vec__for_each(start, &search->starts) {
		struct outlook outlook;

		if (start->is_dropped)
			continue;
		TRY(search__look_ahead(search, start, later, &outlook));
		if (outlook.reaches && start == later)
			later->reason = REFUSAL_LOOP_HEAD;
		if (outlook.reaches && (outlook.escapes || start == later))
			return NULL;
		if (outlook.reaches)
			TRY(vec__push(&earlier, start));
	}
	vec__for_each(start, &earlier)
		(*start)->is_dropped = true;
	later->counts = NULL;
	return NULL;
}

static bool search__has_other_start(const struct search *search, uint32_t block,
				    const struct start *except)
{
	vec__for_each(start, &search->starts) {
		if (start->block == block && start != except && !start->is_dropped)
			return true;
	}
	return false;
}

/* Whether each run that reaches @start has just passed another start, in this turn of any loop. */
static struct error *search__is_continuation(struct search *search, const struct start *start,
					     bool *ret)
{
	const struct block *block = &search->code->blocks[start->block];

	*ret = false;
	for (const struct start *other = search->starts.items; other < start; other++)
		*ret |= other->block == start->block && !other->is_dropped;
	if (*ret || start->block == search->code->entry_block || !block->nr_preds)
		return NULL;
	search__restart(search);
	TRY(search__visit(search, block->preds, block->nr_preds));
	while (search->pending.len) {
		uint32_t number = search->pending.items[--search->pending.len];

		block = &search->code->blocks[number];
		if (search__has_other_start(search, number, start))
			continue;
		if (number == start->block || number == search->code->entry_block ||
		    !block->nr_preds)
			return NULL;
		TRY(search__visit(search, block->preds, block->nr_preds));
	}
	*ret = true;
	return NULL;
}

/* Whether the rest of the start's block holds a landmark or a branch of the region. */
static struct error *start__is_firm(const struct start *start, bool *ret)
{
	const struct code *code = start->place.body->code;
	const struct insn *last = block__last(code, &code->blocks[start->block]);

	*ret = false;
	for (const struct insn *insn = start->place.insn; insn <= last && !*ret; insn++) {
		struct landmark landmark;

		TRY(place__landmark(&start->place, insn, &landmark));
		*ret = landmark.insn && landmark.is_inside;
		if (insn->flow != FLOW_NEXT && insn->flow != FLOW_JUMP && !insn__is_call(insn))
			TRY(place__owns(&start->place, insn, ret));
	}
	return NULL;
}

static bool search__goes_forward(const struct search *search, uint32_t from, uint32_t to)
{
	const uint32_t *order = search->region->body->dominators.order;

	return order[from] < order[to];
}

/* Marks the blocks that reach @number without going round a loop. */
static struct error *search__mark_ancestors(struct search *search, uint32_t number, bool *marked)
{
	search->pending.len = 0;
	TRY(vec__push(&search->pending, number));
	while (search->pending.len) {
		const struct block *block;

		number = search->pending.items[--search->pending.len];
		block = &search->code->blocks[number];
		array__for_each(edge, block->preds, marked[number] ? 0 : block->nr_preds) {
			if (search__goes_forward(search, edge->block, number))
				TRY(vec__push(&search->pending, edge->block));
		}
		marked[number] = true;
	}
	return NULL;
}

/* Instructions without effect that lie apart from the real start may run when it does not. */
static struct error *search__drop_hoisted(struct search *search)
{
	SCOPED(heap) bool *leads_to_firm = calloc(search->code->nr_blocks, sizeof(bool));
	SCOPED(vec) VEC(struct start *) loose = {};
	bool has_firm = false;

	TRY_ALLOC(leads_to_firm);
	TRY(body__find_dominators(search->region->body));
	vec__for_each(start, &search->starts) {
		const struct block *block = &search->code->blocks[start->block];
		bool is_firm;

		if (start->is_dropped)
			continue;
		TRY(start__is_firm(start, &is_firm));
		has_firm |= is_firm;
		if (!is_firm)
			TRY(vec__push(&loose, start));
		array__for_each(edge, block->preds, is_firm ? block->nr_preds : 0) {
			if (search__goes_forward(search, edge->block, start->block))
				TRY(search__mark_ancestors(search, edge->block, leads_to_firm));
		}
	}
	/* A whole call can come down to such instructions on one path, but hardly a line. */
	vec__for_each(start, &loose)
		(*start)->is_dropped = (*start)->place.role == ROLE_LINE ?
					       has_firm :
					       leads_to_firm[(*start)->block];
	return NULL;
}

/* The latest go first, so that of two starts in one loop the earlier stays. */
static struct error *search__drop_continuations(struct search *search)
{
	SCOPED(heap) bool *judged = calloc(search->starts.len, sizeof(*judged));
	const uint32_t *order;

	TRY_ALLOC(judged);
	TRY(body__find_dominators(search->region->body));
	order = search->region->body->dominators.order;
	for (size_t round = 0; round < search->starts.len; round++) {
		struct start *latest = NULL;

		vec__for_each(start, &search->starts) {
			if (!judged[start - search->starts.items] &&
			    (!latest || order[start->block] >= order[latest->block]))
				latest = start;
		}
		judged[latest - search->starts.items] = true;
		if (!latest->is_dropped)
			TRY(search__is_continuation(search, latest, &latest->is_dropped));
	}
	return NULL;
}

struct error *region__find_entries(const struct region *region, const bool *starts,
				   struct place_list *list)
{
	SCOPED(search) struct search search = { .region = region, .code = region->body->code };
	const struct code *code = search.code;
	size_t first = list->len;

	TRY_ALLOC(search.marks = arena__array(&search.arena, struct block_marks, code->nr_blocks));
	TRY_ALLOC(search.seen = arena__array(&search.arena, bool, code->nr_blocks));
	for (uint32_t block = 0; block < code->nr_blocks; block++) {
		if (starts[block])
			TRY(search__add_starts(&search, block));
	}
	vec__for_each(start, &search.starts) {
		if (start->counts && start->all_pass && !start->is_dropped && !start->place.reason)
			TRY(search__absorb(&search, start));
	}
	if (search.starts.len > 1 && !code->incomplete) {
		if (region->model.is_blurred)
			TRY(search__drop_hoisted(&search));
		if (region->is_interleaved)
			TRY(search__drop_continuations(&search));
	}
	vec__for_each(start, &search.starts) {
		if (code->incomplete && (search.starts.len > 1 || start->counts))
			TRY_ALLOC(
				start->place.caveat = arena__printf(
					&region->body->image->arena,
					"the flow graph is incomplete (%s), so one event may give several hits or none",
					code->incomplete));
		if (start->is_dropped)
			continue;
		if (start->counts && !start->place.reason)
			TRY(place__split_over_edges(&start->place, start->counts, start->reason,
						    list));
		else
			TRY(vec__push(list, start->place));
	}
	return region->model.is_blurred ? rounds__add(list, first) : NULL;
}
