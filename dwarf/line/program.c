/* Runs line programs. */
#include <inttypes.h>

#include "dwarf/line/internal.h"

#define LAST_OPCODE 255

/* Rows whose addresses never fall, and an end row. */
struct sequence {
	struct addr_range range;
	size_t first_row, nr_rows;
};

/* Kept apart from the machine, and as plain numbers, so that they stay in the CPU's registers. */
struct registers {
	uint64_t addr;
	uint32_t line, file, view, column;
	bool is_stmt, prologue_end;
};

struct line_machine {
	const struct debuginfo *debuginfo;
	const struct line_header *header;
	struct row_list *rows;
	size_t sequence_start;
	VEC(struct sequence) sequences;
	bool went_back; /* in the current sequence */
	bool is_corrupt;
};

static void line_machine__cleanup(struct line_machine *machine)
{
	vec__cleanup(&machine->sequences);
}

static inline struct registers registers__initial(const struct line_header *header)
{
	return (struct registers){ .line = 1, .file = 1, .is_stmt = header->default_is_stmt };
}

static inline void registers__advance(struct registers *now, const struct line_header *header,
				      uint64_t instructions)
{
	now->addr += instructions * header->instruction_size;
	now->view *= !instructions;
}

static inline struct error *registers__emit(struct registers *now, struct row_list *rows)
{
	struct line_row *row;

	TRY(vec__reserve(rows, 1));
	row = &rows->items[rows->len++];
	row->addr.v = now->addr;
	row->line = now->line;
	row->file = now->file;
	row->view = now->view++;
	row->column = now->column;
	row->is_stmt = now->is_stmt;
	row->prologue_end = now->prologue_end;
	row->is_hidden = row->end_sequence = now->prologue_end = false;
	return NULL;
}

/* The last row becomes the end row. */
static struct error *line_machine__end_sequence(struct line_machine *machine)
{
	struct row_list *rows = machine->rows;
	const struct line_row *first = &rows->items[machine->sequence_start];
	struct sequence sequence = { { first->addr, vec__last(rows)->addr },
				     machine->sequence_start,
				     rows->len - machine->sequence_start };

	vec__last(rows)->end_sequence = true;
	vec__last(rows)->is_stmt = false;
	/* Only the start tells: dropped code that is counted from 0 may run on into live code. */
	if (sequence.range.start.v == sequence.range.end.v ||
	    !debuginfo__is_live_code(machine->debuginfo, sequence.range.start))
		rows->len = sequence.first_row;
	else if (!machine->went_back && sequence.range.start.v < sequence.range.end.v)
		TRY(vec__push(&machine->sequences, sequence));
	else
		machine->is_corrupt = true;
	machine->sequence_start = rows->len;
	machine->went_back = false;
	return NULL;
}

static inline struct error *line_machine__run_extended(struct line_machine *machine,
						       struct reader operation,
						       struct registers *now)
{
	switch (reader__uint(&operation, 1)) {
	case DW_LNE_end_sequence:
		TRY(registers__emit(now, machine->rows));
		*now = registers__initial(machine->header);
		return line_machine__end_sequence(machine);
	case DW_LNE_set_address:
		/* gas restarts the views this way even where the address stays the same. */
		now->addr = reader__uint(&operation, reader__left(&operation));
		now->view = 0;
		machine->went_back |= machine->rows->len > machine->sequence_start &&
				      now->addr < vec__last(machine->rows)->addr.v;
		return NULL;
	default:
		return NULL;
	}
}

static inline struct error *line_machine__run_standard(struct line_machine *machine, uint8_t opcode,
						       struct reader *program,
						       struct registers *now)
{
	const struct line_header *header = machine->header;
	uint64_t distance;

