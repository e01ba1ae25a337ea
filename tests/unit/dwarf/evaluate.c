/* DWARF expressions, against what the standard says that each operation does. */
#include "dwarf/location/evaluate.h"

#include "tests/unit/dwarf/tiny-dwarf.h"
#include "tests/unit/interpreter.h"

#define NR_PROGRAMS 4000
#define MAX_OPERATIONS 9

/* Integer types of 1, 2, 4 and 8 bytes, unsigned and then signed. Each entry takes 3 bytes. */
#define TYPES                                                                          \
	BASE_TYPE "\1\7" BASE_TYPE "\2\7" BASE_TYPE "\4\7" BASE_TYPE "\10\7" BASE_TYPE \
		  "\1\5" BASE_TYPE "\2\5" BASE_TYPE "\4\5" BASE_TYPE "\10\5"
#define NR_TYPES 8
#define TYPE_AT(number) (FIRST_ENTRY + 3 * (number))

/* Writes a random program, and keeps the stack that running it so far gives. */
struct writer {
	uint64_t seed;
	struct world world;
	struct strbuf *out;
	uint64_t stack[3 + MAX_OPERATIONS], *top;
	bool has_abs;
};

#define EMIT(writer, ...)                                                          \
	strbuf__add((writer)->out, (const char *)(const uint8_t[]){ __VA_ARGS__ }, \
		    sizeof((const uint8_t[]){ __VA_ARGS__ }))

static void write_operand(struct writer *writer)
{
	uint64_t number = random_number(&writer->seed), form = random_below(&writer->seed, 8);
	uint8_t reg = random_below(&writer->seed, NR_TEST_REGS);

	switch (random_below(&writer->seed, 5)) {
	case 0:
		EMIT(writer, DW_OP_const1u + form);
		strbuf__add(writer->out, (const char *)&number, 1 << form / 2);
		*++writer->top = take_bits(number, 0, 8 << form / 2, form % 2);
		break;
	case 1:
		EMIT(writer, DW_OP_entry_value, 1, DW_OP_reg0 + reg);
		*++writer->top = writer->world.entry_regs[reg];
		break;
	default:
		EMIT(writer, DW_OP_breg0 + reg, number % 128);
		*++writer->top = writer->world.regs[reg] + take_bits(number, 0, 7, true);
	}
}

static void write_unary(struct writer *writer)
{
	uint8_t small = random_below(&writer->seed, 32), size = 1 << small % 4;
	uint64_t x = *writer->top;
	const struct {
		uint8_t code[5], len;
		uint64_t result;
	} choices[] = {
		{ { DW_OP_neg }, 1, -x },
		{ { DW_OP_not }, 1, ~x },
		{ { DW_OP_abs }, 1, (int64_t)x < 0 ? -x : x },
		{ { DW_OP_plus_uconst, small }, 2, x + small },
		{ { DW_OP_deref }, 1, read_memory(x, 8) },
		{ { DW_OP_deref_size, size }, 2, read_memory(x, size) },
		{ { DW_OP_lit0 + small, DW_OP_shl }, 2, x << small },
		{ { DW_OP_lit0 + small, DW_OP_shr }, 2, x >> small },
		{ { DW_OP_lit0 + small, DW_OP_shra }, 2, (int64_t)x >> small },
		{ { DW_OP_const1u, small + 1, DW_OP_div }, 3, (int64_t)x / (small + 1) },
		{ { DW_OP_const1u, small + 1, DW_OP_mod }, 3, x % (small + 1) },
		{ { DW_OP_skip, 1, 0, DW_OP_neg }, 4, x },
	}, *choice = &PICK(&writer->seed, choices);

	/* Each triples the tree, so several would outgrow EXPR_MAX_NODES. */
	if (choice->code[0] == DW_OP_abs && writer->has_abs)
		return;
	writer->has_abs |= choice->code[0] == DW_OP_abs;
	strbuf__add(writer->out, (const char *)choice->code, choice->len);
	*writer->top = choice->result;
}

