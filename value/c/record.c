/* From an object, and how it is to be shown, to what a probe records. */
#include <inttypes.h>

#include "lib/path.h"
#include "value/basic-type.h"
#include "value/c/internal.h"
#include "value/lang/lang.h"

#define IPV4_SIZE 4
#define IPV6_SIZE 16
#define MAC_SIZE 6

struct recorder {
	struct environment *env;
	struct showing showing;
	struct object object;
};

static bool recorder__uses_views(const struct recorder *recorder)
{
	return !recorder->env->shows_plainly && !recorder->showing.as_number;
}

static struct value_format type__format(const struct type *type)
{
	if (type->kind == TYPE_FLOAT)
		return (struct value_format){ FORMAT_FLOAT, type->size, 0 };
	return (struct value_format){ type->is_signed ? FORMAT_SIGNED : FORMAT_HEX, type->size, 0 };
}

static struct error *type__default_format(const struct type *type, bool user, bool with_view,
					  struct value_format *ret)
{
	const struct type *element = type->target;

	if (with_view && type->view && type->kind != TYPE_ENUM)
		*ret = (struct value_format){ FORMAT_RECORD, MIN(type->size, UINT32_MAX), 0 };
	else if (type__is_number(type))
		*ret = type__format(type);
	else if (type->kind == TYPE_VOID || type->kind == TYPE_FUNCTION)
		return error__hint(
			error__new(ERR_NO_MEMBER, "'%s' has no value to read", type->name),
			"give the type to read it as, such as :x64");
	else if (type->kind == TYPE_ARRAY && type__is_letter(element))
		*ret = (struct value_format){ user ? FORMAT_USTRING : FORMAT_STRING, 0, 0 };
	else if (type->kind == TYPE_ARRAY && type__is_number(element) && type->count &&
		 type->count <= MAX_ARRAY_COUNT)
		*ret = (struct value_format){ type__format(element).kind, element->size,
					      type->count };
	else
		*ret = (struct value_format){ FORMAT_RECORD, MIN(type->size, UINT32_MAX), 0 };
	return NULL;
}

static struct error *type__check_text(const struct type *type)
{
	if (type->kind == TYPE_POINTER || type->kind == TYPE_ARRAY || type->is_char ||
	    (type->kind == TYPE_INT && type->size == sizeof(uint64_t)))
		return NULL;
	return error__hint(error__new(ERR_NO_MEMBER, "'%s' is not a string", type->name),
			   "a string is a pointer to characters, or an array of them");
}

/* A format never reads past a number: the bytes there are not the variable's. */
static struct error *type__given_format(const struct type *type, const struct showing *showing,
					struct value_format *ret)
{
	*ret = showing->format;
	if (value_format__is_string(*ret)) {
		ret->kind = showing->user ? FORMAT_USTRING : ret->kind;
		return type__check_text(type);
	}
	if (type__is_number(type) && !ret->count &&
	    (showing->bits_used > type->size * 8 ||
	     ((ret->kind == FORMAT_SYMBOL || ret->kind == FORMAT_SYMSTR) &&
	      type->size < ret->size)))
		return error__new(ERR_NO_MEMBER, "'%s' has only %" PRIu64 " bits", type->name,
				  type->size * 8);
	if (ret->kind == FORMAT_ERRNO && (!type__is_number(type) || type->kind == TYPE_FLOAT))
		return error__new(ERR_NO_MEMBER, "'%s' cannot hold an error's number", type->name);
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

static struct error *recorder__read_whole(struct recorder *recorder, uint32_t size,
					  struct value *ret)
{
	struct environment *env = recorder->env;
	const struct object *object = &recorder->object;

	TRY(location__read_object(object->location, object->bit_offset, size, env->arena, ret));
	if (env->check_read)
		TRY(env->check_read(env, object->variable, ret));
	return object__guard_value(object, ret, env->arena);
}

static struct error *recorder__read(struct recorder *recorder, struct value_format format,
				    struct value *ret)
{
	struct object *object = &recorder->object;
	uint32_t size = format.size ?: sizeof(uint64_t);

