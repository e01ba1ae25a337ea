#include "trace/tasks/record-queue.h"

struct queued_record {
	uint64_t time_ns;
	size_t offset; /* also the order of arrival */
	uint32_t size, stack_size;
	unsigned int cpu;
	pid_t pid;
};

struct error *record_queue__push(struct record_queue *queue, const struct record *record)
{
	struct queued_record queued = { record->time_ns,    queue->bytes.len, record->data.size,
					record->stack.size, record->cpu,      record->pid };

	strbuf__add(&queue->bytes, (const char *)record->data.data, record->data.size);
	if (record->stack.size)
		strbuf__add(&queue->bytes, (const char *)record->stack.data, record->stack.size);
	TRY(strbuf__check(&queue->bytes));
	queue->is_unsorted |= record->time_ns < queue->newest;
	queue->newest = MAX(queue->newest, record->time_ns);
	return vec__push(&queue->records, queued);
}

static int compare_records(const void *left, const void *right)
{
	const struct queued_record *a = left, *b = right;

	return COMPARE(a->time_ns, b->time_ns) ?: COMPARE(a->offset, b->offset);
}

/* Moves the rest to the front, so that memory stays flat. */
static struct error *record_queue__drop(struct record_queue *queue, size_t count)
{
	struct strbuf old = queue->bytes;

	queue->bytes = queue->spare;
	queue->spare = old;
	strbuf__truncate(&queue->bytes, 0);
	queue->records.len -= count;
	vec__for_each(queued, &queue->records) {
		const char *start = old.text + queued[count].offset;

		*queued = queued[count];
		queued->offset = queue->bytes.len;
		strbuf__add(&queue->bytes, start, queued->size + queued->stack_size);
	}
	return strbuf__check(&queue->bytes);
}

struct error *record_queue__drain(struct record_queue *queue, uint64_t time_ns,
				  struct error *(*take)(void *data, const struct record *record),
				  void *data)
{
	size_t count = 0;

	if (queue->is_unsorted)
		vec__sort(&queue->records, compare_records);
	queue->is_unsorted = false;
	vec__for_each(queued, &queue->records) {
		const uint8_t *start = (const uint8_t *)queue->bytes.text + queued->offset;
		struct record record = { queued->time_ns,
					 queued->cpu,
					 { start, queued->size },
					 { start + queued->size, queued->stack_size },
					 queued->pid };

		if (queued->time_ns > time_ns)
			break;
		TRY(take(data, &record));
		count++;
	}
	return count ? record_queue__drop(queue, count) : NULL;
}

void record_queue__cleanup(struct record_queue *queue)
{
	vec__cleanup(&queue->records);
	strbuf__cleanup(&queue->bytes);
	strbuf__cleanup(&queue->spare);
}
