#include "probe/place/lost-calls.h"

#include "dwarf/function.h"
#include "dwarf/index/index.h"
#include "lib/path.h"
#include "probe/body/own-lines.h"
#include "probe/body/source.h"
#include "probe/evidence/evidence.h"
#include "probe/place/file-search.h"

/* A search for the calls of a function goes no further. */
#define MAX_FILES 16
#define MAX_UNITS 16
/* Only a function this small leaves no DWARF at all when it is inlined. */
#define MAX_TINY_INSNS 16

struct hunt {
	struct image *image;
	const struct instance *function;
	const char *name; /* as its calls spell it */
	struct source_file_list files;
	struct doubt doubt;
};

static void hunt__cleanup(struct hunt *hunt)
{
	vec__cleanup(&hunt->files);
}

/* Without its scopes and template arguments. */
static const char *plain_name(struct arena *arena, const char *name)
{
	const char *start = name, *end = NULL;

	for (int depth = 0; *name; name++) {
		if (*name == '<' && !depth++)
			end = name;
		depth -= *name == '>';
		if (!depth && name[0] == ':' && name[1] == ':') {
			start = name + 2;
			end = NULL;
		}
	}
	return arena__strndup(arena, start, (end ?: name) - start);
}

static struct error *hunt__add_file(struct hunt *hunt, const char *path, struct unit *unit)
{
	vec__for_each(file, &hunt->files) {
		if (same_source_file(file->path, path))
			return NULL;
	}
	return path && hunt->files.len < MAX_FILES ?
		       vec__push(&hunt->files, (struct source_file){ path, unit }) :
		       NULL;
}

static bool hunt__is_call(const struct hunt *hunt, const struct source_text *text,
			  const struct token *token)
{
	return token->kind == TOKEN_NAME && token__is(token + 1, "(") &&
	       source_text__mentions(text, token, hunt->name);
}

/* An alias, or a function that was folded into another, is one of several symbols at @target. */
static struct error *hunt__is_at(const struct hunt *hunt, struct elf_addr target, bool *ret)
{
	SCOPED(vec) struct symbol_list symbols = {};

	TRY(dso__symbols_starting_at(hunt->image->dso, target, &symbols));
	vec__for_each(symbol, &symbols)
		*ret |= strstr(symbol->name, hunt->name) && !strstr(symbol->name, ".part.");
	return NULL;
}

/* Whether the statement has a copy of the function, or a call that may be of it. */
static struct error *hunt__finds_call(const struct hunt *hunt, const struct survey *survey,
				      uint32_t number, bool *ret)
{
	const struct statement *statement = &survey->outline->statements[number];
	uint32_t first = outline__line_of(survey->outline, number),
		 last = survey->outline->tokens[statement->end_token - 1].line;
	const uint32_t *nodes;
	size_t count = survey__on_lines(survey, first, last, &nodes);

	*ret = false;
	array__for_each(node, nodes, count) {
		const struct station *station = &survey->stations[*node];
		struct symbol symbol = {};

		if (station->whose == WHOSE_OWN && station->kind == STATION_CALL &&
		    station->insn->target.v)
			TRY(dso__symbol_at(hunt->image->dso, station->insn->target, &symbol));
		if (station->callee)
			*ret |= strstr(station->callee->name, hunt->name) != NULL;
		else if (station->kind == STATION_CALL)
			*ret |= !symbol.name || strstr(symbol.name, hunt->name);
		if (symbol.name)
			TRY(hunt__is_at(hunt, station->insn->target, ret));
	}
	return NULL;
}

/* A call that was merged with an equal one has the line of that, or none. */
static struct error *hunt__is_called_in(const struct hunt *hunt, const struct survey *survey,
					bool *ret)
{
	const struct code *code = survey->body->code;

	array__for_each(insn, code->insns, code->nr_insns) {
		if (insn->target.v && insn->flow != FLOW_NEXT && !code__insn_at(code, insn->target))
			TRY(hunt__is_at(hunt, insn->target, ret));
	}
	return NULL;
}

static struct error *hunt__search_copy(struct hunt *hunt, const struct copy *copy)
{
	const struct outline *outline;
	struct survey *survey;

