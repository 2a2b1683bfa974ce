"""CUDA objects without a size, graphs, and graph memory."""

import pytest
from scenarios import Program

pytestmark = [pytest.mark.quick, pytest.mark.asan, pytest.mark.old_glibc]

IMAGE = ("cuArray3DCreate", "array", 1, 256)

either_default_stream = pytest.mark.parametrize(
    "flags", [[], ["-DCUDA_API_PER_THREAD_DEFAULT_STREAM"]], ids=["legacy", "per-thread"]
)


def test_streams_and_events(cuda):
    Program(cuda, "objects").check(
        "streams",
        stream=("cuStreamCreate", "stream", 1, 0),
        urgent=("cuStreamCreateWithPriority", "stream", 1, 0),
        event=("cuEventCreate", "event", 5, 0),
    )


def test_objects_are_not_hidden_behind_no_bytes(cuda):
    text = Program(cuda, "objects").run("streams").stderr
    assert "5 events" in text
    assert text.index("cuEventCreate") < text.index("cuStreamCreate")


def test_modules_libraries_and_link_states(cuda):
    Program(cuda, "objects").check(
        "code",
        module=("cuModuleLoadData", "module", 1, 0),
        tuned=("cuModuleLoadDataEx", "module", 1, 0),
        library=("cuLibraryLoadData", "library", 1, 0),
        link=("cuLinkCreate", "link-state", 1, 0),
    )


def test_textures_and_surfaces(cuda):
    Program(cuda, "objects").check(
        "textures",
        image=IMAGE,
        texture=("cuTexObjectCreate", "texture", 1, 0),
        surface=("cuSurfObjectCreate", "surface", 1, 0),
    )


def test_textures_of_two_contexts_may_share_a_number(cuda):
    Program(cuda, "objects").check(
        "textures_of_two_contexts",
        image=IMAGE,
        first_texture=("cuTexObjectCreate", "texture", 1, 0),
    )


def test_contexts(cuda):
    Program(cuda, "objects").check("contexts", context=("cuCtxCreate", "context", 1, 0))


def test_green_contexts(cuda):
    Program(cuda, "objects").check(
        "green_contexts",
        green=("cuGreenCtxCreate", "context", 1, 0),
        green_stream=("cuGreenCtxStreamCreate", "stream", 1, 0),
    )


def test_a_green_context_holds_the_primary_context(cuda):
    Program(cuda, "objects").check(
        "last_holder_is_green",
        green=("cuGreenCtxCreate", "context", 1, 0),
        under_green=("cuMemAlloc", "device", 1, 100),
    )


def test_graphics_registrations(cuda):
    if cuda.is_real:
        pytest.skip("a real driver needs real objects: test_opengl_interop.py has OpenGL's")
    Program(cuda, "objects").check(
        "graphics",
        gl_buffer=("cuGraphicsGLRegisterBuffer", "graphics-resource", 1, 0),
        gl_image=("cuGraphicsGLRegisterImage", "graphics-resource", 1, 0),
        egl_image=("cuGraphicsEGLRegisterImage", "graphics-resource", 1, 0),
        mapped=("cuGraphicsMapResources", "mapping", 2, 0),
        consumer=("cuEGLStreamConsumerConnect", "egl-stream", 1, 0),
        producer=("cuEGLStreamProducerConnect", "egl-stream", 1, 0),
        semaphore=("cuImportExternalSemaphore", "semaphore", 1, 0),
    )


@either_default_stream
def test_graphs_and_execs(cuda, flags):
    Program(cuda, "graphs", *flags).check(
        "handles",
        captured=("cuStreamEndCapture", "graph", 1, 0),
        built=("cuGraphCreate", "graph", 1, 0),
        clone=("cuGraphClone", "graph", 1, 0),
        exec=("cuGraphInstantiateWithFlags", "graph-exec", 1, 0),
        tuned=("cuGraphInstantiateWithParams", "graph-exec", 1, 0),
    )


def test_a_graph_that_is_captured_into_counts_once(cuda):
    Program(cuda, "graphs").check("captured_into_a_graph", target=("cuGraphCreate", "graph", 1, 0))


@either_default_stream
def test_graph_memory_is_live_from_each_launch_until_its_free(cuda, flags):
    program = Program(cuda, "graphs", *flags)
    report = program.check("captured_memory", result=("cuMemAllocAsync", "graph-memory", 1, 2000))
    assert report.site_at(program.source, "result")["allocations"] == 3
    assert report["findings"] == []


@pytest.mark.parametrize("scenario", ["never_launched", "spoilt_capture"])
def test_a_graph_that_never_runs_takes_no_memory(cuda, scenario):
    assert Program(cuda, "graphs").check_fixed(scenario)["totals"]["peak_bytes"] == 0


def test_a_block_that_follows_a_freed_one_in_a_graph(cuda):
    Program(cuda, "graphs").check(
        "reused_in_a_graph", second=("cuMemAllocAsync", "graph-memory", 1, 900)
    )


def test_a_launch_that_frees_the_last_ones_memory(cuda):
    report = Program(cuda, "graphs").check(
        "freed_on_launch", relaunched=("cuMemAllocAsync", "graph-memory", 1, 3000)
    )
    assert report["totals"]["peak_bytes"] == 3000


def test_memory_nodes_that_another_graph_frees(cuda):
    Program(cuda, "graphs").check(
        "freed_by_another_graph",
        node=("cuGraphAddMemAllocNode", "graph-memory", 1, 4000),
        any_node=("cuGraphAddNode", "graph-memory", 1, 5000),
    )


@either_default_stream
def test_a_capture_is_not_disturbed(cuda, flags):
    Program(cuda, "graphs", *flags).check(
        "undisturbed_capture", during_capture=("cuEventCreate", "event", 1, 0)
    )


def test_no_query_of_ours_spoils_another_threads_capture(cuda):
    program = Program(cuda, "graphs", STANDIN_CUDA_SLOW_QUERIES=1)
    program.check_fixed("captures_beside_a_busy_thread")
