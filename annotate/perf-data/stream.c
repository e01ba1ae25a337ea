/* Cuts a file into records, and unpacks those that `perf record -z` has compressed. */
#include <errno.h>
#include <zstd.h>

#include "annotate/perf-data/internal.h"

#define RECORD_HEADER_SIZE sizeof(struct perf_event_header)

/* All compressed records form one zstd stream, so a record may begin in one and end in the next. */
struct unpacker {
	ZSTD_DStream *zstd;
	ZSTD_inBuffer input; /* points into the stream's body */
	bool may_hold_more;  /* zstd filled the buffer last time */
	size_t start, end;
	uint8_t buffer[4 * UINT16_MAX];
};

struct error *perf_data__damaged(const char *what)
{
	return error__new(ERR_CORRUPT, "%s is damaged", what);
}

static struct error *cut_short(const char *what)
{
	return error__hint(error__new(ERR_CORRUPT, "it is truncated, in %s", what),
			   "copy it again, or record again");
}

struct error *perf_stream__new(FILE *file, struct perf_stream **ret)
{
	struct perf_stream *stream = calloc(1, sizeof(*stream));

	if (!stream) {
		fclose(file);
		return error__no_memory();
	}
	stream->file = file;
	stream->left = UNTIL_THE_END;
	*ret = stream;
	return NULL;
}

void perf_stream__delete(struct perf_stream *stream)
{
	if (!stream)
		return;
	if (stream->unpacker)
		ZSTD_freeDStream(stream->unpacker->zstd);
	free(stream->unpacker);
	fclose(stream->file);
	free(stream);
}

struct error *perf_stream__read(struct perf_stream *stream, void *into, size_t size,
				const char *what)
{
	if (fread_unlocked(into, 1, size, stream->file) == size)
		return NULL;
	return ferror(stream->file) ? error__system(errno, "cannot read %s", what) :
				      cut_short(what);
}

static struct error *read_data(struct perf_stream *stream, void *into, size_t size)
{
	if (size > stream->left)
		return error__new(ERR_CORRUPT, "a record runs past the end of the data");
	if (stream->left != UNTIL_THE_END)
		stream->left -= size;
	return perf_stream__read(stream, into, size, "a record");
}

static struct error *skip_data(struct perf_stream *stream, uint64_t size)
{
	while (size) {
		size_t step = MIN(size, sizeof(stream->body));

		TRY(read_data(stream, stream->body, step));
		size -= step;
	}
	return NULL;
}

/* Points ret->body at @body, whose bytes need not be there yet. */
static struct error *parse_header(const uint8_t *header, const uint8_t *body,
				  struct raw_record *ret)
{
	struct reader reader = reader__at((struct bytes){ header, RECORD_HEADER_SIZE }, 0);
	uint32_t type = reader__uint(&reader, 4);
	uint16_t misc = reader__uint(&reader, 2);
	size_t size = reader__uint(&reader, 2);

	if (!type || size < RECORD_HEADER_SIZE)
		return perf_data__damaged("a record's header");
	*ret = (struct raw_record){ type, misc, { body, size - RECORD_HEADER_SIZE } };
	return NULL;
}

static bool is_at_end(struct perf_stream *stream)
{
	int next;

	if (stream->left != UNTIL_THE_END)
		return !stream->left;
	next = getc_unlocked(stream->file);
	if (next == EOF)
		return !ferror(stream->file);
	ungetc(next, stream->file);
	return false;
}

static struct error *next_stored(struct perf_stream *stream, struct raw_record *ret)
{
	uint8_t header[RECORD_HEADER_SIZE];
	struct reader body;

	*ret = (struct raw_record){};
	if (is_at_end(stream))
		return NULL;
	TRY(read_data(stream, header, sizeof(header)));
	TRY(parse_header(header, stream->body, ret));
	TRY(read_data(stream, stream->body, ret->body.size));
	if (ret->type != RECORD_TRACING_DATA && ret->type != RECORD_AUXTRACE)
		return NULL;
	/* These two are followed by data that their headers do not count. */
	body = reader__at(ret->body, 0);
	ret->body = (struct bytes){};
	return skip_data(stream, reader__uint(&body, ret->type == RECORD_AUXTRACE ? 8 : 4));
}

static struct error *start_unpacking(struct perf_stream *stream, const struct raw_record *raw)
{
	struct reader reader = reader__at(raw->body, 0);
	struct bytes packed = raw->body;

	if (raw->type == RECORD_COMPRESSED2)
		packed = reader__bytes(&reader, reader__uint(&reader, 8));
	if (reader.failed)
		return perf_data__damaged("a compressed record");
	if (!stream->unpacker) {
		TRY_ALLOC(stream->unpacker = calloc(1, sizeof(*stream->unpacker)));
		TRY_ALLOC(stream->unpacker->zstd = ZSTD_createDStream());
	}
	stream->unpacker->input = (ZSTD_inBuffer){ packed.data, packed.size, 0 };
	return NULL;
}

static struct error *unpacker__refill(struct unpacker *unpacker)
{
	ZSTD_outBuffer output = { unpacker->buffer, sizeof(unpacker->buffer),
				  unpacker->end - unpacker->start };
	size_t result;

	memmove(unpacker->buffer, unpacker->buffer + unpacker->start, output.pos);
	result = ZSTD_decompressStream(unpacker->zstd, &output, &unpacker->input);
	if (ZSTD_isError(result))
		return error__new(ERR_CORRUPT, "a compressed record is damaged: %s",
				  ZSTD_getErrorName(result));
	unpacker->start = 0;
	unpacker->end = output.pos;
	unpacker->may_hold_more = output.pos == output.size;
	return NULL;
}

/* ret->type is 0 once the input is used up. */
static struct error *unpacker__next(struct unpacker *unpacker, struct raw_record *ret)
{
	for (;;) {
		const uint8_t *header = unpacker->buffer + unpacker->start;
		size_t size = unpacker->end - unpacker->start;

		if (size >= RECORD_HEADER_SIZE) {
			TRY(parse_header(header, header + RECORD_HEADER_SIZE, ret));
			if (ret->body.size <= size - RECORD_HEADER_SIZE) {
				unpacker->start += RECORD_HEADER_SIZE + ret->body.size;
				return NULL;
			}
		}
		ret->type = 0;
		if (unpacker->input.pos == unpacker->input.size && !unpacker->may_hold_more)
			return NULL;
		TRY(unpacker__refill(unpacker));
	}
}

struct error *perf_stream__next(struct perf_stream *stream, struct raw_record *ret)
{
	for (;;) {
		struct unpacker *unpacker = stream->unpacker;

		if (unpacker) {
			TRY(unpacker__next(unpacker, ret));
			if (ret->type)
				return NULL;
		}
		TRY(next_stored(stream, ret));
		if (!ret->type && unpacker && unpacker->start != unpacker->end)
			return cut_short("a compressed record");
		if (ret->type != RECORD_COMPRESSED && ret->type != RECORD_COMPRESSED2)
			return NULL;
		TRY(start_unpacking(stream, ret));
	}
}
