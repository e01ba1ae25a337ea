#include "value/basic-type.h"

#include <inttypes.h>

#include "lib/path.h"

#define INTEGER(spelling, bytes, sign)                                                      \
	{                                                                                   \
		.kind = TYPE_INT, .name = (spelling), .size = (bytes), .is_signed = (sign), \
		.is_char = (bytes) == 1                                                     \
	}

static struct type integers[][2] = {
	{ INTEGER("unsigned char", 1, false), INTEGER("signed char", 1, true) },
	{ INTEGER("unsigned short", 2, false), INTEGER("short", 2, true) },
	{ INTEGER("unsigned int", 4, false), INTEGER("int", 4, true) },
	{ INTEGER("unsigned long", 8, false), INTEGER("long", 8, true) },
};

static struct type others[] = {
	INTEGER("char", 1, true),
	{ .kind = TYPE_VOID, .name = "void" },
	{ .kind = TYPE_BOOL, .name = "_Bool", .size = 1 },
	{ .kind = TYPE_FLOAT, .name = "float", .size = sizeof(float) },
	{ .kind = TYPE_FLOAT, .name = "double", .size = sizeof(double) },
};

struct type *integer_type(uint64_t size, bool is_signed)
{
	return &integers[__builtin_ctzll(size)][is_signed];
}

struct type *unsigned_plain_char(void)
{
	static struct type type = INTEGER("char", 1, false);

	return &type;
}

struct type *keyword_type(const char *words)
{
	static const struct {
		const char *word;
		uint8_t size;
	} known[] = { { "unsigned", 0 }, { "signed", 0 }, { "int", 0 },
		      { "char", 1 },	 { "short", 2 },  { "long", 8 } };
	uint64_t size = sizeof(int32_t);

	array__for_each(type, others, ARRAY_SIZE(others)) {
		if (!strcmp(type->name, words))
			return type;
	}
	for (const char *word = words; *word; word += *word == ' ') {
		size_t len = strcspn(word, " "), i = 0;

		while (i < ARRAY_SIZE(known) &&
		       (strlen(known[i].word) != len || !starts_with(word, known[i].word)))
			i++;
		if (i == ARRAY_SIZE(known))
			return NULL;
		size = known[i].size ?: size;
		word += len;
	}
	return integer_type(size, !strstr(words, "unsigned"));
}

struct type *customary_type(const char *name)
{
	static const char *const patterns[][2] = { { "uint%u_t", "int%u_t" }, { "u%u", "s%u" } };

	if (!strcmp(name, "bool"))
		return keyword_type("_Bool");
	if (!strcmp(name, "size_t") || !strcmp(name, "uintptr_t"))
		return integer_type(sizeof(uint64_t), false);
	if (!strcmp(name, "ssize_t") || !strcmp(name, "intptr_t") || !strcmp(name, "ptrdiff_t"))
		return integer_type(sizeof(uint64_t), true);
	for (size_t i = 0; i < ARRAY_SIZE(patterns) * 2; i++) {
		const char *pattern = patterns[i / 2][i % 2], *number = strchr(pattern, '%');
		char *end;
		unsigned long bits;

		if (strncmp(name, pattern, number - pattern) != 0)
			continue;
		bits = strtoul(name + (number - pattern), &end, 10);
		if (!strcmp(end, number + strlen("%u")) &&
		    (bits == 8 || bits == 16 || bits == 32 || bits == 64))
			return integer_type(bits / 8, i % 2);
	}
	return NULL;
}

struct type *pointer_type(struct arena *arena, struct type *target)
{
	struct type pointer = { .kind = TYPE_POINTER, .size = sizeof(uint64_t), .target = target };

	pointer.name = arena__printf(arena, "%s%s*", target->name,
				     target->kind == TYPE_POINTER ? "" : " ");
	return pointer.name ? arena__copy(arena, &pointer, 1, sizeof(pointer)) : NULL;
}

struct type *array_type(struct arena *arena, struct type *element, uint64_t count)
{
	struct type array = {
		.kind = TYPE_ARRAY, .size = element->size * count, .target = element, .count = count
	};

	array.name = arena__printf(arena, "%s[%" PRIu64 "]", element->name, count);
	return array.name ? arena__copy(arena, &array, 1, sizeof(array)) : NULL;
}
