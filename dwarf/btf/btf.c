#include "dwarf/btf/btf.h"

#include <bpf/libbpf.h>
#include <errno.h>
#include <sys/mman.h>

#include "dso/kernel/btf-data.h"
#include "dso/target.h"
#include "dwarf/btf/type.h"

#define WORD 8

struct btf_info {
	struct dso *dso;
	struct btf *btf, *base; /* a module's continues @base, the kernel's */
	struct btf_types types;
	struct hashmap functions; /* by name; see index_functions() */
};

/* libbpf exports no call that reads split BTF from memory until 1.4. */
static struct btf *parse_split(struct bytes data, struct btf *base)
{
	SCOPED(fd) int fd = memfd_create("btf", MFD_CLOEXEC);
	char path[32];

	if (fd < 0 || write(fd, data.data, data.size) != (ssize_t)data.size)
		return NULL;
	snprintf(path, sizeof(path), "/proc/self/fd/%d", fd);
	return btf__parse_raw_split(path, base);
}

static struct error *parse(struct dso *dso, struct btf *base, struct btf **ret)
{
	libbpf_print_fn_t print;
	struct bytes data;

	TRY(dso__btf_data(dso, &data));
	if (!data.size)
		return NULL;
	print = libbpf_set_print(NULL);
	*ret = base ? parse_split(data, base) : btf__new(data.data, data.size);
	libbpf_set_print(print);
	if (*ret)
		return NULL;
	return error__new(ERR_CORRUPT,
			  "cannot read the BTF of %s: it is damaged, or newer than libbpf",
			  dso__name(dso));
}

/* Maps each name to its entry, or to the dso where several functions have it. */
static struct error *index_functions(struct btf_info *info)
{
	uint32_t first = info->base ? btf__type_cnt(info->base) : 1;

	for (uint32_t id = first; id < btf__type_cnt(info->btf); id++) {
		const struct btf_type *entry = btf__type_by_id(info->btf, id);
		const char *name =
			btf_is_func(entry) ? btf__name_by_offset(info->btf, entry->name_off) : NULL;

		if (name)
			TRY(hashmap__set_string(&info->functions, name,
						hashmap__get_string(&info->functions, name) ?
							(void *)info->dso :
							(void *)entry));
	}
	return NULL;
}

struct error *btf_info__new(struct dso *dso, struct btf_info **ret)
{
	SCOPED(btf_info) struct btf_info *info = calloc(1, sizeof(*info));
	struct dso *kernel;

	TRY_ALLOC(info);
	info->dso = dso;
	*ret = NULL;
	if (dso__kind(dso) == DSO_MODULE) {
		TRY(target__kernel(dso__target(dso), &kernel));
		TRY(parse(kernel, NULL, &info->base));
		if (!info->base)
			return NULL;
	}
	TRY(parse(dso, info->base, &info->btf));
	if (!info->btf)
		return NULL;
	btf_types__init(&info->types, info->btf);
	TRY(index_functions(info));
	*ret = TAKE(info);
	return NULL;
}

void btf_info__delete(struct btf_info *info)
{
	if (!info)
		return;
	hashmap__cleanup(&info->functions);
	btf_types__cleanup(&info->types);
	btf__free(info->btf);
	btf__free(info->base);
	free(info);
}

/* Hands out registers and stack slots as the calling convention does. */
struct argument_cursor {
	const struct arch *arch;
	struct arena *arena;
	size_t next_reg;
	uint64_t next_slot;
	bool is_lost; /* after a parameter whose place BTF does not settle */
};

static struct location in_register(struct argument_cursor *cursor)
{
	return (struct location){ .kind = LOC_VALUE,
				  .expr = expr__reg(cursor->arena,
						    cursor->arch->arg_regs[cursor->next_reg++]) };
}

/* Where floats and members that are packed or over-aligned go, BTF does not say for sure. */
static struct error *is_plain(struct type *type, unsigned int depth, bool *ret)
{
	TRY(type__fill(type));
	*ret = type->size && type->size <= (type->kind == TYPE_RECORD ? 2 * WORD : WORD) &&
	       type->kind != TYPE_FLOAT && depth < WORD;
	if (*ret && type->kind == TYPE_ARRAY)
		return is_plain(type->target, depth + 1, ret);
	array__for_each(member, type->members, type->nr_members) {
		if (!*ret || !member->type->size)
			continue;
		TRY(is_plain(member->type, depth + 1, ret));
		if (!member->bit_size && member->type->kind != TYPE_RECORD &&
		    member->type->kind != TYPE_ARRAY)
			*ret &= member->bit_offset % (8 * member->type->size) == 0;
	}
	return NULL;
}

static struct error *place_parameter(struct argument_cursor *cursor, struct type *type,
				     struct location *ret)
{
	const struct arch *arch = cursor->arch;
	size_t words = roundup(type->size, WORD) / WORD;
	struct location_piece *halves;
	bool plain;

