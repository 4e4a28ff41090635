"""Muon for the convolutions, which learns more from each step than Adam does, and Adam for the rest."""

import torch


class Muon(torch.optim.Optimizer):
    """torch's own works in bfloat16, which takes a quarter of each step on a processor that lacks it."""

    def __init__(self, kernels):
        super().__init__(kernels, {"lr": 0.0})

    @torch.no_grad()
    def step(self):
        [group] = self.param_groups
        for kernel in group["params"]:
            momentum = self.state[kernel].setdefault("momentum", torch.zeros_like(kernel))
            update = kernel.grad.lerp(momentum.lerp_(kernel.grad, 0.05), 0.95).flatten(1)
            update /= update.norm() + 1e-7
            for _ in range(4):  # Newton and Schulz's iteration brings every singular value near to 1
                gram = update @ update.T
                update = 3.4445 * update + (2.0315 * gram @ gram - 4.775 * gram) @ update
            kernel.mul_(1 - 0.05 * group["lr"])
            kernel.sub_(update.view(kernel.shape), alpha=group["lr"] * 0.2 * max(update.shape) ** 0.5)


class Optimiser:
    def __init__(self, network):
        self.network = network
        kernels = [p for p in network.parameters() if p.ndim == 4][:-1]
        rest = [p for p in network.parameters() if all(p is not kernel for kernel in kernels)]
        self.parts = Muon(kernels), torch.optim.Adam(rest, fused=True)

    def step(self, loss, rate):
        self.network.zero_grad()
        loss.backward()
        torch.nn.utils.clip_grad_norm_(self.network.parameters(), 2.0, foreach=True)
        for part in self.parts:
            part.param_groups[0]["lr"] = float(rate)
            part.step()
