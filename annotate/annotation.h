/*
 * A function's source and instructions, with probes, variables and counts on them. Every display is
 * drawn from this. Build one, add events and counts, then call annotation__calc_percent().
 * All text is raw: whoever shows it must escape it.
 */
#pragma once

#include "arch/arch.h"
#include "lib/hashmap.h"
#include "probe/finder.h"

/* Counts */

enum count_kind {
	COUNT_SAMPLES,	  /* from perf.data */
	COUNT_HITS,	  /* of probes, on the instructions that carry them */
	COUNT_EXECUTIONS, /* an instruction without an entry has an unknown count */
};

struct hist_entry {
	uint64_t samples;
	uint64_t period;
};

static inline void hist_entry__add(struct hist_entry *entry, struct hist_entry amount)
{
	entry->samples += amount.samples;
	entry->period += amount.period;
}

struct annotation_event {
	const char *name;
	enum count_kind kind;
	enum grade grade;	  /* what holds for all of its counts */
	unsigned int group;	  /* events that were recorded as one group share a number */
	struct hist_entry local;  /* the sum over this annotation; annotation__count() keeps it */
	struct hist_entry global; /* over the whole recording; whoever adds the event sets it */
};

enum percent_type {
	PERCENT_LOCAL_PERIOD,
	PERCENT_GLOBAL_PERIOD,
	PERCENT_LOCAL_HITS,
	PERCENT_GLOBAL_HITS,
	NR_PERCENT_TYPES,
};

/* One event's part in one line. */
struct line_count {
	struct hist_entry sum;
	double percent[NR_PERCENT_TYPES];
	enum grade grade;
	bool is_known; /* false for a line without code, and for a block that nothing counted */
};

/* Lines */

/* A function's copy, or a call that was inlined into it. One frame has one address in memory. */
struct annotation_frame {
	const char *function;
	const struct annotation_frame *caller; /* NULL for the function that has the symbol */
	const char *call_file;		       /* NULL if unknown */
	uint32_t call_line;
	unsigned int depth; /* the number of callers */
};

enum line_kind {
	LINE_HEADING, /* starts a copy, a cold part or a file */
	LINE_GAP,     /* stands for instructions that belong to no copy */
	LINE_SOURCE,
	LINE_INSN, /* part of a disasm_line */
};

struct annotation_line {
	enum line_kind kind;
	int64_t offset;	  /* from annotation.start; -1 unless it is an instruction */
	const char *text; /* never NULL; "" for source that was not found */
	const char *file; /* NULL if unknown */
	uint32_t line;	  /* 0 if unknown */
	const struct annotation_frame *frame; /* whose source that is; NULL without DWARF */
	const struct annotation_copy *copy;   /* NULL in the listing of source alone */
	const char *spec;		      /* that probes this line or instruction, or NULL */
	enum refusal refusal;		      /* if it has code but no spec, why */
	struct doubt doubt;		      /* of the hits of that spec, and of its executions */

	size_t nr_sites; /* that the spec of a line of source alone has */

	/* Among instructions: the line of source alone that it is, or whose code it starts. */
	const struct annotation_line *source;
	bool is_own;	/* it is that line, and has its spec */
	bool is_repeat; /* source that is shown again, for instructions that were moved from it */
	size_t row;	/* of a line of source alone, its index there */

	/* The instructions whose counts it sums. For an instruction, itself. */
	struct disasm_line **insns;
	size_t nr_insns;
	/* Where control enters a line of the function itself. */
	const struct place *entries;
	size_t nr_entries;

	struct line_count *counts; /* one for each event, after annotation__calc_percent() */
};

struct annotation_lines {
	VEC_FIELDS(struct annotation_line *);
};

struct annotation_variable {
	const char *name;
	const char *type;	      /* NULL if unknown */
	const char *location;	      /* "%di", "[%sp+8] or %bx"; NULL if no site can read it */
	size_t nr_lacking;	      /* the sites that cannot */
	enum unavailable unavailable; /* at the first of those */
};

