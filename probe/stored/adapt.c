#include "probe/stored/adapt.h"

#include <inttypes.h>

#include "probe/args/call-frame.h"
#include "probe/place/exits.h"
#include "probe/safety/displace.h"
#include "probe/site/site.h"

/* A probe cache has only the text of a fetch. */
static struct error *raw_fetch__to_exit(struct plan_arg *arg, const struct plan_site *exit,
					const struct arch *arch, struct arena *arena)
{
	const char *result = strstr(arg->raw, "$retval");

	if (exit->is_tail_call && *arg->raw != '\\')
		plan_arg__mark_unavailable(arg, result ? UNAVAIL_NO_RETVAL : UNAVAIL_TAIL_CALL);
	else if (strstr(arg->raw, "$stack") || strstr(arg->raw, "%sp") ||
		 strstr(arg->raw, arch__reg(arch, arch->pc)->name))
		plan_arg__mark_unavailable(arg, UNAVAIL_DISPLACED);
	else if (result)
		TRY_ALLOC(arg->raw =
				  arena__printf(arena, "%.*s%%%s%s", (int)(result - arg->raw),
						arg->raw, arch__reg(arch, arch->return_reg)->name,
						result + strlen("$retval")));
	return NULL;
}

/* A uretprobe fires after the return, which changes only the stack pointer and the address. */
static struct error *plan_arg__to_exit(struct plan_arg *arg, const struct plan_site *exit,
				       const struct arch *arch, struct arena *arena)
{
	if (!arg->value)
		return arg->raw ? raw_fetch__to_exit(arg, exit, arch, arena) : NULL;
	arg->raw = NULL;
	if (expr__inputs(arg->value).regs & REG_BIT(arch->pc))
		plan_arg__mark_unavailable(arg, UNAVAIL_DISPLACED);
	else
		TRY_ALLOC(arg->value = expr__replace(arena, arg->value, arch->sp,
						     arch__outer_frame(arch, arena)));
	if (exit->is_tail_call)
		plan_arg__await_callee(arg, arch);
	return NULL;
}

static struct error *plan_probe__add_exits(struct plan_probe *probe, struct body *body,
					   const struct plan_site *uretprobe, bool with_frames,
					   struct arena *arena)
{
	SCOPED(vec) struct place_list places = {};
	SCOPED(hashmap) struct hashmap numbers = {};
	struct site_builder builder = { arena, NULL, &numbers, with_frames || uretprobe->frame };

	TRY(exits__find(body, NULL, false, &places));
	vec__for_each(place, &places) {
		struct plan_site exit;

		TRY(site_builder__draft(&builder, place, &exit));
		exit.source = uretprobe->source;
		exit.instance = uretprobe->instance;
		exit.caveat = exit.caveat ?: uretprobe->caveat;
		exit.body_entry = uretprobe->body_entry;
		exit.nr_args = uretprobe->nr_args;
		TRY_ALLOC(exit.args = arena__copy(arena, uretprobe->args, exit.nr_args,
						  sizeof(*exit.args)));
		array__for_each(arg, exit.args, exit.nr_args) {
			TRY(plan_arg__to_exit(arg, &exit, probe->binary->arch, arena));
			for (const struct insn *insn = place->insn;
			     exit.moved && insn->addr.v > exit.addr.v; insn--)
				TRY(plan_arg__carry(arg, body->code, insn - 1, BACKWARDS, arena,
						    &(bool){ false }));
		}
		TRY(plan_probe__add_site(probe, &exit, arena));
	}
	return NULL;
}

static struct error *plan_probe__add_adapted(struct plan_probe *probe, struct image *image,
					     struct plan_site site,
					     const struct finder_options *wanted,
					     struct arena *arena)
{
	struct body *body;

	TRY(image__body_at(image, site.addr, &body));
	if (site.is_return_probe && probe->binary->kind == DSO_USER && !wanted->uretprobes)
		return plan_probe__add_exits(probe, body, &site, wanted->with_frames, arena);
	if (wanted->with_frames && !site.frame &&
	    (site.role == ROLE_ENTRY || site.role == ROLE_EXIT))
		TRY(place__call_frame(
			&(struct place){ .body = body, .is_return_probe = site.is_return_probe },
			body__insn(body, site.addr), arena, &site.frame));
	TRY(plan_site__make_safe(&site, body, arena));
	return plan_probe__add_site(probe, &site, arena);
}

/* Most kernels add the offset of "@+OFFSET" twice. It counts from where the file would start. */
static struct error *raw_fetch__from_own_address(struct plan_arg *arg, const struct plan_site *site,
						 const struct arch *arch, struct arena *arena)
{
	const char *global = arg->value || !arg->raw ? NULL : strstr(arg->raw, "@+");
	int64_t distance;
	char *rest;

	if (!global || site->is_return_probe)
		return NULL;
	distance = (int64_t)(strtoull(global + strlen("@+"), &rest, 0) - site->file_off.v);
	TRY_ALLOC(arg->raw =
			  arena__printf(arena, "%.*s%+" PRId64 "(%%%s)%s", (int)(global - arg->raw),
					arg->raw, distance, arch__reg(arch, arch->pc)->name, rest));
	return NULL;
}

struct error *plan_probe__adapt(struct plan_probe *probe, struct image *image,
				const struct finder_options *wanted, struct arena *arena)
{
	SCOPED(vec) struct site_list stored = probe->sites;

	probe->sites = (struct site_list){};
	vec__for_each(site, &stored)
		TRY(plan_probe__add_adapted(probe, image, *site, wanted, arena));
	vec__for_each(site, &probe->sites)
		array__for_each(arg, site->args,
				probe->binary->kind == DSO_USER ? site->nr_args : 0)
			TRY(raw_fetch__from_own_address(arg, site, probe->binary->arch, arena));
	return NULL;
}
