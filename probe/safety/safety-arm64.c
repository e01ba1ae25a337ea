#include "probe/safety/safety-arm64.h"

#include "dso/symbols/symtab.h"
#include "flow/kernel-tables.h"

/* How far the kernel looks back for the start of an atomic sequence. */
#define ATOMIC_LOOK_BACK 128

static struct error *is_listed(struct dso *dso, enum kernel_table table, const struct insn *insn,
			       bool *ret)
{
	return kernel_table__lists(dso, table,
				   (struct addr_range){ insn->addr, { insn->addr.v + 1 } }, ret);
}

/* The call takes the place of the second nop, after any bti; or it is a call of _mcount. */
static struct error *is_ftrace_call(const struct code *code, const struct insn *insn, bool *ret)
{
	*ret = false;
	if (insn->flow == FLOW_CALL)
		return is_listed(code->dso, TABLE_FTRACE, insn, ret);
	if (!insn->is_nop || insn == code->insns || !insn[-1].is_nop)
		return NULL;
	TRY(is_listed(code->dso, TABLE_FTRACE, insn - 1, ret));
	if (!*ret && insn - 1 > code->insns && insn[-2].is_landing)
		TRY(is_listed(code->dso, TABLE_FTRACE, insn - 2, ret));
	return NULL;
}

static struct error *find_alternatives(struct dso *dso, const struct insn *insn,
				       struct kernel_record_list *list)
{
	struct addr_range before = { { insn->addr.v - MIN(insn->addr.v, UINT8_MAX) },
				     { insn->addr.v + 1 } };
	size_t kept = 0;

	TRY(kernel_table__find(dso, TABLE_ALTERNATIVES, before, list));
	vec__for_each(record, list) {
		if (insn->addr.v - record->addr.v < record->size)
			list->items[kept++] = *record;
	}
	list->len = kept;
	return NULL;
}

/* The kernel goes by address, up to the first store that looks exclusive. */
static struct error *follows_acquire(const struct code *code, const struct insn *insn, bool *ret)
{
	*ret = false;
	for (const struct insn *earlier = insn; earlier-- > code->insns && !*ret;) {
		SCOPED(vec) struct kernel_record_list alternatives = {};

		if (insn->addr.v - earlier->addr.v > ATOMIC_LOOK_BACK)
			break;
		*ret = earlier->atomic == ATOMIC_LOAD_EXCLUSIVE ||
		       earlier->atomic == ATOMIC_LIKE_LOAD;
		if (*ret || !earlier->atomic)
			continue;
		TRY(find_alternatives(code->dso, earlier, &alternatives));
		if (!alternatives.len)
			break;
		/* On some machines neither this store nor its load is there. */
		while (earlier > code->insns && earlier->addr.v > alternatives.items->addr.v)
			earlier--;
	}
	return NULL;
}

/* Nearly all callbacks write nops. What the others write, the file does not say. */
static struct error *is_rewritten_freely(struct dso *dso, const struct insn *insn, bool *ret)
{
	SCOPED(vec) struct kernel_record_list alternatives = {};

	*ret = false;
	TRY(find_alternatives(dso, insn, &alternatives));
	vec__for_each(record, &alternatives) {
		struct symbol callback;

		if (!record->has_callback)
			continue;
		TRY(dso__symbol_at(dso, record->target, &callback));
		*ret |= !callback.name || strcmp(callback.name, "alt_cb_patch_nops") != 0;
	}
	return NULL;
}

struct error *safety__check_arm64_kprobe(const struct code *code, const struct insn *insn,
					 enum refusal *ret)
{
	bool may_fault, is_call, is_after_acquire, is_rewritten;

	TRY(is_listed(code->dso, TABLE_FIXUPS, insn, &may_fault));
	TRY(is_ftrace_call(code, insn, &is_call));
	TRY(follows_acquire(code, insn, &is_after_acquire));
	TRY(is_rewritten_freely(code->dso, insn, &is_rewritten));
	if (may_fault)
		*ret = REFUSAL_FIXUP;
	else if (is_call)
		*ret = REFUSAL_FTRACE_CALL;
	else if (is_after_acquire)
		*ret = REFUSAL_AFTER_ACQUIRE;
	else if (is_rewritten)
		*ret = REFUSAL_ALTERNATIVE;
	return NULL;
}
