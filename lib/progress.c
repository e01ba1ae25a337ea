#include "lib/progress.h"

#include "lib/clock.h"

#define FIRST_DELAY_NS (500 * NS_PER_MS)
#define INTERVAL_NS (100 * NS_PER_MS)

void progress__step(struct progress *progress)
{
	uint64_t done = progress->done++, now;

	if (!progress->reporter || !progress->reporter->progress)
		return;
	now = clock__now_ns();
	progress->due_ns = progress->due_ns ?: now + FIRST_DELAY_NS;
	if (now < progress->due_ns)
		return;
	reporter__progress(progress->reporter, progress->what, done, progress->total);
	progress->due_ns = now + INTERVAL_NS;
	progress->is_shown = true;
}

void progress__cleanup(struct progress *progress)
{
	if (progress->is_shown)
		reporter__progress(progress->reporter, NULL, 0, 0);
	progress->is_shown = false;
}
