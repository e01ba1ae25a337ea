/* A service to try `dwprobe trace -p` on. It prints its PID, and polls for ten minutes at most. */
#include <poll.h>
#include <stdio.h>
#include <unistd.h>

struct queue {
	const char *name;
	long polls;
};

struct queue mail = { "mail", 0 };

static inline __attribute__((always_inline)) void wait_for_work(struct queue *queue, int timeout_ms)
{
	poll(NULL, 0, timeout_ms);
	queue->polls++;
}

int main(void)
{
	pid_t child = fork();

	if (child < 0) {
		perror("fork");
		return 1;
	}
	if (child) {
		printf("%d\n", child);
		return 0;
	}
	close(STDOUT_FILENO);
	while (mail.polls < 3000)
		wait_for_work(&mail, 200);
	return 0;
}
