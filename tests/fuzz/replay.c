/* replay TARGET FILE...: runs inputs through a fuzz target, with any compiler and no libFuzzer. */
#include <err.h>
#include <stdio.h>

#include "lib/file.h"
#include "tests/fuzz/fuzz.h"

#define MAX_INPUT_SIZE (16 << 20)

int main(int argc, char **argv)
{
	const struct fuzz_target *target = fuzz_target__find(argc > 1 ? argv[1] : "");

	for (int i = 2; i < argc; i++) {
		SCOPED(strbuf) struct strbuf file = {};
		struct bytes input;

		if (!fuzz__attempt(file__read(argv[i], MAX_INPUT_SIZE, &file)))
			errx(2, "cannot read %s", argv[i]);
		input = (struct bytes){ (const uint8_t *)file.text, file.len };
		/* The name comes first, so that a crash shows its input. */
		printf("%s: ", argv[i]);
		fflush(stdout);
		puts(fuzz_target__run(target, input) ? "accepted" : "refused");
	}
	return 0;
}
