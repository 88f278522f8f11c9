import pytest
from sklearn.utils import estimator_checks

from paratope import NegativeSelection, SequenceDetector, TableDetector, VDetector


def expected_failures(estimator):
    if isinstance(estimator, NegativeSelection | VDetector):
        reason = "the check wants anomalies among the training items, which censoring rules out"
        return {"check_outliers_train": reason, "check_outliers_fit_predict": reason}
    return {}


@pytest.mark.filterwarnings("ignore::paratope.ParatopeWarning")
@estimator_checks.parametrize_with_checks(
    [TableDetector(), NegativeSelection(), VDetector(max_detectors=1500)],
    expected_failed_checks=expected_failures,
)
def test_scikit_learn_contract(estimator, check):
    check(estimator)


@pytest.mark.parametrize(
    "check",
    ["no_attributes_set_in_init", "parameters_default_constructible", "set_params", "mixin_order"],
)
def test_the_part_of_the_contract_that_needs_no_numbers(check):
    getattr(estimator_checks, f"check_{check}")("SequenceDetector", SequenceDetector())