/* With @type below NR_TYPES, both operands are converted to it first, and the result back. */
static void write_binary(struct writer *writer, unsigned int type)
{
	unsigned int bits = type < NR_TYPES ? 8 << type % 4 : 64;
	bool is_signed = type >= NR_TYPES / 2;
	uint64_t y = take_bits(*writer->top--, 0, bits, is_signed);
	uint64_t x = take_bits(*writer->top, 0, bits, is_signed);
	bool is_less = is_signed ? (int64_t)x < (int64_t)y : x < y;
	const struct {
		uint8_t code;
		uint64_t result;
	} choices[] = {
		{ DW_OP_plus, x + y }, { DW_OP_minus, x - y }, { DW_OP_mul, x * y },
		{ DW_OP_and, x & y }, { DW_OP_or, x | y }, { DW_OP_xor, x ^ y },
		{ DW_OP_eq, x == y }, { DW_OP_ne, x != y }, { DW_OP_lt, is_less }, { DW_OP_ge, !is_less },
		{ DW_OP_le, is_less || x == y }, { DW_OP_gt, !is_less && x != y },
	}, *choice = &PICK(&writer->seed, choices);

	for (int i = 0; type < NR_TYPES && i < 2; i++)
		EMIT(writer, DW_OP_convert, TYPE_AT(type), DW_OP_swap);
	EMIT(writer, choice->code, DW_OP_convert, 0);
	*writer->top = take_bits(choice->result, 0, bits, is_signed);
}

static void write_shuffle(struct writer *writer)
{
	uint64_t *top = writer->top, first = top[0], second = top[-1], third = top[-2];
	uint8_t index = random_below(&writer->seed, 3);

	switch (random_below(&writer->seed, 5)) {
	case 0:
		EMIT(writer, DW_OP_rot);
		top[0] = second, top[-1] = third, top[-2] = first;
		break;
	case 1:
		EMIT(writer, index ? DW_OP_over : DW_OP_dup);
		*++writer->top = index ? second : first;
		break;
	case 2:
		EMIT(writer, DW_OP_pick, index);
		*++writer->top = top[-index];
		break;
	case 3:
		EMIT(writer, DW_OP_swap, DW_OP_drop);
		*--writer->top = first;
		break;
	default: /* the way in which gcc writes "first ? third : second" */
		EMIT(writer, DW_OP_bra, 1, 0, DW_OP_swap, DW_OP_drop);
		writer->top -= 2;
		*writer->top = first ? third : second;
	}
}

static uint64_t write_variable(struct writer *writer)
{
	size_t start = writer->out->len + 2;

	strbuf__add(writer->out, VARIABLE, 2);
	writer->top = writer->stack;
	writer->has_abs = false;
	for (int i = 0; i < MAX_OPERATIONS; i++) {
		size_t kind = random_below(&writer->seed, writer->top - writer->stack + 1);

		if (kind == 0 || writer->top == writer->stack)
			write_operand(writer);
		else if (kind == 1)
			(random_below(&writer->seed, 2) ? write_unary : write_operand)(writer);
		else if (kind == 2)
			write_binary(writer, random_below(&writer->seed, 2 * NR_TYPES));
		else
			write_shuffle(writer);
	}
	EMIT(writer, DW_OP_stack_value);
	writer->out->text[start - 1] = (char)(writer->out->len - start);
	return *writer->top;
}

static struct location locate(struct tiny_dwarf *dwarf, uint64_t offset, struct arena *arena)
{
	SCOPED(frames)
	struct frames frames = { .dso = target__main(dwarf->target),
				 .debuginfo = dwarf->debuginfo };
	struct moment moment = { .frames = &frames, .arena = arena };
	struct location location;
	Dwarf_Die die;

	assert_non_null(dwarf_offdie(debuginfo__dwarf(dwarf->debuginfo), offset, &die));
	assert_ok(moment__locate(&moment, &die, &location));
	return location;
}

static void random_programs_give_their_values(void **state UNUSED)
{
	SCOPED(heap) struct {
		struct world world;
		uint64_t offset, value;
	} *expected = calloc(NR_PROGRAMS, sizeof(*expected));
	SCOPED(tiny_dwarf) struct tiny_dwarf dwarf = {};
	SCOPED(strbuf) struct strbuf entries = {};
	SCOPED(arena) struct arena arena = {};
	struct writer writer = { .seed = 1, .out = &entries };

	strbuf__puts(&entries, TYPES);
	array__for_each(one, expected, NR_PROGRAMS) {
		one->world = writer.world = random_world(&writer.seed);
		one->offset = FIRST_ENTRY + entries.len;
		one->value = write_variable(&writer);
	}
	dwarf = tiny_dwarf__open(entries.text, entries.len);
	array__for_each(one, expected, NR_PROGRAMS) {
		struct location location = locate(&dwarf, one->offset, &arena);

		assert_int_equal(location.kind, LOC_VALUE);
		assert_int_equal(interpret(location.expr, &one->world), one->value);
	}
}

