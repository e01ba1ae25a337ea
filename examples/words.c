/* A program to profile: it counts words, and spends its time in two inlined functions. */
#include <stdio.h>
#include <string.h>

#define NR_SLOTS 61

struct slot {
	unsigned int hash;
	long count;
};

static inline unsigned int hash_word(const char *word, size_t len)
{
	unsigned int hash = 5381;

	while (len--)
		hash = hash * 33 + *word++;
	return hash;
}

static inline struct slot *find_slot(struct slot *table, unsigned int hash)
{
	unsigned int at = hash % NR_SLOTS;

	while (table[at].count && table[at].hash != hash)
		at = (at + 1) % NR_SLOTS;
	return &table[at];
}

__attribute__((noinline)) long count_words(struct slot *table, const char *text)
{
	long total = 0;

	while (*text) {
		size_t len = strcspn(text, " ");
		unsigned int hash = hash_word(text, len);
		struct slot *slot = find_slot(table, hash);

		slot->hash = hash;
		slot->count++;
		total++;
		text += len;
		if (*text == ' ')
			text++;
	}
	return total;
}

int main(void)
{
	static const char text[] = "every copy of an inlined function has instructions of its own";
	static struct slot table[NR_SLOTS];
	long total = 0;

	for (int round = 0; round < 3000000; round++)
		total += count_words(table, text);
	printf("%ld words\n", total);
	return 0;
}
