/* Fills source-neutral types from BTF. */
#pragma once

#include <bpf/btf.h>

#include "lib/hashmap.h"
#include "value/type.h"

struct btf_types {
	struct type_source source;
	const struct btf *btf;
	struct hashmap by_id;
	struct arena arena;
};

void btf_types__init(struct btf_types *types, const struct btf *btf);
void btf_types__cleanup(struct btf_types *types);
struct error *btf_types__get(struct btf_types *types, uint32_t id, struct type **ret);
