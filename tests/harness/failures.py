"""Failing system calls, each with the test in the source of Linux 6.12 that makes it fail.

The lines were read from the source, not taken from dwprobe. fixtures/failing-calls.c has the calls.
"""

from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Failure:
    call: str
    file: str
    declaration: str  # text from the line that declares the function
    test: str  # text from the first such line after it
    nr_lines: int = 1  # of a condition that has several
    nr_passed: int = 0  # lines with the same text that come first
    is_out_of_reach: bool = False  # the test is on memory, in a function that takes no kprobes

    def lines(self, source: Path) -> range:
        text = (source / self.file).read_text().split("\n")
        start = next(
            number for number, line in enumerate(text)
            if self.declaration in line and not line.endswith(";") and line[0] not in " \t"
        )
        found = [number + 1 for number in range(start, len(text)) if self.test in text[number]]
        return range(found[self.nr_passed], found[self.nr_passed] + self.nr_lines)


RW, NAMEI, INET = "fs/read_write.c", "fs/namei.c", "net/ipv4/af_inet.c"

FAILURES = {
    "open-missing": Failure("openat", NAMEI, "int traverse_mounts(", "d_flags_negative(flags)"),
    "read-closed": Failure("read", RW, "ksys_read(", "if (fd_file(f))"),
    "read-write-only": Failure("read", RW, " vfs_read(", "FMODE_READ"),
    # It has no test: the line is that of its return.
    "read-folder": Failure("read", "fs/libfs.c", "generic_read_dir(", "-EISDIR"),
    "read-short-event": Failure("read", "fs/eventfd.c", "eventfd_read(", "iov_iter_count(to) <"),
    "seek-pipe": Failure("lseek", RW, " vfs_llseek(", "FMODE_LSEEK"),
    "seek-whence": Failure("lseek", RW, "ksys_lseek(", "whence <= SEEK_MAX"),
    "mkdir-exists": Failure("mkdirat", NAMEI, "*filename_create(", "d_is_positive(dentry)"),
    "rmdir-full": Failure("unlinkat", "mm/shmem.c", "shmem_rmdir(", "simple_empty(dentry)"),
    "dup-to-itself": Failure("dup3", "fs/file.c", "ksys_dup3(", "oldfd == newfd"),
    "truncate-negative": Failure("ftruncate", "fs/open.c", "do_sys_ftruncate(", "length < 0"),
    "chdir-empty": Failure("chdir", NAMEI, "getname_flags(", "flags & LOOKUP_EMPTY"),
    "ioctl-file": Failure("ioctl", "fs/ioctl.c", " vfs_ioctl(", "!filp->f_op->unlocked_ioctl"),
    "pipe-flags": Failure("pipe2", "fs/pipe.c", "__do_pipe_flags(", "flags & ~(O_CLOEXEC"),
    "chmod-read-only": Failure(
        "fchmodat", "fs/namespace.c", " mnt_get_write_access(", "mnt_is_readonly(m)"),
    "xattr-in-module": Failure("getxattr", "fs/fuse/xattr.c", "fuse_getxattr(", "no_getxattr)"),

    "map-nothing": Failure("mmap", "mm/mmap.c", " do_mmap(", "if (!len)"),
    "map-no-type": Failure("mmap", "mm/mmap.c", " do_mmap(", "switch (flags & MAP_TYPE)", 1, 1),
    "unmap-unaligned": Failure("munmap", "mm/vma.c", "do_vmi_munmap(", "offset_in_page(start)"),
    "protect-unaligned": Failure("mprotect", "mm/mprotect.c", "do_mprotect_pkey(", "~PAGE_MASK"),
    "protect-unmapped": Failure("mprotect", "mm/mprotect.c", "do_mprotect_pkey(", "if (!vma)"),
    "advise-unknown": Failure("madvise", "mm/madvise.c", " do_madvise(", "behavior_valid("),
    "remap-fixed": Failure("mremap", "mm/mremap.c", "DEFINE5(mremap", "flags & MREMAP_FIXED &&"),
    "sync-both-ways": Failure("msync", "mm/msync.c", "DEFINE3(msync", "(flags & MS_ASYNC) &&"),
    "sync-unaligned": Failure("msync", "mm/msync.c", "DEFINE3(msync", "offset_in_page(start)"),

    "socket-family": Failure("socket", "net/socket.c", " __sock_create(", "family >= NPROTO"),
    "bind-short": Failure("bind", INET, "inet_bind_sk(", "addr_len < sizeof"),
    "listen-udp": Failure("listen", "net/core/sock.c", "sock_no_listen(", "-EOPNOTSUPP"),
    "accept-unheard": Failure(
        "accept4", "net/ipv4/inet_connection_sock.c", "*inet_csk_accept(", "!= TCP_LISTEN"),
    "receive-nothing": Failure("recvfrom", "net/ipv4/udp.c", "*__skb_recv_udp(", "while (timeo"),
    "peer-of-none": Failure("getpeername", INET, "inet_getname(", "!inet->inet_dport"),
    "shutdown-file": Failure("shutdown", "net/socket.c", " __sys_shutdown(", "unlikely(!sock)"),
    "send-nowhere": Failure("sendto", "net/ipv4/udp.c", " udp_sendmsg(", "!= TCP_ESTABLISHED"),

    "kill-signal": Failure("kill", "kernel/signal.c", "check_kill_permission(", "valid_signal("),
    "kill-nobody": Failure("kill", "kernel/signal.c", "kill_pid_info_type(", "if (p)"),
    "nice-kind": Failure("setpriority", "kernel/sys.c", "DEFINE3(setpriority", "which > PRIO_"),
    "fifo-priority": Failure(
        "sched_setscheduler", "kernel/sched/syscalls.c", " __sched_setscheduler(",
        "(dl_policy(policy) && !__checkparam_dl(attr))", 2),
    "limit-above": Failure("prlimit64", "kernel/sys.c", "do_prlimit(", "rlim_cur > new_rlim->"),
    "clone-flags": Failure("clone", "kernel/fork.c", "*copy_process(", "CLONE_SIGHAND) && !("),
    "sleep-too-fine": Failure(
        "nanosleep", "kernel/time/hrtimer.c", "DEFINE2(nanosleep", "timespec64_valid(&tu)"),

    "open-folder-to-write": Failure("openat", NAMEI, " may_open(", "acc_mode & MAY_WRITE"),
    "open-exclusive": Failure("openat", NAMEI, " do_open(", "open_flag & O_EXCL"),
    "chdir-file": Failure("chdir", NAMEI, " path_lookupat(", "!d_can_lookup("),
    "unlink-folder": Failure("unlinkat", NAMEI, " may_delete(", "else if (d_is_dir(victim))"),
    "readlink-file": Failure("readlinkat", "fs/stat.c", " do_readlinkat(", "-ENOENT : -EINVAL"),
    "link-across": Failure("linkat", NAMEI, " do_linkat(", "old_path.mnt != new_path.mnt"),
    "read-empty-pipe": Failure("read", "fs/pipe.c", "pipe_read(", "f_flags & O_NONBLOCK", 2),
    "close-closed": Failure("close", "fs/open.c", "DEFINE1(close,", "if (!file)"),
    "control-unknown": Failure("fcntl", "fs/fcntl.c", " do_fcntl(", "switch (cmd)"),
    "allocate-nothing": Failure("fallocate", "fs/open.c", " vfs_fallocate(", "len <= 0"),
    "poll-file": Failure("epoll_ctl", "fs/eventpoll.c", " do_epoll_ctl(", "!file_can_poll("),
    "cwd-short": Failure("getcwd", "fs/d_path.c", "DEFINE2(getcwd", "len > size", 1, 0, True),
    "stat-nowhere": Failure(
        "newfstatat", "lib/strncpy_from_user.c", " do_strncpy_from_user(", "unsafe_get_user(c",
        is_out_of_reach=True),
    "map-read-only": Failure("mmap", "mm/mmap.c", " do_mmap(", "!(file->f_mode & FMODE_WRITE)"),
    "map-taken": Failure("mmap", "mm/mmap.c", " do_mmap(", "find_vma_intersection("),
    "memfd-flags": Failure("memfd_create", "mm/memfd.c", "DEFINE2(memfd_create", "MFD_ALL_FLAGS"),
    "lock-flags": Failure("mlock2", "mm/mlock.c", "DEFINE3(mlock2", "flags & ~MLOCK_ONFAULT"),
    "bind-foreign": Failure("bind", INET, " __inet_bind(", "inet_addr_valid_or_nonlocal("),
    "connect-short": Failure(
        "connect", "net/ipv4/datagram.c", " __ip4_datagram_connect(", "addr_len < sizeof"),
    "shutdown-unconnected": Failure("shutdown", INET, " inet_shutdown(", "switch (sk->sk_state)"),
    "option-short": Failure("setsockopt", "net/core/sock.c", " sk_setsockopt(", "optlen < sizeof"),
    "action-kill": Failure("rt_sigaction", "kernel/signal.c", " do_sigaction(", "sig_kernel_only"),
    "group-of-nobody": Failure("getpgid", "kernel/sys.c", " do_getpgid(", "if (!p)"),
    "affinity-nobody": Failure(
        "sched_getaffinity", "kernel/sched/syscalls.c", " sched_getaffinity(", "if (!p)"),
    "wait-options": Failure("wait4", "kernel/exit.c", " kernel_wait4(", "options & ~(WNOHANG", 2),
    "clock-unknown": Failure(
        "clock_gettime", "kernel/time/posix-timers.c", "DEFINE2(clock_gettime,", "if (!kc)"),
    "unshare-flags": Failure("unshare", "kernel/fork.c", " check_unshare_flags(", "~(CLONE_", 5),
    "futex-changed": Failure(
        "futex", "kernel/futex/waitwake.c", " futex_wait_setup(", "uval != val"),
    "thread-zero": Failure("tgkill", "kernel/signal.c", "DEFINE3(tgkill", "pid <= 0"),
}
