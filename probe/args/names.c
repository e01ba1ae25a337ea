#include "probe/args/names.h"

#include <elf.h>

#include "dwarf/macro.h"
#include "lib/path.h"
#include "probe/args/call-frame.h"
#include "probe/args/convention.h"
#include "probe/args/globals.h"
#include "probe/args/raw.h"
#include "value/basic-type.h"

#define MAX_MACRO_DEPTH 32

static struct names *names__of(struct environment *env)
{
	return container_of(env, struct names, env);
}

static struct error *names__variable(struct names *names, const char *name, struct object *ret)
{
	struct lookup *lookup = names->lookup;
	struct parameter found;
	Dwarf_Die die = {};

	TRY(lookup__find(lookup, name, &found, &die));
	if (!found.name)
		return NULL;
	*ret = (struct object){ found.type ?: integer_type(sizeof(uint64_t), false), found.location,
				.variable = name };
	return die.addr ? lookup__locate_per_cpu(lookup, lookup->image, &die, &names->env,
						 &ret->location) :
			  NULL;
}

/* In a method, a bare name can be a member of the object. */
static void names__member(struct names *names, const char *name, struct object *ret)
{
	struct instance *instance = names->lookup->place->instance;
	SCOPED(error) struct error *err = NULL;
	struct object this = {};

	if (!instance || !instance__has(instance, TRAIT_THIS))
		return;
	err = names__variable(names, "this", &this);
	this.variable = NULL;
	if (!err && this.type && !(err = object__enter(&this, name, &names->env)))
		*ret = this;
}

/* Looks in the scopes around the function, from number @first to before @end. */
static struct error *names__declared(struct names *names, const char *name, size_t first,
				     size_t end, struct object *ret)
{
	struct lookup *lookup = names->lookup;

	for (size_t i = first; i < end && !ret->type; i++) {
		struct declaration declared;

		TRY(die_find_declaration(&lookup->scopes.items[i], name,
					 DECLARED_ENUMERATOR | (i ? DECLARED_VARIABLE : 0),
					 &declared));
		if (declared.kind)
			TRY(lookup__take_declared(lookup, lookup->image, declared, &names->env,
						  ret));
	}
	return NULL;
}

static struct error *names__current(struct names *names, struct object *ret)
{
	struct arena *arena = names->env.arena;
	struct type *task;

	if (dso__kind(names->lookup->image->dso) == DSO_USER)
		return NULL;
	TRY(lookup__find_type(names->lookup, "struct task_struct", &task));
	TRY_ALLOC(task = pointer_type(arena, task ?: keyword_type("void")));
	return object__init(ret, task, expr__task(arena, TASK_CURRENT));
}

static struct error *names__special(struct names *names, const char *name, struct object *ret)
{
	struct parameter result = {};

	if (!strcmp(name, "$current"))
		return names__current(names, ret);
	if (result_name_len(name) && names->lookup->place->role != ROLE_EXIT)
		return error__new(ERR_NO_VARIABLE, "$retval exists only when a function returns");
	if (result_name_len(name))
		TRY(place__result(names->lookup->place,
				  strtoul(name + strlen(RESULT_NAME), NULL, 10), names->env.arena,
				  &result));
	else
		TRY(lookup__locate_raw(names->lookup, name, &result.location));
	*ret = (struct object){ result.type ?: integer_type(sizeof(uint64_t), false),
				.location = result.location };
	return NULL;
}

/* In a filter, the spec's fields and the task's IDs come before the program's names. */
static struct error *names__field(struct names *names, const char *name, struct object *ret)
{
	struct names plain = names__at(names->lookup, NULL);

	array__for_each(arg, names->fields->args, names->fields->nr_args) {
		const struct syntax *namesake = arg->syntax ? syntax__namesake(arg->syntax) : NULL;

		if (!arg->name || strcmp(arg->name, name) != 0)
			continue;
		if (arg->raw)
			return names__special(names, arg->text, ret);
		/* "a[1]" is called a too, but is not what "a[2]" starts from. */
		return arg->name_given || !namesake || namesake->kind != SYNTAX_NAME ?
			       syntax__evaluate(arg->syntax, &plain.env, ret) :
			       NULL;
	}
	return task_fact__object(name, names->env.arena, ret);
}

static struct error *find_name(struct environment *env, const char *name, struct object *ret)
{
	struct names *names = names__of(env);
	struct lookup *lookup = names->lookup;
	bool is_global = starts_with(name, "::"), is_local, is_cplusplus;
	const struct die_list *scopes;
	size_t unit;

