"""The tests against ONNX, ONNX Runtime and PyTorch. They have an environment of their own.

GRADWEAVE_BUILD       the build folder (default: build/release)
GRADWEAVE_ALL_MODELS  1 tries a model of every family, and not only the quick sample
"""

import logging
import os

os.environ.update(GRADWEAVE_OFFLINE="1", HF_HUB_OFFLINE="1")
logging.disable(logging.WARNING)
