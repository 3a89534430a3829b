// A program that needs nothing from a library, so that its code suits every container.

typedef long Report(const char *label, long value);

enum state { FRESH, SOLD = 5, LOST };
struct point { int x, y; };
union weight { float kilograms; unsigned bits; };
struct item {
    const char *name;
    struct point place;
    enum state state : 4;
    unsigned count : 12;
    union weight weight;
    struct item *next;
};

static struct item bolt = {"bolt", {3, 4}, SOLD, 200, {0.5f}, 0};
static struct item nut = {"nut", {-6, 8}, FRESH, 35, {0.25f}, &bolt};
struct item *shelf = &nut;
const char *const *volatile middle_name = (const char *const[]){"low", "middle", "high"} + 1;
long history[40];
int start_order;
static volatile char flag;

__attribute__((constructor(300))) static void start_later(void) { start_order = 10 * start_order + 2; }
__attribute__((constructor(200))) static void start_first(void) { start_order = 10 * start_order + 1; }

static inline int square(int side) {
    int area = side * side;
    return area;
}

__attribute__((noinline)) static int distance(Report *report, struct point from, int scale) {
    static int calls;
    int squared = square(from.x) + square(from.y);
    report("calls", ++calls);
    return squared * scale;
}

long never_called(long number) { return number * history[3]; }

// Its table of jumps is in another section.
__attribute__((weak)) long price(Report *report, int day) {
    switch (day) {
    case 0: return report("opening", 11);
    case 1: return history[0] + 3;
    case 2: return report("middle", history[1]) + 1;
    case 3: return history[7] = 17;
    case 4: return 90;
    case 5: return start_order;
    default: return -1;
    }
}

__attribute__((noinline)) double weigh(const struct item *item, double factor) {
    double total = item->weight.kilograms * item->count;
    return total * factor + 1.75;
}

// Its frame grows as it runs.
__attribute__((noinline)) static long average(Report *report, int count) {
    volatile long copies[count];
    long sum = 0;
    for (int index = 0; index < count; index++) {
        copies[index] = history[index];
        sum += copies[index];
    }
    report("sum", sum);
    return sum / count;
}

long work(Report *report) {
    report("order", start_order);
    flag = 1;
    int day = 0;
    for (struct item *item = shelf; item; item = item->next) {
        int far = distance(report, item->place, day + 2);
        history[day++] = report(item->name, far + (long)weigh(item, 2.5));
    }
    for (; day < 9; day++) {
        long today = price(report, day - 2);
        history[day] += report("price", today);
    }
    return report(*middle_name, average(report, day) + flag);
}
