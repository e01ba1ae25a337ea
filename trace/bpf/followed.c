#include "trace/bpf/followed.h"

#include "value/view.h"

#define WORD ((int)sizeof(uint64_t))
/* A block's header starts with its flag. The number of its elements is kept in its other half. */
#define COUNT_IN_HEADER 4

struct follower {
	struct compiler *compiler;
	struct assembler *as;
	const struct expr *value;
	uint64_t bits; /* of the object itself */
	int slot;
};

/* Where in the slot an object is, and the blocks that it leads to. */
struct position {
	uint64_t bit_offset, block;
};

static void follower__type(const struct follower *follower, const struct type *type,
			   struct position at);

static bool follower__has(const struct follower *follower, struct position at, struct field field)
{
	uint64_t start = at.bit_offset + field.bit_offset;

	return !field.bits || start >= follower->bits ||
	       expr__has_bits(follower->value, start, field.bits);
}

/* Leaves it in R0. */
static void follower__load(const struct follower *follower, struct position at, struct field field)
{
	uint64_t start = at.bit_offset + field.bit_offset;

	asm__load(follower->as, BPF_DW, R0, RECORD, follower->slot + (int)(start / 8));
	if (start % 8)
		asm__op_imm(follower->as, BPF_RSH, R0, (int32_t)(start % 8));
	compile__extend(follower->compiler, field.bits, false);
}

/* Reads R9 bytes from R8 into the block. */
static void follower__read_block(const struct follower *follower, int block, struct label *done)
{
	struct assembler *as = follower->as;
	struct failure failure = {};
	struct label is_read = {};

	compile__counted(follower->compiler, MEMORY_OF_BINARY, RECORD, block + BLOCK_HEADER_SIZE,
			 &failure);
	asm__jump(as, &is_read);
	failure__place(&failure, as);
	asm__store_imm(as, BPF_B, RECORD, block, true);
	asm__jump(as, done);
	asm__place(as, &is_read);
}

static void follower__add_offset(const struct follower *follower, const struct view *view)
{
	if (view->offset)
		asm__op_imm(follower->as, BPF_ADD, R8, (int32_t)view->offset);
}

/* Leaves in R9 how many elements are to be read. R8 has the pointer. */
static void follower__count(const struct follower *follower, const struct view *view,
			    struct position at)
{
	struct assembler *as = follower->as;
	struct label fits = {};

	if (!view->length.bits)
		return asm__set(as, R9, view->capacity);
	follower__load(follower, at, view->length);
	if (view->length_is_end) {
		asm__op(as, BPF_SUB, R0, R8);
		asm__op_imm(as, BPF_DIV, R0, (int32_t)MAX(view->inner->size, 1));
	}
	asm__op(as, BPF_MOV, R9, R0);
	asm__jump_if_imm(as, BPF_JLE, R9, (int32_t)view->capacity, &fits);
	asm__set(as, R9, view->capacity);
	asm__place(as, &fits);
}

/* With @header, that block says how many of them there are. */
static void follower__elements(const struct follower *follower, const struct type *element,
			       uint64_t count, struct position at, const int *header)
{
	struct label done = {};

	for (uint64_t i = 0; i < count && element->followed.size; i++) {
		if (header) {
			asm__load(follower->as, BPF_W, R0, RECORD, *header + COUNT_IN_HEADER);
			asm__jump_if_imm(follower->as, BPF_JLE, R0, (int32_t)i, &done);
		}
		follower__type(follower, element, at);
		at.bit_offset += element->size * 8;
		at.block += element->followed.size;
	}
	asm__place(follower->as, &done);
}

static void follower__pointer(const struct follower *follower, const struct view *view,
			      struct position at)
{
	struct position first = { (at.block + BLOCK_HEADER_SIZE) * 8,
				  at.block + view__block_size(view) };
	int block = follower->slot + (int)at.block;
	struct assembler *as = follower->as;
	struct label done = {};

	if (!follower__has(follower, at, view->pointer) ||
	    !follower__has(follower, at, view->length))
		return;
	asm__store_imm(as, BPF_DW, RECORD, block, 0);
	follower__load(follower, at, view->pointer);
	asm__op(as, BPF_MOV, R8, R0);
	follower__count(follower, view, at);
	if (view->inner->followed.size)
		asm__store(as, BPF_W, RECORD, block + COUNT_IN_HEADER, R9);
	asm__op_imm(as, BPF_MUL, R9, (int32_t)view->inner->size);
	if (!view__has_length(view))
		asm__jump_if_imm(as, BPF_JEQ, R8, 0, &done);
	follower__add_offset(follower, view);
	follower__read_block(follower, block, &done);
	follower__elements(follower, view->inner, view->capacity, first,
			   view->length.bits ? &block : NULL);
	asm__place(as, &done);
}

/* Turns the pointer in R0 into the link-time address of its type, and records that. */
static void follower__dynamic_tag(const struct follower *follower, const struct view *view,
				  int block, struct label *done)
{
	struct assembler *as = follower->as;

	asm__store_imm(as, BPF_DW, RECORD, block, 0);
	asm__jump_if_imm(as, BPF_JEQ, R0, 0, done);
	asm__op(as, BPF_MOV, R8, R0);
	if (view->offset) {
		follower__add_offset(follower, view);
		asm__set(as, R9, WORD);
		follower__read_block(follower, block, done);
		asm__load(as, BPF_DW, R8, RECORD, block + BLOCK_HEADER_SIZE);
	}
	compile__load_bias(follower->compiler);
	asm__op(as, BPF_SUB, R8, R0);
	asm__store(as, BPF_DW, RECORD, block + BLOCK_HEADER_SIZE, R8);
	asm__op(as, BPF_MOV, R0, R8);
}

