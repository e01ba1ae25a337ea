/*
 * Opens a recording and puts its records in order. perf copies one CPU's buffer after another, so a
 * sample can be stored before the mapping that it falls in. After each pass over the buffers it
 * writes a mark; nothing that follows a mark is older than all that came before the previous one.
 */
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <sys/stat.h>

#include "annotate/perf-data/internal.h"
#include "lib/file.h"

/* Where there are no marks, records wait only until this many bytes of them do. */
#define MAX_WAITING_SIZE (64 << 20)
/* How many records are taken from one file of a folder before the others are looked at. */
#define BATCH 64

struct perf_data {
	struct perf_layout layout;
	VEC(struct perf_stream *) streams; /* those that have more */
	size_t current;

	VEC(struct parsed_record *) waiting; /* a heap, with the oldest on top */
	size_t waiting_size;
	uint64_t nr_read;
	uint64_t settled;      /* no record that is older is still to come */
	uint64_t time_at_mark; /* the latest time before the last mark */
	struct parsed_record *given;
};

static bool is_older(const struct parsed_record *a, const struct parsed_record *b)
{
	return (COMPARE(a->record.time, b->record.time) ?: COMPARE(a->serial, b->serial)) < 0;
}

/* There must be room for it. */
static void push(struct perf_data *data, struct parsed_record *record)
{
	struct parsed_record **heap = data->waiting.items;
	size_t at = data->waiting.len++;

	for (; at && is_older(record, heap[(at - 1) / 2]); at = (at - 1) / 2)
		heap[at] = heap[(at - 1) / 2];
	heap[at] = record;
	data->waiting_size += record->size;
}

static struct parsed_record *pop(struct perf_data *data)
{
	struct parsed_record **heap = data->waiting.items;
	size_t len = --data->waiting.len, at = 0;
	struct parsed_record *oldest = heap[0], *last = heap[len];

	for (size_t child = 1; child < len; at = child, child = 2 * at + 1) {
		if (child + 1 < len && is_older(heap[child + 1], heap[child]))
			child++;
		if (!is_older(heap[child], last))
			break;
		heap[at] = heap[child];
	}
	heap[at] = last;
	data->waiting_size -= oldest->size;
	return oldest;
}

static void choose_stream(struct perf_data *data)
{
	data->current = 0;
	for (size_t i = 1; i < data->streams.len; i++) {
		if (data->streams.items[i]->latest < data->streams.items[data->current]->latest)
			data->current = i;
	}
}

static struct error *read_record(struct perf_data *data)
{
	struct perf_stream *stream = data->streams.items[data->current];
	struct parsed_record *parsed;
	struct raw_record raw;

	TRY(perf_stream__next(stream, &raw));
	if (!raw.type) {
		perf_stream__delete(stream);
		data->streams.items[data->current] = data->streams.items[--data->streams.len];
		choose_stream(data);
		return NULL;
	}
	if (raw.type == RECORD_FINISHED_ROUND && !data->layout.is_split &&
	    !data->layout.is_backward) {
		data->settled = data->time_at_mark;
		data->time_at_mark = stream->latest;
	}
	TRY(vec__reserve(&data->waiting, 1));
	TRY(raw_record__parse(&raw, &data->layout, &parsed));
	if (!parsed)
		return NULL;
	parsed->serial = ++data->nr_read;
	stream->latest = MAX(stream->latest, parsed->record.time);
	push(data, parsed);
	if (data->nr_read % BATCH == 0)
		choose_stream(data);
	return NULL;
}

static bool can_give(const struct perf_data *data)
{
	return data->waiting.len && (data->waiting.items[0]->record.time <= data->settled ||
				     data->waiting_size > MAX_WAITING_SIZE);
}

struct error *perf_data__next(struct perf_data *data, const struct perf_record **ret)
{
	struct error *err = NULL;

