/* Types, whatever their source. Typedefs and qualifiers survive only in the name. */
#pragma once

#include <string.h>

#include "lib/address.h"
#include "lib/arena.h"
#include "lib/vec.h"

enum type_kind {
	TYPE_VOID,
	TYPE_INT,
	TYPE_BOOL,
	TYPE_FLOAT,
	TYPE_ENUM,
	TYPE_POINTER,
	TYPE_ARRAY, /* of one dimension; its elements may be arrays */
	TYPE_RECORD,
	TYPE_FUNCTION,
};

/* C++ passes an object by its address if copying or destroying it runs code. */
enum passing {
	PASSED_BY_VALUE,
	PASSED_IN_DOUBT,
	PASSED_BY_ADDRESS,
};

struct type_member {
	const char *name; /* NULL for an anonymous record or a base class */
	struct type *type;
	uint64_t bit_offset;
	uint32_t bit_size; /* of a bitfield; otherwise 0 */
	bool is_base;
	bool is_virtual; /* it has no fixed offset */
	/*
	 * Of a virtual base: its offset is in the vtable, this many bytes before where that points.
	 */
	uint32_t vtable_slot;
};

struct enumerator {
	const char *name;
	uint64_t value; /* sign-extended if the enum is signed */
};

/* A type that a Go program describes at run time. */
struct runtime_type {
	const char *name;
	struct elf_addr addr;
	uint64_t id; /* by which its source knows it */
};

struct runtime_type_list {
	VEC_FIELDS(struct runtime_type);
};

/* Fills in the parts of a type when they are first needed. */
struct type_source {
	struct error *(*fill)(struct type_source *source, struct type *type);

	/* The rest is for types that have a language. */
	struct dso *dso;
	struct arena *arena;
	/* The first name of those that qualify it, or NULL. */
	const char *(*outermost_scope)(struct type *type);
	struct error *(*runtime_types)(struct type_source *source,
				       const struct runtime_type_list **ret);
	struct error *(*runtime_type)(struct type_source *source, const struct runtime_type *known,
				      struct type **ret);
	struct type *runtime_names; /* kept here by value/lang/ */
};

/* What a probe reads besides an object, to show it. See value/view.h. */
struct followed {
	uint32_t size; /* in bytes */
	uint32_t nr_reads;
	uint64_t pattern; /* equal for types that are read alike */
};

struct type {
	enum type_kind kind;
	const char *name; /* as the source spells it: "const struct file *" */
	uint64_t size;	  /* in bytes; 0 if unknown */
	bool is_signed;
	bool is_char;
	bool is_byte;	   /* a signed or unsigned char, under whatever name */
	bool is_reference; /* a C++ reference, which reads as what it refers to */
	bool is_union;
	bool is_vector; /* or a complex number: what is passed in vector registers as a whole */

	/* The parts, valid after type__fill(). */
	struct type *target;  /* what is pointed at, or the element */
	uint64_t count;	      /* of elements; 0 if unknown */
	bool is_opaque;	      /* a record that is nowhere defined, or not by plain members */
	enum passing passing; /* as far as a record's own declaration says */
	struct type_member *members;
	size_t nr_members;
	struct enumerator *enumerators;
	size_t nr_enumerators;

	struct view *variants;	    /* of a record that has those in place of members */
	struct type *type_argument; /* of a template or a generic: the first of each kind */
	uint64_t number_argument;

	struct view *view;	  /* after type__find_view() */
	struct followed followed; /* in a plan, as is the next */
	bool holds_view;	  /* it has one, or some part does */

	struct type_source *source; /* NULL if it is made whole */
	bool is_filled, has_sought_view;
	const struct language *language; /* or NULL */
	const char *own_name;		 /* without typedefs, qualifiers and scopes; or NULL */
	uint8_t go_kind;
};

/* A copy without the ties to its source, and to what it points at. */
struct type type__shell(const struct type *type);

/* Whether an array of it is text: "char" and "gchar" are, and "u_char" and "s8" are not. */
static inline bool type__is_letter(const struct type *type)
{
	return type->is_char && !type->is_byte && type->name && strstr(type->name, "char") &&
	       !strstr(type->name, "signed");
}

/* Whether it is a record that its members, if any, do not show. */
static inline bool type__is_unshowable(const struct type *type)
{
	return type->kind == TYPE_RECORD && !type->view && (type->is_opaque || type->is_vector);
}

/* A float or a double, not a complex or decimal number of their size. @type may be NULL. */
static inline bool is_plain_float(const struct type *type, uint64_t size)
{
	const char *name = type && type->name ? type->name : "";

	return (size == sizeof(float) || size == sizeof(double)) && !strcasestr(name, "complex") &&
	       !strstr(name, "_Decimal");
}

struct error *type__fill(struct type *type);
/*
 * Also looks in anonymous records and bases; ret->bit_offset counts from the start of @record.
 * If a virtual base holds it, gives that base, with the offset of the vtable pointer that finds it.
 */
struct error *type__find_member(struct type *record, const char *name, struct type_member *ret);
/*
 * What a pointer moves by as C++ casts it from @from to a base of that, or to a class derived from
 * it. 0 for types that are no kin.
 */
struct error *type__distance_to_kin(struct type *from, struct type *to, int64_t *ret);
/* Appends the names that type__find_member() knows. Any other type than a record has none. */
struct error *type__list_members(struct type *type, struct string_list *names);
/* NULL if the value has no name. */
const char *type__enumerator_name(const struct type *type, uint64_t value);

/* A part of an object that has no parts itself. */
struct scalar {
	struct type *type;
	uint64_t bit_offset, bits;
	bool is_bitfield;
	bool is_repeated; /* it lies in an array of several elements */
};

struct scalar_list {
	VEC_FIELDS(struct scalar);
};

/* Appends them in the order of their declarations. ERR_LIMIT for an object of very many. */
struct error *type__list_scalars(struct type *type, struct scalar_list *list);
/* With what its members and bases say. */
struct error *type__passing(struct type *type, enum passing *ret);
