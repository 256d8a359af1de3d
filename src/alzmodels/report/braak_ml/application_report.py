"""The pages written when a saved model predicts new people."""

import pandas as pd

from alzmodels.braak.application import Application
from alzmodels.braak.final_model import FinalModel
from alzmodels.braak.learning.models import COVARIATES, REGIONS
from alzmodels.braak.preparation.harmonise import MIN_CALIBRATION_PEOPLE
from alzmodels.plurals import counted
from alzmodels.report.braak_ml.estimates import estimate_row, score_rows
from alzmodels.report.braak_ml.score_tables import ladder_table
from alzmodels.report.braak_ml.study_report import count_reasons
from alzmodels.report.braak_ml.wording import PAPER, Words, group_label, interval, people_in
from alzmodels.report.document import Report, Section, Verdict
from alzmodels.report.numbers import listed
from alzmodels.studies.braak_ml.study import Prediction


def application_estimates(applied: Application) -> pd.DataFrame:
    predicted = pd.Series({"count": int(applied.predictions["withheld"].eq("").sum())})
    rows = [row for _, score in applied.scores.iterrows() for row in score_rows(score["model"], score)]
    return pd.DataFrame([estimate_row("saved_model", "scans_predicted", predicted, "count"), *rows])


def application_report(made: Prediction, estimates: pd.DataFrame) -> Report:
    settings, model, scans, applied = made.settings, made.model, made.scans, made.application
    withheld, words = applied.predictions["withheld"], Words(scans, model.target)
    predicted, (column, name) = int(withheld.eq("").sum()), words.accuracy
    answer = (
        f"The model predicted {words.outcome} from {words.subject} for {predicted:,} of "
        f"{counted(len(withheld), 'new scan')}."
    )
    blocks = [ladder_table("When it was trained: cross-validation, with 95% intervals", model.scores, words)]
    headline: dict[str, float] = {"scans_predicted": predicted}
    if len(applied.scores):
        scores = applied.scores.set_index("model")
        answer += (
            f" In the {people_in(scores.at[REGIONS, 'people'], model.group)} whose outcome is known, {name} "
            f"is {interval(scores.loc[REGIONS], column, '.2f')}"
        )
        if COVARIATES in scores.index and words.covariates:
            answer += f", against {scores.at[COVARIATES, column]:.2f} from {words.covariates} alone"
        answer += "."
        blocks.insert(0, ladder_table("On the new people, with 95% intervals", applied.scores, words))
        headline[f"{column}_regions"] = scores.at[REGIONS, column]
    fates = ("withheld: " + withheld).where(withheld.ne(""), "predicted")
    return Report(
        title=f"A saved model's predictions of {words.outcome}",
        subtitle=f"Trained on {people_in(model.people, model.group)}, after {PAPER}.",
        settings=settings,
        findings=[answer, "Each scan's prediction is on the participant pages, and in people.csv."],
        verdicts=_verdicts(model, applied),
        sections=[
            Section("Accuracy", blocks),
            Section("Scans", [count_reasons(fates), *scans.notes, *scans.features.notes]),
        ],
        estimates=estimates,
        inputs=scans.inputs | {"model": [settings.model] if settings.model else []},
        headline=headline,
    )


def _verdicts(model: FinalModel, applied: Application) -> list[Verdict]:
    withheld = applied.predictions["withheld"]
    proven = model.scores.set_index("model").at[REGIONS, "predicts"]
    detail = f"In cross-validation, its scans {'did' if proven else 'did not clearly'} add to the covariates."
    verdicts = [Verdict("The model was shown to predict", "pass" if proven else "fail", detail)]
    if model.models.terms is None:
        detail = (
            "This model was saved by version 0.1, so it predicts for someone of average age, sex and site, "
            "with no interval and no limit to the range. Train it again to use each person's own."
        )
        verdicts.append(Verdict("Predictions use each person's covariates", "caution", detail))
    if sites := applied.calibrated_sites:
        detail = (
            "Calibrated from their own scans: "
            f"{listed([f'{site} ({people} people)' for site, people in sites.items()])}. That takes their "
            "people to be, for their covariates, as ill on average as those who trained the model."
        )
        verdicts.append(Verdict("Every site is known to the model", "caution", detail))
    if extreme := int(applied.predictions["extrapolated"].sum()):
        detail = (
            f"{counted(extreme, 'scan has', 'scans have')} a value far beyond it. Such a scan is predicted "
            "as if at its edge, which may be too mild."
        )
        verdicts.append(Verdict("The scans are within the training range", "caution", detail))
    if model.synthetic:
        verdicts.append(
            Verdict("The model learnt from real people", "fail", "It was trained on synthetic data.")
        )
    if applied.overlaps_training:
        detail = "Some of these scans trained the model, so it is not scored on them. Remove them to test it."
        verdicts.append(Verdict("The people are new to the model", "caution", detail))
    if reasons := [reason for reason in withheld.unique() if reason]:
        detail = (
            f"{counted(withheld.ne('').sum(), 'scan has', 'scans have')} none, for: {'; '.join(reasons)}."
        )
        if any("calibrate" in reason for reason in reasons):
            detail += (
                " An unseen site's offset would pass for disease, and learning it takes "
                f"{MIN_CALIBRATION_PEOPLE} of its people from the model's group."
            )
        verdicts.append(
            Verdict("Every scan has a prediction", "fail" if withheld.ne("").all() else "caution", detail)
        )
    if others := int((~applied.predictions["in_modelled_group"] & withheld.eq("")).sum()):
        scans = counted(others, "predicted scan is", "predicted scans are")
        detail = f"{scans} outside the model's group ({group_label(model.group)})."
        verdicts.append(Verdict("The new people are of the same group", "caution", detail))
    return verdicts
