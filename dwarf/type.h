/* Types from DWARF, converted only as far as they are used. */
#pragma once

#include "dwarf/debuginfo.h"
#include "lib/hashmap.h"
#include "value/type.h"

/* Start with only `debuginfo` set. It must not move while its types are in use. */
struct type_table {
	struct debuginfo *debuginfo;
	struct type_source source;
	struct hashmap by_die;
	struct runtime_type_list runtime_types;
	struct arena arena;
};

/* The type of a variable, or of what a function returns. */
struct error *type_table__of(struct type_table *table, Dwarf_Die *die, struct type **ret);
/* The type that @die itself describes. */
struct error *type_table__get_die(struct type_table *table, Dwarf_Die spelt, struct type **ret);
void type_table__cleanup(struct type_table *table);
