#include "tool/load/identify.h"
#include "tool/load/reader_parts.h"

#include "shared/pile.h"

#include <string.h>
#include <time.h>

void reading_doubt(struct reading *reading, ledger_ref ref) {
    reading->damaged += ref != 0 && ref < reading->copy->size;
}

uint64_t reading_figure(struct reading *reading, uint64_t figure) {
    if (figure <= LEDGER_LARGEST_FIGURE)
        return figure;
    reading->damaged++;
    return 0;
}

const char *reading_string(struct reading *reading, ledger_ref ref) {
    int index = ledger_index_of(reading->copy, ref, LEDGER_STRING);
    if (index < 0) {
        reading_doubt(reading, ref);
        return "";
    }
    if (!reading->strings[index]) {
        const struct ledger_string *string = ledger_nth(reading->copy, LEDGER_STRING, index);
        reading->strings[index] =
            report_text(reading->report, string->text, LEDGER_ITEM_COUNT(string, text));
    }
    return reading->strings[index];
}

int reading_site(struct reading *reading, ledger_ref ref) {
    int index = ledger_index_of(reading->copy, ref, LEDGER_SITE);
    if (index >= 0)
        return reading->site_indexes[index];
    reading_doubt(reading, ref);
    return NO_SITE;
}

static void read_command(struct reading *reading) {
    struct process *process = &reading->report->process;
    ledger_ref ref = reading->copy->header->command;
    const struct ledger_string *string = ledger_entry_at(reading->copy, ref, LEDGER_STRING);
    const char *words = reading_string(reading, ref);
    size_t size = string ? LEDGER_ITEM_COUNT(string, text) : 0;
    for (size_t at = 0; at < size; at += strlen(words + at) + 1) {
        process->command = report_grow(reading->report, process->command, process->command_count,
                                       sizeof *process->command);
        process->command[process->command_count++] = words + at;
    }
}

static void read_process(struct reading *reading) {
    const struct ledger_header *header = reading->copy->header;
    struct report *report = reading->report;
    struct process *process = &report->process;
    process->pid = header->pid > 0 ? header->pid : 0;
    process->host = report_text(report, header->host, strnlen(header->host, sizeof header->host));
    process->rank = header->rank >= 0 ? header->rank : -1;
    process->rank_count = header->rank_count > 0 ? header->rank_count : -1;
    if (header->exit_ns || header->has_quit)
        process->exit_status = header->exit_status & 0xff;
    read_command(reading);

    process->start_time = seconds_of(header->started_ns);
    time_t started = (time_t)(header->started_ns / 1000000000);
    struct tm parts;
    char text[32];
    if (gmtime_r(&started, &parts))
        process->started = report_text(report, text, strftime(text, sizeof text, "%FT%TZ", &parts));
}

static void read_devices(struct reading *reading) {
    const struct ledger_header *header = reading->copy->header;
    struct report *report = reading->report;
    if (header->device_count > LEDGER_MAX_DEVICES) {
        reading->damaged++;
        return;
    }
    for (size_t i = 0; i < header->device_count; i++) {
        const struct ledger_device *device = &header->devices[i];
        uint64_t total = reading_figure(reading, device->total_bytes);
        report->devices = report_grow(report, report->devices, i, sizeof *report->devices);
        report->devices[report->device_count++] = (struct device){
            .name = report_text(report, device->name, strnlen(device->name, sizeof device->name)),
            .ordinal = device->ordinal,
            .gpu_api = device->gpu_api % API_COUNT,
            .shares_host_memory = device->shares_host_memory,
            .total_bytes = total ? (int64_t)total : UNKNOWN_BYTES,
            .free_bytes = UNKNOWN_BYTES,
        };
    }
    int64_t overheads[OVERHEAD_COUNT];
    ledger_overheads(header, overheads);
    for (int i = 0; i < OVERHEAD_COUNT; i++)
        if ((header->overheads_measured >> i & 1) && overheads[i] >= 0)
            report->footprint.overheads[i] =
                (int64_t)reading_figure(reading, (uint64_t)overheads[i]);
}

static void read_phases(struct reading *reading) {
    struct report *report = reading->report;
    double latest = 0;
    for (size_t i = 0; i < reading->copy->entries[LEDGER_PHASE].count; i++) {
        const struct ledger_phase *phase = ledger_nth(reading->copy, LEDGER_PHASE, i);
        if (seconds_of(phase->start_ns) > latest)
            latest = seconds_of(phase->start_ns);
        report->phases = report_grow(report, report->phases, i, sizeof *report->phases);
        report->phases[report->phase_count++] =
            (struct phase){.name = reading_string(reading, phase->name), .start = latest};
    }
}

