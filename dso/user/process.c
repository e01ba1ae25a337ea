#include "dso/user/process.h"

#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <sys/sysmacros.h>

#include "dso/internal.h"
#include "lib/file.h"
#include "lib/path.h"

#define MAX_MAPS_SIZE (256 << 20)
#define DELETED " (deleted)"

static void drop_deleted_mark(char *path)
{
	if (ends_with(path, DELETED))
		path[strlen(path) - strlen(DELETED)] = '\0';
}

static struct error *intern_file(struct target *target, struct mapped_file *wanted,
				 struct hashmap *files, struct mapped_file **ret)
{
	const uint64_t identity[] = { wanted->device, wanted->inode };
	uint64_t key = hash_bytes(identity, sizeof(identity));
	struct mapped_file *file = hashmap__get(files, key);

	if (!file) {
		TRY_ALLOC(file = arena__copy(&target->arena, wanted, 1, sizeof(*file)));
		TRY_ALLOC(file->path = arena__strdup(&target->arena, wanted->path));
		TRY(hashmap__set(files, key, file));
	}
	*ret = file;
	return NULL;
}

/* "START-END PERMISSIONS OFFSET MAJOR:MINOR INODE PATH" */
static struct error *add_mapping(struct target *target, char *line, struct hashmap *files)
{
	struct process *process = target->process;
	struct mapping mapping = {};
	struct mapped_file file = {};
	unsigned int major;
	bool is_code;

	file.start.v = mapping.start.v = strtoull(line, &line, 16);
	file.end.v = mapping.end.v = strtoull(line + (*line == '-'), &line, 16);
	if (strlen(line) < strlen(" rwxp "))
		return NULL;
	is_code = line[3] == 'x';
	mapping.offset.v = strtoull(line + strlen(" rwxp"), &line, 16);
	major = strtoul(line, &line, 16);
	file.device = makedev(major, strtoul(line + (*line == ':'), &line, 16));
	file.inode = strtoull(line, &line, 10);
	file.path = line += strspn(line, " ");
	drop_deleted_mark(line);

	if (file.inode && *line == '/')
		TRY(intern_file(target, &file, files, &mapping.file));
	if (mapping.file && is_code && !mapping.file->has_code) {
		mapping.file->has_code = true;
		TRY(vec__push(&process->binaries, mapping.file));
	}
	return vec__push(&process->mappings, mapping);
}

static const char *proc_path(struct target *target, const char *name)
{
	return arena__printf(&target->arena, "/proc/%d/%s", target->process->pid, name);
}

static struct error *read_maps(struct target *target)
{
	SCOPED(strbuf) struct strbuf text = {};
	SCOPED(hashmap) struct hashmap files = {};
	const char *path = proc_path(target, "maps");
	struct error *err;
	char *rest, *line;

	TRY_ALLOC(path);
	err = file__read(path, MAX_MAPS_SIZE, &text);
	if (err && file__is_missing(err)) {
		error__delete(err);
		return error__new(ERR_NOT_FOUND, "there is no process %d", target->process->pid);
	}
	if (err)
		return error__hint(err, "only root can look into another user's process");
	for (rest = text.text; rest && (line = strtok_r(rest, "\n", &rest));)
		TRY(add_mapping(target, line, &files));
	return NULL;
}

static struct error *put_program_first(struct target *target)
{
	struct process *process = target->process;
	const char *link = proc_path(target, "exe");
	char program[PATH_MAX] = "";

	TRY_ALLOC(link);
	if (!process->binaries.len || readlink(link, program, sizeof(program) - 1) < 0)
		return error__new(
			ERR_NOT_FOUND,
			"process %d runs no program: it is a kernel thread, or has exited",
			process->pid);
	drop_deleted_mark(program);
	vec__for_each(file, &process->binaries) {
		struct mapped_file *first = process->binaries.items[0];

		if (!strcmp((*file)->path, program)) {
			process->binaries.items[0] = *file;
			*file = first;
			break;
		}
	}
	return NULL;
}

