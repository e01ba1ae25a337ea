/* Traces with probe events in a private instance, so that no other user's buffer is touched. */
#include <event-parse.h>
#include <sys/sysinfo.h>

#include "trace/backend.h"
#include "trace/lease.h"
#include "trace/tasks.h"
#include "trace/tracefs-buffers.h"
#include "trace/tracefs-fields.h"

#define DEFAULT_BUFFER_SIZE (16u << 20) /* over all CPUs */
#define MIN_CPU_BUFFER_SIZE (1u << 20)
#define STACK_CHUNKS 4

/* Points whose fields have the same types share an event: each one costs a wait to disable. */
struct event {
	const char *name;
	const struct point_fields *sample;
	/* Where the kernel put things. */
	const struct tep_format_field *tid, *probe_addr, *point;
	const struct tep_format_field **fields;
};

struct tracefs_tracer {
	struct backend backend;
	struct trace_job *job;
	struct point_fields *points;
	struct lease lease;
	struct hashmap by_shape, by_id; /* of events */
	struct tep_handle *formats;
	const struct tep_format_field *stack_size, *stack_callers;
	struct tracefs_buffers *buffers;
	struct thread_table threads;
	pid_t only_pid;
	uint64_t unreadable_guards;
	struct arena arena;
};

static struct tracefs_tracer *tracefs_tracer__of(struct backend *backend)
{
	return container_of(backend, struct tracefs_tracer, backend);
}

static void tracefs_tracer__delete(struct tracefs_tracer *tracer)
{
	if (!tracer)
		return;
	tracefs_buffers__delete(tracer->buffers);
	lease__release(&tracer->lease, &tracer->job->options.reporter);
	array__for_each(fields, tracer->points, tracer->job->layout.nr_points)
		point_fields__cleanup(fields);
	hashmap__cleanup(&tracer->by_shape);
	hashmap__cleanup(&tracer->by_id);
	tep_free(tracer->formats);
	thread_table__cleanup(&tracer->threads);
	arena__cleanup(&tracer->arena);
	free(tracer);
}
DEFINE_SCOPED(tracefs_tracer)

static void destroy(struct backend *backend)
{
	tracefs_tracer__delete(tracefs_tracer__of(backend));
}

static bool can_guard(UNUSED const void *data, const struct plan_probe *probe,
		      const struct plan_site *site)
{
	return tracefs_can_guard(probe->binary, site);
}

/* Companions serve only BPF. */
static struct error *keep_usable_sites(struct plan_probe *probe)
{
	size_t kept = 0;

	vec__for_each(site, &probe->sites)
		if (site->role != ROLE_COMPANION)
			probe->sites.items[kept++] = *site;
	probe->sites.len = kept;
	return plan_probe__skip_unguardable(probe, can_guard, NULL);
}

static struct error *create(struct trace_job *job, struct backend **ret)
{
	SCOPED(tracefs_tracer) struct tracefs_tracer *tracer = NULL;
	struct layout_options options = { job->options.filter, true,
					  job->options.stack ? STACK_CHUNKS : 0 };
	struct pid_namespace own;

	TRY(tracefs__check_access());
	TRY(pid_namespace__of(0, &own));
	if (!own.is_first)
		return error__hint(
			error__new(ERR_UNSUPPORTED,
				   "tracefs does not know the process IDs of this PID namespace"),
			"use --backend=bpf, or run dwprobe in the host's PID namespace");
	TRY_ALLOC(tracer = calloc(1, sizeof(*tracer)));
	tracer->backend = (struct backend){ &tracefs_backend, -1 };
	tracer->job = job;
	vec__for_each(probe, &job->plan->probes)
		TRY(keep_usable_sites(probe));
	TRY(layout__init(&job->layout, job->plan, &options));
	tracer->points = arena__array(&tracer->arena, struct point_fields, job->layout.nr_points);
	TRY_ALLOC(tracer->points);
	for (size_t i = 0; i < job->layout.nr_points; i++)
		TRY(point_fields__init(&tracer->points[i], &job->layout.points[i], &tracer->arena));
	*ret = &TAKE(tracer)->backend;
	return NULL;
}

