/* The variables that can be named at a place, and where each is just then. */
#pragma once

#include "dwarf/location/evaluate.h"
#include "dwarf/variable.h"
#include "probe/args/check/vicinity.h"

struct lookup {
	const struct place *place;
	struct image *image;
	struct moment moment;
	struct variable_list visible;
	bool is_listed;		  /* whether @visible has been filled */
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
/* ERR_NO_VARIABLE if nothing has that name. One that is out of scope has its location missing. */
struct error *lookup__find(struct lookup *lookup, const char *name, struct parameter *ret);
/* Corrects what @value, which starts from the variable @name or from none, reads from memory. */
struct error *lookup__check_reads(struct lookup *lookup, const char *name, struct value *value);
