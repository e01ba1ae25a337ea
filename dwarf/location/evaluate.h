/* Runs a DWARF expression on symbols instead of numbers, which gives a location made of exprs. */
#pragma once

#include "dwarf/instance.h"
#include "dwarf/location/frame.h"
#include "dwarf/location/loclist.h"
#include "flow/code.h"

/* The moment that locations are wanted for. */
struct moment {
	struct instance *body; /* NULL in code without DWARF */
	struct instant instant;
	struct frames *frames;
	struct arena *arena;	 /* takes the results */
	const struct code *code; /* of the body; NULL if it is not decoded */
	struct padding padding;	 /* that starts or ends at the point, if any */
	bool is_any_round; /* a loop comes back to the first instruction, and those rounds count */
};

/* Where the variable or parameter @die is, by its location or its constant value. */
struct error *moment__locate(const struct moment *moment, Dwarf_Die *die, struct location *ret);
struct error *moment__cfa(const struct moment *moment, struct value *ret);
/* Where the link-time address @addr is at run time. */
struct error *moment__address(const struct moment *moment, struct elf_addr addr, struct value *ret);
/* Where the thread-local at @offset of the binary's block is. */
struct error *moment__thread_local(const struct moment *moment, uint64_t offset, struct value *ret);
