/* COMMAND(NAME) for each `const struct command NAME_command`, in the order of the help. */
COMMAND(funcs)
COMMAND(where)
COMMAND(cache)
COMMAND(debuginfo)
COMMAND(markers)
COMMAND(del)
COMMAND(list)
