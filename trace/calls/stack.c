#include "trace/calls/stack.h"

#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>

#include "lib/clock.h"
#include "lib/path.h"
#include "trace/backend.h"
#include "trace/calls/unwind.h"

/* Each call takes a word of the stack, so only a table that is wrong leads further. */
#define MAX_CALLS 4096
/* The kernel's list has the probe's address, or one just past the instruction there. */
#define MAX_SITE_DISTANCE 16
#define MAX_TRACER_FRAMES 16
/* Where arm64 signs a return address. All of these are set in one of the kernel. */
#define KERNEL_SIGNATURE_BITS 0xffff000000000000
/* No hit that is still to come is expected to be older than this. */
#define MAX_HIT_AGE_NS (30 * NS_PER_S)

static const struct stack_cut too_deep = { "too-deep", "the rest of the stack was not recorded" };
static const struct stack_cut no_rule = { "no-unwind-info", "nothing says how to find the caller" };

struct error *stack_walker__init(struct stack_walker *walker, const struct plan *plan,
				 struct address_book *book)
{
	walker->book = book;
	return plan__probes_in(plan, true) ? mappings__new(&walker->mappings) : NULL;
}

void stack_walker__cleanup(struct stack_walker *walker)
{
	mappings__delete(walker->mappings);
	vec__cleanup(&walker->frames);
}

struct error *stack_walker__keep_up(struct stack_walker *walker)
{
	uint64_t now = clock__now_ns();

	return walker->mappings ?
		       mappings__advance(walker->mappings, now - MIN(now, MAX_HIT_AGE_NS)) :
		       NULL;
}

/* From the plan: an address cannot tell which of the calls that start there is meant. */
static struct error *stack_walker__add_site(struct stack_walker *walker, const struct hit *hit)
{
	const struct plan_site *site = hit->site;

	for (size_t i = 0; i <= site->nr_inlined_at; i++)
		TRY(vec__push(&walker->frames,
			      (struct stack_frame){
				      .source = i ? site->inlined_at[i - 1] : site->source,
				      .binary = hit->probe->binary->name,
				      .is_inlined = i < site->nr_inlined_at,
			      }));
	return NULL;
}

static struct error *stack_walker__add_caller(struct stack_walker *walker, struct run_addr addr,
					      struct file_off file_off,
					      const struct named_address *place)
{
	for (size_t i = 0; i < MAX(place->nr_frames, 1); i++) {
		struct stack_frame frame = {
			{}, place->binary, i + 1 < place->nr_frames, addr, file_off
		};

		if (place->nr_frames)
			frame.source = place->frames[i];
		frame.source.function = frame.source.function ?: place->symbol;
		TRY(vec__push(&walker->frames, frame));
	}
	return NULL;
}

static bool records_tracepoint(const char *symbol)
{
	static const char *const prefixes[] = { "perf_trace_",	 "trace_event_",  "__traceiter_",
						"bpf_",		 "perf_syscall_", "ftrace_syscall_",
						"trace_call_bpf" };

	array__for_each(prefix, prefixes, ARRAY_SIZE(prefixes)) {
		if (symbol && starts_with(symbol, *prefix))
			return true;
	}
	return false;
}

/*
 * The kernel follows frame pointers, and so passes over the caller of a function that has no frame
 * yet, or no longer. Only then does the link register lead out of the function.
 */
static struct error *stack_walker__add_link(struct stack_walker *walker, const struct hit *hit,
					    struct reader rest)
{
	struct run_addr link = { hit->stack.link | KERNEL_SIGNATURE_BITS };
	struct named_address place;

	if (!hit->stack.link || link.v == reader__uint(&rest, sizeof(uint64_t)))
		return NULL;
	TRY(address_book__describe_kernel(walker->book, (struct run_addr){ link.v - 1 }, &place));
	return place.symbol && strcmp(place.symbol, hit->site->symbol) != 0 ?
		       stack_walker__add_caller(walker, link, (struct file_off){}, &place) :
		       NULL;
}

/* The kernel's list may begin with the tracer's own frames, up to and with the probed function. */
static struct error *stack_walker__kernel(struct stack_walker *walker, const struct hit *hit)
{
	struct reader reader = reader__at(hit->stack.frames, 0);
	size_t own_frames = walker->frames.len;
	bool passed_site = !hit->site->symbol;

	if (!hit->stack.frames.size || hit->stack.is_full)
		walker->cut = &too_deep;
	while (reader__left(&reader)) {
		struct run_addr addr = { reader__uint(&reader, sizeof(uint64_t)) };
		struct named_address place;

		/* arm64 lists the probe's own address, which at an entry has no call before it. */
		if (!passed_site && !hit->site->is_return_probe && !hit->site->offset) {
			TRY(address_book__describe_kernel(walker->book, addr, &place));
			if (place.symbol && !strcmp(place.symbol, hit->site->symbol))
				addr.v++;
		}
		/* A return address may already belong to the next line, or the next function. */
		TRY(address_book__describe_kernel(walker->book, (struct run_addr){ addr.v - 1 },
						  &place));
		if (!passed_site && !hit->site->is_return_probe && place.symbol &&
		    !strcmp(place.symbol, hit->site->symbol) &&
		    place.offset + 1 - hit->site->offset <= MAX_SITE_DISTANCE &&
		    walker->frames.len - own_frames <= MAX_TRACER_FRAMES) {
			walker->frames.len = own_frames;
			passed_site = true;
			TRY(stack_walker__add_link(walker, hit, reader));
		} else if (!hit->site->tracepoint || walker->frames.len > own_frames ||
			   !records_tracepoint(place.symbol)) {
			TRY(stack_walker__add_caller(walker, addr, (struct file_off){}, &place));
		}
	}
	return NULL;
}

