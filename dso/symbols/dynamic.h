/* Data whose place only the dynamic linker knows. */
#pragma once

#include "dso/dso.h"
#include "lib/vec.h"

/* A binary's thread-locals start at the thread pointer, plus @offset, plus the word at @slot. */
struct tls_block {
	int64_t offset;
	struct addr_range image; /* where the file has their first values */
	bool has_slot;
	struct elf_addr slot;
};

/* False for a library that reaches its thread-locals only through __tls_get_addr(). */
bool dso__tls_block(struct dso *dso, struct tls_block *ret);

/* How glibc's __tls_get_addr() or a descriptor finds a library's thread-local. */
struct tls_request {
	/* A pair of words: the module's number and an offset; or a function and its argument. */
	struct elf_addr slot;
	bool is_descriptor;
	int64_t offset; /* from what that request gives */
};

/* For the one at @offset of the library's block. False with another C library. */
bool dso__tls_request(struct dso *dso, uint64_t offset, struct tls_request *ret);

/*
 * The word through which a library reaches its exported variable at @addr, if there is one. The
 * program may hold a copy of such a variable, and the library's own then never changes.
 */
bool dso__data_slot(struct dso *dso, struct elf_addr addr, struct elf_addr *ret);
/*
 * The word that has the address of @name from the moment that the binary is loaded, if there is
 * one.
 */
bool dso__import_slot(struct dso *dso, const char *name, struct elf_addr *ret);
/* Appends the strings of the entries with the tag @wanted, such as DT_NEEDED. */
struct error *dso__dynamic_strings(struct dso *dso, uint64_t wanted, struct string_list *list);
