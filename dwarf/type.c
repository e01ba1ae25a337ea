#include "dwarf/type.h"

#include <inttypes.h>

#include "dwarf/die.h"
#include "dwarf/index/index.h"
#include "dwarf/instance.h"
#include "dwarf/runtime-types.h"
#include "dwarf/type-name.h"
#include "dwarf/variants.h"
#include "value/lang/lang.h"

struct dwarf_type {
	struct type type;
	Dwarf_Die die;		/* without typedefs and qualifiers */
	unsigned int dimension; /* of an array with several */
};

static void type_table__start(struct type_table *table);

/* Takes off the typedefs and qualifiers; false for void. */
static bool die_peel(Dwarf_Die type, Dwarf_Die *ret)
{
	if (!type.addr || dwarf_peel_type(&type, ret) != 0)
		return false;
	die_reference(ret, DW_AT_signature, ret);
	return true;
}

static bool die_plain_type(Dwarf_Die *owner, Dwarf_Die *ret)
{
	return die_peel(die_type(owner), ret);
}

static void type__set_encoding(struct type *type, uint64_t encoding)
{
	type->is_signed = encoding == DW_ATE_signed || encoding == DW_ATE_signed_char;
	type->is_char = encoding == DW_ATE_signed_char || encoding == DW_ATE_unsigned_char;
	type->is_vector = encoding == DW_ATE_complex_float || encoding == DW_ATE_decimal_float;
	if (encoding == DW_ATE_boolean)
		type->kind = TYPE_BOOL;
	else if (encoding == DW_ATE_float)
		type->kind = TYPE_FLOAT;
	else if (type->is_vector)
		type->kind = TYPE_RECORD; /* bytes that no backend can show as one number */
	else
		type->kind = TYPE_INT;
}

static enum die_step match_negative_enumerator(Dwarf_Die *die, void *data UNUSED)
{
	return (int64_t)die_number(die, DW_AT_const_value, 0) < 0 ? DIE_MATCH : DIE_SKIP;
}

static struct error *dwarf_type__classify_enum(struct dwarf_type *own)
{
	uint64_t encoding = die_number(&own->die, DW_AT_encoding, 0);
	Dwarf_Die base;

	if (!encoding && die_plain_type(&own->die, &base)) {
		encoding = die_number(&base, DW_AT_encoding, 0);
		own->type.size = own->type.size ?: die_number(&base, DW_AT_byte_size, 0);
	}
	own->type.kind = TYPE_ENUM;
	own->type.is_signed = encoding == DW_ATE_signed || encoding == DW_ATE_signed_char;
	return encoding ? NULL :
			  die_find_child(&own->die, match_negative_enumerator, NULL, NULL,
					 &own->type.is_signed);
}

static struct error *dwarf_type__classify_array(struct dwarf_type *own)
{
	struct dimensions dimensions;
	Dwarf_Die element;
	Dwarf_Word size;

	TRY(die_dimensions(&own->die, &dimensions));
	if (!die_plain_type(&own->die, &element) || dwarf_aggregate_size(&element, &size) != 0)
		size = 0;
	for (unsigned int i = own->dimension; i < dimensions.len; i++)
		size *= dimensions.counts[i];
	own->type.kind = TYPE_ARRAY;
	own->type.is_vector = dwarf_hasattr(&own->die, DW_AT_GNU_vector);
	own->type.size = dimensions.len ? size : 0;
	own->type.count = dimensions.counts[own->dimension];
	return NULL;
}

/* A number in the other byte order, or a descriptor that stands for an array, as in Fortran. */
static bool die_is_misleading(Dwarf_Die *type)
{
	return die_number(type, DW_AT_endianity, DW_END_default) == DW_END_big ||
	       dwarf_hasattr(type, DW_AT_data_location);
}

/* clang gives these no size. One to a method also holds an adjustment of `this`. */
static void dwarf_type__classify_member_pointer(struct dwarf_type *own)
{
	Dwarf_Die member;
	bool to_method =
		die_plain_type(&own->die, &member) && dwarf_tag(&member) == DW_TAG_subroutine_type;

	own->type.kind = TYPE_INT;
	own->type.size = own->type.size ?: sizeof(uint64_t) * (to_method ? 2 : 1);
}

static struct error *dwarf_type__classify(struct dwarf_type *own)
{
	struct type *type = &own->type;
	int tag = die_is_misleading(&own->die) ? 0 : dwarf_tag(&own->die);

