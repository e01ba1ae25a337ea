#include "tools/dwprobe/print/hits.h"

#include <inttypes.h>

#include "lib/clock.h"
#include "lib/json-text.h"
#include "probe/spec/spec.h"
#include "tools/dwprobe/print/site-text.h"
#include "value/print.h"

struct arg_label {
	const char *text; /* with the separator before it and the sign after it */
	bool has_cast;
};

struct site_labels {
	const char *event, *site;
	struct arg_label *args;
};

struct error *hit_printer__init(struct hit_printer *printer, const struct cli *cli,
				const struct plan *plan, bool shows_stack)
{
	printer->json = cli->format == OUTPUT_JSON;
	printer->shows_stack = shows_stack;
	printer->places.options = cli->target;
	return shows_stack ? stack_walker__init(&printer->walker, plan, &printer->places) : NULL;
}

void hit_printer__cleanup(struct hit_printer *printer)
{
	stack_walker__cleanup(&printer->walker);
	places__cleanup(&printer->places);
	hashmap__cleanup(&printer->sites);
	strbuf__cleanup(&printer->output);
	strbuf__cleanup(&printer->scratch);
	strbuf__cleanup(&printer->reasons);
	arena__cleanup(&printer->arena);
}

static void put_task_json(struct strbuf *out, const struct hit *hit)
{
	strbuf__puts(out, ",\"time_ns\":");
	json_text__uint(out, hit->time_ns);
	strbuf__puts(out, ",\"pid\":");
	json_text__int(out, hit->pid);
	strbuf__puts(out, ",\"tid\":");
	json_text__int(out, hit->tid);
	strbuf__puts(out, ",\"comm\":");
	json_text__string(out, hit->comm);
}

static void put_task(struct strbuf *out, const struct hit *hit)
{
	size_t point;

	/* Faster than printf: the microseconds follow a 1, which then becomes the point. */
	json_text__uint(out, hit->time_ns / NS_PER_S);
	point = out->len;
	json_text__uint(out, (NS_PER_S + hit->time_ns % NS_PER_S) / NS_PER_US);
	if (!out->failed)
		out->text[point] = '.';
	strbuf__putc(out, ' ');
	put_text(out, hit->comm);
	strbuf__putc(out, '[');
	json_text__int(out, hit->pid);
	if (hit->tid != hit->pid) {
		strbuf__putc(out, '/');
		json_text__int(out, hit->tid);
	}
	strbuf__puts(out, "] ");
}

void hit_printer__add_task(struct hit_printer *printer, const struct hit *hit)
{
	(printer->json ? put_task_json : put_task)(&printer->output, hit);
}

/* A plan does not tell x32 that was asked for from x32 by default, but its spec does. */
static void find_casts(const struct hit *hit, struct arg_label *labels)
{
	SCOPED(probe_spec) struct probe_spec *spec = NULL;
	SCOPED(error) struct error *unparsed = probe_spec__parse(hit->probe->spec, &spec);

	for (size_t i = 0; !unparsed && i < hit->site->nr_args; i++)
		array__for_each(given, spec->args, spec->nr_args)
			if (given->name && !strcmp(given->name, hit->site->args[i].name))
				labels[i].has_cast = given->has_cast;
}

static const char *hit_printer__save(struct hit_printer *printer)
{
	const char *text = strbuf__save(&printer->scratch, &printer->arena);

	strbuf__truncate(&printer->scratch, 0);
	return text;
}

static struct error *hit_printer__label_args(struct hit_printer *printer, const struct hit *hit,
					     struct site_labels *labels)
{
	struct strbuf *text = &printer->scratch;

	TRY_ALLOC(labels->args =
			  arena__array(&printer->arena, struct arg_label, hit->site->nr_args));
	for (size_t i = 0; i < hit->site->nr_args; i++) {
		if (printer->json) {
			strbuf__puts(text, i ? "," : "");
			json_text__string(text, hit->site->args[i].name);
		} else {
			strbuf__putc(text, ' ');
			put_text(text, hit->site->args[i].name);
		}
		strbuf__putc(text, printer->json ? ':' : '=');
		TRY_ALLOC(labels->args[i].text = hit_printer__save(printer));
	}
	find_casts(hit, labels->args);
	return NULL;
}

