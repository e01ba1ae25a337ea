#include "probe/report/crash-text.h"

#include <ctype.h>
#include <limits.h>

#include "lib/path.h"
#include "lib/text.h"

#define HEX_DIGITS "0123456789abcdefABCDEF"
#define MAX_DIGITS 16
#define BLANKS " \t"

struct scanner {
	const char *text;
	struct crash_line *line;
	struct arena *arena;
};

void crash_line__cleanup(struct crash_line *line)
{
	vec__cleanup(&line->frames);
	vec__cleanup(&line->registers);
}

static bool take(const char **at, const char *text)
{
	bool is_there = starts_with(*at, text);

	*at += is_there ? strlen(text) : 0;
	return is_there;
}

static bool take_digits(const char **at, uint64_t *ret)
{
	size_t len = strspn(*at, HEX_DIGITS);

	if (!len || len > MAX_DIGITS)
		return false;
	*ret = strtoull(*at, NULL, 16);
	*at += len;
	return true;
}

/* printf("%#x") leaves the prefix off a zero. */
static bool take_hex(const char **at, uint64_t *ret)
{
	return (take(at, "0x") || (**at == '0' && !isxdigit((unsigned char)(*at)[1]))) &&
	       take_digits(at, ret);
}

static struct error *scanner__keep(const struct scanner *scanner, const char *start,
				   const char *end, const char **ret)
{
	*ret = NULL;
	if (end > start)
		TRY_ALLOC(*ret = arena__strndup(scanner->arena, start, end - start));
	return NULL;
}

static bool scanner__has_before(const struct scanner *scanner, const char *end, const char *text)
{
	return memmem(scanner->text, end - scanner->text, text, strlen(text));
}

static bool scanner__follows(const struct scanner *scanner, const char *start, const char *text)
{
	while (start > scanner->text && strchr(BLANKS, start[-1]))
		start--;
	return (size_t)(start - scanner->text) >= strlen(text) &&
	       starts_with(start - strlen(text), text);
}

static struct error *scanner__add(struct scanner *scanner, struct crash_frame frame,
				  const char *start, const char *end)
{
	frame.span = (struct span){ start - scanner->text, end - start };
	return vec__push(&scanner->line->frames, frame);
}

/* " [NAME]" or " [NAME BUILD-ID]". */
static struct error *scanner__module(const struct scanner *scanner, const char **at,
				     struct crash_frame *frame)
{
	const char *name = *at + strspn(*at, BLANKS), *name_end, *id, *end;

	if (!take(&name, "["))
		return NULL;
	name_end = name + strspn(name, IDENTIFIER_CHARS "-");
	id = name_end + strspn(name_end, BLANKS);
	end = id + strspn(id, HEX_DIGITS);
	if (*end != ']')
		return NULL;
	*at = end + 1;
	return scanner__keep(scanner, name, name_end, &frame->binary) ?:
		       scanner__keep(scanner, id, end, &frame->build_id);
}

/* @plus may be that of "NAME+0xOFFSET/0xSIZE". */
static struct error *scanner__kernel_frame(struct scanner *scanner, const char *plus)
{
	struct crash_frame frame = { .kind = FRAME_KERNEL };
	const char *start = plus, *end = plus + 1;

	if (!take_hex(&end, &frame.offset) || !take(&end, "/") || !take_hex(&end, &frame.size))
		return NULL;
	while (start > scanner->text && strchr(IDENTIFIER_CHARS ".$", start[-1]))
		start--;
	if (start == plus)
		return NULL;
	TRY(scanner__keep(scanner, start, plus, &frame.symbol));
	TRY(scanner__module(scanner, &end, &frame));
	frame.has_faulted = scanner__has_before(scanner, start, "RIP: ") ||
			    scanner__follows(scanner, start, "pc :");
	frame.is_guess = scanner__follows(scanner, start, "?");
	/* arm64 marks the place of an exception in a call trace with "(P)". */
	frame.is_return_address = frame.offset && !frame.has_faulted && !starts_with(end, " (P") &&
				  !scanner__has_before(scanner, start, "WARNING: ") &&
				  !scanner__follows(scanner, start, "IP:");
	return scanner__add(scanner, frame, start, end);
}

/* A path may hold blanks, so one that has a slash starts at the first word with one. */
static const char *scanner__path_start(const struct scanner *scanner, const char *end)
{
	const char *first = end - MIN(end - scanner->text, PATH_MAX);
	const char *start = memchr(first, '/', end - first), *word = end;

	while (word > first && !strchr(BLANKS, word[-1]))
		word--;
	if (!start || *word == '/' || starts_with(word, "./") || starts_with(word, "../") ||
	    !memchr(word, '/', end - word))
		return word;
	while (start > first && !strchr(BLANKS, start[-1]))
		start--;
	return start;
}

