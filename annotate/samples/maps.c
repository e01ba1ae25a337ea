/* Follows what each process and the kernel have mapped, as the recording goes on. */
#include <inttypes.h>

#include "annotate/samples/internal.h"
#include "lib/path.h"
#include "lib/search.h"

#define KERNEL_NAME "[kernel.kallsyms]"
#define MAX_BINARIES (1 << 18)
#define MAX_PROCESSES (1 << 22) /* the kernel's highest process ID */
#define MAX_MAPPINGS (1 << 23)

static struct error *add_binary(struct samples *samples, enum recorded_kind kind, const char *path,
				struct recorded_binary **ret)
{
	struct arena *arena = &samples->arena;
	struct recorded_binary *binary;

	if (samples->binaries.len == MAX_BINARIES)
		return error__new(ERR_LIMIT, "the recording names too many binaries");
	TRY_ALLOC(binary = arena__new(arena, struct recorded_binary));
	TRY_ALLOC(binary->path = arena__strdup(arena, path));
	binary->kind = kind;
	binary->serial = samples->binaries.len;
	binary->name = kind == RECORDED_KERNEL ? "vmlinux" : path__base(binary->path);
	if (kind == RECORDED_MODULE && *path == '[')
		TRY_ALLOC(binary->name = arena__strndup(arena, path + 1, strcspn(path + 1, "]")));
	if (kind == RECORDED_MODULE)
		TRY_ALLOC(binary->name = module_name_of(arena, binary->name));
	*ret = binary;
	return vec__push(&samples->binaries, binary);
}

struct error *samples__init_maps(struct samples *samples)
{
	TRY(add_binary(samples, RECORDED_NO_FILE, "[unknown]", &samples->unknown));
	return add_binary(samples, RECORDED_NO_FILE, "[guest]", &samples->guest);
}

static enum recorded_kind kind_of(enum perf_mode mode, const char *path)
{
	if (mode == PERF_MODE_KERNEL) {
		if (starts_with(path, KERNEL_NAME))
			return RECORDED_KERNEL;
		return *path == '[' || strstr(path__base(path), ".ko") ? RECORDED_MODULE :
									 RECORDED_NO_FILE;
	}
	if (starts_with(path, "//") || starts_with(path, "/memfd:") ||
	    starts_with(path, "/dev/zero") || starts_with(path, "/anon_hugepage"))
		return RECORDED_NO_FILE;
	return *path == '/' || !strcmp(path, "[vdso]") ? RECORDED_USER : RECORDED_NO_FILE;
}

/* One path is several binaries if the file was replaced, or lies in several containers. */
static struct error *find_binary(struct samples *samples, enum recorded_kind kind,
				 const struct perf_mapping *mapping, struct recorded_binary **ret)
{
	struct perf_inode inode = kind == RECORDED_USER ? mapping->inode : (struct perf_inode){};
	const char *path = starts_with(mapping->path, "//") ? "[anonymous]" : mapping->path, *saved;
	SCOPED(strbuf) struct strbuf key = {};

	strbuf__printf(&key, "%d %" PRIu64 " %s %s", kind, inode.number, mapping->build_id ?: "",
		       path);
	TRY(strbuf__check(&key));
	*ret = hashmap__get_string(&samples->binaries_by_identity, key.text);
	/* What perf reads from /proc has no generation. */
	if (*ret && (!inode.generation || !(*ret)->inode.generation ||
		     inode.generation == (*ret)->inode.generation))
		return NULL;
	TRY(add_binary(samples, kind, path, ret));
	(*ret)->inode = inode;
	if (mapping->build_id)
		TRY_ALLOC((*ret)->build_id = arena__strdup(&samples->arena, mapping->build_id));
	TRY_ALLOC(saved = strbuf__save(&key, &samples->arena));
	return hashmap__set_string(&samples->binaries_by_identity, saved, *ret);
}

static size_t first_ending_after(const struct address_space *space, uint64_t addr)
{
	return PARTITION_POINT(i, space->mappings.len, space->mappings.items[i].end <= addr);
}

static struct error *reserve(struct samples *samples, struct address_space *space, size_t count)
{
	if (samples->nr_mappings + count > MAX_MAPPINGS)
		return error__new(ERR_LIMIT, "the recording has too many mappings");
	return vec__reserve(&space->mappings, count);
}

