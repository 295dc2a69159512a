"""A method with a torch network, and a training loop, of its own."""

from dataclasses import dataclass

from histobench.api import IGNORE, Crops, Device, Geometry, Method, Positive


def new_network(classes):
    from torch import nn

    return nn.Sequential(nn.Conv2d(3, 16, 5, padding=2), nn.ReLU(), nn.Conv2d(16, classes, 5, padding=4, dilation=2))


@dataclass
class TorchLoop(Method):
    lr: Positive = 0.01

    requires = {"torch": "torch"}
    geometry = Geometry(mpp=4.0, margin_px=6)  # the network sees 6 px to each side

    def start(self, setup):
        import torch

        self.device = "cuda" if setup.device != "cpu" and torch.cuda.is_available() else "cpu"
        return Device(self.device, backend="torch")

    def fit(self, train, val, context):
        import torch

        torch.manual_seed(context.seed)
        self.network = new_network(len(context.classes.names)).to(self.device)
        optimiser = torch.optim.AdamW(self.network.parameters(), self.lr)
        crops = Crops(train, context, size_px=48, mpp=self.geometry.mpp)
        for step in range(1, context.steps + 1):
            rgb, labels = crops.batch(step, size=8)
            truth = torch.from_numpy(labels).long().to(self.device)
            loss = torch.nn.functional.cross_entropy(self.logits(rgb), truth, ignore_index=IGNORE)
            optimiser.zero_grad()
            loss.backward()
            optimiser.step()
            context.report(step, loss=loss.item())
        self.threshold = context.best_threshold()

    def logits(self, rgb):
        import torch

        return self.network(torch.from_numpy(rgb).to(self.device).permute(0, 3, 1, 2) / 255 - 0.5)

    def predict(self, block):
        return self.logits(block.rgb[None])[0].softmax(0).permute(1, 2, 0).detach().cpu().numpy()

    def save(self, folder):
        from safetensors.torch import save_file

        save_file(self.network.state_dict(), folder / "weights.safetensors")
        (folder / "threshold.txt").write_text(str(self.threshold))

    def load(self, folder, setup):
        from safetensors.torch import load_file

        self.network = new_network(len(setup.classes.names)).to(self.device)
        self.network.load_state_dict(load_file(folder / "weights.safetensors"))
        self.threshold = float((folder / "threshold.txt").read_text())
