"""What a criterion or a method can do."""

from dataclasses import dataclass
from typing import Literal

ANY_TARGET = None
"""The `Tags.tasks` of a method that asks the target only for its responses, loss and score."""


@dataclass(frozen=True)
class Tags:
    """Declared capabilities. Code asks these, and never a criterion's class or name.

    Attributes
    ----------
    tasks : tuple of str, or None
        The kinds of target that it takes, or `ANY_TARGET`.
    needs_target : bool
        Whether it cannot do without one.
    takes_weights : bool
        Whether row weights have a meaning for it.
    covariates : {"refuses", "forces", "adjusts"}
        What it does with `adjust_for`. ``"forces"``: they join every subset, unseen by the user.
        ``"adjusts"``: it reads `Table.covariates` itself.
    keeps_copies : bool
        Whether an exact copy of a column is a candidate too, instead of being set aside.
    trains_models : bool
        Whether it trains a model, or runs other code of the user's, which cannot be stopped.
    fills_cluster : bool
        Whether one fit has enough tasks for all the workers of a cluster.
    sizing : {"free", "grows", "fixed", "saturates"}
        How scores compare across sizes: they do; more columns always win; they do not; or the
        smallest subset that ties with the full set wins.
    default_search : str or None
        The search for a user who names none. None for a method that takes no search.
    scores_subsets : bool
        Whether it has a `J` that is worth searching, and not just a sum of the columns' scores.
    scores_columns : bool
        Whether its objective is a `Ranking`, which gives each column a score.
    retrains : bool
        Whether its objective is a `Retraining`, whose column scores come from a trained model.
    has_p_values : bool
        Whether it tests each column.
    monotone : bool
        Whether adding a column never lowers the score.
    quadratic : bool
        Whether its objective has a `quadratic_form`, unless that is too large to hold.
    cross_validated : bool
        Whether the score is a mean over folds, and so optimistic once it has chosen the columns.
    uses_learners : bool
        Whether it trains tamiz's own learners, which then also judge it, by the target's score.
    """

    tasks: tuple[str, ...] | None = ("classification", "regression")
    takes_weights: bool = True
    covariates: Literal["refuses", "forces", "adjusts"] = "refuses"
    keeps_copies: bool = False
    trains_models: bool = False
    fills_cluster: bool = False
    sizing: Literal["free", "grows", "fixed", "saturates"] = "free"
    default_search: str | None = None
    scores_subsets: bool = False
    scores_columns: bool = False
    retrains: bool = False
    has_p_values: bool = False
    monotone: bool = False
    quadratic: bool = False
    cross_validated: bool = False
    uses_learners: bool = False
    needs_target: bool = True

    def takes(self, task: str) -> bool:
        return self.tasks is None or task in self.tasks


SUBSETS = Tags(scores_subsets=True, default_search="sfs")
"""Those of a criterion that scores subsets, and promises nothing more."""

RANKING = Tags(scores_columns=True, has_p_values=True, keeps_copies=True, default_search="rank")
"""Those of a filter that scores and tests each column."""
