/*
 * perf's probe cache: for one build of one binary, specs with the tracefs lines that they gave.
 * Its text is untrusted. A cached line is used only by way of cached_probe__add_to_plan().
 */
#pragma once

#include "dso/target.h"
#include "probe/emit/tracefs/tracefs.h"
#include "probe/finder.h"
#include "probe/spec/spec.h"

#define PROBE_CACHE_MAX_SIZE (16 << 20)

struct cached_probe {
	bool is_marker;
	const char *header;	   /* "[[GROUP:]EVENT=]BODY" */
	const char *group, *event; /* NULL where the header has none */
	const char *body;
	struct string_list lines;
};

/* A zeroed one is empty. */
struct probe_cache {
	VEC(struct cached_probe) entries;
	struct arena arena;
};

/* Also serves SCOPED(probe_cache). */
void probe_cache__cleanup(struct probe_cache *cache);

/* The text: probe-cache.c */

/* Appends the entries in @text, which need not end with a NUL. */
struct error *probe_cache__parse(struct probe_cache *cache, const char *text, size_t len);
void probe_cache__format(const struct probe_cache *cache, struct strbuf *out);
void probe_cache__remove(struct probe_cache *cache, struct cached_probe *entry);
/* Records the lines of @probes, which @spec gave, in place of any older entry for it. */
struct error *probe_cache__put(struct probe_cache *cache, const struct probe_spec *spec,
			       const struct plan_probe *probes, size_t nr_probes);

/* Whether @spec is the one that the entry was made from, or is %[GROUP:]EVENT and names it. */
bool cached_probe__answers(const struct cached_probe *entry, const struct probe_spec *spec);
/* Whether @glob matches its header, or the EVENT or GROUP:EVENT of its header or of a line. */
bool cached_probe__matches(const struct cached_probe *entry, const char *glob);

/* The lines: probe-cache-plan.c */

/*
 * Appends the entry's sites to @plan as those of @spec, once they have passed plan__check() against
 * the binary that @target names. A line cannot choose another file or module.
 */
struct error *cached_probe__add_to_plan(const struct cached_probe *entry,
					const struct probe_spec *spec, struct target *target,
					const struct finder_options *wanted, struct plan *plan);

/* The files: probe-cache-file.c */

struct cached_binary {
	const char *name; /* a path, or "[kernel.kallsyms]" */
	const char *build_id;
};

struct cached_binary_list {
	VEC_FIELDS(struct cached_binary);
};

/* Appends the builds that have a cache. The strings live in @arena. */
struct error *probe_cache__list_binaries(struct arena *arena, struct cached_binary_list *list);
/* Leaves @cache empty if the build has none. */
struct error *probe_cache__load(struct probe_cache *cache, const char *build_id);

typedef struct error *probe_cache_editor(struct probe_cache *cache, void *data);

/* Loads, edits and replaces a build's cache as one step. Makes its folder if it has none. */
struct error *probe_cache__edit(const struct cached_binary *binary, probe_cache_editor *edit,
				void *data);
struct error *cached_binary__of(const struct plan_binary *binary, struct cached_binary *ret);
