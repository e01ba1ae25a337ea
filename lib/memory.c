#include "lib/memory.h"

#include <malloc.h>
#include <sys/mman.h>

#define SMALL_HEAP (512 << 10)
#define HEAP_STEP (256 << 20)
#define MAX_HEAPS 8
#define LARGE_BLOCK (16 << 20)

void *memory__map(size_t size)
{
	void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (memory == MAP_FAILED)
		return NULL;
	madvise(memory, size, MADV_HUGEPAGE);
	return memory;
}

void memory__populate(struct bytes bytes)
{
	if (bytes.size)
		madvise((void *)bytes.data, bytes.size, MADV_POPULATE_WRITE);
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

void memory__speed_up_heap(void)
{
	char *start = sbrk(0), *end;
	void *volatile block;

	mallopt(M_ARENA_MAX, MAX_HEAPS);
	mallopt(M_TOP_PAD, HEAP_STEP);
	mallopt(M_TRIM_THRESHOLD, 2 * HEAP_STEP);
	mallopt(M_MMAP_THRESHOLD, LARGE_BLOCK);
	/* More than the heap has free makes it grow by one step, which only reserves addresses. */
	block = malloc(LARGE_BLOCK / 2);
	free(block);
	end = sbrk(0);
	start += SMALL_HEAP - (uintptr_t)start % getpagesize();
	if (start < end)
		madvise(start, end - start, MADV_HUGEPAGE);
}
