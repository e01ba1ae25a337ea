#include "probe/args/globals.h"

#include "dso/symbols/dynamic.h"
#include "dso/target.h"
#include "lib/path.h"
#include "value/basic-type.h"

#define NOTE_HEADER_SIZE 16

/* The same moment, for the statics of another binary. */
static struct moment lookup__moment_in(const struct lookup *lookup, struct image *image)
{
	struct moment moment = lookup->moment;

	moment.frames = &image->frames;
	return moment;
}

static struct error *location__at(struct location *location, struct value address)
{
	TRY_ALLOC(address.expr || address.reason);
	*location = address.expr ? (struct location){ .kind = LOC_MEMORY, .expr = address.expr } :
				   location__missing(address.reason);
	return NULL;
}

/* ret->name is NULL unless the name has one address. */
static struct error *dso__only_symbol(struct dso *dso, const char *name, struct symbol *ret)
{
	SCOPED(vec) struct symbol_list symbols = {};

	TRY(dso__symbols_named(dso, name, &symbols));
	*ret = symbols.len ? *symbols.items : (struct symbol){};
	vec__for_each(symbol, &symbols)
		ret->name = symbol->addr.v == ret->addr.v ? ret->name : NULL;
	return NULL;
}

/* What a module only imports is the kernel's, and then *@image becomes that. */
static struct error *image__find_definition(struct image **image, const char *name,
					    struct symbol *ret)
{
	TRY(dso__only_symbol((*image)->dso, name, ret));
	if (dso__kind((*image)->dso) != DSO_MODULE ||
	    (ret->name && dso__section_at((*image)->dso, ret->addr)))
		return NULL;
	TRY(image__kernel(*image, image));
	return dso__only_symbol((*image)->dso, name, ret);
}

/* The kernel's table of where each CPU's copies are. */
static struct error *lookup__find_cpu_table(struct lookup *lookup, struct symbol *symbol,
					    const struct expr **ret)
{
	struct image *kernel;
	struct moment moment;
	struct value address = {};

	TRY(image__kernel(lookup->image, &kernel));
	TRY(dso__only_symbol(kernel->dso, "__per_cpu_offset", symbol));
	moment = lookup__moment_in(lookup, kernel);
	if (symbol->name)
		TRY(moment__address(&moment, symbol->addr, &address));
	TRY_ALLOC(*ret = address.expr ?: expr__fail(moment.arena, UNAVAIL_THREAD_LOCAL));
	return NULL;
}

struct error *lookup__cpu_offset(struct lookup *lookup, const struct expr **ret)
{
	struct arena *arena = lookup->moment.arena;
	const struct expr *table, *slot;
	struct symbol symbol;

	TRY(lookup__find_cpu_table(lookup, &symbol, &table));
	slot = expr__arith(arena, OP_MUL, expr__task(arena, TASK_CPU),
			   expr__const(arena, sizeof(uint64_t)));
	TRY_ALLOC(*ret = expr__load(arena, expr__arith(arena, OP_ADD, table, slot),
				    sizeof(uint64_t), false));
	return NULL;
}

/* Like moment__address(), but per-CPU data is this CPU's. */
static struct error *lookup__locate_address(struct lookup *lookup, struct image *image,
					    struct elf_addr addr, struct environment *env,
					    struct location *ret)
{
	const struct dso_section *section = dso__section_at(image->dso, addr);
	struct moment moment = lookup__moment_in(lookup, image);
	struct arena *arena = moment.arena;
	const struct expr *base, *offset;
	struct symbol table;
	struct value address;

	TRY(moment__address(&moment, addr, &address));
	if (address.reason != UNAVAIL_THREAD_LOCAL)
		return location__at(ret, address);
	if (dso__kind(image->dso) == DSO_MODULE) {
		TRY(environment__compute(env, "__this_module.percpu", &base));
		base = expr__add(arena, base, (int64_t)(addr.v - section->range.start.v));
	} else if (section->range.start.v) {
		TRY(lookup__find_cpu_table(lookup, &table, &base));
		base = expr__add(arena, base, (int64_t)(addr.v - table.addr.v));
	} else {
		/* A section that is counted from 0 does not move with the kernel. */
		base = expr__const(arena, addr.v);
	}
	TRY(lookup__cpu_offset(lookup, &offset));
	TRY_ALLOC(base = expr__arith(arena, OP_ADD, base, offset));
	return location__at(ret, base->kind == EXPR_FAIL ?
					 (struct value){ .reason = base->constant } :
					 (struct value){ .expr = base });
}

