#include "dso/inflate.h"

#include <libdeflate.h>
#include <zstd.h>

#define COMPRESS_ZSTD 2 /* ELFCOMPRESS_ZSTD, which glibc has from 2.37 */
#define MAX_INFLATED_SIZE (UINT64_C(1) << 35)

struct inflated {
	VEC(void *) buffers;
};

static bool inflate_bytes(uint32_t format, struct bytes in, void *out, size_t size)
{
	struct libdeflate_decompressor *inflater;
	bool done;

	if (format == COMPRESS_ZSTD)
		return ZSTD_decompress(out, size, in.data, in.size) == size;
	inflater = libdeflate_alloc_decompressor();
	done = inflater && libdeflate_zlib_decompress(inflater, in.data, in.size, out, size,
						      NULL) == LIBDEFLATE_SUCCESS;
	libdeflate_free_decompressor(inflater);
	return done;
}

/* libdw reads a section's converted data, and libdwfl relocates its raw data. */
static bool replace_contents(Elf_Scn *scn, void *contents, size_t size)
{
	Elf_Data *views[] = { elf_getdata(scn, NULL), elf_rawdata(scn, NULL) };
	Elf64_Shdr *header = elf64_getshdr(scn);

	array__for_each(view, views, ARRAY_SIZE(views)) {
		if (!*view)
			return false;
		(*view)->d_buf = contents;
		(*view)->d_size = size;
		(*view)->d_type = ELF_T_BYTE;
	}
	header->sh_flags &= ~(uint64_t)SHF_COMPRESSED;
	header->sh_size = size;
	return true;
}

static struct error *inflate_section(struct elf_file *file, Elf_Scn *scn, const Elf64_Shdr *header)
{
	struct reader reader = reader__at(elf_file__section_bytes(file, header), 0);
	struct bytes start = reader__bytes(&reader, sizeof(Elf64_Chdr));
	Elf64_Chdr packing;
	void *contents;

	if (!start.data)
		return error__new(ERR_CORRUPT, "it is cut short");
	memcpy(&packing, start.data, sizeof(packing));
	if (packing.ch_type != ELFCOMPRESS_ZLIB && packing.ch_type != COMPRESS_ZSTD)
		return error__new(ERR_UNSUPPORTED, "unknown compression %u", packing.ch_type);
	if (packing.ch_size > MAX_INFLATED_SIZE)
		return error__new(ERR_CORRUPT, "it claims an absurd size");

	TRY(vec__reserve(&file->inflated->buffers, 1));
	TRY_ALLOC(contents = malloc(packing.ch_size + 1));
	file->inflated->buffers.items[file->inflated->buffers.len++] = contents;
	if (!inflate_bytes(packing.ch_type, reader__bytes(&reader, reader__left(&reader)), contents,
			   packing.ch_size) ||
	    !replace_contents(scn, contents, packing.ch_size))
		return error__new(ERR_CORRUPT, "the data is damaged");
	return NULL;
}

struct error *elf_file__inflate(struct elf_file *file, UNUSED const struct target_options *options)
{
	if (!file->inflated)
		TRY_ALLOC(file->inflated = calloc(1, sizeof(*file->inflated)));
	elf_file__for_each_section(scn, header, file) {
		struct error *err;

		if (!(header->sh_flags & SHF_COMPRESSED) || (header->sh_flags & SHF_ALLOC))
			continue;
		err = inflate_section(file, scn, header);
		if (err)
			return error__wrap(err, "cannot inflate %s of %s",
					   elf_file__section_name(file, header), file->path);
	}
	return NULL;
}

void inflated__delete(struct inflated *inflated)
{
	if (!inflated)
		return;
	vec__for_each(buffer, &inflated->buffers)
		free(*buffer);
	vec__cleanup(&inflated->buffers);
	free(inflated);
}
