# How anything is compiled and linked. Each folder lists its objects and sub-folders in a Build file.

WARNINGS := -Wall -Wextra -Wshadow -Wstrict-prototypes -Wmissing-prototypes -Wformat=2 -Wundef \
	-Wvla -Wwrite-strings -Wimplicit-fallthrough $(if $(WERROR),-Werror)
SANITIZERS := $(if $(SANITIZE),-fsanitize=$(SANITIZE) -fno-sanitize-recover=all)
# Each object serves both the program and the shared library, which exports only what it declares.
ALL_CFLAGS := -std=gnu11 -D_GNU_SOURCE -iquote . -Iinclude -pthread -fPIC -fvisibility=hidden \
	$(WARNINGS) $(SANITIZERS) $(FEATURE_CFLAGS) $(CPPFLAGS) $(CFLAGS)
LIBS := $(FEATURE_LIBS)

# $(call quiet,VERB,FILE)COMMAND prints one short line, with V=1 the command, and with -s nothing.
silent := $(findstring s,$(firstword -$(MAKEFLAGS)))
quiet = $(if $(filter 1,$(V))$(silent),,@printf '  %-7s %s\n' '$(1)' '$(2)';)

objects-in = $(eval obj-y :=)$(eval include $(1)/Build)$(foreach item,$(addprefix $(1)/,$(obj-y)),\
	$(if $(filter %/,$(item)),$(call objects-in,$(item:/=)),$(O)/$(item)))

archive = $(call quiet,AR,$@)rm -f $@ && $(AR) rcs $@ $^
link = $(call quiet,LINK,$@)$(CC) $(ALL_CFLAGS) -Wl,--as-needed $(LDFLAGS) -o $@ $^ $(LIBS)

$(O)/%.o: %.c $(O)/flags
	@mkdir -p $(@D)
	$(call quiet,CC,$@)$(CC) $(ALL_CFLAGS) -MMD -MP -c -o $@ $<

# Rewritten only when the flags change, which then rebuilds everything.
$(O)/flags: FORCE
	@mkdir -p $(@D)
	@echo '$(CC) $(ALL_CFLAGS) $(LDFLAGS)' | cmp -s - $@ || \
		echo '$(CC) $(ALL_CFLAGS) $(LDFLAGS)' >$@

.PHONY: FORCE
.DELETE_ON_ERROR:
