/*
 * compare-index -k|-m|-x FILE [SYMFS]: holds the index and the line tables against a plain libdw
 * walk of the same file. Prints how much it compared, or the first difference.
 * compare-index --rows FILE: prints the line, column and view of every row.
 */
#include <inttypes.h>
#include <stdio.h>

#include "dso/target.h"
#include "dwarf/die.h"
#include "dwarf/index/index.h"
#include "dwarf/line/line.h"
#include "dwarf/location/debug-frame.h"
#include "lib/hashmap.h"
#include "lib/path.h"
#include "lib/strbuf.h"

/* A lookup by name costs more than one by address, so large files get a sample of them. */
#define NAME_SAMPLE 300

struct oracle {
	struct debuginfo *debuginfo;
	struct cfi_table debug_frame;
	struct arena arena;
	struct hashmap scopes; /* the address of a DIE to the DIE that qualifies its name */
	struct copy_list copies;
	struct die_list globals;
	struct unit_list units;
	bool in_shared_file;
	size_t nr_ranges, nr_rows, nr_files;
};

static void oracle__cleanup(struct oracle *oracle)
{
	cfi_table__cleanup(&oracle->debug_frame);
	debuginfo__delete(oracle->debuginfo);
	arena__cleanup(&oracle->arena);
	hashmap__cleanup(&oracle->scopes);
	vec__cleanup(&oracle->copies);
	vec__cleanup(&oracle->globals);
	vec__cleanup(&oracle->units);
}

static struct error *differs(Dwarf_Die *die, const char *what)
{
	return error__new(ERR_MISMATCH, "%s, at 0x%" PRIx64 " (%s)", what, dwarf_dieoffset(die),
			  dwarf_diename(die) ?: "unnamed");
}

static bool is_type(int tag)
{
	return tag == DW_TAG_structure_type || tag == DW_TAG_class_type ||
	       tag == DW_TAG_union_type || tag == DW_TAG_enumeration_type;
}

/* Where a DIE is. */
struct place {
	struct oracle *oracle;
	Dwarf_Die *scope, *body;
	bool is_local, is_flat;
};

static struct error *visit(Dwarf_Die *die, void *data)
{
	struct place inner = *(struct place *)data;
	struct oracle *oracle = inner.oracle;
	int tag = dwarf_tag(die);
	bool is_scope = tag == DW_TAG_subprogram || tag == DW_TAG_namespace || is_type(tag);

	if (is_scope && inner.scope)
		TRY(hashmap__set(&oracle->scopes, (uintptr_t)die->addr, inner.scope));
	if (is_scope && !inner.is_flat && dwarf_haschildren(die))
		TRY_ALLOC(inner.scope = arena__copy(&oracle->arena, die, 1, sizeof(*die)));
	if (tag == DW_TAG_subprogram) {
		inner.body = dwarf_hasattr(die, DW_AT_low_pc) || dwarf_hasattr(die, DW_AT_ranges) ?
				     die :
				     NULL;
		inner.is_local = true;
	}
	if (inner.body && (tag == DW_TAG_subprogram || tag == DW_TAG_inlined_subroutine))
		TRY(vec__push(&oracle->copies, (struct function_copy){ *die, *inner.body }));
	if (!inner.is_local && !oracle->in_shared_file && dwarf_diename(die) &&
	    (tag == DW_TAG_variable ? dwarf_hasattr(die, DW_AT_location) :
				      is_type(tag) && !dwarf_hasattr(die, DW_AT_declaration)))
		TRY(vec__push(&oracle->globals, *die));
	return die_each_child(die, visit, &inner);
}

static struct error *oracle__walk(struct oracle *oracle, Dwarf *dwarf)
{
	Dwarf_Die root, split;
	struct unit *unit;
	uint8_t type;

	for (Dwarf_CU *cu = NULL; !dwarf_get_units(dwarf, cu, &cu, NULL, &type, &root, &split);) {
		Dwarf_Die *top = type == DW_UT_skeleton ? &split : &root;
		struct place place = { .oracle = oracle };
		int language;

		TRY(debuginfo__unit_of(oracle->debuginfo, &root, &unit));
		if (type == DW_UT_compile || type == DW_UT_skeleton)
			TRY(vec__push(&oracle->units, unit));
		language = dwarf_srclang(top);
		place.is_flat = language == DW_LANG_C89 || language == DW_LANG_C99 ||
				language == DW_LANG_C11 || language == DW_LANG_Go;
		TRY(die_each_child(top, visit, &place));
	}
	return NULL;
}