static struct error *hit_printer__label_site(struct hit_printer *printer, const struct hit *hit,
					     struct site_labels **ret)
{
	struct site_labels *labels = arena__new(&printer->arena, struct site_labels);
	SCOPED(strbuf) struct strbuf source = {};
	struct strbuf *text = &printer->scratch;

	TRY_ALLOC(*ret = labels);
	strbuf__truncate(text, 0);
	if (printer->json) {
		strbuf__puts(text, "{\"event\":");
		json_text__string(text, hit->probe->event);
		TRY_ALLOC(labels->event = hit_printer__save(printer));
		strbuf__puts(text, ",\"site\":");
		site__format_json(hit->site, text);
	} else {
		put_text(text, hit->probe->event);
		strbuf__puts(text, hit->site->nr_args ? ":" : "");
		TRY_ALLOC(labels->event = hit_printer__save(printer));
		site__format_source(hit->site, &source);
		strbuf__puts(text, "  (");
		put_text(text, strbuf__text(&source));
		strbuf__puts(text, ")\n");
	}
	TRY_ALLOC(labels->site = hit_printer__save(printer));
	TRY(hit_printer__label_args(printer, hit, labels));
	return hashmap__set(&printer->sites, hit->site_number, labels);
}

static struct error *hit_printer__name_symbol(struct hit_printer *printer, const struct hit *hit,
					      size_t index, const char **ret)
{
	struct value_format format = hit->site->args[index].format;
	struct run_addr addr = { hit_value__number(&hit->values[index]) };
	struct code_place place;

	if ((format.kind != FORMAT_SYMBOL && format.kind != FORMAT_SYMSTR) || format.count ||
	    hit->probe->binary->kind == DSO_USER)
		return NULL;
	TRY(places__describe_kernel(&printer->places, addr, &place));
	if (!place.symbol)
		return NULL;
	strbuf__truncate(&printer->scratch, 0);
	strbuf__printf(&printer->scratch, "%s+0x%" PRIx64, place.symbol, place.offset);
	*ret = strbuf__text(&printer->scratch);
	return strbuf__check(&printer->scratch);
}

static void hit_printer__note_missing(struct hit_printer *printer, const char *name,
				      enum unavailable reason)
{
	strbuf__puts(&printer->reasons, printer->reasons.len ? "," : "");
	json_text__string(&printer->reasons, name);
	strbuf__printf(&printer->reasons, ":\"%s\"", unavailable__name(reason));
}

static struct error *hit_printer__values(struct hit_printer *printer, const struct hit *hit,
					 const struct site_labels *labels)
{
	for (size_t i = 0; i < hit->site->nr_args; i++) {
		struct value_style style = { printer->json, labels->args[i].has_cast, NULL };
		const struct hit_value *value = &hit->values[i];
		enum unavailable missing;

		TRY(hit_printer__name_symbol(printer, hit, i, &style.symbol));
		strbuf__puts(&printer->output, labels->args[i].text);
		missing = hit_value__format(value, &hit->site->args[i], style, &printer->output);
		if (printer->json && missing)
			hit_printer__note_missing(printer, hit->site->args[i].name, missing);
		if (!printer->json && value->unverified && !value->unavailable)
			strbuf__puts(&printer->output, "<unverified>");
	}
	return NULL;
}

static bool is_unverified(const struct hit_value *value)
{
	return value->unverified && !value->unavailable;
}

static bool is_truncated(const struct hit_value *value)
{
	return value->truncated;
}

static void put_marked_json(struct strbuf *out, const struct hit *hit, const char *key,
			    bool (*is_marked)(const struct hit_value *value))
{
	size_t count = 0;

	for (size_t i = 0; i < hit->site->nr_args; i++) {
		if (!is_marked(&hit->values[i]))
			continue;
		strbuf__putc(out, ',');
		if (!count++)
			strbuf__printf(out, "\"%s\":[", key);
		json_text__string(out, hit->site->args[i].name);
	}
	if (count)
		strbuf__putc(out, ']');
}

