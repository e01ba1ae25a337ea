/*
 * One binary. The file that runs and the file with the DWARF are kept apart.
 * Strings and bytes handed out live as long as the dso.
 */
#pragma once

#include <libelf.h>

#include "arch/arch.h"

enum dso_kind {
	DSO_KERNEL,
	DSO_MODULE,
	DSO_USER,
};

struct dso_section {
	const char *name;
	struct addr_range range;
	bool is_code;
};

/* A module's imports get addresses that are multiples of this, so that members keep their owner. */
#define IMPORT_SPACING 0x4000

struct dso;

struct target *dso__target(const struct dso *dso);

/* What a higher layer has learnt about the binary. It is released with the dso. */
struct dso_cache {
	void *data;
	void (*release)(void *data);
};

struct dso_cache *dso__flow_cache(struct dso *dso);

enum dso_kind dso__kind(const struct dso *dso);
const struct arch *dso__arch(const struct dso *dso);
/* For a user binary, the absolute path at which a uprobe reaches it. */
const char *dso__path(const struct dso *dso);
/* "vmlinux", a module's name, or a file's last component. */
const char *dso__name(const struct dso *dso);
/* In hex; NULL if it has none. */
const char *dso__build_id(const struct dso *dso);
/* Whether run-time addresses always equal link-time ones. */
bool dso__has_fixed_addresses(const struct dso *dso);
/* False for a kernel known only by kallsyms, and for a debug file: dso__read() gives no code. */
bool dso__has_code(const struct dso *dso);
/* Whether it is a module that is not known to be loaded, so that its init code may yet run. */
struct error *dso__awaits_loading(struct dso *dso, bool *ret);

/* Only sections that are loaded count. NULL if there is none. */
const struct dso_section *dso__section_at(const struct dso *dso, struct elf_addr addr);
const struct dso_section *dso__section(const struct dso *dso, const char *name);
bool dso__file_off(const struct dso *dso, struct elf_addr addr, struct file_off *ret);
bool dso__addr_of(const struct dso *dso, struct file_off offset, struct elf_addr *ret);
/* For the code that lies @offset bytes past the address at which a module was loaded. */
bool dso__addr_in_loaded_module(const struct dso *dso, uint64_t offset, struct elf_addr *ret);

/*
 * The loaded image from @addr: @size bytes, or fewer (even none) where the file holds no more.
 * A module's bytes are relocated, and each of its undefined symbols has an address of its own.
 */
struct error *dso__read(struct dso *dso, struct elf_addr addr, size_t size, struct bytes *ret);
/* The file that runs, from @offset: @size bytes, or fewer at its end. */
struct bytes dso__read_offset(const struct dso *dso, struct file_off offset, size_t size);

/* The file with the DWARF, ready for libdw: inflated and, for a module, relocated. */
struct debug_file {
	Elf *elf;
	const char *path;
	Elf *alt_elf;	       /* the dwz file that it refers to, or NULL */
	uint64_t identity;     /* changes whenever either file does */
	bool can_release_info; /* .debug_info is a mapped file, fit for memory__release() */
};

/* ERR_NO_DEBUGINFO says where the search looked and what to install. */
struct error *dso__debug_file(struct dso *dso, const struct debug_file **ret);

/*
 * Copies bytes of a section of the debug file. Reading them in place would map in all the pages
 * around them too, which costs ten times as much where they are far apart.
 */
struct error *dso__peek_debug_file(struct dso *dso, struct bytes bytes, void *copy);
/* Stops counting a part of that file as resident, where it can be read again. */
void dso__release_debug_bytes(const struct dso *dso, struct bytes bytes);

/* A file whose .eh_frame has contents, or NULL. */
Elf *dso__unwind_elf(struct dso *dso);
