#include "tools/dwprobe/where/report.h"

#include <ctype.h>
#include <inttypes.h>

#include "lib/path.h"

#define INDENT "        "

struct placed_frame {
	const struct crash_frame *frame;
	struct target *target;
	struct dso *dso;
	struct addr_list addrs; /* one for each namesake that fits; none if it is passed over */
};

static void placed_frame__cleanup(struct placed_frame *placed)
{
	vec__cleanup(&placed->addrs);
}

void report__cleanup(struct report *report)
{
	crash_site__cleanup(&report->site);
	finder__delete(report->finder);
	hashmap__cleanup(&report->missing);
	arena__cleanup(&report->arena);
}

/* A frame in a file that is not here says nothing against the others. */
static struct error *report__note_missing(struct report *report, const char *name,
					  struct error *why)
{
	SCOPED(error) struct error *err = why;

	if (err->kind == ERR_NO_MEMORY)
		return TAKE(err);
	if (hashmap__get_string(&report->missing, name))
		return NULL;
	cli__note(report->where->cli, "the frames in %s are left as they are: %s", name,
		  err->message);
	TRY_ALLOC(name = arena__strdup(&report->arena, name));
	return hashmap__set_string(&report->missing, name, report);
}

static struct error *report__find_in_kernel(struct report *report, struct placed_frame *placed)
{
	struct target_options options = *target__options(report->where->target);
	const char *module = placed->frame->binary;
	struct dso *named = target__main(report->where->target);

	placed->target = report->where->target;
	if (module && !strcmp(module, dso__name(named)))
		return target__dso(placed->target, 0, &placed->dso);
	if (dso__kind(named) != DSO_KERNEL) {
		options.module = options.exec = NULL;
		options.pid = 0;
		TRY(finder__open_target(report->finder, &options, &placed->target));
	}
	return module ? target__module(placed->target, module, &placed->dso) :
			target__dso(placed->target, 0, &placed->dso);
}

/* The file of -x stands for one of the same name, wherever that was. */
static struct error *report__find_program(struct report *report, struct placed_frame *placed)
{
	struct target_options options = *target__options(report->where->target);
	const char *path = placed->frame->binary;

	placed->target = report->where->target;
	if (!options.exec ||
	    (strcmp(path__base(path), path__base(options.exec)) != 0 &&
	     strcmp(path__base(path), dso__name(target__main(placed->target))) != 0)) {
		options.exec = path;
		options.module = options.vmlinux = NULL;
		options.pid = 0;
		TRY(finder__open_target(report->finder, &options, &placed->target));
	}
	return target__dso(placed->target, 0, &placed->dso);
}

static struct error *placed_frame__find_symbols(struct placed_frame *placed)
{
	const struct crash_frame *frame = placed->frame;
	SCOPED(vec) struct symbol_list symbols = {};
	uint64_t size = 0;

	TRY(dso__symbols_called(placed->dso, frame->symbol, &symbols));
	if (!symbols.len)
		return error__hint(
			error__new(ERR_MISMATCH, "%s has no symbol %s", dso__name(placed->dso),
				   frame->symbol),
			"the text is from another build; give that build's file with -k, -m or -x");
	if (frame->size)
		TRY(dso__keep_symbols_of_size(placed->dso, &symbols, frame->size, &size));
	vec__for_each(symbol, &symbols) {
		if (frame->offset <= (frame->size ?: symbol->size) &&
		    !(placed->addrs.len &&
		      vec__last(&placed->addrs)->v == symbol->addr.v + frame->offset))
			TRY(vec__push(&placed->addrs,
				      (struct elf_addr){ symbol->addr.v + frame->offset }));
	}
	if (placed->addrs.len)
		return NULL;
	return !symbols.len ? dso__size_differs(placed->dso, frame->symbol, size, frame->size) :
			      error__new(ERR_MISMATCH, "%s ends before +%#" PRIx64 " in %s",
					 frame->symbol, frame->offset, dso__name(placed->dso));
}

/* The padding before a function stands for a pointer to that, and BPF programs have no file. */
static bool crash_frame__has_no_source(const struct crash_frame *frame)
{
	return frame->kind == FRAME_KERNEL &&
	       (starts_with(frame->symbol, "__pfx_") || starts_with(frame->symbol, "__cfi_") ||
		(starts_with(frame->symbol, "bpf_prog_") &&
		 strspn(frame->symbol + strlen("bpf_prog_"), "0123456789abcdef") ==
			 2 * sizeof(uint64_t)) ||
		(starts_with(frame->symbol, "bpf_trampoline_") &&
		 isdigit((unsigned char)frame->symbol[strlen("bpf_trampoline_")])));
}

