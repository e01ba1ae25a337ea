/* What describes a recording: its events, their names and groups, and the builds that ran. */
#include <inttypes.h>

#include "annotate/perf-data/internal.h"

#define MAX_EVENTS 4096
#define MAX_IDS (1 << 22)
#define MAX_BUILD_IDS (1 << 18)
#define MAX_TEXT_TOTAL (64 << 20)
#define BUILD_ID_FIELD_SIZE 24
#define MISC_BUILD_ID_HAS_SIZE (1 << 15)
#define UPDATE_NAME 2

/* Until the recording gives a better one. */
static const char *default_name(struct arena *arena, const struct perf_event_attr *attr)
{
	static const char *const hardware[] = { "cycles",	"instructions", "cache-references",
						"cache-misses", "branches",	"branch-misses" };
	static const char *const software[] = { "cpu-clock",	  "task-clock",
						"page-faults",	  "context-switches",
						"cpu-migrations", "minor-faults",
						"major-faults" };

	if (attr->type == PERF_TYPE_HARDWARE && attr->config < ARRAY_SIZE(hardware))
		return hardware[attr->config];
	if (attr->type == PERF_TYPE_SOFTWARE && attr->config < ARRAY_SIZE(software))
		return software[attr->config];
	return arena__printf(arena, "%" PRIu32 ":%#" PRIx64, attr->type, (uint64_t)attr->config);
}

struct error *perf_layout__add_event(struct perf_layout *layout, struct bytes stored,
				     struct bytes ids)
{
	struct reader reader = reader__at(ids, 0);
	size_t index = layout->header.events.len, *number;
	struct perf_event_attr attr = {};
	struct perf_event event;

	if (stored.size < PERF_ATTR_SIZE_VER0)
		return perf_data__damaged("the description of an event");
	if (index == MAX_EVENTS || layout->events_by_id.len + ids.size / 8 > MAX_IDS)
		return error__new(ERR_LIMIT, "it has too many events");
	memcpy(&attr, stored.data, MIN(stored.size, sizeof(attr)));
	event = (struct perf_event){
		.group = index,
		.is_dummy = attr.type == PERF_TYPE_SOFTWARE && attr.config == PERF_COUNT_SW_DUMMY,
		.sample_type = attr.sample_type,
		.read_format = attr.read_format,
		.branch_sample_type = attr.branch_sample_type,
		.fixed_period = attr.freq ? 0 : attr.sample_period,
		.has_sample_id = attr.sample_id_all,
		.is_inherited = attr.inherit,
	};
	layout->is_backward |= attr.write_backward;
	TRY_ALLOC(event.name = default_name(&layout->arena, &attr));
	TRY(vec__push(&layout->header.events, event));
	TRY_ALLOC(number = arena__copy(&layout->arena, &index, 1, sizeof(index)));
	while (reader__left(&reader) >= 8)
		TRY(hashmap__set(&layout->events_by_id, reader__uint(&reader, 8), number));
	return NULL;
}

bool perf_layout__find_event(const struct perf_layout *layout, uint64_t id, size_t *ret)
{
	const size_t *found = hashmap__get(&layout->events_by_id, id);

	if (found)
		*ret = *found;
	return found;
}

/* Leaves *ret as it is if the text is empty. */
static struct error *keep_text(struct perf_layout *layout, struct bytes text, const char **ret)
{
	size_t len = text.size ? strnlen((const char *)text.data, text.size) : 0;

	layout->text_total += len;
	if (layout->text_total > MAX_TEXT_TOTAL)
		return error__new(ERR_LIMIT, "its header has too many names");
	if (len)
		TRY_ALLOC(*ret = arena__strndup(&layout->arena, (const char *)text.data, len));
	return NULL;
}

static struct bytes sized_text(struct reader *reader)
{
	return reader__bytes(reader, reader__uint(reader, 4));
}

static struct bytes rest_of(struct reader *reader)
{
	return reader__bytes(reader, reader__left(reader));
}

static struct error *add_build_id(struct perf_layout *layout, uint16_t misc, struct bytes body)
{
	unsigned int mode = misc & PERF_RECORD_MISC_CPUMODE_MASK;
	struct perf_build_id entry = { .is_kernel = mode == PERF_RECORD_MISC_KERNEL };
	struct reader reader = reader__at(body, sizeof(uint32_t));
	struct bytes id = reader__bytes(&reader, BUILD_ID_FIELD_SIZE);
	char hex[2 * MAX_BUILD_ID_SIZE + 1];

