/*
 * Qualified names. A DIE may leave its name to others: an inlined copy to its abstract origin, that
 * to a declaration in a class, the class to a type unit. LTO and dwz put these in other units.
 */
#include "dso/symbols/demangle.h"
#include "dwarf/index/match.h"
#include "dwarf/index/scan/internal.h"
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
	struct open_unit *opened;
	struct scan_unit *unit;

	if (bytes__hold(worker->unit.raw.data, die)) {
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
	const uint8_t *die;
	struct scanned_name name;
	const uint8_t *scope; /* the DIE around the last of the chain, or NULL */
};

static void scanned_name__learn(struct scanned_name *name, const struct encoding *encoding,
				const struct raw_die *die)
{
	name->text = name->text ?: encoding__string(encoding, die->name);
	name->mangled = name->mangled ?: encoding__string(encoding, die->linkage_name);
	if (die->abbrev->action == ACTION_DEFINITION && !name->variant)
		name->variant = die->byte_size.number << 32 ^ die->decl_line.number;
}

static void description__finish(struct description *description, const struct open_unit *unit,
				const struct raw_die *last, uint64_t offset)
{
	const struct name_scope *scope = name_scopes__around(&unit->scopes, offset);
	struct scanned_name *name = &description->name;
	unsigned int tag = last->abbrev->tag;

	description->scope = scope ? unit->raw.data.data + scope->offset : NULL;
	if (unit->raw.is_go)
		name->kind = NAME_DOTTED;
	/* rustc puts the methods of a trait in a namespace such as "{impl#0}". */
	if (tag == DW_TAG_namespace &&
	    (!name->text || last->export_symbols.form || *name->text == '{'))
		name->kind = NAME_TRANSPARENT;
	/* Thunks, and the functions that run constructors, have only a mangled name. */
	name->text = name->text ?: name->mangled;
	if (!name->text && tag != DW_TAG_subprogram && tag != DW_TAG_inlined_subroutine)
		name->text = tag == DW_TAG_namespace ? ANONYMOUS_NAMESPACE : UNNAMED_TYPE;
}

static struct error *scan_worker__describe(struct scan_worker *worker,
					   struct description *description)
{
	const uint8_t *at = description->die;

	for (int hops = 0; at && hops < MAX_REFERENCES; hops++) {
		const struct open_unit *unit;
		struct raw_die die;
		uint64_t offset;

		TRY(scan_worker__unit_at(worker, at, &unit));
		offset = at - unit->raw.data.data;
		if (offset < unit->raw.place.root || !raw_unit__read_die(&unit->raw, offset, &die))
			break;
		scanned_name__learn(&description->name, &unit->raw.encoding, &die);
		if (die.name.form && !description->name.text)
			break;
		at = die.origin.form == DW_FORM_ref_sig8 ?
			     hashmap__get(&worker->scan->signatures, die.origin.number) :
			     raw_unit__follow(&unit->raw, die.origin);
		/* libdw reads only one of the type sections of a .dwo, so a stub may have to do. */
		if (!die.origin.form || (!at && die.origin.form == DW_FORM_ref_sig8)) {
			description__finish(description, unit, &die, offset);
			return NULL;
		}
	}
	return bad_reference();
}

static struct name_memo *scan_worker__memo(const struct scan_worker *worker, const void *key)
{
	return &worker->memos[((uintptr_t)key * 0x9e3779b97f4a7c15ULL >> 40) &
			      (worker->nr_memos - 1)];
}

/* Only its mangled name says of which type a function in a Rust "{impl#0}" is a method. */
static struct error *scan_worker__add_owner(struct scan_worker *worker, struct scanned_name *method)
{
	struct scanned_name owner = { .parent = method->parent };
	SCOPED(strbuf) struct strbuf type = {};

	if (!method->mangled || !demangle_rust_owner(method->mangled, &type))
		return NULL;
	TRY_ALLOC(owner.text = strbuf__save(&type, &worker->texts));
	return name_set__request(&worker->names, owner, &method->parent);
}

/* Replaces @known, which is of the scope around @part, with what is known of @part. */
static struct error *scan_worker__add_part(struct scan_worker *worker, struct description *part,
					   struct name_memo *known)
{
	struct scanned_name *name = &part->name;

	name->parent = known->ticket;
	if (known->is_rust_impl)
		TRY(scan_worker__add_owner(worker, name));
	*known = (struct name_memo){
		.key = part->die,
		.is_rust_impl = name->kind == NAME_TRANSPARENT && starts_with(name->text, "{impl#"),
	};
	if (name->text)
		TRY(name_set__request(&worker->names, *name, &known->ticket));
	*scan_worker__memo(worker, part->die) = *known;
	return NULL;
}

struct error *scan_worker__name(struct scan_worker *worker, const uint8_t *die, uint32_t *ret)
{
	struct description parts[MAX_NAME_PARTS];
	struct name_memo known = {};
	size_t nr_parts = 0;

	if (!die)
		return bad_reference();
	/* Go outward to the first scope whose name is known, then come back naming each. */
	for (; die && scan_worker__memo(worker, die)->key != die; die = parts[nr_parts++].scope) {
		if (nr_parts == MAX_NAME_PARTS)
			return bad_reference();
		parts[nr_parts] = (struct description){ .die = die };
		TRY(scan_worker__describe(worker, &parts[nr_parts]));
	}
	if (die)
		known = *scan_worker__memo(worker, die);
	while (nr_parts--)
		TRY(scan_worker__add_part(worker, &parts[nr_parts], &known));
	*ret = known.ticket;
	return NULL;
}

struct error *scan_worker__file_name(struct scan_worker *worker, const char *path, uint32_t *ret)
{
	struct name_memo *memo = scan_worker__memo(worker, path);

	if (memo->key != path) {
		TRY(name_set__request(&worker->names,
				      (struct scanned_name){ .text = path__base(path) }, ret));
		*memo = (struct name_memo){ .key = path, .ticket = *ret };
	}
	*ret = memo->ticket;
	return NULL;
}
