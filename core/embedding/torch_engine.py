"""Sums of features, the bandwidth sweep, nearest landmarks and exact kernels in torch."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import torch

from ..arrays import Floats, Ints
from . import strata as binning
from .exact_kernel import LEAST_EXPONENT
from .strata import COUNT_BIT, FRACTION_BITS, ONE_EVENT, STEPS, Strata, split
from .torch_device import Device

# Fewer events are embedded directly: a histogram takes a dozen launches on the device.
_FEWEST_TO_BIN = 128


@dataclass(frozen=True)
class _Piece:
    """Some events of a stratum. If they are to be binned: their centre, and the bins each side."""

    stratum: int
    centre: Floats | None = None
    used: int = 0


class TorchEngine:
    """Works through the events in pieces whose events × directions matrix fits the device."""

    name = "torch"

    def __init__(self, device: Device) -> None:
        self.device = device
        self.on_gpu = device.on_gpu
        self.description = f"{device.description} with {self.name}"

    def sums(self, strata: Strata, directions: Floats, sigmas: Floats) -> Floats:
        """Σφ of each stratum at each bandwidth: strata × sigmas × D."""
        return self.device.run(lambda: self._sums(strata, directions, sigmas))

    def nearest(self, events: Floats, landmarks: Floats) -> Ints:
        """The index of each event's nearest landmark."""
        return self.device.run(lambda: self._nearest(events, landmarks))

    def kernel_sums(
        self, events: Floats, others: Floats, weights: Floats, sigma: float | None
    ) -> Floats:
        """For each event, Σ weight × k(event, other): a Gaussian, or −‖x − y‖ without a σ."""
        centre, scale, tensor = others.mean(axis=0), sigma or 1.0, self.device.tensor

        def work() -> Floats:
            rows, columns = (tensor((part - centre) / scale) for part in (events, others))
            sums = self._kernel_sums(rows, columns, tensor(weights), gaussian=sigma is not None)
            return sums.cpu().numpy().astype(np.float64)

        return self.device.run(work)

    def _kernel_sums(
        self, rows: torch.Tensor, columns: torch.Tensor, weights: torch.Tensor, *, gaussian: bool
    ) -> torch.Tensor:
        norms, sums = (columns * columns).sum(dim=1), []
        for block in rows.split(max(1, self.device.elements // len(columns))):
            squares = torch.addmm(norms, block, columns.T, alpha=-2)
            squares.add_((block * block).sum(dim=1, keepdim=True)).clamp_(min=0)
            if gaussian:
                sums.append(squares.mul_(-0.5).clamp_(min=LEAST_EXPONENT).exp_() @ weights)
            else:
                sums.append(-(squares.sqrt_() @ weights))
        return torch.cat(sums)

    def _direct_rows(self, frequencies: int) -> int:
        """How many events `_sincos_sums` may be given at once."""
        return max(1, self.device.elements // frequencies)

    def _sincos_sums(self, block: torch.Tensor, frequencies: torch.Tensor) -> torch.Tensor:
        """Σcos and Σsin of the events' phases: 2 × frequencies."""
        phases = block @ frequencies.T
        return torch.stack([phases.cos().sum(dim=0), phases.sin_().sum(dim=0)])

    def _sums(self, strata: Strata, directions: Floats, sigmas: Floats) -> Floats:
        device, half = self.device, len(directions)
        omegas = directions / sigmas[:, None, None]
        frequencies = device.tensor(omegas.reshape(len(sigmas) * half, -1))
        sweep = _Sweep(device, directions, sigmas) if len(sigmas) > binning.DIRECT_PASSES else None
        sums = np.zeros((len(strata), len(sigmas), 2, half))
        # The sums of only as many strata stay on the device as the budget allows.
        held: dict[int, torch.Tensor] = {}

        def download() -> None:
            if held:
                sums[list(held)] += torch.stack(list(held.values())).cpu().numpy()
                held.clear()

        for piece, block in device.upload(self._blocks(strata, sweep, len(frequencies))):
            if sweep and piece.centre is not None:
                sincos = sweep.sincos_sums(block, piece.centre, piece.used)
            else:
                sincos = self._sincos_sums(block, frequencies).reshape(2, -1, half).transpose(0, 1)
            held[piece.stratum] = held.get(piece.stratum, 0) + device.float64(sincos)
            if len(held) * 4 * sincos.numel() > device.elements:
                download()
        download()
        sums /= math.sqrt(half)
        return sums.reshape(len(strata), len(sigmas), 2 * half)

    def _blocks(
        self, strata: Strata, sweep: "_Sweep | None", frequencies: int
    ) -> Iterator[tuple[_Piece, Floats]]:
        direct_rows = self._direct_rows(frequencies)
        for stratum, rows in strata.pieces(sweep.rows if sweep else direct_rows):
            if sweep and len(rows) >= _FEWEST_TO_BIN:
                block = strata.events.take(rows, axis=0)
                centre, near = binning.to_steps(block, sweep.width, sweep.radius)
                rows, block = rows[~near], block if near.all() else block[near]
                if len(block):
                    yield _Piece(stratum, centre, sweep.bins_used(block)), block
            if len(rows):
                for part in split(rows, direct_rows):
                    yield _Piece(stratum), strata.events.take(part, axis=0)

    def _nearest(self, events: Floats, landmarks: Floats) -> Ints:
        # ‖l‖² − 2x·l loses digits with the distance from the origin, so that goes in the middle.
        centre = binning.robust_centre(landmarks).astype(np.result_type(landmarks, np.float32))
        marks = self.device.tensor(landmarks - centre)
        norms = (marks * marks).sum(dim=1)
        size = max(1, self.device.elements // len(landmarks))
        blocks = (
            (start, (events[start : start + size] - centre).astype(np.float32, copy=False))
            for start in range(0, len(events), size)
        )
        found = marks.new_empty(len(events), dtype=torch.int64)
        for start, block in self.device.upload(blocks):
            found[start : start + size] = torch.addmm(norms, block, marks.T, alpha=-2).argmin(dim=1)
        return found.cpu().numpy()


class _Sweep:
    """Histograms of the projections in integers, which add up the same in any order."""

    def __init__(self, device: Device, directions: Floats, sigmas: Floats) -> None:
        self.width = binning.bin_width(sigmas)
        self._longest = float(np.linalg.norm(directions, axis=1).max())
        # A position and a bin each take several times the room of a float32 phase.
        share = max(1, device.elements // len(directions))
        self.rows = min(max(share // 2, 1), binning.MOST_EVENTS)
        self.radius = min(binning.safe_radius(directions), 2 * share / self._longest)
        self._device = device
        self._projection = device.tensor(directions)
        self._omegas = device.float64(torch.from_numpy(directions / sigmas[:, None, None]))
        self._table = device.tensor(binning.fourier_table(tuple(sigmas)))

    def bins_used(self, block: Floats) -> int:
        """A bound on the bins each side of the centre, found without waiting for the device."""
        furthest = math.sqrt(np.einsum("ij,ij->i", block, block).max())
        return int(furthest * self._longest / STEPS) + 4

    def sincos_sums(self, block: torch.Tensor, centre: Floats, used: int) -> torch.Tensor:
        """Σcos and Σsin (sigmas × 2 × directions) of events given in steps from ``centre``."""
        positions = (self._projection @ block.T).round_().long()
        bins = positions.new_zeros((len(positions), 2 * used))
        numbers = (positions >> FRACTION_BITS).add_(used)
        bins.scatter_add_(1, numbers, positions.bitwise_and_(STEPS - 1).add_(ONE_EVENT))
        moved = -(bins & (ONE_EVENT - 1)).diff(dim=1)
        weights = (bins[:, 1:] >> COUNT_BIT).float() + moved.float() / STEPS
        right, left = weights[:, used - 1 :], weights[:, :used].flip(1)
        left[:, 0] = 0
        even = self._device.float64(self._table[0, :, :used] @ (right + left).T)
        odd = self._device.float64(self._table[1, :, :used] @ (right - left).T)
        # Turn the transform from the centre back to the origin.
        phases = self._omegas @ self._device.float64(torch.from_numpy(centre))
        cos, sin = phases.cos(), phases.sin()
        return torch.stack([even * cos - odd * sin, even * sin + odd * cos], dim=1)