	type->size = die_number(&own->die, DW_AT_byte_size, 0);
	switch (tag) {
	case DW_TAG_base_type:
		type__set_encoding(type, die_number(&own->die, DW_AT_encoding, 0));
		type->is_byte = type->is_char && strstr(dwarf_diename(&own->die) ?: "", "signed");
		break;
	case DW_TAG_enumeration_type:
		return dwarf_type__classify_enum(own);
	case DW_TAG_array_type:
		return dwarf_type__classify_array(own);
	case DW_TAG_reference_type:
	case DW_TAG_rvalue_reference_type:
		type->is_reference = true;
		FALLTHROUGH;
	case DW_TAG_pointer_type:
	case DW_TAG_unspecified_type: /* nullptr_t */
		type->kind = TYPE_POINTER;
		type->size = sizeof(uint64_t);
		break;
	case DW_TAG_structure_type:
	case DW_TAG_class_type:
	case DW_TAG_union_type:
		type->kind = TYPE_RECORD;
		type->is_union = tag == DW_TAG_union_type;
		break;
	case DW_TAG_ptr_to_member_type:
		dwarf_type__classify_member_pointer(own);
		break;
	case DW_TAG_subroutine_type:
		type->kind = TYPE_FUNCTION;
		break;
	default:
		type->kind = TYPE_VOID;
	}
	return NULL;
}

struct error *type_table__of(struct type_table *table, Dwarf_Die *die, struct type **ret)
{
	return type_table__get_die(table, die_type(die), ret);
}

struct error *type_table__get_die(struct type_table *table, Dwarf_Die spelt, struct type **ret)
{
	struct dwarf_type *own = hashmap__get(&table->by_die, (uintptr_t)spelt.addr);
	SCOPED(strbuf) struct strbuf name = {};

	if (!own) {
		TRY_ALLOC(own = arena__new(&table->arena, struct dwarf_type));
		die_spell_type(spelt, &name);
		TRY_ALLOC(own->type.name = strbuf__save(&name, &table->arena));
		if (die_peel(spelt, &own->die)) {
			type_table__start(table);
			own->type.source = &table->source;
			own->type.language = die_language(&own->die);
			own->type.own_name = die_name(&own->die);
			if (own->type.language == &go_language)
				own->type.go_kind = die_number(&own->die, DW_AT_go_kind, 0);
			TRY(dwarf_type__classify(own));
		}
		TRY(hashmap__set(&table->by_die, (uintptr_t)spelt.addr, own));
	}
	*ret = &own->type;
	return NULL;
}

static struct error *dwarf_type__fill_array(struct dwarf_type *own, struct type_table *table)
{
	const char *name = own->type.name, *open = strchr(name, '['), *close = strchr(name, ']');
	struct dimensions dimensions;
	struct dwarf_type *row;

	TRY(die_dimensions(&own->die, &dimensions));
	if (own->dimension + 1 >= dimensions.len)
		return type_table__of(table, &own->die, &own->type.target);
	TRY_ALLOC(row = arena__copy(&table->arena, own, 1, sizeof(*own)));
	row->dimension++;
	if (open && close > open)
		row->type.name =
			arena__printf(&table->arena, "%.*s%s", (int)(open - name), name, close + 1);
	else
		row->type.name = arena__printf(&table->arena, "a row of %s", name);
	TRY_ALLOC(row->type.name);
	own->type.target = &row->type;
	return dwarf_type__classify_array(row);
}

/* False where it is computed at run time: for a virtual base, or after a variable-length array. */
static bool member_byte_offset(Dwarf_Die *die, uint64_t *ret)
{
	Dwarf_Attribute attribute;
	Dwarf_Op *ops;
	size_t nr_ops;

	*ret = 0;
	if (!dwarf_attr(die, DW_AT_data_member_location, &attribute) ||
	    attribute__constant(&attribute, ret))
		return true;
	if (dwarf_getlocation(&attribute, &ops, &nr_ops) != 0 || nr_ops != 1 ||
	    ops->atom != DW_OP_plus_uconst)
		return false;
	*ret = ops->number;
	return true;
}

/* How the C++ ABI finds a virtual base: dup, deref, a constant, minus, deref, plus. Otherwise 0. */
static uint32_t base_vtable_slot(Dwarf_Die *die)
{
	Dwarf_Attribute attribute;
	Dwarf_Op *ops;
	size_t nr_ops;

	if (dwarf_getlocation(dwarf_attr(die, DW_AT_data_member_location, &attribute), &ops,
			      &nr_ops) != 0 ||
	    nr_ops != 6 || ops[0].atom != DW_OP_dup || ops[1].atom != DW_OP_deref ||
	    ops[3].atom != DW_OP_minus || ops[4].atom != DW_OP_deref || ops[5].atom != DW_OP_plus)
		return 0;
	if (ops[2].atom >= DW_OP_lit0 && ops[2].atom <= DW_OP_lit31)
		return ops[2].atom - DW_OP_lit0;
	if (ops[2].atom != DW_OP_constu && ops[2].atom != DW_OP_const1u &&
	    ops[2].atom != DW_OP_const2u)
		return 0;
	return ops[2].number <= UINT32_MAX ? ops[2].number : 0;
}

