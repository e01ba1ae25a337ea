/*
 * libdwprobe: which address to probe for a function or source line, and where each variable is
 * there. See libdwprobe(3).
 *
 * The library never prints, exits or places a probe. A function that can fail returns an error,
 * which the caller frees, or NULL; its results are set only on success. One thread at a time may
 * use a target. A plan or a listing never changes, and outlives its target. Every site, expression,
 * type and string belongs to its plan or listing.
 *
 * Structures only grow at the end, and each is passed with its size, so a program keeps working
 * with later versions. Enums may gain values: treat one that you do not know as unusable.
 *
 * SPDX-License-Identifier: MIT
 */
#ifndef DWPROBE_H
#define DWPROBE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define DWPROBE_VERSION "0.2.0"

#pragma GCC visibility push(default)

struct dwprobe_error;
struct dwprobe_target;
struct dwprobe_plan;
struct dwprobe_site;
struct dwprobe_expr;
struct dwprobe_type;
struct dwprobe_listing;

/* That of the library in use. */
const char *dwprobe_version(void);

/* Errors */

enum dwprobe_error_kind {
	DWPROBE_ERROR_OTHER = 0,
	DWPROBE_ERROR_NO_MEMORY = 1,
	DWPROBE_ERROR_INVALID = 2,     /* a bad option or spec */
	DWPROBE_ERROR_NOT_FOUND = 3,   /* no such file, function, line, variable or member */
	DWPROBE_ERROR_UNAVAILABLE = 4, /* the value exists in the source, but cannot be read */
	DWPROBE_ERROR_REFUSED = 5,     /* the code exists, but cannot be probed */
	DWPROBE_ERROR_NO_DEBUGINFO = 6,
	DWPROBE_ERROR_BAD_FILE = 7, /* damaged, or from another build */
	DWPROBE_ERROR_UNSUPPORTED = 8
};

enum dwprobe_error_kind dwprobe_error_get_kind(const struct dwprobe_error *error);
/* One line. It can quote names from the binary, unescaped. */
const char *dwprobe_error_get_message(const struct dwprobe_error *error);
/* What to try, one piece of advice a line; or NULL. */
const char *dwprobe_error_get_hint(const struct dwprobe_error *error);
/* Every _free function accepts NULL. */
void dwprobe_error_free(struct dwprobe_error *error);

/* Targets */

#define DWPROBE_TARGET_NO_CACHE 0x1u

/* Zero what you do not set. With nothing set, the target is the running kernel. */
struct dwprobe_target_opts {
	size_t sz;		/* sizeof(struct dwprobe_target_opts) */
	const char *exec;	/* -x: a program or library */
	const char *vmlinux;	/* -k */
	const char *module;	/* -m */
	const char *source_dir; /* -s */
	const char *symfs;	/* --symfs */
	const char *prefix_map; /* --prefix-map */
	int32_t pid;		/* -p */
	uint32_t flags;		/* DWPROBE_TARGET_* */
};

/* @opts may be NULL. Its strings are copied. */
struct dwprobe_error *dwprobe_target_open(const struct dwprobe_target_opts *opts,
					  struct dwprobe_target **target);
void dwprobe_target_free(struct dwprobe_target *target);

/* Plans */

#define DWPROBE_RESOLVE_NO_INLINES 0x1u
/* %return gives the instructions that leave the function, in the kernel as in a program. */
#define DWPROBE_RESOLVE_RETURN_AT_EXITS 0x2u
/* Succeed even if no site can be probed, or none has a requested value. */
#define DWPROBE_RESOLVE_REPORT 0x4u
/* In a program %return gives a uretprobe, which replaces the return address and can crash it. */
#define DWPROBE_RESOLVE_URETPROBE 0x8u
/*
 * The strings, containers and enums of C++, Rust and Go get views, and are not just their members.
 */
#define DWPROBE_RESOLVE_VIEWS 0x10u
/* $vars also takes the globals that the source file declares. */
#define DWPROBE_RESOLVE_GLOBALS 0x20u

