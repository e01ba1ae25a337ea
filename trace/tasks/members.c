#include "trace/tasks/members.h"

#include <errno.h>
#include <poll.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/inotify.h>
#include <sys/pidfd.h>

#include "lib/clock.h"
#include "lib/file.h"
#include "trace/tasks/cgroup.h"
#include "trace/tasks/perf-rings.h"
#include "trace/tasks/strangers.h"
#include "trace/tasks/tasks.h"

/* Listing a large cgroup unprompted takes at most one part in this many of the time. */
#define LISTING_PAUSE 20

struct head {
	pid_t pid;
	int fd;
};

struct members {
	const struct scope_of_run *scope;
	struct members_watcher watcher;
	int poll_fd;
	VEC(struct head) heads; /* that live */
	/* Events that descendants inherit. Each hangs up once all who have it have ended. */
	struct perf_rings rings;
	VEC(int) lineages;

	struct cgroup cgroup;
	struct strangers strangers;
	int inotify_fd;
	struct pid_list present; /* in order */
	uint64_t next_listing_ns, nr_moves, nr_arrivals;
	bool has_had_any;
};

static int compare_pids(const void *a, const void *b)
{
	return COMPARE(*(const pid_t *)a, *(const pid_t *)b);
}

static bool sorted__has(const struct pid_list *list, pid_t pid)
{
	return list->len && bsearch(&pid, list->items, list->len, sizeof(pid), compare_pids);
}

/* Appends the children of those from number @first on, and theirs, unless the list has them. */
static struct error *pid_list__add_descendants(struct pid_list *list, size_t first)
{
	SCOPED(vec) struct pid_list all = {}, parents = {};

	TRY(pid_list__add_all(&all));
	vec__for_each(pid, &all)
		TRY(vec__push(&parents, process__parent(*pid)));
	for (size_t next = first; next < list->len; next++) {
		for (size_t i = 0; i < all.len; i++) {
			pid_t pid = all.items[i];

			if (parents.items[i] == list->items[next] && pid != getpid() &&
			    !pid_list__has(list, pid))
				TRY(vec__push(list, pid));
		}
	}
	return NULL;
}

/* In order, and without this process. */
static struct error *cgroup__list_others(const struct cgroup *cgroup, int inotify_fd,
					 struct pid_list *list)
{
	pid_t own = getpid();
	size_t kept = 0;
	bool has_own;

	TRY(cgroup__list(cgroup, inotify_fd, list));
	vec__sort_unique(list, compare_pids);
	has_own = sorted__has(list, own);
	vec__for_each(pid, list) {
		if (*pid != own && !(has_own && process__parent(*pid) == own))
			list->items[kept++] = *pid;
	}
	list->len = kept;
	return NULL;
}

struct error *scope_of_run__list(const struct scope_of_run *scope, struct pid_list *list)
{
	SCOPED(cgroup) struct cgroup cgroup = {};

	if (scope->kind == SCOPE_CGROUP)
		return cgroup__find(&cgroup, scope->cgroup) ?:
							      cgroup__list_others(&cgroup, -1, list);
	vec__for_each(pid, &scope->pids)
		TRY(vec__push(list, *pid));
	return scope->kind == SCOPE_FAMILY && list->len ? pid_list__add_descendants(list, 0) : NULL;
}

static struct error *members__watch(const struct members *members, int fd)
{
	struct epoll_event readable = { .events = EPOLLIN };

	return epoll_ctl(members->poll_fd, EPOLL_CTL_ADD, fd, &readable) ?
		       error__system(errno, "cannot watch the traced processes") :
		       NULL;
}

static struct error *members__follow_head(struct members *members, pid_t pid, bool is_named)
{
	struct head head = { pid, -1 };

	TRY(vec__reserve(&members->heads, 1));
	head.fd = pidfd_open(pid, 0);
	if (head.fd < 0)
		return is_named || errno != ESRCH ?
			       error__system(errno, "cannot follow process %d", pid) :
			       NULL;
	members->heads.items[members->heads.len++] = head;
	return members__watch(members, head.fd);
}

