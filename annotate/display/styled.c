#include "annotate/display/styled.h"

#include <string.h>

#include "lib/text.h"

#define TAB_WIDTH 4

static void styled__end_run(struct styled *row, enum style style, size_t start)
{
	size_t len = row->text.len - start;
	struct error *err = NULL;

	for (size_t i = start; i < row->text.len; i++)
		row->width += (row->text.text[i] & 0xc0) != 0x80;
	if (row->runs.len && vec__last(&row->runs)->style == style)
		vec__last(&row->runs)->len += len;
	else if (len)
		err = vec__push(&row->runs, (struct styled_run){ start, len, style });
	row->text.failed |= err != NULL;
	error__delete(err);
}

void styled__pad(struct styled *row, size_t column)
{
	size_t start = row->text.len;

	for (size_t i = row->width; i < column; i++)
		strbuf__putc(&row->text, ' ');
	styled__end_run(row, STYLE_PLAIN, start);
}

void styled__puts(struct styled *row, enum style style, const char *text)
{
	size_t origin = row->width;

	while (*text) {
		size_t len = strcspn(text, "\t"), start = row->text.len;

		text__escape(&row->text, text, len);
		styled__end_run(row, style, start);
		if (text[len])
			styled__pad(row,
				    row->width + TAB_WIDTH - (row->width - origin) % TAB_WIDTH);
		text += len + (text[len] != '\0');
	}
}

void styled__printf(struct styled *row, enum style style, const char *fmt, ...)
{
	va_list args;

	strbuf__truncate(&row->scratch, 0);
	va_start(args, fmt);
	strbuf__vprintf(&row->scratch, fmt, args);
	va_end(args);
	row->text.failed |= row->scratch.failed;
	styled__puts(row, style, strbuf__text(&row->scratch));
}

void styled__reset(struct styled *row)
{
	strbuf__truncate(&row->text, 0);
	row->runs.len = row->width = 0;
}

void styled__cleanup(struct styled *row)
{
	strbuf__cleanup(&row->text);
	strbuf__cleanup(&row->scratch);
	vec__cleanup(&row->runs);
}