struct error *lookup__locate_per_cpu(struct lookup *lookup, struct image *image, Dwarf_Die *die,
				     struct environment *env, struct location *location)
{
	struct elf_addr addr;

	if (location->reason != UNAVAIL_THREAD_LOCAL || dso__kind(image->dso) == DSO_USER ||
	    !die_static_address(die, &addr))
		return NULL;
	return lookup__locate_address(lookup, image, addr, env, location);
}

static struct error *enum__constant(struct type *type, const char *name, struct arena *arena,
				    struct object *ret)
{
	TRY(type__fill(type));
	array__for_each(enumerator, type->enumerators, type->nr_enumerators) {
		/* In C it is an int, whatever its enum is. */
		bool fits = (int64_t)enumerator->value == (int32_t)enumerator->value;

		if (!strcmp(enumerator->name, name))
			return object__init(ret, fits ? integer_type(sizeof(int32_t), true) : type,
					    expr__const(arena, enumerator->value));
	}
	return NULL;
}

struct error *lookup__take_declared(struct lookup *lookup, struct image *image,
				    struct declaration declared, struct environment *env,
				    struct object *ret)
{
	struct moment moment = lookup__moment_in(lookup, image);
	Dwarf_Die *die = &declared.die;
	struct symbol symbol = {};
	struct type *type;

	if (declared.kind == DECLARED_ENUMERATOR)
		return type_table__get_die(&image->types, declared.enumeration, &type) ?:
			       enum__constant(type, die_name(die), moment.arena, ret);
	TRY(debuginfo__define_variable(image->debuginfo, die));
	TRY(type_table__of(&image->types, die, &ret->type));
	TRY(moment__locate(&moment, die, &ret->location));
	if (ret->location.reason == UNAVAIL_OPTIMIZED_OUT && die_flag(die, DW_AT_external))
		TRY(image__find_definition(&image, die_linkage_name(die) ?: die_name(die),
					   &symbol));
	if (symbol.name)
		return lookup__locate_address(lookup, image, symbol.addr, env, &ret->location);
	return lookup__locate_per_cpu(lookup, image, die, env, &ret->location);
}

/* A search of every unit is slow, so its result is kept. */
static struct error *image__find_anywhere(struct image *image, const char *name,
					  enum declared kinds, struct declaration *ret)
{
	SCOPED(strbuf) struct strbuf text = {};
	struct declaration *known;
	const char *key;

	*ret = (struct declaration){};
	strbuf__printf(&text, "%d %s", kinds, name);
	known = hashmap__get_string(&image->far_names, strbuf__text(&text));
	if (known || !image->debuginfo) {
		*ret = known ? *known : *ret;
		return NULL;
	}
	TRY(debuginfo__find_declaration(image->debuginfo, name, kinds, ret));
	TRY_ALLOC(key = strbuf__save(&text, &image->arena));
	TRY_ALLOC(known = arena__copy(&image->arena, ret, 1, sizeof(*ret)));
	return hashmap__set_string(&image->far_names, key, known);
}

static struct error *image__find_tag(struct image *image, const char *name, struct type **ret)
{
	SCOPED(vec) struct die_list definitions = {};

	if (image->debuginfo)
		TRY(index__find_tags(image->debuginfo, name, &definitions));
	vec__for_each(die, &definitions) {
		if (die_number(die, DW_AT_byte_size, 0) !=
			    die_number(definitions.items, DW_AT_byte_size, 0) ||
		    die_number(die, DW_AT_decl_line, 0) !=
			    die_number(definitions.items, DW_AT_decl_line, 0))
			return error__new(ERR_NO_MEMBER,
					  "'%s' names several types in %s, and none in this unit",
					  name, dso__name(image->dso));
	}
	return definitions.len ? type_table__get_die(&image->types, *definitions.items, ret) : NULL;
}

/* BTF has every type of its binary, and is far smaller than the DWARF. */
static struct error *image__find_type(struct image *image, const char *name, enum declared kinds,
				      struct type **ret)
{
	struct declaration declared;
	struct btf_info *btf;

