/*
 * What a BPF program writes for one hit: the header, a status byte for each capture, a slot for
 * each capture, and perhaps the frames of a stack. Each part starts at a multiple of 8.
 * Counted bytes follow their whole number.
 */
#pragma once

#include <limits.h>

#include "trace/bpf/expr.h"
#include "value/view.h"

/* A record's size is fixed before it is filled, so strings get little room at the first try. */
#define SHORT_STRING_SIZE 96
#define LONG_STRING_SIZE (4096 + 8)
#define MAX_FRAMES 127 /* what the kernel gives of its own stack, by default */

struct bpf_record {
	uint64_t time_ns;
	uint32_t tid, pid;
	uint32_t site;
	uint16_t cpu;
	uint16_t string_size;
	char comm[COMM_SIZE];
	uint8_t statuses[]; /* enum unavailable */
};

struct bpf_stack {
	int64_t size; /* in bytes; negative if it could not be walked */
	uint64_t frames[MAX_FRAMES];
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

size_t bpf_record__size(const struct traced_site *site, size_t string_size);

/* In place of a duty's facts: all of the header. */
#define ALL_FACTS UINT_MAX

/*
 * Fills the record at RECORD. Goes to @too_long, if that is not NULL, when a string fills its slot.
 * The frames of a program's stack are left to the caller.
 */
void compile__fill(struct compiler *compiler, const struct traced_site *site, unsigned int facts,
		   int string_size, struct label *too_long);
/*
 * Sends a record to the reader. After it come @extra_size bytes from where the last spill points.
 */
void compile__emit(struct compiler *compiler, const struct traced_site *site, size_t extra_size);
/* Leaves the site's number in R0. */
void compile__site_number(const struct compiler *compiler, const struct traced_site *site);
/* Adds 1 to a counter of struct bpf_control: CONTROL(lost), say. */
void compile__count_in_control(struct assembler *as, const struct bpf_env *env, int counter);

/* Fills in the task, time and stack of @hit, and gives a result for each capture of @site. */
struct error *bpf_record__decode(const struct bpf_record *record, const struct traced_site *site,
				 struct arena *scratch, struct hit *hit, struct hit_value **ret);
/* The whole hit, for a record of what the kernel keeps: see traced_site.kept. */
struct error *bpf_record__decode_kept(const struct bpf_record *record, struct trace_job *job,
				      struct hit *ret);
