#include "probe/plan/names.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>

#include "lib/strbuf.h"

static const char *check_name(const char *name, const char *also_allowed)
{
	if (!*name)
		return "it is empty";
	if (isdigit((unsigned char)*name) || *name == '-')
		return "it must start with a letter or an underscore";
	for (const char *c = name; *c; c++) {
		if (!isalnum((unsigned char)*c) && *c != '_' && !strchr(also_allowed, *c))
			return "it may hold only ASCII letters, digits and underscores";
	}
	return strlen(name) > TRACEFS_MAX_NAME ? "it is longer than 63 characters" : NULL;
}

const char *tracefs__check_group_name(const char *name)
{
	return check_name(name, "-");
}

const char *tracefs__check_event_name(const char *name)
{
	return check_name(name, "");
}

const char *tracefs__check_field_name(const char *name)
{
	static const char *const reserved[] = {
		"common_type", "common_flags", "common_preempt_count", "common_pid",
		"common_tgid", "__probe_ip",   "__probe_ret_ip",       "__probe_func",
	};

	array__for_each(word, reserved, ARRAY_SIZE(reserved)) {
		if (strcmp(name, *word) == 0)
			return "the kernel keeps it for itself";
	}
	if (strlen(name) > TRACEFS_MAX_FIELD_NAME)
		return "it is longer than 32 characters";
	return check_name(name, "");
}

static bool is_name_char(char c)
{
	return isascii(c) && (isalnum((unsigned char)c) || c == '_');
}

/* Each run of other characters becomes one underscore. */
const char *tracefs__legal_name(struct arena *arena, const char *stem, size_t len,
				const char *suffix, size_t max_len)
{
	SCOPED(strbuf) struct strbuf name = {};
	bool has_gap = false;

	for (size_t i = 0; i < len; i++) {
		if (is_name_char(stem[i])) {
			if (name.len ? has_gap : isdigit((unsigned char)stem[i]))
				strbuf__putc(&name, '_');
			strbuf__putc(&name, stem[i]);
		}
		has_gap = !is_name_char(stem[i]);
	}
	if (!name.len)
		strbuf__puts(&name, "unnamed");
	strbuf__truncate(&name, max_len - strlen(suffix));
	strbuf__puts(&name, suffix);
	return strbuf__save(&name, arena);
}

const char *tracefs__field_name(struct arena *arena, const char *wanted, unsigned int number)
{
	char suffix[sizeof("_4294967295")] = "";
	const char *name;

	if (number > 1)
		snprintf(suffix, sizeof(suffix), "_%u", number);
	name = tracefs__legal_name(arena, wanted, strlen(wanted), suffix, TRACEFS_MAX_FIELD_NAME);
	/* What is left to object to is a name that the kernel has reserved. */
	return name && tracefs__check_field_name(name) ?
		       tracefs__field_name(arena, wanted, number + 1) :
		       name;
}