	if (kinds == DECLARED_TAG)
		TRY(image__find_tag(image, name, ret));
	if (*ret)
		return NULL;
	TRY(image__btf(image, &btf));
	if (btf)
		return btf_info__type(btf, name, kinds == DECLARED_TAG, ret);
	if (kinds == DECLARED_TAG)
		return NULL;
	TRY(image__find_anywhere(image, name, kinds, &declared));
	return declared.kind ? type_table__get_die(&image->types, declared.die, ret) : NULL;
}

struct error *lookup__find_type(struct lookup *lookup, const char *name, struct type **ret)
{
	size_t keyword = strcspn(name, " <");
	bool is_tag = name[keyword] == ' ', is_global;
	struct image *image = lookup->image, *kernel;
	const struct die_list *scopes;

	*ret = NULL;
	name += is_tag ? keyword + 1 : 0;
	is_global = starts_with(name, "::");
	name += is_global ? strlen("::") : 0;
	TRY(lookup__scopes(lookup, &scopes));
	vec__for_each_from(scope, scopes, is_global && scopes->len ? scopes->len - 1 : 0) {
		struct declaration declared = {};

		/* In C, a typedef and a tag of one name can differ. */
		if (!is_tag)
			TRY(die_find_declaration(scope, name, DECLARED_TYPEDEF, &declared));
		if (!declared.kind)
			TRY(die_find_declaration(scope, name, DECLARED_TAG, &declared));
		/* The kernel may define what a module only declares. */
		if (declared.kind && (dso__kind(image->dso) != DSO_MODULE ||
				      !die_flag(&declared.die, DW_AT_declaration)))
			return type_table__get_die(&image->types, declared.die, ret);
	}
	if (!is_tag && customary_type(name))
		return NULL;
	TRY(image__find_type(image, name, DECLARED_TAG, ret));
	if (!*ret && !is_tag)
		TRY(image__find_type(image, name, DECLARED_TYPEDEF, ret));
	if (*ret || dso__kind(image->dso) != DSO_MODULE)
		return NULL;
	return image__kernel(image, &kernel) ?:
		       image__find_type(kernel, name, is_tag ? DECLARED_TAG : DECLARED_TYPE, ret);
}

static struct error *lookup__find_symbol(struct lookup *lookup, struct image *image,
					 const char *name, struct environment *env,
					 struct object *ret)
{
	static struct type function = { .kind = TYPE_FUNCTION, .name = "function" };
	struct declaration declared = {};
	struct variable variable;
	struct symbol symbol;
	bool found = false;

	if (image != lookup->image && image->debuginfo)
		TRY(variables__find_global(image->debuginfo, NULL, name, &variable, &found));
	if (found && !variable.is_ambiguous)
		return lookup__take_declared(
			lookup, image,
			(struct declaration){ DECLARED_VARIABLE, .die = variable.die }, env, ret);
	TRY(dso__only_symbol(image->dso, name, &symbol));
	if (symbol.name && symbol.kind == SYMBOL_FUNCTION) {
		ret->type = &function;
		return lookup__locate_address(lookup, image, symbol.addr, env, &ret->location);
	}
	if (symbol.name && symbol.kind == SYMBOL_DATA)
		TRY(image__find_anywhere(image, name, DECLARED_VARIABLE, &declared));
	return declared.kind ? lookup__take_declared(lookup, image, declared, env, ret) : NULL;
}

static struct error *lookup__find_enumerator(struct lookup *lookup, const char *name,
					     struct environment *env, struct object *ret)
{
	struct declaration declared;
	struct btf_info *btf;
	struct type *type;

	TRY(image__btf(lookup->image, &btf));
	if (btf)
		return btf_info__enum_with(btf, name, &type) ?:
			       type ? enum__constant(type, name, env->arena, ret) :
				      NULL;
	TRY(image__find_anywhere(lookup->image, name, DECLARED_ENUMERATOR, &declared));
	return declared.kind ? lookup__take_declared(lookup, lookup->image, declared, env, ret) :
			       NULL;
}

/* The C library that the binary runs with: its process's, or else the system's. */
static struct error *lookup__open_libc(struct lookup *lookup, struct target **own, struct dso **ret)
{
	struct target *target = dso__target(lookup->image->dso);
	struct target_options options = { .exec = "libc.so.6",
					  .symfs = target__options(target)->symfs };

