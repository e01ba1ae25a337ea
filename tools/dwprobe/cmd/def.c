#include "probe/emit/bpftrace/bpftrace.h"
#include "probe/stored/json/json.h"
#include "tools/dwprobe/command.h"
#include "tools/dwprobe/request.h"

struct def_options {
	struct request request;
};

static const struct cli_option def_table[] = {
	OPT_GROUP(struct def_options, request, request_options, "Probes"),
	{},
};

static struct error *print_events(const struct request *request, struct cli *cli,
				  const struct plan *plan)
{
	SCOPED(tracefs_plan) struct tracefs_plan *tracefs = NULL;
	SCOPED(strbuf) struct strbuf text = {};

	TRY(tracefs_plan__new(plan, &(struct tracefs_options){}, &tracefs));
	TRY(request__review(request, cli, plan, tracefs));
	if (cli->format == OUTPUT_BOOTCONFIG)
		TRY(tracefs_plan__format_bootconfig(tracefs, &text));
	else
		TRY(tracefs_plan__format(tracefs, &text));
	fputs(strbuf__text(&text), cli->out);
	return NULL;
}

static struct error *print_script(const struct request *request, struct cli *cli,
				  const struct plan *plan)
{
	SCOPED(strbuf) struct strbuf text = {};
	size_t nr_left_out;

	TRY(plan__format_bpftrace(plan, &cli->target.reporter, &text, &nr_left_out));
	if (request->strict && nr_left_out)
		return error__new(ERR_UNAVAILABLE, "--strict: the script leaves out %zu value%s",
				  nr_left_out, plural(nr_left_out));
	fputs(strbuf__text(&text), cli->out);
	return NULL;
}

static struct error *def__run(struct cli *cli, void *data)
{
	struct def_options *options = data;
	SCOPED(plan) struct plan *plan = NULL;

	options->request.finder.shows_plainly = cli->format != OUTPUT_JSON;
	TRY(request__plan(&options->request, cli, &plan));
	if (cli->format == OUTPUT_TRACEFS || cli->format == OUTPUT_BOOTCONFIG)
		return print_events(&options->request, cli, plan);
	TRY(request__review(&options->request, cli, plan, NULL));
	if (cli->format == OUTPUT_BPFTRACE)
		return print_script(&options->request, cli, plan);
	return plan__write_json(plan, cli->out);
}

const struct command def_command = {
	.name = "def",
	.summary = "print probe definitions, without placing them",
	.operands = "SPEC...",
	.max_operands = ANY_NUMBER,
	.description =
		"Prints one definition for each site, ready for tracefs. Needs no privileges.\n"
		"Skipped sites and missing values are summed up on stderr.\n"
		"\n" SPEC_HELP,
	.examples =
		"dwprobe def -k vmlinux 'vfs_read count file->f_path.dentry->d_name.name:string'\n"
		"dwprobe def -k vmlinux --in tcp_v4_rcv 'pskb_may_pull len'\n"
		"dwprobe def -x ./prog 'main.c:17 order->count' 'ship%return $retval'\n"
		"dwprobe def -x ./prog --format=json -o plan.json 'ship $params'\n",
	.takes_target = true,
	.formats = FORMAT_BIT(OUTPUT_JSON) | FORMAT_BIT(OUTPUT_BOOTCONFIG) |
		   FORMAT_BIT(OUTPUT_BPFTRACE),
	.default_format = OUTPUT_TRACEFS,
	.options = def_table,
	.options_size = sizeof(struct def_options),
	.run = def__run,
};
