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
#include "trace/bpf/table.h"
#include "trace/bpf/unwind.h"

#define DEFAULT_RING_SIZE (16u << 20)
#define MAX_RING_SIZE (1u << 30)
#define MAX_SAVED_VALUES 65536
#define STASHES_SIZE (16u << 20) /* in bytes */
#define MAX_WAITING_CALLS 65536
#define NO_PROCESS INT32_MAX
#define STACK_CHUNKS 32
#define BATCH_SIZE (1u << 20) /* in bytes */

struct bpf_tracer {
	struct backend backend;
	struct bpf_env env;
	volatile struct bpf_control *control;
	struct ring_buffer *ring;
	struct program_list programs, entry_programs;
	struct attachments attachments;
	struct tracer_losses losses;
	struct table_reader cells;
	bool has_stopped;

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
	program_list__cleanup(&tracer->entry_programs);
	ring_buffer__free(tracer->ring);
	if (tracer->control)
		munmap((void *)tracer->control, sizeof(*tracer->control));
	table_reader__cleanup(&tracer->cells);
	bpf_env__cleanup(env);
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
	TRY(bpf_env__create_map(&tracer->env, BPF_MAP_TYPE_RINGBUF, 0, 0, size,
				&tracer->env.ring_fd));
	tracer->ring = ring_buffer__new(tracer->env.ring_fd, take_record, tracer, NULL);
	return tracer->ring ? NULL : error__system(errno, "cannot map the BPF ring buffer");
}

static bool trace_job__tests_again(const struct trace_job *job)
{
	return job->options.filter && job->options.filter->has_glob;
}

/* Equal values that lead through pointers differ in their bytes. A symbol takes the mappings. */
static bool plan_arg__can_be_kept(const struct plan_arg *arg, const struct plan_binary *binary)
{
	return !arg || !arg->value ||
	       !(plan_arg__is_followed(arg) ||
		 (binary->kind == DSO_USER &&
		  (arg->format.kind == FORMAT_SYMBOL || arg->format.kind == FORMAT_SYMSTR)));
}

static bool bpf_env__can_summarise(const struct bpf_env *env)
{
	const struct trace_job *job = env->job;
	const struct summary *summary = job->options.summary;

	if (!summary || trace_job__tests_again(job) ||
	    (trace_job__counts_user_stacks(job) &&
	     (summary->is_timed || !bpf_env__can_unwind(env))))
		return false;
	vec__for_each(probe, &job->plan->probes) {
		vec__for_each(site, &probe->sites) {
			if (site->lacks_described_frame && trace_job__counts_user_stacks(job))
				return false;
			array__for_each(key, summary->operands.items, summary->nr_keys) {
				if (!plan_arg__can_be_kept(plan_site__operand(site, &key->arg),
							   probe->binary))
					return false;
			}
		}
	}
	return true;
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
	return bpf_env__create_map(env, BPF_MAP_TYPE_LRU_HASH, sizeof(struct call_key), size,
				   MIN(STASHES_SIZE / size, MAX_SAVED_VALUES), &env->stashes_fd);
}

static struct error *bpf_tracer__create_maps(struct bpf_tracer *tracer)
{
	struct bpf_env *env = &tracer->env;
	const struct trace_job *job = env->job;
	void *control;

