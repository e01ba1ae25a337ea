#include "tools/dwprobe/print/hits.h"

#include <inttypes.h>

#include "lib/clock.h"
#include "tools/dwprobe/print/site-text.h"

/* What stays the same in the lines of a site. */
struct site_labels {
	const char *event, *site;
};

static bool plan__shows_symbols(const struct plan *plan)
{
	vec__for_each(probe, &plan->probes) {
		vec__for_each(site, &probe->sites) {
			array__for_each(arg, site->args, site->nr_args) {
				if (arg->format.kind == FORMAT_SYMBOL ||
				    arg->format.kind == FORMAT_SYMSTR)
					return true;
			}
		}
	}
	return false;
}

struct error *hit_printer__init(struct hit_printer *printer, const struct cli *cli,
				const struct plan *plan, bool shows_stack)
{
	printer->json = cli->format == OUTPUT_JSON;
	printer->shows_stack = shows_stack;
	printer->book.options = cli->target;
	return shows_stack || plan__shows_symbols(plan) ?
		       stack_walker__init(&printer->walker, plan, &printer->book) :
		       NULL;
}

void hit_printer__cleanup(struct hit_printer *printer)
{
	stack_walker__cleanup(&printer->walker);
	address_book__cleanup(&printer->book);
	hashmap__cleanup(&printer->sites);
	strbuf__cleanup(&printer->output);
	strbuf__cleanup(&printer->scratch);
	json_doc__cleanup(&printer->doc);
	vec__cleanup(&printer->marks);
	arena__cleanup(&printer->arena);
}

void hit__write_task_json(const struct hit *hit, struct json out)
{
	json__uint(out, "time_ns", hit->time_ns);
	json__int(out, "pid", hit->pid);
	json__int(out, "tid", hit->tid);
	if (hit->goroutine)
		json__uint(out, "goroutine", hit->goroutine);
	json__string(out, "comm", hit->comm);
}

void hit__format_task(const struct hit *hit, struct strbuf *out)
{
	size_t point;

	/* Faster than printf: the microseconds follow a 1, which then becomes the point. */
	strbuf__put_uint(out, hit->time_ns / NS_PER_S);
	point = out->len;
	strbuf__put_uint(out, (NS_PER_S + hit->time_ns % NS_PER_S) / NS_PER_US);
	if (!out->failed)
		out->text[point] = '.';
	strbuf__putc(out, ' ');
	put_text(out, hit->comm);
	strbuf__putc(out, '[');
	strbuf__put_int(out, hit->pid);
	if (hit->tid != hit->pid) {
		strbuf__putc(out, '/');
		strbuf__put_int(out, hit->tid);
	}
	if (hit->goroutine) {
		strbuf__puts(out, " g");
		strbuf__put_uint(out, hit->goroutine);
	}
	strbuf__puts(out, "] ");
}

static struct error *hit_printer__label_site(struct hit_printer *printer, const struct hit *hit,
					     struct site_labels **ret)
{
	struct site_labels *labels = arena__new(&printer->arena, struct site_labels);
	SCOPED(strbuf) struct strbuf source = {}, event = {}, place = {};
	const char *site = "";

	TRY_ALLOC(*ret = labels);
	if (printer->json) {
		site__write_brief_json(hit->site, json_doc__root(&printer->doc, JSON_ONE_LINE));
		TRY(json_doc__end(&printer->doc, &site));
		strbuf__puts(&place, site);
	} else {
		put_text(&event, hit->probe->event);
		strbuf__puts(&event, plan_site__nr_shown(hit->site) ? ":" : "");
		site__format_source(hit->site, &source);
		strbuf__puts(&place, "  (");
		put_text(&place, strbuf__text(&source));
		strbuf__puts(&place, ")\n");
	}
	TRY_ALLOC(labels->event = strbuf__save(&event, &printer->arena));
	TRY_ALLOC(labels->site = strbuf__save(&place, &printer->arena));
	return hashmap__set(&printer->sites, hit->site_number, labels);
}

