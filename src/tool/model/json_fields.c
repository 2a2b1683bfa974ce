/* A name in these tables is a promise: add rows freely, but never rename or remove one. After a
 * change, `ninja -C build update-schema` rewrites docs/report.schema.json. */
#include "tool/model/json_fields.h"

#include "tool/model/model.h"

#include <string.h>

/* Each table says which struct it describes by defining HOLDER. */
#define MEMBER(member) (((HOLDER *)NULL)->member)
#define AT(key, member, text) .name = (key), .offset = offsetof(HOLDER, member), .meaning = (text)

/* The compiler picks the type, so a table can't disagree with the model. */
#define TYPE_OF(value) \
    _Generic((value), bool : FIELD_BOOL, int : FIELD_INT, unsigned : FIELD_UINT, int64_t    \
             : FIELD_INT64, uint64_t : FIELD_UINT64, double : FIELD_REAL, const char *      \
             : FIELD_TEXT)
/* NOLINTNEXTLINE(bugprone-macro-parentheses): a type can't be in parentheses. */
#define ONLY_FOR(c_type, value, field_type) _Generic((value), c_type : (field_type))

#define PLAIN(key, member, text) AT(key, member, text), .type = TYPE_OF(MEMBER(member))
#define NULLABLE(key, member, text) PLAIN(key, member, text), .nullable = true
#define SECONDS(key, member, text) \
    AT(key, member, text), .type = ONLY_FOR(double, MEMBER(member), FIELD_SECONDS)
#define ADDRESS(key, member, text) \
    AT(key, member, text), .type = ONLY_FOR(uint64_t, MEMBER(member), FIELD_ADDRESS)
#define NAMES(table) .names = (table), .name_count = sizeof(table) / sizeof *(table)
#define NAME(key, member, table, text) \
    AT(key, member, text), .type = ONLY_FOR(unsigned, +MEMBER(member), FIELD_NAME), NAMES(table)
#define GPU_API                                                                \
    {NAME("gpu_api", gpu_api, api_names, "The API.")}, {                       \
        AT("is_opencl", gpu_api, "The API is OpenCL."), .type = FIELD_EQUALS,  \
                                                        .constant = API_OPENCL \
    }
#define MEMBERS(fields) .members = (fields), .members_name = #fields
#define OBJECT(key, member, fields, text) \
    AT(key, member, text), .type = FIELD_OBJECT, MEMBERS(fields)
#define ITEMS(member, description) .item = &(description), .item_size = sizeof MEMBER(member)[0]
#define LIST(key, member, count, description, text)                        \
    AT(key, member, text), .type = FIELD_LIST, ITEMS(member, description), \
                           .count_offset = offsetof(HOLDER, count)
#define MAP(key, member, table, description, text) \
    AT(key, member, text), .type = FIELD_MAP, ITEMS(member, description), NAMES(table)
#define OBJECT_OF(fields) ((const struct field){.type = FIELD_OBJECT, MEMBERS(fields)})

/* NOLINTBEGIN(bugprone-macro-parentheses): the arguments are parts of member names. */
#define AMOUNT(key, member, text) OBJECT(key, member, amount_fields, text)
#define TEXTS(key, member, text) LIST(key, member.items, member.count, text_item, text)
#define RANKS(key, member, text) LIST(key, member.items, member.count, rank_item, text)
#define FRAMES(text) LIST("frames", stack.frames, stack.count, frame_item, text)
#define TRUNCATED PLAIN("frames_truncated", stack.truncated, "Outer frames were left out.")
#define TREND(prefix)                                                                             \
    {NAME("verdict", prefix verdict, verdict_names, "Whether it is growing."), .promised = true}, \
        {PLAIN("bytes_per_second", prefix bytes_per_second, "The rate while it grew.")},          \
        {PLAIN("count_per_second", prefix count_per_second, "The rate while it grew.")},          \
        {PLAIN("seconds_to_limit", prefix seconds_to_limit, "0 when unknown or not growing.")},   \
        {PLAIN("limit", prefix limit, "The nearest limit: device, container, host or empty.")}, { \
        PLAIN("evidence", prefix evidence, "A sentence that backs the verdict.")                  \
    }
/* NOLINTEND(bugprone-macro-parentheses) */

static const struct field text_item = {.type = FIELD_TEXT};
static const struct field rank_item = {.type = FIELD_INT};
static const struct field bytes_item = {.type = FIELD_INT64, .nullable = true};

#define HOLDER struct amount
static const struct field amount_fields[] = {
    {PLAIN("bytes", bytes, "Their size.")},
    {PLAIN("count", count, "The number of handles.")},
    {0},
};
#undef HOLDER

#define HOLDER struct frame
static bool has_class(const void *frame) {
    const char *name = ((const struct frame *)frame)->qualified_name;
    return name && *name;
}

