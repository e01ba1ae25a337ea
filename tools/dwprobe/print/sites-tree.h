/* sites --tree */
#pragma once

#include "probe/finder.h"
#include "tools/dwprobe/cli.h"

/* For the functions that the operands name. */
struct error *sites_tree__print(struct cli *cli, const struct finder_options *options);
