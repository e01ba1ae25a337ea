/* Statically defined tracing markers, as <sys/sdt.h> leaves them in .note.stapsdt. */
#pragma once

#include "dso/dso.h"

/* One place; a marker has several where its code was inlined or repeated. */
struct sdt_marker {
	const char *provider, *name;
	const char *arguments; /* "-4@%edi 8@-16(%rbp)", in the assembler's syntax */
	struct elf_addr addr;
	struct elf_addr semaphore; /* 0 if it has none */
};

struct marker_list {
	VEC_FIELDS(struct sdt_marker);
};

/* Appends the markers of @dso, in the file's order. */
struct error *dso__markers(struct dso *dso, struct marker_list *list);

/*
 * Appends those of the note section @notes. @base is the address of .stapsdt.base, or 0 without
 * one. The strings point into @notes.
 */
struct error *sdt__parse_notes(struct bytes notes, struct elf_addr base, struct marker_list *list);
