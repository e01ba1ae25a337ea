/* Which modules define a name, without opening them. Private to dso/. */
#pragma once

#include "dso/kernel/kernel.h"

struct module_names;

void module_names__delete(struct module_names *names);

/*
 * Whether a module other than @except (which may be NULL) defines @name: one that is loaded, or
 * for a kernel that is not running, one that is installed. Very rarely a false yes.
 */
struct error *kernel__modules_define(struct target *target, const char *name, const char *except,
				     bool *ret);
/* See target__next_holding(). */
struct error *module__may_hold(struct target *target, const struct module *module, const char *name,
			       bool *ret);
