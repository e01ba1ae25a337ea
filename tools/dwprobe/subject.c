#include "tools/dwprobe/subject.h"

#include <inttypes.h>

#include "annotate/sites.h"
#include "dso/live.h"
#include "dso/symbols/symtab.h"
#include "lib/file.h"
#include "tools/dwprobe/command.h"
#include "trace/events/installed.h"
#include "trace/kernel/tracefs.h"

/* Finds the events of tracefs that lie in an annotated function. */

static bool locate_uprobe(struct dso *dso, const struct installed_site *site, struct elf_addr *ret)
{
	struct stat ours, theirs;

	return site->base && !stat(dso__path(dso), &ours) && !stat(site->base, &theirs) &&
	       file__same(&ours, &theirs) &&
	       dso__addr_of(dso, (struct file_off){ site->offset }, ret);
}

static bool locate_kprobe(struct dso *dso, const struct installed_site *site, struct elf_addr *ret)
{
	SCOPED(vec) struct symbol_list symbols = {};
	SCOPED(error) struct error *unknown = NULL;
	struct resolved_address place;

	if (!site->base) {
		unknown = target__resolve(dso__target(dso), (struct run_addr){ site->offset },
					  &place);
		if (!unknown)
			*ret = place.addr;
		return !unknown && place.dso == dso;
	}
	if (site->module && strcmp(site->module, dso__name(dso)) != 0)
		return false;
	unknown = dso__symbols_named(dso, site->base, &symbols);
	if (unknown || symbols.len != 1 || symbols.items->kind == SYMBOL_UNDEFINED)
		return false;
	ret->v = symbols.items->addr.v + site->offset;
	return true;
}

static struct error *annotation__add_event_sites(struct annotation *annotation,
						 const struct installed_event *event)
{
	SCOPED(strbuf) struct strbuf name = {};

	if (event->is_user != (dso__kind(annotation->dso) == DSO_USER))
		return NULL;
	strbuf__printf(&name, "%s:%s%s", event->group, event->name,
		       event->is_return ? " (at return)" : "");
	TRY(strbuf__check(&name));
	vec__for_each(site, &event->sites) {
		struct elf_addr addr;

		if ((event->is_user ? locate_uprobe : locate_kprobe)(annotation->dso, site, &addr))
			TRY(annotation__add_installed(annotation, addr, name.text, site->args));
	}
	return NULL;
}

/* Marks the events in tracefs, if they can be read and lie in this very build. */
static struct error *annotation__find_installed(struct annotation *annotation)
{
	SCOPED(installed) struct installed installed = {};
	SCOPED(vec) struct event_selection lasting = {};
	SCOPED(error) struct error *unseen = NULL;
	const struct dso *dso = annotation->dso;

	if (!tracefs__is_ready())
		return NULL;
	if (dso__kind(dso) != DSO_USER)
		unseen =
			live__check_build(dso__kind(dso), dso__name(dso), dso__build_id(dso), NULL);
	unseen = unseen ?: installed__read(&installed);
	if (unseen)
		return NULL;
	TRY(installed__select(&installed, &(struct string_list){}, IN_ANY_GROUP, &lasting));
	vec__for_each(event, &lasting)
		TRY(annotation__add_event_sites(annotation, *event));
	return NULL;
}

void subject__delete(struct subject *subject)
{
	if (!subject)
		return;
	annotation__delete(subject->annotation);
	if (!subject->borrows_finder) {
		finder__delete(subject->finder);
		target__delete(subject->target);
	}
	free(subject);
}

static struct error *subject__add_probes(struct subject *subject, const struct inputs *inputs)
{
	const struct finder_options options = { .in_caller = inputs->annotation.in_caller,
						.no_inlines = inputs->annotation.no_inlines,
						.for_report = true };
	SCOPED(plan) struct plan *plan = plan__new();

