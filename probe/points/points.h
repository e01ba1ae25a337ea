/* From the point of a spec to its places in one binary. */
#pragma once

#include "probe/finder.h"
#include "probe/place/copies.h"
#include "probe/place/statements.h"

struct point_search {
	struct image *image;
	const struct probe_spec *spec;
	const struct finder_options *options;
	struct found_copies copies;
	struct place_list places;
	struct string_list notes; /* they live as long as the image */
};

/* ERR_NOT_FOUND unless there is a place, if only a refused one. */
struct error *point_search__run(struct point_search *search);
void point_search__cleanup(struct point_search *search);

/* The parts for lines, labels and patterns. With a function, they expect its copies. */
struct error *point_search__line(struct point_search *search);
/* Where the places of a line do not count it exactly, notes a line that can stand for it. */
struct error *point_search__suggest_exact_line(struct point_search *search);
struct error *point_search__label(struct point_search *search);
struct error *point_search__pattern(struct point_search *search);

struct error *point_search__marker(struct point_search *search);
/* Entries and returns where image__is_unread(). Only the kernel can tell which it refuses. */
struct error *point_search__unread_code(struct point_search *search);
/* Without DWARF, gives the places what BTF knows, if the spec has a use for it. */
struct error *point_search__add_btf(struct point_search *search);

/* Whether --in and --no-inlines leave the place in. */
bool place__is_chosen(const struct place *place, const struct finder_options *options);
/* Adds what no single copy shows: calls that vanished, and functions that share their code. */
struct error *place_list__add_doubts(struct place_list *list, const struct finder_options *options);
/* The place of one instruction, in the innermost copy that holds it. */
struct error *place__at_instruction(struct place *place, struct body *body, struct elf_addr addr);
/* Makes it a place of the copy that lies @calls inlined calls further out, on the call's line. */
struct error *place__go_up(struct place *place, uint32_t calls);
