#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <sys/stat.h>

#include "lib/path.h"
#include "tools/dwprobe/command.h"
#include "tools/dwprobe/where/report.h"

#define BLANKS " \t"
#define HEX_DIGITS "0123456789abcdefABCDEF"
#define BYTE_ORDER_MARK "\xef\xbb\xbf"
#define NO_BREAK_SPACE "\xc2\xa0"
/* A word of this many hexadecimal digits is an address, though "add" or "face" may be a symbol. */
#define UNMISTAKABLE_DIGITS 8

struct where_options {
	bool run_time, link_time;
};

static const struct cli_option where_table[] = {
	OPT_FLAG(struct where_options, run_time, 0, "run-time",
		 "addresses are as they run (the default, unless -k, -m or -x names a file)"),
	OPT_FLAG(struct where_options, link_time, 0, "link-time",
		 "addresses are as in the file, and as 'def' and 'sites' print them"),
	{},
};

struct queries {
	struct where where;
	bool takes_run_time;
	struct report report;
	bool in_report; /* the input has turned out to be one, so no more lines are queries */
};

static void queries__cleanup(struct queries *queries)
{
	where__cleanup(&queries->where);
	report__cleanup(&queries->report);
	target__delete(queries->where.target);
}

static struct error *where__answer(struct where *where, struct answer answer)
{
	const struct resolved_address *place = &answer.place;
	SCOPED(json_doc) struct json_doc doc = {};
	FILE *out = where->cli->out;

	TRY(where__look_up(where, &answer));
	if (where->cli->format == OUTPUT_JSON) {
		struct json root = json_doc__root(&doc, JSON_ONE_LINE);

		json__int(root, "version", 1);
		where__write_json(where, &answer, root);
		return json_doc__print(&doc, out);
	}
	fprintf(out, "0x%" PRIx64, answer.has_run_addr ? answer.run_addr.v : place->addr.v);
	if (answer.function)
		text__printf(out, " %s+%" PRIu64, answer.function, place->offset);
	if (place->dso || place->module)
		text__printf(out, " [%s]", place->dso ? dso__name(place->dso) : place->module);
	fputc('\n', out);
	where__print_frames(where, &answer, "  ");
	return NULL;
}

static struct error *queries__address(struct queries *queries, const char *query, uint64_t number)
{
	struct answer answer = { query, .has_run_addr = queries->takes_run_time,
				 .run_addr = { number } };
	struct target *target = queries->where.target;

	if (queries->takes_run_time) {
		TRY(target__resolve(target, answer.run_addr, &answer.place));
	} else {
		TRY(target__dso(target, 0, &answer.place.dso));
		answer.place.addr.v = number;
	}
	return where__answer(&queries->where, answer);
}

/* Whether all of @text, up to any of @ends, is one number. */
static bool parse_number(const char *text, int base, const char *ends, uint64_t *ret)
{
	char *end;

	errno = 0;
	*ret = strtoull(text, &end, starts_with(text, "0x") ? 16 : base);
	return isxdigit((unsigned char)*text) && end != text && !errno && strchr(ends, *end);
}

/* NAME, NAME+OFF, or the kernel's "NAME+0x1f/0x80 [MODULE]". */
struct symbol_query {
	char *name, *module;
	uint64_t offset, size;
};

/* The parts point into @text, which is cut up. */
static struct symbol_query symbol_query__parse(char *text)
{
	struct symbol_query query = { text,
				      .module = ends_with(text, "]") ? strstr(text, " [") : NULL };
	char *plus, *slash;

	if (query.module) {
		*query.module = '\0';
		query.module += strlen(" [");
		query.module[strcspn(query.module, " ]")] = '\0';
	}
	plus = strrchr(text, '+');
	slash = plus ? strchr(plus, '/') : NULL;
	if (plus && parse_number(plus + 1, 10, "/", &query.offset) &&
	    (!slash || parse_number(slash + 1, 10, "", &query.size)))
		*plus = '\0';
	return query;
}

