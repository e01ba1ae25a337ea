/* Targets for the lists of symbols and modules that kernels and JIT compilers write. */
#include "dso/kernel/kernel.h"
#include "dso/user/process.h"
#include "tests/fuzz/exercise.h"
#include "tests/fuzz/fuzz.h"

#define MAX_MODULES 2

/* Each list takes the lines that it understands, so one input serves as all three. */
struct error *fuzz_kernel_lists(struct bytes input)
{
	struct target_options options = { .guestmount = "guest", .no_cache = true };
	SCOPED(target) struct target *target = NULL;

	fuzz__write_file("guest/proc/kallsyms", input);
	fuzz__write_file("guest/proc/modules", input);
	fuzz__write_file("guest/lib/modules/9.9.9-toy/modules.dep", input);
	TRY(target__new(&options, &target));
	TRY(kernel__list_modules(target));
	for (size_t i = 0; i < MIN(target->kernel.modules.len, MAX_MODULES); i++) {
		struct target_options one = options;

		one.module = target->kernel.modules.items[i]->name;
		/* A name with a slash would be taken for a file. */
		if (!strchr(one.module, '/'))
			fuzz__attempt(exercise_target(&one, STEP_ENTRIES));
	}
	return exercise_target(&options, STEP_ENTRIES);
}

struct error *fuzz_jit_map(struct bytes input)
{
	struct target_options options = { .no_cache = true };
	SCOPED(target) struct target *target = NULL;
	SCOPED(vec) struct symbol_list symbols = {};
	struct dso *dso;

	fuzz__write_file("input", input);
	TRY(target__new_bare(&options, &target));
	TRY(process__load(target, getpid()));
	TRY(dso__new(target, DSO_USER, &jit_dso_ops, NULL, &dso));
	dso->arch = arch__by_machine(EM_X86_64);
	dso->path = dso->name = dso->jit_map = "input";
	TRY(dso__find_image(dso));
	TRY(dso__functions_matching(dso, "*", &symbols));
	vec__for_each(symbol, &symbols) {
		struct symbol found;

		TRY(dso__symbol_at(dso, symbol->addr, &found));
		TRY(dso__symbol_at(dso, (struct elf_addr){ symbol->addr.v + symbol->size },
				   &found));
	}
	return symbols.len ? NULL : error__new(ERR_NOT_FOUND, "the map is empty");
}
