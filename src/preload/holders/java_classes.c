#include "preload/holders/java_classes.h"

#include "preload/base/arena.h"
#include "preload/base/compiler.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>

enum { DEEPEST_CLASS = 64, MOST_INTERFACES = 256, SPARE_REFERENCES = 4096 };

/* The first whose signature starts so. */
static const struct {
    const char *start;
    enum class_sort sort;
} sorts[] = {
    {"[Ljava/lang/String;", CLASS_LEAF},
    {"[L", CLASS_CONTAINER},
    {"[[", CLASS_CONTAINER},
    {"[J", CLASS_CONTAINER},
    {"[", CLASS_LEAF},
    {"Ljava/lang/String;", CLASS_LEAF},
    {"Ljava/lang/Integer;", CLASS_LEAF},
    {"Ljava/lang/Float;", CLASS_LEAF},
    {"Ljava/lang/Double;", CLASS_LEAF},
    {"Ljava/lang/Module", CLASS_LEAF},
    {"Ljava/lang/module/", CLASS_LEAF},
    {"Ljava/lang/invoke/", CLASS_LEAF},
    {"Ljava/lang/Thread;", CLASS_THREAD},
    {"Ljava/lang/VirtualThread;", CLASS_THREAD},
    {"Ljava/util/concurrent/ForkJoinWorkerThread", CLASS_THREAD},
    {"Ljava/lang/ThreadLocal$ThreadLocalMap$Entry;", CLASS_THREAD_LOCAL_ENTRY},
    {"Ljdk/internal/ref/CleanerImpl", CLASS_CLEANER},
    {"Ljava/lang/ref/Finalizer;", CLASS_FINALIZER},
    {"Ljava/util/Optional", CLASS_OF_PLATFORM},
    {"Ljava/util/concurrent/atomic/", CLASS_OF_PLATFORM},
    {"Ljava/util/", CLASS_CONTAINER},
    {"Lcom/google/common/c", CLASS_CONTAINER}, /* collect and cache */
    {"Lcom/github/benmanes/caffeine/", CLASS_CONTAINER},
    {"Lit/unimi/dsi/fastutil/", CLASS_CONTAINER},
    {"Lscala/collection/", CLASS_CONTAINER},
    {"Lkotlin/collections/", CLASS_CONTAINER},
    {"Ljava/", CLASS_OF_PLATFORM},
    {"Ljavax/", CLASS_OF_PLATFORM},
    {"Ljdk/", CLASS_OF_PLATFORM},
    {"Lsun/", CLASS_OF_PLATFORM},
    {"Lcom/sun/", CLASS_OF_PLATFORM},
    {"Lkotlin/", CLASS_OF_PLATFORM},
    {"Lscala/", CLASS_OF_PLATFORM},
    {"Lorg/jocl/", CLASS_OF_BINDING},
    {"Lorg/lwjgl/", CLASS_OF_BINDING},
    {"Lcom/jogamp/", CLASS_OF_BINDING},
    {"Ljogamp/", CLASS_OF_BINDING},
    {"Ljcuda/", CLASS_OF_BINDING},
    {"Lorg/bytedeco/", CLASS_OF_BINDING},
};

static enum class_sort sort_of(const char *signature) {
    for (size_t i = 0; i < COUNT_OF(sorts); i++)
        if (strncmp(signature, sorts[i].start, strlen(sorts[i].start)) == 0)
            return sorts[i].sort;
    return strstr(signature, "$$Lambda") ? CLASS_LAMBDA : CLASS_OF_USER;
}

/* The caller releases it. NULL on failure. */
static char *signature_of(const struct java_classes *classes, void *class) {
    char *signature = NULL;
    JAVA_CALL(classes->jvmti, JVMTI_GET_CLASS_SIGNATURE, class, &signature, NULL);
    return signature;
}

static void *superclass_of(const struct java_classes *classes, void *class) {
    return JAVA_CALL_FOR(void *, classes->jni, JNI_GET_SUPERCLASS, class);
}

static int64_t tag_of(const struct java_classes *classes, void *class) {
    int64_t tag = 0;
    JAVA_CALL(classes->jvmti, JVMTI_GET_TAG, class, &tag);
    return tag;
}

