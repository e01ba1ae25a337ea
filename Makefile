# make [O=DIR] [V=1] [WERROR=1] [SANITIZE=address,undefined] [TARGET]; `make help` lists targets.

O ?= build
CFLAGS ?= -O2 -g

# Includes point one way, from left to right.
LAYERS := lib arch dso dwarf probe trace

all: $(O)/dwprobe

include tools/build/features.mk
include tools/build/rules.mk

core-objs := $(foreach dir,$(LAYERS),$(call objects-in,$(dir)))
cli-objs := $(call objects-in,tools/dwprobe)
unit-objs := $(call objects-in,tests/unit) $(call objects-in,tests/oracle) $(call objects-in,tests/tools)

$(O)/libcore.a: $(core-objs)
	$(archive)

$(O)/dwprobe: $(cli-objs) $(O)/libcore.a
	$(link)

units: $(unit-objs:.o=)
$(unit-objs:.o=): LIBS += -lcmocka
$(unit-objs:.o=): %: %.o $(O)/libcore.a
	$(link)

clean:
	$(call quiet,CLEAN,$(O))rm -rf $(addprefix $(O)/,$(LAYERS) tools tests) \
		$(addprefix $(O)/,dwprobe libcore.a features.mk flags)

help:
	@echo 'all      build $(O)/dwprobe (the default)'
	@echo 'units    build the unit tests'
	@echo 'clean    remove what was built'

-include $(patsubst %.o,%.d,$(core-objs) $(cli-objs) $(unit-objs))

.PHONY: all units clean help
