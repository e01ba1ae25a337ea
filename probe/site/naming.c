#include "probe/site/naming.h"

#include <inttypes.h>
#include <stdio.h>

#include "lib/path.h"
#include "lib/text.h"
#include "probe/plan/names.h"

/* Short of the kernel's 63, to leave room for the numbers that tell events apart. */
#define MAX_EVENT_LEN 58
#define MAX_LABEL_LEN 24
#define SUFFIX_SIZE 32
#define ANONYMOUS "(anonymous namespace)::"

const char *naming__group(struct arena *arena, const struct probe_spec *spec, const struct dso *dso,
			  const struct place *place)
{
	const char *file = dso__name(dso);
	int len = MIN(strspn(file, IDENTIFIER_CHARS), MAX_EVENT_LEN - strlen("probe_"));

	if (spec->group)
		return arena__strdup(arena, spec->group);
	if (place->provider) {
		const char *group = arena__printf(arena, "sdt_%s", place->provider);

		return group ? tracefs__legal_name(arena, group, strlen(group), "", MAX_EVENT_LEN) :
			       NULL;
	}
	if (dso__kind(dso) != DSO_USER)
		return "probe";
	return arena__printf(arena, "probe_%.*s", len, file);
}

bool naming__is_default_group(const char *group)
{
	return !strcmp(group, "probe") || starts_with(group, "probe_") ||
	       starts_with(group, "sdt_");
}

bool point__is_glob(const struct probe_point *point)
{
	const char *name = point->function;

	/* These characters are also part of C++ and Go names. */
	return name && strpbrk(name, "*?[") && !strstr(name, "operator") && !strpbrk(name, "(<");
}

const char *naming__event(struct arena *arena, const struct probe_spec *spec,
			  const struct place *place)
{
	const struct probe_point *point = &spec->point;
	const char *function =
		point->function && !point__is_glob(point) ? point->function : place->function;
	bool is_go = place->instance && place->instance->unit->language == DW_LANG_Go;
	char suffix[SUFFIX_SIZE] = "";
	uint32_t line = point->line;

	if (spec->event)
		return arena__strdup(arena, spec->event);
	if (place->marker)
		return tracefs__legal_name(arena, place->marker, strlen(place->marker), "",
					   MAX_EVENT_LEN);
	if (point->kind == POINT_ADDRESS)
		return arena__printf(arena, "abs_%" PRIx64 "%s", point->address,
				     point->at_return ? "__return" : "");
	if (point->kind == POINT_FILE_LINE && place->instance && place->instance->decl_line <= line)
		line -= place->instance->decl_line;
	if (point->at_return)
		snprintf(suffix, sizeof(suffix), "__return");
	else if (point->kind == POINT_LABEL)
		snprintf(suffix, sizeof(suffix), "_%.*s",
			 (int)MIN(strspn(point->label, IDENTIFIER_CHARS), MAX_LABEL_LEN),
			 point->label);
	else if (line)
		snprintf(suffix, sizeof(suffix), "_L%" PRIu32, line);
	function = function ?: path__base(point->file ?: "");
	while (strstr(function, ANONYMOUS) == function + strcspn(function, "("))
		function = strstr(function, ANONYMOUS) + strlen(ANONYMOUS);
	return tracefs__legal_name(arena, function,
				   is_go ? strlen(function) : strcspn(function, ".@("), suffix,
				   MAX_EVENT_LEN);
}
