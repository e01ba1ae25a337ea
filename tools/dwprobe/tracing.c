#include "tools/dwprobe/tracing.h"

#include <inttypes.h>
#include <limits.h>
#include <poll.h>
#include <sys/stat.h>

#include "tools/dwprobe/signals.h"
#include "trace/calls/loss-watch.h"
#include "trace/session.h"

#define FLUSH_SIZE (64 << 10)
#define MAX_BUFFER_KB (1u << 20)
/* How long a reader may stall once we have been told to stop. */
#define READER_PATIENCE_MS 1000
#define WRITER_CHECK_MS 100

static const char *const backend_names[] = {
	[BACKEND_AUTO] = "auto",
	[BACKEND_TRACEFS] = "tracefs",
	[BACKEND_BPF] = "bpf",
	NULL,
};

const struct cli_option tracing_options[] = {
	OPT_CHOICE(struct tracing, backend, "backend", backend_names,
		   "how to record; auto takes BPF where the kernel allows it"),
	OPT_FLAG(struct tracing, with_children, 0, "children",
		 "also trace the present and future descendants of -p, until all have ended"),
	OPT_STRING(struct tracing, cgroup, 0, "cgroup", "PATH",
		   "trace a service or a container, with the processes that join it later"),
	OPT_SECONDS(struct tracing, seconds, 0, "duration", "TIME",
		    "stop tracing after this long: 10, 0.5, 200ms, 5m"),
	OPT_FLAG(struct tracing, stops_command, 0, "stop-command",
		 "when tracing ends, send COMMAND SIGTERM instead of waiting for it"),
	OPT_COUNT(struct tracing, buffer_kb, 0, "buffer-size", "KB",
		  "room in the kernel for hits that wait to be read (default 16384)"),
	{},
};

struct target_options tracing__target(const struct cli *cli)
{
	struct target_options target = cli->target;

	if (target.vmlinux || target.module)
		target.pid = 0;
	return target;
}

struct error *tracing__scope(const struct tracing *tracing, struct cli *cli,
			     struct scope_of_run *ret)
{
	bool has_heads = cli->child || cli->target.pid;

	if (cli->child && cli->target.pid)
		return error__new(ERR_USAGE,
				  "trace either a process with -p, or a command after --");
	if (tracing->cgroup && has_heads)
		return error__new(ERR_USAGE,
				  "--cgroup says who is traced, so it takes no -p or command");
	if (tracing->with_children && !has_heads && !tracing->cgroup)
		return error__new(ERR_USAGE, "--children needs -p or a command");
	*ret = (struct scope_of_run){ has_heads ? SCOPE_PROCESSES : SCOPE_SYSTEM, cli->pids,
				      cli->child ? *cli->child : NULL, tracing->cgroup,
				      tracing->with_children };
	if (cli->target.pid && !cli->pids.len)
		ret->pids = (struct pid_list){ &cli->target.pid, .len = 1 };
	if (cli->child || tracing->with_children || tracing->cgroup)
		ret->kind = tracing->cgroup ? SCOPE_CGROUP : SCOPE_FAMILY;
	return NULL;
}

struct error *tracing__new_tracer(struct cli *cli, const struct tracing *tracing,
				  const struct plan *plan, struct tracer_options options,
				  struct tracer **ret)
{
	TRY(tracing__scope(tracing, cli, &options.scope));
	if (tracing->stops_command && !cli->child)
		return error__new(ERR_USAGE, "--stop-command needs a command after --");
	if (tracing->buffer_kb > MAX_BUFFER_KB)
		return error__new(ERR_USAGE, "--buffer-size is at most %u", MAX_BUFFER_KB);
	options.backend = tracing->backend;
	options.buffer_size = tracing->buffer_kb * 1024;
	options.reporter = cli__reporter(cli);
	return tracer__new(plan, &options, ret);
}

struct run {
	struct cli *cli;
	const struct consumer *consumer;
	const struct tracer *tracer;
	bool can_block; /* the output is a pipe, a socket or a terminal */
	bool has_started, output_ended;
	struct loss_watch losses;
	uint64_t nr_doubted;
};

static void run__cleanup(struct run *run)
{
	loss_watch__cleanup(&run->losses);
}

