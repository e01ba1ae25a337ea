#include "trace/tracer.h"

#include <sys/resource.h>

#include "lib/clock.h"
#include "trace/backend.h"
#include "trace/events/lease.h"
#include "trace/tasks/members.h"

/* How long a CPU may take from stamping a record to publishing it, without upsetting the order. */
#define SETTLE_NS (50 * NS_PER_MS)
#define INTERVAL_MS 20
/* The kernel waits out an RCU grace period for each kprobe that it removes. */

struct tracer {
	struct trace_job job;
	struct backend *backend;
	struct members *members;
	struct record_queue queue;
	/* All that is older than a record seen a while ago has arrived by now. */
	uint64_t seen_time_ns, seen_at_ns;
	bool has_backlog, has_run, has_stopped;
	enum grade of_scope;
	struct tracer_losses losses;
};

static bool has_raw_only_value(const struct plan *plan)
{
	vec__for_each(probe, &plan->probes)
		vec__for_each(site, &probe->sites)
			array__for_each(arg, site->args, site->nr_args)
				if (arg->raw && !arg->value)
					return true;
	return false;
}

static struct error *choose_backend(struct trace_job *job)
{
	struct tracer_options *options = &job->options;
	SCOPED(error) struct error *no_bpf = NULL;

	if (options->backend == BACKEND_BPF)
		return bpf_backend__check(job->plan);
	if (options->backend == BACKEND_TRACEFS)
		return NULL;
	no_bpf = has_raw_only_value(job->plan) ?
			 error__new(ERR_UNSUPPORTED, "a raw fetch has no BPF form") :
			 bpf_backend__check(job->plan);
	options->backend = no_bpf ? BACKEND_TRACEFS : BACKEND_BPF;
	if (!no_bpf)
		return NULL;
	TRY(tracefs__check_access());
	reporter__note(&options->reporter,
		       "using tracefs, which cannot read thread-locals or computed addresses (%s)",
		       no_bpf->message);
	return NULL;
}

struct error *tracer__new(const struct plan *plan, const struct tracer_options *options,
			  struct tracer **ret)
{
	SCOPED(tracer) struct tracer *tracer = calloc(1, sizeof(*tracer));
	const struct backend_ops *ops;

	TRY_ALLOC(tracer);
	TRY(plan__derive(plan, &tracer->job.plan));
	tracer->job.options = *options;
	TRY(running_files__open(&tracer->job.files, plan, &options->reporter));
	TRY(scope_of_run__list(&options->scope, &tracer->job.first_members));
	TRY(choose_backend(&tracer->job));
	ops = tracer__backend(tracer) == BACKEND_BPF ? &bpf_backend : &tracefs_backend;
	TRY(ops->create(&tracer->job, &tracer->backend));
	*ret = TAKE(tracer);
	return NULL;
}

void tracer__delete(struct tracer *tracer)
{
	if (!tracer)
		return;
	if (tracer->backend)
		tracer->backend->ops->destroy(tracer->backend);
	members__delete(tracer->members);
	vec__cleanup(&tracer->job.first_members);
	record_queue__cleanup(&tracer->queue);
	layout__cleanup(&tracer->job.layout);
	running_files__cleanup(&tracer->job.files);
	arena__cleanup(&tracer->job.scratch);
	plan__delete(tracer->job.plan);
	free(tracer);
}

const struct plan *tracer__plan(const struct tracer *tracer)
{
	return tracer->job.plan;
}

const struct tracer_options *tracer__options(const struct tracer *tracer)
{
	return &tracer->job.options;
}

enum tracer_backend tracer__backend(const struct tracer *tracer)
{
	return tracer->job.options.backend;
}

/* A probe can take several descriptors, and so can each traced thread. */
static void allow_more_files(void)
{
	struct rlimit limit;

	getrlimit(RLIMIT_NOFILE, &limit);
	limit.rlim_cur = limit.rlim_max;
	setrlimit(RLIMIT_NOFILE, &limit);
}

struct error *tracer__attach(struct tracer *tracer, int cancel_fd)
{
	allow_more_files();
	lease__sweep(&tracer->job.options.reporter);
	running_files__hold_off_writers(&tracer->job.files);
	return tracer->backend->ops->attach(tracer->backend, cancel_fd);
}

/* BPF knows at once whose cgroup a task is in. Only the list of tracefs has to be kept up. */
static bool tracer__lists_tasks(const struct tracer *tracer)
{
	return tracer__backend(tracer) == BACKEND_TRACEFS &&
	       plan__probes_in(tracer->job.plan, false);
}

static struct error *tracer__admit(void *data, const struct pid_list *pids, bool replaces)
{
	struct tracer *tracer = data;

	TRY(tracer->backend->ops->admit(tracer->backend, pids, replaces));
	if (!tracer->has_run)
		return NULL;
	if (replaces) {
		tracer->of_scope |=
			tracer__backend(tracer) == BACKEND_TRACEFS ? GRADE_UNKNOWN : GRADE_EXACT;
		return NULL;
	}
	vec__for_each(pid, pids) {
		if (tracer__lists_tasks(tracer) ||
		    running_files__are_run_by(&tracer->job.files, *pid))
			tracer->of_scope |= GRADE_AT_LEAST;
	}
	return NULL;
}

static void tracer__forget(void *data, pid_t pid)
{
	struct backend *backend = ((struct tracer *)data)->backend;

	if (backend->ops->forget)
		backend->ops->forget(backend, pid);
}

struct error *tracer__start(struct tracer *tracer, pid_t command)
{
	struct members_watcher watcher = { tracer__admit, tracer__forget, tracer };

