/* Hits as lines of text or JSON. */
#pragma once

#include "tools/dwprobe/cli.h"
#include "trace/calls/stack.h"

static inline void put_text(struct strbuf *out, const char *text)
{
	text__escape(out, text, strlen(text));
}

/* Must not move once it is set up. */
struct hit_printer {
	struct strbuf output;
	bool json;
	bool shows_stack;
	struct hashmap sites; /* what stays the same in a site's lines, by its number */
	struct address_book book;
	struct stack_walker walker;
	struct strbuf scratch;
	struct json_doc doc;
	VEC(struct value_marks) marks; /* for each value of the hit in hand */
	/* Those of a slow span. */
	VEC(struct plan_arg) joined_args;
	VEC(struct hit_value) joined_values;
	struct arena arena;
};

/* Fills a zeroed one. */
struct error *hit_printer__init(struct hit_printer *printer, const struct cli *cli,
				const struct plan *plan, bool shows_stack);
/* These two suit struct consumer; @data is the printer. */
struct error *hit_printer__add(void *data, const struct hit *hit);
struct error *hit_printer__end_batch(void *data);
/* Only the time and the task: "SECONDS COMM[PID/TID] ", or the keys "time_ns" to "comm". */
void hit__format_task(const struct hit *hit, struct strbuf *out);
void hit__write_task_json(const struct hit *hit, struct json out);
/* Only the values: " NAME=VALUE" for each, or "args" and the keys that mark them. */
struct error *hit_printer__add_values(struct hit_printer *printer, const struct hit *hit);
struct error *hit_printer__write_values(struct hit_printer *printer, const struct hit *hit,
					struct json out);
/* How value number @index is shown. It lasts until the next call. */
struct error *hit_printer__style(struct hit_printer *printer, const struct hit *hit, size_t index,
				 struct value_style *ret);
/* The frames of the last walk. In a key they have no addresses, which differ between processes. */
void stack_walker__write_json(const struct stack_walker *walker, bool is_key, struct json frames);
void stack_walker__format(const struct stack_walker *walker, bool is_key, struct strbuf *out);
void stack_frame__format_name(const struct stack_frame *frame, bool is_key, struct strbuf *out);
/* Also serves SCOPED(hit_printer). */
void hit_printer__cleanup(struct hit_printer *printer);

struct duration_text {
	char text[24];
};

/* "1.25 ms" */
struct duration_text duration__text(uint64_t ns);
