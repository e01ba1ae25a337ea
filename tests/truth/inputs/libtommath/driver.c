#include <stdio.h>
#include "tommath.h"

static mp_int a, b, c, d, e;

static void show(mp_err status, const mp_int *number)
{
	char text[400];

	if (status != MP_OKAY || mp_to_radix(number, text, sizeof(text), NULL, 36) != MP_OKAY)
		puts(mp_error_to_string(status));
	else
		puts(text);
}

int main(void)
{
	unsigned char bytes[64];
	size_t size;
	int answer;

	if (mp_init_multi(&a, &b, &c, &d, &e, NULL) != MP_OKAY)
		return 1;
	show(mp_read_radix(&a, "9f86d081884c7d659a2feaa0c55ad015a3bf4f1b2b0b822c", 16), &a);
	show(mp_read_radix(&b, "-1000000007000000009000021", 10), &b);
	show(mp_mul(&a, &b, &c), &c);
	show(mp_sqr(&a, &c), &c);
	show(mp_div(&c, &b, &d, &e), &e);
	show(mp_xor(&a, &b, &d), &d);
	show(mp_and(&a, &b, &d), &d);
	show(mp_or(&a, &b, &d), &d);
	show(mp_signed_rsh(&b, 67, &d), &d);
	show(mp_sub_d(&b, 77, &d), &d);
	show(mp_div_3(&a, &d, NULL), &d);
	show(mp_abs(&b, &b), &b);
	show(mp_sqrt(&b, &d), &d);
	show(mp_expt_u32(&d, 5, &d), &d);
	mp_set_u64(&e, 1000003);
	show(mp_exptmod(&a, &e, &b, &d), &d);
	show(mp_exptmod(&b, &e, &a, &d), &d);
	show(mp_lcm(&e, &b, &d), &d);
	show(mp_invmod(&b, &e, &d), &d);
	show(mp_kronecker(&b, &e, &answer), &e);
	show(mp_to_sbin(&a, bytes, sizeof(bytes), &size), &e);
	show(mp_unpack(&d, size / 4, MP_LSB_FIRST, 4, MP_BIG_ENDIAN, 3, bytes), &d);
	mp_clear_multi(&a, &b, &c, &d, &e, NULL);
	return 0;
}
