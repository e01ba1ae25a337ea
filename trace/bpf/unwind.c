#include "trace/bpf/unwind.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <sys/mman.h>

#include "trace/calls/unwind-table.h"

#define STACK R6
#define STATE R7
#define IN_STATE(name) ((int)offsetof(struct unwind_state, name))
#define IN_ROW(name) ((int)offsetof(struct table_row, name))
/* A round is also spent on waiting for the lock of the mappings. */
#define MAX_ROUNDS (2 * MAX_FRAMES)
#define ADDRESS_BITS 48

static const struct arch *bpf_env__arch(const struct bpf_env *env)
{
	return env->job->plan->probes.items[0].binary->arch;
}

bool bpf_env__can_unwind(const struct bpf_env *env)
{
	const struct task_layout *task = &env->task;

	/* The callback of a tail call leaves no room on the stack for two more. */
	return env->can_fault_in && !env->tail_calls.chains.len && task->mapping_start.len &&
	       task->mapping_end.len && task->mapping_page.len && task->mapping_inode.len &&
	       task->mapping_file_size.len;
}

static struct error *bpf_env__load_rows(struct bpf_env *env, const struct unwind_table *table)
{
	size_t stride = roundup(sizeof(struct table_row), sizeof(uint64_t)),
	       count = MAX(table->rows.len, 1);
	char *rows;

	TRY(bpf_env__create_map(env, BPF_MAP_TYPE_ARRAY, sizeof(uint32_t), stride, count,
				&env->unwinding.rules_fd));
	rows = mmap(NULL, count * stride, PROT_READ | PROT_WRITE, MAP_SHARED,
		    env->unwinding.rules_fd, 0);
	if (rows == MAP_FAILED)
		return error__system(errno, "cannot map a BPF array");
	for (size_t i = 0; i < table->rows.len; i++)
		memcpy(rows + i * stride, &table->rows.items[i], sizeof(struct table_row));
	munmap(rows, count * stride);
	return NULL;
}

struct error *bpf_env__load_unwind_table(struct bpf_env *env)
{
	SCOPED(unwind_table) struct unwind_table table = {};
	struct unwind_maps *maps = &env->unwinding;

	TRY(unwind_table__init(&table, env->job, &env->arena));
	TRY(bpf_env__load_rows(env, &table));
	TRY(bpf_env__create_map(env, BPF_MAP_TYPE_HASH, sizeof(struct mapped_file_key),
				sizeof(struct mapped_file_rows), MAX(table.files.len, 1),
				&maps->files_fd));
	vec__for_each(file, &table.files) {
		struct mapped_file_key key = { file->inode, file->size };
		struct mapped_file_rows rows = { file->first_row, file->first_row + file->nr_rows,
						 maps->paths.len };

		if (bpf_map_update_elem(maps->files_fd, &key, &rows, BPF_ANY))
			return error__system(errno, "cannot fill a BPF map");
		TRY(vec__push(&maps->paths, file->path));
	}
	return NULL;
}

static void copy_register(struct assembler *as, const struct arch *arch, unsigned int number,
			  int field)
{
	asm__load(as, BPF_DW, R0, CONTEXT, (int)arch__reg(arch, number)->pt_regs_offset);
	asm__store(as, BPF_DW, R8, field, R0);
}

void compile__unwind(const struct compiler *compiler, int stack, int state, struct label *failed)
{
	const struct arch *arch = compiler->probe->binary->arch;
	struct assembler *as = compiler->as;

	asm__address(as, R8, RECORD, state);
	copy_register(as, arch, arch->sp, IN_STATE(sp));
	copy_register(as, arch, arch->fp, IN_STATE(fp));
	if (arch->link_reg)
		copy_register(as, arch, arch->link_reg, IN_STATE(link));
	copy_register(as, arch, arch->pc, IN_STATE(inside));
	/* A return probe fires in the caller. */
	if (compiler->site->is_return_probe) {
		asm__op_imm(as, BPF_ADD, R0, -1);
		asm__store(as, BPF_DW, R8, IN_STATE(inside), R0);
		asm__store_imm(as, BPF_DW, R8, IN_STATE(is_caller), true);
	}
	asm__address(as, R0, RECORD, stack);
	asm__store(as, BPF_DW, FP, SLOT_TEXT, R0);
	asm__store(as, BPF_DW, FP, SLOT_TEXT + (int)sizeof(uint64_t), R8);
	asm__set(as, R1, MAX_ROUNDS);
	asm__callback(as, R2, CALLBACK_STEP);
	asm__address(as, R3, FP, SLOT_TEXT);
	asm__set(as, R4, 0);
	asm__call(as, BPF_FUNC_loop);
	asm__load(as, BPF_DW, R0, R8, IN_STATE(is_whole));
	asm__jump_if_imm(as, BPF_JEQ, R0, 0, failed);
}

