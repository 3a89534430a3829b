// Checks the functions that `hosted.rs` builds. It prints each check that fails, and last `done`.
#include <dlfcn.h>
#include <fcntl.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define CHECK(condition) if (!(condition)) printf("line %d: %s\n", __LINE__, #condition)

extern "C" {

struct pair { int first; double second; };
int guarded(int, int), catching(int, int);

static int cleaned_step, destroyed;
struct Other { ~Other() { destroyed++; } };

pair may_throw(int kind) {
    if (kind == 1) throw 42;
    if (kind == 2) throw Other();
    return {kind + 10, 0.5};
}
void cleaned(int step) { cleaned_step = step; }

static void exceptions() {
    CHECK(catching(0, 3) == 23 && cleaned_step == 0);
    CHECK(catching(1, 0) == 42 && cleaned_step == 1);
    CHECK(catching(0, 2) == -1 && cleaned_step == 2 && destroyed == 1);
    int thrown = 0;
    try { guarded(1, 2); } catch (int number) { thrown = number; }
    CHECK(thrown == 42 && cleaned_step == 1);
}

enum { THREADS = 3, ROUNDS = 100000 };
extern int added, locked;
__thread int their_count = 5;
int work();

static void *worker(void *) {
    int sum = 0;
    for (int round = 0; round < ROUNDS; round++) sum = work();
    CHECK(sum == 2 * ROUNDS + 5 && their_count == ROUNDS + 5);
    return nullptr;
}

static void threads() {
    pthread_t all[THREADS];
    for (pthread_t &thread : all) pthread_create(&thread, nullptr, worker, nullptr);
    for (pthread_t thread : all) pthread_join(thread, nullptr);
    CHECK(added == THREADS * ROUNDS && locked == THREADS * ROUNDS && work() == 7);
}

void trap(), breakpoint(), touch_null(), protected_frame();
char *FrameAddress(), *ReturnAddress(), *ThreadPointer();
int after_jump(jmp_buf, int);

void overrun(char *slot) { memset(slot, 'x', 24); }
void jump_back(jmp_buf buffer) { _longjmp(buffer, 3); }

// Runs a function, and returns the signal that stops it.
static int signal_of(void function()) {
    static sigjmp_buf recovery;
    if (int number = sigsetjmp(recovery, 1)) return number;
    // The handler has a stack of its own, because the fault may be in a guard page.
    static char memory[1 << 16];
    stack_t stack = {memory, 0, sizeof memory};
    sigaltstack(&stack, nullptr);
    struct sigaction action = {};
    action.sa_handler = [](int number) { siglongjmp(recovery, number); };
    action.sa_flags = SA_ONSTACK;
    const int signals[] = {SIGILL, SIGTRAP, SIGSEGV, SIGABRT};
    for (int number : signals) sigaction(number, &action, nullptr);
    function();
    return 0;
}

__attribute__((noinline)) static void stopping() {
    int of_trap = signal_of(trap);
    CHECK(of_trap == SIGILL || of_trap == SIGTRAP);
    CHECK(signal_of(breakpoint) == SIGTRAP);
    CHECK(signal_of(touch_null) == SIGSEGV);
    // The C library complains on the standard error.
    dup2(open("/dev/null", O_WRONLY), STDERR_FILENO);
    CHECK(signal_of(protected_frame) == SIGABRT);

    CHECK(uintptr_t((char *)__builtin_frame_address(0) - FrameAddress()) < 4096);
    CHECK(uintptr_t(ReturnAddress() - (char *)stopping) < 4096);
    CHECK(ThreadPointer() == __builtin_thread_pointer());
    jmp_buf buffer;
    CHECK(after_jump(buffer, 20) == 23);
}

void framed(), unprobed(), probed(), probed_allocation();

// The frame pointer of `walk`'s caller.
static void **callers_frame;
void walk(char *) { callers_frame = *(void ***)__builtin_frame_address(0); }

// Puts a guard page in the middle of the stack that the large frames take.
static void *guarded_stack(void *) {
    uintptr_t page = sysconf(_SC_PAGESIZE);
    void *guard = (void *)(((uintptr_t)__builtin_frame_address(0) - (1 << 17)) & -page);
    CHECK(signal_of(probed) == 0 && signal_of(probed_allocation) == 0);
    CHECK(mprotect(guard, page, PROT_NONE) == 0);
    CHECK(signal_of(unprobed) == 0);
    CHECK(signal_of(probed) == SIGSEGV);
    CHECK(signal_of(probed_allocation) == SIGSEGV);
    mprotect(guard, page, PROT_READ | PROT_WRITE);
    return nullptr;
}

__attribute__((noinline)) static void frame_options() {
    void *own_frame = __builtin_frame_address(0);
    framed();
    CHECK(callers_frame != own_frame && *callers_frame == own_frame);
    pthread_t thread;
    pthread_create(&thread, nullptr, guarded_stack, nullptr);
    pthread_join(thread, nullptr);
}

struct longs { long first, second; };
struct triple { long first, second, third; };
triple relay(long, longs);
long swapped_difference(long, long);

static void conventions() {
    CHECK(swapped_difference(1, 10) == 9);
    triple joined = relay(1, {2, 3});
    CHECK(joined.first == 1 && joined.second == 2 && joined.third == 3);
}

extern const char *const strings[4];
int Hidden(), placed(), resolved(), duplicated();
extern char __start_our_code[], __start_our_entries[], __stop_our_entries[];

static void linking() {
    CHECK(dlsym(RTLD_DEFAULT, "Default") && dlsym(RTLD_DEFAULT, "Protected"));
    CHECK(!dlsym(RTLD_DEFAULT, "Hidden") && Hidden() == 0);
    volatile uintptr_t code = (uintptr_t)placed;
    CHECK(code == (uintptr_t)__start_our_code && code % 1024 == 0);
    CHECK(__stop_our_entries - __start_our_entries == 2 && __start_our_entries[1] == 4);
    CHECK(resolved() == 7);
    CHECK(duplicated() == 1);
    CHECK(strings[0] == strings[1] && strings[2] != strings[3] && !strcmp(strings[1], "same"));
}

}

int main() {
    exceptions();
    threads();
    stopping();
    frame_options();
    conventions();
    linking();
    printf("done\n");
}
