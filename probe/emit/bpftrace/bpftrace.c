#include "probe/emit/bpftrace/bpftrace.h"

#include <inttypes.h>

#include "lib/hashmap.h"
#include "lib/text.h"
#include "probe/emit/bpftrace/expr.h"
#include "probe/emit/tracefs/tracefs.h"

/* A hit's values must fit on BPF's 512-byte stack, beside the copy of each string that is read. */
#define STACK_FOR_VALUES 384
#define STRING_COST 128
#define NUMBER_COST 16

/* No program that is linked for a fixed address starts lower. */
#define LOWEST_FIXED_BASE 0x200000

/* What shows one value: printf's conversion, and the arguments for it. */
struct field {
	const char *name;
	const char *conversion;
	const char *arguments;
	unsigned int failed; /* a variable, or 0 if it cannot fail */
};

struct field_list {
	VEC_FIELDS(struct field);
};

struct script {
	struct bpftrace_writer writer;
	const struct reporter *reporter;
	struct hashmap reported; /* the texts of values that are left out */
	size_t nr_left_out;
	struct arena arena;
};

static void script__cleanup(struct script *script)
{
	vec__cleanup(&script->writer.saved);
	hashmap__cleanup(&script->reported);
	arena__cleanup(&script->arena);
}

/* Whether @text can stand between quotes as it is. */
static bool is_plain_text(const char *text)
{
	SCOPED(strbuf) struct strbuf escaped = {};

	text__escape(&escaped, text, strlen(text));
	return !strpbrk(strbuf__text(&escaped), "\\\"");
}

static bool is_bare_word(const char *word)
{
	return word && *word && !word[strspn(word, IDENTIFIER_CHARS ".")];
}

static struct error *write_kernel_place(struct bpftrace_writer *writer)
{
	const struct plan_binary *binary = writer->probe->binary;
	const struct plan_site *site = writer->site;
	bool in_module = binary->kind == DSO_MODULE;

	if (!is_bare_word(site->anchor.symbol) || (in_module && !is_bare_word(binary->name)))
		return error__new(ERR_UNSUPPORTED, "bpftrace cannot name the site at 0x%" PRIx64,
				  site->addr.v);
	if (site->is_return_probe && site->anchor.offset != site->offset)
		return error__new(
			ERR_UNSUPPORTED,
			"bpftrace cannot probe the return of %s, since other functions have its name",
			site->symbol ?: site->anchor.symbol);
	strbuf__printf(writer->out, "\n%s:%s%s%s", site->is_return_probe ? "kretprobe" : "kprobe",
		       in_module ? binary->name : "", in_module ? ":" : "", site->anchor.symbol);
	if (!site->is_return_probe && site->anchor.offset)
		strbuf__printf(writer->out, "+%" PRIu64, site->anchor.offset);
	return NULL;
}

/*
 * bpftrace takes a uprobe's number for an address if a symbol covers it. Otherwise it fails or,
 * with --unsafe, takes it for a file offset. This tells whether the offset is right either way.
 */
static bool file_offset_serves(const struct plan_site *site)
{
	uint64_t base = site->addr.v - site->file_off.v;

	return !base ||
	       (base >= LOWEST_FIXED_BASE && site->addr.v > base && site->file_off.v < base);
}

static struct error *write_user_place(struct bpftrace_writer *writer)
{
	const char *path = writer->probe->binary->path;
	const struct plan_site *site = writer->site;

	if (!is_plain_text(path) || strpbrk(path, "*?[$"))
		return error__new(ERR_UNSUPPORTED, "a bpftrace script cannot hold the path '%s'",
				  path);
	if (site->semaphore.v)
		return error__hint(
			error__new(ERR_UNSUPPORTED,
				   "'%s' has a semaphore, which a bpftrace uprobe would not set",
				   writer->probe->spec),
			"use bpftrace's own usdt probes, or 'dwprobe trace'");
	strbuf__printf(writer->out, "\n%s:\"%s\":0x%" PRIx64,
		       site->is_return_probe ? "uretprobe" : "uprobe", path,
		       file_offset_serves(site) ? site->file_off.v : site->addr.v);
	return NULL;
}

static struct error *open_site(struct bpftrace_writer *writer, const struct plan_site *site)
{
	writer->site = site;
	TRY(writer->probe->binary->kind == DSO_USER ? write_user_place(writer) :
						      write_kernel_place(writer));
	bpftrace__open_block(writer);
	return NULL;
}

/* Starts a value. Only one that reads memory or a map needs a variable for its failure. */
static void start_value(struct bpftrace_writer *writer, const struct expr *value, bool is_read)
{
	writer->may_fail = false;
	if (is_read || expr__contains(value, EXPR_LOAD) || expr__contains(value, EXPR_ENTRY) ||
	    expr__contains(value, EXPR_FAIL))
		writer->failed = bpftrace__assign(writer, "0");
}

