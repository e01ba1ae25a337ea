/* -l and -d, on tracefs or on the probe cache. */
#include <inttypes.h>
#include <string.h>

#include "lib/path.h"
#include "tools/dwprobe/perf-probe/cache/cache.h"
#include "tools/dwprobe/perf-probe/perf-probe.h"
#include "tools/dwprobe/signals.h"
#include "trace/calls/address-book.h"
#include "trace/events/install.h"
#include "trace/events/lease.h"

static bool event_matches(const void *event, const char *glob)
{
	return installed_event__matches(event, glob, IN_ANY_GROUP);
}

static bool entry_matches(const void *entry, const char *glob)
{
	return cached_probe__matches(entry, glob);
}

static struct error *select_events(const struct name_filter *filter, struct installed *installed,
				   struct event_selection *selection)
{
	size_t kept = 0;

	TRY(installed__read(installed));
	TRY(installed__select(installed, &(struct string_list){}, IN_ANY_GROUP, selection));
	vec__for_each(event, selection) {
		if (name_filter__passes(filter, event_matches, *event))
			selection->items[kept++] = *event;
	}
	selection->len = kept;
	return NULL;
}

/* Of the calls that are inlined at a place, the one that the event is named after. */
static const struct source_frame *place__frame_of(const struct named_address *place,
						  const char *event)
{
	array__for_each(frame, place->frames, place->nr_frames) {
		const char *name = frame->function;

		if (name && starts_with(event, name) && strchr("_", event[strlen(name)]))
			return frame;
	}
	return place->offset ? place->frames : &place->frames[place->nr_frames - 1];
}

static void describe_point(const struct installed_event *event, const struct installed_site *site,
			   const struct named_address *place, struct strbuf *out)
{
	const struct source_frame *frame =
		place->nr_frames ? place__frame_of(place, event->name) : NULL;
	const char *name = place->symbol ?: event->is_user ? NULL : site->base;
	uint64_t offset = place->symbol ? place->offset : site->offset;
	bool is_entry = !offset && frame && frame == &place->frames[place->nr_frames - 1];

	if (is_entry && frame->function)
		strbuf__puts(out, frame->function);
	else if (frame && frame->function && frame->decl_line && frame->line > frame->decl_line)
		strbuf__printf(out, "%s:%" PRIu32, frame->function, frame->line - frame->decl_line);
	else if (name)
		strbuf__printf(out, offset ? "%s+%" PRIu64 : "%s", name, offset);
	else
		strbuf__printf(out, "0x%" PRIx64, offset);
	strbuf__puts(out, event->is_return ? "%return" : "");
	if (frame && frame->file)
		strbuf__printf(out, "@%s", frame->file);
}

static struct error *print_site(struct address_book *book, const struct installed_event *event,
				const struct installed_site *site, FILE *out)
{
	SCOPED(strbuf) struct strbuf name = {}, text = {};
	struct named_address place;

	TRY(address_book__describe_installed(book, event, site, &place));
	strbuf__printf(&name, "%s:%s", event->group, event->name);
	describe_point(event, site, &place, &text);
	if (event->is_user || site->module)
		strbuf__printf(&text, " in %s", event->is_user ? site->base : site->module);
	installed_site__format_fields(site, &text);
	TRY(strbuf__check(&name) ?: strbuf__check(&text));
	text__printf(out, "  %-20s (on %s)\n", name.text, text.text);
	return NULL;
}

/* One cache that cannot be read does not hide the others. */
static bool load_cache(struct perf_run *run, const struct cached_binary *binary,
		       struct probe_cache *cache)
{
	SCOPED(error) struct error *err = probe_cache__load(cache, binary->build_id);

	if (err)
		cli__warn(run->cli, "%s", err->message);
	return !err && cache->entries.len;
}

static struct error *list_cached(struct perf_run *run, const struct name_filter *filter)
{
	SCOPED(vec) struct cached_binary_list binaries = {};