	TRY(survey__of(copy->body, copy__whole(copy->instance), &survey));
	outline = survey->outline;
	for (size_t i = outline ? outline->statements[STATEMENT_ENTRY].end_token : 0;
	     outline && i + 1 < outline->nr_tokens; i++) {
		const struct token *token = &outline->tokens[i];
		uint32_t number = outline->owners[i];
		bool is_there, is_recursion = instance__same_source(copy->instance, hunt->function);

		if (number == NO_STATEMENT || !hunt__is_call(hunt, outline->text, token) ||
		    copy->continues_call ||
		    !(is_recursion ||
		      (survey__has_sign_with(survey, number) && !outline__is_in_macro(outline, i))))
			continue;
		TRY(hunt__finds_call(hunt, survey, number, &is_there));
		if (!is_there && !is_recursion)
			TRY(hunt__is_called_in(hunt, survey, &is_there));
		if (!is_there)
			return doubt__add_at(&hunt->doubt, GRADE_AT_LEAST, DOUBT_LOST_CALL,
					     (struct waypoint){ .file = copy->instance->decl_file,
								.line = token->line },
					     &hunt->image->arena);
	}
	return NULL;
}

static struct error *hunt__search_file(struct hunt *hunt, const struct source_file *file)
{
	SCOPED(file_copies) struct file_copies callers = {};
	SCOPED(vec) struct unit_list units = {};
	struct line_filter filter = { file->path, 1, 0, NULL };
	SCOPED(heap) bool *wanted = NULL;
	const struct source_text *text;
	bool has_call = false;

	TRY(source_file__text(file, hunt->image, &text));
	if (!text)
		return NULL;
	filter.last = vec__last(&text->tokens)->line;
	TRY_ALLOC(filter.wanted = wanted = calloc(filter.last, sizeof(*wanted)));
	array__for_each(token, text->tokens.items, text->tokens.len - 1) {
		if (hunt__is_call(hunt, text, token) &&
		    (token->line != hunt->function->decl_line || file != hunt->files.items))
			has_call = wanted[token->line - 1] = true;
	}
	if (has_call)
		TRY(index__find_units(hunt->image->debuginfo, file->path, &units));
	if (units.len > MAX_UNITS)
		return doubt__add_at(&hunt->doubt, GRADE_AT_LEAST, DOUBT_LOST_CALL,
				     (struct waypoint){ .file = hunt->function->decl_file,
							.line = hunt->function->decl_line },
				     &hunt->image->arena);
	if (has_call)
		TRY(file_copies__find(&callers, hunt->image, &filter));
	vec__for_each(copy, &callers.copies) {
		if (!hunt->doubt.grade)
			TRY(hunt__search_copy(hunt, copy));
	}
	return NULL;
}

static bool code__is_tiny(const struct code *code)
{
	array__for_each(insn, code->insns, code->nr_insns) {
		if (insn__is_call(insn))
			return false;
	}
	return code->nr_insns <= MAX_TINY_INSNS;
}

static bool code__has_loop(const struct code *code)
{
	array__for_each(block, code->blocks, code->nr_blocks) {
		array__for_each(edge, block->succs, block->nr_succs) {
			if (&code->blocks[edge->block] <= block)
				return true;
		}
	}
	return false;
}

static struct error *hunt__search_itself(struct hunt *hunt, const struct place *place)
{
	const struct instance *function = hunt->function;
	const struct source_text *text;

	TRY(source_file__text(hunt->files.items, hunt->image, &text));
	for (size_t i = text ? source_text__token_at(text, function->decl_line + 1) : 0;
	     text && i + 1 < text->tokens.len; i++) {
		if (token__is(&text->tokens.items[i], hunt->name))
			return hunt__search_copy(
				hunt,
				&(struct copy){ .body = place->body, .instance = place->instance });
	}
	return NULL;
}

static bool place__depends_on_calls(const struct place *place)
{
	return place->instance && place->instance->decl_file && place->insn &&
	       body__is_optimised(place->body) && (place->role != ROLE_LINE || place->may_vanish);
}

/*
 * Only a function that was inlined or cloned has an abstract description. Without the source, that
 * is all to go by.
 */