	for (size_t i = 0; target__options(target)->pid; i++) {
		TRY(target__dso(target, i, ret));
		if (!*ret || starts_with(dso__name(*ret), "libc.so") ||
		    starts_with(dso__name(*ret), "libc-"))
			return NULL;
	}
	return target__new(&options, own) ?: target__dso(*own, 0, ret);
}

/*
 * Where the C library is loaded, by a pointer into it. Its build ID is checked there at each hit.
 */
static struct error *lookup__libc_base(struct lookup *lookup, struct dso *libc,
				       const struct expr **ret)
{
	static const char *const always_bound[] = { "__libc_start_main", "__cxa_finalize" };
	const struct dso_section *note = dso__section(libc, ".note.gnu.build-id");
	struct arena *arena = lookup->moment.arena;
	struct symbol symbol = {};
	const struct expr *base, *seen;
	struct elf_addr slot;
	struct bytes id = {};
	uint64_t start;

	*ret = NULL;
	array__for_each(name, always_bound, ARRAY_SIZE(always_bound)) {
		if (!symbol.name && dso__import_slot(lookup->image->dso, *name, &slot))
			TRY(dso__only_symbol(libc, *name, &symbol));
	}
	if (note && symbol.name)
		TRY(dso__read(libc, (struct elf_addr){ note->range.start.v + NOTE_HEADER_SIZE },
			      sizeof(start), &id));
	if (id.size < sizeof(start))
		return NULL;
	memcpy(&start, id.data, sizeof(start));
	base = expr__add(arena,
			 expr__load(arena, expr__addr(arena, slot, (struct anchor){}),
				    sizeof(uint64_t), false),
			 -(int64_t)symbol.addr.v);
	seen = expr__load(arena,
			  expr__add(arena, base, (int64_t)note->range.start.v + NOTE_HEADER_SIZE),
			  sizeof(start), false);
	TRY_ALLOC(*ret = expr__cond(arena,
				    expr__arith(arena, OP_EQ, seen, expr__const(arena, start)),
				    base, expr__fail(arena, UNAVAIL_THREAD_LOCAL)));
	return NULL;
}

/* It is a macro for a thread-local of the C library, which may be linked in. */
static struct error *lookup__find_errno(struct lookup *lookup, struct object *ret)
{
	struct value address = { .reason = UNAVAIL_THREAD_LOCAL };
	SCOPED(target) struct target *target = NULL;
	SCOPED(error) struct error *absent = NULL;
	struct arena *arena = lookup->moment.arena;
	const struct expr *base = NULL;
	struct tls_block block;
	struct symbol symbol;
	struct dso *libc = NULL;

	ret->type = integer_type(sizeof(int32_t), true);
	TRY(dso__only_symbol(lookup->image->dso, "errno", &symbol));
	if (symbol.name && symbol.kind == SYMBOL_TLS)
		return moment__thread_local(&lookup->moment, symbol.addr.v, &address) ?:
			       location__at(&ret->location, address);
	absent = lookup__open_libc(lookup, &target, &libc);
	if (!absent && libc && dso__tls_block(libc, &block) && block.has_slot)
		TRY(dso__only_symbol(libc, "errno", &symbol) ?:
			    lookup__libc_base(lookup, libc, &base));
	if (base && symbol.name)
		address = (struct value){
			.expr = expr__add(arena,
					  expr__arith(arena, OP_ADD, expr__tls(arena, 0),
						      expr__load(arena,
								 expr__add(arena, base,
									   (int64_t)block.slot.v),
								 sizeof(uint64_t), false)),
					  (int64_t)(block.offset + symbol.addr.v))
		};
	return location__at(&ret->location, address);
}

struct error *lookup__find_far(struct lookup *lookup, const char *name, struct environment *env,
			       struct object *ret)
{
	struct image *image = lookup->image, *kernel;

	if (dso__kind(image->dso) == DSO_USER && !strcmp(name, "errno"))
		return lookup__find_errno(lookup, ret);
	TRY(lookup__find_symbol(lookup, image, name, env, ret));
	if (!ret->type)
		TRY(lookup__find_enumerator(lookup, name, env, ret));
	if (ret->type || dso__kind(image->dso) != DSO_MODULE)
		return NULL;
	return image__kernel(image, &kernel) ?: lookup__find_symbol(lookup, kernel, name, env, ret);
}
