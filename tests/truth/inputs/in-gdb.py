"""Runs inside gdb: records the values at each breakpoint of gdb.in, into gdb.out."""

import json

import gdb


class Probe(gdb.Breakpoint):
    def stop(self):
        frame, hit = gdb.selected_frame(), {}
        for name in self.names:
            try:
                value = frame.read_var(name)
                hit[name] = None if value.is_optimized_out else int(value)
            except (gdb.error, ValueError):
                hit[name] = None
        self.record["hits"].append(hit)
        return False


result = {}
for name, where, line, names in json.load(open("gdb.in")):
    probe = Probe(where)
    if probe.pending:
        probe.delete()
        continue
    moved = line and any(place.source and place.source[1] != line for place in probe.locations)
    probe.names = names
    probe.record = result[name] = {"hits": [], "flags": ["moved"] if moved else []}
gdb.execute("run")
json.dump(result, open("gdb.out", "w"))