struct dwprobe_resolve_opts {
	size_t sz;	       /* sizeof(struct dwprobe_resolve_opts) */
	const char *in_caller; /* --in: a glob on any frame of the inline chain */
	uint64_t flags;	       /* DWPROBE_RESOLVE_* */
};

/* @spec is as for the program: "tcp_v4_rcv:discard_it drop_reason". @opts may be NULL. */
struct dwprobe_error *dwprobe_target_resolve(struct dwprobe_target *target, const char *spec,
					     const struct dwprobe_resolve_opts *opts,
					     struct dwprobe_plan **plan);
/*
 * The variables at @point, a spec without values, as the values of a plan's sites. Each has its
 * readable_lines. It succeeds as with DWPROBE_RESOLVE_REPORT.
 */
struct dwprobe_error *dwprobe_target_list_variables(struct dwprobe_target *target,
						    const char *point,
						    const struct dwprobe_resolve_opts *opts,
						    struct dwprobe_plan **plan);

/* Only read the file. Such a plan may be for another build or forged, so never probe by it. */
#define DWPROBE_LOAD_UNCHECKED 0x1u
/* Keep its uretprobes, which otherwise become the instructions that leave. */
#define DWPROBE_LOAD_URETPROBE 0x2u

/*
 * Reads what DWPROBE_FORMAT_JSON or `dwprobe def --format=json` wrote, in this version or an
 * earlier one. As --plan does, it holds each site against the binary, which needs no debuginfo.
 * That is where @where says, or else where the plan does. @where may be NULL.
 */
struct dwprobe_error *dwprobe_plan_load(const char *path, const struct dwprobe_target_opts *where,
					uint32_t flags, struct dwprobe_plan **plan);
void dwprobe_plan_free(struct dwprobe_plan *plan);

/* What the user should know, such as a library that was not searched. NULL past the last. */
const char *dwprobe_plan_get_note(const struct dwprobe_plan *plan, size_t index);

enum dwprobe_format {
	DWPROBE_FORMAT_TRACEFS = 0,
	DWPROBE_FORMAT_JSON = 1,
	DWPROBE_FORMAT_BPFTRACE = 2,
	DWPROBE_FORMAT_BOOTCONFIG = 3
};

/*
 * The text that `dwprobe def` prints, to be released with free(). Only JSON can say everything.
 * *nr_left_out counts the sites and values that the plan has and the text lacks. If @nr_left_out
 * is NULL, leaving one out is an error.
 */
struct dwprobe_error *dwprobe_plan_emit(const struct dwprobe_plan *plan, enum dwprobe_format format,
					size_t *nr_left_out, char **text);

/*
 * Sites, frames, values and expressions are described in a structure of yours. Pass its size:
 * exactly that many bytes are written, with zeros for what this version does not know.
 */

enum dwprobe_site_list {
	DWPROBE_SITES = 0,
	DWPROBE_SKIPPED_SITES = 1,  /* never probe these */
	DWPROBE_COMPANION_SITES = 2 /* where to save the operands of DWPROBE_EXPR_ENTRY */
};

enum dwprobe_binary_kind {
	DWPROBE_BINARY_KERNEL = 0,
	DWPROBE_BINARY_MODULE = 1,
	DWPROBE_BINARY_USER = 2
};

enum dwprobe_role {
	DWPROBE_ROLE_ENTRY = 0,
	DWPROBE_ROLE_LINE = 1, /* also a label, an offset, an address or a marker */
	DWPROBE_ROLE_EXIT = 2,
	DWPROBE_ROLE_BLOCK = 3,
	DWPROBE_ROLE_COMPANION = 4
};

/* Two bits. */
enum dwprobe_grade {
	DWPROBE_GRADE_EXACT = 0,
	DWPROBE_GRADE_AT_LEAST = 1, /* the event may happen more often than the hits say */
	DWPROBE_GRADE_AT_MOST = 2,
	DWPROBE_GRADE_UNKNOWN = 3
};

