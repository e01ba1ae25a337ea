/* One program serves every copy of a function. Its cookie says where the values are in this one. */
#include <linux/bpf.h>

#include <bpf/bpf_helpers.h>

#include "every-copy.h"

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__type(key, __u32);
	__type(value, struct site_recipes);
} recipes SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
	__uint(max_entries, 1 << 20);
} hits SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, __u64);
} lost SEC(".maps");

static __always_inline long follow(const struct recipe *recipe, const char *regs, __u64 *value)
{
	__u32 size = recipe->load_size;
	__u64 number = 0;

	if (recipe->uses_register &&
	    bpf_probe_read_kernel(&number, sizeof(number), regs + recipe->pt_regs_offset))
		return -1;
	number += recipe->addend;
	if (!size) {
		*value = number;
		return 0;
	}
	if (size > sizeof(*value))
		return -1;
	return recipe->loads_user_memory ? bpf_probe_read_user(value, size, (void *)number) :
					   bpf_probe_read_kernel(value, size, (void *)number);
}

int on_hit(void *regs);

/* Kprobes and uprobes take the same type of program. */
SEC("kprobe")
int on_hit(void *regs)
{
	__u32 index = bpf_get_attach_cookie(regs), zero = 0;
	const struct site_recipes *site = bpf_map_lookup_elem(&recipes, &index);
	__u64 *nr_lost = bpf_map_lookup_elem(&lost, &zero);
	struct hit hit = { .site = index };

	if (!site || !nr_lost)
		return 0;
	for (int i = 0; i < MAX_VALUES; i++)
		hit.faults |= follow(&site->values[i], regs, &hit.values[i]) ? 1 << i : 0;
	bpf_get_current_comm(hit.comm, sizeof(hit.comm));
	if (bpf_ringbuf_output(&hits, &hit, sizeof(hit), 0))
		__sync_fetch_and_add(nr_lost, 1);
	return 0;
}

char program_license[] SEC("license") = "Dual MIT/GPL";