static const struct field frame_fields[] = {
    {PLAIN("function", function, "Demangled; empty when unknown."), .promised = true},
    {PLAIN("qualified_name", qualified_name, "A Python method's name, with its class."),
     .applies = has_class},
    {PLAIN("file", file, "The source file; empty when unknown."), .promised = true},
    {PLAIN("line", line, "0 when unknown."), .promised = true},
    {PLAIN("module", module, "The executable or library; empty for an interpreted frame."),
     .promised = true},
    {NAME("language", language, language_names, "What runs the frame."), .promised = true},
    {ADDRESS("offset", offset, "The address in the module's ELF file.")},
    {PLAIN("inlined", inlined, "It was inlined into the next frame.")},
    {PLAIN("in_program", in_program, "The module is the executable.")},
    {PLAIN("is_user", is_user, "It is the user's own code, not a library's.")},
    {0},
};
static const struct field frame_item = {.type = FIELD_OBJECT, MEMBERS(frame_fields)};
#undef HOLDER

#define HOLDER struct bucket
static const struct field bucket_fields[] = {
    {SECONDS("first", first, "The time of the first event.")},
    {SECONDS("last", last, "The time of the last event.")},
    {PLAIN("events", events, "Creations and releases.")},
    {PLAIN("min_bytes", min_bytes, "The fewest live bytes after an event.")},
    {PLAIN("max_bytes", max_bytes, "The most live bytes after an event.")},
    {PLAIN("last_bytes", last_bytes, "Live bytes after the last event.")},
    {PLAIN("min_count", min_count, "The fewest live handles after an event.")},
    {PLAIN("max_count", max_count, "The most live handles after an event.")},
    {PLAIN("last_count", last_count, "Live handles after the last event.")},
    {0},
};
static const struct field bucket_item = {.type = FIELD_ROW, MEMBERS(bucket_fields)};
#undef HOLDER

#define HOLDER struct survivor
static const struct field survivor_fields[] = {
    {SECONDS("born", born, "When it was made.")},
    {ADDRESS("handle", handle, "The pointer or handle.")},
    {PLAIN("bytes", bytes, "Its size.")},
    {PLAIN("references", references, "The program's references to it.")},
    {PLAIN("thread", thread, "The id of the thread that made it.")},
    {NULLABLE("device", device, "An index into devices.")},
    {PLAIN("label", label, "What the program called it.")},
    {0},
};
#undef HOLDER

#define HOLDER struct hold
static const struct field hold_fields[] = {
    {PLAIN("holder", holder, "An index into sites."), .required = true},
    {AMOUNT("held", held, "What the holder keeps alive.")},
    {0},
};
#undef HOLDER

#define HOLDER struct retain
static const struct field retain_fields[] = {
    {PLAIN("api", api, "The call that retained.")},
    {PLAIN("handles", handles, "How many live handles it retained.")},
    {FRAMES("The stack of that call.")},
    {TRUNCATED},
    {0},
};
#undef HOLDER

#define HOLDER struct handover
static const struct field handover_fields[] = {
    {PLAIN("next", next, "The site that allocated next: an index into sites."), .required = true},
    {AMOUNT("released", released, "What was released.")},
    {FRAMES("The stack of the release.")},
    {TRUNCATED},
    {0},
};
#undef HOLDER

#define HOLDER struct spread
static const struct field spread_fields[] = {
    {PLAIN("min", min, "The least in any process. One without the site counts as 0.")},
    {PLAIN("median", median, "The median of the processes.")},
    {PLAIN("max", max, "The most in any process.")},
    {0},
};
#undef HOLDER

#define HOLDER struct site_spread
static const struct field site_spread_fields[] = {
    {PLAIN("live_in", live_in, "In how many processes something is live there.")},
    {PLAIN("growing_in", growing_in, "In how many processes it is growing.")},
    {OBJECT("bytes", bytes, spread_fields, "Live bytes.")},
    {OBJECT("count", count, spread_fields, "Live handles.")},
    {RANKS("outliers", outliers, "The ranks that stand out, the farthest first.")},
    {0},
};
#undef HOLDER

#define HOLDER struct lifetime
static const struct field lifetime_fields[] = {
    {PLAIN("count", size.count, "How many blocks the row stands for.")},
    {PLAIN("bytes", size.bytes, "Their size together.")},
    {SECONDS("time", time, "When the first was made.")},
    {PLAIN("born", born, "The work clock then.")},
    {PLAIN("used", used, "The work clock at its last use, or at its birth.")},
    {PLAIN("died", died, "The work clock at its release, or now.")},
    {PLAIN("live", is_live, "It has not been released.")},
    {PLAIN("unseen", is_unseen, "A later use may have been out of sight.")},
    {PLAIN("container", container, "The one in which a search last found it; or 0.")},
    {PLAIN("among_replaced", is_among_replaced, "The site has replaced another that was there.")},
    {PLAIN("run", run, "Blocks that were released in order of birth, or reversed, share one.")},
    {0},
};
static const struct field lifetime_item = {.type = FIELD_ROW, MEMBERS(lifetime_fields)};
#undef HOLDER

