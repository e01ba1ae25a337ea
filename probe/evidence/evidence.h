/*
 * What the DWARF, the code and the source text say of where an event happens. All that dwprobe
 * knows of how compilers place and move code enters here, as routes for the solver and the checker.
 */
#pragma once

#include "probe/body/body.h"
#include "probe/outline/outline.h"
#include "probe/plan/grade.h"
#include "probe/route/route.h"

/* What tells where a statement runs. */
enum clarity {
	CLARITY_PLAIN,	 /* unoptimised code: every instruction stands where its line runs */
	CLARITY_ROWS,	 /* each statement has a row of its own, whatever became of its code */
	CLARITY_BLURRED, /* only calls, stores and branches have stayed in their place */
};

enum station_kind {
	STATION_START, /* control comes from outside the survey */
	STATION_END,
	STATION_EDGE,
	STATION_LANDING, /* a jump comes to an address, but not to its first rows */
	STATION_HEAD,
	STATION_TAIL,
	/* The rest have a position. */
	STATION_ENTRY,
	STATION_ROW,
	STATION_CALL,
	STATION_STORE,
	STATION_BRANCH,
	STATION_CODE, /* the first of some instructions of one line */
};

enum whose {
	WHOSE_UNKNOWN,
	WHOSE_OWN,
	WHOSE_INNER, /* of a call that was inlined into the copy */
	WHOSE_TWIN,  /* of another copy of the function */
	WHOSE_OUTER,
};

/* A point that control passes. */
struct station {
	enum station_kind kind;
	enum whose whose;
	const struct insn *insn; /* that runs next; for an edge, the first where it leads */
	uint32_t view;
	const struct edge *edge; /* one of the preds of that block */
	struct instance *owner;	 /* the copy, or a part of it that was inlined back */
	const struct instance *innermost;
	struct instance *callee; /* of an inner station: the copy that its owner calls */
	const char *file;
	struct position position; /* in the copy's own source */
	uint32_t statement;	  /* or NO_STATEMENT */
	bool is_firm;		  /* it runs just when its statement does */
	bool is_mistakable; /* its callee is inlined twice here, and gcc mixes up the rows of such
			     */
	bool is_adrift; /* the source does not show how control comes here: a throw, or a split-off
			   part */
	enum probing probing;
};

/* The stations of one copy, and those around it up to the first that are surely not its own. */
struct survey {
	struct body *body;
	struct instance *copy;
	enum clarity clarity;
	bool is_split;		  /* a call of it runs partly in another body */
	struct station *stations; /* those of one block are in a row */
	struct graph graph;
	struct outline *outline;      /* NULL without the source */
	struct span_of_block *blocks; /* by number */
	size_t nr_blocks;
	uint32_t *by_line; /* the own and inner stations */
	size_t nr_by_line;
	struct reading *reading;	 /* what the outline makes of the stations */
	struct loop_facts *loops;	 /* by statement, once one is studied */
	const struct doubt *entry_doubt; /* for whoever has placed the copy's entries */
};

/* It lives as long as the image. The body must be live. */
struct error *survey__of(struct body *body, struct instance *copy, struct survey **ret);
/*
 * That of the copy into which this one was inlined. *ret is NULL unless there is one, and it has an
 * outline.
 */
struct error *survey__of_caller(const struct survey *survey, struct survey **ret);
/* The own and inner stations on lines @first to @last, by line. */
size_t survey__on_lines(const struct survey *survey, uint32_t first, uint32_t last,
			const uint32_t **ret);
/* Appends the nodes at which a probe before @insn fires. Its values are those of @view. */
struct error *survey__find_instruction(const struct survey *survey, const struct insn *insn,
				       uint32_t view, struct node_list *nodes);
/*
 * The same for one on the edge from the branch or jump @from that is @taken, or from the
 * instruction before a join.
 */
struct error *survey__find_edge(const struct survey *survey, const struct insn *from, bool taken,
				struct node_list *nodes);
struct waypoint survey__waypoint(const struct survey *survey, uint32_t node);

/* An event: control comes to a line from another, or a call begins. */
struct event {
	struct route route;
	struct survey *survey;
	struct hashmap memo;

	/* By the code alone. */
	const char *file; /* NULL for an entry */
	uint32_t line;
	enum whose whose;
	bool takes_inner, takes_loose;

	/* By the source. */
	uint32_t first, last; /* its statements */
	bool is_cut_out;      /* in blurred code: they do not stand for the others of their run */
};

/*
 * These fill a zeroed event. With WHOSE_UNKNOWN the line is that of rows whose copy the DWARF has
 * lost.
 */
struct error *event__of_line(struct event *event, struct survey *survey, const char *file,
			     uint32_t line, enum whose whose);
struct error *event__of_entry(struct event *event, struct survey *survey);
/* The survey must have an outline. */
struct error *event__of_statements(struct event *event, struct survey *survey, uint32_t first,
				   uint32_t last, bool is_cut_out);
void event__cleanup(struct event *event);

bool event__includes(const struct event *event, uint32_t node);
/* Adds what no path shows, for an event by the source: merged code, and loops that were changed. */
struct error *event__doubt_source(struct event *event, struct doubt *doubt);
/* The same by the code alone, for probes at @nodes. */
struct error *event__doubt_code(struct event *event, const struct node_list *nodes,
				struct doubt *doubt);
/* Appends the variables that statements without code may set just before or after the event. */
struct error *event__find_unsettled(struct event *event, bool with_later,
				    struct string_list *names);
/* Whether anything shows that it may run. */
bool survey__has_sign_with(const struct survey *survey, uint32_t statement);
/* Whether a call could get to the statement, and past it, without leaving code that must stay. */
struct error *survey__is_near_entry(struct survey *survey, uint32_t statement, bool *ret);
