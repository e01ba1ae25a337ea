/* Takes apart the kernel's records, whose layouts <linux/perf_event.h> describes. */
#include "annotate/perf-data/internal.h"

#define BRANCH_ENTRY_SIZE 24
#define BUILD_ID_TEXT_SIZE (2 * MAX_BUILD_ID_SIZE + 1)

/* The fields that can end any other record, in their order. */
#define SAMPLE_ID_FIELDS                                                               \
	(PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID | \
	 PERF_SAMPLE_CPU | PERF_SAMPLE_IDENTIFIER)

void build_id__to_hex(struct bytes id, char *text)
{
	*text = '\0';
	for (size_t i = 0; i < MIN(id.size, MAX_BUILD_ID_SIZE); i++)
		snprintf(text + 2 * i, sizeof("ff"), "%02x", id.data[i]);
}

static size_t size_of_fields(uint64_t fields)
{
	return sizeof(uint64_t) * __builtin_popcountll(fields);
}

static uint64_t optional(struct reader *reader, uint64_t is_present, uint64_t otherwise)
{
	return is_present ? reader__uint(reader, 8) : otherwise;
}

static uint64_t word_at(struct bytes bytes, uint64_t offset)
{
	struct reader reader = reader__at(bytes, offset);

	return reader__uint(&reader, 8);
}

/* Events that share a file keep their IDs at the same place. What perf made up has the ID 0. */
static bool find_event(const struct perf_layout *layout, const struct raw_record *raw, size_t *ret)
{
	uint64_t type = layout->header.events.items[0].sample_type, id;
	uint64_t before = PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ADDR;
	uint64_t after = PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU;

	*ret = 0;
	if (layout->header.events.len == 1 || !(type & (PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_ID)))
		return true;
	if (type & PERF_SAMPLE_IDENTIFIER)
		before = after = 0;
	if (raw->type == PERF_RECORD_SAMPLE)
		id = word_at(raw->body, size_of_fields(type & before));
	else
		id = word_at(raw->body, raw->body.size - size_of_fields(type & after) - 8);
	return !id || perf_layout__find_event(layout, id, ret);
}

static uint64_t time_at_end(const struct perf_layout *layout, const struct raw_record *raw)
{
	const struct perf_event *event = layout->header.events.items;
	size_t index;

	if (!layout->header.events.len || !event->has_sample_id)
		return 0;
	find_event(layout, raw, &index);
	event += index;
	if (!(event->sample_type & PERF_SAMPLE_TIME))
		return 0;
	return word_at(raw->body,
		       raw->body.size - size_of_fields(event->sample_type & SAMPLE_ID_FIELDS &
						       ~(uint64_t)PERF_SAMPLE_TID));
}

static struct error *keep(const struct perf_record *record, size_t extra,
			  struct parsed_record **ret)
{
	size_t size = sizeof(**ret) + extra;

	TRY_ALLOC(*ret = malloc(size));
	(*ret)->record = *record;
	(*ret)->size = size;
	return NULL;
}

static struct bytes next_array(struct reader *reader, uint64_t count, size_t item_size)
{
	return reader__bytes(reader, count > UINT16_MAX ? UINT64_MAX : count * item_size);
}

/* A value starts each entry. In a group the times come once, and otherwise inside the entry. */
struct stored_readings {
	struct bytes entries;
	size_t entry_size, id_offset;
};

static struct stored_readings next_readings(struct reader *reader, uint64_t format)
{
	size_t times = size_of_fields(
		format & (PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING));
	struct stored_readings readings = { .id_offset = sizeof(uint64_t) };
	uint64_t count = 1;

	if (format & PERF_FORMAT_GROUP) {
		count = reader__uint(reader, 8);
		reader__bytes(reader, times);
	} else {
		readings.id_offset += times;
	}
	readings.entry_size =
		readings.id_offset + size_of_fields(format & (PERF_FORMAT_ID | PERF_FORMAT_LOST));
	readings.entries = next_array(reader, count, readings.entry_size);
	return readings;
}

static void fill_readings(struct perf_layout *layout, struct stored_readings stored,
			  struct perf_sample *sample)
{
	for (size_t at = 0; at < stored.entries.size; at += stored.entry_size) {
		struct perf_reading *reading = &sample->readings[sample->nr_readings];

		reading->value = word_at(stored.entries, at);
		reading->id = word_at(stored.entries, at + stored.id_offset);
		if (perf_layout__find_event(layout, reading->id, &reading->event))
			sample->nr_readings++;
		else
			layout->header.nr_unassigned++;
	}
}

