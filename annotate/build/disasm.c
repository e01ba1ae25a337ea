/* A copy's instructions: their text, source, targets, and whether each can be probed. */
#include <inttypes.h>

#include "annotate/build/builder.h"
#include "dso/symbols/pointers.h"
#include "flow/callee.h"
#include "lib/graph.h"
#include "lib/path.h"
#include "lib/search.h"
#include "probe/safety/safety.h"

/* How many of the caller's instructions are shown on each side of inlined code. */
#define CONTEXT 2

/* What an offset in a symbol follows in a spec. */
struct spec_name {
	const char *text; /* "" if only an address will do */
	bool has_inlined_copies;
};

struct disassembler {
	struct builder *builder;
	struct annotation_copy *copy;
	const struct code *code;
	struct dso *dso;
	struct node_list shown; /* the numbers of the instructions, in their order */
	size_t first_shown;	/* the one of them that is listed first */
	size_t entry_part;	/* the number of its first instruction */
	struct symbol symbol;	/* of the latest instruction */
	const char *symbol_name;
	const struct spec_name *spec_name;
};

static void disassembler__cleanup(struct disassembler *d)
{
	vec__cleanup(&d->shown);
}

/* An import has no size, but code refers to its members too. */
static struct error *find_import_near(struct dso *dso, struct elf_addr addr, struct symbol *ret)
{
	addr.v = (addr.v + IMPORT_SPACING / 16) / IMPORT_SPACING * IMPORT_SPACING;
	TRY(dso__symbol_at(dso, addr, ret));
	if (ret->kind != SYMBOL_UNDEFINED)
		ret->name = NULL;
	return NULL;
}

/* "f" or "f+28"; NULL if no symbol is there. */
static struct error *name_address(struct builder *builder, struct elf_addr addr, const char **ret)
{
	struct dso *dso = builder->image->dso;
	struct symbol symbol;

	TRY(dso__symbol_at(dso, addr, &symbol));
	if (!symbol.name && dso__kind(dso) == DSO_MODULE && !dso__section_at(dso, addr))
		TRY(find_import_near(dso, addr, &symbol));
	TRY(builder__symbol_name(builder, symbol.name, ret));
	if (*ret && addr.v != symbol.addr.v)
		TRY_ALLOC(*ret = arena__printf(builder->arena, "%s%+" PRId64, *ret,
					       (int64_t)(addr.v - symbol.addr.v)));
	return NULL;
}

/* What the dynamic linker puts in @slot, as "f@plt" or "f@got"; NULL if that has no name. */
static struct error *name_slot(struct builder *builder, struct elf_addr slot, const char *table,
			       const char **ret)
{
	SCOPED(vec) struct symbol_list aliases = {};
	struct dso *dso = builder->image->dso;
	struct pointer pointer;
	const char *name;

	*ret = NULL;
	if (!slot.v || dso__kind(dso) != DSO_USER)
		return NULL;
	TRY(dso__pointer_at(dso, slot, &pointer));
	name = pointer.import;
	if (pointer.resolver.v)
		TRY(dso__symbols_starting_at(dso, pointer.resolver, &aliases));
	vec__for_each(alias, &aliases) {
		if (alias->kind == SYMBOL_IFUNC &&
		    (!name || (alias->is_global && strspn(alias->name, "_") <= strspn(name, "_"))))
			name = alias->name;
	}
	TRY(builder__symbol_name(builder, name, &name));
	if (name)
		TRY_ALLOC(*ret = arena__printf(builder->arena, "%s@%s", name, table));
	return NULL;
}

static struct error *name_stub(struct builder *builder, struct elf_addr addr, const char **ret)
{
	struct elf_addr slot = {};

	if (dso__kind(builder->image->dso) == DSO_USER)
		TRY(dso__plt_slot(builder->image->dso, addr, &slot));
	return name_slot(builder, slot, "plt", ret);
}

static struct error *name_reference(struct builder *builder, struct elf_addr addr, const char **ret)
{
	TRY(name_address(builder, addr, ret));
	if (!*ret)
		TRY(name_slot(builder, addr, "got", ret));
	if (!*ret)
		TRY(name_stub(builder, addr, ret));
	if (!*ret)
		TRY_ALLOC(*ret = arena__printf(builder->arena, "%#" PRIx64, addr.v));
	return NULL;
}

