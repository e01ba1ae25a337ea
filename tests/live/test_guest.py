"""The harness itself: the other live tests mean nothing unless these hold."""


def test_runs_its_own_kernel_and_keeps_the_streams_apart(each_guest):
    result = each_guest.run("uname -r; echo oops >&2; exit 7", status=7)
    assert (result.stdout, result.stderr) == (f"{each_guest.kernel.release}\n", "oops\n")


def test_sees_files_made_after_boot(guest, tmp_path):
    guest.run("test -e late", status=1, cwd=tmp_path)
    (tmp_path / "late").write_text("here")
    assert guest.run("cat late", cwd=tmp_path).stdout == "here"


def test_carries_large_scripts_and_outputs(guest):
    result = guest.run(f"#{'x' * 200_000}\nseq 100000")
    assert result.lines == [str(number) for number in range(1, 100_001)]
