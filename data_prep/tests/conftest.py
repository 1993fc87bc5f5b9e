import torch

torch.set_num_threads(1)  # as in the renderer's workers
