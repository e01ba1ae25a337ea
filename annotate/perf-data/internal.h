/* What the parts of the perf.data reader share. */
#pragma once

#include <linux/perf_event.h>
#include <stdio.h>

#include "annotate/perf-data/perf-data.h"

/* The records that perf adds to the kernel's. */
enum {
	RECORD_ATTR = 64,
	RECORD_TRACING_DATA = 66,
	RECORD_BUILD_ID = 67,
	RECORD_FINISHED_ROUND = 68,
	RECORD_AUXTRACE = 71,
	RECORD_EVENT_UPDATE = 78,
	RECORD_FEATURE = 80,
	RECORD_COMPRESSED = 81,
	RECORD_COMPRESSED2 = 83,
};

#define MAX_BUILD_ID_SIZE 20
#define UNTIL_THE_END UINT64_MAX

struct raw_record {
	uint32_t type; /* 0 at the end */
	uint16_t misc;
	struct bytes body;
};

/* stream.c: one file's records as they are stored, with compression undone. */

struct perf_stream {
	FILE *file;
	uint64_t left;	 /* bytes of records, or UNTIL_THE_END */
	uint64_t latest; /* the highest time read so far */
	struct unpacker *unpacker;
	uint8_t body[UINT16_MAX];
};

/* Takes over @file, even on failure. */
struct error *perf_stream__new(FILE *file, struct perf_stream **ret);
void perf_stream__delete(struct perf_stream *stream);
DEFINE_SCOPED(perf_stream)
/* Reads exactly @size bytes of @what. */
struct error *perf_stream__read(struct perf_stream *stream, void *into, size_t size,
				const char *what);
/* ret->body is valid until the next call. */
struct error *perf_stream__next(struct perf_stream *stream, struct raw_record *ret);
RETURNS_ERROR struct error *perf_data__damaged(const char *what);

/* features.c */

enum {
	FEATURE_BUILD_IDS = 2,
	FEATURE_RELEASE = 4,
	FEATURE_EVENT_NAMES = 12,
	FEATURE_GROUPS = 17,
	FEATURE_FOLDER = 24,
	NR_FEATURES = 256,
};

struct perf_layout {
	struct perf_header header;
	struct hashmap events_by_id; /* each points to an event's number */
	bool is_backward;	     /* `perf record --overwrite` */
	bool is_split;		     /* the samples are in other files of a folder */
	size_t text_total;
	struct arena arena;
};

/* @stored is a perf_event_attr of any version. */
struct error *perf_layout__add_event(struct perf_layout *layout, struct bytes stored,
				     struct bytes ids);
bool perf_feature__is_used(uint64_t feature);
struct error *perf_layout__add_feature(struct perf_layout *layout, uint64_t feature,
				       struct bytes body);
/* Takes in a record that a pipe has in place of a header. Ignores any other. */
struct error *perf_layout__update(struct perf_layout *layout, const struct raw_record *raw);
bool perf_layout__find_event(const struct perf_layout *layout, uint64_t id, size_t *ret);
void perf_layout__cleanup(struct perf_layout *layout);

/* header.c */

/* Reads all that describes the recording, and leaves @stream at its first record. */
struct error *perf_layout__read(struct perf_layout *layout, struct perf_stream *stream);

/* record.c */

/* One allocation holds a record and all that it points to. */
struct parsed_record {
	struct perf_record record;
	uint64_t serial;
	size_t size;
	uint64_t extra[];
};

/* *ret is NULL for a record that says nothing of where samples fall. Otherwise free() it. */
struct error *raw_record__parse(const struct raw_record *raw, struct perf_layout *layout,
				struct parsed_record **ret);
/* @text takes 2 * MAX_BUILD_ID_SIZE + 1 bytes. */
void build_id__to_hex(struct bytes id, char *text);
