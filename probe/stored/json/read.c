/*
 * Reads a plan back. Root runs this on files from elsewhere, so every field is checked, and the
 * tracefs text in the file is ignored: it is made again from what was checked.
 */
#include <inttypes.h>
#include <string.h>

#include "probe/emit/tracefs/tracefs.h"
#include "probe/spec/spec.h"
#include "probe/stored/json/internal.h"

#define MAX_ARGS 4096
#define MAX_INLINE_DEPTH 4096
#define MAX_WAYPOINTS 65536
/* An expression's nodes can form one chain. */
#define MAX_JSON_DEPTH (EXPR_MAX_NODES + 16)

struct plan_reader {
	struct plan *plan;
	struct type_table types;
	struct hashmap binaries;	  /* by kind, path and build ID */
	const struct plan_binary *binary; /* of the probe that is being read */
};

static const char *read_name(const struct json_in *parent, const char *key,
			     const char *(*check)(const char *name))
{
	struct json_in in = json_in__member(parent, key);
	const char *name = json_in__string(&in, NULL), *problem = check(name);

	if (problem)
		json_in__fail(&in, "is no legal name: %s", problem);
	return name;
}

static void read_binary(const struct json_in *in, struct plan_binary *binary)
{
	const char *arch = json_in__string(in, "arch"), *id;

	binary->kind = json_in__choice(in, "kind", dso_kind_names, ARRAY_SIZE(dso_kind_names));
	binary->path = json_in__string(in, "path");
	binary->name = json_in__string(in, "name");
	binary->build_id = id = json_in__optional_string(in, "build_id");
	binary->arch = arch__by_name(arch);
	if (!binary->arch)
		json_in__fail(in, "is for the unsupported architecture '%.32s'", arch);
	if (id && (!*id || strlen(id) % 2 || id[strspn(id, "0123456789abcdef")]))
		json_in__fail(in, "has a build ID that is not lower-case hex");
	if (binary->kind == DSO_USER && binary->path[0] != '/')
		json_in__fail(in, "has a path that is not absolute");
	if (binary->kind == DSO_MODULE && !tracefs__is_symbol(binary->name))
		json_in__fail(in, "has a name that no module can have");
}

/* Probes in one binary share one description of it. */
static struct error *plan_reader__binary(struct plan_reader *reader, const struct json_in *in)
{
	struct arena *arena = &reader->plan->arena;
	struct plan_binary *binary = arena__new(arena, struct plan_binary);
	const char *key;

	TRY_ALLOC(binary);
	read_binary(in, binary);
	TRY(json_reader__check(in->reader));
	key = arena__printf(arena, "%d %s %s %s", binary->kind, binary->arch->name,
			    binary->build_id ?: "", binary->path);
	TRY_ALLOC(key);
	reader->binary = hashmap__get_string(&reader->binaries, key) ?: binary;
	return hashmap__set_string(&reader->binaries, key, (void *)reader->binary);
}

static bool expr__has_parts(const struct expr *value, struct value_format format)
{
	if (value->kind != EXPR_PIECES || value->pieces.len != value_format__nr_parts(format))
		return false;
	array__for_each(piece, value->pieces.items, value->pieces.len) {
		bool is_offset =
			format.kind == FORMAT_PATH && piece - value->pieces.items >= PATH_PARENT_AT;

		if (!piece->value || piece->bits != 64 || !expr__is_number(piece->value) ||
		    (is_offset &&
		     (piece->value->kind != EXPR_CONST || piece->value->constant > UINT16_MAX)))
			return false;
	}
	return true;
}

/* Whether a tracer can record @value as @format without reading past either. */
static bool value_fits_format(const struct expr *value, struct value_format format)
{
	bool is_string = value_format__is_string(format);
	uint64_t element = is_string ? sizeof(uint64_t) : format.size;

	if (value->kind == EXPR_COMM || value->kind == EXPR_TEXT)
		return is_string && !format.count;
	if (value_format__nr_parts(format))
		return !format.count && expr__has_parts(value, format);
	if (value_format__is_object(format))
		return !format.count && format.size <= PLAN_MAX_OBJECT_SIZE;
	if (element * (format.count ?: 1) > PLAN_MAX_OBJECT_SIZE)
		return false;
	if (format.kind == FORMAT_RECORD)
		return true;
	if (is_string && !format.count)
		return expr__is_number(value);
	return element && element <= 16;
}

