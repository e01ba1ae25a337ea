#include "trace/tracefs-events.h"

#include <event-parse.h>

#include "trace/advice.h"
#include "trace/tracefs.h"

/* Points whose fields have the same types share an event: each one costs a wait to disable. */
struct event {
	const char *name;
	const struct point_fields *sample;
	/* Where the kernel put things. */
	const struct tep_format_field *tid, *probe_addr, *point;
	const struct tep_format_field **fields;
};

struct error *tracefs_events__init(struct tracefs_events *events, const char *run)
{
	events->run = run;
	TRY_ALLOC(events->formats = tep_alloc());
	return NULL;
}

void tracefs_events__cleanup(struct tracefs_events *events)
{
	vec__cleanup(&events->points);
	hashmap__cleanup(&events->by_shape);
	hashmap__cleanup(&events->by_id);
	tep_free(events->formats);
	arena__cleanup(&events->arena);
}

static struct error *tracefs_events__event_for(struct tracefs_events *events,
					       const struct point_fields *fields,
					       struct event **ret)
{
	SCOPED(strbuf) struct strbuf shape = {};
	struct event *event;
	const char *key;

	strbuf__printf(&shape, "%d %d", point__is_user(fields->point),
		       fields->point->place->is_return_probe);
	vec__for_each(fetch, &fields->fields)
		strbuf__puts(&shape, strrchr(fetch->text, ':'));
	strbuf__printf(&shape, " %s", strbuf__text(&fields->filter));
	TRY(strbuf__check(&shape));
	*ret = hashmap__get_string(&events->by_shape, shape.text);
	if (*ret)
		return NULL;
	TRY_ALLOC(*ret = event = arena__new(&events->arena, struct event));
	event->sample = fields;
	/* kprobe_profile shows no group, so the name says whose it is. */
	event->name = arena__printf(&events->arena, "%s_%zu", events->run, events->by_shape.len);
	TRY_ALLOC(event->name && (key = strbuf__save(&shape, &events->arena)));
	return hashmap__set_string(&events->by_shape, key, event);
}

struct error *tracefs_events__define(struct tracefs_events *events, const struct trace_job *job,
				     const struct point_fields *fields)
{
	SCOPED(strbuf) struct strbuf args = {};
	struct event *event;

	TRY(tracefs_events__event_for(events, fields, &event));
	strbuf__printf(&args, " point=\\%zu:u32", events->points.len);
	TRY(vec__push(&events->points, fields));
	for (size_t i = 0; i < fields->fields.len; i++)
		strbuf__printf(&args, " f%zu=%s", i, fields->fields.items[i].text);
	TRY(strbuf__check(&args));
	return trace_job__define(job, fields->point, events->run, event->name, args.text);
}

static struct error *tracefs_events__read_format(struct tracefs_events *events, const char *group,
						 const char *name, struct tep_event **ret)
{
	SCOPED(strbuf) struct strbuf text = {};

	*ret = NULL;
	TRY(tracefs__read(&text, "events/%s/%s/format", group, name));
	/* It also fails over a print format that it cannot follow, which we do not use. */
	tep_parse_format(events->formats, ret, strbuf__text(&text), text.len, group);
	return *ret ? NULL :
		      error__new(ERR_CORRUPT, "cannot parse the format of %s:%s", group, name);
}

static struct error *find_field(struct tep_event *format, const char *name,
				const struct tep_format_field **ret)
{
	*ret = tep_find_any_field(format, name);
	return *ret ? NULL :
		      error__new(ERR_CORRUPT, "event %s has no field %s", format->name, name);
}

static struct error *tracefs_events__learn_event(struct tracefs_events *events, struct event *event)
{
	bool is_return = event->sample->point->place->is_return_probe;
	size_t nr_fields = event->sample->fields.len;
	struct tep_event *format;

	TRY(tracefs_events__read_format(events, events->run, event->name, &format));
	TRY(find_field(format, "common_pid", &event->tid));
	TRY(find_field(format, is_return ? "__probe_func" : "__probe_ip", &event->probe_addr));
	TRY(find_field(format, "point", &event->point));
	event->fields = arena__array(&events->arena, const struct tep_format_field *, nr_fields);
	TRY_ALLOC(event->fields);
	for (size_t i = 0; i < nr_fields; i++) {
		char name[24];

		snprintf(name, sizeof(name), "f%zu", i);
		TRY(find_field(format, name, &event->fields[i]));
	}
	return hashmap__set(&events->by_id, format->id, event);
}

static struct error *tracefs_events__set(const struct tracefs_events *events,
					 const struct event *event, const char *file,
					 const char *value)
{
	return tracefs__write(value, "instances/%s/events/%s/%s/%s", events->run, events->run,
			      event->name, file);
}

/* One by one, because enabling a group hides which of its events failed. */
struct error *tracefs_events__enable(struct tracefs_events *events)
{
	hashmap__for_each(entry, &events->by_shape) {
		struct event *event = entry->value;
		struct error *err;

		TRY(tracefs_events__learn_event(events, event));
		if (event->sample->filter.len)
			TRY(tracefs_events__set(events, event, "filter",
						event->sample->filter.text));
		err = tracefs_events__set(events, event, "enable", "1");
		if (err)
			return explain_arming_failure(err);
	}
	return NULL;
}

static uint64_t field__number(const struct tep_format_field *field, struct bytes record)
{
	struct reader reader = reader__at(record, field->offset);

	return reader__uint(&reader, field->size);
}

static struct bytes field__bytes(const struct tep_format_field *field, struct bytes record)
{
	uint64_t offset = field->offset, size = field->size;
	struct reader reader;

	if (field->flags & TEP_FIELD_IS_DYNAMIC) {
		uint64_t location = field__number(field, record);

		offset = location & UINT16_MAX;
		size = location >> 16;
	}
	reader = reader__at(record, offset);
	return reader__bytes(&reader, size);
}

bool tracefs_events__parse(const struct tracefs_events *events, struct bytes record, pid_t *tid,
			   struct field_values *ret)
{
	struct reader header = reader__at(record, 0);
	const struct event *event =
		hashmap__get(&events->by_id, reader__uint(&header, sizeof(uint16_t)));
	uint64_t number = event ? field__number(event->point, record) : UINT64_MAX;

	if (number >= events->points.len)
		return false;
	*tid = (pid_t)field__number(event->tid, record);
	ret->fields = events->points.items[number];
	ret->probe_addr.v = field__number(event->probe_addr, record);
	for (size_t i = 0; i < event->sample->fields.len; i++)
		ret->items[i] = field__bytes(event->fields[i], record);
	return true;
}

struct error *tracefs_events__learn_stacks(struct tracefs_events *events, unsigned int *ret)
{
	struct tep_event *format;

	TRY(tracefs_events__read_format(events, "ftrace", "kernel_stack", &format));
	TRY(find_field(format, "size", &events->stack_size));
	TRY(find_field(format, "caller", &events->stack_callers));
	*ret = format->id;
	return NULL;
}

struct bytes tracefs_events__parse_stack(const struct tracefs_events *events, struct bytes record)
{
	struct reader reader;

	if (!record.size)
		return record;
	reader = reader__at(record, events->stack_callers->offset);
	return reader__bytes(&reader, field__number(events->stack_size, record) * sizeof(uint64_t));
}
