"""Each kind of CUDA memory is counted exactly, at the line that made it."""

import pytest
from scenarios import MIB, Program

pytestmark = [pytest.mark.quick, pytest.mark.asan, pytest.mark.old_glibc]

PAGE = 2 * MIB
RANGE = ("cuMemAddressReserve", "address-range", 1, 0)


def bytes_by_memory(report):
    parts = report["totals"]["by_memory"]
    return {name: part["bytes"] for name, part in parts.items() if part["bytes"]}


def test_device_memory(cuda):
    report = Program(cuda, "memory").check(
        "device",
        block=("cuMemAlloc", "device", 3, 3000),
        pitched=("cuMemAllocPitch", "device", 1, 1024 * 10),
        managed=("cuMemAllocManaged", "managed", 1, 3000),
    )
    assert bytes_by_memory(report) == {"device": 13240, "managed": 3000}
    assert report["totals"]["live_bytes"] == report["totals"]["peak_bytes"] == 16240


def test_host_memory(cuda):
    report = Program(cuda, "memory").check(
        "host",
        pinned=("cuMemAllocHost", "pinned", 1, 4000),
        mapped=("cuMemHostAlloc", "pinned", 1, 5000),
        registered=("cuMemHostRegister", "registered", 1, 8192),
    )
    assert bytes_by_memory(report) == {"host": 17192}


@pytest.mark.parametrize("flags", [[], ["-DCUDA_API_PER_THREAD_DEFAULT_STREAM"]], ids=len)
def test_stream_ordered_memory(cuda, flags):
    Program(cuda, "memory", *flags).check(
        "stream_ordered",
        pool=("cuMemPoolCreate", "pool", 1, 0),
        ordered=("cuMemAllocAsync", "device", 1, 6000),
        pooled=("cuMemAllocFromPoolAsync", "device", 1, 7000),
    )


def test_either_free_ends_either_kind_of_device_memory(cuda):
    Program(cuda, "memory").check(
        "either_free",
        freed_async=("cuMemAlloc", "device", 1, 100),
        freed_at_once=("cuMemAllocAsync", "device", 1, 200),
    )


def test_arrays_are_sized_from_their_shapes(cuda):
    Program(cuda, "memory").check(
        "arrays",
        row=("cuArrayCreate", "array", 1, 100 * 2 * 2),
        plane=("cuArrayCreate", "array", 1, 64 * 32 * 4 * 4),
        volume=("cuArray3DCreate", "array", 1, 16 * 8 * 4),
        mipmap=("cuMipmappedArrayCreate", "array", 1, 512 + 64 + 8 + 2 + 1),
        layers=("cuMipmappedArrayCreate", "array", 1, (16 * 8 + 8 * 4) * 4 * 4),
    )


def test_a_reused_address_belongs_to_its_new_site(cuda):
    Program(cuda, "memory").check("reused_address", reused=("cuMemAlloc", "device", 1, 400))


def test_null_and_zero_are_neither_blocks_nor_faults(cuda):
    report = Program(cuda, "memory").check_fixed("nothing")
    assert [
        site for site in report["sites"] if site["allocations"] and site["kind"] == "device"
    ] == []


def test_a_pools_reserve_and_raised_kernel_stacks_are_measured(cuda):
    run = Program(cuda, "memory").run("held_by_the_driver")
    overheads = run.report["footprint"]["overheads"]
    assert overheads["pool-reserve"] == 31 * MIB
    assert overheads["kernel-stacks"] == 1024 * int(run.stdout)


def test_virtual_memory_counts_once(cuda):
    report = Program(cuda, "virtual").check(
        "forgotten",
        range=RANGE,
        physical=("cuMemCreate", "virtual", 1, PAGE),
        mapping=("cuMemMap", "mapping", 1, 0),
    )
    assert report["totals"]["live_bytes"] == PAGE
    assert report["findings"] == []


@pytest.mark.parametrize("scenario", ["only_unmapped", "retained_after_release"])
def test_a_reference_keeps_virtual_memory(cuda, scenario):
    Program(cuda, "virtual").check(scenario, physical=("cuMemCreate", "virtual", 1, PAGE))