	TRY_ALLOC(plan);
	vec__for_each(text, &inputs->probes) {
		SCOPED(probe_spec) struct probe_spec *spec = NULL;

		TRY(probe_spec__parse(*text, &spec));
		TRY(finder__resolve(subject->finder, spec, &options, plan));
	}
	return annotation__add_plan(subject->annotation, plan);
}

static struct error *subject__annotate(struct subject *subject, const struct inputs *inputs,
				       const struct annotation_options *options)
{
	TRY(annotation__new(subject->finder, options, &subject->annotation));
	TRY(subject__add_probes(subject, inputs));
	TRY(annotation__find_installed(subject->annotation));
	if (inputs->samples)
		TRY(samples__annotate(inputs->samples, subject->annotation));
	if (inputs->hits)
		TRY(hits__annotate(inputs->hits, subject->annotation));
	return annotation__calc_percent(subject->annotation);
}

struct error *subject__new(const struct inputs *inputs, const char *function, struct subject **ret)
{
	SCOPED(subject) struct subject *subject = calloc(1, sizeof(*subject));
	SCOPED(probe_spec) struct probe_spec *spec = NULL;
	struct annotation_options options = inputs->annotation;
	struct target_options target = inputs->target;

	TRY_ALLOC(subject);
	TRY(probe_spec__parse(function, &spec));
	options.spec = spec;
	if (inputs->samples)
		TRY(samples__choose_target(inputs->samples, spec, &target));
	TRY(target__new(&target, &subject->target));
	TRY(finder__new(subject->target, &subject->finder));
	TRY(subject__annotate(subject, inputs, &options));
	*ret = TAKE(subject);
	return NULL;
}

struct error *subject__new_beside(const struct inputs *inputs, const struct subject *other,
				  struct elf_addr addr, struct subject **ret)
{
	SCOPED(subject) struct subject *subject = malloc(sizeof(*subject));
	char address[24];
	struct probe_spec spec = { address, .point = { POINT_ADDRESS, .address = addr.v } };
	struct annotation_options options = { .spec = &spec,
					      .dso = other->annotation->dso,
					      .no_demangle = inputs->annotation.no_demangle,
					      .syntax = inputs->annotation.syntax };

	TRY_ALLOC(subject);
	*subject = (struct subject){ NULL, other->target, other->finder, .borrows_finder = true };
	snprintf(address, sizeof(address), "0x%" PRIx64, addr.v);
	TRY(subject__annotate(subject, inputs, &options));
	*ret = TAKE(subject);
	return NULL;
}

/* The function may have been found in one of several binaries, which a line's spec must keep to. */
static struct target_options subject__narrowed_target(const struct subject *subject)
{
	struct target_options target = *target__options(subject->target);
	const struct dso *dso = subject->annotation->dso;

	if (dso__kind(dso) == DSO_USER && (!target.exec || dso != target__main(subject->target)))
		target.exec = dso__path(dso);
	if (dso__kind(dso) == DSO_MODULE && !target.module)
		target.module = dso__name(dso);
	return target;
}

struct error *subject__spell_options(const struct subject *subject, const struct option_set *typed,
				     struct trace_words *ret)
{
	const struct target_options target = subject__narrowed_target(subject);
	struct annotation *annotation = subject->annotation;
	struct arena *arena = &annotation->arena;

	for (const struct cli_option *option = target_option_table; option->kind; option++) {
		const void *field = (const char *)&target + option->offset;
		const char *value = option->kind == OPTION_STRING ? *(char *const *)field : NULL;

		if (option->kind == OPTION_PID && target.pid)
			TRY_ALLOC(value = arena__printf(arena, "%d", target.pid));
		if (value || (option->kind == OPTION_FLAG && *(const bool *)field))
			TRY(option_set__spell(typed, option->name, value, arena, &ret->target));
	}
	if (annotation->in_caller)
		TRY(option_set__spell(typed, "in", annotation->in_caller, arena, &ret->copies));
	if (annotation->no_inlines)
		TRY(option_set__spell(typed, "no-inlines", NULL, arena, &ret->copies));
	return NULL;
}
