/* Writes a plan, with the tracefs text of whatever has one. */
#include "probe/emit/tracefs/tracefs.h"
#include "probe/stored/json/internal.h"

const char *const dso_kind_names[] = {
	[DSO_KERNEL] = "kernel",
	[DSO_MODULE] = "module",
	[DSO_USER] = "user",
};

const char *const site_role_names[] = {
	[ROLE_ENTRY] = "entry", [ROLE_LINE] = "line",		[ROLE_EXIT] = "exit",
	[ROLE_BLOCK] = "block", [ROLE_COMPANION] = "companion",
};

struct plan_writer {
	const struct tracefs_plan *tracefs;
	struct type_writer types;
	const struct plan_binary *binary; /* of the probe that is being written */
};

static void write_binary(const struct plan_binary *binary, struct json out)
{
	json__string(out, "kind", dso_kind_names[binary->kind]);
	json__string(out, "path", binary->path);
	json__string(out, "name", binary->name);
	json__string(out, "build_id", binary->build_id);
	json__string(out, "arch", binary->arch->name);
}

static struct error *plan_writer__arg(struct plan_writer *writer, const struct plan_arg *arg,
				      const struct tracefs_arg *field, struct json out)
{
	SCOPED(strbuf) struct strbuf format = {};
	size_t type_id = 0;

	json__string(out, "name", arg->name);
	json__optional_string(out, "expression", arg->text);
	json__string(out, "type", arg->type ? arg->type->name : NULL);
	if (arg->type) {
		TRY(type_writer__id(&writer->types, arg->type, &type_id));
		json__uint(out, "type_id", type_id);
	}
	value_format__print(arg->format, &format);
	json__string(out, "format", strbuf__text(&format));
	json__flag(out, "pointer", arg->is_pointer);
	json__flag(out, "from_entry", arg->is_from_entry);
	if (arg->found_by && arg->value)
		json__string(out, "found_by", found_by_names[arg->found_by]);
	json__optional_string(out, "raw", arg->raw);
	if (!field->missing)
		json__string(out, "fetch", field->fetch.text);
	else if (arg->value)
		json__string(out, "no_fetch", unavailable__name(field->missing));
	expr__write_json(arg->value, writer->binary->arch, out, "value");
	expr__write_json(arg->after_callee, writer->binary->arch, out, "after_callee");
	if (!arg->value)
		json__string(out, "unavailable",
			     unavailable__name(arg->unavailable ?: UNAVAIL_UNSUPPORTED));
	return strbuf__check(&format);
}

static void write_frame(const struct source_frame *frame, struct json out)
{
	json__string(out, "function", frame->function);
	json__string(out, "file", frame->file);
	json__uint(out, "line", frame->line);
}

static void plan_writer__place(const struct plan_writer *writer, const struct plan_site *site,
			       struct json out)
{
	json__hex(out, "address", site->addr.v);
	json__string(out, "symbol", site->symbol);
	json__uint(out, "offset", site->offset);
	if (site->moved)
		json__hex(out, "moved_from", site->moved_from.v);
	anchor__write_json(site->anchor, out);
	if (site->section) {
		json__string(out, "section", site->section);
		json__uint(out, "section_offset", site->section_offset);
	}
	if (writer->binary->kind == DSO_USER)
		json__hex(out, "file_offset", site->file_off.v);
	if (site->semaphore.v)
		json__hex(out, "semaphore", site->semaphore.v);
}

void site__write_source_json(const struct plan_site *site, struct json out)
{
	struct json chain;

	json__string(out, "kind", site->is_inlined ? "inlined" : "body");
	write_frame(&site->source, out);
	chain = json__array(out, "inlined_at");
	array__for_each(frame, site->inlined_at, site->nr_inlined_at)
		write_frame(frame, json__object(chain, NULL));
}

static void plan_writer__meaning(const struct plan_writer *writer, const struct plan_site *site,
				 struct json out)
{
	site__write_source_json(site, out);
	json__string(out, "role", site_role_names[site->role]);
	json__flag(out, "return_probe", site->is_return_probe);
	json__flag(out, "tail_call", site->is_tail_call);
	json__uint(out, "instance", site->instance);
	expr__write_json(site->guard, writer->binary->arch, out, "guard");
	if (site->body_entry.v)
		json__hex(out, "body_entry", site->body_entry.v);
	expr__write_json(site->frame, writer->binary->arch, out, "frame");
	expr__write_json(site->goroutine, writer->binary->arch, out, "goroutine");
	json__optional_string(out, "caveat", site->caveat);
	if (site->reason)
		json__string(out, "reason", refusal__name(site->reason));
}

