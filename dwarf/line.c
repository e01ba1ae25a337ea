/* Runs line programs. */
#include <inttypes.h>

#include "dwarf/debuginfo-internal.h"
#include "lib/search.h"

#define LAST_OPCODE 255

/* Rows whose addresses never fall, and an end marker. */
struct sequence {
	struct addr_range range;
	size_t first_row, nr_rows;
};

struct line_machine {
	const struct debuginfo *debuginfo;
	const struct line_header *header;
	struct reader program;
	struct line_row row;
	struct row_list *rows;
	size_t sequence_start;
	VEC(struct sequence) sequences;
};

static void line_machine__cleanup(struct line_machine *machine)
{
	vec__cleanup(&machine->sequences);
}

static void line_machine__reset(struct line_machine *machine)
{
	machine->row = (struct line_row){ .line = 1,
					  .file = 1,
					  .is_stmt = machine->header->default_is_stmt };
	machine->sequence_start = machine->rows->len;
}

static inline void line_machine__advance(struct line_machine *machine, uint64_t instructions)
{
	machine->row.addr.v += instructions * machine->header->instruction_size;
	if (instructions)
		machine->row.view = 0;
}

static inline struct error *line_machine__emit(struct line_machine *machine)
{
	TRY(vec__push(machine->rows, machine->row));
	machine->row.view++;
	machine->row.prologue_end = false;
	return NULL;
}

static bool rows_are_ordered(const struct line_row *rows, size_t count)
{
	for (size_t i = 1; i < count; i++) {
		if (rows[i].addr.v < rows[i - 1].addr.v)
			return false;
	}
	return true;
}

static struct error *line_machine__end_sequence(struct line_machine *machine)
{
	struct row_list *rows = machine->rows;
	struct sequence sequence = { .first_row = machine->sequence_start };

	machine->row.end_sequence = true;
	machine->row.is_stmt = false;
	TRY(line_machine__emit(machine));
	sequence.range =
		(struct addr_range){ rows->items[sequence.first_row].addr, machine->row.addr };
	sequence.nr_rows = rows->len - sequence.first_row;
	/* Only the start tells: dropped code that is counted from 0 may run on into live code. */
	if (sequence.range.start.v == sequence.range.end.v ||
	    !debuginfo__is_live_code(machine->debuginfo, sequence.range.start))
		rows->len = sequence.first_row;
	else if (rows_are_ordered(&rows->items[sequence.first_row], sequence.nr_rows))
		TRY(vec__push(&machine->sequences, sequence));
	else
		reader__fail(&machine->program);
	line_machine__reset(machine);
	return NULL;
}

static struct error *line_machine__run_extended(struct line_machine *machine)
{
	struct reader *program = &machine->program;
	struct reader operation = reader__at(reader__bytes(program, reader__uleb(program)), 0);

	switch (reader__uint(&operation, 1)) {
	case DW_LNE_end_sequence:
		return line_machine__end_sequence(machine);
	case DW_LNE_set_address:
		/* gas restarts the views this way even where the address stays the same. */
		machine->row.addr.v = reader__uint(&operation, reader__left(&operation));
		machine->row.view = 0;
		return NULL;
	default:
		return NULL;
	}
}

static struct error *line_machine__run_standard(struct line_machine *machine, uint8_t opcode)
{
	const struct line_header *header = machine->header;
	struct reader *program = &machine->program;
	struct line_row *row = &machine->row;

	switch (opcode) {
	case 0:
		return line_machine__run_extended(machine);
	case DW_LNS_copy:
		return line_machine__emit(machine);
	case DW_LNS_advance_pc:
		line_machine__advance(machine, reader__uleb(program));
		break;
	case DW_LNS_advance_line:
		row->line += reader__sleb(program);
		break;
	case DW_LNS_set_file:
		row->file = reader__uleb(program);
		break;
	case DW_LNS_set_column:
		row->column = reader__uleb(program);
		break;
	case DW_LNS_negate_stmt:
		row->is_stmt = !row->is_stmt;
		break;
	case DW_LNS_const_add_pc:
		line_machine__advance(machine,
				      (LAST_OPCODE - header->opcode_base) / header->line_range);
		break;
	case DW_LNS_fixed_advance_pc:
		/* The one step that keeps counting views: its writer may not know if it moves. */
		row->addr.v += reader__uint(program, 2);
		break;
	case DW_LNS_set_prologue_end:
		row->prologue_end = true;
		break;
	default:
		for (size_t left = header->nr_operands[opcode - 1]; left; left--)
			reader__uleb(program);
	}
	return NULL;
}