	if (format.count && object->type->kind == TYPE_POINTER)
		TRY(object__follow(object, recorder->showing.user, recorder->env));
	if (format.kind == FORMAT_RECORD && (!format.size || format.size > MAX_RECORD_SIZE))
		*ret = (struct value){ .reason = object->location.reason ?: UNAVAIL_TOO_LARGE };
	else if (format.kind == FORMAT_RECORD && type__is_unshowable(object->type))
		*ret = (struct value){ .reason = object->location.reason ?: UNAVAIL_UNKNOWN_TYPE };
	else if (format.count || format.kind == FORMAT_RECORD)
		return recorder__read_whole(recorder, size * MAX(format.count, 1), ret);
	else if (value_format__is_string(format) &&
		 (object->type->kind == TYPE_ARRAY || object->type->is_char))
		return object__address(object, recorder->env, ret);
	else
		return object__read(object, size * 8, recorder->env, ret);
	return NULL;
}

static struct error *recorder__plain(struct recorder *recorder, struct recording *ret)
{
	const struct showing *showing = &recorder->showing;
	struct type *type = recorder->object.type;

	if (type->kind != TYPE_POINTER || showing->format.count)
		TRY(type__fill(type));
	if (showing->has_format)
		TRY(type__given_format(type, showing, &ret->format));
	else
		TRY(type__default_format(type, showing->user, recorder__uses_views(recorder),
					 &ret->format));
	ret->is_pointer =
		ret->format.kind == FORMAT_HEX && ret->format.size == sizeof(uint64_t) &&
		(ret->format.count && type->target ? type->target : type)->kind == TYPE_POINTER;
	TRY(recorder__read(recorder, ret->format, &ret->value));
	ret->is_from_entry = recorder->object.location.is_on_entry &&
			     (ret->format.kind == FORMAT_RECORD ||
			      (value_format__is_string(ret->format) && type->kind == TYPE_ARRAY));
	return NULL;
}

/* A pointer stands for what it points at. One to bytes says nothing of their number. */
static struct error *recorder__network_address(struct recorder *recorder, struct recording *ret)
{
	bool is_mac = ret->format.kind == FORMAT_MAC,
	     is_pointer = recorder->object.type->kind == TYPE_POINTER;
	struct object *object = &recorder->object;
	uint64_t size;

	if (is_pointer)
		TRY(object__follow(object, recorder->showing.user, recorder->env));
	TRY(type__fill(object->type));
	size = object->type->size;
	if (is_mac &&
	    ((is_pointer && size <= 1) || (object->type->kind == TYPE_ARRAY && size > MAC_SIZE)))
		size = MAC_SIZE;
	if (object->bit_size ||
	    (is_mac ? size != MAC_SIZE : size != IPV4_SIZE && size != IPV6_SIZE))
		return error__hint(error__new(ERR_NO_MEMBER,
					      "'%s' does not have the %s bytes of such an address",
					      object->type->name, is_mac ? "6" : "4 or 16"),
				   "cast a pointer to it, as in *(char (*)[%d])p",
				   is_mac ? MAC_SIZE : IPV6_SIZE);
	ret->format.size = size;
	return size == IPV4_SIZE ? object__read(object, IPV4_SIZE * 8, recorder->env, &ret->value) :
				   recorder__read_whole(recorder, size, &ret->value);
}

static struct error *recording__set_parts(struct recording *recording,
					  const struct expr *const *parts, size_t count,
					  struct arena *arena)
{
	struct expr_piece pieces[NR_PATH_PARTS];

	for (size_t i = 0; i < count; i++) {
		TRY_ALLOC(parts[i]);
		pieces[i] = (struct expr_piece){ 64, parts[i] };
		if (parts[i]->kind == EXPR_FAIL) {
			recording->value = (struct value){ .reason = parts[i]->constant };
			return NULL;
		}
	}
	TRY_ALLOC(recording->value.expr = expr__pieces(arena, pieces, count));
	return NULL;
}

/* Its value is where it starts and how long it is: of text in bytes, and else in elements. */
static struct error *recording__of_sequence(struct recording *recording,
					    const struct sequence *sequence,
					    struct environment *env)
{
	struct arena *arena = env->arena;
	const struct expr *length = sequence->length;
	struct value start;