	TRY(lookup__is_local(lookup, name, &is_local));
	if (!is_local && strchr("$%@\\+-", *name))
		return names__special(names, name, ret);
	if (names->fields)
		TRY(names__field(names, name, ret));
	if (ret->type || is_local)
		return ret->type ? NULL : names__variable(names, name, ret);
	TRY(lookup__scopes(lookup, &scopes));
	unit = scopes->len - !!scopes->len;
	is_cplusplus = scopes->len && unit__is_cplusplus(lookup->place->instance->unit);
	name += is_global ? strlen("::") : 0;
	if (!is_global)
		names__member(names, name, ret);
	TRY(names__declared(names, name, is_global ? unit : 0, is_cplusplus ? scopes->len : unit,
			    ret));
	if (!ret->type && !strcmp(name, "current"))
		TRY(names__current(names, ret));
	if (!ret->type)
		TRY(names__variable(names, name, ret));
	if (!is_cplusplus)
		TRY(names__declared(names, name, unit, scopes->len, ret));
	return ret->type ? NULL : lookup__find_far(lookup, name, env, ret);
}

static struct error *explain_name(struct environment *env, const char *name)
{
	return lookup__explain(names__of(env)->lookup, name);
}

static struct error *find_type(struct environment *env, const char *name, struct type **ret)
{
	return lookup__find_type(names__of(env)->lookup, name, ret);
}

static struct error *locate(struct environment *env, void *pointee, struct location *ret)
{
	return moment__locate(&names__of(env)->lookup->moment, pointee, ret);
}

static struct error *check_read(struct environment *env, const char *variable, struct value *value)
{
	return lookup__check_reads(names__of(env)->lookup, variable, value);
}

static const struct expr *move_pointer(struct environment *env, const struct expr *pointer)
{
	return body__move_pointer(names__of(env)->lookup->place->body, pointer, env->arena);
}

static struct error *cpu_offset(struct environment *env, const struct expr **ret)
{
	return lookup__cpu_offset(names__of(env)->lookup, ret);
}

/* Whether @name ends as in "Box<int>::Box". */
static bool names_constructor(const char *name)
{
	const char *class = name, *last = name;
	size_t depth = 0, len;

	for (const char *at = name; *at; at++) {
		depth += (*at == '<') - (depth && *at == '>');
		if (!depth && starts_with(at, "::")) {
			class = last;
			last = at + strlen("::");
		}
	}
	len = strcspn(last, "<");
	return last != name && len == strcspn(class, "<:") && strncmp(class, last, len) == 0;
}

/* A constructor sets the vtable only after those of the bases have run. */
static bool place__is_constructing(const struct place *place)
{
	return place && place->role != ROLE_EXIT && place->instance && place->instance->name &&
	       names_constructor(place->instance->name);
}

struct names names__at(struct lookup *lookup, const struct probe_spec *fields)
{
	struct dso *dso = lookup->image->dso;

	return (struct names){ { lookup->moment.arena, dso__arch(dso)->elf_machine == EM_AARCH64,
				 lookup->shows_plainly, find_name, explain_name, find_type, locate,
				 check_read, move_pointer,
				 dso__kind(dso) == DSO_USER ? NULL : cpu_offset,
				 place__is_constructing(lookup->place) },
			       lookup,
			       fields };
}

/* The macros that are being expanded, which stay as they are within their own text. */
struct expansion {
	const char *body;
	const struct expansion *outer;
	unsigned int depth;
};

static bool expansion__has(const struct expansion *expansion, const char *body)
{
	return expansion && (expansion->body == body || expansion__has(expansion->outer, body));
}

static void expand(const struct expansion *expansion, const struct hashmap *macros,
		   struct strbuf *out)
{
	for (const char *text = expansion->body; *text && out->len <= SPEC_MAX_LEN;) {
		size_t len =
			*text == '\'' && text[1] && text[2] == '\'' ? 3 : MAX(name_len(text), 1);
		SCOPED(heap) char *word = strndup(text, len);
		/* errno's text calls a function. */
		const char *body = word && strcmp(word, "errno") != 0 ?
					   hashmap__get_string(macros, word) :
					   NULL;

		out->failed |= !word;
		if (body && expansion->depth < MAX_MACRO_DEPTH && !expansion__has(expansion, body))
			expand(&(struct expansion){ body, expansion, expansion->depth + 1 }, macros,
			       out);
		else
			strbuf__add(out, text, len);
		text += len;
	}
}

struct error *names__expand_macros(struct names *names, const char *text, const char **ret)
{
	const struct place *place = names->lookup->place;
	SCOPED(hashmap) struct hashmap macros = {};
	SCOPED(arena) struct arena scratch = {};
	SCOPED(strbuf) struct strbuf out = {};

	*ret = NULL;
	if (place->instance)
		TRY(instance__macros(place->instance, place->file, place->line, &macros, &scratch));
	expand(&(struct expansion){ .body = text }, &macros, &out);
	if (out.len > SPEC_MAX_LEN)
		return error__new(ERR_LIMIT, "the macros in '%s' expand to more than %d bytes",
				  text, SPEC_MAX_LEN);
	if (strcmp(strbuf__text(&out), text) != 0)
		TRY_ALLOC(*ret = strbuf__save(&out, names->env.arena));
	return NULL;
}
