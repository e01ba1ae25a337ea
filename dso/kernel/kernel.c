#include "dso/kernel/kernel.h"

#include <errno.h>
#include <sys/utsname.h>

#include "dso/kernel/module-names.h"
#include "dso/symbols/symtab.h"
#include "lib/file.h"
#include "lib/path.h"

#define MAX_SMALL_FILE 65536
#define MAX_RELEASE_LEN 64

/* Leaves @buf empty if the file cannot be read. */
static struct error *read_if_there(const char *path, struct strbuf *buf)
{
	TRY_ALLOC(path);
	error__delete(file__read(path, MAX_SMALL_FILE, buf));
	return strbuf__check(buf);
}

struct error *sysfs__build_id(struct arena *arena, const char *root, const char *module,
			      const char **ret)
{
	SCOPED(strbuf) struct strbuf notes = {};

	TRY(read_if_there(module ? arena__printf(arena, "%s/sys/module/%s/notes/.note.gnu.build-id",
						 root, module) :
				   arena__printf(arena, "%s/sys/kernel/notes", root),
			  &notes));
	return build_id__format(
		arena, elf_notes__build_id((struct bytes){ (uint8_t *)notes.text, notes.len }, 4),
		ret);
}

/* A release becomes part of paths, so it ends at anything that no release holds. */
static struct error *set_release(struct target *target, const char *text, size_t size)
{
	size_t len = 0;

	while (len < MIN(size, MAX_RELEASE_LEN) && text[len] > ' ' && text[len] != '/')
		len++;
	if (len)
		TRY_ALLOC(target->kernel.release = arena__strndup(&target->arena, text, len));
	return NULL;
}

struct error *kernel__find_release(struct target *target)
{
	static const char banner[] = "Linux version ";
	SCOPED(vec) struct symbol_list banners = {};
	struct dso *dso = target->kernel.dso;
	struct bytes text = {};
	struct reader rest;

	if (target->kernel.release || !dso || !dso->image)
		return NULL;
	if (dso->has_tables)
		TRY(dso__symbols_named(dso, "linux_banner", &banners));
	if (banners.len)
		TRY(dso__read(dso, banners.items[0].addr, banners.items[0].size, &text));
	rest = reader__at(text.size ? text : elf_file__section(dso->image, ".rodata"), 0);
	while (rest.pos &&
	       (rest.pos = memmem(rest.pos, reader__left(&rest), banner, strlen(banner)))) {
		rest.pos += strlen(banner);
		if (reader__left(&rest) && *rest.pos >= '0' && *rest.pos <= '9')
			return set_release(target, (const char *)rest.pos, reader__left(&rest));
	}
	return NULL;
}

static struct error *describe_guest(struct target *target)
{
	struct kernel *kernel = &target->kernel;
	const char *root = kernel->guest_root;
	SCOPED(strbuf) struct strbuf release = {};

	kernel->is_guest = true;
	kernel->live_root = root;
	kernel->kallsyms = target->options.guestkallsyms;
	if (!root)
		return NULL;
	if (!kernel->kallsyms)
		TRY_ALLOC(kernel->kallsyms =
				  arena__printf(&target->arena, "%s/proc/kallsyms", root));
	TRY(read_if_there(arena__printf(&target->arena, "%s/proc/sys/kernel/osrelease", root),
			  &release));
	return set_release(target, release.text, release.len);
}

static struct error *describe_host(struct target *target)
{
	struct utsname host = {};

	uname(&host);
	target->kernel.live_root = "";
	target->kernel.kallsyms = "/proc/kallsyms";
	return set_release(target, host.release, sizeof(host.release));
}

void kernel__set_offline(struct target *target, const char *release, const char *build_id)
{
	struct kernel *kernel = &target->kernel;

	kernel->release = release;
	kernel->build_id = build_id;
	kernel->live_root = NULL;
	kernel->kallsyms = NULL;
}

struct error *kernel__infer_root(struct target *target, const char *path)
{
	static const char *const landmarks[] = { "/usr/lib/debug/", "/usr/lib/modules/",
						 "/lib/modules/", "/boot/" };
	SCOPED(heap) char *real = realpath(path, NULL);

	array__for_each(landmark, landmarks, ARRAY_SIZE(landmarks)) {
		const char *found = real ? strstr(real, *landmark) : NULL;

		if (found && !target->kernel.own_root)
			TRY_ALLOC(target->kernel.own_root =
					  arena__strndup(&target->arena, real, found - real));
	}
	return NULL;
}

