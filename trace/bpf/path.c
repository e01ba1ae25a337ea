#include "trace/bpf/path.h"

/* Names and mounts. Jumps only go forward, so each step is code of its own. */
#define MAX_PATH_STEPS 48
#define DELETED " (deleted)"
#define PATH_END ((int)(MAX_PATH_SIZE - sizeof(DELETED)))
#define BUFFER R9
#define START ((int)offsetof(struct path_buffer, start))
#define TEXT ((int)offsetof(struct path_buffer, text))

struct path_walk {
	struct assembler *as;
	const struct expr_piece *parts;
	int first_slot; /* the parts that change follow each other down the stack */
	struct failure *failure;
	struct label done, no_path, too_large;
};

static int path_walk__slot(const struct path_walk *walk, enum path_part part)
{
	return walk->first_slot - (int)(sizeof(uint64_t) * part);
}

static int path_walk__offset(const struct path_walk *walk, enum path_part part)
{
	int offset = (int)walk->parts[part].value->constant;

	return part > PATH_MOUNT_AT ? offset - path_walk__offset(walk, PATH_MOUNT_AT) : offset;
}

/* Leaves in R0 a member of the dentry or the mount that the walk has come to. */
static void path_walk__read(struct path_walk *walk, enum path_part member)
{
	int size = member == PATH_NAME_LENGTH_AT ? sizeof(uint32_t) : sizeof(uint64_t);
	struct assembler *as = walk->as;

	asm__load(as, BPF_DW, R3, FP,
		  path_walk__slot(walk, member > PATH_MOUNT_AT ? PATH_MOUNT : PATH_DENTRY));
	asm__op_imm(as, BPF_ADD, R3, path_walk__offset(walk, member));
	asm__address(as, R1, FP, SLOT_WORD);
	asm__set(as, R2, size);
	asm__call(as, BPF_FUNC_probe_read_kernel);
	asm__jump_if_imm(as, BPF_JNE, R0, 0, &walk->failure->fault);
	asm__load(as, member == PATH_NAME_LENGTH_AT ? BPF_W : BPF_DW, R0, FP, SLOT_WORD);
}

/* Compares R0 with a part. */
static void path_walk__jump_if(struct path_walk *walk, int test, enum path_part part,
			       struct label *to)
{
	asm__load(walk->as, BPF_DW, R1, FP, path_walk__slot(walk, part));
	asm__jump_if(walk->as, test, R0, R1, to);
}

static void path_walk__leave_mount(struct path_walk *walk)
{
	struct assembler *as = walk->as;

	path_walk__read(walk, PATH_MOUNT_PARENT_AT);
	asm__op_imm(as, BPF_ADD, R0, path_walk__offset(walk, PATH_MOUNT_AT));
	path_walk__jump_if(walk, BPF_JEQ, PATH_MOUNT, &walk->done);
	asm__op(as, BPF_MOV, R8, R0);
	path_walk__read(walk, PATH_MOUNTPOINT_AT);
	asm__store(as, BPF_DW, FP, path_walk__slot(walk, PATH_DENTRY), R0);
	asm__store(as, BPF_DW, FP, path_walk__slot(walk, PATH_MOUNT), R8);
}

/* Moves the start back by R1 bytes, puts a slash there, and leaves that address in R1. */
static void path_walk__add_slash(struct path_walk *walk)
{
	struct assembler *as = walk->as;

	asm__load(as, BPF_DW, R2, BUFFER, START);
	asm__op(as, BPF_SUB, R2, R1);
	asm__jump_if_imm(as, BPF_JGT, R2, PATH_END, &walk->too_large);
	asm__store(as, BPF_DW, BUFFER, START, R2);
	asm__address(as, R1, BUFFER, TEXT);
	asm__op(as, BPF_ADD, R1, R2);
	asm__store_imm(as, BPF_B, R1, 0, '/');
}

static void path_walk__leave_dentry(struct path_walk *walk)
{
	struct assembler *as = walk->as;

	path_walk__read(walk, PATH_NAME_LENGTH_AT);
	asm__op(as, BPF_MOV, R8, R0);
	path_walk__read(walk, PATH_NAME_AT);
	asm__jump_if_imm(as, BPF_JGT, R8, MAX_NAME_LEN, &walk->too_large);
	asm__address(as, R1, R8, 1);
	path_walk__add_slash(walk);
	asm__op_imm(as, BPF_ADD, R1, 1);
	asm__op(as, BPF_MOV, R2, R8);
	asm__op(as, BPF_MOV, R3, R0);
	asm__call(as, BPF_FUNC_probe_read_kernel);
	asm__jump_if_imm(as, BPF_JNE, R0, 0, &walk->failure->fault);
	path_walk__read(walk, PATH_PARENT_AT);
	path_walk__jump_if(walk, BPF_JEQ, PATH_DENTRY, &walk->no_path);
	asm__store(as, BPF_DW, FP, path_walk__slot(walk, PATH_DENTRY), R0);
}

