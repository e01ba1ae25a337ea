/* Sites as tracefs lines, and lines grouped into events. */
#include "probe/emit/tracefs/tracefs.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

/* What "p:GROUP/NAME " can take of a line. */
#define MAX_HEAD (2 * TRACEFS_MAX_NAME + 4)

/* Sites that can share an event, before it has a name. */
struct bucket {
	const struct plan_probe *probe; /* of its first site */
	size_t order;
	size_t nr_sites;
	struct hashmap bodies;	 /* of its lines */
	struct bucket *overflow; /* takes the lines that this one has already */
	struct tracefs_event *event;
};

struct bucket_list {
	VEC_FIELDS(struct bucket *);
};

struct builder {
	const struct tracefs_options *options;
	struct tracefs_plan *tracefs;
	struct bucket_list buckets;
	struct bucket_list homes; /* of each site; NULL for one that is left out */
	struct hashmap by_shape;
	struct hashmap names; /* each "GROUP/NAME" that is taken */
	struct hashmap aliases;
	struct arena scratch;
};

void tracefs_site__format_body(const struct tracefs_site *site, struct strbuf *out)
{
	strbuf__puts(out, site->place ?: "");
	for (size_t i = 0; i < site->site->nr_args; i++) {
		if (!site->args[i].missing)
			strbuf__printf(out, " %s=%s", site->site->args[i].name,
				       site->args[i].fetch.text);
	}
}

void tracefs_site__format(const struct tracefs_site *site, const char *group, const char *name,
			  struct strbuf *out)
{
	strbuf__printf(out, "%c:%s/%s ", site->site->is_return_probe ? 'r' : 'p', group, name);
	tracefs_site__format_body(site, out);
}

struct error *tracefs_plan__format(const struct tracefs_plan *tracefs, struct strbuf *out)
{
	array__for_each(site, tracefs->sites, tracefs->nr_sites) {
		if (!site->event)
			continue;
		tracefs_site__format(site, site->event->group, site->event->name, out);
		strbuf__putc(out, '\n');
	}
	return strbuf__check(out);
}

static bool tracefs__is_path(const char *path)
{
	return tracefs__is_word(path) && strchr(path, '/') && strlen(path) < TRACEFS_MAX_LINE / 2;
}

static struct error *builder__path(struct builder *builder, const struct plan_binary *binary,
				   const char **ret)
{
	const struct tracefs_options *options = builder->options;

	*ret = tracefs__is_path(binary->path) ? binary->path :
						hashmap__get(&builder->aliases, (uintptr_t)binary);
	if (*ret)
		return NULL;
	if (!options->alias_path)
		return error__hint(
			error__new(ERR_UNSUPPORTED, "a tracefs line cannot hold the path '%s'",
				   binary->path),
			"tracefs has no quoting for blanks or '#'; 'dwprobe add' and 'dwprobe trace' work around that");
	TRY(options->alias_path(options->data, binary, ret));
	return hashmap__set(&builder->aliases, (uintptr_t)binary, (void *)*ret);
}

struct error *tracefs_address__format(const struct plan_binary *binary,
				      const struct plan_site *site, const char *path,
				      struct strbuf *out)
{
	if (binary->kind == DSO_USER) {
		strbuf__printf(out, "%s:0x%" PRIx64, path, site->file_off.v);
		if (site->semaphore.v)
			strbuf__printf(out, "(0x%" PRIx64 ")", site->semaphore.v);
		return strbuf__check(out);
	}
	if (!tracefs__is_symbol(site->anchor.symbol) ||
	    (binary->kind == DSO_MODULE && !tracefs__is_symbol(binary->name)))
		return error__new(ERR_UNSUPPORTED,
				  "no symbol that tracefs accepts names 0x%" PRIx64 " in %s",
				  site->addr.v, binary->name);
	if (binary->kind == DSO_MODULE)
		strbuf__printf(out, "%s:", binary->name);
	strbuf__printf(out, "%s+%" PRIu64, site->anchor.symbol, site->anchor.offset);
	return strbuf__check(out);
}

static struct error *builder__place(struct builder *builder, struct tracefs_site *site)
{
	const struct plan_binary *binary = site->probe->binary;
	SCOPED(strbuf) struct strbuf place = {};
	const char *path = NULL;

	if (binary->kind == DSO_USER)
		TRY(builder__path(builder, binary, &path));
	TRY(tracefs_address__format(binary, site->site, path, &place));
	site->place = strbuf__save(&place, &builder->tracefs->arena);
	TRY_ALLOC(site->place);
	return NULL;
}

