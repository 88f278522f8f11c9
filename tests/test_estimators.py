import pytest
from sklearn.utils import estimator_checks

from paratope import (
    AiNet,
    AIRSClassifier,
    ClonalgRecognizer,
    CSAIMClassifier,
    Isis,
    LogDetector,
    NegativeSelection,
    RaIsis,
    RECSAClassifier,
    SequenceDetector,
    SeriesDetector,
    SessionDetector,
    TableDetector,
    VDetector,
)


def expected_failures(estimator):
    if isinstance(estimator, NegativeSelection | VDetector):
        reason = "the check wants anomalies among the training items, which censoring rules out"
        return {"check_outliers_train": reason, "check_outliers_fit_predict": reason}
    if isinstance(estimator, Isis):
        return {"check_clustering": "one Isis makes small groups; RaIsis joins them"}
    return {}


@pytest.mark.filterwarnings("ignore::paratope.ParatopeWarning")
@estimator_checks.parametrize_with_checks(
    [
        TableDetector(),
        NegativeSelection(),
        VDetector(max_detectors=1500),
        AiNet(),
        Isis(),
        RaIsis(),
        RECSAClassifier(max_generations=100),
        CSAIMClassifier(max_generations=100),
        AIRSClassifier(),
    ],
    expected_failed_checks=expected_failures,
)
def test_scikit_learn_contract(estimator, check):
    check(estimator)


@pytest.mark.parametrize(
    "check",
    ["no_attributes_set_in_init", "parameters_default_constructible", "set_params", "mixin_order"],
)
@pytest.mark.parametrize(
    "cls", [SequenceDetector, SeriesDetector, LogDetector, SessionDetector, ClonalgRecognizer]
)
def test_the_part_of_the_contract_that_needs_no_real_numbers(check, cls):
    getattr(estimator_checks, f"check_{check}")(cls.__name__, cls())
