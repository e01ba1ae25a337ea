/*
 * Traces with probe events. They record into a private instance, or through perf events where only
 * some processes are to be patched.
 */
#include <stdio.h>
#include <sys/sysinfo.h>

#include "lib/clock.h"
#include "trace/backend.h"
#include "trace/events/lease.h"
#include "trace/kernel/tracefs.h"
#include "trace/tasks/tasks.h"
#include "trace/tracefs/buffers.h"
#include "trace/tracefs/events.h"
#include "trace/tracefs/instance.h"

#define DEFAULT_BUFFER_SIZE (16u << 20) /* over all CPUs */
#define MIN_CPU_BUFFER_SIZE (1u << 20)
#define STACK_CHUNKS 4
#define MAX_STRING_SIZE 4096
#define RECORD_OVERHEAD 128	   /* its headers and the task's name, and the header of its page */
#define SAFE_PERF_RECORD_SIZE 2048 /* which every kernel takes */

struct tracefs_tracer {
	struct backend backend;
	struct trace_job *job;
	struct hook_fields *hooks;
	struct lease lease;
	struct tracefs_events events;
	struct task_events *confined;	 /* or NULL */
	struct tracefs_buffers *buffers; /* NULL if nothing records into the instance */
	char twins_instance[64];	 /* empty if there is none */
	uint64_t nr_from_instance;
	struct thread_table threads;
	bool has_companions;
	struct entry_values entries;
	uint64_t nr_overflows;	 /* as last counted for those */
	struct hashmap admitted; /* with SCOPE_PROCESSES */
	bool has_tracepoints;
	pid_t own_pid;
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
	task_events__delete(tracer->confined);
	tracefs_buffers__delete(tracer->buffers);
	lease__release(&tracer->lease, &tracer->job->options.reporter);
	array__for_each(fields, tracer->hooks, tracer->job->layout.nr_hooks)
		hook_fields__cleanup(fields);
	tracefs_events__cleanup(&tracer->events);
	thread_table__cleanup(&tracer->threads);
	hashmap__cleanup(&tracer->admitted);
	arena__cleanup(&tracer->arena);
	entry_values__cleanup(&tracer->entries);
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

static struct error *keep_usable_sites(struct plan_probe *probe, struct arena *arena)
{
	size_t kept = 0;

	TRY(plan_probe__skip_unguardable(probe, can_guard, NULL, arena));
	vec__for_each(site, &probe->sites)
		if (site->role != ROLE_COMPANION || companion__is_needed(probe, site))
			probe->sites.items[kept++] = *site;
	probe->sites.len = kept;
	return NULL;
}

static bool plan_arg__reads_memory(const struct plan_arg *arg)
{
	if (!arg->value)
		return arg->raw && strpbrk(arg->raw, "(@$");
	return expr__contains(arg->value, EXPR_LOAD) ||
	       (value_format__is_indirect(arg->format) && arg->value->kind != EXPR_COMM);
}

/* A uprobe's fetch waits for the page, perhaps in the very thread that is to provide it. */
static struct error *avoid_userfaults(struct trace_job *job, struct layout_options *options)
{
	SCOPED(vec) struct pid_list users = {};
	const struct pid_list *exposed = &job->first_members;
	pid_t handler = 0;

