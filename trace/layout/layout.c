#include "trace/layout/layout.h"

/* Splits arguments into the reads that a backend makes, and puts their results together again. */

struct capture_list {
	VEC_FIELDS(struct capture);
};

static uint64_t object_size(struct value_format format)
{
	return (uint64_t)format.size * MAX(format.count, 1);
}

static bool is_wide_load(const struct expr *value)
{
	return value->kind == EXPR_LOAD && value->load.size > sizeof(uint64_t);
}

/* Otherwise its pieces make one number. */
static bool is_read_by_piece(const struct plan_arg *arg)
{
	return arg->value->kind == EXPR_PIECES &&
	       (value_format__is_object(arg->format) || arg->format.count ||
		object_size(arg->format) > sizeof(uint64_t));
}

static struct error *captures__add(struct capture_list *list, const struct expr *value,
				   struct plan_arg *arg, uint32_t bits)
{
	TRY_ALLOC(value);
	return vec__push(list,
			 (struct capture){
				 .kind = is_wide_load(value) ? CAPTURE_OBJECT : CAPTURE_NUMBER,
				 .value = value,
				 .arg = arg,
				 .bits = bits,
			 });
}

struct capture capture__of_indirect(struct plan_arg *arg)
{
	enum capture_kind kind = value_format__is_string(arg->format) ? CAPTURE_STRING :
				 arg->format.kind == FORMAT_PATH      ? CAPTURE_PATH :
				 arg->format.kind == FORMAT_RECORD    ? CAPTURE_FOLLOWED :
									CAPTURE_COUNTED;

	return (struct capture){ kind, arg->value, arg->format.kind == FORMAT_USTRING, .arg = arg };
}

static struct error *captures__add_strings(struct capture_list *list, struct plan_arg *arg,
					   struct arena *arena)
{
	struct capture capture = capture__of_indirect(arg);
	const struct expr *array = arg->value;

	if (!arg->format.count)
		return vec__push(list, capture);
	for (uint32_t i = 0; i < arg->format.count; i++) {
		int64_t offset = (int64_t)(array->load.offset + i * sizeof(uint64_t));

		capture.value = expr__load(arena, expr__add(arena, array->load.base, offset),
					   sizeof(uint64_t), array->load.user);
		TRY_ALLOC(capture.value);
		TRY(vec__push(list, capture));
	}
	return NULL;
}

static bool is_capturable(const struct plan_arg *arg)
{
	const struct expr *part;

	if (object_size(arg->format) > MAX_OBJECT_SIZE || arg->format.count > MAX_OBJECT_SIZE)
		return false;
	if (value_format__is_string(arg->format) && arg->format.count)
		return arg->value->kind == EXPR_LOAD;
	for (size_t i = 0; is_read_by_piece(arg) && (part = expr__operand(arg->value, i)); i++)
		if (is_wide_load(part) && part->load.size > MAX_OBJECT_SIZE)
			return false;
	return !is_wide_load(arg->value) || arg->value->load.size <= MAX_OBJECT_SIZE;
}

static bool plan_arg__needs_capture(const struct plan_arg *arg)
{
	return arg->value ? arg->value->kind != EXPR_COMM && arg->value->kind != EXPR_TEXT :
			    arg->raw != NULL;
}

static struct error *captures__add_arg(struct capture_list *list, struct plan_arg *arg,
				       bool follows, struct arena *arena)
{
	if (!plan_arg__needs_capture(arg))
		return NULL;
	if (!arg->value)
		return vec__push(list, (struct capture){ .kind = CAPTURE_RAW, .arg = arg });
	if (!is_capturable(arg)) {
		plan_arg__mark_unavailable(arg, UNAVAIL_TOO_LARGE);
		return NULL;
	}
	if (value_format__is_indirect(arg->format) || (follows && plan_arg__is_followed(arg)))
		return captures__add_strings(list, arg, arena);
	if (!is_read_by_piece(arg))
		return captures__add(list, arg->value, arg, object_size(arg->format) * 8);
	array__for_each(piece, arg->value->pieces.items, arg->value->pieces.len) {
		if (piece->value)
			TRY(captures__add(list, piece->value, arg, piece->bits));
	}
	return NULL;
}

