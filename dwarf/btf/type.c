#include "dwarf/btf/type.h"

#include "lib/reader.h"
#include "lib/strbuf.h"

#define MAX_DERIVATIONS 32
#define POINTER_SIZE 8

struct btf_backed_type {
	struct type type;
	const struct btf_type *entry; /* without typedefs and qualifiers */
};

static struct error *damaged(uint32_t id)
{
	return error__new(ERR_CORRUPT, "BTF type %u is damaged", id);
}

static const char *name_at(const struct btf *btf, uint32_t offset)
{
	return btf__name_by_offset(btf, offset) ?: "";
}

static const char *keyword_of(const struct btf_type *entry)
{
	switch (btf_kind(entry)) {
	case BTF_KIND_STRUCT:
		return "struct ";
	case BTF_KIND_UNION:
		return "union ";
	case BTF_KIND_FWD:
		return btf_kflag(entry) ? "union " : "struct ";
	case BTF_KIND_ENUM:
	case BTF_KIND_ENUM64:
		return "enum ";
	case BTF_KIND_CONST:
		return "const ";
	case BTF_KIND_VOLATILE:
		return "volatile ";
	default:
		return "";
	}
}

/* Moves what @entry derives into the words before the base type, or around the declarator. */
static uint32_t spell_derived(const struct btf *btf, const struct btf_type *entry,
			      const char *declarator, struct strbuf *longer, struct strbuf *out)
{
	bool needs_brackets = *declarator == '*';
	const struct btf_type *inner = btf__type_by_id(btf, entry->type);

	if (btf_is_ptr(entry))
		strbuf__printf(longer, "*%s", declarator);
	else if (btf_is_array(entry))
		strbuf__printf(longer, needs_brackets ? "(%s)[%.0u]" : "%s[%.0u]", declarator,
			       btf_array(entry)->nelems);
	else if (btf_is_func_proto(entry))
		strbuf__printf(longer, needs_brackets ? "(%s)()" : "%s()", declarator);
	else if (inner && btf_is_ptr(inner))
		strbuf__printf(longer, "%s%s", keyword_of(entry), declarator);
	else
		strbuf__puts(longer, declarator);
	if (btf_is_mod(entry) && !(inner && btf_is_ptr(inner)) &&
	    !strstr(strbuf__text(out), keyword_of(entry)))
		strbuf__puts(out, keyword_of(entry));
	return btf_is_array(entry) ? btf_array(entry)->type : entry->type;
}

static struct error *spell(struct btf_types *types, uint32_t id, const char **ret)
{
	SCOPED(strbuf) struct strbuf out = {}, declarator = {};
	const struct btf_type *entry = btf__type_by_id(types->btf, id);

	for (int depth = 0; entry && depth < MAX_DERIVATIONS; depth++) {
		struct strbuf longer = {};

		if (!btf_is_ptr(entry) && !btf_is_array(entry) && !btf_is_func_proto(entry) &&
		    !btf_is_mod(entry))
			break;
		id = spell_derived(types->btf, entry, strbuf__text(&declarator), &longer, &out);
		entry = btf__type_by_id(types->btf, id);
		strbuf__cleanup(&declarator);
		declarator = longer;
	}
	if (!id || !entry)
		strbuf__puts(&out, "void");
	else
		strbuf__printf(&out, "%s%s", keyword_of(entry),
			       entry->name_off ? name_at(types->btf, entry->name_off) : "{...}");
	if (declarator.len && declarator.text[0] != '[')
		strbuf__putc(&out, ' ');
	if (declarator.len)
		strbuf__add(&out, declarator.text,
			    declarator.len - (declarator.text[declarator.len - 1] == ' '));
	TRY_ALLOC(*ret = strbuf__save(&out, &types->arena));
	return NULL;
}

static const struct btf_type *strip(const struct btf *btf, uint32_t *id)
{
	const struct btf_type *entry = btf__type_by_id(btf, *id);

	for (int depth = 0; entry && (btf_is_mod(entry) || btf_is_typedef(entry)); depth++) {
		*id = entry->type;
		entry = depth < MAX_DERIVATIONS ? btf__type_by_id(btf, *id) : NULL;
	}
	return entry;
}

static void describe_int(const struct btf *btf, const struct btf_type *entry, struct type *type)
{
	type->kind = btf_int_encoding(entry) & BTF_INT_BOOL ? TYPE_BOOL : TYPE_INT;
	type->is_signed = btf_int_encoding(entry) & BTF_INT_SIGNED;
	/* pahole does not set BTF_INT_CHAR. */
	type->is_char = entry->size == 1 && strstr(name_at(btf, entry->name_off), "char");
	type->is_byte = type->is_char && strstr(name_at(btf, entry->name_off), "signed");
}

