#include "dso/elf/inflate.h"

#include <libdeflate.h>
#include <pthread.h>
#include <stdatomic.h>
#include <zstd.h>

#include "lib/cache.h"
#include "lib/memory.h"
#include "lib/parallel.h"
#include "lib/path.h"

#define COMPRESS_ZSTD 2 /* ELFCOMPRESS_ZSTD, which glibc has from 2.37 */
/* A smaller section inflates in about the time that loading it from the cache takes. */
#define MIN_CACHED_SIZE (32 << 10)
#define MIN_REPORTED_SIZE (16 << 20)
#define PREPARED_STEP (4 << 20)

struct inflated_section {
	Elf_Scn *scn;
	const char *name;
	uint32_t format;
	struct bytes packed;
	struct bytes contents; /* a mapping; before there is one, only the size is set */
	bool is_cached;
};

struct inflated {
	VEC(struct inflated_section) sections;
	const struct elf_file *file;
	const struct target_options *options;
	size_t nr_missing; /* the sections that the cache lacks come first */
	uint64_t total;
	_Atomic uint64_t done;
	pthread_mutex_t lock;
	struct bytes unready; /* memory of the largest section that may have no pages yet */
};

static bool elf_file__is_read_only(const struct elf_file *file)
{
	return file->header->e_type != ET_REL && !file->unpacked.items;
}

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

/* libdw 0.188 reads a section's converted data; later ones, and libdwfl, its raw data. */
bool elf_section__replace(Elf_Scn *scn, struct bytes contents)
{
	Elf_Data *views[] = { elf_getdata(scn, NULL), elf_rawdata(scn, NULL) };

	array__for_each(view, views, ARRAY_SIZE(views)) {
		if (!*view)
			return false;
		(*view)->d_buf = (void *)contents.data;
		(*view)->d_size = contents.size;
		(*view)->d_type = ELF_T_BYTE;
	}
	return true;
}

static struct error *inflated__fail(const struct inflated *inflated,
				    const struct inflated_section *section, struct error *err)
{
	return error__wrap(err, "cannot inflate %s of %s", section->name, inflated->file->path);
}

static struct error *inflated_section__read_header(struct inflated_section *section,
						   struct bytes stored)
{
	struct reader reader = reader__at(stored, 0);
	struct bytes start = reader__bytes(&reader, sizeof(Elf64_Chdr));
	Elf64_Chdr packing;

	if (!start.data)
		return error__new(ERR_CORRUPT, "it is cut short");
	memcpy(&packing, start.data, sizeof(packing));
	if (packing.ch_type != ELFCOMPRESS_ZLIB && packing.ch_type != COMPRESS_ZSTD)
		return error__new(ERR_UNSUPPORTED, "unknown compression %u", packing.ch_type);
	section->format = packing.ch_type;
	section->packed = reader__bytes(&reader, reader__left(&reader));
	section->contents.size = packing.ch_size;
	return NULL;
}

static bool inflated__key(const struct inflated *inflated, const struct inflated_section *section,
			  struct cache_key *ret)
{
	const struct elf_file *file = inflated->file;
	const char *name = section->name + (*section->name == '.');

	*ret = (struct cache_key){ .kind = name,
				   .build_id = file->build_id,
				   .identity = data_file__identity(&file->data) +
					       elf_ndxscn(section->scn),
				   .source = file->path };
	/* The name becomes part of a path. An embedded file has no identity of its own. */
	return !inflated->options->no_cache && section->contents.size >= MIN_CACHED_SIZE &&
	       !name[strspn(name, "abcdefghijklmnopqrstuvwxyz_")] && file->data.path;
}

/* libdw reads a string up to its NUL, even past the section. So a mapping of ours ends in one. */
static size_t inflated_section__mapped_size(const struct inflated_section *section)
{
	return section->contents.size + !section->is_cached;
}

static void inflated_section__unmap(const struct inflated_section *section)
{
	memory__unmap(
		(struct bytes){ section->contents.data, inflated_section__mapped_size(section) });
}

/* Replaces the section's memory, if it has any, with the cache's copy. */
static void inflated__load(const struct inflated *inflated, struct inflated_section *section)
{
	bool is_relocated = inflated->file->header->e_type == ET_REL;
	struct cache_key key;
	struct bytes cached;

	if (!inflated__key(inflated, section, &key) || !cache__load(&key, is_relocated, &cached))
		return;
	if (cached.size != section->contents.size) {
		memory__unmap(cached);
		return;
	}
	inflated_section__unmap(section);
	section->contents = cached;
	section->is_cached = true;
}

static void inflated__set_unready(struct inflated *inflated, struct bytes unready)
{
	pthread_mutex_lock(&inflated->lock);
	inflated->unready = unready;
	pthread_mutex_unlock(&inflated->lock);
}

/* One section is most of the work, and cannot be shared. But getting its pages can. */
static void inflated__prepare_pages(struct inflated *inflated)
{
	for (size_t size = 1; size;) {
		pthread_mutex_lock(&inflated->lock);
		size = MIN(inflated->unready.size, PREPARED_STEP);
		memory__populate((struct bytes){ inflated->unready.data, size });
		inflated->unready = bytes__from(inflated->unready, size);
		pthread_mutex_unlock(&inflated->lock);
	}
}

