#include "trace/events/running.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/utsname.h>

#include "dso/live.h"
#include "lib/file.h"
#include "trace/tasks/mappings.h"
#include "trace/tasks/tasks.h"

struct running_file {
	const char *path, *alias;
	int fd;
	void *mapping;
	struct stat status;
	bool has_lease;
};

bool module_is_loaded(const struct plan_binary *binary)
{
	char path[PATH_MAX];

	snprintf(path, sizeof(path), "/sys/module/%s/initstate", binary->name);
	return !access(path, F_OK);
}

static struct error *check_build(const struct plan_binary *binary, const char *name)
{
	struct error *err = live__check_build(binary->kind, name, binary->build_id, NULL);

	/* The kernel would arm the probes in whichever build it loads later. */
	if (!err && binary->kind == DSO_MODULE && !module_is_loaded(binary))
		return live__check_module_release(binary->path);
	if (!err || err->kind != ERR_MISMATCH)
		return err;
	if (binary->kind == DSO_MODULE && !module_is_loaded(binary))
		return error__hint(err, "to probe another build of %s, load it first",
				   binary->name);
	return error__hint(error__wrap(err, "%s", binary->path),
			   "offsets from another build would give wrong values");
}

static struct error *running_files__add(struct running_files *files,
					const struct plan_binary *binary)
{
	struct running_file *file;

	TRY(vec__push(&files->files,
		      (struct running_file){ binary->path, .fd = -1, .mapping = MAP_FAILED }));
	file = vec__last(&files->files);
	TRY(file__open(binary->path, &file->status, &file->fd));
	TRY_ALLOC(file->alias = arena__printf(&files->arena, "/proc/self/fd/%d", file->fd));
	TRY(check_build(binary, file->alias));
	file->mapping = mmap(NULL, file->status.st_size, PROT_READ, MAP_PRIVATE, file->fd, 0);
	return file->mapping == MAP_FAILED ? error__system(errno, "cannot map %s", binary->path) :
					     NULL;
}

static struct error *check_arch(const struct plan_binary *binary)
{
	struct utsname system;

	if (uname(&system))
		return error__system(errno, "uname");
	if (binary->arch ==
	    arch__by_name(strcmp(system.machine, "aarch64") ? system.machine : "arm64"))
		return NULL;
	return error__new(ERR_MISMATCH, "%s is for %s, and this machine is %s", binary->path,
			  binary->arch->name, system.machine);
}

static struct error *running_files__check(struct running_files *files,
					  const struct plan_binary *binary,
					  const struct reporter *reporter)
{
	TRY(check_arch(binary));
	switch (binary->kind) {
	case DSO_KERNEL:
		return check_build(binary, binary->name);
	case DSO_MODULE:
		TRY(check_build(binary, binary->name));
		if (!module_is_loaded(binary))
			reporter__note(
				reporter,
				"module %s is not loaded; its probes are armed when it loads",
				binary->name);
		return NULL;
	case DSO_USER:
		break;
	}
	return running_files__add(files, binary);
}

static bool is_first_in_its_binary(const struct plan *plan, const struct plan_probe *probe)
{
	for (const struct plan_probe *other = probe; other-- > plan->probes.items;)
		if (other->binary == probe->binary)
			return false;
	return true;
}

struct error *running_files__open(struct running_files *files, const struct plan *plan,
				  const struct reporter *reporter)
{
	vec__for_each(probe, &plan->probes)
		if (is_first_in_its_binary(plan, probe))
			TRY(running_files__check(files, probe->binary, reporter));
	return NULL;
}

void running_files__hold_off_writers(struct running_files *files)
{
	/* The lease is polled, so its signal is one that is ignored. */
	vec__for_each(file, &files->files)
		file->has_lease =
			!fcntl(file->fd, F_SETSIG, SIGURG) && !fcntl(file->fd, F_SETLEASE, F_RDLCK);
}

/* There is no lease on a file that was open for writing already, or on some network mounts. */
static bool running_file__is_being_written(const struct running_file *file)
{
	struct stat now;

	if (file->has_lease)
		return fcntl(file->fd, F_GETLEASE) != F_RDLCK;
	return !fstat(file->fd, &now) &&
	       memcmp(&now.st_mtim, &file->status.st_mtim, sizeof(now.st_mtim)) != 0;
}

const char *running_files__being_written(const struct running_files *files)
{
	vec__for_each(file, &files->files)
		if (running_file__is_being_written(file))
			return file->path;
	return NULL;
}

bool running_files__are_run_by(const struct running_files *files, pid_t pid)
{
	SCOPED(strbuf) struct strbuf maps = {};
	struct code_mapping mapping;
	char *rest;

	process__read_maps(pid, &maps);
	rest = maps.text;
	for (char *line; (line = strsep(&rest, "\n"));) {
		if (!code_mapping__parse(line, &mapping))
			continue;
		vec__for_each(file, &files->files)
			if (file->status.st_ino == mapping.inode)
				return true;
	}
	return false;
}

struct error *running_files__list_users(const struct running_files *files, struct pid_list *list)
{
	SCOPED(vec) struct pid_list all = {};

	TRY(pid_list__add_all(&all));
	vec__for_each(pid, &all) {
		if (*pid != getpid() && running_files__are_run_by(files, *pid))
			TRY(vec__push(list, *pid));
	}
	return NULL;
}

struct error *running_files__recheck_modules(const struct plan *plan)
{
	vec__for_each(probe, &plan->probes)
		if (probe->binary->kind == DSO_MODULE && is_first_in_its_binary(plan, probe) &&
		    module_is_loaded(probe->binary))
			TRY(check_build(probe->binary, probe->binary->name));
	return NULL;
}

void running_files__cleanup(struct running_files *files)
{
	vec__for_each(file, &files->files) {
		if (file->mapping != MAP_FAILED)
			munmap(file->mapping, file->status.st_size);
		fd__cleanup(&file->fd);
	}
	vec__cleanup(&files->files);
	arena__cleanup(&files->arena);
}

const char *running_files__path(const struct running_files *files, const struct plan_binary *binary)
{
	vec__for_each(file, &files->files)
		if (binary->kind == DSO_USER && !strcmp(file->path, binary->path))
			return file->alias;
	return NULL;
}
