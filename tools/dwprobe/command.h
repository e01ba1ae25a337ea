/* From a command's words to its exit status. */
#pragma once

#include "tools/dwprobe/cli.h"

#define COMMAND(name) extern const struct command name##_command;
#include "tools/dwprobe/commands.h"
#undef COMMAND

/* argv[0] is the command's name. */
struct error *command__run(const struct command *command, struct cli *cli, int argc, char **argv);
void command__print_help(const struct command *command, const struct option_set *set, FILE *out);

typedef struct error *option_visitor(const struct option_set *set, void *data);
/* Calls @visit with every option that the command takes. */
struct error *command__show_options(const struct command *command, option_visitor *visit,
				    void *data);

/* Ends with NULL. */
extern const struct command *const all_commands[];
/* Fills a struct target_options. */
extern const struct cli_option target_option_table[];
