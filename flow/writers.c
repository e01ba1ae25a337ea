#include "flow/writers.h"

#include "flow/loops.h"
#include "lib/graph.h"

/* A search that has passed fewer instructions is not worth remembering. */
#define MIN_KEPT_STEPS 32
#define MAX_KEPT_WRITERS 64
#define MAX_COMPARED 8

struct search {
	const struct code *code;
	unsigned int reg;
	struct writers *found;
	size_t nr_steps;
};

static uint64_t search__key(const struct search *search, const struct insn *insn)
{
	return (uint64_t)(insn - search->code->insns) << 8 | search->reg;
}

/* Takes over the result of an earlier search from @insn, if there was one. */
static struct error *search__recall(struct search *search, const struct insn *insn, bool *ret)
{
	const struct writers *known =
		hashmap__get(&search->code->memory->writers, search__key(search, insn));

	*ret = known;
	if (!known)
		return NULL;
	search->found->has_entry |= known->has_entry;
	vec__for_each(writer, known)
		TRY(vec__push(search->found, *writer));
	return NULL;
}

/* Looks back from before @insn to the start of its block. *@ret: the search ends there. */
static struct error *search__pass_block(struct search *search, const struct block *block,
					const struct insn *insn, bool *ret)
{
	for (*ret = false; !*ret && insn-- > block__first(search->code, block);
	     search->nr_steps++) {
		struct insn_effects effects;

		TRY(code__effects(search->code, insn, &effects));
		*ret = effects.regs_written & REG_BIT(search->reg);
		TRY(*ret ? vec__push(search->found, insn) : search__recall(search, insn, ret));
	}
	return NULL;
}

static struct error *search__remember(const struct search *search, const struct insn *insn)
{
	struct code_memory *memory = search->code->memory;
	struct writers *kept = arena__copy(&memory->arena, search->found, 1, sizeof(*kept));

	TRY_ALLOC(kept);
	TRY_ALLOC(kept->items = arena__copy_vec(&memory->arena, search->found));
	return hashmap__set(&memory->writers, search__key(search, insn), kept);
}

static int compare_insns(const void *left, const void *right)
{
	return COMPARE(*(const struct insn *const *)left, *(const struct insn *const *)right);
}

/* Taking late blocks first brings the ways together again soon. */
static uint32_t node_list__take_late(struct node_list *list)
{
	uint32_t *latest = vec__last(list), taken;

	vec__for_each_from(node, list, list->len - MIN(list->len, MAX_COMPARED))
		latest = *node > *latest ? node : latest;
	taken = *latest;
	*latest = list->items[--list->len];
	return taken;
}

struct error *code__find_writers(const struct code *code, const struct insn *insn, unsigned int reg,
				 struct writers *ret)
{
	const struct block *block = code__block_of(code, insn);
	struct search search = { code, reg, .found = ret };
	const struct insn *narrows = NULL; /* all ways pass it, so it has the same writers */
	SCOPED(vec) struct node_list pending = {};
	SCOPED(hashmap) struct hashmap seen = {};
	bool is_done;

	TRY(search__recall(&search, insn, &is_done));
	if (is_done)
		return NULL;
	for (const struct insn *end = insn;; end = block__last(code, block) + 1) {
		TRY(search__pass_block(&search, block, end, &is_done));
		if (!narrows && !is_done && end != insn && !pending.len && !ret->len &&
		    !ret->has_entry)
			narrows = block__first(code, block);
		ret->has_entry |= !is_done && block == &code->blocks[code->entry_block];
		array__for_each(edge, block->preds, is_done ? 0 : block->nr_preds) {
			if (!hashmap__get(&seen, edge->block))
				TRY(hashmap__set(&seen, edge->block, ret) ?:
					    vec__push(&pending, edge->block));
		}
		if (!pending.len)
			break;
		block = &code->blocks[node_list__take_late(&pending)];
	}
	vec__sort_unique(ret, compare_insns);
	if (search.nr_steps < MIN_KEPT_STEPS || ret->len > MAX_KEPT_WRITERS)
		return NULL;
	return search__remember(&search, insn) ?:
		       narrows		       ? search__remember(&search, narrows) :
						 NULL;
}
