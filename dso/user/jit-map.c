/* /tmp/perf-PID.map, in which a JIT compiler names the code that it makes: "START SIZE NAME". */
#include <time.h>

#include "dso/internal.h"
#include "dso/user/process.h"
#include "lib/file.h"
#include "lib/path.h"

#define MAX_MAP_SIZE (1 << 30)
#define MAX_PROC_FILE 65536
#define START_TIME_FIELD 22
/* File times are coarse, and the clock may have been set a little since. */
#define CLOCK_SLACK_S 2

static struct error *read_proc(pid_t pid, const char *name, struct strbuf *text)
{
	SCOPED(strbuf) struct strbuf path = {};

	strbuf__printf(&path, "/proc/%d/%s", pid, name);
	TRY(strbuf__check(&path));
	return file__read(path.text, MAX_PROC_FILE, text);
}

/* The last number on the line of /proc/PID/status that starts with @key; @absent if none does. */
static unsigned long status_value(const struct strbuf *status, const char *key,
				  unsigned long absent)
{
	const char *line = strstr(strbuf__text(status), key);
	const char *tab = line ? memrchr(line, '\t', strcspn(line + 1, "\n") + 1) : NULL;

	return tab ? strtoul(tab, NULL, 10) : absent;
}

static struct error *start_time(pid_t pid, time_t *ret)
{
	SCOPED(strbuf) struct strbuf text = {};
	struct timespec uptime = {};
	const char *field;

	TRY(read_proc(pid, "stat", &text));
	/* The command, field 2, may hold anything. */
	field = strrchr(strbuf__text(&text), ')');
	for (int i = 2; field && i < START_TIME_FIELD; i++)
		field = strchr(field + 1, ' ');
	if (!field)
		return error__new(ERR_CORRUPT, "cannot tell when process %d started", pid);
	clock_gettime(CLOCK_BOOTTIME, &uptime);
	*ret = time(NULL) - uptime.tv_sec + strtoll(field, NULL, 10) / sysconf(_SC_CLK_TCK);
	return NULL;
}

/* Process IDs are reused, and anyone can write to /tmp. */
static struct error *check_map(const char *path, pid_t pid)
{
	SCOPED(strbuf) struct strbuf status = {};
	SCOPED(fd) int fd = -1;
	struct stat map;
	time_t started = 0;

	TRY(file__open(path, &map, &fd));
	TRY(read_proc(pid, "status", &status));
	TRY(start_time(pid, &started));
	if (map.st_mtime + CLOCK_SLACK_S < started)
		return error__new(ERR_MISMATCH, "%s is stale: it is older than process %d", path,
				  pid);
	if (map.st_uid && map.st_uid != status_value(&status, "\nUid:", 0))
		return error__new(ERR_MISMATCH, "%s belongs to another user than process %d", path,
				  pid);
	return NULL;
}

static bool parse_entry(char *line, const char *text, Elf64_Sym *ret)
{
	char *size, *name;

	*ret = (Elf64_Sym){ .st_info = ELF64_ST_INFO(STB_GLOBAL, STT_FUNC), .st_shndx = 1 };
	ret->st_value = strtoull(line, &size, 16);
	ret->st_size = strtoull(size, &name, 16);
	if (size == line || name == size)
		return false;
	name += strspn(name, " \t");
	ret->st_name = name - text;
	return *name && ret->st_size;
}

static struct error *dso__use_jit_map(struct dso *dso)
{
	struct symbol_table *table = &dso->tables[TABLE_FULL];
	SCOPED(vec) VEC(Elf64_Sym) symbols = {};
	SCOPED(strbuf) struct strbuf contents = {};
	char *text, *rest, *line;

	TRY(check_map(dso->jit_map, dso->target->process->pid));
	TRY(file__read(dso->jit_map, MAX_MAP_SIZE, &contents));
	TRY_ALLOC(rest = text = strbuf__save(&contents, &dso->arena));
	table->names = (struct bytes){ (uint8_t *)text, strlen(text) + 1 };
	TRY(vec__push(&symbols, (Elf64_Sym){}));
	while ((line = strtok_r(rest, "\r\n", &rest))) {
		Elf64_Sym symbol;

		if (parse_entry(line, text, &symbol))
			TRY(vec__push(&symbols, symbol));
	}
	TRY_ALLOC(table->symbols = arena__copy_vec(&dso->arena, &symbols));
	table->count = symbols.len;
	return dso__add_section(dso, ".text", (struct addr_range){ .end = { UINT64_MAX } }, true);
}

const struct dso_ops jit_dso_ops = { .use_symbol_list = dso__use_jit_map };

struct error *process__open_jit(struct target *target, struct dso **ret)
{
	struct process *process = target->process;
	SCOPED(strbuf) struct strbuf status = {}, path = {};
	struct dso *dso = process->jit;

	if (!dso) {
		TRY(read_proc(process->pid, "status", &status));
		TRY(dso__new(target, DSO_USER, &jit_dso_ops, process->root, &dso));
		dso->arch = target->main->arch;
		/* The process names the file by the ID that it has in its own namespace. */
		TRY_ALLOC(dso->path =
				  arena__printf(&dso->arena, "/tmp/perf-%lu.map",
						status_value(&status, "\nNStgid:", process->pid)));
		dso->name = path__base(dso->path);
		TRY(path__in_root(process->root, dso->path, &path));
		TRY_ALLOC(dso->jit_map = strbuf__save(&path, &dso->arena));
		TRY(dso__find_image(dso));
	}
	*ret = process->jit = dso;
	return NULL;
}
