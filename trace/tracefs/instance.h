/* A run's own tracefs instance, so that no other user's buffer is touched. */
#pragma once

#include "trace/tracer.h"

/* Makes one that does not record yet. @buffer_size is that of each CPU. */
struct error *tracefs_instance__make(const char *name, size_t buffer_size);
struct error *tracefs_instance__set(const char *name, const char *file, const char *value);
/* See backend_ops.admit. */
struct error *tracefs_instance__admit(const char *name, const struct pid_list *pids, bool replaces);
/* Starts recording the tasks that were admitted or, with SCOPE_SYSTEM, all. */
struct error *tracefs_instance__start(const char *name, enum scope_kind scope);
