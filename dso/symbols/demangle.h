/* C++ and Rust symbols as the source spells them. */
#pragma once

#include "lib/strbuf.h"

enum demangle_style {
	DEMANGLE_NAME,	    /* "store::put" */
	DEMANGLE_SIGNATURE, /* "store::put(int) const" */
};

bool is_mangled(const char *symbol);
/*
 * Replaces @buf with the name, less any clone suffix, ABI tag or Rust hash. False if @symbol is not
 * mangled. Threads may call it at once.
 */
bool demangle(const char *symbol, enum demangle_style style, struct strbuf *buf);
/* Replaces @buf with the bare name of the type whose method a Rust @symbol is. False if none. */
bool demangle_rust_owner(const char *symbol, struct strbuf *buf);
