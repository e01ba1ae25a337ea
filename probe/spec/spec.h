/* What the user asked for, parsed but not yet looked up. */
#pragma once

#include "lib/strbuf.h"
#include "value/c/evaluate.h"

enum point_kind {
	POINT_FUNCTION,	     /* FUNC[@SRC] */
	POINT_FUNCTION_LINE, /* FUNC[@SRC]:N, counted from the declaration */
	POINT_FILE_LINE,     /* SRC:N */
	POINT_LABEL,	     /* FUNC[@SRC]:label */
	POINT_PATTERN,	     /* FUNC[@SRC];PAT or SRC;PAT */
	POINT_OFFSET,	     /* FUNC[@SRC]+OFF */
	POINT_ADDRESS,	     /* 0xADDR */
	POINT_MARKER,	     /* %[sdt_PROVIDER:]NAME */
};

/* Escapes are removed, except from the pattern. Parts that were not given are NULL or 0. */
struct probe_point {
	enum point_kind kind;
	const char *function; /* may be a glob, qualified, end in "(PARAMETERS)" or in "@VERSION" */
	const char *file;
	uint32_t line;
	const char *label;
	const char *pattern;
	uint64_t offset; /* POINT_OFFSET */
	uint64_t size;	 /* of the symbol, from the kernel's "FUNC+OFFSET/SIZE [MODULE]" */
	const char *module;
	uint64_t address;
	const char *provider, *marker;
	bool at_return;
	uint32_t up; /* of an offset or address: so many inlined calls outwards from its code */
	struct span span, function_span, file_span;
	struct span detail_span; /* the line, label, pattern or offset */
};

/* A fetch in the kernel's own syntax. */
struct raw_fetch {
	enum raw_kind {
		RAW_REGISTER,	   /* %name */
		RAW_SYMBOL,	   /* @name, with number as its offset */
		RAW_ADDRESS,	   /* @number */
		RAW_FILE_OFFSET,   /* @+number */
		RAW_STACK_POINTER, /* $stack */
		RAW_STACK_SLOT,	   /* $stack<number> */
		RAW_ARGUMENT,	   /* $arg<number> */
		RAW_RETVAL,
		RAW_COMM,
		RAW_IMMEDIATE, /* \number */
		RAW_TEXT,      /* \"name" */
		RAW_LOAD,      /* +number(inner), or +unumber(inner) */
	} kind;
	const char *name;
	int64_t number;
	bool user;
	const struct raw_fetch *inner;
};

/* Fails unless @text is one such fetch, with no name or type. */
struct error *raw_fetch__parse(struct arena *arena, const char *text, const struct raw_fetch **ret);
bool raw_fetch__is_valid(const char *text);

enum arg_kind {
	ARG_EXPRESSION,
	ARG_PARAMS,
	ARG_VARS,
	ARG_RAW,
};

struct spec_arg {
	enum arg_kind kind;
	const char *name; /* as given, or perf's default; NULL for $params and $vars */
	bool name_given;
	bool is_tested;	  /* it comes from an option, and not from the spec */
	const char *text; /* between the name and the type, as typed */
	const struct syntax *syntax;
	const struct raw_fetch *raw;
	struct showing showing;
	struct {
		uint8_t width, offset; /* bW@O/SIZE; width 0 for any other type */
	} bitfield;
	struct span span;
};

/*
 * One value by itself, which may have blanks. @text must last. @position is for its default name.
 */
struct error *spec_arg__parse(struct arena *arena, const char *text, size_t position,
			      struct spec_arg *ret);
bool spec_arg__uses_retval(const struct spec_arg *arg);
/* Whether it is only this name, such as "$retval". */
bool spec_arg__is(const struct spec_arg *arg, const char *name);

struct probe_spec {
	const char *text;
	const char *group, *event; /* NULL unless given */
	struct probe_point point;
	const struct spec_arg *args;
	size_t nr_args;
	struct arena arena;
};

#define SPEC_MAX_LEN 65536
/* What some editors put before the first spec of a file. */
#define SPEC_BYTE_ORDER_MARK "\xef\xbb\xbf"

/* ERR_SPEC comes with a caret. */
struct error *probe_spec__parse(const char *text, struct probe_spec **ret);
void probe_spec__delete(struct probe_spec *spec);
DEFINE_SCOPED(probe_spec)

/* Gives a spec that names no value the one value $vars. */
void probe_spec__default_to_variables(struct probe_spec *spec);

/* Appends text that parses to the same spec. */
void probe_spec__print(const struct probe_spec *spec, struct strbuf *out);
/* Appends a function's name, with escapes only if a spec needs them. */
void probe_spec__print_function(const char *name, struct strbuf *out);

/* FUNC[@SRC][:N[+COUNT|-M]] or SRC[:N[+COUNT|-M]]. With a function, lines count from its start. */
struct line_range {
	const char *text;
	const char *function, *file;
	uint32_t first, last; /* inclusive; 0 and UINT32_MAX where not given */
	struct span function_span, file_span;
};

struct error *line_range__parse(struct arena *arena, const char *text, struct line_range *ret);

/* Whether a source line matches a lazy pattern. Blanks count in neither. */
bool lazy_pattern__matches(const char *pattern, const char *line);
bool lazy_pattern__is_empty(const char *pattern);
