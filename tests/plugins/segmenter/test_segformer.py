import pytest
import segmentation_models_pytorch as smp
import torch

from histobench_plugins.segmenter.architectures import SegFormer
from histobench_plugins.segmenter.fusing import fused
from histobench_plugins.segmenter.segformer import EarlyMixingDecoder


@pytest.mark.parametrize("encoder", ["mit_b0", "resnet18"])
def test_the_decoder_has_the_weights_gradients_and_logits_of_the_librarys(encoder):
    torch.manual_seed(0)
    ours = SegFormer(encoder=encoder).network(3).double()
    theirs = smp.Segformer(encoder, encoder_weights=None, classes=3).double()
    for stage in theirs.decoder.mlp_stage:
        torch.nn.init.normal_(stage.linear.bias)
    ours.load_state_dict(theirs.state_dict())
    pixels = torch.randn(2, 3, 64, 96, dtype=torch.double)

    def gradients(network):
        torch.manual_seed(0)
        network(pixels).square().mean().backward()
        return {name: each.grad for name, each in network.named_parameters()}

    assert isinstance(ours.decoder, EarlyMixingDecoder)
    torch.testing.assert_close(gradients(ours), gradients(theirs))
    with torch.no_grad():
        expected = theirs.eval()(pixels)
        torch.testing.assert_close(ours.eval()(pixels), expected)
        torch.testing.assert_close(fused(ours)(pixels), expected)
