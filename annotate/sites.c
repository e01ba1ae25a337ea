#include "annotate/sites.h"

#include "lib/text.h"
#include "probe/emit/tracefs/tracefs.h"

/* The line that the probe was asked for, or else the one that has its instruction. */
static const struct annotation_line *annotation__find_source(const struct annotation *annotation,
							     const struct disasm_line *insn,
							     const struct source_frame *asked)
{
	const struct annotation_line *found =
		asked ? annotation__source_at(annotation, asked) : NULL;

	for (size_t i = 0; !found && i < annotation->source.len; i++) {
		const struct annotation_line *line = annotation->source.items[i];

		for (size_t j = 0; j < line->nr_insns; j++)
			found = line->insns[j] == insn ? line : found;
	}
	return found;
}

static struct error *annotation__add_site(struct annotation *annotation, struct disasm_line *insn,
					  struct annotation_site model,
					  const struct source_frame *asked)
{
	struct annotation_site **link = &insn->sites;
	struct doubt borrowed = model.doubt;

	model.doubt = (struct doubt){};
	TRY(doubt__add_copy(&model.doubt, borrowed, &annotation->arena));
	TRY_ALLOC(model.event = arena__strdup(&annotation->arena, model.event));
	TRY_ALLOC(model.fetches = arena__strdup(&annotation->arena, model.fetches));
	model.source = annotation__find_source(annotation, insn, asked);
	while (*link)
		link = &(*link)->next;
	TRY_ALLOC(*link = arena__copy(&annotation->arena, &model, 1, sizeof(model)));
	return vec__push(&annotation->sites, *link);
}

struct error *annotation__add_installed(struct annotation *annotation, struct elf_addr addr,
					const char *event, const char *fetches)
{
	struct annotation_site site = { .event = event, .fetches = fetches, .is_installed = true };
	struct disasm_line *insn = annotation__shown_at(annotation, addr);

	return insn ? annotation__add_site(annotation, insn, site, NULL) : NULL;
}

static void site__format_fetches(const struct plan_binary *binary, const struct plan_site *site,
				 struct strbuf *out)
{
	array__for_each(arg, site->args, site->nr_args) {
		struct tracefs_fetch fetch;

		strbuf__printf(out, "%s%s=", out->len ? " " : "", arg->name);
		if (tracefs_fetch__from_arg(binary, site, arg, &fetch) == UNAVAIL_NONE)
			strbuf__puts(out, fetch.text);
		else if (arg->value)
			expr__format(arg->value, binary->arch, out);
		else
			strbuf__printf(out, "<%s>", unavailable__name(arg->unavailable));
	}
	if (site->guard) {
		strbuf__puts(out, out->len ? " if " : "if ");
		expr__format(site->guard, binary->arch, out);
	}
}

static struct error *annotation__add_sites(struct annotation *annotation,
					   const struct plan_probe *probe,
					   const struct site_list *sites, size_t *nr_elsewhere)
{
	bool is_here = strcmp(probe->binary->path, dso__path(annotation->dso)) == 0;

	vec__for_each(site, sites) {
		SCOPED(strbuf) struct strbuf event = {}, fetches = {};
		struct disasm_line *insn;

		if (site->role == ROLE_COMPANION)
			continue;
		insn = is_here ? annotation__shown_at(annotation, site->addr) : NULL;
		*nr_elsewhere += !insn;
		if (!insn)
			continue;
		strbuf__printf(&event, "%s:%s", probe->group, probe->event);
		site__format_fetches(probe->binary, site, &fetches);
		TRY(strbuf__check(&event) ?: strbuf__check(&fetches));
		TRY(annotation__add_site(
			annotation, insn,
			(struct annotation_site){ .event = strbuf__text(&event),
						  .fetches = strbuf__text(&fetches),
						  .refusal = site->reason,
						  .doubt = probe->doubt },
			&site->source));
	}
	return NULL;
}

struct error *annotation__add_plan(struct annotation *annotation, const struct plan *plan)
{
	vec__for_each(probe, &plan->probes) {
		size_t nr_elsewhere = 0;

		TRY(annotation__add_sites(annotation, probe, &probe->sites, &nr_elsewhere));
		TRY(annotation__add_sites(annotation, probe, &probe->skipped, &nr_elsewhere));
		if (nr_elsewhere)
			TRY(annotation__note(annotation, "'%s' has %zu site%s outside this listing",
					     probe->spec, nr_elsewhere, plural(nr_elsewhere)));
		vec__for_each(note, &probe->notes)
			TRY(annotation__note(annotation, "%s", *note));
	}
	return NULL;
}