/* The kernel's first retpoline shares its address with the array of them all. */
static struct error *name_thunk(struct dso *dso, struct elf_addr addr, const char *name,
				const char **ret)
{
	SCOPED(vec) struct symbol_list aliases = {};

	*ret = name;
	if (ends_with(name, "_array"))
		TRY(dso__symbols_starting_at(dso, addr, &aliases));
	vec__for_each(alias, &aliases) {
		if (strstr(alias->name, "_thunk_") && !ends_with(alias->name, "_array"))
			*ret = alias->name;
	}
	return NULL;
}

static struct error *disassembler__name_target(struct disassembler *d, struct disasm_line *line)
{
	struct elf_addr target = line->insn.target;
	struct callee *callee;

	if (code__insn_at(d->code, target) && line->insn.flow != FLOW_CALL)
		return name_address(d->builder, target, &line->target_name);
	TRY(callee__at(d->dso, target, &callee));
	if (callee->range.end.v > callee->range.start.v)
		line->callee = callee->kind == CALLEE_UNKNOWN ? target : callee->range.start;
	TRY(name_stub(d->builder, target, &line->target_name));
	if (line->target_name)
		return NULL;
	if (callee->kind == CALLEE_INDIRECT_THUNK)
		return name_thunk(d->dso, target, callee->name, &line->target_name);
	if (callee->name[0] && callee->kind != CALLEE_UNKNOWN)
		return builder__symbol_name(d->builder, callee->name, &line->target_name);
	return name_address(d->builder, target, &line->target_name);
}

static bool insn__has_target(const struct insn *insn)
{
	return insn->flow == FLOW_JUMP || insn->flow == FLOW_BRANCH || insn->flow == FLOW_CALL;
}

static struct error *disassembler__set_text(struct disassembler *d, struct disasm_line *line)
{
	struct insn_text text = { .mnemonic = "(bad)" };
	struct arena *arena = d->builder->arena;
	const char *reference = NULL, *last;
	int kept;

	TRY(dso__read(d->dso, line->insn.addr, line->insn.size, &line->bytes));
	dso__arch(d->dso)->format(line->bytes, line->insn.addr, d->builder->options->syntax, &text);
	TRY_ALLOC(line->mnemonic = arena__strdup(arena, text.mnemonic));
	TRY_ALLOC(line->operands = arena__strdup(arena, text.operands));
	if (insn__has_target(&line->insn))
		TRY(disassembler__name_target(d, line));
	else if (text.reference.v)
		TRY(name_reference(d->builder, text.reference, &reference));
	else if (dso__kind(d->dso) == DSO_KERNEL && text.constant > INT64_MAX)
		TRY(name_address(d->builder, (struct elf_addr){ text.constant }, &reference));
	/* The name of a target takes the place of the last operand. */
	last = strrchr(text.operands, ' ');
	kept = !line->target_name ? INT32_MAX : last ? (int)(last + 1 - text.operands) : 0;
	line->line.text = !text.operands[0] ?
				  line->mnemonic :
				  arena__printf(arena, "%-6s %.*s%s%s%s", text.mnemonic, kept,
						text.operands, line->target_name ?: "",
						reference ? "  # " : "", reference ?: "");
	TRY_ALLOC(line->line.text);
	return NULL;
}

/*
 * In a spec, the name of a symbol also stands for its namesakes and clones. With the offset 0, it
 * stands for its inlined copies too.
 */
static struct error *symbol__names_one_body(const struct symbol *symbol, struct image *image,
					    bool *ret, bool *has_inlined_copies)
{
	SCOPED(vec) struct found_copies copies = {};
	SCOPED(vec) struct symbol_list namesakes = {};
	SCOPED(error) struct error *err = NULL;
	size_t nr_bodies = 0;

	*ret = *has_inlined_copies = false;
	/* Only symbols have such names; looking for their clones would read the whole table. */
	if (cold_part__stem(symbol->name) || strstr(symbol->name, ".isra.") ||
	    strstr(symbol->name, ".constprop.") || strstr(symbol->name, ".part.")) {
		TRY(dso__symbols_named(image->dso, symbol->name, &namesakes));
		*ret = namesakes.len == 1;
		return NULL;
	}
	err = copies__find(image, symbol->name, NULL, &copies);
	if (err)
		return err->kind == ERR_NO_MEMORY ? TAKE(err) : NULL;
	vec__for_each(copy, &copies) {
		if (copy->continues_call || !body__is_live(copy->body))
			continue;
		if (copy->instance && copy->instance->caller)
			*has_inlined_copies = true;
		else
			*ret = ++nr_bodies == 1 && copy->start.v == symbol->addr.v;
	}
	return NULL;
}

