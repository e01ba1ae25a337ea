FEATURE_CFLAGS := -I/usr/include/traceevent -I/usr/include/tracefs
FEATURE_LIBS := -ldw -lelf -lZydis -ldeflate -lzstd -llzma -ljson-c -ltracefs -ltraceevent -lbpf -liberty
