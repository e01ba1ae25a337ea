/*
 * Descriptors for the files of a target. They stay open between uses, up to half of RLIMIT_NOFILE;
 * past that the least recently used one that nobody holds is closed, and reopened when next needed.
 */
#pragma once

#include <sys/stat.h>

#include "lib/address.h"

struct data_cache {
	VEC(struct data_file *) open; /* the least recently used first */
	size_t limit;
};

struct data_file {
	struct data_cache *cache;
	const char *path; /* borrowed */
	struct stat status;
	int fd; /* -1 while closed */
	unsigned int users;
};

void data_cache__init(struct data_cache *cache);
/* Every file must have been closed. */
void data_cache__cleanup(struct data_cache *cache);

/* @file must not move until it is closed. */
struct error *data_file__open(struct data_file *file, struct data_cache *cache, const char *path);
void data_file__close(struct data_file *file);

/* The descriptor stays open until data_file__put(). ERR_MISMATCH if the file has changed. */
struct error *data_file__get(struct data_file *file, int *ret);
void data_file__put(struct data_file *file);

/* *ret is less than @size only at the end of the file. */
struct error *data_file__read(struct data_file *file, struct file_off offset, void *buf,
			      size_t size, size_t *ret);
/* Changes whenever the file does. */
uint64_t data_file__identity(const struct data_file *file);
