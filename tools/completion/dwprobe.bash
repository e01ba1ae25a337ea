# shellcheck shell=bash
# Completion for dwprobe in bash. `dwprobe complete` does the work.

# Runs in a subshell, to hand over the shell's own variables that the line names.
_dwprobe_ask() (
	local line=${COMP_LINE:0:COMP_POINT} rest
	rest=$line
	while [[ $rest =~ \$\{?([A-Za-z_][A-Za-z0-9_]*)(.*) ]]; do
		export "${BASH_REMATCH[1]}"
		rest=${BASH_REMATCH[2]}
	done
	"${1/#\~\//$HOME/}" complete --breaks="${COMP_WORDBREAKS:- }" -- "$line" 2>/dev/null
)

_dwprobe() {
	local -a answer
	mapfile -t answer < <(_dwprobe_ask "$1")
	COMPREPLY=("${answer[@]:2}")
	# A list shows only the part that is being completed, not the whole quoted spec.
	if ((${COMP_TYPE:-0} == 63)); then
		COMPREPLY=("${COMPREPLY[@]%%$'\t'*}")
	else
		COMPREPLY=("${COMPREPLY[@]#*$'\t'}")
	fi
	case ${answer[0]-} in
	parts) compopt -o nospace -o nosort ;;
	files) compopt -o default ;;
	folders) compopt -o dirnames ;;
	commands)
		compopt -o default
		[[ $2 == */* ]] || mapfile -t COMPREPLY < <(compgen -c -- "$2")
		;;
	pids) mapfile -t COMPREPLY < <(cd /proc && compgen -G "${2#=}*" -X '*[!0-9]*') ;;
	esac
	return 0
}

complete -F _dwprobe dwprobe
