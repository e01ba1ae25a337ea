/* Finds the events of tracefs that lie in an annotated function. */
#include "annotate/sites.h"
#include "dso/live.h"
#include "dso/symbols/symtab.h"
#include "lib/file.h"
#include "tools/dwprobe/subject.h"
#include "trace/events/installed.h"
#include "trace/kernel/tracefs.h"

static bool locate_uprobe(struct dso *dso, const struct installed_site *site, struct elf_addr *ret)
{
	struct stat ours, theirs;

	return site->base && !stat(dso__path(dso), &ours) && !stat(site->base, &theirs) &&
	       file__same(&ours, &theirs) &&
	       dso__addr_of(dso, (struct file_off){ site->offset }, ret);
}

static bool locate_kprobe(struct dso *dso, const struct installed_site *site, struct elf_addr *ret)
{
	SCOPED(vec) struct symbol_list symbols = {};
	SCOPED(error) struct error *unknown = NULL;
	struct run_place place;

	if (!site->base) {
		unknown = target__resolve(dso__target(dso), (struct run_addr){ site->offset },
					  &place);
		if (!unknown)
			*ret = place.addr;
		return !unknown && place.dso == dso;
	}
	if (site->module && strcmp(site->module, dso__name(dso)) != 0)
		return false;
	unknown = dso__symbols_named(dso, site->base, &symbols);
	if (unknown || symbols.len != 1 || symbols.items->kind == SYMBOL_UNDEFINED)
		return false;
	ret->v = symbols.items->addr.v + site->offset;
	return true;
}

static struct error *annotation__add_event_sites(struct annotation *annotation,
						 const struct installed_event *event)
{
	SCOPED(strbuf) struct strbuf name = {};

	if (event->is_user != (dso__kind(annotation->dso) == DSO_USER))
		return NULL;
	strbuf__printf(&name, "%s:%s%s", event->group, event->name,
		       event->is_return ? " (at return)" : "");
	TRY(strbuf__check(&name));
	vec__for_each(site, &event->sites) {
		struct elf_addr addr;

		if ((event->is_user ? locate_uprobe : locate_kprobe)(annotation->dso, site, &addr))
			TRY(annotation__add_installed(annotation, addr, name.text, site->args));
	}
	return NULL;
}

struct error *annotation__find_installed(struct annotation *annotation)
{
	SCOPED(installed) struct installed installed = {};
	SCOPED(vec) struct event_selection lasting = {};
	SCOPED(error) struct error *unseen = NULL;
	const struct dso *dso = annotation->dso;

	if (!tracefs__is_ready())
		return NULL;
	if (dso__kind(dso) != DSO_USER)
		unseen =
			live__check_build(dso__kind(dso), dso__name(dso), dso__build_id(dso), NULL);
	unseen = unseen ?: installed__read(&installed);
	if (unseen)
		return NULL;
	TRY(installed__select(&installed, &(struct string_list){}, IN_ANY_GROUP, &lasting));
	vec__for_each(event, &lasting)
		TRY(annotation__add_event_sites(annotation, *event));
	return NULL;
}
