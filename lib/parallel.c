#include "lib/parallel.h"

#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>

struct pool {
	parallel_fn *work;
	void *data;
	size_t nr_items;
	atomic_size_t next_item;
};

struct pool_worker {
	struct pool *pool;
	size_t number;
	pthread_t thread;
	size_t failed_item;
	struct error *err;
};

size_t parallel__nr_workers(size_t nr_items)
{
	cpu_set_t cpus;
	size_t nr_cpus = sched_getaffinity(0, sizeof(cpus), &cpus) ? MAX_WORKERS : CPU_COUNT(&cpus);

	return MAX(MIN(MIN(nr_cpus, nr_items), MAX_WORKERS), 1);
}

static void *pool_worker__run(void *arg)
{
	struct pool_worker *worker = arg;
	struct pool *pool = worker->pool;
	size_t item;

	while ((item = atomic_fetch_add(&pool->next_item, 1)) < pool->nr_items) {
		worker->err = pool->work(pool->data, worker->number, item);
		if (worker->err) {
			worker->failed_item = item;
			atomic_store(&pool->next_item, pool->nr_items);
		}
	}
	return NULL;
}

struct error *parallel__run(size_t nr_workers, size_t nr_items, parallel_fn *work, void *data)
{
	struct pool pool = { .work = work, .data = data, .nr_items = nr_items };
	struct pool_worker workers[MAX_WORKERS] = { { .pool = &pool } };
	struct error *err;
	size_t started = 1;

	/* If a thread cannot be had, those that exist do its share. */
	for (; started < MIN(nr_workers, MAX_WORKERS); started++) {
		struct pool_worker *worker = &workers[started];

		*worker = (struct pool_worker){ .pool = &pool, .number = started };
		if (pthread_create(&worker->thread, NULL, pool_worker__run, worker))
			break;
	}
	pool_worker__run(&workers[0]);
	err = workers[0].err;
	for (size_t i = 1, failed_item = workers[0].failed_item; i < started; i++) {
		pthread_join(workers[i].thread, NULL);
		if (workers[i].err && (!err || workers[i].failed_item < failed_item)) {
			error__delete(err);
			err = workers[i].err;
			failed_item = workers[i].failed_item;
		} else {
			error__delete(workers[i].err);
		}
	}
	return err;
}