static void put_stack_json(struct strbuf *out, const struct stack_walker *walker)
{
	strbuf__puts(out, ",\"stack\":[");
	vec__for_each(frame, &walker->frames) {
		strbuf__puts(out, frame == walker->frames.items ? "{" : ",{");
		source_frame__format_json(&frame->source, out);
		strbuf__puts(out, ",\"binary\":");
		json_text__string(out, frame->binary);
		if (frame->addr.v)
			strbuf__printf(out, ",\"run_address\":\"0x%" PRIx64 "\"", frame->addr.v);
		strbuf__printf(out, ",\"inlined\":%s}", frame->is_inlined ? "true" : "false");
	}
	strbuf__putc(out, ']');
	if (walker->cut)
		strbuf__printf(out, ",\"stack_truncated\":\"%s\"", walker->cut->name);
}

static struct error *hit_printer__json_values(struct hit_printer *printer, const struct hit *hit,
					      const struct site_labels *labels)
{
	struct strbuf *out = &printer->output;

	strbuf__truncate(&printer->reasons, 0);
	strbuf__puts(out, ",\"args\":{");
	TRY(hit_printer__values(printer, hit, labels));
	strbuf__putc(out, '}');
	if (printer->reasons.len)
		strbuf__printf(out, ",\"unavailable\":{%s}", strbuf__text(&printer->reasons));
	put_marked_json(out, hit, "unverified", is_unverified);
	put_marked_json(out, hit, "truncated", is_truncated);
	return strbuf__check(&printer->reasons);
}

static struct error *hit_printer__json(struct hit_printer *printer, const struct hit *hit,
				       const struct site_labels *labels)
{
	struct strbuf *out = &printer->output;

	strbuf__puts(out, labels->event);
	put_task_json(out, hit);
	strbuf__puts(out, ",\"cpu\":");
	json_text__uint(out, hit->cpu);
	strbuf__puts(out, labels->site);
	TRY(hit_printer__json_values(printer, hit, labels));
	if (printer->shows_stack)
		put_stack_json(out, &printer->walker);
	strbuf__puts(out, "}\n");
	return NULL;
}

static void put_frame(struct strbuf *out, const struct stack_frame *frame)
{
	strbuf__puts(out, "        ");
	if (frame->source.function)
		put_text(out, frame->source.function);
	else
		strbuf__printf(out, "0x%" PRIx64, frame->addr.v);
	if (frame->source.file) {
		strbuf__puts(out, " at ");
		put_text(out, frame->source.file);
		strbuf__printf(out, ":%" PRIu32, frame->source.line);
	} else if (frame->binary) {
		strbuf__puts(out, " in ");
		put_text(out, frame->binary);
	}
	strbuf__puts(out, frame->is_inlined ? " (inlined)\n" : "\n");
}

/* "SECONDS COMM[PID/TID] EVENT: NAME=VALUE  (FILE:LINE)" */
static struct error *hit_printer__text(struct hit_printer *printer, const struct hit *hit,
				       const struct site_labels *labels)
{
	struct strbuf *out = &printer->output;

	put_task(out, hit);
	strbuf__puts(out, labels->event);
	TRY(hit_printer__values(printer, hit, labels));
	strbuf__puts(out, labels->site);
	vec__for_each(frame, &printer->walker.frames)
		put_frame(out, frame);
	if (printer->walker.cut)
		strbuf__printf(out, "        ... (truncated: %s)\n",
			       printer->walker.cut->description);
	return NULL;
}

struct error *hit_printer__add(void *data, const struct hit *hit)
{
	struct hit_printer *printer = data;
	struct site_labels *labels = hashmap__get(&printer->sites, hit->site_number);

	if (!labels)
		TRY(hit_printer__label_site(printer, hit, &labels));
	if (printer->shows_stack)
		TRY(stack_walker__walk(&printer->walker, hit));
	return printer->json ? hit_printer__json(printer, hit, labels) :
			       hit_printer__text(printer, hit, labels);
}

struct error *hit_printer__add_values(struct hit_printer *printer, const struct hit *hit)
{
	struct site_labels *labels = hashmap__get(&printer->sites, hit->site_number);

	if (!labels)
		TRY(hit_printer__label_site(printer, hit, &labels));
	return (printer->json ? hit_printer__json_values : hit_printer__values)(printer, hit,
										labels);
}

struct error *hit_printer__end_batch(void *data)
{
	struct hit_printer *printer = data;

	return stack_walker__keep_up(&printer->walker);
}
