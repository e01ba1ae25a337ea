/* Traces with generated BPF programs, which evaluate, filter and count in the kernel. */
#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <errno.h>
#include <inttypes.h>
#include <sys/mman.h>

#include "trace/bpf/attach.h"
#include "trace/bpf/capture.h"
#include "trace/bpf/load.h"
#include "trace/bpf/path.h"
#include "trace/bpf/record.h"
#include "trace/bpf/scope.h"
#include "trace/kernel/advice.h"

#define DEFAULT_RING_SIZE (16u << 20)
#define MAX_RING_SIZE (1u << 30)
#define MAX_SAVED_VALUES 65536
#define STASHES_SIZE (16u << 20) /* in bytes */
#define MAX_WAITING_CALLS 65536
#define MAX_TASKS 32768
#define STACK_CHUNKS 32
#define BATCH_SIZE (1u << 20) /* in bytes */

struct bpf_tracer {
	struct backend backend;
	struct bpf_env env;
	volatile struct bpf_control *control;
	struct ring_buffer *ring;
	struct program_list programs;
	struct attachments attachments;
	struct tracer_losses losses;

	/* The batch that is being collected. */
	struct record_queue *queue;
	size_t batch_size;
	struct error *batch_err;
};

static struct bpf_tracer *bpf_tracer__of(struct backend *backend)
{
	return container_of(backend, struct bpf_tracer, backend);
}

static void bpf_tracer__delete(struct bpf_tracer *tracer)
{
	struct bpf_env *env;

	if (!tracer)
		return;
	env = &tracer->env;
	attachments__remove(&tracer->attachments, &env->job->options.reporter);
	program_list__cleanup(&tracer->programs);
	ring_buffer__free(tracer->ring);
	if (tracer->control)
		munmap((void *)tracer->control, sizeof(*tracer->control));
	fd__cleanup(&env->control_fd);
	fd__cleanup(&env->ring_fd);
	fd__cleanup(&env->counts_fd);
	fd__cleanup(&env->saved_fd);
	fd__cleanup(&env->waiting_fd);
	fd__cleanup(&env->tasks_fd);
	fd__cleanup(&env->paths_fd);
	fd__cleanup(&env->stashes_fd);
	fd__cleanup(&env->blank_fd);
	vec__cleanup(&env->stashes);
	tail_calls__cleanup(&env->tail_calls);
	vec__cleanup(&env->saved);
	hashmap__cleanup(&env->module_addresses);
	arena__cleanup(&env->arena);
	free(tracer);
}
DEFINE_SCOPED(bpf_tracer)

static void destroy(struct backend *backend)
{
	bpf_tracer__delete(bpf_tracer__of(backend));
}

struct error *bpf_backend__check(const struct plan *plan)
{
	for (int is_user = 0; is_user <= 1; is_user++) {
		struct error *err =
			plan__probes_in(plan, is_user) ? bpf__check_kernel(is_user) : NULL;

		if (err && err->errnum != EPERM)
			err = error__hint(err,
					  "the BPF backend needs Linux 6.0; try --backend=tracefs");
		TRY(err);
	}
	return NULL;
}

static struct error *create_map(enum bpf_map_type type, size_t key_size, size_t value_size,
				size_t entries, int *ret)
{
	LIBBPF_OPTS(bpf_map_create_opts, options,
		    .map_flags = type == BPF_MAP_TYPE_ARRAY ? BPF_F_MMAPABLE : 0);

	*ret = bpf_map_create(type, "dwprobe", key_size, value_size, entries, &options);
	return *ret < 0 ? advise_on_privileges(error__system(-*ret, "cannot create a BPF map")) :
			  NULL;
}

/* A negative result ends the batch, with this record consumed. */
static int take_record(void *data, void *bytes, size_t size)
{
	const struct bpf_record *header = bytes;
	struct bpf_tracer *tracer = data;
	struct record record = { header->time_ns, header->cpu, .data = { bytes, size } };

	tracer->batch_err = record_queue__push(tracer->queue, &record);
	tracer->batch_size += size;
	return tracer->batch_err || tracer->batch_size >= BATCH_SIZE ? -EAGAIN : 0;
}

