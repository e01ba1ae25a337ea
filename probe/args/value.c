#include "probe/args/value.h"

#include <ctype.h>
#include <inttypes.h>

#include "lib/suggest.h"
#include "probe/args/result.h"
#include "probe/emit/tracefs/tracefs.h"

/* Fetches in the kernel's own syntax become expressions too, to be checked and read by BPF. */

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

static struct error *value__apply_bitfield(const struct spec_arg *arg, struct arena *arena,
					   struct plan_arg *ret);

/* The same for a fetch in the kernel's own syntax. */
static struct error *value__resolve_raw(struct lookup *lookup, const struct spec_arg *arg,
					struct plan_arg *ret)
{
	struct raw_reading reading = { lookup, lookup->place, dso__arch(lookup->image->dso),
				       lookup->moment.arena, true };
	bool is_text = arg->raw->kind == RAW_COMM || arg->raw->kind == RAW_TEXT;
	struct value_format format = { is_text ? FORMAT_STRING : FORMAT_HEX, 0, 0 };
	struct location location;
	struct value value;
	uint32_t size;

	format = arg->has_cast ? arg->cast : format;
	size = format.size ?: sizeof(uint64_t);
	format.size = value_format__is_string(format) ? 0 : size;
	if (is_text && (format.kind != FORMAT_STRING || format.count))
		return error__new(ERR_SPEC, "'%s' can only be read as a string", arg->text);
	TRY(raw_reading__location(&reading, arg->raw, &location));
	location.in_user_memory |= arg->user;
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
		value.expr && !arg->bitfield.width && !arg->user &&
		(is_text || !value_format__is_string(format) || location.kind == LOC_MEMORY);
	ret->format = format;
	ret->value = value.expr;
	ret->unavailable = value.reason;
	if (reading.loads_as_typed)
		TRY_ALLOC(ret->raw = arena__strdup(reading.arena, arg->text));
	return value__apply_bitfield(arg, reading.arena, ret);
}

/* Something that has a type: a variable, or what a chain of accesses has reached. */
struct object {
	struct type *type;
	struct location location;
	uint64_t bit_offset;
	uint32_t bit_size; /* of a bitfield */
};

struct reading {
	struct lookup *lookup;
	const struct spec_arg *arg;
	struct arena *arena;
	struct object object;
};

static bool type__is_number(const struct type *type)
{
	return type->kind != TYPE_VOID && type->kind != TYPE_ARRAY && type->kind != TYPE_RECORD &&
	       type->kind != TYPE_FUNCTION && is_integer_size(type->size);
}

static struct error *reading__number(struct reading *reading, unsigned int bits, struct value *ret)
{
	const struct object *object = &reading->object;

	TRY(location__read(object->location, object->bit_offset,
			   object->bit_size ? MIN(object->bit_size, 64) : bits, reading->arena,
			   ret));
	if (ret->expr && object->bit_size)
		TRY_ALLOC(ret->expr = expr__bits(reading->arena, ret->expr, 0, object->bit_size,
						 object->type->is_signed));
	return NULL;
}

static struct error *reading__address(struct reading *reading, struct value *ret)
{
	const struct object *object = &reading->object;

	return location__address(object->location, object->bit_offset, object->type->size * 8,
				 reading->arena, ret);
}

/* Goes from a pointer to what it points at, which may have outlived the pointer. */
static struct error *reading__follow(struct reading *reading, bool to_user)
{
	struct object *object = &reading->object;
	uint64_t bit_offset = object->bit_offset;
	struct location pointer = location__narrow(object->location, &bit_offset, 64);
	struct value address;

	TRY(type__fill(object->type));
	if (!object->type->target)
		return error__new(ERR_NO_MEMBER, "nothing says what '%s' points at",
				  object->type->name);
	TRY(reading__number(reading, 64, &address));
	*object = (struct object){ .type = object->type->target,
				   .location = location__missing(address.reason) };
	if (address.expr)
		object->location = (struct location){ .kind = LOC_MEMORY,
						      .expr = address.expr,
						      .in_user_memory = to_user };
	if (pointer.kind != LOC_POINTER)
		return NULL;
	object->bit_offset = (uint64_t)pointer.offset * 8;
	return moment__locate(&reading->lookup->moment, pointer.pointee, &object->location);
}

/* Only the object's vtable says where its virtual base is. */
static struct error *reading__enter_virtual(struct reading *reading, const struct type_member *base)
{
	struct arena *arena = reading->arena;
	const struct expr *vtable, *offset;
	struct value address;

