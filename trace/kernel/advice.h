/* What the kernel's refusals mean to a user. */
#pragma once

#include "lib/error.h"

/* Adds advice to @err if privileges are what is missing. */
RETURNS_ERROR struct error *advise_on_privileges(struct error *err);
/* Explains the one failure that a uprobe can have when it is first armed. */
RETURNS_ERROR struct error *explain_arming_failure(struct error *err);