	if (tracer->members)
		TRY(members__keep_up(tracer->members));
	members__delete(TAKE(tracer->members));
	tracer->has_run = false;
	if (tracer->job.options.scope.kind != SCOPE_SYSTEM)
		TRY(members__new(&tracer->job.options.scope, command, watcher, &tracer->members));
	tracer->has_run = true;
	return tracer->backend->ops->start(tracer->backend);
}

int tracer__scope_fd(const struct tracer *tracer)
{
	return tracer->members ? members__fd(tracer->members) : -1;
}

bool tracer__scope_has_ended(const struct tracer *tracer)
{
	return tracer->members && members__have_ended(tracer->members);
}

bool tracer__is_recording(const struct tracer *tracer)
{
	return !tracer->has_stopped && !tracer__scope_has_ended(tracer);
}

const char *tracer__overwritten_file(const struct tracer *tracer)
{
	return running_files__being_written(&tracer->job.files);
}

int tracer__fd(const struct tracer *tracer)
{
	return tracer->backend->fd;
}

int tracer__timeout_ms(const struct tracer *tracer)
{
	return tracer->has_backlog ? 0 : INTERVAL_MS;
}

struct delivery {
	struct tracer *tracer;
	const struct hit_sink *sink;
};

static struct error *deliver_record(void *data, const struct record *record)
{
	const struct delivery *delivery = data;
	struct backend *backend = delivery->tracer->backend;

	arena__reset(&delivery->tracer->job.scratch);
	return backend->ops->decode(backend, record, delivery->sink);
}

static struct error *tracer__deliver(struct tracer *tracer, uint64_t time_ns,
				     const struct hit_sink *sink)
{
	struct delivery delivery = { tracer, sink };

	if (tracer->queue.records.len)
		TRY(running_files__recheck_modules(tracer->job.plan));
	return record_queue__drain(&tracer->queue, time_ns, deliver_record, &delivery);
}

struct error *tracer__read(struct tracer *tracer, const struct hit_sink *sink)
{
	uint64_t complete_to = UINT64_MAX, now = clock__now_ns(), settled;

	if (tracer->members)
		TRY(members__keep_up(tracer->members));
	TRY(tracer->backend->ops->collect(tracer->backend, &tracer->queue, &complete_to));
	tracer->has_backlog = complete_to != UINT64_MAX;
	/* With a backlog, what has been read is old already. */
	if (tracer->has_backlog)
		return tracer__deliver(tracer, complete_to - MIN(complete_to, SETTLE_NS), sink);
	if (now < tracer->seen_at_ns + SETTLE_NS)
		return NULL;
	settled = tracer->seen_time_ns;
	tracer->seen_time_ns = tracer->queue.newest;
	tracer->seen_at_ns = clock__now_ns();
	return tracer__deliver(tracer, settled, sink);
}

struct error *tracer__count_overflows(struct tracer *tracer, uint64_t *ret)
{
	return tracer->backend->ops->count_overflows(tracer->backend, ret);
}

struct error *tracer__drain(struct tracer *tracer, const struct hit_sink *sink)
{
	uint64_t complete_to;

	do {
		complete_to = UINT64_MAX;
		TRY(tracer->backend->ops->collect(tracer->backend, &tracer->queue, &complete_to));
		TRY(tracer__deliver(tracer, complete_to - MIN(complete_to, SETTLE_NS), sink));
	} while (complete_to != UINT64_MAX);
	return NULL;
}

struct error *tracer__stop(struct tracer *tracer, const struct hit_sink *sink)
{
	struct backend *backend = tracer->backend;

	if (tracer->members)
		TRY(members__take_last_look(tracer->members));
	tracer->has_stopped = true;
	TRY(backend->ops->stop(backend));
	TRY(tracer__drain(tracer, sink));
	return backend->ops->tally(backend, &tracer->losses);
}

struct error *tracer__recount(struct tracer *tracer)
{
	struct backend *backend = tracer->backend;

	return backend->ops->recount ? backend->ops->recount(backend) : NULL;
}

uint64_t tracer__count(const struct tracer *tracer, size_t site_number)
{
	return tracer->job.layout.sites[site_number].count;
}

struct tracer_losses tracer__losses(const struct tracer *tracer)
{
	struct tracer_losses losses = tracer->losses;

	losses.of_scope = tracer->of_scope;
	if (tracer->members && members__missed_one(tracer->members) &&
	    (tracer__lists_tasks(tracer) || plan__probes_in(tracer->job.plan, true)))
		losses.of_scope |= GRADE_AT_LEAST;
	return losses;
}

uint64_t tracer__total(const struct tracer *tracer)
{
	uint64_t total = 0;

	array__for_each(site, tracer->job.layout.sites, tracer->job.layout.nr_sites)
		total += site->count;
	return total;
}

size_t tracer__nr_sites(const struct tracer *tracer)
{
	size_t count = 0;

	array__for_each(site, tracer->job.layout.sites, tracer->job.layout.nr_sites)
		count += site->site->role != ROLE_COMPANION;
	return count;
}

const struct duty *tracer__duty(const struct tracer *tracer, size_t site_number)
{
	return &tracer->job.layout.duties[site_number];
}

bool tracer__summarises(const struct tracer *tracer)
{
	return tracer->job.summarises;
}

struct error *tracer__read_cells(struct tracer *tracer, const struct cell_sink *sink)
{
	return tracer->job.summarises ? tracer->backend->ops->read_cells(tracer->backend, sink) :
					NULL;
}
