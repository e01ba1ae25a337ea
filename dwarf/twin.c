#include "dwarf/twin.h"

#include "dwarf/index/index.h"
#include "dwarf/internal.h"
#include "lib/memory.h"

#define RESIDENT_FUNCTIONS 64

bool debuginfo__can_pass_on(const struct debuginfo *debuginfo, const Dwarf_Die *die)
{
	return debuginfo->file->can_release_info && !debuginfo->splits.len &&
	       bytes__hold(debuginfo->main.info, die->addr);
}

struct error *debuginfo__new_twin(const struct debuginfo *original, struct dso *dso,
				  struct debuginfo **ret)
{
	SCOPED(debuginfo) struct debuginfo *twin = NULL;

	TRY(debuginfo__new(dso, &twin));
	if (twin->file->identity != original->file->identity)
		return error__new(ERR_MISMATCH, "%s has changed", original->file->path);
	twin->original = original;
	twin->uses_windows = original->uses_windows;
	*ret = TAKE(twin);
	return NULL;
}

void debuginfo__update_twin(struct debuginfo *twin)
{
	index__borrow(twin->index, twin->original->index);
}

struct error *debuginfo__twin_die(struct debuginfo *twin, const struct unit *unit,
				  const Dwarf_Die *die, Dwarf_Die *ret)
{
	struct bytes info = twin->original->main.info;
	uint64_t offset = (const uint8_t *)die->addr - info.data;
	uint64_t start = (const uint8_t *)unit->die.addr - info.data - unit->header_size;

	return debuginfo__die_at(twin, MAIN_FILE, false, start, offset - start, ret);
}

uint64_t debuginfo__die_identity(const struct debuginfo *debuginfo, const Dwarf_Die *die)
{
	struct bytes own = debuginfo->main.info;

	if (!debuginfo->original || !bytes__hold(own, die->addr))
		return (uintptr_t)die->addr;
	return (uintptr_t)(debuginfo->original->main.info.data +
			   ((const uint8_t *)die->addr - own.data));
}

void debuginfo__pass_function(struct debuginfo *debuginfo)
{
	const struct debug_sections *main = &debuginfo->main;

	if (!debuginfo->file->can_release_info || debuginfo->nr_passed++ % RESIDENT_FUNCTIONS)
		return;
	memory__release(main->info);
	dso__release_debug_bytes(debuginfo->dso, main->line);
	dso__release_debug_bytes(debuginfo->dso, main->loclists);
}