struct dwprobe_site_info {
	/* The binary. The sites of one plan can lie in several. */
	enum dwprobe_binary_kind binary_kind;
	const char *path;
	const char *build_id; /* in hex, or NULL */
	const char *arch;     /* "x86_64" */

	uint64_t address;   /* as linked */
	const char *symbol; /* that covers it, or NULL; the name may not be unique */
	uint64_t symbol_offset;

	/* How to attach. */
	uint64_t file_offset;	   /* a uprobe's offset in @path */
	uint64_t semaphore_offset; /* its reference counter, or 0 */
	const char *kprobe_symbol; /* names one place: "vfs_read", "_text", "xfs:xfs_iget" */
	uint64_t kprobe_offset;
	bool is_return_probe;		  /* attach a kretprobe or uretprobe */
	const struct dwprobe_expr *guard; /* if set, a hit counts only when this is not 0 */

	enum dwprobe_role role;
	bool is_inlined;
	uint32_t instance;  /* the number of the copy, which pairs entries with exits */
	const char *caveat; /* why hits may not be exactly one per event, or NULL */
	/* Of a skipped site, as a fixed name ("notrace") and in words; otherwise NULL. */
	const char *skip_reason;
	const char *skip_description;

	/* For DWPROBE_EXPR_ENTRY: the companion, and what is equal at both during one call. */
	uint64_t companion_address;
	const struct dwprobe_expr *call_key;

	/*
	 * How the hits of all sites of its probe compare with the times that the event happened.
	 * Whoever leaves out a site must add DWPROBE_GRADE_AT_LEAST.
	 */
	enum dwprobe_grade grade;
	/*
	 * Unless that is exact, why: as a fixed name ("missed-path"), and in words with the path.
	 */
	const char *grade_reason;
	const char *grade_description;

	/* Its probe. The sites of one probe have the same names and grade. */
	const char *spec, *group, *event;
	bool is_tail_call;		      /* an exit after which a callee finishes the call */
	const struct dwprobe_expr *goroutine; /* in Go, its ID; otherwise NULL */
};

/* NULL past the last. */
const struct dwprobe_site *dwprobe_plan_get_site(const struct dwprobe_plan *plan,
						 enum dwprobe_site_list list, size_t index,
						 struct dwprobe_site_info *info, size_t info_size);

struct dwprobe_frame_info {
	const char *function; /* or NULL */
	const char *file;     /* or NULL */
	uint32_t line;	      /* or 0 */
};

/* Frame 0 is the site itself; then come the calls that it is inlined at. False past the last. */
bool dwprobe_site_get_frame(const struct dwprobe_site *site, size_t index,
			    struct dwprobe_frame_info *info, size_t info_size);

struct dwprobe_waypoint_info {
	uint64_t address; /* 0 for a line without code */
	const char *file; /* or NULL */
	uint32_t line;	  /* or 0 */
};

/*
 * The witness of a grade that is not exact: a path on which the count goes wrong. False past its
 * end.
 */
bool dwprobe_site_get_waypoint(const struct dwprobe_site *site, size_t index,
			       struct dwprobe_waypoint_info *info, size_t info_size);

struct dwprobe_register {
	const char *name;	 /* as tracefs spells it: "di", "x0" */
	uint32_t number;	 /* in DWARF */
	uint32_t pt_regs_offset; /* in bytes, in the context of a BPF kprobe or uprobe program */
};

enum dwprobe_location {
	DWPROBE_LOCATION_UNAVAILABLE = 0,
	DWPROBE_LOCATION_CONSTANT = 1,	    /* constant */
	DWPROBE_LOCATION_REGISTER = 2,	    /* reg */
	DWPROBE_LOCATION_REGISTER_PLUS = 3, /* reg + offset; no memory is read */
	DWPROBE_LOCATION_MEMORY = 4,	    /* at reg + offset, in the binary's address space */
	DWPROBE_LOCATION_COMPUTED = 5	    /* only expr can say it */
};