/* Fetches the arguments in order, for as long as the event has room for them. */
static void tracefs_site__fetch_args(struct tracefs_site *site)
{
	size_t line = MAX_HEAD + strlen(site->place ?: ""), fixed = 0, fields = 0;

	for (size_t i = 0; i < site->site->nr_args; i++) {
		const struct plan_arg *arg = &site->site->args[i];
		struct tracefs_arg *field = &site->args[i];
		size_t text, size;

		field->missing = tracefs_fetch__from_arg(site->probe->binary, site->site, arg,
							 &field->fetch);
		if (field->missing)
			continue;
		text = strlen(arg->name) + strlen(field->fetch.text) + strlen(" =");
		size = tracefs_fetch__size(&field->fetch);
		if (fields == TRACEFS_MAX_FIELDS || fixed + size > TRACEFS_MAX_FIXED_SIZE ||
		    line + text > TRACEFS_MAX_LINE) {
			field->missing = UNAVAIL_TOO_LONG;
			continue;
		}
		fields++;
		fixed += size;
		line += text;
	}
}

/*
 * What must agree for sites to share an event. The kernel does not ask for the same spec, but hits
 * of two specs must be told apart.
 */
static const char *tracefs_site__shape(const struct tracefs_site *site, struct arena *arena)
{
	const struct plan_probe *probe = site->probe;
	SCOPED(strbuf) struct strbuf shape = {};

	strbuf__printf(&shape, "%s/%s %d %d", probe->group, probe->event,
		       probe->binary->kind == DSO_USER, site->site->is_return_probe);
	for (size_t i = 0; i < site->site->nr_args; i++) {
		if (site->args[i].missing)
			continue;
		strbuf__printf(&shape, " %s:", site->site->args[i].name);
		value_format__print(site->args[i].fetch.recorded, &shape);
	}
	strbuf__printf(&shape, "\n%s", probe->spec);
	return strbuf__save(&shape, arena);
}

static struct error *builder__new_bucket(struct builder *builder, const struct plan_probe *probe,
					 struct bucket **ret)
{
	struct bucket *bucket = arena__new(&builder->scratch, struct bucket);

	TRY_ALLOC(bucket);
	bucket->probe = probe;
	bucket->order = builder->buckets.len;
	*ret = bucket;
	return vec__push(&builder->buckets, bucket);
}

/*
 * Two inlined calls can start at one address with the same fetches. Both are hits, but the kernel
 * refuses a line twice in one event, so the second goes to another.
 */
static struct error *builder__find_home(struct builder *builder, const struct tracefs_site *site,
					struct bucket **ret)
{
	const char *shape = tracefs_site__shape(site, &builder->scratch), *body;
	SCOPED(strbuf) struct strbuf line = {};
	struct bucket *bucket;

	tracefs_site__format_body(site, &line);
	if (!site->place)
		strbuf__printf(&line, " %" PRIx64, site->site->addr.v);
	body = strbuf__save(&line, &builder->scratch);
	TRY_ALLOC(shape && body);
	bucket = hashmap__get_string(&builder->by_shape, shape);
	if (!bucket) {
		TRY(builder__new_bucket(builder, site->probe, &bucket));
		TRY(hashmap__set_string(&builder->by_shape, shape, bucket));
	}
	for (; hashmap__get_string(&bucket->bodies, body); bucket = bucket->overflow) {
		if (!bucket->overflow)
			TRY(builder__new_bucket(builder, site->probe, &bucket->overflow));
	}
	bucket->nr_sites++;
	*ret = bucket;
	return hashmap__set_string(&bucket->bodies, body, bucket);
}

static struct error *builder__add_site(struct builder *builder, const struct plan_probe *probe,
				       const struct plan_site *at)
{
	struct tracefs_plan *tracefs = builder->tracefs;
	struct tracefs_site *site = &tracefs->sites[tracefs->nr_sites++];
	struct bucket *home = NULL;
	struct error *err;

	*site = (struct tracefs_site){ .probe = probe, .site = at };
	site->args = arena__array(&tracefs->arena, struct tracefs_arg, at->nr_args);
	TRY_ALLOC(site->args);
	err = builder__place(builder, site);
	if (err && (err->kind != ERR_UNSUPPORTED || !builder->options->for_report))
		return err;
	error__delete(err);
	tracefs_site__fetch_args(site);
	if (at->guard)
		site->left_out = REFUSAL_NEEDS_BPF;
	else
		TRY(builder__find_home(builder, site, &home));
	TRY(hashmap__set(&tracefs->by_site, (uintptr_t)at, site));
	return vec__push(&builder->homes, home);
}

