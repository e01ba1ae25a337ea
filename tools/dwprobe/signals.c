#include "tools/dwprobe/signals.h"

#include <errno.h>
#include <signal.h>
#include <sys/signalfd.h>

struct error *signals__hold(int *ret)
{
	struct sigaction hangup;
	sigset_t held;

	sigemptyset(&held);
	sigaddset(&held, SIGINT);
	sigaddset(&held, SIGTERM);
	sigaddset(&held, SIGQUIT);
	/* A blocked signal is kept even if it is ignored, which would defeat nohup. */
	if (!sigaction(SIGHUP, NULL, &hangup) && hangup.sa_handler != SIG_IGN)
		sigaddset(&held, SIGHUP);
	signal(SIGPIPE, SIG_IGN);
	signal(SIGXFSZ, SIG_IGN);
	signal(SIGCHLD, SIG_DFL);
	sigprocmask(SIG_BLOCK, &held, NULL);
	*ret = signalfd(-1, &held, SFD_CLOEXEC);
	return *ret < 0 ? error__system(errno, "cannot watch for signals") : NULL;
}
