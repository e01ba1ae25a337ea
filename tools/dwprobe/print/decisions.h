/* What decided a call's result, and the chain that leads from there to the origin. */
#pragma once

#include "trace/descent/descent.h"

/* These two add keys to the record of a call, and the others lines. */
void decision__write_json(const struct decision *decision, struct json record);
void chain__write_json(const struct chain *chain, struct json record);
void decision__format(const struct decision *decision, struct strbuf *out);
void chain__format(const struct chain *chain, struct strbuf *out);