struct annotation_variables {
	const struct annotation_variable *items;
	size_t len;
	size_t nr_sites;
};

/* A site of a probe that was given or is installed. */
struct annotation_site {
	const char *event;    /* "probe:vfs_read" */
	const char *fetches;  /* "count=%dx:u64 pos=<optimized-out>"; may be "" */
	enum refusal refusal; /* of a skipped site */
	struct doubt doubt;   /* of its probe */
	bool is_installed;
	const struct annotation_line *source; /* its line in the listing of source alone, or NULL */
	struct annotation_site *next;	      /* on the same instruction */
};

#define CYCLES_HISTORY 8

/* What branch stacks say of the code that ends at an instruction. */
struct branch_stats {
	/* The longest run of straight code that was seen to end here. */
	struct elf_addr start;
	uint64_t nr_timed; /* how many runs the cycles come from */
	uint64_t cycles, min_cycles, max_cycles;
	uint32_t history[CYCLES_HISTORY]; /* the first MIN(nr_timed, CYCLES_HISTORY) are set */
	/* How often the branch was reached, taken, and taken as predicted. */
	uint64_t reached, taken, predicted;
	uint64_t mispredicted; /* a CPU that tells neither leaves this and @predicted 0 */
};

struct disasm_line {
	struct annotation_line line;
	struct insn insn;	   /* insn.block numbers the basic blocks of one body */
	struct bytes bytes;	   /* the machine code */
	const char *symbol;	   /* that covers it, such as "f" or "f.cold"; may be NULL */
	uint64_t symbol_offset;	   /* without a symbol, from the start of its part */
	struct instance *instance; /* the innermost that holds it; NULL without DWARF */
	bool starts_block;
	bool leaves; /* returns, also through a thunk */
	bool is_padding;
	bool is_context; /* a caller's instruction, shown beside an inlined copy; never counted */

	/* As decoded; line.text has names in place of addresses. */
	const char *mnemonic, *operands;
	const char *target_name;  /* "kfree", "f+28", "puts@plt"; NULL if it goes nowhere known */
	struct elf_addr callee;	  /* a function of this binary that it calls or jumps to, or 0 */
	struct disasm_line *jump; /* where a direct jump or branch lands, if that is in this copy */
	unsigned int nr_jumps_here; /* jump tables and patched jumps included */

	struct annotation_site *sites;

	struct branch_stats *branch; /* NULL without branch data; lives in the annotation's arena */
	double ipc;		     /* 0 where branch data gives none */
};

/* A body, a clone or an inlined copy. */
struct annotation_copy {
	const char *symbol;		      /* of the body that it is, or that holds it */
	const struct annotation_frame *frame; /* NULL without DWARF */
	bool is_inlined;
	struct elf_addr entry;
	struct disasm_line *insns; /* the part with the entry first, then by address */
	size_t nr_insns;
	struct body *body;	   /* its flow graph is body->code */
	struct instance *instance; /* NULL without DWARF */
};

struct annotation {
	const char *function;
	struct dso *dso;
	struct elf_addr start; /* the lowest address shown */
	const char *file;      /* where it is declared; NULL without DWARF */
	uint32_t line;
	/* What the spec of a line needs beside it, to mean only the copies that are shown. */
	const char *in_caller;
	bool no_inlines;
	struct string_list notes; /* what the user should know, such as why there is no source */

	struct annotation_copy *copies;
	size_t nr_copies;
	struct annotation_lines mixed;	/* instructions, with their source interleaved */
	struct annotation_lines source; /* the function's own source; empty without DWARF */

	VEC(struct annotation_site *) sites;
	VEC(struct annotation_event) events;
	struct hashmap hist;	  /* a count for each event and offset that has one */
	struct hashmap line_hist; /* the same, for each event and line of source alone */
	struct {
		bool present;
		double average_ipc;
		double coverage; /* the percentage of instructions that have an IPC */
	} branches;

