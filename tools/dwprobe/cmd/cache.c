#include "lib/cache.h"
#include "lib/json.h"
#include "tools/dwprobe/command.h"

struct cache_options {
	bool clear;
};

static const struct cli_option cache_table[] = {
	OPT_FLAG(struct cache_options, clear, 0, "clear", "remove every entry"),
	{},
};

static double megabytes(uint64_t bytes)
{
	return (double)bytes / (1 << 20);
}

static void print_listing(FILE *out, const struct cache_listing *listing)
{
	size_t count = listing->entries.len;

	text__printf(out, "%s: %zu %s, %.1f MiB of at most %.1f MiB\n", listing->path, count,
		     count == 1 ? "entry" : "entries", megabytes(listing->size),
		     megabytes(listing->limit));
	vec__for_each(entry, &listing->entries) {
		char when[sizeof("2000-01-01 00:00")] = "";
		struct tm local;

		if (!localtime_r(&entry->last_used, &local) ||
		    !strftime(when, sizeof(when), "%F %R", &local))
			when[0] = '\0';
		text__printf(out, "  %s %8.1f MiB  %-18s %s\n", when, megabytes(entry->size),
			     *entry->kind ? entry->kind : "(unusable)",
			     *entry->kind ? entry->source : entry->file_name);
	}
}

static struct error *print_listing_json(FILE *out, const struct cache_listing *listing,
					bool cleared)
{
	SCOPED(json_doc) struct json_doc doc = {};
	struct json root = json_doc__root(&doc, JSON_INDENTED), entries;

	json__int(root, "version", 1);
	json__string(root, "path", listing->path);
	json__uint(root, "size", cleared ? 0 : listing->size);
	json__uint(root, "limit", listing->limit);
	entries = json__array(root, "entries");
	if (cleared)
		entries = json__array(root, "removed");
	vec__for_each(entry, &listing->entries) {
		struct json item = json__object(entries, NULL);

		json__string(item, "file", entry->file_name);
		json__string(item, "kind", *entry->kind ? entry->kind : NULL);
		json__string(item, "source", *entry->kind ? entry->source : NULL);
		json__uint(item, "size", entry->size);
		json__int(item, "last_used", entry->last_used);
	}
	return json_doc__print(&doc, out);
}

static struct error *cache__run(struct cli *cli, void *data)
{
	SCOPED(cache_listing) struct cache_listing listing = {};
	const struct cache_options *options = data;
	const char *action = cli->operands.len ? cli->operands.items[0] : "show";
	bool clears = options->clear || strcmp(action, "clear") == 0;

	if (strcmp(action, "show") != 0 && strcmp(action, "clear") != 0)
		return error__new(ERR_USAGE, "'%s' is neither 'show' nor 'clear'", action);
	TRY(clears ? cache__clear(&listing) : cache__list(&listing));
	if (cli->format == OUTPUT_JSON)
		return print_listing_json(cli->out, &listing, clears);
	if (clears)
		text__printf(cli->out, "%s: removed %zu %s, %.1f MiB\n", listing.path,
			     listing.entries.len, listing.entries.len == 1 ? "entry" : "entries",
			     megabytes(listing.size));
	else
		print_listing(cli->out, &listing);
	return NULL;
}

const struct command cache_command = {
	.name = "cache",
	.summary = "show or clear the cache of indexes and inflated DWARF",
	.operands = "[show|clear]",
	.max_operands = 1,
	.description =
		"The cache only saves time: removing it, or passing --no-cache, changes no result.\n"
		"It lives in $XDG_CACHE_HOME/dwprobe (default: ~/.cache/dwprobe). When it outgrows\n"
		"$DWPROBE_CACHE_SIZE (default: 4G), the entries that were used longest ago go first.\n",
	.examples = "dwprobe cache\n"
		    "dwprobe cache clear\n",
	.formats = TEXT_OR_JSON,
	.options = cache_table,
	.options_size = sizeof(struct cache_options),
	.run = cache__run,
};
