/*
 * A target feeds one input to a parser, and uses what comes out. It may fail with any error, but
 * must not crash, leak or hang. It runs in a scratch folder, which tests/fuzz/seeds.py prepares.
 */
#pragma once

#include "lib/error.h"
#include "lib/reader.h"

/* A sound program in the scratch folder, for inputs that describe one. */
#define FUZZ_PROGRAM "./program"

struct fuzz_target {
	const char *name;
	/* A NUL follows the input. */
	struct error *(*run)(struct bytes input);
	/* If inputs are ELF files, globs for the sections to mutate, with blanks between them. */
	const char *sections;
};

/* Exits if there is no such target. */
const struct fuzz_target *fuzz_target__find(const char *name);
/* Whether the input was accepted. */
bool fuzz_target__run(const struct fuzz_target *target, struct bytes input);

/* Aborts, which both drivers count as a finding. */
#define REQUIRE(condition) ((condition) ? (void)0 : fuzz__fail(#condition))
_Noreturn void fuzz__fail(const char *what);
/* Drops an error, and says whether there was none. No small input may exhaust memory. */
bool fuzz__attempt(struct error *err);
void fuzz__write_file(const char *path, struct bytes contents);

/* typed.c */
struct error *fuzz_spec(struct bytes input);
struct error *fuzz_filter(struct bytes input);
struct error *fuzz_expression(struct bytes input);
struct error *fuzz_crash_text(struct bytes input);

/* binaries.c */
struct error *fuzz_scan(struct bytes input);
struct error *fuzz_lines(struct bytes input);
struct error *fuzz_values(struct bytes input);
struct error *fuzz_markers(struct bytes input);
struct error *fuzz_code(struct bytes input);
struct error *fuzz_whole_file(struct bytes input);

/* lists.c */
struct error *fuzz_kernel_lists(struct bytes input);
struct error *fuzz_jit_map(struct bytes input);

/* stored.c */
struct error *fuzz_index(struct bytes input);
struct error *fuzz_plan(struct bytes input);
struct error *fuzz_probe_cache(struct bytes input);

/* counts.c */
struct error *fuzz_perf_data(struct bytes input);
struct error *fuzz_hits(struct bytes input);
