/* Opens a module, and makes sure that its file is the build that the kernel has. */
#include "dso/kernel/kernel.h"
#include "lib/file.h"
#include "lib/path.h"
#include "lib/suggest.h"

struct error *module_file__check_release(const struct elf_file *file, const char *release)
{
	const char *magic = elf_file__module_info(file, "vermagic");
	size_t len = magic ? strcspn(magic, " ") : 0;

	if (!magic || !release || (strlen(release) == len && starts_with(magic, release)))
		return NULL;
	return error__new(ERR_MISMATCH, "%s is from another build: it is for kernel %.*s, not %s",
			  file->path, (int)len, magic, release);
}

/* *ret is NULL if the module is not loaded. */
static struct error *loaded_build_id(struct target *target, const char *name, const char **ret)
{
	*ret = NULL;
	if (!target->kernel.live_root)
		return NULL;
	return sysfs__build_id(&target->arena, target->kernel.live_root, name, ret);
}

static struct error *check_against_loaded(struct target *target, const char *name,
					  const struct elf_file *file)
{
	const char *loaded;

	TRY(loaded_build_id(target, name, &loaded));
	if (!loaded || (file->build_id && !strcmp(loaded, file->build_id)))
		return NULL;
	return error__hint(
		error__new(ERR_MISMATCH,
			   "%s is from another build: its build ID is %s, and the loaded %s has %s",
			   file->path, file->build_id ?: "missing", name, loaded),
		"pass '-m %s' to search for the right file, or name this one's kernel with -k",
		name);
}

/* Without -k, a module for another release is about that kernel, and not the one that runs. */
static struct error *follow_module(struct target *target, const struct elf_file *file)
{
	SCOPED(error) struct error *mismatch = NULL;
	const char *magic = elf_file__module_info(file, "vermagic"), *release;

	TRY(kernel__find_release(target));
	mismatch = module_file__check_release(file, target->kernel.release);
	if (!magic || (!mismatch && target->kernel.release))
		return NULL;
	if (mismatch && (target->options.vmlinux || target->kernel.is_guest))
		return TAKE(mismatch);
	TRY_ALLOC(release = arena__strndup(&target->arena, magic, strcspn(magic, " /")));
	if (mismatch)
		kernel__set_offline(target, release, NULL);
	target->kernel.release = release;
	return NULL;
}

static struct error *open_file(struct target *target, const char *path, struct dso **ret)
{
	SCOPED(elf_file) struct elf_file *file = NULL;
	const char *name;
	struct dso *dso;

	TRY(elf_file__open(&target->descriptors, path, &file));
	if (file->header->e_type != ET_REL)
		return error__hint(error__new(ERR_UNSUPPORTED, "%s is not a kernel module", path),
				   "name a kernel with -k, and a program or library with -x");
	TRY_ALLOC(
		name = module_name_of(&target->arena, elf_file__module_info(file, "name") ?: path));
	TRY(check_against_loaded(target, name, file));
	TRY(follow_module(target, file));
	TRY(kernel__infer_root(target, path));
	TRY(dso__new(target, DSO_MODULE, &kernel_dso_ops, target->kernel.own_root, &dso));
	dso->name = name;
	TRY(dso__take_named_file(dso, &file));
	*ret = dso;
	return NULL;
}

struct error *module__open(struct target *target, struct module *module, struct dso **ret)
{
	struct dso *dso = module->dso;

	if (!dso && module->build_path) {
		TRY(open_file(target, module->build_path, &dso));
	} else if (!dso) {
		TRY(dso__new(target, DSO_MODULE, &kernel_dso_ops, target->kernel.own_root, &dso));
		dso->name = dso->path = module->name;
		dso->module_path = module->path;
		TRY(loaded_build_id(target, module->name, &dso->build_id));
		TRY(dso__find_image(dso));
	}
	*ret = module->dso = dso;
	return NULL;
}

static struct error *no_such_module(struct target *target, const char *name)
{
	const struct kernel *kernel = &target->kernel;
	struct suggestions suggestions = { .wanted = name };
	struct error *err =
		error__new(ERR_NOT_FOUND, "no module '%s' is loaded or installed for kernel %s",
			   name, kernel->release ?: "of unknown release");

	vec__for_each(module, &kernel->modules)
		suggestions__offer(&suggestions, (*module)->name);
	return error__hint(suggestions__hint(&suggestions, err),
			   "leave out -m for code that is built in; for another kernel, name it "
			   "with -k or give the module's path");
}

struct error *target__open_module(struct target *target, const char *name, struct dso **ret)
{
	SCOPED(strbuf) struct strbuf path = {};
	struct module *module;

	TRY(target__locate(target, name, &path));
	if (strchr(name, '/') || file__is_regular(strbuf__text(&path)))
		return open_file(target, strbuf__text(&path), ret);
	TRY_ALLOC(name = module_name_of(&target->arena, name));
	TRY(kernel__find_module(target, name, &module));
	return module ? module__open(target, module, ret) : no_such_module(target, name);
}

/* The kernel packs the code sections in the order of the file, and keeps those for init apart. */
bool dso__addr_in_loaded_module(const struct dso *dso, uint64_t offset, struct elf_addr *ret)
{
	uint64_t start = 0;

	if (!dso->image)
		return false;
	elf_file__for_each_section(scn, header, dso->image) {
		const char *name = elf_file__section_name(dso->image, header);

		if (~header->sh_flags & (SHF_ALLOC | SHF_EXECINSTR) || starts_with(name, ".init"))
			continue;
		/* arm64 sizes these as it loads the module, so what follows cannot be placed. */
		if (!strcmp(name, ".plt") || !strcmp(name, ".text.ftrace_trampoline"))
			return false;
		start = roundup(start, MAX(header->sh_addralign, 1));
		if (offset - start < header->sh_size) {
			ret->v = header->sh_addr + (offset - start);
			return true;
		}
		start += header->sh_size;
	}
	return false;
}
