#include <errno.h>

#include "libdwprobe/internal.h"

static const struct error *error__import(const struct dwprobe_error *error)
{
	return (const struct error *)error;
}

enum dwprobe_error_kind dwprobe_error_get_kind(const struct dwprobe_error *error)
{
	const struct error *err = error__import(error);

	switch (err->kind) {
	case ERR_NO_MEMORY:
		return DWPROBE_ERROR_NO_MEMORY;
	case ERR_USAGE:
	case ERR_SPEC:
		return DWPROBE_ERROR_INVALID;
	case ERR_NOT_FOUND:
	case ERR_NO_VARIABLE:
	case ERR_NO_MEMBER:
		return DWPROBE_ERROR_NOT_FOUND;
	case ERR_UNAVAILABLE:
		return DWPROBE_ERROR_UNAVAILABLE;
	case ERR_REFUSED:
		return DWPROBE_ERROR_REFUSED;
	case ERR_NO_DEBUGINFO:
		return DWPROBE_ERROR_NO_DEBUGINFO;
	case ERR_MISMATCH:
	case ERR_CORRUPT:
		return DWPROBE_ERROR_BAD_FILE;
	case ERR_UNSUPPORTED:
		return DWPROBE_ERROR_UNSUPPORTED;
	case ERR_SYSTEM:
		return err->errnum == ENOENT ? DWPROBE_ERROR_NOT_FOUND : DWPROBE_ERROR_OTHER;
	default:
		return DWPROBE_ERROR_OTHER;
	}
}

const char *dwprobe_error_get_message(const struct dwprobe_error *error)
{
	return error__import(error)->message;
}

const char *dwprobe_error_get_hint(const struct dwprobe_error *error)
{
	return error__import(error)->hint;
}

void dwprobe_error_free(struct dwprobe_error *error)
{
	error__delete((struct error *)error);
}
