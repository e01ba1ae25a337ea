#include "dwarf/btf/btf.h"

#include <bpf/libbpf.h>
#include <errno.h>
#include <sys/mman.h>

#include "dso/kernel/btf-data.h"
#include "dso/target.h"
#include "dwarf/btf/type.h"
#include "value/lang/lang.h"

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

static struct error *read_prototype(struct btf_info *info, const struct btf_type *prototype,
				    struct btf_function *ret)
{
	struct arena *arena = &info->types.arena;
	struct parameter *parameters = arena__array(arena, struct parameter, btf_vlen(prototype));
	struct type **types = arena__array(arena, struct type *, btf_vlen(prototype));
	struct btf_function function = { .parameters = parameters };
	struct signature signature = { dso__arch(info->dso),
				       "",
				       types,
				       &function.result,
				       .nr_results = 1,
				       .result_passing = PASSED_IN_DOUBT };

	TRY_ALLOC(parameters && types);
	TRY(btf_types__get(&info->types, prototype->type, &function.result));
	array__for_each(source, btf_params(prototype), btf_vlen(prototype)) {
		struct parameter *parameter = &parameters[function.nr_parameters];
		size_t index = signature.nr_parameters++;

		/* "..." */
		if (!source->type)
			break;
		parameter->name = btf__name_by_offset(info->btf, source->name_off);
		TRY(btf_types__get(&info->types, source->type, &parameter->type));
		types[index] = parameter->type;
		TRY(c_language.locate_parameter(&signature, index, arena, &parameter->location));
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
