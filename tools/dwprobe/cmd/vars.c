#include <inttypes.h>

#include "lib/json.h"
#include "probe/emit/tracefs/tracefs.h"
#include "probe/finder.h"
#include "tools/dwprobe/command.h"
#include "tools/dwprobe/print/site-text.h"

static const struct cli_option vars_table[] = {
	OPT_STRING(struct finder_options, in_caller, 0, "in", "CALLER",
		   "only copies with this function (a glob) in their inline chain"),
	OPT_FLAG(struct finder_options, with_globals, 0, "externs",
		 "also the globals that the file declares"),
	OPT_FLAG(struct finder_options, with_lines, 0, "range",
		 "also the lines on which each can be read"),
	{},
};

/* The fetch, or else what BPF would compute, or else why there is nothing. */
static void arg__format_place(const struct plan_probe *probe, const struct plan_site *site,
			      const struct plan_arg *arg, struct strbuf *out)
{
	struct tracefs_fetch fetch;

	if (!arg->value) {
		strbuf__printf(out, "[%s]", unavailable__name(arg->unavailable));
	} else if (tracefs_fetch__from_arg(probe->binary, site, arg, &fetch) == UNAVAIL_NONE) {
		strbuf__puts(out, fetch.text);
	} else {
		expr__format(arg->value, probe->binary->arch, out);
		strbuf__puts(out, " (with BPF)");
	}
	if (arg->lines && arg->lines[0])
		strbuf__printf(out, "  lines %s", arg->lines);
}

static struct error *site__print_variables(const struct plan_probe *probe,
					   const struct plan_site *site, struct cli *cli)
{
	SCOPED(strbuf) struct strbuf text = {};
	int name_width = 0, type_width = 0;

	site__format_address(site, &text);
	cli__set_color(cli, COLOR_BOLD);
	text__printf(cli->out, "%s at %s:%" PRIu32 " (%s)", site->source.function ?: "code",
		     site->source.file ?: "?", site->source.line, strbuf__text(&text));
	cli__set_color(cli, COLOR_RESET);
	if (site->reason)
		fprintf(cli->out, " cannot be probed [%s]", refusal__name(site->reason));
	fputs(site->nr_args ? "\n" : "\n  no variables\n", cli->out);
	array__for_each(arg, site->args, site->nr_args) {
		name_width = MAX(name_width, (int)MIN(strlen(arg->text), 32));
		type_width =
			MAX(type_width, (int)MIN(strlen(arg->type ? arg->type->name : ""), 40));
	}
	array__for_each(arg, site->args, site->nr_args) {
		strbuf__truncate(&text, 0);
		arg__format_place(probe, site, arg, &text);
		cli__set_color(cli, arg->value ? COLOR_RESET : COLOR_DIM);
		text__printf(cli->out, "  %-*s  %-*s  %s\n", name_width, arg->text, type_width,
			     arg->type ? arg->type->name : "", strbuf__text(&text));
	}
	cli__set_color(cli, COLOR_RESET);
	return strbuf__check(&text);
}

static void site__add_variables(const struct plan_probe *probe, const struct plan_site *site,
				struct json sites)
{
	struct json object = json__object(sites, NULL), variables;

	json__hex(object, "address", site->addr.v);
	json__optional_string(object, "symbol", site->symbol);
	json__uint(object, "offset", site->offset);
	json__string(object, "function", site->source.function);
	json__optional_string(object, "file", site->source.file);
	json__uint(object, "line", site->source.line);
	json__optional_string(object, "reason", site->reason ? refusal__name(site->reason) : NULL);
	variables = json__array(object, "variables");
	array__for_each(arg, site->args, site->nr_args) {
		struct json variable = json__object(variables, NULL);
		struct tracefs_fetch fetch;

		json__string(variable, "name", arg->text);
		json__optional_string(variable, "type", arg->type ? arg->type->name : NULL);
		if (!arg->value)
			json__string(variable, "unavailable", unavailable__name(arg->unavailable));
		else if (tracefs_fetch__from_arg(probe->binary, site, arg, &fetch) == UNAVAIL_NONE)
			json__string(variable, "fetch", fetch.text);
		json__optional_string(variable, "lines", arg->lines);
	}
}

static struct error *plan__print_variables(const struct plan *plan, struct cli *cli)
{
	SCOPED(json_doc) struct json_doc doc = {};
	struct json root = json_doc__root(&doc, JSON_INDENTED), sites;

	json__int(root, "version", 1);
	sites = json__array(root, "sites");
	vec__for_each(probe, &plan->probes) {
		/* Where nothing can be probed, the refused sites are all there is to show. */
		vec__for_each(site, probe->sites.len ? &probe->sites : &probe->skipped) {
			if (site->role == ROLE_COMPANION)
				continue;
			if (cli->format == OUTPUT_JSON)
				site__add_variables(probe, site, sites);
			else
				TRY(site__print_variables(probe, site, cli));
		}
		if (probe->sites.len && probe->skipped.len)
			cli__note(cli, "%zu more site%s cannot be probed; 'dwprobe sites' says why",
				  probe->skipped.len, plural(probe->skipped.len));
	}
	return cli->format == OUTPUT_JSON ? json_doc__print(&doc, cli->out) : NULL;
}

static struct error *vars__run(struct cli *cli, void *data)
{
	SCOPED(probe_spec) struct probe_spec *spec = NULL;
	SCOPED(target) struct target *target = NULL;
	SCOPED(finder) struct finder *finder = NULL;
	SCOPED(plan) struct plan *plan = plan__new();
	struct finder_options *options = data;

	TRY_ALLOC(plan);
	TRY(probe_spec__parse(cli->operands.items[0], &spec));
	probe_spec__default_to_variables(spec);
	options->for_report = true;
	TRY(target__new(&cli->target, &target));
	TRY(finder__new(target, &finder));
	TRY(finder__resolve(finder, spec, options, plan));
	return plan__print_variables(plan, cli);
}

const struct command vars_command = {
	.name = "vars",
	.summary = "show the variables at a point, and which can be read",
	.operands = "POINT",
	.min_operands = 1,
	.max_operands = 1,
	.description =
		"For each site of POINT (a spec without values), lists the parameters and locals with\n"
		"their types, and either where each is or why it cannot be read.\n",
	.examples = "dwprobe vars -k vmlinux tcp_v4_rcv:discard_it\n"
		    "dwprobe vars -k vmlinux --range vfs_read\n"
		    "dwprobe vars -x ./prog --externs main.c:42\n",
	.takes_target = true,
	.formats = TEXT_OR_JSON,
	.options = vars_table,
	.options_size = sizeof(struct finder_options),
	.run = vars__run,
};
