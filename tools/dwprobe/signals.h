/* While a command has something to undo in the kernel, no signal may end it on the spot. */
#pragma once

#include "lib/error.h"

/* For the rest of the program, signals that ask it to end only make *ret readable. */
struct error *signals__hold(int *ret);
