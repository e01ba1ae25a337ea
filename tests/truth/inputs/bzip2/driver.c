#include <stdio.h>
#include <string.h>
#include "bzlib.h"
static char in[16000], packed[32000], out[16000];
int main(int argc, char **argv)
{
	for (int i = 1; i < argc; i++) {
		FILE *file = fopen(argv[i], "rb"), *tmp = tmpfile();
		unsigned size = fread(in, 1, sizeof(in), file), p = sizeof(packed), o = sizeof(out);
		int err;
		BZ2_bzBuffToBuffCompress(packed, &p, in, size, i, 0, 0);
		BZ2_bzBuffToBuffDecompress(out, &o, packed, p, i & 1, 0);
		BZFILE *bz = BZ2_bzWriteOpen(&err, tmp, 1, 0, 30);
		BZ2_bzWrite(&err, bz, in, 300 * i);
		BZ2_bzWriteClose(&err, bz, 0, NULL, NULL);
		rewind(tmp);
		bz = BZ2_bzReadOpen(&err, tmp, 0, 0, NULL, 0);
		printf("%u %u %d\n", p, o, BZ2_bzRead(&err, bz, out, sizeof(out)));
		BZ2_bzReadClose(&err, bz);
	}
	return 0;
}
