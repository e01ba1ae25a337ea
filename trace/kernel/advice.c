#include "trace/kernel/advice.h"

#include <errno.h>
#include <unistd.h>

/* ENOTSUPP, which was never meant to leave the kernel. */
#define ERRNO_BAD_INSTRUCTION 524

struct error *advise_on_privileges(struct error *err)
{
	if (err->errnum != EACCES && err->errnum != EPERM && err->errnum != EROFS)
		return err;
	if (geteuid())
		return error__hint(
			err,
			"placing probes needs root: run it with sudo ('def' and 'sites' need no privileges)");
	return error__hint(
		err,
		"a container needs CAP_SYS_ADMIN and a writable /sys/kernel/tracing, and the kernel must not be in lockdown");
}

struct error *explain_arming_failure(struct error *err)
{
	if (err->errnum != ERRNO_BAD_INSTRUCTION)
		return advise_on_privileges(err);
	error__delete(err);
	return error__new(ERR_REFUSED,
			  "this kernel cannot probe the instruction at one of the sites");
}
