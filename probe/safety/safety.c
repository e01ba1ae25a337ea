#include "probe/safety/safety.h"

#include <elf.h>

#include "dso/symbols/symtab.h"
#include "flow/kernel-tables.h"
#include "lib/path.h"
#include "probe/safety/safety-arm64.h"

static struct addr_range range_of(const struct symbol *symbol)
{
	return (struct addr_range){ symbol->addr, { symbol->addr.v + symbol->size } };
}

static struct addr_range bytes_of(const struct insn *insn)
{
	return (struct addr_range){ insn->addr, { insn->addr.v + insn->size } };
}

static struct error *check_section(struct dso *dso, struct elf_addr addr, enum refusal *ret)
{
	const struct dso_section *section = dso__section_at(dso, addr);
	const char *name = section ? section->name : "";
	bool will_run;

	if (dso__kind(dso) == DSO_MODULE ? !starts_with(name, ".init") : strcmp(name, ".text") == 0)
		return NULL;
	TRY(dso__awaits_loading(dso, &will_run));
	if (!will_run)
		*ret = REFUSAL_INIT_TEXT;
	return NULL;
}

/* The kernel judges "f.cold" or "f.isra.0" also by the first function called "f". */
static struct error *find_stem(struct dso *dso, const struct symbol *symbol, struct addr_range *ret)
{
	SCOPED(vec) struct symbol_list namesakes = {};
	SCOPED(heap) char *stem = NULL;

	*ret = (struct addr_range){};
	if (!strchr(symbol->name, '.'))
		return NULL;
	TRY_ALLOC(stem = strndup(symbol->name, strcspn(symbol->name, ".")));
	TRY(dso__symbols_named(dso, stem, &namesakes));
	vec__for_each(namesake, &namesakes) {
		if (!ret->end.v || namesake->addr.v < ret->start.v)
			*ret = range_of(namesake);
	}
	return NULL;
}

static struct error *lists_function(struct dso *dso, enum kernel_table table,
				    const struct symbol *symbol, struct addr_range stem, bool *ret)
{
	TRY(kernel_table__lists(dso, table, range_of(symbol), ret));
	return *ret ? NULL : kernel_table__lists(dso, table, stem, ret);
}

static struct error *check_function(struct dso *dso, struct elf_addr addr, enum refusal *ret)
{
	bool is_unprobed, stem_is_unprobed = false, is_blacklisted, is_traced, lacks_ftrace = false;
	struct addr_range stem;
	struct symbol symbol;

	TRY(kernel__is_unprobed_text(dso, addr, &is_unprobed));
	TRY(dso__symbol_at(dso, addr, &symbol));
	if (is_unprobed || !symbol.name) {
		*ret = is_unprobed ? REFUSAL_NOINSTR : REFUSAL_NOTRACE;
		return NULL;
	}
	TRY(find_stem(dso, &symbol, &stem));
	if (stem.end.v)
		TRY(kernel__is_unprobed_text(dso, stem.start, &stem_is_unprobed));
	TRY(lists_function(dso, TABLE_BLACKLIST, &symbol, stem, &is_blacklisted));
	TRY(lists_function(dso, TABLE_FTRACE, &symbol, stem, &is_traced));
	/* A kernel built without ftrace has no such rule. */
	if (dso__kind(dso) == DSO_KERNEL)
		TRY(kernel_table__is_empty(dso, TABLE_FTRACE, &lacks_ftrace));
	if (is_blacklisted || stem_is_unprobed)
		*ret = REFUSAL_BLACKLISTED;
	else if (!is_traced && !lacks_ftrace)
		*ret = REFUSAL_NOTRACE;
	return NULL;
}

static struct error *check_reserved(struct dso *dso, const struct insn *insn, enum refusal *ret)
{
	static const struct {
		enum kernel_table table;
		enum refusal refusal;
	} reserved[] = {
		{ TABLE_JUMP_LABELS, REFUSAL_JUMP_LABEL },
		{ TABLE_STATIC_CALLS, REFUSAL_STATIC_CALL },
		{ TABLE_BUGS, REFUSAL_BUG },
	};

	array__for_each(rule, reserved, ARRAY_SIZE(reserved)) {
		bool is_listed;

		TRY(kernel_table__lists(dso, rule->table, bytes_of(insn), &is_listed));
		if (is_listed)
			*ret = rule->refusal;
	}
	return NULL;
}

/* A paravirt call is indirect only in the file: every boot makes it direct, or inlines it. */
static bool is_paravirt_call(const struct insn *insn)
{
	return insn->flow == FLOW_CALL_INDIRECT;
}