struct interfaces {
    int64_t seen[MOST_INTERFACES];
    size_t count;
    int32_t field_count;
};

static bool is_new(struct interfaces *interfaces, int64_t tag) {
    for (size_t i = 0; i < interfaces->count; i++)
        if (interfaces->seen[i] == tag)
            return false;
    if (interfaces->count == MOST_INTERFACES)
        return false;
    interfaces->seen[interfaces->count++] = tag;
    return true;
}

static void add_interfaces(const struct java_classes *classes, void *class,
                           struct interfaces *interfaces) {
    void **direct = NULL;
    int32_t count = 0;
    JAVA_CALL(classes->jvmti, JVMTI_GET_IMPLEMENTED_INTERFACES, class, &count, &direct);
    for (int32_t i = 0; i < count; i++) {
        if (!is_new(interfaces, tag_of(classes, direct[i])))
            continue;
        void **fields = NULL;
        int32_t field_count = 0;
        JAVA_CALL(classes->jvmti, JVMTI_GET_CLASS_FIELDS, direct[i], &field_count, &fields);
        java_release(classes->jvmti, fields);
        interfaces->field_count += field_count;
        add_interfaces(classes, direct[i], interfaces);
    }
    java_release(classes->jvmti, direct);
}

/* Fields are numbered from those of all its interfaces, through those of Object, down to its own.
 */
struct ancestry {
    void *classes[DEEPEST_CLASS]; /* itself first */
    size_t count;
    int32_t first_field;
};

static struct ancestry ancestry_of(const struct java_classes *classes, void *class) {
    struct ancestry ancestry = {0};
    struct interfaces interfaces = {0};
    for (; class && ancestry.count < DEEPEST_CLASS; class = superclass_of(classes, class)) {
        ancestry.classes[ancestry.count++] = class;
        add_interfaces(classes, class, &interfaces);
    }
    ancestry.first_field = interfaces.field_count;
    return ancestry;
}

static bool push_references(const struct java_classes *classes) {
    return JAVA_CALL(classes->jni, JNI_PUSH_LOCAL_FRAME, SPARE_REFERENCES) == 0;
}

static void pop_references(const struct java_classes *classes) {
    JAVA_CALL_FOR(void *, classes->jni, JNI_POP_LOCAL_FRAME, NULL);
}

static void find_field(const struct java_classes *classes, struct java_field *field) {
    struct ancestry ancestry = ancestry_of(classes, classes->items[field->class].reference);
    for (int32_t index = field->number - ancestry.first_field; index >= 0 && ancestry.count--;) {
        void *class = ancestry.classes[ancestry.count];
        void **fields = NULL;
        int32_t count = 0;
        char *name = NULL;
        JAVA_CALL(classes->jvmti, JVMTI_GET_CLASS_FIELDS, class, &count, &fields);
        if (index < count)
            JAVA_CALL(classes->jvmti, JVMTI_GET_FIELD_NAME, class, fields[index], &name, NULL,
                      NULL);
        snprintf(field->name, sizeof field->name, "%s", name ? name : "");
        java_release(classes->jvmti, name);
        java_release(classes->jvmti, fields);
        index -= count;
    }
}

const char *java_field_name(struct java_classes *classes, uint32_t class, int32_t number) {
    struct java_field *field =
        &classes->cache[(class * 31 + (uint32_t)number) % JAVA_CACHED_FIELDS];
    if (field->class == class && field->number == number)
        return field->name;
    *field = (struct java_field){.class = class, .number = number};
    if (class && push_references(classes)) {
        find_field(classes, field);
        pop_references(classes);
    }
    return field->name;
}

static bool extends(const struct java_classes *classes, void *class, void *base) {
    return base && JAVA_CALL_FOR(uint8_t, classes->jni, JNI_IS_ASSIGNABLE_FROM, class, base);
}

/* The referent is the first field of Reference. A soft one keeps its object as a cache does. */
static void find_referents(struct java_classes *classes, void *reference, void *soft) {
    for (struct java_class *class = classes->items + 1; class < classes->items + classes->count;
         class ++)
        if (extends(classes, class->reference, reference) &&
            !extends(classes, class->reference, soft) && push_references(classes)) {
            class->referent = ancestry_of(classes, class->reference).first_field;
            pop_references(classes);
        }
}

