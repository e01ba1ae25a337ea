#include "probe/stored/check.h"

#include <inttypes.h>

#include "dso/symbols/sdt.h"
#include "dso/symbols/symtab.h"
#include "flow/unwind.h"
#include "lib/hashmap.h"
#include "probe/body/body.h"
#include "probe/safety/safety.h"
#include "probe/stored/adapt.h"

/* Address randomization moves a kernel by a multiple of this. */
#define SLIDE_ALIGNMENT 0x10000

struct checker {
	struct target *target;
	struct dso *dso;
	struct image *image;
	const struct code *code; /* around the site in hand */
	struct marker_list markers;
	bool knows_slide;
	uint64_t slide;
};

static void checker__cleanup(struct checker *checker)
{
	image__delete(checker->image);
	vec__cleanup(&checker->markers);
	target__delete(checker->target);
}

static struct error *refuse(const struct plan_site *site, const char *why)
{
	return error__new(ERR_REFUSED, "the site at 0x%" PRIx64 " is refused: %s", site->addr.v,
			  why);
}

static bool is_build_of(const struct dso *dso, const struct plan_binary *binary)
{
	return dso__kind(dso) == binary->kind && dso__arch(dso) == binary->arch &&
	       dso__build_id(dso) && strcmp(dso__build_id(dso), binary->build_id) == 0;
}

/* A process may hold the binary as its program or as any of its libraries. */
static struct error *checker__find_in_process(struct checker *checker,
					      const struct plan_binary *binary)
{
	for (size_t i = 0;; i++) {
		struct dso *dso = NULL;
		SCOPED(error) struct error *err = target__dso(checker->target, i, &dso);

		if (!err && !dso)
			return error__new(ERR_MISMATCH,
					  "process %d has not loaded %s with build ID %s",
					  target__options(checker->target)->pid, binary->name,
					  binary->build_id);
		if (!err && is_build_of(dso, binary)) {
			checker->dso = dso;
			return NULL;
		}
	}
}

/* -x and -m stand for the plan's own target. Its other binaries go by the names that it has. */
static struct error *options_for(const struct plan_binary *binary, bool is_target,
				 struct target_options *options)
{
	bool is_user = binary->kind == DSO_USER;

	if (is_user ? options->vmlinux || options->module : options->exec != NULL)
		return error__new(ERR_MISMATCH, "it is for the %s %s, so %s cannot name its target",
				  is_user ? "program" : "kernel's", binary->name,
				  is_user ? "-k or -m" : "-x");
	if (!is_target)
		options->exec = options->module = NULL;
	if (!is_user)
		options->pid = 0;
	if (is_user && !options->pid)
		options->exec = options->exec ?: binary->path;
	if (binary->kind == DSO_MODULE)
		options->module = options->module ?: binary->name;
	return NULL;
}

static struct error *checker__open(struct checker *checker, const struct plan_binary *binary,
				   bool is_target, struct target_options options)
{
	struct error *err;

	if (!binary->build_id)
		return error__hint(
			error__new(ERR_MISMATCH,
				   "%s has no build ID, so nothing ties the plan to one build",
				   binary->name),
			"link it with -Wl,--build-id");
	TRY(options_for(binary, is_target, &options));
	err = target__new(&options, &checker->target);
	if (err && options.exec == binary->path)
		return error__hint(err,
				   "if the file is elsewhere on this machine, name it with -x");
	TRY(err);
	if (options.pid)
		return checker__find_in_process(checker, binary);
	TRY(target__dso(checker->target, 0, &checker->dso));
	if (is_build_of(checker->dso, binary))
		return NULL;
	return error__hint(error__new(ERR_MISMATCH, "it is for build ID %s, but %s has %s",
				      binary->build_id, dso__path(checker->dso) ?: binary->name,
				      dso__build_id(checker->dso) ?: "none"),
			   "make the plan again, from the debuginfo of this build");
}

/* The kernel adds one to whatever a semaphore names, so only a marker's own will do. */
static struct error *checker__check_semaphore(struct checker *checker, const struct plan_site *site)
{
	if (!checker->markers.len)
		TRY(dso__markers(checker->dso, &checker->markers));
	vec__for_each(marker, &checker->markers) {
		const struct insn *marked = code__insn_at(checker->code, marker->addr);
		struct file_off offset;

		/* A site may have been moved off its marker's nop. */
		if (marked && (marked->addr.v == site->addr.v || marked->may_become_call) &&
		    dso__file_off(checker->dso, marker->semaphore, &offset) &&
		    offset.v == site->semaphore.v)
			return NULL;
	}
	return refuse(site, "no marker there has that semaphore");
}

static struct error *checker__check_file_offset(struct checker *checker,
						const struct plan_site *site)
{
	struct file_off offset;

	if (!dso__file_off(checker->dso, site->addr, &offset) || offset.v != site->file_off.v)
		return refuse(site, "its file offset is not that of its address");
	return NULL;
}

