/* The per-CPU ring buffers of one tracefs instance. */
#pragma once

#include "trace/tasks/record-queue.h"

struct tracefs_buffers;

/* @stack_type is the ID of the records that hold kernel stacks, or 0 if there are none. */
struct error *tracefs_buffers__new(const char *instance, unsigned int stack_type,
				   struct tracefs_buffers **ret);
void tracefs_buffers__delete(struct tracefs_buffers *buffers);
DEFINE_SCOPED(tracefs_buffers)

/* Readable when one of them fills up. */
int tracefs_buffers__fd(const struct tracefs_buffers *buffers);
/* See backend_ops.collect. A stack record is joined to the record that it belongs to. */
struct error *tracefs_buffers__collect(struct tracefs_buffers *buffers, struct record_queue *queue,
				       uint64_t *complete_to);
/* Recording has stopped, so no record need wait for its stack. */
void tracefs_buffers__expect_no_more(struct tracefs_buffers *buffers);
