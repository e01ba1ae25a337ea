#include "trace/events/lease.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/pidfd.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "lib/path.h"
#include "trace/events/installed.h"
#include "trace/kernel/advice.h"

#define PREFIX "dwprobe_run_"
#define DIGITS 12
#define EVENTS_LOCK 0
#define JANITOR_TRIES 500
#define JANITOR_PAUSE_US 20000

static struct error *lock_byte(uint64_t offset, int command, int *ret)
{
	struct flock lock = { .l_type = F_WRLCK, .l_start = (off_t)offset, .l_len = 1 };
	int fd = tracefs__open(O_WRONLY | O_APPEND, "dynamic_events");
	struct error *err;

	if (fd >= 0 && !fcntl(fd, command, &lock)) {
		*ret = fd;
		return NULL;
	}
	err = error__system(errno, "cannot lock tracefs");
	fd__cleanup(&fd);
	return advise_on_privileges(err);
}

struct error *lease__lock_events(int *ret)
{
	return lock_byte(EVENTS_LOCK, F_OFD_SETLKW, ret);
}

bool lease__is_name(const char *name)
{
	return starts_with(name, PREFIX) && strlen(name) == strlen(PREFIX) + DIGITS &&
	       strspn(name + strlen(PREFIX), "0123456789abcdef") == DIGITS;
}

/* The instances go first: that disables the events, which can then be removed. */
static struct error *remove_run(const char *name, const struct reporter *reporter)
{
	SCOPED(installed) struct installed installed = {};
	SCOPED(chore) struct chore chore = {};
	size_t nr_kprobes = 0;
	char second[64];

	snprintf(second, sizeof(second), "%s" LEASE_SECOND_INSTANCE, name);
	if (tracefs__exists("instances/%s", second))
		TRY(tracefs__remove_instance(second));
	if (tracefs__exists("instances/%s", name))
		TRY(tracefs__remove_instance(name));
	TRY(installed__read(&installed));
	vec__for_each(event, &installed.events)
		if (!event->is_user && !strcmp(event->group, name))
			nr_kprobes += event->sites.len;
	chore = chore__removing(reporter, nr_kprobes);
	vec__for_each(event, &installed.events)
		if (!strcmp(event->group, name))
			TRY(installed_event__remove(event, &chore));
	return NULL;
}

/*
 * It must outlive a kill of the run's process group or name, and hold none of its probes or pipes.
 */
static _Noreturn void lease__stand_by(const struct lease *lease, int run_fd)
{
	struct pollfd run = { .fd = run_fd, .events = POLLIN };
	sigset_t all;

	sigfillset(&all);
	sigprocmask(SIG_SETMASK, &all, NULL);
	setsid();
	prctl(PR_SET_NAME, "probe-janitor");
	for (int fd = 0; fd < MAX(run_fd, lease->lock_fd); fd++)
		if (fd != run_fd && fd != lease->lock_fd)
			close(fd);
	closefrom(MAX(run_fd, lease->lock_fd) + 1);
	while (poll(&run, 1, -1) <= 0)
		continue;
	/* The kernel lets go of a BPF link's event only after a while. */
	for (int i = 0; i < JANITOR_TRIES; i++) {
		SCOPED(error) struct error *err = remove_run(lease->name, NULL);

		if (!err)
			break;
		usleep(JANITOR_PAUSE_US);
	}
	_exit(0);
}

struct error *lease__take(struct lease *lease)
{
	SCOPED(fd) int own_fd = pidfd_open(getpid(), 0);
	uint64_t number;

	if (own_fd < 0)
		return error__system(errno, "cannot watch this process");
	arc4random_buf(&number, sizeof(number));
	number = number >> (64 - 4 * DIGITS) | 1;
	TRY(tracefs__check_access());
	TRY(lock_byte(number, F_OFD_SETLK, &lease->lock_fd));
	snprintf(lease->name, sizeof(lease->name), PREFIX "%0*" PRIx64, DIGITS, number);
	lease->janitor = fork();
	if (!lease->janitor)
		lease__stand_by(lease, own_fd);
	return lease->janitor < 0 ? error__system(errno, "cannot start a process") : NULL;
}

void lease__release(struct lease *lease, const struct reporter *reporter)
{
	SCOPED(error) struct error *err = NULL;

	if (!*lease->name)
		return;
	err = remove_run(lease->name, reporter);
	if (err)
		reporter__note(reporter,
			       "%s; the next 'dwprobe trace' or 'dwprobe del' tries again",
			       err->message);
	if (lease->janitor > 0) {
		kill(lease->janitor, SIGKILL);
		waitpid(lease->janitor, NULL, 0);
	}
	close(lease->lock_fd);
	*lease = (struct lease){};
}

static struct error *list_runs(struct installed *installed, struct string_list *names)
{
	TRY(installed__read(installed));
	TRY(tracefs__list(&installed->arena, names, "instances"));
	vec__for_each(event, &installed->events)
		TRY(vec__push(names, event->group));
	vec__sort_unique(names, compare_strings);
	return NULL;
}

static bool sweep_run(const char *name, const struct reporter *reporter)
{
	SCOPED(fd) int lock_fd = -1;
	SCOPED(error)
	struct error *err =
		lock_byte(strtoull(name + strlen(PREFIX), NULL, 16), F_OFD_SETLK, &lock_fd);

	/* Locked, or it ended by itself since it was listed. */
	if (err || !(tracefs__exists("instances/%s", name) || tracefs__exists("events/%s", name)))
		return false;
	err = remove_run(name, reporter);
	if (err)
		reporter__note(reporter, "cannot clean up after a run that was killed: %s",
			       err->message);
	else
		reporter__note(reporter, "removed %s, left by a run that was killed", name);
	return !err;
}

size_t lease__sweep(const struct reporter *reporter)
{
	SCOPED(installed) struct installed installed = {};
	SCOPED(vec) struct string_list names = {};
	SCOPED(error) struct error *err = NULL;
	size_t count = 0;

	if (!tracefs__is_ready())
		return 0;
	err = list_runs(&installed, &names);
	if (err)
		reporter__note(reporter, "cannot look for leftovers: %s", err->message);
	vec__for_each(name, &names)
		count += lease__is_name(*name) && sweep_run(*name, reporter);
	return count;
}