static struct error *hit_printer__style(struct hit_printer *printer, const struct hit *hit,
					size_t index, struct value_style *ret)
{
	struct value_format format = hit->site->args[index].format;
	struct run_addr addr = { hit_value__number(&hit->values[index]) };
	struct named_address place;

	*ret = plan_arg__style(&hit->site->args[index]);
	if ((format.kind != FORMAT_SYMBOL && format.kind != FORMAT_SYMSTR) || format.count)
		return NULL;
	if (hit->probe->binary->kind == DSO_USER)
		TRY(stack_walker__describe(&printer->walker, hit, addr, &place));
	else
		TRY(address_book__describe_kernel(&printer->book, addr, &place));
	if (!place.symbol)
		return NULL;
	strbuf__truncate(&printer->scratch, 0);
	strbuf__printf(&printer->scratch, "%s+0x%" PRIx64, place.symbol, place.offset);
	ret->symbol = strbuf__text(&printer->scratch);
	return strbuf__check(&printer->scratch);
}

static bool is_unverified(const struct hit_value *value)
{
	return value->unverified && !value->unavailable;
}

struct error *hit_printer__add_values(struct hit_printer *printer, const struct hit *hit)
{
	struct strbuf *out = &printer->output;

	for (size_t i = 0; i < plan_site__nr_shown(hit->site); i++) {
		struct value_style style;

		TRY(hit_printer__style(printer, hit, i, &style));
		strbuf__putc(out, ' ');
		put_text(out, hit->site->args[i].name);
		strbuf__putc(out, '=');
		hit_value__format(&hit->values[i], style, out);
		if (is_unverified(&hit->values[i]))
			strbuf__puts(out, "<unverified>");
	}
	return NULL;
}

/* Starts the list with its first name. */
static void mark(struct json out, struct json *list, const char *key, const char *name)
{
	*list = list->doc ? *list : json__array(out, key);
	json__string(*list, NULL, name);
}

struct error *hit_printer__write_values(struct hit_printer *printer, const struct hit *hit,
					struct json out)
{
	struct json args = json__object(out, "args"), reasons = {}, unverified = {}, cut = {};
	const struct plan_arg *shown = hit->site->args;

	printer->marks.len = 0;
	for (size_t i = 0; i < plan_site__nr_shown(hit->site); i++) {
		struct value_style style;

		TRY(hit_printer__style(printer, hit, i, &style));
		TRY(vec__push(&printer->marks,
			      hit_value__write_json(&hit->values[i], style, args, shown[i].name)));
	}
	for (size_t i = 0; i < printer->marks.len; i++) {
		if (!printer->marks.items[i].missing)
			continue;
		reasons = reasons.doc ? reasons : json__object(out, "unavailable");
		json__string(reasons, shown[i].name,
			     unavailable__name(printer->marks.items[i].missing));
	}
	for (size_t i = 0; i < printer->marks.len; i++) {
		if (is_unverified(&hit->values[i]))
			mark(out, &unverified, "unverified", shown[i].name);
	}
	for (size_t i = 0; i < printer->marks.len; i++) {
		if (printer->marks.items[i].is_cut)
			mark(out, &cut, "truncated", shown[i].name);
	}
	return NULL;
}

static void write_stack(struct json out, const struct stack_walker *walker)
{
	struct json frames = json__array(out, "stack");

	vec__for_each(frame, &walker->frames) {
		struct json item = json__object(frames, NULL);

		source_frame__write_json(&frame->source, item);
		json__string(item, "binary", frame->binary);
		if (frame->addr.v)
			json__hex(item, "run_address", frame->addr.v);
		json__bool(item, "inlined", frame->is_inlined);
	}
	if (walker->cut)
		json__string(out, "stack_truncated", walker->cut->name);
}

static struct error *hit_printer__json(struct hit_printer *printer, const struct hit *hit,
				       const struct site_labels *labels)
{
	struct json out = json_doc__root(&printer->doc, JSON_ONE_LINE);

	json__string(out, "event", hit->probe->event);
	hit__write_task_json(hit, out);
	json__uint(out, "cpu", hit->cpu);
	json__verbatim(out, "site", labels->site);
	TRY(hit_printer__write_values(printer, hit, out));
	if (printer->shows_stack)
		write_stack(out, &printer->walker);
	return json_doc__append(&printer->doc, &printer->output);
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

	hit__format_task(hit, out);
	strbuf__puts(out, labels->event);
	TRY(hit_printer__add_values(printer, hit));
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

struct error *hit_printer__end_batch(void *data)
{
	struct hit_printer *printer = data;

	return stack_walker__keep_up(&printer->walker);
}
