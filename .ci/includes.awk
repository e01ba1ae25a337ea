# Checks that includes point one way: a file may use its own folder, and those of a lower rank.

BEGIN {
	count = split("include lib arch dso flow value dwarf probe trace,annotate,libdwprobe tools tests", ranks)
	for (i = 1; i <= count; i++) {
		split(ranks[i], peers, ",")
		for (peer in peers)
			rank[peers[peer]] = i
	}
}

function folder(path) {
	sub("/.*", "", path)
	return path
}

function complain(why) {
	printf "%s:%d: %s\n", FILENAME, FNR, why
	status = 1
}

# The examples are built outside the tree too.
FILENAME !~ /^examples\// && /^[ \t]*#[ \t]*include[ \t]*"/ {
	split($0, quoted, "\"")
	from = folder(FILENAME)
	to = folder(quoted[2])
	if (!(from in rank))
		complain(from "/ has no rank in .ci/includes.awk")
	else if (!(to in rank) || quoted[2] ~ /\.\.\//)
		complain("name " quoted[2] " by its path from the top of the tree")
	else if (to != from && rank[to] >= rank[from])
		complain(from "/ may not include from " to "/")
}

END {
	exit status
}
