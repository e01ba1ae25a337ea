#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>
#include <fcntl.h>
#include <stdio.h>

#include "dso/elf/symbol-table.h"
#include "dso/target.h"
#include "value/marker-args.h"

#define SELF "/proc/self/exe"

static void expect_error(struct error *err, enum error_kind kind)
{
	assert_non_null(err);
	assert_int_equal(err->kind, kind);
	error__delete(err);
}

static void descriptors_in_use_are_never_closed(void **state UNUSED)
{
	struct data_cache cache = { .limit = 2 };
	struct data_file held, idle, last, refused;
	char magic[SELFMAG];
	size_t size;
	int fd, other;

	assert_null(data_file__open(&held, &cache, SELF));
	assert_null(data_file__get(&held, &fd));
	assert_null(data_file__open(&idle, &cache, SELF));
	assert_null(data_file__open(&last, &cache, SELF));
	assert_int_equal(held.fd, fd);
	assert_int_equal(idle.fd, -1);

	assert_null(data_file__read(&idle, (struct file_off){}, magic, sizeof(magic), &size));
	assert_memory_equal(magic, ELFMAG, SELFMAG);
	assert_int_equal(last.fd, -1);

	assert_null(data_file__get(&idle, &other));
	expect_error(data_file__open(&refused, &cache, SELF), ERR_LIMIT);
	assert_int_not_equal(fcntl(fd, F_GETFD), -1);
	data_file__close(&held);
	data_file__close(&idle);
	data_cache__cleanup(&cache);
}

static void a_file_that_changed_is_not_reopened(void **state UNUSED)
{
	struct data_cache cache = { .limit = 1 };
	FILE *scratch = tmpfile();
	struct data_file file, other;
	char path[32];
	int fd;

	assert_non_null(scratch);
	snprintf(path, sizeof(path), "/proc/self/fd/%d", fileno(scratch));
	assert_null(data_file__open(&file, &cache, path));
	assert_null(data_file__open(&other, &cache, SELF));
	assert_int_equal(write(fileno(scratch), "x", 1), 1);
	expect_error(data_file__get(&file, &fd), ERR_MISMATCH);
	data_file__close(&other);
	data_cache__cleanup(&cache);
	fclose(scratch);
}

enum {
	NR_SYMBOLS = 3000,
	NAME_SIZE = 16
};

/* A small symbol beats a large one, and then the later start wins. */
static uint64_t rank(const Elf64_Sym *symbol)
{
	return symbol->st_value + (symbol->st_size <= 4096 ? UINT32_MAX : 0);
}

static void check_lookups(struct symbol_table *table, const char *name, uint64_t addr)
{
	SCOPED(vec) struct index_list named = {}, covering = {};
	size_t nr_named = 0, len = strlen(name);
	const Elf64_Sym *innermost = NULL;
	bool has_innermost = false;

	assert_null(symbol_table__named(table, name, len, &named));
	assert_null(symbol_table__covering(table, (struct elf_addr){ addr }, false, &covering));
	for (uint32_t i = 1; i < table->count; i++) {
		const Elf64_Sym *symbol = &table->symbols[i];
		const char *other = symbol_table__name(table, i);

		if (strcspn(other, "@") == len && !strncmp(other, name, len)) {
			assert_true(nr_named < named.len);
			assert_int_equal(named.items[nr_named++], i);
		}
		if (addr - symbol->st_value < symbol->st_size &&
		    (!innermost || rank(symbol) > rank(innermost)))
			innermost = symbol;
	}
	assert_int_equal(named.len, nr_named);
	vec__for_each(index, &covering) {
		const Elf64_Sym *symbol = &table->symbols[*index];

		assert_true(addr - symbol->st_value < symbol->st_size);
		has_innermost |= symbol == innermost;
	}
	assert_int_equal(has_innermost, innermost != NULL);
}