static struct error *line_machine__run(struct line_machine *machine)
{
	const struct line_header *header = machine->header;

	line_machine__reset(machine);
	while (reader__left(&machine->program)) {
		uint8_t opcode = *machine->program.pos++;

		if (opcode < header->opcode_base) {
			TRY(line_machine__run_standard(machine, opcode));
			continue;
		}
		opcode -= header->opcode_base;
		line_machine__advance(machine, opcode / header->line_range);
		machine->row.line += header->line_base + opcode % header->line_range;
		TRY(line_machine__emit(machine));
	}
	return NULL;
}

static int compare_sequences(const void *a, const void *b)
{
	const struct sequence *x = a, *y = b;

	return COMPARE(x->range.start.v, y->range.start.v) ?: COMPARE(x->first_row, y->first_row);
}

/*
 * Functions that the linker folded into one have sequences that overlap. Merging the rows keeps
 * the table sorted and loses the lines of neither. Returns the new number of rows.
 */
static size_t merge_rows(struct line_row *rows, size_t nr_rows, const struct line_row *added,
			 size_t nr_added)
{
	size_t total;

	/* Of the two end markers only the later one stays. */
	if (rows[nr_rows - 1].addr.v <= added[nr_added - 1].addr.v)
		nr_rows--;
	else
		nr_added--;
	total = nr_rows + nr_added;
	for (size_t out = total; nr_added; out--) {
		bool old_is_later =
			nr_rows && rows[nr_rows - 1].addr.v > added[nr_added - 1].addr.v;

		rows[out - 1] = old_is_later ? rows[--nr_rows] : added[--nr_added];
	}
	return total;
}

static struct error *line_machine__save(struct line_machine *machine, struct arena *arena,
					struct line_table *ret)
{
	struct line_row *rows = arena__array(arena, struct line_row, machine->rows->len);
	size_t nr_rows = 0;

	TRY_ALLOC(rows);
	vec__sort(&machine->sequences, compare_sequences);
	vec__for_each(sequence, &machine->sequences) {
		const struct line_row *added = machine->rows->items + sequence->first_row;

		if (nr_rows && rows[nr_rows - 1].addr.v > sequence->range.start.v) {
			nr_rows = merge_rows(rows, nr_rows, added, sequence->nr_rows);
		} else {
			memcpy(rows + nr_rows, added, sequence->nr_rows * sizeof(*rows));
			nr_rows += sequence->nr_rows;
		}
	}
	*ret = (struct line_table){ rows, nr_rows };
	return NULL;
}

struct error *unit__lines(struct unit *unit, const struct line_table **ret)
{
	struct debuginfo *debuginfo = unit->debuginfo;
	struct unit_state *state = unit__state(unit);
	SCOPED(line_machine)
	struct line_machine machine = { .debuginfo = debuginfo, .rows = &debuginfo->decoded_rows };

	if (!state->lines.rows) {
		TRY(unit__line_header(unit, &machine.header));
		machine.rows->len = 0;
		if (machine.header) {
			machine.program = machine.header->program;
			TRY(line_machine__run(&machine));
		}
		if (machine.program.failed)
			return debuginfo__corrupt(
				debuginfo, "the line table at 0x%" PRIx64 " has a bad program",
				state->line_offset);
		TRY(line_machine__save(&machine, &debuginfo->arena, &state->lines));
	}
	*ret = &state->lines;
	return NULL;
}

/* The number of rows below @addr. */
static size_t line_table__count_below(const struct line_table *table, uint64_t addr)
{
	return PARTITION_POINT(i, table->nr_rows, table->rows[i].addr.v < addr);
}

const struct line_row *line_table__first_from(const struct line_table *table, struct elf_addr addr)
{
	size_t first = line_table__count_below(table, addr.v);

	/* Rows up to an end marker at @addr belong to the code before it. */
	for (size_t i = first; i < table->nr_rows && table->rows[i].addr.v == addr.v; i++) {
		if (table->rows[i].end_sequence)
			first = i + 1;
	}
	return table->rows + first;
}

const struct line_row *line_table__row_at(const struct line_table *table, struct elf_addr addr)
{
	size_t count = line_table__count_below(table, addr.v + 1);

	return count && !table->rows[count - 1].end_sequence ? &table->rows[count - 1] : NULL;
}
