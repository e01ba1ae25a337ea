#include "value/marker-args.h"

#include <ctype.h>

#include "lib/path.h"
#include "lib/text.h"
#include "value/format.h"

#define SYMBOL_CHARS IDENTIFIER_CHARS ".$"
#define MAX_REGISTER_NAME 8

/* Each step gives NULL for what it cannot read, and expr's constructors pass that on. */
struct operand_parser {
	struct dso *dso;
	struct arena *arena;
	const char *pos;
	bool has_symbol;
	enum unavailable reason;
	struct error *err;
};

static bool accept(struct operand_parser *parser, const char *text)
{
	parser->pos += strspn(parser->pos, " ");
	if (!starts_with(parser->pos, text))
		return false;
	parser->pos += strlen(text);
	return true;
}

/* Turns "eax", "sil" or "r8d" into tracefs's name for the whole register. */
static void widen_x86(char *name)
{
	size_t len = strlen(name);
	char last = name[len - 1];

	if (name[0] == 'r' && isdigit((unsigned char)name[1])) {
		name[len - !isdigit((unsigned char)last)] = '\0';
	} else if (len == 3 && (name[0] == 'r' || name[0] == 'e')) {
		memmove(name, name + 1, len);
	} else if (last == 'l' || last == 'h') {
		name[len - 1] = len == 2 ? 'x' : '\0';
	}
}

static const struct expr *parse_register(struct operand_parser *parser)
{
	const struct arch *arch = dso__arch(parser->dso);
	size_t len = strspn(parser->pos, "abcdefghijklmnopqrstuvwxyz0123456789");
	bool is_high_byte;
	char name[MAX_REGISTER_NAME] = "";
	const struct arch_reg *reg;

	if (len < 2 || len >= sizeof(name))
		return NULL;
	memcpy(name, parser->pos, len);
	parser->pos += len;
	if (strstr(name, "mm") || name[0] == 'v')
		parser->reason = UNAVAIL_VECTOR_REGISTER;
	is_high_byte = name[1] == 'h';
	if (arch->elf_machine == EM_X86_64)
		widen_x86(name);
	else if (name[0] == 'w')
		name[0] = 'x';
	reg = arch__reg_by_name(arch, name);
	if (!reg || reg->number == arch->pc)
		return NULL;
	/* Only the low bits of a value count, so the bits above need no masking. */
	return is_high_byte ? expr__bits(parser->arena, expr__reg(parser->arena, reg->number), 8, 8,
					 false) :
			      expr__reg(parser->arena, reg->number);
}

/* A static variable's name may be stripped, or shared with another file's. */
static const struct expr *parse_symbol(struct operand_parser *parser)
{
	size_t len = strspn(parser->pos, SYMBOL_CHARS);
	const char *name = arena__strndup(parser->arena, parser->pos, len);
	SCOPED(vec) struct symbol_list found = {};

	parser->pos += len;
	if (!len || !name || parser->has_symbol || parser->err)
		return NULL;
	parser->has_symbol = true;
	parser->err = dso__symbols_named(parser->dso, name, &found);
	if (found.len != 1 || found.items[0].kind == SYMBOL_TLS)
		return NULL;
	return expr__addr(parser->arena, found.items[0].addr, (struct anchor){});
}

/* Numbers and at most one symbol, added up: "-8", "table+16", "16+table". */
static const struct expr *parse_sum(struct operand_parser *parser)
{
	const struct expr *base = expr__const(parser->arena, 0);
	bool negate = accept(parser, "-");
	uint64_t sum = 0;

	do {
		char *end;

		if (isdigit((unsigned char)*parser->pos)) {
			uint64_t number = strtoull(parser->pos, &end, 0);

			sum += negate ? -number : number;
			parser->pos = end;
		} else if (negate || !(base = parse_symbol(parser))) {
			return NULL;
		}
	} while ((negate = accept(parser, "-")) || accept(parser, "+"));
	return expr__add(parser->arena, base, (int64_t)sum);
}

static const struct expr *add(struct operand_parser *parser, const struct expr *a,
			      const struct expr *b)
{
	return expr__arith(parser->arena, OP_ADD, a, b);
}

