/* What every-copy.c and its BPF program share. */
#pragma once

#include <linux/types.h>

#define MAX_VALUES 6

/* How to read one number: start from a register or from 0, add, and perhaps load from there. */
struct recipe {
	__u64 addend;
	__u32 pt_regs_offset;
	__u8 uses_register;
	__u8 load_size; /* 0: no load */
	__u8 loads_user_memory;
};

/* The map "recipes" has one for each site. A probe's cookie is the site's index. */
struct site_recipes {
	struct recipe values[MAX_VALUES];
};

struct hit {
	__u64 values[MAX_VALUES];
	__u32 site;
	__u32 faults; /* a bit for each value that could not be read */
	char comm[16];
};
