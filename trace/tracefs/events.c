#include "trace/tracefs/events.h"

#include <event-parse.h>

#include "trace/events/lease.h"
#include "trace/kernel/advice.h"
#include "trace/kernel/tracefs.h"

/* Hooks whose fields have the same types share an event: each one costs a wait to disable. */
struct event {
	const char *group, *name, *twin;  /* the last may be NULL */
	const struct hook_fields *sample; /* NULL if it only tells of names */
	/* Where the kernel put things. */
	const struct tep_format_field *tid, *probe_addr, *hook, *end;
	const struct tep_format_field **fields;
	const struct tep_format_field *named, *new_name;
};

struct error *tracefs_events__init(struct tracefs_events *events, const char *run)
{
	events->run = run;
	TRY_ALLOC(events->formats = tep_alloc());
	return NULL;
}

void tracefs_events__cleanup(struct tracefs_events *events)
{
	vec__cleanup(&events->hooks);
	hashmap__cleanup(&events->by_shape);
	hashmap__cleanup(&events->by_id);
	tep_free(events->formats);
	task_names__cleanup(&events->names);
	arena__cleanup(&events->arena);
}

static struct error *tracefs_events__event_for(struct tracefs_events *events,
					       const struct hook_fields *fields, struct event **ret)
{
	SCOPED(strbuf) struct strbuf shape = {};
	struct event *event;
	const char *key;

	strbuf__printf(&shape, "%d %d", hook__is_user(fields->hook),
		       fields->hook->site->is_return_probe);
	vec__for_each(fetch, &fields->fields)
		strbuf__puts(&shape, strrchr(fetch->text, ':'));
	strbuf__printf(&shape, " %s", strbuf__text(&fields->filter));
	TRY(strbuf__check(&shape));
	*ret = hashmap__get_string(&events->by_shape, shape.text);
	if (*ret)
		return NULL;
	TRY_ALLOC(*ret = event = arena__new(&events->arena, struct event));
	event->sample = fields;
	event->group = events->run;
	/* kprobe_profile shows no group, so the name says whose it is. */
	event->name = arena__printf(&events->arena, "%s_%zu", events->run, events->by_shape.len);
	TRY_ALLOC(event->name && (key = strbuf__save(&shape, &events->arena)));
	return hashmap__set_string(&events->by_shape, key, event);
}

/*
 * The strings of a record share the room that the kernel has measured for them, or a page. So it
 * cuts one short without a sign, unless a last one shows by its absence that the room ran out.
 */
static void hook_fields__format(const struct hook_fields *fields, bool for_twin, struct strbuf *out)
{
	for (size_t i = 0; i < fields->fields.len; i++) {
		char in_filter[24];

		snprintf(in_filter, sizeof(in_filter), "f%zu ", i);
		if (!for_twin || strstr(strbuf__text(&fields->filter), in_filter))
			strbuf__printf(out, " f%zu=%s", i, fields->fields.items[i].text);
	}
	if (!for_twin && hook_fields__count_long(fields))
		strbuf__puts(out, " end=$comm:string");
}

/* It is its own twin. */
static struct error *tracefs_events__use_tracepoint(struct tracefs_events *events,
						    const char *group, const char *name,
						    bool with_twin,
						    const struct hook_fields *fields)
{
	const char *key = arena__printf(&events->arena, "%s/%s", group, name);
	struct event *event = hashmap__get_string(&events->by_shape, key ?: "") ?:
				      arena__new(&events->arena, struct event);

	TRY_ALLOC(key && event);
	*event = (struct event){ group, name, with_twin ? name : NULL,
				 .sample = fields ?: event->sample };
	return hashmap__set_string(&events->by_shape, key, event);
}

struct error *tracefs_events__define(struct tracefs_events *events, const struct trace_job *job,
				     const struct hook_fields *fields, bool with_twin)
{
	const struct plan_site *site = fields->hook->site;
	struct event *event;

	if (site->tracepoint) {
		TRY(tracefs_events__use_tracepoint(events, "task", "task_newtask", with_twin,
						   NULL));
		TRY(tracefs_events__use_tracepoint(events, "task", "task_rename", with_twin, NULL));
		return tracefs_events__use_tracepoint(events, site->tracepoint_group,
						      site->tracepoint, with_twin, fields);
	}
	TRY(tracefs_events__event_for(events, fields, &event));
	if (with_twin && !event->twin)
		TRY_ALLOC(event->twin = arena__printf(&events->arena, "twin_%s", event->name));
	for (int is_twin = 0; is_twin <= with_twin; is_twin++) {
		SCOPED(strbuf) struct strbuf args = {};

		strbuf__printf(&args, " hook=\\%zu:u32", events->hooks.len);
		hook_fields__format(fields, is_twin, &args);
		TRY(strbuf__check(&args));
		TRY(trace_job__define(job, fields->hook, events->run,
				      is_twin ? event->twin : event->name, args.text));
	}
	return vec__push(&events->hooks, fields);
}

static struct error *find_field(struct tep_event *format, const char *name,
				const struct tep_format_field **ret)
{
	*ret = tep_find_any_field(format, name);
	return *ret ? NULL :
		      error__new(ERR_CORRUPT, "event %s has no field %s", format->name, name);
}

static struct error *tracefs_events__learn_probe(struct tracefs_events *events, struct event *event,
						 struct tep_event *format)
{
	bool is_return = event->sample->hook->site->is_return_probe;
	size_t nr_fields = event->sample->fields.len;

