#include "annotate/counts/hits.h"

#include <inttypes.h>

#include "dwarf/instance.h"
#include "lib/file.h"
#include "lib/json-read.h"
#include "lib/path.h"
#include "lib/text.h"
#include "lib/textfile.h"
#include "probe/body/body.h"
#include "probe/plan/grade.h"

#define MAX_FILE_SIZE (UINT64_C(4) << 30)
#define PEEK_SIZE (64 << 10)
#define MAX_DEPTH 64

struct hit_site {
	struct elf_addr addr;
	struct source_frame *frames; /* the innermost first; the last has the symbol */
	size_t nr_frames;
	uint64_t count;
	struct hit_site *next; /* at the same address, for another line or binary */
};

struct hit_event {
	const char *name;
	struct hashmap sites; /* by address */
	enum grade grade;
	uint64_t count;
};

struct hits {
	const char *path;
	VEC(struct hit_event *) events;
	struct hashmap by_name;
	size_t nr_other_lines;
	uint64_t nr_lost; /* or missed, or left out by --top */
	struct arena arena;
};

void hits__delete(struct hits *hits)
{
	if (!hits)
		return;
	vec__for_each(event, &hits->events)
		hashmap__cleanup(&(*event)->sites);
	vec__cleanup(&hits->events);
	hashmap__cleanup(&hits->by_name);
	arena__cleanup(&hits->arena);
	free(hits);
}

bool hits__recognise(const char *path)
{
	SCOPED(heap) char *start = calloc(1, PEEK_SIZE + 1);
	SCOPED(fd) int fd = -1;

	/* Opening a FIFO would take the place of its real reader. */
	if (!start || !file__is_regular(path))
		return false;
	error__delete(file__open(path, NULL, &fd));
	/* The search ends at a NUL, which a perf.data file has within its first bytes. */
	return fd >= 0 && read(fd, start, PEEK_SIZE) > 0 && strstr(start, "\"site\"");
}

static struct error *hits__event(struct hits *hits, const char *name, struct hit_event **ret)
{
	*ret = hashmap__get_string(&hits->by_name, name);
	if (*ret)
		return NULL;
	TRY_ALLOC(*ret = arena__new(&hits->arena, struct hit_event));
	TRY_ALLOC((*ret)->name = arena__strdup(&hits->arena, name));
	TRY(vec__push(&hits->events, *ret));
	return hashmap__set_string(&hits->by_name, (*ret)->name, *ret);
}

static struct source_frame read_frame(const struct json_in *in)
{
	return (struct source_frame){ .function = json_in__optional_string(in, "function") ?: "",
				      .file = json_in__optional_string(in, "file"),
				      .line = json_in__optional_uint(in, "line", UINT32_MAX) };
}

static struct error *hit_site__read_frames(struct hit_site *site, const struct json_in *at,
					   struct arena *arena)
{
	struct json_in callers = json_in__member(at, "inlined_at");

	site->nr_frames = 1 + json_in__len(&callers, SIZE_MAX);
	TRY_ALLOC(site->frames = arena__array(arena, struct source_frame, site->nr_frames));
	for (size_t i = 0; i < site->nr_frames; i++) {
		struct json_in in = i ? json_in__item(&callers, i - 1) : *at;
		struct source_frame *frame = &site->frames[i];

		*frame = read_frame(&in);
		TRY_ALLOC(frame->function = arena__strdup(arena, frame->function));
		if (frame->file)
			TRY_ALLOC(frame->file = arena__strdup(arena, frame->file));
	}
	return json_reader__check(at->reader);
}

static struct error *hits__add(struct hits *hits, const struct json_in *hit)
{
	struct json_in at = json_in__member(hit, "site");
	const char *name = json_in__string(hit, "event");
	struct hit_site model = { .addr.v = json_in__hex(&at, "address") }, *site;
	uint64_t count = json_in__has(hit, "count") ? json_in__uint(hit, "count", INT64_MAX) : 1;
	struct source_frame inner = read_frame(&at);
	const char *grade_name = json_in__optional_string(hit, "grade");
	enum grade grade = GRADE_EXACT;
	struct hit_event *event;

