/* Where a kernel or module keeps its BTF. */
#pragma once

#include "dso/dso.h"

/*
 * From the binary's own file, or else from /sys of the kernel that runs it. *ret is empty if there
 * is none. A module's continues its kernel's.
 */
struct error *dso__btf_data(struct dso *dso, struct bytes *ret);