enum dwprobe_encoding {
	DWPROBE_ENCODING_UNSIGNED = 0, /* also pointers */
	DWPROBE_ENCODING_SIGNED = 1,
	DWPROBE_ENCODING_FLOAT = 2,	  /* the bit pattern */
	DWPROBE_ENCODING_STRING = 3,	  /* the address of the first character */
	DWPROBE_ENCODING_USER_STRING = 4, /* the same, in user memory */
	DWPROBE_ENCODING_BYTES = 5,	  /* a whole structure or array */
	DWPROBE_ENCODING_COUNTED = 6, /* two pieces: the address of some bytes, and their number */
	DWPROBE_ENCODING_PATH = 7     /* the pieces of a path, as in a plan */
};

struct dwprobe_value_info {
	const char *name; /* unique in its site */
	const char *text; /* what was asked for: "file->f_flags" */
	const char *type; /* as the source spells it, or NULL */
	enum dwprobe_encoding encoding;
	uint64_t size; /* in bytes. Only so many low bytes of a register or number count */

	enum dwprobe_location location;
	struct dwprobe_register reg;
	int64_t offset;
	uint64_t constant;
	const struct dwprobe_expr *expr; /* set unless it is unavailable */
	/* Why it is, as a fixed name ("optimized-out") and in words; otherwise NULL. */
	const char *unavailable_reason;
	const char *unavailable_description;

	/* How it is recorded and shown, as in a plan: "s32", "errno32", "mac". */
	const char *format;
	const struct dwprobe_type *shape; /* its type's parts, or NULL */
	const char *found_by; /* how it was found where the DWARF has no location, or NULL */
	bool is_from_entry;   /* what it points at must be read at the companion too */
	/* At a tail call, in place of expr: what gives it once the last callee returns; or NULL. */
	const struct dwprobe_expr *after_callee;
	const char *readable_lines; /* "12-14, 20"; only dwprobe_target_list_variables() gives it */
};

/* In the order of the spec. With $params or $vars, sites can differ. False past the last. */
bool dwprobe_site_get_value(const struct dwprobe_site *site, size_t index,
			    struct dwprobe_value_info *info, size_t info_size);

/* A node gives a 64-bit number. At the root, a wide load or pieces can give a larger object. */
enum dwprobe_expr_kind {
	DWPROBE_EXPR_REGISTER = 0, /* reg */
	DWPROBE_EXPR_CONSTANT = 1, /* constant */
	DWPROBE_EXPR_ADDRESS = 2,  /* where the link-time address in constant is at run time */
	DWPROBE_EXPR_TLS = 3,	   /* the thread pointer + offset */
	DWPROBE_EXPR_LOAD = 4,	   /* size bytes at operand 0 + offset, extended with zeros */
	DWPROBE_EXPR_ARITH = 5,	   /* operand 0, op, operand 1 */
	DWPROBE_EXPR_BITS = 6,	   /* size bits of operand 0, from bit offset up */
	DWPROBE_EXPR_COND = 7,	   /* operand 1 if operand 0 is not 0, else operand 2 */
	DWPROBE_EXPR_PIECES = 8,   /* the operands end to end, from the lowest address up */
	DWPROBE_EXPR_ENTRY = 9,	   /* operand 0 as it was at the site's companion */
	DWPROBE_EXPR_COMM = 10,	   /* the task's name; only at the root */
	DWPROBE_EXPR_TEXT = 11,	   /* the literal in text; only at the root */
	/*
	 * Only as a guard. A companion that has the site's companion_address leaves a note under
	 * its call_key. This is 1 if there is none; otherwise it takes the note, and is 0.
	 */
	DWPROBE_EXPR_FIRST_ROUND = 12,
	DWPROBE_EXPR_FAIL = 13, /* the value is unavailable, for the reason in text */
	DWPROBE_EXPR_TASK = 14	/* by text: "current", the task_struct's address; or "cpu" */
};

