/* Targets whose inputs are ELF files. They differ in how much of one they use. */
#include "dwarf/index/index.h"
#include "tests/fuzz/exercise.h"
#include "tests/fuzz/fuzz.h"

#define INPUT "./input"

static struct target_options options_for(struct bytes input)
{
	struct target_options options = { .no_cache = true };

	fuzz__write_file(INPUT, input);
	if (memmem(input.data, input.size, "vermagic=", strlen("vermagic=")))
		options.module = INPUT;
	else if (memmem(input.data, input.size, "Linux version", strlen("Linux version")))
		options.vmlinux = INPUT;
	else
		options.exec = INPUT;
	return options;
}

static struct error *exercise_input(struct bytes input, unsigned int steps)
{
	struct target_options options = options_for(input);

	return exercise_target(&options, steps);
}

static struct error *glance_at_main(struct debuginfo *debuginfo)
{
	SCOPED(vec) struct symbol_list symbols = {};
	SCOPED(vec) struct die_list bodies = {};

	TRY(dso__symbols_named(debuginfo__dso(debuginfo), "main", &symbols));
	return symbols.len ? index__glance_at(debuginfo, symbols.items->addr, &bodies) : NULL;
}

struct error *fuzz_scan(struct bytes input)
{
	struct target_options options = options_for(input);
	SCOPED(section_copies) struct section_copies copies = {};
	SCOPED(target) struct target *target = NULL;
	SCOPED(debuginfo) struct debuginfo *debuginfo = NULL;

	TRY(target__new(&options, &target));
	TRY(section_copies__make(&copies, target__main(target)));
	TRY(debuginfo__new(target__main(target), &debuginfo));
	fuzz__attempt(glance_at_main(debuginfo));
	return exercise_index(debuginfo);
}

struct error *fuzz_lines(struct bytes input)
{
	return exercise_input(input, STEP_LISTINGS);
}

struct error *fuzz_values(struct bytes input)
{
	return exercise_input(input, STEP_ENTRIES | STEP_LINES);
}

struct error *fuzz_markers(struct bytes input)
{
	return exercise_input(input, STEP_MARKERS);
}

struct error *fuzz_code(struct bytes input)
{
	return exercise_input(input, STEP_ENTRIES | STEP_EXITS);
}

struct error *fuzz_whole_file(struct bytes input)
{
	return exercise_input(input, STEP_ALL);
}