bool java_classes_load(struct java_classes *classes) {
    void **loaded = NULL;
    int32_t count = 0;
    if (JAVA_CALL(classes->jvmti, JVMTI_GET_LOADED_CLASSES, &count, &loaded) != 0)
        return false;
    /* Or -Xcheck:jni warns of those references, on the program's standard output. */
    JAVA_CALL(classes->jni, JNI_ENSURE_LOCAL_CAPACITY, SPARE_REFERENCES);
    classes->items = pages_resize(NULL, 0, (1 + (size_t)count) * sizeof *classes->items);
    void *reference = NULL;
    void *soft = NULL;
    if (classes->items)
        classes->items[classes->count++] = (struct java_class){.referent = JAVA_NO_FIELD};
    for (int32_t i = 0; classes->items && i < count; i++) {
        char *signature = signature_of(classes, loaded[i]);
        const char *text = signature ? signature : "";
        reference = strcmp(text, "Ljava/lang/ref/Reference;") == 0 ? loaded[i] : reference;
        soft = strcmp(text, "Ljava/lang/ref/SoftReference;") == 0 ? loaded[i] : soft;
        JAVA_CALL(classes->jvmti, JVMTI_SET_TAG, loaded[i], (int64_t)classes->count);
        classes->items[classes->count++] =
            (struct java_class){loaded[i], sort_of(text), JAVA_NO_FIELD};
        java_release(classes->jvmti, signature);
    }
    java_release(classes->jvmti, loaded);
    if (classes->items)
        find_referents(classes, reference, soft);
    return classes->items;
}

void java_classes_free(struct java_classes *classes) {
    pages_free(classes->items, classes->count * sizeof *classes->items);
}

/* An anonymous class has a number for a name, and so keeps that of the class around it. */
static void name_signature(const char *signature, char name[JAVA_NAME_BYTES]) {
    size_t dimensions = strspn(signature, "[");
    const char *start = signature[dimensions] == 'L' ? signature + dimensions + 1 : "long";
    const char *end = strstr(start, "$$Lambda");
    if (end)
        start = "lambda";
    end = start + strcspn(start, ";.");
    for (const char *at = start; at + 1 < end; at++)
        if (*at == '/' || (*at == '$' && !isdigit((unsigned char)at[1])))
            start = at + 1;
    snprintf(name, JAVA_NAME_BYTES, "%.*s%s", (int)(end - start), start, dimensions ? "[]" : "");
}

void java_class_name(const struct java_classes *classes, uint32_t class,
                     char name[JAVA_NAME_BYTES]) {
    char *signature = class ? signature_of(classes, classes->items[class].reference) : NULL;
    name_signature(signature ? signature : "LObject;", name);
    java_release(classes->jvmti, signature);
}

struct java_method java_method_of(const struct java_classes *classes, void *method) {
    struct java_method facts = {0};
    void *class = NULL;
    if (!method || JAVA_CALL(classes->jvmti, JVMTI_GET_METHOD_DECLARING_CLASS, method, &class) != 0)
        return facts;
    uint32_t number = (uint32_t)tag_of(classes, class);
    JAVA_CALL_FOR(void, classes->jni, JNI_DELETE_LOCAL_REF, class);
    number = number < classes->count ? number : 0;
    char *name = NULL;
    int32_t modifiers = 0;
    JAVA_CALL(classes->jvmti, JVMTI_GET_METHOD_NAME, method, &name, NULL, NULL);
    JAVA_CALL(classes->jvmti, JVMTI_GET_METHOD_MODIFIERS, method, &modifiers);
    JAVA_CALL(classes->jvmti, JVMTI_GET_MAX_LOCALS, method, &facts.local_count);
    java_class_name(classes, number, facts.name);
    size_t length = strlen(facts.name);
    const char *own = name ? name : "";
    /* lambda$serve$0 was written inside serve(). */
    own += strncmp(own, "lambda$", strlen("lambda$")) == 0 ? strlen("lambda$") : 0;
    snprintf(facts.name + length, sizeof facts.name - length, ".%.*s", (int)strcspn(own, "$"), own);
    java_release(classes->jvmti, name);
    facts.is_users = classes->items[number].sort == CLASS_OF_USER;
    facts.is_static = modifiers & JAVA_STATIC;
    return facts;
}
