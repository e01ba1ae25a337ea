#include <stdio.h>
#include "gif_lib.h"

int main(int argc, char **argv)
{
	for (int i = 1; i < argc; i++) {
		int error;
		GifFileType *in = DGifOpenFileName(argv[i], &error);
		GifFileType *out = EGifOpenFileHandle(fileno(tmpfile()), &error);
		GraphicsControlBlock control = { .DelayTime = 300, .TransparentColor = i };
		GifPixelType translation[256];

		printf("%d %d\n", DGifSlurp(in), in->ImageCount);
		out->SWidth = in->SWidth, out->SHeight = in->SHeight;
		out->SColorResolution = in->SColorResolution;
		out->SColorMap = GifUnionColorMap(in->SColorMap, in->SColorMap, translation);
		GifDrawBoxedText8x8(GifMakeSavedImage(out, in->SavedImages), 1, 1, "a", 1, 0, 1);
		EGifGCBToSavedExtension(&control, out, 0);
		DGifSavedExtensionToGCB(out, 0, &control);
		printf("%d\n", EGifSpew(out));
		DGifCloseFile(in, &error);
	}
	return 0;
}
