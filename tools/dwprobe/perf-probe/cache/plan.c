/* Cached tracefs lines as a plan, so that they meet the checks that a stored plan does. */
#include <ctype.h>
#include <errno.h>
#include <string.h>

#include "dso/symbols/symtab.h"
#include "probe/stored/check.h"
#include "tools/dwprobe/perf-probe/cache/cache.h"

struct line_reader {
	const struct probe_spec *spec;
	struct dso *dso;
	struct plan *plan;
};

static struct error *malformed(const char *problem)
{
	return error__new(ERR_CORRUPT, "%s", problem);
}

static bool parse_number(const char *text, const char *then, uint64_t *ret)
{
	char *end;

	errno = 0;
	*ret = strtoull(text, &end, 0);
	return isdigit((unsigned char)*text) && !errno && strcmp(end, then) == 0;
}

/* "PATH:OFFSET[(SEMAPHORE)]". The path is where the file was then, and plays no part. */
static struct error *line_reader__user_place(const struct line_reader *reader, char *place,
					     struct plan_site *site)
{
	char *semaphore = strrchr(place, ':');
	const char *offset = strsep(&semaphore, "(");

	if (!offset || !parse_number(offset + 1, "", &site->file_off.v) ||
	    (semaphore && !parse_number(semaphore, ")", &site->semaphore.v)))
		return malformed("its place is not PATH:OFFSET");
	if (!dso__addr_of(reader->dso, site->file_off, &site->addr))
		return malformed("its offset is in no part of the file that is loaded");
	return NULL;
}

/* "[MODULE:]SYMBOL[+OFFSET]" */
static struct error *line_reader__kernel_place(const struct line_reader *reader, char *place,
					       struct plan_site *site)
{
	const char *module = strchr(place, ':') ? strsep(&place, ":") : "";
	SCOPED(vec) struct symbol_list symbols = {};

	site->anchor.symbol = strsep(&place, "+");
	if (!tracefs__is_symbol(site->anchor.symbol) ||
	    (place && !parse_number(place, "", &site->anchor.offset)))
		return malformed("its place is not SYMBOL+OFFSET");
	if (strcmp(module, dso__kind(reader->dso) == DSO_MODULE ? dso__name(reader->dso) : "") != 0)
		return malformed("it is for another binary");
	TRY(dso__symbols_named(reader->dso, site->anchor.symbol, &symbols));
	if (!symbols.len)
		return malformed("the binary has no such symbol");
	site->addr.v = symbols.items->addr.v + site->anchor.offset;
	return NULL;
}

static bool raw_fetch__has_known_register(const struct raw_fetch *raw, const struct arch *arch)
{
	while (raw && raw->inner)
		raw = raw->inner;
	return !raw || raw->kind != RAW_REGISTER || arch__reg_by_name(arch, raw->name);
}

static struct error *line_reader__arg(const struct line_reader *reader,
				      const struct spec_arg *given, const struct plan_site *site,
				      struct plan_arg *arg)
{
	struct arena *arena = &reader->plan->arena;
	bool is_text = given->raw && (given->raw->kind == RAW_COMM || given->raw->kind == RAW_TEXT);
	struct tracefs_fetch fetch;

	if ((given->kind != ARG_RAW && !spec_arg__is(given, "$retval")) ||
	    given->showing.format.kind > FORMAT_RECORD || given->showing.user ||
	    !raw_fetch__has_known_register(given->raw, dso__arch(reader->dso)))
		return malformed("it has a value that is no fetch of the kernel's");
	TRY_ALLOC(arg->name = arena__strdup(arena, given->name));
	TRY_ALLOC(arg->text = arg->raw = arena__strdup(arena, given->text));
	arg->format = given->showing.format;
	if (!given->showing.has_format)
		arg->format = is_text ? (struct value_format){ FORMAT_STRING, 0, 0 } :
					(struct value_format){ FORMAT_HEX, sizeof(uint64_t), 0 };
	if (given->bitfield.width)
		TRY_ALLOC(arg->raw_type = arena__printf(arena, "b%u@%u/%u", given->bitfield.width,
							given->bitfield.offset,
							given->showing.format.size * 8));
	if (tracefs_fetch__from_arg(reader->plan->target, site, arg, &fetch))
		return malformed("it has a fetch that tracefs does not take");
	return NULL;
}

static struct error *line_reader__args(const struct line_reader *reader, const char *args,
				       struct plan_site *site)
{
	SCOPED(probe_spec) struct probe_spec *spec = NULL;
	SCOPED(strbuf) struct strbuf text = {};
	SCOPED(error) struct error *err = NULL;