static uint64_t alternative__pattern(const struct alternative *alternative)
{
	return alternative->type ? alternative->type->followed.pattern : 0;
}

/* Jumps by the tag in R0, for the alternatives that are read as @model is, or for the others. */
static void follower__jump_by_tag(const struct follower *follower, const struct view *view,
				  const struct alternative *model, bool is_alike, struct label *to)
{
	array__for_each(other, view->alternatives, view->nr_alternatives) {
		if (other->is_default ||
		    (alternative__pattern(other) == alternative__pattern(model)) != is_alike)
			continue;
		asm__set(follower->as, R1, other->tag);
		asm__jump_if(follower->as, BPF_JEQ, R0, R1, to);
	}
}

static void follower__choice(const struct follower *follower, const struct view *view,
			     struct position at)
{
	struct position inner = { at.bit_offset, at.block + view__block_size(view) };
	const struct alternative *otherwise = NULL;
	struct assembler *as = follower->as;
	struct label done = {};

	if (!follower__has(follower, at, view->tag))
		return;
	follower__load(follower, at, view->tag);
	if (view->kind == VIEW_DYNAMIC)
		follower__dynamic_tag(follower, view, follower->slot + (int)at.block, &done);
	array__for_each(alternative, view->alternatives, view->nr_alternatives)
		otherwise = alternative->is_default ? alternative : otherwise;
	array__for_each(alternative, view->alternatives, view->nr_alternatives) {
		struct label chosen = {}, next = {};

		if (!alternative__pattern(alternative) || view__repeats_pattern(view, alternative))
			continue;
		if (otherwise &&
		    alternative__pattern(otherwise) == alternative__pattern(alternative)) {
			follower__jump_by_tag(follower, view, alternative, false, &next);
		} else {
			follower__jump_by_tag(follower, view, alternative, true, &chosen);
			asm__jump(as, &next);
		}
		asm__place(as, &chosen);
		follower__type(follower, alternative->type, inner);
		asm__jump(as, &done);
		asm__place(as, &next);
	}
	asm__place(as, &done);
}

static void follower__type(const struct follower *follower, const struct type *type,
			   struct position at)
{
	const struct view *view = type__has_view(type, VIEW_TUPLE) ? NULL : type->view;

	if (!type->followed.size)
		return;
	if (view && view__is_choice(view))
		return follower__choice(follower, view, at);
	if (view && view->pointer.bits)
		return follower__pointer(follower, view, at);
	if (view)
		return follower__elements(
			follower, view->inner, view->capacity,
			(struct position){ at.bit_offset + view->offset * 8, at.block }, NULL);
	if (type->kind == TYPE_ARRAY)
		return follower__elements(follower, type->target, type->count, at, NULL);
	array__for_each(member, type->members, type->nr_members) {
		if (member->is_virtual)
			continue;
		follower__type(follower, member->type,
			       (struct position){ at.bit_offset + member->bit_offset, at.block });
		at.block += member->type->followed.size;
	}
}

/* Sets bits of a word of the slot from R9, shifted left or, by a negative count, right. */
static void follower__merge(const struct follower *follower, uint64_t word, int shift)
{
	int offset = follower->slot + (int)word * WORD;
	struct assembler *as = follower->as;

	asm__op(as, BPF_MOV, R0, R9);
	asm__op_imm(as, shift < 0 ? BPF_RSH : BPF_LSH, R0, abs(shift));
	asm__load(as, BPF_DW, R1, RECORD, offset);
	asm__op(as, BPF_OR, R0, R1);
	asm__store(as, BPF_DW, RECORD, offset, R0);
}

static void follower__pieces(const struct follower *follower, struct failure *failure)
{
	const struct expr *value = follower->value;
	struct compiler *compiler = follower->compiler;
	uint64_t start = 0;

	for (uint64_t offset = 0; offset * 8 < follower->bits; offset += WORD)
		asm__store_imm(follower->as, BPF_DW, RECORD, follower->slot + (int)offset, 0);
	array__for_each(piece, value->pieces.items, value->pieces.len) {
		if (piece->value && start < follower->bits) {
			compile__number(compiler, piece->value, failure);
			compile__extend(compiler, piece->bits, false);
			asm__op(follower->as, BPF_MOV, R9, R0);
			follower__merge(follower, start / 64, (int)(start % 64));
			if (start % 64 && start % 64 + piece->bits > 64)
				follower__merge(follower, start / 64 + 1, (int)(start % 64) - 64);
		}
		start += piece->bits;
	}
}

void compile__followed(struct compiler *compiler, const struct capture *capture, int offset,
		       struct failure *failure)
{
	uint64_t size = capture->arg->format.size;
	struct follower follower = { compiler, compiler->as, capture->value, size * 8, offset };

	if (capture->value->kind == EXPR_PIECES) {
		follower__pieces(&follower, failure);
	} else if (capture->value->kind == EXPR_LOAD) {
		compile__object(compiler, capture->value, RECORD, offset, failure);
	} else {
		compile__number(compiler, capture->value, failure);
		asm__store(compiler->as, BPF_DW, RECORD, offset, R0);
	}
	follower__type(&follower, capture->arg->type, (struct position){ 0, first_block(size) });
}
