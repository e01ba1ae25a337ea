/* Finding the lines of an annotation by address, and by their place in the source. */
#include "annotate/annotation.h"
#include "dwarf/instance.h"

#define MAX_INSN_SIZE 15

static struct disasm_line *find_covering(const struct hashmap *by_addr, struct elf_addr addr)
{
	for (unsigned int back = 0; back < MAX_INSN_SIZE; back++) {
		struct disasm_line *insn = hashmap__get(by_addr, addr.v - back);

		if (insn)
			return back < insn->insn.size ? insn : NULL;
	}
	return NULL;
}

struct disasm_line *annotation__insn_at(const struct annotation *annotation, struct elf_addr addr)
{
	return hashmap__get(&annotation->by_addr, addr.v);
}

struct disasm_line *annotation__insn_over(const struct annotation *annotation, struct elf_addr addr)
{
	return find_covering(&annotation->by_addr, addr);
}

struct disasm_line *annotation__shown_at(const struct annotation *annotation, struct elf_addr addr)
{
	return annotation__insn_over(annotation, addr) ?:
		       find_covering(&annotation->context_by_addr, addr);
}

const struct annotation_line *annotation__source_at(const struct annotation *annotation,
						    const struct source_frame *frame)
{
	for (size_t i = 0; frame->file && i < annotation->source.len; i++) {
		const struct annotation_line *line = annotation->source.items[i];

		if (line->file && line->line == frame->line &&
		    same_source_file(line->file, frame->file))
			return line;
	}
	return NULL;
}
