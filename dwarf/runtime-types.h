/* What Go adds to the DWARF of its types. */
#pragma once

#include "dwarf/debuginfo.h"
#include "value/type.h"

enum {
	DW_AT_go_kind = 0x2900,
	DW_AT_go_runtime_type = 0x2904,
};

/* Appends them. The ID of each is the offset of its DIE. */
struct error *debuginfo__list_runtime_types(struct debuginfo *debuginfo,
					    struct runtime_type_list *list);
