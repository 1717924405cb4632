"""One learner for every mixer and partition."""

from modfact.training.config import BUDGET_SETTINGS, TrainConfig
from modfact.training.folder import claim_folder
from modfact.training.plan import Plan, make_plan
from modfact.training.policy import Policy, load_policy
from modfact.training.run import Run, train, train_plan, train_seeds
from modfact.training.trainer import Evaluation, TrainingFailed

__all__ = [
    "BUDGET_SETTINGS",
    "Evaluation",
    "Plan",
    "Policy",
    "Run",
    "TrainConfig",
    "TrainingFailed",
    "claim_folder",
    "load_policy",
    "make_plan",
    "train",
    "train_plan",
    "train_seeds",
]
