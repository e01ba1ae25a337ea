#include "flow/callee.h"

#include <ctype.h>
#include <fnmatch.h>

#include "dso/symbols/pointers.h"
#include "dso/symbols/symtab.h"
#include "flow/cache.h"
#include "flow/code.h"
#include "lib/path.h"

#define MAX_CALL_DEPTH 8

/* These lists matter where the code cannot tell: it is elsewhere, or leaves by an odd way. */
static const char *const kernel_dead_ends[] = {
	"__fortify_panic",
	"__module_put_and_kthread_exit",
	"__reiserfs_panic",
	"__stack_chk_fail",
	"__ubsan_handle_builtin_unreachable",
	"__kunit_abort",
	"cpu_startup_entry",
	"do_exit",
	"do_group_exit",
	"do_task_dead",
	"fortify_panic",
	"kthread_complete_and_exit",
	"kthread_exit",
	"kunit_try_catch_throw",
	"machine_real_restart",
	"make_task_dead",
	"nmi_panic_self_stop",
	"panic",
	"rewind_stack_and_make_dead",
	"stop_this_cpu",
	"usercopy_abort",
	NULL,
};

static const char *const runtime_dead_ends[] = {
	"_Exit",
	"_Unwind_Resume",
	"_ZSt*__glibcxx_assert_fail*",
	"_ZSt*__throw_*",
	"_ZSt17rethrow_exception*",
	"_ZSt9terminatev",
	"_ZNSt3__1*__throw_*",
	"_ZN4core9panicking*",
	"__assert",
	"__assert_fail",
	"__assert_perror_fail",
	"__chk_fail",
	"__cxa_bad_cast",
	"__cxa_bad_typeid",
	"__cxa_call_terminate",
	"__cxa_call_unexpected",
	"__cxa_rethrow",
	"__cxa_throw",
	"__cxa_throw_bad_array_new_length",
	"__fortify_fail",
	"__libc_fatal",
	"__libc_start_main",
	"__longjmp",
	"__longjmp_chk",
	"____longjmp_chk",
	"__pthread_unwind_next",
	"__stack_chk_fail",
	"__ubsan_handle_*_abort",
	"__asan_report_*[0-9n]",
	"_exit",
	"_longjmp",
	"runtime.gopanic",
	"runtime.throw",
	"runtime.fatal",
	"runtime.Goexit",
	NULL,
};

/* A program may have functions of its own by these names. */
static const char *const imported_dead_ends[] = {
	"abort",      "err",	    "errx",	 "exit", "longjmp", "pthread_exit",
	"quick_exit", "siglongjmp", "thrd_exit", "verr", "verrx",   NULL,
};

static const char *const returning_twice[] = {
	"setjmp", "_setjmp", "sigsetjmp", "__sigsetjmp", "getcontext", NULL,
};

static bool is_listed(const char *name, const char *const *globs)
{
	for (; *globs; globs++) {
		/* Two letters rule out nearly all, and cost far less than a match. */
		if (name[0] == (*globs)[0] && name[1] == (*globs)[1] &&
		    fnmatch(*globs, name, 0) == 0)
			return true;
	}
	return false;
}

size_t cold_part__stem(const char *name)
{
	const char *suffix = strstr(name, ".cold");

	if (!suffix || suffix[strlen(".cold") + strspn(suffix + strlen(".cold"), ".0123456789")])
		return 0;
	return suffix - name;
}

bool cold_part__belongs_to(const char *name, const char *function)
{
	size_t stem = cold_part__stem(name);

	return stem && strlen(function) == stem && strncmp(name, function, stem) == 0;
}

/* "__x86_indirect_thunk_rax", "__llvm_retpoline_r11". */
static uint8_t thunk_register(const struct arch *arch, const char *name)
{
	const struct arch_reg *reg;
	const char *last;

	if (!starts_with(name, "__x86_indirect_") && !starts_with(name, "__llvm_retpoline_"))
		return NO_REG;
	last = strrchr(name, '_') + 1;
	/* The first entry shares its address with the whole array. */
	if (strcmp(last, "array") == 0)
		return arch->return_reg;
	reg = arch__reg_by_name(
		arch, last[0] == 'r' && !isdigit((unsigned char)last[1]) ? last + 1 : last);
	return reg ? reg->number : NO_REG;
}

