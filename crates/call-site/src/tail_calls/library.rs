//! The functions of the C and C++ libraries that never jump back into the program.
//!
//! Their names are reserved, so a declaration of one means the library's function. None takes a
//! function to call, so a chain of tail calls that reaches one ends there.

use std::collections::HashSet;
use std::sync::LazyLock;

/// The names by header, with spaces between them.
const NAMES: &[&str] = &[
    // stdio.h
    "clearerr fclose fdopen feof ferror fflush fgetc fgets fileno fopen fprintf fputc fputs fread \
     fscanf fseek ftell fwrite getc getchar getline perror printf putc putchar puts remove rename \
     rewind scanf setvbuf snprintf sprintf sscanf ungetc vfprintf vprintf vsnprintf vsprintf",
    // stdlib.h
    "abs aligned_alloc atof atoi atol atoll calloc free getenv labs malloc posix_memalign rand \
     random realloc setenv srand srandom strtod strtof strtol strtoll strtoul strtoull system",
    // string.h
    "bcmp memchr memcmp memcpy memmove memset stpcpy strcasecmp strcat strchr strcmp strcoll \
     strcpy strcspn strdup strerror strlen strncasecmp strncat strncmp strncpy strndup strnlen \
     strpbrk strrchr strspn strstr strtok",
    // ctype.h and time.h
    "tolower toupper clock clock_gettime difftime gettimeofday mktime nanosleep strftime time",
    // unistd.h and its neighbours
    "close fsync getpid getppid getuid isatty kill lseek mmap munmap open raise read sched_yield \
     sleep unlink usleep write",
    // pthread.h
    "pthread_cond_broadcast pthread_cond_signal pthread_cond_wait pthread_mutex_destroy \
     pthread_mutex_init pthread_mutex_lock pthread_mutex_unlock",
    // The forms that `_FORTIFY_SOURCE` calls.
    "__fprintf_chk __memcpy_chk __memmove_chk __memset_chk __printf_chk __snprintf_chk \
     __sprintf_chk __strcpy_chk __vfprintf_chk __vsnprintf_chk",
    // `new` and `delete`
    "_Znwm _Znam _ZdlPv _ZdlPvm _ZdaPv _ZdaPvm",
];

/// Each of these also has a form that ends in `f`, and one that ends in `l`.
const MATH_NAMES: &str = "acos asin atan atan2 cbrt ceil cos cosh exp exp2 floor fma fmax fmin \
     fmod frexp hypot ldexp log log10 log2 pow rint round sin sinh sqrt tan tanh trunc";

static ALL_NAMES: LazyLock<HashSet<String>> = LazyLock::new(|| {
    let plain = NAMES.iter().flat_map(|names| names.split(' '));
    let mut all: HashSet<String> = plain.map(String::from).collect();
    for stem in MATH_NAMES.split(' ') {
        all.extend(["", "f", "l"].map(|suffix| format!("{stem}{suffix}")));
    }
    all
});

/// Whether a function that a module only declares is known to make no tail call to the program.
pub(super) fn is_library_function(name: &str) -> bool {
    ALL_NAMES.contains(name)
}
