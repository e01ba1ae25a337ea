#include "trace/bpf/task-layout.h"

#include <bpf/btf.h>
#include <bpf/libbpf.h>
#include <elf.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "lib/vec.h"

/* A member of a struct, or of one that it holds. */
struct step {
	const char *record;
	const char *members[4]; /* ends with NULL */
};

/* Also looks inside anonymous members. Gives -1 if there is none, and else moves *type to it. */
static int64_t member_offset(const struct btf *btf, int *type, const char *name)
{
	const struct btf_type *record = btf__type_by_id(btf, btf__resolve_type(btf, *type));

	for (int i = 0; record && btf_is_composite(record) && i < btf_vlen(record); i++) {
		const struct btf_member *member = &btf_members(record)[i];
		const char *own_name = btf__name_by_offset(btf, member->name_off);
		int64_t inner = 0;

		*type = (int)member->type;
		if (*own_name ? !strcmp(own_name, name) :
				(inner = member_offset(btf, type, name)) >= 0)
			return btf_member_bit_offset(record, i) / 8 + inner;
	}
	return -1;
}

static struct task_path find_path(const struct btf *btf, const struct step *steps, size_t nr_steps)
{
	struct task_path path = {};

	array__for_each(step, steps, nr_steps) {
		int type = btf__find_by_name_kind(btf, step->record, BTF_KIND_STRUCT);

		for (const char *const *name = step->members; *name; name++) {
			int64_t offset = type < 0 ? -1 : member_offset(btf, &type, *name);

			if (offset < 0)
				return (struct task_path){};
			path.offsets[path.len] += offset;
		}
		path.len++;
	}
	return path;
}

/* arm64 saves the thread pointer only when it switches tasks. Our own glibc shows another way. */
static void task_layout__find_robust_list(struct task_layout *layout, const struct btf *btf)
{
	static const struct step list = { "task_struct", { "robust_list" } };
	char *head = NULL;
	size_t size;

	if (syscall(SYS_get_robust_list, 0, &head, &size) || !head)
		return;
	layout->robust_list = find_path(btf, &list, 1);
	layout->robust_list_distance = (int32_t)((char *)__builtin_thread_pointer() - head);
}

struct task_layout task_layout__read(const struct arch *arch)
{
	static const struct step x86_64_tls = { "task_struct", { "thread", "fsbase" } };
	static const struct step arm64_tls = { "task_struct", { "thread", "uw", "tp_value" } };
	static const struct step uretprobe[MAX_TASK_LOADS] = {
		{ "task_struct", { "utask" } },
		{ "uprobe_task", { "vaddr" } },
		{ "uprobe_dispatch_data", { "bp_addr" } },
	};
	static const struct step start = { "vm_area_struct", { "vm_start" } },
				 end = { "vm_area_struct", { "vm_end" } },
				 page = { "vm_area_struct", { "vm_pgoff" } };
	struct step of_file[MAX_TASK_LOADS] = {
		{ "vm_area_struct", { "vm_file" } },
		{ "file", { "f_inode" } },
		{ "inode", { "i_ino" } },
	};
	libbpf_print_fn_t print = libbpf_set_print(NULL);
	struct btf *btf = btf__load_vmlinux_btf();
	struct task_layout layout = {};

	libbpf_set_print(print);
	if (!btf)
		return layout;
	layout.thread_pointer =
		find_path(btf, arch->elf_machine == EM_X86_64 ? &x86_64_tls : &arm64_tls, 1);
	if (arch->elf_machine == EM_AARCH64)
		task_layout__find_robust_list(&layout, btf);
	layout.uretprobe_address = find_path(btf, uretprobe, ARRAY_SIZE(uretprobe));
	layout.mapping_start = find_path(btf, &start, 1);
	layout.mapping_end = find_path(btf, &end, 1);
	layout.mapping_page = find_path(btf, &page, 1);
	layout.mapping_inode = find_path(btf, of_file, ARRAY_SIZE(of_file));
	of_file[ARRAY_SIZE(of_file) - 1].members[0] = "i_size";
	layout.mapping_file_size = find_path(btf, of_file, ARRAY_SIZE(of_file));
	btf__free(btf);
	return layout;
}