static void classify(const struct dso *dso, struct callee *callee)
{
	const char *name = callee->name;
	bool is_import = callee->range.start.v == callee->range.end.v;

	if (dso__kind(dso) != DSO_USER) {
		/* A static call's trampoline gets a new target at run time. */
		if (starts_with(name, "__SCT__"))
			callee->returning = RETURNING_MAYBE;
		else if (is_listed(name, kernel_dead_ends))
			callee->returning = RETURNING_NEVER;
	} else if (is_listed(name, runtime_dead_ends) ||
		   (is_import && is_listed(name, imported_dead_ends))) {
		callee->returning = RETURNING_NEVER;
	} else if (is_listed(name, returning_twice)) {
		callee->kind = CALLEE_RETURNS_TWICE;
	}
	callee->reg = thunk_register(dso__arch(dso), name);
	if (callee->reg != NO_REG)
		callee->kind = CALLEE_INDIRECT_THUNK;
	else if (strcmp(name, "__x86_return_thunk") == 0)
		callee->kind = CALLEE_RETURN_THUNK;
}

/* Assembly declares entry points inside larger symbols, as the kernel does for its retpolines. */
static struct error *innermost_symbol(struct dso *dso, struct elf_addr addr, struct symbol *ret)
{
	SCOPED(vec) struct symbol_list entries = {};

	TRY(dso__symbol_at(dso, addr, ret));
	if (ret->name && ret->addr.v != addr.v)
		TRY(dso__symbols_starting_at(dso, addr, &entries));
	vec__for_each(entry, &entries) {
		if (entry->is_global)
			*ret = *entry;
	}
	return NULL;
}

static struct error *describe_code(struct dso *dso, struct elf_addr addr, struct callee *callee)
{
	struct frame_info frame = {};
	struct symbol symbol;

	TRY(innermost_symbol(dso, addr, &symbol));
	if (symbol.name) {
		callee->name = symbol.name;
		if (symbol.kind == SYMBOL_UNDEFINED)
			return NULL;
		callee->range = (struct addr_range){ symbol.addr, { symbol.addr.v + symbol.size } };
	}
	if ((!symbol.name || !symbol.size) && dso__kind(dso) == DSO_USER)
		TRY(dso__frame_at(dso, addr, &frame));
	if (frame.range.end.v)
		callee->range = frame.range;
	callee->is_nameless_part = !symbol.name && frame.starts_in_frame;
	if (callee->range.start.v != addr.v) {
		callee->kind = CALLEE_UNKNOWN;
		callee->returning = RETURNING_MAYBE;
	}
	return NULL;
}

static struct error *describe_slot(struct dso *dso, struct elf_addr slot, struct callee *callee)
{
	struct pointer pointer;

	TRY(dso__pointer_at(dso, slot, &pointer));
	if (pointer.target.v)
		TRY(describe_code(dso, pointer.target, callee));
	if (pointer.import)
		callee->name = pointer.import;
	return NULL;
}

/* Slots and code share the cache, as no address is both. */
static struct error *look_up(struct dso *dso, struct elf_addr addr, bool is_slot,
			     struct callee **ret)
{
	struct elf_addr slot = is_slot ? addr : (struct elf_addr){};
	struct code_cache *cache;
	struct callee *callee;

	TRY(code_cache__of(dso, &cache));
	*ret = hashmap__get(&cache->callees, addr.v);
	if (*ret)
		return NULL;
	TRY_ALLOC(callee = arena__new(&cache->arena, struct callee));
	callee->name = "";
	if (!is_slot && dso__kind(dso) == DSO_USER)
		TRY(dso__plt_slot(dso, addr, &slot));
	TRY(slot.v ? describe_slot(dso, slot, callee) : describe_code(dso, addr, callee));
	if (callee->kind != CALLEE_UNKNOWN)
		classify(dso, callee);
	*ret = callee;
	return hashmap__set(&cache->callees, addr.v, callee);
}

struct error *callee__at(struct dso *dso, struct elf_addr addr, struct callee **ret)
{
	return look_up(dso, addr, false, ret);
}

struct error *callee__of_call(struct dso *dso, const struct insn *insn, struct callee **ret)
{
	const struct dso_section *section;
	struct operation op;
	struct elf_addr slot;

	if (insn->flow == FLOW_CALL)
		return callee__at(dso, insn->target, ret);
	*ret = NULL;
	if (dso__kind(dso) != DSO_USER)
		return NULL;
	TRY(insn__operation(dso, insn, &op));
	if (!operand__is_fixed_memory(&op.left))
		return NULL;
	/* Any other pointer is a variable, which the program can change. */
	slot.v = op.left.value;
	section = dso__section_at(dso, slot);
	return section && starts_with(section->name, ".got") ? look_up(dso, slot, true, ret) : NULL;
}

