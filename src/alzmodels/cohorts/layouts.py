"""What ADNI, OASIS, CDISC, BIDS and labs call their columns, best first, and the codes in them."""

PERSON_IDS = (
    *("OASISID", "RID", "USUBJID", "PTID", "participant_id", "subject_id", "sub_id", "subj_id", "patient_id"),
    *("person_id", "participant", "subject", "subj", "patient_number", "person"),
)
SCAN_LABELS = ("PUP_PUPTIMECOURSEDATA ID", "oasis_session_id")
VISIT_LABELS = ("OASIS_session_label", "ADRC_ADRCCLINICALDATA ID")
SESSION_LABELS = (*SCAN_LABELS, *VISIT_LABELS)
ROW_IDS = (*SESSION_LABELS, "MRID", "id", "pid", "record_id")
OASIS_ID, ADNI_ID = r"([Oo][Aa][Ss]3\d{4})", r"(?i)(?<!\d)(\d{3}_s_\d{4,5})"

SCAN_DAYS, VISIT_DAYS = ("days_to_scan",), ("days_to_visit", "days_from_entry")
SCAN_DATES = ("SCANDATE", "pet_date", "date_of_scan", "acq_date", "acquisition_date", "DRAWDTE")
VISIT_DATES = ("EXAMDATE", "ADT", "VISDATE", "visit_date", "date_of_visit", "assessment_date", "date")
DAYS, DATES = (*SCAN_DAYS, *VISIT_DAYS), (*SCAN_DATES, *VISIT_DATES)
YEARS = ("Years_bl", "years_since_baseline")
VISIT_CODES = ("VISCODE2", "VISCODE")  # VISCODE differs by ADNI phase
VISITS = (*VISIT_CODES, "visit", "session", "session_id", "timepoint", "wave", "redcap_event_name")

VISIT_AGES = ("age_at_scan", "age_at_pet", "scan_age", "pet_age", "age_at_visit", "visit_age")
BASELINE_AGES = ("baseline_age", "age_bl", "age_at_baseline", "age_baseline", "AgeatEntry")
AGES = (*VISIT_AGES, "age", "age_years", "age_yrs", *BASELINE_AGES)
BIRTH_DATES = ("PTDOB", "BRTHDTC", "birth_date", "date_of_birth", "dob")
BIRTH_YEARS = ("PTDOBYY", "birth_year")
ADNIMERGE_MARKS = ("EXAMDATE_bl", "DX_bl", "Month_bl")

SITES = ("site", "SITEID", "site_name", "centre", "center", "scanner")
SEXES = ("sex", "gender", "PTGENDER", "M/F", "male", "female")
EDUCATION = ("education", "EDUC", "PTEDUCAT", "education_years", "years_of_education")
APOE = ("APOE4", "APOE4_count", "GENOTYPE", "APOE")
MMSE = ("MMSE", "MMSCORE", "mmse_score", "mmse_total", "mmse_total_score")
QC_COLUMNS = ("qc_flag", "PET TC QC Status", "FreeSurfer QC Status", "qc_status", "qc")

DIAGNOSES = ("diagnosis", "dx", "DXCHANGE", "DXCURREN", "dx_group")
GROUPS = ("group", *DIAGNOSES, "research_group", "class", "DX_bl")
CDRS = ("CDRTOT", "CDGLOBAL", "cdr", "cdr_global")
MEMORY_BOXES = ("memory", "CDMEMORY", "cdr_memory")

HEADER_NAMES = (*PERSON_IDS, *ROW_IDS, *DAYS, *DATES, *AGES, *BIRTH_DATES, "MMSE", "sex", "site", "tracer")
"""Names by which a header is told from a title."""

ADNI_MISSING = (-1, -4)
MISSING_CODES = (-9999, -999, -888, -99, -88, -9, *ADNI_MISSING, 99, 888, 999, 9999)
