"""The pages written when a saved model predicts new people."""

import pandas as pd

from alzmodels.braak.final_model import Application, FinalModel
from alzmodels.braak.learning.models import MODELS
from alzmodels.report.braak_ml.estimates import estimate_row
from alzmodels.report.braak_ml.study_report import count_reasons, people_columns
from alzmodels.report.braak_ml.wording import MODEL_NAMES, group_label, interval, rho
from alzmodels.report.document import Listing, ParticipantPages, Report, Section, Verdict
from alzmodels.report.numbers import listed
from alzmodels.studies.braak_ml.study import Prediction


def application_estimates(applied: Application) -> pd.DataFrame:
    predicted = pd.Series({"count": int(applied.predictions["withheld"].eq("").sum())})
    rows = [
        estimate_row(row["model"], f"{name}:all", row, name)
        for _, row in applied.scores.iterrows()
        for name in ("rho", "mae")
        if interval(row, name)
    ]
    return pd.DataFrame([estimate_row("saved_model", "scans_predicted", predicted, "count"), *rows])


def application_report(made: Prediction, estimates: pd.DataFrame) -> Report:
    settings, model, scans, applied = made.settings, made.model, made.scans, made.application
    withheld, scores = applied.predictions["withheld"], applied.scores
    predicted = int(withheld.eq("").sum())
    findings = [
        f"A model trained on {model.people} people ({group_label(model.group)}) predicted {model.target} "
        f"for {predicted} of {len(withheld)} new scans. The predictions are in people.csv, and are for "
        "someone with the training people's average covariates."
    ]
    blocks = [_scores("When it was trained: cross-validation, with 95% intervals", model.scores)]
    if len(scores):
        rhos = ", ".join(
            f"{MODEL_NAMES[row['model']]} {rho(row)}" for _, row in scores.iterrows() if rho(row)
        )
        findings.append(
            f"In the {scores['people'].iloc[0]} new people whose outcome is known, rho is: {rhos}."
        )
        blocks.append(_scores("On the new people, if none of them trained the model", scores))
    fates = ("withheld: " + withheld).where(withheld.ne(""), "predicted")
    return Report(
        title=f"A saved model's predictions of {model.target}",
        settings=settings,
        findings=findings,
        verdicts=_verdicts(model, applied),
        sections=[
            Section("Accuracy", blocks),
            Section("Scans", [count_reasons(fates), *scans.notes, *scans.features.notes]),
        ],
        estimates=estimates,
        inputs=scans.inputs | {"model": [settings.model] if settings.model else []},
    )


def _scores(caption: str, scores: pd.DataFrame) -> Listing:
    shown = {
        "model": scores["model"].map(MODEL_NAMES),
        "rho": scores.apply(rho, axis=1),
        "mean absolute error": scores.apply(interval, axis=1, name="mae"),
    }
    return Listing(caption, pd.DataFrame(shown))


def _verdicts(model: FinalModel, applied: Application) -> list[Verdict]:
    withheld = applied.predictions["withheld"]
    proven = [MODEL_NAMES[name] for name in model.scores["model"][model.scores["predicts"]]]
    verdicts = [
        Verdict(
            "The model was shown to predict",
            "pass" if len(proven) == len(MODELS) else "caution" if proven else "fail",
            f"In cross-validation that held for: {listed(proven) or 'none of the three'}.",
        )
    ]
    if model.synthetic:
        verdicts.append(
            Verdict("The model learnt from real people", "fail", "It was trained on synthetic data.")
        )
    if applied.overlaps_training:
        detail = "Some of these scans trained the model, so it is not scored on them. Remove them to test it."
        verdicts.append(Verdict("The people are new to the model", "caution", detail))
    if reasons := [reason for reason in withheld.unique() if reason]:
        detail = f"{withheld.ne('').sum()} scans have none, for: {'; '.join(reasons)}."
        if any("not seen" in reason for reason in reasons):
            detail += (
                " An unseen site's offset is unknown and would pass for disease. Train again with people "
                "from that site, or with site left out of `adjust_for`."
            )
        verdicts.append(
            Verdict("Every scan has a prediction", "fail" if withheld.ne("").all() else "caution", detail)
        )
    if others := int((~applied.predictions["in_modelled_group"] & withheld.eq("")).sum()):
        detail = f"{others} predicted scans are outside the model's group ({group_label(model.group)})."
        verdicts.append(Verdict("The new people are of the same group", "caution", detail))
    return verdicts


def application_participants(made: Prediction) -> ParticipantPages:
    people = people_columns(made.scans).join(made.application.predictions)
    sections = [Section("Scans", [Listing(f"Predictions of {made.scans.target}", people)])]
    return ParticipantPages("Each new scan's prediction", made.settings, sections, {"people": people})
