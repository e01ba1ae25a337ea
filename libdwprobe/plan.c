/* Walking a plan's sites and their inline chains. */
#include <string.h>

#include "libdwprobe/internal.h"

struct error *doubt__export_text(const struct doubt *doubt, struct arena *arena, const char **ret)
{
	SCOPED(strbuf) struct strbuf text = {};

	*ret = NULL;
	if (!doubt->grade)
		return NULL;
	doubt__format(doubt, &text);
	TRY_ALLOC(*ret = strbuf__save(&text, arena));
	return NULL;
}

static struct error *dwprobe_plan__add_site(struct dwprobe_plan *plan, enum dwprobe_site_list list,
					    struct dwprobe_site added, const struct plan_site *site)
{
	const struct plan_binary *binary = added.probe->binary;

	added.site = site;
	TRY_ALLOC(added.formats = arena__array(&plan->plan->arena, const char *, site->nr_args));
	for (size_t i = 0; i < site->nr_args; i++) {
		SCOPED(strbuf) struct strbuf format = {};

		value_format__print(site->args[i].format, &format);
		TRY_ALLOC(added.formats[i] = strbuf__save(&format, &plan->plan->arena));
	}
	added.kprobe_symbol = site->anchor.symbol;
	if (binary->kind == DSO_MODULE && site->anchor.symbol)
		TRY_ALLOC(added.kprobe_symbol = arena__printf(&plan->plan->arena, "%s:%s",
							      binary->name, site->anchor.symbol));
	return vec__push(&plan->lists[list], added);
}

struct error *dwprobe_plan__index(struct dwprobe_plan *plan)
{
	vec__for_each(probe, &plan->plan->probes) {
		struct dwprobe_site model = { .probe = probe };

		TRY(doubt__export_text(&probe->doubt, &plan->plan->arena, &model.doubt_text));
		vec__for_each(site, &probe->sites) {
			enum dwprobe_site_list list = site->role == ROLE_COMPANION ?
							      DWPROBE_COMPANION_SITES :
							      DWPROBE_SITES;

			TRY(dwprobe_plan__add_site(plan, list, model, site));
		}
		vec__for_each(site, &probe->skipped)
			TRY(dwprobe_plan__add_site(plan, DWPROBE_SKIPPED_SITES, model, site));
		vec__for_each(note, &probe->notes)
			notes__add(&plan->notes, *note);
	}
	return NULL;
}

void dwprobe_plan_free(struct dwprobe_plan *plan)
{
	if (!plan)
		return;
	array__for_each(list, plan->lists, NR_SITE_LISTS)
		vec__cleanup(list);
	notes__cleanup(&plan->notes);
	plan__delete(plan->plan);
	free(plan);
}

const char *dwprobe_plan_get_note(const struct dwprobe_plan *plan, size_t index)
{
	return notes__get(&plan->notes, index);
}

static enum dwprobe_binary_kind dso_kind__export(enum dso_kind kind)
{
	switch (kind) {
	case DSO_KERNEL:
		return DWPROBE_BINARY_KERNEL;
	case DSO_MODULE:
		return DWPROBE_BINARY_MODULE;
	case DSO_USER:
		break;
	}
	return DWPROBE_BINARY_USER;
}

static enum dwprobe_role site_role__export(enum site_role role)
{
	switch (role) {
	case ROLE_ENTRY:
		return DWPROBE_ROLE_ENTRY;
	case ROLE_LINE:
		return DWPROBE_ROLE_LINE;
	case ROLE_EXIT:
		return DWPROBE_ROLE_EXIT;
	case ROLE_BLOCK:
		return DWPROBE_ROLE_BLOCK;
	case ROLE_COMPANION:
		break;
	}
	return DWPROBE_ROLE_COMPANION;
}

static struct dwprobe_site_info dwprobe_site__describe(const struct dwprobe_site *handle)
{
	const struct plan_probe *probe = handle->probe;
	const struct plan_site *site = handle->site;

	return (struct dwprobe_site_info){
		.binary_kind = dso_kind__export(probe->binary->kind),
		.path = probe->binary->path,
		.build_id = probe->binary->build_id,
		.arch = probe->binary->arch->name,
		.address = site->addr.v,
		.symbol = site->symbol,
		.symbol_offset = site->offset,
		.file_offset = site->file_off.v,
		.semaphore_offset = site->semaphore.v,
		.kprobe_symbol = handle->kprobe_symbol,
		.kprobe_offset = site->anchor.offset,
		.is_return_probe = site->is_return_probe,
		.guard = expr__export(site->guard),
		.role = site_role__export(site->role),
		.is_inlined = site->is_inlined,
		.instance = site->instance,
		.caveat = site->caveat,
		.skip_reason = site->reason ? refusal__name(site->reason) : NULL,
		.skip_description = site->reason ? refusal__describe(site->reason) : NULL,
		.companion_address = site->body_entry.v,
		.call_key = expr__export(site->frame),
		.grade = (enum dwprobe_grade)probe->doubt.grade,
		.grade_reason = probe->doubt.grade ? doubt_reason__name(probe->doubt.reason) : NULL,
		.grade_description = handle->doubt_text,
		.spec = probe->spec,
		.group = probe->group,
		.event = probe->event,
		.is_tail_call = site->is_tail_call,
		.goroutine = expr__export(site->goroutine),
	};
}

const struct dwprobe_site *dwprobe_plan_get_site(const struct dwprobe_plan *plan,
						 enum dwprobe_site_list list, size_t index,
						 struct dwprobe_site_info *info, size_t info_size)
{
	const struct dwprobe_site *site;
	struct dwprobe_site_info ours;

	if ((unsigned int)list >= NR_SITE_LISTS || index >= plan->lists[list].len)
		return NULL;
	site = &plan->lists[list].items[index];
	ours = dwprobe_site__describe(site);
	abi__write_info(&ours, sizeof(ours), info, info_size);
	return site;
}

bool dwprobe_site_get_frame(const struct dwprobe_site *site, size_t index,
			    struct dwprobe_frame_info *info, size_t info_size)
{
	const struct source_frame *frame;
	struct dwprobe_frame_info ours;

	if (index > site->site->nr_inlined_at)
		return false;
	frame = index ? &site->site->inlined_at[index - 1] : &site->site->source;
	ours = (struct dwprobe_frame_info){ frame->function, frame->file, frame->line };
	abi__write_info(&ours, sizeof(ours), info, info_size);
	return true;
}

bool dwprobe_site_get_waypoint(const struct dwprobe_site *site, size_t index,
			       struct dwprobe_waypoint_info *info, size_t info_size)
{
	const struct doubt *doubt = &site->probe->doubt;
	struct dwprobe_waypoint_info ours;

	if (index >= doubt->path_len)
		return false;
	ours = (struct dwprobe_waypoint_info){ doubt->path[index].addr.v, doubt->path[index].file,
					       doubt->path[index].line };
	abi__write_info(&ours, sizeof(ours), info, info_size);
	return true;
}
