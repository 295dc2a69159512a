import pytest
import segmentation_models_pytorch as smp
import torch

from histobench_plugins.segmenter.architectures import SegFormer


@pytest.mark.parametrize("encoder", ["mit_b0", "resnet18"])
def test_the_decoder_has_the_weights_logits_and_gradients_of_the_librarys(encoder):
    ours = SegFormer(encoder=encoder).network(3).double()
    theirs = smp.Segformer(encoder, encoder_weights=None, classes=3).double()
    ours.load_state_dict(theirs.state_dict())
    pixels = torch.randn(2, 3, 64, 96, dtype=torch.double)

    def logits_and_gradients(network):
        torch.manual_seed(0)
        logits = network(pixels)
        logits.square().mean().backward()
        return {"logits": logits} | {name: each.grad for name, each in network.named_parameters()}

    torch.testing.assert_close(logits_and_gradients(ours), logits_and_gradients(theirs))
