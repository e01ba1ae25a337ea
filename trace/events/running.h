/* Checks that what a plan describes is what runs here, and holds its user binaries open. */
#pragma once

#include "lib/reporter.h"
#include "probe/plan/plan.h"
#include "trace/scope.h"

struct running_files {
	VEC(struct running_file) files;
	struct arena arena;
};

/* Fills a zeroed one. ERR_MISMATCH if a build ID differs. */
struct error *running_files__open(struct running_files *files, const struct plan *plan,
				  const struct reporter *reporter);
/* Also serves SCOPED(running_files). */
void running_files__cleanup(struct running_files *files);

/*
 * A path to the very file that was checked, whatever happens to its name; NULL for the kernel and
 * modules. The file is also mapped, which makes the kernel vet a uprobe's instruction when it is
 * armed: otherwise a site that it refuses would stay silent.
 */
const char *running_files__path(const struct running_files *files,
				const struct plan_binary *binary);

/*
 * A uprobe stays at its offset when the file gets new contents, as from cp. After the first call,
 * whoever opens one of the files for writing waits for the cleanup, and the second gives its path.
 */
void running_files__hold_off_writers(struct running_files *files);
const char *running_files__being_written(const struct running_files *files);

bool running_files__are_run_by(const struct running_files *files, pid_t pid);
/* Appends the other processes that run code from one of the files. */
struct error *running_files__list_users(const struct running_files *files, struct pid_list *list);

/* A probe waits for any module of its name, so one that was loaded since may be another build. */
struct error *running_files__recheck_modules(const struct plan *plan);
bool module_is_loaded(const struct plan_binary *binary);
