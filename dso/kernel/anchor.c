#include "dso/kernel/anchor.h"

#include <inttypes.h>

#include "dso/kernel/kernel.h"
#include "dso/kernel/module-names.h"
#include "lib/path.h"

/* A whole fetch must fit in 63 characters. */
#define MAX_DATA_NAME 32
/* What older kernels keep of a name. */
#define MAX_CODE_NAME 127
#define STEP 4096
/* No module is as large, but a damaged list of symbols can say that one is. */
#define MAX_DISTANCE (256 << 20)

static bool is_plain_name(const char *name, bool is_code)
{
	size_t len =
		strspn(name, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_0123456789.");

	/* kallsyms leaves out its own tables, and some kernels drop clang's suffix. */
	return !name[len] && len <= (is_code ? MAX_CODE_NAME : MAX_DATA_NAME) && *name > '9' &&
	       !strstr(name, ".llvm.") && (is_code || !starts_with(name, "kallsyms_")) &&
	       (is_code || !starts_with(name, "__"));
}

static struct error *count_definitions(struct dso *dso, const char *name, size_t *ret)
{
	SCOPED(vec) struct symbol_list same = {};

	TRY(dso__symbols_named(dso, name, &same));
	*ret = 0;
	vec__for_each(symbol, &same)
		*ret += symbol->kind != SYMBOL_UNDEFINED;
	return NULL;
}

/* A kernel whose symbols cannot be had is taken not to. */
static struct error *kernel_defines(struct target *target, const char *name, bool *ret)
{
	struct dso *kernel;
	size_t count = 0;

	TRY(target__kernel(target, &kernel));
	error__delete(count_definitions(kernel, name, &count));
	*ret = count;
	return NULL;
}

/*
 * "sym" for code must be unique among the kernel and all modules, and "mod:sym" in its module.
 * "@sym" for data takes no module, and means the first one found, the kernel's before any other.
 */
static struct error *is_unambiguous(struct dso *dso, const char *name, bool is_code, bool *ret)
{
	bool is_module = dso->kind == DSO_MODULE, is_taken = false;
	size_t count = 0;

	if (is_plain_name(name, is_code))
		TRY(count_definitions(dso, name, &count));
	if (count == 1 && is_module != is_code)
		TRY(kernel__modules_define(dso->target, name, is_module ? dso->name : NULL,
					   &is_taken));
	if (count == 1 && is_module && !is_code && !is_taken)
		TRY(kernel_defines(dso->target, name, &is_taken));
	*ret = count == 1 && !is_taken;
	return NULL;
}

static struct error *find_address(struct dso *dso, const char *name, struct elf_addr *ret)
{
	SCOPED(vec) struct symbol_list found = {};

	TRY(dso__symbols_named(dso, name, &found));
	*ret = found.len == 1 ? found.items[0].addr : (struct elf_addr){};
	return NULL;
}

/* Without CONFIG_KALLSYMS_ALL the kernel knows only its functions, which its count gives away. */
static struct error *kernel_lists_data(struct dso *dso, bool *ret)
{
	const struct symbol_table *table = &dso->tables[TABLE_FULL];
	size_t functions = 0, objects = 0;
	struct elf_addr addr;
	struct reader count;
	struct bytes bytes;

	*ret = !dso->image;
	TRY(find_address(dso, "kallsyms_num_syms", &addr));
	TRY(dso__read(dso, addr, 4, &bytes));
	if (!addr.v || !bytes.size)
		return NULL;
	array__for_each(symbol, table->symbols, table->count) {
		functions += ELF64_ST_TYPE(symbol->st_info) == STT_FUNC;
		objects += ELF64_ST_TYPE(symbol->st_info) == STT_OBJECT;
	}
	count = reader__at(bytes, 0);
	*ret = reader__uint(&count, 4) > functions + objects / 2;
	return NULL;
}

static struct error *no_anchor(const struct dso *dso, struct elf_addr addr)
{
	return error__new(ERR_REFUSED, "no symbol names %#" PRIx64 " of %s without ambiguity",
			  addr.v, dso->name);
}

static struct error *anchor_at_text(struct dso *dso, struct elf_addr addr, struct anchor *ret)
{
	static const char *const starts[] = { "_text", "_stext" };

	array__for_each(name, starts, ARRAY_SIZE(starts)) {
		struct elf_addr start;

		/* arm64's _text lies before the code, where kallsyms may not reach. */
		if (dso->arch->elf_machine == EM_AARCH64 && name == starts)
			continue;
		TRY(find_address(dso, *name, &start));
		if (start.v && start.v <= addr.v) {
			*ret = (struct anchor){ *name, addr.v - start.v };
			return NULL;
		}
	}
	return no_anchor(dso, addr);
}

static int compare_latest_first(const void *a, const void *b)
{
	const struct symbol *x = a, *y = b;

	return COMPARE(y->addr.v, x->addr.v) ?: strcmp(x->name, y->name);
}

/* The loader places each section of a module on its own. */
static struct error *anchor_in_section(struct dso *dso, struct elf_addr addr,
				       const struct dso_section *section, struct anchor *ret)
{
	uint64_t end = addr.v + 1,
		 start = MAX(section->range.start.v, end - MIN(end, MAX_DISTANCE));

	for (; end > start; end -= MIN(STEP, end - start)) {
		struct addr_range step = { { end - MIN(STEP, end - start) }, { end } };
		SCOPED(vec) struct symbol_list earlier = {};

		TRY(dso__symbols_starting_in(dso, step, &earlier));
		vec__sort(&earlier, compare_latest_first);
		vec__for_each(symbol, &earlier) {
			bool usable;

			TRY(is_unambiguous(dso, symbol->name, section->is_code, &usable));
			if (usable) {
				*ret = (struct anchor){ symbol->name, addr.v - symbol->addr.v };
				return NULL;
			}
		}
	}
	return no_anchor(dso, addr);
}

struct error *dso__anchor(struct dso *dso, struct elf_addr addr, struct anchor *ret)
{
	const struct dso_section *section = dso__section_at(dso, addr);
	bool is_code = section && section->is_code, usable = false;
	struct symbol symbol;

	if (section ? !strcmp(section->name, ".data..percpu") : dso->kind == DSO_MODULE)
		return no_anchor(dso, addr);
	TRY(dso__symbol_at(dso, addr, &symbol));
	if (symbol.name)
		TRY(is_unambiguous(dso, symbol.name, is_code, &usable));
	if (usable && !is_code && dso->kind == DSO_KERNEL) {
		if (!dso->has_counted_kallsyms)
			TRY(kernel_lists_data(dso, &dso->lists_data));
		dso->has_counted_kallsyms = true;
		usable = dso->lists_data;
	}
	if (usable) {
		*ret = (struct anchor){ symbol.name, addr.v - symbol.addr.v };
		return NULL;
	}
	return section && dso->kind == DSO_MODULE ? anchor_in_section(dso, addr, section, ret) :
						    anchor_at_text(dso, addr, ret);
}
