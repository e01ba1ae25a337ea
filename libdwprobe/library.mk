# libdwprobe, shared and static, from the same objects as the program.

SONAME := libdwprobe.so.0
OBJCOPY ?= $(shell $(CC) -print-prog-name=objcopy)

library-objs := $(call objects-in,libdwprobe)
# The library does not trace. Linking with -z defs proves that the rest is enough.
LIBRARY_LIBS := $(filter-out -ltracefs -ltraceevent,$(FEATURE_LIBS))

# clang leaves the sanitizers' symbols for the program to define.
library-flags := -shared -Wl,-soname,$(SONAME) -Wl,--version-script=libdwprobe/libdwprobe.map \
	$(if $(SANITIZE),,-Wl,-z,defs)
# Under -flto, gcc would keep its own bytecode, whose symbols objcopy cannot hide.
partial-flags := -r -nostdlib \
	$(if $(filter -flto%,$(CFLAGS)),$(if $(findstring clang,$(CC)),-flto,-flinker-output=nolto-rel))

$(O)/$(SONAME): $(library-objs) $(O)/libcore.a libdwprobe/libdwprobe.map
	$(call quiet,LINK,$@)$(CC) $(ALL_CFLAGS) $(library-flags) -Wl,--as-needed $(LDFLAGS) -o $@ \
		$(filter-out %.map,$^) $(LIBRARY_LIBS)

$(O)/libdwprobe.so: $(O)/$(SONAME)
	$(call quiet,LN,$@)ln -sf $(SONAME) $@

# One object with our internal symbols made local, so that they cannot clash with a program's.
$(O)/libdwprobe.o: $(library-objs) $(O)/libcore.a
	$(call quiet,LINK,$@)$(CC) $(partial-flags) -o $@ $^ && $(OBJCOPY) --localize-hidden $@

$(O)/libdwprobe.a: $(O)/libdwprobe.o
	$(archive)