/* Searches the binaries in order. */
static struct error *symbol_query__find(const struct symbol_query *query, struct target *target,
					struct dso **dso, struct symbol_list *symbols)
{
	SCOPED(error) struct error *misfit = NULL;

	for (size_t cursor = 0; !symbols->len;) {
		uint64_t size = 0;

		TRY(target__next_holding(target, query->name, &cursor, dso));
		if (!*dso)
			return TAKE(misfit);
		if (query->module && strcmp(dso__name(*dso), query->module) != 0)
			continue;
		TRY(dso__symbols_called(*dso, query->name, symbols));
		if (query->size && symbols->len)
			TRY(dso__keep_symbols_of_size(*dso, symbols, query->size, &size));
		if (size && !symbols->len && !misfit)
			misfit = dso__size_differs(*dso, query->name, size, query->size);
	}
	return NULL;
}

static struct error *queries__symbol(struct queries *queries, const char *text)
{
	SCOPED(vec) struct symbol_list symbols = {};
	SCOPED(heap) char *parts = strdup(text);
	struct answer answer = { .query = text };
	struct symbol_query query;
	uint64_t number;

	TRY_ALLOC(parts);
	query = symbol_query__parse(parts);
	TRY(symbol_query__find(&query, queries->where.target, &answer.place.dso, &symbols));
	if (!symbols.len && parse_number(text, 16, "", &number))
		return queries__address(queries, text, number);
	if (!symbols.len)
		return error__hint(
			error__new(ERR_NOT_FOUND, "'%s' is neither an address nor a symbol", text),
			"an inlined function has no symbol; 'dwprobe sites' lists its copies");
	vec__for_each(symbol, &symbols) {
		answer.place.addr.v = symbol->addr.v + query.offset;
		TRY(where__answer(&queries->where, answer));
	}
	return NULL;
}

static struct error *queries__answer(struct queries *queries, const char *query)
{
	uint64_t number;

	if ((isdigit((unsigned char)*query) || strspn(query, HEX_DIGITS) >= UNMISTAKABLE_DIGITS) &&
	    parse_number(query, 16, "", &number))
		return queries__address(queries, query, number);
	return queries__symbol(queries, query);
}

/* A frame by itself is a query, unless it is indented as in a call trace. */
static struct error *line__is_of_report(const char *line, const char *query, bool *ret)
{
	SCOPED(crash_line) struct crash_line found = {};
	SCOPED(arena) struct arena arena = {};
	const struct crash_frame *frame;

	TRY(crash_line__parse(&found, line, NULL, &arena));
	frame = found.frames.items;
	*ret = frame ? frame->kind != FRAME_KERNEL || frame->span.start ||
			       frame->span.len != strlen(query) :
		       strchr("<[-=#*", *query) && !strstr(query, "::");
	return NULL;
}

/* One bad query does not stop the others. Words that are no symbol start a report. */
static struct error *queries__take_line(struct queries *queries, const char *line)
{
	SCOPED(heap) char *query = strdup(line + strspn(line, BLANKS));
	SCOPED(error) struct error *err = NULL;

	TRY_ALLOC(query);
	for (size_t len = strlen(query); len && strchr(BLANKS, query[len - 1]);)
		query[--len] = '\0';
	if (!queries->in_report && *query)
		TRY(line__is_of_report(line, query, &queries->in_report));
	if (!queries->in_report && *query)
		err = queries__answer(queries, query);
	queries->in_report |=
		err && strpbrk(query, BLANKS) && !(ends_with(query, "]") && strchr(query, '+'));
	if (queries->in_report)
		return report__add_line(&queries->report, line);
	if (err)
		where__fail(&queries->where, query, NULL, err);
	return NULL;
}

/* Takes out the colours of "dmesg --color" and of sanitizers, and the fixed blanks of web pages. */
static void strip_markup(char *text)
{
	char *to = text;

	for (const char *from = text; *from;) {
		size_t len = starts_with(from, "\033[") ? 2 + strspn(from + 2, "0123456789;") : 0;

		if (len && from[len] == 'm') {
			from += len + 1;
		} else if (starts_with(from, NO_BREAK_SPACE)) {
			from += strlen(NO_BREAK_SPACE);
			*to++ = ' ';
		} else {
			*to++ = *from++;
		}
	}
	*to = '\0';
}