static struct error *plan_writer__site(struct plan_writer *writer, const struct plan_site *site,
				       struct json out)
{
	const struct tracefs_site *line = tracefs_plan__find(writer->tracefs, site);
	SCOPED(strbuf) struct strbuf definition = {};
	struct json args;

	plan_writer__place(writer, site, out);
	plan_writer__meaning(writer, site, out);
	if (line && line->event && line->place) {
		tracefs_site__format(line, line->event->group, line->event->name, &definition);
		json__string(out, "definition", strbuf__text(&definition));
	}
	args = json__array(out, "args");
	for (size_t i = 0; i < site->nr_args; i++) {
		struct tracefs_arg field;

		if (line)
			field = line->args[i];
		else
			field.missing = tracefs_fetch__from_arg(writer->binary, site,
								&site->args[i], &field.fetch);
		TRY(plan_writer__arg(writer, &site->args[i], &field, json__object(args, NULL)));
	}
	return strbuf__check(&definition);
}

static struct error *plan_writer__probe(struct plan_writer *writer, const struct plan *plan,
					const struct plan_probe *probe, struct json out)
{
	struct json sites, skipped, notes, companions = {};

	writer->binary = probe->binary;
	json__string(out, "spec", probe->spec);
	json__string(out, "group", probe->group);
	json__string(out, "event", probe->event);
	doubt__write_json(&probe->doubt, out);
	if (probe->binary != plan->target)
		write_binary(probe->binary, json__object(out, "binary"));
	sites = json__array(out, "sites");
	vec__for_each(site, &probe->sites) {
		if (site->role != ROLE_COMPANION)
			TRY(plan_writer__site(writer, site, json__object(sites, NULL)));
	}
	skipped = json__array(out, "skipped");
	vec__for_each(site, &probe->skipped)
		TRY(plan_writer__site(writer, site, json__object(skipped, NULL)));
	vec__for_each(site, &probe->sites) {
		if (site->role != ROLE_COMPANION)
			continue;
		companions = companions.doc ? companions : json__array(out, "companions");
		TRY(plan_writer__site(writer, site, json__object(companions, NULL)));
	}
	notes = json__array(out, "notes");
	vec__for_each(note, &probe->notes)
		json__string(notes, NULL, *note);
	return NULL;
}

static bool expr__needs_version_2(const struct expr *expr)
{
	return expr && (expr__contains(expr, EXPR_FIRST_ROUND) || expr__contains(expr, EXPR_FAIL) ||
			expr__contains(expr, EXPR_TASK));
}

static bool plan_site__needs_version_2(const struct plan_site *site)
{
	array__for_each(arg, site->args, site->nr_args) {
		if (arg->format.kind > FORMAT_RECORD || arg->is_from_entry ||
		    (arg->type && arg->type->holds_view) ||
		    expr__needs_version_2(arg->value ?: arg->after_callee))
			return true;
	}
	return expr__needs_version_2(site->guard);
}

static unsigned int plan__version(const struct plan *plan)
{
	vec__for_each(probe, &plan->probes) {
		const struct site_list *lists[] = { &probe->sites, &probe->skipped };

		array__for_each(list, lists, ARRAY_SIZE(lists)) {
			vec__for_each(site, *list) {
				if (plan_site__needs_version_2(site))
					return PLAN_VERSION;
			}
		}
	}
	return 1;
}

struct error *plan__write_json(const struct plan *plan, FILE *out)
{
	SCOPED(tracefs_plan) struct tracefs_plan *tracefs = NULL;
	SCOPED(json_doc) struct json_doc doc = {};
	struct json root = json_doc__root(&doc, JSON_INDENTED), probes;
	struct plan_writer writer = {};
	struct error *err = NULL;

	TRY(tracefs_plan__new(plan, &(struct tracefs_options){ .for_report = true }, &tracefs));
	json__uint(root, "version", plan__version(plan));
	write_binary(plan->target, json__object(root, "target"));
	probes = json__array(root, "probes");
	writer.tracefs = tracefs;
	vec__for_each(probe, &plan->probes)
		err = err ?: plan_writer__probe(&writer, plan, probe, json__object(probes, NULL));
	type_writer__write(&writer.types, json__array(root, "types"));
	type_writer__cleanup(&writer.types);
	return err ?: json_doc__print(&doc, out);
}