/* The stack goes in chunks, because a read that runs past its end gives nothing. */
static struct error *captures__add_snapshot(struct capture_list *list, const struct arch *arch,
					    size_t nr_chunks, struct arena *arena)
{
	array__for_each(reg, arch->regs, arch->nr_regs)
		TRY(captures__add(list, expr__reg(arena, reg->number), NULL, 0));
	for (size_t i = 0; i < nr_chunks; i++) {
		const struct expr *start = expr__add(arena, expr__reg(arena, arch->sp),
						     (int64_t)(i * STACK_CHUNK_SIZE));

		TRY(captures__add(list, expr__load(arena, start, STACK_CHUNK_SIZE, false), NULL,
				  0));
	}
	return NULL;
}

/* A number that the tracer needs for itself. */
static struct error *captures__add_own(struct capture_list *list, const struct expr *value,
				       struct arena *arena, struct plan_arg **ret)
{
	TRY_ALLOC(*ret = arena__new(arena, struct plan_arg));
	**ret = (struct plan_arg){ .format = { FORMAT_HEX, sizeof(uint64_t), 0 }, .value = value };
	return captures__add(list, value, *ret, 0);
}

static struct error *traced_site__take_captures(struct traced_site *site,
						const struct capture_list *list,
						struct arena *arena)
{
	TRY_ALLOC(site->captures = arena__copy_vec(arena, list));
	site->nr_captures = list->len;
	return NULL;
}

static struct error *traced_site__plan_captures(struct traced_site *site,
						const struct layout_options *options,
						struct arena *arena)
{
	const struct plan_binary *binary = site->probe->binary;
	bool has_stack = options->stack_chunks && !(site->duty && site->duty->kind == DUTY_START);
	SCOPED(vec) struct capture_list list = {};

	array__for_each(arg, site->site->args, site->site->nr_args) {
		if (!arg->is_hidden || arg->operand || !options->skips_hidden)
			TRY(captures__add_arg(&list, arg, options->follows, arena));
	}
	if (duty__is_timed(site->duty) && site->duty->pairing == PAIR_BY_FRAME)
		TRY(captures__add_own(&list, site->site->frame, arena, &site->frame));
	if (site->site->goroutine)
		TRY(captures__add_own(&list, site->site->goroutine, arena, &site->goroutine));
	if (has_stack && binary->kind != DSO_USER && binary->arch->link_reg && site->site->symbol &&
	    !site->site->is_return_probe)
		TRY(captures__add_own(&list, expr__reg(arena, binary->arch->link_reg), arena,
				      &site->link));
	if (options->registers || (has_stack && binary->kind == DSO_USER))
		TRY(captures__add_snapshot(&list, binary->arch,
					   options->skips_user_stacks ? 0 : options->stack_chunks,
					   arena));
	site->has_stack_frames = has_stack && binary->kind != DSO_USER;
	return traced_site__take_captures(site, &list, arena);
}

static bool duty__has_key(const struct duty *duty, size_t nr_keys, const struct plan_arg *arg)
{
	array__for_each(key, duty->keys, nr_keys) {
		if (*key == arg)
			return true;
	}
	return false;
}

static struct error *traced_site__plan_kept(struct traced_site *site, const struct summary *summary,
					    struct arena *arena)
{
	SCOPED(vec) struct capture_list list = {};
	struct traced_site *kept;

	TRY_ALLOC(site->kept = kept = arena__copy(arena, site, 1, sizeof(*site)));
	if (summary->slow_ns)
		return NULL;
	kept->has_stack_frames = duty__provides(site->duty, KEY_STACK);
	kept->link = kept->has_stack_frames ? site->link : NULL;
	array__for_each(capture, site->captures, site->nr_captures) {
		if (capture->arg && (capture->arg == kept->link ||
				     duty__has_key(site->duty, summary->nr_keys, capture->arg)))
			TRY(vec__push(&list, *capture));
	}
	kept->frame = kept->goroutine = NULL;
	return traced_site__take_captures(kept, &list, arena);
}

static struct error *join_pieces(const struct plan_arg *arg, const struct hit_value *result,
				 struct arena *scratch, struct hit_value *ret)
{
	uint64_t size = object_size(arg->format), start = 0;
	uint8_t *object = arena__alloc(scratch, size, 1);

	TRY_ALLOC(object);
	*ret = (struct hit_value){ .data = { object, size } };
	array__for_each(piece, arg->value->pieces.items, arg->value->pieces.len) {
		if (piece->value) {
			struct bytes from = result->data;

			for (uint64_t bit = 0, to = start;
			     bit < MIN(piece->bits, from.size * 8) && to < size * 8; bit++, to++)
				object[to / 8] |= (from.data[bit / 8] >> bit % 8 & 1) << to % 8;
			ret->unavailable = ret->unavailable ?: result->unavailable;
			ret->unverified |= result->unverified;
			result++;
		}
		start += piece->bits;
	}
	return NULL;
}

