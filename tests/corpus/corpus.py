"""The programs of the corpus, and what the right answer to each is.

A program is a function called leak_... or healthy_... in a file called pocl_... or gpu_.... A leak
marks the lines that make what it loses with its own name. The rules were developed on those in
`known`. The others were written without sight of the rules.
"""

import re
import sys
from dataclasses import dataclass
from pathlib import Path

from commands import FAILED, gate
from harness import lines_of

# What the evidence cannot tell, and how the report opens.
MISSED = {
    "leak_closed_previews_stay_subscribed": "Growing",  # its only work is to fill new blocks
    "leak_epoch_metric_never_reset": "Growing",  # it is read in every epoch
    "leak_wait_list_never_trimmed": "Growing",  # every launch waits for them all
    "leak_previews_stay_subscribed": "Growing",  # its only work is to fill new blocks
    "leak_wait_list_only_grows": "Growing",  # every launch waits for them all
    "leak_torchmetrics_state_never_reset": "Growing",  # it is read in every epoch
    "healthy_cupy_dark_frames_per_exposure": "Leak",  # a cache whose old entries are never hit
    "healthy_halving_search_drops_losers": "Leak",  # most of its models are never used again
    "healthy_instant_replay_last_seconds": "Leak",  # its window doubles, and only just fills
    "healthy_cleanup_deferred_during_burst": "Leak",  # Numba's releases are put off to the end
    "healthy_option_batches_with_deferred_frees": "Leak",  # the same
    "leak_ergas_called_per_tile": "Leak at gpu_models.py:141",  # the metric's copy is made there
    "leak_captioner_trims_text_but_not_cache": "Growing",  # each block replaces a smaller one
    "leak_cupy_waterfall_cut_on_wrong_axis": "Growing",  # the same
    "leak_cupy_memory_pool_for_each_scan": "The reserve",  # its pools count as one
    "leak_contrastive_queue_trim_not_assigned": "Growing",  # each block replaces a smaller one
    "leak_saliency_hooks_close_over_masks": "Growing",  # every pass reads them all
    "leak_wrapper_stacked_on_forward_per_request": "Growing",  # the same
    "leak_overlap_keeps_whole_signal": "Growing",  # each block replaces a smaller one
    "leak_self_loops_added_again": "Growing",  # the same
    "leak_keyword_spotter_never_trims_audio": "Growing",  # the same
    "leak_seismometer_buffer_never_consumed": "Growing",  # the same
    "leak_segmentation_precision_metric_never_reset": "Growing",  # it is read in every epoch
    "leak_tide_wait_list": "Growing",  # every launch waits for them all
    "leak_client_cycle": "Leak: a cycle of shared_ptr",  # GCC gives the call the line of its struct
    "leak_planner_base_lacks_virtual_destructor": "Leak at pocl_systems.cpp:211",  # the same
    "leak_ergas_metric_hoards_shown_batches": "Leak at gpu_models.py:142",  # the metric's copy
    "leak_luma_view": "Leak at pocl_systems.cpp:107",  # the JSON has the view's frames before it
    "leak_xray_heatmap_hooks": "Growing",  # every pass replaces them all
    "leak_depth_rank_metric": "Growing",  # the metric replaces them all with copies in each step
    "leak_parking_lost_tracks": "Growing",  # it is under 4 MiB
    "leak_formula_bar_program_table": "Growing",  # it is under 64 handles
    "leak_annealer_wait_list_never_reset": "Growing",  # every launch waits for them all
    "leak_epoch_similarity_metric_never_reset": "Growing",  # it is read in every epoch
    "healthy_depot_cameras_join_one_by_one": "Leak",  # its last window has only just filled
    "leak_granular_pool_bins": "Growing",  # its only work is to fill new blocks
    "leak_telescope_reorder_gap": "Growing",  # the same, once its reader is stuck
    "leak_pothole_segmenter_live_precision": "Growing",  # it is read for every report
    "leak_gearbox_vibration_autoencoder": "Growing",  # it is read in every epoch
    "leak_snowplough_spray_dead_particles": "Growing",  # each block replaces a smaller one
    "leak_turnstile_tracks_lost_at_edge": "Growing",  # it is under 4 MiB
    "leak_tagger_precision_metric_not_reset": "Growing",  # it is read in every epoch
    "leak_camera_session_finalizer_holds_self": "Growing",  # its first blocks were in use for long
}

FOLDER = Path(__file__).resolve().parent / "programs"


@dataclass(frozen=True)
class Program:
    source: Path
    name: str

    def __str__(self):
        return f"{self.source.parent.name}-{self.name}"

    @property
    def leaks(self):
        return self.name.startswith("leak_")

    def command(self, gpuleak):
        if self.source.suffix == ".py":
            return [sys.executable, self.source, self.name]
        flags = ["-arch=native"] if self.source.suffix == ".cu" else ["-lOpenCL", "-pthread"]
        return [gpuleak.compile(self.source, *flags), self.name]

    def run(self, gpuleak, **variables):
        return gate(
            gpuleak,
            "--",
            *self.command(gpuleak),
            PYTHONPATH=FOLDER,
            PYTHONDONTWRITEBYTECODE=1,
            OPENCV_OPENCL_DEVICE=":CPU:",
            XLA_PYTHON_CLIENT_MEM_FRACTION=".03",
            **variables,
        )

    def check(self, run):
        """The gate agrees, and the first leak is the marked one."""
        fails = MISSED[self.name].startswith("Leak") if self.name in MISSED else self.leaks
        assert run.status == (FAILED if fails else 0), run.stderr
        self.check_report(run.report)

    def check_report(self, report):
        said = report["diagnosis"]
        if self.name in MISSED:
            assert said[0].startswith(MISSED[self.name]), said
            return
        assert said[0].startswith("Leak") == self.leaks, said
        assert any(site["leak"] for site in report["sites"]) == self.leaks, said
        if self.leaks:
            marked = report.sites_through(self.source, lines_of(self.source, self.name))
            assert report["sites"][0] in marked, said


def programs(device):
    return [
        Program(source, name)
        for source in sorted(FOLDER.glob(f"*/{device}_*"))
        for name in re.findall(
            r"^(?:def|(?:static )?void) ((?:leak|healthy)_\w+)", source.read_text(), re.MULTILINE
        )
    ]
