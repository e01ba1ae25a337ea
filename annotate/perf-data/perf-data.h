/* Reads what `perf record` writes, as a file, a pipe or a folder, in the order of time. */
#pragma once

#include "lib/address.h"
#include "lib/arena.h"
#include "lib/hashmap.h"
#include "lib/reader.h"

struct perf_event {
	const char *name;
	unsigned int group; /* the number of its leader */
	bool is_dummy;	    /* only carries mappings and tasks */

	/* From its perf_event_attr. */
	uint64_t sample_type, read_format, branch_sample_type;
	uint64_t fixed_period; /* 0 if it is sampled by frequency */
	bool has_sample_id, is_inherited;
};

struct perf_build_id {
	const char *path;
	/* In hex. Older perf pads a short one with zeros, and all cut it at 20 bytes. */
	const char *id;
	bool is_kernel; /* or a module */
};

/* A pipe describes itself as it goes, so this is complete only after the last record. */
struct perf_header {
	const char *name; /* of the input, for messages */
	VEC(struct perf_event) events;
	VEC(struct perf_build_id) build_ids;
	const char *release; /* of the kernel; NULL if unknown */
	bool has_hardware_trace;
	uint64_t nr_lost;	/* records that the kernel dropped */
	uint64_t nr_unassigned; /* samples of events that the header does not list */
};

enum perf_mode {
	PERF_MODE_USER,
	PERF_MODE_KERNEL,
	PERF_MODE_OTHER, /* a guest or a hypervisor */
};

/* A counter that was read along with a sample. */
struct perf_reading {
	uint64_t id, value;
	size_t event;
};

struct perf_branch {
	struct run_addr from, to;
	uint16_t cycles; /* since the branch before it; 0 if unknown */
	bool is_predicted, is_mispredicted;
	bool is_interruption; /* an interrupt or an aborted transaction: no instruction's doing */
};

#define PERF_NO_CPU UINT32_MAX

struct perf_sample {
	size_t event;
	struct run_addr ip;
	uint64_t period;
	uint32_t cpu;
	bool has_readings; /* then they count, and not the period */
	struct perf_reading *readings;
	size_t nr_readings;
	struct perf_branch *branches; /* the newest first */
	size_t nr_branches;
};

/* Which file was mapped. All zero if unknown. */
struct perf_inode {
	uint32_t major, minor;
	uint64_t number, generation;
};

struct perf_mapping {
	struct run_addr start;
	uint64_t size, offset;
	const char *path;
	const char *build_id; /* or NULL */
	struct perf_inode inode;
};

struct perf_record {
	enum perf_record_kind {
		PERF_SAMPLED,
		PERF_MAPPED,
		PERF_CODE_ADDED, /* by the kernel, such as a BPF program; the path is its name */
		PERF_CODE_REMOVED,
		PERF_FORKED,
		PERF_EXECUTED,
		PERF_EXITED,
	} kind;
	enum perf_mode mode;
	uint32_t pid, tid;
	uint64_t time;
	union {
		struct perf_sample sample;
		struct perf_mapping mapping;
		uint32_t parent_pid; /* of PERF_FORKED; UINT32_MAX if it inherits no mappings */
	};
};

struct perf_data;

/* "-" is standard input. */
struct error *perf_data__open(const char *path, struct perf_data **ret);
/* The bytes must outlive the reader. */
struct error *perf_data__open_bytes(struct bytes bytes, struct perf_data **ret);
void perf_data__delete(struct perf_data *data);
DEFINE_SCOPED(perf_data)

const struct perf_header *perf_data__header(const struct perf_data *data);
/* *ret is valid until the next call, and NULL at the end. */
struct error *perf_data__next(struct perf_data *data, const struct perf_record **ret);
