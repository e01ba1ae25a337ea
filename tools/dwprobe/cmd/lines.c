#include <inttypes.h>

#include "lib/json.h"
#include "probe/report/listing.h"
#include "tools/dwprobe/command.h"

static const struct cli_option lines_table[] = {
	OPT_STRING(struct finder_options, in_caller, 0, "in", "CALLER",
		   "only copies with this function (a glob) in their inline chain"),
	{},
};

static void listed_line__print(const struct listed_line *line, const struct line_listing *listing,
			       struct cli *cli)
{
	char offset[16] = "";

	if (listing->function && line->nr_sites)
		snprintf(offset, sizeof(offset), ":%" PRIu32, line->line - listing->base);
	cli__set_color(cli, line->nr_sites ? COLOR_GREEN : COLOR_DIM);
	fprintf(cli->out, "%c %6" PRIu32 " %-5s",
		line->nr_sites ? '*' :
		line->reason   ? '!' :
				 ' ',
		line->line, offset);
	cli__set_color(cli, line->nr_sites ? COLOR_RESET : COLOR_DIM);
	text__printf(cli->out, " %s", line->text ?: "");
	cli__set_color(cli, COLOR_DIM);
	if (line->reason)
		fprintf(cli->out, "%s[%s]", line->text ? "  " : "", refusal__name(line->reason));
	else if (line->nr_sites > 1 || (line->nr_sites && !line->text))
		fprintf(cli->out, "%s[%zu site%s]", line->text ? "  " : "", line->nr_sites,
			plural(line->nr_sites));
	if (line->nr_sites && line->doubt.grade) {
		cli__set_color(cli, COLOR_YELLOW);
		fprintf(cli->out, "  [%s: %s]", grade__name(line->doubt.grade),
			doubt_reason__name(line->doubt.reason));
	}
	cli__set_color(cli, COLOR_RESET);
	fputc('\n', cli->out);
}

static void listings__print(const struct line_listing_list *listings, struct cli *cli)
{
	vec__for_each(listing, listings) {
		fputs(listing == listings->items ? "" : "\n", cli->out);
		cli__set_color(cli, COLOR_BOLD);
		if (listing->function)
			text__printf(cli->out, "%s at %s:%" PRIu32 "\n", listing->function,
				     listing->file, listing->base);
		else
			text__printf(cli->out, "%s\n", listing->file);
		cli__set_color(cli, COLOR_RESET);
		array__for_each(line, listing->lines, listing->nr_lines)
			listed_line__print(line, listing, cli);
		if (listing->no_source)
			cli__note(
				cli,
				"%s; give the root of the source tree with -s DIR to see the text",
				listing->no_source);
	}
}

static struct error *listings__print_json(const struct line_listing_list *listings, FILE *out)
{
	SCOPED(json_doc) struct json_doc doc = {};
	struct json root = json_doc__root(&doc, JSON_INDENTED), all;

	json__int(root, "version", 1);
	all = json__array(root, "listings");
	vec__for_each(listing, listings) {
		struct json object = json__object(all, NULL), lines;

		json__optional_string(object, "function", listing->function);
		json__string(object, "file", listing->file);
		lines = json__array(object, "lines");
		array__for_each(line, listing->lines, listing->nr_lines) {
			struct json item = json__object(lines, NULL);

			json__uint(item, "line", line->line);
			if (listing->function)
				json__uint(item, "offset", line->line - listing->base);
			json__uint(item, "sites", line->nr_sites);
			json__optional_string(item, "reason",
					      line->reason ? refusal__name(line->reason) : NULL);
			if (line->nr_sites)
				doubt__write_json(&line->doubt, item);
			json__optional_string(item, "text", line->text);
		}
	}
	return json_doc__print(&doc, out);
}

static struct error *lines__run(struct cli *cli, void *options)
{
	SCOPED(target) struct target *target = NULL;
	SCOPED(finder) struct finder *finder = NULL;
	SCOPED(vec) struct line_listing_list listings = {};
	SCOPED(arena) struct arena arena = {};
	struct line_range range;

	TRY(line_range__parse(&arena, cli->operands.items[0], &range));
	TRY(target__new(&cli->target, &target));
	TRY(finder__new(target, &finder));
	TRY(finder__list_lines(finder, &range, options, &arena, &listings));
	if (cli->format == OUTPUT_JSON)
		return listings__print_json(&listings, cli->out);
	listings__print(&listings, cli);
	return NULL;
}

const struct command lines_command = {
	.name = "lines",
	.summary = "show which source lines can be probed",
	.operands = "RANGE",
	.min_operands = 1,
	.max_operands = 1,
	.description =
		"RANGE is FUNC[@FILE][:N[+COUNT|-M]] or FILE[:N[+COUNT|-M]]. A * marks a line that\n"
		"can be probed, by its number in the file or as FUNC:N. A ! marks one that has\n"
		"code but no safe site, with the reason. Without the source, only such lines are shown.\n"
		"A line's count is exact unless another grade follows it.\n",
	.examples = "dwprobe lines -k vmlinux -s linux-source tcp_v4_rcv\n"
		    "dwprobe lines -k vmlinux --in 'tcp_*' pskb_may_pull_reason\n"
		    "dwprobe lines -x ./prog main.c:10-40\n",
	.takes_target = true,
	.formats = TEXT_OR_JSON,
	.options = lines_table,
	.options_size = sizeof(struct finder_options),
	.run = lines__run,
};
