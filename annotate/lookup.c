/* Finding the lines of an annotation by address, and by their place in the source. */
#include "annotate/annotation.h"
#include "dwarf/instance.h"

struct disasm_line *annotation__insn_at(const struct annotation *annotation, struct elf_addr addr)
{
	return hashmap__get(&annotation->by_addr, addr.v);
}

struct disasm_line *annotation__shown_at(const struct annotation *annotation, struct elf_addr addr)
{
	struct disasm_line *own = annotation__insn_at(annotation, addr);

	array__for_each(copy, annotation->copies, own ? 0 : annotation->nr_copies) {
		array__for_each(insn, copy->insns, copy->nr_insns) {
			if (addr.v - insn->insn.addr.v < insn->insn.size)
				return insn;
		}
	}
	return own;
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
