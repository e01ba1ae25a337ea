#include "trace/bpf/attach.h"

#include <bpf/bpf.h>
#include <inttypes.h>
#include <sched.h>
#include <stdio.h>

#include "lib/file.h"
#include "probe/emit/tracefs/tracefs.h"
#include "trace/kernel/advice.h"
#include "trace/kernel/perf-event.h"

#define PMU_FOLDER "/sys/bus/event_source/devices/"
/* In the config of the kprobe and uprobe PMUs. */
#define PMU_RETURN_PROBE 1
#define PMU_SEMAPHORE_SHIFT 32

struct attachment {
	int link_fd, event_fd;
	const struct program *program; /* NULL for a hook */
	bool in_tracefs;
	uint64_t id; /* there */
};

/* struct bpf_link_info for a kprobe. The kernel fills in all of it from Linux 6.7. */
struct kprobe_link_info {
	uint32_t link_type, id, prog_id, padding;
	union {
		struct {
			uint32_t event_type, padding;
			uint64_t name;
			uint32_t name_len, offset;
			uint64_t addr, missed;
		} single;
		struct {
			uint64_t addrs;
			uint32_t count, flags;
			uint64_t missed;
		} entries;
	};
};

/* A @pid of -1 is every task. Whichever CPU an event names, its program runs on all. */
static struct error *open_event(struct perf_event_attr attr, pid_t pid, int *ret)
{
	struct error *err = perf_event__open(attr, pid, pid < 0 ? MAX(sched_getcpu(), 0) : -1, ret);

	return err ? explain_arming_failure(err) : NULL;
}

static struct error *pmu_type(bool is_user, uint32_t *ret)
{
	const char *path = is_user ? PMU_FOLDER "uprobe/type" : PMU_FOLDER "kprobe/type";
	SCOPED(strbuf) struct strbuf text = {};
	SCOPED(error) struct error *err = file__read(path, 64, &text);

	if (err)
		return error__new(ERR_UNSUPPORTED, "this kernel offers no %cprobes (%s)",
				  is_user ? 'u' : 'k', err->message);
	*ret = strtoul(strbuf__text(&text), NULL, 10);
	return NULL;
}

/*
 * Such a probe has no name, and goes with its descriptor however we end. No child may inherit it:
 * the kernel would look for its path in the child's memory, and fail the fork.
 */
static struct error *open_own_probe(const struct trace_job *job, const struct hook *hook, pid_t pid,
				    int *ret)
{
	const struct plan_site *place = hook->site;
	struct perf_event_attr attr = { .config = place->is_return_probe ? PMU_RETURN_PROBE : 0 };
	SCOPED(strbuf) struct strbuf name = {};
	struct error *err;

	TRY(pmu_type(hook__is_user(hook), &attr.type));
	if (hook__is_user(hook)) {
		strbuf__puts(&name, running_files__path(&job->files, hook->binary));
		attr.config |= place->semaphore.v << PMU_SEMAPHORE_SHIFT;
		attr.config2 = place->file_off.v;
	} else {
		TRY(tracefs_address__format(hook->binary, place, NULL, &name));
		strbuf__truncate(&name, strcspn(strbuf__text(&name), "+"));
		attr.config2 = place->anchor.offset;
	}
	TRY(strbuf__check(&name));
	attr.config1 = (uintptr_t)name.text;
	err = open_event(attr, pid, ret);
	if (!err)
		return NULL;
	return error__wrap(err, "probing %s+%" PRIu64, place->symbol ?: hook->binary->name,
			   place->symbol ? place->offset : place->addr.v);
}

static struct error *attachments__define(struct attachments *all, const struct trace_job *job,
					 const struct program *program, struct chore *chore,
					 uint64_t *id)
{
	char name[TRACEFS_MAX_NAME + 1];

	if (!*all->lease.name)
		TRY(lease__take(&all->lease));
	snprintf(name, sizeof(name), "%s_%zu", all->lease.name, all->items.len);
	vec__for_each(entry, &program->hooks) {
		TRY(chore__step(chore));
		TRY(trace_job__define(job, entry->hook, all->lease.name, name, ""));
	}
	return tracefs__event_id(all->lease.name, name, id);
}

/*
 * Only tracefs has events of many sites or for new tasks, waits for modules, and sizes a kretprobe.
 */
static bool prefers_tracefs(const struct trace_job *job, const struct program *program)
{
	const struct hook *hook = program__first_hook(program);

	if (program->hooks.len > 1 || trace_job__confines(job, hook))
		return true;
	if (hook__is_user(hook) || hook__dies_with_module(hook))
		return false;
	return hook->site->is_return_probe || hook->binary->kind == DSO_MODULE;
}

static struct error *attachment__open_event(struct attachment *attachment, pid_t pid)
{
	struct perf_event_attr attr = { .type = PERF_TYPE_TRACEPOINT, .config = attachment->id };

	return open_event(attr, pid, &attachment->event_fd);
}

static struct error *attachment__link(struct attachment *attachment)
{
	attachment->link_fd = bpf_link_create(attachment->program->fd, attachment->event_fd,
					      BPF_PERF_EVENT, NULL);
	return attachment->link_fd < 0 ?
		       error__system(-attachment->link_fd, "cannot attach a BPF program") :
		       NULL;
}

