/* The kernel of a target, running, in a guest or only on disk, and its modules. Private to dso/. */
#pragma once

#include "dso/internal.h"
#include "lib/strbuf.h"

struct module {
	const char *name;	/* with "_" for "-", as the kernel spells it */
	const char *path;	/* see dso.module_path; NULL if it is not installed */
	const char *build_path; /* its file beside a vmlinux in a build tree, or NULL */
	bool is_loaded;
	struct dso *dso;
};

/* kernel.c */

/* For the kernel and for each module. */
extern const struct dso_ops kernel_dso_ops;

/* Learns which kernel the options mean. Opens only a file that -k names. */
struct error *kernel__init(struct target *target);
void kernel__cleanup(struct kernel *kernel);
/* Makes it a kernel that is known only by its files. */
void kernel__set_offline(struct target *target, const char *release, const char *build_id);
/* Sets own_root from the path of one of the kernel's files. */
struct error *kernel__infer_root(struct target *target, const char *path);
/* Sets the release if the kernel's file tells it. */
struct error *kernel__find_release(struct target *target);
/* From a notes file in /sys. *ret is NULL if it cannot be read. */
struct error *sysfs__build_id(struct arena *arena, const char *root, const char *module,
			      const char **ret);

/* module-list.c */

/* Appends the directories under which its files can lie, "" last. */
struct error *kernel__roots(struct target *target, struct string_list *list);
/* Changes when a module is installed or removed. Much cheaper than listing them. */
struct error *kernel__installed_identity(struct target *target, uint64_t *ret);
struct error *kernel__list_loaded(struct target *target);
struct error *kernel__list_modules(struct target *target);
/* *ret is NULL if no such module is loaded or installed. */
struct error *kernel__find_module(struct target *target, const char *name, struct module **ret);

/* module.c */

/* Opens what -m names: a file, or a module that is loaded or installed. */
struct error *target__open_module(struct target *target, const char *name, struct dso **ret);
struct error *module__open(struct target *target, struct module *module, struct dso **ret);
/* ERR_MISMATCH if the module says that it was built for another release. */
struct error *module_file__check_release(const struct elf_file *file, const char *release);

/* kallsyms.c */

struct kallsyms_entry {
	struct run_addr addr;
	const char *name;
	const char *module; /* NULL for the kernel itself */
	char type;
};

struct kallsyms {
	struct strbuf text;
	VEC(struct kallsyms_entry) entries;
	bool is_sorted;
	const char *text_symbol;    /* "_text", or without that "_stext" */
	struct run_addr text_start; /* 0 if the kernel hides addresses from this user */
};

bool kallsyms_entry__is_text(const struct kallsyms_entry *entry);
struct error *kernel__kallsyms(struct kernel *kernel, const struct kallsyms **ret);
/* Fails unless the list has addresses. */
struct error *kallsyms__check_addresses(const struct kernel *kernel);
void kallsyms__delete(struct kallsyms *kallsyms);
/* Gives a kernel or module that has no file its symbols and sections. */
struct error *dso__use_kallsyms(struct dso *dso);
