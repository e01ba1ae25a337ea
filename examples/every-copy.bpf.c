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

struct note {
	__u64 thread, function, call_key;
};

struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__uint(max_entries, 1 << 14);
	__type(key, struct note);
	__type(value, __u32);
} notes SEC(".maps");

struct machine {
	const struct recipe *recipe;
	const char *regs;
	__u64 results[MAX_STEPS];
	__u64 faults; /* a bit for each step whose result is unknown */
};

static __always_inline __u64 compute(const struct step *step, __u64 left, __u64 right)
{
	__u64 spare = (64 - step->size) & 63;

	switch (step->kind) {
	case STEP_BITS:
		return left >> (step->constant & 63) << spare >> spare;
	case STEP_SIGNED_BITS:
		return (__s64)(left >> (step->constant & 63) << spare) >> spare;
	case STEP_ADD:
		return left + right;
	case STEP_SUB:
		return left - right;
	case STEP_MUL:
		return left * right;
	case STEP_AND:
		return left & right;
	case STEP_OR:
		return left | right;
	case STEP_XOR:
		return left ^ right;
	case STEP_SHL:
		return left << (right & 63);
	case STEP_SHR:
		return left >> (right & 63);
	case STEP_SAR:
		return (__s64)left >> (right & 63);
	case STEP_EQ:
		return left == right;
	case STEP_NE:
		return left != right;
	case STEP_SLT:
		return (__s64)left < (__s64)right;
	case STEP_SLE:
		return (__s64)left <= (__s64)right;
	case STEP_ULT:
		return left < right;
	case STEP_ULE:
		return left <= right;
	default:
		return step->constant;
	}
}

static long take_step(__u32 index, struct machine *machine)
{
	const struct step *step = &machine->recipe->steps[index % MAX_STEPS];
	__u32 first = step->operands[0] % MAX_STEPS, second = step->operands[1] % MAX_STEPS;
	__u64 left = machine->results[first], result = 0, size = step->size, failed = 0;
	const void *address = (const void *)(left + step->constant);

	if (step->kind == STEP_COND) {
		second = step->operands[left ? 1 : 2] % MAX_STEPS;
		result = machine->results[second];
	} else if (step->kind == STEP_REGISTER) {
		failed = bpf_probe_read_kernel(&result, sizeof(result),
					       machine->regs + (__u16)step->constant);
	} else if (step->kind == STEP_LOAD_KERNEL && size <= sizeof(result)) {
		failed = bpf_probe_read_kernel(&result, size, address);
	} else if (step->kind == STEP_LOAD_USER && size <= sizeof(result)) {
		failed = bpf_probe_read_user(&result, size, address);
	} else {
		result = compute(step, left, machine->results[second]);
	}
	failed = failed || ((machine->faults >> first | machine->faults >> second) & 1);
	machine->results[index % MAX_STEPS] = result;
	machine->faults |= failed << (index % MAX_STEPS);
	return 0;
}

/* Not 0 if memory could not be read. */
static __always_inline long follow(struct machine *machine, const struct recipe *recipe,
				   __u64 *value)
{
	__u32 last = (recipe->nr_steps - 1) % MAX_STEPS;

	if (!recipe->nr_steps)
		return 0;
	machine->recipe = recipe;
	machine->faults = 0;
	bpf_loop(last + 1, take_step, machine, 0);
	*value = machine->results[last];
	return (long)(machine->faults >> last & 1);
}

/* Whether this is one of the event's hits; negative if that cannot be told. */
static __always_inline long passes_guard(struct machine *machine, const struct site_recipes *site)
{
	struct note note = { .thread = bpf_get_current_pid_tgid(), .function = site->function };
	__u64 guard = 1;

	if (follow(machine, &site->guard, &guard) ||
	    follow(machine, &site->call_key, &note.call_key))
		return -1;
	if (!guard || site->action == ACTION_HIT)
		return guard != 0;
	if (site->action == ACTION_HIT_UNLESS_NOTED)
		return bpf_map_delete_elem(&notes, &note) != 0;
	return bpf_map_update_elem(&notes, &note, &site->action, BPF_ANY) ? -1 : 0;
}

int on_hit(void *regs);

/* Kprobes and uprobes take the same type of program. */
SEC("kprobe")
int on_hit(void *regs)
{
	__u32 index = bpf_get_attach_cookie(regs), zero = 0;
	const struct site_recipes *site = bpf_map_lookup_elem(&recipes, &index);
	__u64 *nr_lost = bpf_map_lookup_elem(&lost, &zero);
	struct machine machine = { .regs = regs };
	struct hit *hit;
	long verdict;

	if (!site || !nr_lost)
		return 0;
	verdict = passes_guard(&machine, site);
	if (!verdict)
		return 0;
	hit = verdict > 0 ? bpf_ringbuf_reserve(&hits, sizeof(*hit), 0) : NULL;
	if (!hit) {
		__sync_fetch_and_add(nr_lost, 1);
		return 0;
	}
	*hit = (struct hit){ .site = index };
	for (int i = 0; i < MAX_VALUES; i++)
		hit->faults |= follow(&machine, &site->values[i], &hit->values[i]) << i;
	bpf_get_current_comm(hit->comm, sizeof(hit->comm));
	bpf_ringbuf_submit(hit, 0);
	return 0;
}

char program_license[] SEC("license") = "Dual MIT/GPL";
