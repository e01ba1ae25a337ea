#include "tools/dwprobe/output.h"

#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/resource.h>

#include "lib/file.h"

static ssize_t output__write(void *cookie, const char *data, size_t size)
{
	struct output *output = cookie;
	size_t done = 0;

	output->has_data = true;
	if (output->is_holding) {
		strbuf__add(&output->held, data, size);
		return (ssize_t)size;
	}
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
	if (output->fd < 0 || fstat(output->fd, &st))
		return error__system(errno, "cannot write to %s", path);
	output->is_holding = !output->created && S_ISREG(st.st_mode);
	if (output->is_holding)
		file__watch(&st);
	return NULL;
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

struct error *output__check(const struct output *output)
{
	if (!output->is_holding || !file__watched_was_read())
		return NULL;
	return error__hint(error__new(ERR_EXISTS, "-o would overwrite %s, which this command reads",
				      output->path),
			   "give the output another name");
}

/* Finds a full disk while the old contents are still whole. Gives 0 or an errno. */
static int resize_with_room(int fd, size_t size)
{
	struct rlimit limit;
	struct stat st;

	if (fstat(fd, &st) || getrlimit(RLIMIT_FSIZE, &limit))
		return errno;
	if (size > limit.rlim_cur)
		return EFBIG;
	/* Files in tracefs have no size. */
	if (!st.st_size)
		return 0;
	if (size && fallocate(fd, FALLOC_FL_KEEP_SIZE, 0, (off_t)size) && errno != EOPNOTSUPP)
		return errno;
	return ftruncate(fd, (off_t)size) ? errno : 0;
}

struct error *output__publish(struct output *output)
{
	int errnum;

	if (!output->is_holding)
		return NULL;
	fflush(output->stream);
	TRY(output__check(output));
	TRY(strbuf__check(&output->held));
	errnum = resize_with_room(output->fd, output->held.len);
	if (errnum)
		return error__system(errnum, "cannot write to %s", output->path);
	output->is_holding = false;
	output__write(output, output->held.text, output->held.len);
	return output->errnum ? error__system(output->errnum, "cannot write to %s", output->path) :
				NULL;
}

struct error *output__close(struct output *output, bool succeeded)
{
	SCOPED(error) struct error *err = succeeded ? output__publish(output) : NULL;

	fclose(output->stream);
	strbuf__cleanup(&output->held);
	if (output->created && !succeeded && !output->has_data)
		unlink(output->path);
	if (output->path && close(output->fd) && !output->errnum)
		output->errnum = errno;
	if (err || !output->errnum || output->errnum == EPIPE)
		return TAKE(err);
	return error__system(output->errnum, "cannot write to %s",
			     output->path ?: "standard output");
}
