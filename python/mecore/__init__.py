"""Micro-expression and facial expression recognition in video.

Names are imported on first use, so that a descriptor alone needs nothing but NumPy.
"""

from importlib import import_module
from typing import Any

__version__ = "0.1.0"

_MODULES = {
    "video.clip": ["Clip"],
    "video.reading": ["read_clip"],
    "video.faces": ["crop_face"],
    "video.pictures": ["median_filter", "resize"],
    "video.timing": ["tim"],
    "video.magnification": ["Magnifier", "magnify"],
    "video.steadying": ["estimate_apex", "steady"],
    "descriptors.elcbp": ["elcbp"],
    "descriptors.lbp": ["lbp_sip", "lbp_top"],
    "descriptors.ildnp": ["ildnp", "ildnp_phog"],
    "descriptors.gradients": ["higo_top", "hog_top", "phog_wee"],
    "descriptors.gabor": ["gabor"],
    "descriptors.flow": ["bi_woof", "region_flow"],
    "learning.estimators": ["JointSparseSelector", "MultiKernelSVC", "SE3DPCANet"],
    "datasets.dataset": ["Dataset"],
    "datasets.loading": ["load_dataset"],
    "datasets.demo": ["demo_dataset"],
    "recognition.methods": ["METHODS"],
    "recognition.cache": ["clear_cache"],
    "recognition.recognizer": ["Recognizer", "load_model"],
    "recognition.export": ["extract"],
    "recognition.events": ["Event"],
    "recognition.spotting": ["spot"],
    "evaluation.evaluate": ["evaluate", "evaluate_all"],
    "evaluation.result": ["Result"],
    "evaluation.statistics": ["compare"],
    "evaluation.spotting": ["score_spotting"],
    "evaluation.report": ["write_report"],
}
_HOMES = {name: module for module, names in _MODULES.items() for name in names}

__all__ = sorted(_HOMES)


def __getattr__(name: str) -> Any:
    if name == "figures":
        return import_module("mecore.evaluation.figures")
    if name not in _HOMES:
        raise AttributeError(f"module 'mecore' has no attribute {name!r}")
    globals()[name] = getattr(import_module(f"mecore.{_HOMES[name]}"), name)
    return globals()[name]


def __dir__() -> list[str]:
    return [*__all__, "figures"]
