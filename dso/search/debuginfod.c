#include "dso/search/debuginfod.h"

#include <dlfcn.h>
#include <elfutils/debuginfod.h>
#include <errno.h>

#include "dso/internal.h"

#define CALLS(X)                      \
	X(debuginfod_begin)           \
	X(debuginfod_end)             \
	X(debuginfod_find_debuginfo)  \
	X(debuginfod_find_executable) \
	X(debuginfod_find_source)     \
	X(debuginfod_set_progressfn)  \
	X(debuginfod_set_user_data)

/* The library is loaded on first use: linking it, and so curl, adds 8 ms to every start. */
struct debuginfod {
#define X(name) typeof(name) *(name);
	CALLS(X)
#undef X
	debuginfod_client *client;
	const struct reporter *reporter;
	const char *what; /* is being downloaded */
};

static int show_progress(debuginfod_client *client, long done, long total)
{
	/* Only the library can lead from the client to anything of ours. */
	void *library = dlopen(DEBUGINFOD_SONAME, RTLD_LAZY | RTLD_NOLOAD);
	typeof(debuginfod_get_user_data) *get_data = dlsym(library, "debuginfod_get_user_data");
	const struct debuginfod *debuginfod = get_data(client);

	dlclose(library);
	reporter__progress(debuginfod->reporter, debuginfod->what, MAX(done, 0), MAX(total, 0));
	return 0;
}

static struct error *debuginfod__new(const struct reporter *reporter, struct debuginfod **ret)
{
	SCOPED(heap) struct debuginfod *debuginfod = calloc(1, sizeof(*debuginfod));
	void *library = dlopen(DEBUGINFOD_SONAME, RTLD_LAZY);

	TRY_ALLOC(debuginfod);
#define X(name) &&(debuginfod->name = dlsym(library, #name))
	if (!(library CALLS(X)))
		return error__new(ERR_UNSUPPORTED,
				  "DEBUGINFOD_URLS is set, but libdebuginfod is not usable: %s",
				  dlerror());
#undef X
	TRY_ALLOC(debuginfod->client = debuginfod->debuginfod_begin());
	debuginfod->reporter = reporter;
	debuginfod->debuginfod_set_user_data(debuginfod->client, debuginfod);
	debuginfod->debuginfod_set_progressfn(debuginfod->client, show_progress);
	*ret = TAKE(debuginfod);
	return NULL;
}

const char *debuginfod__servers(void)
{
	const char *servers = secure_getenv("DEBUGINFOD_URLS");

	return servers && servers[strspn(servers, " ")] ? servers : NULL;
}

bool debuginfod__is_installed(void)
{
	return dlopen(DEBUGINFOD_SONAME, RTLD_LAZY);
}

void debuginfod__delete(struct debuginfod *debuginfod)
{
	if (debuginfod)
		debuginfod->debuginfod_end(debuginfod->client);
	free(debuginfod);
}

enum artifact {
	ARTIFACT_DEBUGINFO,
	ARTIFACT_EXECUTABLE,
	ARTIFACT_SOURCE,
};

struct wanted_file {
	enum artifact kind;
	const char *build_id, *owner;
	const char *source;
};

static struct error *debuginfod__fetch(struct debuginfod **connection,
				       const struct reporter *reporter, struct wanted_file wanted,
				       struct arena *arena, const char **ret)
{
	static const char *const kind_names[] = { "debuginfo", "code", "source" };
	const unsigned char *id = (const unsigned char *)wanted.build_id;
	const char *servers = debuginfod__servers();
	SCOPED(heap) char *path = NULL;
	SCOPED(fd) int fd = -1;
	struct debuginfod *debuginfod;

	if (!id || !servers)
		return error__new(ERR_NOT_FOUND, "no debuginfod server can be asked");
	if (!*connection)
		TRY(debuginfod__new(reporter, connection));
	debuginfod = *connection;
	TRY_ALLOC(debuginfod->what = arena__printf(arena, "downloading %s for %s",
						   kind_names[wanted.kind], wanted.owner));
	if (wanted.kind == ARTIFACT_SOURCE)
		fd = debuginfod->debuginfod_find_source(debuginfod->client, id, 0, wanted.source,
							&path);
	else if (wanted.kind == ARTIFACT_EXECUTABLE)
		fd = debuginfod->debuginfod_find_executable(debuginfod->client, id, 0, &path);
	else
		fd = debuginfod->debuginfod_find_debuginfo(debuginfod->client, id, 0, &path);
	reporter__progress(debuginfod->reporter, NULL, 0, 0);

	if (fd == -ENOENT)
		return error__new(ERR_NOT_FOUND, "debuginfod does not have the file");
	if (fd < 0)
		return error__system(-fd, "debuginfod (%s) failed", servers);
	TRY_ALLOC(*ret = arena__strdup(arena, path));
	return NULL;
}

static struct error *dso__fetch(struct dso *dso, enum artifact kind, const char *build_id,
				const char *source, const char **ret)
{
	return debuginfod__fetch(&dso->target->debuginfod, &dso->target->options.reporter,
				 (struct wanted_file){ kind, build_id, dso->name, source },
				 &dso->arena, ret);
}

struct error *debuginfod__fetch_debug(struct dso *dso, const char *build_id, const char **ret)
{
	return dso__fetch(dso, ARTIFACT_DEBUGINFO, build_id, NULL, ret);
}

struct error *debuginfod__fetch_code(struct dso *dso, const char **ret)
{
	return dso__fetch(dso, ARTIFACT_EXECUTABLE, dso->build_id, NULL, ret);
}

struct error *debuginfod__fetch_source(struct dso *dso, const char *path, const char **ret)
{
	return dso__fetch(dso, ARTIFACT_SOURCE, dso->build_id, path, ret);
}

struct error *debuginfod__fetch_binary(enum dso_kind kind, const char *build_id, const char *name,
				       const struct reporter *reporter, struct arena *arena,
				       const char **ret)
{
	/*
	 * To debuginfod no object file is an executable, so a module is served only as debuginfo.
	 */
	const struct wanted_file wanted = { kind == DSO_MODULE ? ARTIFACT_DEBUGINFO :
								 ARTIFACT_EXECUTABLE,
					    build_id, .owner = name };
	struct debuginfod *connection = NULL;
	struct error *err = debuginfod__fetch(&connection, reporter, wanted, arena, ret);

	debuginfod__delete(connection);
	return err;
}