static struct error *check_is_kernel(const struct elf_file *file)
{
	if (file->header->e_type == ET_REL)
		return error__hint(error__new(ERR_UNSUPPORTED, "%s is not a kernel", file->path),
				   "name a module with -m");
	if (elf_file__section(file, ".interp").size ||
	    (file->header->e_type == ET_DYN && !elf_file__is_kernel(file)))
		return error__hint(error__new(ERR_UNSUPPORTED, "%s is not a kernel", file->path),
				   "name a program or library with -x");
	return NULL;
}

static struct error *open_vmlinux(struct target *target)
{
	struct kernel *kernel = &target->kernel;
	SCOPED(elf_file) struct elf_file *file = NULL;
	SCOPED(strbuf) struct strbuf path = {};
	struct error *err;

	TRY(target__locate(target, target->options.vmlinux, &path));
	err = elf_file__open(&target->descriptors, strbuf__text(&path), &file);
	if (err && err->kind == ERR_CORRUPT && strstr(path__base(strbuf__text(&path)), "vmlinuz"))
		return error__hint(err, "that is the boot image; -k takes the vmlinux of the "
					"kernel's debuginfo package");
	TRY(err);
	TRY(check_is_kernel(file));

	if (!kernel->build_id || !file->build_id || strcmp(kernel->build_id, file->build_id) != 0) {
		if (kernel->is_guest && kernel->build_id)
			return error__new(ERR_MISMATCH,
					  "%s is from another build than the guest's kernel (%s)",
					  file->path, kernel->build_id);
		if (!kernel->is_guest)
			kernel__set_offline(target, NULL, file->build_id);
	}
	TRY(kernel__infer_root(target, file->path));
	TRY(dso__new(target, DSO_KERNEL, &kernel_dso_ops, kernel->own_root, &kernel->dso));
	kernel->dso->name = "vmlinux";
	return dso__take_named_file(kernel->dso, &file);
}

static struct error *follow_recording(struct target *target)
{
	const char *release = target->options.kernel_release, *id = target->options.kernel_build_id;
	const struct kernel *kernel = &target->kernel;
	bool is_other = id && kernel->build_id ?
				strcmp(id, kernel->build_id) != 0 :
				release && kernel->release && strcmp(release, kernel->release) != 0;

	if (!is_other || kernel->is_guest)
		return NULL;
	kernel__set_offline(target, NULL, id);
	return release ? set_release(target, release, strlen(release)) : NULL;
}

struct error *kernel__init(struct target *target)
{
	const struct target_options *options = &target->options;
	struct kernel *kernel = &target->kernel;

	TRY(options->guestmount || options->guestkallsyms ? describe_guest(target) :
							    describe_host(target));
	if (kernel->live_root)
		TRY(sysfs__build_id(&target->arena, kernel->live_root, NULL, &kernel->build_id));
	return options->vmlinux ? open_vmlinux(target) : follow_recording(target);
}

void kernel__cleanup(struct kernel *kernel)
{
	kallsyms__delete(kernel->symbols);
	module_names__delete(kernel->loaded_names);
	module_names__delete(kernel->installed_names);
	vec__cleanup(&kernel->modules);
	hashmap__cleanup(&kernel->modules_by_name);
}

static struct error *kernel__prepare_search(struct dso *dso)
{
	struct module *module = NULL;

	TRY(kernel__find_release(dso->target));
	if (dso->kind == DSO_MODULE && !dso->module_path)
		TRY(kernel__find_module(dso->target, dso->name, &module));
	if (module)
		dso->module_path = module->path;
	return NULL;
}

struct error *target__kernel(struct target *target, struct dso **ret)
{
	struct kernel *kernel = &target->kernel;

	if (!kernel->dso) {
		TRY(dso__new(target, DSO_KERNEL, &kernel_dso_ops, kernel->own_root, &kernel->dso));
		kernel->dso->name = kernel->dso->path = "vmlinux";
		kernel->dso->build_id = kernel->build_id;
		TRY(dso__find_image(kernel->dso));
	}
	*ret = kernel->dso;
	return NULL;
}

struct error *target__kernel_release(struct target *target, const char **ret)
{
	TRY(kernel__find_release(target));
	*ret = target->kernel.release;
	return NULL;
}

static struct error *module__check_first_file(const struct dso *dso, const struct elf_file *file)
{
	return module_file__check_release(file, dso->target->kernel.release);
}

const struct dso_ops kernel_dso_ops = {
	.prepare_search = kernel__prepare_search,
	.use_symbol_list = dso__use_kallsyms,
	.check_first_file = module__check_first_file,
};
