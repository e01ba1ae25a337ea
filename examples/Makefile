# Builds the examples against an installed libdwprobe. Needs clang, pkg-config and libbpf-dev.

CFLAGS = -O2 -g -Wall -Wextra
PKG_CONFIG = pkg-config

all: orders worker every-copy every-copy.bpf.o

every-copy: every-copy.c every-copy.h
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $< $$($(PKG_CONFIG) --cflags --libs libdwprobe libbpf)

# Debian keeps <asm/types.h> in a folder for each architecture.
every-copy.bpf.o: every-copy.bpf.c every-copy.h
	clang -target bpf -O2 -g -Wall -idirafter /usr/include/$$($(CC) -print-multiarch) -c -o $@ $<

clean:
	rm -f orders worker every-copy every-copy.bpf.o

.PHONY: all clean
