#include "dso/symbols/sdt.h"

#include "dso/internal.h"

#define NT_STAPSDT 3

static bool parse_marker(struct bytes body, struct elf_addr base, struct sdt_marker *ret)
{
	struct reader reader = reader__at(body, 0);
	uint64_t addr = reader__uint(&reader, 8);
	uint64_t linked_base = reader__uint(&reader, 8);
	uint64_t semaphore = reader__uint(&reader, 8);
	/* Prelinking moves the code and leaves the notes as they were. */
	uint64_t moved = base.v && linked_base ? base.v - linked_base : 0;

	ret->addr.v = addr ? addr + moved : 0;
	ret->semaphore.v = semaphore ? semaphore + moved : 0;
	ret->provider = reader__string(&reader);
	ret->name = reader__string(&reader);
	ret->arguments = reader__left(&reader) ? reader__string(&reader) : "";
	return !reader.failed;
}

struct error *sdt__parse_notes(struct bytes notes, struct elf_addr base, struct marker_list *list)
{
	struct reader reader = reader__at(notes, 0);
	struct elf_note note;

	while (elf_note__next(&reader, 4, &note)) {
		struct sdt_marker marker;

		if (!elf_note__is(&note, "stapsdt", NT_STAPSDT))
			continue;
		if (!parse_marker(note.body, base, &marker))
			reader__fail(&reader);
		else
			TRY(vec__push(list, marker));
	}
	return reader.failed ? error__new(ERR_CORRUPT, "an SDT note is cut short") : NULL;
}

struct error *dso__markers(struct dso *dso, struct marker_list *list)
{
	const struct dso_section *base = dso__section(dso, ".stapsdt.base");
	struct error *err;

	if (dso->kind != DSO_USER || !dso->image)
		return NULL;
	err = sdt__parse_notes(elf_file__section(dso->image, ".note.stapsdt"),
			       base ? base->range.start : (struct elf_addr){}, list);
	return err ? error__wrap(err, "%s", dso->path) : NULL;
}
