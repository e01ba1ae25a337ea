/* Where the running kernel keeps what a uprobe's registers do not show, by its BTF. */
#pragma once

#include "arch/arch.h"

#define MAX_TASK_LOADS 3

/* From the current task: add an offset and load a word, for each offset in turn. */
struct task_path {
	uint32_t offsets[MAX_TASK_LOADS];
	size_t len; /* 0 if this kernel does not tell */
};

struct task_layout {
	struct task_path thread_pointer;
	/*
	 * Where that may be out of date: glibc's list, and how far below the thread pointer it is.
	 */
	struct task_path robust_list;
	int32_t robust_list_distance;
	/* The address of the uretprobe that is firing. No helper gives it before Linux 6.6. */
	struct task_path uretprobe_address;
	/* These start from a mapping, and not from the task. */
	struct task_path mapping_start, mapping_end, mapping_page, mapping_inode, mapping_file_size;
};

struct task_layout task_layout__read(const struct arch *arch);
