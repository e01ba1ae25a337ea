# Fits a page of Documentation/ to a terminal, before lowdown converts it. The title goes, links
# name man pages, and tables become lists, since their cells are too long for 80 columns.

function page_of(file) {
	sub(/\.md.*/, "", file)
	sub(/.*\//, "", file)
	if (file == "library")
		return "**libdwprobe**(3)"
	return file == "dwprobe" || file == "README" ? "**dwprobe**(1)" : "**dwprobe-" file "**(7)"
}

function with_pages(text,    done, link) {
	for (done = ""; match(text, /\[[^][]*\]\([^():]*\)/); text = substr(text, RSTART + RLENGTH)) {
		split(substr(text, RSTART + 1, RLENGTH - 2), link, /\]\(/)
		done = done substr(text, 1, RSTART - 1)
		if (link[2] !~ /\.md(#|$)/)
			done = done link[1]
		else if (link[1] ~ /\.md$/)
			done = done page_of(link[2])
		else
			done = done link[1] " (see " page_of(link[2]) ")"
	}
	return done text
}

function split_row(text, cells,    count, i) {
	gsub(/\\\|/, "\001", text)
	gsub(/^\| *| *\| *$/, "", text)
	count = split(text, cells, / *\| */)
	for (i = 1; i <= count; i++)
		gsub(/\001/, "|", cells[i])
	return count
}

# With more columns, each cell is labelled. A head such as "Key" and "Value" goes without saying.
function print_head(text) {
	nr_columns = split_row(text, columns)
	if (nr_columns == 2 && (columns[1] columns[2]) ~ / /)
		print "*" columns[1] "* / *" columns[2] "*\n"
}

function print_row(text,    cells, count, i, lead) {
	count = split_row(text, cells)
	printf "%s\n", cells[1] == "" ? "(same)" : cells[1]
	lead = ": "
	for (i = 2; i <= count; i++) {
		if (cells[i] == "")
			continue
		printf "%s%s%s", lead, (nr_columns > 2 ? "*" columns[i] ":* " : ""), cells[i]
		lead = "  \n  "
	}
	print "\n"
}

/^```/ { fenced = !fenced }
fenced || /^```/ || /^    / { print; next }
NR == 1 { print "# DESCRIPTION"; next }
/^## / { print "# " toupper(substr($0, 4)); next }
/^###/ { print substr($0, 2); next }
!/^\|/ { nr_columns = 0; print with_pages($0); next }
!nr_columns { print_head($0); next }
!/^[-|: ]*$/ { print_row(with_pages($0)) }