	free(TAKE(data->given));
	while (!err && data->streams.len && !can_give(data))
		err = read_record(data);
	if (!err && !data->streams.len && !data->layout.header.events.len)
		err = error__new(ERR_CORRUPT, "it describes no event");
	if (err)
		return error__wrap(err, "%s", data->layout.header.name);
	data->given = data->waiting.len ? pop(data) : NULL;
	*ret = data->given ? &data->given->record : NULL;
	return NULL;
}

static struct error *add_stream(struct perf_data *data, FILE *file)
{
	SCOPED(perf_stream) struct perf_stream *stream = NULL;

	if (!file)
		return error__system(errno, "cannot open it");
	fd__note_read(fileno(file));
	TRY(perf_stream__new(file, &stream));
	TRY(vec__reserve(&data->streams, 1));
	data->streams.items[data->streams.len++] = TAKE(stream);
	return NULL;
}

static struct error *read_header(struct perf_data *data, FILE *file)
{
	TRY(add_stream(data, file));
	return perf_layout__read(&data->layout, data->streams.items[0]);
}

static struct error *open_file(struct perf_data *data, FILE *file)
{
	TRY(read_header(data, file));
	if (data->layout.is_split)
		return error__hint(error__new(ERR_UNSUPPORTED, "it is only a part of a recording"),
				   "name the folder that `perf record --threads` wrote");
	return NULL;
}

static struct error *open_folder(struct perf_data *data, const char *folder)
{
	struct arena *arena = &data->layout.arena;
	SCOPED(vec) struct string_list names = {};
	const char *path;

	TRY_ALLOC(path = arena__printf(arena, "%s/data", folder));
	if (!file__is_regular(path))
		return error__new(ERR_CORRUPT, "it is a folder, and holds no recording");
	TRY(read_header(data, fopen(path, "re")));
	TRY(file__list_dir(arena, folder, &names));
	vec__for_each(name, &names) {
		TRY_ALLOC(path = arena__printf(arena, "%s/%s", folder, *name));
		if (data->layout.is_split && !fnmatch("data.[0-9]*", *name, 0) &&
		    file__is_regular(path))
			TRY(add_stream(data, fopen(path, "re")));
	}
	if (data->layout.is_split && data->streams.len == 1)
		return error__new(ERR_CORRUPT, "its files data.0, data.1 and so on are missing");
	return NULL;
}

static struct error *open_path(struct perf_data *data, const char *path)
{
	struct stat status;

	if (!strcmp(path, "-")) {
		data->layout.header.name = "standard input";
		if (isatty(STDIN_FILENO))
			return error__new(ERR_USAGE, "it is a terminal, not a recording");
		return open_file(data, fdopen(fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0), "r"));
	}
	if (!stat(path, &status) && S_ISDIR(status.st_mode))
		return open_folder(data, path);
	return open_file(data, fopen(path, "re"));
}

struct error *perf_data__open(const char *path, struct perf_data **ret)
{
	SCOPED(perf_data) struct perf_data *data = calloc(1, sizeof(*data));
	struct error *err;

	TRY_ALLOC(data);
	TRY_ALLOC(data->layout.header.name = arena__strdup(&data->layout.arena, path));
	err = open_path(data, path);
	if (err)
		return error__wrap(err, "%s", data->layout.header.name);
	*ret = TAKE(data);
	return NULL;
}

struct error *perf_data__open_bytes(struct bytes bytes, struct perf_data **ret)
{
	SCOPED(perf_data) struct perf_data *data = calloc(1, sizeof(*data));

	TRY_ALLOC(data);
	data->layout.header.name = "the recording";
	TRY(open_file(data, fmemopen((void *)bytes.data, bytes.size, "r")));
	*ret = TAKE(data);
	return NULL;
}

void perf_data__delete(struct perf_data *data)
{
	if (!data)
		return;
	vec__for_each(stream, &data->streams)
		perf_stream__delete(*stream);
	vec__for_each(record, &data->waiting)
		free(*record);
	free(data->given);
	vec__cleanup(&data->streams);
	vec__cleanup(&data->waiting);
	perf_layout__cleanup(&data->layout);
	free(data);
}

const struct perf_header *perf_data__header(const struct perf_data *data)
{
	return &data->layout.header;
}
