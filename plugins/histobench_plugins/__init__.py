"""The built-in methods, augmentations and metrics. They use `histobench.api`, as any other plugin does."""

import os

os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")  # else a download tells the hub a session's id and our versions
