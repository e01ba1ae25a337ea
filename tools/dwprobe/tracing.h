/*
 * What every command that traces shares: its options, the scope that -p or "-- CMD" gives, signals,
 * streamed output, the report of losses, and the exit status.
 *
 *	TRY(tracing__new_tracer(cli, &options->tracing, plan, (struct tracer_options){}, &tracer));
 *	TRY(request__review(&options->request, cli, tracer__plan(tracer), NULL));
 *	TRY(tracing__run(cli, &options->tracing, tracer, &consumer));
 */
#pragma once

#include "tools/dwprobe/cli.h"
#include "trace/tracer.h"

struct tracing {
	enum tracer_backend backend;
	double seconds;
	uint64_t buffer_kb;
	bool stops_command, with_children;
	const char *cgroup;
};

static inline bool tracing__is_given(const struct tracing *tracing)
{
	return tracing->backend || tracing->seconds > 0 || tracing->buffer_kb ||
	       tracing->stops_command || tracing->with_children || tracing->cgroup;
}

/* OPT_GROUP(struct my_options, tracing, tracing_options, "Tracing") */
extern const struct cli_option tracing_options[];

/* What to look the probes up in. Beside -k or -m, -p only says whose hits count. */
struct target_options tracing__target(const struct cli *cli);
/* It borrows from @cli. */
struct error *tracing__scope(const struct tracing *tracing, struct cli *cli,
			     struct scope_of_run *ret);
/* Sets the backend, buffer, scope and reporter in @options. */
struct error *tracing__new_tracer(struct cli *cli, const struct tracing *tracing,
				  const struct plan *plan, struct tracer_options options,
				  struct tracer **ret);

struct consumer {
	struct hit_sink sink; /* unused if the tracer only counts */
	/* What the sink appends here is sent to cli->out as the run goes on. May be NULL. */
	struct strbuf *output;
	struct error *(*batch_done)(void *data); /* gets sink.data; may be NULL */
	bool is_summary;			 /* so the hits that it gets may not be all */
	uint64_t max_hits;			 /* 0: no limit */
	const bool *stop;			 /* ends the run once it is set; may be NULL */
	struct error *(*finish)(void *data); /* may add output after the last hit; may be NULL */
	/*
	 * For a sink that puts hits together, and could join the start of one call to the end of
	 * another. If set, it is called in place of the hits from a time when records were lost.
	 */
	struct error *(*interrupt)(void *data);
	/* As in struct session_options; may be NULL. */
	struct error *(*started)(void *data, pid_t command);
	struct error *(*workload_ended)(void *data, bool *again);
};

/* Afterwards the tracer has its counts and losses. The command may still run. */
struct error *tracing__run(struct cli *cli, const struct tracing *tracing, struct tracer *tracer,
			   const struct consumer *consumer);
void tracing__report_overwrite(struct cli *cli, const char *path);
/*
 * Once the probes are gone and the results are out, waits for a command that still runs, and gives
 * its status to cli->status unless that is set.
 */
struct error *tracing__finish_command(struct cli *cli);
/* Adds the losses to a JSON summary. */
void tracing__write_losses(const struct tracer *tracer, struct json root);
/* What the losses so far do to every count. */
struct doubt tracing__doubt(const struct tracer *tracer);