static struct error *report__place(struct report *report, struct placed_frame *placed)
{
	const struct crash_frame *frame = placed->frame;
	struct error *err;

	if (crash_frame__has_no_source(frame))
		return NULL;
	err = frame->kind == FRAME_KERNEL ? report__find_in_kernel(report, placed) :
					    report__find_program(report, placed);
	if (err)
		return frame->binary ? report__note_missing(report, frame->binary, err) : err;
	if (frame->build_id && dso__build_id(placed->dso) &&
	    strcmp(frame->build_id, dso__build_id(placed->dso)) != 0)
		return error__new(ERR_MISMATCH, "%s has the build ID %s, and the text is from %s",
				  dso__path(placed->dso), dso__build_id(placed->dso),
				  frame->build_id);
	return frame->symbol ? placed_frame__find_symbols(placed) :
			       vec__push(&placed->addrs, (struct elf_addr){ frame->offset });
}

/* True also where the code cannot be read. */
static bool dso__has_call_before(struct dso *dso, struct elf_addr addr)
{
	struct elf_addr before = { addr.v - 1 };
	SCOPED(code) struct code *code = NULL;
	const struct insn *insn;

	if (dso__has_code(dso))
		error__delete(code__new_at(dso, before, &code));
	insn = code ? code__insn_at(code, before) : NULL;
	return !insn || (insn__is_call(insn) && insn->addr.v + insn->size == addr.v);
}

/*
 * A trace may repeat the place of the fault. In a program, a signal handler returns to no call,
 * and the frame after that is where the signal came.
 */
static bool report__is_return_address(struct report *report, const struct placed_frame *placed,
				      struct elf_addr addr)
{
	bool was_interrupted = report->follows_signal, has_call;

	if (placed->frame->kind != FRAME_GLIBC)
		return placed->frame->is_return_address &&
		       !(placed->dso == report->dso && addr.v == report->addr.v);
	has_call = dso__has_call_before(placed->dso, addr);
	report->follows_signal = !has_call && !was_interrupted;
	return has_call && !was_interrupted;
}

static struct error *report__study_fault(struct report *report, const struct placed_frame *placed)
{
	SCOPED(error) struct error *err = NULL;

	report->dso = placed->dso;
	report->addr = *placed->addrs.items;
	finder__switch(report->finder, placed->target);
	err = finder__study_crash(report->finder, placed->frame, report->dso, report->addr,
				  &report->site);
	return err && err->kind != ERR_NOT_FOUND ? TAKE(err) : NULL;
}

static struct json report__start_json(struct json_doc *doc, const char *text)
{
	struct json root = json_doc__root(doc, JSON_ONE_LINE);

	json__int(root, "version", 1);
	json__string(root, "text", text);
	return root;
}

static struct error *report__print_answer(struct report *report, const struct placed_frame *placed,
					  const struct answer *answer, const char *text)
{
	const struct crash_site *site =
		placed->frame->has_faulted ? &report->site : &(struct crash_site){};
	struct cli *cli = report->where->cli;
	SCOPED(json_doc) struct json_doc doc = {};
	struct json root;

	if (cli->format == OUTPUT_TEXT) {
		if (placed->addrs.len > 1)
			fprintf(cli->out, INDENT "if it is the one at 0x%" PRIx64 ":\n",
				answer->place.addr.v);
		where__print_frames(report->where, answer, INDENT);
		if (!report->where->frames.len && !placed->frame->symbol && answer->function)
			text__printf(cli->out, INDENT "%s+%" PRIu64 "\n", answer->function,
				     answer->place.offset);
		if (site->spec.len)
			text__printf(cli->out, INDENT "to probe %s: dwprobe trace '%s'\n",
				     site->is_earlier ? "the way there" : "it", site->spec.text);
		return NULL;
	}
	root = report__start_json(&doc, text);
	where__write_json(report->where, answer, root);
	json__flag(root, "return_address", answer->is_return_address);
	json__flag(root, "unreliable", placed->frame->is_guess);
	json__flag(root, "ambiguous", placed->addrs.len > 1);
	json__optional_string(root, "spec", site->spec.len ? site->spec.text : NULL);
	return json_doc__print(&doc, cli->out);
}

