#include "trace/installed.h"

#include <ctype.h>
#include <fnmatch.h>
#include <string.h>

#include "trace/lease.h"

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

struct error *installed__read(struct installed *installed)
{
	SCOPED(strbuf) struct strbuf text = {};

	for (int is_user = 0; is_user <= 1; is_user++) {
		if (!tracefs__exists("%s", tracefs__events_file(is_user)))
			continue;
		TRY(tracefs__read(&text, "%s", tracefs__events_file(is_user)));
		TRY(installed__parse(installed, strbuf__text(&text), is_user));
	}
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

bool installed_event__matches(const struct installed_event *event, const char *pattern)
{
	size_t group_len = strcspn(pattern, ":/");
	SCOPED(heap) char *group = NULL;

	if (!pattern[group_len])
		return !fnmatch(pattern, event->name, 0);
	group = strndup(pattern, group_len);
	return group && !fnmatch(group, event->group, 0) &&
	       !fnmatch(pattern + group_len + 1, event->name, 0);
}

struct error *installed__select(const struct installed *installed,
				const struct string_list *patterns,
				struct event_selection *selection)
{
	vec__for_each(event, &installed->events) {
		bool matches = !patterns->len;

		vec__for_each(pattern, patterns)
			matches |= installed_event__matches(event, *pattern);
		if (matches && !lease__is_name(event->group))
			TRY(vec__push(selection, event));
	}
	return NULL;
}
