/*
 * Shares the copies of a large request among threads. Each has an image to itself, so they need no
 * locks, and what they find does not depend on how they are timed.
 */
#pragma once

#include "probe/place/copies.h"

#define MAX_COPY_WORKERS (1 + MAX_IMAGE_TWINS)

/* It may change nothing but the copy's image, and what belongs to the copy or the worker. */
typedef struct error *copy_job(void *data, size_t worker, const struct copy *copy);

/* Does @job for each copy, which it may first move into a twin of @image. Gives the first error. */
struct error *found_copies__spread(struct found_copies *list, struct image *image, copy_job *job,
				   void *data);
/* Does most of the work of placing lines in the copies, if that can be done side by side. */
void found_copies__survey(struct found_copies *list, struct image *image);
