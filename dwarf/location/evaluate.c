#include "dwarf/location/evaluate.h"

#include "dso/symbols/dynamic.h"
#include "dwarf/die.h"
#include "dwarf/location/machine.h"
#include "dwarf/location/opcode.h"
#include "dwarf/variable.h"

#define MAX_PIECES 256
#define MAX_LANDING_SIZE 4

/* Evaluates up to the next piece operation, which goes to @closing, or to the end. */
static struct location evaluation__piece(struct evaluation *evaluation, struct reader *reader,
					 struct opcode *closing)
{
	struct bytes program = { .data = reader->pos };
	bool is_uninitialized = false;

	*closing = (struct opcode){};
	while (reader__left(reader)) {
		if (!opcode__read(reader, evaluation->unit->offset_size, closing)) {
			reader__fail(reader);
			*closing = (struct opcode){};
			return location__missing(UNAVAIL_UNSUPPORTED);
		}
		if (closing->atom == DW_OP_bit_piece)
			break;
		is_uninitialized |= closing->atom == DW_OP_GNU_uninit;
		program.size = reader->pos - program.data;
	}
	if (is_uninitialized)
		return location__missing(UNAVAIL_UNINITIALIZED);
	return evaluation__run(evaluation, program);
}

static struct error *evaluate(const struct moment *moment, struct unit *unit, struct bytes program,
			      bool is_wide, struct location *ret)
{
	struct evaluation evaluation = { .moment = moment,
					 .is_wide = is_wide,
					 .unit = unit,
					 .steps_left = MAX_EXPRESSION_STEPS };
	SCOPED(vec) VEC(struct location_piece) pieces = {};
	struct reader reader = reader__at(program, 0);
	struct location location;
	struct opcode closing;

	do {
		location = evaluation__piece(&evaluation, &reader, &closing);
		TRY(evaluation.err);
		if (closing.atom != DW_OP_bit_piece || closing.first > UINT32_MAX ||
		    closing.second > UINT32_MAX)
			break;
		TRY(vec__push(&pieces,
			      (struct location_piece){ location, closing.second, closing.first }));
	} while (reader__left(&reader) && pieces.len < MAX_PIECES);
	if (pieces.len) {
		location = (struct location){ .kind = LOC_PIECES, .nr_pieces = pieces.len };
		TRY_ALLOC(location.pieces = arena__copy_vec(moment->arena, &pieces));
	}
	*ret = location;
	ret->found_by = evaluation.found_by;
	return NULL;
}

static struct error *moment__constant(const struct moment *moment, Dwarf_Attribute *attribute,
				      struct location *ret)
{
	struct value value = { .reason = UNAVAIL_UNSUPPORTED };
	struct elf_addr addr;
	Dwarf_Block block;
	const char *text;
	uint64_t number;

	if (dwarf_formblock(attribute, &block) == 0) {
		*ret = (struct location){ .kind = LOC_BYTES,
					  .bytes = { block.data, block.length } };
		return NULL;
	}
	text = attribute__string(attribute);
	if (text) {
		*ret = (struct location){ .kind = LOC_BYTES,
					  .bytes = { (const uint8_t *)text, strlen(text) + 1 } };
		return NULL;
	}
	if (attribute->form == DW_FORM_addr && dwarf_formaddr(attribute, &addr.v) == 0)
		TRY(moment__address(moment, addr, &value));
	else if (attribute__constant(attribute, &number))
		TRY_ALLOC(value.expr = expr__const(moment->arena, number));
	*ret = value.expr ? (struct location){ .kind = LOC_VALUE, .expr = value.expr } :
			    location__missing(value.reason);
	return NULL;
}

static struct error *moment__locate_by_symbol(const struct moment *moment, Dwarf_Die *die,
					      struct location *ret)
{
	struct symbol symbol;
	struct value address;

	TRY(die_thread_local_symbol(moment->frames->dso, die, &symbol));
	if (!symbol.name)
		return NULL;
	TRY(moment__thread_local(moment, symbol.addr.v, &address));
	*ret = address.expr ? (struct location){ .kind = LOC_MEMORY, .expr = address.expr } :
			      location__missing(address.reason);
	return NULL;
}

