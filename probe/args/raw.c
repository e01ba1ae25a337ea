#include "probe/args/raw.h"

#include "lib/suggest.h"

struct raw_reading {
	struct lookup *lookup;
	const struct place *place;
	const struct arch *arch;
	struct arena *arena;
	bool loads_as_typed;
};

static struct error *raw_reading__location(struct raw_reading *reading, const struct raw_fetch *raw,
					   struct location *ret);

static struct error *location__set(struct location *location, enum location_kind kind,
				   const struct expr *expr)
{
	TRY_ALLOC(expr);
	*location = (struct location){ .kind = kind, .expr = expr };
	return NULL;
}

static struct error *raw_reading__register(struct raw_reading *reading, const char *name,
					   struct location *ret)
{
	const struct arch_reg *reg = arch__reg_by_name(reading->arch, name);
	struct suggestions suggestions = { .wanted = name };

	if (reg)
		return location__set(ret, LOC_VALUE, expr__reg(reading->arena, reg->number));
	array__for_each(known, reading->arch->regs, reading->arch->nr_regs) {
		if (name[0] && strcmp(name + 1, known->name) == 0)
			return error__hint(error__new(ERR_SPEC, "no register '%%%s'", name),
					   "the kernel calls it %%%s", known->name);
		suggestions__offer(&suggestions, known->name);
	}
	return suggestions__hint(
		&suggestions, error__new(ERR_SPEC, "no register '%%%s' that a probe can read on %s",
					 name, reading->arch->name));
}

static struct error *raw_reading__memory_at(struct raw_reading *reading, struct elf_addr addr,
					    int64_t offset, struct location *ret)
{
	struct value address;

	reading->loads_as_typed = false;
	TRY(moment__address(&reading->lookup->moment, addr, &address));
	*ret = location__missing(address.reason);
	return address.expr ? location__set(ret, LOC_MEMORY,
					    expr__add(reading->arena, address.expr, offset)) :
			      NULL;
}

static struct error *raw_reading__symbol(struct raw_reading *reading, const struct raw_fetch *raw,
					 struct location *ret)
{
	SCOPED(vec) struct symbol_list symbols = {};
	struct dso *dso = reading->lookup->image->dso;

	TRY(dso__symbols_named(dso, raw->name, &symbols));
	if (!symbols.len)
		return error__new(ERR_NO_VARIABLE, "no symbol '%s' in %s", raw->name,
				  dso__name(dso));
	vec__for_each(symbol, &symbols) {
		if (symbol->addr.v != symbols.items->addr.v || symbol->kind == SYMBOL_TLS) {
			*ret = location__missing(symbol->kind == SYMBOL_TLS ? UNAVAIL_THREAD_LOCAL :
									      UNAVAIL_AMBIGUOUS);
			return NULL;
		}
	}
	return raw_reading__memory_at(reading, symbols.items->addr, raw->number, ret);
}

/* The kernel counts it from where the probe's own segment would put the start of the file. */
static struct error *raw_reading__file_offset(struct raw_reading *reading, uint64_t offset,
					      struct location *ret)
{
	struct dso *dso = reading->lookup->image->dso;
	struct file_off site;

	if (dso__kind(dso) != DSO_USER || !dso__file_off(dso, reading->place->instant.addr, &site))
		return error__new(ERR_SPEC, "only a probe in a program can read at a file offset");
	return raw_reading__memory_at(
		reading, (struct elf_addr){ reading->place->instant.addr.v - site.v + offset }, 0,
		ret);
}

static struct error *raw_reading__argument(struct raw_reading *reading, uint64_t number,
					   struct location *ret)
{
	const struct place *place = reading->place;
	const struct arch *arch = reading->arch;
	struct arena *arena = reading->arena;
	const struct expr *value;

	if (place->role == ROLE_EXIT ? place->instance && place->instance->caller :
				       place->instant.addr.v != place->body->entry.v ||
					       (place->instance && place->instance->caller)) {
		*ret = location__missing(UNAVAIL_NOT_IN_SCOPE);
		return NULL;
	}
	if (number <= arch->nr_arg_regs)
		value = expr__reg(arena, arch->arg_regs[number - 1]);
	else
		value = expr__load(
			arena,
			expr__add(arena, expr__reg(arena, arch->sp),
				  (int64_t)(arch->entry_cfa_offset +
					    (number - arch->nr_arg_regs - 1) * sizeof(uint64_t))),
			sizeof(uint64_t), false);
	/* Only the kernel proper takes $argN whatever its version and whatever is loaded. */
	reading->loads_as_typed &=
		dso__kind(reading->lookup->image->dso) == DSO_KERNEL && place->role != ROLE_EXIT;
	return location__set(ret, LOC_VALUE,
			     place->role == ROLE_EXIT ? expr__entry(arena, value) : value);
}

static struct error *raw_reading__load(struct raw_reading *reading, const struct raw_fetch *raw,
				       struct location *ret)
{
	struct value base;

