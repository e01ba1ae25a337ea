/* The libFuzzer driver. $DWPROBE_FUZZ_TARGET picks the target. */
#include <elf.h>
#include <fnmatch.h>

#include "lib/strbuf.h"
#include "tests/fuzz/fuzz.h"

#define MAX_SECTIONS 128
#define MAX_WINDOW 24

size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t max_size);
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t max_size, unsigned int seed);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* A part of the input, and for a section, where its size is kept. */
struct part {
	size_t offset, size;
	size_t size_field;
};

static const struct fuzz_target *chosen_target(void)
{
	return fuzz_target__find(getenv("DWPROBE_FUZZ_TARGET") ?: "");
}

static bool matches_any(const char *globs, const char *name)
{
	SCOPED(heap) char *copy = strdup(globs);

	for (char *rest = copy, *glob; (glob = strsep(&rest, " "));) {
		if (!fnmatch(glob, name, 0))
			return true;
	}
	return false;
}

static bool read_at(struct bytes file, uint64_t offset, void *ret, size_t size)
{
	struct reader reader = reader__at(file, offset);
	struct bytes bytes = reader__bytes(&reader, size);

	return bytes.data && memcpy(ret, bytes.data, size);
}

/* The sections that @globs name. "*" also gives the ELF header and its two tables. */
static size_t list_parts(struct bytes file, const char *globs, struct part *parts)
{
	Elf64_Shdr names, section;
	size_t count = 0;
	Elf64_Ehdr elf;

	if (!read_at(file, 0, &elf, sizeof(elf)) ||
	    !read_at(file, elf.e_shoff + elf.e_shstrndx * sizeof(names), &names, sizeof(names)))
		return 0;
	for (size_t i = 1; i < MIN(elf.e_shnum, MAX_SECTIONS / 2 - 1); i++) {
		size_t at = elf.e_shoff + i * sizeof(section);
		struct reader name;

		if (!read_at(file, at, &section, sizeof(section)))
			break;
		name = reader__at(file, names.sh_offset + section.sh_name);
		if (section.sh_size &&
		    section.sh_size <= bytes__from(file, section.sh_offset).size &&
		    matches_any(globs, reader__string(&name)))
			parts[count++] = (struct part){ section.sh_offset, section.sh_size,
							at + offsetof(Elf64_Shdr, sh_size) };
		if (!strcmp(globs, "*"))
			parts[count++] = (struct part){ .offset = at, .size = sizeof(section) };
	}
	if (!strcmp(globs, "*"))
		parts[count++] =
			(struct part){ .size = MIN(sizeof(elf) + elf.e_phnum * sizeof(Elf64_Phdr),
						   file.size) };
	return count;
}

/* Inserting a byte into an ELF file ruins all of it, so these inputs are changed in place. */
static void mutate_part(uint8_t *data, struct part part, unsigned int *seed)
{
	size_t start = rand_r(seed) % part.size, size = 1 + rand_r(seed) % MAX_WINDOW;
	uint64_t cut = start;

	if (part.size_field && rand_r(seed) % 64 == 0) {
		memcpy(data + part.size_field, &cut, sizeof(cut));
		return;
	}
	if (rand_r(seed) % 8 == 0)
		size = part.size;
	size = MIN(size, part.size - start);
	LLVMFuzzerMutate(data + part.offset + start, size, size);
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t max_size, unsigned int seed)
{
	const char *globs = chosen_target()->sections;
	struct part parts[MAX_SECTIONS];
	size_t count = globs ? list_parts((struct bytes){ data, size }, globs, parts) : 0;

	if (!count)
		return LLVMFuzzerMutate(data, size, max_size);
	mutate_part(data, parts[rand_r(&seed) % count], &seed);
	return size;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	fuzz_target__run(chosen_target(), (struct bytes){ data, size });
	return 0;
}