/* Which form of the code runs depends on the machine, so each must take the probe. */
static struct error *check_patched_forms(struct dso *dso, const struct insn *insn,
					 enum refusal *ret)
{
	struct addr_range before = { { insn->addr.v - MIN(insn->addr.v, UINT8_MAX) },
				     { insn->addr.v + 1 } };
	SCOPED(vec) struct kernel_record_list records = {};
	bool is_patched;

	TRY(kernel_table__lists(dso, TABLE_PARAVIRT, bytes_of(insn), &is_patched));
	TRY(kernel_table__find(dso, TABLE_ALTERNATIVES, before, &records));
	vec__for_each(record, &records) {
		struct insn other;
		struct bytes bytes;

		if (record->addr.v != insn->addr.v) {
			if (insn->addr.v - record->addr.v < record->size)
				*ret = REFUSAL_ALTERNATIVE;
			continue;
		}
		is_patched = true;
		TRY(dso__read(dso, record->target, record->target_size, &bytes));
		if (bytes.size && (!dso__arch(dso)->decode(bytes, record->target, &other) ||
				   (other.kprobe && !is_paravirt_call(&other))))
			*ret = REFUSAL_ALTERNATIVE;
	}
	if (!*ret && !(is_patched && is_paravirt_call(insn)))
		*ret = is_patched && insn->kprobe ? REFUSAL_ALTERNATIVE : insn->kprobe;
	return NULL;
}

/* kCFI reads the type that a call expects from these two instructions before its trap. */
static struct error *check_cfi(struct dso *dso, const struct insn *insn, enum refusal *ret)
{
	static const uint64_t distances[] = { 12, 6 };

	array__for_each(distance, distances, ARRAY_SIZE(distances)) {
		uint64_t trap = insn->addr.v + *distance;
		bool is_listed;

		TRY(kernel_table__lists(dso, TABLE_CFI_TRAPS,
					(struct addr_range){ { trap }, { trap + 1 } }, &is_listed));
		if (is_listed)
			*ret = REFUSAL_CFI_CHECK;
	}
	return NULL;
}

static bool is_at_entry(const struct code *code, const struct insn *insn)
{
	const struct insn *entry = code__insn_at(code, code->entry);

	return (insn == entry || (entry->is_landing && insn == entry + 1)) &&
	       !code__block_of(code, entry)->nr_preds &&
	       code__block_of(code, insn) == code__block_of(code, entry);
}

/*
 * Whether data may lie below the stack pointer, where a call would overwrite it. Only a function
 * that calls nothing can hide that behind a frame pointer; a profiler's call at the entry aside.
 */
static bool may_use_red_zone(const struct code *code)
{
	bool calls = false, copies_sp = false;

	array__for_each(insn, code->insns, code->nr_insns) {
		if (insn->reaches_below_sp)
			return true;
		calls |= insn__is_call(insn) && !is_at_entry(code, insn);
		copies_sp |= insn->copies_sp;
	}
	return copies_sp && !calls;
}

/* A plan may run on any kernel, so it must also suit those that turn a nop into a call. */
static struct error *check_uprobe(const struct code *code, const struct insn *insn,
				  enum refusal *ret)
{
	struct symbol around;

	*ret = insn->uprobe;
	if (!insn->may_become_call)
		return NULL;
	TRY(dso__symbol_at(code->dso, code->entry, &around));
	/* From a label inside a function, the code is only a part, and its entry is none. */
	if ((around.name && around.addr.v != code->entry.v) ||
	    (!is_at_entry(code, insn) && may_use_red_zone(code)))
		*ret = REFUSAL_RED_ZONE;
	return NULL;
}

struct error *safety__check(const struct code *code, const struct insn *insn, enum refusal *ret)
{
	enum refusal refusal = REFUSAL_NONE;
	struct dso *dso = code->dso;

	if (dso__kind(dso) == DSO_USER)
		return check_uprobe(code, insn, ret);
	TRY(check_section(dso, insn->addr, &refusal));
	if (!refusal)
		TRY(check_function(dso, insn->addr, &refusal));
	if (!refusal)
		TRY(check_reserved(dso, insn, &refusal));
	if (!refusal && dso__arch(dso)->elf_machine == EM_X86_64)
		TRY(check_cfi(dso, insn, &refusal));
	if (!refusal)
		TRY(check_patched_forms(dso, insn, &refusal));
	if (!refusal && dso__arch(dso)->elf_machine == EM_AARCH64)
		TRY(safety__check_arm64_kprobe(code, insn, &refusal));
	*ret = refusal;
	return NULL;
}