/* The number or string address that element @index of the argument shows. */
static const struct expr *element_of(struct arena *arena, const struct plan_arg *arg,
				     uint32_t index)
{
	bool is_string = value_format__is_string(arg->format);
	uint32_t size = is_string ? sizeof(uint64_t) : arg->format.size;
	const struct expr *value = arg->value;

	if (arg->format.count)
		value = expr__load(
			arena,
			expr__add(arena, value->load.base,
				  (int64_t)((uint64_t)value->load.offset + (uint64_t)index * size)),
			size, value->load.user);
	return expr__bits(arena, value, 0, size * 8,
			  arg->format.kind == FORMAT_SIGNED || arg->format.kind == FORMAT_ERRNO);
}

static void write_element(struct bpftrace_writer *writer, const struct plan_arg *arg,
			  const struct expr *value, struct strbuf *conversion,
			  struct strbuf *arguments)
{
	enum format_kind kind = arg->format.kind;
	bool is_string = kind == FORMAT_STRING || kind == FORMAT_USTRING;
	unsigned int number = bpftrace__compute(writer, value);

	if (is_string) {
		bpftrace__check_string(writer, number, kind == FORMAT_USTRING);
		if (plan_arg__text_limit(arg) == SIZE_MAX)
			strbuf__puts(conversion, "\\\"%s\\\"");
		else
			strbuf__printf(conversion, "\\\"%%.%zus\\\"", plan_arg__text_limit(arg));
		strbuf__printf(arguments, ", str(%s($v%u)",
			       bpftrace__address_space(writer, kind == FORMAT_USTRING), number);
		/* Newer versions ignore the precision, and count the NUL in this length. */
		if (plan_arg__text_limit(arg) != SIZE_MAX)
			strbuf__printf(arguments, ", %zu", MIN(plan_arg__text_limit(arg) + 1, 63));
		strbuf__putc(arguments, ')');
	} else if (kind == FORMAT_SYMBOL || kind == FORMAT_SYMSTR) {
		strbuf__puts(conversion, "%s");
		strbuf__printf(arguments, ", %csym($v%u)", *bpftrace__address_space(writer, false),
			       number);
	} else if (kind == FORMAT_IP) {
		strbuf__puts(conversion, "%s");
		strbuf__printf(arguments, ", ntop(2, (uint32)$v%u)", number);
	} else {
		strbuf__puts(conversion, kind == FORMAT_SIGNED || kind == FORMAT_ERRNO ? "%lld" :
					 kind == FORMAT_UNSIGNED		       ? "%llu" :
											 "0x%llx");
		strbuf__printf(arguments, ", $v%u", number);
	}
}

static struct error *script__field(struct script *script, const struct plan_arg *arg,
				   struct field *ret)
{
	SCOPED(strbuf) struct strbuf conversion = {};
	SCOPED(strbuf) struct strbuf arguments = {};
	struct bpftrace_writer *writer = &script->writer;
	uint32_t count = arg->format.count;

	writer->may_fail = false;
	if (arg->value->kind == EXPR_COMM || arg->value->kind == EXPR_TEXT) {
		strbuf__puts(&conversion, "\\\"%s\\\"");
		if (arg->value->kind == EXPR_COMM)
			strbuf__puts(&arguments, ", comm");
		else
			strbuf__printf(&arguments, ", \"%s\"", arg->value->text);
	} else {
		start_value(writer, arg->value, value_format__is_string(arg->format));
		for (uint32_t i = 0; i < (count ?: 1); i++) {
			const struct expr *element = element_of(&script->arena, arg, i);

			TRY_ALLOC(element);
			strbuf__puts(&conversion, !count ? "" : i ? "," : "{");
			write_element(writer, arg, element, &conversion, &arguments);
		}
		strbuf__puts(&conversion, count ? "}" : "");
	}
	*ret = (struct field){ arg->name, strbuf__save(&conversion, &script->arena),
			       strbuf__save(&arguments, &script->arena),
			       writer->may_fail ? writer->failed : 0 };
	TRY_ALLOC(ret->conversion && ret->arguments);
	return NULL;
}

static bool can_show(const struct bpftrace_writer *writer, const struct plan_arg *arg)
{
	const struct expr *value = arg->value;

	if (value->kind == EXPR_COMM)
		return true;
	if (value->kind == EXPR_TEXT)
		return is_plain_text(value->text) && strlen(value->text) < 64;
	if ((arg->format.kind >= FORMAT_FLOAT && arg->format.kind != FORMAT_ERRNO &&
	     arg->format.kind != FORMAT_IP) ||
	    (!value_format__is_string(arg->format) && arg->format.size > sizeof(uint64_t)))
		return false;
	if (arg->format.count)
		return value->kind == EXPR_LOAD && bpftrace__can_compute(writer, value->load.base);
	return bpftrace__can_compute(writer, value);
}

