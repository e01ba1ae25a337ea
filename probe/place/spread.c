#include "probe/place/spread.h"

#include "dso/target.h"
#include "dwarf/twin.h"
#include "lib/parallel.h"
#include "lib/progress.h"
#include "probe/body/own-lines.h"
#include "probe/evidence/evidence.h"

/* With fewer, a twin costs more than it saves. */
#define COPIES_PER_WORKER 32

struct spreading {
	struct image *image;
	struct found_copies *list;
	copy_job *job;
	void *data;
	VEC(size_t) unit_ends; /* a unit's copies stay together, since they share its line table */
	struct progress progress;
};

static void spreading__cleanup(struct spreading *spreading)
{
	vec__cleanup(&spreading->unit_ends);
	progress__cleanup(&spreading->progress);
}

static const struct unit *copy__unit(const struct copy *copy)
{
	return copy->instance ? copy->instance->unit : NULL;
}

/* It reads of the original only what no longer changes. */
static struct error *copy__move_to(struct copy *copy, struct image *twin)
{
	const struct unit *unit = copy->instance->unit;
	struct copy moved = *copy;
	Dwarf_Die body, die;

	TRY(debuginfo__twin_die(twin->debuginfo, unit, &copy->body->instance->scope.die, &body));
	TRY(debuginfo__twin_die(twin->debuginfo, unit, &copy->instance->scope.die, &die));
	TRY(image__body_of(twin, &body, &moved.body));
	TRY(instance__find(moved.body->instance, &die, &moved.instance));
	*copy = moved;
	return NULL;
}

static struct error *spreading__do_unit(void *data, size_t worker, size_t number)
{
	struct spreading *spreading = data;
	struct image *image = worker ? spreading->image->twins[worker - 1] : spreading->image;

	for (size_t i = number ? spreading->unit_ends.items[number - 1] : 0;
	     i < spreading->unit_ends.items[number]; i++) {
		struct copy *copy = &spreading->list->items[i];

		if (worker && copy->instance)
			TRY(copy__move_to(copy, image));
		else if (worker)
			TRY(image__body_at(image, copy->start, &copy->body));
		if (!worker) {
			spreading->progress.done = i;
			progress__step(&spreading->progress);
		}
		if (spreading->image->twins[0])
			debuginfo__pass_function(image->debuginfo);
		TRY(spreading->job(spreading->data, worker, copy));
	}
	return NULL;
}

static struct error *image__open_twin(void *data, UNUSED size_t worker, size_t number)
{
	struct image *image = data;

	if (!image->twins[number])
		TRY(image__new_twin(image, &image->twins[number]));
	debuginfo__update_twin(image->twins[number]->debuginfo);
	return NULL;
}

/* How many threads can work on the copies. Their twins are then open. */
static size_t found_copies__hire(const struct found_copies *list, struct image *image)
{
	size_t count = parallel__nr_workers(MIN(list->len / COPIES_PER_WORKER, MAX_COPY_WORKERS));
	SCOPED(error) struct error *err = NULL;
	bool has_units = false;

	vec__for_each(copy, list) {
		has_units |= copy__unit(copy) != copy__unit(list->items);
		if (copy->instance &&
		    !debuginfo__can_pass_on(image->debuginfo, &copy->instance->scope.die))
			return 1;
	}
	if (count == 1 || !has_units)
		return 1;
	err = parallel__run(count - 1, count - 1, image__open_twin, image);
	return err ? 1 : count;
}

static struct error *found_copies__share(struct found_copies *list, struct image *image,
					 size_t nr_workers, copy_job *job, void *data)
{
	SCOPED(spreading)
	struct spreading spreading = {
		image,
		list,
		job,
		data,
		.progress = { &target__options(dso__target(image->dso))->reporter, "Reading code",
			      .total = list->len },
	};

	vec__for_each(copy, list) {
		if (copy == vec__last(list) || copy__unit(copy) != copy__unit(copy + 1))
			TRY(vec__push(&spreading.unit_ends, copy + 1 - list->items));
	}
	return parallel__run(nr_workers, spreading.unit_ends.len, spreading__do_unit, &spreading);
}

struct error *found_copies__spread(struct found_copies *list, struct image *image, copy_job *job,
				   void *data)
{
	return found_copies__share(list, image, found_copies__hire(list, image), job, data);
}

/* Whatever fails here fails again where it matters, and is reported there. */
static struct error *copy__survey(UNUSED void *data, UNUSED size_t worker, const struct copy *copy)
{
	struct survey *survey;

	if (copy->instance && body__is_live(copy->body))
		error__delete(survey__of(copy->body, copy__whole(copy->instance), &survey) ?:
				      survey__of_caller(survey, &survey));
	return NULL;
}

void found_copies__survey(struct found_copies *list, struct image *image)
{
	size_t nr_workers = found_copies__hire(list, image);

	if (nr_workers > 1)
		error__delete(found_copies__share(list, image, nr_workers, copy__survey, NULL));
}
