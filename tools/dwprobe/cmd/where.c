#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <sys/stat.h>

#include "dso/live.h"
#include "dso/symbols/demangle.h"
#include "dwarf/index/index.h"
#include "dwarf/symbolizer.h"
#include "lib/json.h"
#include "lib/path.h"
#include "tools/dwprobe/command.h"
#include "tools/dwprobe/print/site-text.h"

#define BLANKS " \t"
#define HEX_DIGITS "0123456789abcdefABCDEF"
#define BYTE_ORDER_MARK "\xef\xbb\xbf"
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

struct where {
	struct cli *cli;
	struct target *target;
	bool takes_run_time;
	struct hashmap symbolizers; /* by dso; one without DWARF has no debuginfo */
	struct source_frames frames;
	struct strbuf line, demangled;
};

struct answer {
	const char *query;
	struct resolved_address
		place;	      /* with its symbol and offset filled in for every kind of binary */
	const char *function; /* the symbol, demangled */
	bool has_run_addr;
	struct run_addr run_addr;
};

static void where__cleanup(struct where *where)
{
	hashmap__for_each(entry, &where->symbolizers) {
		struct symbolizer *symbolizer = entry->value;

		symbolizer__cleanup(symbolizer);
		debuginfo__delete(symbolizer->debuginfo);
		free(symbolizer);
	}
	hashmap__cleanup(&where->symbolizers);
	vec__cleanup(&where->frames);
	strbuf__cleanup(&where->line);
	strbuf__cleanup(&where->demangled);
	target__delete(where->target);
}

static struct error *where__find_frames(struct where *where, struct dso *dso, struct elf_addr addr)
{
	struct symbolizer *symbolizer = hashmap__get(&where->symbolizers, (uintptr_t)dso);
	SCOPED(heap) struct symbolizer *added = NULL;
	SCOPED(error) struct error *err = NULL;

	if (!symbolizer) {
		TRY_ALLOC(added = calloc(1, sizeof(*added)));
		TRY(hashmap__set(&where->symbolizers, (uintptr_t)dso, added));
		symbolizer = TAKE(added);
		err = debuginfo__new(dso, &symbolizer->debuginfo);
	}
	if (err && err->kind != ERR_NO_DEBUGINFO)
		return TAKE(err);
	if (err)
		cli__note(where->cli, "%s has no DWARF, so lines and inlined calls are missing",
			  dso__name(dso));
	return symbolizer->debuginfo ? symbolizer__frames_at(symbolizer, addr, &where->frames) :
				       NULL;
}

static void print_frame(struct where *where, const struct source_frame *frame, const char *fallback)
{
	struct strbuf *line = &where->line;

	strbuf__truncate(line, 0);
	strbuf__puts(line, frame == where->frames.items ? "  " : "  inlined into ");
	strbuf__puts(line, frame->function ?: fallback ?: "??");
	if (frame->file)
		strbuf__printf(line, " at %s:%" PRIu32, frame->file, frame->line);
	text__put(where->cli->out, strbuf__text(line));
	fputc('\n', where->cli->out);
}

static void print_answer(struct where *where, const struct answer *answer)
{
	const struct resolved_address *place = &answer->place;
	const char *binary = place->dso ? dso__name(place->dso) : place->module;
	struct strbuf *line = &where->line;

	strbuf__truncate(line, 0);
	strbuf__printf(line, "0x%" PRIx64,
		       answer->has_run_addr ? answer->run_addr.v : place->addr.v);
	if (answer->function)
		strbuf__printf(line, " %s+%" PRIu64, answer->function, place->offset);
	if (binary)
		strbuf__printf(line, " [%s]", binary);
	text__put(where->cli->out, strbuf__text(line));
	fputc('\n', where->cli->out);
	vec__for_each(frame, &where->frames)
		print_frame(where, frame, answer->function);
}

static void add_frame_json(struct json object, const struct source_frame *frame,
			   const char *fallback)
{
	struct source_frame named = *frame;

	named.function = frame->function ?: fallback;
	source_frame__write_json(&named, object);
	if (frame->column)
		json__uint(object, "column", frame->column);
}

/* The keys are those of a site in a plan. */
static struct error *print_answer_json(struct where *where, const struct answer *answer)
{
	const struct resolved_address *place = &answer->place;
	const struct source_frames *frames = &where->frames;
	SCOPED(json_doc) struct json_doc doc = {};
	struct json root = json_doc__root(&doc, JSON_ONE_LINE), callers;

