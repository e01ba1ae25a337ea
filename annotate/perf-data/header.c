/* The start of a perf.data file, and the sections that it points to. */
#include <errno.h>
#include <inttypes.h>

#include "annotate/perf-data/internal.h"

#define MAGIC_SIZE 8
#define PIPE_HEADER_SIZE 16
#define FILE_HEADER_SIZE 104
#define SECTION_ENTRY_SIZE 16
#define MAX_SECTIONS_SIZE (128 << 20)

struct file_section {
	uint64_t offset, size;
};

struct file_reader {
	struct perf_layout *layout;
	struct perf_stream *stream;
	uint64_t file_size;
	uint64_t total; /* of the sections that were read */
	struct arena arena;
};

static void file_reader__cleanup(struct file_reader *file)
{
	arena__cleanup(&file->arena);
}

static struct file_section next_section(struct reader *reader)
{
	uint64_t offset = reader__uint(reader, 8);

	return (struct file_section){ offset, reader__uint(reader, 8) };
}

static struct error *check_section(const struct file_reader *file, struct file_section section,
				   const char *what)
{
	if (section.offset <= file->file_size && section.size <= file->file_size - section.offset)
		return NULL;
	return error__hint(error__new(ERR_CORRUPT,
				      "it is truncated: its %" PRIu64 " bytes do not hold %s",
				      file->file_size, what),
			   "copy it again, or record again");
}

static struct error *seek_to(struct file_reader *file, struct file_section section,
			     const char *what)
{
	TRY(check_section(file, section, what));
	if (fseeko(file->stream->file, (off_t)section.offset, SEEK_SET))
		return error__system(errno, "cannot seek to %s", what);
	return NULL;
}

static struct error *read_section(struct file_reader *file, struct file_section section,
				  const char *what, struct bytes *ret)
{
	uint8_t *data;

	TRY(seek_to(file, section, what));
	file->total += section.size;
	if (file->total > MAX_SECTIONS_SIZE)
		return error__new(ERR_LIMIT, "its header is too large");
	TRY_ALLOC(data = arena__alloc(&file->arena, section.size, 1));
	*ret = (struct bytes){ data, section.size };
	return perf_stream__read(file->stream, data, section.size, what);
}

/* Each entry is a perf_event_attr, and then where the event's IDs are. */
static struct error *read_events(struct file_reader *file, struct file_section section,
				 uint64_t entry_size)
{
	struct reader reader;
	struct bytes table = {};

	if (entry_size <= SECTION_ENTRY_SIZE || section.size % entry_size)
		return perf_data__damaged("the list of events");
	TRY(read_section(file, section, "the list of events", &table));
	for (reader = reader__at(table, 0); reader__left(&reader);) {
		struct bytes attr = reader__bytes(&reader, entry_size - SECTION_ENTRY_SIZE);
		struct bytes ids = {};

		TRY(read_section(file, next_section(&reader), "the IDs of an event", &ids));
		TRY(perf_layout__add_event(file->layout, attr, ids));
	}
	return NULL;
}

/* A table at @offset has an entry for each bit that is set in @flags. */
static struct error *read_features(struct file_reader *file, struct bytes flags, uint64_t offset)
{
	static const char what[] = "the end of the header, which follows the samples";

	for (unsigned int feature = 0; feature < NR_FEATURES; feature++) {
		struct file_section section = { offset, SECTION_ENTRY_SIZE };
		struct bytes bytes = {};
		struct reader entry;

		if (!(flags.data[feature / 8] >> feature % 8 & 1))
			continue;
		offset += SECTION_ENTRY_SIZE;
		file->layout->is_split |= feature == FEATURE_FOLDER;
		TRY(read_section(file, section, what, &bytes));
		entry = reader__at(bytes, 0);
		section = next_section(&entry);
		TRY(check_section(file, section, what));
		if (!perf_feature__is_used(feature))
			continue;
		TRY(read_section(file, section, what, &bytes));
		TRY(perf_layout__add_feature(file->layout, feature, bytes));
	}
	return NULL;
}