static struct error *builder__spec_name(struct builder *builder, const struct symbol *symbol,
					const struct spec_name **ret)
{
	static const struct spec_name none = { .text = "" };
	SCOPED(strbuf) struct strbuf text = {};
	struct spec_name *name;
	bool is_unique;

	*ret = symbol->name ? hashmap__get(&builder->spec_names, symbol->addr.v) : &none;
	if (*ret)
		return NULL;
	TRY_ALLOC(*ret = name = arena__new(builder->arena, struct spec_name));
	TRY(symbol__names_one_body(symbol, builder->image, &is_unique, &name->has_inlined_copies));
	if (is_unique)
		probe_spec__print_function(symbol->name, &text);
	TRY_ALLOC(name->text = strbuf__save(&text, builder->arena));
	return hashmap__set(&builder->spec_names, symbol->addr.v, name);
}

/* That of the unbroken code which holds the instruction of the latest line. */
static struct elf_addr disassembler__part_start(const struct disassembler *d,
						const struct insn *insn)
{
	const struct disasm_line *previous =
		&d->copy->insns[d->copy->nr_insns - 1] - (d->copy->nr_insns > 1);

	for (; insn > d->code->insns && insn != &d->code->insns[d->entry_part] &&
	       insn[-1].addr.v + insn[-1].size == insn->addr.v;
	     insn--) {
		if (previous->insn.addr.v == insn[-1].addr.v && !previous->symbol)
			return (struct elf_addr){ previous->insn.addr.v - previous->symbol_offset };
	}
	return insn->addr;
}

static struct error *disassembler__set_spec(struct disassembler *d, const struct insn *insn,
					    struct disasm_line *line)
{
	struct arena *arena = d->builder->arena;
	bool is_only_entry;

	if (!d->symbol.name || insn->addr.v - d->symbol.addr.v >= d->symbol.size) {
		TRY(dso__symbol_at(d->dso, insn->addr, &d->symbol));
		TRY(builder__symbol_name(d->builder, d->symbol.name, &d->symbol_name));
		TRY(builder__spec_name(d->builder, &d->symbol, &d->spec_name));
	}
	line->symbol = d->symbol_name;
	line->symbol_offset = insn->addr.v -
			      (line->symbol ? d->symbol.addr : disassembler__part_start(d, insn)).v;
	TRY(safety__check(d->code, insn, &line->line.refusal));
	if (line->line.refusal)
		return NULL;
	is_only_entry =
		!d->spec_name->has_inlined_copies && !(line->instance && line->instance->caller);
	TRY_ALLOC(line->line.spec = *d->spec_name->text && (line->symbol_offset || is_only_entry) ?
					    arena__printf(arena, "%s+%" PRIu64, d->spec_name->text,
							  line->symbol_offset) :
					    arena__printf(arena, "%#" PRIx64, insn->addr.v));
	return NULL;
}

static struct error *disassembler__set_source(struct disassembler *d, struct disasm_line *line)
{
	const struct line_row *row;

	if (!line->instance)
		return NULL;
	TRY(builder__frame(d->builder, line->instance, &line->line.frame));
	row = body__row_at(d->copy->body, line->insn.addr);
	if (!row || !row->line)
		return NULL;
	line->line.line = row->line;
	return unit__file(line->instance->unit, row->file, &line->line.file);
}

static struct error *disassembler__add(struct disassembler *d, size_t index)
{
	const struct insn *insn = &d->code->insns[index];
	const struct block *block = code__block_of(d->code, insn);
	struct disasm_line *line = &d->copy->insns[d->copy->nr_insns++];

