/* What companions recorded as calls began, for a backend that cannot keep it in the kernel. */
#pragma once

#include "lib/hashmap.h"
#include "trace/layout/layout.h"

/* A zeroed one is ready. */
struct entry_values {
	struct hashmap calls;
	uint64_t lost_until; /* a companion's hit up to this time may be missing */
};

/* Whether any site of @probe has a use for @companion that needs no read in the kernel. */
bool companion__is_needed(const struct plan_probe *probe, const struct plan_site *companion);
/* Gives a companion its captures: the frame, and then all that the others take from the entry. */
struct error *traced_site__plan_entry_captures(struct traced_site *site, struct arena *arena);

struct error *entry_values__save(struct entry_values *values, const struct traced_site *companion,
				 const struct hit *hit, const struct hit_value *results);
/* @operand as it was when the call in @frame began. */
enum unavailable entry_values__get(const struct entry_values *values, const struct hit *hit,
				   uint64_t frame, const struct expr *operand, uint64_t *ret);
void entry_values__cleanup(struct entry_values *values);
