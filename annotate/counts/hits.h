/* Counts from what `trace --format=json` printed, with or without --count. */
#pragma once

#include "annotate/annotation.h"

struct hits;

/* Whether @path is a regular file that starts like such output. */
bool hits__recognise(const char *path);
/* "-" is standard input. */
struct error *hits__load(const char *path, struct hits **ret);
void hits__delete(struct hits *hits);
DEFINE_SCOPED(hits)

/*
 * Adds an event for each probe that hit the function. ERR_MISMATCH if the hits that name it are at
 * addresses where this build has other code.
 */
struct error *hits__annotate(const struct hits *hits, struct annotation *annotation);
