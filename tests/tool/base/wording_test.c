/* Names, figures and the program's own text, as a terminal gets them. */
#include "tool/base/figures.h"
#include "tool/base/terminal.h"
#include "tool/model/names.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

static int failures;

static void expect(const char *actual, const char *expected) {
    if (strcmp(actual, expected) != 0) {
        printf("got \"%s\", not \"%s\"\n", actual, expected);
        failures++;
    }
}

static void expect_name(const char *function, const char *expected) {
    expect(short_function_name(&(struct frame){.function = function}).text, expected);
}

static void expect_printed(const char *text, size_t columns, const char *expected) {
    char *printed = NULL;
    size_t length = 0;
    FILE *out = open_memstream(&printed, &length);
    terminal_print_clipped(out, text, columns);
    fclose(out);
    expect(printed, expected);
    free(printed);
}

static void test_names(void) {
    expect_name("main", "main");
    expect_name("load.constprop.0", "load");
    expect_name("cudaError cudaMalloc<float>(float**, unsigned long)", "cudaMalloc");
    expect_name("std::vector<int, A<int> > ns::Grid<float>::fill(int) const [clone .cold]",
                "ns::Grid::fill");
    expect_name("(anonymous namespace)::name[abi:cxx11](int)", "(anonymous namespace)::name");
    expect_name("run(int)::{lambda(void*)#1}::operator()(void*) const",
                "run::{lambda#1}::operator()");
    expect_name("Log& operator<< <int>(Log&, int)", "operator<<");
    expect_name("Pool::operator new(unsigned long)", "Pool::operator new");
    expect_name("<unclosed", "<unclosed");
    expect_name("", "");
}

static void test_figures(void) {
    expect(format_bytes(0).text, "0 B");
    expect(format_bytes(1023).text, "1023 B");
    expect(format_bytes(1536).text, "1.5 KiB");
    expect(format_bytes((1 << 20) - 1).text, "1 MiB");
    expect(format_bytes(UINT64_MAX).text, "16384 PiB");
    expect(format_bytes_change(-(12 << 20)).text, "-12 MiB");
    expect(format_count(1234567).text, "1,234,567");
    expect(format_duration(0.0062).text, "6.2 ms");
    expect(format_duration(36 * 3600).text, "36 h");
    expect(format_duration(20 * 86400).text, "20 days");
    expect(format_duration(NAN).text, "0 us");
    expect(format_byte_rate(8 << 20).text, "8 MiB/s");
    expect(format_count_rate(0.5).text, "30/min");
    expect(format_count_rate(12345.6).text, "12,346/s");
}

static void test_text(void) {
    expect_printed("größe_図.c", 80, "größe_図.c");
    expect_printed("a\033[31m\n", 80, "a\\x1b[31m\\x0a");
    expect_printed("\xc2\x9b \xff \xc0\xaf \xe2\x82", 80, "\\xc2\\x9b \\xff \\xc0\\xaf \\xe2\\x82");
    expect_printed("\xe2\x80\x8f", 80, "\\xe2\\x80\\x8f");
    expect_printed("größere", 6, "grö...");
}

int main(void) {
    test_names();
    test_figures();
    test_text();
    return failures != 0;
}
