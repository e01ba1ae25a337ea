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
	vec__cleanup(&printer->joined_args);
	vec__cleanup(&printer->joined_values);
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

struct error *hit_printer__style(struct hit_printer *printer, const struct hit *hit, size_t index,
				 struct value_style *ret)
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

void stack_walker__write_json(const struct stack_walker *walker, bool is_key, struct json frames)
{
	vec__for_each(frame, &walker->frames) {
		struct json item = json__object(frames, NULL);

		source_frame__write_json(&frame->source, item);
		json__string(item, "binary", frame->binary);
		if (is_key && !frame->source.function && frame->file_off.v)
			json__hex(item, "file_offset", frame->file_off.v);
		else if (frame->addr.v && !(is_key && frame->source.function))
			json__hex(item, "run_address", frame->addr.v);
		json__bool(item, "inlined", frame->is_inlined);
	}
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
	if (hit->start)
		json__uint(out, "duration_ns", hit->duration_ns);
	if (printer->shows_stack)
		stack_walker__write_json(&printer->walker, false, json__array(out, "stack"));
	if (printer->walker.cut)
		json__string(out, "stack_truncated", printer->walker.cut->name);
	return json_doc__append(&printer->doc, &printer->output);
}

void stack_frame__format_name(const struct stack_frame *frame, bool is_key, struct strbuf *out)
{
	if (frame->source.function)
		put_text(out, frame->source.function);
	else if (is_key && frame->file_off.v)
		strbuf__printf(out, "+0x%" PRIx64, frame->file_off.v);
	else
		strbuf__printf(out, "0x%" PRIx64, frame->addr.v);
}

static void put_frame(struct strbuf *out, const struct stack_frame *frame, bool is_key)
{
	strbuf__puts(out, "        ");
	stack_frame__format_name(frame, is_key, out);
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

void stack_walker__format(const struct stack_walker *walker, bool is_key, struct strbuf *out)
{
	vec__for_each(frame, &walker->frames)
		put_frame(out, frame, is_key);
	if (walker->cut)
		strbuf__printf(out, "        ... (truncated: %s)\n", walker->cut->description);
}

struct duration_text duration__text(uint64_t ns)
{
	static const char *const units[] = { "ns", "us", "ms", "s" };
	struct duration_text shown;
	double value = (double)ns;
	size_t unit = 0;

	for (; value >= 999.5 && unit + 1 < ARRAY_SIZE(units); unit++)
		value /= 1000;
	snprintf(shown.text, sizeof(shown.text), value < 999.5 ? "%.3g %s" : "%.0f %s", value,
		 units[unit]);
	return shown;
}

/* "SECONDS COMM[PID/TID] EVENT: NAME=VALUE  (FILE:LINE)" */
static struct error *hit_printer__text(struct hit_printer *printer, const struct hit *hit,
				       const struct site_labels *labels)
{
	struct strbuf *out = &printer->output;

	hit__format_task(hit, out);
	strbuf__puts(out, labels->event);
	TRY(hit_printer__add_values(printer, hit));
	if (hit->start)
		strbuf__printf(out, " took %s", duration__text(hit->duration_ns).text);
	strbuf__puts(out, labels->site);
	stack_walker__format(&printer->walker, false, out);
	return NULL;
}

/* Adds the values that @hit shows, unless their names are taken. */
static struct error *hit_printer__join(struct hit_printer *printer, const struct hit *hit)
{
	for (size_t i = 0; i < plan_site__nr_shown(hit->site); i++) {
		bool is_taken = false;

		vec__for_each(arg, &printer->joined_args)
			is_taken |= !strcmp(arg->name, hit->site->args[i].name);
		if (!is_taken)
			TRY(vec__push(&printer->joined_args, hit->site->args[i]) ?:
				    vec__push(&printer->joined_values, hit->values[i]));
	}
	return NULL;
}

static struct error *hit_printer__print(struct hit_printer *printer, const struct hit *hit)
{
	struct site_labels *labels = hashmap__get(&printer->sites, hit->site_number);

	if (!labels)
		TRY(hit_printer__label_site(printer, hit, &labels));
	return printer->json ? hit_printer__json(printer, hit, labels) :
			       hit_printer__text(printer, hit, labels);
}

/* A span shows as its start, with the time and the stack of its end, and the values of both. */
static struct error *hit_printer__print_span(struct hit_printer *printer, const struct hit *end)
{
	struct plan_site site = *end->start->site;
	struct hit span = *end->start;

	printer->joined_args.len = printer->joined_values.len = 0;
	TRY(hit_printer__join(printer, end->start) ?: hit_printer__join(printer, end));
	site.args = printer->joined_args.items;
	site.nr_args = printer->joined_args.len;
	span.site = &site;
	span.values = printer->joined_values.items;
	span.time_ns = end->time_ns;
	span.start = end->start;
	span.duration_ns = end->duration_ns;
	return hit_printer__print(printer, &span);
}

struct error *hit_printer__add(void *data, const struct hit *hit)
{
	struct hit_printer *printer = data;

	if (printer->shows_stack)
		TRY(stack_walker__walk(&printer->walker, hit));
	return hit->start ? hit_printer__print_span(printer, hit) :
			    hit_printer__print(printer, hit);
}

struct error *hit_printer__end_batch(void *data)
{
	struct hit_printer *printer = data;

	return stack_walker__keep_up(&printer->walker);
}
