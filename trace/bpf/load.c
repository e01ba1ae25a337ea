#include "trace/bpf/load.h"

#include <bpf/bpf.h>
#include <bpf/btf.h>
#include <errno.h>

#include "trace/bpf/expr.h"
#include "trace/kernel/advice.h"

#define LOG_SIZE (4u << 20)
#define LICENCE "Dual MIT/GPL"

/* The verifier's last line only counts instructions; its verdict is the one before. */
static struct error *add_verdict(struct error *err, char *log)
{
	const char *verdict = NULL, *last = NULL;

	for (const char *line; (line = strsep(&log, "\n"));) {
		if (*line) {
			verdict = last;
			last = line;
		}
	}
	return verdict ? error__hint(err, "the verifier says: %s", verdict) :
			 advise_on_privileges(err);
}

/* The kernel takes callbacks only from a program that describes its functions. */
struct function_table {
	struct btf *btf;
	VEC(struct bpf_func_info) rows;
};

static void function_table__cleanup(struct function_table *table)
{
	btf__free(table->btf);
	vec__cleanup(&table->rows);
}

static struct error *function_table__init(struct function_table *table, const struct assembler *as)
{
	int type;

	TRY_ALLOC(table->btf = btf__new_empty());
	type = btf__add_int(table->btf, "int", sizeof(int), BTF_INT_SIGNED);
	type = btf__add_func_proto(table->btf, type);
	type = btf__add_func(table->btf, "dwprobe", BTF_FUNC_STATIC, type);
	if (type < 0 || btf__load_into_kernel(table->btf))
		return advise_on_privileges(error__system(errno, "cannot describe a BPF program"));
	TRY(vec__push(&table->rows, (struct bpf_func_info){ 0, type }));
	vec__for_each(function, &as->functions)
		TRY(vec__push(&table->rows, (struct bpf_func_info){ function->start, type }));
	return NULL;
}

struct error *assembler__load(struct assembler *as, enum program_kind kind, int *ret)
{
	enum bpf_prog_type type = kind == PROGRAM_TRACEPOINT	 ? BPF_PROG_TYPE_TRACEPOINT :
				  kind == PROGRAM_RAW_TRACEPOINT ? BPF_PROG_TYPE_RAW_TRACEPOINT :
								   BPF_PROG_TYPE_KPROBE;
	LIBBPF_OPTS(bpf_prog_load_opts, options,
		    .prog_flags = kind == PROGRAM_UPROBE ? BPF_F_SLEEPABLE : 0,
		    .expected_attach_type = kind == PROGRAM_ENTRIES ? BPF_TRACE_KPROBE_MULTI : 0);
	SCOPED(function_table) struct function_table functions = {};
	SCOPED(heap) char *log = NULL;
	int fd;

	TRY(assembler__finish(as));
	if (as->functions.len) {
		TRY(function_table__init(&functions, as));
		options.prog_btf_fd = btf__fd(functions.btf);
		options.func_info = functions.rows.items;
		options.func_info_cnt = functions.rows.len;
		options.func_info_rec_size = sizeof(struct bpf_func_info);
	}
	/* libbpf fills the log only if loading fails. */
	TRY_ALLOC(options.log_buf = log = calloc(1, LOG_SIZE));
	options.log_size = LOG_SIZE;
	fd = bpf_prog_load(type, "dwprobe", LICENCE, as->insns.items, as->insns.len, &options);
	if (fd < 0)
		return add_verdict(error__system(-fd, "cannot load a BPF program"), log);
	*ret = fd;
	return NULL;
}

struct error *bpf__check_kernel(bool for_uprobes)
{
	SCOPED(assembler) struct assembler as = {};
	SCOPED(fd) int fd = -1;

	asm__call(&as, BPF_FUNC_get_func_ip);
	asm__address(&as, R1, FP, SLOT_WORD);
	asm__set(&as, R2, 1);
	asm__set(&as, R3, 0);
	asm__call(&as, for_uprobes ? BPF_FUNC_copy_from_user : BPF_FUNC_probe_read);
	asm__exit(&as);
	return assembler__load(&as, for_uprobes ? PROGRAM_UPROBE : PROGRAM_KPROBE, &fd);
}

bool bpf__can_fault_in(void)
{
	SCOPED(assembler) struct assembler as = {};
	SCOPED(error) struct error *err = NULL;
	SCOPED(fd) int fd = -1;

	asm__set(&as, R8, 0);
	compile__fault_in(&as, FP, SLOT_WORD, 1, 0);
	asm__exit(&as);
	err = assembler__load(&as, PROGRAM_UPROBE, &fd);
	return !err;
}
