/* A thread's journal, in which short-lived handles cancel out.
 *
 * When a thread makes and releases a small handle at the same busy site twice running, it gets a
 * journal: one record, and a count of pairs in its ledger entry. Further such pairs then touch
 * nothing that threads share, and quick ones read no clock. The record is in the ledger like any
 * other, so what is live stays exact after a kill. Closing the journal moves both into the common
 * accounts.
 *
 * An open journal has room set aside under the peak for its largest handle, so whatever the
 * journals hold cannot make a new peak. A creation that needs that room closes them first. */
#pragma once

#include "preload/record/recorder.h"

struct journal {
    struct lock lock;        /* taken after the recorder's, if both are */
    _Atomic ledger_ref site; /* 0 while it is closed */
    _Atomic uint64_t handle; /* that is live in it; or 0 */

    /* Of the thread's last creation and pair that went the usual way. */
    ledger_ref made, paired_site;
    uint64_t beside;
    uint16_t device;

    struct ledger_record *record;
    struct ledger_pairs *pairs;
    uint64_t serial, least_bytes, most_bytes;
    uint64_t room; /* set aside under the peak */
    uint64_t timed_creates, create_ns, timed_releases, release_ns;
};

/* Without the recorder's lock. Each returns whether the journal has taken the event. */
bool journal_create(struct call *call, const struct creation *creation, ledger_ref site);
bool journal_release(struct call *call, struct key key);

/* The rest are under the recorder's lock. */

/* For each creation and release that goes the usual way, after it. */
void journal_note_creation(struct thread_state *thread, const struct creation *creation,
                           ledger_ref record);
void journal_note_release(struct thread_state *thread, ledger_ref record);

void journal_close(struct journal *journal);

/* For before so many more bytes are live. */
void journals_make_room(uint64_t bytes);
uint64_t journals_room(void); /* that is set aside */

/* Closes any journal in which this handle is live, and returns whether there was one. */
bool journals_give_up(uint64_t handle);

void journals_close(void);
void journals_forget(void);