	TRY(object__address(&sequence->first, env, &start));
	length = expr__provided(arena,
				expr__arith(arena, OP_ULE, length, expr__const(arena, INT64_MAX)),
				length, UNAVAIL_OUT_OF_RANGE);
	recording->is_from_entry = sequence->first.location.is_on_entry;
	return recording__set_parts(recording,
				    (const struct expr *[]){ value__expr(start, arena), length },
				    NR_COUNTED_PARTS, arena);
}

/* Bytes with a length: those that a pointer leads to, or else the object's own. */
static struct error *recorder__counted(struct recorder *recorder, struct recording *ret)
{
	struct object object = recorder->object;
	struct environment *env = recorder->env;
	struct arena *arena = env->arena;
	uint64_t most = INT64_MAX;
	struct number start, length;
	struct sequence sequence;

	TRY(syntax__integer(recorder->showing.length, env, &length));
	TRY(object__open(&object, env) ?: object__sequence(&object, env, &sequence));
	if (sequence.first.type) {
		const struct expr *size =
			expr__arith(arena, OP_MUL, sequence.length,
				    expr__const(arena, sequence.first.type->size));

		sequence.length = expr__cond(arena, expr__arith(arena, OP_ULT, length.expr, size),
					     length.expr, size);
		return recording__of_sequence(ret, &sequence, env);
	}
	if (ret->format.kind == FORMAT_TEXT)
		TRY(type__check_text(object.type));
	if (object.type->kind != TYPE_POINTER &&
	    (object.type->kind != TYPE_INT || object.type->size != sizeof(uint64_t))) {
		TRY(type__fill(object.type));
		/* A character, or an array of one, may only be where more of them start. */
		most = object.type->size > 1 && object.type->count != 1 ? object.type->size : most;
		TRY(object__take_address(&object, env));
	}
	TRY(object__number(object, env, &start));
	length.expr = expr__provided(
		arena, expr__arith(arena, OP_ULE, length.expr, expr__const(arena, most)),
		length.expr, UNAVAIL_OUT_OF_RANGE);
	TRY_ALLOC(length.expr);
	if (length.expr->kind != EXPR_CONST || !length.expr->constant ||
	    length.expr->constant > MAX_RECORD_SIZE || start.expr->kind == EXPR_FAIL)
		return recording__set_parts(ret, (const struct expr *[]){ start.expr, length.expr },
					    NR_COUNTED_PARTS, arena);
	ret->format.size = length.expr->constant;
	TRY_ALLOC(ret->value.expr =
			  expr__load(arena, start.expr, ret->format.size, recorder->showing.user));
	return NULL;
}

/* One that holds more than can be recorded whole is shown as a slice of itself would be. */
static struct error *recording__as_slice(struct recording *recording, struct type *element,
					 struct arena *arena)
{
	struct view view = { VIEW_SEQUENCE, element, .pointer = { 0, 64 }, .length = { 64, 64 } };
	struct type slice = { TYPE_RECORD, recording->type->name, .size = 2 * sizeof(uint64_t) };

	TRY_ALLOC(slice.view = arena__copy(arena, &view, 1, sizeof(view)));
	TRY_ALLOC(recording->type = arena__copy(arena, &slice, 1, sizeof(slice)));
	recording->format = (struct value_format){ FORMAT_RECORD, slice.size, 0 };
	return NULL;
}

/* Shows the object as what it stands for. *@is_done is false if that is left to the others. */
static struct error *recorder__open(struct recorder *recorder, struct recording *ret, bool *is_done)
{
	const struct showing *showing = &recorder->showing;
	bool wants_text = showing->has_format && value_format__is_string(showing->format) &&
			  !showing->format.count;
	struct object *object = &recorder->object;
	struct environment *env = recorder->env;
	struct sequence sequence;

