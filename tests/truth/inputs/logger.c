#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>

#ifdef __cplusplus
extern "C"
#endif
void truth_log(int count, ...)
{
	static FILE *file;
	va_list words;

	/* Out of the way, so that the program's own files get the numbers that they always do. */
	if (!file) {
		int first = creat("log", 0644);

		file = fdopen(fcntl(first, F_DUPFD, 100), "wb");
		close(first);
	}
	va_start(words, count);
	while (count--) {
		long long word = va_arg(words, long long);

		fwrite(&word, sizeof(word), 1, file);
	}
	va_end(words);
}
