#include <err.h>
#include <fcntl.h>
#include <stdio.h>

#include "tests/fuzz/fuzz.h"

static const struct fuzz_target targets[] = {
	{ "spec", fuzz_spec, NULL },
	{ "filter", fuzz_filter, NULL },
	{ "crash-text", fuzz_crash_text, NULL },
	{ "expression", fuzz_expression, NULL },
	{ "scan", fuzz_scan, ".debug_info .debug_types .debug_str* .debug_a* .debug_r*" },
	{ "lines", fuzz_lines, ".debug_line*" },
	{ "values", fuzz_values, ".debug_info .debug_abbrev .debug_loc* .debug_addr .debug_r*" },
	{ "markers", fuzz_markers, ".note.stapsdt" },
	{ "code", fuzz_code, ".eh_frame* .debug_frame .gcc_except_table .text .rodata .plt*" },
	{ "kernel", fuzz_whole_file, "__* _kprobe* .alt* .static* .BTF .modinfo .rela* .symtab" },
	{ "elf", fuzz_whole_file, "*" },
	{ "kernel-lists", fuzz_kernel_lists, NULL },
	{ "jit-map", fuzz_jit_map, NULL },
	{ "index", fuzz_index, NULL },
	{ "plan", fuzz_plan, NULL },
	{ "probe-cache", fuzz_probe_cache, NULL },
	{ "perf-data", fuzz_perf_data, NULL },
	{ "hits", fuzz_hits, NULL },
};

const struct fuzz_target *fuzz_target__find(const char *name)
{
	array__for_each(target, targets, ARRAY_SIZE(targets)) {
		if (!strcmp(target->name, name))
			return target;
	}
	errx(2, "no fuzz target is called '%s'", name);
}

bool fuzz_target__run(const struct fuzz_target *target, struct bytes input)
{
	SCOPED(heap) uint8_t *copy = calloc(input.size + 1, 1);

	REQUIRE(copy);
	if (input.size)
		memcpy(copy, input.data, input.size);
	return fuzz__attempt(target->run((struct bytes){ copy, input.size }));
}

void fuzz__fail(const char *what)
{
	fprintf(stderr, "does not hold: %s\n", what);
	abort();
}

bool fuzz__attempt(struct error *err)
{
	if (!err)
		return true;
	REQUIRE(err->kind != ERR_NO_MEMORY);
	REQUIRE(*err->message);
	REQUIRE(!err->text || err->span.start + err->span.len <= strlen(err->text) + 1);
	error__delete(err);
	return false;
}

void fuzz__write_file(const char *path, struct bytes contents)
{
	SCOPED(fd) int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);

	if (fd < 0 || write(fd, contents.data, contents.size) != (ssize_t)contents.size)
		err(2, "cannot write %s", path);
}