#define HOLDER struct lives
static const struct field lives_fields[] = {
    {SECONDS("last", last, "When the site last made a block.")},
    {PLAIN("last_work", last_work, "The work clock then.")},
    {PLAIN("first_work", first_work, "The work clock when it made its first.")},
    {PLAIN("has_replaced", has_replaced, "It had released others before.")},
    {PLAIN("collected_work", collected_work,
           "When gc.collect() last released one of those; or 0.")},
    {PLAIN("counted", is_counted, "A later search found a holder for all that was live.")},
    {PLAIN("longest_replaced", longest_replaced, "The longest life of those, in work.")},
    {PLAIN("longest_reuse", longest_reuse, "The greatest age at which a block had been used.")},
    {PLAIN("woken_count", woken_count, "Blocks that had long been idle, and were used later.")},
    {PLAIN("woken_work", woken_work, "The work clock when the last of those was; or 0.")},
    {PLAIN("local_of", local_of, "The function whose own variables had kept the most blocks.")},
    {PLAIN("local_count", local_count, "How many.")},
    {NAME("unseen_reason", unseen_reason, unseen_names, "Why use was out of sight, where it was."),
     .open = true},
    {PLAIN("threads", threads, "The threads that took it to a new top.")},
    {PLAIN("threads_ended", threads_ended, "How many of any threads ended while those came.")},
    {PLAIN("shared_count", shared_count,
           "Blocks that were exported; or mappings whose memory their exporter has freed.")},
    {PLAIN("peer", peer, "The process at the other end of those; 0 when unknown.")},
    {SECONDS("search_seconds", search_seconds, "How long searches for holders paused its rise.")},
    {SECONDS("search_seconds_before", search_seconds_before,
             "How long they had paused the program by its last top.")},
    {LIST("blocks", items, count, lifetime_item, "What was live then, the oldest first.")},
    {0},
};
#undef HOLDER

static bool has_stored_figures(const void *holder) {
    return ((const struct pile *)holder)->stored.is_present;
}

#define HOLDER struct pile
#define STORED .applies = has_stored_figures
static const struct field pile_fields[] = {
    {AMOUNT("top", top, "The most that was ever live.")},
    {AMOUNT("kept", kept, "What piled up, without temporaries and healthy blocks.")},
    {PLAIN("estimate", is_estimate,
           "Its newest blocks lay among others, and were counted by its pace.")},
    {PLAIN("rounds", rounds, "Readings of the work clock at which it rose.")},
    {PLAIN("calls", calls, "Of the user's line, that made it; 0 when unknown.")},
    {SECONDS("first", first, "When it first rose.")},
    {SECONDS("last", last, "When it last rose.")},
    {PLAIN("first_work", first_work, "The work clock when it first rose.")},
    {PLAIN("last_work", last_work, "The work clock when it last rose.")},
    {PLAIN("used_count", used_count, "Its blocks that were used again.")},
    {AMOUNT("unused", unused, "Those that never were. Of the rest it is unknown.")},
    {AMOUNT("temporaries", stored.temporaries, "In an older report: what came and went."), STORED},
    {PLAIN("teeth", stored.teeth, "In an older report: rises of its floor."), STORED},
    {PLAIN("last_use_work", stored.last_use_work, "In an older report: the last use."), STORED},
    {PLAIN("byte_rises", stored.byte_rises, "In an older report: new tops of its bytes."), STORED},
    {PLAIN("evicted", stored.evicted, "In an older report: blocks that were replaced."), STORED},
    {PLAIN("recycling", stored.is_recycling, "In an older report: it only replaces."), STORED},
    {0},
};
#undef HOLDER

static bool has_bound(const void *holder) {
    return ((const struct holder *)holder)->bound;
}

static bool is_bare_handle(const void *holder) {
    return ((const struct holder *)holder)->is_bare_handle;
}

static bool is_in_array(const void *holder) {
    return ((const struct holder *)holder)->is_in_array;
}

static bool lacks_types(const void *holder) {
    return ((const struct holder *)holder)->lacks_types;
}

static bool has_contents(const void *holder) {
    return ((const struct holder *)holder)->contents;
}

#define HOLDER struct source_line
static const struct field source_line_fields[] = {
    {PLAIN("file", file, "The source file.")},
    {PLAIN("line", line, "Its number.")},
    {PLAIN("source", text, "Its text.")},
    {0},
};
#undef HOLDER

#define HOLDER struct step
static const struct field step_fields[] = {
    {NAME("type", type, step_names, "How it leads on."), .open = true},
    {PLAIN("name", name, "Of the member, key, function or class; or empty.")},
    {0},
};
#undef HOLDER

