#include <stdio.h>
#include <string.h>
#include "lz4.h"
#include "lz4frame.h"
#include "lz4hc.h"

static char in[900], packed[4000], out[900];

static void frame(int size, int level)
{
	LZ4F_preferences_t wishes = { .compressionLevel = level };
	size_t length, done = 0, got = 0;
	LZ4F_dctx *context;

	wishes.frameInfo.contentChecksumFlag = wishes.frameInfo.blockChecksumFlag = level & 1;
	length = LZ4F_compressFrame(packed, sizeof(packed), in, size, &wishes);
	LZ4F_createDecompressionContext(&context, LZ4F_VERSION);
	while (done < length) {
		size_t room = sizeof(out) - got, step = length - done < 50 ? length - done : 50;

		LZ4F_decompress(context, out + got, &room, packed + done, &step, NULL);
		done += step, got += room;
	}
	LZ4F_freeDecompressionContext(context);
	printf("%zu %d\n", length, memcmp(in, out, size));
}

int main(int argc, char **argv)
{
	int size = fread(in, 1, sizeof(in), fopen(argv[argc - 1], "rb")), length, part = size;
	LZ4_stream_t *stream = LZ4_createStream();

	frame(size / 2, 1);
	frame(size / 2, 9);
	frame(size / 3, 12);
	LZ4_loadDict(stream, in, 100);
	length = LZ4_compress_fast_continue(stream, in + 100, packed, 300, sizeof(packed), 2);
	printf("%d\n", LZ4_decompress_safe_usingDict(packed, out, length, sizeof(out), in, 100));
	length = LZ4_compress_destSize(in, packed, &part, 120);
	printf("%d\n", LZ4_decompress_safe_partial(packed, out, length, 60, sizeof(out)));
	return LZ4_freeStream(stream);
}
