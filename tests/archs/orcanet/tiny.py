import torch

from realweather.archs.orcanet import ORCANet

TINY = {
    "width": 8,
    "channels": 16,
    "encoder_blocks": (1,),
    "decoder_blocks": (1,),
    "depth": "light",
    "beta_widths": (8,),
    "overview_size": (24, 40),
    "flow": "lucas_kanade",
    "prompt_channels": 4,
    "prompt_size": 4,
    "key_interval": 3,
}


def tiny_orcanet(**options):
    """Layers that start at zero are shaken, so that every path shows in the output."""
    torch.manual_seed(0)
    network = ORCANet(**TINY | options)
    for parameter in network.parameters():
        if not parameter.any():
            torch.nn.init.normal_(parameter, std=0.05)
    return network
