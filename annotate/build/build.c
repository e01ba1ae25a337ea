/* Finds the copies of a function, and has the sources of lines fill an annotation with them. */
#include "annotate/build/builder.h"
#include "dso/symbols/demangle.h"
#include "lib/text.h"
#include "probe/finder-internal.h"

void annotation__delete(struct annotation *annotation)
{
	if (!annotation)
		return;
	variable_reader__delete(annotation->variable_reader);
	vec__cleanup(&annotation->notes);
	vec__cleanup(&annotation->mixed);
	vec__cleanup(&annotation->source);
	vec__cleanup(&annotation->sites);
	vec__cleanup(&annotation->events);
	hashmap__cleanup(&annotation->hist);
	hashmap__cleanup(&annotation->line_hist);
	hashmap__cleanup(&annotation->by_addr);
	hashmap__cleanup(&annotation->context_by_addr);
	arena__cleanup(&annotation->arena);
	free(annotation);
}

struct error *annotation__note(struct annotation *annotation, const char *fmt, ...)
{
	SCOPED(strbuf) struct strbuf text = {};
	const char *note;
	va_list args;

	va_start(args, fmt);
	strbuf__vprintf(&text, fmt, args);
	va_end(args);
	TRY_ALLOC(note = strbuf__save(&text, &annotation->arena));
	return vec__push(&annotation->notes, note);
}

static void builder__cleanup(struct builder *builder)
{
	builder__free_source_files(builder);
	vec__cleanup(&builder->found);
	vec__cleanup(&builder->places);
	hashmap__cleanup(&builder->frames);
	hashmap__cleanup(&builder->spec_names);
	hashmap__cleanup(&builder->own_lines);
	error__delete(builder->no_source);
}

struct error *builder__frame(struct builder *builder, struct instance *instance,
			     const struct annotation_frame **ret)
{
	struct annotation_frame *frame;

	*ret = instance ? hashmap__get(&builder->frames, (uintptr_t)instance) : NULL;
	if (*ret || !instance)
		return NULL;
	TRY_ALLOC(frame = arena__new(builder->arena, struct annotation_frame));
	*frame = (struct annotation_frame){
		.function = instance->name ?: "(unknown)",
		.call_file = instance->call_file,
		.call_line = instance->call_line,
		.depth = instance->depth,
	};
	TRY(builder__frame(builder, instance->caller, &frame->caller));
	*ret = frame;
	return hashmap__set(&builder->frames, (uintptr_t)instance, frame);
}

struct error *builder__symbol_name(struct builder *builder, const char *symbol, const char **ret)
{
	SCOPED(strbuf) struct strbuf name = {};

	*ret = symbol;
	if (!symbol || builder->options->no_demangle || !demangle(symbol, DEMANGLE_NAME, &name))
		return NULL;
	/* A cold part or a clone stays apart from the function itself. Rust has dots of its own. */
	if (!strstr(symbol, ".."))
		strbuf__puts(&name, strchrnul(symbol, '.'));
	TRY_ALLOC(*ret = strbuf__save(&name, builder->arena));
	return NULL;
}

static struct error *image__need_code(const struct image *image, const char *function)
{
	const struct dso *dso = image->dso;
	struct error *err;

	if (dso__has_code(dso))
		return NULL;
	if (!image__is_unread(image))
		return error__hint(error__new(ERR_NO_DEBUGINFO,
					      "%s holds debug information but no instructions",
					      dso__path(dso)),
				   "name the binary itself; its debug file is then looked for");
	err = error__new(ERR_NO_DEBUGINFO,
			 "kallsyms has the name %s but not its instructions, which are in %s%s",
			 function, dso__name(dso), dso__kind(dso) == DSO_MODULE ? ".ko" : "");
	err = error__hint(err, "give that file with %s",
			  dso__kind(dso) == DSO_MODULE ? "-m FILE" : "-k FILE");
	return image->no_dwarf->hint ? error__hint(err, "%s", image->no_dwarf->hint) : err;
}

static struct error *builder__find_at_address(struct builder *builder, struct image *image)
{
	struct copy copy = {};
	struct symbol symbol;

	TRY(image__need_code(image, builder->options->spec->text));
	TRY(image__body_at(image, (struct elf_addr){ builder->point->address }, &copy.body));
	TRY(dso__symbol_at(image->dso, copy.body->entry, &symbol));
	copy.instance = copy.body->instance;
	copy.name = copy.instance ? copy.instance->name : symbol.name;
	copy.name = copy.name ?: builder->options->spec->text;
	return vec__push(&builder->found, copy);
}

static struct error *builder__search(struct image *image, void *data)
{
	struct builder *builder = data;
	const struct probe_point *point = builder->point;
	SCOPED(vec) struct found_copies found = {};

	if (!point->function) {
		builder->image = image;
		return builder__find_at_address(builder, image);
	}
	TRY(copies__find(image, point->function, point->file, &found));
	if (builder->image)
		return annotation__note(
			builder->annotation, "%s also has '%s'; to see that one, give -x %s",
			dso__name(image->dso), point->function, dso__path(image->dso));
	TRY(image__need_code(image, point->function));
	builder->image = image;
	vec__for_each(copy, &found)
		TRY(vec__push(&builder->found, *copy));
	return NULL;
}

static bool copy__is_inlined(const struct copy *copy)
{
	return copy->instance && copy->instance->caller;
}

static struct elf_addr copy__entry(const struct copy *copy)
{
	return copy__is_inlined(copy) && copy->instance->has_entry ? copy->instance->entry :
								     copy->body->entry;
}

/* Whole bodies, then the parts that were split off them, then inlined copies. */
static int compare_copies(const void *left, const void *right)
{
	const struct copy *a = left, *b = right;

	return COMPARE(copy__is_inlined(a), copy__is_inlined(b))     ?:
		       COMPARE(a->continues_call, b->continues_call) ?:
		       COMPARE(copy__entry(a).v, copy__entry(b).v)   ?:
		       COMPARE((uintptr_t)(a->instance ? a->instance->scope.die.addr : NULL),
			       (uintptr_t)(b->instance ? b->instance->scope.die.addr : NULL));
}

static struct error *builder__narrow(struct builder *builder)
{
	const struct finder_options options = { .in_caller = builder->options->in_caller,
						.no_inlines = builder->options->no_inlines };
	struct found_copies *found = &builder->found;
	size_t kept = 0, nr_live = 0;

	vec__for_each(copy, found) {
		struct place place = { .instance = copy->instance,
				       .function = copy->name,
				       .role = ROLE_ENTRY };

		nr_live += body__is_live(copy->body);
		if (body__is_live(copy->body) && place__is_chosen(&place, &options))
			found->items[kept++] = *copy;
	}
	found->len = kept;
	vec__sort(found, compare_copies);
	if (!nr_live)
		return error__new(ERR_NOT_FOUND, "the linker dropped every copy of %s",
				  builder->options->spec->text);
	if (kept)
		return NULL;
	return error__hint(error__new(ERR_NOT_FOUND, "%s leaves none of the %zu copies of %s",
				      options.in_caller ? "--in" : "--no-inlines", nr_live,
				      builder->options->spec->text),
			   "`dwprobe sites` lists them with their callers");
}

/* A copy that was inlined into another, as by recursion, is shown as a part of that one. */
static bool copy__is_shown_in(const struct copy *copy, const struct hashmap *shown)
{
	if (!copy->instance)
		return hashmap__get(shown, (uintptr_t)copy->body);
	for (const struct instance *outer = copy->instance; outer; outer = outer->caller) {
		if (hashmap__get(shown, (uintptr_t)outer))
			return true;
	}
	return false;
}

static struct error *builder__add_copy(struct builder *builder, const struct copy *found)
{
	struct annotation *annotation = builder->annotation;
	struct annotation_copy *copy = &annotation->copies[annotation->nr_copies++];
	struct symbol symbol;

	*copy = (struct annotation_copy){
		.is_inlined = copy__is_inlined(found),
		.entry = copy__entry(found),
		.body = found->body,
		.instance = found->instance,
	};
	TRY(dso__symbol_at(annotation->dso, copy->body->entry, &symbol));
	TRY(builder__symbol_name(builder, symbol.name, &copy->symbol));
	if (!copy->symbol && copy->instance)
		copy->symbol = copy->body->instance->name;
	if (!copy->symbol)
		TRY_ALLOC(copy->symbol = arena__strdup(builder->arena, found->name));
	TRY(builder__frame(builder, copy->instance, &copy->frame));
	return builder__disassemble(builder, copy);
}

static struct error *builder__add_copies(struct builder *builder)
{
	struct annotation *annotation = builder->annotation;
	SCOPED(hashmap) struct hashmap shown = {};

	TRY_ALLOC(annotation->copies =
			  arena__array(builder->arena, struct annotation_copy, builder->found.len));
	vec__for_each(found, &builder->found) {
		void *key = found->instance ? (void *)found->instance : found->body;

		if (copy__is_shown_in(found, &shown))
			continue;
		TRY(hashmap__set(&shown, (uintptr_t)key, key));
		TRY(builder__add_copy(builder, found));
	}
	return NULL;
}

static struct error *builder__index_insns(struct builder *builder)
{
	struct annotation *annotation = builder->annotation;

	annotation->start.v = UINT64_MAX;
	array__for_each(copy, annotation->copies, annotation->nr_copies) {
		array__for_each(insn, copy->insns, copy->nr_insns)
			annotation->start.v = MIN(annotation->start.v, insn->insn.addr.v);
	}
	array__for_each(copy, annotation->copies, annotation->nr_copies) {
		array__for_each(insn, copy->insns, copy->nr_insns) {
			struct hashmap *map = insn->is_context ? &annotation->context_by_addr :
								 &annotation->by_addr;

			insn->line.offset = (int64_t)(insn->insn.addr.v - annotation->start.v);
			if (!hashmap__get(map, insn->insn.addr.v))
				TRY(hashmap__set(map, insn->insn.addr.v, insn));
		}
	}
	return NULL;
}

static struct error *builder__note_error(struct builder *builder, const char *what,
					 const struct error *err)
{
	const char *hint = err->hint ?: "";

	return annotation__note(builder->annotation, "%s: %s%s%.*s", what, err->message,
				*hint ? "; " : "", (int)strcspn(hint, "\n"), hint);
}

static struct error *builder__add_notes(struct builder *builder)
{
	char what[64];

	if (builder->image->no_dwarf)
		return builder__note_error(builder, "no source or variables",
					   builder->image->no_dwarf);
	if (!builder->no_source)
		return NULL;
	snprintf(what, sizeof(what), "no text for %zu source file%s", builder->nr_missing_files,
		 plural(builder->nr_missing_files));
	return builder__note_error(builder, what, builder->no_source);
}

static struct error *builder__build(struct builder *builder)
{
	struct annotation *annotation = builder->annotation;
	const struct copy *first;

	TRY(builder__narrow(builder));
	first = builder->found.items;
	annotation->dso = builder->image->dso;
	annotation->in_caller = builder->options->in_caller;
	annotation->no_inlines = builder->options->no_inlines || !builder->point->function;
	TRY(builder__symbol_name(builder, builder->point->function ?: first->name,
				 &annotation->function));
	TRY_ALLOC(annotation->function = arena__strdup(builder->arena, annotation->function));
	annotation->file = first->instance ? first->instance->decl_file : NULL;
	annotation->line = first->instance ? first->instance->decl_line : 0;
	TRY(builder__add_copies(builder));
	TRY(builder__index_insns(builder));
	TRY(builder__list_source(builder));
	array__for_each(copy, annotation->copies, annotation->nr_copies)
		TRY(builder__interleave(builder, copy));
	return builder__add_notes(builder);
}

static struct error *spec__check_function(const struct probe_spec *spec)
{
	enum point_kind kind = spec->point.kind;

	if ((kind == POINT_FUNCTION || kind == POINT_ADDRESS) && !spec->point.at_return &&
	    !spec->nr_args && !spec->event)
		return NULL;
	return error__hint(
		error__new(ERR_SPEC, "'%s' is more than a function or an address", spec->text),
		"to see where a spec lands, give it with --probe");
}

struct error *annotation__new(struct finder *finder, const struct annotation_options *options,
			      struct annotation **ret)
{
	SCOPED(annotation) struct annotation *annotation = calloc(1, sizeof(*annotation));
	SCOPED(builder) struct builder builder = { .annotation = annotation, .options = options };
	const struct probe_spec *spec = options->spec;
	struct image *image;

	TRY_ALLOC(annotation);
	TRY(spec__check_function(spec));
	builder.arena = &annotation->arena;
	builder.point = &spec->point;
	if (options->dso) {
		TRY(finder__image(finder, options->dso, &image));
		TRY(builder__search(image, &builder));
	} else {
		TRY(finder__search(finder, spec->point.function, builder__search, &builder));
	}
	TRY(builder__build(&builder));
	*ret = TAKE(annotation);
	return NULL;
}
