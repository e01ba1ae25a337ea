/* Structures whose size differs between the caller's version and ours. */
#include <inttypes.h>
#include <string.h>

#include "libdwprobe/internal.h"

/* A larger size was never initialised, and is not to be read through. */
#define MAX_OPTIONS_SIZE 4096

const char *dwprobe_version(void)
{
	return DWPROBE_VERSION;
}

static struct error *too_new(struct error *err)
{
	return error__hint(err, "zero the options first, or use a later libdwprobe than %s",
			   DWPROBE_VERSION);
}

struct error *abi__read_options(const void *theirs, size_t first_size, void *ours, size_t our_size)
{
	size_t their_size;

	memset(ours, 0, our_size);
	if (!theirs)
		return NULL;
	memcpy(&their_size, theirs, sizeof(their_size));
	if (their_size < first_size || their_size > MAX_OPTIONS_SIZE)
		return error__hint(
			error__new(ERR_USAGE, "options cannot be %zu bytes long", their_size),
			"set sz to the size of the structure");
	for (size_t i = our_size; i < their_size; i++) {
		if (((const char *)theirs)[i])
			return too_new(
				error__new(ERR_UNSUPPORTED, "unknown option at byte %zu", i));
	}
	memcpy(ours, theirs, MIN(our_size, their_size));
	return NULL;
}

struct error *abi__check_flags(uint64_t flags, uint64_t known)
{
	if (!(flags & ~known))
		return NULL;
	return too_new(error__new(ERR_UNSUPPORTED, "unknown flags 0x%" PRIx64, flags & ~known));
}

void abi__write_info(const void *ours, size_t our_size, void *theirs, size_t their_size)
{
	if (!theirs)
		return;
	memset(theirs, 0, their_size);
	memcpy(theirs, ours, MIN(our_size, their_size));
}
