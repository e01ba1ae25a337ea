#include "tools/dwprobe/print/sites-tree.h"

#include <inttypes.h>

#include "lib/json.h"
#include "probe/report/inline-tree.h"
#include "tools/dwprobe/print/site-text.h"

static void print_calls(const struct cli *cli, const struct inlined_call *parent,
			struct strbuf *indent)
{
	size_t len = indent->len;

	for (size_t i = 0; i < parent->nr_calls; i++) {
		const struct inlined_call *call = &parent->calls[i];
		bool is_last = i + 1 == parent->nr_calls;

		text__printf(cli->out, "%s%s %s", strbuf__text(indent), is_last ? "`-" : "|-",
			     call->call.function);
		cli__set_color(cli, COLOR_DIM);
		if (call->call.file && call->call.line)
			text__printf(cli->out, "  at %s:%" PRIu32, call->call.file,
				     call->call.line);
		if (call->size)
			fprintf(cli->out, "  0x%" PRIx64 ", %" PRIu64 " byte%s", call->entry.v,
				call->size, plural(call->size));
		else
			fputs("  no code", cli->out);
		cli__set_color(cli, COLOR_RESET);
		fputc('\n', cli->out);
		strbuf__puts(indent, is_last ? "   " : "|  ");
		print_calls(cli, call, indent);
		strbuf__truncate(indent, len);
	}
}

static struct error *print_tree(const struct cli *cli, const struct inline_tree *tree)
{
	SCOPED(strbuf) struct strbuf heading = {}, indent = {};
	uint64_t inlined_size = 0;

	site__format_address(&tree->copy, &heading);
	strbuf__printf(&heading, "  %s at ", tree->copy.source.function);
	site__format_source(&tree->copy, &heading);
	cli__set_color(cli, COLOR_BOLD);
	text__put(cli->out, strbuf__text(&heading));
	cli__set_color(cli, COLOR_RESET);
	fputc('\n', cli->out);
	print_calls(cli, &tree->root, &indent);
	array__for_each(call, tree->root.calls, tree->root.nr_calls)
		inlined_size += call->size;
	if (!tree->root.call.function)
		fputs("the debug information does not describe it\n", cli->out);
	else if (!tree->nr_calls)
		fputs("nothing was inlined into it\n", cli->out);
	else
		fprintf(cli->out,
			"%zu inlined call%s, %u deep, in %" PRIu64 " of %" PRIu64 " bytes\n",
			tree->nr_calls, plural(tree->nr_calls), tree->depth, inlined_size,
			tree->root.size);
	return strbuf__check(&heading) ?: strbuf__check(&indent);
}

static void add_calls_json(struct json object, const struct inlined_call *parent)
{
	struct json calls;

	json__uint(object, "size", parent->size);
	calls = json__array(object, "inlined");
	array__for_each(call, parent->calls, parent->nr_calls) {
		struct json item = json__object(calls, NULL);

		json__string(item, "function", call->call.function);
		json__string(item, "call_file", call->call.file);
		json__uint(item, "call_line", call->call.line);
		if (call->has_entry)
			json__hex(item, "address", call->entry.v);
		else
			json__null(item, "address");
		add_calls_json(item, call);
	}
}

static struct error *print_json(const struct cli *cli, const struct inline_trees *trees)
{
	SCOPED(json_doc) struct json_doc doc = {};
	struct json root = json_doc__root(&doc, JSON_INDENTED), copies;

	json__int(root, "version", 1);
	copies = json__array(root, "copies");
	vec__for_each(tree, trees) {
		struct json object = json__object(copies, NULL);

		site__write_address_json(&tree->copy, object);
		add_calls_json(object, &tree->root);
	}
	return json_doc__print(&doc, cli->out);
}

struct error *sites_tree__print(struct cli *cli, const struct finder_options *options)
{
	SCOPED(target) struct target *target = NULL;
	SCOPED(finder) struct finder *finder = NULL;
	SCOPED(vec) struct inline_trees trees = {};
	SCOPED(arena) struct arena arena = {};

	TRY(target__new(&cli->target, &target));
	TRY(finder__new(target, &finder));
	vec__for_each(operand, &cli->operands) {
		SCOPED(probe_spec) struct probe_spec *spec = NULL;

		TRY(probe_spec__parse(*operand, &spec));
		TRY(finder__inline_trees(finder, spec, options, &arena, &trees));
	}
	if (cli->format == OUTPUT_JSON)
		return print_json(cli, &trees);
	vec__for_each(tree, &trees) {
		fputs(tree == trees.items ? "" : "\n", cli->out);
		TRY(print_tree(cli, tree));
	}
	return NULL;
}
