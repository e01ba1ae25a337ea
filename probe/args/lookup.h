/* The variables that can be named at a place, and where each is just then. */
#pragma once

#include "dwarf/declaration.h"
#include "dwarf/location/evaluate.h"
#include "dwarf/variable.h"
#include "probe/args/check/vicinity.h"

struct lookup {
	const struct place *place;
	struct image *image;
	struct moment moment;
	struct variable_list visible;
	bool shows_plainly;	/* see struct finder_options */
	enum found_by found_by; /* of the last variable that the DWARF did not give */
	bool is_listed;		/* whether @visible has been filled */
	struct die_list scopes;
	struct hashmap settled;	  /* the loads that lookup__check_reads() has given */
	struct vicinity vicinity; /* made when it is first needed */
};

/* Expressions go in @arena. */
struct lookup lookup__at(const struct place *place, struct arena *arena);
void lookup__cleanup(struct lookup *lookup);

enum variable_set {
	SET_PARAMETERS,
	SET_LOCALS,  /* and parameters */
	SET_GLOBALS, /* and all of the above */
};

struct error *lookup__names(struct lookup *lookup, enum variable_set set, struct string_list *list);
struct error *lookup__is_local(struct lookup *lookup, const char *name, bool *ret);
/* See instance__enclosing(). Empty without DWARF. */
struct error *lookup__scopes(struct lookup *lookup, const struct die_list **ret);
/*
 * A variable of the function, or one that the binary defines. *ret has no name if there is none,
 * and its location is missing if it is out of scope. *@global is the DIE of a static one.
 */
struct error *lookup__find(struct lookup *lookup, const char *name, struct parameter *ret,
			   Dwarf_Die *global);
/* Says that nothing has that name, and what does. */
struct error *lookup__explain(struct lookup *lookup, const char *name);
/* Corrects what @value, which starts from the variable @name or from none, reads from memory. */
struct error *lookup__check_reads(struct lookup *lookup, const char *name, struct value *value);
