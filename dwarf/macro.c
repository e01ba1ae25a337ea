#include "dwarf/macro.h"

#include <string.h>

#include "dwarf/line/line.h"

#define MAX_IMPORTS 65536
#define MAX_NESTING 256

struct macro_walk {
	struct unit *unit;
	const char *file;
	uint32_t line;
	unsigned int depth, nr_imports;
	unsigned int file_depth; /* at which the file is open, or 0 */
	unsigned int nr_all_imports;
	bool is_over;
	struct hashmap *macros;
	struct arena *arena;
	struct error *err;
};

/* @text is "NAME" to undefine it, "NAME BODY", or "NAME(PARAMETERS) BODY". */
static struct error *macro_walk__define(struct macro_walk *walk, const char *text, bool is_defined)
{
	size_t len = strcspn(text, " (");
	const char *name = arena__strndup(walk->arena, text, len);

	TRY_ALLOC(name);
	return hashmap__set_string(
		walk->macros, name,
		(void *)(is_defined && text[len] == ' ' ? text + len + 1 : name));
}

static struct error *macro_walk__enter(struct macro_walk *walk, uint64_t number)
{
	const char *file;

	TRY(unit__file(walk->unit, number, &file));
	walk->depth++;
	if (!walk->file_depth && same_source_file(file, walk->file))
		walk->file_depth = walk->depth;
	return NULL;
}

static int take_macro(Dwarf_Macro *macro, void *data);

static void macro_walk__import(struct macro_walk *walk, Dwarf_Macro *macro)
{
	Dwarf_Attribute attribute;
	Dwarf_Word offset;

	if (++walk->nr_all_imports > MAX_IMPORTS) {
		walk->err = error__new(ERR_CORRUPT,
				       "the macros of a unit import each other without end");
		return;
	}
	if (++walk->nr_imports < MAX_NESTING && !dwarf_macro_param(macro, 0, &attribute) &&
	    !dwarf_formudata(&attribute, &offset))
		dwarf_getmacros_off(dwarf_cu_getdwarf(walk->unit->die.cu), offset, take_macro, walk,
				    DWARF_GETMACROS_START);
	walk->nr_imports--;
}

static int take_macro(Dwarf_Macro *macro, void *data)
{
	struct macro_walk *walk = data;
	Dwarf_Word line = 0, number = 0;
	const char *text = NULL;
	unsigned int opcode;

	dwarf_macro_opcode(macro, &opcode);
	if (opcode == DW_MACRO_import) {
		macro_walk__import(walk, macro);
	} else if (opcode == DW_MACRO_end_file) {
		walk->is_over = walk->depth-- == walk->file_depth;
	} else if (!dwarf_macro_param1(macro, &line) &&
		   !dwarf_macro_param2(macro, &number, &text)) {
		walk->is_over =
			walk->file_depth && walk->depth == walk->file_depth && line > walk->line;
		if (!walk->is_over && opcode == DW_MACRO_start_file)
			walk->err = macro_walk__enter(walk, number);
		else if (!walk->is_over && text)
			walk->err = macro_walk__define(walk, text,
						       opcode == DW_MACRO_define ||
							       opcode == DW_MACRO_define_strp ||
							       opcode == DW_MACRO_define_sup ||
							       opcode == DW_MACRO_define_strx);
	}
	return walk->err || walk->is_over ? DWARF_CB_ABORT : DWARF_CB_OK;
}

struct error *instance__macros(struct instance *instance, const char *file, uint32_t line,
			       struct hashmap *ret, struct arena *arena)
{
	struct macro_walk walk = { .file = file, .line = line, .macros = ret, .arena = arena };

	/* With LTO they stay in the unit that the function was compiled in. */
	TRY(debuginfo__unit_of(instance->unit->debuginfo, &instance->origin, &walk.unit));
	dwarf_getmacros(&walk.unit->die, take_macro, &walk, DWARF_GETMACROS_START);
	return walk.err;
}