	if (reader.failed)
		return perf_data__damaged("a build ID");
	if (layout->header.build_ids.len == MAX_BUILD_IDS)
		return error__new(ERR_LIMIT, "it has too many build IDs");
	id.size = misc & MISC_BUILD_ID_HAS_SIZE ? id.data[MAX_BUILD_ID_SIZE] : MAX_BUILD_ID_SIZE;
	build_id__to_hex(id, hex);
	TRY(keep_text(layout, rest_of(&reader), &entry.path));
	if (!entry.path || !hex[strspn(hex, "0")] || mode == PERF_RECORD_MISC_GUEST_KERNEL ||
	    mode == PERF_RECORD_MISC_GUEST_USER)
		return NULL;
	TRY_ALLOC(entry.id = arena__strdup(&layout->arena, hex));
	return vec__push(&layout->header.build_ids, entry);
}

static struct error *read_build_ids(struct perf_layout *layout, struct reader *reader)
{
	while (reader__left(reader)) {
		uint16_t misc = reader__uint(reader, 6) >> 32;
		uint64_t size = reader__uint(reader, 2) - sizeof(struct perf_event_header);

		TRY(add_build_id(layout, misc, reader__bytes(reader, size)));
	}
	return NULL;
}

static struct error *read_event_names(struct perf_layout *layout, struct reader *reader)
{
	uint64_t count = reader__uint(reader, 4), attr_size = reader__uint(reader, 4);

	for (size_t i = 0; i < count && !reader->failed; i++) {
		struct bytes name;
		struct reader ids;
		uint64_t nr_ids;
		size_t event = i;

		reader__bytes(reader, attr_size);
		nr_ids = reader__uint(reader, 4);
		name = sized_text(reader);
		ids = reader__at(reader__bytes(reader, nr_ids * 8), 0);
		if (nr_ids)
			perf_layout__find_event(layout, reader__uint(&ids, 8), &event);
		if (event < layout->header.events.len)
			TRY(keep_text(layout, name, &layout->header.events.items[event].name));
	}
	return NULL;
}

static void read_groups(struct perf_layout *layout, struct reader *reader)
{
	uint64_t count = reader__uint(reader, 4);

	for (size_t i = 0; i < MIN(count, MAX_EVENTS) && !reader->failed; i++) {
		uint64_t leader, end;

		sized_text(reader);
		leader = reader__uint(reader, 4);
		end = leader + reader__uint(reader, 4);
		for (size_t member = leader; member < MIN(end, layout->header.events.len); member++)
			layout->header.events.items[member].group = leader;
	}
}

bool perf_feature__is_used(uint64_t feature)
{
	return feature == FEATURE_BUILD_IDS || feature == FEATURE_RELEASE ||
	       feature == FEATURE_EVENT_NAMES || feature == FEATURE_GROUPS;
}

struct error *perf_layout__add_feature(struct perf_layout *layout, uint64_t feature,
				       struct bytes body)
{
	struct reader reader = reader__at(body, 0);

	if (feature == FEATURE_BUILD_IDS)
		TRY(read_build_ids(layout, &reader));
	else if (feature == FEATURE_RELEASE)
		TRY(keep_text(layout, sized_text(&reader), &layout->header.release));
	else if (feature == FEATURE_EVENT_NAMES)
		TRY(read_event_names(layout, &reader));
	else if (feature == FEATURE_GROUPS)
		read_groups(layout, &reader);
	return reader.failed ? perf_data__damaged("the header") : NULL;
}

static struct error *add_piped_event(struct perf_layout *layout, struct bytes body)
{
	struct reader size = reader__at(body, offsetof(struct perf_event_attr, size));
	struct reader reader = reader__at(body, 0);
	struct bytes attr = reader__bytes(&reader, reader__uint(&size, 4) ?: PERF_ATTR_SIZE_VER0);

	return perf_layout__add_event(layout, attr, rest_of(&reader));
}

struct error *perf_layout__update(struct perf_layout *layout, const struct raw_record *raw)
{
	struct reader reader = reader__at(raw->body, 0);
	uint64_t first = reader__uint(&reader, 8);
	size_t event;

	switch (raw->type) {
	case RECORD_ATTR:
		return add_piped_event(layout, raw->body);
	case RECORD_BUILD_ID:
		return add_build_id(layout, raw->misc, raw->body);
	case RECORD_FEATURE:
		return perf_layout__add_feature(layout, first, rest_of(&reader));
	case RECORD_AUXTRACE:
		layout->header.has_hardware_trace = true;
		return NULL;
	case RECORD_EVENT_UPDATE:
		if (first != UPDATE_NAME ||
		    !perf_layout__find_event(layout, reader__uint(&reader, 8), &event))
			return NULL;
		return keep_text(layout, rest_of(&reader),
				 &layout->header.events.items[event].name);
	default:
		return NULL;
	}
}

void perf_layout__cleanup(struct perf_layout *layout)
{
	vec__cleanup(&layout->header.events);
	vec__cleanup(&layout->header.build_ids);
	hashmap__cleanup(&layout->events_by_id);
	arena__cleanup(&layout->arena);
}