	TRY(location__address(reading->object.location,
			      reading->object.bit_offset + base->bit_offset, 64, arena, &address));
	reading->object = (struct object){ .type = base->type,
					   .location = location__missing(address.reason) };
	if (!address.expr)
		return NULL;
	vtable = expr__load(arena, address.expr, sizeof(uint64_t), false);
	offset = expr__load(arena, expr__add(arena, vtable, -(int64_t)base->vtable_slot),
			    sizeof(uint64_t), false);
	reading->object.location.kind = LOC_MEMORY;
	TRY_ALLOC(reading->object.location.expr = expr__arith(arena, OP_ADD, address.expr, offset));
	return NULL;
}

static struct error *reading__member(struct reading *reading, const struct access *access,
				     bool to_user)
{
	struct object *object = &reading->object;
	const char *name = access->member;
	struct type_member member;

	/* Rust's DWARF calls a tuple's fields __0, __1 and so on. */
	if (isdigit((unsigned char)*name))
		TRY_ALLOC(name = arena__printf(reading->arena, "__%s", name));
	/* Either sign does for either case: there is only one thing that it can mean. */
	if (object->type->kind == TYPE_POINTER)
		TRY(reading__follow(reading, to_user));
	TRY(type__fill(object->type));
	if (object->type->kind == TYPE_ARRAY && access->kind == ACCESS_ARROW)
		object->type = object->type->target;
	if (object->type->kind != TYPE_RECORD)
		return error__new(ERR_NO_MEMBER, "'%s' has no members", object->type->name);
	TRY(type__find_member(object->type, name, &member));
	while (member.vtable_slot) {
		TRY(reading__enter_virtual(reading, &member));
		TRY(type__find_member(object->type, name, &member));
	}
	object->type = member.type;
	object->bit_offset += member.bit_offset;
	object->bit_size = member.bit_size;
	return NULL;
}

static struct error *reading__element(struct reading *reading, int64_t index, bool to_user)
{
	struct object *object = &reading->object;
	struct type *type = object->type;
	int64_t distance;

	if (type->kind == TYPE_POINTER) {
		TRY(reading__follow(reading, to_user));
	} else if (type->kind == TYPE_ARRAY) {
		TRY(type__fill(type));
		/* Old code declares a flexible array with one element. */
		if (index < 0 || (type->count > 1 && (uint64_t)index >= type->count))
			return error__new(ERR_NO_MEMBER, "index %" PRId64 " is outside '%s'", index,
					  type->name);
		object->type = type->target;
	} else {
		return error__new(ERR_NO_MEMBER, "'%s' is neither an array nor a pointer",
				  type->name);
	}
	TRY(type__fill(object->type));
	if (index && !object->type->size)
		return error__new(ERR_NO_MEMBER, "the size of '%s' is not known",
				  object->type->name);
	if (__builtin_mul_overflow(index, object->type->size * 8, &distance))
		return error__new(ERR_NO_MEMBER, "index %" PRId64 " is too large", index);
	object->bit_offset += (uint64_t)distance;
	return NULL;
}

static struct error *reading__take_address(struct reading *reading)
{
	struct object *object = &reading->object;
	struct type *pointer = arena__new(reading->arena, struct type);
	struct value address;

	TRY_ALLOC(pointer);
	if (object->bit_size)
		return error__new(ERR_NO_MEMBER, "a bitfield has no address");
	TRY(reading__address(reading, &address));
	*pointer = (struct type){ .kind = TYPE_POINTER,
				  .size = sizeof(uint64_t),
				  .target = object->type };
	TRY_ALLOC(pointer->name = arena__printf(reading->arena, "%s%s*", object->type->name,
						object->type->kind == TYPE_POINTER ? "" : " "));
	*object = (struct object){ .type = pointer, .location = location__missing(address.reason) };
	if (address.expr)
		object->location = (struct location){ .kind = LOC_VALUE, .expr = address.expr };
	return NULL;
}

static struct error *reading__access(struct reading *reading, const struct access *access)
{
	const struct spec_arg *arg = reading->arg;
	bool to_user = arg->user;

	/* Only the last pointer is known to be the user's; a kernel read of the others works. */
	for (const struct access *later = access + 1; later < arg->accesses + arg->nr_accesses;
	     later++)
		to_user &= later->kind != ACCESS_ARROW && later->kind != ACCESS_DEREF;
	if (reading->object.type->is_reference)
		TRY(reading__follow(reading, false));
	switch (access->kind) {
	case ACCESS_ARROW:
	case ACCESS_DOT:
		return reading__member(reading, access, to_user);
	case ACCESS_INDEX:
	case ACCESS_DEREF:
		return reading__element(reading, access->kind == ACCESS_INDEX ? access->index : 0,
					to_user);
	case ACCESS_ADDRESS:
		break;
	}
	return reading__take_address(reading);
}

