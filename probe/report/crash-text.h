/* Finds the frames and registers in one line of an oops, a backtrace or a sanitizer's report. */
#pragma once

#include "arch/arch.h"
#include "lib/arena.h"

struct crash_frame {
	enum {
		FRAME_KERNEL,	 /* "f+0x1c/0x80 [module]" */
		FRAME_GLIBC,	 /* "./prog(f+0x1c) [0x55d0]" */
		FRAME_SANITIZER, /* "#1 0x55d0 (/bin/prog+0x11a8)" */
	} kind;
	struct span span;
	const char *binary;   /* a module's name or a path; NULL for the kernel itself */
	const char *build_id; /* or NULL */
	const char *symbol;   /* NULL if the offset is an address in the file */
	uint64_t offset, size;
	bool is_return_address;
	bool has_faulted; /* the registers that follow are its own */
	bool is_guess;	  /* "?": it was found on the stack, but may be left over */
};

struct crash_register {
	const char *name; /* as printed */
	const struct arch_reg *reg;
	uint64_t value;
};

struct crash_line {
	VEC(struct crash_frame) frames;
	VEC(struct crash_register) registers;
	bool ends_registers; /* any that follow belong to something else */
	const char *release; /* of the kernel, if the line states it */
};

/* Fills a zeroed one. Registers are looked for only with an @arch. Strings live in @arena. */
struct error *crash_line__parse(struct crash_line *line, const char *text, const struct arch *arch,
				struct arena *arena);
void crash_line__cleanup(struct crash_line *line);
