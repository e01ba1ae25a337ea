/* The kprobe and uprobe events that tracefs holds now, whoever added them. */
#pragma once

#include "lib/strbuf.h"
#include "lib/vec.h"
#include "trace/kernel/chore.h"

struct installed_site {
	const char *definition; /* the whole line */
	const char *place;	/* its second word */
	const char *module;	/* or NULL */
	const char *base;	/* a uprobe's path, or a kprobe's symbol; NULL for a raw address */
	uint64_t offset;	/* from the base */
	const char *args;	/* "NAME=FETCH ...", or "" */
};

struct installed_event {
	const char *group, *name;
	const char *continues; /* NAME, if this is the NAME__2 or the like of such an event */
	bool is_user;
	bool is_return;
	VEC(struct installed_site) sites;
};

/* Removes its kprobes singly, so that @chore can count them. */
struct error *installed_event__remove(const struct installed_event *event, struct chore *chore);

struct installed {
	VEC(struct installed_event) events;
	struct arena arena;
};

/* Fills a zeroed one. */
struct error *installed__read(struct installed *installed);
/* Also serves SCOPED(installed). */
void installed__cleanup(struct installed *installed);

/* Appends " with NAME NAME...", if the site has any field. */
void installed_site__format_fields(const struct installed_site *site, struct strbuf *out);

/* Where a pattern without a group looks. */
enum bare_pattern {
	IN_ANY_GROUP,
	IN_DEFAULT_GROUPS,
};

/* @pattern is GROUP:NAME, GROUP/NAME or NAME, each part a glob. NAME also means NAME__2. */
bool installed_event__matches(const struct installed_event *event, const char *pattern,
			      enum bare_pattern bare);

struct event_selection {
	VEC_FIELDS(const struct installed_event *);
};

/* Appends the lasting events that match any of @patterns, or all if there is none. */
struct error *installed__select(const struct installed *installed,
				const struct string_list *patterns, enum bare_pattern bare,
				struct event_selection *selection);
