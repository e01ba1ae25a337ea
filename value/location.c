#include "value/location.h"

const char *const found_by_names[] = { "dwarf", "convention", "call-site", "data-flow",
				       "companion" };

static struct error *value__set(struct value *value, const struct expr *expr)
{
	TRY_ALLOC(expr);
	*value = (struct value){ .expr = expr };
	return NULL;
}

static struct error *value__miss(struct value *value, enum unavailable reason)
{
	*value = (struct value){ .reason = reason };
	return NULL;
}

struct error *location__of_register(unsigned int reg, struct arena *arena, struct location *ret)
{
	*ret = (struct location){ .kind = LOC_VALUE, .expr = expr__reg(arena, reg) };
	return ret->expr ? NULL : error__no_memory();
}

bool location__equal(const struct location *a, const struct location *b)
{
	if (a->kind != b->kind || a->nr_pieces != b->nr_pieces || !expr__equal(a->expr, b->expr))
		return false;
	for (size_t i = 0; i < a->nr_pieces; i++) {
		if (a->pieces[i].bits != b->pieces[i].bits ||
		    !location__equal(&a->pieces[i].location, &b->pieces[i].location))
			return false;
	}
	return true;
}

struct location location__narrow(struct location location, uint64_t *bit_offset, uint64_t bits)
{
	uint64_t start = 0;

	if (location.kind != LOC_PIECES)
		return location;
	array__for_each(piece, location.pieces, location.nr_pieces) {
		if (*bit_offset >= start && *bit_offset + bits <= start + piece->bits) {
			struct location inner = piece->location;

			*bit_offset += piece->bit_offset - start;
			inner.is_on_entry |= location.is_on_entry;
			return inner;
		}
		start += piece->bits;
	}
	return *bit_offset >= start ? location__missing(UNAVAIL_OPTIMIZED_OUT) : location;
}

/* Loads the smallest aligned unit that holds the bits, so it never crosses into another page. */
static const struct expr *memory__read(struct location location, int64_t bit_offset,
				       unsigned int bits, struct arena *arena)
{
	const struct expr *low, *high;
	unsigned int low_bits;

	for (unsigned int unit = 8; unit <= 64; unit *= 2) {
		unsigned int skipped = bit_offset & (bits == unit ? 7 : unit - 1);
		const struct expr *load;

		if (skipped + bits > unit)
			continue;
		load = expr__load(arena,
				  expr__add(arena, location.expr, (bit_offset - skipped) / 8),
				  unit / 8, location.in_user_memory);
		return bits == unit ? load : expr__bits(arena, load, skipped, bits, false);
	}
	/* A packed bitfield that straddles two words. */
	low_bits = 64 - (bit_offset & 63);
	low = memory__read(location, bit_offset, low_bits, arena);
	high = memory__read(location, bit_offset + low_bits, bits - low_bits, arena);
	return expr__arith(arena, OP_OR, low,
			   expr__arith(arena, OP_SHL, high, expr__const(arena, low_bits)));
}

static struct error *bytes__read(struct bytes bytes, uint64_t bit_offset, unsigned int bits,
				 struct arena *arena, struct value *ret)
{
	uint64_t number = 0;

	if (bit_offset > bytes.size * 8 || bits > bytes.size * 8 - bit_offset)
		return value__miss(ret, UNAVAIL_OPTIMIZED_OUT);
	for (uint64_t bit = bit_offset + bits; bit-- > bit_offset;)
		number = number << 1 | (bytes.data[bit / 8] >> bit % 8 & 1);
	return value__set(ret, expr__const(arena, number));
}

/* A number that is spread over several pieces. */
static struct error *pieces__read(struct location location, uint64_t bit_offset, unsigned int bits,
				  struct arena *arena, struct value *ret)
{
	const struct expr *whole = expr__const(arena, 0);
	unsigned int done = 0;
	uint64_t end = 0;

