#include "dso/search/debuginfod.h"

#include <dlfcn.h>
#include <elfutils/debuginfod.h>
#include <errno.h>

#include "dso/internal.h"

#define CALLS(X)                     \
	X(debuginfod_begin)          \
	X(debuginfod_end)            \
	X(debuginfod_find_debuginfo) \
	X(debuginfod_find_source)    \
	X(debuginfod_set_progressfn) \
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

/* @source is NULL for the debug file. */
static struct error *fetch(struct dso *dso, const char *build_id, const char *source,
			   const char **ret)
{
	const char *servers = debuginfod__servers();
	const unsigned char *id = (const unsigned char *)build_id;
	struct target *target = dso->target;
	SCOPED(heap) char *path = NULL;
	SCOPED(fd) int fd = -1;
	struct debuginfod *debuginfod;

	if (!build_id || !servers)
		return error__new(ERR_NOT_FOUND, "no debuginfod server can be asked");
	if (!target->debuginfod)
		TRY(debuginfod__new(&target->options.reporter, &target->debuginfod));
	debuginfod = target->debuginfod;
	TRY_ALLOC(debuginfod->what = arena__printf(&dso->arena, "downloading %s for %s",
						   source ? "source" : "debuginfo", dso->name));
	if (source)
		fd = debuginfod->debuginfod_find_source(debuginfod->client, id, 0, source, &path);
	else
		fd = debuginfod->debuginfod_find_debuginfo(debuginfod->client, id, 0, &path);
	reporter__progress(debuginfod->reporter, NULL, 0, 0);

	if (fd == -ENOENT)
		return error__new(ERR_NOT_FOUND, "debuginfod does not have the file");
	if (fd < 0)
		return error__system(-fd, "debuginfod (%s) failed", servers);
	TRY_ALLOC(*ret = arena__strdup(&dso->arena, path));
	return NULL;
}

struct error *debuginfod__fetch_debug(struct dso *dso, const char *build_id, const char **ret)
{
	return fetch(dso, build_id, NULL, ret);
}

struct error *debuginfod__fetch_source(struct dso *dso, const char *path, const char **ret)
{
	return fetch(dso, dso->build_id, path, ret);
}