static struct error *tracefs_tracer__event_for(struct tracefs_tracer *tracer,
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
	*ret = hashmap__get_string(&tracer->by_shape, shape.text);
	if (*ret)
		return NULL;
	TRY_ALLOC(*ret = event = arena__new(&tracer->arena, struct event));
	event->sample = fields;
	/* kprobe_profile shows no group, so the name says whose it is. */
	event->name =
		arena__printf(&tracer->arena, "%s_%zu", tracer->lease.name, tracer->by_shape.len);
	TRY_ALLOC(event->name && (key = strbuf__save(&shape, &tracer->arena)));
	return hashmap__set_string(&tracer->by_shape, key, event);
}

static struct error *tracefs_tracer__define(struct tracefs_tracer *tracer, size_t number)
{
	const struct point_fields *fields = &tracer->points[number];
	SCOPED(strbuf) struct strbuf args = {};
	struct event *event;

	TRY(tracefs_tracer__event_for(tracer, fields, &event));
	strbuf__printf(&args, " point=\\%zu:u32", number);
	for (size_t i = 0; i < fields->fields.len; i++)
		strbuf__printf(&args, " f%zu=%s", i, fields->fields.items[i].text);
	TRY(strbuf__check(&args));
	return trace_job__define(tracer->job, fields->point, tracer->lease.name, event->name,
				 args.text);
}

