#include "dwarf/instance.h"

#include "dso/symbols/lead-in.h"
#include "dwarf/index/index.h"
#include "dwarf/line/line.h"
#include "lib/path.h"
#include "value/lang/lang.h"

struct error *instance__new(struct debuginfo *debuginfo, Dwarf_Die *subprogram, struct arena *arena,
			    struct instance **ret)
{
	struct instance *body = arena__new(arena, struct instance);

	TRY_ALLOC(body);
	body->scope.die = *subprogram;
	body->scope.instance = body->body = body;
	body->arena = arena;
	TRY(debuginfo__unit_of(debuginfo, subprogram, &body->unit));
	TRY(instance__describe(body));
	*ret = body;
	return NULL;
}

/* The file of DW_AT_decl_file, which counts in the unit that holds the attribute; or NULL. */
static struct error *die_decl_file(struct debuginfo *debuginfo, Dwarf_Die *die, const char **ret)
{
	Dwarf_Attribute attribute;
	struct unit *unit;
	Dwarf_Die holder;
	uint64_t file;

	*ret = NULL;
	if (!attribute__constant(dwarf_attr_integrate(die, DW_AT_decl_file, &attribute), &file) ||
	    !dwarf_cu_die(attribute.cu, &holder, NULL, NULL, NULL, NULL, NULL, NULL))
		return NULL;
	TRY(debuginfo__unit_of(debuginfo, &holder, &unit));
	return unit__file(unit, file, ret);
}

bool same_source_file(const char *a, const char *b)
{
	size_t a_len, b_len;

	if (!a || !b || a == b)
		return a && b;
	a_len = strlen(a);
	b_len = strlen(b);
	if (a_len < b_len)
		return same_source_file(b, a);
	return strcmp(a + a_len - b_len, b) == 0 && (a_len == b_len || a[a_len - b_len - 1] == '/');
}

/* dwarf_entrypc() ignores DW_AT_ranges, and fails on DWARF 5's offset form. */
static void instance__find_entry(struct instance *instance)
{
	struct scope *scope = &instance->scope;
	Dwarf_Attribute attribute;
	uint64_t offset;

	if (scope->nr_ranges) {
		/* The first listed range, not the lowest: a cold part may lie before it. */
		instance->entry = scope->ranges[0].start;
		instance->has_entry = true;
	} else {
		instance->has_entry = dwarf_lowpc(&scope->die, &instance->entry.v) == 0;
	}
	if (!dwarf_attr(&scope->die, DW_AT_entry_pc, &attribute))
		return;
	if (dwarf_formaddr(&attribute, &instance->entry.v) != 0) {
		if (!instance->has_entry || !attribute__constant(&attribute, &offset))
			return;
		instance->entry.v += offset;
	}
	instance->has_entry = instance->entry_is_stated = true;
	instance->entry_view = die_number(&scope->die, DW_AT_GNU_entry_view, 0);
}

struct error *instance__describe(struct instance *instance)
{
	struct debuginfo *debuginfo = instance->unit->debuginfo;
	Dwarf_Die *die = &instance->scope.die;
	const char *name;

	if (instance->name)
		return NULL;
	if (instance->caller) {
		TRY(instance__describe(instance->caller));
		TRY(unit__file(instance->unit, die_number(die, DW_AT_call_file, UINT64_MAX),
			       &instance->call_file));
		instance->call_line = die_number(die, DW_AT_call_line, 0);
		instance->call_column = die_number(die, DW_AT_call_column, 0);
	}
	TRY(scope__read_ranges(&instance->scope));
	instance__find_entry(instance);
	instance->origin = die_origin(die);
	TRY(die_decl_file(debuginfo, die, &instance->decl_file));
	instance->decl_line = die_number(die, DW_AT_decl_line, 0);
	instance->decl_column = die_number(die, DW_AT_decl_column, 0);
	TRY(index__function_name(debuginfo, die, &name));
	instance->name = name ?: "(anonymous)";
	return NULL;
}

struct error *instance__take_lead_in(struct instance *body, struct dso *dso)
{
	struct scope *scope = &body->scope;
	struct addr_range nops, *ranges;