	TRY(json_reader__check(hit->reader));
	TRY(hits__event(hits, name, &event));
	event->grade |= !grade_name || grade__from_name(grade_name, &grade) ? grade : GRADE_UNKNOWN;
	site = model.next = hashmap__get(&event->sites, model.addr.v);
	while (site && (site->frames->line != inner.line ||
			strcmp(site->frames->function, inner.function) != 0))
		site = site->next;
	if (!site) {
		TRY(hit_site__read_frames(&model, &at, &hits->arena));
		TRY_ALLOC(site = arena__copy(&hits->arena, &model, 1, sizeof(model)));
		TRY(hashmap__set(&event->sites, site->addr.v, site));
	}
	site->count += count;
	event->count += count;
	return NULL;
}

/* Each report of --interval has the totals since the start. */
static void hits__start_over(struct hits *hits)
{
	hits->nr_lost = 0;
	vec__for_each(event, &hits->events) {
		(*event)->count = 0;
		hashmap__for_each(entry, &(*event)->sites) {
			for (struct hit_site *site = entry->value; site; site = site->next)
				site->count = 0;
		}
	}
}

static struct error *hits__parse_line(struct hits *hits, const char *line, size_t len,
				      struct arena *scratch)
{
	SCOPED(json_reader) struct json_reader reader = { .arena = scratch };
	struct json_in root, rows, omitted;

	arena__reset(scratch);
	TRY(json_reader__parse(&reader, line, len, MAX_DEPTH, &root));
	if (json_in__has(&root, "site"))
		return hits__add(hits, &root);
	rows = json_in__member(&root, "counts");
	hits->nr_other_lines += !rows.node;
	if (json_in__has(&root, "elapsed_ns"))
		hits__start_over(hits);
	omitted = json_in__member(&root, "omitted");
	hits->nr_lost += json_in__optional_uint(&root, "lost", UINT32_MAX) +
			 json_in__optional_uint(&root, "missed", UINT32_MAX) +
			 (omitted.node ? json_in__optional_uint(&omitted, "count", INT64_MAX) : 0);
	for (size_t i = 0; i < json_in__len(&rows, SIZE_MAX); i++) {
		struct json_in row = json_in__item(&rows, i);

		TRY(hits__add(hits, &row));
	}
	return json_reader__check(&reader);
}

/* What the traced command printed may stand between the hits. */
static bool is_ours(const char *line, size_t len)
{
	return line[strspn(line, " \t")] == '{' &&
	       (memmem(line, len, "\"event\"", 7) || starts_with(line, "{\"e"));
}

struct error *hits__load(const char *path, struct hits **ret)
{
	SCOPED(hits) struct hits *hits = calloc(1, sizeof(*hits));
	SCOPED(strbuf) struct strbuf text = {};
	SCOPED(arena) struct arena scratch = {};
	size_t number = 1;

	TRY_ALLOC(hits);
	TRY_ALLOC(hits->path = arena__strdup(&hits->arena, path));
	TRY(textfile__read(path, MAX_FILE_SIZE, &text));
	for (size_t at = 0, len; at < text.len; at += len + 1, number++) {
		const char *line = text.text + at, *end = memchr(line, '\n', text.len - at);
		struct error *err = NULL;

		len = end ? (size_t)(end - line) : text.len - at;
		if (is_ours(line, len))
			err = hits__parse_line(hits, line, len, &scratch);
		else
			hits->nr_other_lines += strspn(line, " \t\r") < len;
		if (err)
			return error__wrap(err, "%s:%zu", path, number);
	}
	if (!hits->events.len && hits->nr_other_lines)
		return error__new(ERR_CORRUPT,
				  "%s holds no output of `dwprobe trace --format=json`", path);
	*ret = TAKE(hits);
	return NULL;
}

static bool copy__is_named(const struct annotation_copy *copy, const char *name)
{
	const struct instance *body = copy->body->instance;

	return strcmp(copy->symbol, name) == 0 || (body && body->name && !strcmp(body->name, name));
}

struct tally {
	uint64_t placed;
	uint64_t beside;  /* on instructions of the callers of inlined copies */
	uint64_t strayed; /* in a function of the same name, but on none of its instructions */
};