static struct error *script__leave_out(struct script *script, const struct plan_arg *arg,
				       const char *why)
{
	script->nr_left_out++;
	if (!hashmap__get_string(&script->reported, arg->text))
		reporter__note(script->reporter, "the script leaves out %s: %s", arg->text, why);
	return hashmap__set_string(&script->reported, arg->text, (void *)arg);
}

static struct error *script__fields(struct script *script, struct field_list *fields)
{
	const struct plan_site *site = script->writer.site;
	uint64_t room = STACK_FOR_VALUES;

	array__for_each(arg, site->args, site->nr_args) {
		struct field field = { arg->name, "(unavailable)", "", 0 };
		uint64_t cost = (uint64_t)(arg->format.count ?: 1) *
				(value_format__is_string(arg->format) ? STRING_COST : NUMBER_COST);

		if (arg->value && !can_show(&script->writer, arg)) {
			TRY(script__leave_out(script, arg, "bpftrace cannot show it"));
		} else if (arg->value && cost > room) {
			TRY(script__leave_out(script, arg, "bpftrace has no room for more values"));
		} else if (arg->value) {
			room -= cost;
			TRY(script__field(script, arg, &field));
		}
		TRY(vec__push(fields, field));
	}
	return NULL;
}

static void print_at_once(struct bpftrace_writer *writer, const struct field_list *fields)
{
	SCOPED(strbuf) struct strbuf format = {};
	SCOPED(strbuf) struct strbuf arguments = {};

	vec__for_each(field, fields) {
		strbuf__printf(&format, " %s=%s", field->name, field->conversion);
		strbuf__puts(&arguments, field->arguments);
	}
	bpftrace__line(writer, "printf(\"%s:%s %%s-%%d%s\\n\", comm, tid%s);", writer->probe->group,
		       writer->probe->event, strbuf__text(&format), strbuf__text(&arguments));
	writer->out->failed |= format.failed || arguments.failed;
}

static void print_one_by_one(struct bpftrace_writer *writer, const struct field_list *fields)
{
	bpftrace__line(writer, "printf(\"%s:%s %%s-%%d\", comm, tid);", writer->probe->group,
		       writer->probe->event);
	vec__for_each(field, fields) {
		if (field->failed)
			bpftrace__line(
				writer,
				"if ($v%u) { printf(\" %s=(unknown)\"); } else { printf(\" %s=%s\"%s); }",
				field->failed, field->name, field->name, field->conversion,
				field->arguments);
		else
			bpftrace__line(writer, "printf(\" %s=%s\"%s);", field->name,
				       field->conversion, field->arguments);
	}
	bpftrace__line(writer, "printf(\"\\n\");");
}

/* One printf keeps a hit's line whole, but cannot put a word in the place of a number. */
static void print_hit(struct bpftrace_writer *writer, const struct field_list *fields)
{
	SCOPED(strbuf) struct strbuf any_failed = {};

	vec__for_each(field, fields) {
		if (field->failed)
			strbuf__printf(&any_failed, "%s$v%u", any_failed.len ? " | " : "",
				       field->failed);
	}
	writer->out->failed |= any_failed.failed;
	if (!any_failed.len)
		return print_at_once(writer, fields);
	bpftrace__line(writer, "if (%s) {", any_failed.text);
	writer->depth++;
	print_one_by_one(writer, fields);
	writer->depth--;
	bpftrace__line(writer, "} else {");
	writer->depth++;
	print_at_once(writer, fields);
	writer->depth--;
	bpftrace__line(writer, "}");
}

static struct error *script__site(struct script *script, const struct plan_site *site)
{
	struct bpftrace_writer *writer = &script->writer;
	SCOPED(vec) struct field_list fields = {};

	TRY(open_site(writer, site));
	if (site->guard) {
		if (!bpftrace__can_compute(writer, site->guard))
			return error__new(ERR_UNSUPPORTED,
					  "bpftrace cannot tell which hits at 0x%" PRIx64 " count",
					  site->addr.v);
		start_value(writer, site->guard, false);
		bpftrace__line(writer, "if (!$v%u) { return; }",
			       bpftrace__compute(writer, site->guard));
	}
	TRY(script__fields(script, &fields));
	print_hit(writer, &fields);
	bpftrace__close_block(writer);
	return NULL;
}

static bool saved_value__is_kept_at(const struct saved_value *saved, const struct plan_probe *probe,
				    const struct plan_site *site)
{
	return saved->probe == probe && saved->body_entry.v == site->addr.v;
}