static struct hit_value text_value(const char *text)
{
	return (struct hit_value){ .data = { (const uint8_t *)text, strlen(text) } };
}

static struct error *assemble_arg(const struct plan_arg *arg, const struct hit_value *results,
				  bool is_followed, const struct hit *hit, struct arena *scratch,
				  struct hit_value *ret)
{
	if (!arg->value && !arg->raw) {
		*ret = (struct hit_value){ .unavailable = arg->unavailable };
	} else if (!arg->value) {
		*ret = *results;
	} else if (arg->value->kind == EXPR_COMM) {
		*ret = text_value(hit->comm);
	} else if (arg->value->kind == EXPR_TEXT) {
		*ret = text_value(arg->value->text);
	} else if (value_format__is_string(arg->format)) {
		*ret = arg->format.count ? (struct hit_value){ .items = results } : *results;
		if (ret->data.size >= plan_arg__text_limit(arg))
			*ret = (struct hit_value){ .data = { ret->data.data,
							     plan_arg__text_limit(arg) } };
	} else if (is_followed || value_format__nr_parts(arg->format)) {
		*ret = *results;
	} else if (is_read_by_piece(arg)) {
		return join_pieces(arg, results, scratch, ret);
	} else {
		*ret = *results;
		ret->data.size = MIN(ret->data.size, object_size(arg->format));
	}
	return NULL;
}

static struct error *assemble_snapshot(const struct arch *arch, const struct hit_value *results,
				       size_t nr_results, struct arena *scratch,
				       struct thread_snapshot *ret)
{
	size_t nr_chunks = nr_results - arch->nr_regs, size = 0;
	uint8_t *stack = arena__alloc(scratch, nr_chunks, STACK_CHUNK_SIZE);

	TRY_ALLOC(stack);
	array__for_each(chunk, results + arch->nr_regs, nr_chunks) {
		if (chunk->unavailable)
			break;
		memcpy(stack + size, chunk->data.data, STACK_CHUNK_SIZE);
		size += STACK_CHUNK_SIZE;
	}
	*ret = (struct thread_snapshot){ results, { stack, size } };
	return NULL;
}

static uint64_t number_or_zero(const struct hit_value *value)
{
	return value->unavailable ? 0 : hit_value__number(value);
}

struct error *traced_site__assemble(const struct traced_site *site, const struct hit_value *results,
				    struct arena *scratch, struct hit *hit)
{
	struct hit_value *values = arena__array(scratch, struct hit_value, site->site->nr_args);
	size_t next = 0;

	TRY_ALLOC(values);
	hit->probe = site->probe;
	hit->site = site->site;
	hit->site_number = site->number;
	hit->duty = site->duty;
	hit->values = values;
	hit->stack.snapshot = (struct thread_snapshot){};
	array__for_each(arg, site->site->args, site->site->nr_args) {
		bool is_captured = next < site->nr_captures && site->captures[next].arg == arg;

		if (is_captured || !plan_arg__needs_capture(arg))
			TRY(assemble_arg(arg, results + next,
					 is_captured &&
						 site->captures[next].kind == CAPTURE_FOLLOWED,
					 hit, scratch, values));
		values++;
		while (next < site->nr_captures && site->captures[next].arg == arg)
			next++;
	}
	hit->frame = site->frame ? number_or_zero(&results[next++]) : 0;
	hit->goroutine = site->goroutine ? number_or_zero(&results[next++]) : 0;
	hit->stack.link = site->link ? number_or_zero(&results[next++]) : 0;
	if (next == site->nr_captures)
		return NULL;
	return assemble_snapshot(site->probe->binary->arch, results + next,
				 site->nr_captures - next, scratch, &hit->stack.snapshot);
}

static struct error *layout__add_site(struct layout *layout, const struct plan_probe *probe,
				      const struct plan_site *site,
				      const struct layout_options *options)
{
	struct traced_site *traced = &layout->sites[layout->nr_sites];

	*traced =
		(struct traced_site){ .probe = probe, .site = site, .number = layout->nr_sites++ };
	if (site->role == ROLE_COMPANION)
		return NULL;
	traced->duty = layout->duties ? &layout->duties[traced->number] : NULL;
	if (options->filter && !(options->summary && options->summary->is_timed))
		TRY(filter__bind(options->filter, probe, site, &layout->arena, &traced->condition));
	TRY(traced_site__plan_captures(traced, options, &layout->arena));
	return options->summarises ?
		       traced_site__plan_kept(traced, options->summary, &layout->arena) :
		       NULL;
}

