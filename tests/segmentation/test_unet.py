import pytest
import torch

from chasefil.exceptions import InputError
from chasefil.segmentation.unet import PAPER_ARCHITECTURE, Architecture, UNet


def test_the_papers_network_has_the_published_number_of_parameters():
    with torch.device("meta"):
        assert sum(parameter.numel() for parameter in UNet(PAPER_ARCHITECTURE).parameters()) == 31_030_593


@pytest.mark.parametrize("shape", [(1, 1), (64, 64), (37, 90)])
@pytest.mark.parametrize("patch", [1, 4])
@pytest.mark.parametrize("lean", [True, False])
def test_every_pixel_of_any_shape_gets_a_logit(shape, patch, lean):
    network = UNet(Architecture(widths=(4, 8, 8), patch=patch, lean=lean)).eval()
    assert network(torch.zeros(3, 2, *shape)).shape == (3, 1, *shape)


def test_folding_removes_the_normalisation_and_keeps_the_answer():
    torch.manual_seed(0)
    network, images = UNet(Architecture(widths=(4, 8))), 3 * torch.randn(2, 2, 32, 32) + 1
    for _ in range(20):
        network(images)
    folded = network.folded()
    assert not any(isinstance(module, torch.nn.BatchNorm2d) for module in folded.modules())
    torch.testing.assert_close(folded(images), network.eval()(images))


@pytest.mark.parametrize(
    "settings", [{"widths": ()}, {"widths": (8,) * 9}, {"patch": 0}, {"patch": 1.5}, {"dropout": 1}]
)
def test_impossible_settings_are_refused(settings):
    with pytest.raises(InputError, match="U-Net"):
        Architecture(**settings)
