/*
 * The samples of a perf.data file, summed by binary and place. Loading opens no binary, and takes
 * memory for the code that was sampled, not for the length of the recording.
 */
#pragma once

#include "annotate/annotation.h"
#include "lib/reporter.h"

/* The strings must outlive the samples. */
struct samples_options {
	const char *cpus;     /* "0,2-3": only samples taken there count. NULL for all */
	const char *binaries; /* "a.out,libc.so.6": only these are listed, or searched for a name */
	struct reporter reporter;
};

struct samples;

/* @path is a file, a FIFO, the folder that `perf record --threads` writes, or "-" for stdin. */
struct error *samples__load(const char *path, const struct samples_options *options,
			    struct samples **ret);
struct error *samples__load_bytes(struct bytes bytes, const struct samples_options *options,
				  struct samples **ret);
void samples__delete(struct samples *samples);
DEFINE_SCOPED(samples)

/*
 * Points @options at the recorded binary that holds @function, unless they name a file or process
 * already, and at the recorded kernel. What it stores there lives as long as @samples.
 */
struct error *samples__choose_target(struct samples *samples, const struct probe_spec *spec,
				     struct target_options *options);
/*
 * Adds the recording's events, counts and branch statistics; annotation__calc_percent() is left to
 * the caller. ERR_MISMATCH if another build of the annotation's binary was recorded.
 */
struct error *samples__annotate(struct samples *samples, struct annotation *annotation);