/* Entries are in the order of their making, so this needs no clock. */
static const char *phase_before(const struct reading *reading, ledger_ref ref, size_t *begun) {
    const struct ledger_refs *phases = &reading->copy->entries[LEDGER_PHASE];
    while (*begun < phases->count && phases->items[*begun] < ref)
        ++*begun;
    return *begun ? reading->report->phases[*begun - 1].name : "";
}

/* Only some calls are timed, and the others are taken to be like them. */
static double seconds_in_calls(uint64_t calls, uint64_t timed_calls, uint64_t timed_ns) {
    if (calls <= timed_calls)
        return seconds_of(timed_ns);
    return timed_calls ? seconds_of(timed_ns) * (double)calls / (double)timed_calls : 0;
}

static void read_site(struct reading *reading, const struct ledger_site *entry, struct site *site) {
    site->api = reading_string(reading, entry->key.api);
    site->kind = entry->key.kind;
    site->memory = entry->key.memory;
    site->stack = reading_stack(reading, entry->key.trace);
    site->gpu_api = entry->key.gpu_api;
    site->is_released = entry->key.flags & SITE_RELEASED;
    site->abandoned = entry->abandoned;
    site->searched_count = entry->searched_count;
    site->pool = reading_pool(reading, entry->total);
    site->segment_of = reading_pool(reading, entry->segment_of);
    site->driver_bytes = entry->driver_bytes > 0
                             ? (int64_t)reading_figure(reading, (uint64_t)entry->driver_bytes)
                             : 0;
    site->captured_bytes = reading_figure(reading, entry->captured_bytes);
    site->is_pooled_by_driver = entry->key.flags & SITE_POOLED_BY_DRIVER;
    site->made_in_backward = entry->lives.passes & MADE_IN_BACKWARD;
    site->ended_in_backward = entry->lives.passes & ENDED_IN_BACKWARD;
    site->ended_elsewhere = entry->lives.passes & ENDED_ELSEWHERE;
    site->longest_life = reading_figure(reading, entry->lives.longest_life);
    site->made_by_runtime = entry->key.flags & SITE_RUNTIME;
    site->allocations = reading_figure(reading, entry->allocations);
    site->allocated_bytes = entry->allocated_bytes;
    site->largest_bytes = reading_figure(reading, entry->largest_bytes);
    site->smallest_bytes =
        entry->smallest_bytes < site->largest_bytes ? entry->smallest_bytes : site->largest_bytes;
    site->reclaimed =
        (struct amount){entry->reclaimed_bytes, reading_figure(reading, entry->reclaimed_count)};

    const struct ledger_history *past =
        ledger_entry_at(reading->copy, entry->history, LEDGER_HISTORY);
    if (!past)
        reading_doubt(reading, entry->history);
    site->history = ledger_read_history(reading->report, entry, past);

    const struct ledger_header *header = reading->copy->header;
    bool has_changed_since_peak = entry->peak_epoch == ledger_peak_epoch_of(header, entry);
    site->at_peak = (struct amount){
        reading_figure(reading, has_changed_since_peak ? entry->bytes_at_peak : entry->live_bytes),
        reading_figure(reading, has_changed_since_peak ? entry->count_at_peak : entry->live_count),
    };

    uint64_t not_released = entry->live_count + site->reclaimed.count;
    uint64_t releases = site->allocations > not_released ? site->allocations - not_released : 0;
    site->call_seconds =
        seconds_in_calls(site->allocations, entry->timed_creates, entry->create_ns) +
        seconds_in_calls(releases, entry->timed_releases, entry->release_ns);
}

static void read_sites(struct reading *reading) {
    const struct ledger_refs *refs = &reading->copy->entries[LEDGER_SITE];
    reading->site_indexes = report_alloc(reading->scratch, refs->count, sizeof(int));
    size_t phases_begun = 0;
    for (size_t i = 0; i < refs->count; i++) {
        const struct ledger_site *entry = ledger_nth(reading->copy, LEDGER_SITE, i);
        bool is_damaged = entry->key.kind >= KIND_COUNT || entry->key.memory >= MEMORY_COUNT ||
                          entry->key.gpu_api >= API_COUNT;
        reading->damaged += is_damaged;
        if (is_damaged || entry->key.flags & SITE_POOL_TOTAL) {
            reading->site_indexes[i] = NO_SITE;
            continue;
        }
        reading->site_indexes[i] = (int)reading->report->site_count;
        struct site *site = report_add_site(reading->report);
        site->phase = phase_before(reading, refs->items[i], &phases_begun);
        read_site(reading, entry, site);
    }
}

