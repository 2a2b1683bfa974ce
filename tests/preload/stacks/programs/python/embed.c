/* Leaks from C, then starts Python, and leaks from C under Python. With an argument it loads that
 * libpython, late and in local scope; without, it must have been linked with one. */
#include "opencl_setup.h"

#include <dlfcn.h>

static struct opencl cl;

static void *make_buffer(void) {
    return clCreateBuffer(cl.context, 0, 4096, NULL, NULL); /* @buffer */
}

static void *python;

#ifdef COPIES_CODE_TYPE
extern char code_type[] __asm__("PyCode_Type");
char *copied_code_type(void) {
    return code_type;
}
#endif

static void *find(const char *name) {
    void *function = dlsym(python, name);
    REQUIRE(function);
    return function;
}

static void *leak(void *self, void *arguments) {
    (void)self;
    (void)arguments;
    REQUIRE(make_buffer()); /* @from_python */
    return ((void *(*)(long))find("PyLong_FromLong"))(0);
}

static void run_script(void) {
    static struct {
        const char *name;
        void *(*function)(void *, void *);
        int flags;
        const char *help;
    } definition = {"leak", leak, 4 /* METH_NOARGS */, NULL};
    ((void (*)(int))find("Py_InitializeEx"))(0);
    void *module = ((void *(*)(const char *))find("PyImport_AddModule"))("__main__");
    void *function =
        ((void *(*)(void *, void *, void *))find("PyCFunction_NewEx"))(&definition, NULL, NULL);
    ((int (*)(void *, const char *, void *))find("PyObject_SetAttrString"))(module, "leak",
                                                                            function);
    int (*run)(const char *, void *) = find("PyRun_SimpleStringFlags");
    REQUIRE(run("def step():\n leak()\nfor _ in range(100):\n step()", NULL) == 0);
    /* Only the host's own frame tells these two stacks apart. */
    REQUIRE(run("def serve():\n leak()", NULL) == 0);
    void *serve =
        ((void *(*)(void *, const char *))find("PyObject_GetAttrString"))(module, "serve");
    void *(*call)(void *, void *) = find("PyObject_CallObject");
    for (int i = 0; i < 30; i++) {
        REQUIRE(call(serve, NULL)); /* @first_call */
        REQUIRE(call(serve, NULL)); /* @second_call */
    }
    REQUIRE(((int (*)(void))find("Py_FinalizeEx"))() == 0);
}

int main(int count, char **arguments) {
    cl = opencl_open();
    REQUIRE(make_buffer()); /* @before */
    python = dlopen(count > 1 ? arguments[1] : NULL, RTLD_NOW | RTLD_LOCAL);
    REQUIRE(python);
    run_script();
    dlclose(python);
    REQUIRE(make_buffer()); /* @after */
    return 0;
}
