#include "trace/session.h"

#include <errno.h>
#include <poll.h>
#include <sys/pidfd.h>

#include "lib/clock.h"

enum watched {
	WATCH_BUFFERS,
	WATCH_STOP,
	WATCH_OUTPUT,
	WATCH_PROCESS,
	NR_WATCHED,
};

struct session {
	const struct session_options *options;
	struct tracer *tracer;
	struct hit_sink sink;
	uint64_t nr_hits;
	const char *overwritten;
	bool done;
};

static bool session__is_full(const struct session *session)
{
	return session->options->max_hits && session->nr_hits >= session->options->max_hits;
}

static struct error *session__take_hit(void *data, const struct hit *hit)
{
	struct session *session = data;

	if (session__is_full(session))
		return NULL;
	session->nr_hits++;
	return session->options->sink.hit(session->options->sink.data, hit);
}

static struct error *session__end_batch(struct session *session)
{
	const struct session_options *options = session->options;

	session->done |= session__is_full(session);
	return options->batch_done ? options->batch_done(options->sink.data, &session->done) : NULL;
}

static struct error *session__follow(struct session *session, int process_fd, bool *process_ended)
{
	const struct session_options *options = session->options;
	uint64_t start = clock__now_ns();
	struct pollfd fds[NR_WATCHED] = {
		[WATCH_BUFFERS] = { .fd = tracer__fd(session->tracer), .events = POLLIN },
		[WATCH_STOP] = { .fd = options->stop_fd, .events = POLLIN },
		[WATCH_OUTPUT] = { .fd = options->output_fd },
		[WATCH_PROCESS] = { .fd = process_fd, .events = POLLIN },
	};

	while (!session->done && !session->overwritten) {
		if (poll(fds, NR_WATCHED, tracer__timeout_ms(session->tracer)) < 0 &&
		    errno != EINTR)
			return error__system(errno, "waiting for hits");
		if (fds[WATCH_STOP].revents || fds[WATCH_OUTPUT].revents)
			break;
		*process_ended = fds[WATCH_PROCESS].revents;
		if (*process_ended ||
		    (options->seconds > 0 &&
		     (double)(clock__now_ns() - start) / NS_PER_S >= options->seconds))
			break;
		TRY(tracer__read(session->tracer, &session->sink));
		TRY(session__end_batch(session));
		session->overwritten = tracer__overwritten_file(session->tracer);
	}
	TRY(tracer__stop(session->tracer, &session->sink));
	return session__end_batch(session);
}

struct error *session__run(struct tracer *tracer, const struct session_options *options,
			   struct session_result *ret)
{
	struct session session = { options, tracer, .sink = { session__take_hit, &session } };
	struct workload *workload = options->workload;
	SCOPED(fd) int process_fd = -1;
	bool process_ended = false;
	pid_t pid = options->pid;

	TRY(tracer__attach(tracer, options->stop_fd));
	if (workload)
		TRY(workload__fork(workload, &pid));
	if (pid && (process_fd = pidfd_open(pid, 0)) < 0)
		return error__system(errno, "cannot follow process %d", pid);
	TRY(tracer__start(tracer, pid));
	if (options->started)
		options->started(options->sink.data);
	if (workload)
		workload__release(workload);
	TRY(session__follow(&session, process_fd, &process_ended));

	*ret = (struct session_result){ session.nr_hits, session.overwritten, process_ended };
	return NULL;
}