static struct error *members__follow_lineage(void *data, pid_t tid)
{
	struct perf_event_attr attr = perf_attr__for_reports();
	SCOPED(error) struct error *err = NULL;
	struct members *members = data;

	attr.inherit = 1;
	TRY(vec__reserve(&members->lineages, 1));
	/* Without a ring it would count as hung up from the start. */
	err = perf_ring__feed(members->rings.items, attr, tid,
			      &members->lineages.items[members->lineages.len]);
	members->lineages.len += !err;
	return err && err->errnum != ESRCH ? TAKE(err) : NULL;
}

static struct error *members__start_with(struct members *members, struct pid_list *all,
					 bool may_have_children)
{
	const struct scope_of_run *scope = members->scope;
	size_t nr_named = all->len;

	if (scope->awaits_children)
		TRY(perf_rings__open(&members->rings, perf_attr__for_reports(), 0));
	if (may_have_children)
		TRY(pid_list__add_descendants(all, 0));
	/* Each round takes in what the last one's processes forked before they had their probes. */
	for (size_t first = 0, end; (end = all->len) > first; first = end) {
		struct pid_list round = { all->items + first, .len = end - first };

		for (size_t i = first; i < end; i++) {
			TRY(members__follow_head(members, all->items[i], i < nr_named));
			if (scope->awaits_children)
				TRY(process__for_each_thread(all->items[i], members__follow_lineage,
							     members));
		}
		TRY(members->watcher.admit(members->watcher.data, &round, false));
		if (may_have_children)
			TRY(pid_list__add_descendants(all, first));
	}
	return NULL;
}

static bool members__had_a_visitor(const struct members *members)
{
	return members->strangers.has_seen_one || members->nr_moves > members->nr_arrivals;
}

/*
 * Admits those that have not inherited their probes. The children of the @fresh ones, which were
 * admitted a moment ago, may not have. Then that lists the ones that were admitted now.
 */
static struct error *members__list_cgroup(struct members *members, struct pid_list *fresh)
{
	SCOPED(vec) struct pid_list now = {}, before = members->present, admitted = {}, heirs = {};
	bool has_lost_one = false;

	members->present = (struct pid_list){};
	TRY(cgroup__list_others(&members->cgroup, members->inotify_fd, &now));
	vec__for_each(pid, &before)
		has_lost_one |= !sorted__has(&now, *pid) && process__is_alive(*pid);
	vec__for_each(pid, &now) {
		pid_t parent = sorted__has(&before, *pid) ? -1 : process__parent(*pid);
		bool is_heir = sorted__has(&heirs, parent) ||
			       (sorted__has(&before, parent) && !sorted__has(fresh, parent));

		if (parent < 0)
			continue;
		TRY(vec__push(is_heir ? &heirs : &admitted, *pid));
		members->nr_arrivals += !sorted__has(&now, parent);
	}
	if (admitted.len)
		TRY(members->watcher.admit(members->watcher.data, &admitted, false));
	if (has_lost_one)
		TRY(members->watcher.admit(members->watcher.data, &now, true));
	fresh->len = 0;
	vec__for_each(pid, has_lost_one ? &now : &admitted)
		TRY(vec__push(fresh, *pid));
	TRY(strangers__keep_up(&members->strangers, &now));
	members->has_had_any |= now.len || members__had_a_visitor(members);
	members->present = now;
	now = (struct pid_list){};
	return NULL;
}

/* Whether there was any event. */
static bool members__count_moves(struct members *members)
{
	char buffer[4096] __attribute__((aligned(__alignof__(struct inotify_event))));
	const struct inotify_event *event;
	bool has_any = false;

	for (ssize_t len; (len = read(members->inotify_fd, buffer, sizeof(buffer))) > 0;) {
		for (const char *next = buffer; next < buffer + len;
		     next += sizeof(*event) + event->len) {
			event = (const void *)next;
			members->nr_moves += event->mask & IN_CLOSE_WRITE && event->len &&
					     !strcmp(event->name, "cgroup.procs");
		}
		has_any = true;
	}
	return has_any;
}

static struct error *members__keep_up_with_cgroup(struct members *members)
{
	SCOPED(vec) struct pid_list fresh = {};
	uint64_t start_ns = clock__now_ns();