static void add_threads_pairs(struct reading *reading) {
    for (size_t i = 0; i < reading->copy->entries[LEDGER_THREAD].count; i++) {
        const struct ledger_thread *thread = ledger_nth(reading->copy, LEDGER_THREAD, i);
        uint64_t count = reading_figure(reading, thread->pairs.count);
        int index = count ? reading_site(reading, thread->pairs.site) : NO_SITE;
        if (index == NO_SITE)
            continue;
        struct site *site = &reading->report->sites[index];
        site->allocations += count;
        site->allocated_bytes += thread->pairs.bytes;
        reading->report->work += ledger_release_is_work(site->kind) ? count : 0;
    }
}

static void raise_to(uint64_t *figure, uint64_t least) {
    if (*figure < least)
        *figure = least;
}

static void move_on_to(double *time, double least) {
    if (*time < least)
        *time = least;
}

/* The counters can be behind the records: by an event after a kill, or by more in a live copy. */
static void reconcile(struct report *report) {
    uint64_t live_bytes = 0;
    for (size_t i = 0; i < report->site_count; i++) {
        struct site *site = &report->sites[i];
        raise_to(&site->allocations, site->live.count);
        raise_to(&site->allocated_bytes, site->live.bytes);
        if (memory_is_counted(site->memory))
            live_bytes += site->live.bytes;
        if (site->history.count)
            move_on_to(&report->time, site->history.buckets[site->history.count - 1].last);
        if (site->survivor_count)
            move_on_to(&report->time, site->survivors[site->survivor_count - 1].born);
    }
    if (report->totals.peak_bytes < live_bytes) {
        report->totals.peak_bytes = live_bytes;
        report->totals.peak_time = report->time;
        for (size_t i = 0; i < report->site_count; i++)
            if (report->sites[i].pool == NO_POOL)
                report->sites[i].at_peak = report->sites[i].live;
    }
    move_on_to(&report->time, report->totals.peak_time);
}

static void admit_damage(const struct reading *reading) {
    struct report *report = reading->report;
    if (reading->copy->lost_bytes)
        report_add_notice(report, BLIND_LEDGER_CUT, "", reading->copy->lost_bytes);
    if (reading->damaged)
        report_add_notice(report, BLIND_LEDGER_DAMAGED, "", 0);
}

struct report *ledger_read(const struct ledger_copy *copy, struct symbols *symbols,
                           struct read_options options) {
    struct report *report = report_new();
    struct reading reading = {
        .copy = copy, .symbols = symbols, .report = report, .scratch = report_new()};
    reading.strings =
        report_alloc(reading.scratch, copy->entries[LEDGER_STRING].count, sizeof(char *));
    report->since_mark = options.since_serial != 0;
    report->knows_holders = (report->since_mark || copy->header->has_quit) &&
                            copy->header->control.walked_since_serial ==
                                (report->since_mark ? options.since_serial : 1);
    report->mine = options.mine ? options.mine : reading_string(&reading, copy->header->mine);
    report->walk_time = seconds_of(copy->header->control.walked_ns);
    report->search_seconds = seconds_of(copy->header->control.searching_ns);
    report->sysroot = symbols_sysroot(symbols);
    report->time = seconds_of(copy->header->last_event_ns);
    report->totals.peak_bytes = reading_figure(&reading, copy->header->peak_bytes);
    report->totals.peak_time = seconds_of(copy->header->peak_ns);
    report->totals.dropped = copy->header->dropped;
    report->totals.peak_block_bytes = reading_figure(&reading, copy->header->block_peak_bytes);
    report->work = reading_figure(&reading, work_clock(copy->header));
    report->min_leak = reading_figure(&reading, copy->header->min_leak);
    report->stream_count = (unsigned)__builtin_popcountll(copy->header->stream_bits);

    reading_begin_stacks(&reading);
    read_process(&reading);
    read_devices(&reading);
    read_phases(&reading);
    read_pools(&reading);
    read_sites(&reading);
    add_threads_pairs(&reading);
    read_holders(&reading);
    read_records(&reading, options.since_serial);
    read_notes(&reading);
    if (!report->since_mark)
        read_peak_facts(&reading);
    reading_end_stacks(&reading);
    reconcile(report);
    admit_damage(&reading);
    report_free(reading.scratch);
    identify_sites(report);
    list_unseen(report);
    return report;
}
