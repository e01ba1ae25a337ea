/* Puts back the statement rows that gcc's scheduler has moved above a branch. */
#pragma once

#include "probe/body/body.h"

/* Changes the body's own rows, before anything else has read them. */
struct error *body__lower_hoisted_rows(struct body *body);