	if (!plan__probes_in(job->plan, true))
		return NULL;
	if (job->options.scope.kind == SCOPE_SYSTEM) {
		TRY(running_files__list_users(&job->files, &users));
		exposed = &users;
	}
	vec__for_each(pid, exposed)
		handler = handler ?: process__handles_page_faults(*pid) ? *pid : 0;
	if (!handler)
		return NULL;
	reporter__note(&job->options.reporter,
		       "process %d uses userfaultfd, so a read by tracefs could hang it", handler);
	options->skips_user_stacks = true;
	vec__for_each(probe, &job->plan->probes) {
		array__for_each(site, probe->sites.items,
				probe->binary->kind == DSO_USER ? probe->sites.len : 0) {
			site->goroutine = NULL;
			array__for_each(arg, site->args, site->nr_args) {
				if (plan_arg__reads_memory(arg))
					plan_arg__mark_unavailable(arg, UNAVAIL_NEEDS_BPF);
			}
		}
	}
	return NULL;
}

static struct error *create(struct trace_job *job, struct backend **ret)
{
	SCOPED(tracefs_tracer) struct tracefs_tracer *tracer = NULL;
	struct layout_options options = { job->options.filter, job->options.summary,
					  .stack_chunks = job->options.stack ? STACK_CHUNKS : 0,
					  .registers = job->options.registers };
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
	tracer->own_pid = getpid();
	vec__for_each(probe, &job->plan->probes)
		TRY(keep_usable_sites(probe, &job->plan->arena));
	TRY(avoid_userfaults(job, &options));
	TRY(layout__init(&job->layout, job->plan, &options));
	array__for_each(site, job->layout.sites, job->layout.nr_sites) {
		if (site->site->role == ROLE_COMPANION)
			TRY(traced_site__plan_entry_captures(site, &tracer->arena));
		tracer->has_tracepoints |= site->site->tracepoint != NULL;
		tracer->has_companions |= site->site->role == ROLE_COMPANION;
	}
	tracer->hooks = arena__array(&tracer->arena, struct hook_fields, job->layout.nr_hooks);
	TRY_ALLOC(tracer->hooks);
	for (size_t i = 0; i < job->layout.nr_hooks; i++)
		TRY(hook_fields__init(&tracer->hooks[i], &job->layout.hooks[i], &tracer->arena));
	*ret = &TAKE(tracer)->backend;
	return NULL;
}

static size_t cpu_buffer_size(const struct trace_job *job)
{
	size_t cpus = get_nprocs(), wanted = job->options.buffer_size;

	return wanted ? wanted / cpus : MAX(DEFAULT_BUFFER_SIZE / cpus, MIN_CPU_BUFFER_SIZE);
}

static struct error *tracefs_tracer__confine(struct tracefs_tracer *tracer)
{
	const struct trace_job *job = tracer->job;
	SCOPED(error) struct error *forbidden = NULL;

	if (job->options.scope.kind == SCOPE_SYSTEM || !plan__probes_in(job->plan, true))
		return NULL;
	forbidden = task_events__check_access();
	return forbidden ? trace_job__do_without_confining(job, forbidden->message) :
			   task_events__new(job->options.scope.kind, cpu_buffer_size(job),
					    &tracer->confined);
}

static bool tracefs_tracer__confines(const struct tracefs_tracer *tracer,
				     const struct hook_fields *fields)
{
	return tracer->confined && hook__is_user(fields->hook);
}

/* Over the hooks that are confined, or the others; 0 if there is none. */
static size_t tracefs_tracer__largest_record(const struct tracefs_tracer *tracer, bool confined)
{
	size_t largest = 0;

	array__for_each(fields, tracer->hooks, tracer->job->layout.nr_hooks)
		if (tracefs_tracer__confines(tracer, fields) == confined)
			largest = MAX(largest,
				      RECORD_OVERHEAD + fields->fixed_size +
					      hook_fields__count_long(fields) * MAX_STRING_SIZE);
	return largest;
}

static struct error *tracefs_tracer__open_instance(struct tracefs_tracer *tracer,
						   size_t largest_record)
{
	const char *name = tracer->lease.name;
	unsigned int stack_type = 0;

	TRY(tracefs_instance__make(name, cpu_buffer_size(tracer->job)));
	if (largest_record > (size_t)getpagesize()) {
		snprintf(tracer->twins_instance, sizeof(tracer->twins_instance),
			 "%s" LEASE_SECOND_INSTANCE, name);
		TRY(tracefs_instance__make(tracer->twins_instance, 0));
	}
	if (tracer->job->options.stack && plan__probes_in(tracer->job->plan, false)) {
		TRY(tracefs_events__learn_stacks(&tracer->events, &stack_type));
		TRY(tracefs_instance__set(name, "trace_options", "stacktrace"));
	}
	TRY(tracefs_buffers__new(name, stack_type, &tracer->buffers));
	tracer->backend.fd = tracefs_buffers__fd(tracer->buffers);
	return NULL;
}

static struct error *attach(struct backend *backend, int cancel_fd)
{
	struct tracefs_tracer *tracer = tracefs_tracer__of(backend);
	SCOPED(chore) struct chore chore = trace_job__start_placing(tracer->job, 0, cancel_fd);
	bool perf_may_drop;
	size_t largest_record;

