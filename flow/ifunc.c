#include "flow/ifunc.h"

#include "dso/symbols/pointers.h"
#include "flow/callee.h"
#include "flow/code.h"
#include "flow/pages.h"

/* Without optimisation, a resolver leaves the choice to a helper. */
#define MAX_HELPER_DEPTH 2
#define MAX_TABLE_ENTRIES 64

struct ifunc_search {
	struct dso *dso;
	struct addr_list *list;
	size_t first; /* the items before it are the caller's */
	struct addr_list visited;
};

static bool is_among(const struct addr_list *list, size_t first, struct elf_addr addr)
{
	for (size_t i = first; i < list->len; i++) {
		if (list->items[i].v == addr.v)
			return true;
	}
	return false;
}

static struct error *offer(struct ifunc_search *search, struct elf_addr addr, bool *is_function)
{
	const struct dso_section *section = dso__section_at(search->dso, addr);
	struct callee *callee;

	*is_function = false;
	if (!section || !section->is_code)
		return NULL;
	TRY(callee__at(search->dso, addr, &callee));
	*is_function = callee->kind == CALLEE_FUNCTION && callee->range.start.v;
	if (!*is_function || is_among(search->list, search->first, callee->range.start))
		return NULL;
	return vec__push(search->list, callee->range.start);
}

static struct error *offer_operand(struct ifunc_search *search, const struct operation *op)
{
	bool is_address = op->kind == OPERATION_ADDRESS || op->left.kind == OPERAND_CONST;
	bool is_single = !is_address && operand__is_fixed_memory(&op->left), is_function = false;
	struct elf_addr addr = { op->left.value };

	/* In position-independent code, only an operand relative to the code is an address. */
	if (!operand__is_fixed_memory(&op->left) && !dso__has_fixed_addresses(search->dso))
		return NULL;
	if (is_address)
		TRY(offer(search, addr, &is_function));
	if (is_function)
		return NULL;
	/* A GOT slot, or a table of functions. */
	for (size_t i = 0; i < (is_single ? 1 : MAX_TABLE_ENTRIES);
	     i++, addr.v += sizeof(uint64_t)) {
		struct pointer pointer;

		TRY(dso__pointer_at(search->dso, addr, &pointer));
		TRY(offer(search, pointer.target, &is_function));
		if (!is_function)
			break;
	}
	return NULL;
}

static struct error *scan(struct ifunc_search *search, struct elf_addr function, unsigned int depth)
{
	SCOPED(code) struct code *code = NULL;
	size_t nr_before = search->list->len;
	struct pages pages = {};

	if (is_among(&search->visited, 0, function))
		return NULL;
	TRY(vec__push(&search->visited, function));
	TRY(code__new_at(search->dso, function, &code));
	array__for_each(insn, code->insns, code->nr_insns) {
		struct operation op;

		TRY(insn__operation(search->dso, insn, &op));
		op = pages__fold(&pages, &op);
		if (op.kind == OPERATION_ADDRESS || op.kind == OPERATION_MOVE)
			TRY(offer_operand(search, &op));
	}
	if (search->list->len > nr_before || depth == MAX_HELPER_DEPTH)
		return NULL;
	array__for_each(insn, code->insns, code->nr_insns) {
		struct callee *helper;

		if (!insn->target.v || code__insn_at(code, insn->target))
			continue;
		TRY(callee__at(search->dso, insn->target, &helper));
		if (addr_range__contains(helper->range, insn->target))
			TRY(scan(search, insn->target, depth + 1));
	}
	return NULL;
}

struct error *code__ifunc_targets(struct dso *dso, struct elf_addr resolver, struct addr_list *list)
{
	struct ifunc_search search = { .dso = dso, .list = list, .first = list->len };
	struct error *err = scan(&search, resolver, 0);

	vec__cleanup(&search.visited);
	return err;
}
