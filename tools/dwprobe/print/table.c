#include "tools/dwprobe/print/table.h"

#include "tools/dwprobe/print/site-text.h"
#include "trace/summary/duty.h"

/* The keys of one cell, as they are being written. */
struct key_writer {
	struct table *table;
	struct json by; /* with JSON */
	struct value_marks marks[MAX_KEYS_OF_ROW];
};

/* Folded stacks have ';' between their frames, and a number after the last blank. */
static void end_folded_frame(struct strbuf *line, size_t start)
{
	for (size_t i = start; i < line->len; i++)
		line->text[i] = (char)(line->text[i] == ';' ? ':' : line->text[i]);
	strbuf__putc(line, ';');
}

static struct value_marks key_writer__value(struct key_writer *writer, const char *name,
					    const struct hit_value *value, struct value_style style)
{
	struct strbuf *line = &writer->table->keys;
	size_t start = line->len;
	struct value_marks marks;

	if (writer->by.doc)
		return hit_value__write_json(value, style, writer->by, name);
	put_text(line, name);
	strbuf__putc(line, '=');
	marks = hit_value__format(value, style, line);
	if (writer->table->format == OUTPUT_FOLDED)
		end_folded_frame(line, start);
	else
		strbuf__putc(line, ' ');
	return marks;
}

static void key_writer__number(struct key_writer *writer, const char *name, uint64_t number)
{
	key_writer__value(
		writer, name,
		&(struct hit_value){ .data = { (const uint8_t *)&number, sizeof(number) } },
		(struct value_style){ .format = { FORMAT_UNSIGNED, sizeof(number), 0 } });
}

static void key_writer__text(struct key_writer *writer, const char *name, const char *text)
{
	key_writer__value(writer, name,
			  &(struct hit_value){ .data = { (const uint8_t *)text, strlen(text) } },
			  (struct value_style){ .format.kind = FORMAT_STRING });
}

static void key_writer__site(struct key_writer *writer, const char *name,
			     const struct plan_site *site)
{
	SCOPED(strbuf) struct strbuf text = {};

	if (writer->by.doc)
		return site__write_brief_json(site, json__object(writer->by, name));
	site__format_address(site, &text);
	if (site->source.file) {
		strbuf__puts(&text, " at ");
		site__format_source(site, &text);
	}
	key_writer__text(writer, name, strbuf__text(&text));
}

static struct error *key_writer__stack(struct key_writer *writer, const char *name,
				       const struct hit *hit)
{
	struct stack_walker *walker = &writer->table->printer->walker;
	struct strbuf *out = &writer->table->stack;

	TRY(stack_walker__walk(walker, hit));
	if (writer->by.doc) {
		stack_walker__write_json(walker, true, json__array(writer->by, name));
		strbuf__puts(out, walker->cut ? walker->cut->name : "");
	} else if (writer->table->format == OUTPUT_TEXT) {
		stack_walker__format(walker, true, out);
	} else {
		strbuf__puts(out, walker->cut ? "[truncated];" : "");
		for (size_t i = walker->frames.len, start; i-- > 0; end_folded_frame(out, start)) {
			const struct stack_frame *frame = &walker->frames.items[i];

			start = out->len;
			put_text(out,
				 !frame->source.function && frame->file_off.v ? frame->binary : "");
			stack_frame__format_name(frame, true, out);
		}
	}
	return NULL;
}