	json__int(root, "version", 1);
	json__string(root, "query", answer->query);
	if (place->dso)
		json__hex(root, "address", place->addr.v);
	if (answer->has_run_addr)
		json__hex(root, "run_address", answer->run_addr.v);
	json__string(root, "binary", place->dso ? dso__name(place->dso) : place->module);
	json__string(root, "symbol", place->symbol);
	if (place->symbol)
		json__uint(root, "offset", place->offset);
	json__string(root, "kind", frames->len > 1 ? "inlined" : "body");
	add_frame_json(root, frames->len ? frames->items : &(struct source_frame){},
		       answer->function);
	callers = json__array(root, "inlined_at");
	for (size_t i = 1; i < frames->len; i++)
		add_frame_json(json__object(callers, NULL), &frames->items[i], NULL);
	return json_doc__print(&doc, where->cli->out);
}

static struct error *where__answer(struct where *where, struct answer answer)
{
	struct resolved_address *place = &answer.place;
	struct symbol symbol = {};

	where->frames.len = 0;
	if (place->dso) {
		TRY(dso__symbol_at(place->dso, place->addr, &symbol));
		TRY(where__find_frames(where, place->dso, place->addr));
	}
	if (symbol.name) {
		place->symbol = symbol.name;
		place->offset = place->addr.v - symbol.addr.v;
	}
	/* Padding, and code that has no names, still lie in a known binary. */
	if (!place->symbol && !where->frames.len &&
	    !(place->dso && dso__section_at(place->dso, place->addr)))
		return error__new(ERR_NOT_FOUND, "%s lies outside %s", answer.query,
				  place->dso ? dso__name(place->dso) : "every binary");
	answer.function = place->symbol;
	if (place->symbol && demangle(place->symbol, DEMANGLE_NAME, &where->demangled))
		answer.function = where->demangled.text;
	if (where->cli->format == OUTPUT_JSON)
		return print_answer_json(where, &answer);
	print_answer(where, &answer);
	return strbuf__check(&where->line);
}

static struct error *where__address(struct where *where, const char *query, uint64_t number)
{
	struct answer answer = { query, .has_run_addr = where->takes_run_time,
				 .run_addr = { number } };

	if (where->takes_run_time) {
		TRY(target__resolve(where->target, answer.run_addr, &answer.place));
	} else {
		TRY(target__dso(where->target, 0, &answer.place.dso));
		answer.place.addr.v = number;
	}
	return where__answer(where, answer);
}

/* Whether all of @text, up to any of @ends, is one number. */
static bool parse_number(const char *text, int base, const char *ends, uint64_t *ret)
{
	char *end;

	errno = 0;
	*ret = strtoull(text, &end, starts_with(text, "0x") ? 16 : base);
	return isxdigit((unsigned char)*text) && end != text && !errno && strchr(ends, *end);
}

/* Searches the binaries in order. @module, from "NAME+OFF [MODULE]", picks one of them. */
static struct error *where__find_symbol(struct where *where, const char *name, const char *module,
					struct dso **dso, struct symbol_list *symbols)
{
	for (size_t cursor = 0; !symbols->len;) {
		TRY(target__next_holding(where->target, name, &cursor, dso));
		if (!*dso)
			break;
		if (module && strcmp(dso__name(*dso), module) != 0)
			continue;
		TRY(dso__symbols_named(*dso, name, symbols));
		if (symbols->len == 1 && symbols->items[0].kind >= SYMBOL_TLS)
			symbols->len = 0;
		if (!symbols->len)
			TRY(index__find_mangled_symbols(*dso, name, symbols));
	}
	return NULL;
}

/* Takes NAME, NAME+OFF, and the kernel's "NAME+0x1f/0x80 [MODULE]". */
static struct error *where__symbol(struct where *where, const char *query)
{
	SCOPED(vec) struct symbol_list symbols = {};
	SCOPED(heap) char *name = strdup(query);
	struct answer answer = { .query = query };
	uint64_t offset = 0, number;
	char *plus, *module;