	if (object->type->is_reference)
		TRY(type__find_view(object->type));
	if (showing->as_number && object->type->is_reference && object->type->view)
		TRY(object__follow(object, false, env));
	if (showing->as_number)
		TRY(object__reduce(object, env));
	if (!wants_text && (showing->has_format ? object->type->kind != TYPE_RECORD :
						  !recorder__uses_views(recorder)))
		return NULL;
	TRY(object__open(object, env) ?: object__sequence(object, env, &sequence));
	if (!sequence.first.type || (showing->has_format && !wants_text))
		return NULL;
	*ret = (struct recording){ object->type, .format = { FORMAT_TEXT, 0, 0 } };
	*is_done = sequence.is_text || (wants_text && sequence.first.type->size == 1);
	if (!*is_done && !wants_text && object->type->size > MAX_RECORD_SIZE) {
		*is_done = true;
		TRY(recording__as_slice(ret, sequence.first.type, env->arena));
	}
	return *is_done ? recording__of_sequence(ret, &sequence, env) : NULL;
}

static bool type__is_struct(const struct type *type, const char *name)
{
	const char *tag = type->kind == TYPE_RECORD ? strstr(type->name, "struct ") : NULL;

	return tag && strcmp(tag + strlen("struct "), name) == 0;
}

static struct error *object__member_number(struct object object, const char *name,
					   struct environment *env, const struct expr **ret)
{
	struct number number;

	TRY(object__enter(&object, name, env) ?: object__number(object, env, &number));
	*ret = number.expr;
	return NULL;
}

/* A dentry does not say through which mount it was reached, so its filesystem's first is taken. */
static struct error *dentry__first_mount(struct object dentry, struct environment *env,
					 const struct expr **ret)
{
	const struct expr *offset;
	struct number first;

	TRY(object__enter(&dentry, "d_sb", env) ?: object__enter(&dentry, "s_mounts", env));
	if (dentry.type->kind == TYPE_POINTER) {
		TRY(environment__compute(env, "offsetof(struct mount, mnt)", &offset));
	} else {
		TRY(object__enter(&dentry, "next", env));
		TRY(environment__compute(
			env, "offsetof(struct mount, mnt) - offsetof(struct mount, mnt_instance)",
			&offset));
	}
	TRY(object__number(dentry, env, &first));
	*ret = expr__arith(env->arena, OP_ADD, first.expr, offset);
	return NULL;
}

static struct error *recorder__path(struct recorder *recorder, struct recording *ret)
{
	static const char *const texts[NR_PATH_PARTS] = {
		[PATH_ROOT_DENTRY] = "$current->fs->root.dentry",
		[PATH_ROOT_MOUNT] = "$current->fs->root.mnt",
		[PATH_PARENT_AT] = "offsetof(struct dentry, d_parent)",
		[PATH_NAME_AT] = "offsetof(struct dentry, d_name.name)",
		[PATH_NAME_LENGTH_AT] = "offsetof(struct dentry, d_name.len)",
		[PATH_HASHED_AT] = "offsetof(struct dentry, d_hash.pprev)",
		[PATH_MOUNT_AT] = "offsetof(struct mount, mnt)",
		[PATH_MOUNT_ROOT_AT] = "offsetof(struct mount, mnt.mnt_root)",
		[PATH_MOUNT_PARENT_AT] = "offsetof(struct mount, mnt_parent)",
		[PATH_MOUNTPOINT_AT] = "offsetof(struct mount, mnt_mountpoint)",
	};
	const struct expr *parts[NR_PATH_PARTS];
	struct object object = recorder->object;
	struct environment *env = recorder->env;
	struct value address;