static struct error *bpf_tracer__create_ring(struct bpf_tracer *tracer)
{
	size_t wanted = tracer->env.job->options.buffer_size ?: DEFAULT_RING_SIZE;
	size_t size = getpagesize();

	while (size < MIN(wanted, MAX_RING_SIZE))
		size *= 2;
	TRY(create_map(BPF_MAP_TYPE_RINGBUF, 0, 0, size, &tracer->env.ring_fd));
	tracer->ring = ring_buffer__new(tracer->env.ring_fd, take_record, tracer, NULL);
	return tracer->ring ? NULL : error__system(errno, "cannot map the BPF ring buffer");
}

static bool trace_job__tests_again(const struct trace_job *job)
{
	return job->options.filter && job->options.filter->has_glob;
}

static bool trace_job__counts_in_kernel(const struct trace_job *job)
{
	return job->options.count_only && !trace_job__tests_again(job);
}

static struct error *create_stashes(struct bpf_env *env)
{
	size_t size = 0;

	vec__for_each(stash, &env->stashes) {
		struct capture capture = capture__of_indirect(&stash->on_entry);

		size = MAX(size,
			   STASH_HEADER_SIZE + bpf_record__slot_size(&capture, LONG_STRING_SIZE));
	}
	if (!size)
		return NULL;
	return create_map(BPF_MAP_TYPE_ARRAY, sizeof(uint32_t), size, 1, &env->blank_fd) ?:
		       create_map(BPF_MAP_TYPE_LRU_HASH, sizeof(struct call_key), size,
				  MIN(STASHES_SIZE / size, MAX_SAVED_VALUES), &env->stashes_fd);
}

static struct error *bpf_tracer__create_maps(struct bpf_tracer *tracer)
{
	struct bpf_env *env = &tracer->env;
	void *control;

	TRY(create_map(BPF_MAP_TYPE_ARRAY, sizeof(uint32_t), sizeof(struct bpf_control), 1,
		       &env->control_fd));
	control = mmap(NULL, sizeof(struct bpf_control), PROT_READ | PROT_WRITE, MAP_SHARED,
		       env->control_fd, 0);
	if (control == MAP_FAILED)
		return error__system(errno, "cannot map a BPF array");
	tracer->control = control;
	if (env->saved.len)
		TRY(create_map(BPF_MAP_TYPE_LRU_HASH, sizeof(struct call_key), sizeof(uint64_t),
			       MAX_SAVED_VALUES, &env->saved_fd));
	TRY(create_stashes(env));
	if (env->tail_calls.chains.len)
		TRY(create_map(BPF_MAP_TYPE_HASH, sizeof(struct call_key), sizeof(uint64_t),
			       MAX_WAITING_CALLS, &env->waiting_fd));
	if (env->job->options.scope == SCOPE_FAMILY)
		TRY(create_map(BPF_MAP_TYPE_HASH, sizeof(uint64_t), sizeof(uint64_t), MAX_TASKS,
			       &env->tasks_fd));
	if (env->walks_paths)
		TRY(create_map(BPF_MAP_TYPE_PERCPU_ARRAY, sizeof(uint32_t),
			       sizeof(struct path_buffer), 1, &env->paths_fd));
	if (!trace_job__counts_in_kernel(env->job))
		return bpf_tracer__create_ring(tracer);
	return create_map(BPF_MAP_TYPE_PERCPU_ARRAY, sizeof(uint32_t), sizeof(uint64_t),
			  MAX(env->job->layout.nr_sites, 1), &env->counts_fd);
}

static struct error *create(struct trace_job *job, struct backend **ret)
{
	SCOPED(bpf_tracer) struct bpf_tracer *tracer = calloc(1, sizeof(*tracer));
	struct layout_options options = { job->options.filter,
					  !trace_job__counts_in_kernel(job),
					  job->options.stack ? STACK_CHUNKS : 0,
					  .frames = job->options.frames,
					  .follows = true,
					  .skips_hidden = job->options.filter &&
							  !trace_job__tests_again(job) };
	struct bpf_env *env;

