/* One binary, with what the finder has learnt about it so far. */
#pragma once

#include "dwarf/btf/btf.h"
#include "dwarf/location/frame.h"
#include "dwarf/type.h"

#define MAX_IMAGE_TWINS 7

struct body;

struct image {
	struct dso *dso;
	struct debuginfo *debuginfo; /* NULL if there are only symbols */
	struct error *no_dwarf;	     /* then, why */
	struct btf_info *btf;	     /* see image__btf() */
	struct image *kernel;	     /* see image__kernel() */
	bool has_tried_btf;
	struct hashmap far_names; /* what a search of all units gave; see probe/args/globals.c */
	struct frames frames;
	struct type_table types;
	struct type *goroutine;		 /* once it has been looked for */
	struct hashmap described_bodies; /* by DIE */
	struct hashmap bare_bodies;	 /* by entry */
	struct hashmap texts;		 /* see source_file__text() */
	/*
	 * Twins that share nothing with it, so that each thread can work in one. See
	 * probe/place/spread.h.
	 */
	struct image *twins[MAX_IMAGE_TWINS];
	struct target *own_target; /* of a twin */
	struct body *last_bare;	   /* often around the next address too */
	struct arena arena;
};

struct body_list {
	VEC_FIELDS(struct body *);
};

struct error *image__new(struct dso *dso, struct image **ret);
/* The same, without a look for DWARF. */
struct error *image__new_bare(struct dso *dso, struct image **ret);
/* The original must have a debuginfo, and is only read. */
struct error *image__new_twin(const struct image *original, struct image **ret);
void image__delete(struct image *image);
DEFINE_SCOPED(image)

/* If there is no DWARF, an error that says that @what needs it, and how to get it. */
struct error *image__need_dwarf(const struct image *image, const char *what);

/* *ret is NULL if there is none. */
struct error *image__btf(struct image *image, struct btf_info **ret);
/* That of a module's kernel. Any other is its own. */
struct error *image__kernel(struct image *image, struct image **ret);

/* Whether there are only kallsyms' names, and no code. A body is then just its entry. */
bool image__is_unread(const struct image *image);

struct error *image__body_of(struct image *image, Dwarf_Die *subprogram, struct body **ret);
/* The function around @addr, with or without DWARF. ERR_NOT_FOUND if there is none. */
struct error *image__body_at(struct image *image, struct elf_addr addr, struct body **ret);