static void oracle__print_name(const struct oracle *oracle, Dwarf_Die die, struct strbuf *out)
{
	static const unsigned int links[] = { DW_AT_abstract_origin, DW_AT_specification,
					      DW_AT_extension, DW_AT_signature };
	const char *name = dwarf_diename(&die);
	Dwarf_Attribute attr;
	Dwarf_Die *scope;

	name = name ?: dwarf_formstring(dwarf_attr_integrate(&die, DW_AT_linkage_name, &attr));
	for (size_t i = 0; i < ARRAY_SIZE(links);) {
		i = dwarf_formref_die(dwarf_attr(&die, links[i], &attr), &die) ? 0 : i + 1;
		name = name ?: dwarf_diename(&die);
	}
	scope = hashmap__get(&oracle->scopes, (uintptr_t)die.addr);
	if (scope)
		oracle__print_name(oracle, *scope, out);
	if (dwarf_tag(&die) == DW_TAG_namespace &&
	    (!name || *name == '{' || dwarf_hasattr(&die, DW_AT_export_symbols)))
		return;
	if (name || is_type(dwarf_tag(&die)))
		strbuf__printf(out, "%s%s", out->len ? "::" : "", name ?: "{unnamed}");
	else
		strbuf__truncate(out, 0);
}

static bool holds(const struct die_list *list, const Dwarf_Die *wanted)
{
	vec__for_each(die, list) {
		if (die_equal(die, wanted))
			return true;
	}
	return false;
}

static bool is_live(const struct oracle *oracle, uint64_t addr)
{
	return debuginfo__is_live_code(oracle->debuginfo, (struct elf_addr){ addr });
}

/* The part of a line table that is cut out for a body must give the rows of the whole. */
static struct error *check_line_part(struct oracle *oracle, Dwarf_Die *body,
				     const struct range_list *ranges)
{
	const struct line_table *part;
	struct line_table whole;
	struct unit *unit;

	TRY(debuginfo__unit_of(oracle->debuginfo, body, &unit));
	TRY(unit__lines_in(unit, ranges->items, ranges->len, &part));
	TRY(unit__borrow_lines(unit, &whole));
	vec__for_each(range, ranges) {
		for (struct elf_addr at = range->start;
		     at.v <= range->end.v && is_live(oracle, range->start.v);
		     at.v += 1 + (range->end.v - at.v) / 4) {
			const struct line_row *a = line_table__row_at(part, at),
					      *b = line_table__row_at(&whole, at);

			if (!a != !b || (a && (a->line != b->line || a->view != b->view ||
					       a[1].addr.v != b[1].addr.v)))
				return differs(body,
					       "a part of the line table differs from the whole");
		}
	}
	return NULL;
}

/* So must the view of one entry of .debug_frame. */
static struct error *check_frame(struct oracle *oracle, Dwarf_Die *body, struct elf_addr addr)
{
	Dwarf_CFI *tables[2] = { dwarf_getcfi(debuginfo__dwarf(oracle->debuginfo)) };
	uint64_t rules[2][3] = {};

	TRY(cfi_table__at(&oracle->debug_frame, oracle->debuginfo, addr, &tables[1]));
	for (size_t i = 0; i < ARRAY_SIZE(tables); i++) {
		SCOPED(heap) Dwarf_Frame *frame = NULL;
		size_t nr_ops;
		Dwarf_Op *ops;

		if (!dwarf_cfi_addrframe(tables[i], addr.v, &frame) &&
		    !dwarf_frame_cfa(frame, &ops, &nr_ops) && nr_ops)
			memcpy(rules[i], (uint64_t[]){ ops->atom, ops->number, ops->number2 },
			       sizeof(rules[i]));
	}
	return memcmp(rules[0], rules[1], sizeof(rules[0])) ? differs(body, "the frames differ") :
							      NULL;
}

static struct error *oracle__check_ranges(struct oracle *oracle, Dwarf_Die *body)
{
	SCOPED(vec) struct range_list ranges = {};

	TRY(die_ranges(body, &ranges));
	vec__for_each(range, &ranges) {
		struct elf_addr ends[] = { range->start, { range->end.v - 1 }, range->end };

		if (range->start.v >= range->end.v ||
		    !debuginfo__is_live_code(oracle->debuginfo, range->start))
			continue;
		array__for_each(addr, ends, ARRAY_SIZE(ends)) {
			SCOPED(vec) struct die_list bodies = {};

			TRY(index__bodies_at(oracle->debuginfo, *addr, &bodies));
			if (holds(&bodies, body) != (dwarf_haspc(body, addr->v) == 1))
				return differs(body, "the ranges of a body differ");
		}
		TRY(check_frame(
			oracle, body,
			(struct elf_addr){ range->start.v + (range->end.v - range->start.v) / 2 }));
		oracle->nr_ranges++;
	}
	return check_line_part(oracle, body, &ranges);
}

