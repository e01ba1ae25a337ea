#include "trace/events/install.h"

#include <stdio.h>

#include "lib/path.h"
#include "trace/events/lease.h"
#include "trace/kernel/advice.h"
#include "trace/kernel/chore.h"
#include "trace/kernel/perf-event.h"

#define MAX_FORCED_NUMBER 10000

static struct error *install__alias(void *data, const struct plan_binary *binary, const char **ret)
{
	const struct install *install = data;

	*ret = running_files__path(&install->files, binary);
	return NULL;
}

const struct tracefs_event *install__first_clash(const struct install *install)
{
	array__for_each(event, install->tracefs->events, install->tracefs->nr_events)
		if (tracefs__exists("events/%s/%s", event->group, event->name))
			return event;
	return NULL;
}

static bool name_is_free(const struct plan *plan, const char *group, const char *name)
{
	vec__for_each(probe, &plan->probes)
		if (!strcmp(probe->group, group) && !strcmp(probe->event, name))
			return false;
	return !tracefs__exists("events/%s/%s", group, name) &&
	       !tracefs__exists("events/%s/%s__2", group, name);
}

/* Renames all the probes that share @clashing's name, so that they go on sharing one. */
static struct error *rename_probes(struct plan *plan, const struct plan_probe *clashing)
{
	const char *group = clashing->group, *old = clashing->event, *name = NULL;

	for (int number = 1; !name || !name_is_free(plan, group, name); number++) {
		int room = TRACEFS_MAX_NAME - snprintf(NULL, 0, "_%d", number);

		if (number > MAX_FORCED_NUMBER)
			return error__new(ERR_EXISTS, "no name is free for %s:%s", group, old);
		TRY_ALLOC(name = arena__printf(&plan->arena, "%.*s_%d", room, old, number));
	}
	vec__for_each(probe, &plan->probes)
		if (!strcmp(probe->group, group) && !strcmp(probe->event, old))
			probe->event = name;
	return NULL;
}

static struct error *install__name_events(struct install *install, bool force)
{
	struct plan *plan = install->plan;
	struct tracefs_options options = { .alias_path = install__alias, .data = install };
	const struct tracefs_event *clash;

	TRY(tracefs_plan__new(plan, &options, &install->tracefs));
	while ((clash = install__first_clash(install))) {
		if (!force)
			return error__hint(
				error__new(ERR_EXISTS, "event %s:%s already exists", clash->group,
					   clash->name),
				"remove it with 'dwprobe del %s:%s', name yours with NAME=, or take a numbered name with --force",
				clash->group, clash->name);
		TRY(rename_probes(plan, clash->sites[0]->probe));
		tracefs_plan__delete(TAKE(install->tracefs));
		TRY(tracefs_plan__new(plan, &options, &install->tracefs));
	}
	return NULL;
}

struct error *install__prepare(struct install *install, const struct plan *plan, bool force,
			       const struct reporter *reporter)
{
	install->reporter = reporter;
	TRY(tracefs__check_access());
	TRY(running_files__open(&install->files, plan, reporter));
	TRY(lease__lock_events(&install->lock_fd));
	install->is_locked = true;
	TRY(plan__derive(plan, &install->plan));
	return install__name_events(install, force);
}

/* Arms the event for a moment, in this process alone, where its file is mapped. */
static struct error *vet_uprobes(const struct tracefs_event *event)
{
	struct perf_event_attr attr = { .type = PERF_TYPE_TRACEPOINT, .disabled = 1 };
	SCOPED(fd) int fd = -1;
	SCOPED(error) struct error *err = NULL;
	uint64_t id;

	TRY(tracefs__event_id(event->group, event->name, &id));
	attr.config = id;
	err = perf_event__open(attr, 0, -1, &fd);
	/* A container may forbid perf events. The finder has applied the same rules offline. */
	if (!err || err->errnum == EPERM || err->errnum == EACCES || err->errnum == ENOSYS)
		return NULL;
	return error__wrap(explain_arming_failure(TAKE(err)), "trying %s:%s", event->group,
			   event->name);
}

static struct error *define_event(const struct tracefs_event *event, struct chore *chore,
				  bool *exists)
{
	SCOPED(strbuf) struct strbuf line = {};

	array__for_each(site, event->sites, event->nr_sites) {
		TRY(chore__step(chore));
		strbuf__truncate(&line, 0);
		tracefs_site__format(*site, event->group, event->name, &line);
		TRY(strbuf__check(&line));
		TRY(tracefs__define(event->is_user, line.text));
		*exists = true;
	}
	return event->is_user ? vet_uprobes(event) : NULL;
}

/* Adds to @err if the undoing fails too. */
static struct error *note_failed_undo(struct error *err, struct error *undo_err)
{
	if (undo_err)
		err = error__hint(err, "undoing the change failed too: %s", undo_err->message);
	error__delete(undo_err);
	return err;
}

static struct error *install__undo_first(const struct install *install, size_t count,
					 struct error *err)
{
	array__for_each(event, install->tracefs->events, count)
		err = note_failed_undo(
			err, tracefs__undefine(event->is_user, event->group, event->name));
	return err;
}

struct error *install__commit(const struct install *install, int cancel_fd)
{
	SCOPED(chore) struct chore chore = {};
	size_t nr_sites = 0;