/*
 * With kallsyms alone there are only run-time addresses. These must all differ from the plan's by
 * one slide; the kernel itself refuses what is no instruction, or is not safe.
 */
static struct error *checker__check_slide(struct checker *checker, const struct plan_site *site,
					  struct elf_addr anchored)
{
	uint64_t slide = anchored.v - site->addr.v;

	if (dso__kind(checker->dso) == DSO_MODULE)
		return NULL;
	if (slide % SLIDE_ALIGNMENT || (checker->knows_slide && slide != checker->slide))
		return refuse(site, "its anchor does not lead to its address");
	checker->knows_slide = true;
	checker->slide = slide;
	return NULL;
}

static struct error *checker__check_anchor(struct checker *checker, const struct plan_site *site)
{
	SCOPED(vec) struct symbol_list symbols = {};
	struct elf_addr anchored;

	TRY(dso__symbols_named(checker->dso, site->anchor.symbol, &symbols));
	if (symbols.len != 1)
		return refuse(site, symbols.len ? "several symbols have its anchor's name" :
						  "no symbol has its anchor's name");
	anchored.v = symbols.items->addr.v + site->anchor.offset;
	if (!dso__has_code(checker->dso))
		return checker__check_slide(checker, site, anchored);
	return anchored.v == site->addr.v ? NULL :
					    refuse(site, "its anchor does not lead to its address");
}

/* A return probe replaces what it takes for the return address: anywhere else, that is data. */
static struct error *checker__check_return(struct checker *checker, const struct plan_site *site)
{
	struct frame_info frame;

	if (dso__kind(checker->dso) != DSO_USER)
		return NULL;
	TRY(dso__frame_at(checker->dso, site->addr, &frame));
	if (site->addr.v != checker->code->entry.v || frame.starts_in_frame)
		return refuse(site, "a return probe must be at the start of a function");
	return NULL;
}

static struct error *checker__check_instruction(struct checker *checker,
						const struct plan_site *site)
{
	enum refusal refusal = REFUSAL_NOT_BOUNDARY;
	const struct insn *insn;
	struct body *body;
	struct error *err = image__body_at(checker->image, site->addr, &body) ?: body__decode(body);

	if (err)
		return error__wrap(err, "cannot check the site at 0x%" PRIx64, site->addr.v);
	checker->code = body->code;
	insn = code__insn_at(body->code, site->addr);
	if (insn && insn->addr.v == site->addr.v)
		TRY(safety__check(checker->code, insn, &refusal));
	if (refusal && !refusal__can_be_adapted(refusal))
		return refuse(site, refusal__describe(refusal));
	if (site->semaphore.v)
		TRY(checker__check_semaphore(checker, site));
	return site->is_return_probe ? checker__check_return(checker, site) : NULL;
}

static struct error *checker__check_site(struct checker *checker, const struct plan_site *site)
{
	bool is_user = dso__kind(checker->dso) == DSO_USER;

	TRY(is_user ? checker__check_file_offset(checker, site) :
		      checker__check_anchor(checker, site));
	if (dso__has_code(checker->dso))
		return checker__check_instruction(checker, site);
	return is_user ? refuse(site, "the file holds no code, so it is not the one that runs") :
			 NULL;
}

static struct error *plan__check_binary(struct plan *plan, const struct plan_binary *binary,
					const struct target_options *options,
					const struct finder_options *wanted)
{
	SCOPED(checker) struct checker checker = {};
	struct plan_binary *local = arena__copy(&plan->arena, binary, 1, sizeof(*binary));

	TRY_ALLOC(local);
	TRY(checker__open(&checker, binary, binary == plan->target, *options));
	/* DWARF, if it is there, knows more frames than the unwind tables do. */
	TRY((wanted->with_frames ? image__new : image__new_bare)(checker.dso, &checker.image));
	local->path = arena__strdup(&plan->arena, dso__path(checker.dso) ?: binary->path);
	local->name = arena__strdup(&plan->arena, dso__name(checker.dso));
	TRY_ALLOC(local->path && local->name);
	if (plan->target == binary)
		plan->target = local;
	vec__for_each(probe, &plan->probes) {
		if (probe->binary != binary)
			continue;
		probe->binary = local;
		vec__for_each(site, &probe->sites)
			TRY(checker__check_site(&checker, site));
		if (dso__has_code(checker.dso))
			TRY(plan_probe__adapt(probe, checker.image, wanted, &plan->arena));
	}
	return NULL;
}

struct error *plan__check(struct plan *plan, const struct target_options *options,
			  const struct finder_options *wanted)
{
	SCOPED(hashmap) struct hashmap checked = {};

	vec__for_each(probe, &plan->probes) {
		if (hashmap__get(&checked, (uintptr_t)probe->binary))
			continue;
		TRY(plan__check_binary(plan, probe->binary, options, wanted));
		TRY(hashmap__set(&checked, (uintptr_t)probe->binary, probe));
	}
	return NULL;
}
