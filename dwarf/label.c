#include "dwarf/label.h"

static struct label label__read(Dwarf_Die *die)
{
	struct label label = { die_name(die), die_number(die, DW_AT_decl_line, 0), {} };

	dwarf_lowpc(die, &label.addr.v);
	return label;
}

static enum die_step match_label(Dwarf_Die *die, void *name)
{
	switch (dwarf_tag(die)) {
	case DW_TAG_label:
		return die_is_named(die, name) ? DIE_MATCH : DIE_SKIP;
	case DW_TAG_lexical_block:
		return DIE_ENTER;
	default:
		return DIE_SKIP;
	}
}

struct error *die_find_label(Dwarf_Die *function, const char *name, struct label *ret, bool *found)
{
	Dwarf_Die die;

	TRY(die_find_child(function, match_label, (void *)name, &die, found));
	if (*found)
		*ret = label__read(&die);
	return NULL;
}

struct collection {
	struct label_list *list;
	struct error *err;
};

static enum die_step collect_label(Dwarf_Die *die, void *data)
{
	struct collection *collection = data;

	if (dwarf_tag(die) != DW_TAG_label)
		return dwarf_tag(die) == DW_TAG_lexical_block ? DIE_ENTER : DIE_SKIP;
	collection->err = vec__push(collection->list, label__read(die));
	return collection->err ? DIE_MATCH : DIE_SKIP;
}

struct error *die_list_labels(Dwarf_Die *function, struct label_list *list)
{
	struct collection collection = { .list = list };

	return die_find_child(function, collect_label, &collection, NULL, NULL) ?: collection.err;
}
