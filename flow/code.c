/* A flow graph's life: finding the function's parts, decoding them, and queries. */
#include "flow/code.h"

#include <inttypes.h>

#include "dso/symbols/symtab.h"
#include "flow/build/builder.h"
#include "flow/unwind.h"
#include "lib/search.h"

#define MAX_CODE_SIZE (UINT64_C(64) << 20)
#define MAX_ROUNDS 4
#define TYPICAL_INSN_SIZE 4

struct insn_list {
	VEC_FIELDS(struct insn);
};

static void merge_ranges(struct range_list *ranges)
{
	size_t len = 0;

	vec__sort(ranges, compare_range_starts);
	vec__for_each(range, ranges) {
		if (range->end.v <= range->start.v)
			continue;
		if (len && range->start.v < ranges->items[len - 1].end.v)
			ranges->items[len - 1].end.v =
				MAX(ranges->items[len - 1].end.v, range->end.v);
		else
			ranges->items[len++] = *range;
	}
	ranges->len = len;
}

static struct error *decode_range(struct dso *dso, struct addr_range range, struct insn_list *insns)
{
	const struct arch *arch = dso__arch(dso);
	uint64_t size = range.end.v - range.start.v;
	struct bytes bytes = {};

	if (size > MAX_CODE_SIZE)
		return error__new(ERR_LIMIT,
				  "the function at %#" PRIx64 " of %s is larger than %" PRIu64
				  " MiB",
				  range.start.v, dso__path(dso), MAX_CODE_SIZE >> 20);
	TRY(dso__read(dso, range.start, size, &bytes));
	if (!bytes.size && !dso__has_code(dso))
		return error__hint(
			error__new(ERR_UNSUPPORTED, "%s holds no code", dso__path(dso)),
			"name the file that runs; 'dwprobe debuginfo' shows where its debug file belongs");
	if (bytes.size < size)
		return error__new(ERR_CORRUPT,
				  "%s does not hold the code from %#" PRIx64 " to %#" PRIx64,
				  dso__path(dso), range.start.v, range.end.v);
	TRY(vec__reserve(insns, size / TYPICAL_INSN_SIZE + 1));
	for (size_t at = 0; at < size; at += vec__last(insns)->size) {
		struct insn insn = {
			.addr = { range.start.v + at },
			.size = MIN(arch->insn_alignment, size - at),
			.flow = FLOW_TRAP,
			.kprobe = REFUSAL_UNDECODABLE,
			.uprobe = REFUSAL_UNDECODABLE,
		};

		arch->decode(bytes__from(bytes, at), insn.addr, &insn);
		TRY(vec__push(insns, insn));
	}
	return NULL;
}

static struct error *decode(struct builder *builder)
{
	SCOPED(vec) struct insn_list insns = {};
	struct code *code = builder->code;

	merge_ranges(&builder->ranges);
	vec__for_each(range, &builder->ranges)
		TRY(decode_range(builder->dso, *range, &insns));
	code->nr_insns = insns.len;
	code->insns = TAKE(insns.items);
	if (!code->nr_insns || !builder__insn_starting(builder, code->entry.v))
		return error__new(ERR_CORRUPT,
				  "%s: the entry %#" PRIx64
				  " is not an instruction of its function",
				  dso__path(builder->dso), code->entry.v);
	TRY_ALLOC(builder->notes = calloc(code->nr_insns, sizeof(*builder->notes)));
	return NULL;
}

static struct error *build(struct builder *builder)
{
	TRY(decode(builder));
	TRY(builder__mark_data(builder));
	TRY(builder__link_jumps(builder));
	if (dso__kind(builder->dso) == DSO_USER)
		TRY(builder__link_landing_pads(builder));
	else
		TRY(builder__link_kernel_tables(builder));
	TRY(builder__cut_dead_ends(builder));
	TRY(builder__make_blocks(builder));
	if (builder->has_indirect_jumps)
		TRY(builder__link_indirect_jumps(builder));
	TRY(builder__refuse_atomic_sequences(builder));
	return builder__explain_unreachable(builder);
}

static void builder__cleanup(struct builder *builder)
{
	code__delete(builder->code);
	vec__cleanup(&builder->ranges);
	vec__cleanup(&builder->new_parts);
	vec__cleanup(&builder->links);
	free(builder->notes);
}

struct error *code__new(struct dso *dso, struct elf_addr entry, const struct addr_range *ranges,
			size_t nr_ranges, struct code **ret)
{
	SCOPED(vec) struct range_list parts = {};

	array__for_each(range, ranges, nr_ranges)
		TRY(vec__push(&parts, *range));
	for (unsigned int round = 1;; round++) {
		SCOPED(builder) struct builder builder = { .dso = dso };

		TRY_ALLOC(builder.code = calloc(1, sizeof(*builder.code)));
		*builder.code = (struct code){ .dso = dso, .entry = entry };
		TRY_ALLOC(builder.code->memory = calloc(1, sizeof(*builder.code->memory)));
		vec__for_each(part, &parts)
			TRY(vec__push(&builder.ranges, *part));
		TRY(build(&builder));
		if (builder.new_parts.len && round == MAX_ROUNDS)
			TRY(builder__incomplete(&builder, "a further part",
						builder.new_parts.items[0].start));
		if (!builder.new_parts.len || round == MAX_ROUNDS) {
			*ret = TAKE(builder.code);
			return NULL;
		}
		vec__for_each(part, &builder.new_parts)
			TRY(vec__push(&parts, *part));
	}
}

