#include "trace/kernel/tracefs.h"

#include <errno.h>
#include <event-parse.h>
#include <fcntl.h>
#include <limits.h>
#include <mntent.h>
#include <sys/stat.h>
#include <tracefs.h>

#include "lib/file.h"
#include "lib/path.h"
#include "trace/kernel/advice.h"

#define MAX_FILE_SIZE (256u << 20)

PRINTF(2, 0) static const char *full_path(char *full, const char *path, va_list args)
{
	int len =
		snprintf(full, PATH_MAX / 2, "%s/", tracefs_tracing_dir() ?: "/sys/kernel/tracing");

	len = MIN(len, PATH_MAX / 2 - 1);
	vsnprintf(full + len, PATH_MAX - len, path, args);
	return full;
}

/* Declares @full and fills it from the format @path and the arguments that follow that. */
#define FULL_PATH(full, path)        \
	char full[PATH_MAX];         \
	va_list args;                \
	va_start(args, path);        \
	full_path(full, path, args); \
	va_end(args)

struct error *tracefs__check_access(void)
{
	SCOPED(fd) int fd = -1;

	errno = 0;
	if (!tracefs_tracing_dir())
		return advise_on_privileges(
			error__hint(error__system(errno ?: ENODEV,
						  "tracefs is not mounted, and mounting it failed"),
				    "as root: mount -t tracefs tracefs /sys/kernel/tracing"));
	fd = tracefs__open(O_WRONLY | O_APPEND, "dynamic_events");
	if (fd < 0 && errno == ENOENT)
		return error__new(
			ERR_UNSUPPORTED,
			"this kernel has neither CONFIG_KPROBE_EVENTS nor CONFIG_UPROBE_EVENTS");
	if (fd < 0)
		return advise_on_privileges(
			error__system(errno, "cannot write to %s", tracefs_tracing_dir()));
	return NULL;
}

/* libtracefs has a function for this, which leaks the path that it finds. */
static bool is_mounted(void)
{
	FILE *mounts = setmntent("/proc/mounts", "re");
	const struct mntent *mount = NULL;

	while (mounts && (mount = getmntent(mounts)) && strcmp(mount->mnt_type, "tracefs") != 0)
		continue;
	if (mounts)
		endmntent(mounts);
	return mount;
}

bool tracefs__is_ready(void)
{
	SCOPED(error) struct error *err = NULL;

	if (!is_mounted())
		return false;
	err = tracefs__check_access();
	return !err;
}

int tracefs__open(int flags, const char *path, ...)
{
	FULL_PATH(full, path);

	return open(full, flags | O_CLOEXEC);
}

bool tracefs__exists(const char *path, ...)
{
	FULL_PATH(full, path);

	return !access(full, F_OK);
}

struct error *tracefs__read(struct strbuf *buf, const char *path, ...)
{
	FULL_PATH(full, path);
	struct error *err;

	strbuf__truncate(buf, 0);
	err = file__read(full, MAX_FILE_SIZE, buf);
	return err ? advise_on_privileges(err) : NULL;
}

struct error *tracefs__write(const char *text, const char *path, ...)
{
	FULL_PATH(full, path);
	SCOPED(fd) int fd = open(full, O_WRONLY | O_APPEND | O_CLOEXEC);

	if (fd < 0 || write(fd, text, strlen(text)) < 0)
		return advise_on_privileges(error__system(errno, "cannot write to %s", full));
	return NULL;
}

struct error *tracefs__list(struct arena *arena, struct string_list *names, const char *path, ...)
{
	FULL_PATH(full, path);

	return file__list_dir(arena, full, names);
}

static struct error *change_instance(const char *name, bool make)
{
	SCOPED(fd) int instances = tracefs__open(O_PATH | O_DIRECTORY, "instances");

	if (instances >= 0 &&
	    !(make ? mkdirat(instances, name, 0700) : unlinkat(instances, name, AT_REMOVEDIR)))
		return NULL;
	return error__system(errno, "cannot %s the tracefs instance %s", make ? "create" : "remove",
			     name);
}

struct error *tracefs__make_instance(const char *name)
{
	return change_instance(name, true);
}

struct error *tracefs__remove_instance(const char *name)
{
	return change_instance(name, false);
}

static uint64_t read_counter(const struct strbuf *stats, const char *label)
{
	const char *line = strstr(strbuf__text(stats), label);

	return line ? strtoull(line + strlen(label), NULL, 10) : 0;
}