	switch (opcode) {
	case 0:
		return line_machine__run_extended(
			machine, reader__at(reader__bytes(program, reader__uleb(program)), 0), now);
	case DW_LNS_copy:
		return registers__emit(now, machine->rows);
	case DW_LNS_advance_pc:
		distance = reader__uleb(program);
		machine->went_back |= distance > UINT32_MAX;
		registers__advance(now, header, distance);
		break;
	case DW_LNS_advance_line:
		now->line += reader__sleb(program);
		break;
	case DW_LNS_set_file:
		now->file = reader__uleb(program);
		break;
	case DW_LNS_set_column:
		now->column = reader__uleb(program);
		break;
	case DW_LNS_negate_stmt:
		now->is_stmt = !now->is_stmt;
		break;
	case DW_LNS_const_add_pc:
		registers__advance(now, header,
				   (LAST_OPCODE - header->opcode_base) / header->line_range);
		break;
	case DW_LNS_fixed_advance_pc:
		/* The one step that keeps counting views: its writer may not know if it moves. */
		now->addr += reader__uint(program, 2);
		break;
	case DW_LNS_set_prologue_end:
		now->prologue_end = true;
		break;
	default:
		for (size_t left = header->nr_operands[opcode - 1]; left; left--)
			reader__uleb(program);
	}
	return NULL;
}

static struct error *line_machine__run(struct line_machine *machine)
{
	const struct line_header header = *machine->header;
	struct registers now = registers__initial(&header);
	struct reader program = header.program;
	/* To divide by it, since the opcodes are small. */
	uint32_t reciprocal = (1 << 16) / header.line_range + 1;

	while (reader__left(&program)) {
		uint8_t opcode = *program.pos++;
		uint32_t instructions;

		if (opcode < header.opcode_base) {
			TRY(line_machine__run_standard(machine, opcode, &program, &now));
			continue;
		}
		opcode -= header.opcode_base;
		instructions = opcode * reciprocal >> 16;
		registers__advance(&now, &header, instructions);
		now.line += header.line_base + opcode - instructions * header.line_range;
		TRY(registers__emit(&now, machine->rows));
	}
	machine->is_corrupt |= program.failed;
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

	for (size_t i = nr_rows - 1; i > 0 && rows[i - 1].addr.v >= added->addr.v; i--)
		rows[i - 1].is_hidden |= rows[i - 1].addr.v != rows[i].addr.v;
	/* Of the two end rows only the later one stays. */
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

static bool line_machine__is_sorted(const struct line_machine *machine)
{
	const struct sequence *sequences = machine->sequences.items;

	for (size_t i = 1; i < machine->sequences.len; i++) {
		if (sequences[i].range.start.v < sequences[i - 1].range.end.v)
			return false;
	}
	return true;
}

static struct error *line_machine__sort(struct line_machine *machine, struct row_list *rows)
{
	if (line_machine__is_sorted(machine)) {
		struct row_list unused = *rows;

		*rows = *machine->rows;
		*machine->rows = unused;
		rows->len = machine->sequence_start;
		return NULL;
	}
	TRY(vec__reserve(rows, machine->rows->len));
	vec__sort(&machine->sequences, compare_sequences);
	vec__for_each(sequence, &machine->sequences) {
		const struct line_row *added = machine->rows->items + sequence->first_row;

		if (rows->len && vec__last(rows)->addr.v > sequence->range.start.v) {
			rows->len = merge_rows(rows->items, rows->len, added, sequence->nr_rows);
		} else {
			memcpy(rows->items + rows->len, added, sequence->nr_rows * sizeof(*added));
			rows->len += sequence->nr_rows;
		}
	}
	return NULL;
}

struct error *unit__run_line_program(struct unit *unit, struct row_list *rows)
{
	struct debuginfo *debuginfo = unit->debuginfo;
	SCOPED(line_machine)
	struct line_machine machine = { .debuginfo = debuginfo, .rows = &debuginfo->decoded_rows };

	rows->len = machine.rows->len = 0;
	TRY(unit__line_header(unit, &machine.header));
	if (machine.header)
		TRY(line_machine__run(&machine));
	if (machine.is_corrupt)
		return debuginfo__corrupt(debuginfo,
					  "the line table at 0x%" PRIx64 " has a bad program",
					  unit__state(unit)->line_offset);
	return line_machine__sort(&machine, rows);
}