/* Whether the site is on an instruction of this build, as far as a name and an address tell. */
static bool hit_site__fits(const struct hit_site *site, const struct disasm_line *insn)
{
	const struct source_frame *outer = &site->frames[site->nr_frames - 1];

	/* Without DWARF a hit carries the name that was typed, which may be any alias. */
	return insn && insn->insn.addr.v == site->addr.v &&
	       (!outer->file || !insn->instance ||
		copy__is_named(insn->line.copy, outer->function));
}

static void tally__leave_out(struct tally *tally, const struct hit_site *site,
			     const struct annotation *annotation)
{
	bool is_named = false, is_beside = false;

	array__for_each(copy, annotation->copies, annotation->nr_copies) {
		if (!copy__is_named(copy, site->frames[site->nr_frames - 1].function))
			continue;
		is_named = true;
		is_beside |= body__insn(copy->body, site->addr) != NULL;
	}
	if (is_named)
		*(is_beside ? &tally->beside : &tally->strayed) += site->count;
}

static struct error *hit_site__annotate(const struct hit_site *site, const struct hit_event *event,
					struct annotation *annotation, size_t number,
					struct tally *tally)
{
	struct disasm_line *insn = annotation__shown_at(annotation, site->addr);
	const struct annotation_line *line = NULL;

	array__for_each(frame, site->frames, site->nr_frames)
		line = line ?: annotation__source_at(annotation, frame);
	if (!hit_site__fits(site, insn) || (insn->is_context && !line)) {
		tally__leave_out(tally, site, annotation);
		return NULL;
	}
	/* A probe on inlined code may have to stand on an instruction of the caller. */
	if (insn->is_context)
		TRY(hashmap__set(&annotation->by_addr, site->addr.v, insn));
	insn->is_context = false;
	if (number == annotation->events.len)
		TRY(annotation__add_event(
			annotation,
			(struct annotation_event){ .name = event->name,
						   .kind = COUNT_HITS,
						   .grade = event->grade,
						   .global = { event->count, event->count } }));
	tally->placed += site->count;
	if (line)
		TRY(annotation__count_line(annotation, number, line, site->count));
	return annotation__count(annotation, number, site->addr,
				 (struct hist_entry){ site->count, site->count });
}

static struct error *hits__report(const struct hits *hits, struct tally tally,
				  struct annotation *annotation)
{
	if (tally.strayed && !tally.placed && !tally.beside)
		return error__hint(
			error__new(
				ERR_MISMATCH,
				"the hits in %s name this code, but are at other addresses than in %s",
				hits->path, dso__path(annotation->dso)),
			"annotate the build that was traced");
	if (tally.strayed)
		TRY(annotation__note(annotation,
				     "%" PRIu64 " hit%s left out, from a namesake or another build",
				     tally.strayed, plural(tally.strayed)));
	if (tally.beside)
		TRY(annotation__note(annotation,
				     "%" PRIu64 " hit%s left out, in the callers' own code",
				     tally.beside, plural(tally.beside)));
	if (!tally.placed)
		TRY(annotation__note(annotation, "%s has no hits in %s", hits->path,
				     annotation->function));
	if (hits->nr_lost)
		TRY(annotation__note(annotation, "the trace lost %" PRIu64 " hit%s", hits->nr_lost,
				     plural(hits->nr_lost)));
	if (hits->nr_other_lines)
		TRY(annotation__note(annotation, "skipped %zu line%s of other output in %s",
				     hits->nr_other_lines, plural(hits->nr_other_lines),
				     hits->path));
	return NULL;
}

struct error *hits__annotate(const struct hits *hits, struct annotation *annotation)
{
	struct tally tally = {};

	vec__for_each(event, &hits->events) {
		size_t number = annotation->events.len;

		hashmap__for_each(entry, &(*event)->sites) {
			for (const struct hit_site *site = entry->value; site; site = site->next)
				TRY(hit_site__annotate(site, *event, annotation, number, &tally));
		}
		if (hits->nr_lost && number < annotation->events.len)
			annotation->events.items[number].grade |= GRADE_AT_LEAST;
	}
	return hits__report(hits, tally, annotation);
}
