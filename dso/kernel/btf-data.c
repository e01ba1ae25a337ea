#include "dso/kernel/btf-data.h"

#include "dso/internal.h"
#include "lib/file.h"

#define MAX_BTF_SIZE (256 << 20)

static struct error *read_from_sysfs(struct dso *dso, struct bytes *ret)
{
	const char *root = dso->target->kernel.live_root, *path;
	SCOPED(strbuf) struct strbuf contents = {};
	SCOPED(error) struct error *err = NULL;

	if (!root)
		return NULL;
	TRY_ALLOC(path = arena__printf(&dso->arena, "%s/sys/kernel/btf/%s", root, dso->name));
	err = file__read(path, MAX_BTF_SIZE, &contents);
	if (err)
		return file__is_missing(err) ? NULL : TAKE(err);
	TRY_ALLOC(ret->data = arena__copy(&dso->arena, strbuf__text(&contents), contents.len, 1));
	ret->size = contents.len;
	return NULL;
}

struct error *dso__btf_data(struct dso *dso, struct bytes *ret)
{
	*ret = (struct bytes){};
	if (dso->kind == DSO_USER)
		return NULL;
	vec__for_each(file, &dso->files) {
		/* With .BTF.base, the type numbers fit the kernel's only after loading. */
		if (!ret->size && !elf_file__section(*file, ".BTF.base").size)
			*ret = elf_file__section(*file, ".BTF");
	}
	return ret->size ? NULL : read_from_sysfs(dso, ret);
}
