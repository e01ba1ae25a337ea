/* Large blocks of memory, straight from the kernel. */
#pragma once

#include "lib/reader.h"

/* Zeroed, and in huge pages where those save page faults. NULL on failure. */
void *memory__map(size_t size);
/* Gets the pages of some of that memory now, where the kernel can. It leaves the contents alone. */
void memory__populate(struct bytes bytes);
/*
 * Asks for huge pages behind malloc(), past the little that small jobs need. It changes how the
 * whole process allocates, so only main() may call it.
 */
void memory__speed_up_heap(void);
/* Takes any whole mapping, or an empty one. */
void memory__unmap(struct bytes mapping);
/*
 * Stops counting the pages of @bytes as resident; they come back when they are next read.
 * Only for a mapped file whose pages were never written to.
 */
void memory__release(struct bytes bytes);