static struct error *script__companion(struct script *script, const struct plan_site *site)
{
	struct bpftrace_writer *writer = &script->writer;
	unsigned int frame = 0;

	for (size_t slot = 0; slot < writer->saved.len; slot++) {
		const struct expr *value = writer->saved.items[slot].value;

		if (!saved_value__is_kept_at(&writer->saved.items[slot], writer->probe, site))
			continue;
		if (!frame) {
			TRY(open_site(writer, site));
			if (!site->frame || !bpftrace__can_compute(writer, site->frame))
				return error__new(ERR_UNSUPPORTED,
						  "bpftrace cannot find the frame at 0x%" PRIx64,
						  site->addr.v);
			start_value(writer, site->frame, false);
			frame = bpftrace__compute(writer, site->frame);
		}
		start_value(writer, value, true);
		bpftrace__line(writer, "@saved%zu[tid, $v%u] = $v%u;", slot, frame,
			       bpftrace__compute(writer, value));
		bpftrace__line(writer, "@known%zu[tid, $v%u] = (uint64)($v%u == 0);", slot, frame,
			       writer->failed);
	}
	if (frame)
		bpftrace__close_block(writer);
	return NULL;
}

static void write_comment(struct strbuf *out, const char *text)
{
	strbuf__putc(out, ' ');
	text__escape(out, text, strlen(text));
}

static struct error *script__probe(struct script *script, const struct plan_probe *probe)
{
	struct strbuf *out = script->writer.out;
	SCOPED(strbuf) struct strbuf sites = {};

	script->writer.probe = probe;
	strbuf__puts(out, "\n//");
	write_comment(out, probe->spec);
	strbuf__puts(out, " -- in");
	write_comment(out, probe->binary->name);
	strbuf__printf(out, ", build ID %s\n", probe->binary->build_id ?: "none");
	/* The sites tell what the companions must save, but a map must be set before its use. */
	script->writer.out = &sites;
	vec__for_each(site, &probe->sites) {
		if (site->role != ROLE_COMPANION)
			TRY(script__site(script, site));
	}
	script->writer.out = out;
	vec__for_each(site, &probe->sites) {
		if (site->role == ROLE_COMPANION)
			TRY(script__companion(script, site));
	}
	strbuf__puts(out, strbuf__text(&sites));
	return strbuf__check(&sites);
}

static void write_preamble(const struct plan *plan, const struct reporter *reporter,
			   struct strbuf *out)
{
	bool has_uprobes = false, takes_unsafe = true, needs_disassembler = false;

	vec__for_each(probe, &plan->probes) {
		array__for_each(site, probe->sites.items,
				probe->binary->kind == DSO_USER ? probe->sites.len : 0) {
			has_uprobes = true;
			takes_unsafe &= file_offset_serves(site);
			needs_disassembler |= site->offset && (!file_offset_serves(site) ||
							       site->addr.v == site->file_off.v);
		}
	}
	strbuf__printf(
		out, "// Made by dwprobe, for these builds only. Run it with: bpftrace %sSCRIPT\n",
		has_uprobes && takes_unsafe ? "--unsafe " : "");
	if (has_uprobes)
		strbuf__puts(
			out,
			takes_unsafe ?
				"// --unsafe lets bpftrace take offsets that it cannot check; dwprobe has checked them.\n" :
				"// Do not add --unsafe: in a stripped file, it would put these probes in wrong places.\n");
	strbuf__puts(
		out,
		"// A read that fails shows as (unknown), and so does a 0 on a page that has nothing else.\n"
		"// bpftrace cuts long strings: 0.17 at 63 bytes.\n");
	if (needs_disassembler)
		reporter__note(
			reporter,
			"a bpftrace built without libbfd, as Debian's is, refuses these sites inside functions%s",
			takes_unsafe ? " unless the program is stripped" : "");
}

struct error *plan__format_bpftrace(const struct plan *plan, const struct reporter *reporter,
				    struct strbuf *out, size_t *nr_left_out)
{
	SCOPED(script) struct script script = { .writer.out = out, .reporter = reporter };

	write_preamble(plan, reporter, out);
	vec__for_each(probe, &plan->probes)
		TRY(script__probe(&script, probe));
	/* bpftrace prints every map that is left at the end. */
	for (size_t slot = 0; slot < script.writer.saved.len; slot++)
		strbuf__printf(out, "%s\tclear(@saved%zu);\n\tclear(@known%zu);\n",
			       slot ? "" : "\nEND\n{\n", slot, slot);
	strbuf__puts(out, script.writer.saved.len ? "}\n" : "");
	*nr_left_out = script.nr_left_out;
	return strbuf__check(out);
}