	*line = (struct disasm_line){
		.line = { .kind = LINE_INSN, .copy = d->copy, .nr_insns = 1 },
		.insn = *insn,
		.starts_block = block->first == index,
		.leaves = block->exit == EXIT_RETURN && insn == block__last(d->code, block),
		.is_padding = block->is_padding,
		.is_context = d->copy->is_inlined &&
			      !scope__contains(&d->copy->instance->scope, insn->addr),
	};
	if (d->copy->instance)
		TRY(instance__at(d->copy->body->instance, insn->addr, &line->instance));
	array__for_each(edge, block->preds, line->starts_block ? block->nr_preds : 0)
		line->nr_jumps_here += edge->kind != EDGE_NEXT;
	TRY(disassembler__set_spec(d, insn, line));
	TRY(disassembler__set_source(d, line));
	return disassembler__set_text(d, line);
}

static struct error *disassembler__show(struct disassembler *d, struct addr_range range)
{
	const struct code *code = d->code;
	size_t first = PARTITION_POINT(i, code->nr_insns, code->insns[i].addr.v < range.start.v);
	size_t end = PARTITION_POINT(i, code->nr_insns, code->insns[i].addr.v < range.end.v);

	for (size_t i = first - MIN(first, CONTEXT);
	     first < end && i < MIN(end + CONTEXT, code->nr_insns); i++)
		TRY(vec__push(&d->shown, i));
	return NULL;
}

static struct error *disassembler__choose(struct disassembler *d)
{
	const struct annotation_copy *copy = d->copy;
	const struct insn *entry = code__insn_at(d->code, copy->entry);

	if (!copy->is_inlined)
		return disassembler__show(d, (struct addr_range){ .end = { UINT64_MAX } });
	array__for_each(range, copy->instance->scope.ranges, copy->instance->scope.nr_ranges)
		TRY(disassembler__show(d, *range));
	/* A copy may have an entry, but no instruction. */
	if (entry)
		TRY(disassembler__show(d,
				       (struct addr_range){ entry->addr, { entry->addr.v + 1 } }));
	vec__sort_unique(&d->shown, compare_nodes);
	return NULL;
}

/* NULL if it is not shown. */
static struct disasm_line *disassembler__line_of(const struct disassembler *d,
						 const struct insn *insn)
{
	size_t number = insn - d->code->insns, count = d->shown.len;
	size_t at = PARTITION_POINT(i, count, d->shown.items[i] < number);

	return at < count && d->shown.items[at] == number ?
		       &d->copy->insns[(at + count - d->first_shown) % count] :
		       NULL;
}

/* Compilers put cold parts at lower addresses, but they are read last. */
static size_t code__first_of_entry_part(const struct code *code, struct addr_range symbol)
{
	const struct insn *insn = code__insn_at(code, code->entry) ?: code->insns;

	while (insn > code->insns && insn[-1].addr.v + insn[-1].size == insn->addr.v &&
	       addr_range__contains(symbol, insn[-1].addr))
		insn--;
	return insn - code->insns;
}

static struct error *disassembler__link(struct disassembler *d)
{
	struct annotation_copy *copy = d->copy;
	struct disasm_line **pointers;

	TRY_ALLOC(pointers = arena__array(d->builder->arena, struct disasm_line *, copy->nr_insns));
	array__for_each(line, copy->insns, copy->nr_insns) {
		const struct insn *target = body__insn(copy->body, line->insn.target);

		*pointers = line;
		line->line.insns = pointers++;
		if (target && (line->insn.flow == FLOW_JUMP || line->insn.flow == FLOW_BRANCH))
			line->jump = disassembler__line_of(d, target);
	}
	return NULL;
}

struct error *builder__disassemble(struct builder *builder, struct annotation_copy *copy)
{
	SCOPED(disassembler)
	struct disassembler d = { .builder = builder, .copy = copy, .dso = builder->image->dso };
	struct symbol symbol;

	TRY(body__decode(copy->body));
	TRY(body__read_lines(copy->body));
	d.code = copy->body->code;
	TRY(disassembler__choose(&d));
	TRY_ALLOC(copy->insns = arena__array(builder->arena, struct disasm_line, d.shown.len));
	TRY(dso__symbol_at(d.dso, d.code->entry, &symbol));
	d.entry_part = code__first_of_entry_part(
		d.code, (struct addr_range){ symbol.addr, { symbol.addr.v + symbol.size } });
	d.first_shown = PARTITION_POINT(i, d.shown.len, d.shown.items[i] < d.entry_part);
	for (size_t i = 0; i < d.shown.len; i++)
		TRY(disassembler__add(&d, d.shown.items[(d.first_shown + i) % d.shown.len]));
	return disassembler__link(&d);
}
