#pragma once

#include <stdio.h>

/* The version, those of the libraries in use, and which optional features there are. */
void version__print(FILE *out);