	TRY(tracefs_tracer__confine(tracer));
	TRY(lease__take(&tracer->lease));
	TRY(tracefs_events__init(&tracer->events, tracer->lease.name));
	largest_record = tracefs_tracer__largest_record(tracer, false);
	if (largest_record)
		TRY(tracefs_tracer__open_instance(tracer, largest_record));
	perf_may_drop = tracefs_tracer__largest_record(tracer, true) > SAFE_PERF_RECORD_SIZE;
	array__for_each(fields, tracer->hooks, tracer->job->layout.nr_hooks) {
		TRY(chore__step(&chore));
		TRY(tracefs_events__define(&tracer->events, tracer->job, fields,
					   tracefs_tracer__confines(tracer, fields) ?
						   perf_may_drop :
						   *tracer->twins_instance != '\0'));
	}
	return tracefs_events__enable(&tracer->events, tracer->confined);
}

static struct error *admit(struct backend *backend, const struct pid_list *pids, bool replaces)
{
	struct tracefs_tracer *tracer = tracefs_tracer__of(backend);

	if (tracer->confined)
		TRY(task_events__bind(tracer->confined, pids, replaces));
	vec__for_each(pid, pids) {
		/* tracefs follows new threads only together with new processes. */
		if (tracer->job->options.scope.kind == SCOPE_PROCESSES)
			TRY(hashmap__set(&tracer->admitted, *pid, tracer));
		if (tracer->has_tracepoints)
			TRY(task_names__add_process(&tracer->events.names, *pid));
	}
	if (!tracer->buffers) {
		backend->fd = tracer->confined ? task_events__fd(tracer->confined) : -1;
		return NULL;
	}
	TRY(tracefs_instance__admit(tracer->lease.name, pids, replaces));
	return *tracer->twins_instance ?
		       tracefs_instance__admit(tracer->twins_instance, pids, replaces) :
		       NULL;
}

/* The twins start last and stop first, so that no hit at either end passes for lost. */
static struct error *start(struct backend *backend)
{
	struct tracefs_tracer *tracer = tracefs_tracer__of(backend);
	enum scope_kind scope = tracer->job->options.scope.kind;

	if (!tracer->buffers)
		return NULL;
	TRY(tracefs_instance__start(tracer->lease.name, scope));
	if (tracer->has_tracepoints && scope == SCOPE_SYSTEM)
		TRY(task_names__add_process(&tracer->events.names, 0));
	return *tracer->twins_instance ? tracefs_instance__start(tracer->twins_instance, scope) :
					 NULL;
}

static struct error *count_overflows(struct backend *backend, uint64_t *ret)
{
	struct tracefs_tracer *tracer = tracefs_tracer__of(backend);
	struct record_totals totals = {};

