"""The arguments and the optimization loop that all networks share."""

import argparse
import time
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path

import torch
from torch import Tensor, nn

REPORT_SECONDS = 300
VALIDATION_BATCH_COUNT = 5


def build_parser(description: str, minutes: float, learning_rate: float = 2e-3) -> argparse.ArgumentParser:
    torch.manual_seed(0)
    torch.set_flush_denormal(True)
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--checkpoint", type=Path, required=True, help="file to write")
    parser.add_argument("--initial", type=Path, help="checkpoint to start from")
    parser.add_argument("--minutes", type=float, default=minutes)
    parser.add_argument("--learning-rate", type=float, default=learning_rate)
    return parser


class Muon(torch.optim.Optimizer):
    """Orthogonalized momentum (Jordan et al. 2024), in float32: PyTorch's own uses bfloat16, which is slow on CPUs."""

    def __init__(self, matrices: list[Tensor]) -> None:
        super().__init__([{"params": matrices}], {"lr": 0.0})

    @torch.no_grad()
    def step(self) -> None:
        (group,) = self.param_groups
        for matrix in group["params"]:
            momentum = self.state[matrix].setdefault("momentum", torch.zeros_like(matrix))
            update = matrix.grad.lerp(momentum.lerp_(matrix.grad, 0.05), 0.95)
            is_tall = update.shape[0] > update.shape[1]
            update = (update.T if is_tall else update) / (update.norm() + 1e-7)
            for _ in range(5):  # Newton-Schulz iteration
                gram = update @ update.T
                update = 3.4445 * update + (2.0315 * gram @ gram - 4.775 * gram) @ update
            matrix.mul_(1 - 0.06 * group["lr"])
            matrix.add_(update.T if is_tall else update, alpha=-0.12 * group["lr"] * max(matrix.shape) ** 0.5)


def train_network(
    network: nn.Module, compute_losses: Callable[[float, bool], dict[str, Tensor]], arguments: argparse.Namespace
) -> None:
    """Minimize `compute_losses(progress, is_validation)["loss"]`. The learning rate follows the elapsed time."""
    if arguments.initial:
        network.load_state_dict(torch.load(arguments.initial))
    parameters = list(network.parameters())
    matrices = [parameter for parameter in parameters if parameter.ndim == 2 and min(parameter.shape) >= 64]
    others = [parameter for parameter in parameters if not any(parameter is matrix for matrix in matrices)]
    optimizers = [torch.optim.AdamW(others, betas=(0.9, 0.98), fused=True), *([Muon(matrices)] if matrices else [])]
    start, step, report_count, progress = time.monotonic(), 0, 0, 0.0
    history: dict[str, list[Tensor]] = defaultdict(list)
    while progress < 1:
        step += 1
        losses = compute_losses(progress, False)
        network.zero_grad()
        losses["loss"].backward()
        if nn.utils.clip_grad_norm_(parameters, 1.0).isfinite():
            for optimizer in optimizers:
                optimizer.param_groups[0]["lr"] = arguments.learning_rate * min(step / 30, 1, (1 - progress) / 0.7)
                optimizer.step()
        _append_losses(history, losses)
        elapsed = time.monotonic() - start
        progress = elapsed / (60 * arguments.minutes)
        if elapsed > (report_count + 1) * REPORT_SECONDS or progress >= 1:
            report_count += 1
            print(f"{elapsed:.0f} s, step {step}: {_format_losses(history)}")
            with torch.no_grad(), torch.random.fork_rng():
                torch.manual_seed(1)
                for _ in range(VALIDATION_BATCH_COUNT):
                    _append_losses(history, compute_losses(progress, True))
            print(f"  validation: {_format_losses(history)}", flush=True)
            torch.save(network.state_dict(), arguments.checkpoint)


def _append_losses(history: dict[str, list[Tensor]], losses: dict[str, Tensor]) -> None:
    for name, value in losses.items():
        history[name].append(value.detach())


def _format_losses(history: dict[str, list[Tensor]]) -> str:
    """Format the means, and clear `history`."""
    return ", ".join(f"{name} {torch.stack(history.pop(name)).mean():.2f}" for name in sorted(history))