static void fill_branches(struct bytes stored, struct perf_sample *sample)
{
	for (size_t i = 0; i < sample->nr_branches; i++) {
		struct perf_branch_entry entry;

		memcpy(&entry, stored.data + i * sizeof(entry), sizeof(entry));
		sample->branches[i] = (struct perf_branch){
			.from = { entry.from },
			.to = { entry.to },
			.cycles = entry.cycles,
			.is_predicted = entry.predicted,
			.is_mispredicted = entry.mispred,
			.is_interruption = entry.abort || entry.type == PERF_BR_IRQ,
		};
	}
}

static void read_fixed_fields(struct reader *reader, const struct perf_event *event,
			      struct perf_record *record)
{
	uint64_t type = event->sample_type, task;

	optional(reader, type & PERF_SAMPLE_IDENTIFIER, 0);
	record->sample.ip.v = optional(reader, type & PERF_SAMPLE_IP, 0);
	task = optional(reader, type & PERF_SAMPLE_TID, UINT64_MAX);
	record->pid = task;
	record->tid = task >> 32;
	record->time = optional(reader, type & PERF_SAMPLE_TIME, 0);
	reader__bytes(reader, size_of_fields(type & (PERF_SAMPLE_ADDR | PERF_SAMPLE_ID |
						     PERF_SAMPLE_STREAM_ID)));
	record->sample.cpu = optional(reader, type & PERF_SAMPLE_CPU, PERF_NO_CPU);
	record->sample.period =
		optional(reader, type & PERF_SAMPLE_PERIOD, event->fixed_period ?: 1);
}

/* Nothing that follows the branch stack is needed, so fields that newer kernels add do no harm. */
static struct error *parse_sample(const struct raw_record *raw, struct perf_layout *layout,
				  struct perf_record *record, struct parsed_record **ret)
{
	struct reader reader = reader__at(raw->body, 0);
	struct stored_readings readings = { .entry_size = 1 };
	struct perf_sample *sample = &record->sample;
	const struct perf_event *event;
	struct bytes branches = {};
	size_t readings_size;

	if (!layout->header.events.len || !find_event(layout, raw, &sample->event)) {
		layout->header.nr_unassigned++;
		return NULL;
	}
	event = &layout->header.events.items[sample->event];
	read_fixed_fields(&reader, event, record);
	if (event->sample_type & PERF_SAMPLE_READ) {
		readings = next_readings(&reader, event->read_format);
		sample->has_readings = event->read_format & PERF_FORMAT_ID;
	}
	if (event->sample_type & PERF_SAMPLE_CALLCHAIN)
		next_array(&reader, reader__uint(&reader, 8), sizeof(uint64_t));
	if (event->sample_type & PERF_SAMPLE_RAW)
		reader__bytes(&reader, reader__uint(&reader, 4));
	if (event->sample_type & PERF_SAMPLE_BRANCH_STACK) {
		sample->nr_branches = reader__uint(&reader, 8);
		optional(&reader, event->branch_sample_type & PERF_SAMPLE_BRANCH_HW_INDEX, 0);
		branches = next_array(&reader, sample->nr_branches, BRANCH_ENTRY_SIZE);
	}
	if (reader.failed)
		return perf_data__damaged("a sample");

	readings_size = readings.entries.size / readings.entry_size * sizeof(struct perf_reading);
	TRY(keep(record, readings_size + sample->nr_branches * sizeof(struct perf_branch), ret));
	sample = &(*ret)->record.sample;
	sample->readings = (void *)(*ret)->extra;
	sample->branches = (void *)((char *)(*ret)->extra + readings_size);
	if (sample->has_readings)
		fill_readings(layout, readings, sample);
	fill_branches(branches, sample);
	return NULL;
}

static struct error *keep_mapping(struct reader *reader, const struct perf_record *record,
				  struct bytes build_id, struct parsed_record **ret)
{
	const char *path = reader__string(reader);
	size_t size = strlen(path) + 1;
	char *texts;

	if (reader->failed)
		return perf_data__damaged("the record of a mapping");
	TRY(keep(record, size + BUILD_ID_TEXT_SIZE, ret));
	texts = (char *)(*ret)->extra;
	(*ret)->record.mapping.path = memcpy(texts, path, size);
	build_id__to_hex(build_id, texts + size);
	(*ret)->record.mapping.build_id = build_id.size ? texts + size : NULL;
	return NULL;
}