/* Enough lookups to pass from scanning tags to the hash table. */
static void symbol_indexes_agree_with_a_plain_scan(void **state UNUSED)
{
	static char names[NR_SYMBOLS][NAME_SIZE];
	static Elf64_Sym symbols[NR_SYMBOLS];
	struct symbol_table table = { symbols, NR_SYMBOLS,
				      .names = { (uint8_t *)names, sizeof(names) } };
	unsigned int seed = 1;

	for (int i = 1; i < NR_SYMBOLS; i++) {
		snprintf(names[i], NAME_SIZE, "%.*s%d%s", rand_r(&seed) % 9, "long_name",
			 rand_r(&seed) % 99, i % 5 ? "" : "@@V1");
		symbols[i] = (Elf64_Sym){ .st_name = i * NAME_SIZE,
					  .st_shndx = 1,
					  .st_value = rand_r(&seed) % 1000000,
					  .st_size = rand_r(&seed) % (i % 50 ? 300 : 20000) };
	}
	for (int i = 1; i < 1000; i++) {
		SCOPED(heap) char *name = strndup(names[i], strcspn(names[i], "@"));

		check_lookups(&table, name, symbols[i].st_value + symbols[i].st_size - i % 2);
	}
	symbol_table__cleanup(&table);
}

static void check_operand(struct dso *dso, const char *operand, const char *type, const char *place)
{
	struct sdt_marker marker = { .arguments = operand };
	SCOPED(vec) struct parameter_list list = {};
	SCOPED(strbuf) struct strbuf text = {};
	SCOPED(arena) struct arena arena = {};
	struct location location;

	assert_null(marker__arguments(dso, &marker, &arena, &list));
	assert_int_equal(list.len, 1);
	assert_string_equal(list.items[0].type->name, type);
	location = list.items[0].location;
	strbuf__puts(&text, location.kind == LOC_MEMORY ? "at " : "");
	if (location.kind == LOC_MISSING)
		strbuf__puts(&text, unavailable__name(location.reason));
	else
		expr__format(location.expr, dso__arch(dso), &text);
	assert_string_equal(strbuf__text(&text), place);
}

static void marker_operands(void **state UNUSED)
{
	static const char *const cases[][3] = {
		{ "8@%rdi", "uint64_t", "%di" },
		{ "-4@%r13d", "int32_t", "%r13" },
		{ "1@%sil", "uint8_t", "%si" },
		{ "-1@%al", "int8_t", "%ax" },
		{ "2@%bx", "uint16_t", "%bx" },
		{ "%r8", "uint64_t", "%r8" },
		{ "4@$42", "uint32_t", "42" },
		{ "-8@-16(%rbp)", "int64_t", "at %bp-16" },
		{ "8@(%rax)", "uint64_t", "at %ax" },
		{ "8f@%xmm0", "double", "vector-register" },
		{ "8@%fs:16", "uint64_t", "thread-local" },
		{ "8@no_such_symbol(%rip)", "uint64_t", "unsupported-location" },
		{ "8@16(%rip)", "uint64_t", "unsupported-location" },
		{ "8@8(%eax)", "uint64_t", "unsupported-location" },
		{ "8@8(%rax", "uint64_t", "unsupported-location" },
		{ "16@%rax", "uint64_t", "unsupported-location" },
	};
	SCOPED(target) struct target *target = NULL;

	assert_null(
		target__new(&(struct target_options){ .exec = SELF, .no_cache = true }, &target));
	array__for_each(each, cases, ARRAY_SIZE(cases))
		check_operand(target__main(target), (*each)[0], (*each)[1], (*each)[2]);
}

static void cut_notes_are_refused(void **state UNUSED)
{
	static const uint8_t note[] =
		"\x08\0\0\0\x20\0\0\0\x03\0\0\0stapsdt\0"
		"\x10\0\0\0\0\0\0\0\x20\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0p\0name\0";
	SCOPED(vec) struct marker_list list = {};

	for (size_t size = 1; size < sizeof(note); size++)
		expect_error(
			sdt__parse_notes((struct bytes){ note, size }, (struct elf_addr){}, &list),
			ERR_CORRUPT);
	assert_null(sdt__parse_notes((struct bytes){ note, sizeof(note) },
				     (struct elf_addr){ 0x120 }, &list));
	assert_int_equal(list.len, 1);
	assert_string_equal(list.items[0].name, "name");
	assert_int_equal(list.items[0].addr.v, 0x110);
	assert_int_equal(list.items[0].semaphore.v, 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(descriptors_in_use_are_never_closed),
		cmocka_unit_test(a_file_that_changed_is_not_reopened),
		cmocka_unit_test(symbol_indexes_agree_with_a_plain_scan),
		cmocka_unit_test(marker_operands),
		cmocka_unit_test(cut_notes_are_refused),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
