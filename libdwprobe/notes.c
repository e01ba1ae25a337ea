/* Notes, on their way from the reporter to a plan, a listing or an error. */
#include "libdwprobe/internal.h"

void notes__add(struct notes *notes, const char *text)
{
	SCOPED(error) struct error *err = NULL;

	vec__for_each(known, &notes->texts) {
		if (strcmp(*known, text) == 0)
			return;
	}
	text = arena__strdup(&notes->arena, text);
	err = text ? vec__push(&notes->texts, text) : error__no_memory();
	notes->lost_one |= err != NULL;
}

static void take_note(void *notes, const char *text)
{
	notes__add(notes, text);
}

struct reporter notes__reporter(struct notes *notes)
{
	return (struct reporter){ .note = take_note, .data = notes };
}

struct error *notes__hand_over(struct notes *notes, struct notes *heir, struct error *err)
{
	bool lost_one = notes->lost_one;

	vec__for_each(text, &notes->texts) {
		if (err)
			err = error__hint(err, "%s", *text);
		else
			notes__add(heir, *text);
	}
	notes__cleanup(notes);
	return !err && (lost_one || heir->lost_one) ? error__no_memory() : err;
}

const char *notes__get(const struct notes *notes, size_t index)
{
	return index < notes->texts.len ? notes->texts.items[index] : NULL;
}

void notes__cleanup(struct notes *notes)
{
	vec__cleanup(&notes->texts);
	arena__cleanup(&notes->arena);
	notes->lost_one = false;
}