struct error *tracefs__count_records(const char *instance, struct record_totals *ret)
{
	SCOPED(arena) struct arena arena = {};
	SCOPED(vec) struct string_list cpus = {};
	SCOPED(strbuf) struct strbuf stats = {};
	const char *folder = instance ? arena__printf(&arena, "instances/%s", instance) : ".";

	*ret = (struct record_totals){};
	TRY_ALLOC(folder);
	TRY(tracefs__list(&arena, &cpus, "%s/per_cpu", folder));
	vec__for_each(cpu, &cpus) {
		TRY(tracefs__read(&stats, "%s/per_cpu/%s/stats", folder, *cpu));
		ret->unread += read_counter(&stats, "entries:");
		ret->consumed += read_counter(&stats, "\nread events:");
		ret->lost += read_counter(&stats, "\noverrun:") +
			     read_counter(&stats, "\ncommit overrun:") +
			     read_counter(&stats, "\ndropped events:");
	}
	return NULL;
}

const char *tracefs__events_file(bool is_user)
{
	return is_user ? "uprobe_events" : "kprobe_events";
}

/* All users share the log, so its last entry counts only if it quotes our line. */
static struct error *add_kernel_complaint(struct error *err, const char *line)
{
	SCOPED(heap) char *entry = tracefs_error_last(NULL);
	const char *complaint = entry ? strstr(entry, "error: ") : NULL;

	if (!complaint || !strstr(entry, line))
		return err;
	complaint += strlen("error: ");
	return error__hint(err, "the kernel says: %.*s", (int)strcspn(complaint, "\n"), complaint);
}

struct error *tracefs__define(bool is_user, const char *line)
{
	SCOPED(error) struct error *err = tracefs__write(line, "%s", tracefs__events_file(is_user));

	if (!err)
		return NULL;
	if (!tracefs__exists("%s", tracefs__events_file(is_user)))
		return error__new(ERR_UNSUPPORTED, "this kernel lacks CONFIG_%cPROBE_EVENTS",
				  is_user ? 'U' : 'K');
	return add_kernel_complaint(
		advise_on_privileges(error__system(err->errnum, "the kernel refused '%s'", line)),
		line);
}

struct error *tracefs__undefine(bool is_user, const char *group, const char *name)
{
	SCOPED(strbuf) struct strbuf line = {};
	SCOPED(error) struct error *err = NULL;

	strbuf__printf(&line, "-:%s/%s", group, name);
	TRY(strbuf__check(&line));
	err = tracefs__write(line.text, "%s", tracefs__events_file(is_user));
	if (!err)
		return NULL;
	if (err->errnum == EBUSY)
		return error__new(ERR_BUSY, "event %s:%s is in use", group, name);
	return error__wrap(TAKE(err), "removing %s:%s", group, name);
}

struct error *tracefs__read_format(struct tep_handle *parser, const char *group, const char *name,
				   struct tep_event **ret)
{
	SCOPED(strbuf) struct strbuf text = {};

	*ret = NULL;
	TRY(tracefs__read(&text, "events/%s/%s/format", group, name));
	/* It also fails over a print format that it cannot follow, which we do not use. */
	tep_set_loglevel(TEP_LOG_NONE);
	tep_parse_format(parser, ret, strbuf__text(&text), text.len, group);
	return *ret ? NULL :
		      error__new(ERR_CORRUPT, "cannot parse the format of %s:%s", group, name);
}

struct error *tracefs__event_id(const char *group, const char *name, uint64_t *ret)
{
	SCOPED(strbuf) struct strbuf text = {};

	TRY(tracefs__read(&text, "events/%s/%s/id", group, name));
	*ret = strtoull(strbuf__text(&text), NULL, 10);
	return NULL;
}

struct error *tracefs__add_kprobe_misses(const char *prefix, uint64_t *sum)
{
	SCOPED(strbuf) struct strbuf profile = {};
	char *rest;

	TRY(tracefs__read(&profile, "kprobe_profile"));
	rest = profile.text;
	/* Each row is "NAME HITS MISSES". */
	for (const char *row; (row = strsep(&rest, "\n"));)
		if (starts_with(row + strspn(row, " "), prefix) && strrchr(row, ' '))
			*sum += strtoull(strrchr(row, ' '), NULL, 10);
	return NULL;
}
