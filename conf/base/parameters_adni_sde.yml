# Every setting and its default is in docs/settings.md.
adni_sde:
  data: null # the cohort table; unset runs the synthetic study
  # demographics: study/ADNIMERGE.csv
  # biomarker: centiloid
  # columns: {id: subject, age: age_at_scan, value: amyloid}
  # covariates: sex+education
  # treatment:
  #   age: 65
  #   doses: {raise_amyloid_clearance: 0.3}
  # rates: {n: 2.5, V2: 4.8}