static void copy_from_mapping(struct assembler *as, const struct task_path *path, int field)
{
	asm__op(as, BPF_MOV, R0, R6);
	array__for_each(offset, path->offsets, path->len) {
		asm__address(as, R3, R0, (int)*offset);
		asm__address(as, R1, STATE, field);
		asm__set(as, R2, sizeof(uint64_t));
		asm__call(as, BPF_FUNC_probe_read_kernel);
		asm__load(as, BPF_DW, R0, STATE, field);
	}
}

/* R2 is the mapping, and R3 points at the state's address. */
static void compile__take_mapping(struct assembler *as, const struct task_layout *task)
{
	asm__op(as, BPF_MOV, R6, R2);
	asm__load(as, BPF_DW, STATE, R3, 0);
	copy_from_mapping(as, &task->mapping_start, IN_STATE(start));
	copy_from_mapping(as, &task->mapping_end, IN_STATE(end));
	copy_from_mapping(as, &task->mapping_page, IN_STATE(page));
	copy_from_mapping(as, &task->mapping_inode, IN_STATE(file.inode));
	copy_from_mapping(as, &task->mapping_file_size, IN_STATE(file.size));
}

/* Makes the state's mapping that of the address in R8. */
static void compile__find_mapping(struct assembler *as, const struct bpf_env *env,
				  struct label *again, struct label *stop)
{
	struct label search = {}, found = {}, done = {};

	asm__load(as, BPF_DW, R0, STATE, IN_STATE(start));
	asm__jump_if(as, BPF_JLT, R8, R0, &search);
	asm__load(as, BPF_DW, R0, STATE, IN_STATE(end));
	asm__jump_if(as, BPF_JLT, R8, R0, &done);
	asm__place(as, &search);
	asm__store(as, BPF_DW, FP, SLOT_IDS, STATE);
	asm__call(as, BPF_FUNC_get_current_task_btf);
	asm__op(as, BPF_MOV, R1, R0);
	asm__op(as, BPF_MOV, R2, R8);
	asm__callback(as, R3, CALLBACK_MAPPING);
	asm__address(as, R4, FP, SLOT_IDS);
	asm__set(as, R5, 0);
	asm__call(as, BPF_FUNC_find_vma);
	asm__jump_if_imm(as, BPF_JEQ, R0, 0, &found);
	asm__jump_if_imm(as, BPF_JNE, R0, -EBUSY, stop);
	/* That only tries for the lock, while this waits for it. */
	compile__fault_in(as, FP, SLOT_WORD, 1, 0);
	asm__jump(as, again);
	asm__place(as, &found);
	compile__map_call_at(as, env->unwinding.files_fd, STATE, IN_STATE(file),
			     BPF_FUNC_map_lookup_elem);
	asm__jump_if_imm(as, BPF_JEQ, R0, 0, stop);
	for (int i = 0; i < (int)sizeof(struct mapped_file_rows); i += (int)sizeof(uint64_t)) {
		asm__load(as, BPF_DW, R1, R0, i);
		asm__store(as, BPF_DW, STATE, IN_STATE(rows) + i, R1);
	}
	asm__place(as, &done);
}

/* Adds the frame whose offset in its file is in R8, unless it is the site's. */
static void compile__add_frame(struct assembler *as, struct label *whole)
{
	struct label done = {};

	asm__load(as, BPF_DW, R0, STATE, IN_STATE(is_caller));
	asm__jump_if_imm(as, BPF_JEQ, R0, 0, &done);
	asm__load(as, BPF_DW, R1, STACK, 0);
	asm__jump_if_imm(as, BPF_JGT, R1, (MAX_FRAMES - 1) * sizeof(uint64_t), whole);
	asm__op_imm(as, BPF_ADD, R1, sizeof(uint64_t));
	asm__store(as, BPF_DW, STACK, 0, R1);
	asm__op(as, BPF_ADD, R1, STACK);
	asm__load(as, BPF_DW, R0, STATE, IN_STATE(rows.number));
	asm__op_imm(as, BPF_LSH, R0, FILE_NUMBER_SHIFT);
	asm__op(as, BPF_OR, R0, R8);
	asm__store(as, BPF_DW, R1, 0, R0);
	asm__place(as, &done);
}

static void compile__row(struct assembler *as, const struct bpf_env *env, struct label *none)
{
	asm__store(as, BPF_W, FP, SLOT_WORD, R0);
	compile__map_call_at(as, env->unwinding.rules_fd, FP, SLOT_WORD, BPF_FUNC_map_lookup_elem);
	asm__jump_if_imm(as, BPF_JEQ, R0, 0, none);
}

/* Points R9 at the last row that starts by the offset in R8. */
static void compile__find_row(struct assembler *as, const struct bpf_env *env, struct label *stop)
{
	asm__load(as, BPF_DW, R9, STATE, IN_STATE(rows.first));
	for (int32_t step = MAX_ROWS_OF_FILE / 2; step; step /= 2) {
		struct label too_far = {};

		asm__address(as, R0, R9, step);
		asm__load(as, BPF_DW, R1, STATE, IN_STATE(rows.end));
		asm__jump_if(as, BPF_JGE, R0, R1, &too_far);
		compile__row(as, env, &too_far);
		asm__load(as, BPF_W, R0, R0, IN_ROW(offset));
		asm__jump_if(as, BPF_JGT, R0, R8, &too_far);
		asm__op_imm(as, BPF_ADD, R9, step);
		asm__place(as, &too_far);
	}
	asm__op(as, BPF_MOV, R0, R9);
	compile__row(as, env, stop);
	asm__op(as, BPF_MOV, R9, R0);
}

