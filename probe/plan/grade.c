#include "probe/plan/grade.h"

#include <inttypes.h>
#include <string.h>

#define MAX_SHOWN_WAYPOINTS 8

static const char *const grade_names[] = {
	[GRADE_EXACT] = "exact",
	[GRADE_AT_LEAST] = "at-least",
	[GRADE_AT_MOST] = "at-most",
	[GRADE_UNKNOWN] = "unknown",
};

static const struct {
	const char *name, *description;
} reasons[] = {
#define X(id, name, description) [DOUBT_##id] = { name, description },
	DOUBTS(X)
#undef X
};

const char *grade__name(enum grade grade)
{
	return grade_names[grade];
}

bool grade__from_name(const char *name, enum grade *ret)
{
	for (*ret = GRADE_EXACT; *ret < GRADE_UNKNOWN && strcmp(name, grade_names[*ret]) != 0;)
		++*ret;
	return !strcmp(name, grade_names[*ret]);
}

const char *grade__sign(enum grade grade)
{
	static const char *const signs[] = { "", ">=", "<=", "~" };

	return signs[grade];
}

const char *doubt_reason__name(enum doubt_reason reason)
{
	return reasons[reason].name;
}

bool doubt_reason__from_name(const char *name, enum doubt_reason *ret)
{
	for (*ret = DOUBT_NONE + 1;
	     *ret < ARRAY_SIZE(reasons) - 1 && strcmp(name, reasons[*ret].name) != 0;)
		++*ret;
	return !strcmp(name, reasons[*ret].name);
}

const char *doubt__describe(const struct doubt *doubt)
{
	return doubt->detail ?: reasons[doubt->reason].description;
}

void doubt__add(struct doubt *doubt, struct doubt other)
{
	other.grade |= doubt->grade;
	if (doubt->grade || !other.grade)
		doubt->grade = other.grade;
	else
		*doubt = other;
}

struct error *doubt__add_at(struct doubt *doubt, enum grade grade, enum doubt_reason reason,
			    struct waypoint where, struct arena *arena)
{
	struct doubt added = { grade, reason, .path_len = 1 };

	if (!doubt->grade)
		TRY_ALLOC(added.path = arena__copy(arena, &where, 1, sizeof(where)));
	doubt__add(doubt, added);
	return NULL;
}

static struct error *doubt__keep(struct doubt *doubt, struct arena *arena)
{
	struct waypoint *path = arena__copy(arena, doubt->path, doubt->path_len, sizeof(*path));

	TRY_ALLOC(doubt->path = path);
	if (doubt->detail)
		TRY_ALLOC(doubt->detail = arena__strdup(arena, doubt->detail));
	array__for_each(waypoint, path, doubt->path_len) {
		if (waypoint->file)
			TRY_ALLOC(waypoint->file = arena__strdup(arena, waypoint->file));
	}
	return NULL;
}

struct error *doubt__add_copy(struct doubt *doubt, struct doubt other, struct arena *arena)
{
	if (other.grade && !doubt->grade)
		TRY(doubt__keep(&other, arena));
	doubt__add(doubt, other);
	return NULL;
}

void doubt__format(const struct doubt *doubt, struct strbuf *out)
{
	const char *file = "";

	strbuf__puts(out, grade__name(doubt->grade));
	if (!doubt->grade)
		return;
	strbuf__printf(out, ": %s", doubt__describe(doubt));
	array__for_each(waypoint, doubt->path, MIN(doubt->path_len, MAX_SHOWN_WAYPOINTS)) {
		strbuf__puts(out, waypoint == doubt->path ? " (" : " -> ");
		if (!waypoint->file)
			strbuf__printf(out, "0x%" PRIx64, waypoint->addr.v);
		else if (strcmp(waypoint->file, file) != 0)
			strbuf__printf(out, "%s:%" PRIu32, waypoint->file, waypoint->line);
		else
			strbuf__printf(out, "%" PRIu32, waypoint->line);
		file = waypoint->file ?: "";
	}
	if (doubt->path_len)
		strbuf__puts(out, doubt->path_len > MAX_SHOWN_WAYPOINTS ? " ...)" : ")");
	strbuf__printf(out, " [%s]", doubt_reason__name(doubt->reason));
}

void doubt__write_json(const struct doubt *doubt, struct json out)
{
	struct json witness, path;

	json__string(out, "grade", grade__name(doubt->grade));
	if (!doubt->grade)
		return;
	witness = json__object(out, "witness");
	json__string(witness, "reason", doubt_reason__name(doubt->reason));
	json__string(witness, "description", doubt__describe(doubt));
	path = json__array(witness, "path");
	array__for_each(waypoint, doubt->path, doubt->path_len) {
		struct json item = json__object(path, NULL);

		if (waypoint->addr.v)
			json__hex(item, "address", waypoint->addr.v);
		json__optional_string(item, "file", waypoint->file);
		if (waypoint->file)
			json__uint(item, "line", waypoint->line);
	}
}
