"""MONAI's SegResNet (Myronenko, 2018), the outside rival in the comparison."""

from torch import Tensor, nn

from zoo_core import UsageError
from zoo_core.interfaces import Task
from zoo_plugins.networks import SegResNet
from zoo_plugins.networks.blocks import NORM_MOMENTUM, UNLIKELY, cropped_like, padded

_NORM_GROUPS = 8


class AnySize(nn.Module):
    """A SegResNet that takes inputs of any size, by padding them and cropping its output."""

    def __init__(self, task: Task, options: SegResNet) -> None:
        super().__init__()
        try:
            from monai.networks import nets
        except ImportError:
            raise UsageError('segresnet needs MONAI; in the clone, run: pip install ".[compare]"') from None
        self.multiples = [2 ** (len(options.blocks_down) - 1)] * 3
        norm_options = (
            {"num_groups": _NORM_GROUPS} if options.norm == "group" else {"momentum": NORM_MOMENTUM}
        )
        self.network = nets.SegResNet(
            init_filters=options.init_filters,
            in_channels=task.in_channels,
            out_channels=task.out_channels,
            blocks_down=options.blocks_down,
            blocks_up=(1,) * (len(options.blocks_down) - 1),
            norm=(options.norm, norm_options),
            upsample_mode=options.upsampling,
        )
        nn.init.constant_(self.network.get_parameter("conv_final.2.conv.bias")[1:], UNLIKELY)

    def forward(self, image: Tensor) -> Tensor:
        return cropped_like(self.network(padded(image, self.multiples)), image)
