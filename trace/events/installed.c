#include "trace/events/installed.h"

#include <ctype.h>
#include <fnmatch.h>
#include <string.h>

#include "probe/emit/tracefs/tracefs.h"
#include "probe/site/naming.h"
#include "trace/events/lease.h"
#include "trace/kernel/tracefs.h"

/* "PATH:0xOFFSET[(0xSEMAPHORE)]" */
static void parse_uprobe_place(char *place, struct installed_site *site)
{
	char *colon = strrchr(place, ':');

	site->base = place;
	if (!colon)
		return;
	*colon = '\0';
	site->offset = strtoull(colon + 1, NULL, 0);
}

/* "[MODULE:]SYMBOL[+OFFSET]" or "0xADDRESS" */
static void parse_kprobe_place(char *place, struct installed_site *site)
{
	if (strchr(place, ':'))
		site->module = strsep(&place, ":");
	if (!isdigit((unsigned char)*place))
		site->base = strsep(&place, "+");
	site->offset = place ? strtoull(place, NULL, 0) : 0;
}

static struct error *installed__add_site(struct installed *installed,
					 const struct installed_event *event,
					 const struct installed_site *site)
{
	/* From the end: an event's sites nearly always follow each other. */
	for (size_t i = installed->events.len; i--;) {
		struct installed_event *known = &installed->events.items[i];

		if (!strcmp(known->name, event->name) && !strcmp(known->group, event->group))
			return vec__push(&known->sites, *site);
	}
	TRY(vec__push(&installed->events, *event));
	return vec__push(&vec__last(&installed->events)->sites, *site);
}

/* "p:GROUP/NAME PLACE ARGS" */
static struct error *installed__parse_line(struct installed *installed, const char *line,
					   bool is_user)
{
	struct installed_event event = { .is_user = is_user, .is_return = *line == 'r' };
	struct installed_site site = { .definition = line };
	char *rest = arena__strdup(&installed->arena, line), *place;

	TRY_ALLOC(rest);
	strsep(&rest, ":");
	event.group = strsep(&rest, "/");
	event.name = strsep(&rest, " ");
	place = strsep(&rest, " ");
	if (!place)
		return NULL;
	site.args = rest ?: "";
	TRY_ALLOC(site.place = arena__strdup(&installed->arena, place));
	if (is_user)
		parse_uprobe_place(place, &site);
	else
		parse_kprobe_place(place, &site);
	return installed__add_site(installed, &event, &site);
}

static struct error *installed__parse(struct installed *installed, const char *text, bool is_user)
{
	char *rest = arena__strdup(&installed->arena, text);

	TRY_ALLOC(rest);
	for (const char *line; (line = strsep(&rest, "\n"));)
		TRY(installed__parse_line(installed, line, is_user));
	return NULL;
}

/* Whether @event is NAME__2 or the like, which took the sites that could not share @first. */
static bool installed_event__continues(const struct installed_event *event,
				       const struct installed_event *first)
{
	const char *number = event->name + strlen(event->name);
	size_t stem;

	while (number > event->name && isdigit((unsigned char)number[-1]))
		number--;
	if (!*number || number - event->name < 2 || strncmp(number - 2, "__", 2) != 0)
		return false;
	stem = number - 2 - event->name;
	/* The stem gives way where the name would be too long. */
	return event != first && !strcmp(event->group, first->group) &&
	       !strncmp(event->name, first->name, stem) &&
	       (!first->name[stem] || strlen(event->name) == TRACEFS_MAX_NAME);
}

static void installed__link_continuations(struct installed *installed)
{
	vec__for_each(event, &installed->events) {
		/* One add defines a name before it defines the events that continue it. */
		for (const struct installed_event *first = event;
		     first-- > installed->events.items;) {
			if (installed_event__continues(event, first) && !first->continues) {
				event->continues = first->name;
				break;
			}
		}
	}
}

struct error *installed__read(struct installed *installed)
{
	SCOPED(strbuf) struct strbuf text = {};

	for (int is_user = 0; is_user <= 1; is_user++) {
		if (!tracefs__exists("%s", tracefs__events_file(is_user)))
			continue;
		TRY(tracefs__read(&text, "%s", tracefs__events_file(is_user)));
		TRY(installed__parse(installed, strbuf__text(&text), is_user));
	}
	installed__link_continuations(installed);
	return NULL;
}

void installed__cleanup(struct installed *installed)
{
	vec__for_each(event, &installed->events)
		vec__cleanup(&event->sites);
	vec__cleanup(&installed->events);
	arena__cleanup(&installed->arena);
}

void installed_site__format_fields(const struct installed_site *site, struct strbuf *out)
{
	const char *separator = " with ";

	for (const char *arg = site->args; *arg; arg += strspn(arg, " ")) {
		strbuf__printf(out, "%s%.*s", separator, (int)strcspn(arg, "= "), arg);
		arg += strcspn(arg, " ");
		separator = " ";
	}
}

static bool installed_event__is_named(const struct installed_event *event, const char *glob)
{
	return !fnmatch(glob, event->name, 0) ||
	       (event->continues && !fnmatch(glob, event->continues, 0));
}

bool installed_event__matches(const struct installed_event *event, const char *pattern,
			      enum bare_pattern bare)
{
	size_t group_len = strcspn(pattern, ":/");
	SCOPED(heap) char *group = NULL;

	if (!pattern[group_len])
		return (bare == IN_ANY_GROUP || naming__is_default_group(event->group)) &&
		       installed_event__is_named(event, pattern);
	group = strndup(pattern, group_len);
	return group && !fnmatch(group, event->group, 0) &&
	       installed_event__is_named(event, pattern + group_len + 1);
}

struct error *installed__select(const struct installed *installed,
				const struct string_list *patterns, enum bare_pattern bare,
				struct event_selection *selection)
{
	vec__for_each(event, &installed->events) {
		bool matches = !patterns->len;

		vec__for_each(pattern, patterns)
			matches |= installed_event__matches(event, *pattern, bare);
		if (matches && !lease__is_name(event->group))
			TRY(vec__push(selection, event));
	}
	return NULL;
}

struct error *installed_event__remove(const struct installed_event *event, struct chore *chore)
{
	/* The first site holds the event's fields, so it goes last, and with whatever is left. */
	for (size_t i = event->is_user ? 0 : event->sites.len; i--;) {
		const char *place = event->sites.items[i].place;
		SCOPED(strbuf) struct strbuf site = {};

		TRY(chore__step(chore));
		strbuf__printf(&site, "%s %s", event->name, place);
		if (strcmp(place, event->sites.items->place) != 0)
			error__delete(strbuf__check(&site) ?:
					      tracefs__undefine(false, event->group, site.text));
	}
	return tracefs__undefine(event->is_user, event->group, event->name);
}
