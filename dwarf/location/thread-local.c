/* Where a thread-local is: at a distance from the thread pointer, or by the thread's table. */
#include <elf.h>

#include "dso/symbols/dynamic.h"
#include "dwarf/location/evaluate.h"

#define WORD ((int64_t)sizeof(uint64_t))
/* Each entry of glibc's table has two words. The one before the first holds their number. */
#define ENTRY_SIZE (2 * WORD)
/* No heap starts lower. */
#define LOWEST_POINTER 0x400000

static const struct expr *word_at(struct arena *arena, const struct expr *base, int64_t offset)
{
	return expr__load(arena, expr__add(arena, base, offset), WORD, false);
}

/* A thread gets its block of a library from dlopen() only when it first uses it. */
static const struct expr *table__look_up(const struct arch *arch, const struct expr *request,
					 struct arena *arena)
{
	const struct expr *table =
		word_at(arena, expr__tls(arena, 0), arch->elf_machine == EM_X86_64 ? WORD : 0);
	const struct expr *module = word_at(arena, request, 0),
			  *none = expr__fail(arena, UNAVAIL_THREAD_LOCAL);
	const struct expr *block = word_at(
		arena,
		expr__arith(arena, OP_ADD, table,
			    expr__arith(arena, OP_MUL, module, expr__const(arena, ENTRY_SIZE))),
		0);

	return expr__cond(
		arena, expr__arith(arena, OP_ULE, module, word_at(arena, table, -ENTRY_SIZE)),
		expr__cond(arena, expr__arith(arena, OP_SLT, expr__const(arena, 0), block),
			   expr__arith(arena, OP_ADD, block, word_at(arena, request, WORD)), none),
		none);
}

/* A descriptor's argument is a distance from the thread pointer, or else points at a request. */
static const struct expr *tls_request__address(const struct tls_request *request,
					       const struct arch *arch, struct arena *arena)
{
	const struct expr *slot = expr__addr(arena, request->slot, (struct anchor){});
	const struct expr *argument = word_at(arena, slot, WORD);

	if (!request->is_descriptor)
		return table__look_up(arch, slot, arena);
	return expr__cond(arena,
			  expr__arith(arena, OP_SLT, argument, expr__const(arena, LOWEST_POINTER)),
			  expr__arith(arena, OP_ADD, expr__tls(arena, 0), argument),
			  table__look_up(arch, argument, arena));
}

struct error *moment__thread_local(const struct moment *moment, uint64_t offset, struct value *ret)
{
	struct arena *arena = moment->arena;
	const struct expr *base;
	struct dso *dso = moment->frames->dso;
	struct tls_request request;
	struct tls_block block;

	*ret = (struct value){ .reason = UNAVAIL_THREAD_LOCAL };
	if (!dso__tls_block(dso, &block)) {
		if (dso__tls_request(dso, offset, &request))
			TRY_ALLOC(ret->expr = expr__add(
					  arena,
					  tls_request__address(&request, dso__arch(dso), arena),
					  request.offset));
		return NULL;
	}
	base = expr__tls(arena, 0);
	if (block.has_slot)
		base = expr__arith(arena, OP_ADD, base,
				   expr__load(arena,
					      expr__addr(arena, block.slot, (struct anchor){}),
					      sizeof(uint64_t), false));
	TRY_ALLOC(base = expr__add(arena, base, (int64_t)(block.offset + offset)));
	*ret = (struct value){ .expr = base };
	return NULL;
}
