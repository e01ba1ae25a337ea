__attribute__((noipa)) unsigned long shift(unsigned long *digit, int used, int by)
{
	unsigned long carry = 0, next;
	int x;

	for (x = 0; x < used; x++) {
		next = *digit >> (64 - by);
		*digit = *digit << by | carry;
		++digit;
		carry = next;
	}
	return carry;
}

int main(void)
{
	unsigned long digits[] = { 1, 2, 3 };

	return shift(digits, 3, 4);
}