/* The kernel patches a static call to go where the first word of its key points. */
static struct error *static_call__target(struct dso *dso, const char *trampoline,
					 struct operand *ret)
{
	SCOPED(vec) struct symbol_list keys = {};
	SCOPED(heap) char *name = strdup(trampoline);

	TRY_ALLOC(name);
	name[strlen("__SC")] = 'K';
	TRY(dso__symbols_named(dso, name, &keys));
	if (keys.len == 1)
		*ret = (struct operand){ OPERAND_MEMORY, sizeof(uint64_t), NO_REG, NO_REG,
					 .value = keys.items->addr.v };
	return NULL;
}

struct error *insn__indirect_target(struct dso *dso, const struct insn *insn, struct operand *ret)
{
	struct callee *callee;
	struct operation op;

	*ret = (struct operand){};
	if (insn->flow == FLOW_CALL_INDIRECT || insn->flow == FLOW_JUMP_INDIRECT) {
		TRY(insn__operation(dso, insn, &op));
		*ret = op.left;
	} else if (insn->flow != FLOW_NEXT && insn->target.v) {
		TRY(callee__at(dso, insn->target, &callee));
		if (callee->kind == CALLEE_INDIRECT_THUNK)
			*ret = (struct operand){ OPERAND_REG, sizeof(uint64_t),
						 .reg = callee->reg };
		else if (starts_with(callee->name, "__SCT__"))
			return static_call__target(dso, callee->name, ret);
	}
	return NULL;
}

static struct error *decide(struct dso *dso, struct callee *callee, unsigned int depth);

struct search {
	struct dso *dso;
	const struct callee *function;
	unsigned int depth;
	struct addr_range cold; /* the function's cold part, once a jump to it is seen */
	bool has_way_out;
};

static struct error *follow_jump(struct search *search, struct elf_addr target)
{
	struct callee *next;

	if (addr_range__contains(search->function->range, target) ||
	    addr_range__contains(search->cold, target))
		return NULL;
	TRY(callee__at(search->dso, target, &next));
	if (!search->cold.end.v &&
	    (next->is_nameless_part || cold_part__belongs_to(next->name, search->function->name))) {
		search->cold = next->range;
		return NULL;
	}
	TRY(decide(search->dso, next, search->depth + 1));
	search->has_way_out = next->returning != RETURNING_NEVER;
	return NULL;
}

/* Compilers emit no return that cannot be reached, so this needs no flow graph. */
static struct error *find_way_out(struct search *search, struct addr_range range)
{
	const struct arch *arch = dso__arch(search->dso);
	enum insn_flow last = FLOW_NEXT;
	struct bytes bytes;
	struct insn insn;

	TRY(dso__read(search->dso, range.start, range.end.v - range.start.v, &bytes));
	for (size_t at = 0; at < bytes.size && !search->has_way_out; at += insn.size) {
		if (!arch->decode(bytes__from(bytes, at), (struct elf_addr){ range.start.v + at },
				  &insn) ||
		    insn.flow == FLOW_RETURN || insn.flow == FLOW_JUMP_INDIRECT) {
			search->has_way_out = true;
			return NULL;
		}
		if (insn.flow == FLOW_JUMP || insn.flow == FLOW_BRANCH)
			TRY(follow_jump(search, insn.target));
		if (!insn.is_nop)
			last = insn.flow;
	}
	/* Assembly may run on into the next function. */
	search->has_way_out |= last == FLOW_NEXT || last == FLOW_BRANCH;
	return NULL;
}

static struct error *decide(struct dso *dso, struct callee *callee, unsigned int depth)
{
	struct search search = { .dso = dso, .function = callee, .depth = depth };

	if (callee->returning != RETURNING_UNDECIDED || depth > MAX_CALL_DEPTH)
		return NULL;
	/* This is also the answer to a chain of tail calls that comes back here. */
	callee->returning = RETURNING_MAYBE;
	if (callee->kind != CALLEE_FUNCTION || callee->range.start.v == callee->range.end.v)
		return NULL;
	TRY(find_way_out(&search, callee->range));
	if (!search.has_way_out && search.cold.end.v)
		TRY(find_way_out(&search, search.cold));
	if (!search.has_way_out)
		callee->returning = RETURNING_NEVER;
	return NULL;
}

struct error *callee__never_returns(struct dso *dso, struct callee *callee, bool *ret)
{
	TRY(decide(dso, callee, 0));
	*ret = callee->returning == RETURNING_NEVER;
	return NULL;
}

bool symbol_continues_call(const char *name)
{
	return strstr(name, ".part.") || ends_with(name, ".actor") || ends_with(name, ".resume") ||
	       ends_with(name, ".destroy") || ends_with(name, ".cleanup");
}