struct error *attachments__add(struct attachments *all, const struct trace_job *job,
			       const struct program *program, bool has_tracefs, struct chore *chore)
{
	const struct hook *hook = program__first_hook(program);
	bool in_tracefs = has_tracefs && prefers_tracefs(job, program);
	const struct scope_of_run *scope = &job->options.scope;
	struct attachment *added;

	if (!in_tracefs || hook->site->tracepoint)
		TRY(chore__step(chore));
	TRY(vec__push(&all->items,
		      (struct attachment){ -1, -1, program, .in_tracefs = in_tracefs }));
	added = vec__last(&all->items);
	if (hook->site->tracepoint)
		return tracefs__event_id(hook->site->tracepoint_group, hook->site->tracepoint, &added->id) ?:
			       attachment__open_event(added, -1) ?:
								   attachment__link(added);
	if (in_tracefs)
		TRY(attachments__define(all, job, program, chore, &added->id));
	if (in_tracefs && trace_job__confines(job, hook)) {
		if (!all->confined)
			TRY(task_events__new(scope->kind, 0, &all->confined));
		return task_events__add(all->confined,
					(struct task_event){ added->id, USE_ARM, NULL });
	}
	if (in_tracefs)
		TRY(attachment__open_event(added, -1));
	else
		TRY(open_own_probe(job, hook,
				   hook__is_user(hook) && scope_of_run__is_one_process(scope) ?
					   *scope->pids.items :
					   -1,
				   &added->event_fd));
	return attachment__link(added);
}

struct error *attachments__add_entries(struct attachments *all, const struct program *program)
{
	SCOPED(vec) struct string_list names = {};
	SCOPED(vec) VEC(__u64) cookies = {};
	LIBBPF_OPTS(bpf_link_create_opts, options);
	int link_fd;

	vec__for_each(entry, &program->hooks)
		TRY(vec__push(&names, entry->hook->site->symbol) ?:
			    vec__push(&cookies, entry->ticket));
	options.kprobe_multi.cnt = names.len;
	options.kprobe_multi.syms = names.items;
	options.kprobe_multi.cookies = cookies.items;
	TRY(vec__reserve(&all->items, 1));
	link_fd = bpf_link_create(program->fd, 0, BPF_TRACE_KPROBE_MULTI, &options);
	if (link_fd < 0)
		return error__system(-link_fd, "cannot attach a BPF program");
	return vec__push(&all->items, (struct attachment){ link_fd, -1, .program = program });
}

/*
 * The program goes on an event that nobody inherits: since Linux 6.10, the first heir to end takes
 * the program off for all.
 */
static struct error *attachments__link_on_thread(void *data, pid_t tid)
{
	struct attachments *all = data;

	vec__for_each(attachment, &all->items) {
		SCOPED(error) struct error *err = NULL;

		if (attachment->link_fd >= 0)
			continue;
		err = attachment__open_event(attachment, tid);
		if (err)
			return err->errnum == ESRCH ? NULL : TAKE(err);
		TRY(attachment__link(attachment));
	}
	return NULL;
}

struct error *attachments__bind(struct attachments *all, const struct pid_list *pids, bool replaces)
{
	if (!all->confined)
		return NULL;
	TRY(task_events__bind(all->confined, pids, replaces));
	vec__for_each(pid, pids)
		TRY(process__for_each_thread(*pid, attachments__link_on_thread, all));
	return NULL;
}

struct error *attachments__add_hook(struct attachments *all, const char *tracepoint, int program_fd)
{
	SCOPED(fd) int program = program_fd;
	struct attachment *added;

	TRY(vec__push(&all->items, (struct attachment){ .link_fd = -1, .event_fd = -1 }));
	added = vec__last(&all->items);
	added->link_fd = bpf_raw_tracepoint_open(tracepoint, program);
	return added->link_fd < 0 ?
		       error__system(-added->link_fd, "cannot attach to %s", tracepoint) :
		       NULL;
}

/* A kprobe's program is skipped while another runs on its CPU, which older kernels do not count. */
static void attachment__add_misses(const struct attachment *attachment,
				   struct tracer_losses *losses)
{
	bool has_entries = attachment->program->kind == PROGRAM_ENTRIES;
	struct kprobe_link_info link = {};
	struct bpf_prog_info program = {};
	uint32_t link_size = sizeof(link), program_size = sizeof(program);

	if (bpf_obj_get_info_by_fd(attachment->link_fd, &link, &link_size) ||
	    bpf_obj_get_info_by_fd(attachment->program->fd, &program, &program_size) ||
	    link_size < sizeof(link) ||
	    !(has_entries ? link.entries.count : link.single.event_type))
		losses->missed_is_known = false;
	losses->missed += program.recursion_misses;
	if (!attachment->in_tracefs)
		losses->missed += has_entries ? link.entries.missed : link.single.missed;
}

struct error *attachments__add_misses(const struct attachments *all, struct tracer_losses *losses)
{
	bool has_kprobe_event = false;

	vec__for_each(attachment, &all->items) {
		if (!attachment->program || hook__is_user(program__first_hook(attachment->program)))
			continue;
		attachment__add_misses(attachment, losses);
		has_kprobe_event |= attachment->in_tracefs;
	}
	if (all->confined)
		TRY(task_events__add_losses(all->confined, losses));
	return has_kprobe_event ? tracefs__add_kprobe_misses(all->lease.name, &losses->missed) :
				  NULL;
}

void attachments__detach(struct attachments *all)
{
	vec__for_each(attachment, &all->items) {
		fd__cleanup(&attachment->link_fd);
		fd__cleanup(&attachment->event_fd);
	}
	vec__cleanup(&all->items);
	task_events__delete(TAKE(all->confined));
}

void attachments__remove(struct attachments *all, const struct reporter *reporter)
{
	attachments__detach(all);
	lease__release(&all->lease, reporter);
}
