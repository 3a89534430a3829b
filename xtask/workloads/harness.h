// What the workloads share. Each takes the number of rounds to run as its argument, and prints
// something that depends on all of its work.
#include <stdio.h>
#include <stdlib.h>

// The debugger reads this to tell how far the program has come.
volatile unsigned long checkpoints_passed;

// Called at each allocation. The debugger stops here.
__attribute__((noinline)) void checkpoint(void) { checkpoints_passed = checkpoints_passed + 1; }

static int rounds(int count, char **words) { return count > 1 ? atoi(words[1]) : 1; }