	if (tracer->buffers)
		TRY(tracefs__count_records(tracer->lease.name, &totals));
	*ret = totals.lost +
	       (tracer->confined ? task_events__count_overflows(tracer->confined) : 0);
	return NULL;
}

static struct error *collect(struct backend *backend, struct record_queue *queue,
			     uint64_t *complete_to)
{
	struct tracefs_tracer *tracer = tracefs_tracer__of(backend);
	uint64_t nr_overflows = 0;
	size_t before;

	if (tracer->confined)
		TRY(task_events__collect(tracer->confined, queue));
	before = queue->records.len;
	if (tracer->buffers)
		TRY(tracefs_buffers__collect(tracer->buffers, queue, complete_to));
	tracer->nr_from_instance += queue->records.len - before;
	/* After a lost entry, a frame still holds the values of the call before. */
	if (tracer->has_companions)
		TRY(count_overflows(backend, &nr_overflows));
	if (nr_overflows != tracer->nr_overflows)
		tracer->entries.lost_until = clock__now_ns();
	tracer->nr_overflows = nr_overflows;
	return NULL;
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
	hit->probe = site->probe;
	hit->site = site->site;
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
	if (site->site->role == ROLE_COMPANION)
		return entry_values__save(&tracer->entries, site, hit, results);
	return trace_job__deliver(tracer->job, site, results, site->condition, hit, sink);
}

static struct error *decode(struct backend *backend, const struct record *record,
			    const struct hit_sink *sink)
{
	struct tracefs_tracer *tracer = tracefs_tracer__of(backend);
	struct hit hit = { .time_ns = record->time_ns, .pid = record->pid, .cpu = record->cpu };
	struct field_values values;
	const struct hook *hook;
	struct bytes comm;

	TRY(tracefs_events__parse(&tracer->events, record->data, &hit.tid, &values));
	if (!values.fields)
		return NULL;
	/* The kernel also records the switches and wakeups that only lead to a traced task. */
	if (values.fields->hook->site->tracepoint &&
	    ((!task_names__fill(&tracer->events.names, &hit) &&
	      tracer->job->options.scope.kind != SCOPE_SYSTEM) ||
	     hit.tid == tracer->own_pid))
		return NULL;
	if (!hit.pid)
		TRY(thread_table__process(&tracer->threads, hit.tid, hit.time_ns, &hit.pid));
	if (tracer->admitted.len && !hashmap__get(&tracer->admitted, hit.pid))
		return NULL;
	values.hit = &hit;
	values.entries = &tracer->entries;
	hook = values.fields->hook;
	comm = values.items[FIELD_COMM];
	if (comm.size)
		memcpy(hit.comm, comm.data, MIN(comm.size, COMM_SIZE - 1));
	if (!hook__is_user(hook))
		hit.stack.frames = tracefs_events__parse_stack(&tracer->events, record->stack);
	array__for_each(site, hook->sites, hook->nr_sites)
		TRY(tracefs_tracer__deliver(tracer, *site, &values, &hit, sink));
	return NULL;
}

static struct error *stop(struct backend *backend)
{
	struct tracefs_tracer *tracer = tracefs_tracer__of(backend);

	if (tracer->confined)
		task_events__stop(tracer->confined);
	if (!tracer->buffers)
		return NULL;
	tracefs_buffers__expect_no_more(tracer->buffers);
	if (*tracer->twins_instance)
		TRY(tracefs_instance__set(tracer->twins_instance, "tracing_on", "0"));
	return tracefs_instance__set(tracer->lease.name, "tracing_on", "0");
}

static struct error *tally(struct backend *backend, struct tracer_losses *losses)
{
	struct tracefs_tracer *tracer = tracefs_tracer__of(backend);
	struct record_totals own = {}, twins = {};
	uint64_t nr_hits;

	losses->missed = tracer->unreadable_guards;
	losses->missed_is_known = !layout__has_uretprobe(&tracer->job->layout);
	if (plan__probes_in(tracer->job->plan, false))
		TRY(tracefs__add_kprobe_misses(tracer->lease.name, &losses->missed));
	if (tracer->buffers)
		TRY(tracefs__count_records(tracer->lease.name, &own));
	if (*tracer->twins_instance)
		TRY(tracefs__count_records(tracer->twins_instance, &twins));
	nr_hits = twins.unread + twins.lost;
	losses->lost = MAX(own.lost, nr_hits - MIN(nr_hits, tracer->nr_from_instance));
	return tracer->confined ? task_events__add_losses(tracer->confined, losses) : NULL;
}

const struct backend_ops tracefs_backend = {
	.create = create,
	.destroy = destroy,
	.attach = attach,
	.admit = admit,
	.start = start,
	.collect = collect,
	.decode = decode,
	.count_overflows = count_overflows,
	.stop = stop,
	.tally = tally,
};