static struct error *oracle__check_lookup(struct oracle *oracle, Dwarf_Die *copy, const char *name)
{
	SCOPED(vec) struct copy_list found = {};

	TRY(index__find_functions(oracle->debuginfo, name, &found));
	vec__for_each(other, &found) {
		if (die_equal(&other->die, copy))
			return NULL;
	}
	return error__wrap(differs(copy, "a copy is not found by its name"), "%s", name);
}

/* The index learns the type of a Rust trait method from outside the DIE tree. */
static bool is_same_name(const char *indexed, const char *walked, Dwarf_Die *copy)
{
	Dwarf_Die root;

	if (dwarf_srclang(dwarf_diecu(copy, &root, NULL, NULL)) == DW_LANG_Rust)
		return ends_with(indexed, dwarf_diename(copy)) &&
		       !strncmp(indexed, walked, strcspn(walked, ":"));
	return strcmp(indexed, walked) == 0;
}

static struct error *oracle__check_copies(struct oracle *oracle)
{
	SCOPED(vec) struct copy_list indexed = {};
	SCOPED(strbuf) struct strbuf walked = {};
	size_t next = 0, stride = oracle->copies.len / NAME_SAMPLE + 1;

	TRY(index__find_functions(oracle->debuginfo, "*", &indexed));
	vec__for_each(copy, &oracle->copies) {
		const char *name;

		strbuf__truncate(&walked, 0);
		oracle__print_name(oracle, copy->die, &walked);
		if (die_equal(&copy->die, &copy->body))
			TRY(oracle__check_ranges(oracle, &copy->die));
		if (!walked.len)
			continue;
		if (next == indexed.len || !die_equal(&indexed.items[next].die, &copy->die) ||
		    !die_equal(&indexed.items[next].body, &copy->body))
			return differs(&copy->die,
				       "the index lacks a copy, or gives it another body");
		TRY(index__function_name(oracle->debuginfo, &copy->die, &name));
		if (!is_same_name(name, walked.text, &copy->die))
			return error__wrap(differs(&copy->die, "the names differ"), "%s, %s", name,
					   walked.text);
		if (next++ % stride == 0)
			TRY(oracle__check_lookup(oracle, &copy->die, name));
	}
	return next == indexed.len ? NULL : differs(&indexed.items[next].die, "libdw lacks a copy");
}

static struct error *oracle__check_globals(struct oracle *oracle)
{
	for (size_t i = 0; i < oracle->globals.len; i += oracle->globals.len / NAME_SAMPLE + 1) {
		SCOPED(vec) struct die_list found = {};
		Dwarf_Die *die = &oracle->globals.items[i];
		bool is_found = false;

		/* Nobody can type the names that rustc gives to vtables. */
		if (*dwarf_diename(die) == '<')
			continue;
		if (dwarf_tag(die) == DW_TAG_variable) {
			TRY(index__find_variables(oracle->debuginfo, dwarf_diename(die), &found));
			is_found = holds(&found, die);
		} else {
			TRY(index__find_definitions(oracle->debuginfo, die, &found));
			vec__for_each(type, &found)
				is_found |= dwarf_bytesize(type) == dwarf_bytesize(die);
		}
		if (!is_found)
			return differs(die, "a variable or type is not found by its name");
	}
	return NULL;
}

static uint64_t row_hash(uint64_t addr, uint32_t line, uint16_t column, bool is_stmt,
			 const char *path)
{
	const char *file = path__base(path ?: "");
	uint64_t facts[] = { addr, line, column, is_stmt, hash_bytes(file, strlen(file)) };

	return hash_bytes(facts, sizeof(facts));
}

/* libdw sorts the rows in its own way, so they are compared as a sum of hashes. */
static struct error *oracle__check_lines(struct oracle *oracle, struct unit *unit)
{
	const struct line_table *table;
	uint64_t balance = 0, previous = 0, last;
	size_t nr_lines = 0;
	Dwarf_Lines *lines;
	const char *path;

