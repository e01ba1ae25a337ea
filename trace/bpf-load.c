#include "trace/bpf-load.h"

#include <bpf/bpf.h>

#include "trace/advice.h"
#include "trace/bpf-expr.h"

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

struct error *assembler__load(struct assembler *as, enum bpf_prog_type type, bool sleeps, int *ret)
{
	LIBBPF_OPTS(bpf_prog_load_opts, options, .prog_flags = sleeps ? BPF_F_SLEEPABLE : 0);
	SCOPED(heap) char *log = NULL;
	int fd;

	TRY(assembler__finish(as));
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
	return assembler__load(&as, BPF_PROG_TYPE_KPROBE, for_uprobes, &fd);
}
