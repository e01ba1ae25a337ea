/* Shared by the files that build a flow graph. Edges start as links between instructions. */
#pragma once

#include "flow/callee.h"
#include "flow/code.h"

struct link {
	uint32_t from, to;
	enum edge_kind kind;
};

struct insn_notes {
	enum block_exit exit : 8;
	bool falls_through : 1;
	bool is_target : 1;
	bool has_links : 1;
	bool is_indirect : 1; /* a jump, also through a retpoline, with targets yet to be found */
	bool is_suspect : 1;  /* follows a sign that the decoder lost step with the code */
};

struct builder {
	struct code *code;
	struct dso *dso;
	struct range_list ranges;    /* sorted and disjoint */
	struct range_list new_parts; /* cold parts that @ranges turned out to lack */
	struct insn_notes *notes;    /* for each instruction */
	VEC(struct link) links;
	bool has_indirect_jumps;
};

static inline uint64_t insn__end(const struct insn *insn)
{
	return insn->addr.v + insn->size;
}

static inline struct insn_notes *builder__notes(const struct builder *builder,
						const struct insn *insn)
{
	return &builder->notes[insn - builder->code->insns];
}

/* The instruction that starts exactly at @addr, or NULL. */
const struct insn *builder__insn_starting(const struct builder *builder, uint64_t addr);
bool builder__ends_a_range(const struct builder *builder, struct elf_addr addr);
/* Whether an unreachable block is of a kind that compilers leave behind. */
bool block__is_leftover(const struct code *code, const struct block *block);
/* Records the first reason only: "@what at @addr". */
struct error *builder__incomplete(struct builder *builder, const char *what, struct elf_addr addr);
/* Adds an edge; or, where @target is outside the function, an exit. */
struct error *builder__link(struct builder *builder, const struct insn *from,
			    struct elf_addr target, enum edge_kind kind);
/* *@ret tells whether @target lies in a cold part of this function, which is then added. */
struct error *builder__try_cold_part(struct builder *builder, struct elf_addr target, bool *ret);

/* The steps, in order. Blocks and indirect jumps alternate until no more targets appear. */
struct error *builder__mark_data(struct builder *builder);
struct error *builder__link_jumps(struct builder *builder);
struct error *builder__link_kernel_tables(struct builder *builder);
struct error *builder__link_landing_pads(struct builder *builder);
struct error *builder__cut_dead_ends(struct builder *builder);
struct error *builder__make_blocks(struct builder *builder);
struct error *builder__link_indirect_jumps(struct builder *builder);
struct error *builder__refuse_atomic_sequences(struct builder *builder);
/* Accounts for the code that no edge reaches. */
struct error *builder__explain_unreachable(struct builder *builder);

/* Whether @addr lies in the kernel's out-of-line feature tests, which jump straight back. */
bool builder__is_patch_stub(const struct builder *builder, struct elf_addr addr);
/* Widens @effects if the kernel may put other code in the place of @insn. */
struct error *insn__add_patched_effects(struct dso *dso, const struct insn *insn,
					struct insn_effects *effects);
