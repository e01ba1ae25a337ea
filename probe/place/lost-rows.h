/*
 * Where gcc removes a block that holds only statement rows, and the blocks on both sides have other
 * neighbours, it drops the statement rows. An inlined call then begins unmarked on that path.
 */
#pragma once

#include "probe/place/place.h"

/* The places of @list from @first on are the marked entries of one copy. Appends the others. */
struct error *lost_rows__add_entries(struct place_list *list, size_t first);

/* In these two, the places are those of one line, and there is at least one. */

/* Appends the unmarked entries of @callee, if the line is marked in the same block as its entry. */
struct error *lost_rows__add_with_call(struct place_list *list, size_t first,
				       struct instance *callee);
/* The same for the line's own copy, if the line has the address of its entry. */
struct error *lost_rows__add_first_line(struct place_list *list, size_t first);
