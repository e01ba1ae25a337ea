/* A quick look into a module's file, as is needed for a thousand at a time. Private to dso/. */
#pragma once

#include "dso/kernel/kernel.h"

/* Keeps its buffers from one module to the next. Start with only `roots` set. One per thread. */
struct module_scan {
	const struct string_list *roots; /* see kernel__roots() */
	struct strbuf path;		 /* of the file that was read; empty if there was none */
	VEC(Elf64_Sym) symbols;
	struct byte_list names;
	VEC(Elf64_Shdr) sections;
};

/*
 * Reads the symbols of any file of @module that needs no unpacking, which for all of them would
 * take seconds. There are none if no such file can be read. Nothing is checked against a build.
 */
struct error *module_scan__read(struct module_scan *scan, const struct module *module);
const char *module_scan__name(const struct module_scan *scan, const Elf64_Sym *symbol);
void module_scan__cleanup(struct module_scan *scan);
