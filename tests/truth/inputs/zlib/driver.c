#include <stdio.h>
#include <string.h>
#include <unistd.h>
#include "zlib.h"

static unsigned char in[1500], packed[4000], out[1500];

static void round_trip(unsigned size, int level, int bits, int strategy, unsigned step)
{
	z_stream z = { 0 }, u = { 0 };
	int status;

	deflateInit2(&z, level, Z_DEFLATED, bits, 1, strategy);
	if (bits == 9)
		deflateSetDictionary(&z, in, 40);
	z.next_in = in, z.avail_in = size / 2, z.next_out = packed, z.avail_out = sizeof(packed);
	deflate(&z, Z_PARTIAL_FLUSH);
	deflateParams(&z, level ? 10 - level : 0, strategy);
	z.avail_in += size - size / 2;
	deflate(&z, Z_FINISH);
	inflateInit2(&u, bits);
	u.next_in = packed, u.next_out = out;
	do {
		u.avail_in = z.total_out - u.total_in;
		u.avail_out = step < size - u.total_out ? step : size - u.total_out;
		status = inflate(&u, Z_NO_FLUSH);
		if (status == Z_NEED_DICT)
			status = inflateSetDictionary(&u, in, 40);
	} while (status == Z_OK);
	printf("%lu %lu %d %lu\n", z.total_out, deflateBound(&z, size), memcmp(in, out, size),
	       crc32_combine(crc32(0, in, 99), crc32(0, in + 99, 77), 77));
	deflateEnd(&z);
	inflateEnd(&u);
}

int main(int argc, char **argv)
{
	unsigned size = fread(in, 1, sizeof(in), fopen(argv[1], "rb"));
	int fd = fileno(tmpfile());
	gzFile file = gzdopen(dup(fd), "wb1");
	char line[80];

	round_trip(size / 2, 9, 9, Z_DEFAULT_STRATEGY, 400);
	round_trip(200, 1, 25, Z_FIXED, 50);
	round_trip(150, 0, -9, Z_DEFAULT_STRATEGY, 100);
	round_trip(90, 5, 10, Z_RLE, 90);
	gzprintf(file, "%d lines\nof text\n", argc);
	gzputc(file, 'x');
	gzclose(file);
	lseek(fd, 0, SEEK_SET);
	file = gzdopen(fd, "rb");
	while (gzgets(file, line, sizeof(line)))
		puts(line);
	gzseek(file, 3, SEEK_SET);
	printf("%d\n", gzgetc(file));
	return gzclose(file);
}
