/* Targets for the files whose counts an annotation shows. */
#include "annotate/counts/hits.h"
#include "annotate/samples/hottest.h"
#include "tests/fuzz/exercise.h"
#include "tests/fuzz/fuzz.h"

static const struct target_options program = { .exec = FUZZ_PROGRAM, .no_cache = true };

/* With the counts of whichever is not NULL. */
static struct error *annotate(struct samples *samples, const struct hits *hits)
{
	SCOPED(target) struct target *target = NULL;
	SCOPED(finder) struct finder *finder = NULL;
	SCOPED(annotation) struct annotation *annotation = NULL;

	TRY(target__new(&program, &target));
	TRY(finder__new(target, &finder));
	TRY(annotation__new(
		finder,
		&(struct annotation_options){
			.spec = &(struct probe_spec){ "walk", .point.function = "walk" } },
		&annotation));
	TRY(samples ? samples__annotate(samples, annotation) : hits__annotate(hits, annotation));
	return exercise_annotation(annotation);
}

struct error *fuzz_perf_data(struct bytes input)
{
	SCOPED(samples) struct samples *samples = NULL;
	SCOPED(hottest) struct hottest hottest = {};

	TRY(samples__load_bytes(input, &(struct samples_options){}, &samples));
	fuzz__attempt(
		hottest__find(&hottest, samples, &(struct hottest_options){ .target = program }));
	return annotate(samples, NULL);
}

struct error *fuzz_hits(struct bytes input)
{
	SCOPED(hits) struct hits *hits = NULL;

	fuzz__write_file("input", input);
	TRY(hits__load("input", &hits));
	return annotate(NULL, hits);
}
