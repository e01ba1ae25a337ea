#include "lib/memory.h"

#include <sys/mman.h>

void *memory__map(size_t size)
{
	void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (memory == MAP_FAILED)
		return NULL;
	madvise(memory, size, MADV_HUGEPAGE);
	return memory;
}

void memory__unmap(struct bytes mapping)
{
	if (mapping.data)
		munmap((void *)mapping.data, mapping.size);
}

void memory__release(struct bytes bytes)
{
	size_t into_page = (uintptr_t)bytes.data % getpagesize();

	if (bytes.size)
		madvise((void *)(bytes.data - into_page), bytes.size + into_page, MADV_DONTNEED);
}