struct parts {
	struct type_table *table;
	struct dwarf_type *whole;
	VEC(struct type_member) members;
	VEC(struct enumerator) enumerators;
};

static enum die_step match_written_parameter(Dwarf_Die *die, void *data UNUSED)
{
	return dwarf_tag(die) == DW_TAG_formal_parameter && !dwarf_hasattr(die, DW_AT_artificial) ?
		       DIE_MATCH :
		       DIE_SKIP;
}

/* Whether it is a destructor of @record, or a constructor that takes a reference to one. */
static struct error *method__copies_or_destroys(Dwarf_Die *method, Dwarf_Die *record, bool *ret)
{
	const char *name = die_name(method) ?: "", *own = die_name(record) ?: "";
	Dwarf_Die parameter, reference, referent;
	size_t len = strcspn(own, "<");

	*ret = *name == '~';
	if (*ret || strlen(name) != len || strncmp(name, own, len) != 0)
		return NULL;
	TRY(die_find_child(method, match_written_parameter, NULL, &parameter, ret));
	*ret = *ret && die_plain_type(&parameter, &reference) &&
	       (dwarf_tag(&reference) == DW_TAG_reference_type ||
		dwarf_tag(&reference) == DW_TAG_rvalue_reference_type) &&
	       die_plain_type(&reference, &referent) && die_is_named(&referent, own);
	return NULL;
}

/* clang says how a class is passed. With gcc its methods must tell. */
static struct error *dwarf_type__note_method(struct dwarf_type *own, Dwarf_Die *method)
{
	enum passing passing = PASSED_BY_ADDRESS;
	bool decides = dwarf_hasattr(method, DW_AT_virtuality);

	if (dwarf_hasattr(&own->die, DW_AT_calling_convention))
		return NULL;
	if (!decides && !dwarf_hasattr(method, DW_AT_artificial) &&
	    die_number(method, DW_AT_defaulted, 0) != DW_DEFAULTED_in_class)
		TRY(method__copies_or_destroys(method, &own->die, &decides));
	if (dwarf_hasattr(method, DW_AT_deleted))
		passing = PASSED_IN_DOUBT;
	if (decides)
		own->type.passing = MAX(own->type.passing, passing);
	return NULL;
}

static struct error *parts__add_argument(Dwarf_Die *die, struct parts *parts)
{
	struct type *type = &parts->whole->type;

	if (dwarf_tag(die) == DW_TAG_template_value_parameter)
		type->number_argument =
			type->number_argument ?: die_number(die, DW_AT_const_value, 0);
	else if (!type->type_argument)
		return type_table__of(parts->table, die, &type->type_argument);
	return NULL;
}

static struct error *parts__add(Dwarf_Die *die, void *data)
{
	struct type_member member = { .is_base = dwarf_tag(die) == DW_TAG_inheritance };
	struct parts *parts = data;
	uint64_t bytes;

	if (dwarf_tag(die) == DW_TAG_enumerator)
		return vec__push(&parts->enumerators,
				 (struct enumerator){ die_name(die) ?: "",
						      die_number(die, DW_AT_const_value, 0) });
	if (dwarf_tag(die) == DW_TAG_subprogram)
		return dwarf_type__note_method(parts->whole, die);
	if (dwarf_tag(die) == DW_TAG_template_type_parameter ||
	    dwarf_tag(die) == DW_TAG_template_value_parameter)
		return parts__add_argument(die, parts);
	if (dwarf_tag(die) == DW_TAG_variant_part) {
		parts->whole->type.is_opaque = true;
		return type_table__read_variants(parts->table, die, &parts->whole->type.variants);
	}
	if (dwarf_hasattr(die, DW_AT_virtuality))
		parts->whole->type.passing = PASSED_BY_ADDRESS;
	/* DWARF 4 lists static members as declarations. */
	if ((dwarf_tag(die) != DW_TAG_member && !member.is_base) ||
	    dwarf_hasattr(die, DW_AT_declaration))
		return NULL;
	member.name = member.is_base ? NULL : die_name(die);
	TRY(type_table__of(parts->table, die, &member.type));
	member.is_virtual = !member_byte_offset(die, &bytes);
	member.vtable_slot = member.is_virtual && member.is_base ? base_vtable_slot(die) : 0;
	member.bit_size = die_number(die, DW_AT_bit_size, 0);
	member.bit_offset = die_number(die, DW_AT_data_bit_offset, bytes * 8);
	/* Before DWARF 5, bits count from the most significant end of a storage unit. */
	if (dwarf_hasattr(die, DW_AT_bit_offset))
		member.bit_offset += die_number(die, DW_AT_byte_size, member.type->size) * 8 -
				     die_number(die, DW_AT_bit_offset, 0) - member.bit_size;
	return vec__push(&parts->members, member);
}

