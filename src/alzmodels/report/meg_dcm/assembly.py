"""Joins the parts of ``meg_dcm``'s report, and of its participants' page."""

from collections.abc import Sequence
from dataclasses import replace

import pandas as pd

from alzmodels.parallel import Mapper
from alzmodels.plurals import counted
from alzmodels.privacy import SMALLEST_GROUP
from alzmodels.report.document import Block, ParticipantPages, Picture, Report, Section
from alzmodels.report.meg_dcm import fits, quality, sensors
from alzmodels.report.meg_dcm.group import group_part, group_people
from alzmodels.report.meg_dcm.group_estimates import group_estimates
from alzmodels.report.meg_dcm.model_methods import fit_methods
from alzmodels.report.meg_dcm.quality_methods import recording_methods
from alzmodels.report.meg_dcm.quality_pages import quality_sections
from alzmodels.report.meg_dcm.sensor_words import sensor_findings, sensor_methods
from alzmodels.report.meg_dcm.withholding import shareable_groups, shareable_sensors
from alzmodels.studies.meg_dcm.study import Study

_TITLE = "NMDA-receptor blockade from evoked responses"


def all_estimates(study: Study) -> pd.DataFrame:
    labels = study.saved.labels if study.saved else {}
    group = group_estimates(shareable_groups(study.groups), study.power, study.settings, labels)
    frames = [
        frame for frame in (group, sensors.sensor_estimates(shareable_sensors(study.sensors))) if len(frame)
    ]
    return pd.concat(frames, ignore_index=True) if frames else group


def build_report(
    study: Study,
    estimates: pd.DataFrame,
    group_pictures: Sequence[Picture],
    sensor_pictures: list[Picture],
    model_pictures: Sequence[Picture],
) -> Report:
    settings = study.settings
    group = group_part(study, group_pictures)
    verdicts, sections, metrics = [*group.verdicts], [*group.sections], group.metrics
    study = replace(study, sensors=shareable_sensors(study.sensors))
    exclusions: list[Block] = []
    methods: list[str] = []
    if not study.saved:
        verdicts += [
            *fits.fit_verdicts(study),
            *quality.quality_verdicts(study.records, study.modes),
            *sensors.sensor_verdicts(study.sensors, settings),
        ]
        sections += sensors.sensor_sections(study.sensors, sensor_pictures, settings)
        sections.append(fits.fit_section(study, model_pictures))
        metrics = metrics | fits.fit_metrics(study)
        exclusions = [
            *quality.quality_exclusions(study.records, study.modes, study.manifest.recordings["participant"]),
            *sensors.sensor_exclusions(study.sensors, study.manifest.recordings),
        ]
        methods = [
            *recording_methods(study.records, study.modes, settings),
            *sensor_methods(study.sensors, settings),
            *fit_methods(study),
        ]
    findings = [*group.findings, *sensor_findings(study.sensors, settings)]
    n_people = study.manifest.recordings["participant"].nunique()
    if n_people < SMALLEST_GROUP:
        few = "one person" if n_people == 1 else f"fewer than {SMALLEST_GROUP} people"
        findings.append(
            f"These recordings are of {few}, so their results are not in this report, which is for sharing. "
            "They are in participants.html and recordings.csv."
        )
    findings += group.skipped
    if not study.groups.analyses and n_people >= SMALLEST_GROUP:
        findings.append("Each recording's own fit is in participants.html and recordings.csv.")
    explained = metrics.get("fits.median_variance_explained")
    sections += [
        Section("Exclusions", exclusions + group.exclusions),
        Section("Methods", methods + group.methods),
    ]
    entries = study.manifest.entries
    return Report(
        title=_TITLE,
        settings=settings,
        findings=findings,
        verdicts=verdicts,
        sections=[section for section in sections if section.blocks],
        estimates=estimates,
        inputs={
            "data": study.manifest.sources,
            "recordings": sorted(
                {path for entry in entries for path in entry.runs}.union(
                    *(one.files for one in study.records), study.saved.files if study.saved else ()
                )
            ),
            "head models": sorted({path for entry in entries for path in entry.head_files}),
        },
        metrics=metrics,
        tables=group.tables | ({} if study.saved else fits.network_tables(study)),
        subtitle=_subtitle(study, n_people),
        caveat=group.caveat,
        headline=group.headline | ({} if explained is None else {"variance_explained": explained}),
    )


def _subtitle(study: Study, n_people: int) -> str:
    count = len(study.manifest.recordings)
    if study.saved:
        what = f"{counted(count, 'fit')} saved by SPM"
    else:
        kinds = {"EEG" if one.kind == "eeg" else "MEG" for one in study.records if one.kind}
        what = counted(count, f"{' and '.join(sorted(kinds))} recording")
    return (
        f"A dynamic causal model of {what} from {counted(n_people, 'person', 'people')}, after "
        "Lanskey et al. (2025), Molecular Psychiatry."
    )


def build_participant_pages(study: Study, mapper: Mapper = map) -> ParticipantPages:
    settings = study.settings
    who, labels = study.manifest.recordings[["participant", "session"]], study.manifest.labels
    sections, tables = group_people(
        study.groups, study.manifest.recordings, settings, study.saved.labels if study.saved else {}
    )
    if study.saved:
        recordings = who.join(study.saved.recordings())
        sections.append(fits.saved_fit_section(study.saved, labels))
    else:
        measured = study.sensors.recordings
        columns = (
            fits.recording_columns(study.fits, study.network.options),
            quality.quality_table(study.records, study.modes),
        )
        recordings = who.join([*columns, measured.add_prefix("mismatch_")])
        sections += sensors.sensor_people(study.sensors, study.manifest.recordings, settings)
        sections += quality_sections(study.records, study.modes, labels, settings, mapper)
        sections += fits.recording_sections(study)
    recordings = recordings.assign(study=study.manifest.recordings["study"])
    return ParticipantPages(
        "Each recording: its quality and its fit", settings, sections, {"recordings": recordings, **tables}
    )
