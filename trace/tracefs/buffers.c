#include "trace/tracefs/buffers.h"

#include <errno.h>
#include <fcntl.h>
#include <kbuffer.h>
#include <sys/epoll.h>

#include "trace/kernel/tracefs.h"

/* From one CPU in one batch. */
#define MAX_PAGES 256

struct cpu_buffer {
	unsigned int cpu;
	int fd;
	/* A record whose stack may follow. */
	struct strbuf held;
	uint64_t held_time_ns;
};

struct tracefs_buffers {
	unsigned int stack_type;
	bool has_ended;
	VEC(struct cpu_buffer) cpus;
	int epoll_fd;
	struct kbuffer *parser;
	void *page;
	size_t page_size;
};

static struct error *tracefs_buffers__open_cpu(struct tracefs_buffers *buffers,
					       const char *instance, const char *name)
{
	struct epoll_event readable = { .events = EPOLLIN };
	struct cpu_buffer *buffer;

	TRY(vec__push(&buffers->cpus,
		      (struct cpu_buffer){ strtoul(name + strlen("cpu"), NULL, 10), .fd = -1 }));
	buffer = vec__last(&buffers->cpus);
	buffer->fd = tracefs__open(O_RDONLY | O_NONBLOCK, "instances/%s/per_cpu/%s/trace_pipe_raw",
				   instance, name);
	if (buffer->fd < 0)
		return error__system(errno, "cannot open the trace buffer of %s", name);
	/* A CPU that has never been online has no buffer, and polling it only gives errors. */
	if (read(buffer->fd, buffers->page, buffers->page_size) < 0 && errno == ENODEV)
		return NULL;
	if (epoll_ctl(buffers->epoll_fd, EPOLL_CTL_ADD, buffer->fd, &readable))
		return error__system(errno, "cannot watch the trace buffer of %s", name);
	return NULL;
}

struct error *tracefs_buffers__new(const char *instance, unsigned int stack_type,
				   struct tracefs_buffers **ret)
{
	SCOPED(tracefs_buffers) struct tracefs_buffers *buffers = calloc(1, sizeof(*buffers));
	SCOPED(arena) struct arena arena = {};
	SCOPED(vec) struct string_list cpus = {};

	TRY_ALLOC(buffers);
	buffers->stack_type = stack_type;
	buffers->epoll_fd = epoll_create1(EPOLL_CLOEXEC);
	if (buffers->epoll_fd < 0)
		return error__system(errno, "cannot watch the trace buffers");
	buffers->page_size = getpagesize();
	buffers->page = malloc(buffers->page_size);
	buffers->parser = kbuffer_alloc(KBUFFER_LSIZE_8, KBUFFER_ENDIAN_LITTLE);
	TRY_ALLOC(buffers->page && buffers->parser);
	TRY(tracefs__list(&arena, &cpus, "instances/%s/per_cpu", instance));
	vec__for_each(name, &cpus)
		TRY(tracefs_buffers__open_cpu(buffers, instance, *name));
	*ret = TAKE(buffers);
	return NULL;
}

void tracefs_buffers__delete(struct tracefs_buffers *buffers)
{
	if (!buffers)
		return;
	fd__cleanup(&buffers->epoll_fd);
	vec__for_each(buffer, &buffers->cpus) {
		fd__cleanup(&buffer->fd);
		strbuf__cleanup(&buffer->held);
	}
	vec__cleanup(&buffers->cpus);
	kbuffer_free(buffers->parser);
	free(buffers->page);
	free(buffers);
}

int tracefs_buffers__fd(const struct tracefs_buffers *buffers)
{
	return buffers->epoll_fd;
}

static struct error *cpu_buffer__release(struct cpu_buffer *buffer, struct bytes stack,
					 struct record_queue *queue)
{
	struct record record = { buffer->held_time_ns,
				 buffer->cpu,
				 { (const uint8_t *)buffer->held.text, buffer->held.len },
				 .stack = stack };
	struct error *err = record.data.size ? record_queue__push(queue, &record) : NULL;

	strbuf__truncate(&buffer->held, 0);
	return err;
}

static struct error *tracefs_buffers__take(const struct tracefs_buffers *buffers,
					   struct cpu_buffer *buffer, const struct record *record,
					   struct record_queue *queue)
{
	struct reader header = reader__at(record->data, 0);

	if (!buffers->stack_type)
		return record_queue__push(queue, record);
	if (reader__uint(&header, sizeof(uint16_t)) == buffers->stack_type)
		return cpu_buffer__release(buffer, record->data, queue);
	TRY(cpu_buffer__release(buffer, (struct bytes){}, queue));
	strbuf__add(&buffer->held, (const char *)record->data.data, record->data.size);
	buffer->held_time_ns = record->time_ns;
	return strbuf__check(&buffer->held);
}

static struct error *tracefs_buffers__collect_cpu(struct tracefs_buffers *buffers,
						  struct cpu_buffer *buffer,
						  struct record_queue *queue, uint64_t *complete_to)
{
	struct kbuffer *parser = buffers->parser;
	struct record record = { .cpu = buffer->cpu };
	unsigned long long time_ns;

	for (int pages = 0; pages < MAX_PAGES; pages++) {
		ssize_t len = read(buffer->fd, buffers->page, buffers->page_size);

		if (len < 0 && errno != EAGAIN && errno != ENODEV)
			return error__system(errno, "reading the trace buffer of CPU %u",
					     buffer->cpu);
		/* A stack that is still being written gets until the next batch. */
		if (len <= 0)
			return pages && !buffers->has_ended ?
				       NULL :
				       cpu_buffer__release(buffer, (struct bytes){}, queue);
		if (kbuffer_load_subbuffer(parser, buffers->page) < 0)
			return error__new(ERR_CORRUPT, "the trace buffer holds a damaged page");
		for (const uint8_t *data = kbuffer_read_event(parser, &time_ns); data;
		     data = kbuffer_next_event(parser, &time_ns)) {
			record.time_ns = time_ns;
			record.data = (struct bytes){ data, kbuffer_event_size(parser) };
			TRY(tracefs_buffers__take(buffers, buffer, &record, queue));
		}
	}
	*complete_to = MIN(*complete_to, record.time_ns);
	return NULL;
}

struct error *tracefs_buffers__collect(struct tracefs_buffers *buffers, struct record_queue *queue,
				       uint64_t *complete_to)
{
	vec__for_each(buffer, &buffers->cpus)
		TRY(tracefs_buffers__collect_cpu(buffers, buffer, queue, complete_to));
	return NULL;
}

void tracefs_buffers__expect_no_more(struct tracefs_buffers *buffers)
{
	buffers->has_ended = true;
}