	TRY(raw_reading__location(reading, raw->inner, ret));
	TRY(location__read(*ret, 0, 64, reading->arena, &base));
	*ret = location__missing(base.reason);
	if (base.expr && (base.expr->kind == EXPR_COMM || base.expr->kind == EXPR_TEXT))
		return error__new(ERR_SPEC, "a string is no address to read from");
	if (base.expr)
		TRY(location__set(ret, LOC_MEMORY,
				  expr__add(reading->arena, base.expr, raw->number)));
	ret->in_user_memory = raw->user;
	return NULL;
}

static struct error *raw_reading__location(struct raw_reading *reading, const struct raw_fetch *raw,
					   struct location *ret)
{
	struct arena *arena = reading->arena;
	const struct expr *stack = expr__reg(arena, reading->arch->sp);

	switch (raw->kind) {
	case RAW_REGISTER:
		return raw_reading__register(reading, raw->name, ret);
	case RAW_SYMBOL:
		return raw_reading__symbol(reading, raw, ret);
	case RAW_ADDRESS:
		return location__set(ret, LOC_MEMORY, expr__const(arena, raw->number));
	case RAW_FILE_OFFSET:
		return raw_reading__file_offset(reading, raw->number, ret);
	case RAW_STACK_POINTER:
		return location__set(ret, LOC_VALUE, stack);
	case RAW_STACK_SLOT:
		return location__set(
			ret, LOC_VALUE,
			expr__load(
				arena,
				expr__add(arena, stack, (int64_t)(raw->number * sizeof(uint64_t))),
				sizeof(uint64_t), false));
	case RAW_ARGUMENT:
		return raw_reading__argument(reading, MAX(raw->number, 1), ret);
	case RAW_RETVAL:
		reading->loads_as_typed = false;
		*ret = location__missing(UNAVAIL_NO_RETVAL);
		return reading->place->has_retval ?
			       location__set(ret, LOC_VALUE,
					     expr__reg(arena, reading->arch->return_reg)) :
			       NULL;
	case RAW_COMM:
		return location__set(ret, LOC_VALUE, expr__comm(arena));
	case RAW_IMMEDIATE:
		return location__set(ret, LOC_VALUE, expr__const(arena, raw->number));
	case RAW_TEXT:
		return location__set(ret, LOC_VALUE, expr__text(arena, raw->name));
	case RAW_LOAD:
		break;
	}
	return raw_reading__load(reading, raw, ret);
}

struct error *lookup__record_raw(struct lookup *lookup, const struct spec_arg *arg,
				 struct plan_arg *ret)
{
	struct raw_reading reading = { lookup, lookup->place, dso__arch(lookup->image->dso),
				       lookup->moment.arena, true };
	bool is_text = arg->raw->kind == RAW_COMM || arg->raw->kind == RAW_TEXT;
	struct value_format format = { is_text ? FORMAT_STRING : FORMAT_HEX, 0, 0 };
	struct location location;
	struct value value;
	uint32_t size;

	format = arg->showing.has_format ? arg->showing.format : format;
	size = format.size ?: sizeof(uint64_t);
	format.size = value_format__is_string(format) ? 0 : size;
	if (is_text && (format.kind != FORMAT_STRING || format.count))
		return error__new(ERR_SPEC, "'%s' can only be read as a string", arg->text);
	TRY(raw_reading__location(&reading, arg->raw, &location));
	location.in_user_memory |= arg->showing.user;
	if (format.count && location.kind == LOC_VALUE)
		return error__hint(error__new(ERR_SPEC, "an array must be in memory"),
				   "write +0(%s) to read where it points", arg->text);
	if (format.count)
		TRY(location__read_object(location, 0, size * format.count, reading.arena, &value));
	else if (value_format__is_string(format) && location.kind == LOC_MEMORY)
		TRY(location__address(location, 0, 8, reading.arena, &value));
	else
		TRY(location__read(location, 0, size * 8, reading.arena, &value));
	if (format.kind == FORMAT_STRING && !format.count && location.in_user_memory)
		format.kind = FORMAT_USTRING;
	/* The kernel refuses a register as a string, where we take it as the address of one. */
	reading.loads_as_typed &=
		value.expr && !arg->bitfield.width && !arg->showing.user &&
		(is_text || !value_format__is_string(format) || location.kind == LOC_MEMORY);
	ret->format = format;
	ret->value = value.expr;
	ret->unavailable = value.reason;
	if (reading.loads_as_typed)
		TRY_ALLOC(ret->raw = arena__strdup(reading.arena, arg->text));
	return NULL;
}

struct error *lookup__locate_raw(struct lookup *lookup, const char *text, struct location *ret)
{
	struct raw_reading reading = { lookup, lookup->place, dso__arch(lookup->image->dso),
				       lookup->moment.arena, true };
	const struct raw_fetch *raw;
	struct error *err = raw_fetch__parse(reading.arena, text, &raw);

	/* Its caret would be in the wrong text. */
	if (err) {
		free(TAKE(err->text));
		return err;
	}
	if (raw->kind == RAW_COMM || raw->kind == RAW_TEXT)
		return error__new(ERR_SPEC, "'%s' can only be read as a string", text);
	return raw_reading__location(&reading, raw, ret);
}