static bool same_file(const char *a, const char *b)
{
	struct stat x, y;

	return a && b && !stat(a, &x) && !stat(b, &y) && file__same(&x, &y);
}

struct error *process__load(struct target *target, pid_t pid)
{
	struct process *process = arena__new(&target->arena, struct process);

	TRY_ALLOC(target->process = process);
	process->pid = pid;
	TRY_ALLOC(process->root = proc_path(target, "root"));
	if (same_file(process->root, "/") &&
	    same_file(proc_path(target, "ns/mnt"), "/proc/self/ns/mnt"))
		process->root = "";
	TRY(read_maps(target));
	return put_program_first(target);
}

void process__cleanup(struct process *process)
{
	if (!process)
		return;
	vec__cleanup(&process->mappings);
	vec__cleanup(&process->binaries);
}

/*
 * The plainest path to the very file that is mapped. Only the link in map_files is sure to be it,
 * and only root may follow that; on btrfs and overlayfs the maps give another device than stat().
 */
static struct error *find_mapped(struct target *target, const struct mapped_file *file,
				 const char **ret)
{
	const struct process *process = target->process;
	const char *exact = arena__printf(&target->arena, "/proc/%d/map_files/%" PRIx64 "-%" PRIx64,
					  process->pid, file->start.v, file->end.v);
	const char *inside = arena__printf(&target->arena, "%s%s", process->root, file->path);
	const char *program = proc_path(target, "exe");
	const char *paths[] = { file->path, inside, program, exact };
	struct stat wanted, status;
	bool is_known;

	TRY_ALLOC(exact && inside && program);
	is_known = !stat(exact, &wanted);
	array__for_each(path, paths, ARRAY_SIZE(paths)) {
		if (stat(*path, &status))
			continue;
		if (is_known ? file__same(&status, &wanted) :
			       status.st_ino == file->inode &&
				       (status.st_dev == file->device || *path == inside)) {
			*ret = *path;
			return NULL;
		}
	}
	return error__hint(error__new(ERR_NOT_FOUND,
				      "%s was deleted or replaced after process %d mapped it",
				      file->path, process->pid),
			   "root can still read the old file through the process");
}

struct error *process__open_file(struct target *target, struct mapped_file *file, struct dso **ret)
{
	const char *path = NULL;

	if (!file->dso) {
		TRY(find_mapped(target, file, &path));
		TRY(target__open_user_file(target, path, target->process->root, file->path,
					   &file->dso));
	}
	*ret = file->dso;
	return NULL;
}

static bool is_called(const struct mapped_file *file, const char *name)
{
	const char *base = path__base(file->path);

	if (!starts_with(base, name) && starts_with(base, "lib"))
		base += strlen("lib");
	return !strcmp(file->path, name) ||
	       (starts_with(base, name) && (!base[strlen(name)] || base[strlen(name)] == '.'));
}

struct error *process__open_named(struct target *target, const char *name, struct dso **ret)
{
	const struct process *process = target->process;
	SCOPED(strbuf) struct strbuf inside = {};

	TRY(path__in_root(process->root, name, &inside));
	vec__for_each(file, &process->binaries) {
		const char *path = NULL;

		error__delete(find_mapped(target, *file, &path));
		if (is_called(*file, name) || same_file(path, *name == '/' ? inside.text : name))
			return process__open_file(target, *file, ret);
	}
	/* It may be a library that the process has yet to load. */
	if (*name == '/' && *process->root && file__is_regular(strbuf__text(&inside))) {
		TRY_ALLOC(
			name = arena__strdup(&target->arena, inside.text + strlen(process->root)));
		return target__open_user_file(target, inside.text, process->root, name, ret);
	}
	if (*process->root)
		return error__new(ERR_NOT_FOUND, "process %d has not mapped '%s'", process->pid,
				  name);
	return target__open_program(target, name, ret);
}
