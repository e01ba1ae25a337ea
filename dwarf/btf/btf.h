/* A kernel's or module's BTF, which gives types and a function's parameters but no locations. */
#pragma once

#include "dso/symbols/symtab.h"
#include "value/parameter.h"

struct btf_info;

/* *ret is NULL if the binary has no BTF. Its types and locations die with it. */
struct error *btf_info__new(struct dso *dso, struct btf_info **ret);
void btf_info__delete(struct btf_info *info);
DEFINE_SCOPED(btf_info)

struct btf_function {
	/* Their locations hold only at the function's first instruction. */
	const struct parameter *parameters;
	size_t nr_parameters;
	struct type *result;
};

/*
 * ERR_NO_DEBUGINFO, saying why, unless BTF is sure to describe the code at @symbol: it must have
 * the function, which must be no clone and have a name of its own.
 */
struct error *btf_info__function(struct btf_info *info, const struct symbol *symbol,
				 struct btf_function *ret);

/* A struct, union or enum, or else a typedef. *ret is NULL if there is none. */
struct error *btf_info__type(struct btf_info *info, const char *name, bool is_tag,
			     struct type **ret);
/* The enum that has this constant, or NULL. */
struct error *btf_info__enum_with(struct btf_info *info, const char *enumerator, struct type **ret);
