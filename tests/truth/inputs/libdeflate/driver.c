#include <stdio.h>
#include <string.h>
#include "libdeflate.h"

static char in[700], packed[2000], out[700];

int main(int argc, char **argv)
{
	size_t size = fread(in, 1, sizeof(in), fopen(argv[argc - 1], "rb")), length, got;
	struct libdeflate_decompressor *reader = libdeflate_alloc_decompressor();

	for (int level = 1; level <= 10; level += 3) {
		struct libdeflate_compressor *writer = libdeflate_alloc_compressor(level);

		length = libdeflate_deflate_compress(writer, in, size / (level > 5 ? 4 : 2), packed,
						     sizeof(packed));
		libdeflate_deflate_decompress(reader, packed, length, out, sizeof(out), &got);
		printf("%zu %d\n", length, memcmp(in, out, got));
		libdeflate_free_compressor(writer);
	}
	libdeflate_free_decompressor(reader);
	return 0;
}