	TRY(is_plain(type, 0, &plain));
	/* A pair that does not fit in the registers is placed differently on each architecture. */
	cursor->is_lost |= !plain || (words == 2 && cursor->next_reg + 2 > arch->nr_arg_regs);
	if (cursor->is_lost) {
		*ret = location__missing(UNAVAIL_UNSUPPORTED);
	} else if (words == 2) {
		TRY_ALLOC(halves = arena__array(cursor->arena, struct location_piece, 2));
		array__for_each(half, halves, 2) {
			*half = (struct location_piece){ in_register(cursor), 0, 8 * WORD };
			TRY_ALLOC(half->location.expr);
		}
		*ret = (struct location){ .kind = LOC_PIECES, .pieces = halves, .nr_pieces = 2 };
	} else if (cursor->next_reg < arch->nr_arg_regs) {
		*ret = in_register(cursor);
		TRY_ALLOC(ret->expr);
	} else {
		*ret = (struct location){ .kind = LOC_MEMORY };
		TRY_ALLOC(ret->expr =
				  expr__add(cursor->arena, expr__reg(cursor->arena, arch->sp),
					    arch->entry_cfa_offset + WORD * cursor->next_slot++));
	}
	return NULL;
}

static struct error *read_prototype(struct btf_info *info, const struct btf_type *prototype,
				    struct btf_function *ret)
{
	struct argument_cursor cursor = { .arch = dso__arch(info->dso),
					  .arena = &info->types.arena };
	struct parameter *parameters =
		arena__array(cursor.arena, struct parameter, btf_vlen(prototype));
	struct btf_function function = { .parameters = parameters };
	bool plain = true;

	TRY_ALLOC(parameters);
	TRY(btf_types__get(&info->types, prototype->type, &function.result));
	/* Space for a large result may be passed as a hidden first argument. */
	if (function.result->kind == TYPE_RECORD)
		TRY(is_plain(function.result, 0, &plain));
	cursor.is_lost = !plain;
	array__for_each(source, btf_params(prototype), btf_vlen(prototype)) {
		struct parameter *parameter = &parameters[function.nr_parameters];

		/* "..." */
		if (!source->type)
			break;
		parameter->name = btf__name_by_offset(info->btf, source->name_off);
		TRY(btf_types__get(&info->types, source->type, &parameter->type));
		TRY(place_parameter(&cursor, parameter->type, &parameter->location));
		function.nr_parameters += parameter->name && *parameter->name;
	}
	*ret = function;
	return NULL;
}

static struct error *count_copies(struct dso *dso, const char *name, size_t *ret)
{
	SCOPED(vec) struct symbol_list same = {};

	TRY(dso__symbols_named(dso, name, &same));
	*ret = 0;
	vec__for_each(symbol, &same)
		*ret += symbol->kind == SYMBOL_FUNCTION;
	return NULL;
}

struct error *btf_info__function(struct btf_info *info, const struct symbol *symbol,
				 struct btf_function *ret)
{
	const void *entry = hashmap__get_string(&info->functions, symbol->name);
	const struct btf_type *prototype;
	size_t copies;

	if (strchr(symbol->name, '.'))
		return error__new(
			ERR_NO_DEBUGINFO,
			"%s is a clone, whose parameters need not be those that BTF gives",
			symbol->name);
	if (!entry)
		return error__new(ERR_NO_DEBUGINFO, "BTF does not describe %s", symbol->name);
	TRY(count_copies(info->dso, symbol->name, &copies));
	if (copies > 1 || entry == info->dso)
		return error__new(ERR_NO_DEBUGINFO,
				  "several functions are called %s, and BTF cannot tell them apart",
				  symbol->name);
	prototype = btf__type_by_id(info->btf, ((const struct btf_type *)entry)->type);
	if (!prototype || !btf_is_func_proto(prototype))
		return error__new(ERR_CORRUPT, "the BTF of %s is damaged", symbol->name);
	return read_prototype(info, prototype, ret);
}

struct error *btf_info__type(struct btf_info *info, const char *name, bool is_tag,
			     struct type **ret)
{
	*ret = NULL;
	/* A module's own come last, and count first. */
	for (uint32_t id = btf__type_cnt(info->btf); --id;) {
		const struct btf_type *entry = btf__type_by_id(info->btf, id);
		struct type *type;

		if (!(is_tag ? btf_is_composite(entry) || btf_is_any_enum(entry) :
			       btf_is_typedef(entry)) ||
		    strcmp(btf__name_by_offset(info->btf, entry->name_off) ?: "", name) != 0)
			continue;
		TRY(btf_types__get(&info->types, id, &type));
		if (*ret && (*ret)->size != type->size)
			return error__new(ERR_NO_MEMBER, "'%s' names several types in %s", name,
					  dso__name(info->dso));
		*ret = *ret ?: type;
		if (info->base && id >= btf__type_cnt(info->base))
			break;
	}
	return NULL;
}

struct error *btf_info__enum_with(struct btf_info *info, const char *enumerator, struct type **ret)
{
	*ret = NULL;
	for (uint32_t id = btf__type_cnt(info->btf); --id;) {
		const struct btf_type *entry = btf__type_by_id(info->btf, id);

		for (unsigned int i = 0; btf_is_any_enum(entry) && i < btf_vlen(entry); i++) {
			uint32_t name = btf_is_enum64(entry) ? btf_enum64(entry)[i].name_off :
							       btf_enum(entry)[i].name_off;

			if (!strcmp(btf__name_by_offset(info->btf, name) ?: "", enumerator))
				return btf_types__get(&info->types, id, ret);
		}
	}
	return NULL;
}
