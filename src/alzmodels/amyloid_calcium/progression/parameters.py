"""The cohort model's parameters, with their priors. The methods page has the equations.

``level``, ``span`` and the SDs of measurement are on the scale of `Assay.to_signal`.
"""

from math import log

from alzmodels.amyloid_calcium.assays import Assay
from alzmodels.amyloid_calcium.inference.priors import Prior, Priors
from alzmodels.amyloid_calcium.progression.course import Shape, Values
from alzmodels.amyloid_calcium.progression.design import Design
from alzmodels.amyloid_calcium.progression.free_course import BENDS

ABSENT: Values = {
    "never_share": 0.0,
    "speed_sd": 0.0,
    "noise_growth": 0.0,
    "outlier_share": 0.0,
    "outlier_size": 3.0,
    "switch_sd": 0.0,
}
"""What a parameter is in a fit that does not have it."""
ADDITIONS = ("never_share", "speed_sd"), ("noise_growth", "outlier_share")
"""What the feedback equations lack as published: people's differences, and untidy errors."""

_PEOPLE = {"never_share": Prior("share", 0, 0.6), "speed_sd": Prior("halfnormal", 0, 0.3)}
_PEOPLE_UNDER_FEEDBACK = _PEOPLE | {"speed_sd": Prior("lognormal", log(0.1), 0.8)}
"""The feedback equations scatter people's rates by themselves."""
_ERRORS = {
    "noise_growth": Prior("normal", 0, 0.5),
    # Above a tenth, outliers trade with the wander and the data hardly tell, so this must keep them few.
    "outlier_share": Prior("share", 0, 0.12),
    "outlier_size": Prior("lognormal", log(4), 0.25),
}
_DIAGNOSES = {
    "impairment_early": Prior("logitnormal", -1.8, 0.7),
    "impairment_late": Prior("logitnormal", 3, 1.6),
    "impairment_stage": Prior("normal", 13, 6),
    "dementia_early": Prior("logitnormal", -1.8, 0.7),
    "dementia_late": Prior("logitnormal", 1.5, 1.2),
    "dementia_stage": Prior("normal", 20, 6),
    "diagnosis_spread": Prior("lognormal", log(4), 0.3),
}


def sde_priors(assay: Assay) -> Priors:
    """Return the priors of the nine parameters that a cohort from the equations alone has."""
    span, in_logs = assay.span, assay.in_logs
    return Priors(
        {
            "clock": Prior("lognormal", log(14), 0.5),
            "midpoint_age": Prior("normal", 75, 20),
            "apoe4_shift": Prior("normal", 0, 15),
            "midpoint_sd": Prior("lognormal", log(15), 0.4),
            # Centiloids are zero in health by definition.
            "level": Prior("normal", 0, span * (0.05 if assay.biomarker == "centiloid" else 0.25)),
            "span": Prior("lognormal", log(span), 0.25 if assay.biomarker == "centiloid" else 0.4),
            "offset_sd": Prior("lognormal", log(span * (0.2 if in_logs else 0.05)), 0.7),
            "noise_sd": Prior("lognormal", log(span * (0.1 if in_logs else 0.05)), 0.7),
            "s1": Prior("halfnormal", 0, 0.03),
        }
    )


def cohort_priors(design: Design, shape: Shape) -> Priors:
    """Return the priors of the cohort model with one of the courses."""
    priors = sde_priors(design.assay).by_name
    if design.screen:  # only people without amyloid can tell an offset from a place on the course
        priors["offset_sd"] = priors["offset_sd"]._replace(scale=0.2)
    if shape != "feedback":
        shared = ["apoe4_shift", "level", "offset_sd", "noise_sd", *["span"] * (shape == "logistic")]
        priors = {
            "pace": Prior("lognormal", 0, 0.5),
            "onset_age": Prior("normal", 72, 20),
            "onset_sd": Prior("lognormal", log(12), 0.5),
            **{name: priors[name] for name in shared},
            "wander": Prior("halfnormal", 0, 0.03),
            "wander_years": Prior("lognormal", log(8), 0.5),
            **dict.fromkeys(BENDS if shape != "logistic" else (), Prior("normal", 0, 0.05)),
        }
    priors = priors | (_PEOPLE_UNDER_FEEDBACK if shape == "feedback" else _PEOPLE) | _ERRORS
    for covariate in design.covariates:
        if not covariate.is_apoe4:
            priors[f"onset:{covariate.term}"] = Prior("normal", 0, 10 / covariate.step)
        priors[f"speed:{covariate.term}"] = Prior("normal", 0, 0.4 / covariate.step)
    span, is_harmonised = design.assay.span, design.assay.biomarker == "centiloid"
    for tracer, shift in zip(design.tracers[1:], design.tracer_shifts[1:], strict=True):
        priors[f"tracer_shift:{tracer}"] = Prior("normal", shift, span * (0.1 if is_harmonised else 0.5))
        priors[f"tracer_gain:{tracer}"] = Prior("lognormal", 0, 0.15 if is_harmonised else 0.4)
        priors["switch_sd"] = Prior("halfnormal", 0, span * (0.15 if design.assay.in_logs else 0.06))
    return Priors(priors | (_DIAGNOSES if design.by_diagnosis else {}))
