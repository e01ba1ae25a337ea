/* Files from the servers in DEBUGINFOD_URLS. Without that variable, nothing is loaded or sent. */
#pragma once

#include "dso/dso.h"
#include "lib/arena.h"
#include "lib/reporter.h"

struct debuginfod;

/* NULL if it names none. Asked with only blanks, libdebuginfod would cache the file as missing. */
const char *debuginfod__servers(void);
/* Whether libdebuginfod can be loaded. */
bool debuginfod__is_installed(void);
void debuginfod__delete(struct debuginfod *debuginfod);

/*
 * These give a path in libdebuginfod's cache, which lives as long as the dso.
 * ERR_NOT_FOUND if no server has the file.
 */
struct error *debuginfod__fetch_debug(struct dso *dso, const char *build_id, const char **ret);
struct error *debuginfod__fetch_source(struct dso *dso, const char *path, const char **ret);
/* The file that has its instructions. */
struct error *debuginfod__fetch_code(struct dso *dso, const char **ret);
/* The same for a binary of which no file is open. The path lives in @arena. */
struct error *debuginfod__fetch_binary(enum dso_kind kind, const char *build_id, const char *name,
				       const struct reporter *reporter, struct arena *arena,
				       const char **ret);
