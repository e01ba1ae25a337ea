/* An entry is a line "#SPEC", or "%SPEC" for an SDT marker, and then one tracefs line a site. */
#include "tools/dwprobe/perf-probe/cache/cache.h"

#include <fnmatch.h>
#include <stdio.h>
#include <string.h>

#include "lib/path.h"
#include "lib/text.h"

void probe_cache__cleanup(struct probe_cache *cache)
{
	vec__for_each(entry, &cache->entries)
		vec__cleanup(&entry->lines);
	vec__cleanup(&cache->entries);
	arena__cleanup(&cache->arena);
}

/* The body stays text: perf writes some that it cannot read back, and they must survive an edit. */
static struct error *probe_cache__start_entry(struct probe_cache *cache, bool is_marker,
					      const char *header)
{
	struct cached_probe entry = { .is_marker = is_marker, .header = header, .body = header };
	size_t group_len = strspn(header, IDENTIFIER_CHARS "-");
	const char *event = header[group_len] == ':' ? header + group_len + 1 : header;
	size_t event_len = strspn(event, IDENTIFIER_CHARS);

	if (event_len && event[event_len] == '=') {
		if (event != header)
			TRY_ALLOC(entry.group = arena__strndup(&cache->arena, header, group_len));
		TRY_ALLOC(entry.event = arena__strndup(&cache->arena, event, event_len));
		entry.body = event + event_len + 1;
	}
	return vec__push(&cache->entries, entry);
}

struct error *probe_cache__parse(struct probe_cache *cache, const char *text, size_t len)
{
	size_t number = 0;
	char *rest;

	if (memchr(text, '\0', len))
		return error__new(ERR_CORRUPT, "it is not text");
	TRY_ALLOC(rest = arena__strndup(&cache->arena, text, len));
	if (starts_with(rest, SPEC_BYTE_ORDER_MARK))
		rest += strlen(SPEC_BYTE_ORDER_MARK);
	for (char *line; (line = strsep(&rest, "\n"));) {
		size_t end = strlen(line);

		while (end && strchr(" \t\r", line[end - 1]))
			line[--end] = '\0';
		number++;
		if (*line == '#' || *line == '%')
			TRY(probe_cache__start_entry(cache, *line == '%', line + 1));
		else if (*line && !cache->entries.len)
			return error__new(ERR_CORRUPT, "line %zu belongs to no entry", number);
		else if (*line)
			TRY(vec__push(&vec__last(&cache->entries)->lines, line));
	}
	return NULL;
}

void probe_cache__format(const struct probe_cache *cache, struct strbuf *out)
{
	vec__for_each(entry, &cache->entries) {
		strbuf__printf(out, "%c%s\n", entry->is_marker ? '%' : '#', entry->header);
		vec__for_each(line, &entry->lines)
			strbuf__printf(out, "%s\n", *line);
	}
}

void probe_cache__remove(struct probe_cache *cache, struct cached_probe *entry)
{
	vec__cleanup(&entry->lines);
	memmove(entry, entry + 1, (vec__last(&cache->entries) - entry) * sizeof(*entry));
	cache->entries.len--;
}

static bool holds_only(const char *text, const char *allowed)
{
	return !text || !text[strspn(text, allowed)];
}

static bool point__is_in_perf_grammar(const struct probe_point *point)
{
	return point->kind != POINT_LABEL && point->kind != POINT_MARKER &&
	       holds_only(point->function, IDENTIFIER_CHARS ".*?[]") &&
	       holds_only(point->file, IDENTIFIER_CHARS "./-*?") &&
	       (point->function || !point->file || strchr(point->file, '.'));
}

/*
 * perf gives up on the whole file if one header is not in its grammar. So the point loses its
 * blanks, and one that only dwprobe knows is escaped until perf takes it for a function's name.
 */
static void format_body(const struct probe_spec *spec, struct strbuf *out)
{
	bool escapes = !point__is_in_perf_grammar(&spec->point);
	SCOPED(strbuf) struct strbuf point = {}, args = {};

	probe_spec__print(&(struct probe_spec){ .point = spec->point }, &point);
	for (const char *c = strbuf__text(&point); *c; c++) {
		if (escapes && strchr("\\=@+:;%", *c))
			strbuf__putc(out, '\\');
		if ((unsigned char)*c > ' ')
			strbuf__putc(out, *c);
	}
	probe_spec__print(&(struct probe_spec){ .args = spec->args, .nr_args = spec->nr_args },
			  &args);
	strbuf__puts(out, strbuf__text(&args));
	out->failed |= point.failed || args.failed;
}

/* The same for any two spellings of a spec: perf writes "x->y" as "y=x->y". */
static void format_canonical_body(const struct probe_spec *spec, struct strbuf *out)
{
	SCOPED(heap) struct spec_arg *args = calloc(spec->nr_args + 1, sizeof(*args));

	if (!args) {
		out->failed = true;
		return;
	}
	for (size_t i = 0; i < spec->nr_args; i++) {
		const struct spec_arg *arg = &spec->args[i];
		const char *member = arg->syntax && (arg->syntax->kind == SYNTAX_ARROW ||
						     arg->syntax->kind == SYNTAX_DOT) ?
					     arg->syntax->name :
					     NULL;

		args[i] = *arg;
		args[i].name_given &= !member || strcmp(member, arg->name) != 0;
	}
	format_body(&(struct probe_spec){ .point = spec->point,
					  .args = args,
					  .nr_args = spec->nr_args },
		    out);
}

