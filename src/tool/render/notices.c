/* The sentence for each notice of shared/notices.h. */
#include "tool/render/explain.h"

#include <inttypes.h>

static const char *say_blind_spot(struct report *report, struct notice notice) {
    const char *subject = notice.subject;
    switch (notice.type) {
    case BLIND_DEEPLY_BOUND:
        return report_format(
            report,
            "%s was loaded with RTLD_DEEPBIND, and could reach the GPU before its calls were led "
            "through gpuleak: not all that it makes and releases was seen",
            subject);
    case BLIND_OTHER_NAMESPACE:
        return report_format(report,
                             "%s was loaded with dlmopen, where LD_PRELOAD does not reach: what it "
                             "makes and releases was not seen",
                             subject);
    case BLIND_LOADED_LATE:
        return "libgpuleak.so was loaded after the program had started, so GPU calls go round it: "
               "use LD_PRELOAD or `gpuleak run`";
    case BLIND_NO_CALL_SEEN:
        return report_format(report, "%s is in use, but no %s call passed through gpuleak", subject,
                             subject);
    case BLIND_API_NOT_BUILT:
        return report_format(report, "%s is in use, but this gpuleak was built without %s", subject,
                             subject);
    case BLIND_TOO_MANY_COPIES:
        return report_format(
            report, "%s has too many implementations in this process; calls to one were not seen",
            subject);
    case BLIND_NEWER_CALL:
        return report_format(report,
                             "the form of %s in CUDA %" PRIu64 ".%" PRIu64
                             " is newer than this build of gpuleak, and its calls were not seen",
                             subject, notice.number / 1000, notice.number % 1000 / 10);
    case BLIND_LOOKED_UP:
        return report_format(
            report, "a plugin looked %s up with RTLD_NEXT, so its calls of that were not seen",
            subject);
    case BLIND_GRAPH_UNREAD:
        return "there was no memory to look into a graph, so its allocations were not seen";
    case BLIND_LEDGER_CUT:
        return report_format(report,
                             "The ledger is truncated or damaged: its last %" PRIu64
                             " bytes could not be read.",
                             notice.number);
    case BLIND_LEDGER_DAMAGED:
        return "The ledger is damaged, perhaps by a stray write of the program's: what made no "
               "sense is left out.";
    default:
        return subject;
    }
}

static const char *say_remark(struct report *report, struct notice notice) {
    const char *subject = notice.subject;
    switch (notice.type) {
    case REMARK_VIDEO_BUFFERS:
        return report_format(report,
                             "%s is loaded. Its camera and video buffers do not pass through CUDA, "
                             "and are not seen.",
                             subject);
    case REMARK_POOL_NOT_HOOKED:
        return report_format(report,
                             "gpuleak does not know this version of %s, or of Python, and left its "
                             "%spool untouched. If that is used, what it only caches looks like "
                             "memory in use.",
                             subject, notice.number ? "pinned " : "");
    case REMARK_BOUND_LATE:
        return report_format(report,
                             "%s was loaded with RTLD_DEEPBIND. Its calls were seen, but for any "
                             "that its constructors made.",
                             subject);
    case REMARK_NO_JVMTI:
        return "Stacks have no Java frames: this JVM doesn't offer JVMTI.";
    case REMARK_UNKNOWN_PYTHON:
        return report_format(report,
                             "Stacks have no Python frames: this is %s, and gpuleak reads the "
                             "standard builds of 3.8 to 3.%" PRIu64 ".",
                             subject, notice.number);
    case REMARK_PHASES_CUT:
        return report_format(report, "only the first %" PRIu64 " phases were recorded",
                             notice.number);
    case REMARK_STACKS_FOLDED:
        return report_format(report,
                             "After the first %" PRIu64
                             " call stacks, new ones lost their repeated frames, and perhaps their "
                             "outer ones, and may share a site.",
                             notice.number);
    case REMARK_WALK_CUT:
        return "A search for holders was stopped, so as not to hold the program up, and some may "
               "be missing. For Python and Java, a snapshot searches for longer.";
    case REMARK_MODULE_CHANGED:
        return report_format(report,
                             "%s cannot be read, or has changed since the program loaded it, so "
                             "its frames may have no names.",
                             subject);
    case REMARK_UNKNOWN_KIND:
        return "Kinds that this version of gpuleak does not know are shown as handles.";
    case REMARK_RULE_SHARED:
        return report_format(
            report,
            "%s:%" PRIu64 " covers one call site, and more now leak through the same functions. It "
            "went to the nearest in size and line; the new leak may be any of them.",
            subject, notice.number);
    default:
        return subject;
    }
}

void explain_notices(struct report *report) {
    struct report_judgement *judged = &report->judged;
    judged->blind_spots = judged->remarks = (struct text_list){0};
    for (size_t i = 0; i < report->notice_count; i++) {
        struct notice notice = report->notices[i];
        if (notice_is_blind_spot(notice.type))
            report_add_text(report, &judged->blind_spots, say_blind_spot(report, notice));
        else
            report_add_text(report, &judged->remarks, say_remark(report, notice));
    }
}
