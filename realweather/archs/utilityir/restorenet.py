"""The paper's body (Fig. 2), as the authors released it: the encoder, then RestoreNet's three stages."""

from typing import cast

from torch import Tensor, nn
from torch.nn import functional as F

from realweather.archs import initialisation as start
from realweather.archs.layers import zeroed
from realweather.archs.utilityir.adain import AdaIN, GlobalAffine, LocalGlobalAdaIN
from realweather.archs.utilityir.attention import CrossAttention
from realweather.archs.utilityir.encoder import Degradation, DegradationEncoder
from realweather.archs.utilityir.norms import SampleNorm
from realweather.archs.view import Share


def mirror_conv(inputs: int, outputs: int, size: int) -> nn.Conv2d:
    return nn.Conv2d(inputs, outputs, size, padding=size // 2, padding_mode="reflect")


def stem_convs(width: int) -> list[nn.Conv2d]:
    """From the image to 4 × `width` channels at quarter size; the encoder and the restorer both start so."""
    return [
        mirror_conv(3, width, 5),
        mirror_conv(width, width, 5),
        nn.Conv2d(width, 2 * width, 4, stride=2, padding=1),
        nn.Conv2d(2 * width, 4 * width, 4, stride=2, padding=1),
    ]


class NormalisedBlock(nn.Module):
    """A residual block whose two norms are given whatever follows the features."""

    def __init__(self, channels: int, first_norm: nn.Module, second_norm: nn.Module) -> None:
        super().__init__()
        self.conv1, self.norm1 = mirror_conv(channels, channels, 3), first_norm
        self.conv2, self.norm2 = mirror_conv(channels, channels, 3), second_norm

    def forward(self, features: Tensor, *condition: Tensor | Share) -> Tensor:
        hidden = F.gelu(self.norm1(self.conv1(features), *condition))
        return features + self.norm2(self.conv2(hidden), *condition)


class Reconstruction(nn.Module):
    """From features at quarter size to the correction of the image."""

    def __init__(self, width: int, blocks: int) -> None:
        super().__init__()
        channels = 4 * width
        self.blocks = nn.ModuleList(
            NormalisedBlock(channels, SampleNorm(channels), SampleNorm(channels)) for _ in range(blocks)
        )
        self.to_image = nn.Sequential(
            nn.ConvTranspose2d(channels, 2 * width, 5, stride=2, padding=2, output_padding=1),
            nn.GELU(),
            nn.ConvTranspose2d(2 * width, width, 5, stride=2, padding=2, output_padding=1),
            nn.GELU(),
            mirror_conv(width, width // 2, 5),
            zeroed(mirror_conv(width // 2, 3, 5)),
            nn.Tanh(),
        )

    def forward(self, features: Tensor, share: Share) -> Tensor:
        for block in self.blocks:
            features = block(features, share)
        return self.to_image(features)


class RestoreNet(nn.Module):
    minimum_side = 8  # Mirror padding needs two cells at quarter size.

    def __init__(
        self, *, width: int, residual_blocks: int, reconstruction_blocks: int, heads: int, mlp_width: int
    ) -> None:
        super().__init__()
        channels, condition = 4 * width, 2 * width
        encoder_stem = nn.Sequential(*(layer for conv in stem_convs(width) for layer in (conv, nn.GELU())))
        self.encoder = DegradationEncoder(encoder_stem, channels=channels, depth=4, outputs=condition, score_gain=50)
        convs = stem_convs(width)
        self.stem = nn.ModuleList(convs)
        self.stem_norms = nn.ModuleList(AdaIN(conv.out_channels, condition, mlp_width) for conv in convs)
        self.blocks = nn.ModuleList(
            NormalisedBlock(channels, *(LocalGlobalAdaIN(channels, condition, mlp_width) for _ in range(2)))
            for _ in range(residual_blocks)
        )
        self.attention = CrossAttention(channels, condition, heads)
        self.reconstruction = Reconstruction(width, reconstruction_blocks)

        # It starts as a shallow network at full size: the blocks and the attention add next to nothing.
        start.start_centred(cast(nn.Conv2d, encoder_stem[0]))
        for layer in (*convs, *self.reconstruction.to_image):
            if isinstance(layer, nn.Conv2d | nn.ConvTranspose2d) and layer.stride == (2, 2):
                start.start_as_pixel_shuffle(layer)
        for module in self.modules():
            if isinstance(module, GlobalAffine):
                module.let_severity_through()
        for block in self.blocks:
            start.scale(block.get_submodule("norm2.global_affine.scale.4").parameters(), 0)
        start.scale((block.get_parameter("norm2.scale") for block in self.reconstruction.blocks), 0)
        start.scale(self.attention.project_out.parameters(), start.FAINT)

    def forward(self, images: Tensor, severity: Tensor | None, share: Share) -> tuple[Tensor, Degradation]:
        """The correction to add to the images (Eq. 3), and the weather found in them (Eq. 1)."""
        found = self.encoder(images, share)
        severity = found.severity if severity is None else severity
        features = images
        for conv, norm in zip(self.stem, self.stem_norms, strict=True):
            features = F.gelu(norm(conv(features), severity, share))
        for block in self.blocks:
            features = block(features, found.type_map, severity, share)
        return self.reconstruction(self.attention(features, found.type_map, share), share), found

    def repeated_units(self) -> list[nn.Module]:
        return [*self.blocks, *self.reconstruction.blocks]
