/*
 * Annotates the function around each address on standard input, for the tests. Prints a line for
 * each: the address, then that of every instruction.
 *
 *     list-insns -k|-x FILE
 */
#include <inttypes.h>
#include <stdio.h>

#include "annotate/annotation.h"

static struct error *print_function(struct finder *finder, const char *address)
{
	SCOPED(annotation) struct annotation *annotation = NULL;
	SCOPED(probe_spec) struct probe_spec *spec = NULL;

	TRY(probe_spec__parse(address, &spec));
	TRY(annotation__new(finder, &(struct annotation_options){ .spec = spec }, &annotation));
	fputs(address, stdout);
	vec__for_each(line, &annotation->mixed) {
		const struct disasm_line *insn = annotation_line__insn(*line);

		if (insn)
			printf(" %" PRIx64, insn->insn.addr.v);
	}
	putchar('\n');
	return NULL;
}

static struct error *run(char kind, const char *path)
{
	struct target_options options = { .vmlinux = kind == 'k' ? path : NULL,
					  .exec = kind == 'x' ? path : NULL };
	SCOPED(target) struct target *target = NULL;
	SCOPED(finder) struct finder *finder = NULL;
	char address[32];

	TRY(target__new(&options, &target));
	TRY(finder__new(target, &finder));
	while (scanf("%31s", address) == 1) {
		struct error *err = print_function(finder, address);

		if (err)
			return error__wrap(err, "%s", address);
	}
	return NULL;
}

int main(int argc, char **argv)
{
	SCOPED(error) struct error *err = NULL;

	if (argc != 3 || strlen(argv[1]) != 2)
		err = error__new(ERR_USAGE, "usage: list-insns -k|-x FILE");
	else
		err = run(argv[1][1], argv[2]);
	if (err)
		fprintf(stderr, "list-insns: %s\n", err->message);
	return err ? EXIT_FAILURE : EXIT_SUCCESS;
}