static bool cached_probe__has_body_of(const struct cached_probe *entry,
				      const struct probe_spec *spec)
{
	SCOPED(strbuf) struct strbuf wanted = {}, stored = {};
	SCOPED(probe_spec) struct probe_spec *parsed = NULL;
	SCOPED(error) struct error *unparsed = NULL;

	format_body(spec, &wanted);
	if (!wanted.failed && strcmp(strbuf__text(&wanted), entry->body) == 0)
		return true;
	/* perf writes FILE:LINE as @FILE:LINE. */
	unparsed = probe_spec__parse(entry->body + (*entry->body == '@'), &parsed);
	if (unparsed)
		return false;
	strbuf__truncate(&wanted, 0);
	format_canonical_body(spec, &wanted);
	format_canonical_body(parsed, &stored);
	return !wanted.failed && !stored.failed &&
	       strcmp(strbuf__text(&wanted), strbuf__text(&stored)) == 0;
}

bool cached_probe__answers(const struct cached_probe *entry, const struct probe_spec *spec)
{
	const struct probe_point *point = &spec->point;
	const char *group = entry->group ?: "";

	/* A marker is always read from the binary, which has all its arguments. */
	if (entry->is_marker)
		return false;
	if (point->kind == POINT_MARKER)
		return entry->event && !fnmatch(point->marker, entry->event, 0) &&
		       (!point->provider || !fnmatch(point->provider, group, 0) ||
			(starts_with(group, "sdt_") &&
			 !fnmatch(point->provider, group + strlen("sdt_"), 0)));
	return strcmp(spec->event ?: "", entry->event ?: "") == 0 &&
	       (!spec->group || strcmp(spec->group, group) == 0) &&
	       cached_probe__has_body_of(entry, spec);
}

static bool event_matches(const char *group, const char *event, const char *glob)
{
	SCOPED(strbuf) struct strbuf both = {};

	strbuf__printf(&both, "%s:%s", group ?: "", event);
	return !fnmatch(glob, strchr(glob, ':') ? strbuf__text(&both) : event, 0);
}

bool cached_probe__matches(const struct cached_probe *entry, const char *glob)
{
	if (!fnmatch(glob, entry->header, 0) ||
	    (entry->event && event_matches(entry->group, entry->event, glob)))
		return true;
	vec__for_each(line, &entry->lines) {
		char group[TRACEFS_MAX_NAME + 1], event[TRACEFS_MAX_NAME + 1];

		if (sscanf(*line, "%*c:%63[^/]/%63s", group, event) == 2 &&
		    event_matches(group, event, glob))
			return true;
	}
	return false;
}

/* A name stands for one entry, whatever its body. */
static bool cached_probe__is_replaced(const struct cached_probe *old,
				      const struct cached_probe *new, const struct probe_spec *spec)
{
	if (!new->event)
		return !old->event && cached_probe__has_body_of(old, spec);
	return old->event && strcmp(old->event, new->event) == 0 &&
	       strcmp(old->group ?: "", new->group ?: "") == 0;
}

static struct error *probe_cache__add_lines(struct probe_cache *cache,
					    const struct plan_probe *probes, size_t nr_probes)
{
	SCOPED(tracefs_plan) struct tracefs_plan *tracefs = NULL;
	struct plan part = { .probes = { (struct plan_probe *)probes, nr_probes, nr_probes } };

	TRY(tracefs_plan__new(&part, &(struct tracefs_options){}, &tracefs));
	array__for_each(site, tracefs->sites, tracefs->nr_sites) {
		SCOPED(strbuf) struct strbuf line = {};
		const char *saved;

		if (!site->event)
			continue;
		tracefs_site__format(site, site->event->group, site->event->name, &line);
		TRY_ALLOC(saved = strbuf__save(&line, &cache->arena));
		TRY(vec__push(&vec__last(&cache->entries)->lines, saved));
	}
	return NULL;
}

static struct error *probe_cache__put_entry(struct probe_cache *cache,
					    const struct probe_spec *spec, bool is_marker,
					    const struct plan_probe *probes, size_t nr_probes)
{
	SCOPED(strbuf) struct strbuf header = {};
	const char *saved;

	if (spec->event || is_marker)
		strbuf__printf(&header, "%s:%s=", probes->group, spec->event ?: probes->event);
	if (is_marker)
		strbuf__puts(&header, probes->event);
	else
		format_body(spec, &header);
	TRY_ALLOC(saved = strbuf__save(&header, &cache->arena));
	TRY(probe_cache__start_entry(cache, is_marker, saved));
	for (size_t i = cache->entries.len - 1; i--;) {
		if (cached_probe__is_replaced(&cache->entries.items[i], vec__last(&cache->entries),
					      spec))
			probe_cache__remove(cache, &cache->entries.items[i]);
	}
	return probe_cache__add_lines(cache, probes, nr_probes);
}

struct error *probe_cache__put(struct probe_cache *cache, const struct probe_spec *spec,
			       const struct plan_probe *probes, size_t nr_probes)
{
	if (spec->point.kind != POINT_MARKER || spec->event)
		return probe_cache__put_entry(cache, spec, false, probes, nr_probes);
	array__for_each(probe, probes, nr_probes)
		TRY(probe_cache__put_entry(cache, spec, true, probe, 1));
	return NULL;
}
