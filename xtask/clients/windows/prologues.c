// Functions whose frames differ, and whose code needs no relocation.
typedef long long Callee(long long);
typedef void Filler(void *);

long long leaf(long long a) { return a + 1; }

long long one_call(long long a, Callee *f) { return f(a) + 1; }

long long one_saved(long long a, Callee *f) { return f(a) + a; }

long long many_saved(long long a, long long b, long long c, Callee *f) {
    long long d = f(a), e = f(b), g = f(c), h = f(d), i = f(e);
    return f(g) + a * b + c * d + e * g + h * i;
}

double floats_saved(double a, double b, double c, Callee *f) {
    f(1);
    return a * b + c;
}

int small_array(Filler *f) {
    int array[20];
    f(array);
    return array[3];
}

int large_array(Filler *f) {
    int array[700];
    f(array);
    return array[3];
}

int dynamic_array(int count, Filler *f) {
    int array[count];
    f(array);
    return array[3] + count;
}
