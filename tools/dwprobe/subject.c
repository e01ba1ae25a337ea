#include "tools/dwprobe/subject.h"

#include <inttypes.h>

#include "annotate/sites.h"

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