	size_t nr_counts; /* how many each line has */
	struct variable_reader *variable_reader;
	struct hashmap by_addr;		/* the disasm_lines that count */
	struct hashmap context_by_addr; /* the others */
	struct arena arena;
};

struct annotation_options {
	const struct probe_spec *spec; /* a function, or an address for the body around that */
	struct dso *dso;	       /* where to look; NULL for all of the finder's target */
	const char *in_caller;
	bool no_inlines;
	bool no_demangle;
	enum asm_syntax syntax;
};

/* The finder must outlive the annotation. */
struct error *annotation__new(struct finder *finder, const struct annotation_options *options,
			      struct annotation **ret);
void annotation__delete(struct annotation *annotation);
DEFINE_SCOPED(annotation)

/* The instruction that starts at @addr, or NULL if it is none of the function's. */
struct disasm_line *annotation__insn_at(const struct annotation *annotation, struct elf_addr addr);
/* The instruction that covers @addr, even a caller's that is shown beside an inlined copy. */
struct disasm_line *annotation__shown_at(const struct annotation *annotation, struct elf_addr addr);
/* The line of source alone that @frame names, or NULL. */
const struct annotation_line *annotation__source_at(const struct annotation *annotation,
						    const struct source_frame *frame);
PRINTF(2, 3) struct error *annotation__note(struct annotation *annotation, const char *fmt, ...);

/* What the spec of @line can read, over all of its sites. */
struct error *annotation__spec_variables(struct annotation *annotation,
					 const struct annotation_line *line,
					 struct annotation_variables *ret);
/* Where the variables are just before the instruction @line runs. */
struct error *annotation__variables_at(struct annotation *annotation,
				       const struct annotation_line *line,
				       struct annotation_variables *ret);

/* Events are numbered from 0, in the order of these calls. The name is copied. */
struct error *annotation__add_event(struct annotation *annotation, struct annotation_event event);
/* Adds to the count of the instruction that covers @addr. Other addresses are ignored. */
struct error *annotation__count(struct annotation *annotation, size_t event, struct elf_addr addr,
				struct hist_entry amount);
/*
 * Adds to a line of source alone. Only samples are summed from its instructions: a probe on a line
 * may stand on another line's instruction, and five instructions do not make it run five times.
 */
struct error *annotation__count_line(struct annotation *annotation, size_t event,
				     const struct annotation_line *line, uint64_t amount);
/* Forgets an event's counts. */
void annotation__reset_counts(struct annotation *annotation, size_t event);
/* Sets every line's counts from the histograms. Call it again whenever they have changed. */
struct error *annotation__calc_percent(struct annotation *annotation);
/* The highest percentage that @line has in any event. */
double annotation__heat(const struct annotation *annotation, const struct annotation_line *line,
			enum percent_type type);
/* Appends how much was counted: "120 of 500 samples". */
void annotation_event__describe(const struct annotation_event *event, struct strbuf *out);

/* Appends "at 1 of 2 sites; optimized-out elsewhere", if only some sites can read it. */
void annotation_variable__describe_lack(const struct annotation_variable *variable, size_t nr_sites,
					struct strbuf *out);

/* Whether its spec names a line, and not one instruction. */
static inline bool annotation_line__has_line_spec(const struct annotation_line *line)
{
	return line->spec && (!line->copy || line->is_own);
}

/* NULL unless @line is an instruction. */
static inline struct disasm_line *annotation_line__insn(const struct annotation_line *line)
{
	return line->kind == LINE_INSN ? line->insns[0] : NULL;
}

/* Whether it is, or has, code of the function that could run. */
static inline bool annotation_line__has_code(const struct annotation_line *line)
{
	const struct disasm_line *insn = annotation_line__insn(line);

	return insn ? !insn->is_context && !insn->is_padding : line->nr_insns || line->nr_entries;
}
