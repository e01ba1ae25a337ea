/*
 * Compiles captures. One that is to show memory as it was at the function's entry is made there, by
 * the companion, into a map: its stash. The site then copies it from there.
 */
#pragma once

#include "trace/bpf/expr.h"

/* A stash is a status byte in a word of its own, and then a slot. */
#define STASH_HEADER_SIZE 8

/*
 * Fills a status byte and a slot, at these offsets from RECORD. Goes to @too_long, if that is not
 * NULL, when a string fills its slot.
 */
void compile__capture(struct compiler *compiler, const struct capture *capture, int status,
		      int slot, int string_size, struct label *too_long);
/* At a companion. */
void compile__stashes(struct compiler *compiler);

/* Leaves in R0 the address of a CAPTURE_STRING's or a CAPTURE_PATH's text. */
enum memory compile__text_address(struct compiler *compiler, const struct capture *capture,
				  struct failure *failure);
/* Leaves the start of a CAPTURE_COUNTED in R8, and its length in R9. */
enum memory compile__counted_parts(struct compiler *compiler, const struct capture *capture,
				   struct failure *failure);
