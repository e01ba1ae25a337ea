# make [O=DIR] [V=1] [WERROR=1] [SANITIZE=address,undefined] [TARGET]; `make help` lists targets.

O ?= build
CFLAGS ?= -O2 -g

ifeq ($(filter-out $(CURDIR),$(abspath $(O))),)
$(error O must name a folder of its own, since `make clean` empties it)
endif

# Includes point one way, from left to right.
LAYERS := lib arch dso flow value dwarf probe trace annotate

VERSION := $(shell sed -n 's/^.define DWPROBE_VERSION "\(.*\)"/\1/p' include/dwprobe.h)

all: $(O)/dwprobe $(O)/libdwprobe.so $(O)/libdwprobe.a

include tools/build/features.mk
include tools/build/rules.mk
include libdwprobe/library.mk
include tools/package/package.mk

core-objs := $(foreach dir,$(LAYERS),$(call objects-in,$(dir)))
cli-objs := $(call objects-in,tools/dwprobe)
unit-objs := $(call objects-in,tests/unit) $(call objects-in,tests/oracle) $(call objects-in,tests/tools)
fuzz-objs := $(call objects-in,tests/fuzz)
fuzz-drivers := $(O)/tests/fuzz/replay $(O)/tests/fuzz/libfuzzer
bench-objs := $(call objects-in,tools/bench)

$(O)/libcore.a: $(core-objs)
	$(archive)

$(O)/dwprobe: $(cli-objs) $(O)/libcore.a
	$(link)

units: $(unit-objs:.o=) $(O)/tests/fuzz/replay
$(unit-objs:.o=): LIBS += -lcmocka
$(O)/tests/unit/libdwprobe/library: $(O)/libdwprobe.a
$(unit-objs:.o=): %: %.o $(O)/libcore.a
	$(link)

test: all units
	DWPROBE_BUILD=$(O) tests/run tests $(TESTFLAGS)

KERNELS ?= 5.10 6.1 6.12 6.18.15 7.x
matrix: $(addprefix matrix-,$(KERNELS)) matrix-arm64

matrix-arm64: all units
	DWPROBE_BUILD=$(O) tests/on-arm64 $(TESTFLAGS)

matrix-%: all units
	DWPROBE_BUILD=$(O) tests/run tests/live --kernel=$* $(TESTFLAGS)

truth: all
	DWPROBE_BUILD=$(O) PYTHONPATH=tests /usr/bin/python3 -B -m truth $(TRUTH)

$(O)/tests/fuzz/libfuzzer: LIBS += -fsanitize=fuzzer
$(fuzz-drivers): %: %.o $(fuzz-objs) $(call objects-in,tools/dwprobe/perf-probe/cache) $(O)/libcore.a
	$(link)

FUZZ_SECONDS ?= 300
fuzz: $(O)/dwprobe
	$(MAKE) O=$(O)/fuzz CC=clang SANITIZE=address,undefined CPPFLAGS=-DARENA_CHUNK_SIZE=0 \
		CFLAGS='-O1 -gline-tables-only -fsanitize=fuzzer-no-link' $(O)/fuzz/tests/fuzz/libfuzzer
	DWPROBE_BUILD=$(O) PYTHONPATH=tests /usr/bin/python3 -B -m fuzz.fuzz \
		$(O)/fuzz/tests/fuzz/libfuzzer $(FUZZ_SECONDS) $(FUZZ)

$(bench-objs:.o=): %: %.o $(O)/libcore.a
	$(link)

bench: all $(bench-objs:.o=)
	tools/build/install-packages $$(grep -v '^#' tools/bench/packages)
	DWPROBE_BUILD=$(O) PYTHONPATH=tests /usr/bin/python3 -B tools/bench/bench.py $(BENCH)

# Always optimised, since the examples are there to show inlined code.
$(O)/examples/%: examples/%.c
	@mkdir -p $(@D)
	$(call quiet,CC,$@)$(CC) -O2 -g -o $@ $<

# For clang-tidy and editors.
print-cflags:
	@echo '$(ALL_CFLAGS)'

clean:
	$(call quiet,CLEAN,$(O))rm -rf $(addprefix $(O)/,$(LAYERS) examples fuzz man tools tests) \
		$(addprefix $(O)/,dwprobe libcore.a features.mk flags toolchain) \
		$(addprefix $(O)/,libdwprobe libdwprobe.* dwprobe_*.deb dwprobe-*.tar.gz)

help:
	@echo 'all        build $(O)/dwprobe and libdwprobe (the default)'
	@echo 'install    install under $$(DESTDIR)$$(prefix); prefix is $(prefix)'
	@echo 'uninstall  remove what that installed'
	@echo 'man        write the man pages into $(O)/man. The topics need lowdown'
	@echo 'deb        make a Debian package in $(O). Needs dpkg-dev and lowdown'
	@echo 'dist       make a source archive of the last commit in $(O)'
	@echo 'units      build the unit tests'
	@echo 'test       run every test; TESTFLAGS goes to pytest'
	@echo 'matrix     run the live tests on each of KERNELS; -k goes on after a failure'
	@echo 'truth      count wrong values and hits on real programs, as root; TRUTH=-h lists options'
	@echo 'fuzz       run libFuzzer on each parser for FUZZ_SECONDS; FUZZ picks targets'
	@echo 'bench      measure beside perf and gdb; BENCH picks sections. Installs what it needs'
	@echo 'clean      remove what was built'

-include $(patsubst %.o,%.d,$(core-objs) $(cli-objs) $(library-objs) $(unit-objs) $(bench-objs))
-include $(fuzz-objs:.o=.d) $(fuzz-drivers:=.d)

.PHONY: all units test matrix truth fuzz bench print-cflags clean help
