# Turns what `dwprobe --help` or `dwprobe COMMAND --help` prints into sections of a man page.

function escaped(text) {
	gsub(/\\/, "\\e", text)
	gsub(/-/, "\\-", text)
	gsub(/'/, "\\(aq", text)
	gsub(/`/, "\\(ga", text)
	gsub(/~/, "\\(ti", text)
	gsub(/\^/, "\\(ha", text)
	return "\\&" text
}

# enter(STATE): "literal" keeps lines as they are, and "rows" are terms with their meanings.
function enter(wanted) {
	if (state == "literal" && wanted != "literal")
		print ".EE\n.RE"
	if (state != "literal" && wanted == "literal")
		print ".PP\n.RS 4\n.EX"
	if (state != "prose" && wanted == "prose")
		print ".PP"
	state = wanted
}

function start(name) {
	enter("")
	if (name != section)
		print ".SH " name
	section = name
}

function heading(name) {
	start(name == "Examples" || name == "Commands" ? toupper(name) : "OPTIONS")
	if (section == "OPTIONS" && name != "Options")
		print ".SS " name
}

function row(text) {
	enter("rows")
	if (!match(text, /  +/))
		RSTART = length(text) + 1
	term = substr(text, 1, RSTART - 1)
	meaning = RLENGTH > 0 ? substr(text, RSTART + RLENGTH) : ""
	if (section == "COMMANDS")
		print ".TP\n.BR " escaped("dwprobe-" term) " (1)"
	else
		print ".TP\n\\fB" escaped(term) "\\fR"
	if (meaning != "")
		print escaped(meaning)
}

# A heading is known only by the indented line after it.
function flush_held() {
	if (held != "") {
		enter("prose")
		print escaped(held)
	}
	held = ""
}

{ text = $0; sub(/^ +/, "", text) }

held != "" && /^  / && (text ~ /^-/ || held == "Examples:" || held == "Commands:") {
	heading(substr(held, 1, length(held) - 1))
	held = ""
}
{ flush_held() }

NR == 1 { start("SYNOPSIS") }
section == "SYNOPSIS" && text == "" { start("DESCRIPTION"); next }
section == "SYNOPSIS" { sub(/^(Usage|or): +/, "", text); print escaped(text) "\n.br"; next }
text == "" { enter(""); next }
/^[A-Z][^.]*:$/ { held = $0; next }
/^Exit status: / { start("EXIT STATUS"); print escaped(substr($0, 14)); next }
!/^ / { enter("prose"); print escaped($0); next }
section == "COMMANDS" || (section == "OPTIONS" && text ~ /^-/) { row(text); next }
state == "rows" { print escaped(text); next }
{ enter("literal"); print escaped(substr($0, 3)) }

END { flush_held(); enter("") }