/* DISPLACEMENT(BASE,INDEX,SCALE), of which any part can be left out. */
static const struct expr *parse_x86_address(struct operand_parser *parser)
{
	const struct expr *address =
		*parser->pos == '(' ? expr__const(parser->arena, 0) : parse_sum(parser);

	if (!address || !accept(parser, "("))
		return address;
	/* "symbol(%rip)" is just how to say the symbol's address. */
	if (accept(parser, "%rip"))
		return parser->has_symbol && accept(parser, ")") ? address : NULL;
	/* A 32-bit address would have to be cut to size, and no 64-bit program has one. */
	if (strstr(parser->pos, "%e") || strstr(parser->pos, "d,") || strstr(parser->pos, "d)"))
		return NULL;
	if (accept(parser, "%"))
		address = add(parser, parse_register(parser), address);
	if (accept(parser, ",")) {
		const struct expr *index = accept(parser, "%") ? parse_register(parser) : NULL;

		if (accept(parser, ","))
			index = expr__arith(parser->arena, OP_MUL, index, parse_sum(parser));
		address = add(parser, address, index);
	}
	return accept(parser, ")") ? address : NULL;
}

static struct location parse_x86(struct operand_parser *parser)
{
	if (accept(parser, "%fs:") || accept(parser, "%gs:"))
		return location__missing(parser->reason = UNAVAIL_THREAD_LOCAL);
	if (accept(parser, "%"))
		return (struct location){ .kind = LOC_VALUE, .expr = parse_register(parser) };
	if (accept(parser, "$"))
		return (struct location){ .kind = LOC_VALUE, .expr = parse_sum(parser) };
	return (struct location){ .kind = LOC_MEMORY, .expr = parse_x86_address(parser) };
}

static const struct expr *parse_arm64_term(struct operand_parser *parser)
{
	accept(parser, "#");
	return isalpha((unsigned char)*parser->pos) ? parse_register(parser) : parse_sum(parser);
}

/* "x0", "5", "[sp, 16]" or "[x0, x1]" */
static struct location parse_arm64(struct operand_parser *parser)
{
	const struct expr *address;

	if (!accept(parser, "["))
		return (struct location){ .kind = LOC_VALUE, .expr = parse_arm64_term(parser) };
	address = parse_arm64_term(parser);
	if (accept(parser, ","))
		address = add(parser, address, parse_arm64_term(parser));
	return (struct location){ .kind = LOC_MEMORY,
				  .expr = accept(parser, "]") ? address : NULL };
}

/* "-4@" is a signed 32-bit number, "8f@" a double. The oldest notes give no size. */
static bool parse_type(struct operand_parser *parser, struct type *type)
{
	const char *at = strchr(parser->pos, '@');
	char *end = NULL;
	long size = strtol(parser->pos, &end, 10);

	*type = (struct type){ .kind = TYPE_INT, .size = 8 };
	if (!at || end == parser->pos || end + (*end == 'f') != at)
		return true;
	parser->pos = at + 1;
	if (size < -8 || !is_integer_size(labs(size)))
		return false;
	type->kind = *end == 'f' ? TYPE_FLOAT : TYPE_INT;
	type->is_signed = size < 0 && type->kind == TYPE_INT;
	type->size = labs(size);
	return true;
}

static struct error *parse_argument(struct operand_parser *parser, struct parameter *parameter)
{
	struct type *type = parameter->type;
	struct location location = {};

	if (parse_type(parser, type))
		location = dso__arch(parser->dso)->elf_machine == EM_X86_64 ? parse_x86(parser) :
									      parse_arm64(parser);
	TRY(parser->err);
	parameter->location =
		location.expr && !*parser->pos ? location : location__missing(parser->reason);
	if (type->kind == TYPE_FLOAT)
		type->name = type->size == 4 ? "float" : "double";
	else
		TRY_ALLOC(type->name =
				  arena__printf(parser->arena, "%sint%d_t",
						type->is_signed ? "" : "u", 8 * (int)type->size));
	return NULL;
}

/* Blanks separate operands, except inside brackets. */
static size_t operand_length(const char *text)
{
	bool is_inside = false;
	size_t len = 0;

	for (; text[len] && (is_inside || text[len] != ' '); len++) {
		if (strchr("([])", text[len]))
			is_inside = text[len] == '(' || text[len] == '[';
	}
	return len;
}

struct error *marker__arguments(struct dso *dso, const struct sdt_marker *marker,
				struct arena *arena, struct parameter_list *list)
{
	const char *text = marker->arguments;

	for (size_t number = 1; *(text += strspn(text, " ")); number++) {
		struct operand_parser parser = { dso, arena, .reason = UNAVAIL_UNSUPPORTED };
		size_t len = operand_length(text);
		struct parameter parameter = {};

		TRY_ALLOC(parser.pos = arena__strndup(arena, text, len));
		TRY_ALLOC(parameter.name = arena__printf(arena, "arg%zu", number));
		TRY_ALLOC(parameter.type = arena__new(arena, struct type));
		TRY(parse_argument(&parser, &parameter));
		TRY(vec__push(list, parameter));
		text += len;
	}
	return NULL;
}