/* A stalled reader must not keep the probes in place after a signal, or in a file being written. */
static bool run__wait_for_reader(const struct run *run)
{
	struct pollfd fds[] = { { .fd = run->cli->output->fd, .events = POLLOUT },
				{ .fd = run->cli->signal_fd, .events = POLLIN } };

	while (poll(fds, ARRAY_SIZE(fds), WRITER_CHECK_MS) <= 0 &&
	       !tracer__overwritten_file(run->tracer))
		continue;
	return fds[0].revents || poll(fds, 1, READER_PATIENCE_MS) > 0;
}

/* Whole lines where they fit, so that they do not mix with what the command prints. */
static size_t next_write_size(const char *text, size_t len)
{
	const char *last_newline = len > PIPE_BUF ? memrchr(text, '\n', PIPE_BUF) : NULL;

	return last_newline ? (size_t)(last_newline + 1 - text) : MIN(len, PIPE_BUF);
}

static struct error *run__flush(struct run *run)
{
	struct strbuf *output = run->consumer->output;

	if (!output)
		return NULL;
	TRY(strbuf__check(output));
	if (output->len)
		TRY(output__publish(run->cli->output));
	for (size_t done = 0, size; done < output->len && !run->output_ended; done += size) {
		size = output->len - done;
		if (run->can_block)
			size = next_write_size(output->text + done, size);
		run->output_ended = (run->can_block && !run__wait_for_reader(run)) ||
				    fwrite(output->text + done, 1, size, run->cli->out) != size ||
				    fflush(run->cli->out);
	}
	strbuf__truncate(output, 0);
	return NULL;
}

static struct error *run__take_hit(void *data, const struct hit *hit)
{
	struct run *run = data;
	const struct consumer *consumer = run->consumer;
	enum loss_verdict verdict = LOSS_NONE;

	if (run->output_ended)
		return NULL;
	if (consumer->interrupt) {
		TRY(loss_watch__judge(&run->losses, hit->time_ns, &verdict));
		TRY(verdict == LOSS_NONE ? NULL : consumer->interrupt(consumer->sink.data));
	}
	if (verdict == LOSS_AROUND)
		run->nr_doubted++;
	else
		TRY(consumer->sink.hit(consumer->sink.data, hit));
	return consumer->output && consumer->output->len >= FLUSH_SIZE ? run__flush(run) : NULL;
}

static struct error *run__end_batch(void *data, bool *done)
{
	struct run *run = data;

	if (run->consumer->interrupt)
		TRY(loss_watch__look(&run->losses));
	if (run->consumer->batch_done)
		TRY(run->consumer->batch_done(run->consumer->sink.data));
	TRY(run__flush(run));
	*done |= run->output_ended || (run->consumer->stop && *run->consumer->stop);
	return NULL;
}

static struct error *run__finish(struct run *run)
{
	const struct consumer *consumer = run->consumer;

	if (consumer->interrupt && run->losses.periods.len)
		TRY(consumer->interrupt(consumer->sink.data));
	if (consumer->finish)
		TRY(consumer->finish(consumer->sink.data));
	return run__flush(run);
}

static struct error *run__start(void *data, pid_t command)
{
	struct run *run = data;
	const struct consumer *consumer = run->consumer;
	size_t nr_sites = tracer__nr_sites(run->tracer);

	if (!run->has_started)
		cli__note(run->cli, "tracing %zu site%s with %s%s", nr_sites, plural(nr_sites),
			  backend_names[tracer__backend(run->tracer)],
			  run->cli->child ? "" : "; Ctrl-C ends it");
	run->has_started = true;
	return consumer->started ? consumer->started(consumer->sink.data, command) : NULL;
}

static struct error *run__end_workload(void *data, bool *again)
{
	const struct consumer *consumer = ((struct run *)data)->consumer;

	return consumer->workload_ended(consumer->sink.data, again);
}