#define HOLDER struct holder
static const struct field holder_fields[] = {
    {PLAIN("path", path, "From a name in the program to the object, with indices folded.")},
    {PLAIN("local_of", local_of, "The function of which that name is a local; or empty.")},
    {NAME("language", language, language_names, "That of the path.")},
    {NAME("root", root, root_names, "What the path starts at.")},
    {PLAIN("name", name, "The root's name, or that of its class.")},
    {LIST("steps", steps, step_count, OBJECT_OF(step_fields), "The rest of the path.")},
    {PLAIN("lacks_types", lacks_types, "Debug information would have given more steps."),
     .applies = lacks_types},
    {PLAIN("bare_handle", is_bare_handle, "The path ends in a number, and not in its owner."),
     .applies = is_bare_handle},
    {PLAIN("in_array", is_in_array, "The path ends in a library's array."), .applies = is_in_array},
    {NAME("cause", cause, cause_names, "What sort of holder it is.")},
    {NAME("contents", contents, contents_names, "What its container is full of."),
     .applies = has_contents},
    {PLAIN("cycle", cycle, "For garbage, the attribute that closes the cycle.")},
    {PLAIN("count", kept.count, "The blocks that it kept when it was found.")},
    {PLAIN("bytes", kept.bytes, "Their size.")},
    {PLAIN("container", container, "A number that the paths into one container share; or 0.")},
    {PLAIN("bound", bound, "The most items that its container takes."), .applies = has_bound},
    {PLAIN("length", length, "How many it had then."), .applies = has_bound},
    {0},
};
#undef HOLDER

#define HOLDER struct pool_share
static const struct field share_fields[] = {
    {AMOUNT("held", held, "What was live.")},
    {PLAIN("pinned_bytes", pinned_bytes, "The size of the segments that those blocks lay in.")},
    {0},
};
#undef HOLDER

#define HOLDER struct pool_layout
static const struct field layout_fields[] = {
    {PLAIN("in_use_bytes", in_use_bytes, "Of its blocks.")},
    {PLAIN("occupied_bytes", occupied_bytes, "Of the segments that hold a block.")},
    {PLAIN("largest_free_bytes", largest_free_bytes, "The largest free piece of any segment.")},
    {AMOUNT("idle", idle, "The segments that hold no block.")},
    {PLAIN("idle_sizes", idle_sizes, "How many sizes those come in.")},
    {0},
};
#undef HOLDER

#define HOLDER struct pool
static const struct field pool_fields[] = {
    {PLAIN("name", name, "Its library.")},
    {PLAIN("on_host", is_on_host, "It is a pool of pinned host memory.")},
    {PLAIN("seen", is_seen, "Its blocks were seen. Otherwise only its reserve is known.")},
    {AMOUNT("in_use", in_use, "Its live blocks.")},
    {PLAIN("peak_in_use_bytes", peak_in_use_bytes, "The most that those have been.")},
    {PLAIN("reserved_bytes", reserved_bytes, "What it holds of the driver's.")},
    {PLAIN("peak_reserved_bytes", peak_reserved_bytes, "The most that that has been.")},
    {OBJECT("layout", layout, layout_fields, "How its blocks lie in its segments.")},
    {OBJECT("layout_at_failure", layout_at_failure, layout_fields,
            "The same when memory last ran out.")},
    {LIST("in_use_history", in_use_history.buckets, in_use_history.count, bucket_item,
          "As a site's history.")},
    {LIST("reserved_history", reserved_history.buckets, reserved_history.count, bucket_item,
          "As a site's history.")},
    {0},
};
#undef HOLDER

static bool has_pile(const void *site) {
    return ((const struct site *)site)->pile.top.count;
}

static bool has_lives(const void *site) {
    return ((const struct site *)site)->lives.count;
}

static bool is_filled(const void *site) {
    return ((const struct site *)site)->judged.filled.line;
}

static bool has_owner_class(const void *site) {
    const char *name = ((const struct site *)site)->judged.owner_class;
    return name && *name;
}

static bool has_share(const void *site) {
    return ((const struct site *)site)->share.pinned_bytes;
}

static bool has_share_at_failure(const void *site) {
    return ((const struct site *)site)->share_at_failure.held.count;
}

static bool has_spread(const void *site) {
    const struct site_spread *spread = &((const struct site *)site)->judged.spread;
    return spread->live_in || spread->growing_in;
}

