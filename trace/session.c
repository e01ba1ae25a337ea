#include "trace/session.h"

#include <errno.h>
#include <poll.h>

#include "lib/clock.h"

enum watched {
	WATCH_BUFFERS,
	WATCH_STOP,
	WATCH_OUTPUT,
	WATCH_SCOPE,
	NR_WATCHED,
};

struct session {
	const struct session_options *options;
	struct tracer *tracer;
	struct hit_sink sink;
	uint64_t start_ns, nr_hits;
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

static struct error *session__follow(struct session *session)
{
	const struct session_options *options = session->options;
	struct pollfd fds[NR_WATCHED] = {
		[WATCH_BUFFERS] = { .fd = tracer__fd(session->tracer), .events = POLLIN },
		[WATCH_STOP] = { .fd = options->stop_fd, .events = POLLIN },
		[WATCH_OUTPUT] = { .fd = options->output_fd },
		[WATCH_SCOPE] = { .fd = tracer__scope_fd(session->tracer), .events = POLLIN },
	};

	while (!session->done && !session->overwritten &&
	       !tracer__scope_has_ended(session->tracer)) {
		if (poll(fds, NR_WATCHED, tracer__timeout_ms(session->tracer)) < 0 &&
		    errno != EINTR)
			return error__system(errno, "waiting for hits");
		if (fds[WATCH_STOP].revents || fds[WATCH_OUTPUT].revents)
			break;
		if (options->seconds > 0 &&
		    (double)(clock__now_ns() - session->start_ns) / NS_PER_S >= options->seconds)
			break;
		TRY(tracer__read(session->tracer, &session->sink));
		TRY(session__end_batch(session));
		session->overwritten = tracer__overwritten_file(session->tracer);
	}
	return NULL;
}

static struct error *session__run_once(struct session *session, bool *again)
{
	const struct session_options *options = session->options;
	struct workload *workload = options->workload;
	pid_t pid = 0;

	*again = false;
	if (workload)
		TRY(workload__fork(workload, &pid));
	TRY(tracer__start(session->tracer, pid));
	if (options->started)
		TRY(options->started(options->sink.data, pid));
	if (workload)
		workload__release(workload);
	session->start_ns = session->start_ns ?: clock__now_ns();
	TRY(session__follow(session));
	if (!workload || !options->workload_ended || session->done ||
	    !tracer__scope_has_ended(session->tracer))
		return NULL;
	TRY(tracer__drain(session->tracer, &session->sink));
	TRY(options->workload_ended(options->sink.data, again));
	return *again ? workload__wait(workload, -1, &(int){ 0 }) : NULL;
}

struct error *session__run(struct tracer *tracer, const struct session_options *options,
			   struct session_result *ret)
{
	struct session session = { options, tracer, .sink = { session__take_hit, &session } };

	TRY(tracer__attach(tracer, options->stop_fd));
	for (bool again = true; again;)
		TRY(session__run_once(&session, &again));
	TRY(tracer__stop(tracer, &session.sink));
	TRY(session__end_batch(&session));

	*ret = (struct session_result){ session.nr_hits, session.overwritten,
					tracer__scope_has_ended(tracer) };
	return NULL;
}