/* Units may give one name to different types, so definitions that disagree settle nothing. */
static struct error *dwarf_type__find_definition(struct dwarf_type *own, struct type_table *table)
{
	SCOPED(vec) struct die_list definitions = {};

	TRY(index__find_definitions(table->debuginfo, &own->die, &definitions));
	own->type.is_opaque = definitions.len == 0;
	vec__for_each(definition, &definitions) {
		if (die_number(definition, DW_AT_byte_size, 0) !=
			    die_number(definitions.items, DW_AT_byte_size, 0) ||
		    die_number(definition, DW_AT_decl_line, 0) !=
			    die_number(definitions.items, DW_AT_decl_line, 0))
			own->type.is_opaque = true;
	}
	if (own->type.is_opaque)
		return NULL;
	own->die = definitions.items[0];
	return dwarf_type__classify(own);
}

static struct error *dwarf_type__fill_parts(struct dwarf_type *own, struct type_table *table)
{
	struct parts parts = { .table = table, .whole = own };
	struct type *type = &own->type;
	struct error *err;

	if (dwarf_hasattr(&own->die, DW_AT_declaration))
		TRY(dwarf_type__find_definition(own, table));
	if (die_number(&own->die, DW_AT_calling_convention, 0) == DW_CC_pass_by_reference)
		type->passing = PASSED_BY_ADDRESS;
	err = die_each_child(&own->die, parts__add, &parts);
	type->members = arena__copy_vec(&table->arena, &parts.members);
	type->enumerators = arena__copy_vec(&table->arena, &parts.enumerators);
	if (!err && (!type->members || !type->enumerators))
		err = error__no_memory();
	type->nr_members = err ? 0 : parts.members.len;
	type->nr_enumerators = err ? 0 : parts.enumerators.len;
	vec__cleanup(&parts.members);
	vec__cleanup(&parts.enumerators);
	return err;
}

static struct error *type_table__fill(struct type_source *source, struct type *type)
{
	struct type_table *table = container_of(source, struct type_table, source);
	struct dwarf_type *own = container_of(type, struct dwarf_type, type);

	if (type->kind == TYPE_POINTER)
		return type_table__of(table, &own->die, &type->target);
	if (type->kind == TYPE_ARRAY)
		return dwarf_type__fill_array(own, table);
	if (type->kind == TYPE_RECORD || type->kind == TYPE_ENUM)
		return dwarf_type__fill_parts(own, table);
	return NULL;
}

static const char *outermost_scope(struct type *type)
{
	Dwarf_Die die = container_of(type, struct dwarf_type, type)->die, parent;
	const char *name = NULL;

	/* A type unit may define a type outside the namespaces that declare it. */
	die_reference(&die, DW_AT_specification, &die);
	for (; die_find_parent(&die, &parent); die = parent)
		name = die_name(&parent);
	return name;
}

static struct error *runtime_types(struct type_source *source, const struct runtime_type_list **ret)
{
	struct type_table *table = container_of(source, struct type_table, source);

	*ret = &table->runtime_types;
	return table->runtime_types.len ?
		       NULL :
		       debuginfo__list_runtime_types(table->debuginfo, &table->runtime_types);
}

static struct error *runtime_type(struct type_source *source, const struct runtime_type *known,
				  struct type **ret)
{
	struct type_table *table = container_of(source, struct type_table, source);
	Dwarf_Die die = {};

	dwarf_offdie(debuginfo__dwarf(table->debuginfo), known->id, &die);
	return type_table__get_die(table, die, ret);
}

static void type_table__start(struct type_table *table)
{
	if (!table->source.fill)
		table->source = (struct type_source){
			type_table__fill,
			table->debuginfo ? debuginfo__dso(table->debuginfo) : NULL,
			&table->arena,
			outermost_scope,
			runtime_types,
			.runtime_type = runtime_type,
		};
}

void type_table__cleanup(struct type_table *table)
{
	vec__cleanup(&table->runtime_types);
	hashmap__cleanup(&table->by_die);
	arena__cleanup(&table->arena);
}