/* clang starts its parameters' locations after a function's landing pad, which changes nothing. */
static struct error *moment__after_landing(const struct moment *moment, struct instant *ret)
{
	struct elf_addr addr = moment->instant.addr;
	struct bytes code;
	struct insn first;

	*ret = moment->instant;
	TRY(dso__read(moment->frames->dso, addr, MAX_LANDING_SIZE, &code));
	if (dso__arch(moment->frames->dso)->decode(code, addr, &first) && first.is_landing)
		*ret = (struct instant){ .addr = { addr.v + first.size } };
	return NULL;
}

static bool die_is_wide(Dwarf_Die *variable)
{
	Dwarf_Die type = die_type(variable);
	Dwarf_Word size;

	return type.addr && !dwarf_aggregate_size(&type, &size) && size == sizeof(uint64_t);
}

struct error *moment__locate(const struct moment *moment, Dwarf_Die *die, struct location *ret)
{
	struct instant instant = moment__described_instant(moment);
	Dwarf_Attribute attribute;
	struct bytes program;
	struct unit *unit;

	*ret = location__missing(UNAVAIL_OPTIMIZED_OUT);
	if (!dwarf_attr(die, DW_AT_location, &attribute)) {
		if (dwarf_attr_integrate(die, DW_AT_const_value, &attribute))
			return moment__constant(moment, &attribute, ret);
		return moment__locate_by_symbol(moment, die, ret);
	}
	TRY(debuginfo__unit_of(moment->frames->debuginfo, die, &unit));
	TRY(loclist__find(unit, die, &attribute, instant, moment->padding, &program));
	if (!program.size && moment__is_at_entry(moment) &&
	    dwarf_tag(die) == DW_TAG_formal_parameter) {
		TRY(moment__after_landing(moment, &instant));
		TRY(loclist__find(unit, die, &attribute, instant, moment->padding, &program));
	}
	return evaluate(moment, unit, program, die_is_wide(die), ret);
}

struct error *moment__cfa(const struct moment *moment, struct value *ret)
{
	const struct arch *arch = dso__arch(moment->frames->dso);

	if (!moment__is_at_entry(moment))
		return frames__cfa(moment->frames, moment->instant.addr, moment->arena, ret);
	/* Known without the tables, which are slow to search in a kernel. */
	*ret = (struct value){ .expr = expr__add(moment->arena, expr__reg(moment->arena, arch->sp),
						 arch->entry_cfa_offset) };
	return ret->expr ? NULL : error__no_memory();
}

struct error *moment__address(const struct moment *moment, struct elf_addr addr, struct value *ret)
{
	struct dso *dso = moment->frames->dso;
	const struct dso_section *section = dso__section_at(dso, addr);
	struct arena *arena = moment->arena;
	struct anchor anchor = {};
	struct elf_addr slot;

	if (section && dso__kind(dso) != DSO_USER && strstr(section->name, "percpu")) {
		*ret = (struct value){ .reason = UNAVAIL_THREAD_LOCAL };
		return NULL;
	}
	/* The linker leaves 0 or -1 for data that it dropped. */
	if (!section && (addr.v == 0 || addr.v >= UINT64_MAX - 1)) {
		*ret = (struct value){ .reason = UNAVAIL_OPTIMIZED_OUT };
		return NULL;
	}
	if (dso__kind(dso) != DSO_USER) {
		SCOPED(error) struct error *nameless = dso__anchor(dso, addr, &anchor);

		if (nameless) {
			*ret = (struct value){ .reason = UNAVAIL_UNSUPPORTED };
			return NULL;
		}
		TRY_ALLOC(anchor.symbol = arena__strdup(arena, anchor.symbol));
	}
	*ret = (struct value){ .expr = expr__addr(arena, addr, anchor) };
	if (dso__kind(dso) == DSO_USER && dso__data_slot(dso, addr, &slot))
		ret->expr = expr__load(arena, expr__addr(arena, slot, (struct anchor){}),
				       sizeof(uint64_t), false);
	return ret->expr ? NULL : error__no_memory();
}
