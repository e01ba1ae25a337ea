#include "value/c/syntax.h"

#include <ctype.h>
#include <string.h>

#include "lib/path.h"

bool is_name_char(char c)
{
	return isalnum((unsigned char)c) || c == '_' || c == '$' || (unsigned char)c >= 0x80;
}

size_t name_len(const char *text)
{
	size_t len = 0;

	while (is_name_char(text[len]))
		len++;
	return len;
}

struct syntax syntax__of_name(const char *name)
{
	struct span whole = { 0, strlen(name) };

	return (struct syntax){ SYNTAX_NAME, .name = name, .text = name, .span = whole,
				.focus = whole };
}

size_t result_name_len(const char *text)
{
	size_t len = starts_with(text, RESULT_NAME) ? strlen(RESULT_NAME) : 0;

	len += len ? strspn(text + len, "0123456789") : 0;
	return len == name_len(text) ? len : 0;
}

bool syntax__has_result(const struct syntax *syntax)
{
	array__for_each(operand, syntax->operands, ARRAY_SIZE(syntax->operands)) {
		if (*operand && syntax__has_result(*operand))
			return true;
	}
	return syntax->kind == SYNTAX_NAME && result_name_len(syntax->name);
}

const struct syntax *syntax__namesake(const struct syntax *syntax)
{
	switch (syntax->kind) {
	case SYNTAX_NAME:
	case SYNTAX_ARROW:
	case SYNTAX_DOT:
		return syntax;
	case SYNTAX_INDEX:
	case SYNTAX_DEREF:
	case SYNTAX_ADDRESS:
	case SYNTAX_CAST:
	case SYNTAX_SWAP_16:
	case SYNTAX_SWAP_32:
	case SYNTAX_THIS_CPU:
	case SYNTAX_SHOWN:
		return syntax__namesake(syntax->operands[0]);
	default:
		return NULL;
	}
}

struct error *syntax__blame(const struct syntax *syntax, struct error *err)
{
	return err ? error__at(err, syntax->text, syntax->focus) : err;
}
