/*
 * Prints flow graphs for the tests, one JSON object per function.
 *
 *     flow-graph -k|-m|-x FILE summary|blocks|refusals|ifunc GLOB
 */
#include <inttypes.h>
#include <stdio.h>

#include "dso/symbols/symtab.h"
#include "dso/target.h"
#include "flow/ifunc.h"
#include "probe/safety/safety.h"

static const char *const edge_names[] = { "next", "jump", "switch", "patched", "exception" };
static const char *const exit_names[] = { "none", "return", "tail-call", "never-returns",
					  "unknown" };

static const char *json_bool(bool value)
{
	return value ? "true" : "false";
}

static void print_blocks(const struct code *code)
{
	printf(", \"blocks\": [");
	array__for_each(block, code->blocks, code->nr_blocks) {
		const struct insn *first = &code->insns[block->first];

		printf("%s{\"start\": %" PRIu64 ", \"last\": %" PRIu64
		       ", \"exit\": \"%s\", \"reachable\": %s, \"padding\": %s, \"succs\": [",
		       block == code->blocks ? "" : ", ", first->addr.v,
		       first[block->nr_insns - 1].addr.v, exit_names[block->exit],
		       json_bool(block->reachable), json_bool(block->is_padding));
		array__for_each(edge, block->succs, block->nr_succs)
			printf("%s[\"%s\", %" PRIu64 "]", edge == block->succs ? "" : ", ",
			       edge_names[edge->kind],
			       code->insns[code->blocks[edge->block].first].addr.v);
		printf("]}");
	}
	printf("]");
}

static struct error *print_refusals(const struct code *code)
{
	printf(", \"refusals\": [");
	array__for_each(insn, code->insns, code->nr_insns) {
		enum refusal refusal;

		TRY(safety__check(code, insn, &refusal));
		printf("%s[%" PRIu64 ", \"%s\"]", insn == code->insns ? "" : ", ", insn->addr.v,
		       refusal__name(refusal));
	}
	printf("]");
	return NULL;
}

static struct error *print_choices(struct dso *dso, struct elf_addr resolver)
{
	SCOPED(vec) struct addr_list choices = {};

	TRY(code__ifunc_targets(dso, resolver, &choices));
	printf(", \"choices\": [");
	vec__for_each(choice, &choices)
		printf("%s%" PRIu64, choice == choices.items ? "" : ", ", choice->v);
	printf("]");
	return NULL;
}

static struct error *print_function(struct dso *dso, const struct symbol *symbol, const char *mode)
{
	SCOPED(code) struct code *code = NULL;
	size_t unreachable = 0;

	TRY(code__new_at(dso, symbol->addr, &code));
	array__for_each(block, code->blocks, code->nr_blocks)
		unreachable += !block->reachable && !block->is_padding;
	printf("{\"name\": \"%s\", \"entry\": %" PRIu64
	       ", \"incomplete\": \"%s\", \"nr_blocks\": %zu, \"unreachable\": %zu",
	       symbol->name, code->entry.v, code->incomplete ?: "", code->nr_blocks, unreachable);
	printf(", \"size\": %" PRIu64, symbol->size);
	if (strcmp(mode, "blocks") == 0)
		print_blocks(code);
	else if (strcmp(mode, "refusals") == 0)
		TRY(print_refusals(code));
	else if (strcmp(mode, "ifunc") == 0)
		TRY(print_choices(dso, symbol->addr));
	printf("}\n");
	return NULL;
}

static struct error *run(char kind, const char *path, const char *mode, const char *glob)
{
	struct target_options options = {
		.vmlinux = kind == 'k' ? path : NULL,
		.module = kind == 'm' ? path : NULL,
		.exec = kind == 'x' ? path : NULL,
	};
	SCOPED(vec) struct symbol_list functions = {};
	SCOPED(target) struct target *target = NULL;
	struct dso *dso;

	TRY(target__new(&options, &target));
	TRY(target__dso(target, 0, &dso));
	TRY(dso__functions_matching(dso, glob, &functions));
	vec__for_each(function, &functions) {
		bool is_wanted = strcmp(mode, "ifunc") != 0 || function->kind == SYMBOL_IFUNC;

		if (is_wanted && function->size)
			TRY(print_function(dso, function, mode));
	}
	return NULL;
}

int main(int argc, char **argv)
{
	SCOPED(error) struct error *err = NULL;

	if (argc != 5 || strlen(argv[1]) != 2)
		err = error__new(ERR_USAGE, "usage: flow-graph -k|-m|-x FILE MODE GLOB");
	else
		err = run(argv[1][1], argv[2], argv[3], argv[4]);
	if (err)
		fprintf(stderr, "flow-graph: %s\n", err->message);
	return err ? EXIT_FAILURE : EXIT_SUCCESS;
}
