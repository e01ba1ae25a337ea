#include "probe/args/call-frame.h"

#include "dwarf/index/index.h"
#include "flow/height.h"
#include "lib/path.h"
#include "value/lang/go.h"
#include "value/lang/lang.h"

/* Goroutines' structures are over 256 bytes apart, and a stack is at most 4 GB deep. */
#define GO_G_SHIFT 24

const struct expr *arch__outer_frame(const struct arch *arch, struct arena *arena)
{
	return expr__add(arena, expr__reg(arena, arch->sp), arch->entry_cfa_offset);
}

/* Go's assembly may use the goroutine's register for something else. */
static bool body__runs_on_goroutine(const struct body *body)
{
	return body->instance && unit__language(body->instance->unit) == &go_language &&
	       !ends_with(body->instance->decl_file ?: "", ".s");
}

static const struct expr *body__goroutine(const struct body *body, struct arena *arena)
{
	return go__goroutine(dso__arch(body->image->dso), body->instance->unit->producer, arena);
}

const struct expr *body__move_pointer(const struct body *body, const struct expr *pointer,
				      struct arena *arena)
{
	return body__runs_on_goroutine(body) ?
		       goroutine__move_pointer(body__goroutine(body, arena), pointer, arena) :
		       pointer;
}

/* *ret is NULL if the DWARF does not have it. */
static struct error *image__goroutine_type(struct image *image, struct type **ret)
{
	SCOPED(vec) struct die_list found = {};

	if (!image->goroutine)
		TRY(index__find_tags(image->debuginfo, "runtime.g", &found));
	if (found.len)
		TRY(type_table__get_die(&image->types, *found.items, &image->goroutine));
	*ret = image->goroutine;
	return NULL;
}

struct error *body__goroutine_id(struct body *body, struct arena *arena, const struct expr **ret)
{
	struct image *image = body->image;
	struct type_member id;
	struct type *type;

	*ret = NULL;
	if (!body__runs_on_goroutine(body))
		return NULL;
	TRY(image__goroutine_type(image, &type));
	if (!type)
		return NULL;
	TRY(type__find_member(type, "goid", &id));
	TRY_ALLOC(*ret = expr__load(arena,
				    expr__add(arena, body__goroutine(body, arena),
					      (int64_t)id.bit_offset / 8),
				    sizeof(uint64_t), false));
	return NULL;
}

/* The goroutine, and how deep in its stack @cfa lies. */
static const struct expr *goroutine_frame(const struct expr *g, const struct expr *cfa,
					  struct arena *arena)
{
	const struct expr *top = goroutine__stack_top(g, arena);

	return expr__arith(arena, OP_ADD,
			   expr__arith(arena, OP_SHL, g, expr__const(arena, GO_G_SHIFT)),
			   expr__arith(arena, OP_SUB, top, cfa));
}

/* Here the ABI fixes the stack pointer. Unwind tables may be missing, or ignore the epilogue. */
static bool body__has_no_frame_at(const struct body *body, const struct insn *insn)
{
	const struct block *block;

	if (!insn || insn->addr.v == body->entry.v)
		return true;
	block = code__block_of(body->code, insn);
	return insn == block__last(body->code, block) && insn->flow != FLOW_NEXT &&
	       (block->exit == EXIT_RETURN || block->exit == EXIT_TAIL_CALL);
}

/* On arm64, clang 14's tables describe the whole frame even on paths that make none. */
static struct error *body__own_height(const struct body *body, const struct insn *insn,
				      int64_t *ret)
{
	*ret = body__has_no_frame_at(body, insn) ? 0 : HEIGHT_UNKNOWN;
	return *ret && dso__arch(body->image->dso)->link_reg ?
		       code__stack_height(body->code, insn, ret) :
		       NULL;
}

struct error *body__lacks_described_frame(struct body *body, const struct insn *insn,
					  struct arena *arena, bool *ret)
{
	const struct arch *arch = dso__arch(body->image->dso);
	struct value cfa;
	int64_t height;

	*ret = false;
	if (!arch->link_reg || !insn)
		return NULL;
	TRY(body__own_height(body, insn, &height));
	if (height)
		return NULL;
	TRY(frames__cfa(&body->image->frames, insn->addr, arena, &cfa));
	*ret = cfa.expr && !(cfa.expr->kind == EXPR_REG && cfa.expr->reg == arch->sp);
	return NULL;
}

struct error *place__call_frame(const struct place *place, const struct insn *insn,
				struct arena *arena, const struct expr **ret)
{
	struct body *body = place->body;
	const struct arch *arch = dso__arch(body->image->dso);
	struct value cfa = {};
	int64_t height;

	TRY(body__own_height(body, place->is_return_probe ? NULL : insn, &height));
	/* The return has just taken the stack back to where it was before the call. */
	if (place->is_return_probe)
		TRY_ALLOC(cfa.expr = expr__reg(arena, arch->sp));
	else if (height != HEIGHT_UNKNOWN)
		TRY_ALLOC(cfa.expr = expr__add(arena, arch__outer_frame(arch, arena), height));
	else
		TRY(frames__cfa(&body->image->frames, insn->addr, arena, &cfa));
	if (cfa.expr && body__runs_on_goroutine(body))
		TRY_ALLOC(cfa.expr =
				  goroutine_frame(body__goroutine(body, arena), cfa.expr, arena));
	*ret = cfa.expr;
	return NULL;
}