/* *ret is NULL unless the very file that was mapped can still be reached. */
static struct error *stack_walker__open(struct stack_walker *walker, pid_t pid,
					const struct code_mapping *mapping, struct dso **ret)
{
	char in_its_root[PATH_MAX];
	const char *const paths[] = { mapping->path, in_its_root };
	struct stat status;

	*ret = NULL;
	snprintf(in_its_root, sizeof(in_its_root), "/proc/%d/root%s", pid, mapping->path);
	array__for_each(path, paths, ARRAY_SIZE(paths))
		if (*mapping->path == '/' && !stat(*path, &status) &&
		    status.st_ino == mapping->inode)
			return address_book__program(walker->book, *path, ret);
	return NULL;
}

/* *dso is NULL unless @inside is in the code of a file that can be had. */
static struct error *stack_walker__find(struct stack_walker *walker, pid_t pid,
					struct run_addr inside, struct named_address *place,
					struct dso **dso, struct elf_addr *addr)
{
	const struct code_mapping *mapping;

	*place = (struct named_address){};
	*dso = NULL;
	TRY(mappings__find(walker->mappings, pid, inside, &mapping));
	if (!mapping)
		return NULL;
	place->binary = path__base(mapping->path);
	TRY(stack_walker__open(walker, pid, mapping, dso));
	if (*dso &&
	    dso__addr_of(*dso, (struct file_off){ inside.v - mapping->start.v + mapping->offset.v },
			 addr))
		return address_book__describe(walker->book, *dso, *addr, place);
	*dso = NULL;
	return NULL;
}

struct error *stack_walker__describe(struct stack_walker *walker, const struct hit *hit,
				     struct run_addr addr, struct named_address *ret)
{
	TRY(mappings__advance(walker->mappings, hit->time_ns));
	return stack_walker__find(walker, hit->pid, addr, ret, &(struct dso *){ NULL },
				  &(struct elf_addr){});
}

struct error *stack_walker__locate(struct stack_walker *walker, const struct hit *hit,
				   struct run_addr addr, struct dso **dso, struct elf_addr *ret)
{
	TRY(mappings__advance(walker->mappings, hit->time_ns));
	return stack_walker__find(walker, hit->pid, addr, &(struct named_address){}, dso, ret);
}

/* Adds the frame that @unwinder is in, unless it is the site's, and steps to its caller. */
static struct error *stack_walker__user_frame(struct stack_walker *walker, pid_t pid,
					      struct unwinder *unwinder, bool is_site,
					      enum unwind_result *ret)
{
	struct run_addr inside = { unwinder->pc.v - unwinder->after_call };
	Dwarf_CFI *tables[2] = {};
	struct named_address place;
	struct file_off file_off = {};
	struct elf_addr addr = {};
	struct dso *dso;

	TRY(stack_walker__find(walker, pid, inside, &place, &dso, &addr));
	if (dso)
		TRY(address_book__unwind_tables(walker->book, dso, tables));
	if (dso && dso__file_off(dso, addr, &file_off))
		file_off.v += unwinder->after_call;
	if (!is_site)
		TRY(stack_walker__add_caller(walker, unwinder->pc, file_off, &place));
	*ret = unwinder__step(unwinder, tables[0], addr);
	if (*ret == UNWIND_NO_RULE)
		*ret = unwinder__step(unwinder, tables[1], addr);
	return NULL;
}

static struct error *stack_walker__user(struct stack_walker *walker, const struct hit *hit)
{
	struct unwinder unwinder;
	enum unwind_result result = UNWIND_STEPPED;

	TRY(mappings__advance(walker->mappings, hit->time_ns));
	unwinder__init(&unwinder, hit->probe->binary->arch, &hit->stack.snapshot);
	/* A return probe fires in the caller. */
	unwinder.after_call = hit->site->is_return_probe;
	if (hit->site->lacks_described_frame)
		result = unwinder__follow_link(&unwinder);
	for (int i = 0; result == UNWIND_STEPPED && i < MAX_CALLS; i++)
		TRY(stack_walker__user_frame(walker, hit->pid, &unwinder,
					     !i && !unwinder.after_call, &result));
	if (result != UNWIND_OUTERMOST)
		walker->cut = result == UNWIND_NO_RULE ? &no_rule : &too_deep;
	return NULL;
}

/* The kernel has walked it already. */
static struct error *stack_walker__files(struct stack_walker *walker, const struct hit *hit)
{
	for (struct reader reader = reader__at(hit->stack.frames, 0); reader__left(&reader);) {
		uint64_t frame = reader__uint(&reader, sizeof(frame));
		struct file_off inside = { low_bits(frame, FILE_NUMBER_SHIFT) };
		const char *path = hit->stack.files[frame >> FILE_NUMBER_SHIFT];
		struct named_address place = { .binary = path__base(path) };
		struct elf_addr addr;
		struct dso *dso;

		TRY(address_book__program(walker->book, path, &dso));
		if (dso && dso__addr_of(dso, inside, &addr))
			TRY(address_book__describe(walker->book, dso, addr, &place));
		TRY(stack_walker__add_caller(walker, (struct run_addr){},
					     (struct file_off){ inside.v + 1 }, &place));
	}
	walker->cut = hit->stack.is_full ? &too_deep : NULL;
	return NULL;
}

struct error *stack_walker__walk(struct stack_walker *walker, const struct hit *hit)
{
	walker->frames.len = 0;
	walker->cut = NULL;
	TRY(stack_walker__add_site(walker, hit));
	if (hit->stack.files)
		return stack_walker__files(walker, hit);
	return hit->stack.snapshot.regs ? stack_walker__user(walker, hit) :
					  stack_walker__kernel(walker, hit);
}
