/* Puts the hits of a path plan together into calls, frame by frame. */
#pragma once

#include "trace/calls/call-path.h"

struct call_sink {
	struct error *(*call)(void *data, struct call_path *call); /* takes it over */
	void *data;
};

struct follower;

/* After block_plan__bind(). A call goes to the sink when it ends, so inner ones come first. */
struct error *follower__new(const struct path_plan *paths, struct call_sink sink,
			    struct follower **ret);
void follower__delete(struct follower *follower);
DEFINE_SCOPED(follower)

struct error *follower__add(struct follower *follower, const struct hit *hit);
/* Ends every call that is under way with a gap: GAP_LOST, or GAP_NO_END when tracing stops. */
struct error *follower__end_all(struct follower *follower, enum gap_reason reason);