	if (object.type->kind == TYPE_POINTER)
		TRY(object__follow(&object, false, env));
	if (type__is_struct(object.type, "file"))
		TRY(object__enter(&object, "f_path", env));
	if (type__is_struct(object.type, "path")) {
		TRY(object__member_number(object, "dentry", env, &parts[PATH_DENTRY]));
		TRY(object__member_number(object, "mnt", env, &parts[PATH_MOUNT]));
	} else if (type__is_struct(object.type, "dentry")) {
		TRY(object__address(&object, env, &address) ?:
			    dentry__first_mount(object, env, &parts[PATH_MOUNT]));
		parts[PATH_DENTRY] = address.expr ?: expr__fail(env->arena, address.reason);
	} else {
		return error__new(
			ERR_NO_MEMBER,
			"'%s' has no path: it is none of the kernel's struct file, path and dentry",
			recorder->object.type->name);
	}
	for (size_t i = PATH_ROOT_DENTRY; i < NR_PATH_PARTS; i++)
		TRY(environment__compute(env, texts[i], &parts[i]));
	return recording__set_parts(ret, parts, NR_PATH_PARTS, env->arena);
}

static struct error *recorder__run(struct recorder *recorder, struct recording *ret)
{
	struct object *object = &recorder->object;
	enum format_kind kind =
		recorder->showing.has_format ? recorder->showing.format.kind : FORMAT_RECORD;
	bool is_done = false;

	TRY(recorder__open(recorder, ret, &is_done));
	if (is_done)
		return NULL;
	/* A reference reads as a number that it refers to, and otherwise as a pointer. */
	if (object->type->is_reference) {
		TRY(type__fill(object->type));
		if (type__is_number(object->type->target))
			TRY(object__follow(object, false, recorder->env));
	}
	if (object->type->kind == TYPE_FUNCTION && kind == FORMAT_SYMBOL)
		TRY(object__take_address(object, recorder->env));
	*ret = (struct recording){ .type = object->type, .format = recorder->showing.format };
	switch (kind) {
	case FORMAT_IP:
	case FORMAT_MAC:
		return recorder__network_address(recorder, ret);
	case FORMAT_TEXT:
	case FORMAT_BYTES:
		return recorder__counted(recorder, ret);
	case FORMAT_PATH:
		return recorder__path(recorder, ret);
	default:
		return recorder__plain(recorder, ret);
	}
}

static bool environment__names_type(const void *data, const char *name)
{
	struct environment *env = (struct environment *)data;
	struct object object = {};
	struct type *type = NULL;
	SCOPED(error) struct error *err = env->find_name(env, name, &object);

	if (!err && !object.type)
		err = environment__find_type(env, name, &type);
	return type;
}

/* Now that the types are known, "(a) - b" can be told from a cast. */
static struct error *syntax__settle_casts(const struct syntax **syntax, struct environment *env,
					  struct arena *arena)
{
	struct span span = (*syntax)->span;
	struct syntax_source source = { .pos = span.start,
					.dialect = (*syntax)->dialect,
					.arena = arena,
					.is_type = environment__names_type,
					.data = env };
	const struct syntax *settled;

	if (!(*syntax)->may_hide_cast || (*syntax)->kind == SYNTAX_NAME)
		return NULL;
	TRY_ALLOC(source.text = arena__strndup(arena, (*syntax)->text, span.start + span.len));
	TRY(syntax__parse_all(source, &settled));
	*syntax = settled;
	return NULL;
}

struct error *syntax__record(const struct syntax *syntax, struct showing showing,
			     struct environment *env, struct recording *ret)
{
	struct recorder recorder = { .env = env, .showing = showing };
	SCOPED(arena) struct arena scratch = {};
	struct error *err;

	TRY(syntax__settle_casts(&syntax, env, &scratch));
	if (showing.length)
		TRY(syntax__settle_casts(&recorder.showing.length, env, &scratch));
	TRY(syntax__reach(syntax, env, showing.user, &recorder.object));
	err = recorder__run(&recorder, ret);
	if (err)
		return error__at(err, syntax->text, showing.span.len ? showing.span : syntax->span);
	if (ret->value.expr && ret->value.expr->nr_nodes > EXPR_MAX_NODES)
		ret->value = (struct value){ .reason = UNAVAIL_UNSUPPORTED };
	return NULL;
}
