"""Times Tilewright and its peers in one run. `python -m bench --help` lists the options."""

import os

os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # ONNX Runtime would report its use.
