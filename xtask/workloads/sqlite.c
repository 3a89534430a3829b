// Fills, joins, updates and empties two tables in memory.
#define SQLITE_THREADSAFE 0
#define SQLITE_OMIT_LOAD_EXTENSION
#define SQLITE_OMIT_LOOKASIDE
#include "sqlite3.c"

#include "harness.h"

static const char schema[] =
    "CREATE TABLE towns(id INTEGER PRIMARY KEY, name TEXT UNIQUE);"
    "CREATE TABLE roads(origin INTEGER, goal INTEGER, length REAL);"
    "CREATE INDEX by_origin ON roads(origin, length);";

static const char work[] =
    "WITH RECURSIVE ids(id) AS (VALUES (1) UNION ALL SELECT id + 1 FROM ids WHERE id < 300)"
    "  INSERT INTO towns SELECT id, printf('town %x', id * 7919 % 1009) FROM ids;"
    "INSERT INTO roads SELECT a.id, b.id, abs(a.id - b.id) * 1.5 FROM towns a, towns b"
    " WHERE (a.id * b.id) % 31 = 1;"
    "UPDATE roads SET length = length + 2"
    " WHERE goal IN (SELECT id FROM towns WHERE name LIKE '%a%');"
    "SELECT name, count(*), avg(length) FROM towns JOIN roads ON origin = id"
    " GROUP BY name ORDER BY 3 DESC;"
    "DELETE FROM roads; DELETE FROM towns;";

static sqlite3_mem_methods system_memory;

static void *allocate(int size) {
    checkpoint();
    return system_memory.xMalloc(size);
}

static int digest(void *total, int count, char **cells, char **names) {
    for (int column = 0; column < count; column++)
        *(unsigned *)total = *(unsigned *)total * 31 + strlen(cells[column]);
    return 0;
}

int main(int count, char **words) {
    sqlite3_config(SQLITE_CONFIG_GETMALLOC, &system_memory);
    sqlite3_mem_methods watched = system_memory;
    watched.xMalloc = allocate;
    sqlite3_config(SQLITE_CONFIG_MALLOC, &watched);
    sqlite3 *database;
    unsigned total = 0;
    int status = sqlite3_open(":memory:", &database) || sqlite3_exec(database, schema, 0, 0, 0);
    for (int round = rounds(count, words); round > 0 && !status; round--)
        status = sqlite3_exec(database, work, digest, &total, 0);
    printf("%u\n", total);
    return status;
}