static void plan_reader__arg(const struct plan_reader *reader, const struct json_in *in,
			     struct plan_arg *arg)
{
	const char *format = json_in__string(in, "format");
	const struct expr *value;

	arg->name = read_name(in, "name", tracefs__check_field_name);
	arg->text = json_in__optional_string(in, "expression") ?: arg->name;
	if (json_in__has(in, "type_id"))
		arg->type = type_table__get(&reader->types, in, "type_id");
	if (!value_format__parse(format, &arg->format))
		json_in__fail(in, "has the unknown format '%.32s'", format);
	arg->is_pointer = json_in__flag(in, "pointer");
	arg->raw = json_in__optional_string(in, "raw");
	if (arg->raw && !raw_fetch__is_valid(arg->raw))
		json_in__fail(in, "has a raw fetch that is malformed");
	arg->value = expr__read_json(in, "value", reader->binary->arch);
	if (!arg->value)
		arg->after_callee = expr__read_json(in, "after_callee", reader->binary->arch);
	value = arg->value ?: arg->after_callee;
	if (value && !value_fits_format(value, arg->format))
		json_in__fail(in, "has a value that cannot be recorded as %s", format);
	arg->is_from_entry = json_in__flag(in, "from_entry") && plan_arg__is_indirect(arg) &&
			     !arg->format.count && arg->format.kind != FORMAT_PATH;
	if (value && plan_arg__is_followed(arg) && value->kind == EXPR_LOAD &&
	    value->load.size > arg->format.size)
		json_in__fail(in, "loads more than its format holds");
	if (!arg->value)
		arg->unavailable = unavailable__read_json(in, "unavailable");
}

static struct error *plan_reader__args(const struct plan_reader *reader, const struct json_in *in,
				       struct plan_site *site)
{
	struct json_in list = json_in__member(in, "args");
	SCOPED(hashmap) struct hashmap names = {};

	site->nr_args = json_in__len(&list, MAX_ARGS);
	site->args = json_in__alloc(in, site->nr_args, sizeof(*site->args));
	array__for_each(arg, site->args, site->nr_args) {
		struct json_in item = json_in__item(&list, arg - site->args);

		plan_reader__arg(reader, &item, arg);
		if (hashmap__get_string(&names, arg->name))
			json_in__fail(&item, "repeats the name '%s'", arg->name);
		TRY(hashmap__set_string(&names, arg->name, arg));
	}
	return NULL;
}

static struct source_frame read_frame(const struct json_in *in)
{
	return (struct source_frame){
		.function = json_in__optional_string(in, "function"),
		.file = json_in__optional_string(in, "file"),
		.line = json_in__optional_uint(in, "line", UINT32_MAX),
	};
}

static void read_source(const struct json_in *in, struct plan_site *site)
{
	static const char *const kinds[] = { "body", "inlined" };
	struct json_in chain = json_in__member(in, "inlined_at");
	struct source_frame *frames;

	site->is_inlined = json_in__choice(in, "kind", kinds, ARRAY_SIZE(kinds));
	site->source = read_frame(in);
	site->nr_inlined_at = json_in__len(&chain, MAX_INLINE_DEPTH);
	site->inlined_at = frames = json_in__alloc(in, site->nr_inlined_at, sizeof(*frames));
	array__for_each(frame, frames, site->nr_inlined_at) {
		struct json_in item = json_in__item(&chain, frame - frames);

		*frame = read_frame(&item);
	}
}

static uint64_t optional_hex(const struct json_in *in, const char *key)
{
	return json_in__has(in, key) ? json_in__hex(in, key) : 0;
}

static void plan_reader__place(const struct plan_reader *reader, const struct json_in *in,
			       struct plan_site *site)
{
	site->addr.v = json_in__hex(in, "address");
	site->symbol = json_in__optional_string(in, "symbol");
	site->offset = json_in__optional_uint(in, "offset", UINT64_MAX);
	site->moved = json_in__has(in, "moved_from");
	site->moved_from.v = optional_hex(in, "moved_from");
	site->anchor = anchor__read_json(in);
	site->section = json_in__optional_string(in, "section");
	site->section_offset = json_in__optional_uint(in, "section_offset", UINT64_MAX);
	if (reader->binary->kind == DSO_USER) {
		site->file_off.v = json_in__hex(in, "file_offset");
		site->semaphore.v = optional_hex(in, "semaphore");
	}
}