/* Reads into a field of the state from the frame address in R8, unless the row says 0. */
static void compile__restore(struct assembler *as, int in_row, int field, struct label *stop)
{
	struct label kept = {};

	asm__load(as, BPF_H, R3, R9, in_row);
	asm__jump_if_imm(as, BPF_JEQ, R3, 0, &kept);
	asm__op_imm(as, BPF_LSH, R3, 48);
	asm__op_imm(as, BPF_ARSH, R3, 48);
	asm__op(as, BPF_ADD, R3, R8);
	asm__address(as, R1, STATE, field);
	asm__set(as, R2, sizeof(uint64_t));
	asm__call(as, BPF_FUNC_probe_read_user);
	asm__jump_if_imm(as, BPF_JNE, R0, 0, stop);
	asm__place(as, &kept);
}

/* As unwinder__step(), by the row at R9. */
static void compile__apply_row(struct assembler *as, const struct arch *arch, struct label *whole,
			       struct label *stop)
{
	struct label has_base = {};

	asm__load(as, BPF_W, R0, R9, IN_ROW(rule.kind));
	asm__jump_if_imm(as, BPF_JEQ, R0, RULE_OTHER, stop);
	asm__jump_if_imm(as, BPF_JEQ, R0, RULE_OUTERMOST, whole);
	asm__load(as, BPF_DW, R8, STATE, IN_STATE(sp));
	asm__op(as, BPF_MOV, R2, R8);
	asm__jump_if_imm(as, BPF_JEQ, R0, RULE_FROM_SP, &has_base);
	asm__load(as, BPF_DW, R8, STATE, IN_STATE(fp));
	asm__place(as, &has_base);
	asm__load(as, BPF_W, R0, R9, IN_ROW(rule.cfa_offset));
	asm__op(as, BPF_ADD, R8, R0);
	asm__jump_if(as, BPF_JLT, R8, R2, stop);
	asm__store(as, BPF_DW, STATE, IN_STATE(sp), R8);
	compile__restore(as, IN_ROW(rule.fp_at), IN_STATE(fp), stop);
	compile__restore(as, IN_ROW(rule.return_at), IN_STATE(link), stop);
	asm__load(as, BPF_DW, R0, STATE, IN_STATE(link));
	asm__jump_if_imm(as, BPF_JEQ, R0, 0, whole);
	if (arch->signs_return_addresses) {
		asm__op_imm(as, BPF_LSH, R0, 64 - ADDRESS_BITS);
		asm__op_imm(as, BPF_RSH, R0, 64 - ADDRESS_BITS);
	}
	asm__op_imm(as, BPF_ADD, R0, -1);
	asm__store(as, BPF_DW, STATE, IN_STATE(inside), R0);
	asm__store_imm(as, BPF_DW, STATE, IN_STATE(is_caller), true);
	/* No file is mapped there, so a caller whose rule needs the register ends the walk. */
	asm__store_imm(as, BPF_DW, STATE, IN_STATE(link), -1);
}

/* R2 points at the addresses of the stack and the state. Returning 1 ends the loop. */
static void compile__round(struct assembler *as, const struct bpf_env *env)
{
	struct label again = {}, whole = {}, stop = {};

	asm__load(as, BPF_DW, STACK, R2, 0);
	asm__load(as, BPF_DW, STATE, R2, sizeof(uint64_t));
	asm__load(as, BPF_DW, R8, STATE, IN_STATE(inside));
	compile__find_mapping(as, env, &again, &stop);
	asm__load(as, BPF_DW, R0, STATE, IN_STATE(start));
	asm__op(as, BPF_SUB, R8, R0);
	asm__load(as, BPF_DW, R0, STATE, IN_STATE(page));
	asm__op_imm(as, BPF_MUL, R0, getpagesize());
	asm__op(as, BPF_ADD, R8, R0);
	compile__add_frame(as, &whole);
	compile__find_row(as, env, &stop);
	compile__apply_row(as, bpf_env__arch(env), &whole, &stop);
	asm__place(as, &again);
	asm__return(as, 0);
	asm__place(as, &whole);
	asm__store_imm(as, BPF_DW, STATE, IN_STATE(is_whole), true);
	asm__place(as, &stop);
	asm__return(as, 1);
}

void compile__unwind_callback(struct assembler *as, const struct bpf_env *env, uint32_t id)
{
	if (id == CALLBACK_STEP)
		return compile__round(as, env);
	compile__take_mapping(as, &env->task);
	asm__return(as, 0);
}
