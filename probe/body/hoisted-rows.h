/* Puts back the statement rows that gcc's scheduler has moved above a branch. */
#pragma once

#include "probe/body/body.h"

/* Where there are any, gives the body its own rows. Nothing else may have read them yet. */
struct error *body__lower_hoisted_rows(struct body *body);