	TRY(probe_cache__list_binaries(&run->arena, &binaries));
	vec__for_each(binary, &binaries) {
		SCOPED(probe_cache) struct probe_cache cache = {};

		if (!load_cache(run, binary, &cache))
			continue;
		text__printf(run->cli->out, "%s (%s):\n", binary->name, binary->build_id);
		vec__for_each(entry, &cache.entries) {
			if (name_filter__passes(filter, entry_matches, entry))
				text__printf(run->cli->out, "%s\n", entry->header);
		}
	}
	return NULL;
}

struct error *perf_run__list(struct perf_run *run)
{
	SCOPED(installed) struct installed installed = {};
	SCOPED(vec) struct event_selection selection = {};
	SCOPED(address_book) struct address_book book = { .options = run->options.target };
	const struct name_filter *filter;

	TRY(perf_run__filter(run, "*", &filter));
	if (run->options.cache)
		return list_cached(run, filter);
	TRY(tracefs__check_access());
	TRY(select_events(filter, &installed, &selection));
	vec__for_each(event, &selection) {
		vec__for_each(site, &(*event)->sites)
			TRY(print_site(&book, *event, site, run->cli->out));
	}
	return NULL;
}

struct purge {
	const struct name_filter *filter;
	struct strbuf report;
};

static struct error *purge_entries(struct probe_cache *cache, void *data)
{
	struct purge *purge = data;

	strbuf__truncate(&purge->report, 0);
	for (size_t i = 0; i < cache->entries.len;) {
		struct cached_probe *entry = &cache->entries.items[i];

		if (!name_filter__passes(purge->filter, entry_matches, entry)) {
			i++;
			continue;
		}
		strbuf__puts(&purge->report, "Removed cached event: ");
		text__escape(&purge->report, entry->header, strlen(entry->header));
		strbuf__putc(&purge->report, '\n');
		probe_cache__remove(cache, entry);
	}
	return strbuf__check(&purge->report);
}

static void purge__cleanup(struct purge *purge)
{
	strbuf__cleanup(&purge->report);
}

static struct error *delete_cached(struct perf_run *run, const struct name_filter *filter)
{
	SCOPED(vec) struct cached_binary_list binaries = {};

	TRY(probe_cache__list_binaries(&run->arena, &binaries));
	vec__for_each(binary, &binaries) {
		SCOPED(probe_cache) struct probe_cache trial = {};
		SCOPED(purge) struct purge purge = { .filter = filter };

		if (load_cache(run, binary, &trial))
			TRY(purge_entries(&trial, &purge));
		if (purge.report.len && !run->options.dry_run)
			TRY(probe_cache__edit(binary, purge_entries, &purge));
		fputs(strbuf__text(&purge.report), stderr);
	}
	return NULL;
}

struct error *perf_run__delete(struct perf_run *run)
{
	SCOPED(installed) struct installed installed = {};
	SCOPED(vec) struct event_selection selection = {};
	SCOPED(fd) int lock_fd = -1, signal_fd = -1;
	const char *typed = run->options.requests.items->text;
	const struct name_filter *filter;

	TRY(perf_run__filter(run, "*", &filter));
	if (run->options.cache)
		return delete_cached(run, filter);
	TRY(tracefs__check_access());
	TRY(lease__lock_events(&lock_fd));
	TRY(signals__hold(&signal_fd));
	TRY(select_events(filter, &installed, &selection));
	if (!selection.len)
		return perf_run__fail(run,
				      error__hint(error__new(ERR_NOT_FOUND, "no event matches"),
						  "'dwprobe probe -l' shows the events"),
				      "\"%s\" does not hit any event.", typed);
	TRY(uninstall(&selection, run->options.dry_run, NULL));
	vec__for_each(event, &selection)
		text__printf(stderr, "Removed event: %s:%s\n", (*event)->group, (*event)->name);
	return NULL;
}