	TRY(bpf_env__create_map(env, BPF_MAP_TYPE_ARRAY, sizeof(uint32_t),
				sizeof(struct bpf_control), 1, &env->control_fd));
	control = mmap(NULL, sizeof(struct bpf_control), PROT_READ | PROT_WRITE, MAP_SHARED,
		       env->control_fd, 0);
	if (control == MAP_FAILED)
		return error__system(errno, "cannot map a BPF array");
	tracer->control = control;
	tracer->control->pid =
		job->options.scope.kind == SCOPE_SYSTEM || job->options.scope.kind == SCOPE_CGROUP ?
			getpid() :
			NO_PROCESS;
	if (env->saved.len)
		TRY(bpf_env__create_map(env, BPF_MAP_TYPE_LRU_HASH, sizeof(struct call_key),
					sizeof(uint64_t), MAX_SAVED_VALUES, &env->saved_fd));
	TRY(create_stashes(env));
	if (env->tail_calls.chains.len)
		TRY(bpf_env__create_map(env, BPF_MAP_TYPE_HASH, sizeof(struct call_key),
					sizeof(uint64_t), MAX_WAITING_CALLS, &env->waiting_fd));
	TRY(bpf_env__prepare_scope(env));
	if (env->walks_paths)
		TRY(bpf_env__create_map(env, BPF_MAP_TYPE_PERCPU_ARRAY, sizeof(uint32_t),
					sizeof(struct path_buffer), 1, &env->paths_fd));
	if (job->summarises)
		TRY(bpf_env__create_table(env));
	if (job->summarises && trace_job__counts_user_stacks(job))
		TRY(bpf_env__load_unwind_table(env));
	TRY(bpf_env__create_map(env, BPF_MAP_TYPE_ARRAY, sizeof(uint32_t), env->largest_value, 1,
				&env->blank_fd));
	return !job->summarises || job->options.summary->slow_ns || env->unwinding.rules_fd ?
		       bpf_tracer__create_ring(tracer) :
		       NULL;
}

static struct error *create(struct trace_job *job, struct backend **ret)
{
	SCOPED(bpf_tracer) struct bpf_tracer *tracer = calloc(1, sizeof(*tracer));
	const struct summary *summary = job->options.summary;
	struct layout_options options = { job->options.filter, summary,
					  .stack_chunks = job->options.stack ? STACK_CHUNKS : 0,
					  .registers = job->options.registers, .follows = true };
	struct bpf_env *env;

	TRY_ALLOC(tracer);
	tracer->backend = (struct backend){ &bpf_backend, -1 };
	env = &tracer->env;
	env->job = job;
	options.tail_calls = &env->tail_calls;
	TRY(pid_namespace__of(0, &env->pids));
	TRY(bpf_env__prepare(env));
	options.summarises = job->summarises = bpf_env__can_summarise(env);
	options.skips_hidden = job->options.filter && !trace_job__tests_again(job) &&
			       (job->summarises || !summary || !summary->is_timed);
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
	    job->options.scope.kind == SCOPE_SYSTEM)
		return false;
	err = tracefs__check_access();
	return !err;
}

/* Where the kernel has no such links, or refuses one of the functions, kprobes take over. */
static size_t bpf_tracer__link_entries(struct bpf_tracer *tracer)
{
	size_t count = 0;

	vec__for_each(program, &tracer->entry_programs) {
		SCOPED(error)
		struct error *err = program__load(program, &tracer->env) ?:
					    attachments__add_entries(&tracer->attachments, program);

		if (err)
			program__cleanup(program);
		count += program->hooks.len;
	}
	return count;
}

static struct error *attach(struct backend *backend, int cancel_fd)
{
	struct bpf_tracer *tracer = bpf_tracer__of(backend);
	struct attachments *all = &tracer->attachments;
	bool has_tracefs = can_use_tracefs(tracer->env.job);
	const struct scope_of_run *scope = &tracer->env.job->options.scope;
	SCOPED(chore) struct chore chore = {};
	int hook;

	if (!has_tracefs && scope->kind != SCOPE_SYSTEM && !scope_of_run__is_one_process(scope) &&
	    plan__probes_in(tracer->env.job->plan, true))
		TRY(trace_job__do_without_confining(tracer->env.job, "tracefs cannot be used"));
	TRY(program_list__add_entries(&tracer->entry_programs, &tracer->env));
	chore = trace_job__start_placing(tracer->env.job, bpf_tracer__link_entries(tracer),
					 cancel_fd);
	TRY(program_list__add_rest(&tracer->programs, &tracer->env, &tracer->entry_programs,
				   has_tracefs));
	if (scope->kind == SCOPE_FAMILY) {
		TRY(bpf_env__load_free_hook(&tracer->env, &hook));
		TRY(attachments__add_hook(all, "sched_process_free", hook));
		TRY(bpf_env__load_fork_hook(&tracer->env, &hook));
		TRY(attachments__add_hook(all, "sched_process_fork", hook));
	}
	vec__for_each(program, &tracer->programs)
		TRY(program__load(program, &tracer->env) ?:
			    attachments__add(all, tracer->env.job, program, has_tracefs, &chore));
	return NULL;
}

