"""Makes BasicSR 1.4.2 importable: it asks for a module that torchvision has since removed."""

import sys

from torchvision.transforms import functional

sys.modules.setdefault("torchvision.transforms.functional_tensor", functional)
