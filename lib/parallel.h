/* Spreads numbered pieces of work over the CPUs that this process may use. */
#pragma once

#include "lib/error.h"

#define MAX_WORKERS 16

/* Worker 0 is the calling thread. Each worker meets its items in rising order. */
typedef struct error *parallel_fn(void *data, size_t worker, size_t item);

/* How many workers @nr_items can keep busy: from 1 to MAX_WORKERS. */
size_t parallel__nr_workers(size_t nr_items);
/* Stops early on failure, and returns the error of the lowest item that failed. */
MUST_CHECK struct error *parallel__run(size_t nr_workers, size_t nr_items, parallel_fn *work,
				       void *data);
