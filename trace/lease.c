#include "trace/lease.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "lib/path.h"
#include "trace/advice.h"
#include "trace/installed.h"

#define PREFIX "dwprobe_run_"
#define DIGITS 12
#define EVENTS_LOCK 0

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

struct error *lease__take(struct lease *lease)
{
	uint64_t number;

	arc4random_buf(&number, sizeof(number));
	number = number >> (64 - 4 * DIGITS) | 1;
	TRY(tracefs__check_access());
	TRY(lock_byte(number, F_OFD_SETLK, &lease->lock_fd));
	snprintf(lease->name, sizeof(lease->name), PREFIX "%0*" PRIx64, DIGITS, number);
	return NULL;
}

bool lease__is_name(const char *name)
{
	return starts_with(name, PREFIX) && strlen(name) == strlen(PREFIX) + DIGITS &&
	       strspn(name + strlen(PREFIX), "0123456789abcdef") == DIGITS;
}

/* The instance goes first: that disables the events, which can then be removed. */
static struct error *remove_run(const char *name)
{
	SCOPED(installed) struct installed installed = {};

	if (tracefs__exists("instances/%s", name))
		TRY(tracefs__remove_instance(name));
	TRY(installed__read(&installed));
	vec__for_each(event, &installed.events)
		if (!strcmp(event->group, name))
			TRY(tracefs__undefine(event->is_user, name, event->name));
	return NULL;
}

void lease__release(struct lease *lease, const struct reporter *reporter)
{
	SCOPED(error) struct error *err = NULL;

	if (!*lease->name)
		return;
	err = remove_run(lease->name);
	if (err)
		reporter__note(reporter,
			       "%s; the next 'dwprobe trace' or 'dwprobe del' tries again",
			       err->message);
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
	err = remove_run(name);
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