static struct error *queries__take_text(struct queries *queries, char *text)
{
	text += starts_with(text, BYTE_ORDER_MARK) ? strlen(BYTE_ORDER_MARK) : 0;
	strip_markup(text);
	while (*text) {
		char *end = text + strcspn(text, "\r\n"), *next = end + strspn(end, "\r");

		next += *next == '\n';
		*end = '\0';
		TRY(queries__take_line(queries, text));
		text = next;
	}
	return NULL;
}

static struct error *queries__read(struct queries *queries)
{
	FILE *out = queries->where.cli->out;
	SCOPED(heap) char *line = NULL;
	size_t capacity = 0;
	struct stat input;
	/* A program at the other end of a pipe may wait for each answer. */
	bool is_dialogue = fstat(STDIN_FILENO, &input) || !S_ISREG(input.st_mode);

	for (ssize_t len; !ferror(out) && (len = getline(&line, &capacity, stdin)) >= 0;) {
		if (starts_with(line, "\xff\xfe") || starts_with(line, "\xfe\xff"))
			return error__new(ERR_CORRUPT, "the input is UTF-16; save it as UTF-8");
		/* A serial console leaves these. */
		for (char *nul; (nul = memchr(line, '\0', len));)
			*nul = ' ';
		TRY(queries__take_text(queries, line));
		if (is_dialogue)
			fflush(out);
	}
	return ferror(stdin) ? error__system(errno, "cannot read the addresses") : NULL;
}

static struct error *where__run(struct cli *cli, void *data)
{
	const struct where_options *options = data;
	const struct target_options *target = &cli->target;
	bool names_file = target->vmlinux || target->module || target->exec;
	SCOPED(queries) struct queries queries = { .where.cli = cli };
	struct where *where = queries.report.where = &queries.where;

	if (options->run_time && options->link_time)
		return error__new(ERR_USAGE, "--run-time cannot go with --link-time");
	queries.takes_run_time = options->run_time ||
				 (!options->link_time && (target->pid || target->guestmount ||
							  target->guestkallsyms || !names_file));
	TRY(target__new(target, &where->target));
	if (options->run_time && !target__is_live(where->target))
		return error__hint(error__new(ERR_USAGE, "--run-time needs something that runs"),
				   "name a process with -p, or use the running kernel");
	queries.takes_run_time &= target__is_live(where->target);
	if (!cli->operands.len)
		return queries__read(&queries);
	vec__for_each(query, &cli->operands) {
		SCOPED(error) struct error *err = NULL;

		if (strcmp(*query, "-") == 0)
			TRY(queries__read(&queries));
		else
			err = queries__answer(&queries, *query);
		if (err)
			where__fail(where, *query, NULL, err);
	}
	return NULL;
}

const struct command where_command = {
	.name = "where",
	.summary = "turn addresses into source lines and chains of inlined calls",
	.operands = "[ADDRESS|SYMBOL+OFFSET]...",
	.max_operands = ANY_NUMBER,
	.description =
		"Addresses are hexadecimal; an offset is decimal unless it starts with 0x. Without\n"
		"operands, reads one a line from standard input. It also takes an oops, a backtrace or a\n"
		"sanitizer's report there, and adds the source to each frame. JSON output is one object\n"
		"a line.\n",
	.examples = "dwprobe where -k vmlinux 0xffffffff81449050\n"
		    "dwprobe where 'tcp_v4_rcv+0x2f2/0x11b0'\n"
		    "dwprobe where -k vmlinux < oops.txt\n"
		    "dwprobe where -p 1234 < addresses.txt\n",
	.takes_target = true,
	.formats = TEXT_OR_JSON,
	.options = where_table,
	.options_size = sizeof(struct where_options),
	.run = where__run,
};