/* Expects the first @bits of the variable to read as @text: an expr, or why there is none. */
static void check_read(struct bytes program, unsigned int bits, const char *text)
{
	SCOPED(strbuf) struct strbuf entry = {}, got = {};
	SCOPED(tiny_dwarf) struct tiny_dwarf dwarf = {};
	SCOPED(arena) struct arena arena = {};
	struct value value;

	strbuf__printf(&entry, VARIABLE "%c", (int)program.size);
	strbuf__add(&entry, (const char *)program.data, program.size);
	dwarf = tiny_dwarf__open(entry.text, entry.len);
	assert_ok(location__read(locate(&dwarf, FIRST_ENTRY, &arena), 0, bits, &arena, &value));
	if (value.expr)
		expr__format(value.expr, arch__by_name("x86_64"), &got);
	assert_string_equal(value.expr ? got.text : unavailable__name(value.reason), text);
}

#define CHECK_READ(bits, text, ...)                                            \
	check_read((struct bytes){ (const uint8_t[]){ __VA_ARGS__ },           \
				   sizeof((const uint8_t[]){ __VA_ARGS__ }) }, \
		   bits, text)

static void an_address_is_not_a_value(void **state UNUSED)
{
	CHECK_READ(64, "%di", DW_OP_reg5);
	CHECK_READ(64, "[%di+8]", DW_OP_breg5, 8);
	CHECK_READ(64, "%di+8", DW_OP_breg5, 8, DW_OP_stack_value);
	CHECK_READ(16, "513", DW_OP_implicit_value, 2, 1, 2);
}

static void a_missing_piece_spoils_only_itself(void **state UNUSED)
{
	CHECK_READ(32, "%di", DW_OP_reg5, DW_OP_piece, 4, DW_OP_piece, 4);
	CHECK_READ(64, "optimized-out", DW_OP_reg5, DW_OP_piece, 4, DW_OP_piece, 4);
	CHECK_READ(64, "optimized-out", DW_OP_reg5, DW_OP_piece, 4);
	CHECK_READ(16, "513", DW_OP_lit1, DW_OP_stack_value, DW_OP_piece, 1, DW_OP_lit2,
		   DW_OP_stack_value, DW_OP_piece, 1);
}

static void what_cannot_be_known_has_a_reason(void **state UNUSED)
{
	CHECK_READ(64, "vector-register", DW_OP_reg17);
	CHECK_READ(64, "no-frame", DW_OP_fbreg, 8);
	CHECK_READ(64, "uninitialized", DW_OP_reg5, DW_OP_GNU_uninit);
	CHECK_READ(64, "caller-only", DW_OP_entry_value, 3, DW_OP_breg5, 0, DW_OP_deref,
		   DW_OP_stack_value);
}

static void a_broken_program_gives_no_value(void **state UNUSED)
{
	const char *broken = "unsupported-location";

	CHECK_READ(64, broken, DW_OP_lit1, DW_OP_plus);
	CHECK_READ(64, broken, DW_OP_lit1, DW_OP_pick, 1);
	CHECK_READ(64, broken, DW_OP_lit1, DW_OP_const4u, 1);
	CHECK_READ(64, broken, DW_OP_lit1, DW_OP_hi_user);
	CHECK_READ(64, broken, DW_OP_lit1, DW_OP_deref_size, 3);
	CHECK_READ(64, broken, DW_OP_lit1, DW_OP_convert, 99);
	CHECK_READ(64, broken, DW_OP_lit1, DW_OP_skip, 9, 0);
	CHECK_READ(64, broken, DW_OP_lit1, DW_OP_skip, 0xfd, 0xff);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(random_programs_give_their_values),
		cmocka_unit_test(an_address_is_not_a_value),
		cmocka_unit_test(a_missing_piece_spoils_only_itself),
		cmocka_unit_test(what_cannot_be_known_has_a_reason),
		cmocka_unit_test(a_broken_program_gives_no_value),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