static struct error *hunt__has_unexplained_origin(struct hunt *hunt, const struct place *place,
						  bool is_only_copy, bool *ret)
{
	const struct source_text *text;

	*ret = is_only_copy && place->role != ROLE_LINE && !place->instance->caller &&
	       instance__has(place->instance, TRAIT_ABSTRACT_ORIGIN) &&
	       die_was_inlined(&place->instance->origin) && code__is_tiny(place->body->code);
	if (*ret)
		TRY(source_file__text(hunt->files.items, hunt->image, &text));
	*ret = *ret && !text;
	return NULL;
}

/* A place that depends on calls, by the source of its function. */
struct quarry {
	uint64_t key;
	struct place *place; /* NULL once it is judged */
};

static struct error *hunt__run(struct hunt *hunt, const struct quarry *quarries, size_t count)
{
	const struct place *first = quarries->place;
	bool may_be_inlined = false, is_tiny = false, is_only_copy = true, is_unexplained;

	TRY_ALLOC(hunt->name = plain_name(&hunt->image->arena, hunt->function->name));
	TRY(hunt__add_file(hunt, hunt->function->decl_file, hunt->function->unit));
	array__for_each(quarry, quarries, count) {
		const struct place *place = quarry->place;
		struct instance *copy = place ? place->instance : NULL;

		if (!copy || !instance__same_source(copy, hunt->function))
			continue;
		may_be_inlined |= copy->caller || instance__has(copy, TRAIT_ABSTRACT_ORIGIN);
		is_only_copy &= copy == first->instance;
		is_tiny |= !copy->caller && code__is_tiny(place->body->code);
		TRY(hunt__add_file(hunt, copy->call_file, copy->unit));
	}
	TRY(hunt__has_unexplained_origin(hunt, first, is_only_copy, &is_unexplained));
	/* No name shows where an operator is called. */
	if (is_unexplained || (is_tiny && strstr(hunt->function->name, "operator")))
		return doubt__add_at(&hunt->doubt, GRADE_AT_LEAST, DOUBT_LOST_CALL,
				     (struct waypoint){ .file = hunt->function->decl_file,
							.line = hunt->function->decl_line },
				     &hunt->image->arena);
	if (!may_be_inlined && !is_tiny)
		return first->role != ROLE_LINE && code__has_loop(first->body->code) ?
			       hunt__search_itself(hunt, first) :
			       NULL;
	vec__for_each(file, &hunt->files) {
		if (!hunt->doubt.grade)
			TRY(hunt__search_file(hunt, file));
	}
	return NULL;
}

/* Those of the same function as the first. */
static struct error *quarries__judge(struct quarry *quarries, size_t count)
{
	SCOPED(hunt)
	struct hunt hunt = { .image = quarries->place->body->image,
			     .function = quarries->place->instance };

	TRY(hunt__run(&hunt, quarries, count));
	array__for_each(quarry, quarries, count) {
		if (quarry->place && instance__same_source(quarry->place->instance, hunt.function))
			doubt__add(&TAKE(quarry->place)->doubt, hunt.doubt);
	}
	return NULL;
}

static int compare_quarries(const void *left, const void *right)
{
	const struct quarry *a = left, *b = right;

	return COMPARE(a->key, b->key) ?: COMPARE(a->place, b->place);
}

struct error *place_list__doubt_lost_calls(struct place_list *list)
{
	SCOPED(vec) VEC(struct quarry) quarries = {};

	vec__for_each(place, list) {
		const char *name;

		if (!place__depends_on_calls(place))
			continue;
		name = path__base(place->instance->decl_file);
		TRY(vec__push(&quarries, (struct quarry){ hash_bytes(name, strlen(name)) +
								  place->instance->decl_line,
							  place }));
	}
	vec__sort(&quarries, compare_quarries);
	for (size_t first = 0, end = 0; first < quarries.len; first++) {
		while (end < quarries.len && quarries.items[end].key == quarries.items[first].key)
			end++;
		if (quarries.items[first].place)
			TRY(quarries__judge(&quarries.items[first], end - first));
	}
	return NULL;
}