/* Like mmap(), it replaces whatever lay there. With no binary it only unmaps. */
static struct error *map(struct samples *samples, struct address_space *space,
			 struct recorded_mapping added)
{
	size_t from = first_ending_after(space, added.start), to = from, count = 0;
	struct recorded_mapping pieces[3], *items;

	if (added.start >= added.end)
		return NULL;
	TRY(reserve(samples, space, 2));
	items = space->mappings.items;
	while (to < space->mappings.len && items[to].start < added.end)
		to++;
	if (from < to && items[from].start < added.start) {
		pieces[count] = items[from];
		pieces[count++].end = added.start;
	}
	if (added.binary)
		pieces[count++] = added;
	if (from < to && items[to - 1].end > added.end) {
		pieces[count] = items[to - 1];
		pieces[count].place += added.end - pieces[count].start;
		pieces[count++].start = added.end;
	}
	memmove(items + from + count, items + to, (space->mappings.len - to) * sizeof(*items));
	memcpy(items + from, pieces, count * sizeof(*items));
	space->mappings.len += count - (to - from);
	samples->nr_mappings += count - (to - from);
	return NULL;
}

static struct recorded_mapping extent_of(const struct perf_mapping *mapping)
{
	uint64_t start = mapping->start.v;

	return (struct recorded_mapping){ .start = start,
					  .end = start + MIN(mapping->size, UINT64_MAX - start) };
}

static struct error *map_in_kernel(struct samples *samples, const struct perf_mapping *mapping)
{
	enum recorded_kind kind = kind_of(PERF_MODE_KERNEL, mapping->path);
	struct address_space *space = &samples->kernel_space;
	struct recorded_mapping added = extent_of(mapping);
	size_t next = PARTITION_POINT(i, space->mappings.len,
				      space->mappings.items[i].start <= added.start);

	TRY(find_binary(samples, kind, mapping, &added.binary));
	if (kind == RECORDED_KERNEL) {
		/* The name ends in a symbol's, and the offset is where that symbol was. */
		const char *symbol = added.binary->path + strlen(KERNEL_NAME);

		added.binary->base_symbol = *symbol ? symbol : "_text";
		added.place = added.start - mapping->offset;
		samples->kernel = added.binary;
		samples->hides_kernel_addresses = !mapping->offset;
		if (!mapping->offset)
			return NULL;
	}
	/* A module's size includes its data, which since Linux 6.4 lies elsewhere. */
	if (kind == RECORDED_MODULE && next < space->mappings.len)
		added.end = MIN(added.end, space->mappings.items[next].start);
	return map(samples, space, added);
}

static struct error *map_generated(struct samples *samples, const struct perf_record *record)
{
	struct recorded_mapping added = extent_of(&record->mapping);

	if (record->kind == PERF_CODE_ADDED)
		TRY(find_binary(samples, RECORDED_NO_FILE, &record->mapping, &added.binary));
	return map(samples, &samples->kernel_space, added);
}

static struct error *space_of(struct samples *samples, uint32_t pid, struct address_space **ret)
{
	*ret = hashmap__get(&samples->spaces, pid);
	if (*ret)
		return NULL;
	if (samples->spaces.len > MAX_PROCESSES)
		return error__new(ERR_LIMIT, "the recording has too many processes");
	TRY_ALLOC(*ret = arena__new(&samples->arena, struct address_space));
	return hashmap__set(&samples->spaces, pid, *ret);
}

static void empty(struct samples *samples, struct address_space *space)
{
	samples->nr_mappings -= space->mappings.len;
	vec__cleanup(&space->mappings);
	space->has_threads = false;
}

static struct error *inherit(struct samples *samples, struct address_space *space, uint32_t pid)
{
	const struct address_space *parent = hashmap__get(&samples->spaces, pid);

	empty(samples, space);
	if (!parent || !parent->mappings.len)
		return NULL;
	TRY(reserve(samples, space, parent->mappings.len));
	memcpy(space->mappings.items, parent->mappings.items,
	       parent->mappings.len * sizeof(*parent->mappings.items));
	space->mappings.len = parent->mappings.len;
	samples->nr_mappings += parent->mappings.len;
	return NULL;
}

struct error *samples__update_maps(struct samples *samples, const struct perf_record *record)
{
	struct recorded_mapping added = {};
	struct address_space *space;