/* Several static functions can bear the name; the owner is the one that leads to @addr. */
static struct error *build_owner(struct dso *dso, const struct callee *cold, struct elf_addr addr,
				 struct code **ret)
{
	SCOPED(heap) char *name = strndup(cold->name, cold_part__stem(cold->name));
	SCOPED(vec) struct symbol_list owners = {};

	TRY_ALLOC(name);
	TRY(dso__symbols_named(dso, name, &owners));
	vec__for_each(owner, &owners) {
		struct addr_range parts[] = { { owner->addr, { owner->addr.v + owner->size } },
					      cold->range };
		SCOPED(code) struct code *code = NULL;

		if (owner->kind != SYMBOL_FUNCTION || !owner->size)
			continue;
		TRY(code__new(dso, owner->addr, parts, owners.len == 1 ? 2 : 1, &code));
		if (code__insn_at(code, addr)) {
			*ret = TAKE(code);
			break;
		}
	}
	return NULL;
}

struct error *code__new_at(struct dso *dso, struct elf_addr addr, struct code **ret)
{
	const struct dso_section *section = dso__section_at(dso, addr);
	struct code *code = NULL;
	struct callee *around;

	TRY(callee__at(dso, addr, &around));
	if (!section || !section->is_code || !addr_range__contains(around->range, addr))
		return error__new(ERR_NOT_FOUND, "no function of %s covers %#" PRIx64,
				  dso__path(dso), addr.v);
	if (cold_part__stem(around->name))
		TRY(build_owner(dso, around, addr, &code));
	if (!code)
		return code__new(dso, around->range.start, &around->range, 1, ret);
	*ret = code;
	return NULL;
}

void code__delete(struct code *code)
{
	if (!code)
		return;
	if (code->memory) {
		hashmap__cleanup(&code->memory->writers);
		arena__cleanup(&code->memory->arena);
	}
	free(code->memory);
	free(code->insns);
	free(code->blocks);
	free(code->edges);
	free((void *)code->incomplete);
	free(code);
}

const struct insn *code__insn_at(const struct code *code, struct elf_addr addr)
{
	size_t after = PARTITION_POINT(i, code->nr_insns, code->insns[i].addr.v <= addr.v);

	return after && addr.v < insn__end(&code->insns[after - 1]) ? &code->insns[after - 1] :
								      NULL;
}

const struct block *code__block_of(const struct code *code, const struct insn *insn)
{
	return &code->blocks[insn->block];
}

struct error *insn__operation(struct dso *dso, const struct insn *insn, struct operation *ret)
{
	struct elf_addr addr =
		insn->flow == FLOW_NEXT && insn->target.v ? insn->target : insn->addr;
	struct bytes bytes;

	TRY(dso__read(dso, addr, insn->size, &bytes));
	if (!dso__arch(dso)->operation(bytes, addr, ret))
		*ret = (struct operation){ .effects = { .regs_written = UINT64_MAX,
							.regs_read = UINT64_MAX,
							.writes_memory = true } };
	return NULL;
}

/* The kernel puts alternatives in place, and the low bits of addresses in an arm64 module. */
struct error *code__operation(const struct code *code, const struct insn *insn,
			      struct operation *ret)
{
	struct insn_effects as_read;
	bool may_add_low_bits;

	TRY(insn__operation(code->dso, insn, ret));
	if (dso__kind(code->dso) == DSO_USER)
		return NULL;
	as_read = ret->effects;
	TRY(insn__add_patched_effects(code->dso, insn, &ret->effects));
	may_add_low_bits = dso__arch(code->dso)->elf_machine == EM_AARCH64 &&
			   ret->kind == OPERATION_ADD && ret->right.kind == OPERAND_CONST;
	if (as_read.regs_written != ret->effects.regs_written ||
	    (dso__kind(code->dso) == DSO_MODULE && may_add_low_bits))
		*ret = (struct operation){ .effects = ret->effects };
	return NULL;
}

struct error *code__effects(const struct code *code, const struct insn *insn,
			    struct insn_effects *ret)
{
	struct operation op;

	TRY(code__operation(code, insn, &op));
	*ret = op.effects;
	return NULL;
}

bool code__branch_test(const struct code *code, const struct insn *insn, struct branch_test *ret)
{
	struct bytes bytes;
	SCOPED(error) struct error *err = dso__read(code->dso, insn->addr, insn->size, &bytes);

	return !err && dso__arch(code->dso)->branch_test(bytes, ret);
}

bool code__selection(const struct code *code, const struct insn *insn, struct selection *ret)
{
	struct bytes bytes;
	SCOPED(error) struct error *err = dso__read(code->dso, insn->addr, insn->size, &bytes);

	return !err && dso__arch(code->dso)->selection(bytes, insn->addr, ret);
}
