/*
 * Qualified names. A DIE may leave its name to others: an inlined copy to its abstract origin, that
 * to a declaration in a class, the class to a type unit. LTO and dwz put these in other units.
 */
#include "dso/demangle.h"
#include "dwarf/index-match.h"
#include "dwarf/scan-internal.h"
#include "lib/path.h"

#define MAX_REFERENCES 16

static struct error *bad_reference(void)
{
	return error__new(ERR_CORRUPT, "it has a bad reference");
}

/* dwz gives thousands of small units one large table, so these are compiled once. */
static struct error *scan_worker__shared_abbrevs(struct scan_worker *worker,
						 const struct raw_unit *unit,
						 struct abbrev_table **ret)
{
	uint64_t identity[] = { unit->place.file, unit->abbrev_offset,
				encoding__layout(&unit->encoding) };
	uint64_t key = hash_bytes(identity, sizeof(identity));
	SCOPED(heap) struct abbrev_table *added = NULL;

	*ret = hashmap__get(&worker->shared_abbrevs, key);
	if (!*ret) {
		TRY_ALLOC(added = calloc(1, sizeof(*added)));
		TRY(hashmap__set(&worker->shared_abbrevs, key, added));
		*ret = TAKE(added);
	}
	return raw_unit__compile(unit, worker->scan->part, *ret);
}

static struct error *scan_worker__fill(struct scan_worker *worker, struct open_unit *unit)
{
	struct abbrev_table *abbrevs;
	struct raw_die root;

	TRY(scan_worker__shared_abbrevs(worker, &unit->raw, &abbrevs));
	if (!raw_unit__read_root(&unit->raw, abbrevs, &root))
		return bad_reference();
	return unit->raw.has_scopes ? raw_unit__walk(&unit->raw, &unit->scopes, &worker->unused) :
				      NULL;
}

void open_unit__delete(struct open_unit *unit)
{
	if (unit)
		vec__cleanup(&unit->scopes);
	free(unit);
}
DEFINE_SCOPED(open_unit)

static struct error *scan_worker__unit_at(struct scan_worker *worker, const uint8_t *die,
					  const struct open_unit **ret)
{
	SCOPED(open_unit) struct open_unit *fresh = NULL;
	struct bytes own = worker->unit.raw.data;
	struct open_unit *opened;
	struct scan_unit *unit;

	if ((uintptr_t)die - (uintptr_t)own.data < own.size) {
		*ret = &worker->unit;
		return NULL;
	}
	unit = scan__unit_at(worker->scan, die);
	if (!unit)
		return bad_reference();
	opened = atomic_load(&unit->opened);
	if (!opened) {
		TRY_ALLOC(fresh = calloc(1, sizeof(*fresh)));
		fresh->raw = unit->raw;
		TRY(scan_worker__fill(worker, fresh));
		/* If another worker was quicker, this takes its result. */
		if (atomic_compare_exchange_strong(&unit->opened, &opened, fresh))
			opened = TAKE(fresh);
	}
	*ret = opened;
	return NULL;
}

/* What a chain of references says of one DIE. */
struct description {
	const char *text, *mangled;
	struct index_name name;
	const uint8_t *scope; /* the DIE around the last of the chain, or NULL */
};

static uint64_t raw_die__variant(const struct raw_die *die, const struct raw_unit *unit)
{
	uint64_t shape[] = { die->byte_size.number, die->decl_line.number };
	const char *mangled;

	if (die->abbrev->action == ACTION_DEFINITION)
		return hash_bytes(shape, sizeof(shape));
	mangled = encoding__string(&unit->encoding, die->linkage_name);
	return mangled ? mangled_name_variant(mangled) : 0;
}

static void description__finish(struct description *description, const struct open_unit *unit,
				const struct raw_die *last, uint64_t offset)
{
	const struct name_scope *scope = name_scopes__around(&unit->scopes, offset);
	bool is_namespace = last->abbrev->tag == DW_TAG_namespace;

	description->scope = scope ? unit->raw.data.data + scope->offset : NULL;
	if (unit->raw.is_go)
		description->name.kind = NAME_DOTTED;
	/* rustc puts the methods of a trait in a namespace such as "{impl#0}". */
	if (is_namespace &&
	    (!description->text || last->export_symbols.form || *description->text == '{'))
		description->name.kind = NAME_TRANSPARENT;
	if (!description->text && last->abbrev->tag != DW_TAG_subprogram &&
	    last->abbrev->tag != DW_TAG_inlined_subroutine)
		description->text = is_namespace ? ANONYMOUS_NAMESPACE : UNNAMED_TYPE;
}

