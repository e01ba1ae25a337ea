/*
 * How an object is shown, where its members would say little: a string as its text, an Option as
 * the variant that is active. value/lang/ reduces the types of every language to these few kinds,
 * and a plan stores them, so nothing after it knows a language.
 *
 * A view may lead through a pointer. What a probe reads there follows the object's own bytes, at
 * places that the type alone decides:
 *
 *	struct { int id; std::vector<std::string> names; }
 *
 *	| id, names | fault?  32 strings | fault?  text of the first | fault?  of the second | ...
 *	  the object   the block of names   a block for each element
 *
 * Whoever reads and whoever prints walk the same type, and take lengths and tags from the bytes
 * that were recorded. So the parts of a value agree, even while the program changes it.
 */
#pragma once

#include "value/type.h"

enum view_kind {
	VIEW_ONE,      /* it stands for one object: what a Box points at, or an atomic holds */
	VIEW_SEQUENCE, /* or for several */
	VIEW_TEXT,
	VIEW_COUNT, /* only its length is known, which is the one object */
	VIEW_TUPLE, /* its members have no names */
	VIEW_CHOICE,
	VIEW_DYNAMIC, /* a choice by the address of a description of the type */
};

/* A number among an object's own bytes. There is none if @bits is 0. */
struct field {
	uint64_t bit_offset;
	uint32_t bits;
};

struct alternative {
	const char *name;  /* NULL if what it holds is all that is shown */
	struct type *type; /* which lies over the whole object; NULL if it holds nothing */
	uint64_t tag;
	bool is_default; /* for every tag that no other has */
};

struct view {
	enum view_kind kind;
	/* The object or the element. For VIEW_DYNAMIC, an enum that names the other tags. */
	struct type *inner;
	/* They lie @offset bytes past where this points, or else into the object itself. */
	struct field pointer;
	uint64_t offset;
	bool is_smart_pointer; /* the members of @inner hide its own */
	bool is_borrowed;      /* @inner is no part of its value */

	struct field length; /* if there is none, it is @fixed_length */
	bool length_is_end;  /* it points past the last element */
	uint64_t fixed_length;

	/* For VIEW_DYNAMIC, the tag is @offset bytes past where this points, unless that is 0. */
	struct field tag;
	struct alternative *alternatives;
	size_t nr_alternatives;

	uint32_t capacity; /* in a plan, how many objects a probe reads through @pointer */
};

/* A block starts with a word: not 0 if it could not be read. For VIEW_DYNAMIC, the tag follows. */
#define BLOCK_HEADER_SIZE 8
#define MAX_FOLLOWED_SIZE 16384
#define MAX_FOLLOWED_READS 192

/* In bytes: its header and the objects, but not the blocks that those lead to. 0 if it has none. */
uint64_t view__block_size(const struct view *view);
/* NULL if no alternative has @tag. */
const struct alternative *view__choose(const struct view *view, uint64_t tag);
/* Whether an earlier one is read as @alternative is, which must hold something. */
bool view__repeats_pattern(const struct view *view, const struct alternative *alternative);
/* Sets type->followed from that of its parts. The sizes saturate past their bounds. */
void type__measure(struct type *type);

static inline bool view__has_length(const struct view *view)
{
	return view->kind == VIEW_SEQUENCE || view->kind == VIEW_TEXT;
}

static inline bool view__is_choice(const struct view *view)
{
	return view->kind == VIEW_CHOICE || view->kind == VIEW_DYNAMIC;
}

static inline bool type__has_view(const struct type *type, enum view_kind kind)
{
	return type->view && type->view->kind == kind;
}

/* Where the first block starts, after an object of @size bytes. */
static inline uint64_t first_block(uint64_t size)
{
	return roundup(size, sizeof(uint64_t));
}