	TRY(unit__lines(unit, &table));
	/* libdw turns any row at a unit's highest address into an end marker. */
	last = table->nr_rows ? table->rows[table->nr_rows - 1].addr.v : 0;
	array__for_each(row, table->rows, table->nr_rows) {
		if (row->addr.v < previous)
			return differs(&unit->die, "the rows are not sorted");
		previous = row->addr.v;
		TRY(unit__file(unit, row->file, &path));
		if (!row->end_sequence && row->addr.v != last && is_live(oracle, row->addr.v))
			balance +=
				row_hash(row->addr.v, row->line, row->column, row->is_stmt, path);
	}
	dwarf_getsrclines(&unit->skeleton, &lines, &nr_lines);
	for (size_t i = 0; i < nr_lines; i++) {
		Dwarf_Line *row = dwarf_onesrcline(lines, i);
		bool is_stmt, is_end;
		int line, column;
		Dwarf_Addr addr;

		if (dwarf_lineaddr(row, &addr) || dwarf_lineno(row, &line) ||
		    dwarf_linecol(row, &column) || dwarf_linebeginstatement(row, &is_stmt) ||
		    dwarf_lineendsequence(row, &is_end))
			return differs(&unit->die, "libdw cannot read a row");
		if (!is_end && addr != last && is_live(oracle, addr))
			balance -= row_hash(addr, line, column, is_stmt,
					    dwarf_linesrc(row, NULL, NULL));
	}
	oracle->nr_rows += table->nr_rows;
	return balance ? differs(&unit->die, "the rows differ") : NULL;
}

/* Looks the unit up by the last file that libdw lists for it. */
static struct error *oracle__check_files(struct oracle *oracle, struct unit *unit)
{
	SCOPED(vec) struct unit_list found = {};
	size_t nr_files = 0;
	Dwarf_Files *files;

	if (dwarf_getsrcfiles(&unit->skeleton, &files, &nr_files) || !nr_files)
		return NULL;
	oracle->nr_files++;
	TRY(index__find_units(oracle->debuginfo, dwarf_filesrc(files, nr_files - 1, NULL, NULL),
			      &found));
	vec__for_each(other, &found) {
		if (die_equal(&(*other)->die, &unit->die))
			return NULL;
	}
	return differs(&unit->die, "a unit is not found by its file");
}

static struct error *oracle__compare(struct oracle *oracle)
{
	TRY(oracle__check_copies(oracle));
	TRY(oracle__check_globals(oracle));
	for (size_t i = 0; i < oracle->units.len; i++) {
		TRY(oracle__check_lines(oracle, oracle->units.items[i]));
		if (i % (oracle->units.len / NAME_SAMPLE + 1) == 0)
			TRY(oracle__check_files(oracle, oracle->units.items[i]));
	}
	printf("{\"copies\": %zu, \"ranges\": %zu, \"globals\": %zu, \"rows\": %zu, \"files\": %zu}\n",
	       oracle->copies.len, oracle->nr_ranges, oracle->globals.len, oracle->nr_rows,
	       oracle->nr_files);
	return NULL;
}

static struct error *oracle__print_rows(struct oracle *oracle)
{
	const struct line_table *table;

	vec__for_each(unit, &oracle->units) {
		TRY(unit__lines(*unit, &table));
		array__for_each(row, table->rows, table->nr_rows) {
			if (!row->end_sequence)
				printf("%u %u %u\n", row->line, row->column, row->view);
		}
	}
	return NULL;
}

static struct error *run(const char *mode, const char *path, const char *symfs)
{
	struct target_options options = { .symfs = symfs, .no_cache = true };
	SCOPED(target) struct target *target = NULL;
	SCOPED(oracle) struct oracle oracle = {};
	struct dso *dso;
	Dwarf *alt;

	*(mode[1] == 'k' ? &options.vmlinux :
	  mode[1] == 'm' ? &options.module :
			   &options.exec) = path;
	TRY(target__new(&options, &target));
	TRY(target__dso(target, 0, &dso));
	TRY(debuginfo__new(dso, &oracle.debuginfo));
	TRY(oracle__walk(&oracle, debuginfo__dwarf(oracle.debuginfo)));
	alt = dwarf_getalt(debuginfo__dwarf(oracle.debuginfo));
	oracle.in_shared_file = true;
	if (alt)
		TRY(oracle__walk(&oracle, alt));
	return strcmp(mode, "--rows") == 0 ? oracle__print_rows(&oracle) : oracle__compare(&oracle);
}

int main(int argc, char **argv)
{
	SCOPED(error)
	struct error *err = argc < 3 ? error__new(ERR_USAGE, "too few arguments") :
				       run(argv[1], argv[2], argv[3]);

	if (err)
		fprintf(stderr, "%s\n", err->message);
	return err != NULL;
}
