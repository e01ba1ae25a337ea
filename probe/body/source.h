/* Source text, for patterns and listings. */
#pragma once

#include "probe/body/image.h"
#include "probe/outline/outline.h"

struct source_file {
	const char *path;  /* as DWARF names it */
	struct unit *unit; /* one that lists it */
};

struct source_file_list {
	VEC_FIELDS(struct source_file);
};

/* The different files that @typed names. ERR_NOT_FOUND, with suggestions, if there is none. */
struct error *source_files__find(struct debuginfo *debuginfo, const char *typed,
				 struct source_file_list *list);
/*
 * Fills the empty @lines, which live in @arena. ERR_NOT_FOUND says how to point at the source.
 * With ERR_MISMATCH they are filled too, but are not the text that was built.
 */
struct error *source_file__read(const struct source_file *file, struct arena *arena,
				struct string_list *lines);

/*
 * Read once for the image. *ret is NULL if the file is missing, or is not the one that was built.
 */
struct error *source_file__text(const struct source_file *file, struct image *image,
				const struct source_text **ret);
/* The line that closes the function declared on line @first, going by its braces. */
uint32_t source__function_end(const struct string_list *lines, uint32_t first);