#define HOLDER struct site
static const struct field site_fields[] = {
    {PLAIN("api", api, "The call as the user wrote it, where that is known."), .required = true},
    {NAME("kind", kind, kind_names, "What the call makes."), .required = true, .open = true},
    {PLAIN("allocations", allocations, "Handles made in all."), .promised = true},
    {PLAIN("live_count", live.count, "Live handles."), .required = true},
    {PLAIN("live_bytes", live.bytes, "Live bytes."), .required = true},
    {PLAIN("leak", judged.is_leak, "The report calls it a leak.")},
    {AMOUNT("leaked", judged.leaked, "What piled up, or what is unreleased.")},
    {NAME("standing", judged.standing, standing_names,
          "How much it matters. The first two are leaks.")},
    TREND(judged.trend.),
    {NAME("conclusion", judged.trend.conclusion, conclusion_names,
          "What the evidence says of its pile.")},
    {OBJECT("pile", pile, pile_fields, "What it has piled up."), .applies = has_pile},
    {OBJECT("lives", lives, lives_fields, "The facts that the pile was found from."),
     .applies = has_lives},
    {LIST("kept_by", holders, holder_count, OBJECT_OF(holder_fields),
          "What keeps its blocks alive, the largest first.")},
    {PLAIN("held_by_globals", judged.is_held_by_globals,
           "Globals of C or C++ hold all that is live.")},
    {PLAIN("searched_count", searched_count, "The blocks whose holders were looked for then.")},
    {PLAIN("searched_fully", was_searched_fully, "That search looked everywhere.")},
    {PLAIN("held_at_exit", held_at_exit, "The blocks that the search at exit found in variables.")},
    {NULLABLE("pool", pool, "For a pool's blocks: an index into pools.")},
    {NULLABLE("segment_of", segment_of, "For a pool's reserve: an index into pools.")},
    {OBJECT("share", share, share_fields, "Its part in its pool."), .applies = has_share},
    {OBJECT("share_at_failure", share_at_failure, share_fields,
            "The same when memory last ran out."),
     .applies = has_share_at_failure},
    {NULLABLE("goes_with", judged.goes_with,
              "The blocks that each of these comes with: an index into sites.")},
    {PLAIN("pile_group", judged.pile_group,
           "The same for the sites that are one pile; otherwise 0.")},
    {PLAIN("driver_bytes", driver_bytes,
           "What the driver's own figure gained as these were made.")},
    {PLAIN("captured_bytes", captured_bytes,
           "For graphs: what was allocated while they were captured, and stayed.")},
    {PLAIN("source", judged.source, "The text of the line to fix, where that is known.")},
    {OBJECT("filled_at", judged.filled, source_line_fields, "The line that fills its holder."),
     .applies = is_filled},
    {PLAIN("owner_class", judged.owner_class, "The class whose destructor releases these."),
     .applies = has_owner_class},
    {AMOUNT("over_baseline", judged.over_baseline,
            "By how much it exceeds the budget of its suppression.")},
    {PLAIN("suppressed", judged.suppressed, "A suppression matches it."), .promised = true},
    {NAME("owner", judged.owner, owner_names, "Who is to release it.")},
    {NAME("memory", memory, memory_names, "Where it is. Totals count device, host and managed.")},
    {PLAIN("library", judged.library, "The pool, framework or library that made it.")},
    {PLAIN("advice", judged.advice, "What to do about it.")},
    {NAME("category", judged.category, category_names, "What most of its memory is."),
     .open = true},
    {NULLABLE("user_frame", judged.user_frame, "The line to fix: an index into frames.")},
    {NULLABLE("device", device, "Where most of its live bytes are: an index into devices.")},
    {PLAIN("phase", phase, "The phase in which it first allocated.")},
    GPU_API,
    {PLAIN("made_by_runtime", made_by_runtime, "The recorder took it for a GPU runtime's own.")},
    {PLAIN("released", is_released, "The program has released these, and the driver had not yet.")},
    {PLAIN("abandoned", abandoned, "User events that were released before they were completed.")},
    {PLAIN("allocated_bytes", allocated_bytes, "Bytes allocated in all.")},
    {PLAIN("smallest_bytes", smallest_bytes, "The smallest allocation.")},
    {PLAIN("largest_bytes", largest_bytes, "The largest allocation.")},
    {SECONDS("call_seconds", call_seconds, "Time inside the driver, to create and to release.")},
    {PLAIN("bytes_change", judged.bytes_change, "Since the previous report, if there was one.")},
    {PLAIN("count_change", judged.count_change, "Since the previous report, if there was one.")},
    {AMOUNT("at_peak", at_peak, "What was live at the process's peak.")},
    {AMOUNT("reclaimed", reclaimed, "What a reset or a destroyed context ended.")},
    {AMOUNT("kept", kept, "What is live, and kept on purpose.")},
    {AMOUNT("of_ended_threads", of_ended_threads, "What is live, and whose threads have ended.")},
    {OBJECT("spread", judged.spread, site_spread_fields,
            "In a merged report, if it is live or growing."),
     .applies = has_spread},
    {FRAMES("The stack, innermost first, without gpuleak's own frames."), .required = true},
    {TRUNCATED},
    {LIST("history", history.buckets, history.count, bucket_item,
          "What was live over the whole run: a row for each run of the site's own events.")},
    {LIST("recent_history", history.recent, history.recent_count, bucket_item,
          "The end of the history once more, in finer steps.")},
    {LIST("survivors", survivors, survivor_count, OBJECT_OF(survivor_fields),
          "The oldest and the newest live handle, and an even choice of those between.")},
    {LIST("holds", holds, hold_count, OBJECT_OF(hold_fields),
          "Handles that the program has let go of, and that another site's keep alive.")},
    {LIST("retains", retains, retain_count, OBJECT_OF(retain_fields),
          "Calls that retained its live handles.")},
    {LIST("handovers", handovers, handover_count, OBJECT_OF(handover_fields),
          "Large blocks that were released right before the same thread allocated again.")},
    {0},
};
#undef HOLDER

