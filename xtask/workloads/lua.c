// Runs a script of closures, tables, strings and sorting.
#define LUA_USE_POSIX
#define luai_makeseed(state) 0
#define l_randomizePivot() 0
#define LUA_CORE
#include "lprefix.h"

#include "lapi.c"
#include "lauxlib.c"
#include "lbaselib.c"
#include "lcode.c"
#include "lcorolib.c"
#include "lctype.c"
#include "ldblib.c"
#include "ldebug.c"
#include "ldo.c"
#include "ldump.c"
#include "lfunc.c"
#include "lgc.c"
#include "linit.c"
#include "liolib.c"
#include "llex.c"
// The random numbers are seeded from the clock, which would make two runs differ in the debugger.
#include <time.h>
#define time(result) 0
#include "lmathlib.c"
#undef time
#include "lmem.c"
#include "loadlib.c"
#include "lobject.c"
#include "lopcodes.c"
#include "loslib.c"
#include "lparser.c"
#include "lstate.c"
#include "lstring.c"
#include "lstrlib.c"
#include "ltable.c"
#include "ltablib.c"
#include "ltm.c"
#include "lundump.c"
#include "lutf8lib.c"
#include "lvm.c"
#include "lzio.c"

#include "harness.h"

static const char script[] =
    "local function tree(depth)"
    " return depth == 0 and {} or {tree(depth - 1), tree(depth - 1)} end\n"
    "local function size(node) return node[1] and 1 + size(node[1]) + size(node[2]) or 1 end\n"
    "local total = 0\n"
    "for round = 1, ... do\n"
    "  local composite, primes = {}, {}\n"
    "  for number = 2, 3000 do\n"
    "    if not composite[number] then\n"
    "      primes[#primes + 1] = ('%x'):format(number * round):reverse()\n"
    "      for multiple = number * number, 3000, number do composite[multiple] = true end\n"
    "    end\n"
    "  end\n"
    "  table.sort(primes, function(a, b) return a < b end)\n"
    "  local _, letters = table.concat(primes, ' '):gsub('%a+', string.upper)\n"
    "  local area = 0.0\n"
    "  for step = 1, 2000 do area = area + math.sqrt(1 - (step / 2000) ^ 2) end\n"
    "  total = total + letters + size(tree(8)) + math.floor(area)\n"
    "end\n"
    "print(total)\n";

static void *allocate(void *unused, void *block, size_t old_size, size_t size) {
    if (size == 0) return free(block), NULL;
    checkpoint();
    return realloc(block, size);
}

int main(int count, char **words) {
    lua_State *state = lua_newstate(allocate, NULL);
    luaL_openlibs(state);
    luaL_loadstring(state, script);
    lua_pushinteger(state, rounds(count, words));
    return lua_pcall(state, 1, 0, 0);
}