static struct error *key_writer__add(struct key_writer *writer, size_t index,
				     const struct cell *cell)
{
	const struct summary_operand *key = &writer->table->summary->operands.items[index];
	const struct hit *hit = key->is_at_end ? cell->end : cell->start;
	const struct plan_arg *arg = hit && !cell->is_overflow ? hit->duty->keys[index] : NULL;
	const char *name = key->arg.name;
	struct value_style style = {};
	struct hit_value value = {};

	if (cell->is_overflow)
		value.unavailable = UNAVAIL_TOO_MANY_KEYS;
	else if (!hit)
		value.unavailable = cell->missing ?: UNAVAIL_NOT_IN_SCOPE;
	else if (key->kind == KEY_STACK)
		return key_writer__stack(writer, name, hit);
	else if (key->kind == KEY_SITE)
		key_writer__site(writer, name, hit->site);
	else if (key->kind == KEY_COMM)
		key_writer__text(writer, name, hit->comm);
	else if (key->kind != KEY_VALUE)
		key_writer__number(writer, name,
				   hit__task_fact(hit, key->kind == KEY_CPU ? TASK_CPU :
						       key->kind == KEY_PID ? TASK_PID :
									      TASK_TID));
	else if (!arg)
		value.unavailable = UNAVAIL_NOT_IN_SCOPE;
	if (arg) {
		value = hit->values[arg - hit->site->args];
		TRY(hit_printer__style(writer->table->printer, hit, arg - hit->site->args, &style));
	}
	if (arg || value.unavailable)
		writer->marks[index] = key_writer__value(writer, name, &value, style);
	return NULL;
}

/* Fills the table's three buffers. */
static struct error *key_writer__write(struct key_writer *writer, const struct cell *cell)
{
	struct table *table = writer->table;
	struct json_doc *doc = &table->printer->doc;
	const char *json;

	strbuf__truncate(&table->keys, 0);
	strbuf__truncate(&table->stack, 0);
	strbuf__truncate(&table->identity, 0);
	if (table->format == OUTPUT_JSON)
		writer->by = json_doc__root(doc, JSON_ONE_LINE);
	for (size_t i = 0; i < table->summary->nr_keys; i++) {
		TRY(key_writer__add(writer, i, cell));
		strbuf__put_uint(&table->identity,
				 2 * writer->marks[i].missing + writer->marks[i].is_cut);
		strbuf__putc(&table->identity, ' ');
	}
	if (writer->by.doc) {
		TRY(json_doc__end(doc, &json));
		strbuf__puts(&table->keys, json);
	} else if (table->format == OUTPUT_TEXT && table->keys.len) {
		strbuf__truncate(&table->keys, table->keys.len - 1);
	}
	strbuf__put_uint(&table->identity, 2 * (uintptr_t)cell->start->probe + cell->is_overflow);
	strbuf__puts(&table->identity, strbuf__text(&table->keys));
	strbuf__puts(&table->identity, strbuf__text(&table->stack));
	return strbuf__check(&table->identity)	   ?:
		       strbuf__check(&table->keys) ?:
						     strbuf__check(&table->stack);
}

/* *ret is NULL if the row is new, and there is no room for it. */
static struct error *table__row(struct table *table, const struct cell *cell, struct row **ret)
{
	struct key_writer writer = { .table = table };
	struct arena *arena = &table->arena;
	const char *identity;
	struct row *row;

	TRY(key_writer__write(&writer, cell));
	*ret = hashmap__get_string(&table->by_identity, table->identity.text);
	if (*ret || (table->summary->nr_keys && !cell->is_overflow &&
		     table->rows.len - table->nr_extra_rows >= table->summary->max_keys))
		return NULL;
	TRY_ALLOC(row = arena__new(arena, struct row));
	*row = (struct row){ cell->start->probe,
			     cell->start->duty->doubt,
			     cell->is_overflow,
			     strbuf__save(&table->keys, arena),
			     arena__copy(arena, writer.marks, table->summary->nr_keys,
					 sizeof(*writer.marks)),
			     .stack = strbuf__save(&table->stack, arena) };
	TRY_ALLOC(row->keys && row->marks && row->stack &&
		  (identity = strbuf__save(&table->identity, arena)));
	TRY(vec__push(&table->rows, row) ?:
					   hashmap__set_string(&table->by_identity, identity, row));
	table->nr_extra_rows += cell->is_overflow;
	*ret = row;
	return NULL;
}

struct error *table__init(struct table *table, const struct summary *summary,
			  enum output_format format, struct hit_printer *printer,
			  const struct tracer *tracer)
{
	size_t number = 0;

	*table = (struct table){ summary, format, .printer = printer };
	vec__for_each(probe, &tracer__plan(tracer)->probes) {
		array__for_each(site, probe->sites.items, summary->nr_keys ? 0 : probe->sites.len) {
			struct hit hit = { probe, site, .duty = tracer__duty(tracer, number++) };
			struct row *row;

			if (hit.duty->kind == DUTY_COUNT || hit.duty->kind == DUTY_START)
				TRY(table__row(table, &(struct cell){ .start = &hit }, &row));
		}
	}
	return NULL;
}

