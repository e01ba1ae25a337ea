/* The types that C has without being told. Both architectures are LP64. */
#pragma once

#include "value/type.h"

/* These last for ever, and never change. */
struct type *integer_type(uint64_t size, bool is_signed);
/* "unsigned long int" and the like. NULL if @words are no such type. */
struct type *keyword_type(const char *words);
/* "size_t", "uint8_t", "u32" and the like, for a binary that does not describe them; or NULL. */
struct type *customary_type(const char *name);

/* NULL when memory runs out. An element must be filled. */
struct type *pointer_type(struct arena *arena, struct type *target);
struct type *array_type(struct arena *arena, struct type *element, uint64_t count);
/* What "char" is on arm64. */
struct type *unsigned_plain_char(void);
