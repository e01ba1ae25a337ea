/* Files that may be anything: a FIFO, a device or a directory gives an error, and never blocks. */
#pragma once

#include <sys/stat.h>

#include "lib/strbuf.h"
#include "lib/vec.h"

/* Opens a regular file for reading. @status may be NULL. */
struct error *file__open(const char *path, struct stat *status, int *ret);
/* Appends a regular file, also one in /proc or /sys. ERR_LIMIT past @limit bytes. */
struct error *file__read(const char *path, size_t limit, struct strbuf *buf);
/* The same for anything that is open already, which may block. @name is for messages. */
struct error *fd__read_to_end(int fd, const char *name, size_t limit, struct strbuf *buf);
/* Appends the names in a folder, which live in @arena. A missing folder is empty. */
struct error *file__list_dir(struct arena *arena, const char *path, struct string_list *names);
bool file__is_regular(const char *path);
/* Whether @err only says that a path leads nowhere. */
bool file__is_missing(const struct error *err);
bool file__same(const struct stat *a, const struct stat *b);
/* Changes whenever the file does. */
uint64_t file__identity(const struct stat *status);

/*
 * Tells whether this process reads one file, under whatever name. Whoever opens an input without
 * the functions above notes that.
 */
void file__watch(const struct stat *status);
void file__note_read(const char *path);
void fd__note_read(int fd);
bool file__watched_was_read(void);