static bool describe(const struct btf *btf, const struct btf_type *entry, struct type *type)
{
	switch (btf_kind(entry)) {
	case BTF_KIND_UNKN:
		type->kind = TYPE_VOID;
		return true;
	case BTF_KIND_INT:
		describe_int(btf, entry, type);
		return true;
	case BTF_KIND_FLOAT:
		type->kind = TYPE_FLOAT;
		return true;
	case BTF_KIND_ENUM:
	case BTF_KIND_ENUM64:
		type->kind = TYPE_ENUM;
		type->is_signed = btf_kflag(entry);
		return true;
	case BTF_KIND_PTR:
		type->kind = TYPE_POINTER;
		type->size = POINTER_SIZE;
		return true;
	case BTF_KIND_ARRAY:
		type->kind = TYPE_ARRAY;
		return true;
	case BTF_KIND_STRUCT:
	case BTF_KIND_UNION:
	case BTF_KIND_FWD:
		type->kind = TYPE_RECORD;
		type->is_union = *keyword_of(entry) == 'u';
		return true;
	case BTF_KIND_FUNC_PROTO:
		type->kind = TYPE_FUNCTION;
		return true;
	default:
		return false;
	}
}

struct error *btf_types__get(struct btf_types *types, uint32_t id, struct type **ret)
{
	struct btf_backed_type *backed = hashmap__get(&types->by_id, id);
	uint32_t plain = id;
	int64_t size;

	if (!backed) {
		TRY_ALLOC(backed = arena__new(&types->arena, struct btf_backed_type));
		backed->entry = strip(types->btf, &plain);
		if (!backed->entry || !describe(types->btf, backed->entry, &backed->type))
			return damaged(id);

		size = backed->type.size ? POINTER_SIZE : btf__resolve_size(types->btf, plain);
		backed->type.size = MAX(size, 0);
		backed->type.source = &types->source;
		TRY(spell(types, id, &backed->type.name));
		TRY(hashmap__set(&types->by_id, id, backed));
	}
	*ret = &backed->type;
	return NULL;
}

static struct error *fill_members(struct btf_types *types, const struct btf_type *entry,
				  struct type *type)
{
	TRY_ALLOC(type->members = arena__array(&types->arena, struct type_member, btf_vlen(entry)));
	for (unsigned int i = 0; i < btf_vlen(entry); i++) {
		const struct btf_member *source = &btf_members(entry)[i];
		struct type_member *member = &type->members[i];
		const struct btf_type *base;

		TRY(btf_types__get(types, source->type, &member->type));
		member->name = source->name_off ? name_at(types->btf, source->name_off) : NULL;
		member->bit_offset = btf_member_bit_offset(entry, i);
		member->bit_size = btf_member_bitfield_size(entry, i);
		/* The older encoding puts a bitfield's width in a type of its own. */
		base = container_of(member->type, struct btf_backed_type, type)->entry;
		if (!btf_kflag(entry) && btf_is_int(base) && btf_int_bits(base) != 8 * base->size) {
			member->bit_offset += btf_int_offset(base);
			member->bit_size = btf_int_bits(base);
		}
	}
	type->nr_members = btf_vlen(entry);
	return NULL;
}

static struct error *fill_enumerators(struct btf_types *types, const struct btf_type *entry,
				      struct type *type)
{
	TRY_ALLOC(type->enumerators =
			  arena__array(&types->arena, struct enumerator, btf_vlen(entry)));
	for (unsigned int i = 0; i < btf_vlen(entry); i++) {
		struct enumerator *out = &type->enumerators[i];

		if (btf_is_enum64(entry)) {
			out->name = name_at(types->btf, btf_enum64(entry)[i].name_off);
			out->value = btf_enum64_value(&btf_enum64(entry)[i]);
		} else {
			out->name = name_at(types->btf, btf_enum(entry)[i].name_off);
			out->value = (uint32_t)btf_enum(entry)[i].val;
			out->value = type->is_signed ? (uint64_t)sign_extend(out->value, 32) :
						       out->value;
		}
	}
	type->nr_enumerators = btf_vlen(entry);
	return NULL;
}

static struct error *btf_types__fill(struct type_source *source, struct type *type)
{
	struct btf_types *types = container_of(source, struct btf_types, source);
	const struct btf_type *entry = container_of(type, struct btf_backed_type, type)->entry;

	type->is_opaque = btf_is_fwd(entry);
	if (btf_is_ptr(entry))
		return btf_types__get(types, entry->type, &type->target);
	if (btf_is_array(entry)) {
		type->count = btf_array(entry)->nelems;
		return btf_types__get(types, btf_array(entry)->type, &type->target);
	}
	if (btf_is_composite(entry))
		return fill_members(types, entry, type);
	return btf_is_any_enum(entry) ? fill_enumerators(types, entry, type) : NULL;
}

void btf_types__init(struct btf_types *types, const struct btf *btf)
{
	*types = (struct btf_types){ .source.fill = btf_types__fill, .btf = btf };
}

void btf_types__cleanup(struct btf_types *types)
{
	hashmap__cleanup(&types->by_id);
	arena__cleanup(&types->arena);
}
