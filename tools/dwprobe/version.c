#include "tools/dwprobe/version.h"

#include <bpf/libbpf.h>
#include <elfutils/libdwfl.h>

#include "arch/arm64/arm64.h"
#include "dso/search/debuginfod.h"
#include "dwarf/raw/sections.h"
#include "include/dwprobe.h"
#include "tools/dwprobe/tui/screen.h"

static void print_feature(FILE *out, const char *name, bool found, const char *needs)
{
	if (found)
		fprintf(out, "%s: yes\n", name);
	else
		fprintf(out, "%s: no (needs %s)\n", name, needs);
}

void version__print(FILE *out)
{
	const struct arch *arch;

	fprintf(out, "dwprobe %s\nelfutils %s\nlibbpf %u.%u\narchitectures:", DWPROBE_VERSION,
		dwfl_version(NULL), libbpf_major_version(), libbpf_minor_version());
	for (size_t i = 0; (arch = arch__by_index(i)); i++)
		fprintf(out, " %s", arch->name);
	fputc('\n', out);
	print_feature(out, "debuginfod", debuginfod__is_installed(), "libdebuginfod");
	print_feature(out, "tui", screen__is_available(), "libncursesw");
	print_feature(out, "arm64-listings", arm64__can_format(), "libcapstone");
	print_feature(out, "dwp", LIBDW_READS_PACKAGES, "a build with elfutils 0.191");
	print_feature(out, "debug_sup", LIBDW_READS_DEBUG_SUP, "a build with elfutils 0.196");
}
