#include "trace/kernel/chore.h"

#include <errno.h>
#include <poll.h>

#define MANY_KPROBES 100

static void explain_wait(const struct reporter *reporter, const char *doing, size_t nr_kprobes)
{
	if (reporter && nr_kprobes >= MANY_KPROBES)
		reporter__note(reporter, "%s %zu kprobes, which the kernel does one by one", doing,
			       nr_kprobes);
}

struct chore chore__placing(const struct reporter *reporter, size_t nr_probes, size_t nr_kprobes,
			    int cancel_fd)
{
	explain_wait(reporter, "placing", nr_kprobes);
	return (struct chore){ { reporter, "Placing probes", .total = nr_probes }, cancel_fd };
}

struct chore chore__removing(const struct reporter *reporter, size_t nr_kprobes)
{
	explain_wait(reporter, "removing", nr_kprobes);
	return (struct chore){ { reporter, "Removing probes", .total = nr_kprobes }, -1 };
}

struct error *chore__step(struct chore *chore)
{
	struct pollfd cancel = { .fd = chore->cancel_fd, .events = POLLIN };

	progress__step(&chore->progress);
	return poll(&cancel, 1, 0) > 0 ? error__system(ECANCELED, "placing the probes") : NULL;
}

void chore__cleanup(struct chore *chore)
{
	progress__cleanup(&chore->progress);
}
