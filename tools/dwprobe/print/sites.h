/* A plan for people: each spec's copies by caller, with their values and a closing count. */
#pragma once

#include "probe/plan/plan.h"
#include "tools/dwprobe/cli.h"

struct error *sites_report__print(const struct cli *cli, const struct plan *plan);
