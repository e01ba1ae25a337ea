/* Source files, read once each, and the lines that are no instructions. */
#include "annotate/build/builder.h"
#include "probe/body/source.h"

struct error *builder__source_file(struct builder *builder, struct unit *unit, const char *path,
				   const struct string_list **ret)
{
	struct string_list *lines = hashmap__get_string(&builder->files, path);
	SCOPED(error) struct error *err = NULL;

	*ret = lines;
	if (lines)
		return NULL;
	TRY_ALLOC(*ret = lines = arena__new(builder->arena, struct string_list));
	TRY(hashmap__set_string(&builder->files, path, lines));
	err = source_file__read(&(struct source_file){ path, unit }, builder->arena, lines);
	if (!err || err->kind == ERR_NO_MEMORY || err->kind == ERR_USAGE)
		return TAKE(err);
	if (err->kind == ERR_MISMATCH)
		return annotation__note(builder->annotation, "%s", err->message);
	builder->nr_missing_files++;
	builder->no_source = builder->no_source ?: TAKE(err);
	return NULL;
}

void builder__free_source_files(struct builder *builder)
{
	hashmap__for_each(entry, &builder->files)
		vec__cleanup(entry->value);
	hashmap__cleanup(&builder->files);
}

struct error *builder__source_line(struct builder *builder, struct instance *instance,
				   const char *file, uint32_t line, struct annotation_line **ret)
{
	const struct string_list *text;

	TRY(builder__source_file(builder, instance->unit, file, &text));
	TRY_ALLOC(*ret = arena__new(builder->arena, struct annotation_line));
	**ret = (struct annotation_line){
		.kind = LINE_SOURCE,
		.offset = -1,
		.text = line && line <= text->len ? text->items[line - 1] : "",
		.file = file,
		.line = line,
	};
	return builder__frame(builder, instance, &(*ret)->frame);
}

struct error *builder__add_heading(struct builder *builder, struct annotation_lines *lines,
				   enum line_kind kind, const char *fmt, ...)
{
	SCOPED(strbuf) struct strbuf text = {};
	struct annotation_line *line;
	va_list args;

	va_start(args, fmt);
	strbuf__vprintf(&text, fmt, args);
	va_end(args);
	TRY_ALLOC(line = arena__new(builder->arena, struct annotation_line));
	*line = (struct annotation_line){ .kind = kind, .offset = -1 };
	TRY_ALLOC(line->text = strbuf__save(&text, builder->arena));
	return vec__push(lines, line);
}
