/* What the languages share. */
#pragma once

#include "value/lang/lang.h"

#define WORD_BITS 64

/* parts.c. Each starts from an object and gives a part of it, with no type if there is none. */
struct part {
	struct type *type;
	uint64_t bit_offset;
	uint32_t bit_size;
};

/*
 * @paths are member names joined by dots, and several of those with blanks between them. The first
 * that leads somewhere counts. Bases are searched too, the nearest first.
 */
struct error *part__find(struct part from, const char *paths, struct part *ret);
struct error *type__part(struct type *type, const char *paths, struct part *ret);
/* The only pointer that @from holds, however deeply it is wrapped. */
struct error *part__only_pointer(struct part from, struct part *ret);
/* No bits unless it is an integer, or a pointer. */
struct field part__integer(struct part part);
struct field part__pointer(struct part part);

/* Whether its own name is @name, with or without template arguments. */
bool type__is_called(const struct type *type, const char *name);
/* Whether the outermost namespace around it is one of @names, which have blanks between them. */
bool type__is_from(struct type *type, const char *names);
struct error *type__set_view(struct type *type, struct view view, struct arena *arena);
/* A type of @like's size that has only @view. */
struct error *type__of_view(const struct type *like, struct view view, struct arena *arena,
			    struct type **ret);

/* By the version that follows @word in @producer. False if there is none. */
bool producer__is_at_least(const char *producer, const char *word, long major, long minor);

static inline struct view part__view(struct part part)
{
	return (struct view){ VIEW_ONE, part.type, .offset = part.bit_offset / 8 };
}

/* c.c */
struct error *c__locate_result(const struct signature *signature, size_t index, struct arena *arena,
			       struct location *ret);
struct error *c__locate_parameter(const struct signature *signature, size_t index,
				  struct arena *arena, struct location *ret);
struct error *result__in_memory(const struct signature *signature, struct arena *arena,
				struct location *ret);
/* A word goes in the next register for results, unless @in_vector says otherwise. */
struct error *result__in_words(const struct arch *arch, uint64_t size, const bool *in_vector,
			       struct arena *arena, struct location *ret);

struct piece_list {
	VEC_FIELDS(struct location_piece);
	uint64_t bits;
};

/* Puts @piece at @bit_offset, which lies past those before it. */
struct error *piece_list__put(struct piece_list *list, uint64_t bit_offset,
			      struct location_piece piece);
struct error *piece_list__finish(const struct piece_list *list, struct arena *arena,
				 struct location *ret);

/* rust-abi.c, go-abi.c */
struct error *rust__locate_result(const struct signature *signature, size_t index,
				  struct arena *arena, struct location *ret);
struct error *go__locate_result(const struct signature *signature, size_t index,
				struct arena *arena, struct location *ret);
struct error *go__locate_parameter(const struct signature *signature, size_t index,
				   struct arena *arena, struct location *ret);
struct error *go__mend_location(struct location *location, struct type *type, struct arena *arena);