	TRY(find_field(format, is_return ? "__probe_func" : "__probe_ip", &event->probe_addr));
	TRY(find_field(format, "hook", &event->hook));
	event->end = tep_find_any_field(format, "end");
	event->fields = arena__array(&events->arena, const struct tep_format_field *, nr_fields);
	TRY_ALLOC(event->fields);
	for (size_t i = 0; i < nr_fields; i++) {
		char name[24];

		snprintf(name, sizeof(name), "f%zu", i);
		TRY(find_field(format, name, &event->fields[i]));
	}
	return NULL;
}

static struct error *tracefs_events__learn_event(struct tracefs_events *events, struct event *event)
{
	struct tep_event *format;

	TRY(tracefs__read_format(events->formats, event->group, event->name, &format));
	TRY(find_field(format, "common_pid", &event->tid));
	if (event->group == events->run)
		TRY(tracefs_events__learn_probe(events, event, format));
	if (!strcmp(event->name, "task_newtask") || !strcmp(event->name, "task_rename")) {
		/*
		 * Some kernels do not say who is renamed, which is nearly always the task itself.
		 */
		event->named = tep_find_field(format, "pid") ?: event->tid;
		event->new_name =
			tep_find_field(format, "newcomm") ?: tep_find_field(format, "comm");
	}
	return hashmap__set(&events->by_id, format->id, event);
}

static struct error *tracefs_events__enable_one(const struct tracefs_events *events,
						const struct event *event, bool is_twin,
						struct task_events *confined)
{
	const char *name = is_twin ? event->twin : event->name;
	const char *second = is_twin ? LEASE_SECOND_INSTANCE : "";
	const char *filter =
		event->sample && event->sample->filter.len ? event->sample->filter.text : NULL;
	struct error *err;
	uint64_t id;

	if (confined && event->sample && hook__is_user(event->sample->hook)) {
		TRY(tracefs__event_id(events->run, name, &id));
		return task_events__add(
			confined,
			(struct task_event){ id, is_twin ? USE_COUNT : USE_RECORD, filter });
	}
	if (filter)
		TRY(tracefs__write(filter, "instances/%s%s/events/%s/%s/filter", events->run,
				   second, events->run, name));
	err = tracefs__write("1", "instances/%s%s/events/%s/%s/enable", events->run, second,
			     event->group, name);
	return err ? explain_arming_failure(err) : NULL;
}

/* One by one, because enabling a group hides which of its events failed. */
struct error *tracefs_events__enable(struct tracefs_events *events, struct task_events *confined)
{
	hashmap__for_each(entry, &events->by_shape) {
		struct event *event = entry->value;

		TRY(tracefs_events__learn_event(events, event));
		TRY(tracefs_events__enable_one(events, event, false, confined));
		if (event->twin)
			TRY(tracefs_events__enable_one(events, event, true, confined));
	}
	return NULL;
}

static uint64_t field__number(const struct tep_format_field *field, struct bytes record)
{
	struct reader reader = reader__at(record, field->offset);

	return reader__uint(&reader, field->size);
}

/*
 * A string whose pointer could not be loaded keeps all the room that was left as its length, and
 * the next string is written there. So each ends by @next_string, which then moves to its start.
 */
static struct bytes field__bytes(const struct tep_format_field *field, struct bytes record,
				 uint64_t *next_string)
{
	uint64_t offset = field->offset, size = field->size;
	struct reader reader;

	if (field->flags & TEP_FIELD_IS_DYNAMIC) {
		uint64_t location = field__number(field, record);

		offset = location & UINT16_MAX;
		size = MIN(location >> 16, *next_string - offset);
		*next_string = offset;
	}
	reader = reader__at(record, offset);
	return reader__bytes(&reader, size);
}

static void tracefs_events__parse_probe(const struct tracefs_events *events,
					const struct event *event, struct bytes record,
					struct field_values *ret)
{
	uint64_t number = field__number(event->hook, record), next_string = UINT64_MAX;
	bool is_full;

	if (number >= events->hooks.len)
		return;
	ret->fields = events->hooks.items[number];
	ret->probe_addr.v = field__number(event->probe_addr, record);
	ret->cut = SIZE_MAX;
	is_full = event->end && !field__bytes(event->end, record, &next_string).size;
	for (size_t i = event->sample->fields.len; i-- > 0;) {
		ret->items[i] = field__bytes(event->fields[i], record, &next_string);
		if (is_full && ret->items[i].size && hook_fields__is_long(ret->fields, i)) {
			ret->cut = i;
			is_full = false;
		}
	}
}

struct error *tracefs_events__parse(struct tracefs_events *events, struct bytes record, pid_t *tid,
				    struct field_values *ret)
{
	struct reader header = reader__at(record, 0);
	const struct event *event =
		hashmap__get(&events->by_id, reader__uint(&header, sizeof(uint16_t)));

	ret->fields = NULL;
	ret->record = record;
	ret->items[FIELD_COMM] = (struct bytes){};
	if (!event)
		return NULL;
	*tid = (pid_t)field__number(event->tid, record);
	if (event->hook)
		tracefs_events__parse_probe(events, event, record, ret);
	else
		ret->fields = event->sample;
	if (!event->new_name)
		return NULL;
	return task_names__set(&events->names, (pid_t)field__number(event->named, record),
			       field__bytes(event->new_name, record, &(uint64_t){ UINT64_MAX }));
}

struct error *tracefs_events__learn_stacks(struct tracefs_events *events, unsigned int *ret)
{
	struct tep_event *format;

	TRY(tracefs__read_format(events->formats, "ftrace", "kernel_stack", &format));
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