static const struct expr *plan_reader__number(const struct plan_reader *reader,
					      const struct json_in *in, const char *key)
{
	const struct expr *expr = expr__read_json(in, key, reader->binary->arch);

	if (expr && !expr__is_number(expr))
		json_in__fail(in, "has a %s that is no number", key);
	return expr;
}

static struct error *plan_reader__site(const struct plan_reader *reader, const struct json_in *in,
				       bool is_skipped, struct plan_site *site)
{
	plan_reader__place(reader, in, site);
	read_source(in, site);
	site->role = json_in__choice(in, "role", site_role_names, ARRAY_SIZE(site_role_names));
	site->is_return_probe = json_in__flag(in, "return_probe");
	site->is_tail_call = json_in__flag(in, "tail_call");
	site->instance = json_in__optional_uint(in, "instance", UINT32_MAX);
	site->guard = plan_reader__number(reader, in, "guard");
	site->body_entry.v = optional_hex(in, "body_entry");
	site->frame = plan_reader__number(reader, in, "frame");
	site->goroutine = plan_reader__number(reader, in, "goroutine");
	site->caveat = json_in__optional_string(in, "caveat");
	if (is_skipped && !refusal__from_name(json_in__string(in, "reason"), &site->reason))
		site->reason = REFUSAL_INSN_REJECTED;
	if (!is_skipped && json_in__has(in, "reason"))
		json_in__fail(in, "has a reason to be skipped");
	if (!is_skipped && reader->binary->kind != DSO_USER && !site->anchor.symbol)
		json_in__fail(in, "has no anchor");
	if (site->is_return_probe && site->role != ROLE_EXIT)
		json_in__fail(in, "is a return probe, but no exit");
	TRY(plan_reader__args(reader, in, site));
	return json_reader__check(in->reader);
}

static struct error *plan_reader__sites(const struct plan_reader *reader,
					const struct json_in *probe, const char *key,
					struct site_list *sites)
{
	struct json_in list = json_in__member(probe, key);
	size_t len = json_in__len(&list, SIZE_MAX);

	for (size_t i = 0; i < len; i++) {
		struct json_in item = json_in__item(&list, i);
		struct plan_site site = {};

		TRY(plan_reader__site(reader, &item, strcmp(key, "skipped") == 0, &site));
		TRY(vec__push(sites, site));
	}
	return NULL;
}

/* Merges two lists that are each by address. At one address, the companion comes first. */
static struct error *merge_sites(const struct site_list *sites, const struct site_list *companions,
				 struct site_list *all)
{
	size_t next = 0;

	vec__for_each(site, sites) {
		for (; next < companions->len && companions->items[next].addr.v <= site->addr.v;
		     next++)
			TRY(vec__push(all, companions->items[next]));
		TRY(vec__push(all, *site));
	}
	for (; next < companions->len; next++)
		TRY(vec__push(all, companions->items[next]));
	return NULL;
}

/* The file does not say which values were asked for by name, or with a type; its spec does. */
static void plan_probe__recall_request(struct plan_probe *probe)
{
	SCOPED(probe_spec) struct probe_spec *spec = NULL;
	/* It can hold any text, and then names no value. */
	SCOPED(error) struct error *unparsed = probe_spec__parse(probe->spec, &spec);

	array__for_each(given, unparsed ? NULL : spec->args, unparsed ? 0 : spec->nr_args) {
		vec__for_each(site, &probe->sites) {
			array__for_each(arg, site->args, site->nr_args) {
				if (!arg->span.len && arg->text && !strcmp(arg->text, given->text))
					arg->span = given->span;
				arg->has_cast |= given->showing.has_format &&
						 !strcmp(arg->name, given->name);
			}
		}
	}
}

static struct doubt read_doubt(const struct json_in *probe)
{
	struct json_in witness = json_in__member(probe, "witness"), path;
	struct doubt doubt = { .grade = GRADE_UNKNOWN, .reason = DOUBT_NO_GRADE };
	struct waypoint *waypoints;

