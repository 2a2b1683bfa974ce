"""Usage: run_cells.py CELL... Runs them in the kernel gpuleak, and prints their outputs as JSON."""

import json
import sys

from jupyter_client.manager import start_new_kernel


def collect(message):
    content = message["content"]
    shown = content.get("data") or {"text/plain": content.get("text") or content.get("evalue", "")}
    for mime_type, text in shown.items():
        outputs[-1][mime_type] = outputs[-1].get(mime_type, "") + text


outputs = []
manager, client = start_new_kernel(kernel_name="gpuleak")
try:
    for cell in sys.argv[1:]:
        outputs.append({})
        client.execute_interactive(cell, output_hook=collect, timeout=100)
finally:
    client.stop_channels()
    manager.shutdown_kernel()
print(json.dumps(outputs))
