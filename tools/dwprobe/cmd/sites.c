#include "tools/dwprobe/print/sites.h"
#include "probe/stored/json/json.h"
#include "tools/dwprobe/command.h"
#include "tools/dwprobe/print/sites-tree.h"
#include "tools/dwprobe/request.h"

struct sites_options {
	struct request request;
	bool tree;
};

static const struct cli_option sites_table[] = {
	OPT_FLAG(struct sites_options, tree, 0, "tree",
		 "show what was inlined into the function instead"),
	OPT_GROUP(struct sites_options, request, request_options, "Probes"),
	{},
};

static struct error *print_trees(struct cli *cli, const struct request *request)
{
	if (request->plan_file || request->spec_files.len || request->strict || request->max_probes)
		return error__new(ERR_USAGE, "--tree goes only with --in and --no-inlines");
	if (!cli->operands.len)
		return error__new(ERR_USAGE, "no function was given");
	return sites_tree__print(cli, &request->finder);
}

static struct error *sites__run(struct cli *cli, void *data)
{
	struct request *request = &((struct sites_options *)data)->request;
	SCOPED(plan) struct plan *plan = NULL;

	if (((struct sites_options *)data)->tree)
		return print_trees(cli, request);
	request->finder.for_report = true;
	TRY(request__plan(request, cli, &plan));
	if (cli->format == OUTPUT_JSON)
		TRY(plan__write_json(plan, cli->out));
	else
		TRY(sites_report__print(cli, plan));
	return request->strict ? request__review(request, cli, plan, NULL) : NULL;
}

const struct command sites_command = {
	.name = "sites",
	.summary = "list every copy of a function or line, with its values",
	.operands = "SPEC...",
	.max_operands = ANY_NUMBER,
	.description =
		"Lists every place where the spec's code is, by the function that holds it: the\n"
		"inline chain, where each value lives, and why a site or a value cannot be had.\n"
		"It succeeds whenever the function or line exists.\n"
		"\n" SPEC_HELP,
	.examples = "dwprobe sites -k vmlinux 'skb_headlen skb'\n"
		    "dwprobe sites -k vmlinux --in 'tcp_*' 'pskb_may_pull $params'\n"
		    "dwprobe sites -x ./prog --format=json util.h:40\n"
		    "dwprobe sites -k vmlinux --tree tcp_v4_rcv\n",
	.takes_target = true,
	.formats = TEXT_OR_JSON,
	.options = sites_table,
	.options_size = sizeof(struct sites_options),
	.run = sites__run,
};