	/* A process that is created in it from outside causes no event. */
	if (!members__count_moves(members) && start_ns < members->next_listing_ns)
		return NULL;
	do {
		start_ns = clock__now_ns();
		TRY(members__list_cgroup(members, &fresh));
	} while (fresh.len);
	members->next_listing_ns =
		start_ns + (fresh.capacity ? 0 : LISTING_PAUSE * (clock__now_ns() - start_ns));
	return NULL;
}

static struct error *members__start_cgroup(struct members *members)
{
	TRY(cgroup__find(&members->cgroup, members->scope->cgroup));
	strangers__watch(&members->strangers, members->cgroup.path.text);
	members->inotify_fd = inotify_init1(IN_NONBLOCK | IN_CLOEXEC);
	if (members->inotify_fd < 0)
		return error__system(errno, "cannot watch %s", members->scope->cgroup);
	TRY(members__watch(members, members->inotify_fd) ?: members__keep_up_with_cgroup(members));
	/* What has ended so far did so before the run. */
	members->strangers.has_seen_one = false;
	members->nr_arrivals = 0;
	members->has_had_any = members->present.len;
	return NULL;
}

struct error *members__new(const struct scope_of_run *scope, pid_t command,
			   struct members_watcher watcher, struct members **ret)
{
	SCOPED(members) struct members *members = calloc(1, sizeof(*members));
	SCOPED(vec) struct pid_list heads = {};

	TRY_ALLOC(members);
	*members =
		(struct members){ scope, watcher, epoll_create1(EPOLL_CLOEXEC), .inotify_fd = -1 };
	if (members->poll_fd < 0)
		return error__system(errno, "cannot watch the traced processes");
	array__for_each(pid, command ? &command : scope->pids.items, command ? 1 : scope->pids.len)
		TRY(vec__push(&heads, *pid));
	if (scope->kind == SCOPE_CGROUP)
		TRY(members__start_cgroup(members));
	else
		TRY(members__start_with(members, &heads, scope->kind == SCOPE_FAMILY && !command));
	*ret = TAKE(members);
	return NULL;
}

void members__delete(struct members *members)
{
	if (!members)
		return;
	vec__for_each(head, &members->heads)
		close(head->fd);
	vec__for_each(fd, &members->lineages)
		close(*fd);
	perf_rings__cleanup(&members->rings);
	fd__cleanup(&members->poll_fd);
	fd__cleanup(&members->inotify_fd);
	strangers__cleanup(&members->strangers);
	cgroup__cleanup(&members->cgroup);
	vec__cleanup(&members->heads);
	vec__cleanup(&members->lineages);
	vec__cleanup(&members->present);
	free(members);
}

int members__fd(const struct members *members)
{
	return members->poll_fd;
}

static bool fd__shows(int fd, short event)
{
	struct pollfd polled = { .fd = fd, .events = event };

	return poll(&polled, 1, 0) > 0 && polled.revents & event;
}

struct error *members__keep_up(struct members *members)
{
	if (members->scope->kind == SCOPE_CGROUP)
		return members__keep_up_with_cgroup(members);
	for (size_t i = fd__shows(members->poll_fd, POLLIN) ? members->heads.len : 0; i-- > 0;) {
		struct head *head = &members->heads.items[i];

		if (!fd__shows(head->fd, POLLIN))
			continue;
		members->watcher.forget(members->watcher.data, head->pid);
		close(head->fd);
		*head = members->heads.items[--members->heads.len];
	}
	while (members->lineages.len && fd__shows(*vec__last(&members->lineages), POLLHUP))
		close(members->lineages.items[--members->lineages.len]);
	return NULL;
}

struct error *members__take_last_look(struct members *members)
{
	members->next_listing_ns = 0;
	return members->scope->kind == SCOPE_CGROUP ? members__keep_up_with_cgroup(members) : NULL;
}

bool members__have_ended(const struct members *members)
{
	if (members->scope->kind == SCOPE_CGROUP)
		return members->has_had_any && !members->present.len;
	return !members->heads.len && !members->lineages.len;
}

bool members__missed_one(const struct members *members)
{
	return members__had_a_visitor(members) || members->strangers.cannot_tell;
}