/* Division by zero gives 0, and its remainder the dividend. Shift counts are taken modulo 64. */
enum dwprobe_op {
	DWPROBE_OP_ADD = 0,
	DWPROBE_OP_SUB = 1,
	DWPROBE_OP_MUL = 2,
	DWPROBE_OP_SDIV = 3,
	DWPROBE_OP_UDIV = 4,
	DWPROBE_OP_SMOD = 5,
	DWPROBE_OP_UMOD = 6,
	DWPROBE_OP_AND = 7,
	DWPROBE_OP_OR = 8,
	DWPROBE_OP_XOR = 9,
	DWPROBE_OP_SHL = 10,
	DWPROBE_OP_SHR = 11,
	DWPROBE_OP_SAR = 12,
	DWPROBE_OP_EQ = 13,
	DWPROBE_OP_NE = 14,
	DWPROBE_OP_SLT = 15,
	DWPROBE_OP_SLE = 16,
	DWPROBE_OP_ULT = 17,
	DWPROBE_OP_ULE = 18
};

struct dwprobe_expr_info {
	enum dwprobe_expr_kind kind;
	enum dwprobe_op op;
	size_t nr_operands;
	struct dwprobe_register reg;
	uint64_t constant;
	int64_t offset;
	uint32_t size;
	bool is_signed; /* bits are extended with their sign */
	bool is_user;	/* a load in a kernel probe reads user memory */
	/* Of an address in the kernel or a module: a unique symbol that lies offset before it. */
	const char *symbol;
	const char *text;
};

/* @expr must come from @site. A tree has at most 512 nodes. */
void dwprobe_site_get_expr(const struct dwprobe_site *site, const struct dwprobe_expr *expr,
			   struct dwprobe_expr_info *info, size_t info_size);
/*
 * NULL past the last, and for a piece of which the compiler kept nothing. @piece_bits, which may be
 * NULL, gets the width of a piece, and 0 for any other operand.
 */
const struct dwprobe_expr *dwprobe_expr_get_operand(const struct dwprobe_expr *expr, size_t index,
						    uint32_t *piece_bits);

/* Types */

enum dwprobe_type_kind {
	DWPROBE_TYPE_VOID = 0,
	DWPROBE_TYPE_INT = 1,
	DWPROBE_TYPE_BOOL = 2,
	DWPROBE_TYPE_FLOAT = 3,
	DWPROBE_TYPE_ENUM = 4,
	DWPROBE_TYPE_POINTER = 5,
	DWPROBE_TYPE_ARRAY = 6,
	DWPROBE_TYPE_RECORD = 7,
	DWPROBE_TYPE_FUNCTION = 8
};

/* How an object is shown in place of its members. */
enum dwprobe_view_kind {
	DWPROBE_VIEW_NONE = 0,
	DWPROBE_VIEW_ONE = 1,	   /* as the one object that it stands for */
	DWPROBE_VIEW_SEQUENCE = 2, /* as length objects */
	DWPROBE_VIEW_TEXT = 3,	   /* as length characters */
	DWPROBE_VIEW_COUNT = 4,	   /* by the one object, which is its length */
	DWPROBE_VIEW_TUPLE = 5,	   /* as its members, without their names */
	DWPROBE_VIEW_CHOICE = 6,   /* as the alternative that tag picks */
	DWPROBE_VIEW_DYNAMIC = 7 /* the same, but the tag lies offset bytes past where tag points */
};

/* A number among an object's own bytes. There is none if bit_size is 0. */
struct dwprobe_field {
	uint64_t bit_offset;
	uint64_t bit_size;
};

struct dwprobe_type_info {
	enum dwprobe_type_kind kind;
	const char *name;
	uint64_t size; /* in bytes, or 0 if unknown */
	bool is_signed, is_char, is_union;
	const struct dwprobe_type *element; /* of an array */
	uint64_t count;			    /* of its elements, or 0 if unknown */

