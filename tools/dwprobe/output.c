#include "tools/dwprobe/output.h"

#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <string.h>

#include "lib/file.h"

static void output__start(struct output *output)
{
	struct stat st;

	if (output->path && !output->started && !fstat(output->fd, &st) && S_ISREG(st.st_mode) &&
	    st.st_size && ftruncate(output->fd, 0))
		output->errnum = errno;
	output->started = true;
}

static ssize_t output__write(void *cookie, const char *data, size_t size)
{
	struct output *output = cookie;
	size_t done = 0;

	output__start(output);
	while (done < size && !output->errnum) {
		ssize_t len = write(output->fd, data + done, size - done);

		if (len >= 0)
			done += len;
		else if (errno != EINTR)
			output->errnum = errno;
	}
	errno = output->errnum;
	return (ssize_t)done;
}

/* "-o prog" for "-x prog" is one slip away, and no result is worth a binary. */
static bool is_elf_file(const char *path)
{
	SCOPED(fd) int fd = -1;
	SCOPED(error) struct error *err = file__open(path, NULL, &fd);
	char magic[SELFMAG];

	return !err && pread(fd, magic, SELFMAG, 0) == SELFMAG && !memcmp(magic, ELFMAG, SELFMAG);
}

static struct error *output__open_file(struct output *output, const char *path)
{
	int flags = O_WRONLY | O_CREAT | O_CLOEXEC | O_NOCTTY;
	struct stat st;

	/* Files in tracefs have no size, and reading one can block or consume it. */
	if (!stat(path, &st) && st.st_size && is_elf_file(path))
		return error__new(ERR_EXISTS, "-o would overwrite the ELF file %s", path);
	output->path = path;
	output->fd = open(path, flags | O_EXCL, 0666);
	output->created = output->fd >= 0;
	if (!output->created && errno == EEXIST)
		output->fd = open(path, flags, 0666);
	return output->fd < 0 ? error__system(errno, "cannot write to %s", path) : NULL;
}

struct error *output__open(struct output *output, const char *path)
{
	*output = (struct output){ .fd = STDOUT_FILENO };
	if (path && strcmp(path, "-") != 0)
		TRY(output__open_file(output, path));
	output->stream =
		fopencookie(output, "w", (cookie_io_functions_t){ .write = output__write });
	TRY_ALLOC(output->stream);
	if (isatty(output->fd))
		setlinebuf(output->stream);
	return NULL;
}

struct error *output__close(struct output *output, bool succeeded)
{
	fclose(output->stream);
	if (succeeded)
		output__start(output);
	if (output->created && !output->started)
		unlink(output->path);
	if (output->path && close(output->fd) && !output->errnum)
		output->errnum = errno;
	if (!output->errnum || output->errnum == EPIPE)
		return NULL;
	return error__system(output->errnum, "cannot write to %s",
			     output->path ?: "standard output");
}