static struct error *report__answer(struct report *report, const struct crash_frame *frame,
				    const char *query, const char *text, bool *is_printed)
{
	SCOPED(placed_frame) struct placed_frame placed = { .frame = frame };

	TRY(report__place(report, &placed));
	if (frame->has_faulted && placed.addrs.len == 1)
		TRY(report__study_fault(report, &placed));
	vec__for_each(addr, &placed.addrs) {
		struct answer answer = { query,
					 { placed.dso, .addr = *addr },
					 .is_return_address = report__is_return_address(
						 report, &placed, *addr) };

		TRY(where__look_up(report->where, &answer));
		TRY(report__print_answer(report, &placed, &answer, text));
		*is_printed = true;
	}
	return NULL;
}

static struct error *report__add_frame(struct report *report, const struct crash_frame *frame,
				       const char *text, bool *is_printed)
{
	SCOPED(heap) char *query = strndup(text + frame->span.start, frame->span.len);
	SCOPED(error) struct error *err = NULL;

	TRY_ALLOC(query);
	err = report__answer(report, frame, query, text, is_printed);
	if (err)
		where__fail(report->where, query, text, err);
	*is_printed |= err != NULL;
	return NULL;
}

static void holder__print(const struct holder *holder, const struct crash_register *found,
			  struct cli *cli, struct json list)
{
	uint64_t value = low_bits(found->value, holder->type->size * 8);
	struct hit_value bytes = { .data = { (const uint8_t *)&value, holder->type->size } };
	struct value_style style = type__plain_style(holder->type);
	SCOPED(strbuf) struct strbuf shown = {};
	struct json out;

	if (list.doc) {
		out = json__object(list, NULL);
		json__string(out, "register", found->name);
		json__string(out, "variable", holder->name);
		json__string(out, "function", holder->instance->name);
		hit_value__write_json(&bytes, style, out, "value");
		return;
	}
	hit_value__format(&bytes, style, &shown);
	text__printf(cli->out, INDENT "%s holds %s=%s, of %s\n", found->name, holder->name,
		     strbuf__text(&shown), holder->instance->name ?: "??");
}

static struct error *report__add_registers(struct report *report, const struct crash_line *line,
					   const char *text)
{
	struct cli *cli = report->where->cli;
	SCOPED(json_doc) struct json_doc doc = {};
	struct json list = {};

	if (cli->format == OUTPUT_JSON) {
		list = report__start_json(&doc, text);
		list = line->registers.len ? json__array(list, "registers") : list;
	}
	vec__for_each(found, &line->registers) {
		vec__for_each(holder, &report->site.holders) {
			if (holder->reg != found->reg->number || holder->is_in_memory ||
			    !type__is_plain_number(holder->type))
				continue;
			TRY(type__fill(holder->type));
			holder__print(holder, found, cli, list);
		}
	}
	return list.doc ? json_doc__print(&doc, cli->out) : NULL;
}

static struct error *report__check_release(struct report *report, const char *printed)
{
	const char *release = NULL;

	if (dso__kind(target__main(report->where->target)) != DSO_USER)
		TRY(target__kernel_release(report->where->target, &release));
	if (release && strcmp(release, printed) != 0)
		cli__warn(report->where->cli, "the text is from Linux %s, but is looked up in %s",
			  printed, release);
	return NULL;
}

struct error *report__add_line(struct report *report, const char *text)
{
	SCOPED(crash_line) struct crash_line line = {};
	SCOPED(arena) struct arena arena = {};
	struct cli *cli = report->where->cli;
	bool is_printed = false;

	if (!report->finder)
		TRY(finder__new(report->where->target, &report->finder));
	TRY(crash_line__parse(&line, text, report->site.arch, &arena));
	if (line.ends_registers)
		crash_site__cleanup(&report->site);
	if (line.release)
		TRY(report__check_release(report, line.release));
	if (cli->format == OUTPUT_TEXT)
		text__printf(cli->out, "%s\n", text);
	vec__for_each(frame, &line.frames)
		TRY(report__add_frame(report, frame, text, &is_printed));
	return is_printed ? NULL : report__add_registers(report, &line, text);
}
