/* What the parts of the page's writer share. */
#pragma once

#include "annotate/html/html.h"

struct page {
	struct annotation *annotation;
	enum percent_type percent_type;
	FILE *out;
	struct strbuf scratch;

	/* Many instructions have the same variables, so each distinct table is written once. */
	struct hashmap tables_by_text;
	struct string_list tables;
	struct arena arena;
};

/* Appends @text so that it is only text, in an element or in a quoted attribute. */
void html__escape(struct strbuf *out, const char *text);
/* The same as a string that lives as long as the page. Every untrusted word goes through this. */
const char *page__text(struct page *page, const char *text);

/* One of the two listings, with the heads of its columns. */
struct error *page__print_listing(struct page *page, const struct annotation_lines *lines);