static struct error *inflated__run_section(struct inflated *inflated, size_t worker, size_t item)
{
	struct inflated_section *section = &inflated->sections.items[item];
	struct cache_key key;
	void *contents;
	bool is_whole;

	if (worker == 0 && inflated->total >= MIN_REPORTED_SIZE)
		reporter__progress(&inflated->options->reporter, "Inflating DWARF", inflated->done,
				   inflated->total);
	if (!section->contents.size)
		return NULL;
	TRY_ALLOC(section->contents.data = contents =
			  memory__map(inflated_section__mapped_size(section)));
	if (!item)
		inflated__set_unready(inflated, section->contents);
	is_whole =
		inflate_bytes(section->format, section->packed, contents, section->contents.size);
	if (!item)
		inflated__set_unready(inflated, (struct bytes){});
	if (!is_whole)
		return inflated__fail(inflated, section,
				      error__new(ERR_CORRUPT, "the data is damaged"));
	if (elf_file__is_read_only(inflated->file))
		memory__release(section->packed);
	/* Going over to the cache's copy leaves this process no private pages to hold. */
	if (inflated__key(inflated, section, &key) && cache__store(&key, section->contents))
		inflated__load(inflated, section);
	inflated->done += section->contents.size;
	return NULL;
}

static struct error *inflated__work(void *data, size_t worker, size_t item)
{
	struct inflated *inflated = data;

	if (item < inflated->nr_missing)
		return inflated__run_section(inflated, worker, item);
	inflated__prepare_pages(inflated);
	return NULL;
}

/* The largest missing section takes longest, so it starts first. */
static int compare_sections(const void *a, const void *b)
{
	const struct inflated_section *x = a, *y = b;

	return COMPARE(x->is_cached, y->is_cached) ?: COMPARE(y->contents.size, x->contents.size);
}

/* libdw inflates sections in the old GNU format itself. They start with "ZLIB" and their size. */
static uint64_t gnu_inflated_size(struct bytes stored)
{
	struct reader reader = reader__at(stored, strlen("ZLIB"));

	return __builtin_bswap64(reader__uint(&reader, sizeof(uint64_t)));
}

static struct error *inflated__find_sections(struct inflated *inflated)
{
	const struct elf_file *file = inflated->file;
	uint64_t limit = unpack__limit(file->data.status.st_size), left = limit;

	elf_file__for_each_section(scn, header, file) {
		struct inflated_section section = { .scn = scn };
		struct bytes stored = elf_file__section_bytes(file, header);
		struct error *err = NULL;

		section.name = elf_file__section_name(file, header);
		if ((header->sh_flags & SHF_COMPRESSED) && !(header->sh_flags & SHF_ALLOC))
			err = inflated_section__read_header(&section, stored);
		else if (starts_with(section.name, ".zdebug"))
			section.contents.size = gnu_inflated_size(stored);
		if (!err && __builtin_sub_overflow(left, section.contents.size, &left))
			err = unpack__too_large(limit);
		if (err)
			return inflated__fail(inflated, &section, err);
		if (section.format)
			TRY(vec__push(&inflated->sections, section));
	}
	return NULL;
}

struct error *elf_file__inflate(struct elf_file *file, const struct target_options *options)
{
	struct inflated *inflated;
	struct error *err;

	if (file->inflated)
		return NULL;
	TRY_ALLOC(inflated = file->inflated = calloc(1, sizeof(*inflated)));
	*inflated = (struct inflated){ .file = file,
				       .options = options,
				       .lock = PTHREAD_MUTEX_INITIALIZER };
	TRY(inflated__find_sections(inflated));
	vec__for_each(section, &inflated->sections) {
		inflated__load(inflated, section);
		inflated->nr_missing += !section->is_cached;
		inflated->total += section->is_cached ? 0 : section->contents.size;
	}
	vec__sort(&inflated->sections, compare_sections);
	err = parallel__run(parallel__nr_workers(inflated->total / MIN_CACHED_SIZE),
			    inflated->nr_missing + 1, inflated__work, inflated);
	reporter__progress(&options->reporter, NULL, 0, 0);
	TRY(err);
	vec__for_each(section, &inflated->sections) {
		Elf64_Shdr *header = elf64_getshdr(section->scn);

		if (!elf_section__replace(section->scn, section->contents))
			return inflated__fail(inflated, section,
					      error__new(ERR_CORRUPT, "%s", elf_errmsg(-1)));
		header->sh_flags &= ~(uint64_t)SHF_COMPRESSED;
		header->sh_size = section->contents.size;
	}
	return NULL;
}

bool elf_file__can_release(const struct elf_file *file, const char *name)
{
	if (!elf_file__is_read_only(file))
		return false;
	for (size_t i = 0; file->inflated && i < file->inflated->sections.len; i++) {
		const struct inflated_section *section = &file->inflated->sections.items[i];

		if (strcmp(section->name, name) == 0)
			return section->is_cached;
	}
	return elf_file__section(file, name).size;
}

void inflated__delete(struct inflated *inflated)
{
	if (!inflated)
		return;
	vec__for_each(section, &inflated->sections)
		inflated_section__unmap(section);
	vec__cleanup(&inflated->sections);
	free(inflated);
}