	TRY_ALLOC(name);
	module = ends_with(name, "]") ? strstr(name, " [") : NULL;
	if (module) {
		*strrchr(module, ']') = '\0';
		*module = '\0';
		module += strlen(" [");
	}
	plus = strrchr(name, '+');
	if (plus && parse_number(plus + 1, 10, "/", &offset))
		*plus = '\0';
	TRY(where__find_symbol(where, name, module, &answer.place.dso, &symbols));
	if (!symbols.len && parse_number(query, 16, "", &number))
		return where__address(where, query, number);
	if (!symbols.len)
		return error__hint(
			error__new(ERR_NOT_FOUND, "'%s' is neither an address nor a symbol", query),
			"an inlined function has no symbol; 'dwprobe sites' lists its copies");
	vec__for_each(symbol, &symbols) {
		answer.place.addr.v = symbol->addr.v + offset;
		TRY(where__answer(where, answer));
	}
	return NULL;
}

/* One bad query does not stop the others. */
static void where__query(struct where *where, const char *query)
{
	SCOPED(error) struct error *err = NULL;
	uint64_t number;

	if ((isdigit((unsigned char)*query) || strspn(query, HEX_DIGITS) >= UNMISTAKABLE_DIGITS) &&
	    parse_number(query, 16, "", &number))
		err = where__address(where, query, number);
	else
		err = where__symbol(where, query);
	if (!err)
		return;
	where->cli->status = STATUS_FAILED;
	if (where->cli->format == OUTPUT_JSON) {
		SCOPED(json_doc) struct json_doc doc = {};
		struct json root = json_doc__root(&doc, JSON_ONE_LINE);

		json__int(root, "version", 1);
		json__string(root, "query", query);
		json__string(root, "error", err->message);
		error__delete(json_doc__print(&doc, where->cli->out));
	} else {
		text__printf(where->cli->out, "%s ??\n", query);
	}
	cli__print_error(where->cli, err);
}

static void where__query_lines(struct where *where, char *text)
{
	for (char *query; (query = strsep(&text, "\r\n"));) {
		size_t len;

		query += strspn(query, BLANKS);
		for (len = strlen(query); len && strchr(BLANKS, query[len - 1]);)
			query[--len] = '\0';
		if (len)
			where__query(where, query);
	}
}

static struct error *where__read_queries(struct where *where)
{
	SCOPED(heap) char *line = NULL;
	size_t capacity = 0;
	struct stat input;
	/* A program at the other end of a pipe may wait for each answer. */
	bool is_dialogue = fstat(STDIN_FILENO, &input) || !S_ISREG(input.st_mode);

	while (!ferror(where->cli->out) && getline(&line, &capacity, stdin) >= 0) {
		size_t mark = starts_with(line, BYTE_ORDER_MARK) ? strlen(BYTE_ORDER_MARK) : 0;

		where__query_lines(where, line + mark);
		if (is_dialogue)
			fflush(where->cli->out);
	}
	return ferror(stdin) ? error__system(errno, "cannot read the addresses") : NULL;
}

static struct error *where__run(struct cli *cli, void *data)
{
	const struct where_options *options = data;
	const struct target_options *target = &cli->target;
	bool names_file = target->vmlinux || target->module || target->exec;
	SCOPED(where) struct where where = { .cli = cli };

	if (options->run_time && options->link_time)
		return error__new(ERR_USAGE, "--run-time cannot go with --link-time");
	where.takes_run_time = options->run_time ||
			       (!options->link_time && (target->pid || target->guestmount ||
							target->guestkallsyms || !names_file));
	TRY(target__new(target, &where.target));
	if (options->run_time && !target__is_live(where.target))
		return error__hint(error__new(ERR_USAGE, "--run-time needs something that runs"),
				   "name a process with -p, or use the running kernel");
	where.takes_run_time &= target__is_live(where.target);
	if (!cli->operands.len)
		return where__read_queries(&where);
	vec__for_each(query, &cli->operands) {
		if (strcmp(*query, "-") == 0)
			TRY(where__read_queries(&where));
		else
			where__query(&where, *query);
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
		"operands, reads one a line from standard input. JSON output is one object a line.\n",
	.examples = "dwprobe where -k vmlinux 0xffffffff81449050\n"
		    "dwprobe where 'tcp_v4_rcv+0x2f2/0x11b0'\n"
		    "dwprobe where -p 1234 < addresses.txt\n",
	.takes_target = true,
	.formats = TEXT_OR_JSON,
	.options = where_table,
	.options_size = sizeof(struct where_options),
	.run = where__run,
};