static int compare_places(const struct traced_site *a, const struct traced_site *b)
{
	int order =
		strcmp(a->probe->binary->path ?: "", b->probe->binary->path ?: "")		 ?:
			strcmp(a->site->tracepoint_group ?: "", b->site->tracepoint_group ?: "") ?:
			strcmp(a->site->tracepoint ?: "", b->site->tracepoint ?: "");

	if (order)
		return order;
	if (a->site->is_return_probe != b->site->is_return_probe)
		return a->site->is_return_probe ? 1 : -1;
	return COMPARE(a->site->addr.v, b->site->addr.v);
}

/* Entry values are saved before anything reads them, and a call is entered before it is left. */
static uint64_t firing_rank(const struct traced_site *site)
{
	static const uint64_t ranks[] = {
		[ROLE_COMPANION] = 0, [ROLE_ENTRY] = 1, [ROLE_BLOCK] = 2,
		[ROLE_LINE] = 3,      [ROLE_EXIT] = 4,
	};

	/* A callee's own exit comes before that of the calls which wait for it. */
	if (site->step && site->step->kind != STEP_ENTER)
		return ARRAY_SIZE(ranks) + site->step->rank;
	return ranks[site->site->role];
}

/* Two points at one address fire by their lines. From a point to itself, the end comes first. */
static uint64_t span_rank(const struct traced_site *site)
{
	if (!duty__is_timed(site->duty) || site->duty->nests)
		return 0;
	return (uint64_t)site->site->source.line << 1 | (site->duty->kind == DUTY_START);
}

static int compare_sites(const void *left, const void *right)
{
	const struct traced_site *a = *(struct traced_site *const *)left;
	const struct traced_site *b = *(struct traced_site *const *)right;
	int order = compare_places(a, b);

	if (order)
		return order;
	return COMPARE(firing_rank(a), firing_rank(b))	   ?:
		       COMPARE(span_rank(a), span_rank(b)) ?:
							     COMPARE(a->number, b->number);
}

static struct error *layout__find_hooks(struct layout *layout)
{
	struct traced_site **sorted =
		arena__array(&layout->arena, struct traced_site *, layout->nr_sites);
	struct hook *hook = NULL;

	layout->hooks = arena__array(&layout->arena, struct hook, layout->nr_sites);
	TRY_ALLOC(sorted && layout->hooks);
	for (size_t i = 0; i < layout->nr_sites; i++)
		sorted[i] = &layout->sites[i];
	qsort(sorted, layout->nr_sites, sizeof(struct traced_site *), compare_sites);

	array__for_each(next, sorted, layout->nr_sites) {
		const struct traced_site *site = *next;

		if (!hook || compare_places(hook->sites[0], site)) {
			hook = &layout->hooks[layout->nr_hooks++];
			*hook = (struct hook){ site->probe->binary, site->site, next, 0 };
		}
		if (site->site->semaphore.v)
			hook->site = site->site;
		hook->nr_sites++;
	}
	return NULL;
}

struct error *layout__init(struct layout *layout, struct plan *plan,
			   const struct layout_options *options)
{
	const struct tail_calls *tail_calls = options->tail_calls ?: &(struct tail_calls){};
	size_t nr_sites = tail_calls->steps.len;

	vec__for_each(probe, &plan->probes)
		nr_sites += probe->sites.len;
	TRY_ALLOC(layout->sites = arena__array(&layout->arena, struct traced_site, nr_sites));
	if (options->summary)
		TRY(summary__assign_duties(options->summary, plan, options->filter, &layout->arena,
					   &layout->duties));
	vec__for_each(probe, &plan->probes)
		vec__for_each(site, &probe->sites)
			TRY(layout__add_site(layout, probe, site, options));
	vec__for_each(step, &tail_calls->steps) {
		TRY(layout__add_site(layout, step->probe, &step->site, options));
		layout->sites[layout->nr_sites - 1].step = step;
	}
	return layout__find_hooks(layout);
}

void layout__cleanup(struct layout *layout)
{
	arena__cleanup(&layout->arena);
}

bool layout__has_uretprobe(const struct layout *layout)
{
	array__for_each(hook, layout->hooks, layout->nr_hooks)
		if (hook__is_uretprobe(hook))
			return true;
	return false;
}