void table__cleanup(struct table *table)
{
	vec__for_each(row, &table->rows) {
		vec__cleanup(&(*row)->unmeasured);
		vec__cleanup(&(*row)->buckets);
	}
	vec__cleanup(&table->rows);
	hashmap__cleanup(&table->by_identity);
	hashmap__cleanup(&table->overfull);
	strbuf__cleanup(&table->identity);
	strbuf__cleanup(&table->keys);
	strbuf__cleanup(&table->stack);
	arena__cleanup(&table->arena);
}

static struct error *row__add_unmeasured(struct row *row, struct unmeasured added)
{
	vec__for_each(known, &row->unmeasured) {
		if (known->reason == added.reason) {
			known->count += added.count;
			return NULL;
		}
	}
	return vec__push(&row->unmeasured, added);
}

/* *ret is NULL if the bucket is new, and there is no room for it. */
static struct error *table__bucket(struct table *table, struct row *row, wide_int amount,
				   struct row_bucket **ret)
{
	struct row_bucket added = { .bounds = summary__bucket(table->summary, amount) };
	size_t first = 0, end = row->buckets.len;

	while (first < end) {
		size_t middle = first + (end - first) / 2;

		*ret = &row->buckets.items[middle];
		if ((*ret)->bounds.from == added.bounds.from)
			return NULL;
		if ((*ret)->bounds.from < added.bounds.from)
			first = middle + 1;
		else
			end = middle;
	}
	*ret = NULL;
	if (table->nr_buckets >= table->summary->max_keys * CELLS_PER_KEY &&
	    (table->summary->nr_keys || table->summary->step))
		return NULL;
	TRY(vec__push(&row->buckets, added));
	*ret = &row->buckets.items[first];
	memmove(*ret + 1, *ret, (row->buckets.len - 1 - first) * sizeof(added));
	**ret = added;
	table->nr_buckets++;
	return NULL;
}

struct error *table__add(void *data, const struct cell *given)
{
	struct table *table = data;
	bool has_bucket = table->summary->has_buckets && !given->missing && !given->is_overflow;
	struct row_bucket *bucket = NULL;
	struct cell cell = *given;
	struct row *row;

	if (cell.is_overflow)
		TRY(hashmap__set(&table->overfull, (uintptr_t)cell.start->probe, table));
	/* Without keys, all that it can lack is a bucket. */
	cell.is_overflow &= table->summary->nr_keys || !cell.missing;
	TRY(table__row(table, &cell, &row));
	if (row && has_bucket)
		TRY(table__bucket(table, row, cell.totals.min, &bucket));
	if (!row || (has_bucket && !bucket)) {
		cell.is_overflow = true;
		return table__add(table, &cell);
	}
	row->count += cell.totals.count;
	if (cell.missing)
		return row__add_unmeasured(row,
					   (struct unmeasured){ cell.missing, cell.totals.count });
	totals__add(&row->totals, &cell.totals);
	if (bucket)
		bucket->count += cell.totals.count;
	return NULL;
}

static int compare_rows(const void *left, const void *right)
{
	const struct row *a = *(struct row *const *)left, *b = *(struct row *const *)right;

	return COMPARE(a->is_overflow, b->is_overflow) ?:
		       COMPARE(b->count, a->count)     ?:
		       COMPARE(a->probe, b->probe)     ?:
		       strverscmp(a->keys, b->keys)    ?:
							 strcmp(a->stack, b->stack);
}

void table__sort(struct table *table)
{
	if (table->summary->nr_keys || !table->summary->has_buckets)
		vec__sort(&table->rows, compare_rows);
}

struct doubt table__doubt(const struct table *table, const struct row *row)
{
	struct doubt doubt = row->doubt;

	if (hashmap__get(&table->overfull, (uintptr_t)row->probe))
		doubt__add(&doubt,
			   (struct doubt){ .grade = GRADE_AT_LEAST, .reason = DOUBT_FULL_TABLE });
	return doubt;
}
