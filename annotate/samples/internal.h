/* What the files that sum and place samples share. */
#pragma once

#include "annotate/perf-data/perf-data.h"
#include "annotate/samples/samples.h"

enum recorded_kind {
	RECORDED_USER,
	RECORDED_KERNEL,
	RECORDED_MODULE,
	RECORDED_NO_FILE, /* generated code, a guest, or nothing known */
};

/*
 * A binary as the recording knows it. A place in it is an offset: in a user binary's file, from the
 * kernel's base symbol, or from where a module was loaded.
 */
struct recorded_binary {
	enum recorded_kind kind;
	const char *path, *name;
	const char *build_id; /* or NULL */
	struct perf_inode inode;
	const char *base_symbol; /* of the kernel */

	struct hashmap counts; /* of struct place_count */
	struct hashmap runs;   /* of struct branch_run */
	uint64_t nr_samples;
	size_t serial;
};

struct place_count {
	uint64_t place;
	size_t event;
	struct hist_entry sum;
};

struct recorded_mapping {
	uint64_t start, end;
	uint64_t place; /* of the start */
	struct recorded_binary *binary;
};

struct address_space {
	VEC(struct recorded_mapping) mappings; /* by address; none overlap */
	bool has_threads;
};

struct samples {
	struct samples_options options;
	struct perf_data *data;
	const struct perf_header *header;

	VEC(struct recorded_binary *) binaries; /* once loaded, the most sampled first */
	struct hashmap binaries_by_identity;
	struct recorded_binary *unknown, *guest, *kernel; /* the last may be NULL */
	bool hides_kernel_addresses;

	struct hashmap spaces; /* by process ID */
	struct address_space kernel_space;
	size_t nr_mappings;

	VEC(struct hist_entry) totals; /* by event */
	size_t nr_sums;		       /* counts, runs and readings */
	bool has_partial_branches;     /* stacks that leave out some kinds of branch */
	struct arena arena;
};

/* samples.c */

/* Zeroed room for one more sum, within the limit on them. */
struct error *samples__new_sum(struct samples *samples, struct hashmap *map, uint64_t key,
			       size_t size, void **ret);
/* False for an event that only carries mappings, and that no display shows. */
bool samples__describe_event(const struct samples *samples, size_t index,
			     struct annotation_event *ret);

/* maps.c */

struct error *samples__init_maps(struct samples *samples);
/* Follows any record but a sample. */
struct error *samples__update_maps(struct samples *samples, const struct perf_record *record);
/* Never NULL. A binary that is no file has only the place 0. */
struct recorded_binary *samples__locate(const struct samples *samples, enum perf_mode mode,
					uint32_t pid, struct run_addr addr, uint64_t *place);
/* After the last record: gives the binaries their build IDs, and sorts them. */
struct error *samples__finish_maps(struct samples *samples);
void samples__free_maps(struct samples *samples);

/* binary.c */

/* How well a file fits a recorded binary, from worst to best. */
enum binary_fit {
	FIT_UNRELATED,
	FIT_SAME_NAME, /* and nothing to check it by */
	FIT_OTHER_BUILD,
	FIT_SAME_FILE, /* as far as can be told without a build ID */
	FIT_SAME_BUILD,
};

enum binary_fit recorded_binary__fit(const struct recorded_binary *binary,
				     const struct samples *samples, struct dso *dso);
/* The error for a @dso that does not fit. */
RETURNS_ERROR struct error *recorded_binary__mismatch(const struct recorded_binary *binary,
						      const struct samples *samples,
						      struct dso *dso);
void samples__note_unchecked(const struct samples *samples, const char *name);
/* The best fit of any binary. ERR_MISMATCH if samples cannot be put on @dso. */
struct error *samples__best_fit(const struct samples *samples, struct dso *dso,
				enum binary_fit *ret);

/* Turns the places of one recorded binary into the addresses of its file. */
struct placement {
	struct dso *dso;
	struct elf_addr base;
};

struct error *placement__init(struct placement *placement, const struct recorded_binary *binary,
			      struct dso *dso);
bool placement__addr(const struct placement *placement, uint64_t place, struct elf_addr *ret);

/* target.c */

/* Whether the options let it be listed and searched. */
bool samples__includes(const struct samples *samples, const struct recorded_binary *binary);
void samples__name_kernel(const struct samples *samples, struct target_options *options);
/* A target whose first dso is the build that was recorded. @options say where to search. */
struct error *samples__open_binary(struct samples *samples, const struct recorded_binary *binary,
				   const struct target_options *options, struct target **ret);
