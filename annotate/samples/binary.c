/* Decides whether a file is the binary that was recorded, and where its samples lie in it. */
#include <linux/fs.h>
#include <sys/ioctl.h>
#include <sys/sysmacros.h>

#include "annotate/samples/internal.h"
#include "dso/live.h"
#include "dso/symbols/symtab.h"
#include "lib/file.h"

#define RECORDED_ID_DIGITS 40
#define MAX_NAMES_IN_HINT 5

static bool same_build_id(const char *recorded, const char *id)
{
	size_t len = MIN(strlen(id), RECORDED_ID_DIGITS);

	return !strncmp(recorded, id, len) && !recorded[len + strspn(recorded + len, "0")];
}

/* A file system gives a deleted file's number to the next one, but not its generation. */
static enum binary_fit fit_by_inode(const struct perf_inode *inode, const char *path)
{
	SCOPED(fd) int fd = -1;
	struct stat status;
	long generation = 0;

	error__delete(file__open(path, &status, &fd));
	if (fd < 0 || !inode->number || status.st_dev != makedev(inode->major, inode->minor))
		return FIT_UNRELATED;
	if (status.st_ino != inode->number ||
	    (inode->generation && !ioctl(fd, FS_IOC_GETVERSION, &generation) &&
	     (uint32_t)generation != (uint32_t)inode->generation))
		return FIT_OTHER_BUILD;
	return FIT_SAME_FILE;
}

static enum binary_fit fit_file_without_id(const struct recorded_binary *binary, struct dso *dso)
{
	enum binary_fit fit = fit_by_inode(&binary->inode, dso__path(dso));
	SCOPED(error) struct error *err = NULL;

	if (!strcmp(binary->path, dso__path(dso)))
		return fit == FIT_UNRELATED ? FIT_SAME_FILE : fit;
	if (fit == FIT_SAME_FILE)
		return fit;
	if (strcmp(binary->name, dso__name(dso)) != 0)
		return FIT_UNRELATED;
	/* It is a copy from elsewhere. The original tells, if that is still in place. */
	if (fit_by_inode(&binary->inode, binary->path) != FIT_SAME_FILE)
		return FIT_SAME_NAME;
	err = live__check_build(DSO_USER, binary->path, dso__build_id(dso), NULL);
	return err ? FIT_OTHER_BUILD : FIT_SAME_FILE;
}

static const char *release_of(struct dso *dso)
{
	const char *release = NULL;

	error__delete(target__kernel_release(dso__target(dso), &release));
	return release;
}

enum binary_fit recorded_binary__fit(const struct recorded_binary *binary,
				     const struct samples *samples, struct dso *dso)
{
	static const enum recorded_kind kinds[] = { [DSO_KERNEL] = RECORDED_KERNEL,
						    [DSO_MODULE] = RECORDED_MODULE,
						    [DSO_USER] = RECORDED_USER };
	const char *id = dso__build_id(dso), *recorded = samples->header->release, *release;
	bool has_name = !strcmp(binary->name, dso__name(dso));

	if (binary->kind != kinds[dso__kind(dso)])
		return FIT_UNRELATED;
	if (binary->build_id && id && same_build_id(binary->build_id, id))
		return FIT_SAME_BUILD;
	/* A list of symbols has no build ID, whatever it was made from. */
	if (binary->build_id && (id || dso__has_code(dso)))
		return has_name ? FIT_OTHER_BUILD : FIT_UNRELATED;
	if (binary->kind == RECORDED_USER)
		return fit_file_without_id(binary, dso);
	if (!has_name)
		return FIT_UNRELATED;
	release = release_of(dso);
	return recorded && release && strcmp(recorded, release) != 0 ? FIT_OTHER_BUILD :
								       FIT_SAME_NAME;
}

struct error *recorded_binary__mismatch(const struct recorded_binary *binary,
					const struct samples *samples, struct dso *dso)
{
	const char *name = samples->header->name;
	struct error *err;

	if (binary->build_id)
		err = error__new(ERR_MISMATCH, "its build ID is %s, and %s has %s",
				 dso__build_id(dso) ?: "missing", name, binary->build_id);
	else if (binary->kind != RECORDED_USER)
		err = error__new(ERR_MISMATCH, "it is for Linux %s, and %s is from %s",
				 release_of(dso) ?: "of unknown release", name,
				 samples->header->release ?: "another");
	else if (strcmp(binary->path, dso__path(dso)) != 0)
		err = error__new(ERR_MISMATCH, "it differs from %s", binary->path);
	else
		err = error__new(ERR_MISMATCH, "the file was replaced after %s was made", name);
	err = error__wrap(err, "%s is not the build that was recorded", dso__path(dso));
	return error__hint(err, "record again, or name the recorded build with %s",
			   binary->kind == RECORDED_USER   ? "-x" :
			   binary->kind == RECORDED_KERNEL ? "-k" :
							     "-m");
}

static struct error *not_recorded(const struct samples *samples, struct dso *dso)
{
	struct error *err =
		error__new(ERR_MISMATCH, "%s (build ID %s) did not run while %s was made",
			   dso__path(dso), dso__build_id(dso) ?: "missing", samples->header->name);
	size_t count = 0;

	vec__for_each(binary, &samples->binaries) {
		if ((*binary)->nr_samples && (*binary)->kind != RECORDED_NO_FILE &&
		    count++ < MAX_NAMES_IN_HINT)
			err = error__hint(err, "it has samples in %s (build ID %s)",
					  (*binary)->kind == RECORDED_USER ? (*binary)->path :
									     (*binary)->name,
					  (*binary)->build_id ?: "unknown");
	}
	return err;
}

struct error *samples__best_fit(const struct samples *samples, struct dso *dso,
				enum binary_fit *ret)
{
	const struct recorded_binary *best = NULL;

	*ret = FIT_UNRELATED;
	vec__for_each(binary, &samples->binaries) {
		enum binary_fit fit = recorded_binary__fit(*binary, samples, dso);

		if (fit > *ret) {
			*ret = fit;
			best = *binary;
		}
	}
	if (!best)
		return not_recorded(samples, dso);
	return *ret == FIT_OTHER_BUILD ? recorded_binary__mismatch(best, samples, dso) : NULL;
}

void samples__note_unchecked(const struct samples *samples, const char *name)
{
	reporter__note(
		&samples->options.reporter,
		"%s has no build ID to check %s against; `perf record --buildid-mmap` stores "
		"them",
		samples->header->name, name);
}

struct error *placement__init(struct placement *placement, const struct recorded_binary *binary,
			      struct dso *dso)
{
	SCOPED(vec) struct symbol_list symbols = {};

	*placement = (struct placement){ .dso = dso };
	if (binary->kind != RECORDED_KERNEL)
		return NULL;
	TRY(dso__symbols_named(dso, binary->base_symbol, &symbols));
	if (!symbols.len)
		return error__new(ERR_NOT_FOUND, "%s lacks the symbol %s, from which samples count",
				  dso__path(dso), binary->base_symbol);
	placement->base = symbols.items[0].addr;
	return NULL;
}

bool placement__addr(const struct placement *placement, uint64_t place, struct elf_addr *ret)
{
	if (dso__kind(placement->dso) == DSO_USER)
		return dso__addr_of(placement->dso, (struct file_off){ place }, ret);
	if (dso__kind(placement->dso) == DSO_MODULE)
		return dso__addr_in_loaded_module(placement->dso, place, ret);
	ret->v = placement->base.v + place;
	return true;
}
