/*
 * What a BPF program writes for one hit: the header, a status byte for each capture, a slot for
 * each capture, and for --stack the kernel's stack. Each part starts at a multiple of 8.
 * Counted bytes follow their whole number.
 */
#pragma once

#include "trace/layout/layout.h"
#include "value/view.h"

/* A record's size is fixed before it is filled, so strings get little room at the first try. */
#define SHORT_STRING_SIZE 96
#define LONG_STRING_SIZE (4096 + 8)
#define MAX_KERNEL_FRAMES 127 /* what the kernel gives, by default */

struct bpf_record {
	uint64_t time_ns;
	uint32_t tid, pid;
	uint32_t site;
	uint16_t cpu;
	uint16_t string_size;
	char comm[COMM_SIZE];
	uint8_t statuses[]; /* enum unavailable */
};

struct bpf_kernel_stack {
	int64_t size; /* in bytes; negative if it could not be walked */
	uint64_t frames[MAX_KERNEL_FRAMES];
};

static inline size_t bpf_record__first_slot(const struct traced_site *site)
{
	return sizeof(struct bpf_record) + roundup(site->nr_captures, sizeof(uint64_t));
}

static inline size_t bpf_record__slot_size(const struct capture *capture, size_t string_size)
{
	if (capture->kind == CAPTURE_STRING || capture->kind == CAPTURE_COUNTED ||
	    capture->kind == CAPTURE_PATH)
		return string_size;
	/* Its last number is loaded as a whole word. */
	if (capture->kind == CAPTURE_FOLLOWED)
		return first_block(capture->arg->format.size) + capture->arg->type->followed.size +
		       sizeof(uint64_t);
	return capture->kind == CAPTURE_OBJECT ?
		       roundup(capture->value->load.size, sizeof(uint64_t)) :
		       sizeof(uint64_t);
}