static struct error *tracefs_tracer__read_format(struct tracefs_tracer *tracer, const char *group,
						 const char *name, struct tep_event **ret)
{
	SCOPED(strbuf) struct strbuf text = {};

	*ret = NULL;
	TRY(tracefs__read(&text, "events/%s/%s/format", group, name));
	/* It also fails over a print format that it cannot follow, which we do not use. */
	tep_parse_format(tracer->formats, ret, strbuf__text(&text), text.len, group);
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

static struct error *tracefs_tracer__learn_event(struct tracefs_tracer *tracer, struct event *event)
{
	bool is_return = event->sample->point->place->is_return_probe;
	size_t nr_fields = event->sample->fields.len;
	struct tep_event *format;

	TRY(tracefs_tracer__read_format(tracer, tracer->lease.name, event->name, &format));
	TRY(find_field(format, "common_pid", &event->tid));
	TRY(find_field(format, is_return ? "__probe_func" : "__probe_ip", &event->probe_addr));
	TRY(find_field(format, "point", &event->point));
	event->fields = arena__array(&tracer->arena, const struct tep_format_field *, nr_fields);
	TRY_ALLOC(event->fields);
	for (size_t i = 0; i < nr_fields; i++) {
		char name[24];

		snprintf(name, sizeof(name), "f%zu", i);
		TRY(find_field(format, name, &event->fields[i]));
	}
	if (event->sample->filter.len)
		TRY(tracefs__write(event->sample->filter.text, "instances/%s/events/%s/%s/filter",
				   tracer->lease.name, tracer->lease.name, event->name));
	return hashmap__set(&tracer->by_id, format->id, event);
}

static struct error *tracefs_tracer__set(const struct tracefs_tracer *tracer, const char *file,
					 const char *value)
{
	return tracefs__write(value, "instances/%s/%s", tracer->lease.name, file);
}

static struct error *tracefs_tracer__make_instance(struct tracefs_tracer *tracer)
{
	size_t cpus = get_nprocs(), wanted = tracer->job->options.buffer_size;
	size_t size = wanted ? wanted / cpus : MAX(DEFAULT_BUFFER_SIZE / cpus, MIN_CPU_BUFFER_SIZE);
	char kilobytes[24];

	snprintf(kilobytes, sizeof(kilobytes), "%zu", MAX(size / 1024, 1));
	TRY(tracefs__make_instance(tracer->lease.name));
	TRY(tracefs_tracer__set(tracer, "tracing_on", "0"));
	TRY(tracefs_tracer__set(tracer, "trace_clock", "mono"));
	TRY(tracefs_tracer__set(tracer, "buffer_size_kb", kilobytes));
	TRY(tracefs_tracer__set(tracer, "buffer_percent", "25"));
	/* An instance starts with the options of the top level, whatever its user chose. */
	TRY(tracefs_tracer__set(tracer, "trace_options", "nooverwrite"));
	TRY(tracefs_tracer__set(tracer, "trace_options", "nostacktrace"));
	TRY(tracefs_tracer__set(tracer, "trace_options", "nouserstacktrace"));
	return tracefs_tracer__set(tracer, "trace_options", "record-tgid");
}

static struct error *tracefs_tracer__open_buffers(struct tracefs_tracer *tracer)
{
	struct tep_event *stack = NULL;

	if (tracer->job->options.stack && plan__probes_in(tracer->job->plan, false)) {
		TRY(tracefs_tracer__read_format(tracer, "ftrace", "kernel_stack", &stack));
		TRY(find_field(stack, "size", &tracer->stack_size));
		TRY(find_field(stack, "caller", &tracer->stack_callers));
		TRY(tracefs_tracer__set(tracer, "trace_options", "stacktrace"));
	}
	TRY(tracefs_buffers__new(tracer->lease.name, stack ? stack->id : 0, &tracer->buffers));
	tracer->backend.fd = tracefs_buffers__fd(tracer->buffers);
	return NULL;
}

static struct error *attach(struct backend *backend, int cancel_fd)
{
	struct tracefs_tracer *tracer = tracefs_tracer__of(backend);
	const char *name = tracer->lease.name;
	struct error *err;

	TRY(lease__take(&tracer->lease));
	for (size_t i = 0; i < tracer->job->layout.nr_points; i++) {
		TRY(check_cancelled(cancel_fd));
		TRY(tracefs_tracer__define(tracer, i));
	}
	TRY(tracefs_tracer__make_instance(tracer));
	TRY_ALLOC(tracer->formats = tep_alloc());
	hashmap__for_each(entry, &tracer->by_shape)
		TRY(tracefs_tracer__learn_event(tracer, entry->value));
	TRY(tracefs_tracer__open_buffers(tracer));
	/* One by one, because enabling a group hides which of its events failed. */
	hashmap__for_each(entry, &tracer->by_shape) {
		const struct event *event = entry->value;

		err = tracefs__write("1", "instances/%s/events/%s/%s/enable", name, name,
				     event->name);
		if (err)
			return explain_arming_failure(err);
	}
	return NULL;
}

static struct error *start(struct backend *backend, pid_t pid)
{
	struct tracefs_tracer *tracer = tracefs_tracer__of(backend);
	enum tracer_scope scope = tracer->job->options.scope;
	char own[24];

	snprintf(own, sizeof(own), "%d", getpid());
	if (scope == SCOPE_SYSTEM)
		TRY(tracefs_tracer__set(tracer, "set_event_notrace_pid", own));
	else
		TRY(tasks__select(tracer->lease.name, pid));
	/* tracefs follows new threads only together with new processes. */
	tracer->only_pid = scope == SCOPE_PROCESS ? pid : 0;
	return tracefs_tracer__set(tracer, "tracing_on", "1");
}

static struct error *collect(struct backend *backend, struct record_queue *queue,
			     uint64_t *complete_to)
{
	return tracefs_buffers__collect(tracefs_tracer__of(backend)->buffers, queue, complete_to);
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

static struct error *tracefs_tracer__deliver(struct tracefs_tracer *tracer,
					     struct traced_site *site,
					     const struct field_values *values, struct hit *hit,
					     const struct hit_sink *sink)
{
	struct arena *scratch = &tracer->job->scratch;
	struct hit_value *results = arena__array(scratch, struct hit_value, site->nr_captures);
	uint64_t *numbers = arena__array(scratch, uint64_t, site->nr_captures);

	TRY_ALLOC(results && numbers);
	if (site->site->guard) {
		struct capture guard = { .kind = CAPTURE_NUMBER, .value = site->site->guard };
		uint64_t holds;
		bool unreadable = field_values__capture(values, &guard, &holds).unavailable;

		tracer->unreadable_guards += unreadable;
		if (unreadable || !holds)
			return NULL;
	}
	for (size_t i = 0; i < site->nr_captures; i++)
		results[i] = field_values__capture(values, &site->captures[i], &numbers[i]);
	return trace_job__deliver(tracer->job, site, results, site->condition, hit, sink);
}

static struct bytes tracefs_tracer__kernel_stack(const struct tracefs_tracer *tracer,
						 struct bytes record)
{
	struct reader reader;

	if (!record.size)
		return record;
	reader = reader__at(record, tracer->stack_callers->offset);
	return reader__bytes(&reader, field__number(tracer->stack_size, record) * sizeof(uint64_t));
}

static struct error *decode(struct backend *backend, const struct record *record,
			    const struct hit_sink *sink)
{
	struct tracefs_tracer *tracer = tracefs_tracer__of(backend);
	struct reader header = reader__at(record->data, 0);
	const struct event *event =
		hashmap__get(&tracer->by_id, reader__uint(&header, sizeof(uint16_t)));
	struct hit hit = { .time_ns = record->time_ns, .cpu = record->cpu };
	struct bytes items[TRACEFS_MAX_FIELDS];
	struct field_values values = { .items = items };
	uint64_t number = event ? field__number(event->point, record->data) : UINT64_MAX;

	if (number >= tracer->job->layout.nr_points)
		return NULL;
	hit.tid = (pid_t)field__number(event->tid, record->data);
	TRY(thread_table__process(&tracer->threads, hit.tid, hit.time_ns, &hit.pid));
	if (tracer->only_pid && hit.pid != tracer->only_pid)
		return NULL;
	values.fields = &tracer->points[number];
	values.probe_addr.v = field__number(event->probe_addr, record->data);
	items[FIELD_COMM] = field__bytes(event->fields[FIELD_COMM], record->data);
	for (size_t i = FIELD_COMM + 1; i < event->sample->fields.len; i++)
		items[i] = field__bytes(event->fields[i], record->data);
	if (items[FIELD_COMM].size)
		memcpy(hit.comm, items[FIELD_COMM].data,
		       MIN(items[FIELD_COMM].size, COMM_SIZE - 1));
	if (!point__is_user(values.fields->point))
		hit.kernel_stack = tracefs_tracer__kernel_stack(tracer, record->stack);
	array__for_each(site, values.fields->point->sites, values.fields->point->nr_sites)
		TRY(tracefs_tracer__deliver(tracer, *site, &values, &hit, sink));
	return NULL;
}

static struct error *stop(struct backend *backend)
{
	struct tracefs_tracer *tracer = tracefs_tracer__of(backend);

	tracefs_buffers__expect_no_more(tracer->buffers);
	return tracefs_tracer__set(tracer, "tracing_on", "0");
}

static struct error *tally(struct backend *backend, struct tracer_losses *losses)
{
	struct tracefs_tracer *tracer = tracefs_tracer__of(backend);

	losses->missed = tracer->unreadable_guards;
	losses->missed_is_known = !layout__has_uretprobe(&tracer->job->layout);
	if (plan__probes_in(tracer->job->plan, false))
		TRY(tracefs__add_kprobe_misses(tracer->lease.name, &losses->missed));
	return tracefs_buffers__lost(tracer->buffers, &losses->lost);
}

const struct backend_ops tracefs_backend = {
	.create = create,
	.destroy = destroy,
	.attach = attach,
	.start = start,
	.collect = collect,
	.decode = decode,
	.stop = stop,
	.tally = tally,
};