	if (!instance__has_code(body))
		return NULL;
	TRY(dso__lead_in(dso, body->entry, &nops));
	if (body->entry.v <= nops.start.v || body->entry.v > nops.end.v)
		return NULL;
	TRY_ALLOC(ranges = arena__copy(body->arena, scope->ranges, scope->nr_ranges,
				       sizeof(*ranges)));
	array__for_each(range, ranges, scope->nr_ranges) {
		if (range->start.v == body->entry.v)
			range->start = nops.start;
	}
	scope->ranges = ranges;
	body->lead_in = (struct addr_range){ nops.start, body->entry };
	body->entry = nops.start;
	return NULL;
}

bool instance__has(struct instance *instance, enum trait trait)
{
	Dwarf_Die *die = &instance->scope.die;
	Dwarf_Attribute attribute;
	Dwarf_Block block;

	switch (trait) {
	case TRAIT_RESULT:
		return dwarf_hasattr_integrate(die, DW_AT_type);
	case TRAIT_EXTERNAL:
		return dwarf_hasattr_integrate(die, DW_AT_external);
	case TRAIT_VIRTUAL:
		return dwarf_hasattr_integrate(die, DW_AT_virtuality);
	case TRAIT_THIS:
		return dwarf_hasattr_integrate(die, DW_AT_object_pointer);
	case TRAIT_ARTIFICIAL:
		return dwarf_hasattr_integrate(die, DW_AT_artificial);
	case TRAIT_ABSTRACT_ORIGIN:
		return dwarf_hasattr(die, DW_AT_abstract_origin);
	case TRAIT_OWN_CONVENTION:
		return die_number(die, DW_AT_calling_convention, DW_CC_normal) == DW_CC_nocall;
	case TRAIT_REGISTER_BASE:
		break;
	}
	return !dwarf_formblock(dwarf_attr(die, DW_AT_frame_base, &attribute), &block) &&
	       block.length && block.data[0] != DW_OP_call_frame_cfa;
}

void instance__peek_lines(struct instance *instance, uint32_t *call_line, uint32_t *decl_line)
{
	*call_line = die_number(&instance->scope.die, DW_AT_call_line, 0);
	*decl_line = die_number(&instance->scope.die, DW_AT_decl_line, 0);
}

bool instance__is_within(const struct instance *inner, const struct instance *outer)
{
	while (inner && inner->depth > outer->depth)
		inner = inner->caller;
	return inner == outer;
}

bool instance__same_source(const struct instance *a, const struct instance *b)
{
	return a->decl_line == b->decl_line && same_source_file(a->decl_file, b->decl_file);
}

bool instance__same_function(const struct instance *a, const struct instance *b)
{
	return die_equal(&a->origin, &b->origin) ||
	       (instance__same_source(a, b) && strcmp(a->name, b->name) == 0);
}

bool instance__has_code(const struct instance *instance)
{
	array__for_each(range, instance->scope.ranges, instance->scope.nr_ranges) {
		if (range->start.v < range->end.v)
			return true;
	}
	return false;
}

static const struct language *language_by_number(int number)
{
	switch (number) {
	case DW_LANG_C:
	case DW_LANG_C89:
	case DW_LANG_C99:
	case DW_LANG_C11:
	case 0x2c: /* C17, which the oldest supported dwarf.h lacks */
		return &c_language;
	case DW_LANG_C_plus_plus:
	case DW_LANG_C_plus_plus_03:
	case DW_LANG_C_plus_plus_11:
	case DW_LANG_C_plus_plus_14:
	case 0x2a: /* C++17 and C++20 */
	case 0x2b:
		return &cplusplus_language;
	case DW_LANG_Rust:
		return &rust_language;
	case DW_LANG_Go:
		return &go_language;
	default:
		return &other_language;
	}
}

const struct language *unit__language(const struct unit *unit)
{
	return language_by_number(unit->language);
}

/* The units that dwz makes name no language. What C++ knows of types does no harm in C. */
const struct language *die_language(Dwarf_Die *die)
{
	Dwarf_Die root;
	int number = dwarf_srclang(dwarf_diecu(die, &root, NULL, NULL));

	return number < 0 ? &cplusplus_language : language_by_number(number);
}

bool unit__is_c(const struct unit *unit)
{
	return unit__language(unit) == &c_language;
}

bool unit__is_cplusplus(const struct unit *unit)
{
	return unit__language(unit) == &cplusplus_language;
}

bool unit__is_gcc_lto(const struct unit *unit)
{
	return starts_with(unit->producer, "GNU GIMPLE");
}