static struct value_format type__format(const struct type *type)
{
	if (type->kind == TYPE_FLOAT)
		return (struct value_format){ FORMAT_FLOAT, type->size, 0 };
	return (struct value_format){ type->is_signed ? FORMAT_SIGNED : FORMAT_HEX, type->size, 0 };
}

static struct error *object__default_format(const struct object *object, bool user,
					    struct value_format *ret)
{
	const struct type *type = object->type, *element = type->target;

	if (type__is_number(type))
		*ret = type__format(type);
	else if (type->kind == TYPE_VOID || type->kind == TYPE_FUNCTION)
		return error__hint(
			error__new(ERR_NO_MEMBER, "'%s' has no value to read", type->name),
			"give the type to read it as, such as :x64");
	else if (type->kind == TYPE_ARRAY && element->is_char && !strstr(element->name, "signed") &&
		 strstr(element->name, "char"))
		*ret = (struct value_format){ user ? FORMAT_USTRING : FORMAT_STRING, 0, 0 };
	else if (type->kind == TYPE_ARRAY && type__is_number(element) && type->count &&
		 type->count <= TRACEFS_MAX_ARRAY)
		*ret = (struct value_format){ type__format(element).kind, element->size,
					      type->count };
	else
		*ret = (struct value_format){ FORMAT_RECORD, MIN(type->size, UINT32_MAX), 0 };
	return NULL;
}

/* A cast never reads past a number: the bytes there are not the variable's. */
static struct error *object__cast_format(const struct object *object, const struct spec_arg *arg,
					 struct value_format *ret)
{
	const struct type *type = object->type;
	bool is_text = value_format__is_string(arg->cast);

	*ret = arg->cast;
	if (is_text && arg->user)
		ret->kind = FORMAT_USTRING;
	if (is_text && type->kind != TYPE_POINTER && type->kind != TYPE_ARRAY && !type->is_char &&
	    !(type->kind == TYPE_INT && type->size == sizeof(uint64_t)))
		return error__hint(error__new(ERR_NO_MEMBER, "'%s' is not a string", type->name),
				   "a string is a pointer to characters, or an array of them");
	if (is_text)
		return NULL;
	if (type__is_number(type) && !ret->count &&
	    (arg->bitfield.offset + arg->bitfield.width > type->size * 8 ||
	     ((ret->kind == FORMAT_SYMBOL || ret->kind == FORMAT_SYMSTR) &&
	      type->size < ret->size)))
		return error__new(ERR_NO_MEMBER, "'%s' has only %" PRIu64 " bits", type->name,
				  type->size * 8);
	if (ret->count && !ret->size && type->target)
		ret->size = type->target->size;
	/* In a wider signed type, an unsigned number keeps its value. */
	if (ret->kind == FORMAT_SIGNED && !ret->count && ret->size > type->size &&
	    type__is_number(type) && !type->is_signed)
		ret->kind = FORMAT_UNSIGNED;
	if (!ret->count && type->size && type->size <= sizeof(uint64_t) &&
	    (!ret->size || ret->size > type->size))
		ret->size = type->size;
	if (!is_integer_size(ret->size))
		return error__hint(error__new(ERR_NO_MEMBER,
					      "'%s' has no size that can be read as one number",
					      type->name),
				   "give the size, as in :x32");
	return NULL;
}

static struct error *reading__value(struct reading *reading, struct value_format format,
				    struct value *ret)
{
	struct object *object = &reading->object;
	uint32_t size = format.size ?: sizeof(uint64_t);

	if (format.count && object->type->kind == TYPE_POINTER)
		TRY(reading__follow(reading, reading->arg->user));
	if (format.kind == FORMAT_RECORD && (!format.size || format.size > MAX_RECORD_SIZE)) {
		*ret = (struct value){ .reason = object->location.reason ?: UNAVAIL_TOO_LARGE };
		return NULL;
	}
	if (format.kind == FORMAT_RECORD && type__is_unshowable(object->type)) {
		*ret = (struct value){ .reason = object->location.reason ?: UNAVAIL_UNKNOWN_TYPE };
		return NULL;
	}
	if (format.count || format.kind == FORMAT_RECORD)
		return location__read_object(object->location, object->bit_offset,
					     size * MAX(format.count, 1), reading->arena, ret);
	if (value_format__is_string(format) &&
	    (object->type->kind == TYPE_ARRAY || object->type->is_char))
		return reading__address(reading, ret);
	return reading__number(reading, size * 8, ret);
}