	array__for_each(event, install->tracefs->events, install->tracefs->nr_events)
		nr_sites += event->nr_sites;
	chore = chore__placing(install->reporter, nr_sites, 0, cancel_fd);
	for (size_t i = 0; i < install->tracefs->nr_events; i++) {
		bool exists = false;
		struct error *err = define_event(&install->tracefs->events[i], &chore, &exists);

		if (err)
			return install__undo_first(install, i + exists, err);
	}
	return NULL;
}

struct error *install__undo(const struct install *install, struct error *err)
{
	return install__undo_first(install, install->tracefs->nr_events, err);
}

void install__cleanup(struct install *install)
{
	tracefs_plan__delete(install->tracefs);
	plan__delete(install->plan);
	running_files__cleanup(&install->files);
	if (install->is_locked)
		close(install->lock_fd);
}

static struct error *check_disabled(const struct installed_event *event, const char *instance)
{
	SCOPED(strbuf) struct strbuf state = {};
	SCOPED(error)
	struct error *gone =
		tracefs__read(&state, "%s%s/events/%s/%s/enable", instance ? "instances/" : ".",
			      instance ?: "", event->group, event->name);

	/* "0*" is enabled on behalf of a trigger. */
	if (gone || !strcmp(strbuf__text(&state), "0\n"))
		return NULL;
	return error__hint(error__new(ERR_BUSY, "event %s:%s is in use%s%s", event->group,
				      event->name, instance ? " in instance " : "", instance ?: ""),
			   "stop what records it, or write 0 to its 'enable' file in tracefs");
}

/* A raw address is listed hashed, and a relative path or a descriptor may now be another file. */
static bool can_restore(const struct installed_event *event)
{
	vec__for_each(site, &event->sites)
		if (!site->base ||
		    (event->is_user && (*site->base != '/' || starts_with(site->base, "/proc/"))))
			return false;
	return true;
}

static struct error *restore(const struct installed_event *event)
{
	if (!can_restore(event))
		return error__new(ERR_NOT_FOUND,
				  "%s:%s is gone, and its listing does not tell where it was",
				  event->group, event->name);
	vec__for_each(site, &event->sites)
		TRY(tracefs__define(event->is_user, site->definition));
	return NULL;
}

/* Nothing shows beforehand that perf or a BPF program holds an event. */
static struct error *remove_or_restore(const struct event_selection *events,
				       const struct reporter *reporter)
{
	SCOPED(chore) struct chore chore = {};
	size_t nr_kprobes = 0;

	vec__for_each(event, events)
		nr_kprobes += (*event)->is_user ? 0 : (*event)->sites.len;
	chore = chore__removing(reporter, nr_kprobes);
	vec__for_each(event, events) {
		struct error *err = installed_event__remove(*event, &chore);

		if (!err)
			continue;
		/*
		 * The kernel objects only at an event's last site, and refuses one that it still
		 * has.
		 */
		array__for_each(site, (*event)->sites.items,
				can_restore(*event) ? (*event)->sites.len : 0)
			error__delete(tracefs__define((*event)->is_user, site->definition));
		array__for_each(removed, events->items, event - events->items)
			err = note_failed_undo(err, restore(*removed));
		return err->kind == ERR_BUSY ? error__hint(err, "stop what records it first") : err;
	}
	return NULL;
}

/* It only grows until the buffer is emptied. Those of runs come and go, so they are left out. */
static uint64_t count_all_records(const char *instance)
{
	struct record_totals totals = {};

	if (!instance || !lease__is_name(instance))
		error__delete(tracefs__count_records(instance, &totals));
	return totals.unread + totals.consumed + totals.lost;
}

/* The kernel empties each buffer in which an event was ever enabled, and does not say which. */
static struct error *remove_and_note_losses(const struct event_selection *events,
					    const struct string_list *instances,
					    const struct reporter *reporter)
{
	SCOPED(arena) struct arena arena = {};
	uint64_t *before;
	struct error *err;

	TRY_ALLOC(before = arena__array(&arena, uint64_t, instances->len));
	for (size_t i = 0; i < instances->len; i++)
		before[i] = count_all_records(instances->items[i]);
	err = remove_or_restore(events, reporter);
	for (size_t i = 0; i < instances->len; i++) {
		const char *instance = instances->items[i];

		if (count_all_records(instance) < before[i])
			reporter__note(
				reporter,
				"the kernel has emptied the trace buffer%s%s, since a removed "
				"event had been enabled there",
				instance ? " of instance " : "", instance ?: "");
	}
	return err;
}

struct error *uninstall(const struct event_selection *events, bool dry_run,
			const struct reporter *reporter)
{
	SCOPED(arena) struct arena arena = {};
	SCOPED(vec) struct string_list instances = {};
	SCOPED(vec) struct event_selection ordered = {};

	TRY(tracefs__list(&arena, &instances, "instances"));
	TRY(vec__push(&instances, NULL));
	vec__for_each(event, events)
		vec__for_each(instance, &instances)
			TRY(check_disabled(*event, *instance));
	for (int restorable = 1; restorable >= 0; restorable--)
		vec__for_each(event, events)
			if (can_restore(*event) == restorable)
				TRY(vec__push(&ordered, *event));
	return dry_run ? NULL : remove_and_note_losses(&ordered, &instances, reporter);
}
