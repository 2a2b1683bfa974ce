"""The holders of C and C++, in an optimised program on PoCL."""

import pytest

KEPT = {
    "global_vector": "g_frames[*]",
    "local_vector": "outputs[*]",
    "map_of_shared": "server.sessions_[*].scratch.mem_",
    "singleton": "PlanCache::get()::instance.plans_[*].twiddles.mem_",
    "deque": "tracker.history_[*].pyramid.mem_",
    "lru_list": "lru.entries_[*].tile.mem_",
    "optional": "jobs[*].result.mem_",
    "variant": "jobs[*].payload.mem_",
    "pimpl": "decoder.impl_.references[*][*].mem_",
    "virtual_class": "model.layers_[*].saved_[*].mem_",
    "tree": "scene.children[*].mesh.mem_",
    "observers": "room.members[*].scratch.mem_",
    "closure": "loop.callbacks_[*].session.scratch.mem_",
    "any": "blackboard[*].scratch.mem_",
    "void_pointer": "g_plugin.user_data...",
    "arena": "g_pool.storage...",
    "c_list": "pipe.pending[*].image",
    "c_array": "pipe.slots[*].handle",
    "c_intrusive": "g_requests[*]...",
    "svm_interior": "views[*].data",
    "thread_local_": "t_workspaces[*].mem_",
    "worker": "server.sessions_[*].scratch.mem_",
    "clhpp": "solver.snapshots[*]",
    "umat": "stabilizer.keyframes[*]",
    "shared_void": "backlog[*].storage",
    "static_member": "Registry<int>::by_size[*]",
    "virtual_base": "streams[*].owned_[*]",
    "pmr": "table[*].scratch.mem_",
    "c_hash": "g_table.buckets[*].image",
    "c_flexible": "g_ring.items[*]",
    "c_mmap": "g_mapped[*]",
    "tagged": "ids[*]",
}
NEWEST_ONLY = {"overwritten": "filter.output_", "leaked_owner": "g_current.scratch.mem_"}
LOST = ["forgotten", "erased", "cleared", "extra_retain", "lost_svm", "dangling"]
LOST += ["freed_owner", "recycled", "recycled_bytes", "popped"]


def holders_of(gpuleak, shape):
    flags = ["-O2", "-std=c++17", "-I/usr/include/opencv4", "-lopencv_core", "-lOpenCL", "-pthread"]
    run = gpuleak.run(gpuleak.compile("shapes.cpp", *flags), shape, OPENCV_OPENCL_DEVICE=":CPU:0")
    assert run.status == 0
    piles = [site for site in run.report["sites"] if site.get("searched_count", 0) >= 7]
    assert piles, run.stderr
    return {(h["path"], h["cause"]) for site in piles for h in site.get("kept_by", [])}


@pytest.mark.parametrize("shape", KEPT)
def test_kept(gpuleak, shape):
    assert holders_of(gpuleak, shape) == {(KEPT[shape], "container")}


@pytest.mark.parametrize("shape", ["consumer_asleep", "consumer_busy"])
def test_a_local_of_another_thread_is_found_if_that_waits_and_nothing_else_is_blamed(
    gpuleak, shape
):
    found = holders_of(gpuleak, shape)
    assert found == {("received[*]", "container")} or (shape == "consumer_busy" and not found)


@pytest.mark.parametrize("shape", NEWEST_ONLY)
def test_overwritten(gpuleak, shape):
    assert holders_of(gpuleak, shape) == {(NEWEST_ONLY[shape], "overwritten")}


@pytest.mark.parametrize("shape", LOST)
def test_lost(gpuleak, shape):
    assert holders_of(gpuleak, shape) == set()


def test_an_array_whose_count_was_reset_is_named_since_it_still_has_them(gpuleak):
    assert holders_of(gpuleak, "c_count_reset") == {
        ("c_count_reset()::batch.items[*]", "container")
    }
