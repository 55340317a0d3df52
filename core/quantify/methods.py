"""The methods by name, as they are asked for."""

import re
from dataclasses import dataclass
from typing import TYPE_CHECKING

from ..errors import InputError

if TYPE_CHECKING:
    from .dfm import Metric
    from .estimator import Quantifier

TITLES = {
    "auto": "Automatic",
    "rffm": "RFFM",
    "kmm": "Gaussian KMM",
    "energy": "Energy",
    "bbse": "BBSE+",
    "pacc": "PACC",
    "fourier-classifier": "FourierClassifier",
    "mean-dfm": "MeanDFM",
    "cc": "Classify and count",
    "average": "Guess the references' average",
}
FINITE = ("rffm", "bbse", "pacc", "fourier-classifier", "mean-dfm")
EXACT = ("kmm", "energy")
_FAMILIES = {name.replace("-", ""): name for name in TITLES} | {"classifyandcount": "cc"}


@dataclass(frozen=True)
class Method:
    """A family, such as ``rffm`` or ``quapy:EMQ``, and its variant."""

    family: str
    metric: "Metric" = "identity"
    soft: bool = False

    @property
    def name(self) -> str:
        return "-".join([self.family, *self._variant])

    @property
    def title(self) -> str:
        family = TITLES.get(self.family) or self.family.replace("quapy:", "QuaPy ")
        return ", ".join([family, *self._variant]).replace(self.metric, f"{self.metric} metric")

    @property
    def _variant(self) -> list[str]:
        return [self.metric] * (self.metric != "identity") + ["soft"] * self.soft

    def estimator(
        self,
        *,
        sigma: float | None = None,
        features: int = 1000,
        seed: int = 0,
        device: str = "auto",
    ) -> "Quantifier":
        """An estimator for pooled events. ``auto`` and ``average`` need samples, and have none."""
        from .classifiers import ClassifyAndCount
        from .dfm import BBSE, PACC, RFFM, FourierClassifier, MeanDFM
        from .kernels import KMM, Energy
        from .quapy_adapter import QuaPy

        soft, metric = self.soft, self.metric
        match self.family:
            case "rffm" | "fourier-classifier":
                kind, sigma = (RFFM, sigma) if self.family == "rffm" else (FourierClassifier, None)
                return kind(
                    soft=soft,
                    metric=metric,
                    sigma=sigma,
                    features=features,
                    seed=seed,
                    device=device,
                )
            case "bbse" | "pacc" | "mean-dfm":
                plain = {"bbse": BBSE, "pacc": PACC, "mean-dfm": MeanDFM}[self.family]
                return plain(soft=soft, metric=metric, seed=seed)
            case "kmm":
                return KMM(soft=soft, sigma=sigma, seed=seed, device=device)
            case "energy":
                return Energy(soft=soft, device=device)
            case "cc":
                return ClassifyAndCount()
        return QuaPy(self.family.removeprefix("quapy:"), seed)


def parse_method(text: str) -> Method:
    """The method that ``rffm``, ``rffm-pooled-soft`` or ``quapy:EMQ`` names, in any letter case."""
    text = text.strip()
    if text.lower().startswith("quapy:"):
        from .quapy_adapter import quapy_class

        return Method(f"quapy:{quapy_class(text[len('quapy:') :].strip()).__name__}")
    words = re.findall(r"[a-z0-9]+", text.lower())
    variant = {"hard", "soft", "pooled", "optimal"}.intersection(words)
    stem = "".join(word for word in words if word not in variant)
    if stem == "mdfm":
        stem, variant = "rffm", variant if "optimal" in variant else variant | {"pooled"}
    family, metrics = _FAMILIES.get(stem), variant - {"hard", "soft"}
    if (
        family is None
        or len(metrics) > (family in FINITE)
        or len(variant - metrics) > (family in FINITE + EXACT)
    ):
        raise InputError(
            "`method`",
            f"{text!r} is not a method",
            f"Use {', '.join(TITLES)} or quapy:NAME. After {', '.join(FINITE)}, -pooled or "
            "-optimal chooses a metric; after those, kmm or energy, -soft allows unknown cells.",
        )
    metric: Metric = "pooled" if "pooled" in metrics else "optimal" if metrics else "identity"
    return Method(family, metric, "soft" in variant)
