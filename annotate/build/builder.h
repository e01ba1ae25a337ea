/* What the files that build an annotation share. */
#pragma once

#include "annotate/annotation.h"
#include "probe/points/points.h"

struct builder {
	struct annotation *annotation;
	struct arena *arena; /* the annotation's */
	const struct annotation_options *options;
	const struct probe_point *point;
	struct image *image;
	struct found_copies found; /* also those inlined into one another */
	struct place_list places;  /* of the function's own lines, by address */
	struct hashmap frames;	   /* by instance */
	struct hashmap files;	   /* the lines of each source file, by path */
	struct hashmap spec_names; /* by the address of a symbol */
	struct hashmap own_lines;  /* annotation.source, by "FILE:LINE" */
	struct error *no_source;   /* of the first file that was not found */
	size_t nr_missing_files;
};

struct error *builder__frame(struct builder *builder, struct instance *instance,
			     const struct annotation_frame **ret);
/* The name that people know a symbol by. */
struct error *builder__symbol_name(struct builder *builder, const char *symbol, const char **ret);
/* Fills in the copy's instructions. */
struct error *builder__disassemble(struct builder *builder, struct annotation_copy *copy);

/* Empty if the file was not found. */
struct error *builder__source_file(struct builder *builder, struct unit *unit, const char *path,
				   const struct string_list **ret);
void builder__free_source_files(struct builder *builder);
/* A new line of source, with its text. */
struct error *builder__source_line(struct builder *builder, struct instance *instance,
				   const char *file, uint32_t line, struct annotation_line **ret);
PRINTF(4, 5)
struct error *builder__add_heading(struct builder *builder, struct annotation_lines *lines,
				   enum line_kind kind, const char *fmt, ...);

/* The two sources of lines. The listing of source alone comes first. */
struct error *builder__list_source(struct builder *builder);
struct error *builder__interleave(struct builder *builder, const struct annotation_copy *copy);
/* The line of the listing of source alone, or NULL. */
const struct annotation_line *builder__own_line(const struct builder *builder, const char *file,
						uint32_t line);

/* One file can have several spellings. Lines of a function's own file take its declaration's. */
static inline const char *path_in_function(const struct instance *function, const char *path)
{
	return same_source_file(path, function->decl_file) ? function->decl_file : path;
}

void variable_reader__delete(struct variable_reader *reader);