static struct error *parse_mapping(const struct raw_record *raw, struct perf_record *record,
				   struct parsed_record **ret)
{
	struct perf_mapping *mapping = &record->mapping;
	struct reader reader = reader__at(raw->body, 0);
	struct bytes build_id = {};

	record->kind = PERF_MAPPED;
	record->pid = reader__uint(&reader, 4);
	record->tid = reader__uint(&reader, 4);
	mapping->start.v = reader__uint(&reader, 8);
	mapping->size = reader__uint(&reader, 8);
	mapping->offset = reader__uint(&reader, 8);
	if (raw->type == PERF_RECORD_MMAP)
		return keep_mapping(&reader, record, build_id, ret);
	if (raw->misc & PERF_RECORD_MISC_MMAP_BUILD_ID) {
		uint8_t size = reader__uint(&reader, 4);

		build_id = reader__bytes(&reader, MAX_BUILD_ID_SIZE);
		build_id.size = MIN(build_id.size, size);
	} else {
		mapping->inode.major = reader__uint(&reader, 4);
		mapping->inode.minor = reader__uint(&reader, 4);
		mapping->inode.number = reader__uint(&reader, 8);
		mapping->inode.generation = reader__uint(&reader, 8);
	}
	reader__uint(&reader, 8); /* protection and flags */
	return keep_mapping(&reader, record, build_id, ret);
}

static struct error *parse_kernel_symbol(const struct raw_record *raw, struct perf_record *record,
					 struct parsed_record **ret)
{
	struct reader reader = reader__at(raw->body, 0);
	uint16_t flags;

	record->mapping.start.v = reader__uint(&reader, 8);
	record->mapping.size = reader__uint(&reader, 4);
	flags = reader__uint(&reader, 4) >> 16;
	record->kind =
		flags & PERF_RECORD_KSYMBOL_FLAGS_UNREGISTER ? PERF_CODE_REMOVED : PERF_CODE_ADDED;
	return keep_mapping(&reader, record, (struct bytes){}, ret);
}

static struct error *parse_task(const struct raw_record *raw, struct perf_record *record,
				struct parsed_record **ret)
{
	struct reader reader = reader__at(raw->body, 0);

	record->pid = reader__uint(&reader, 4);
	if (raw->type == PERF_RECORD_COMM) {
		record->kind = PERF_EXECUTED;
	} else {
		record->kind = raw->type == PERF_RECORD_FORK ? PERF_FORKED : PERF_EXITED;
		record->parent_pid = reader__uint(&reader, 4);
	}
	record->tid = reader__uint(&reader, 4);
	/* How perf marks the forks that it makes up for tasks that were already running. */
	if (raw->type == PERF_RECORD_FORK && raw->misc & PERF_RECORD_MISC_FORK_EXEC)
		record->parent_pid = UINT32_MAX;
	return reader.failed ? perf_data__damaged("the record of a task") : keep(record, 0, ret);
}

static enum perf_mode mode_of(uint16_t misc)
{
	switch (misc & PERF_RECORD_MISC_CPUMODE_MASK) {
	case PERF_RECORD_MISC_KERNEL:
		return PERF_MODE_KERNEL;
	case PERF_RECORD_MISC_USER:
	case PERF_RECORD_MISC_CPUMODE_UNKNOWN:
		return PERF_MODE_USER;
	default:
		return PERF_MODE_OTHER;
	}
}

struct error *raw_record__parse(const struct raw_record *raw, struct perf_layout *layout,
				struct parsed_record **ret)
{
	struct perf_record record;

	memset(&record, 0, sizeof(record));
	record.mode = mode_of(raw->misc);
	*ret = NULL;
	if (raw->type == PERF_RECORD_SAMPLE)
		return parse_sample(raw, layout, &record, ret);
	record.time = time_at_end(layout, raw);
	switch (raw->type) {
	case PERF_RECORD_MMAP:
	case PERF_RECORD_MMAP2:
		return parse_mapping(raw, &record, ret);
	case PERF_RECORD_KSYMBOL:
		return parse_kernel_symbol(raw, &record, ret);
	case PERF_RECORD_COMM:
		return raw->misc & PERF_RECORD_MISC_COMM_EXEC ? parse_task(raw, &record, ret) :
								NULL;
	case PERF_RECORD_FORK:
	case PERF_RECORD_EXIT:
		return parse_task(raw, &record, ret);
	case PERF_RECORD_LOST:
		layout->header.nr_lost += word_at(raw->body, sizeof(uint64_t));
		return NULL;
	default:
		return perf_layout__update(layout, raw);
	}
}
