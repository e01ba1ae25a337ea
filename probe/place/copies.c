#include "probe/place/copies.h"

#include "dwarf/index/index.h"
#include "flow/callee.h"
#include "flow/ifunc.h"
#include "lib/path.h"
#include "probe/place/entries.h"

struct search {
	struct image *image;
	const char *function;
	const struct unit_set *units; /* or NULL */
	struct symbol_list symbols;
	struct hashmap entries;	  /* the bodies that are accounted for */
	struct hashmap resolvers; /* of the indirect functions among the symbols */
	struct found_copies *list;
};

static void search__cleanup(struct search *search)
{
	vec__cleanup(&search->symbols);
	hashmap__cleanup(&search->entries);
	hashmap__cleanup(&search->resolvers);
}

static struct error *search__note_resolvers(struct search *search)
{
	vec__for_each(symbol, &search->symbols) {
		if (symbol->kind == SYMBOL_IFUNC)
			TRY(hashmap__set(&search->resolvers, symbol->addr.v, search));
	}
	return NULL;
}

/* lld takes the address from the DWARF of a function that it folds, but not from its symbol. */
static struct error *search__add_linkage_name(struct search *search, Dwarf_Die *function)
{
	const char *name = die_linkage_name(function);

	return name ? dso__symbols_named(search->image->dso, name, &search->symbols) : NULL;
}

static struct error *search__add_described(struct search *search, struct function_copy *found)
{
	struct copy copy = { .is_described = true };
	struct body *known;

	TRY(image__body_of(search->image, &found->body, &copy.body));
	TRY(instance__find(copy.body->instance, &found->die, &copy.instance));
	copy.name = copy.instance->name;
	copy.start = copy.instance->entry;
	if (body__is_live(copy.body)) {
		/* Linkers point the DWARF of a dropped duplicate at the code that they kept. */
		known = hashmap__get(&search->entries, copy.body->entry.v);
		if ((known && known != copy.body) ||
		    hashmap__get(&search->resolvers, copy.body->entry.v))
			return NULL;
		TRY(hashmap__set(&search->entries, copy.body->entry.v, copy.body));
	} else if (!copy.instance->caller) {
		TRY(search__add_linkage_name(search, &found->die));
	}
	TRY(instance__continues_call(copy.body, copy.instance, &copy.continues_call));
	return vec__push(search->list, copy);
}

static struct error *search__add_address(struct search *search, const char *name,
					 struct elf_addr addr, struct hashmap *starts)
{
	struct copy copy = { .name = name, .start = addr };
	bool is_piece = cold_part__stem(name) || symbol_continues_call(name);

	if (hashmap__get(starts, addr.v))
		return NULL;
	TRY(image__body_at(search->image, addr, &copy.body));
	TRY(hashmap__set(starts, addr.v, copy.body));
	copy.instance = copy.body->instance;
	copy.continues_call = is_piece && !strchr(search->function, '.');
	return vec__push(search->list, copy);
}

/* Aliases, other versions, the bodies behind an IFUNC, and code that has no DWARF. */
static struct error *search__add_symbols(struct search *search)
{
	SCOPED(hashmap) struct hashmap starts = {};

	vec__for_each(copy, search->list) {
		if (!copy->instance->caller)
			TRY(hashmap__set(&starts, copy->start.v, copy->body));
	}
	vec__for_each(symbol, &search->symbols) {
		SCOPED(vec) struct addr_list targets = {};

		if (symbol->kind == SYMBOL_FUNCTION &&
		    (!search->units ||
		     unit_set__may_have_code_at(search->units, search->image->debuginfo,
						symbol->addr)))
			TRY(vec__push(&targets, symbol->addr));
		if (symbol->kind == SYMBOL_IFUNC) {
			TRY(code__ifunc_targets(search->image->dso, symbol->addr, &targets));
			if (!targets.len && strcmp(symbol->name, search->function) == 0)
				return error__new(
					ERR_REFUSED,
					"%s is an indirect function, and its resolver does not show which code it chooses",
					symbol->name);
		}
		vec__for_each(target, &targets)
			TRY(search__add_address(search, symbol->name, *target, &starts));
	}
	return NULL;
}

static struct error *search__find_symbols(struct search *search, bool has_described)
{
	static const char *const clones[] = { "isra", "constprop", "lto_priv", "llvm" };
	struct dso *dso = search->image->dso;
	bool is_glob = strpbrk(search->function, "*?[");

	if (is_glob)
		TRY(dso__functions_matching(dso, search->function, &search->symbols));
	else
		TRY(dso__symbols_named(dso, search->function, &search->symbols));
	if (has_described && !is_glob)
		return NULL;
	array__for_each(clone, clones, is_glob ? 0 : ARRAY_SIZE(clones)) {
		SCOPED(strbuf) struct strbuf glob = {};

		strbuf__printf(&glob, "%s.%s.*", search->function, *clone);
		TRY(strbuf__check(&glob));
		TRY(dso__functions_matching(dso, glob.text, &search->symbols));
	}
	if (dso__kind(dso) == DSO_USER && (is_glob || !search->symbols.len))
		TRY(index__find_mangled_symbols(dso, search->function, &search->symbols));
	return NULL;
}

static struct error *search__not_found(const struct search *search)
{
	struct suggestions suggestions = { .wanted = search->function };
	SCOPED(vec) struct symbol_list symbols = {};
	struct image *image = search->image;
	struct error *err;
	bool is_imported;

