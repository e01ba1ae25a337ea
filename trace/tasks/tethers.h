/*
 * Keeps inherited uprobe events with their tasks.
 *
 * When the kernel switches between two tasks that have inherited the same events, it swaps those
 * instead, and each event goes on naming the task that it was made for. A task that ends may then
 * take along the only event that names the other, whose breakpoints go without a word.
 *
 * Since Linux 6.12 one kind of event forbids the swap. Before that, each new task gets a tether
 * as soon as it is reported: events that name it, and that are ours to close.
 */
#pragma once

#include <sys/types.h>

#include "lib/error.h"

struct tethers;

/* @ids are those of the events in tracefs. */
struct error *tethers__new(bool with_children, const uint64_t *ids, size_t nr_ids,
			   struct tethers **ret);
void tethers__delete(struct tethers *tethers);
DEFINE_SCOPED(tethers)

/* For the tasks that @pid starts from now on. */
struct error *tethers__add(struct tethers *tethers, pid_t pid);
/* Keep up at once when this descriptor, which may be -1, is readable. */
int tethers__fd(const struct tethers *tethers);
struct error *tethers__keep_up(struct tethers *tethers);
/* Whether a task may have run without its probes for a moment. */
bool tethers__came_late(const struct tethers *tethers);