static bool has_site(const void *finding) {
    return ((const struct finding *)finding)->site != NO_SITE;
}

static bool is_failed_release(const void *finding) {
    return ((const struct finding *)finding)->type == FINDING_FAILED_RELEASE;
}

#define HOLDER struct finding
static const struct field finding_fields[] = {
    {NAME("type", type, finding_names, "What was found."), .required = true},
    {NULLABLE("site", site, "An index into sites, where one applies."), .applies = has_site},
    {PLAIN("message", judged.message, "What was found, in words.")},
    {PLAIN("advice", judged.advice, "What to do about it.")},
    {PLAIN("suppressed", judged.suppressed, "A suppression matches it.")},
    {NULLABLE("holder", holder, "The site that holds it: an index into sites.")},
    {PLAIN("api", api, "The call that failed or released.")},
    {NAME("fault", fault, fault_names, "Why a release failed."), .applies = is_failed_release},
    {NULLABLE("pool", pool,
              "The pool that ran out, or whose reserve is meant: an index into pools.")},
    {PLAIN("work_after", work_after, "A failure: the work since it last happened.")},
    {PLAIN("final", was_final,
           "A driver's refusal, after which no pool made a block or failed itself.")},
    {PLAIN("error", error, "The error that the call returned.")},
    {PLAIN("error_name", error_name, "Its name.")},
    {PLAIN("count", count, "The number of calls or handles.")},
    {PLAIN("bytes", bytes, "The bytes concerned.")},
    {SECONDS("seconds", seconds, "Churn: the time spent. A failure: when it first happened.")},
    {FRAMES("The stack of the call that failed or released.")},
    {TRUNCATED},
    {0},
};
#undef HOLDER

#define HOLDER struct device
static const struct field device_fields[] = {
    {PLAIN("name", name, "As the driver gives it.")},
    {PLAIN("ordinal", ordinal, "Its number in its API.")},
    GPU_API,
    {PLAIN("shares_host_memory", shares_host_memory, "It has no memory of its own.")},
    {NULLABLE("total_bytes", total_bytes, "Its size.")},
    {NULLABLE("free_bytes", free_bytes, "What no process uses.")},
    {PLAIN("live_count", live.count, "Live handles on it.")},
    {PLAIN("live_bytes", live.bytes, "Live bytes on it.")},
    {0},
};
#undef HOLDER

#define HOLDER struct thread
static const struct field thread_fields[] = {
    {PLAIN("id", id, "The kernel's thread id.")},
    {PLAIN("name", name, "The thread's name.")},
    {PLAIN("ended", ended, "It has ended.")},
    {PLAIN("live_count", live.count, "Live handles that it made.")},
    {PLAIN("live_bytes", live.bytes, "Live bytes that it allocated.")},
    {0},
};
#undef HOLDER

#define HOLDER struct phase
static const struct field phase_fields[] = {
    {PLAIN("name", name, "What the program called it.")},
    {SECONDS("start", start, "When it began.")},
    {0},
};
#undef HOLDER

#define HOLDER struct sample
static const struct field sample_fields[] = {
    {SECONDS("time", time, "When it was taken.")},
    {SECONDS("cpu_seconds", cpu_seconds, "The program's CPU time so far."), .nullable = true},
    {PLAIN("events", events, "Creations and releases so far, at all sites.")},
    {MAP("bytes", bytes, gauge_names, bytes_item, "The value of each gauge.")},
    {0},
};
#undef HOLDER

#define HOLDER struct trend
static const struct field trend_fields[] = {
    TREND(),
    {0},
};
#undef HOLDER

#define HOLDER struct footprint_part
static const struct field part_fields[] = {
    {PLAIN("name", name, "What takes the memory.")},
    {PLAIN("bytes", bytes, "How much.")},
    {0},
};
#undef HOLDER

#define HOLDER struct footprint
static const struct field footprint_fields[] = {
    {LIST("parts", judged.parts, judged.part_count, OBJECT_OF(part_fields),
          "They add up to the driver's figure, and end with the unexplained.")},
    {MAP("trends", judged.trends, gauge_names, OBJECT_OF(trend_fields),
         "A verdict on each gauge.")},
    {MAP("overheads", overheads, overhead_names, bytes_item,
         "Device bytes that the driver holds beyond what was asked for.")},
    {NULLABLE("rounding_bytes", rounding_bytes, "Of CUDA device blocks, up to whole pages.")},
    {NULLABLE("container_limit_bytes", container_limit_bytes, "The control group's limit.")},
    {NULLABLE("container_used_bytes", container_used_bytes, "What the control group uses.")},
    {NULLABLE("host_total_bytes", host_total_bytes, "The host's memory.")},
    {NULLABLE("host_available_bytes", host_available_bytes, "What the host has left.")},
    {LIST("samples", samples, sample_count, OBJECT_OF(sample_fields), "In order of time.")},
    {0},
};
#undef HOLDER