static struct error *bpf_tracer__admit(struct bpf_tracer *tracer, pid_t pid)
{
	struct pid_namespace theirs = tracer->env.pids;

	if (!theirs.is_first)
		error__delete(pid_namespace__of(pid, &theirs));
	if (theirs.inode != tracer->env.pids.inode)
		return error__hint(
			error__new(ERR_UNSUPPORTED, "process %d is in another PID namespace", pid),
			"run dwprobe in that namespace, or in the host's");
	if (tracer->control->pid == NO_PROCESS)
		tracer->control->pid = pid;
	else if (bpf_map_update_elem(tracer->env.pids_fd, &pid, &pid, BPF_ANY))
		tracer->control->untracked_tasks++;
	return NULL;
}

static struct error *admit(struct backend *backend, const struct pid_list *pids, bool replaces)
{
	struct bpf_tracer *tracer = bpf_tracer__of(backend);

	array__for_each(pid, pids->items,
			tracer->env.job->options.scope.kind == SCOPE_CGROUP ? 0 : pids->len)
		TRY(bpf_tracer__admit(tracer, *pid));
	TRY(attachments__bind(&tracer->attachments, pids, replaces));
	if (tracer->attachments.confined)
		backend->fd = task_events__fd(tracer->attachments.confined);
	return NULL;
}

static void forget(struct backend *backend, pid_t pid)
{
	struct bpf_tracer *tracer = bpf_tracer__of(backend);

	if (tracer->control->pid == (uint32_t)pid)
		tracer->control->pid = NO_PROCESS;
	else
		bpf_map_delete_elem(tracer->env.pids_fd, &pid);
}

static struct error *start(struct backend *backend)
{
	struct bpf_tracer *tracer = bpf_tracer__of(backend);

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

static struct error *decode(struct backend *backend, const struct record *record,
			    const struct hit_sink *sink)
{
	struct trace_job *job = bpf_tracer__of(backend)->env.job;
	const struct bpf_record *header = (const void *)record->data.data;
	struct traced_site *site = &job->layout.sites[header->site];
	struct hit_value *results;
	struct hit hit, start;

	TRY(bpf_record__decode(header, site, &job->scratch, &hit, &results));
	if (job->summarises && site->duty->kind == DUTY_END) {
		const struct bpf_span *span =
			(const void *)(record->data.data +
				       bpf_record__size(site, header->string_size));

		TRY(bpf_record__decode_kept((const void *)span->record, job, &start));
		hit.start = &start;
		hit.duration_ns = span->duration_ns;
	}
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
	tracer->has_stopped = true;
	tracer->losses.missed_is_known = !layout__has_uretprobe(&tracer->env.job->layout);
	if (tracer->attachments.confined)
		TRY(task_events__collect(tracer->attachments.confined, NULL));
	TRY(attachments__add_misses(&tracer->attachments, &tracer->losses));
	attachments__detach(&tracer->attachments);
	return NULL;
}

static struct error *recount(struct backend *backend)
{
	const struct bpf_env *env = &bpf_tracer__of(backend)->env;

	return env->job->summarises ? bpf_env__read_counts(env) : NULL;
}

static struct error *read_cells(struct backend *backend, const struct cell_sink *sink)
{
	struct bpf_tracer *tracer = bpf_tracer__of(backend);

	return table_reader__read(&tracer->cells, &tracer->env, tracer->has_stopped, sink);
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
	.admit = admit,
	.forget = forget,
	.start = start,
	.collect = collect,
	.decode = decode,
	.count_overflows = count_overflows,
	.stop = stop,
	.recount = recount,
	.read_cells = read_cells,
	.tally = tally,
};