	if (!json_in__has(probe, "grade"))
		return doubt;
	/* A later version may know more grades and reasons; its description still holds. */
	grade__from_name(json_in__string(probe, "grade"), &doubt.grade);
	if (!doubt.grade)
		return (struct doubt){};
	doubt_reason__from_name(json_in__string(&witness, "reason"), &doubt.reason);
	doubt.detail = json_in__string(&witness, "description");
	path = json_in__member(&witness, "path");
	doubt.path_len = json_in__len(&path, MAX_WAYPOINTS);
	doubt.path = waypoints = json_in__alloc(probe, doubt.path_len, sizeof(*waypoints));
	array__for_each(waypoint, waypoints, doubt.path_len) {
		struct json_in item = json_in__item(&path, waypoint - waypoints);
		struct source_frame frame = read_frame(&item);

		*waypoint = (struct waypoint){ { optional_hex(&item, "address") },
					       frame.file,
					       frame.line };
	}
	return doubt;
}

static struct error *plan_reader__probe(struct plan_reader *reader, const struct json_in *in,
					struct plan_probe *probe)
{
	struct json_in binary = json_in__member(in, "binary"), notes = json_in__member(in, "notes");
	SCOPED(vec) struct site_list sites = {};
	SCOPED(vec) struct site_list companions = {};

	reader->binary = reader->plan->target;
	if (binary.node)
		TRY(plan_reader__binary(reader, &binary));
	probe->binary = reader->binary;
	probe->spec = json_in__string(in, "spec");
	probe->group = read_name(in, "group", tracefs__check_group_name);
	probe->event = read_name(in, "event", tracefs__check_event_name);
	probe->doubt = read_doubt(in);
	TRY(plan_reader__sites(reader, in, "sites", &sites));
	TRY(plan_reader__sites(reader, in, "companions", &companions));
	TRY(merge_sites(&sites, &companions, &probe->sites));
	TRY(plan_reader__sites(reader, in, "skipped", &probe->skipped));
	for (size_t i = 0; i < json_in__len(&notes, SIZE_MAX); i++) {
		struct json_in note = json_in__item(&notes, i);

		TRY(vec__push(&probe->notes, json_in__string(&note, NULL)));
	}
	TRY(json_reader__check(in->reader));
	plan_probe__recall_request(probe);
	return NULL;
}

static struct error *plan_reader__read(struct plan_reader *reader, const struct json_in *root)
{
	uint64_t version = json_in__uint(root, "version", UINT32_MAX);
	struct json_in target = json_in__member(root, "target");
	struct json_in types = json_in__member(root, "types");
	struct json_in probes = json_in__member(root, "probes");
	struct plan *plan = reader->plan;

	TRY(json_reader__check(root->reader));
	if (!version || version > PLAN_VERSION)
		return error__new(ERR_UNSUPPORTED,
				  "the plan has version %" PRIu64
				  ", and this dwprobe reads versions 1 to %d",
				  version, PLAN_VERSION);
	TRY(plan_reader__binary(reader, &target));
	plan->target = reader->binary;
	reader->types = type_table__read_json(&types);
	for (size_t i = 0; i < json_in__len(&probes, SIZE_MAX); i++) {
		struct json_in item = json_in__item(&probes, i);

		TRY(vec__push(&plan->probes, (struct plan_probe){}));
		TRY(plan_reader__probe(reader, &item, vec__last(&plan->probes)));
	}
	if (!plan->probes.len)
		json_in__fail(&probes, "lists no probe");
	return json_reader__check(root->reader);
}

struct error *plan__parse_json(const char *text, size_t len, struct plan **ret)
{
	SCOPED(plan) struct plan *plan = plan__new();
	SCOPED(json_reader) struct json_reader json = {};
	struct plan_reader reader = { .plan = plan };
	struct json_in root;
	struct error *err;

	TRY_ALLOC(plan);
	json.arena = &plan->arena;
	TRY(json_reader__parse(&json, text, len, MAX_JSON_DEPTH, &root));
	err = plan_reader__read(&reader, &root);
	hashmap__cleanup(&reader.binaries);
	if (!err)
		*ret = TAKE(plan);
	return err;
}