#define HOLDER struct process
static const struct field process_fields[] = {
    {PLAIN("pid", pid, "As the process saw it."), .promised = true},
    {LIST("command", command, command_count, text_item,
          "The program, and its script or module. With GPULEAK_ARGUMENTS, every argument."),
     .promised = true},
    {PLAIN("host", host, "The host's name."), .promised = true},
    {NULLABLE("rank", rank, "As its launcher gave it."), .promised = true},
    {NULLABLE("rank_count", rank_count, "The number of ranks in the job.")},
    {PLAIN("started", started, "ISO 8601, UTC."), .promised = true},
    {SECONDS("start_time", start_time, "The same, in seconds since 1970.")},
    {NULLABLE("exit_status", exit_status, "The program's own.")},
    {0},
};
#undef HOLDER

#define HOLDER struct totals
static const struct field totals_fields[] = {
    {PLAIN("live_bytes", live_bytes, "Of all owners, suppressed or not."), .required = true},
    {PLAIN("peak_bytes", peak_bytes, "The most that live_bytes has been."), .promised = true},
    {PLAIN("live_count", live_count, "Live handles of all kinds.")},
    {PLAIN("peak_block_bytes", peak_block_bytes, "The most that all pools' blocks have been.")},
    {PLAIN("peak_in_use_bytes", judged.peak_in_use_bytes,
           "The peak, with those blocks in place of the pools' reserves.")},
    {SECONDS("peak_time", peak_time, "When the peak was.")},
    {PLAIN("allocations", allocations, "Handles made in all.")},
    {PLAIN("dropped", dropped, "Handles that the recorder had no room for.")},
    {MAP("by_memory", by_memory, memory_names, OBJECT_OF(amount_fields),
         "What is live, by place.")},
    {MAP("by_owner", judged.by_owner, owner_names, OBJECT_OF(amount_fields),
         "What is live, by owner.")},
    {AMOUNT("suppressed", judged.suppressed,
            "What suppressed sites leak, also if the shutdown freed it.")},
    {0},
};
#undef HOLDER

#define HOLDER struct job
static const struct field job_fields[] = {
    {PLAIN("process_count", process_count, "How many were merged.")},
    {OBJECT("live_bytes", live_bytes, spread_fields, "Their live totals.")},
    {OBJECT("peak_bytes", peak_bytes, spread_fields, "Their peaks, whose sum is in totals.")},
    {RANKS("outliers", outliers, "The ranks whose live total stands out, the farthest first.")},
    {RANKS("missing", missing, "The ranks of which there was no report.")},
    {0},
};
#undef HOLDER

#define HOLDER struct account_item
static const struct field item_fields[] = {
    {NULLABLE("site", site, "The site with the most of it: an index into sites.")},
    {PLAIN("holder", holder, "Its holder's path, or a library's name; or empty.")},
    {PLAIN("bytes", held.bytes, "How much.")},
    {PLAIN("count", held.count, "In how many blocks; 0 for a reserve.")},
    {0},
};
#undef HOLDER

#define HOLDER struct account_part
static const struct field account_part_fields[] = {
    {NAME("category", category, category_names, "What it is."), .open = true},
    {PLAIN("bytes", bytes, "How much. Only what is unexplained can be negative.")},
    {PLAIN("beside", is_beside, "The driver's figure leaves it out, and so does total_bytes.")},
    {LIST("items", items, item_count, OBJECT_OF(item_fields),
          "The 20 largest holders or lines of it.")},
    {0},
};
#undef HOLDER

#define HOLDER struct large_block
static const struct field size_item = {.type = FIELD_UINT64};
static const struct field large_block_fields[] = {
    {PLAIN("site", site, "An index into sites."), .required = true},
    {PLAIN("bytes", bytes, "The size of each.")},
    {PLAIN("count", count, "How many were alike.")},
    {NAME("category", category, category_names, "What they are."), .open = true},
    {PLAIN("holder", holder, "Their holder's path; or empty.")},
    {PLAIN("layer", layer, "The path of the module that made them; or empty.")},
    {PLAIN("type", element_type, "Of a tensor's elements; or empty.")},
    {LIST("shape", shape.items, shape.count, size_item, "Of a tensor.")},
    {PLAIN("in_backward", is_made_in_backward, "The backward pass of its site's line made it.")},
    {0},
};
#undef HOLDER

#define HOLDER struct saving
static const struct field saving_fields[] = {
    {PLAIN("site", site, "An index into sites."), .required = true},
    {PLAIN("holder", holder, "Its holder's path; or empty.")},
    {NAME("category", category, category_names, "What it is."), .open = true},
    {AMOUNT("idle", idle, "What was live without need.")},
    {PLAIN("saved_bytes", saved_bytes, "By how much less would have been in use without it.")},
    {PLAIN("never_used", is_never_used, "No kernel or copy named it after its making.")},
    {PLAIN("used_in_backward", was_used_in_backward,
           "Its last use was in the backward pass of that line.")},
    {LIST("last_use", last_use.frames, last_use.count, frame_item,
          "The stack of its last use, where that is known.")},
    {0},
};
#undef HOLDER

