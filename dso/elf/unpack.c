#include "dso/elf/unpack.h"

#include <inttypes.h>
#include <libdeflate.h>
#include <lzma.h>
#include <zstd.h>

#define ALWAYS_ALLOWED (UINT64_C(64) << 20)
#define MAX_RATIO 100
/* Twice what xz -9 needs. */
#define MAX_XZ_MEMORY (130 << 20)

uint64_t unpack__limit(uint64_t file_size)
{
	return ALWAYS_ALLOWED + MAX_RATIO * file_size;
}

struct error *unpack__too_large(uint64_t limit)
{
	return error__new(ERR_LIMIT,
			  "it unpacks to more than %" PRIu64
			  " MiB, the limit for a file of its size",
			  limit >> 20);
}

static struct error *damaged(const char *format)
{
	return error__new(ERR_CORRUPT, "the %s data is damaged or cut short", format);
}

static struct error *grow(struct byte_list *out, struct bytes packed)
{
	uint64_t limit = MIN(unpack__limit(packed.size), MAX_UNPACKED_FILE);

	if (out->capacity >= limit)
		return unpack__too_large(limit);
	return vec__reserve(out, MAX(out->capacity * 2, packed.size * 6) - out->len);
}

static struct error *run_xz(lzma_stream *stream, struct bytes packed, struct byte_list *out)
{
	lzma_ret status = LZMA_OK;

	while (status == LZMA_OK) {
		if (out->len == out->capacity)
			TRY(grow(out, packed));
		stream->next_out = out->items + out->len;
		stream->avail_out = out->capacity - out->len;
		status = lzma_code(stream, LZMA_FINISH);
		out->len = stream->total_out;
	}
	return status == LZMA_STREAM_END ? NULL : damaged("xz");
}

static struct error *unpack_xz(struct bytes packed, struct byte_list *out)
{
	lzma_stream stream = { .next_in = packed.data, .avail_in = packed.size };
	struct error *err;

	TRY_ALLOC(lzma_stream_decoder(&stream, MAX_XZ_MEMORY, 0) == LZMA_OK);
	err = run_xz(&stream, packed, out);
	lzma_end(&stream);
	return err;
}

static struct error *unpack_gzip(struct bytes packed, struct byte_list *out)
{
	struct libdeflate_decompressor *inflater = libdeflate_alloc_decompressor();
	enum libdeflate_result status = LIBDEFLATE_INSUFFICIENT_SPACE;
	struct error *err = NULL;
	size_t size = 0;

	TRY_ALLOC(inflater);
	while (status == LIBDEFLATE_INSUFFICIENT_SPACE && !(err = grow(out, packed)))
		status = libdeflate_gzip_decompress(inflater, packed.data, packed.size, out->items,
						    out->capacity, &size);
	libdeflate_free_decompressor(inflater);
	out->len = size;
	return err || status == LIBDEFLATE_SUCCESS ? err : damaged("gzip");
}

static struct error *run_zstd(ZSTD_DCtx *context, struct bytes packed, struct byte_list *out)
{
	ZSTD_inBuffer in = { packed.data, packed.size, 0 };
	size_t status = 1;

	while (status) {
		ZSTD_outBuffer room;

		if (out->len == out->capacity)
			TRY(grow(out, packed));
		room = (ZSTD_outBuffer){ out->items, out->capacity, out->len };
		status = ZSTD_decompressStream(context, &room, &in);
		out->len = room.pos;
		if (ZSTD_isError(status) || (status && in.pos == in.size && room.pos < room.size))
			return damaged("zstd");
	}
	return NULL;
}

static struct error *unpack_zstd(struct bytes packed, struct byte_list *out)
{
	ZSTD_DCtx *context = ZSTD_createDCtx();
	struct error *err;

	TRY_ALLOC(context);
	err = run_zstd(context, packed, out);
	ZSTD_freeDCtx(context);
	return err;
}

static const struct packer {
	const char *magic;
	struct error *(*unpack)(struct bytes packed, struct byte_list *out);
} packers[] = {
	{ "\3757zXZ", unpack_xz },
	{ "\x1f\x8b", unpack_gzip },
	{ "\x28\xb5\x2f\xfd", unpack_zstd },
};

static const struct packer *packer_of(struct bytes start)
{
	array__for_each(packer, packers, ARRAY_SIZE(packers)) {
		size_t len = strlen(packer->magic);

		if (start.size >= len && !memcmp(start.data, packer->magic, len))
			return packer;
	}
	return NULL;
}

bool is_packed(struct bytes start)
{
	return packer_of(start);
}

struct error *unpack(struct bytes packed, struct byte_list *out)
{
	const struct packer *packer = packer_of(packed);

	if (!packer)
		return error__new(ERR_CORRUPT, "the data is not xz, gzip or zstd");
	return packer->unpack(packed, out);
}