@pytest.mark.parametrize(("scenario", "pages"), [("only_released", 3), ("partly_unmapped", 1)])
def test_a_mapping_holds_released_virtual_memory(cuda, scenario, pages):
    program = Program(cuda, "virtual")
    report = program.check(
        scenario,
        range=RANGE,
        physical=("cuMemCreate", "virtual", pages, pages * PAGE),
        mapping=("cuMemMap", "mapping", pages, 0),
    )
    [held] = report["findings"]
    assert (held["type"], held["count"], held["bytes"]) == ("held", pages, pages * PAGE)
    assert program.marker(report["sites"][held["site"]]) == "physical"
    assert program.marker(report["sites"][held["holder"]]) == "mapping"


def test_a_second_reference_to_virtual_memory_is_shown(cuda):
    program = Program(cuda, "virtual")
    report = program.check("retained", physical=("cuMemCreate", "virtual", 1, PAGE))
    [retain] = report.site_at(program.source, "physical")["retains"]
    assert (retain["api"], program.marker(retain)) == ("cuMemRetainAllocationHandle", "retain")


def test_a_peers_memory_is_sized_and_summed_apart(cuda):
    report = Program(cuda, "imports").check(
        "from_a_peer",
        own=("cuMemAlloc", "device", 1, 1000),
        shared=("cuIpcOpenMemHandle", "ipc-memory", 1, 4 * MIB),
        shared_event=("cuIpcOpenEventHandle", "event", 1, 0),
    )
    assert bytes_by_memory(report) == {"device": 1000, "imported": 4 * MIB}
    assert report["totals"]["live_bytes"] == 1000


def test_imported_virtual_memory_is_sized_by_its_mapping(cuda):
    program = Program(cuda, "imports")
    report = program.run("virtual_memory").report
    assert report.site_at(program.source, "imported")["live_count"] == 1
    assert bytes_by_memory(report) == {"imported": 4 * MIB}
    program.check_fixed("virtual_memory")


def test_a_view_of_external_memory_adds_no_bytes(cuda):
    report = Program(cuda, "imports").check(
        "external_memory",
        external=("cuImportExternalMemory", "external-memory", 1, 4 * MIB),
        view=("cuExternalMemoryGetMappedBuffer", "mapping", 1, 0),
    )
    assert bytes_by_memory(report) == {"imported": 4 * MIB}


def test_an_imported_pool_pointer_is_sized_and_summed_apart(cuda):
    report = Program(cuda, "imports").check(
        "pool_pointer",
        exporting_pool=("cuMemPoolCreate", "pool", 1, 0),
        exported_block=("cuMemAllocFromPoolAsync", "device", 1, 4 * MIB),
        imported_pool=("cuMemPoolImportFromShareableHandle", "pool", 1, 0),
        imported_block=("cuMemPoolImportPointer", "ipc-memory", 1, 4 * MIB),
    )
    assert bytes_by_memory(report) == {"device": 4 * MIB, "imported": 4 * MIB}


def test_one_unmap_ends_the_mappings_on_both_sides_of_a_gap(cuda):
    Program(cuda, "virtual").check(
        "unmapped_across_gaps",
        range=RANGE,
        physical=("cuMemCreate", "virtual", 1, PAGE),
        mapping=("cuMemMap", "mapping", 1, 0),
    )


def test_an_exported_descriptor_holds_its_memory_until_it_is_closed(cuda):
    report = Program(cuda, "virtual").check(
        "exported",
        shared=("cuMemCreate", "virtual", 2, 2 * PAGE),
        export=("cuMemExportToShareableHandle", "descriptor", 2, 0),
    )
    assert [(each["type"], each["bytes"]) for each in report["findings"]] == [("held", 2 * PAGE)]


def test_a_block_is_of_its_pools_memory(cuda):
    report = Program(cuda, "memory").check(
        "pools_off_the_device",
        from_host_pool=("cuMemAllocFromPoolAsync", "pinned", 1, 1000),
        from_managed_pool=("cuMemAllocFromPoolAsync", "managed", 1, 2000),
    )
    assert bytes_by_memory(report) == {"host": 1000, "managed": 2000}


def test_an_updated_graph_allocates_what_its_new_form_does(cuda):
    Program(cuda, "graphs").check(
        "updated", after_update=("cuMemAllocAsync", "graph-memory", 1, 3000)
    )


def test_what_a_green_context_makes_is_the_primary_contexts(cuda):
    Program(cuda, "objects").check(
        "made_under_a_green_context", outlives_green=("cuMemAlloc", "device", 1, 300)
    )
