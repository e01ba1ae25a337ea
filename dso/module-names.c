#include "dso/module-names.h"

#include "dso/internal.h"

void module_names__delete(struct module_names *names)
{
	free(names);
}

struct error *kernel__modules_define(struct target *target, const char *name, const char *except,
				     bool *ret)
{
	const struct kallsyms *kallsyms;

	*ret = false;
	TRY(kernel__list_loaded(target));
	if (!target->kernel.kallsyms || !target->kernel.modules.len)
		return NULL;
	TRY(kernel__kallsyms(&target->kernel, &kallsyms));
	vec__for_each(entry, &kallsyms->entries) {
		*ret |= entry->module && !strcmp(entry->name, name) &&
			(!except || strcmp(entry->module, except) != 0);
	}
	return NULL;
}
