/* Compiles the two ends of a span. It must agree with trace/summary/stream.c. */
#pragma once

#include "trace/bpf/expr.h"

void compile__start(struct compiler *compiler, const struct traced_site *site);
void compile__end(struct compiler *compiler, const struct traced_site *site);
