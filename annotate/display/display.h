/* An annotation as rows of styled text: what the text display prints, and the browser scrolls. */
#pragma once

#include "annotate/annotation.h"
#include "annotate/display/styled.h"

enum column_kind {
	COLUMN_NATURAL, /* percentages of samples; numbers of hits and executions */
	COLUMN_PERCENT,
	COLUMN_PERIOD,
	COLUMN_SAMPLES,
};

enum offset_level {
	OFFSETS_ALL,
	OFFSETS_TARGETS, /* only where a jump lands */
	OFFSETS_CALLS,	 /* there, and on calls */
	NR_OFFSET_LEVELS,
};

#define MAX_LANES 6

struct display_options {
	bool source_alone;
	bool hide_source;
	bool hide_line_numbers;
	bool hide_arrows;
	bool hide_variables;
	bool addresses;
	bool raw;	    /* operands as decoded, without names */
	bool bytes;	    /* the machine code */
	bool locations;	    /* the file, line and inline chain of each instruction */
	bool hot_locations; /* the same, for hot instructions only */
	bool jump_counts;   /* how many jumps land on each instruction */
	bool full_paths;
	bool ascii;
	enum offset_level offsets;
	enum column_kind column;
	enum percent_type percent_type;
};

struct row {
	struct annotation_line *line;
	const struct annotation_site *site; /* if set, the row shows this site of the line */
	/* The instruction above whose variables were last shown, in the same frame. */
	const struct disasm_line *earlier;
	enum refusal refusal;	  /* of the line, unless it is padding or a caller's instruction */
	bool repeats_refusal;	  /* of the instruction above */
	uint8_t lanes[MAX_LANES]; /* the innermost first */
};

struct display {
	struct annotation *annotation;
	struct display_options options;
	VEC(struct row) rows;
	struct hashmap row_of; /* by line */
	unsigned int nr_lanes;
	int address_width, offset_width, number_width, bytes_width;
	/* The browser draws the arrow of one line, which may be NULL, in place of all of them. */
	bool only_chosen_jump;
	const struct annotation_line *chosen_jump;
};

/* Fills a display that has its annotation and options, or does so again after they have changed. */
struct error *display__arrange(struct display *display);
/* Also serves SCOPED(display). */
void display__cleanup(struct display *display);
/* The row of @line, or NULL if it is hidden. */
struct row *display__find(const struct display *display, const struct annotation_line *line);

/* These replace @out. The header names the columns of counts, and is empty if there are none. */
void display__draw_header(const struct display *display, struct styled *out);
struct error *display__draw(const struct display *display, const struct row *row,
			    struct styled *out);

/* "inner file.h:3 < outer file.c:10" */
void display__draw_location(const struct display *display, const struct annotation_line *line,
			    enum style style, struct styled *out);
/* What the numbers of an event are: "cycles: 120 of 500 samples, in percent (local-period)". */
void display__draw_event(const struct display *display, size_t index, struct styled *out);

/* annotation__heat(), in the percentages that the display shows. */
double display__heat(const struct display *display, const struct annotation_line *line);
/* Appends the lines of @lines of this kind that have any count, the hottest first. */
struct error *display__rank(const struct display *display, const struct annotation_lines *lines,
			    enum line_kind kind, struct annotation_lines *ranked);

#define WARM_PERCENT 0.5
#define HOT_PERCENT 5.0

/* "local-period" and so on; ends with NULL. */
extern const char *const percent_type_names[];
