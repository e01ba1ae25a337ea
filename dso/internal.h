/* What the files of dso/ share. Nothing outside the folder includes this. */
#pragma once

#include "dso/elf/relocate.h"
#include "dso/target.h"
#include "lib/hashmap.h"
#include "lib/strbuf.h"

struct section {
	struct dso_section public;
	size_t index; /* in the image; 0 if it has no such section */
	struct bytes contents;
	bool needs_relocation;
};

enum search_stage {
	SEARCH_NOT_STARTED,
	SEARCH_LOCAL_DONE,
	SEARCH_ALL_DONE,
};

enum {
	TABLE_OWN,  /* what the running file shows others: .dynsym, or a module's imports */
	TABLE_FULL, /* the fullest table found, unless that is the same one */
	NR_TABLES
};

/* What the search leaves to whoever made the dso. A file of a program needs none of it. */
struct dso_ops {
	/* Works out what the search goes by. */
	struct error *(*prepare_search)(struct dso *dso);
	/* Gives a dso that has no file its symbols, from kallsyms or a JIT map. */
	struct error *(*use_symbol_list)(struct dso *dso);
	/* For the first file of a module that is not loaded, which says what build is meant. */
	struct error *(*check_first_file)(const struct dso *dso, const struct elf_file *file);
};

struct dso {
	struct target *target;
	const struct dso_ops *ops; /* or NULL */
	enum dso_kind kind;
	const struct arch *arch;
	const char *path, *name, *build_id;
	bool is_named; /* its file was given, not searched for */

	/* What the search goes by. */
	struct string_list roots;   /* "" is this machine's own, and comes last */
	const char *installed_path; /* the file's path as seen from its own root */
	const char *module_path;    /* "/lib/modules/RELEASE/.../NAME.ko", without compression */
	const char *debuglink;
	uint32_t debuglink_crc;
	const char *jit_map;

	/* What it found. One file can fill several roles; @files owns them. */
	enum search_stage stage;
	struct search_report *report;
	VEC(struct elf_file *) files;
	struct elf_file *image, *dwarf_file, *symbol_file;

	VEC(struct section) sections; /* by address */
	struct symbol_table tables[NR_TABLES];
	bool has_tables;
	struct debug_file debug;
	struct error *debug_error;
	Dwfl *relocation;
	struct hashmap dynamic_relocations; /* by the address that they patch */
	bool has_dynamic_relocations;
	struct string_list source_trees; /* of a kernel: those of the usual places that exist */
	bool has_source_trees;
	bool has_counted_kallsyms, lists_data; /* see dso/kernel/anchor.c */
	struct dso_cache flow_cache;
	struct arena arena;
};

/* The kernel of a target: running, in a guest or only on disk. */
struct kernel {
	const char *release, *build_id; /* NULL while unknown */
	const char *live_root; /* where its /proc and /sys are; NULL if it is not running */
	const char *guest_root;
	const char *own_root; /* the unpacked package that the named file lies in, or NULL */
	const char *kallsyms; /* the path, or NULL */
	bool is_guest;
	struct dso *dso;

	struct kallsyms *symbols;
	VEC(struct module *) modules; /* the loaded ones first */
	struct hashmap modules_by_name;
	bool has_loaded, has_installed; /* which of them are listed yet */
	size_t nr_loaded;
	uint64_t loaded_identity; /* changes when a module is loaded or unloaded */
	struct module_names *loaded_names, *installed_names;
};

struct target {
	struct target_options options;
	struct data_cache descriptors;
	struct string_list roots; /* --symfs and --guestmount, absolute */
	struct kernel kernel;
	VEC(struct dso *) linked; /* see target_options.with_libraries; the program first */
	struct process *process;
	struct dso *main;
	VEC(struct dso *) dsos; /* every one that was opened */
	struct debuginfod *debuginfod;
	struct arena arena;
};

/* dso.c */

/* The target owns the new dso. @root, if not NULL, is searched before the target's roots. */
struct error *dso__new(struct target *target, enum dso_kind kind, const struct dso_ops *ops,
		       const char *root, struct dso **ret);
void dso__delete(struct dso *dso);
/* Moves *file into the dso, which keeps it open. */
struct error *dso__keep_file(struct dso *dso, struct elf_file **file);
/* Makes @file, which the dso keeps, the one that runs. */
struct error *dso__set_image(struct dso *dso, struct elf_file *file);
/* Both of the above, for a file that the user or a process named. */
struct error *dso__take_named_file(struct dso *dso, struct elf_file **file);
struct error *dso__add_section(struct dso *dso, const char *name, struct addr_range range,
			       bool is_code);
/* The first program header of this PT_ type in the file that runs, or NULL. */
const Elf64_Phdr *dso__segment(const struct dso *dso, uint32_t type);

/* search/search.c */

/* Like dso__search(), without the network. */
struct error *dso__search_locally(struct dso *dso);
/* For a dso that was not named by its file: finds one, or at least a list of its symbols. */
struct error *dso__find_image(struct dso *dso);
/* ERR_NO_DEBUGINFO: that there is no @what, which files were refused, and what to install. */
RETURNS_ERROR struct error *dso__search_failed(const struct dso *dso, const char *what);

/* symbols/symtab.c */

struct error *dso__load_own_symbols(struct dso *dso);
/* Whether a symbol is one that lookups leave out, such as a label or a PLT stub. */
bool symbol_is_noise(const char *name);

/* user/user.c */

/* Fills target->linked. */
struct error *target__list_linked(struct target *target);
/* Opens what -x names: a file, a command on PATH or a library. */
struct error *target__open_program(struct target *target, const char *name, struct dso **ret);
/* @path is where this process reaches the file; @root and @installed_path may be NULL. */
struct error *target__open_user_file(struct target *target, const char *path, const char *root,
				     const char *installed_path, struct dso **ret);

/* target.c */

/* A target that has opened nothing yet. */
struct error *target__new_bare(const struct target_options *options, struct target **ret);

/* Replaces @buf with @path under --symfs if that exists, and otherwise with @path. */
struct error *target__locate(const struct target *target, const char *path, struct strbuf *buf);
