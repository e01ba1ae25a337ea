#include "trace/kernel/tracepoints.h"

#include <event-parse.h>
#include <fnmatch.h>

#include "lib/path.h"
#include "lib/suggest.h"
#include "lib/textfile.h"
#include "trace/kernel/tracefs.h"

/* libtraceevent keeps these in the type. */
static const char *without_location(const char *type)
{
	return starts_with(type, "__data_loc ") || starts_with(type, "__rel_loc ") ?
		       strchr(type, ' ') + 1 :
		       type;
}

static struct error *tracepoint__take_fields(struct tracepoint *tracepoint,
					     const struct tep_event *format, struct arena *arena)
{
	SCOPED(vec) VEC(struct tracepoint_field) fields = {};

	for (const struct tep_format_field *field = format->format.fields; field;
	     field = field->next) {
		const char *type = without_location(field->type);
		bool is_dynamic = type != field->type;
		struct tracepoint_field own = {
			arena__strdup(arena, field->name),
			arena__strndup(arena, type, strcspn(type, "[")),
			field->offset,
			field->size,
			field->flags & TEP_FIELD_IS_ARRAY && !is_dynamic ?
				field->arraylen ?: (uint32_t)field->size :
				0,
			field->flags & TEP_FIELD_IS_SIGNED,
			is_dynamic,
			starts_with(field->type, "__rel_loc "),
		};

		TRY_ALLOC(own.name && own.type);
		if (field->size)
			TRY(vec__push(&fields, own));
	}
	tracepoint->nr_fields = fields.len;
	TRY_ALLOC(tracepoint->fields = arena__copy_vec(arena, &fields));
	return NULL;
}

static struct error *tracepoint__read(struct tracepoint *tracepoint, struct arena *arena)
{
	struct tep_handle *parser = tep_alloc();
	struct tep_event *format;
	struct error *err;

	TRY_ALLOC(parser);
	err = tracefs__read_format(parser, tracepoint->group, tracepoint->name, &format);
	if (!err)
		err = tracepoint__take_fields(tracepoint, format, arena);
	tep_free(parser);
	return err;
}

/* tracefs lists the probes that anyone has added among them. */
static bool is_dynamic(const struct strbuf *definitions, const struct tracepoint *event)
{
	char spelt[256];

	snprintf(spelt, sizeof(spelt), ":%s/%s ", event->group, event->name);
	return strstr(strbuf__text(definitions), spelt);
}

struct error *tracepoints__find(const char *group, const char *name, struct arena *arena,
				struct tracepoint_list *list)
{
	SCOPED(strbuf) struct strbuf text = {}, definitions = {}, wanted = {};
	SCOPED(vec) struct string_list lines = {};
	struct suggestions near = {};
	size_t first = list->len;

	TRY(tracefs__check_access());
	TRY(tracefs__read(&text, "available_events"));
	error__delete(tracefs__read(&definitions, "dynamic_events"));
	TRY(textfile__split(&text, arena, &lines));
	vec__sort(&lines, compare_strings);
	strbuf__printf(&wanted, "%s:%s", group, name);
	near.wanted = strbuf__text(&wanted);
	vec__for_each(line, &lines) {
		const char *colon = strchr(*line, ':');
		struct tracepoint found;

		if (!colon)
			continue;
		if (fnmatch(near.wanted, *line, 0)) {
			suggestions__offer(&near, *line);
			continue;
		}
		found = (struct tracepoint){ arena__strndup(arena, *line, colon - *line),
					     .name = colon + 1 };
		TRY_ALLOC(found.group);
		if (!is_dynamic(&definitions, &found))
			TRY(tracepoint__read(&found, arena) ?: vec__push(list, found));
	}
	if (list->len > first)
		return NULL;
	return error__hint(suggestions__hint(&near, error__new(ERR_NOT_FOUND,
							       "the kernel has no tracepoint '%s'",
							       near.wanted)),
			   "'dwprobe markers' lists them");
}
