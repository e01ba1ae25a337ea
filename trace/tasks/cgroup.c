#include "trace/tasks/cgroup.h"

#include <errno.h>
#include <fts.h>
#include <linux/magic.h>
#include <sys/inotify.h>
#include <sys/vfs.h>

#include "lib/file.h"

#define MAX_LIST_SIZE (64u << 20)

static bool is_cgroup(const char *path)
{
	struct statfs system;
	struct stat status;

	return !stat(path, &status) && S_ISDIR(status.st_mode) && !statfs(path, &system) &&
	       system.f_type == CGROUP2_SUPER_MAGIC;
}

struct error *cgroup__find(struct cgroup *cgroup, const char *name)
{
	static const char *const roots[] = { "", "/sys/fs/cgroup/", "/sys/fs/cgroup/unified/" };
	SCOPED(strbuf) struct strbuf above = {};
	struct strbuf *path = &cgroup->path;
	struct stat status;

	array__for_each(root, roots, ARRAY_SIZE(roots)) {
		strbuf__truncate(path, 0);
		strbuf__printf(path, "%s%s", *root, name);
		if (!is_cgroup(strbuf__text(path)) || stat(strbuf__text(path), &status))
			continue;
		cgroup->id = status.st_ino;
		strbuf__printf(&above, "%s/..", path->text);
		for (; is_cgroup(strbuf__text(&above)) && !above.failed;
		     strbuf__puts(&above, "/.."))
			cgroup->depth++;
		return strbuf__check(&above);
	}
	return error__hint(
		error__new(ERR_NOT_FOUND, "%s is no cgroup of the unified hierarchy (version 2)",
			   name),
		"the line of /proc/PID/cgroup that starts with '0::' names that of a process");
}

void cgroup__cleanup(struct cgroup *cgroup)
{
	strbuf__cleanup(&cgroup->path);
}

/* One that has just been removed is empty. So is a threaded one, whose parent has its processes. */
static struct error *list_folder(const char *folder, int inotify_fd, struct pid_list *list)
{
	SCOPED(strbuf) struct strbuf path = {}, text = {};
	char *end;

	if (inotify_fd >= 0)
		inotify_add_watch(inotify_fd, folder, IN_MODIFY | IN_CLOSE_WRITE | IN_CREATE);
	strbuf__printf(&path, "%s/cgroup.procs", folder);
	error__delete(file__read(strbuf__text(&path), MAX_LIST_SIZE, &text));
	for (const char *next = strbuf__text(&text); *next; next = end + (*end != '\0')) {
		pid_t pid = (pid_t)strtol(next, &end, 10);

		/* One of another PID namespace shows as 0. */
		if (pid)
			TRY(vec__push(list, pid));
	}
	return NULL;
}

struct error *cgroup__list(const struct cgroup *cgroup, int inotify_fd, struct pid_list *list)
{
	FTS *walk = fts_open((char *[]){ cgroup->path.text, NULL },
			     FTS_PHYSICAL | FTS_COMFOLLOW | FTS_NOCHDIR | FTS_NOSTAT, NULL);
	struct error *err = NULL;

	if (!walk)
		return error__system(errno, "cannot read %s", cgroup->path.text);
	for (const FTSENT *entry; !err && (entry = fts_read(walk));) {
		if (entry->fts_info == FTS_D)
			err = list_folder(entry->fts_path, inotify_fd, list);
	}
	fts_close(walk);
	return err;
}