	strbuf__printf(&text, "site%s %s", site->is_return_probe ? "%return" : "", args);
	TRY(strbuf__check(&text));
	err = probe_spec__parse(text.text, &spec);
	if (err)
		return err->kind == ERR_SPEC ? malformed(err->message) : TAKE(err);
	site->nr_args = spec->nr_args;
	TRY_ALLOC(site->args = arena__array(&reader->plan->arena, struct plan_arg, site->nr_args));
	for (size_t i = 0; i < site->nr_args; i++)
		TRY(line_reader__arg(reader, &spec->args[i], site, &site->args[i]));
	return NULL;
}

static struct error *line_reader__add_site(const struct line_reader *reader, const char *group,
					   const char *event, struct plan_site *site)
{
	struct plan *plan = reader->plan;
	struct plan_probe probe = { .binary = plan->target, .group = group, .event = event };
	const struct plan_probe *last = plan->probes.len ? vec__last(&plan->probes) : NULL;
	struct symbol symbol;

	TRY(dso__symbol_at(reader->dso, site->addr, &symbol));
	if (symbol.name) {
		TRY_ALLOC(site->symbol = arena__strdup(&plan->arena, symbol.name));
		site->offset = site->addr.v - symbol.addr.v;
	}
	site->source.function = site->symbol ?: "(unknown)";
	if (!last || strcmp(last->group, group) != 0 || strcmp(last->event, event) != 0) {
		TRY_ALLOC(probe.spec = arena__strdup(&plan->arena, reader->spec->text));
		TRY(vec__push(&plan->probes, probe));
	}
	return vec__push(&vec__last(&plan->probes)->sites, *site);
}

/* "p:GROUP/EVENT PLACE ARGS" */
static struct error *line_reader__read(const struct line_reader *reader, const char *line)
{
	char *rest = arena__strdup(&reader->plan->arena, line), *place;
	struct plan_site site = { .is_return_probe = *line == 'r' };
	const char *kind, *group, *event;

	TRY_ALLOC(rest);
	kind = strsep(&rest, ":");
	group = strsep(&rest, "/");
	event = strsep(&rest, " ");
	place = strsep(&rest, " ");
	if (!place || (strcmp(kind, "p") != 0 && strcmp(kind, "r") != 0) ||
	    strlen(line) > TRACEFS_MAX_LINE)
		return malformed("it is no probe definition");
	if (tracefs__check_group_name(group) || tracefs__check_event_name(event))
		return malformed("its event has no legal name");
	site.role = site.is_return_probe ? ROLE_EXIT : ROLE_LINE;
	TRY(dso__kind(reader->dso) == DSO_USER ? line_reader__user_place(reader, place, &site) :
						 line_reader__kernel_place(reader, place, &site));
	TRY(line_reader__args(reader, rest ?: "", &site));
	return line_reader__add_site(reader, group, event, &site);
}

static struct error *cached_probe__read(const struct cached_probe *entry,
					const struct probe_spec *spec, struct target *target,
					const struct finder_options *wanted, struct plan *plan)
{
	struct line_reader reader = { .spec = spec, .plan = plan };

	if (!entry->lines.len)
		return malformed("it has no site");
	TRY(target__dso(target, 0, &reader.dso));
	TRY(plan__binary(plan, reader.dso, &plan->target));
	vec__for_each(line, &entry->lines) {
		struct error *err = line_reader__read(&reader, *line);

		if (err)
			return error__wrap(err, "'%.200s'", *line);
	}
	return plan__check(plan, target__options(target), wanted);
}

struct error *cached_probe__add_to_plan(const struct cached_probe *entry,
					const struct probe_spec *spec, struct target *target,
					const struct finder_options *wanted, struct plan *plan)
{
	/* The check must see these probes alone, but what they point at must last as @plan does. */
	struct plan own = { .arena = plan->arena };
	struct error *err = cached_probe__read(entry, spec, target, wanted, &own) ?:
				    vec__reserve(&plan->probes, own.probes.len);

	plan->arena = own.arena;
	if (err)
		plan__truncate(&own, 0);
	vec__for_each(probe, &own.probes)
		plan->probes.items[plan->probes.len++] = *probe;
	vec__cleanup(&own.probes);
	if (err)
		return error__wrap(err, "cannot use the cached probe '%.200s'", entry->header);
	plan->target = plan->target ?: own.target;
	return NULL;
}
