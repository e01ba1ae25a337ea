/* Traces with probe events in a private instance, so that no other user's buffer is touched. */
#include <stdio.h>
#include <sys/sysinfo.h>

#include "trace/backend.h"
#include "trace/lease.h"
#include "trace/tasks.h"
#include "trace/tracefs-buffers.h"
#include "trace/tracefs-events.h"

#define DEFAULT_BUFFER_SIZE (16u << 20) /* over all CPUs */
#define MIN_CPU_BUFFER_SIZE (1u << 20)
#define STACK_CHUNKS 4

struct tracefs_tracer {
	struct backend backend;
	struct trace_job *job;
	struct point_fields *points;
	struct lease lease;
	struct tracefs_events events;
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
	tracefs_events__cleanup(&tracer->events);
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
	unsigned int stack_type = 0;

	if (tracer->job->options.stack && plan__probes_in(tracer->job->plan, false)) {
		TRY(tracefs_events__learn_stacks(&tracer->events, &stack_type));
		TRY(tracefs_tracer__set(tracer, "trace_options", "stacktrace"));
	}
	TRY(tracefs_buffers__new(tracer->lease.name, stack_type, &tracer->buffers));
	tracer->backend.fd = tracefs_buffers__fd(tracer->buffers);
	return NULL;
}

static struct error *attach(struct backend *backend, int cancel_fd)
{
	struct tracefs_tracer *tracer = tracefs_tracer__of(backend);

	TRY(lease__take(&tracer->lease));
	TRY(tracefs_events__init(&tracer->events, tracer->lease.name));
	array__for_each(fields, tracer->points, tracer->job->layout.nr_points) {
		TRY(check_cancelled(cancel_fd));
		TRY(tracefs_events__define(&tracer->events, tracer->job, fields));
	}
	TRY(tracefs_tracer__make_instance(tracer));
	TRY(tracefs_tracer__open_buffers(tracer));
	return tracefs_events__enable(&tracer->events);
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

static struct error *decode(struct backend *backend, const struct record *record,
			    const struct hit_sink *sink)
{
	struct tracefs_tracer *tracer = tracefs_tracer__of(backend);
	struct hit hit = { .time_ns = record->time_ns, .cpu = record->cpu };
	struct field_values values;
	const struct point *point;
	struct bytes comm;

	if (!tracefs_events__parse(&tracer->events, record->data, &hit.tid, &values))
		return NULL;
	TRY(thread_table__process(&tracer->threads, hit.tid, hit.time_ns, &hit.pid));
	if (tracer->only_pid && hit.pid != tracer->only_pid)
		return NULL;
	point = values.fields->point;
	comm = values.items[FIELD_COMM];
	if (comm.size)
		memcpy(hit.comm, comm.data, MIN(comm.size, COMM_SIZE - 1));
	if (!point__is_user(point))
		hit.kernel_stack = tracefs_events__parse_stack(&tracer->events, record->stack);
	array__for_each(site, point->sites, point->nr_sites)
		TRY(tracefs_tracer__deliver(tracer, *site, &values, &hit, sink));
	return NULL;
}

static struct error *count_lost(struct backend *backend, uint64_t *ret)
{
	return tracefs_buffers__lost(tracefs_tracer__of(backend)->buffers, ret);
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
	.count_lost = count_lost,
	.stop = stop,
	.tally = tally,
};