static void path_walk__step(struct path_walk *walk)
{
	struct label below_root = {}, below_mount = {}, next = {};
	struct assembler *as = walk->as;

	asm__load(as, BPF_DW, R0, FP, path_walk__slot(walk, PATH_DENTRY));
	path_walk__jump_if(walk, BPF_JNE, PATH_ROOT_DENTRY, &below_root);
	asm__load(as, BPF_DW, R0, FP, path_walk__slot(walk, PATH_MOUNT));
	path_walk__jump_if(walk, BPF_JEQ, PATH_ROOT_MOUNT, &walk->done);
	asm__place(as, &below_root);
	path_walk__read(walk, PATH_MOUNT_ROOT_AT);
	path_walk__jump_if(walk, BPF_JNE, PATH_DENTRY, &below_mount);
	path_walk__leave_mount(walk);
	asm__jump(as, &next);
	asm__place(as, &below_mount);
	path_walk__leave_dentry(walk);
	asm__place(as, &next);
}

/* A file that was unlinked is marked as in /proc. */
static void path_walk__start(struct path_walk *walk)
{
	struct assembler *as = walk->as;
	struct label is_linked = {};

	asm__store_imm(as, BPF_DW, BUFFER, START, PATH_END);
	asm__store_imm(as, BPF_B, BUFFER, TEXT + PATH_END, 0);
	path_walk__read(walk, PATH_HASHED_AT);
	asm__jump_if_imm(as, BPF_JNE, R0, 0, &is_linked);
	path_walk__read(walk, PATH_PARENT_AT);
	path_walk__jump_if(walk, BPF_JEQ, PATH_DENTRY, &is_linked);
	for (size_t i = 0; i < sizeof(DELETED); i++)
		asm__store_imm(as, BPF_B, BUFFER, TEXT + PATH_END + (int)i, DELETED[i]);
	asm__place(as, &is_linked);
}

static void path_walk__finish(struct path_walk *walk)
{
	struct label has_name = {}, found = {};
	struct assembler *as = walk->as;

	asm__place(as, &walk->done);
	asm__load(as, BPF_DW, R0, BUFFER, START);
	asm__jump_if_imm(as, BPF_JNE, R0, PATH_END, &has_name);
	asm__set(as, R1, 1);
	path_walk__add_slash(walk);
	asm__place(as, &has_name);
	asm__load(as, BPF_DW, R1, BUFFER, START);
	asm__jump_if_imm(as, BPF_JLE, R1, PATH_END, &found);
	asm__place(as, &walk->too_large);
	compile__fail(as, UNAVAIL_TOO_LARGE, walk->failure);
	asm__place(as, &walk->no_path);
	compile__fail(as, UNAVAIL_NO_PATH, walk->failure);
	asm__place(as, &found);
	asm__address(as, R0, BUFFER, TEXT);
	asm__op(as, BPF_ADD, R0, R1);
}

void compile__path(struct compiler *compiler, const struct expr *value, struct failure *failure)
{
	struct assembler *as = compiler->as;
	struct path_walk walk = { as, value->pieces.items,
				  SLOT_SPILLS - (int)sizeof(uint64_t) * compiler->nr_spills,
				  .failure = failure };

	array__for_each(part, walk.parts, PATH_PARENT_AT) {
		compile__number(compiler, part->value, failure);
		compile__push(compiler);
	}
	asm__store_imm(as, BPF_DW, FP, SLOT_WORD, 0);
	asm__map(as, R1, compiler->env->paths_fd);
	asm__address(as, R2, FP, SLOT_WORD);
	asm__call(as, BPF_FUNC_map_lookup_elem);
	asm__jump_if_imm(as, BPF_JEQ, R0, 0, &failure->fault);
	asm__op(as, BPF_MOV, BUFFER, R0);
	path_walk__start(&walk);
	for (int i = 0; i < MAX_PATH_STEPS; i++)
		path_walk__step(&walk);
	asm__jump(as, &walk.too_large);
	path_walk__finish(&walk);
	compiler->nr_spills -= PATH_PARENT_AT;
}
