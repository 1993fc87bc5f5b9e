"""torchvision's loader, with a worker for each core."""

import os
from pathlib import Path

import torch

from benchmarks.peers.pretrained import import_torchvision
from benchmarks.worker import Entrant


def read(folder: Path, size: int) -> Entrant:
    import_torchvision()
    from torchvision import datasets, transforms

    resize = transforms.Resize(size, transforms.InterpolationMode.LANCZOS)

    def work() -> torch.Tensor:
        images = datasets.ImageFolder(
            folder, transforms.Compose([resize, transforms.PILToTensor()])
        )
        loader = torch.utils.data.DataLoader(images, 100, num_workers=os.cpu_count())
        return torch.cat([x for x, _ in loader])

    return Entrant(work, lambda x: {"images": x[::37].permute(0, 2, 3, 1).numpy()})
