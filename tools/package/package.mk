# Installing, the man pages, the Debian package and the source archive.

prefix ?= $(or $(PREFIX),/usr/local)
bindir ?= $(prefix)/bin
libdir ?= $(prefix)/lib
includedir ?= $(prefix)/include
datadir ?= $(prefix)/share
mandir ?= $(datadir)/man
docdir ?= $(datadir)/doc/dwprobe

LDCONFIG ?= ldconfig
LOWDOWN ?= lowdown
# The man pages quote the program's help. A cross build needs one that runs here.
HELP_FROM ?= $(abspath $(O)/dwprobe)
DEB_MAINTAINER ?= The dwprobe contributors <root@localhost>

# $(call settings,NAME...) gives NAME='VALUE'... for the shell.
settings = $(foreach name,$(1),$(name)='$(subst ','\'',$($(name)))')
build-settings = $(call settings,O VERSION SONAME LIBRARY_LIBS HELP_FROM LOWDOWN)
folder-settings = $(call settings,DESTDIR prefix bindir libdir includedir datadir mandir docdir)

install: all
install uninstall:
	$(call quiet,$(if $(filter install,$@),INSTALL,REMOVE),$(subst ','\'',$(DESTDIR)$(prefix)))\
		$(build-settings) $(folder-settings) $(call settings,LDCONFIG) tools/package/files $@

man: $(O)/dwprobe
	$(call quiet,MAN,$(O)/man)rm -rf $(O)/man && \
		$(call settings,LOWDOWN) tools/manual/build '$(HELP_FROM)' $(O)/man

deb: all
	$(call quiet,DEB,dwprobe)$(build-settings) $(call settings,CC PKG_CONFIG DEB_MAINTAINER) \
		tools/package/deb

# What is committed, so that the archive of a commit is always the same.
dist:
	@test -e .git || { echo 'error: make dist needs a git checkout' >&2; exit 1; }
	@git diff --quiet HEAD || echo 'warning: changes that are not committed are left out' >&2
	@mkdir -p $(O)
	@git archive --prefix=dwprobe-$(VERSION)/ -o $(O)/dwprobe-$(VERSION).tar.gz HEAD
	@echo $(O)/dwprobe-$(VERSION).tar.gz

.PHONY: install uninstall man deb dist