	TRY_ALLOC(tracer);
	tracer->backend = (struct backend){ &bpf_backend, -1 };
	env = &tracer->env;
	env->job = job;
	env->stashes_fd = env->blank_fd = env->control_fd = env->ring_fd = env->counts_fd = -1;
	env->saved_fd = env->waiting_fd = env->tasks_fd = env->paths_fd = -1;
	options.tail_calls = &env->tail_calls;
	TRY(pid_namespace__of(0, &env->pids));
	TRY(bpf_env__prepare(env));
	TRY(layout__init(&job->layout, job->plan, &options));
	TRY(bpf_tracer__create_maps(tracer));
	*ret = &TAKE(tracer)->backend;
	return NULL;
}

static bool can_use_tracefs(const struct trace_job *job)
{
	SCOPED(error) struct error *err = NULL;

	/* One uprobe for all tasks gains nothing from it, so do not even mount it. */
	if (job->layout.nr_hooks == 1 && hook__is_user(job->layout.hooks) &&
	    job->options.scope == SCOPE_SYSTEM)
		return false;
	err = tracefs__check_access();
	return !err;
}

static struct error *attach(struct backend *backend, int cancel_fd)
{
	struct bpf_tracer *tracer = bpf_tracer__of(backend);
	struct attachments *all = &tracer->attachments;
	bool has_tracefs = can_use_tracefs(tracer->env.job);
	int hook;

	if (!has_tracefs && tracer->env.job->options.scope == SCOPE_FAMILY &&
	    plan__probes_in(tracer->env.job->plan, true))
		TRY(trace_job__do_without_confining(tracer->env.job, "tracefs cannot be used"));
	TRY(program_list__load(&tracer->programs, &tracer->env, has_tracefs));
	if (tracer->env.job->options.scope == SCOPE_FAMILY) {
		TRY(bpf_env__load_free_hook(&tracer->env, &hook));
		TRY(attachments__add_hook(all, "sched_process_free", hook));
		TRY(bpf_env__load_fork_hook(&tracer->env, &hook));
		TRY(attachments__add_hook(all, "sched_process_fork", hook));
	}
	vec__for_each(program, &tracer->programs)
		TRY(attachments__add(all, tracer->env.job, program, has_tracefs, cancel_fd));
	return NULL;
}

static struct error *start(struct backend *backend, pid_t pid)
{
	struct bpf_tracer *tracer = bpf_tracer__of(backend);
	enum tracer_scope scope = tracer->env.job->options.scope;
	struct pid_namespace theirs;

	if (scope == SCOPE_PROCESS && !tracer->env.pids.is_first) {
		TRY(pid_namespace__of(pid, &theirs));
		if (theirs.inode != tracer->env.pids.inode)
			return error__hint(error__new(ERR_UNSUPPORTED,
						      "process %d is in another PID namespace",
						      pid),
					   "run dwprobe in that namespace, or in the host's");
	}
	TRY(attachments__bind(&tracer->attachments, pid));
	if (tracer->attachments.confined)
		backend->fd = task_events__fd(tracer->attachments.confined);
	tracer->control->pid = scope == SCOPE_SYSTEM ? getpid() : pid;
	__sync_synchronize();
	tracer->control->armed = true;
	return NULL;
}

static struct error *collect(struct backend *backend, struct record_queue *queue,
			     uint64_t *complete_to)
{
	struct bpf_tracer *tracer = bpf_tracer__of(backend);

	if (tracer->attachments.confined)
		TRY(task_events__collect(tracer->attachments.confined, queue));
	tracer->queue = queue;
	tracer->batch_size = 0;
	if (tracer->ring && ring_buffer__consume(tracer->ring) < 0)
		*complete_to = queue->newest;
	return TAKE(tracer->batch_err);
}

static struct hit_value decode_capture(const struct capture *capture, uint8_t status,
				       struct bytes slot)
{
	struct hit_value value = { .unavailable = status, .data = slot };

	if (status) {
		value.data.size = 0;
	} else if (capture->kind == CAPTURE_COUNTED) {
		uint64_t len = hit_value__number(&value), room = slot.size - sizeof(len);

		value.data = (struct bytes){ slot.data + sizeof(len), MIN(len, room) };
		value.truncated = len > room;
	} else if (capture->kind == CAPTURE_STRING || capture->kind == CAPTURE_PATH) {
		value.data.size = strnlen((const char *)slot.data, slot.size);
		value.truncated = value.data.size + 1 >= slot.size;
	}
	return value;
}

static struct error *decode(struct backend *backend, const struct record *record,
			    const struct hit_sink *sink)
{
	struct trace_job *job = bpf_tracer__of(backend)->env.job;
	const struct bpf_record *header = (const void *)record->data.data;
	struct traced_site *site = &job->layout.sites[header->site];
	struct hit_value *results =
		arena__array(&job->scratch, struct hit_value, site->nr_captures);
	struct reader slots = reader__at(record->data, bpf_record__first_slot(site));
	struct hit hit = { .time_ns = header->time_ns,
			   .pid = (pid_t)header->pid,
			   .tid = (pid_t)header->tid,
			   .cpu = header->cpu };

	TRY_ALLOC(results);
	memcpy(hit.comm, header->comm, COMM_SIZE - 1);
	for (size_t i = 0; i < site->nr_captures; i++) {
		size_t size = bpf_record__slot_size(&site->captures[i], header->string_size);

		results[i] = decode_capture(&site->captures[i], header->statuses[i],
					    reader__bytes(&slots, size));
	}
	if (reader__left(&slots))
		hit.kernel_stack = reader__bytes(&slots, reader__uint(&slots, sizeof(uint64_t)));
	hit.kernel_stack_is_full = hit.kernel_stack.size == MAX_KERNEL_FRAMES * sizeof(uint64_t);
	return trace_job__deliver(job, site, results,
				  trace_job__tests_again(job) ? site->condition : NULL, &hit, sink);
}

static struct error *count_overflows(struct backend *backend, uint64_t *ret)
{
	*ret = bpf_tracer__of(backend)->control->lost;
	return NULL;
}

static struct error *stop(struct backend *backend)
{
	struct bpf_tracer *tracer = bpf_tracer__of(backend);

	tracer->control->armed = false;
	tracer->losses.missed_is_known = !layout__has_uretprobe(&tracer->env.job->layout);
	if (tracer->attachments.confined)
		TRY(task_events__collect(tracer->attachments.confined, NULL));
	TRY(attachments__add_misses(&tracer->attachments, &tracer->losses));
	attachments__detach(&tracer->attachments);
	return NULL;
}

static struct error *read_counts(const struct bpf_env *env)
{
	int nr_cpus = libbpf_num_possible_cpus();
	SCOPED(heap) uint64_t *counts = NULL;

	if (nr_cpus < 0)
		return error__system(-nr_cpus, "cannot count the CPUs");
	TRY_ALLOC(counts = calloc(nr_cpus, sizeof(*counts)));
	array__for_each(site, env->job->layout.sites, env->job->layout.nr_sites) {
		uint32_t key = site->number;

		if (bpf_map_lookup_elem(env->counts_fd, &key, counts))
			return error__system(errno, "cannot read the counts");
		site->count = 0;
		array__for_each(count, counts, nr_cpus)
			site->count += *count;
	}
	return NULL;
}

static struct error *recount(struct backend *backend)
{
	const struct bpf_env *env = &bpf_tracer__of(backend)->env;

	return env->counts_fd >= 0 ? read_counts(env) : NULL;
}

static struct error *tally(struct backend *backend, struct tracer_losses *losses)
{
	struct bpf_tracer *tracer = bpf_tracer__of(backend);
	uint64_t untracked = tracer->control->untracked_tasks;

	*losses = tracer->losses;
	losses->lost = tracer->control->lost;
	losses->missed += tracer->control->missed + tracer->control->unbound_jumps -
			  tracer->control->bound_to_ours;
	if (untracked) {
		losses->missed_is_known = false;
		reporter__note(&tracer->env.job->options.reporter,
			       "%" PRIu64 " tasks were not traced: over %d ran at once", untracked,
			       MAX_TASKS);
	}
	return recount(backend);
}

const struct backend_ops bpf_backend = {
	.create = create,
	.destroy = destroy,
	.attach = attach,
	.start = start,
	.collect = collect,
	.decode = decode,
	.count_overflows = count_overflows,
	.stop = stop,
	.recount = recount,
	.tally = tally,
};
