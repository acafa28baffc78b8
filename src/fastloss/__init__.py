"""How wrong is this set of weights on my data, as one number?"""

from . import plots, reference
from .analysis.audit import Audit, audit
from .analysis.best import Best, best
from .analysis.compare import compare
from .analysis.comparison import Comparison
from .analysis.evaluate import evaluate
from .analysis.explain import Explanation, explain
from .analysis.fit import fit
from .analysis.fitted import Fit
from .analysis.grid import grid
from .analysis.objective import Objective, objective
from .analysis.predict import predict, residuals
from .analysis.slope import Slope, slope
from .analysis.sweep import Sweep, sweep
from .data.dataset import Dataset
from .data.stream import Stream
from .data.weights import Weights
from .reading import Between, read, stream

__version__ = "0.1.0"

__all__ = [
    "Audit",
    "Best",
    "Between",
    "Comparison",
    "Dataset",
    "Explanation",
    "Fit",
    "Objective",
    "Slope",
    "Stream",
    "Sweep",
    "Weights",
    "audit",
    "best",
    "compare",
    "evaluate",
    "explain",
    "fit",
    "grid",
    "objective",
    "plots",
    "predict",
    "read",
    "reference",
    "residuals",
    "slope",
    "stream",
    "sweep",
]
