/* What `where` says of one address. */
#pragma once

#include "dso/live.h"
#include "dso/symbols/symtab.h"
#include "dwarf/symbolizer.h"
#include "lib/json.h"
#include "tools/dwprobe/cli.h"

struct where {
	struct cli *cli;
	struct target *target;
	struct symbolizer_set symbolizers;
	struct source_frames frames; /* of the last answer */
	struct strbuf demangled;
};

struct answer {
	const char *query;
	struct resolved_address place;
	bool is_return_address; /* so the lines are those of the call before it */
	bool has_run_addr;
	struct run_addr run_addr;
	const char *function; /* the symbol, demangled */
};

/* Leaves the target alone. */
void where__cleanup(struct where *where);
/* Appends the symbols called @name in the code of @dso, as the source or the linker spells it. */
struct error *dso__symbols_called(struct dso *dso, const char *name, struct symbol_list *list);
/* Finds the frames, and fills in the symbol, offset and function of @answer. */
struct error *where__look_up(struct where *where, struct answer *answer);

/* These are for the answer that was looked up last. */
void where__print_frames(struct where *where, const struct answer *answer, const char *indent);
void where__write_json(const struct where *where, const struct answer *answer, struct json root);
/* In place of an answer; it sets the exit status. @text is the line of a report, or NULL. */
void where__fail(struct where *where, const char *query, const char *text, const struct error *err);
