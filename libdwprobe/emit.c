/* A plan as the text that `dwprobe def` prints. */
#include <stdio.h>
#include <string.h>

#include "libdwprobe/internal.h"
#include "probe/emit/bpftrace/bpftrace.h"
#include "probe/emit/tracefs/tracefs.h"
#include "probe/stored/json/json.h"

struct emitted {
	struct strbuf text;
	size_t nr_left_out;
};

static void emitted__cleanup(struct emitted *emitted)
{
	strbuf__cleanup(&emitted->text);
}

static size_t tracefs_site__count_left_out(const struct tracefs_site *line)
{
	size_t count = 0;

	if (line->left_out)
		return 1;
	for (size_t i = 0; i < line->site->nr_args; i++)
		count += line->site->args[i].value && line->args[i].missing;
	return count;
}

static struct error *emit_events(const struct plan *plan, enum dwprobe_format format,
				 struct emitted *out)
{
	SCOPED(tracefs_plan) struct tracefs_plan *tracefs = NULL;

	TRY(tracefs_plan__new(plan, &(struct tracefs_options){}, &tracefs));
	array__for_each(line, tracefs->sites, tracefs->nr_sites)
		out->nr_left_out += tracefs_site__count_left_out(line);
	if (format == DWPROBE_FORMAT_BOOTCONFIG)
		return tracefs_plan__format_bootconfig(tracefs, &out->text);
	return tracefs_plan__format(tracefs, &out->text);
}

static struct error *emit_json(const struct plan *plan, struct strbuf *out)
{
	SCOPED(heap) char *text = NULL;
	SCOPED(error) struct error *err = NULL;
	size_t len;
	FILE *stream = open_memstream(&text, &len);
	bool failed;

	TRY_ALLOC(stream);
	err = plan__write_json(plan, stream);
	failed = ferror(stream);
	if (fclose(stream) || failed || err)
		return TAKE(err) ?: error__no_memory();
	strbuf__add(out, text, len);
	return strbuf__check(out);
}

static struct error *emit_as(const struct plan *plan, enum dwprobe_format format,
			     struct emitted *out)
{
	switch (format) {
	case DWPROBE_FORMAT_TRACEFS:
	case DWPROBE_FORMAT_BOOTCONFIG:
		return emit_events(plan, format, out);
	case DWPROBE_FORMAT_JSON:
		return emit_json(plan, &out->text);
	case DWPROBE_FORMAT_BPFTRACE:
		return plan__format_bpftrace(plan, &(struct reporter){}, &out->text,
					     &out->nr_left_out);
	}
	return error__new(ERR_UNSUPPORTED, "unknown format %d", (int)format);
}

static struct error *emit(const struct plan *plan, enum dwprobe_format format, size_t *nr_left_out,
			  char **ret)
{
	SCOPED(emitted) struct emitted out = {};
	char *text;

	TRY(emit_as(plan, format, &out));
	if (out.nr_left_out && !nr_left_out)
		return error__hint(
			error__new(ERR_UNAVAILABLE,
				   "this format would leave out %zu of the sites and values",
				   out.nr_left_out),
			"pass nr_left_out to accept that; the JSON format has them all");
	TRY_ALLOC(text = strdup(strbuf__text(&out.text)));
	if (nr_left_out)
		*nr_left_out = out.nr_left_out;
	*ret = text;
	return NULL;
}

struct dwprobe_error *dwprobe_plan_emit(const struct dwprobe_plan *plan, enum dwprobe_format format,
					size_t *nr_left_out, char **text)
{
	return error__export(emit(plan->plan, format, nr_left_out, text));
}
