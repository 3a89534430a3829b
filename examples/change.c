// Counts the ways to pay an amount in coins, and shows the first of them.

int printf(const char *format, ...);

static const int coins[] = {50, 20, 10, 5};
static int used[4], ways;

__attribute__((noinline)) static void show(void) {
    for (int kind = 0; kind < 4; kind++)
        if (used[kind]) printf("%d x %dc\n", used[kind], coins[kind]);
}

void pay(int amount, int kind) {
    if (amount == 0 && ways++ == 0) show();
    if (amount == 0 || kind == 4) return;
    int coin = coins[kind];
    int most = amount / coin;
    for (int count = most; count >= 0; count--) {
        int paid = count * coin;
        int left = amount - paid;
        used[kind] = count;
        pay(left, kind + 1);
    }
}

int main(void) {
    pay(195, 0);
    printf("%d ways in all\n", ways);
}