	enum dwprobe_view_kind view;
	const struct dwprobe_type *inner; /* of the objects that the view shows, or NULL */
	/* They lie offset bytes past where pointer points or, if there is none, into the object. */
	struct dwprobe_field pointer;
	uint64_t offset;
	struct dwprobe_field length; /* if there is none, fixed_length holds */
	bool length_is_end;	     /* it points past the last object */
	uint64_t fixed_length;
	struct dwprobe_field tag;
};

void dwprobe_type_get_info(const struct dwprobe_type *type, struct dwprobe_type_info *info,
			   size_t info_size);

enum dwprobe_part_list {
	DWPROBE_MEMBERS = 0,
	DWPROBE_ENUMERATORS = 1,
	DWPROBE_ALTERNATIVES = 2 /* of a view; each lies over the whole object */
};

struct dwprobe_part_info {
	const char *name;		 /* or NULL */
	const struct dwprobe_type *type; /* NULL for an enumerator, and if it holds nothing */
	struct dwprobe_field place;	 /* of a member; bit_size is 0 unless it is a bitfield */
	bool is_virtual;		 /* a base class that has no fixed place */
	uint64_t value;			 /* of an enumerator, or the tag of an alternative */
	bool is_default;		 /* the alternative for every tag that no other has */
};

/* False past the last. */
bool dwprobe_type_get_part(const struct dwprobe_type *type, enum dwprobe_part_list list,
			   size_t index, struct dwprobe_part_info *info, size_t info_size);

/* Listings. Each holds one kind of item, and its getter gives false past the last. */

/* Go on to every module or library after the first that has a match. */
#define DWPROBE_LIST_ALL_BINARIES 0x1u

/* The functions that @glob matches, inlined ones too, by name. */
struct dwprobe_error *dwprobe_target_list_functions(struct dwprobe_target *target, const char *glob,
						    uint32_t flags,
						    struct dwprobe_listing **listing);

struct dwprobe_function_info {
	const char *name;
	const char *spec; /* the name, with the escapes that a spec needs */
	const char *binary;
	size_t nr_bodies, nr_inlined;
};

bool dwprobe_listing_get_function(const struct dwprobe_listing *listing, size_t index,
				  struct dwprobe_function_info *info, size_t info_size);

/* @range is as for `dwprobe lines`: "vfs_read", "main.c:10-40". @opts may be NULL. */
struct dwprobe_error *dwprobe_target_list_lines(struct dwprobe_target *target, const char *range,
						const struct dwprobe_resolve_opts *opts,
						struct dwprobe_listing **listing);

struct dwprobe_line_info {
	const char *function; /* NULL if the range names a file */
	const char *file;
	uint32_t line;
	uint32_t offset;  /* the N of FUNC:N */
	const char *text; /* NULL without the source; then only lines with code are listed */
	size_t nr_sites;
	const char *skip_reason;  /* if it has code but no site, why; otherwise NULL */
	enum dwprobe_grade grade; /* if it has sites */
	const char *grade_reason, *grade_description;
};

bool dwprobe_listing_get_line(const struct dwprobe_listing *listing, size_t index,
			      struct dwprobe_line_info *info, size_t info_size);

/* The address is as it runs, in the target's process or the running kernel, and not as linked. */
#define DWPROBE_ADDRESS_RUN_TIME 0x1u
/* It is a return address, so the lines are those of the call before it. */
#define DWPROBE_ADDRESS_AFTER_CALL 0x2u

/*
 * The line of @address, and then each call that it is inlined at. Without DWARF there is one frame,
 * which has only the symbol as its function.
 */
struct dwprobe_error *dwprobe_target_list_frames(struct dwprobe_target *target, uint64_t address,
						 uint32_t flags, struct dwprobe_listing **listing);
bool dwprobe_listing_get_frame(const struct dwprobe_listing *listing, size_t index,
			       struct dwprobe_frame_info *info, size_t info_size);

/* As for a plan. */
const char *dwprobe_listing_get_note(const struct dwprobe_listing *listing, size_t index);
void dwprobe_listing_free(struct dwprobe_listing *listing);

#pragma GCC visibility pop

#ifdef __cplusplus
}
#endif

#endif
