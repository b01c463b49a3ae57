"""MONAI's SegResNet (Myronenko, 2018), the outside rival in the comparison."""

from torch import Tensor, nn

from zoo_core import UsageError
from zoo_core.interfaces import Task
from zoo_plugins.networks import SegResNet
from zoo_plugins.networks.blocks import UNLIKELY, cropped_like, padded


class AnySize(nn.Module):
    def __init__(self, task: Task, options: SegResNet) -> None:
        super().__init__()
        try:
            from monai.networks import nets
        except ImportError:
            raise UsageError('segresnet needs MONAI; in the clone, run: pip install ".[compare]"') from None
        self.multiples = [2 ** (len(options.blocks_down) - 1)] * 3
        self.network = nets.SegResNet(
            init_filters=options.init_filters,
            in_channels=task.in_channels,
            out_channels=task.out_channels,
            blocks_down=options.blocks_down,
            blocks_up=(1,) * (len(options.blocks_down) - 1),
            norm=("group", {"num_groups": 8}) if options.norm == "group" else ("batch", {"momentum": 0.03}),
            upsample_mode=options.upsampling,
        )
        nn.init.constant_(self.network.get_parameter("conv_final.2.conv.bias")[1:], UNLIKELY)

    def forward(self, image: Tensor) -> Tensor:
        return cropped_like(self.network(padded(image, self.multiples)), image)