static void report_losses(struct cli *cli, const struct tracer *tracer, uint64_t nr_hits)
{
	struct tracer_losses losses = tracer__losses(tracer);
	SCOPED(strbuf) struct strbuf text = {};

	strbuf__printf(&text, "%" PRIu64 " hit%s, %" PRIu64 " lost, ", nr_hits, plural(nr_hits),
		       losses.lost);
	if (losses.missed_is_known || losses.missed)
		strbuf__printf(&text, "%s%" PRIu64 " missed",
			       losses.missed_is_known ? "" : "at least ", losses.missed);
	else
		strbuf__puts(&text, "missed: unknown");
	if (losses.lost)
		strbuf__puts(&text, "; to lose fewer, raise --buffer-size or narrow the probes");
	if (losses.lost || losses.missed)
		cli__warn(cli, "%s", strbuf__text(&text));
	else
		cli__note(cli, "%s", strbuf__text(&text));
}

struct error *tracing__run(struct cli *cli, const struct tracing *tracing, struct tracer *tracer,
			   const struct consumer *consumer)
{
	SCOPED(run) struct run run = { cli, consumer, tracer, .losses.tracer = tracer };
	struct session_options options = {
		.seconds = tracing->seconds,
		.max_hits = consumer->max_hits,
		.output_fd = cli->output->fd,
		.sink = { run__take_hit, &run },
		.started = run__start,
		.workload_ended = consumer->workload_ended ? run__end_workload : NULL,
		.batch_done = run__end_batch,
	};
	struct reporter reporter = cli__reporter(cli);
	struct session_result result;
	struct stat output;

	run.can_block = fstat(cli->output->fd, &output) || !S_ISREG(output.st_mode);
	if (cli->child)
		TRY(workload__new(cli->child, &reporter, &cli->workload));
	cli->stops_workload = tracing->stops_command;
	TRY(output__check(cli->output));
	TRY(signals__hold(&cli->signal_fd));
	options.workload = cli->workload;
	options.stop_fd = cli->signal_fd;
	TRY(session__run(tracer, &options, &result));
	if (cli->workload && result.scope_ended)
		TRY(workload__wait(cli->workload, -1, &cli->workload_status));
	TRY(run__finish(&run));
	report_losses(cli, tracer,
		      result.nr_hits && !consumer->is_summary ? result.nr_hits :
								tracer__total(tracer));
	if (tracer__losses(tracer).of_scope)
		cli__warn(cli, "the count is %s: %s", grade__name(tracer__losses(tracer).of_scope),
			  doubt__describe(&(struct doubt){ .reason = DOUBT_CHANGED_SCOPE }));
	if (run.nr_doubted)
		cli__warn(cli, "left out %" PRIu64 " hit%s from the time of the losses",
			  run.nr_doubted, plural(run.nr_doubted));
	if (!result.overwritten)
		return NULL;
	tracing__report_overwrite(cli, result.overwritten);
	return output__publish(cli->output);
}

void tracing__report_overwrite(struct cli *cli, const char *path)
{
	cli__warn(cli,
		  "stopped, since %s is being overwritten: the probes would damage its new code",
		  path);
	cli->status = STATUS_FAILED;
}

struct error *tracing__finish_command(struct cli *cli)
{
	SCOPED(workload) struct workload *workload = TAKE(cli->workload);
	struct pollfd signals = { .fd = cli->signal_fd, .events = POLLIN };
	pid_t pid = workload ? workload__running_as(workload) : 0;

	if (pid && !cli->stops_workload && !poll(&signals, 1, 0)) {
		cli__note(cli, "the probes are removed; waiting for %s (process %d)", cli->child[0],
			  pid);
		TRY(workload__wait(workload, cli->signal_fd, &cli->workload_status));
	}
	cli->status = cli->status ?: cli->workload_status;
	return NULL;
}

struct doubt tracing__doubt(const struct tracer *tracer)
{
	struct tracer_losses losses = tracer__losses(tracer);
	struct doubt doubt = {};

	if (losses.lost || losses.missed)
		doubt = (struct doubt){ .grade = GRADE_AT_LEAST, .reason = DOUBT_LOST_HITS };
	if (losses.of_scope)
		doubt__add(&doubt, (struct doubt){ .grade = losses.of_scope,
						   .reason = DOUBT_CHANGED_SCOPE });
	return doubt;
}

void tracing__write_losses(const struct tracer *tracer, struct json root)
{
	struct tracer_losses losses = tracer__losses(tracer);

	json__uint(root, "lost", losses.lost);
	if (losses.missed_is_known)
		json__uint(root, "missed", losses.missed);
	else
		json__null(root, "missed");
}
