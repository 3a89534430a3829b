// Runs a linked Mach-O program that imports nothing, on Linux: `loader PROGRAM`.
//
// It maps the segments where they were linked, so that no pointer needs adjusting, runs the
// constructors, calls the entry point with `report`, and runs the destructors from last to first.
// Linked with `work`, it calls that instead.

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unwind.h>

enum { SEGMENT = 0x19, MAIN = 0x80000028, HEADER_SIZE = 32 };

struct section { char name[16], segment[16]; uint64_t address, size; uint32_t others[8]; };
struct segment {
    uint32_t command, command_size;
    char name[16];
    uint64_t address, size, file_offset, file_size;
    uint32_t protections[2], section_count, flags;
    struct section sections[];
};
struct descriptor { void *(*find)(struct descriptor *); uint64_t key, offset; };

typedef long Entry(long (*report)(const char *, long));
__attribute__((weak)) Entry work;
void __register_frame(void *);

static char file[1 << 20];
static char *thread_block;
static struct section constructors, destructors;
static int has_reached_loader;

static void *find_thread_local(struct descriptor *descriptor) { return thread_block + descriptor->offset; }

static void enter(Entry *entry);

static _Unwind_Reason_Code visit(struct _Unwind_Context *frame, void *unused) {
    const char *table = _Unwind_GetLanguageSpecificData(frame);
    if (table) printf(" [%s]", table);
    has_reached_loader |= _Unwind_GetRegionStart(frame) == (uintptr_t)enter;
    return _URC_NO_REASON;
}

// Prints its arguments and each caller's exception table, and has each personality called once.
static long report(const char *label, long value) {
    static struct _Unwind_Exception uncaught;
    printf("%s %ld", label, value);
    has_reached_loader = 0;
    _Unwind_Backtrace(visit, 0);
    puts(has_reached_loader ? "" : ", and the stack cannot be unwound");
    _Unwind_RaiseException(&uncaught);
    return value;
}

static void call_hook(struct section *list, uint64_t offset) { (*(void (**)(void))(list->address + offset))(); }

__attribute__((noinline)) static void enter(Entry *entry) {
    printf("result %ld\n", entry(report));
    for (uint64_t end = destructors.size; end > 0; end -= 8) call_hook(&destructors, end - 8);
}

static void prepare(struct section *section) {
    char *start = (char *)section->address;
    if (!strncmp(section->name, "__eh_frame", 16)) __register_frame(start);
    if (!strncmp(section->name, "__mod_init_func", 16)) constructors = *section;
    if (!strncmp(section->name, "__mod_term_func", 16)) destructors = *section;
    if (!strncmp(section->name, "__thread_data", 16)) thread_block = start;
    if (!strncmp(section->name, "__thread_vars", 16))
        for (struct descriptor *it = (void *)start; (char *)it < start + section->size; it++) it->find = find_thread_local;
}

static void map(struct segment *segment) {
    void *start = (void *)segment->address;
    int protection = PROT_READ | PROT_WRITE | PROT_EXEC;
    if (mmap(start, segment->size, protection, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) != start) abort();
    memcpy(start, file + segment->file_offset, segment->file_size);
    for (uint32_t index = 0; index < segment->section_count; index++) prepare(&segment->sections[index]);
}

static Entry *load(const char *path) {
    FILE *stream = fopen(path, "rb");
    if (!stream || !fread(file, 1, sizeof file, stream) || !feof(stream)) abort();
    uint64_t base = 0, entry = 0;
    char *command = file + HEADER_SIZE;
    for (uint32_t left = ((uint32_t *)file)[4]; left > 0; left--) {
        struct segment *segment = (void *)command;
        if (segment->command == MAIN) entry = ((uint64_t *)command)[1];
        if (segment->command == SEGMENT && segment->section_count > 0) {
            if (!base) base = segment->address;
            map(segment);
        }
        command += segment->command_size;
    }
    for (uint64_t offset = 0; offset < constructors.size; offset += 8) call_hook(&constructors, offset);
    return (Entry *)(base + entry);
}

int main(int count, char **arguments) {
    enter(work ? work : load(arguments[1]));
    return 0;
}