	TRY(dso__imports(image->dso, search->function, &is_imported));
	if (is_imported && dso__kind(image->dso) == DSO_USER)
		return error__hint(
			error__new(ERR_NOT_FOUND, "no function '%s' in %s, which only calls it",
				   search->function, dso__name(image->dso)),
			"give the library that defines it, as in -x libc, or a running process with -p");
	if (image->debuginfo)
		TRY(index__suggest_functions(image->debuginfo, &suggestions));
	TRY(dso__functions_matching(image->dso, "*", &symbols));
	vec__for_each(symbol, &symbols)
		suggestions__offer(&suggestions, symbol->name);
	err = error__new(ERR_NOT_FOUND, "no function '%s' in %s", search->function,
			 dso__name(image->dso));
	if (search->symbols.len)
		return error__hint(err, "that name is %s",
				   search->symbols.items->kind == SYMBOL_UNDEFINED ?
					   "defined in another binary" :
					   "a variable's");
	err = suggestions__hint(&suggestions, err);
	if (image->debuginfo)
		return err;
	err = error__hint(err, "inlined functions can only be found with DWARF: %s",
			  image->no_dwarf->message);
	return image->no_dwarf->hint ? error__hint(err, "%s", image->no_dwarf->hint) : err;
}

static struct error *found_copies__keep_file(struct found_copies *list, const char *function,
					     const char *file, bool is_narrowed)
{
	const char *elsewhere = NULL;
	struct error *err;
	size_t kept = 0;

	vec__for_each(copy, list) {
		const struct instance *instance = copy->instance;

		if (!instance || !instance->decl_file)
			continue;
		if (unit__file_matches(instance->unit, instance->decl_file, file))
			list->items[kept++] = *copy;
		else
			elsewhere = instance->decl_file;
	}
	list->len = kept;
	if (kept)
		return NULL;
	err = error__new(ERR_NOT_FOUND, "no function '%s' is defined in %s", function, file);
	if (is_narrowed)
		return err;
	return error__hint(
		err, "it is defined in %s; to choose its copies by their caller, use --in CALLER",
		elsewhere ?: "code without DWARF");
}

/*
 * gcc gives a static function no mangled name in the DWARF, so its symbol leads only to its body.
 */
static struct error *search__add_kin(struct search *search, const struct instance *function,
				     size_t nr_known)
{
	SCOPED(vec) struct copy_list namesakes = {};

	TRY(index__find_functions(search->image->debuginfo, function->name, &namesakes));
	vec__for_each(found, &namesakes) {
		Dwarf_Die origin = die_origin(&found->die);
		bool is_new = die_equal(&origin, &function->origin);

		array__for_each(copy, search->list->items, nr_known)
			is_new &= !copy->instance ||
				  !die_equal(&copy->instance->scope.die, &found->die);
		if (is_new)
			TRY(search__add_described(search, found));
	}
	return NULL;
}

static struct error *search__run(struct search *search, const char *function)
{
	SCOPED(vec) struct copy_list described = {};

	search->function = function;
	if (search->image->debuginfo)
		TRY(index__find_functions_in(search->image->debuginfo, function, search->units,
					     &described));
	TRY(search__find_symbols(search, described.len));
	TRY(search__note_resolvers(search));
	vec__for_each(found, &described)
		TRY(search__add_described(search, found));
	TRY(search__add_symbols(search));
	if (described.len || strchr(function, '.') || !search->symbols.len ||
	    !starts_with(search->symbols.items->name, "_Z"))
		return NULL;
	for (size_t i = 0, count = search->list->len; i < count; i++) {
		if (search->list->items[i].instance)
			TRY(search__add_kin(search, search->list->items[i].instance,
					    search->list->len));
	}
	return NULL;
}

/* Prose has "f()" for any function, and Rust source has "crate::f" and "f::<T>". */
static void respell(const char *name, struct strbuf *out)
{
	const char *end = name + strlen(name);

	if (ends_with(name, "()") && !ends_with(name, "operator()"))
		end -= strlen("()");
	if (starts_with(name, "crate::"))
		name += strlen("crate::");
	for (; name < end; name++) {
		name += starts_with(name, "::<") ? strlen("::") : 0;
		strbuf__putc(out, *name);
	}
}

struct error *copies__find(struct image *image, const char *function, const char *file,
			   struct found_copies *list)
{
	SCOPED(search)
	struct search search = { .image = image, .list = list };
	SCOPED(unit_set) struct unit_set units = {};
	SCOPED(strbuf) struct strbuf plain = {};

	if (file)
		TRY(image__need_dwarf(image, "choosing a function by its file"));
	/* A glob may match most of the program. */
	if (file && strpbrk(function, "*?[")) {
		SCOPED(vec) struct unit_list with_file = {};

		TRY(index__find_units(image->debuginfo, file, &with_file));
		TRY(unit_set__init(&units, image->debuginfo, &with_file));
		search.units = &units;
	}
	TRY(search__run(&search, function));
	if (!list->len)
		respell(function, &plain);
	if (plain.len && plain.len < strlen(function))
		TRY(strbuf__check(&plain) ?: search__run(&search, plain.text));
	if (!list->len && !units.is_narrow)
		return search__not_found(&search);
	return file ? found_copies__keep_file(list, function, file, units.is_narrow) : NULL;
}

struct error *copies__find_in(struct image *image, const char *function,
			      const struct unit_set *units, struct found_copies *list)
{
	SCOPED(search) struct search search = { .image = image, .units = units, .list = list };

	return search__run(&search, function);
}

bool found_copies__is_first_of_source(const struct found_copies *list, const struct copy *copy)
{
	if (!copy->instance || !copy->instance->decl_file)
		return false;
	for (const struct copy *earlier = copy; earlier-- > list->items;) {
		if (earlier->instance && instance__same_source(earlier->instance, copy->instance))
			return false;
	}
	return true;
}