	array__for_each(piece, location.pieces, location.nr_pieces) {
		uint64_t next = bit_offset + done;
		unsigned int wanted;
		struct value part;

		end += piece->bits;
		if (end <= next || done == bits)
			continue;
		wanted = MIN(end - next, bits - done);
		TRY(location__read(piece->location, piece->bit_offset + piece->bits - (end - next),
				   wanted, arena, &part));
		if (!part.expr)
			return value__miss(ret, part.reason);
		part.expr = expr__bits(arena, part.expr, 0, wanted, false);
		whole = expr__arith(
			arena, OP_OR, whole,
			expr__arith(arena, OP_SHL, part.expr, expr__const(arena, done)));
		done += wanted;
	}
	return done < bits ? value__miss(ret, UNAVAIL_OPTIMIZED_OUT) : value__set(ret, whole);
}

struct error *location__read(struct location location, uint64_t bit_offset, unsigned int bits,
			     struct arena *arena, struct value *ret)
{
	if (location.is_on_entry) {
		location.is_on_entry = false;
		TRY(location__read(location, bit_offset, bits, arena, ret));
		return ret->expr ? value__set(ret, expr__entry(arena, ret->expr)) : NULL;
	}
	location = location__narrow(location, &bit_offset, bits);
	switch (location.kind) {
	case LOC_MISSING:
		return value__miss(ret, location.reason);
	case LOC_POINTER:
		return value__miss(ret, UNAVAIL_IMPLICIT_POINTER);
	case LOC_MEMORY:
		return value__set(ret, memory__read(location, (int64_t)bit_offset, bits, arena));
	case LOC_BYTES:
		return bytes__read(location.bytes, bit_offset, bits, arena, ret);
	case LOC_PIECES:
		return pieces__read(location, bit_offset, bits, arena, ret);
	case LOC_VALUE:
		break;
	}
	if (bit_offset > 64 - bits)
		return value__miss(ret, UNAVAIL_OPTIMIZED_OUT);
	if (!bit_offset)
		return value__set(ret, location.expr);
	return value__set(ret, expr__bits(arena, location.expr, bit_offset, bits, false));
}

/* How many bits from @bit_offset lie in one piece. */
static uint64_t location__run(struct location location, uint64_t bit_offset)
{
	uint64_t end = 0;

	array__for_each(piece, location.pieces, location.nr_pieces) {
		end += piece->bits;
		if (end > bit_offset)
			return end - bit_offset;
	}
	return UINT64_MAX;
}

struct error *location__read_object(struct location location, uint64_t bit_offset, uint32_t size,
				    struct arena *arena, struct value *ret)
{
	SCOPED(vec) VEC(struct expr_piece) pieces = {};
	uint64_t bits = size * UINT64_C(8);
	struct value part = { .reason = UNAVAIL_OPTIMIZED_OUT };
	bool any = false;

	location = location__narrow(location, &bit_offset, bits);
	if (location.kind == LOC_MEMORY && bit_offset % 8 == 0 && !location.is_on_entry)
		return value__set(
			ret,
			expr__load(arena, expr__add(arena, location.expr, (int64_t)bit_offset / 8),
				   size, location.in_user_memory));
	for (uint64_t done = 0; done < bits;) {
		unsigned int run =
			MIN(MIN(location__run(location, bit_offset + done), bits - done), 64);

		TRY(location__read(location, bit_offset + done, run, arena, &part));
		TRY(vec__push(&pieces, (struct expr_piece){ run, part.expr }));
		any |= part.expr != NULL;
		done += run;
	}
	return any ? value__set(ret, expr__pieces(arena, pieces.items, pieces.len)) :
		     value__miss(ret, part.reason);
}

struct error *location__address(struct location location, uint64_t bit_offset, uint64_t bits,
				struct arena *arena, struct value *ret)
{
	location = location__narrow(location, &bit_offset, bits);
	if (location.kind == LOC_MISSING)
		return value__miss(ret, location.reason);
	if (location.kind != LOC_MEMORY || bit_offset % 8)
		return value__miss(ret, UNAVAIL_NO_ADDRESS);
	if (location.is_on_entry)
		location.expr = expr__entry(arena, location.expr);
	return value__set(ret, expr__add(arena, location.expr, (int64_t)bit_offset / 8));
}