static struct error *scan_worker__describe(struct scan_worker *worker, const uint8_t *at,
					   struct description *description)
{
	for (int hops = 0; at && hops < MAX_REFERENCES; hops++) {
		const struct open_unit *unit;
		const struct encoding *encoding;
		struct raw_die die;
		uint64_t offset;

		TRY(scan_worker__unit_at(worker, at, &unit));
		encoding = &unit->raw.encoding;
		offset = at - unit->raw.data.data;
		if (offset < unit->raw.place.root || !raw_unit__read_die(&unit->raw, offset, &die))
			break;
		description->text = description->text ?: encoding__string(encoding, die.name);
		if (die.name.form && !description->text)
			break;
		description->mangled =
			description->mangled ?: encoding__string(encoding, die.linkage_name);
		description->name.variant =
			description->name.variant ?: raw_die__variant(&die, &unit->raw);
		at = die.origin.form == DW_FORM_ref_sig8 ?
			     hashmap__get(&worker->scan->signatures, die.origin.number) :
			     raw_unit__follow(&unit->raw, die.origin);
		/* libdw reads only one of the type sections of a .dwo, so a stub may have to do. */
		if (!die.origin.form || (!at && die.origin.form == DW_FORM_ref_sig8)) {
			/* Thunks, and the functions that run constructors, have only a mangled
			 * name. */
			description->text = description->text ?: description->mangled;
			description__finish(description, unit, &die, offset);
			return NULL;
		}
	}
	return bad_reference();
}

static struct name_memo *scan_worker__memo(const struct scan_worker *worker, const void *key)
{
	return &worker->memos[(uintptr_t)key * 0x9e3779b97f4a7c15ULL >> (64 - MEMO_BITS)];
}

/* Only its mangled name says of which type a function in a Rust "{impl#0}" is a method. */
static struct error *scan_worker__add_owner(struct scan_worker *worker, struct description *method)
{
	struct name_set *set = &worker->names;
	struct index_name owner = { .parent = method->name.parent };
	SCOPED(strbuf) struct strbuf type = {};

	if (!method->mangled || owner.parent == NO_NAME ||
	    !starts_with(set->strings.text + set->names.items[owner.parent].text, "{impl#") ||
	    !demangle_rust_owner(method->mangled, &type))
		return NULL;
	return name_set__add(set, owner, type.text, &method->name.parent);
}

struct error *scan_worker__name(struct scan_worker *worker, const uint8_t *die, uint32_t *ret)
{
	struct {
		const uint8_t *die;
		struct description description;
	} parts[MAX_NAME_PARTS];
	uint32_t name = NO_NAME;
	size_t nr_parts = 0;

	if (!die)
		return bad_reference();
	/* Go outward to the first scope whose name is known, then come back naming each. */
	for (; die; die = parts[nr_parts++].description.scope) {
		const struct name_memo *memo = scan_worker__memo(worker, die);

		if (memo->key == die) {
			name = memo->name;
			break;
		}
		if (nr_parts == MAX_NAME_PARTS)
			return bad_reference();
		parts[nr_parts].die = die;
		parts[nr_parts].description = (struct description){};
		TRY(scan_worker__describe(worker, die, &parts[nr_parts].description));
	}
	while (nr_parts--) {
		struct description *part = &parts[nr_parts].description;

		part->name.parent = name;
		name = NO_NAME;
		TRY(scan_worker__add_owner(worker, part));
		if (part->text && *part->text)
			TRY(name_set__add(&worker->names, part->name, part->text, &name));
		*scan_worker__memo(worker, parts[nr_parts].die) =
			(struct name_memo){ parts[nr_parts].die, name };
	}
	*ret = name;
	return NULL;
}

struct error *scan_worker__file_name(struct scan_worker *worker, const char *path, uint32_t *ret)
{
	struct name_memo *memo = scan_worker__memo(worker, path);

	if (memo->key != path) {
		TRY(name_set__add(&worker->names, (struct index_name){}, path__base(path), ret));
		*memo = (struct name_memo){ path, *ret };
	}
	*ret = memo->name;
	return NULL;
}