/* @bracket may be that of "FILE(SYMBOL+0xOFFSET) [0xADDRESS]", in which much may be left out. */
static struct error *scanner__glibc_frame(struct scanner *scanner, const char *bracket)
{
	struct crash_frame frame = { FRAME_GLIBC, .is_return_address = true };
	const char *end = bracket + 1, *close = bracket, *open = bracket, *plus = NULL, *start;

	if (!take_hex(&end, &frame.offset) || !take(&end, "]") || bracket == scanner->text)
		return NULL;
	close -= 1 + (bracket - scanner->text > 1 && bracket[-1] == ' ');
	for (; *close == ')' && *open != '('; open--) {
		if (open == scanner->text || bracket - open > PATH_MAX)
			return NULL;
		plus = plus ?: *open == '+' ? open : NULL;
	}
	if (*close == ')' ? !plus && open + 1 != close : close + 1 != bracket)
		return NULL;
	if (plus) {
		TRY(scanner__keep(scanner, open + 1, plus++, &frame.symbol));
		if (!take_hex(&plus, &frame.offset) || plus != close)
			return NULL;
	}
	start = scanner__path_start(scanner, open);
	if (open - start >= PATH_MAX)
		return NULL;
	TRY(scanner__keep(scanner, start, open, &frame.binary));
	/* Without the parentheses, only a slash tells it from an index in some message. */
	return frame.binary && (*close == ')' || strchr(frame.binary, '/')) ?
		       scanner__add(scanner, frame, start, end) :
		       NULL;
}

/* @plus may be that of "(FILE+0xOFFSET)". The sanitizer has gone back into the call already. */
static struct error *scanner__sanitizer_frame(struct scanner *scanner, const char *plus)
{
	const char *end = plus + 1, *open = memrchr(scanner->text, '(', plus - scanner->text), *id;
	struct crash_frame frame = { .kind = FRAME_SANITIZER };

	if (!open || !take_hex(&end, &frame.offset) || !take(&end, ")") || open + 1 == plus ||
	    (open > scanner->text && !strchr(BLANKS, open[-1])) ||
	    !(scanner__has_before(scanner, open, "#") ||
	      scanner__has_before(scanner, open, "SUMMARY: ")))
		return NULL;
	TRY(scanner__keep(scanner, open + 1, plus, &frame.binary));
	id = end;
	if (take(&id, " (BuildId: "))
		TRY(scanner__keep(scanner, id, id + strspn(id, HEX_DIGITS), &frame.build_id));
	return scanner__add(scanner, frame, open, end);
}

/* x86 prints "RAX", "R08" and "RSP: 0018:VALUE"; arm64 "x9 :" and "sp :". */
static struct error *scanner__register(struct scanner *scanner, const char *colon,
				       const struct arch *arch)
{
	const char *end = colon - (colon > scanner->text && colon[-1] == ' '), *start = end,
		   *value = colon + 1;
	struct crash_register found = {};
	char name[sizeof("rax")] = "";

	while (start > scanner->text && strchr(IDENTIFIER_CHARS, start[-1]))
		start--;
	if (end - start < 2 || (size_t)(end - start) >= sizeof(name))
		return NULL;
	for (const char *c = start + (*start == 'R' && isalpha((unsigned char)start[1])); c < end;
	     c++) {
		if (*c != '0' || c != start + 1 || *start != 'R')
			name[strlen(name)] = (char)tolower((unsigned char)*c);
	}
	found.reg = arch__reg_by_name(arch, name);
	value += strspn(value, BLANKS);
	if (strspn(value, HEX_DIGITS) == strlen("0018") && value[strlen("0018")] == ':')
		value += strlen("0018:");
	if (!found.reg || strspn(value, HEX_DIGITS) != MAX_DIGITS ||
	    !take_digits(&value, &found.value))
		return NULL;
	TRY(scanner__keep(scanner, start, end, &found.name));
	return vec__push(&scanner->line->registers, found);
}

/* "CPU: 0 PID: 1 Comm: init Not tainted 6.12.0 #1" */
static struct error *scanner__release(struct scanner *scanner)
{
	const char *task = strstr(scanner->text, " Comm: "),
		   *end = task ? strstr(task, " #") : NULL, *start = end;

	while (end && start > task && start[-1] != ' ')
		start--;
	return end && isdigit((unsigned char)*start) ?
		       scanner__keep(scanner, start, end, &scanner->line->release) :
		       NULL;
}

struct error *crash_line__parse(struct crash_line *line, const char *text, const struct arch *arch,
				struct arena *arena)
{
	struct scanner scanner = { text, line, arena };

	line->ends_registers =
		strstr(text, "RIP: ") || strstr(text, "pc :") || strcasestr(text, "call trace:");
	for (const char *c = text; (c = strpbrk(c, "+[:")); c++) {
		if (*c == '+')
			TRY(scanner__kernel_frame(&scanner, c) ?:
				    scanner__sanitizer_frame(&scanner, c));
		else if (*c == '[')
			TRY(scanner__glibc_frame(&scanner, c));
		else if (arch && !line->ends_registers)
			TRY(scanner__register(&scanner, c, arch));
	}
	return scanner__release(&scanner);
}