/* Takes bits out of the value, if @arg has a cast such as b4@2/32. */
static struct error *value__apply_bitfield(const struct spec_arg *arg, struct arena *arena,
					   struct plan_arg *ret)
{
	if (arg->bitfield.width && ret->value)
		TRY_ALLOC(ret->value = expr__bits(arena, ret->value, arg->bitfield.offset,
						  arg->bitfield.width, false));
	return NULL;
}

static struct error *reading__finish(struct reading *reading, struct plan_arg *ret)
{
	const struct spec_arg *arg = reading->arg;
	struct object *object = &reading->object;
	struct value value;

	/* A reference reads as a number that it refers to, and otherwise as a pointer. */
	if (object->type->is_reference) {
		TRY(type__fill(object->type));
		if (type__is_number(object->type->target))
			TRY(reading__follow(reading, false));
	}
	if (object->type->kind != TYPE_POINTER || arg->cast.count)
		TRY(type__fill(object->type));
	if (arg->has_cast)
		TRY(object__cast_format(object, arg, &ret->format));
	else
		TRY(object__default_format(object, arg->user, &ret->format));
	ret->type = object->type;
	ret->is_pointer =
		ret->format.kind == FORMAT_HEX && ret->format.size == sizeof(uint64_t) &&
		(ret->format.count && object->type->target ? object->type->target : object->type)
				->kind == TYPE_POINTER;
	TRY(reading__value(reading, ret->format, &value));
	if (value.expr && value.expr->nr_nodes > EXPR_MAX_NODES / 2)
		value = (struct value){ .reason = UNAVAIL_UNSUPPORTED };
	TRY(lookup__check_reads(reading->lookup, arg->variable, &value));
	ret->value = value.expr;
	ret->unavailable = value.reason;
	return value__apply_bitfield(arg, reading->arena, ret);
}

/* In a method, a bare name can be a member of the object. */
static bool reading__start_at_this(struct reading *reading)
{
	struct access access = { .kind = ACCESS_ARROW, .member = reading->arg->variable };
	struct instance *instance = reading->lookup->place->instance;
	SCOPED(error) struct error *err = NULL;
	struct parameter this;

	if (!instance || !instance__has(instance, TRAIT_THIS))
		return false;
	err = lookup__find(reading->lookup, "this", &this);
	if (err)
		return false;
	reading->object = (struct object){ .type = this.type, .location = this.location };
	err = reading__member(reading, &access, false);
	return !err;
}

static struct error *reading__start(struct reading *reading)
{
	static const struct type word = { .kind = TYPE_INT,
					  .name = "unsigned long",
					  .size = sizeof(uint64_t) };
	const struct spec_arg *arg = reading->arg;
	struct parameter root;

	if (arg->kind == ARG_RETVAL) {
		TRY(place__result(reading->lookup->place, reading->arena, &root));
	} else {
		bool is_local;

		TRY(lookup__is_local(reading->lookup, arg->variable, &is_local));
		if (!is_local && reading__start_at_this(reading))
			return NULL;
		TRY(lookup__find(reading->lookup, arg->variable, &root));
	}
	reading->object = (struct object){ .type = root.type ?: (struct type *)&word,
					   .location = root.location };
	return NULL;
}

struct error *value__resolve(struct lookup *lookup, const struct probe_spec *spec,
			     const struct spec_arg *arg, struct plan_arg *ret)
{
	struct reading reading = { .lookup = lookup, .arg = arg, .arena = lookup->moment.arena };
	struct error *err;

	if (arg->kind == ARG_RAW) {
		err = value__resolve_raw(lookup, arg, ret);
		return err ? error__at(err, spec->text, arg->span) : NULL;
	}
	err = reading__start(&reading);
	if (err)
		return error__at(err, spec->text,
				 arg->variable_span.len ? arg->variable_span : arg->span);
	array__for_each(access, arg->accesses, arg->nr_accesses) {
		err = reading__access(&reading, access);
		if (err)
			return error__at(err, spec->text, access->span);
	}
	err = reading__finish(&reading, ret);
	return err ? error__at(err, spec->text, arg->has_cast ? arg->cast_span : arg->span) : NULL;
}
