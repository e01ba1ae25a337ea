#include "lib/reporter.h"

#include "lib/strbuf.h"

void reporter__note(const struct reporter *reporter, const char *fmt, ...)
{
	SCOPED(strbuf) struct strbuf message = {};
	va_list args;

	if (!reporter->note)
		return;
	va_start(args, fmt);
	strbuf__vprintf(&message, fmt, args);
	va_end(args);
	reporter->note(reporter->data, strbuf__text(&message));
}

void reporter__progress(const struct reporter *reporter, const char *what, uint64_t done,
			uint64_t total)
{
	if (reporter->progress)
		reporter->progress(reporter->data, what, done, total);
}
