/* Reading single DIEs, and the one walker for searches below one. */
#pragma once

#include <dwarf.h>
#include <elfutils/libdw.h>

#include "lib/address.h"

/* Deeper nesting, or a longer chain of references, counts as corrupt. */
#define DIE_MAX_DEPTH 512

enum die_step {
	DIE_MATCH,   /* found: stop here */
	DIE_DESCEND, /* its children only */
	DIE_SKIP,    /* its siblings only */
	DIE_ENTER,   /* its children, then its siblings */
};

typedef enum die_step die_matcher(Dwarf_Die *die, void *data);

/* Offers the DIEs below @root to @match, in file order. @ret and @found may be NULL. */
struct error *die_find_child(Dwarf_Die *root, die_matcher *match, void *data, Dwarf_Die *ret,
			     bool *found);

/* Calls @visit on each direct child, until it fails. */
typedef struct error *die_visitor(Dwarf_Die *die, void *data);
struct error *die_each_child(Dwarf_Die *parent, die_visitor *visit, void *data);

/* The DIE whose children include @die. False if that is the unit's root. */
bool die_find_parent(Dwarf_Die *die, Dwarf_Die *ret);

/* ERR_CORRUPT, with what libdw last complained of. */
RETURNS_ERROR struct error *die_corrupt(Dwarf_Die *die, const char *what);

static inline bool die_equal(const Dwarf_Die *a, const Dwarf_Die *b)
{
	return a->addr == b->addr;
}

/* NULL if @attribute is, or holds no string. Unlike libdw's, the result surely has an end. */
const char *attribute__string(Dwarf_Attribute *attribute);

/* These also look in the abstract origin and the specification. */
const char *die_name(Dwarf_Die *die);
const char *die_linkage_name(Dwarf_Die *die);
bool die_is_named(Dwarf_Die *die, const char *name);
bool die_flag(Dwarf_Die *die, unsigned int attribute);
uint64_t die_number(Dwarf_Die *die, unsigned int attribute, uint64_t fallback);
bool die_reference(Dwarf_Die *die, unsigned int attribute, Dwarf_Die *ret);

/* The type of @owner. Its address is NULL for void. */
static inline Dwarf_Die die_type(Dwarf_Die *owner)
{
	Dwarf_Die type;

	return die_reference(owner, DW_AT_type, &type) ? type : (Dwarf_Die){};
}

/* Only DW_FORM_sdata is signed: gcc stores 200 in one byte, whatever the type. */
bool attribute__constant(Dwarf_Attribute *attribute, uint64_t *ret);

/* The end of the chain of abstract origins; @die itself if it has none. */
Dwarf_Die die_origin(Dwarf_Die *die);
/* Appends the ranges in the order listed, empty ones included. */
struct error *die_ranges(Dwarf_Die *die, struct range_list *list);