	if (record->mode == PERF_MODE_OTHER)
		return NULL;
	if (record->kind == PERF_CODE_ADDED || record->kind == PERF_CODE_REMOVED)
		return map_generated(samples, record);
	if (record->kind == PERF_MAPPED && record->mode == PERF_MODE_KERNEL)
		return map_in_kernel(samples, &record->mapping);
	TRY(space_of(samples, record->pid, &space));
	space->has_threads |= record->pid != record->tid;
	switch (record->kind) {
	case PERF_MAPPED:
		added = extent_of(&record->mapping);
		added.place = record->mapping.offset;
		TRY(find_binary(samples, kind_of(record->mode, record->mapping.path),
				&record->mapping, &added.binary));
		return map(samples, space, added);
	case PERF_FORKED:
		if (record->pid != record->tid || record->parent_pid == record->pid ||
		    record->parent_pid == UINT32_MAX)
			return NULL;
		return inherit(samples, space, record->parent_pid);
	case PERF_EXITED:
		/* The first thread may leave before the others, whose exits can be lost. */
		if (!space->has_threads)
			empty(samples, space);
		return NULL;
	default:
		empty(samples, space);
		return NULL;
	}
}

struct recorded_binary *samples__locate(const struct samples *samples, enum perf_mode mode,
					uint32_t pid, struct run_addr addr, uint64_t *place)
{
	const struct address_space *space = mode == PERF_MODE_KERNEL ?
						    &samples->kernel_space :
						    hashmap__get(&samples->spaces, pid);
	size_t index = space ? first_ending_after(space, addr.v) : 0;
	const struct recorded_mapping *mapping;

	*place = 0;
	if (mode == PERF_MODE_OTHER)
		return samples->guest;
	if (!space || index == space->mappings.len || space->mappings.items[index].start > addr.v)
		return samples->unknown;
	mapping = &space->mappings.items[index];
	if (mapping->binary->kind != RECORDED_NO_FILE)
		*place = mapping->place + (addr.v - mapping->start);
	return mapping->binary;
}

/* The header gives build IDs by path, which says nothing where one path was several files. */
struct path_use {
	const char *build_id;
	size_t nr_binaries;
	bool has_several_ids;
};

static struct error *use_of(struct hashmap *uses, struct arena *arena, const char *path,
			    struct path_use **ret)
{
	if (starts_with(path, KERNEL_NAME))
		path = KERNEL_NAME;
	*ret = hashmap__get_string(uses, path);
	if (*ret)
		return NULL;
	TRY_ALLOC(*ret = arena__new(arena, struct path_use));
	return hashmap__set_string(uses, path, *ret);
}

static int compare_binaries(const void *a, const void *b)
{
	const struct recorded_binary *const *x = a, *const *y = b;

	return COMPARE((*y)->nr_samples, (*x)->nr_samples) ?: COMPARE((*x)->serial, (*y)->serial);
}

struct error *samples__finish_maps(struct samples *samples)
{
	SCOPED(hashmap) struct hashmap uses = {};
	SCOPED(arena) struct arena scratch = {};
	struct path_use *use;

	vec__for_each(entry, &samples->header->build_ids) {
		/* `perf record --vmlinux` lists the kernel under that file's name. */
		bool is_kernel =
			entry->is_kernel && starts_with(path__base(entry->path), "vmlinux");

		TRY(use_of(&uses, &scratch, is_kernel ? KERNEL_NAME : entry->path, &use));
		use->has_several_ids |= use->build_id && strcmp(use->build_id, entry->id) != 0;
		use->build_id = entry->id;
	}
	vec__for_each(binary, &samples->binaries) {
		TRY(use_of(&uses, &scratch, (*binary)->path, &use));
		use->nr_binaries += (*binary)->nr_samples > 0;
	}
	vec__for_each(binary, &samples->binaries) {
		TRY(use_of(&uses, &scratch, (*binary)->path, &use));
		if (!(*binary)->build_id && !use->has_several_ids && use->nr_binaries <= 1)
			(*binary)->build_id = use->build_id;
	}
	vec__sort(&samples->binaries, compare_binaries);
	return NULL;
}

void samples__free_maps(struct samples *samples)
{
	hashmap__for_each(entry, &samples->spaces)
		empty(samples, entry->value);
	empty(samples, &samples->kernel_space);
	hashmap__cleanup(&samples->spaces);
	hashmap__cleanup(&samples->binaries_by_identity);
}