static bool is_of_failure(const void *account) {
    return ((const struct account *)account)->finding >= 0;
}

#define HOLDER struct account
static const struct field account_fields[] = {
    {PLAIN("total_bytes", total_bytes, "The sum of the parts that are not beside it.")},
    {SECONDS("time", time, "When the most was in use, or when that call first failed.")},
    {PLAIN("drivers", is_drivers, "That is the driver's figure, and not only what was asked for.")},
    {PLAIN("estimate", is_estimate, "No reading of that figure fell on the moment.")},
    {LIST("parts", parts, part_count, OBJECT_OF(account_part_fields), "The largest first.")},
    {LIST("largest", largest, largest_count, OBJECT_OF(large_block_fields),
          "The user's largest blocks then.")},
    {PLAIN("never_used_bytes", never_used_bytes, "At least so much was never used.")},
    {PLAIN("past_use_bytes", past_use_bytes, "At least so much was past its last use.")},
    {LIST("savings", savings, saving_count, OBJECT_OF(saving_fields),
          "What could go, the best first. Each figure is for that change alone.")},
    {NULLABLE("finding", finding, "The failure: an index into findings."),
     .applies = is_of_failure},
    {NAME("limit", limit, limit_names, "What refused the memory."), .open = true,
     .applies = is_of_failure},
    {NULLABLE("limit_bytes", limit_bytes, "Its size, or what the other processes had."),
     .applies = is_of_failure},
    {0},
};
#undef HOLDER

static bool has_peak(const void *report) {
    return ((const struct report *)report)->judged.peak.part_count;
}

static bool has_failure(const void *report) {
    return is_of_failure(&((const struct report *)report)->judged.failure);
}

static bool is_merged(const void *report) {
    return ((const struct report *)report)->job.process_count > 0;
}

#define HOLDER struct report
const struct field report_fields[] = {
    {NAME("reason", reason, reason_names, "Why the report was made."), .promised = true},
    {PLAIN("number", number, "The first report of a process is 1.")},
    {SECONDS("time", time, "When it was made. All times are seconds since the program started.")},
    {PLAIN("since_mark", since_mark, "Only what was made since a mark is listed as live.")},
    {PLAIN("knows_holders", knows_holders,
           "A search for holders looked everywhere for all that is live.")},
    {PLAIN("pools_requested", pools_requested, "GPULEAK_POOLS was on.")},
    {PLAIN("work", work, "The work clock.")},
    {PLAIN("search_seconds", search_seconds, "How long searches for holders held the program up.")},
    {PLAIN("min_leak", min_leak, "GPULEAK_MIN_LEAK, in bytes.")},
    {PLAIN("stream_count", stream_count, "Kernels ran on at least this many CUDA streams.")},
    {PLAIN("has_previous", judged.has_previous, "previous_time and the sites' changes are valid.")},
    {SECONDS("previous_time", judged.previous_time, "When the previous report was made.")},
    {OBJECT("process", process, process_fields, "The watched process."), .promised = true},
    {OBJECT("totals", totals, totals_fields, "Views and pool blocks are not counted twice."),
     .required = true},
    {OBJECT("job", job, job_fields, "Only in a report that merges several."), .applies = is_merged},
    {TEXTS("diagnosis", judged.diagnosis, "The sentences that open the report.")},
    {TEXTS("blind_spots", judged.blind_spots,
           "What could not be seen. With any, no report is clean.")},
    {TEXTS("unseen", unseen, "Libraries in whose memory a leak would be out of sight.")},
    {TEXTS("remarks", judged.remarks, "Other things worth knowing.")},
    {TEXTS("unused_suppressions", judged.unused_suppressions, "Rules that matched nothing.")},
    {LIST("sites", sites, site_count, OBJECT_OF(site_fields),
          "One for each stack and kind, also when nothing is live there now. The worst is first."),
     .required = true, .line_each = true},
    {LIST("findings", findings, finding_count, OBJECT_OF(finding_fields),
          "What is wrong, other than what is unreleased."),
     .promised = true, .line_each = true},
    {LIST("pools", pools, pool_count, OBJECT_OF(pool_fields),
          "The frameworks' pools, and the program's own.")},
    {LIST("devices", devices, device_count, OBJECT_OF(device_fields), "The devices in use.")},
    {LIST("threads", threads, thread_count, OBJECT_OF(thread_fields), "Those with live handles.")},
    {LIST("phases", phases, phase_count, OBJECT_OF(phase_fields), "As the program named them.")},
    {OBJECT("peak", judged.peak, account_fields, "What the memory was at its highest."),
     .applies = has_peak},
    {OBJECT("out_of_memory", judged.failure, account_fields, "What it was when it last ran out."),
     .applies = has_failure},
    {OBJECT("footprint", footprint, footprint_fields, "The driver's and the host's figures.")},
    {0},
};
#undef HOLDER

const struct field *field_named(const struct field *members, const char *name) {
    for (const struct field *field = members; field->name; field++) {
        if (strcmp(field->name, name) == 0)
            return field;
    }
    return NULL;
}
