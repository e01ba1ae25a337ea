#include "probe/body/image.h"

#include "dso/target.h"
#include "dwarf/index/index.h"
#include "dwarf/twin.h"
#include "probe/body/body.h"
#include "probe/outline/outline.h"

struct error *image__new_bare(struct dso *dso, struct image **ret)
{
	TRY_ALLOC(*ret = calloc(1, sizeof(**ret)));
	(*ret)->dso = (*ret)->frames.dso = dso;
	return NULL;
}

struct error *image__new(struct dso *dso, struct image **ret)
{
	SCOPED(image) struct image *image = NULL;
	struct error *err;

	TRY(image__new_bare(dso, &image));
	err = debuginfo__new(dso, &image->debuginfo);
	if (err && err->kind != ERR_NO_DEBUGINFO)
		return err;
	image->no_dwarf = err;
	image->frames.debuginfo = image->types.debuginfo = image->debuginfo;
	*ret = TAKE(image);
	return NULL;
}

struct error *image__new_twin(const struct image *original, struct image **ret)
{
	SCOPED(target) struct target *target = NULL;
	SCOPED(image) struct image *image = NULL;
	struct dso *dso;

	TRY(dso__reopen(original->dso, &target, &dso));
	TRY(image__new_bare(dso, &image));
	image->own_target = TAKE(target);
	TRY(debuginfo__new_twin(original->debuginfo, dso, &image->debuginfo));
	image->frames.debuginfo = image->types.debuginfo = image->debuginfo;
	*ret = TAKE(image);
	return NULL;
}

static void bodies__cleanup(struct hashmap *bodies)
{
	hashmap__for_each(entry, bodies)
		body__cleanup(entry->value);
	hashmap__cleanup(bodies);
}

void image__delete(struct image *image)
{
	if (!image)
		return;
	array__for_each(twin, image->twins, MAX_IMAGE_TWINS)
		image__delete(*twin);
	bodies__cleanup(&image->described_bodies);
	bodies__cleanup(&image->bare_bodies);
	hashmap__for_each(entry, &image->texts)
		source_text__cleanup(entry->value);
	hashmap__cleanup(&image->texts);
	type_table__cleanup(&image->types);
	frames__cleanup(&image->frames);
	btf_info__delete(image->btf);
	image__delete(image->kernel);
	hashmap__cleanup(&image->far_names);
	debuginfo__delete(image->debuginfo);
	error__delete(image->no_dwarf);
	arena__cleanup(&image->arena);
	target__delete(image->own_target);
	free(image);
}

struct error *image__btf(struct image *image, struct btf_info **ret)
{
	if (!image->has_tried_btf && dso__kind(image->dso) != DSO_USER)
		TRY(btf_info__new(image->dso, &image->btf));
	image->has_tried_btf = true;
	*ret = image->btf;
	return NULL;
}

struct error *image__kernel(struct image *image, struct image **ret)
{
	struct dso *kernel;

	if (dso__kind(image->dso) == DSO_MODULE && !image->kernel)
		TRY(target__kernel(dso__target(image->dso), &kernel) ?:
			    image__new(kernel, &image->kernel));
	*ret = image->kernel ?: image;
	return NULL;
}

struct error *image__need_dwarf(const struct image *image, const char *what)
{
	return image->debuginfo ? NULL :
				  error__wrap(error__copy(image->no_dwarf), "%s needs DWARF", what);
}

struct error *image__body_of(struct image *image, Dwarf_Die *subprogram, struct body **ret)
{
	struct body *body = hashmap__get(&image->described_bodies, (uintptr_t)subprogram->addr);

	if (!body) {
		TRY_ALLOC(body = arena__new(&image->arena, struct body));
		body->image = image;
		TRY(instance__new(image->debuginfo, subprogram, &image->arena, &body->instance));
		TRY(instance__take_lead_in(body->instance, image->dso));
		body->entry = body->instance->entry;
		TRY(hashmap__set(&image->described_bodies, (uintptr_t)subprogram->addr, body));
	}
	*ret = body;
	return NULL;
}

bool image__is_unread(const struct image *image)
{
	return !image->debuginfo && dso__kind(image->dso) != DSO_USER && !dso__has_code(image->dso);
}

struct error *image__body_at(struct image *image, struct elf_addr addr, struct body **ret)
{
	SCOPED(vec) struct die_list subprograms = {};
	SCOPED(code) struct code *code = NULL;
	struct body *body;

	if (image->debuginfo)
		TRY(index__bodies_at(image->debuginfo, addr, &subprograms));
	if (subprograms.len)
		return image__body_of(image, subprograms.items, ret);
	if (image->last_bare && code__insn_at(image->last_bare->code, addr)) {
		*ret = image->last_bare;
		return NULL;
	}
	if (!image__is_unread(image)) {
		TRY(code__new_at(image->dso, addr, &code));
		addr = code->entry;
	}
	body = hashmap__get(&image->bare_bodies, addr.v);
	if (!body) {
		TRY_ALLOC(body = arena__new(&image->arena, struct body));
		TRY(hashmap__set(&image->bare_bodies, addr.v, body));
		*body = (struct body){ .image = image, .entry = addr };
		body->code = TAKE(code);
	}
	image->last_bare = body->code ? body : NULL;
	*ret = body;
	return NULL;
}