/* A file's sections are in no fixed order, so one that comes through a pipe is stored first. */
static struct error *spool(struct perf_stream *stream, struct bytes start)
{
	FILE *copy = tmpfile(), *input = stream->file;
	size_t size;
	int errnum;

	if (!copy)
		return error__system(errno, "cannot make a temporary file");
	stream->file = copy;
	fwrite(start.data, 1, start.size, copy);
	while (!ferror(copy) && (size = fread(stream->body, 1, sizeof(stream->body), input)))
		fwrite(stream->body, 1, size, copy);
	errnum = ferror(input) || ferror(copy) || fflush(copy) ? errno : 0;
	fclose(input);
	return errnum ? error__system(errnum, "cannot copy it to a temporary file") : NULL;
}

static struct error *read_file_header(struct perf_layout *layout, struct perf_stream *stream)
{
	SCOPED(file_reader) struct file_reader file = { .layout = layout, .stream = stream };
	struct file_section events, data;
	struct bytes header = {};
	struct reader reader;
	uint64_t entry_size;

	if (fseeko(stream->file, 0, SEEK_END))
		return error__system(errno, "cannot seek");
	file.file_size = ftello(stream->file);
	TRY(read_section(&file, (struct file_section){ 0, FILE_HEADER_SIZE }, "a header", &header));
	reader = reader__at(header, PIPE_HEADER_SIZE);
	entry_size = reader__uint(&reader, 8);
	events = next_section(&reader);
	data = next_section(&reader);
	next_section(&reader); /* no longer used */
	if (!data.size)
		return error__hint(error__new(ERR_CORRUPT, "the recording was never finished"),
				   "`perf record` is still running, or it was killed");
	TRY(read_events(&file, events, entry_size));
	TRY(check_section(&file, data, "all of the samples"));
	TRY(read_features(&file, reader__bytes(&reader, NR_FEATURES / 8), data.offset + data.size));
	stream->left = data.size;
	return seek_to(&file, data, "all of the samples");
}

static struct error *check_magic(const uint8_t *magic, size_t size)
{
	if (!size)
		return error__new(ERR_CORRUPT, "it is empty");
	if (!memcmp(magic, "PERFILE2", size))
		return NULL;
	if (!memcmp(magic, "2ELIFREP", size))
		return error__new(
			ERR_UNSUPPORTED,
			"it was recorded on a big-endian machine, which is not supported");
	if (!memcmp(magic, "PERFFILE", size))
		return error__new(ERR_UNSUPPORTED, "it has perf's first format, from before 2012");
	return error__hint(error__new(ERR_CORRUPT, "it is not a perf.data file"), "%s",
			   *magic == '{' ?
				   "give the output of `trace --format=json` with --hits" :
				   "make one with `perf record`; unpack one that is in an archive");
}

struct error *perf_layout__read(struct perf_layout *layout, struct perf_stream *stream)
{
	uint8_t start[PIPE_HEADER_SIZE];
	struct bytes bytes = { start, sizeof(start) };
	struct reader reader = reader__at(bytes, MAGIC_SIZE);
	size_t size = fread(start, 1, MAGIC_SIZE, stream->file);

	if (ferror(stream->file))
		return error__system(errno, "cannot read it");
	TRY(check_magic(start, size));
	TRY(perf_stream__read(stream, start + MAGIC_SIZE, sizeof(start) - MAGIC_SIZE,
			      "the header"));
	size = reader__uint(&reader, 8);
	if (size == PIPE_HEADER_SIZE)
		return NULL;
	if (size < FILE_HEADER_SIZE)
		return perf_data__damaged("the header");
	if (ftello(stream->file) != PIPE_HEADER_SIZE)
		TRY(spool(stream, bytes));
	return read_file_header(layout, stream);
}
