#include "trace/workload.h"

#include <errno.h>
#include <paths.h>
#include <poll.h>
#include <signal.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/pidfd.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include "lib/file.h"

#define CANNOT_EXECUTE 126
#define SPINS_PER_CHECK (1u << 26)
#define EXIT_PATIENCE_MS 3000

/* Shared with the child. A pipe would do, but its read() would show in the trace. */
struct gate {
	atomic_bool is_waiting, is_open;
	atomic_int exec_errno;
};

struct workload {
	char **argv;
	struct strbuf path;
	struct reporter reporter;
	struct rlimit open_files; /* before a tracer raised it */
	struct gate *gate;
	pid_t pid;
};

static struct error *find_program(const char *name, struct strbuf *path)
{
	const char *folders = getenv("PATH") ?: _PATH_DEFPATH;

	if (strchr(name, '/')) {
		strbuf__puts(path, name);
		return access(name, X_OK) ? error__system(errno, "cannot run %s", name) : NULL;
	}
	for (const char *end; folders; folders = *end ? end + 1 : NULL) {
		end = strchrnul(folders, ':');
		strbuf__truncate(path, 0);
		strbuf__printf(path, "%.*s%s/%s", (int)(end - folders), folders,
			       end == folders ? "." : "", name);
		if (file__is_regular(strbuf__text(path)) && !access(strbuf__text(path), X_OK))
			return NULL;
	}
	return error__new(ERR_NOT_FOUND, "cannot run %s: no such command on PATH", name);
}

struct error *workload__new(char **argv, const struct reporter *reporter, struct workload **ret)
{
	SCOPED(workload) struct workload *workload = calloc(1, sizeof(*workload));
	void *gate;

	TRY_ALLOC(workload);
	workload->argv = argv;
	workload->reporter = *reporter;
	getrlimit(RLIMIT_NOFILE, &workload->open_files);
	TRY(find_program(argv[0], &workload->path));
	TRY(strbuf__check(&workload->path));
	file__note_read(workload->path.text);
	gate = mmap(NULL, sizeof(struct gate), PROT_READ | PROT_WRITE,
		    MAP_SHARED | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
	TRY_ALLOC(gate != MAP_FAILED);
	workload->gate = gate;
	*ret = TAKE(workload);
	return NULL;
}

static void workload__end(const struct workload *workload)
{
	kill(workload->pid, workload->gate->is_open ? SIGTERM : SIGKILL);
	for (int waited = 0; waited < EXIT_PATIENCE_MS; waited++) {
		if (waitpid(workload->pid, NULL, WNOHANG))
			return;
		usleep(1000);
	}
	reporter__note(&workload->reporter, "%s was sent SIGTERM, and still runs as process %d",
		       workload->argv[0], workload->pid);
}

void workload__delete(struct workload *workload)
{
	if (!workload)
		return;
	if (workload->pid > 0)
		workload__end(workload);
	if (workload->gate)
		munmap(workload->gate, sizeof(*workload->gate));
	strbuf__cleanup(&workload->path);
	free(workload);
}

/* Lets a sibling thread, or another virtual CPU, get on. */
static void relax_cpu(void)
{
#if defined(__x86_64__)
	__asm__ volatile("pause");
#elif defined(__aarch64__)
	__asm__ volatile("yield");
#endif
}

static _Noreturn void workload__run(const struct workload *workload, pid_t parent)
{
	const char *path = strbuf__text(&workload->path);
	sigset_t none;

	sigemptyset(&none);
	sigprocmask(SIG_SETMASK, &none, NULL);
	signal(SIGPIPE, SIG_DFL);
	signal(SIGXFSZ, SIG_DFL);
	setrlimit(RLIMIT_NOFILE, &workload->open_files);
	workload->gate->is_waiting = true;
	for (unsigned int spins = 1; !workload->gate->is_open; spins++) {
		if (spins % SPINS_PER_CHECK == 0 && getppid() != parent)
			_exit(CANNOT_EXECUTE);
		relax_cpu();
	}
	execve(path, workload->argv, environ);
	/* This one also runs a script that has no #! line. */
	if (errno == ENOEXEC)
		execvp(path, workload->argv);
	workload->gate->exec_errno = errno;
	_exit(CANNOT_EXECUTE);
}

struct error *workload__fork(struct workload *workload, pid_t *ret)
{
	pid_t parent = getpid();

	workload->gate->is_waiting = workload->gate->is_open = false;
	workload->pid = fork();
	if (workload->pid < 0)
		return error__system(errno, "cannot start %s", workload->argv[0]);
	if (!workload->pid)
		workload__run(workload, parent);
	while (!workload->gate->is_waiting && !waitpid(workload->pid, NULL, WNOHANG))
		usleep(100);
	*ret = workload->pid;
	return NULL;
}

void workload__release(struct workload *workload)
{
	workload->gate->is_open = true;
}

pid_t workload__running_as(const struct workload *workload)
{
	return workload->gate->is_open ? workload->pid : 0;
}

struct error *workload__wait(struct workload *workload, int stop_fd, int *ret)
{
	pid_t pid = workload->pid;
	SCOPED(fd) int process_fd = pidfd_open(pid, 0);
	struct pollfd fds[] = { { .fd = process_fd, .events = POLLIN },
				{ .fd = stop_fd, .events = POLLIN } };
	int status;

	*ret = 0;
	if (process_fd < 0 || TEMP_FAILURE_RETRY(poll(fds, ARRAY_SIZE(fds), -1)) < 0)
		return error__system(errno, "waiting for %s", workload->argv[0]);
	if (!fds[0].revents)
		return NULL;
	workload->pid = 0;
	if (waitpid(pid, &status, 0) < 0)
		return error__system(errno, "waiting for %s", workload->argv[0]);
	if (workload->gate->exec_errno)
		return error__system(workload->gate->exec_errno, "cannot run %s",
				     workload->argv[0]);
	*ret = WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
	return NULL;
}
