#include "probe/report/direct-calls.h"

#include "dso/symbols/symtab.h"
#include "flow/callee.h"
#include "probe/report/copy-search.h"

struct call_scan {
	struct dso *dso;
	struct hashmap by_start;
	struct direct_calls *list;
};

static void call_scan__cleanup(struct call_scan *scan)
{
	hashmap__cleanup(&scan->by_start);
}

/* A library calls the functions that it exports through its own PLT or GOT. */
static struct error *call_scan__resolve(const struct call_scan *scan, const struct insn *insn,
					const struct copy **ret)
{
	bool is_direct = insn->flow != FLOW_CALL_INDIRECT && insn->flow != FLOW_JUMP_INDIRECT;
	const struct dso_section *section;
	struct callee *callee = NULL;

	*ret = is_direct ? hashmap__get(&scan->by_start, insn->target.v) : NULL;
	if (*ret || dso__kind(scan->dso) != DSO_USER)
		return NULL;
	section = is_direct ? dso__section_at(scan->dso, insn->target) : NULL;
	if (!is_direct)
		TRY(callee__of_call(scan->dso, insn, &callee));
	else if (section && strstr(section->name, "plt"))
		TRY(callee__at(scan->dso, insn->target, &callee));
	if (callee && callee->range.end.v)
		*ret = hashmap__get(&scan->by_start, callee->range.start.v);
	return NULL;
}

static struct error *call_scan__function(struct call_scan *scan, const struct symbol *symbol)
{
	const struct arch *arch = dso__arch(scan->dso);
	struct bytes bytes;
	struct insn insn;

	TRY(dso__read(scan->dso, symbol->addr, symbol->size, &bytes));
	for (size_t at = 0; at < bytes.size; at += insn.size) {
		struct direct_call call = { .addr = { symbol->addr.v + at } };

		if (!arch->decode(bytes__from(bytes, at), call.addr, &insn))
			break;
		if (insn.flow == FLOW_NEXT || insn.flow == FLOW_RETURN || insn.flow == FLOW_TRAP)
			continue;
		TRY(call_scan__resolve(scan, &insn, &call.callee));
		/* A jump to a function's own start is a loop. */
		if (call.callee && (insn__is_call(&insn) || call.callee->start.v != symbol->addr.v))
			TRY(vec__push(scan->list, call));
	}
	return NULL;
}

static int compare_symbols(const void *left, const void *right)
{
	const struct symbol *a = left, *b = right;

	return COMPARE(a->addr.v, b->addr.v) ?: COMPARE(b->size, a->size);
}

struct error *direct_calls__find(struct dso *dso, const struct found_copies *copies,
				 struct direct_calls *list)
{
	SCOPED(call_scan) struct call_scan scan = { .dso = dso, .list = list };
	SCOPED(vec) struct symbol_list functions = {};
	uint64_t scanned_to = 0;

	vec__for_each(copy, copies) {
		if (!copy__is_inlined(copy) && body__is_live(copy->body))
			TRY(hashmap__set(&scan.by_start, copy->start.v, copy));
	}
	if (!scan.by_start.len)
		return NULL;
	TRY(dso__functions_matching(dso, "*", &functions));
	vec__sort(&functions, compare_symbols);
	vec__for_each(symbol, &functions) {
		if (symbol->addr.v < scanned_to)
			continue;
		TRY(call_scan__function(&scan, symbol));
		scanned_to = symbol->addr.v + symbol->size;
	}
	return NULL;
}