/* By probe, and within one the largest first. */
static int compare_buckets(const void *a, const void *b)
{
	const struct bucket *left = *(struct bucket *const *)a, *right = *(struct bucket *const *)b;

	if (left->probe != right->probe)
		return COMPARE(left->probe, right->probe);
	return COMPARE(right->nr_sites, left->nr_sites) ?: COMPARE(left->order, right->order);
}

/* Gives the bucket's event the probe's own name or, with a @number above 1, NAME__number. */
static struct error *builder__try_name(struct builder *builder, struct bucket *bucket,
				       size_t number)
{
	const struct plan_probe *probe = bucket->probe;
	char suffix[24] = "";
	const char *key;

	if (number > 1)
		snprintf(suffix, sizeof(suffix), "__%zu", number);
	key = arena__printf(&builder->scratch, "%s/%.*s%s", probe->group,
			    TRACEFS_MAX_NAME - (int)strlen(suffix), probe->event, suffix);
	TRY_ALLOC(key);
	if (hashmap__get_string(&builder->names, key))
		return NULL;
	bucket->event->name =
		arena__strdup(&builder->tracefs->arena, key + strlen(probe->group) + 1);
	TRY_ALLOC(bucket->event->name);
	return hashmap__set_string(&builder->names, key, bucket);
}

static struct error *builder__make_events(struct builder *builder)
{
	struct tracefs_plan *tracefs = builder->tracefs;

	vec__sort(&builder->buckets, compare_buckets);
	tracefs->events = arena__array(&tracefs->arena, struct tracefs_event, builder->buckets.len);
	TRY_ALLOC(tracefs->events);
	/* Own names first, so that a made-up one never takes what another spec asked for. */
	vec__for_each(item, &builder->buckets) {
		struct tracefs_event *event = &tracefs->events[tracefs->nr_events++];

		(*item)->event = event;
		event->group = (*item)->probe->group;
		event->sites =
			arena__array(&tracefs->arena, struct tracefs_site *, (*item)->nr_sites);
		TRY_ALLOC(event->sites);
		TRY(builder__try_name(builder, *item, 1));
	}
	vec__for_each(item, &builder->buckets) {
		for (size_t number = 2; !(*item)->event->name; number++)
			TRY(builder__try_name(builder, *item, number));
	}
	for (size_t i = 0; i < builder->homes.len; i++) {
		struct tracefs_site *site = &tracefs->sites[i];
		struct tracefs_event *event;

		if (!builder->homes.items[i])
			continue;
		event = builder->homes.items[i]->event;
		event->is_user = site->probe->binary->kind == DSO_USER;
		event->is_return = site->site->is_return_probe;
		event->sites[event->nr_sites++] = site;
		site->event = event;
	}
	return NULL;
}

static void builder__cleanup(struct builder *builder)
{
	vec__for_each(bucket, &builder->buckets)
		hashmap__cleanup(&(*bucket)->bodies);
	vec__cleanup(&builder->buckets);
	vec__cleanup(&builder->homes);
	hashmap__cleanup(&builder->by_shape);
	hashmap__cleanup(&builder->names);
	hashmap__cleanup(&builder->aliases);
	arena__cleanup(&builder->scratch);
}

struct error *tracefs_plan__new(const struct plan *plan, const struct tracefs_options *options,
				struct tracefs_plan **ret)
{
	SCOPED(tracefs_plan) struct tracefs_plan *tracefs = calloc(1, sizeof(*tracefs));
	SCOPED(builder) struct builder builder = { .options = options, .tracefs = tracefs };
	size_t nr_sites = 0;

	TRY_ALLOC(tracefs);
	vec__for_each(probe, &plan->probes)
		nr_sites += probe->sites.len;
	tracefs->sites = arena__array(&tracefs->arena, struct tracefs_site, nr_sites);
	TRY_ALLOC(tracefs->sites);
	vec__for_each(probe, &plan->probes) {
		vec__for_each(site, &probe->sites) {
			if (site->role != ROLE_COMPANION)
				TRY(builder__add_site(&builder, probe, site));
		}
	}
	TRY(builder__make_events(&builder));
	*ret = TAKE(tracefs);
	return NULL;
}

void tracefs_plan__delete(struct tracefs_plan *tracefs)
{
	if (!tracefs)
		return;
	hashmap__cleanup(&tracefs->by_site);
	arena__cleanup(&tracefs->arena);
	free(tracefs);
}

const struct tracefs_site *tracefs_plan__find(const struct tracefs_plan *tracefs,
					      const struct plan_site *site)
{
	return hashmap__get(&tracefs->by_site, (uintptr_t)site);
}
