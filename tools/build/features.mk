# Finds the libraries once for each build folder, and again when the toolchain changes.

PKG_CONFIG ?= pkg-config
TOOLCHAIN := CC='$(CC)' CPPFLAGS='$(CPPFLAGS)' LDFLAGS='$(LDFLAGS)' PKG_CONFIG='$(PKG_CONFIG)' \
	PKG_CONFIG_PATH='$(PKG_CONFIG_PATH)'

ifneq ($(filter-out clean dist help uninstall,$(or $(MAKECMDGOALS),all)),)
ifneq ($(TOOLCHAIN),$(file <$(O)/toolchain))
$(shell mkdir -p $(O) && rm -f $(O)/features.mk)
$(file >$(O)/toolchain,$(TOOLCHAIN))
endif
include $(O)/features.mk
endif

$(O)/features.mk: tools/build/detect-features tools/build/libraries
	$(call quiet,DETECT,$@)$(TOOLCHAIN) $< >$@
