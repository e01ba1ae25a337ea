/* What both backends need. */
#include "trace/backend.h"

#include "probe/emit/tracefs/tracefs.h"
#include "trace/kernel/tracefs.h"

/* Calls that can be inside one kretprobe at once. The default of 10 misses hits on any server. */
#define MAX_ACTIVE "1024"

struct error *trace_job__deliver(struct trace_job *job, struct traced_site *site,
				 const struct hit_value *results, const struct condition *test,
				 struct hit *hit, const struct hit_sink *sink)
{
	const struct summary *summary = job->options.summary;

	TRY(traced_site__assemble(site, results, &job->scratch, hit));
	if (!condition__holds(test, hit))
		return NULL;
	site->count += !site->duty || site->duty->kind;
	return summary && summary__is_plain(summary) ? NULL : sink->hit(sink->data, hit);
}

struct error *trace_job__define(const struct trace_job *job, const struct hook *hook,
				const char *group, const char *name, const char *args)
{
	const char *kind = hook__is_user(hook) ? "r" : "r" MAX_ACTIVE;
	SCOPED(strbuf) struct strbuf line = {};

	strbuf__printf(&line, "%s:%s/%s ", hook->site->is_return_probe ? kind : "p", group, name);
	TRY(tracefs_address__format(hook->binary, hook->site,
				    running_files__path(&job->files, hook->binary), &line));
	strbuf__puts(&line, args);
	TRY(strbuf__check(&line));
	return tracefs__define(hook__is_user(hook), line.text);
}

struct chore trace_job__start_placing(const struct trace_job *job, size_t nr_placed, int cancel_fd)
{
	size_t nr_kprobes = 0;

	array__for_each(hook, job->layout.hooks, job->layout.nr_hooks)
		nr_kprobes += !hook__is_user(hook) && !hook->site->tracepoint;
	return chore__placing(&job->options.reporter, job->layout.nr_hooks - nr_placed,
			      nr_kprobes - nr_placed, cancel_fd);
}

struct error *plan_probe__skip_unguardable(struct plan_probe *probe,
					   bool (*can_guard)(const void *data,
							     const struct plan_probe *probe,
							     const struct plan_site *site),
					   const void *data, struct arena *arena)
{
	size_t kept = 0;

	vec__for_each(site, &probe->sites) {
		if (!site->guard || can_guard(data, probe, site)) {
			probe->sites.items[kept++] = *site;
			continue;
		}
		site->reason = REFUSAL_NEEDS_BPF;
		TRY(plan_probe__add_site(probe, site, arena));
	}
	probe->sites.len = kept;
	return NULL;
}

struct error *trace_job__do_without_confining(const struct trace_job *job, const char *cause)
{
	SCOPED(vec) struct pid_list users = {};
	pid_t bystander = 0;

	TRY(running_files__list_users(&job->files, &users));
	vec__for_each(pid, &users)
		bystander = bystander ?: pid_list__has(&job->first_members, *pid) ? 0 : *pid;
	if (bystander)
		return error__hint(
			error__new(
				ERR_REFUSED,
				"the probes would also be set in process %d, which is not traced: %s",
				bystander, cause),
			"to accept that, trace the whole system and pick the hits with --if 'pid == N'");
	reporter__note(&job->options.reporter,
		       "any process that starts to run a probed file gets the probes too: %s",
		       cause);
	return NULL;
}

bool plan__probes_in(const struct plan *plan, bool is_user)
{
	vec__for_each(probe, &plan->probes)
		if ((probe->binary->kind == DSO_USER) == is_user)
			return true;
	return false;
}
